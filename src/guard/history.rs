//! The compiles of a run's cells, and the one verdict on them.
//!
//! A compile is needless if it happens in this run, and an earlier cell of the flavour had another object for the same
//! source. The records say nothing of lanes, or of which cell asked first, so the verdict is the same at any width.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cause::Cause;
use super::needless::{Unit, judge};
use super::policy::Policy;
use super::record::{Compile, Content, Recompile, SharedContent};
use crate::error::{Error, Result};
use crate::system::files::slashed;

/// A file's neutral name and its checksum. Many compiles read the same.
type Checksum = Arc<(String, u32)>;

/// What each cell of a run has compiled or reused.
#[derive(Default)]
pub struct History {
    /// By their place in the run.
    cells: BTreeMap<usize, CellRecord>,
    /// The keys of the objects that this run has compiled, or has been asked to.
    new_keys: HashSet<String>,
    /// By key and output. Most compiles are the same for all cells.
    entries: HashMap<(String, String), Arc<Entry>>,
    checksums: HashSet<Checksum>,
}

/// A cell, as far as a verdict needs it.
pub struct Subject {
    pub flavour: String,
    pub python: String,
    /// Paths are shown from here.
    pub source: PathBuf,
    /// The project's digest. Cells with different ones are not compared, so the user's edits are never blamed.
    pub project: String,
}

struct CellRecord {
    subject: Subject,
    /// Whether it has been built to its end, and not refused.
    is_built: bool,
    /// By the neutral name of their source.
    compiles: BTreeMap<String, Vec<Arc<Entry>>>,
}

/// A compile, with its checksums moved to the shared table.
struct Entry {
    compile: Compile,
    checksums: Vec<Checksum>,
}

/// Whether the earlier cells have all had their turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    WhileBuilding,
    InTurn,
}

impl History {
    /// Starts a cell's record. What it had from an earlier attempt no longer counts.
    pub fn enter(&mut self, cell: usize, subject: Subject) {
        self.cells.insert(cell, CellRecord { subject, is_built: false, compiles: BTreeMap::new() });
    }

    /// Call when the cell has all its objects.
    pub fn mark_built(&mut self, cell: usize) {
        self.record(cell).is_built = true;
    }

    /// Call when a compile is about to run, for any cell.
    pub fn mark_new(&mut self, key: &str) {
        self.new_keys.insert(key.to_owned());
    }

    /// Notes that a cell needs this object.
    pub fn add(&mut self, cell: usize, compile: &Compile) {
        let entry = self.intern(compile);
        let known = self.record(cell).compiles.entry(compile.name.clone()).or_default();
        if !known.iter().any(|other| Arc::ptr_eq(other, &entry)) {
            known.push(entry);
        }
    }

    /// The cell's lasting compiles, in the form in which a later run can add them again.
    pub fn compiles(&self, cell: usize) -> Vec<Compile> {
        let restore = |entry: &Arc<Entry>| {
            let mut compile = entry.compile.clone();
            if let Content::Shared(content) = &mut compile.content {
                content.checksums.extend(entry.checksums.iter().map(|checksum| (**checksum).clone()));
            }
            compile.for_storage()
        };
        let entries = self.cells[&cell].compiles.values().flatten();
        entries.filter(|entry| entry.compile.is_lasting).map(restore).collect()
    }

    /// The most sources that a cell of this flavour has had so far.
    #[cfg(unix)]
    pub fn source_count(&self, flavour: &str) -> usize {
        let of_flavour = self.cells.values().filter(|record| record.subject.flavour == flavour);
        of_flavour.map(|record| record.compiles.len()).max().unwrap_or(0)
    }

    /// Refuses a source that has been added, if its verdict is certain already.
    #[cfg(unix)]
    pub fn check_source(&self, cell: usize, name: &str, policy: &Policy) -> Result<()> {
        let recompile = self.recompile(cell, name, policy, Moment::WhileBuilding);
        judge(policy, &self.event(cell), Unit::File, recompile.as_slice()).map(drop)
    }

    /// The same for all that the cell has added so far.
    pub fn check(&self, cell: usize, policy: &Policy) -> Result<()> {
        self.judge(cell, policy, Moment::WhileBuilding).map(drop)
    }

    /// The guard's warnings, or its refusal. Call it when all earlier cells have had theirs.
    pub fn verdict(&mut self, cell: usize, policy: &Policy) -> Result<Vec<Error>> {
        if !self.cells.contains_key(&cell) {
            return Ok(Vec::new());
        }
        let verdict = self.judge(cell, policy, Moment::InTurn);
        self.record(cell).is_built &= verdict.is_ok();
        verdict
    }

