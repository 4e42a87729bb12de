//! The first tests of an installed wheel: its modules and its entry points load.

use std::path::Path;

use regex::regex;
use serde::Serialize;

use crate::error::{Error, Kind, Result};
use crate::system::process::{Log, Process};

/// Starts each line that the script reports, to tell it from what the wheel's code prints.
const MARK: &str = "broken entry point ";

/// An environment in which a wheel is installed.
pub trait Installed {
    /// Runs a script of ours there, isolated.
    fn script(&self, name: &str, text: &str) -> Result<Process>;
}

/// One entry of `entry_points.txt`.
#[derive(Debug, Serialize)]
pub struct EntryPoint {
    /// As it is written, after its group.
    pub line: String,
    pub module: String,
    /// Empty if the module itself is meant.
    pub object: String,
    pub is_script: bool,
    pub needs_extras: bool,
}

/// Each module gets a process of its own, so that none depends on a library that another loaded.
pub fn import_modules(
    environment: &dyn Installed,
    modules: &[String],
    folder: &Path,
    log: &Log,
) -> Result<()> {
    for module in modules {
        let import = environment.script("imports.py", include_str!("imports.py"))?.current_dir(folder);
        import.arg(module).run(log).map_err(|error| error.context(format!("cannot import {module}")))?;
    }
    Ok(())
}

/// The module whose absence made an import fail, if that was the cause.
pub fn missing_module(error: &Error) -> Option<String> {
    let found =
        regex!(r"^ModuleNotFoundError: No module named '([\w.]+)'").captures(error.details.last()?)?;
    Some(found[1].to_owned())
}

/// Gives a warning if some do not load. They share a process, since a wheel may have hundreds.
pub fn load_entry_points(
    environment: &dyn Installed,
    entries: &[EntryPoint],
    has_extras: bool,
    log: &Log,
) -> Result<Option<Error>> {
    if entries.is_empty() {
        return Ok(None);
    }
    let folder = tempfile::Builder::new().prefix("whlfactory-test-").tempdir()?;
    crate::system::files::save(&folder.path().join("entries.json"), &entries)?;
    let script = environment.script("entry_points.py", include_str!("entry_points.py"))?;
    let mut faults = Vec::new();
    let script = script.args(["entries.json", MARK, &has_extras.to_string()]).current_dir(&folder);
    let outcome = script.watch(log, |line| faults.extend(fault_in(line, entries)));
    match outcome {
        Err(error) if error.kind == Kind::Interrupted => return Err(error),
        Err(error) => faults.push(error.to_string()),
        Ok(()) => {}
    }
    if faults.is_empty() {
        return Ok(None);
    }
    let cure = "correct the entry, ship its package with `wheel.packages`, or require what it imports";
    Ok(Some(Error::step("some entry points cannot be loaded").details(faults).hint(cure)))
}

/// The entry that a line of the script's output reports as broken, with the cause.
fn fault_in(line: &str, entries: &[EntryPoint]) -> Option<String> {
    let (index, cause) = line.strip_prefix(MARK)?.split_once(' ')?;
    let entry = entries.get(index.parse::<usize>().ok()?)?;
    Some(format!("{}: {cause}", entry.line))
}
