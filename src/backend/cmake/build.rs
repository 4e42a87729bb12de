//! One cell's way through the tree: configure, guard, build, install.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::runner::Runner;
use super::state::{Purpose, State};
use super::{Job, cache, configure, install, unseen};
use crate::backend::{Built, CommandLine, Compiler, Summary};
use crate::error::{Error, Result};
use crate::files::name_of;
use crate::guard::{History, OnePython, Past, Switch, check_rebuilt, uses_python};
use crate::jobs::Slots;
use crate::ledger::Inputs;
use crate::ninja::{EdgeId, Graph, Kind};
use crate::python::Slot;
use crate::stamp::digest;

pub struct Build<'a> {
    job: &'a Job<'a>,
    state: State,
    runner: Runner<'a>,
    summary: Summary,
    lists: Inputs,
    /// The history as the last cell left it.
    earlier: History,
    /// The commands that the targets involve.
    needed: Vec<EdgeId>,
    /// Whether the interpreter is all that the user has changed, so that the guard can lay blame.
    is_switch: bool,
    edits: unseen::Edits,
    started: SystemTime,
    /// The commands that a dry run listed and the guard let pass.
    foreseen: HashSet<EdgeId>,
    /// The compiles that read a file which has changed.
    outdated: HashSet<EdgeId>,
}

impl<'a> Build<'a> {
    pub fn configure(job: &'a Job<'a>) -> Result<Self> {
        let mut state = State::load(job);
        let same_project = state.note_edits(job);
        let defines = Some(digest(job.options.defines.arguments().join("\n")));
        let keep_compilers = state.configured_with.take() == defines && same_project;
        state.save(job)?;
        state.leftovers.configure_afresh(job, || configure::configure(job, keep_compilers))?;
        state.save(job)?;

        let folder = job.tree.build();
        let (compilers, options) =
            (cache::compilers(&folder)?, cache::options(&folder, &job.options.build_type)?);
        if compilers.values().all(|compiler| !compiler.path.starts_with(&job.tree.root)) {
            state.configured_with = defines;
        }
        let runner = Runner::new(job)?;
        let graph = &runner.manifest.graph;
        let needed = needed_edges(job, graph)?;
        state.leftovers.sweep(job, graph, &needed)?;
        let same_files = same_project && state.sources == job.sources;
        // Between two runs, a file that no graph names may have changed what CMake and the generators make.
        let is_unchanged = if job.is_later { same_project } else { same_files };
        let is_switch = is_unchanged && state.built_for.as_ref() != Some(&Purpose::of(job));
        let edits =
            unseen::Edits { possible: !job.is_later || !same_files, certain: !same_files && !is_switch };
        let (summary, lists) =
            (Summary { compilers, options, ..Summary::default() }, unseen::lists_read(job, graph, &needed));
        Ok(Self {
            job,
            state,
            runner,
            summary,
            lists,
            earlier: History::new(),
            needed,
            is_switch,
            edits,
            started: SystemTime::now(),
            foreseen: HashSet::new(),
            outdated: HashSet::new(),
        })
    }

    pub fn compilers(&self) -> &BTreeMap<String, Compiler> {
        &self.summary.compilers
    }

    /// Whether the build might make something at or under `path`.
    pub fn may_write(&self, path: &Path) -> bool {
        let graph = self.graph();
        let name = name_of(path);
        self.needed.iter().map(|edge| &graph.edges[*edge]).any(|edge| {
            edge.kind == Kind::Generator
                || edge.joined_commands().contains(&*name)
                || edge.outputs.iter().any(|file| graph.path(*file).starts_with(path))
        })
    }

    /// Gives the verdict on what the build will compile. Generators run first: Ninja takes their output as
    /// changed until it has been made again, and most make the same bytes for every interpreter.
    pub fn guard(&mut self, slots: &mut Slots) -> Result<()> {
        self.check_one_python()?;
        let graph = &self.runner.manifest.graph;
        let needed: Vec<_> = self.needed.iter().map(|edge| &graph.edges[*edge]).collect();
        if needed.iter().all(|edge| self.runner.log.run(&edge.name).is_none()) {
            let compiles = self.needed.iter().filter(|edge| graph.is_compile(**edge));
            let idle = self.job.policy.idle_patterns(compiles.map(|edge| graph.source(*edge)));
            idle.inspect(|warning| self.job.log.observer.warn(warning));
            self.review()?;
            return self.approve(&self.needed.clone());
        }
        unseen::forget_unseen(self.job, graph, &needed, self.edits, &mut self.runner.log)?;

        let mut settled = HashSet::new();
        loop {
            self.review()?;
            let planned = self.runner.dry_run(&all_targets(self.job))?;
            let (generators, groundwork) = next_generators(self.graph(), &self.needed, &planned, &settled);
            if generators.is_empty() {
                let covered = planned.iter().chain(self.runner.ran.keys()).copied().collect();
                check_rebuilt(self.graph(), &self.outdated, &covered)?;
                self.judge(&planned)?;
                return self.approve(&planned);
            }
            self.judge(&groundwork)?;
            let targets: Vec<String> =
                generators.iter().map(|edge| self.graph().edges[*edge].name.clone()).collect();
            self.run(&targets, slots)?;
            settled.extend(generators);
            self.runner.settle(&settled)?;
        }
    }

