//! Holds each compile against the one that an earlier cell of the run made of the same file, for the guard.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::regex;
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::backend::CellBuild;
use crate::error::{Error, Result};
use crate::guard::{self, Cause, Recompile, Unit};
use crate::launcher::{Parts, Record, Sharing};
use crate::system::files::{self, slashed};
use crate::system::limits::TEXT_FILE;

const ONE_VALUE: &str =
    "give every interpreter the same options: in the project's build, or with CFLAGS in `build.env`";

/// A compile of an earlier cell.
#[derive(Clone, Serialize, Deserialize)]
struct Past {
    sharing: Sharing,
    took: Duration,
}

/// One cell's compiles, by their neutral source and then their neutral output.
type History = BTreeMap<String, BTreeMap<String, Past>>;

/// The guard's view of one cell's build.
pub struct Recompiles<'a> {
    cell: &'a CellBuild<'a>,
    workspace: &'a Workspace,
    earlier: History,
    own: History,
    sources: Vec<PathBuf>,
    found: Vec<Recompile>,
    /// Once the guard has stopped one compile, it stops all.
    refusal: Option<Error>,
}

impl<'a> Recompiles<'a> {
    pub fn load(cell: &'a CellBuild<'a>, workspace: &'a Workspace) -> Self {
        // The guard never objects to the user's own edits.
        let is_switch = cell.history.is_later && cell.history.changes.is_empty();
        let earlier = files::load(&cell.tree.state("compiles")).filter(|_| is_switch).unwrap_or_default();
        let (own, sources, found, refusal) = Default::default();
        Self { cell, workspace, earlier, own, sources, found, refusal }
    }

    /// How many compiles the last cell had.
    pub fn expected(&self) -> usize {
        self.earlier.values().map(BTreeMap::len).sum()
    }

    /// Call when a compile is about to run.
    pub fn judge(&mut self, record: &Record) -> Result<()> {
        for (source, name) in zip(&record.sources, &record.neutral_sources) {
            let source = self.workspace.copy.original(source);
            let Some(recompile) = self.earlier.get(name).and_then(|it| self.recompile(record, &source, it))
            else {
                continue;
            };
            let verdict =
                guard::judge(self.cell.policy, &self.event(), Unit::File, std::slice::from_ref(&recompile));
            self.refusal = self.refusal.take().or(verdict.err());
            self.found
                .extend(self.found.iter().all(|known| known.name != recompile.name).then_some(recompile));
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Call when a compile has succeeded. It `took` no time if its object was stored.
    pub fn remember(&mut self, record: &Record, took: Option<Duration>) {
        for (source, name) in zip(&record.sources, &record.neutral_sources) {
            let known = [&self.own, &self.earlier].into_iter().find_map(|it| it.get(name)?.values().next());
            let past = Past {
                sharing: record.sharing.clone(),
                took: took.or(known.map(|it| it.took)).unwrap_or_default(),
            };
            self.own.entry(name.clone()).or_default().insert(record.neutral_output.clone(), past);
            self.sources.push(self.workspace.copy.original(source));
        }
    }

    /// Gives the guard's warnings, or its refusal.
    pub fn close(self, has_wheel: bool) -> Result<()> {
        let Self { cell, own, earlier, sources, found, .. } = &self;
        files::save(&cell.tree.state("compiles"), if has_wheel { own } else { earlier })?;
        self.refusal.clone().map_or(Ok(()), Err)?;
        let idle = cell.policy.unmatched_core(sources.iter().map(PathBuf::as_path));
        let warnings = guard::judge(cell.policy, &self.event(), Unit::File, found)?;
        let idle = idle.filter(|_| has_wheel && !cell.history.is_later);
        warnings.iter().chain(&idle).for_each(|warning| cell.log.observer.warn(warning));
        Ok(())
    }

    fn event(&self) -> String {
        format!("switching to Python {} would recompile", self.cell.interpreter.name())
    }

    /// `None` for a compile that will fail, or that looks like one of setup.py's trials.
    fn recompile(
        &self,
        record: &Record,
        source: &Path,
        earlier: &BTreeMap<String, Past>,
    ) -> Option<Recompile> {
        let (output, past) = earlier.get_key_value(&record.neutral_output).or(earlier.first_key_value())?;
        let name = slashed(source.strip_prefix(self.cell.source).unwrap_or(source));
        let (mut uses_python, mut sources) = (record.way_to_python.is_some(), vec![source.to_owned()]);
        let cause = match (&record.way_to_python, &past.sharing, &record.sharing) {
            (_, _, Sharing::Broken) | (_, Sharing::Broken, _) => return None,
            _ if record.links && !source.exists() => return None,
            (Some(way), ..) => Cause::Reported(format!("they include {}", way.join(", which includes ")), ""),
            (_, Sharing::Shared(before), Sharing::Shared(now)) => {
                self.difference(before, now, *output != record.neutral_output)
            }
            (_, _, Sharing::Unshared(reason)) | (_, Sharing::Unshared(reason), _) => {
                // What it includes is not known, so only the user's word makes it core.
                if record.read.is_empty() && !self.cell.policy.core.is_match(source) {
                    let code = record.sources.iter().flat_map(|file| TEXT_FILE.read_lossy(file));
                    let binding = regex!(r"Python\.h|pybind11|nanobind|torch/extension\.h");
                    (uses_python, sources) =
                        (code.into_iter().any(|code| binding.is_match(&code)), Vec::new());
                }
                let cure = "docs/own-backend.md lists what can be shared; whatever is in doubt is compiled";
                Cause::Reported(format!("they cannot be shared: {reason}"), cure)
            }
        };
        Some(Recompile { name, sources, uses_python, cause, took: past.took })
    }

    fn difference(&self, before: &Parts, now: &Parts, has_moved: bool) -> Cause {
        let between = |before: &[String], now: &[String]| {
            let only = |these: &[String], those: &[String]| {
                these.iter().filter(|it| !those.contains(it)).cloned().collect()
            };
            Cause::Command { removed: only(before, now), added: only(now, before) }.describe()
        };
        let is_new = |(file, sum): &(&String, &u32)| before.checksums.get(*file) != Some(sum);
        if before.compiler != now.compiler {
            Cause::Reported(
                "their compiler changed".to_owned(),
                "name one for all interpreters in CC and CXX",
            )
        } else if before.options != now.options {
            Cause::Reported(between(&before.options, &now.options), ONE_VALUE)
        } else if has_moved {
            Cause::Reported(
                "their build folder has another name".to_owned(),
                "give it one name for every interpreter",
            )
        } else if let Some((file, _)) = now.checksums.iter().find(is_new) {
            Cause::File(slashed(Path::new(file).strip_prefix(self.cell.source).unwrap_or(file.as_ref())))
        } else if before.macros != now.macros {
            Cause::Reported(
                between(&before.macros, &now.macros),
                "use that macro only in the module's own sources",
            )
        } else {
            let cure = "look for __DATE__ or __TIME__, which SOURCE_DATE_EPOCH fixes, or a build requirement that differs";
            Cause::Reported("their preprocessed text changed".to_owned(), cure)
        }
    }
}
