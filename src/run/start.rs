//! Everything that happens once in a run, before the first cell is built.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use super::build::BuildStep;
use super::candidate::{self, Candidate, Freshness};
use super::coordinator::{Coordinator, Width};
use super::deliver::DeliverStep;
use super::describe::{self, Description};
use super::journal::Journal;
use super::lane::Lane;
use super::lanes::Lanes;
use super::libraries;
use super::library_wheel::{self, LibraryWheels};
use super::options::RunOptions;
use super::outside;
use super::pack::PackStep;
use super::prepare::{self, Preparer};
use super::produce::{Producer, SourceFolder};
use super::report::{Outcome, Report};
use super::schedule::{Schedule, Turn};
use super::sdist::{self, SdistStep, Trial};
use super::stage::StageStep;
use super::supplies::Supplier;
use super::test::TestStep;
use crate::backend::{BuildTools, CargoObserver, Services, Sharing};
use crate::error::{Error, Result};
use crate::event::{self, Observer, Step};
use crate::fingerprint::{Prepared, Reason, Scanner, Snapshot, key, trusted_caches};
use crate::plan::{Cell, Hook, Plan, Selection};
use crate::project::{CopyRules, Project};
use crate::system::files::resolve;
use crate::system::jobs::Permits;
use crate::system::memory;
use crate::system::process::Log;
use crate::toolchain::Tools;
use crate::uv::Uv;
use crate::wheel::Packer;

/// Builds the selected wheels. The report holds any failure.
pub fn build(
    project: &Project,
    selection: &Selection,
    options: &RunOptions,
    observer: &dyn Observer,
) -> Report {
    run(project, selection, options, observer, None)
}

/// With a `trial`, the run builds only that one's cell, from the project's sdist.
fn run(
    project: &Project,
    selection: &Selection,
    options: &RunOptions,
    observer: &dyn Observer,
    trial: Option<&Trial>,
) -> Report {
    let journal = Journal::new(observer);
    let tools = Tools::new(&selection.cache_dir, options.offline, &journal);
    let mut report = Report::new(options.jobs);
    let coordinator = &Coordinator::new(options.jobs, options.memory.unwrap_or_else(memory::free));
    let start = Start { project, selection, options, tools: &tools, coordinator, journal: &journal, trial };
    if let Err(error) = start.build(&mut report) {
        report.fail(error);
    }
    report.close(journal.timeline(coordinator.jobs()), journal.start.elapsed());
    report
}

/// What a run has before it is planned.
#[derive(Clone, Copy)]
struct Start<'a> {
    project: &'a Project,
    selection: &'a Selection,
    options: &'a RunOptions,
    tools: &'a Tools<'a>,
    coordinator: &'a Coordinator,
    journal: &'a Journal<'a>,
    trial: Option<&'a Trial<'a>>,
}

/// A planned run that has at least one cell to build.
struct Rebuild<'a> {
    start: Start<'a>,
    plan: &'a Plan,
    services: &'a Services<'a>,
    uv: &'a Uv,
}

/// What a run is to do, once it knows which wheels are still right.
struct Agenda<'a> {
    /// One for each cell, in order.
    turns: Vec<Turn<'a>>,
    /// The files of `runtime.bundle`, which can be compressed before a wheel needs them.
    libraries: Vec<PathBuf>,
}

