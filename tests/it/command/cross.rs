//! cross.