    pub fn build(&mut self, slots: &mut Slots) -> Result<()> {
        let (job, mut passes) = (self.job, 0);
        let outcome = loop {
            let outcome = self.run(&job.options.targets, slots);
            let outdated = self.review()?;
            passes += 1;
            if outcome.is_err() || outdated.is_empty() || passes == 2 {
                break outcome;
            }
            job.log.observer.note("files changed during the build; compiling what read them again");
            self.foreseen.extend(outdated);
        };
        let outcome = outcome.and_then(|()| match job.options.install_targets.as_slice() {
            [] => Ok(()),
            targets => self.runner.build(targets, slots),
        });
        let ran: Vec<EdgeId> = self.runner.ran.keys().copied().collect();
        self.remember(&ran);
        if outcome.is_ok() {
            self.state.edited.clear();
        }
        self.state.save(self.job)?;
        outcome?;

        self.check_one_python()?;
        check_rebuilt(self.graph(), &self.outdated, &ran.iter().copied().collect())?;
        let unforeseen: Vec<EdgeId> =
            ran.into_iter().filter(|edge| self.is_switch && !self.foreseen.contains(edge)).collect();
        let warnings = Switch { history: &self.earlier, ..self.switch(&self.job.interpreter.name()) }
            .judge_unforeseen(&unforeseen)?;
        warnings.iter().for_each(|warning| self.job.log.observer.warn(warning));
        Ok(())
    }

    pub fn install(self, destination: &Path) -> Result<Built> {
        install::install(self.job, destination)?;
        let graph = &self.runner.manifest.graph;
        let of_kind = |kind| self.needed.iter().copied().filter(move |edge| graph.edges[*edge].kind == kind);
        let compiled = self.runner.ran.values().filter(|ran| ran.is_compile).count();
        let reused = of_kind(Kind::Compile).count().saturating_sub(compiled);
        let links = || of_kind(Kind::Link).map(|edge| &graph.edges[edge]);
        let linked =
            links().flat_map(|edge| &edge.outputs).map(|file| graph.path(*file).to_owned()).collect();
        let libraries = links().flat_map(|edge| &edge.inputs).map(|file| graph.path(*file));
        let library_folders = dll_folders(libraries);
        let command_lines = (of_kind(Kind::Compile).chain(of_kind(Kind::Link)))
            .map(|edge| {
                let is_link = !graph.is_compile(edge);
                let file = if is_link { graph.output(edge) } else { graph.source(edge) };
                CommandLine { file: file.to_owned(), is_link, words: graph.edges[edge].words() }
            })
            .collect();
        let mut inputs = self.lists;
        inputs
            .files
            .extend(self.state.ledger.into_iter().filter(|(path, _)| !path.starts_with(&self.job.tree.root)));
        // The project's own files are compared as a whole.
        inputs.distrust_since(self.started, |path| {
            !self.job.owns(path) && graph.find(path).is_none_or(|file| graph.producer(file).is_none())
        });
        unseen::add_outside_inputs(self.job, graph, &self.needed, &mut inputs);
        Ok(Built {
            linked,
            library_folders,
            inputs,
            command_lines,
            commands: self.runner.ran.into_values().collect(),
            summary: Summary { compiled, reused, ..self.summary },
        })
    }

    fn graph(&self) -> &Graph {
        &self.runner.manifest.graph
    }

    fn run(&mut self, targets: &[String], slots: &mut Slots) -> Result<()> {
        self.state.is_building = true;
        self.state.save(self.job)?;
        self.runner.build(targets, slots)
    }

    /// Returns the compiles that it found outdated.
    fn review(&mut self) -> Result<Vec<EdgeId>> {
        let Runner { manifest, log, .. } = &mut self.runner;
        let mut outdated = self.state.review(self.job, &manifest.graph, &self.needed, log)?;
        outdated.retain(|edge| manifest.graph.is_compile(*edge));
        self.outdated.extend(&outdated);
        Ok(outdated)
    }

    fn switch<'s>(&'s self, python: &'s str) -> Switch<'s> {
        let State { history, edited, .. } = &self.state;
        Switch {
            graph: self.graph(),
            history,
            edited,
            policy: self.job.policy,
            python,
            root: self.job.source,
        }
    }

    fn judge(&mut self, planned: &[EdgeId]) -> Result<()> {
        if self.is_switch {
            let warnings = self.switch(&self.job.interpreter.name()).judge(planned)?;
            warnings.iter().for_each(|warning| self.job.log.observer.warn(warning));
        }
        self.foreseen.extend(planned);
        Ok(())
    }

