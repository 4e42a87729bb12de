//! Tells a project's own backend which compiler and architecture to use.

use std::collections::BTreeMap;

use crate::backend::{Request, cargo, visual_studio};
use crate::error::Result;
use crate::platform::{Os, Platform};
use crate::system::variables::Variables;

/// The cell's environment, with what its system needs.
pub fn variables(request: &Request) -> Result<Variables> {
    let platform = &request.flavour.platform;
    match platform.os {
        Os::Linux => check_cross_compilers(request).map(|()| request.variables.clone()),
        Os::Macos => Ok(for_macos(platform, request.variables.clone())),
        Os::Windows => for_windows(request),
    }
}

/// Refuses a cross build that lacks a compiler, which the backend would miss only when it has begun.
fn check_cross_compilers(request: &Request) -> Result<()> {
    let Some(cross) = &request.flavour.cross else { return Ok(()) };
    cross.require(&request.flavour.platform)?;
    let needs_rust =
        |requirement: &String| regex::regex!(r"(?i)^(setuptools.rust|maturin)\b").is_match(requirement);
    if request.project.pyproject.build_system.requires.iter().any(needs_rust) {
        cargo::check_rust(request)?;
    }
    Ok(())
}

/// A Python from python.org builds for both architectures unless these variables say otherwise. cibuildwheel sets the
/// same two.
fn for_macos(platform: &Platform, mut variables: Variables) -> Variables {
    let written = variables.text("ARCHFLAGS").unwrap_or_default();
    let others = regex::regex!(r"-arch\s+\S+").replace_all(&written, "");
    let mut flags = Vec::from_iter(platform.apple_architectures().iter().flat_map(|name| ["-arch", name]));
    flags.extend(others.split_whitespace());
    variables.extend([("ARCHFLAGS", flags.join(" "))]);

    let usual = platform.usual_macos().unwrap_or_default().to_owned();
    let mut version = variables.text("MACOSX_DEPLOYMENT_TARGET").unwrap_or(usual);
    if !version.contains('.') {
        version.push_str(".0");
    }
    let architecture = platform.name().replace("macosx_", "");
    variables.with("_PYTHON_HOST_PLATFORM", format!("macosx-{version}-{architecture}"))
}

/// With Visual Studio's environment, bundling also knows the C++ runtime that belongs to the compiler.
fn for_windows(request: &Request) -> Result<Variables> {
    let Request { flags, flavour, .. } = request;
    let names_studio = flags.vcvars.is_some()
        || flags.vcvars_ver.is_some()
        || flavour.layer.build.or_default().msvc.get().is_some();
    let mut variables = match visual_studio::with_compilers(request, &BTreeMap::new()) {
        Ok(variables) => variables,
        Err(error) if names_studio || flavour.gpu.is_some() => return Err(error),
        // The project may need no C compiler. If it does, its backend says so.
        Err(_) => return Ok(request.variables.clone()),
    };
    // Without it, setuptools sets up the newest Visual Studio by itself, and torch refuses to build.
    if variables.get("INCLUDE").is_some() && !variables.programs("cl").is_empty() {
        variables.extend([("DISTUTILS_USE_SDK", "1")]);
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_builds_for_the_cells_architectures_alone() {
        for (platform, given, flags, host) in [
            ("macosx_arm64", ("A", ""), "-arch arm64", "macosx-11.0-arm64"),
            (
                "macosx_x86_64",
                ("ARCHFLAGS", "-arch arm64 -Wno-error"),
                "-arch x86_64 -Wno-error",
                "macosx-10.15-x86_64",
            ),
            (
                "macosx_universal2",
                ("MACOSX_DEPLOYMENT_TARGET", "12"),
                "-arch arm64 -arch x86_64",
                "macosx-12.0-universal2",
            ),
        ] {
            let variables =
                for_macos(&Platform::named(platform).unwrap(), Variables::default().with(given.0, given.1));
            assert_eq!(variables.text("ARCHFLAGS").unwrap(), flags);
            assert_eq!(variables.text("_PYTHON_HOST_PLATFORM").unwrap(), host);
        }
    }
}
