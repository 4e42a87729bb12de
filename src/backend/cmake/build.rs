//! One cell's way through the tree: configure, guard, build, install.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::options::Options;
use super::reach::Sources;
use super::recompiles::{Past, PastCompiles, Switch, source_of, uses_python};
use super::runner::Runner;
use super::search::{SearchPath, who_looked_for};
use super::state::{Missing, Purpose, State};
use super::targets::{all_targets, needed_edges, next_generators};
use super::{CmakeBuild, cache, commands, configure, install, interpreter, named, nested, outside, resume};
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild, Summary};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::{Difference, Inputs, Reason, now};
use crate::guard::{check_one_python, check_rebuilt};
use crate::ninja::{BuildLog, Edge, EdgeId, Graph, Kind};
use crate::python::Slot;
use crate::system::files::{name_of, remove_file};
use crate::system::jobs::Permits;
use crate::system::stamp::digest;
use crate::tree::Tree;

impl Builder for Options {
    fn clear(&self, tree: &Tree, kept: &[PathBuf]) -> Result<()> {
        resume::clear(tree, kept)
    }

    fn side_lanes(&self) -> SideLanes {
        SideLanes::Empty
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let cell = CmakeBuild::new(cell, self);
        let mut build = cell.step(Step::Configure, || Build::configure(&cell))?;
        cell.check_configured(&build.summary.compilers, |path| build.may_write(path))?;
        if let Some(toolchain) = &cell.flavour.manylinux {
            for compiler in build.summary.compilers.values() {
                toolchain.check_chosen(&compiler.path).inspect(|warning| cell.log.observer.warn(warning));
            }
        }
        cell.step(Step::Guard, || build.guard(permits))?;
        cell.step(Step::Build, || build.build(permits).and_then(|()| build.install()))
    }
}

/// A configured tree on its way to being built.
struct Build<'a> {
    cell: &'a CmakeBuild<'a>,
    state: State,
    runner: Runner<'a>,
    summary: Summary,
    lists: Inputs,
    /// The history as the last cell left it.
    earlier: PastCompiles,
    /// The commands that the targets involve.
    needed: Vec<EdgeId>,
    /// Whether the interpreter is all that the user has changed, so that the guard can lay blame.
    is_switch: bool,
    sources: Sources<'a>,
    search: SearchPath,
    started: i64,
    /// The commands that a dry run listed and the guard let pass.
    foreseen: HashSet<EdgeId>,
    /// The compiles that read a file which has changed.
    outdated: HashSet<EdgeId>,
}

impl<'a> Build<'a> {
    fn configure(cell: &'a CmakeBuild<'a>) -> Result<Self> {
        let (mut state, folder, started) = (State::load(cell.tree), cell.tree.build(), now());
        let same_project = state.note_edits(cell);
        if !state.is_caught_up {
            let built_at = state.built_at.or(state.nested.is_whole(&BuildLog::read(&folder)?).then(now));
            let is_compiled = |path: &Path| state.ledger.contains_key(path);
            if !(same_project
                && built_at.is_some_and(|at| state.nested.outlasts(cell.history.changes, is_compiled, at)))
            {
                state.nested.remove()?;
            }
        }
        let same_project =
            same_project && state.built_for.as_ref().is_some_and(|it| it.version == cell.values.version);
        let defines = Some(digest(cell.options.defines.arguments().join("\n")));
        let keep_compilers = state.configured_with.take() == defines && same_project;
        state.save(cell.tree)?;
        let configure = |state: &mut State| {
            let outcome =
                state.leftovers.configure(cell, &state.nested, || configure::configure(cell, keep_compilers));
            state.save(cell.tree).and(outcome)
        };
        let outcome = configure(&mut state);
        // A patch that configuring applies would now be applied twice.
        if !state.is_caught_up && state.nested.is_written_since(started) {
            state.nested.remove()?;
            configure(&mut state)?;
        } else {
            outcome?;
        }

        let (compilers, options) =
            (cache::compilers(&folder)?, cache::options(&folder, &cell.options.build_type)?);
        if compilers.values().all(|compiler| !compiler.path.starts_with(&cell.tree.root)) {
            state.configured_with = defines;
        }
        let mut runner = Runner::new(cell, &compilers)?;
        let graph = &mut runner.manifest.graph;
        let needed = needed_edges(cell, graph)?;
        let mut outputs =
            needed.iter().flat_map(|edge| &graph.edges[*edge].outputs).map(|file| graph.path(*file));
        if let Some(file) = outputs.find(|file| !file.starts_with(&cell.tree.root)) {
            cell.writes_outside.get_or_init(|| file.to_owned());
            cell.refuse_side_lane(|| format!("the build writes {}", file.display()))?;
        }
        let mut sources = Sources::new(cell, compilers.values().map(|it| it.path.clone()).collect());
        named::add_to_graph(graph, &needed, &mut state, &mut sources);
        state.leftovers.sweep(cell, graph, &needed)?;
        state.objects.extend(resume::objects(graph, &needed));
        let found = nested::Nested::find(cell, graph, &needed);
        if !found.is_fetched_only() {
            cell.refuse_side_lane(|| "lanes cannot share an ExternalProject".to_owned())?;
        }
        if !state.is_caught_up {
            resume::forget_unproved(cell, &state, graph, &mut sources, &mut runner.log)?;
        }
        state.nested = found;
        // Between two runs, a file that no graph names may have changed what CMake and the generators make.
        let is_unchanged = same_project
            && (cell.history.is_later
                || state.sources == cell.history.sources && cell.history.changes.is_empty());
        Ok(Self {
            cell,
            is_switch: is_unchanged && state.built_for.as_ref() != Some(&Purpose::of(cell)),
            state,
            summary: Summary { compilers, options, ..Summary::default() },
            lists: outside::lists_read(cell, graph),
            search: SearchPath::of(cell, graph, &needed),
            runner,
            earlier: PastCompiles::new(),
            needed,
            sources,
            started,
            foreseen: HashSet::new(),
            outdated: HashSet::new(),
        })
    }

