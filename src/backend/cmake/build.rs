//! One cell's way through the tree: configure, review what was kept, build, install.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::downloads::{Download, ExternalProject};
use super::kept::{Kept, Product};
use super::lanes::{Times, keeps_jobs_busy};
use super::launcher::Launcher;
use super::once::{OnceSteps, stamps_under};
use super::options::Options;
use super::products::{Recorder, uses_python};
use super::reads::Reader;
use super::review::Review;
use super::runner::Runner;
use super::search::SearchPath;
use super::{CmakeBuild, cache, commands, configure, install, outside};
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild, Summary};
use crate::error::{Error, Result};
use crate::event::Step;
use crate::fingerprint::{Inputs, now};
use crate::guard::{Compile, Content, check_one_python, check_rebuilt};
use crate::ninja::{EdgeId, Graph, Kind, Manifest};
use crate::system::files::name_of;
use crate::system::jobs::Permits;
use crate::tree::Tree;

impl Builder for Options {
    fn clear(&self, tree: &Tree, run: Option<&str>, prepared: &[PathBuf]) -> Result<()> {
        Kept::clear(tree, run, prepared)
    }

    fn builds_in_place(&self) -> bool {
        true
    }

    fn side_lanes(&self) -> SideLanes {
        // Each lane would run the steps that are to run once.
        if self.same_for_all_pythons.is_empty() { SideLanes::Empty } else { SideLanes::None }
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        // Each product is compared with its own record.
        cell.history.changes.mark_caught_up()?;
        let cell = CmakeBuild::new(cell, self)?;
        let mut build = cell.step(Step::Configure, || Build::configure(&cell))?;
        if cell.position.is_lane_on_trial && build.keeps_jobs_busy() {
            return Err(Error::needless_lane());
        }
        cell.check_configured(&build.summary.compilers, |path| build.may_write(path))?;
        if let Some(toolchain) = &cell.flavour.manylinux {
            for compiler in build.summary.compilers.values() {
                if let Some(warning) = toolchain.check_chosen(&compiler.path) {
                    cell.log.observer.warn(&warning);
                }
            }
        }
        cell.step(Step::Guard, || build.guard(permits))?;
        cell.step(Step::Build, || {
            let products = build.build(permits)?;
            build.install(&products)
        })
    }
}

/// A configured tree on its way to being built.
struct Build<'a> {
    cell: &'a CmakeBuild<'a>,
    started: i64,
    configure_time: Duration,
    runner: Runner<'a>,
    /// The commands that the targets involve, and those of them that the recipe vouches for.
    needed: Vec<EdgeId>,
    vouched: HashSet<EdgeId>,
    reader: Reader<'a>,
    review: Review<'a>,
    /// The record for the next cell. Its products are filled in after the build.
    kept: Kept,
    search: SearchPath,
    /// The files outside the tree that the wheel depends on.
    inputs: Inputs,
    summary: Summary,
}

impl<'a> Build<'a> {
    fn configure(cell: &'a CmakeBuild<'a>) -> Result<Self> {
        let started = now();
        let folder = cell.tree.build();
        let mut launcher = Launcher::new(cell)?;
        let variables = launcher.configure_variables()?;
        let clock = Instant::now();
        cell.writes.own_code.run(|| configure::configure(cell, variables))?;
        let configure_time = clock.elapsed();
        let compilers = cache::compilers(&folder)?;
        let options = cache::options(&folder, &cell.options.build_type)?;

        let manifest = Manifest::read(&folder)?;
        let graph = &manifest.graph;
        let needed = cell.needed_edges(graph)?;
        check_outputs_are_inside(cell, graph, &needed)?;
        launcher.learn_build(&compilers, needed.iter().any(|id| graph.edges[*id].is_custom))?;

        let mut kept = Kept::load(cell.tree);
        let review = Review::new(cell, &mut kept, graph, &needed)?;
        kept.run = cell.services.sharing.run_id().to_owned();
        kept.started = started;
        kept.system_folders = cache::system_folders(cell)?;
        kept.downloads = Download::find_all(cell, &ExternalProject::find_all(graph, &needed));
        let mut build = Self {
            cell,
            started,
            configure_time,
            vouched: cell.vouched_edges(graph)?.into_iter().collect(),
            reader: Reader::new(cell, compilers.values().map(|compiler| compiler.path.clone()).collect()),
            search: SearchPath::of(cell, graph, &needed),
            inputs: outside::lists_read(cell, graph),
            runner: Runner::new(cell, manifest, launcher)?,
            needed,
            review,
            kept,
            summary: Summary { compilers, options, ..Summary::default() },
        };
        build.forget_commands()?;
        Ok(build)
    }

    /// Makes Ninja run every command, but for the products under review and the downloads.
    fn forget_commands(&mut self) -> Result<()> {
        let graph = &self.runner.manifest.graph;
        let may_stay = |id: EdgeId| {
            self.review.is_pending(id)
                || self.kept.downloads.iter().any(|download| download.is_fetched_by(graph, id))
        };
        self.runner
            .log
            .keep_only(|name| graph.find(name).and_then(|file| graph.producer(file)).is_some_and(may_stay))
    }

