//! Collects the launcher's records of one cell's build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use super::outcome::{Observed, Outcome};
use super::outside::Outside;
use super::workspace::Workspace;
use crate::backend::{Built, CellBuild, Compiler};
use crate::binary;
use crate::error::Result;
use crate::event::{Event, Step};
use crate::guard::{Command, INCLUDE_OPTIONS, Role};
use crate::launcher::{Record, Watcher};
use crate::system::files::normalize;

const PYTHON_HEADERS: [&str; 3] = ["Python.h", "patchlevel.h", "cpython/object.h"];

/// The watcher of one cell's launchers.
pub struct Ledger<'a> {
    cell: &'a CellBuild<'a>,
    workspace: &'a Workspace<'a>,
    /// How many sources earlier cells have had.
    expected: usize,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    built: Built,
    outside: Outside<'a>,
    /// The sources that the build has asked for and got, as the user knows them.
    served: Vec<PathBuf>,
    observed: Observed,
    /// Each object that depends on the tree's path, and the files that are linked from it.
    depending_on_tree: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> Ledger<'a> {
    pub fn new(cell: &'a CellBuild<'a>, workspace: &'a Workspace, expected: usize) -> Self {
        let state = State {
            built: Built::default(),
            outside: Outside::new(cell),
            served: Vec::new(),
            observed: Observed::default(),
            depending_on_tree: BTreeMap::new(),
        };
        Self { cell, workspace, expected, state: Mutex::new(state) }
    }

    /// Call when the backend has made this wheel.
    pub fn close(self, wheel: PathBuf) -> Outcome {
        let State { mut built, outside, served, observed, depending_on_tree } =
            self.state.into_inner().expect("the ledger is whole");
        let warning = self.cell.policy.unmatched_core(served.iter().map(PathBuf::as_path));
        built.linked.retain(|file| file.is_file());
        for (object, linked) in depending_on_tree {
            // An object that no link names may be in an archive, and so in anything.
            built.depending_on_tree.extend(if linked.is_empty() { vec![object] } else { linked });
        }
        built.summary.reused = served.len() - built.summary.compiled;
        built.inputs = outside.into_inputs();
        Outcome { wheel, built, observed: Some(observed), warning }
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("the ledger is whole")
    }

    /// As the guard and the audit read it: with absolute include folders, since they take another working folder.
    fn command(&self, record: &Record, file: &Path, role: Role) -> Command {
        let mut words = record.words.clone();
        for at in 0..words.len() {
            let follows_option = at > 0 && INCLUDE_OPTIONS.contains(&&*words[at - 1]);
            let (option, folder) = words[at].split_at(if words[at].starts_with("-I") { 2 } else { 0 });
            if follows_option || (!option.is_empty() && !folder.is_empty()) {
                words[at] = format!("{option}{}", record.folder.join(folder).display());
            }
        }
        let is_wanted = |header: &&PathBuf| {
            header.starts_with(self.workspace.root)
                || header.starts_with(self.cell.env.temporary)
                || PYTHON_HEADERS.iter().any(|name| header.ends_with(name))
        };
        let mut headers = Vec::new();
        if record.way_to_python.is_some() {
            // The first file that a compile reads is its source.
            headers.extend(record.read.iter().skip(1).filter(is_wanted).map(|header| normalize(header)));
        }
        Command { file: self.workspace.copy.original(file), role, words, headers }
    }
}

impl Watcher for Ledger<'_> {
    fn begin(&self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn end(&self, record: Record, _: Option<Instant>, is_ok: bool) -> Result<()> {
        let state = &mut *self.state();
        if !is_ok {
            state.observed.failed.extend(record.sources);
            return Ok(());
        }
        for source in &record.sources {
            state.observed.failed.remove(source);
            state.served.push(self.workspace.copy.original(source));
        }
        match &record.stored_as {
            Some(key) => state.built.stored.push(key.clone()),
            None => state.built.summary.compiled += record.sources.len(),
        }
        state.outside.add(&record);
        for source in &record.sources {
            state.built.commands.push(self.command(&record, source, Role::Compile));
        }
        if record.names_tree {
            state.depending_on_tree.entry(record.output.clone()).or_default();
        }
        if record.links {
            for word in &record.words {
                if let Some(linked) = state.depending_on_tree.get_mut(&normalize(&record.folder.join(word))) {
                    linked.push(record.output.clone());
                }
            }
            state.built.commands.push(self.command(&record, &record.output, Role::Link));
            state.built.linked.push(record.output.clone());
            // A backend may remove its build folder before it returns.
            state.observed.modules.extend(binary::modules(&record.output).unwrap_or_default());
        }
        if let Some((compiler, source)) = record.compiler.zip(record.sources.first()) {
            let language = match source.extension().and_then(|suffix| suffix.to_str()) {
                _ if compiler.id == "NVIDIA" => "CUDA",
                Some("c") => "C",
                Some("S" | "s" | "sx") => "ASM",
                _ => "CXX",
            };
            let compiler = Compiler { path: compiler.path, id: compiler.id, version: compiler.version };
            state.built.summary.compilers.entry(language.to_owned()).or_insert(compiler);
        }
        // A backend does not say how many files are to come.
        let done = state.served.len() as u64;
        let total = self.expected.max(state.served.len() + 1) as u64;
        self.cell.log.observer.event(Event::Progress { cell: self.cell.id, step: Step::Build, done, total });
        Ok(())
    }
}
