//! Collects the launcher's records of one cell's build, and shows each compile to the guard before it runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use super::outside::Outside;
use super::recompiles::Recompiles;
use super::workspace::Workspace;
use crate::backend::{Built, CellBuild, Compiler, Ran};
use crate::error::{Error, Result, first_few};
use crate::event::{Event, Step};
use crate::guard::{Command, INCLUDE_OPTIONS, Role};
use crate::launcher::{Record, Sharing, Watcher};
use crate::system::files::{normalize, resolve};
use crate::system::stamp::Stamp;

const PYTHON_HEADERS: [&str; 3] = ["Python.h", "patchlevel.h", "cpython/object.h"];

/// The watcher of one cell's launchers.
pub struct Ledger<'a> {
    cell: &'a CellBuild<'a>,
    workspace: &'a Workspace,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    built: Built,
    recompiles: Recompiles<'a>,
    outside: Outside<'a>,
    /// Of the objects that it has used.
    keys: HashSet<String>,
    /// How many compiles the build has asked for and got.
    served: usize,
    /// The project's own sources that did not compile.
    failed: Vec<PathBuf>,
    refusal: Option<Error>,
}

impl<'a> Ledger<'a> {
    pub fn new(cell: &'a CellBuild<'a>, workspace: &'a Workspace) -> Self {
        let (built, keys, served, failed, refusal) = Default::default();
        let (recompiles, outside) = (Recompiles::load(cell, workspace), Outside::new(cell));
        Self {
            cell,
            workspace,
            state: Mutex::new(State { built, recompiles, outside, keys, served, failed, refusal }),
        }
    }

    /// What was built, and the keys of its objects. The error is why a command was refused.
    pub fn close(self, has_wheel: bool) -> Result<(Built, HashSet<String>)> {
        let State { mut built, recompiles, outside, keys, served, failed, refusal } =
            self.state.into_inner().expect("the ledger is whole");
        recompiles.close(has_wheel)?;
        refusal.map_or(Ok(()), Err)?;
        if has_wheel && !failed.is_empty() && built.linked.is_empty() {
            let warning =
                Error::step("a compile failed, and the backend made a wheel without its native code")
                    .detail(first_few(failed.iter().map(|source| source.display())))
                    .hint(format!(
                        "the compiler's message is in {}",
                        self.cell.tree.log(&self.cell.interpreter.name()).display()
                    ));
            self.cell.log.observer.warn(&warning);
        }
        built.linked.retain(|file| file.is_file());
        built.summary.reused = served.saturating_sub(built.summary.compiled);
        Ok((Built { inputs: outside.into_inputs(), ..built }, keys))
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
            if follows_option || !option.is_empty() && !folder.is_empty() {
                words[at] = format!("{option}{}", record.folder.join(folder).display());
            }
        }
        let is_wanted = |header: &&PathBuf| {
            header.starts_with(&self.workspace.root)
                || PYTHON_HEADERS.iter().any(|name| header.ends_with(name))
        };
        let read = record.read.iter().skip(1).filter(|_| record.way_to_python.is_some());
        let headers = read.filter(is_wanted).map(|header| normalize(header)).collect();
        Command { file: self.workspace.copy.original(file), role, words, headers }
    }
}

impl Watcher for Ledger<'_> {
    fn begin(&self, record: &Record) -> Result<()> {
        let is_new = |file: &&PathBuf| {
            file.starts_with(&self.workspace.root)
                && Stamp::of(file).is_some_and(|it| it.changed > self.workspace.made)
        };
        let mut written = record.read.iter().filter(is_new).chain([&record.output]);
        let (outside, state) = (written.find(|file| self.workspace.is_linked(file)), &mut *self.state());
        if let Some(file) = outside {
            let error = Error::step(format!(
                "the build writes {}, outside its copy of the project",
                resolve(file)?.display()
            ))
            .detail("the next interpreter's build would take that file for its own")
            .hint("put that folder in the project, or have one git repository track both");
            return Err(state.refusal.insert(error).clone());
        }
        state.recompiles.judge(record)
    }

    fn end(&self, record: Record, started: Option<Instant>, is_ok: bool) {
        let state = &mut *self.state();
        let sources = || record.sources.iter().map(|source| self.workspace.copy.original(source));
        if !is_ok {
            return state.failed.extend(sources().filter(|source| source.exists()));
        }
        if let Some(start) = started {
            let (file, is_compile) =
                (sources().next().unwrap_or(record.output.clone()), !record.sources.is_empty());
            state.built.ran.push(Ran { file, is_compile, start, took: start.elapsed() });
            state.built.summary.compiled += record.sources.len();
        }
        state.recompiles.remember(&record, started.map(|start| start.elapsed()));
        if let Sharing::Shared(parts) = &record.sharing {
            state.keys.insert(parts.key.clone());
        }
        state.served += record.sources.len();
        state.outside.add(&record);
        state.built.commands.extend(record.sources.iter().map(|it| self.command(&record, it, Role::Compile)));
        if record.links {
            state.built.commands.push(self.command(&record, &record.output, Role::Link));
            state.built.linked.push(record.output.clone());
        }
        if let Some((it, source)) = record.compiler.zip(record.sources.first()) {
            let language = match source.extension().and_then(|suffix| suffix.to_str()) {
                _ if it.id == "NVIDIA" => "CUDA",
                Some("c") => "C",
                Some("S" | "s" | "sx") => "ASM",
                _ => "CXX",
            };
            let compiler = Compiler { path: it.path, id: it.id, version: it.version };
            state.built.summary.compilers.entry(language.to_owned()).or_insert(compiler);
        }
        // A backend does not say how many files are to come.
        let (done, total) = (state.served as u64, state.recompiles.expected().max(state.served + 1) as u64);
        self.cell.log.observer.event(Event::Progress { cell: self.cell.id, step: Step::Build, done, total });
    }
}
