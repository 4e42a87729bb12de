//! The oldest macOS that a wheel's binaries run on, as pip spells it.

use super::slice::{Slice, apple_name};
use crate::bundle::inputs::BundleInputs;
use crate::error::{Error, Result};

type Version = (u32, u32);

/// The first macOS for arm64, and the first from which pip knows only major versions.
const BIG_SUR: Version = (11, 0);

pub fn choose(slices: &[Slice], inputs: &BundleInputs) -> Result<String> {
    // Every Mac with arm64 has Big Sur or later, so such code that needs no more limits nothing.
    let limit = |slice: &Slice| {
        let is_arm = slice.library.architecture == "aarch64";
        slice.library.minimum_os.filter(|version| !is_arm || *version > BIG_SUR)
    };
    let above = |version: Version| {
        let newer =
            slices.iter().filter_map(|slice| Some((slice, limit(slice).filter(|limit| *limit > version)?)));
        Vec::from_iter(
            newer.map(|(slice, (major, minor))| format!("{} needs macOS {major}.{minor}", slice.label())),
        )
    };
    let needed = slices.iter().filter_map(limit).max();
    let version = match inputs.settings.oldest_macos()? {
        Some(target @ (major, minor)) if needed > Some(target) => {
            return Err(Error::step(format!("the binaries do not run on macOS {major}.{minor}"))
                .details(above(target))
                .hint("build them for MACOSX_DEPLOYMENT_TARGET, or raise it"));
        }
        target => target.or(needed).unwrap_or(BIG_SUR),
    };
    let (major, minor) = match version {
        (11.., _) => (version.0, 0),
        // Big Sur calls itself 10.16 to old programs.
        _ if version >= (10, 16) || inputs.platform.arch == "aarch64" => BIG_SUR,
        _ => version,
    };
    if needed > Some((major, minor)) {
        let warning = Error::step(format!(
            "pip will install this wheel on any macOS {major}: tags have no minor version"
        ));
        let hint = format!("set MACOSX_DEPLOYMENT_TARGET to {major}.0");
        inputs.warn(warning.details(above((major, minor))).hint(hint));
    }
    Ok(format!("macosx_{major}_{minor}_{}", apple_name(&inputs.platform.arch)))
}
