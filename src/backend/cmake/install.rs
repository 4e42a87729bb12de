//! Has CMake install a cell's files.

use std::path::Path;

use super::CmakeBuild;
use crate::error::{Error, Result, first_few};
use crate::platform::Os;

const EPOCH: &str = "SOURCE_DATE_EPOCH";

/// Leaves `platlib`, `data`, `headers`, `scripts` and `metadata` in `destination`.
pub fn install(cell: &CmakeBuild, destination: &Path) -> Result<()> {
    let (options, build, root) = (cell.options, cell.tree.build(), cell.tree.install());
    let everything = (options.components.is_empty() && options.install_targets.is_empty()).then_some(None);
    for component in options.components.iter().map(Some).chain(everything) {
        let cmake = cell.process(cell.cmake).current_dir(cell.source).arg("--install").arg(&build);
        let cmake = cmake.arg("--prefix").arg(root.join(&options.install_dir));
        let cmake = cmake.args(options.strip.then_some("--strip"));
        let cmake = cmake.args(component.iter().flat_map(|name| ["--component", name]));
        // MinGW's strip would write the time into each DLL.
        let is_stamped = options.strip && cell.flavour.platform.os == Os::Windows;
        let cmake = cmake.envs((is_stamped && !cell.variables.contains_key(EPOCH)).then_some((EPOCH, "0")));
        let mut outside = Vec::new();
        let install = cmake.watch(cell.log, |line| {
            let file = line.strip_prefix("-- Installing: ").or(line.strip_prefix("-- Up-to-date: "));
            outside.extend(file.filter(|file| !Path::new(file).starts_with(&root)).map(str::to_owned));
        });
        install.map_err(|error| error.context(format!("CMake could not install {}", cell.id)))?;
        if !outside.is_empty() {
            let warning = Error::step("CMake installed files outside the wheel").detail(first_few(outside));
            cell.log.observer.warn(&warning.hint("give install() a relative DESTINATION"));
        }
    }
    crate::system::files::rename(&root, destination)
}