    fn judge(&self, cell: usize, policy: &Policy, moment: Moment) -> Result<Vec<Error>> {
        let names = self.cells[&cell].compiles.keys();
        let recompiles = Vec::from_iter(names.filter_map(|name| self.recompile(cell, name, policy, moment)));
        judge(policy, &self.event(cell), Unit::File, &recompiles)
    }

    fn event(&self, cell: usize) -> String {
        format!("switching to Python {} would recompile", self.cells[&cell].subject.python)
    }

    /// The cell's needless compile of the source `name`, if it has one.
    fn recompile(&self, cell: usize, name: &str, policy: &Policy, moment: Moment) -> Option<Recompile> {
        let record = &self.cells[&cell];
        let is_comparable = |other: &&CellRecord| {
            other.subject.flavour == record.subject.flavour
                && other.subject.project == record.subject.project
                && (other.is_built || moment == Moment::WhileBuilding)
        };
        let mut earlier = Vec::new();
        for other in self.cells.range(..cell).map(|(_, other)| other).filter(is_comparable) {
            earlier.extend(other.compiles.get(name).into_iter().flatten().map(|entry| (other, entry)));
        }

        for now in record.compiles.get(name)? {
            let key = &now.compile.key;
            let is_inherited = earlier.iter().any(|(_, past)| past.compile.key == *key);
            if is_inherited || !self.new_keys.contains(key) {
                continue;
            }
            let has_same_output = |past: &Entry| past.compile.output == now.compile.output;
            // A cell that is still building may yet compile the source in this very way, for another target.
            let certain = earlier.iter().filter(|(other, past)| other.is_built || has_same_output(past));
            if let Some((_, past)) = certain.max_by_key(|(_, past)| has_same_output(past)) {
                return Some(record.subject.explain(past, now, policy));
            }
        }
        None
    }

    fn intern(&mut self, compile: &Compile) -> Arc<Entry> {
        let identity = (compile.key.clone(), compile.output.clone());
        if let Some(entry) = self.entries.get(&identity) {
            return entry.clone();
        }
        let mut compile = compile.clone();
        let mut checksums = Vec::new();
        if let Content::Shared(content) = &mut compile.content {
            for checksum in std::mem::take(&mut content.checksums) {
                let shared = self.checksums.get(&checksum).cloned().unwrap_or_else(|| Arc::new(checksum));
                self.checksums.insert(shared.clone());
                checksums.push(shared);
            }
        }
        let entry = Arc::new(Entry { compile, checksums });
        self.entries.insert(identity, entry.clone());
        entry
    }

    fn record(&mut self, cell: usize) -> &mut CellRecord {
        self.cells.get_mut(&cell).expect("the cell has been entered")
    }
}

impl Subject {
    fn explain(&self, past: &Entry, now: &Entry, policy: &Policy) -> Recompile {
        let compile = &now.compile;
        let cause = match (&past.compile.content, &compile.content) {
            _ if !compile.way_to_python.is_empty() => Cause::reported(
                format!("they include {}", compile.way_to_python.join(", which includes ")),
                "",
            ),
            (Content::Shared(before), Content::Shared(after)) => {
                let has_moved = past.compile.output != compile.output;
                difference(before, after, has_moved, self.changed_file(past, now))
            }
            (_, Content::Unshared(cause)) | (Content::Unshared(cause), _) => cause.clone(),
        };
        let mut recompile = Recompile {
            name: self.shown(&compile.source),
            sources: vec![compile.source.clone()],
            uses_python: compile.uses_python,
            cause,
            took: compile.took.max(past.compile.took),
        };
        if !compile.are_headers_known {
            // It may be a binding, so only the user's word makes it core.
            if policy.core.is_match(&compile.source) {
                recompile.uses_python = false;
            } else {
                recompile.sources.clear();
            }
        }
        recompile
    }

    /// A file that the later compile read, and that the earlier one read with other bytes or not at all.
    fn changed_file(&self, past: &Entry, now: &Entry) -> Option<String> {
        let has_changed = |checksum: &&Checksum| {
            let (name, sum): &(String, u32) = checksum;
            match past.checksums.binary_search_by_key(&name, |other| &other.0) {
                Ok(at) => past.checksums[at].1 != *sum,
                // A stored record has the checksums of generated files only.
                Err(_) => Compile::is_generated(name),
            }
        };
        now.checksums.iter().find(has_changed).map(|checksum| self.shown(checksum.0.as_ref()))
    }

    fn shown(&self, file: &Path) -> String {
        slashed(file.strip_prefix(&self.source).unwrap_or(file))
    }
}

