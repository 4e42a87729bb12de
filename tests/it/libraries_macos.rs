//! libraries_macos.