    fn compiles(&self) -> impl Iterator<Item = EdgeId> + Clone {
        self.needed.iter().copied().filter(|id| self.graph().is_compile(*id))
    }

    fn keeps_jobs_busy(&self) -> bool {
        keeps_jobs_busy(self.compiles().count(), self.cell.services.jobs.limit())
    }

    /// How long the compiles that do not use Python have last taken.
    fn core_time(&self, uses_python: &[bool]) -> Duration {
        let core = self.compiles().filter(|id| !uses_python[*id]);
        core.filter_map(|id| self.runner.launcher.took(self.graph().source(id))).sum()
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

    /// Reviews the kept products, and holds the result against Ninja's dry run.
    fn guard(&mut self, permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        let graph = self.graph();
        check_one_python(cell.interpreter, cell.tree, &commands::of_graph(cell, graph, &self.needed))?;
        // Where custom commands compile, the graph does not have all the sources.
        let has_external_project = !ExternalProject::find_all(graph, &self.needed).is_empty();
        if !cell.history.is_later && !cell.tree.is_side() && !has_external_project {
            let sources = self.compiles().map(|edge| graph.written_source(edge));
            if let Some(warning) = cell.policy.unmatched_core(sources) {
                cell.log.observer.warn(&warning);
            }
        }

        self.run_once_steps(permits)?;
        loop {
            self.advance_review()?;
            let awaited = self.review.awaited(self.graph(), &self.runner.settled);
            if awaited.is_empty() {
                break;
            }
            self.runner.run_ahead(&awaited, permits)?;
        }
        if self.review.dropped.is_empty() {
            return Ok(());
        }
        if self.can_run_dry() {
            self.check_rebuilt(&self.runner.dry_run(&cell.all_targets())?)?;
        }
        self.judge_unshared()
    }

    /// Ninja cannot plan a build with C++ or Fortran modules until it has really scanned for them.
    fn can_run_dry(&self) -> bool {
        let mut scans = self.needed.iter().filter(|id| self.graph().edges[**id].kind == Kind::Scan);
        scans.all(|id| self.review.proved.contains_key(id))
    }

    fn advance_review(&mut self) -> Result<()> {
        let graph = &self.runner.manifest.graph;
        self.review.advance(graph, &self.runner.settled, &self.reader)?;
        let unchanged = self.review.unchanged_files();
        self.kept.once.take_new_times(|path| unchanged.contains_key(path));
        Ok(())
    }

    /// Runs the custom commands that the recipe vouches for, unless an earlier cell has.
    fn run_once_steps(&mut self, permits: &mut Permits) -> Result<()> {
        let tree = self.cell.tree;
        let mut steps = self.needed.clone();
        steps.retain(|id| self.vouched.contains(id) && self.graph().edges[*id].is_custom);
        if steps.is_empty() {
            return Ok(());
        }
        if self.kept.once.has_done(self.graph(), &steps) {
            OnceSteps::reinstall(tree)?;
            return self.runner.settle(&steps);
        }
        // The steps may need products, and Ninja would take one that has had no review for right.
        let upstream = self.graph().upstream(steps.iter().copied());
        self.review.drop_pending(&self.runner.manifest.graph, &upstream)?;
        let before = stamps_under(&tree.build());
        self.runner.run_vouched(&steps, permits)?;
        self.kept.once = OnceSteps::record(tree, self.graph(), &steps, &before)?;
        Ok(())
    }

    /// Refuses unless every compile whose product has been dropped has run or is `planned`.
    fn check_rebuilt(&self, planned: &[EdgeId]) -> Result<()> {
        let graph = self.graph();
        let is_stale = |id: &&EdgeId| {
            let is_done = self.runner.ran.contains_key(id) || self.runner.settled.contains(id);
            graph.is_compile(**id) && !is_done && planned.binary_search(id).is_err()
        };
        check_rebuilt(self.review.dropped.keys().filter(is_stale).map(|id| graph.source(*id)).collect())
    }

    /// Shows the guard the compiles that are sure to happen, since the launcher cannot share them.
    fn judge_unshared(&self) -> Result<()> {
        let cell = self.cell;
        let mut history = cell.services.sharing.history();
        for (id, (product, cause)) in &self.review.dropped {
            // The recipe has vouched for it.
            if self.runner.settled.contains(id) && !self.runner.ran.contains_key(id) {
                continue;
            }
            if let Some(past @ Compile { content: Content::Unshared(_), .. }) = &product.compile {
                let key = cell.services.sharing.unique_key();
                history.mark_new(&key);
                history.add(
                    cell.position.order,
                    &Compile { key, content: Content::Unshared(cause.clone()), ..past.clone() },
                );
            }
        }
        history.check(cell.position.order, cell.policy)
    }

    /// Returns all of the cell's products. They are recorded also after a failure, for a resumed run.
    fn build(&mut self, permits: &mut Permits) -> Result<BTreeMap<EdgeId, Product>> {
        let options = self.cell.options;
        let mut outcome = self.runner.build(&options.targets, permits);
        if outcome.is_ok() && !options.install_targets.is_empty() {
            outcome = self.runner.build(&options.install_targets, permits);
        }
        let products = self.record_products()?;
        outcome?;
        self.check_rebuilt(&[])?;
        self.cell.services.sharing.history().check(self.cell.position.order, self.cell.policy)?;
        Ok(products)
    }

    fn record_products(&mut self) -> Result<BTreeMap<EdgeId, Product>> {
        let cell = self.cell;
        let graph = &self.runner.manifest.graph;
        let mut products = std::mem::take(&mut self.review.proved);
        products.retain(|id, _| !self.runner.ran.contains_key(id));
        for compile in products.values().flat_map(|product| &product.compile) {
            cell.services.sharing.history().add(cell.position.order, compile);
        }

        let served = self.runner.launcher.served();
        let mut recorder = Recorder {
            cell,
            graph,
            reader: &self.reader,
            served: &served,
            untouched: self.runner.launcher.untouched_outputs(graph),
            uses_python: uses_python(cell, graph),
            files: self.review.files_of(graph, &products),
        };
        for (id, run) in self.runner.ran.iter().filter(|(id, _)| graph.edges[**id].kind.is_compile_or_link())
        {
            let cause = self.review.cause(*id);
            if let Some(product) = recorder.record(*id, run, cause, self.vouched.contains(id))? {
                products.insert(*id, product);
            }
        }

        self.kept.files = recorder.files;
        self.kept.listings = self.search.listings(cell, graph, &self.kept.system_folders);
        self.kept.products =
            products.iter().map(|(id, product)| (graph.edges[*id].name.clone(), product.clone())).collect();
        self.kept.save(cell.tree)?;
        Ok(products)
    }

    fn install(mut self, products: &BTreeMap<EdgeId, Product>) -> Result<Built> {
        let cell = self.cell;
        let graph = &self.runner.manifest.graph;
        // Only now is it known which headers the new compiles read.
        let mut commands = commands::of_graph(cell, graph, &self.needed);
        check_one_python(cell.interpreter, cell.tree, &commands)?;
        commands.extend(commands::of_nested_builds(graph, &commands));
        cell.writes
            .own_code
            .run(|| install::install(cell, &cell.installed(), self.runner.launcher.install_path()))?;

        let mut read = self.runner.launcher.read_by_nested();
        read.extend(products.values().flat_map(|product| product.also_read.iter().cloned()));
        outside::add_to(&mut self.inputs, cell, graph, &self.needed, read);
        self.search.add_to(&mut self.inputs);
        // The project's own files are compared as a whole.
        self.inputs.distrust_since(self.started, |path| {
            cell.is_outside(path) && graph.find(path).is_none_or(|file| graph.producer(file).is_none())
        });

        let links = || self.needed.iter().map(|id| &graph.edges[*id]).filter(|edge| edge.kind == Kind::Link);
        let linked =
            links().flat_map(|edge| &edge.outputs).map(|file| graph.path(*file).to_owned()).collect();
        let library_folders =
            dll_folders(links().flat_map(|edge| &edge.inputs).map(|file| graph.path(*file)));

        let mut objects = self.runner.launcher.served();
        for (id, product) in products {
            if let Some(object) = product.served() {
                objects.insert(graph.output(*id).to_owned(), object);
            }
        }
        let uses_python = uses_python(cell, graph);
        let core = self.core_time(&uses_python);
        let by_ninja = self.runner.commands_run(&uses_python);
        let stored_keys = Vec::from_iter(objects.values().flat_map(|object| &object.stored_as));
        let ran = self.runner.launcher.finish(&stored_keys, by_ninja)?;
        let times = Times { configure: self.configure_time, core, ran: &ran };
        Ok(Built {
            would_side_lane_pay: times.would_side_lane_pay(cell.services.jobs.limit()),
            linked,
            library_folders,
            inputs: self.inputs,
            build_type: Some(cell.options.build_type.clone()),
            commands,
            ran,
            stored: objects.values().map(|object| object.key().to_owned()).collect(),
            summary: Summary { reused: objects.len(), ..self.summary },
            ..Built::default()
        })
    }

    fn graph(&self) -> &Graph {
        &self.runner.manifest.graph
    }
}

/// A rule that writes outside the tree could hand its file to another lane.
fn check_outputs_are_inside(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Result<()> {
    let mut outputs = needed.iter().flat_map(|id| &graph.edges[*id].outputs).map(|file| graph.path(*file));
    if let Some(file) = outputs.find(|file| !cell.tree.holds(file)) {
        cell.writes.outside.get_or_init(|| file.to_owned());
        cell.refuse_side_lane(|| format!("the build writes {}", file.display()))?;
    }
    Ok(())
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