    /// Whether the build might make something at or under `path`.
    fn may_write(&self, path: &Path) -> bool {
        let graph = self.graph();
        let name = name_of(path);
        path.starts_with(self.cell.tree.install())
            || self.needed.iter().map(|edge| &graph.edges[*edge]).any(|edge| {
                edge.kind == Kind::Generator
                    || edge.joined_commands().contains(&*name)
                    || edge.outputs.iter().any(|file| graph.path(*file).starts_with(path))
            })
    }

    /// Gives the verdict on what the build will compile. Generators run first: Ninja takes their output as
    /// changed until it has been made again, and most make the same bytes for every interpreter.
    fn guard(&mut self, permits: &mut Permits) -> Result<()> {
        let graph = &self.runner.manifest.graph;
        check_one_python(
            self.cell.interpreter,
            self.cell.tree,
            &commands::of_graph(self.cell, graph, &self.needed),
        )?;
        let needed: Vec<_> = self.needed.iter().map(|edge| &graph.edges[*edge]).collect();
        if needed.iter().all(|edge| self.runner.log.run(&edge.name).is_none()) {
            let compiles = self.needed.iter().filter(|edge| graph.is_compile(**edge));
            let idle = self.cell.policy.unmatched_core(compiles.map(|edge| graph.written_source(*edge)));
            idle.inspect(|warning| self.cell.log.observer.warn(warning));
            self.review(Missing::Changed)?;
            self.review_search(Missing::Changed)?;
            return self.approve(&self.needed.clone());
        }
        interpreter::forget_its_users(self.cell, graph, &needed, &mut self.runner.log)?;

        let mut planned = self.settle_generators(permits)?;
        if self.review(Missing::Changed)?.len() + self.review_search(Missing::Changed)? > 0 {
            planned = self.runner.dry_run(&all_targets(self.cell))?;
        }
        self.check_rebuilt(&planned)?;
        self.judge(&planned)?;
        self.approve(&planned)
    }

    fn build(&mut self, permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        let outcome =
            self.build_targets(permits).and_then(|()| match cell.options.install_targets.as_slice() {
                [] => Ok(()),
                targets => self.runner.build(targets, permits),
            });
        self.state.objects = resume::objects(self.graph(), &self.needed);
        self.state.stored.extend(self.runner.launcher.stored());
        self.state.stored.retain(|object, _| object.exists());
        self.state.nested.note_outside(cell, self.started);
        self.state.headers = self.search.headers(self.graph());
        let ran: Vec<EdgeId> = self.runner.ran.keys().copied().collect();
        self.remember(&ran);
        if outcome.is_ok() {
            self.state.edited.clear();
        }
        self.state.save(self.cell.tree)?;
        outcome?;

        self.check_rebuilt(&[])?;
        let unforeseen: Vec<EdgeId> =
            ran.into_iter().filter(|edge| self.is_switch && !self.foreseen.contains(edge)).collect();
        let warnings = Switch { history: &self.earlier, ..self.switch(&self.cell.interpreter.name()) }
            .judge_unforeseen(&unforeseen)?;
        warnings.iter().for_each(|warning| self.cell.log.observer.warn(warning));
        Ok(())
    }