impl Start<'_> {
    fn build(&self, report: &mut Report) -> Result<()> {
        let Self { project, selection, options, journal, .. } = *self;
        let own_paths = &self.own_paths();
        let copying = &project.copy_rules(own_paths);
        let sdist =
            SdistStep { project, selection, options, copying, own_paths, runner: run, observer: journal };
        let wants_only_sdist = selection.hook == Some(Hook::Sdist);
        if options.sdist || wants_only_sdist {
            sdist::check(project, own_paths)?;
        }
        if wants_only_sdist {
            journal.announce([&sdist.run_alone()?]);
            return Ok(());
        }

        let permit = self.coordinator.jobs().take();
        let (plan, build_tools) = self.plan()?;
        report.left_out.clone_from(&plan.outline.left_out);
        let lanes =
            journal.at_start("readying the trees", || self.open_lanes(&plan, build_tools.as_ref()))?;
        if let Some(trial) = self.trial {
            trial.furnish(&plan.cells[0].flavour.tree)?;
        }
        let mut candidates = Candidate::all(&plan, &lanes, options);

        self.recover_source_folder()?;
        let mut scanner = self.scanner(&plan, copying);
        let snapshot = scanner.scan()?;
        let outcomes = if let Some(outcomes) = self.skip_all(&plan, &candidates, &snapshot)? {
            outcomes
        } else {
            let sharing = &Sharing::open(plan.outline.flavours().map(|flavour| &**flavour));
            let services = &self.services(build_tools.as_ref(), sharing, copying);
            let uv = &journal.at_start("finding or fetching uv", || self.tools.uv())?;
            let rebuild = Rebuild { start: *self, plan: &plan, services, uv };
            let outcomes = rebuild.run(&mut candidates, scanner, snapshot, permit)?;
            let is_whole =
                !outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_) | Outcome::NotBuilt));
            // A failure to tidy up does no harm: the wheels are delivered, and the next run tidies up too.
            let _ = sharing.close(is_whole);
            outcomes
        };
        for (candidate, outcome) in candidates.iter().zip(outcomes) {
            report.add(candidate.cell, outcome);
        }
        self.warn_of_outdated_wheels(report);

        if options.sdist && report.success {
            let uv = self.tools.uv()?;
            let file = journal.at_start("the sdist", || sdist.run(&plan, candidates[0].lane, report, &uv))?;
            journal.announce([&file]);
            report.sdist = Some(file);
        }
        Ok(())
    }

    /// The files and folders that whlfactory writes.
    fn own_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.options.own_files.clone();
        paths.push(self.options.out_dir.clone());
        paths.push(self.project.build_root.clone());
        paths.push(self.selection.cache_dir.clone());
        paths
    }

    /// Plans the run, and finds or fetches its interpreters and tools.
    fn plan(&self) -> Result<(Plan, Option<BuildTools>)> {
        let Self { project, selection, options, tools, journal, .. } = *self;
        let supplier = Supplier { selection, tools, offline: options.offline, observer: journal };
        let mut plan = journal.at_start("planning, and fetching interpreters", || supplier.plan(project))?;
        if let Some(trial) = self.trial {
            trial.narrow(&mut plan)?;
        }
        let build_tools =
            journal.at_start("finding or fetching tools", || supplier.build_tools(&mut plan))?;
        outside::fetch(&mut plan, selection, tools, options.offline, &Log::without_file(journal))?;
        Ok((plan, build_tools))
    }

    /// By flavour. Two runs take their trees in the order of these names, so neither can wait for the other for ever.
    fn open_lanes<'p>(
        &self,
        plan: &'p Plan,
        tools: Option<&'p BuildTools>,
    ) -> Result<BTreeMap<&'p String, Lane<'p>>> {
        let Self { project, options, journal, .. } = *self;
        let unwritable =
            |error: Error| error.into_input().hint("choose other folders with --out-dir and --build-dir");
        let mut kept = vec![&options.out_dir, &project.source];
        kept.extend(options.sdk.iter().map(|(folder, _)| folder));
        for flavour in plan.outline.flavours() {
            let root = &flavour.tree.root;
            if kept.iter().any(|folder| folder.starts_with(root)) {
                let problem = format!("a clean build would delete what is in {}", root.display());
                return Err(unwritable(Error::input(problem)));
            }
        }
        fs_err::create_dir_all(&project.build_root).map_err(|error| unwritable(error.into()))?;
        if project.owns_build_root && !project.build_root.join(".gitignore").exists() {
            fs_err::write(project.build_root.join(".gitignore"), "*\n")?;
        }
        let mut first_cells = BTreeMap::new();
        for cell in &plan.cells {
            first_cells.entry(&cell.flavour.id).or_insert(cell);
        }
        let mut lanes = BTreeMap::new();
        for (name, first) in first_cells {
            lanes.insert(name, Lane::open(first, &project.source, tools, options.resume, journal)?);
        }
        Ok(lanes)
    }

    fn recover_source_folder(&self) -> Result<()> {
        let mut folder = SourceFolder::new(&self.project.source, &self.project.build_root);
        for file in folder.recover()? {
            let place = folder.undone_folder().display();
            self.journal.note(&format!(
                "a killed run had set aside a version of {}; it is in {place}",
                file.display()
            ));
        }
        Ok(())
    }

    fn scanner(&self, plan: &Plan, copying: &CopyRules) -> Scanner {
        let project = self.project;
        let renamed = plan.outline.flavours().filter_map(|flavour| flavour.wheel_name.as_deref());
        let distributions = project.name().map_or(Vec::new(), |name| renamed.chain([name]).collect());
        let memory = plan.cells[0].flavour.tree.state("digests");
        let mut skipped = copying.left_out.clone();
        let caches =
            BTreeSet::from_iter(plan.cells.iter().flat_map(|cell| trusted_caches(&cell.build.variables)));
        skipped.extend(caches.iter().filter_map(|cache| resolve(cache).ok()));
        // A copy watches what it takes from large ignored folders. Commands and stage rules read the folders themselves.
        let reads_only_copy = |cell: &Cell| cell.build.builds_in_copy() && cell.wheel.layout.rules.is_empty();
        if !project.prepares() && plan.cells.iter().all(reads_only_copy) {
            skipped.extend(copying.ignored_bulk(&project.source));
        }
        Scanner::new(&project.source, skipped, &distributions, memory)
    }

    /// The cells' outcomes if every wheel is still right. Such a run needs neither `prepare` nor the metadata.
    fn skip_all(
        &self,
        plan: &Plan,
        candidates: &[Candidate],
        snapshot: &Snapshot,
    ) -> Result<Option<Vec<Outcome>>> {
        if !Prepared::load(&plan.cells[0].flavour.tree.states()).is_current(snapshot) {
            return Ok(None);
        }
        let verdicts = candidate::freshness(candidates, snapshot, self.options.checksums)?;
        if verdicts.iter().any(Freshness::is_outdated) {
            return Ok(None);
        }
        let mut outcomes = Vec::new();
        for verdict in verdicts {
            if let Freshness::Current(record) = verdict {
                self.journal.announce(record.wheel.files());
                outcomes.push(Outcome::Skipped(record.wheel, record.summary));
            } else {
                outcomes.push(Outcome::Covered);
            }
        }
        Ok(Some(outcomes))
    }

    fn services<'s>(
        &'s self,
        tools: Option<&'s BuildTools>,
        sharing: &'s Sharing,
        copying: &'s CopyRules,
    ) -> Services<'s> {
        Services {
            tools,
            jobs: self.coordinator.jobs(),
            sharing,
            offline: self.options.offline,
            cache_dir: &self.selection.cache_dir,
            copying,
            inherited: &self.selection.variables,
        }
    }

    fn warn_of_outdated_wheels(&self, report: &Report) {
        for wheel in report.cells.iter().flat_map(|cell| &cell.wheel) {
            if wheel.library_wheel.is_some()
                && let Some(warning) = library_wheel::outdated_warning(&wheel.path)
            {
                self.journal.warn(&warning);
            }
        }
    }
}

