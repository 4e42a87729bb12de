//! Decides a cell's contents.

mod editable;
mod filter;
mod gather;
mod generate;
mod inputs;
mod modules;
mod packages;
mod rules;
pub mod sdk;
mod templates;

pub(crate) use editable::make_editable;
pub use filter::FileFilter;
pub use gather::{add_declared, gather, in_wheel};
pub use generate::{Generate, Location, generate_before_build};
pub use inputs::{Layout, StageInputs};
pub use modules::{check_portable, importable};
pub use rules::{Rule, Take};
pub use templates::{BuildInfo, Values};