    fn install(self) -> Result<Built> {
        let graph = &self.runner.manifest.graph;
        // Only now is it known which headers the new compiles read.
        let mut commands = commands::of_graph(self.cell, graph, &self.needed);
        check_one_python(self.cell.interpreter, self.cell.tree, &commands)?;
        commands.extend(commands::of_nested_builds(graph, &commands));
        install::install(self.cell, &self.cell.installed())?;
        let of_kind = |kind| self.needed.iter().copied().filter(move |edge| graph.edges[*edge].kind == kind);
        let (asked, keys) =
            (self.runner.ran.iter().filter(|(_, ran)| ran.is_compile), self.runner.launcher.stored());
        let stored =
            Vec::from_iter(asked.clone().filter_map(|(edge, _)| keys.get(graph.output(*edge)).cloned()));
        let compiled = asked.count() - stored.len();
        let reused = of_kind(Kind::Compile).count().saturating_sub(compiled);
        let links = || of_kind(Kind::Link).map(|edge| &graph.edges[edge]);
        let linked =
            links().flat_map(|edge| &edge.outputs).map(|file| graph.path(*file).to_owned()).collect();
        let libraries = links().flat_map(|edge| &edge.inputs).map(|file| graph.path(*file));
        let library_folders = dll_folders(libraries);
        let mut inputs = self.lists;
        inputs.files.extend(
            self.state.ledger.into_iter().filter(|(path, _)| !path.starts_with(&self.cell.tree.root)),
        );
        outside::add_to(&mut inputs, self.cell, graph, &self.needed);
        inputs.merge(self.state.nested.outside);
        self.search.add_to(&mut inputs);
        // The project's own files are compared as a whole.
        inputs.distrust_since(self.started, |path| {
            self.cell.is_outside(path) && graph.find(path).is_none_or(|file| graph.producer(file).is_none())
        });
        inputs.doubt = self.state.doubted.first().cloned().map(Reason::EditedDuringBuild);
        Ok(Built {
            linked,
            library_folders,
            inputs,
            build_type: Some(self.cell.options.build_type.clone()),
            commands,
            ran: self.runner.launcher.finish(
                &Vec::from_iter(self.state.stored.values()),
                self.runner.ran.into_values().collect(),
            )?,
            stored,
            summary: Summary { compiled, reused, ..self.summary },
            ..Built::default()
        })
    }

    fn graph(&self) -> &Graph {
        &self.runner.manifest.graph
    }

    /// Runs the generators that compiles wait for. Returns the commands that are left to run.
    fn settle_generators(&mut self, permits: &mut Permits) -> Result<Vec<EdgeId>> {
        let mut settled = HashSet::new();
        loop {
            self.review(Missing::Awaited)?;
            self.review_search(Missing::Awaited)?;
            let planned = self.runner.dry_run(&all_targets(self.cell))?;
            let (generators, groundwork) = next_generators(self.graph(), &self.needed, &planned, &settled);
            if generators.is_empty() {
                return Ok(planned);
            }
            self.judge(&groundwork)?;
            let targets: Vec<String> =
                generators.iter().map(|edge| self.graph().edges[*edge].name.clone()).collect();
            self.run(&targets, permits)?;
            settled.extend(generators);
            self.runner.settle(&settled)?;
            // A generated source or response file may name more.
            self.add_named_files();
        }
    }

    /// Builds a second time if the first has read or left anything that is out of date.
    fn build_targets(&mut self, permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        for is_first in [true, false] {
            let outcome = self.run(&cell.options.targets, permits);
            // The headers are known now, and one may have the assembler include a file.
            self.add_named_files();
            let outdated = self.review(Missing::Changed)?;
            outcome?;
            let survivors =
                if is_first { self.state.leftovers.survivors(cell, &self.state.nested) } else { break };
            if !survivors.is_empty() {
                let Runner { manifest, log, .. } = &mut self.runner;
                let may_write = |edge: &&Edge| {
                    matches!(edge.kind, Kind::Link | Kind::Generator) && !self.state.nested.keeps_done(edge)
                };
                log.forget(manifest.graph.edges.iter().filter(may_write).map(|edge| edge.name.as_str()))?;
                survivors.iter().try_for_each(|file| remove_file(file))?;
                self.runner.settle(&HashSet::new())?;
                self.settle_generators(permits)?;
            } else if outdated.is_empty() {
                break;
            } else {
                cell.log.observer.note("files changed during the build; compiling what read them again");
            }
            self.foreseen.extend(outdated);
        }
        Ok(())
    }

    fn add_named_files(&mut self) {
        named::add_to_graph(
            &mut self.runner.manifest.graph,
            &self.needed,
            &mut self.state,
            &mut self.sources,
        );
    }

