//! Judges the compiles that a switch of interpreter repeats.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cause::Cause;
use super::policy::{Policy, enforce, is_kernel};
use super::record::Recompile;
use crate::error::{Error, Result, counted, first_few};
use crate::project::recipe::Level;

const CAUSES_SHOWN: usize = 3;

/// What a backend compiles at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    File,
    Crate,
}

/// Fails, or returns warnings, as the policy says. `event` opens each, as in `switching to Python 3.9 recompiles`.
pub fn judge(policy: &Policy, event: &str, unit: Unit, recompiles: &[Recompile]) -> Result<Vec<Error>> {
    let mut core = Vec::new();
    let mut other = Vec::new();
    let mut unexplained = Vec::new();
    for recompile in recompiles {
        let is_declared = recompile.sources.iter().any(|source| policy.core.is_match(source));
        if recompile.uses_python && !is_declared {
            // A binding has to compile for each interpreter.
            continue;
        }
        // A kernel whose headers are hidden may be a binding too.
        let is_core_kernel = recompile.cause != Cause::HiddenHeaders
            && recompile.sources.iter().any(|source| is_kernel(source));
        if recompile.cause == Cause::Unknown {
            unexplained.push(recompile);
        } else if is_declared || is_core_kernel {
            core.push(recompile);
        } else {
            other.push(recompile);
        }
    }
    let mut warnings = Vec::new();
    let groups =
        [(core, policy.on_core, "core "), (other, policy.on_other, ""), (unexplained, Level::Warn, "")];
    for (group, level, kind) in groups.iter().filter(|(group, ..)| !group.is_empty()) {
        let finding = match unit {
            Unit::File => of_files(event, kind, group),
            Unit::Crate => Error::guard(format!("{event} the {kind}crate {}", names(group)))
                .detail(format!("cause: {}", group[0].cause.describe()))
                .hint(group[0].cause.hint()),
        };
        warnings.extend(enforce(*level, finding)?);
    }
    Ok(warnings)
}

fn of_files(event: &str, kind: &str, files: &[&Recompile]) -> Error {
    let mut by_cause: BTreeMap<&Cause, Vec<&Recompile>> = BTreeMap::new();
    for file in files {
        by_cause.entry(&file.cause).or_default().push(file);
    }
    let mut groups = Vec::from_iter(by_cause);
    groups.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));

    let count = counted(files.len(), &format!("{kind}file"));
    let cost = about(files.iter().map(|file| file.took).sum());
    let mut finding = Error::guard(format!("{event} {count} ({cost})"));
    for (cause, files) in groups.iter().take(CAUSES_SHOWN) {
        finding = finding.detail(names(files)).detail(format!("cause: {}", cause.describe()));
    }
    if groups.len() > CAUSES_SHOWN {
        finding = finding.detail(format!("and {}", counted(groups.len() - CAUSES_SHOWN, "more cause")));
    }
    let (commonest, its_files) = &groups[0];
    if its_files[0].uses_python {
        finding.hint("they include Python's headers: remove that include, or take them out of `guard.core`")
    } else {
        finding.hint(commonest.hint())
    }
}

fn names(recompiles: &[&Recompile]) -> String {
    first_few(recompiles.iter().map(|recompile| &recompile.name))
}

fn about(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 10.0 => format!("about {:.1} s", seconds.max(0.1)),
        seconds if seconds < 120.0 => format!("about {seconds:.0} s"),
        seconds => format!("about {:.0} min", seconds / 60.0),
    }
}