/// Why two keys differ.
fn difference(before: &SharedContent, now: &SharedContent, has_moved: bool, file: Option<String>) -> Cause {
    if before.compiler != now.compiler {
        Cause::reported("their compiler changed", "name one for all interpreters in CC and CXX")
    } else if before.options != now.options {
        let cure =
            "give every interpreter the same options: in the project's build, or with CFLAGS in `build.env`";
        Cause::reported(Cause::of_options(&before.options, &now.options).describe(), cure)
    } else if let Some(file) = file {
        Cause::File(file)
    } else if before.macros != now.macros {
        Cause::of_options(&before.macros, &now.macros)
    } else if has_moved {
        Cause::reported("their build folder has another name", "give it one name for every interpreter")
    } else {
        let cure = "look for __DATE__ or __TIME__, which SOURCE_DATE_EPOCH fixes, or a build requirement that differs";
        Cause::reported("their preprocessed text changed", cure)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::project::recipe::Level;

    /// A compile whose object follows `-DPY_TAG`. Sources named `py…` include Python's headers.
    fn compile(source: &str, tag: usize) -> Compile {
        let macros = vec![format!("-DPY_TAG={tag}")];
        Compile {
            source: Path::new("/p").join(source),
            name: source.to_owned(),
            output: format!("{source}.o"),
            key: format!("{source} {tag}"),
            content: Content::Shared(SharedContent { macros, ..SharedContent::default() }),
            is_lasting: true,
            uses_python: source.contains("py"),
            way_to_python: Vec::new(),
            are_headers_known: true,
            took: Duration::from_secs(90),
        }
    }

    fn enter(history: &mut History, cell: usize, project: &str) {
        let subject = Subject {
            flavour: "cpu".to_owned(),
            python: format!("3.{}", cell + 8),
            source: "/p".into(),
            project: project.to_owned(),
        };
        history.enter(cell, subject);
    }

    fn build(history: &mut History, cell: usize, sources: &[&str], tag: usize) {
        for source in sources {
            history.mark_new(&compile(source, tag).key);
            history.add(cell, &compile(source, tag));
        }
        history.mark_built(cell);
    }

    fn policy(on_core: Level, on_other: Level) -> Policy {
        Policy::new(vec!["/p/core/**".to_owned()], on_core, on_other).unwrap()
    }

    fn switch(sources: &[&str], policy: &Policy, later_project: &str) -> Result<Vec<Error>, String> {
        let mut history = History::default();
        enter(&mut history, 0, "first");
        build(&mut history, 0, sources, 38);
        enter(&mut history, 1, later_project);
        build(&mut history, 1, sources, 39);
        history.verdict(1, policy).map_err(|error| error.to_string())
    }

    #[test]
    fn core_files_and_kernels_stop_the_build() {
        let sources = ["core/a.cpp", "k.cu", "py.cu", "b.cpp"];
        let expected = "switching to Python 3.9 would recompile 2 core files (about 3 min)
  core/a.cpp, k.cu
  cause: their command line changed: -DPY_TAG=38 became -DPY_TAG=39
  hint: set this definition for the extension module's own sources alone";
        assert_eq!(switch(&sources, &policy(Level::Error, Level::Warn), "first").unwrap_err(), expected);
    }

    #[test]
    fn the_policy_makes_either_kind_stricter_or_looser() {
        let verdict = |on_core, on_other| {
            switch(&["core/a.cpp", "b.cpp", "py.cpp"], &policy(on_core, on_other), "first")
        };
        assert_eq!(verdict(Level::Warn, Level::Warn).unwrap().len(), 2);
        assert!(verdict(Level::Ignore, Level::Ignore).unwrap().is_empty());
        assert!(verdict(Level::Ignore, Level::Error).unwrap_err().contains("1 file (about 90 s)\n  b.cpp"));
    }

    #[test]
    fn an_edit_is_never_judged() {
        assert!(switch(&["core/a.cpp"], &policy(Level::Error, Level::Error), "edited").unwrap().is_empty());
    }

    #[test]
    fn a_core_file_may_not_include_python() {
        let error = switch(&["core/py.cpp"], &policy(Level::Error, Level::Warn), "first").unwrap_err();
        assert!(error.contains("they include Python's headers"), "{error}");
    }

    #[test]
    fn the_verdicts_are_the_same_in_any_order_of_building() {
        let tags = [38, 39, 39, 38];
        for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1], [1, 3, 0, 2]] {
            let mut history = History::default();
            for cell in order {
                enter(&mut history, cell, "first");
                build(&mut history, cell, &["core/a.cpp"], tags[cell]);
            }
            let warning = policy(Level::Warn, Level::Warn);
            let warnings = [0, 1, 2, 3].map(|cell| history.verdict(cell, &warning).unwrap().len());
            assert_eq!(warnings, [0, 1, 0, 0], "{order:?}");
            // A cell that is refused hands nothing on.
            let strict = policy(Level::Error, Level::Warn);
            let passes = [0, 1, 2, 3].map(|cell| history.verdict(cell, &strict).is_ok());
            assert_eq!(passes, [true, false, false, true], "{order:?}");
        }
    }
}