impl Rebuild<'_> {
    /// Returns an outcome for each of the `candidates` that `Requires-Python` leaves. `before` is the project as the
    /// run found it, and `permit` is the job that the run holds until its cells start.
    fn run(
        &self,
        candidates: &mut Vec<Candidate>,
        mut scanner: Scanner,
        before: Snapshot,
        permit: Permits,
    ) -> Result<Vec<Outcome>> {
        let first_lane = candidates[0].lane;
        let has_prepared = self.prepare(candidates, &mut scanner)?;
        let description = self.describe(candidates)?;
        let description = description.as_ref();

        let mut snapshot = before.clone();
        let has_asked_backend = self.start.project.is_dynamic() && description.is_some();
        if has_prepared || has_asked_backend {
            // A file that was written again with the same bytes need not compile again.
            before.restore_times(&scanner.scan()?);
            snapshot = scanner.scan()?;
        }
        self.record_prepared(first_lane, &before, &snapshot)?;

        let allowed = self.requires_python(description, first_lane)?;
        candidate::honour_requires_python(self.plan, allowed, candidates)?;
        let agenda = self.agenda(candidates, description, &snapshot)?;
        self.run_cells(candidates, description, &agenda, scanner, permit)
    }

    /// Runs `prepare` and cibuildwheel's `before-all`, and says whether there was any such command to run.
    fn prepare(&self, candidates: &[Candidate], scanner: &mut Scanner) -> Result<bool> {
        let Start { project, selection, options, journal, .. } = self.start;
        let cells = &self.plan.cells;
        let has_commands = project.prepares() || cells.iter().any(|cell| cell.commands.before_all.is_some());
        if !options.prepare || !has_commands {
            return Ok(false);
        }
        let preparer = Preparer { project, uv: self.uv, cache_dir: &selection.cache_dir, observer: journal };
        let run = || preparer.run(candidates, scanner);
        journal.at_start("prepare", || event::step(journal, "project", Step::Prepare, run))?;
        for cell in cells {
            cell.check_answers(project, selection)?;
        }
        Ok(true)
    }

    /// `None` if every cell's builder makes the wheel, and with it the metadata.
    fn describe(&self, candidates: &[Candidate]) -> Result<Option<Description>> {
        let Start { project, journal, .. } = self.start;
        let first = candidates.iter().find(|candidate| candidate.cell.build.needs_metadata());
        journal.at_start("metadata", || match first {
            Some(first) => Description::new(project, self.plan, first.lane, self.uv, journal).map(Some),
            None => Ok(None),
        })
    }

    /// Saves in each tree what `prepare` and the project's backend have changed in the project.
    fn record_prepared(&self, first_lane: &Lane, before: &Snapshot, after: &Snapshot) -> Result<()> {
        let mut prepared = Prepared::load(&first_lane.first.flavour.tree.states());
        prepared.learn(before, after);
        for flavour in self.plan.outline.flavours() {
            prepared.save(&flavour.tree.states())?;
        }
        Ok(())
    }

    /// The project's `Requires-Python`. Its backend is asked only if the answer may narrow the run.
    fn requires_python(&self, description: Option<&Description>, lane: &Lane) -> Result<Option<String>> {
        let Start { project, journal, .. } = self.start;
        if let Some(description) = description {
            return Ok(description.metadata.requires_python().map(str::to_owned));
        }
        if !self.plan.outline.took_installed() || !project.may_require_python() {
            return Ok(None);
        }
        journal.at_start("metadata", || {
            describe::requires_python(project, self.plan, lane, self.services.copying, self.uv, journal)
        })
    }

    /// Decides which cells to skip, and readies the trees of the others.
    fn agenda<'c>(
        &'c self,
        candidates: &'c [Candidate<'c>],
        description: Option<&'c Description>,
        snapshot: &Snapshot,
    ) -> Result<Agenda<'c>> {
        let Start { project, options, journal, .. } = self.start;
        let metadata = key(&description);
        let verdicts = candidate::freshness(candidates, snapshot, options.checksums)?;
        let mut turns = Vec::new();
        let mut declared = BTreeMap::new();
        for (candidate, verdict) in candidates.iter().zip(verdicts) {
            let cell = candidate.cell;
            let reason = match verdict {
                Freshness::Current(record) if record.metadata == metadata => {
                    let sharing = self.services.sharing;
                    sharing.add_skipped(
                        &cell.flavour,
                        turns.len(),
                        &cell.python(),
                        &project.source,
                        &snapshot.digest,
                    );
                    turns.push(Turn::Skip(cell, record));
                    continue;
                }
                Freshness::Current(_) => Reason::Setting("the metadata".to_owned()),
                // The earlier cell may yet be built again, and get another tag.
                Freshness::Covered => Reason::NeverBuilt,
                Freshness::Outdated(reason) => reason,
            };
            if options.resume && !turns.iter().any(|turn| turn.covers(cell)) {
                journal.add_reason(&cell.id, &reason.relative_to(&project.source));
            }
            // A flavour's cells seldom differ in their libraries, so one search serves them all.
            if let Entry::Vacant(entry) = declared.entry(key(&cell.libraries.settings)) {
                entry.insert(libraries::declared(cell)?);
            }
            let kept = if options.prepare { Vec::new() } else { prepare::written(&cell.flavour.tree) };
            candidate.lane.clear_for(cell, &kept)?;
            turns.push(Turn::Build(Box::new(candidate.task(description, journal)?)));
        }
        let libraries = BTreeSet::from_iter(declared.into_values().flatten());
        Ok(Agenda { turns, libraries: Vec::from_iter(libraries) })
    }

    /// Assembles the steps, and takes the cells through them.
    fn run_cells(
        &self,
        candidates: &[Candidate],
        description: Option<&Description>,
        agenda: &Agenda,
        scanner: Scanner,
        permit: Permits,
    ) -> Result<Vec<Outcome>> {
        let Self { services, uv, .. } = *self;
        let Start { project, selection, options, tools, coordinator, journal, .. } = self.start;
        let jobs = coordinator.jobs();
        let cache_dir = &selection.cache_dir;
        let metadata = key(&description);
        let packer = &Packer::new(cache_dir, options.cache_limit, options.compression, options.epoch, jobs)?;
        let mut own_lanes = Vec::from_iter(candidates.iter().map(|candidate| candidate.lane));
        own_lanes.dedup_by_key(|lane| &lane.tree.root);
        let to_build = Vec::from_iter(agenda.turns.iter().filter_map(Turn::task).map(|task| task.cell));
        let cargo = CargoObserver::new(&project.build_root, services.sharing.run_id());
        let schedule = Schedule {
            lanes: Lanes::new(own_lanes, project, selection, journal),
            width: Width::new(options.lanes, &to_build, jobs, &project.build_root),
            producer: Producer {
                build: BuildStep { source: &project.source, services, uv, cargo },
                stage: StageStep { project, description, tools, uv, packer, epoch: options.epoch },
                scanner: Mutex::new(scanner),
                source_folder: Mutex::new(SourceFolder::new(&project.source, &project.build_root)),
                journal,
            },
            library_wheels: LibraryWheels::default(),
            pack: PackStep { packer, checksums: options.checksums },
            test: options.test.then_some(TestStep { uv, cache_dir }),
            deliver: DeliverStep { out_dir: &options.out_dir, metadata: &metadata },
            jobs,
            keep_going: options.keep_going,
            sharing: services.sharing,
            journal,
        };
        drop(permit);
        Ok(schedule.run(coordinator, &agenda.turns, &agenda.libraries))
    }
}
