//! Keeps cargo's output to one cell, where the project's own code runs cargo. A setting may name a folder that all cells
//! would share, in which cargo would take what a build script made for one Python as current for the next.

use std::path::{Path, PathBuf};

use super::configuration::Configuration;
use crate::system::files::normalize;
use crate::system::variables::Variables;

/// The variables that send cargo to `own_folder` in place of any folder outside `top`. cargo is to run in `project`.
pub fn confine_folders(
    project: &Path,
    top: &Path,
    variables: &Variables,
    own_folder: &Path,
) -> Vec<(&'static str, PathBuf)> {
    let configuration = Configuration::read(project, variables);
    let target = variables
        .path("CARGO_TARGET_DIR")
        .or_else(|| variables.path("CARGO_BUILD_TARGET_DIR"))
        .or_else(|| configuration.folder("target-dir"));
    let mut replaced = Vec::new();
    if target.is_some_and(|folder| !normalize(&project.join(folder)).starts_with(top)) {
        replaced.push(("CARGO_TARGET_DIR", own_folder.to_owned()));
    }
    // This path may be a template, and no project looks into the folder. So it is replaced wherever it leads.
    if variables.path("CARGO_BUILD_BUILD_DIR").is_some() || configuration.has("build-dir") {
        replaced.push(("CARGO_BUILD_BUILD_DIR", own_folder.to_owned()));
    }
    replaced
}
