//! cibuildwheel's settings, as its release 4.4 reads them: `[tool.cibuildwheel]` and the `CIBW_*` variables.

mod assignments;
mod build;
mod commands;
mod config;
mod frontend;
mod managers;
mod packages;
mod repair;
mod selection;
mod shell;

pub use assignments::{Answer, Piece, assignments, evaluate};
pub use build::Build;
pub use commands::fill;
pub use config::Config;
pub use managers::refuse_managers;
pub use selection::identifier;
pub use shell::Shell;