    fn run(&mut self, targets: &[String], permits: &mut Permits) -> Result<()> {
        (self.state.building_since, self.state.built_at) = (Some(now()), None);
        self.state.save(self.cell.tree)?;
        self.runner.build(targets, permits)
    }

    /// Returns the compiles that it found outdated.
    fn review(&mut self, missing: Missing) -> Result<Vec<EdgeId>> {
        let Runner { manifest, log, .. } = &mut self.runner;
        let mut outdated = self.state.review(self.cell, &manifest.graph, &self.needed, missing, log)?;
        outdated.retain(|edge| manifest.graph.is_compile(*edge));
        self.outdated.extend(&outdated);
        Ok(outdated)
    }

    /// Makes Ninja repeat the compiles that may have looked for a header which has come or gone, and counts them.
    fn review_search(&mut self, missing: Missing) -> Result<usize> {
        let (Runner { manifest, log, .. }, state) = (&mut self.runner, &mut self.state);
        let graph = &manifest.graph;
        let mut headers = self.search.headers(graph);
        if missing == Missing::Awaited {
            let is_generated = |path: &str| Path::new(path).starts_with(&self.cell.tree.root);
            headers.extend(state.headers.clone().into_iter().filter(|(path, _)| is_generated(path)));
        }
        let differs = |path: &&String| headers.get(*path) != state.headers.get(*path);
        let moved = BTreeSet::from_iter(headers.keys().chain(state.headers.keys()).filter(differs));
        // Behind a link, an edit may be a turn of the link, which a dependency file does not show.
        let is_own_move = |(path, difference): &(&PathBuf, &Difference)| {
            !state.is_caught_up
                && (**difference != Difference::Edited || path.ancestors().any(Path::is_symlink))
        };
        let own = self.cell.history.changes.files.iter().filter(is_own_move).map(|(path, _)| path.clone());
        let files = Vec::from_iter(moved.into_iter().map(PathBuf::from).chain(own));
        let is_built = |edge: &EdgeId| graph.is_compile(*edge) && log.run(&graph.edges[*edge].name).is_some();
        let found = who_looked_for(
            self.cell,
            &files,
            graph,
            &Vec::from_iter(self.needed.iter().copied().filter(is_built)),
        );
        log.forget(found.iter().map(|(edge, _)| graph.edges[*edge].name.as_str()))?;
        for (edge, file) in &found {
            self.outdated.insert(*edge);
            state
                .history
                .get_mut(graph.output(*edge))
                .into_iter()
                .for_each(|past| past.changed = Some(file.clone()));
        }
        state.headers = headers;
        if !std::mem::replace(&mut state.is_caught_up, true) {
            self.cell.history.changes.mark_caught_up()?;
        }
        Ok(found.len())
    }

    fn switch<'s>(&'s self, python: &'s str) -> Switch<'s> {
        let State { history, edited, .. } = &self.state;
        Switch {
            graph: self.graph(),
            history,
            edited,
            policy: self.cell.policy,
            python,
            root: self.cell.source,
        }
    }

    fn judge(&mut self, planned: &[EdgeId]) -> Result<()> {
        if self.is_switch {
            let warnings = self.switch(&self.cell.interpreter.name()).judge(planned)?;
            warnings.iter().for_each(|warning| self.cell.log.observer.warn(warning));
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
        self.state.built_for = Some(Purpose::of(self.cell));
        self.state.lists = self.lists.clone();
        self.state.sources = self.cell.history.sources.to_owned();
        self.state.save(self.cell.tree)
    }

    fn remember(&mut self, edges: &[EdgeId]) {
        let graph = &self.runner.manifest.graph;
        let uses_python = uses_python(graph, &Slot::new(&self.cell.tree.slot()).include);
        for id in edges.iter().copied().filter(|edge| graph.is_compile(*edge)) {
            let edge = &graph.edges[id];
            let Some(run) = self.runner.log.run(&edge.name) else { continue };
            let (source, command) = (source_of(self.cell.policy, graph, id).to_owned(), edge.command.clone());
            let took = self.runner.launcher.took(graph.source(id)).unwrap_or(run.took);
            let past = Past { source, command, took, uses_python: uses_python[id], changed: None };
            self.state.history.insert(graph.output(id).to_owned(), past);
        }
    }

    /// Refuses unless every compile that read a changed file has run or is `planned`.
    fn check_rebuilt(&self, planned: &[EdgeId]) -> Result<()> {
        let is_stale =
            |edge: &&EdgeId| !self.runner.ran.contains_key(edge) && planned.binary_search(edge).is_err();
        check_rebuilt(self.outdated.iter().filter(is_stale).map(|edge| self.graph().source(*edge)).collect())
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
