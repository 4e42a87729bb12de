//! A project and the user's choices go in, and cells come out. It writes nothing, and knows no backend's settings.

mod cell;
mod ci;
mod cibuildwheel;
mod doctor;
mod finished;
mod flavour;
mod interpreters;
mod layout;
mod left_out;
mod matrix;
mod metadata;
mod selection;
mod target;
mod wanted;

pub use cell::{Cell, WheelTest};
pub use ci::{CiJob, Release};
pub use cibuildwheel::{ShellTest, commands_environment, installers, requires_python};
pub use doctor::{Diagnosis, diagnose};
pub use finished::FlavourTests;
pub use flavour::missing_toolkit;
pub use interpreters::outside_requires_python;
pub use left_out::{LeftOut, left_out_warning};
pub use matrix::{Outline, Plan};
pub use metadata::{flavour_metadata, written_metadata};
pub use selection::{Hook, Selection};
pub use target::Target;
pub use wanted::with_cibuildwheel_platforms;
