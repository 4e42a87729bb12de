//! Has CMake install a cell's files.

use std::path::Path;

use super::CmakeBuild;
use crate::error::{Error, Result, first_few};
use crate::platform::Os;
use crate::system::files::rename;

const EPOCH: &str = "SOURCE_DATE_EPOCH";

/// Leaves `platlib`, `data`, `headers`, `scripts` and `metadata` in `destination`. A `path` replaces PATH.
pub fn install(cell: &CmakeBuild, destination: &Path, path: Option<&Path>) -> Result<()> {
    let options = cell.options;
    if options.components.is_empty() && options.install_targets.is_empty() {
        install_component(cell, None, path)?;
    }
    for component in &options.components {
        install_component(cell, Some(component), path)?;
    }
    rename(&cell.tree.install(), destination)
}

/// With no `component`, CMake installs everything.
fn install_component(cell: &CmakeBuild, component: Option<&str>, path: Option<&Path>) -> Result<()> {
    let root = cell.tree.install();
    let mut cmake = cell.process(cell.cmake).current_dir(cell.source).arg("--install").arg(cell.tree.build());
    if let Some(path) = path {
        cmake = cmake.env("PATH", path);
    }
    cmake = cmake.arg("--prefix").arg(root.join(&cell.options.install_dir));
    if cell.options.strip {
        cmake = cmake.arg("--strip");
        // MinGW's strip would write the time into each DLL.
        if cell.flavour.platform.os == Os::Windows && !cell.env.variables.contains_key(EPOCH) {
            cmake = cmake.env(EPOCH, "0");
        }
    }
    if let Some(name) = component {
        cmake = cmake.args(["--component", name]);
    }
    let mut outside = Vec::new();
    let outcome = cmake.watch(cell.log, |line| {
        if let Some(file) = line.strip_prefix("-- Installing: ").or(line.strip_prefix("-- Up-to-date: "))
            && !Path::new(file).starts_with(&root)
        {
            outside.push(file.to_owned());
        }
    });
    outcome.map_err(|error| error.context(format!("CMake could not install {}", cell.id)))?;
    if !outside.is_empty() {
        let warning = Error::step("CMake installed files outside the wheel").detail(first_few(outside));
        cell.log.observer.warn(&warning.hint("give install() a relative DESTINATION"));
    }
    Ok(())
}
