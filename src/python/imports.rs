//! The first test of an installed wheel: its modules load.

use std::path::Path;

use super::Environment;
use crate::error::Result;
use crate::process::Log;

/// Each gets a process of its own, so that none leans on a library that another loaded.
pub fn import_modules(environment: &Environment, modules: &[String], folder: &Path, log: &Log) -> Result<()> {
    for module in modules {
        let import = environment.script("imports.py", include_str!("imports.py"))?.arg(module);
        import
            .current_dir(folder)
            .run(log)
            .map_err(|error| error.context(format!("cannot import {module}")))?;
    }
    Ok(())
}
