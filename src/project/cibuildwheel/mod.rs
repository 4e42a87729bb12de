//! cibuildwheel's settings, as its release 4.4 reads them: `[tool.cibuildwheel]` and the `CIBW_*` variables.

mod assignments;
mod build;
mod commands;
mod config;
mod repair;
mod selection;

pub use assignments::{Piece, assignments, evaluate};
pub use build::Build;
pub use commands::fill;
pub use config::Config;
pub use selection::identifier;
