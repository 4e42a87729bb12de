//! The integration tests, in one program so that they link once. `tests/run` installs their tools.

mod toolkits;
mod toolkits_layouts;
mod tools;
