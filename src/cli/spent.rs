//! Where a long run's time went, and the one change that would save most of it.

use std::collections::{BTreeMap, HashSet};

use regex::regex;

use crate::backend::PythonUse;
use crate::event::Step;
use crate::run::{CellReport, Report, Status};
use crate::system::files::name_of;

/// A shorter run is not worth a word, and neither is a change that saves a smaller share.
const LONG_RUN: f64 = 60.0;
const LEAST_SHARE: f64 = 0.05;

/// The seconds that all jobs together have spent on each kind of work.
#[derive(Default)]
struct Spent {
    core: f64,
    /// The part of the core that is crates, which the advice about a cache does not cover.
    crates: f64,
    bindings: f64,
    tests: f64,
    /// On anything at all.
    worked: f64,
    /// What would not be done with each change, by the words for that change.
    savings: BTreeMap<String, f64>,
}

/// Empty for a run that was short or has failed.
pub fn lines(report: &Report) -> Vec<String> {
    if report.seconds < LONG_RUN || !report.success {
        return Vec::new();
    }
    Spent::of(report).lines(report.seconds, report.jobs)
}

impl Spent {
    fn of(report: &Report) -> Self {
        let worked = report.timeline.worked.last().map_or(0.0, |(_, worked)| worked.as_secs_f64());
        let mut spent = Self { worked, ..Self::default() };
        let mut flavours = HashSet::new();
        let mut flavours_with_cpython = HashSet::new();
        for cell in report.cells.iter().filter(|cell| cell.status == Status::Built) {
            let flavour = cell.id.rsplit_once('/').map(|(flavour, _)| flavour);
            let is_later = !flavours.insert(flavour);
            let abi3_would_cover = is_for_one_cpython(cell) && !flavours_with_cpython.insert(flavour);
            spent.add_cell(report, cell, is_later, abi3_would_cover);
        }
        if report.cells.iter().all(|cell| cell.build.cached == 0) && !cfg!(windows) {
            spent.savings.insert(
                "a warm cache for the core (--launcher sccache)".to_owned(),
                spent.core - spent.crates,
            );
        }
        spent
    }

    fn add_cell(&mut self, report: &Report, cell: &CellReport, is_later: bool, abi3_would_cover: bool) {
        let step = |step| cell.steps.get(&step).copied().unwrap_or_default();
        self.tests += step(Step::Test);
        let mut own_work = step(Step::Environment) + step(Step::Configure);
        for command in report.timeline.commands.iter().filter(|it| it.cell == cell.id && it.is_compile) {
            let took = command.took.as_secs_f64();
            match &command.python_use {
                PythonUse::None => {
                    self.core += took;
                    if command.file.extension().is_some_and(|suffix| suffix == "rs") {
                        self.crates += took;
                    }
                }
                PythonUse::Binding => {
                    self.bindings += took;
                    own_work += took;
                }
                PythonUse::Through(header) => {
                    self.bindings += took;
                    if is_later {
                        *self.savings.entry(format!("keeping Python.h out of {header}")).or_default() += took;
                    }
                }
            }
        }
        if abi3_would_cover {
            *self.savings.entry("one wheel for all Pythons (--abi3)".to_owned()).or_default() += own_work;
        }
    }

    fn lines(&self, seconds: f64, jobs: usize) -> Vec<String> {
        let known = self.core + self.bindings + self.tests;
        let whole = (seconds * jobs as f64).max(known);
        let worked = self.worked.clamp(known, whole);
        let shares = [
            ("core", self.core),
            ("bindings", self.bindings),
            ("configure and the rest", worked - known),
            ("tests", self.tests),
            ("idle", whole - worked),
        ];
        let shares = shares.map(|(name, time)| format!("{name} {:.0}%", 100.0 * time / whole));
        let mut lines = vec![format!("time: {}", shares.join(", "))];
        if let Some((change, saved)) = self.savings.iter().max_by(|one, other| one.1.total_cmp(other.1))
            && saved / whole >= LEAST_SHARE
        {
            lines.push(format!("{change} would save about {:.0} s", saved / jobs as f64));
        }
        lines
    }
}

fn is_for_one_cpython(cell: &CellReport) -> bool {
    cell.wheel.as_ref().is_some_and(|wheel| regex!(r"-cp3\d+-cp3\d+-").is_match(&name_of(&wheel.path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_add_up_and_only_the_largest_saving_is_named() {
        let mut spent = Spent { core: 40.0, bindings: 100.0, tests: 10.0, worked: 180.0, ..Spent::default() };
        spent.savings.insert("little".to_owned(), 8.0);
        let shares = "time: core 20%, bindings 50%, configure and the rest 15%, tests 5%, idle 10%";
        assert_eq!(spent.lines(100.0, 2), [shares]);
        spent.savings.insert("much".to_owned(), 80.0);
        assert_eq!(spent.lines(100.0, 2), [shares, "much would save about 40 s"]);
    }
}
