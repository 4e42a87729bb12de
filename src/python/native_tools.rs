//! The build requirements that run on this machine in a cross build, since they only turn files into other files.

use std::path::Path;

use regex::regex;

use crate::system::files::{children, name_of};

/// Their wheels hold a program, and no module for Python to load.
const PROGRAMS: [&str; 5] = ["cmake", "maturin", "ninja", "patchelf", "swig"];

pub fn is_program(requirement: &str) -> bool {
    let name = regex!(r"^\s*([\w.-]+)").captures(requirement);
    name.is_some_and(|name| PROGRAMS.contains(&&*name[1].to_lowercase()))
}

/// The requirement for the Cython that is installed in `site`. A setup.py imports it, so it is needed on both sides.
pub fn cython_in(site: &Path) -> Option<String> {
    let release = regex!(r"(?i)^cython-(.+)\.dist-info$");
    children(site)
        .iter()
        .find_map(|folder| Some(format!("cython=={}", &release.captures(&name_of(folder))?[1])))
}

/// Whether a file in an environment's `bin` comes from a package.
pub fn is_installed_program(file: &Path) -> bool {
    !regex!(r"^(python|activate|deactivate|pydoc)").is_match(&name_of(file))
}
