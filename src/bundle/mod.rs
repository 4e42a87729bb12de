//! Makes a wheel self-contained, and computes its platform tag.

mod beside;
mod data;
mod depend;
mod external;
pub(crate) mod family;
mod folders;
mod graph;
mod inputs;
mod licenses;
mod linux;
mod loader;
mod macos;
mod microsoft;
pub(crate) mod name;
mod naming;
mod outcome;
mod package;
pub(crate) mod place;
mod provenance;
mod provided;
mod python_source;
mod search;
mod settings;
mod shareable;
mod survey;
pub(crate) mod system;
mod windows;

pub(crate) use self::beside::is_copy_or_mark;
pub(crate) use self::external::External;
pub use self::inputs::{BundleInputs, SDK};
pub(crate) use self::licenses::{Licenses, Party, check_exist as check_license_files};
pub(crate) use self::linux::tag::{Tag, promises, too_new};
pub use self::outcome::{Bundled, Outcome, copy_beside};
pub(crate) use self::package::{package_of, version_of};
pub use self::provided::Provided;
pub use self::settings::{LibrarySettings, LibraryWheel};
pub use self::survey::{Known, survey};
use crate::contents::Contents;
use crate::error::Result;
use crate::platform::Os;

/// Adds the libraries that the wheel's binaries need, and whatever it takes for them to be found.
pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let mut outcome = match inputs.platform.os {
        Os::Linux => linux::make_self_contained(contents, inputs),
        Os::Windows => windows::make_self_contained(contents, inputs),
        Os::Macos => macos::make_self_contained(contents, inputs),
    }?;
    outcome.bundled.sort_by(|one, other| one.path.cmp(&other.path));
    for names in [&mut outcome.requirements, &mut outcome.outside, &mut outcome.driver_dlls] {
        names.sort();
        names.dedup();
    }
    Ok(outcome)
}
