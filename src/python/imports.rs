//! The first test of an installed wheel: its modules load.

use std::path::Path;

use super::Environment;
use crate::error::Result;
use crate::process::{Log, Process};

pub fn import_modules(environment: &Environment, modules: &[String], folder: &Path, log: &Log) -> Result<()> {
    import_with(|name, text| environment.script(name, text), modules, folder, log)
}

/// Each gets a process of its own, so that none leans on a library that another loaded.
pub(super) fn import_with(
    script: impl Fn(&str, &str) -> Result<Process>,
    modules: &[String],
    folder: &Path,
    log: &Log,
) -> Result<()> {
    for module in modules {
        let import = script("imports.py", include_str!("imports.py"))?.arg(module);
        import
            .current_dir(folder)
            .run(log)
            .map_err(|error| error.context(format!("cannot import {module}")))?;
    }
    Ok(())
}
