//! Warns of the user's defines that CMake did not use, and keeps quiet about those that whlfactory offers.

use std::collections::BTreeSet;

use pep440_rs::Version;

use super::{CmakeBuild, cache};
use crate::error::{Error, Result, closest};
use crate::system::process::{Process, TAIL};
use crate::toolchain::Tool;

const HEADING: &str = "Manually-specified variables were not used";

/// The option that stops this CMake from listing unused defines.
pub fn silencer(cmake: &Tool) -> &'static str {
    if cmake.version < Version::new([4, 4]) { "--no-warn-unused-cli" } else { "-Wno-unused-cli" }
}

/// Runs the command that configures. `written` are the names to warn of.
pub fn run_checking(cmake: Process, written: &BTreeSet<String>, cell: &CmakeBuild) -> Result<()> {
    if written.is_empty() {
        return cmake.arg(silencer(cell.cmake)).run(cell.log);
    }
    let mut lines = Vec::new();
    let outcome = cmake.watch(cell.log, |line| lines.push(line.to_owned()));
    let Some(heading) = lines.iter().rposition(|line| line.contains(HEADING)) else { return outcome };
    let list = lines.split_off(heading.saturating_sub(1));
    // The list is long, and would push the cause out of the error.
    let cause = || lines[lines.len().saturating_sub(TAIL)..].to_vec();
    outcome.map_err(|error| Error { details: cause(), ..error })?;

    let options = cache::options(&cell.tree.build(), &cell.options.build_type)?;
    let unused = BTreeSet::from_iter(list.iter().map(|line| line.trim()));
    for name in written.iter().filter(|name| unused.contains(name.as_str())) {
        let used = options.keys().map(String::as_str).filter(|option| !unused.contains(option));
        let cure = match closest(name, used) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "check its spelling, or give it only to the flavours that read it".to_owned(),
        };
        cell.log.observer.warn(&Error::input(format!("CMake did not use the define {name}")).hint(cure));
    }
    Ok(())
}