    /// Makes the tree this cell's. What is about to compile leaves the history, so that a run which goes on after
    /// a failure is not blamed for it.
    fn approve(&mut self, planned: &[EdgeId]) -> Result<()> {
        self.foreseen.extend(planned);
        let planned: HashSet<&EdgeId> = planned.iter().collect();
        let current: Vec<EdgeId> =
            self.needed.iter().filter(|edge| !planned.contains(edge)).copied().collect();
        self.earlier = std::mem::take(&mut self.state.history);
        self.remember(&current);
        self.state.built_for = Some(Purpose::of(self.job));
        self.state.lists = self.lists.clone();
        self.state.sources = self.job.sources.to_owned();
        self.state.save(self.job)
    }

    fn remember(&mut self, edges: &[EdgeId]) {
        let graph = &self.runner.manifest.graph;
        let uses_python = uses_python(graph, &Slot::new(&self.job.tree.slot()).include);
        for id in edges.iter().copied().filter(|edge| graph.is_compile(*edge)) {
            let edge = &graph.edges[id];
            let Some(run) = self.runner.log.run(&edge.name) else { continue };
            let (source, command) = (self.job.policy.source_of(graph, id).to_owned(), edge.command.clone());
            let past = Past { source, command, took: run.took, uses_python: uses_python[id], changed: None };
            self.state.history.insert(graph.output(id).to_owned(), past);
        }
    }

    fn check_one_python(&self) -> Result<()> {
        let (interpreter, tree) = (self.job.interpreter, self.job.tree);
        let real = |path: &Path| crate::files::real(path).unwrap_or_else(|_| path.to_owned());
        let own_headers = [real(&interpreter.include), real(&Slot::new(&tree.slot()).include)];
        let has_foreign_headers = |folder: &Path| {
            ["Python.h", "patchlevel.h"].iter().all(|name| folder.join(name).exists())
                && !own_headers.contains(&real(folder))
        };
        let own_folders = ["lib", "lib64", "bin", "libs"].map(|name| real(&interpreter.prefix.join(name)));
        let is_own_library =
            |library: &Path| own_folders.iter().chain([&tree.root]).any(|own| real(library).starts_with(own));
        OnePython { interpreter, has_foreign_headers: &has_foreign_headers, is_own_library: &is_own_library }
            .check(self.graph(), &self.needed)
    }
}

/// A DLL leaves no trace of its place in what links to it, but it is beside its import library or in `../bin`.
fn dll_folders<'a>(linked_with: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let is_for_dll = |file: &&Path| {
        let name = file.to_string_lossy().to_lowercase();
        [".lib", ".dll.a", ".dll"].iter().any(|suffix| name.ends_with(suffix))
    };
    let folders = BTreeSet::from_iter(linked_with.filter(is_for_dll).filter_map(Path::parent));
    folders.into_iter().flat_map(|folder| [folder.to_owned(), folder.with_file_name("bin")]).collect()
}

fn all_targets(job: &Job) -> Vec<String> {
    let all = job.options.targets.is_empty().then(|| "all".to_owned());
    all.iter().chain(&job.options.targets).chain(&job.options.install_targets).cloned().collect()
}

fn needed_edges(job: &Job, graph: &Graph) -> Result<Vec<EdgeId>> {
    let find = |target: &String| {
        graph.find(target).ok_or_else(|| {
            Error::input(format!("CMake made no target `{target}`"))
                .hint("check `build.targets` and `install.targets`")
        })
    };
    Ok(graph.needed_for(&all_targets(job).iter().map(find).collect::<Result<Vec<_>>>()?))
}

/// The planned generators that some compile waits for, and the planned commands that they need first. One whose
/// tool is compiled from another's output is left for the next round.
fn next_generators(
    graph: &Graph,
    needed: &[EdgeId],
    planned: &[EdgeId],
    settled: &HashSet<EdgeId>,
) -> (Vec<EdgeId>, Vec<EdgeId>) {
    let is_planned = |edge: &EdgeId| planned.binary_search(edge).is_ok();
    let mut pending = graph.upstream(needed.iter().copied().filter(|edge| graph.is_compile(*edge)));
    pending.retain(|edge| {
        matches!(graph.edges[*edge].kind, Kind::Generator | Kind::Scan)
            && is_planned(edge)
            && !settled.contains(edge)
    });
    let mut undecided = graph.downstream(&pending);
    undecided.retain(|edge| graph.is_compile(*edge) && is_planned(edge));
    let waiting = graph.downstream(&undecided);
    pending.retain(|edge| waiting.binary_search(edge).is_err());
    let mut groundwork = graph.upstream(pending.iter().copied());
    groundwork.retain(is_planned);
    (pending, groundwork)
}
