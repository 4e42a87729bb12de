//! Everything that happens once in a run, before the first cell is built.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use pep440_rs::VersionSpecifiers;

use super::build::BuildStep;
use super::coordinator::Coordinator;
use super::coverable::CoverableCell;
use super::deliver::DeliverStep;
use super::describe::{self, Description};
use super::journal::Journal;
use super::lane::Lane;
use super::lanes::Lanes;
use super::library_wheel::{self, LibraryWheels};
use super::options::RunOptions;
use super::pack::PackStep;
use super::produce::{Producer, SourceFolder};
use super::record::{Delivered, Settings};
use super::report::{Outcome, Report};
use super::schedule::{Schedule, Turn};
use super::sdist::{self, SdistStep, Trial};
use super::stage::StageStep;
use super::supplies::Supplier;
use super::task::Task;
use super::test::TestStep;
use super::width::Width;
use super::{identity, libraries, prepare};
use crate::backend::{BuildTools, Services, Sharing};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fingerprint::{Prepared, Reason, Scanner, Snapshot, key};
use crate::plan::{Cell, Hook, Plan, Selection, outside_requires_python};
use crate::project::{CopyRules, Project};
use crate::system::jobs::Permits;
use crate::system::memory;
use crate::system::process::Log;
use crate::system::stamp::file_digest;
use crate::toolchain::Tools;
use crate::wheel::{Packer, SdkFormat};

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
    start.build(&mut report).unwrap_or_else(|error| report.fail(error));
    report.close(journal.timeline(coordinator.jobs()), journal.start.elapsed());
    report
}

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

/// A cell that may have to be built.
struct Candidate<'a> {
    cell: &'a Cell,
    lane: &'a Lane<'a>,
    settings: Settings,
    sdk: Option<&'a (PathBuf, SdkFormat)>,
    later: Vec<CoverableCell<'a>>,
}

impl Start<'_> {
    fn build(&self, report: &mut Report) -> Result<()> {
        let Self { selection: Selection { cache_dir, variables, .. }, options, .. } = *self;
        let journal = self.journal;
        let jobs = self.coordinator.jobs();
        let offline = options.offline;
        let own_paths = &[
            &options.own_files[..],
            &[&options.out_dir, &self.project.build_root, cache_dir].map(Clone::clone),
        ]
        .concat();
        let copying = &self.project.copy_rules(own_paths);
        let sdist = SdistStep {
            project: self.project,
            selection: self.selection,
            options,
            copying,
            own_paths,
            runner: run,
            observer: journal,
        };
        let wants_only_sdist = self.selection.hook == Some(Hook::Sdist);
        if options.sdist || wants_only_sdist {
            sdist::check(self.project, own_paths)?;
        }
        if wants_only_sdist {
            journal.announce([&sdist.run_alone()?]);
            return Ok(());
        }
        let permit = jobs.take();
        let supplier = Supplier { selection: self.selection, tools: self.tools, offline, observer: journal };
        let mut plan =
            journal.at_start("planning, and fetching interpreters", || supplier.plan(self.project))?;
        if let Some(trial) = self.trial {
            trial.narrow(&mut plan)?;
        }
        let tools = journal.at_start("finding or fetching tools", || supplier.build_tools(&plan))?;
        let lanes = journal.at_start("readying the trees", || self.open_lanes(&plan, tools.as_ref()))?;
        if let Some(trial) = self.trial {
            trial.furnish(&plan.cells[0].flavour.tree)?;
        }
        let mut cells = Vec::from_iter(plan.cells.iter().map(|cell| {
            let lane = &lanes[&cell.flavour.name];
            let sdk = options.sdk.as_ref().filter(|_| lane.first.id == cell.id);
            Candidate { cell, lane, settings: Settings::of(&plan, options, cell), sdk, later: Vec::new() }
        }));
        link_later_cells(&mut cells);

        SourceFolder::recover(&self.project.source)?;
        let mut scanner = self.scanner(&plan, copying);
        let snapshot = scanner.scan()?;
        let is_prepared = Prepared::load(&plan.cells[0].flavour.tree.states()).is_current(&snapshot);
        let current = is_prepared.then(|| self.records(&cells, &snapshot)).transpose()?;
        let outcomes = match current.and_then(|all| all.into_iter().collect::<Result<Vec<_>, _>>().ok()) {
            Some(records) => {
                records.iter().flatten().for_each(|record| journal.announce(record.wheel.files()));
                let skipped = |record: Delivered| Outcome::Skipped(record.wheel, record.summary);
                records.into_iter().map(|record| record.map_or(Outcome::Covered, skipped)).collect()
            }
            None => {
                let (tools, sharing) =
                    (tools.as_ref(), &Sharing::open(plan.outline.flavours.iter().map(|it| &**it)));
                let services =
                    Services { tools, jobs, sharing, offline, cache_dir, copying, inherited: variables };
                let outcomes = self.work(&plan, &services, &mut cells, scanner, snapshot, permit)?;
                let is_whole =
                    outcomes.iter().all(|it| !matches!(it, Outcome::Failed(_) | Outcome::NotBuilt));
                // The wheels are delivered, and the next run tidies up too.
                let _ = sharing.close(is_whole);
                outcomes
            }
        };
        cells.iter().zip(outcomes).for_each(|(candidate, outcome)| report.add(candidate.cell, outcome));
        let thin =
            report.cells.iter().flat_map(|cell| &cell.wheel).filter(|wheel| wheel.library_wheel.is_some());
        thin.filter_map(|wheel| library_wheel::outdated_warning(&wheel.path))
            .for_each(|it| journal.warn(&it));
        if options.sdist && report.success {
            let uv = self.tools.uv()?;
            report.sdist =
                Some(journal.at_start("the sdist", || sdist.run(&plan, cells[0].lane, report, &uv))?);
            journal.announce(&report.sdist);
        }
        Ok(())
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
        let kept = [&options.out_dir, &project.source]
            .into_iter()
            .chain(options.sdk.iter().map(|(folder, _)| folder));
        let mut roots = plan.outline.flavours.iter().map(|flavour| &flavour.tree.root);
        if let Some(root) = roots.find(|root| kept.clone().any(|folder| folder.starts_with(root))) {
            return Err(unwritable(Error::input(format!(
                "a clean build would delete what is in {}",
                root.display()
            ))));
        }
        fs_err::create_dir_all(&project.build_root).map_err(|error| unwritable(error.into()))?;
        if project.owns_build_root && !project.build_root.join(".gitignore").exists() {
            fs_err::write(project.build_root.join(".gitignore"), "*\n")?;
        }
        let firsts = BTreeMap::from_iter(plan.cells.iter().rev().map(|cell| (&cell.flavour.name, cell)));
        let open =
            |(name, first)| Ok((name, Lane::open(first, &project.source, tools, options.resume, journal)?));
        firsts.into_iter().map(open).collect()
    }

    fn scanner(&self, plan: &Plan, copying: &CopyRules) -> Scanner {
        let project = self.project;
        let renamed = plan.outline.flavours.iter().filter_map(|flavour| flavour.wheel_name.as_deref());
        let distributions = project.name().map_or(Vec::new(), |name| renamed.chain([name]).collect());
        let memory = plan.cells[0].flavour.tree.state("digests");
        let mut skipped = copying.left_out.clone();
        // A copy watches what it takes from large ignored folders. Commands and stage rules read the folders themselves.
        let reads_only_copy = |cell: &Cell| cell.build.makes_wheel && cell.wheel.layout.rules.is_empty();
        if !project.prepares() && plan.cells.iter().all(reads_only_copy) {
            skipped.extend(copying.ignored_bulk(&project.source));
        }
        Scanner::new(&project.source, skipped, &distributions, memory)
    }

    /// For each cell, the record of a wheel that is still right, or why there is none. `None` stands for an earlier
    /// cell's wheel.
    fn records(
        &self,
        cells: &[Candidate],
        project: &Snapshot,
    ) -> Result<Vec<Result<Option<Delivered>, Reason>>> {
        let (mut records, mut covered) = (Vec::new(), BTreeSet::new());
        for Candidate { cell, lane, settings, sdk, later } in cells {
            if covered.contains(&cell.id) {
                records.push(Ok(None));
                continue;
            }
            let mut record = Delivered::current(lane, cell, settings, later, project, *sdk);
            covered.extend(record.iter().flat_map(|record| record.covered.keys().cloned()));
            if let Some(record) =
                record.as_mut().ok().filter(|it| self.options.checksums && it.wheel.sha256.is_none())
            {
                record.wheel.sha256 = Some(file_digest(&record.wheel.path)?);
                record.save(cell)?;
            }
            records.push(record.map(Some));
        }
        // The cells that share a library wheel are built together, or not at all.
        let flavours = || cells.iter().map(|candidate| &candidate.cell.flavour);
        let outdated =
            flavours().zip(&records).filter(|(it, record)| it.library_wheel.is_some() && record.is_err());
        let outdated = BTreeSet::from_iter(outdated.map(|(flavour, _)| &flavour.name));
        for (_, record) in
            flavours().zip(&mut records).filter(|(it, record)| outdated.contains(&it.name) && record.is_ok())
        {
            *record = Err(Reason::Setting("another cell of its library wheel".to_owned()));
        }
        Ok(records)
    }

    fn work(
        &self,
        plan: &Plan,
        services: &Services,
        cells: &mut Vec<Candidate>,
        mut scanner: Scanner,
        before: Snapshot,
        permit: Permits,
    ) -> Result<Vec<Outcome>> {
        let Self { project, selection, options, tools, coordinator, journal, .. } = *self;
        let jobs = coordinator.jobs();
        let uv = &journal.at_start("finding or fetching uv", || tools.uv())?;
        let has_before_all = plan.cells.iter().any(|cell| cell.commands.before_all.is_some());
        let (lane, prepares) = (cells[0].lane, options.prepare && (project.prepares() || has_before_all));
        if prepares {
            journal.at_start("prepare", || prepare::run(project, &plan.cells, lane, uv, journal))?;
            for cell in &plan.cells {
                cell.check_answers(project, selection)?;
            }
        }
        let described = cells.iter().find(|candidate| !candidate.cell.build.makes_wheel);
        let describe = |it: &Candidate| Description::new(project, plan, it.lane, uv, journal);
        let description = journal.at_start("metadata", || described.map(describe).transpose())?;
        let description = description.as_ref();
        let mut snapshot = before.clone();
        if prepares || project.is_dynamic() && description.is_some() {
            before.restore_times(&scanner.scan()?);
            snapshot = scanner.scan()?;
        }
        let mut prepared = Prepared::load(&lane.first.flavour.tree.states());
        prepared.learn(&before, &snapshot);
        plan.outline.flavours.iter().try_for_each(|flavour| prepared.save(&flavour.tree.states()))?;
        let is_unknown = plan.outline.interpreters.took_installed && project.may_require_python();
        let allowed = match description {
            None if is_unknown => journal.at_start("metadata", || {
                describe::requires_python(project, plan, lane, services.copying, uv, journal)
            })?,
            _ => description.and_then(|it| it.metadata.requires_python()).map(str::to_owned),
        };
        honour_requires_python(plan, allowed, cells)?;

        let (mut turns, mut declared, metadata) = (Vec::new(), BTreeMap::new(), key(&description));
        for (candidate, record) in cells.iter().zip(self.records(cells, &snapshot)?) {
            let reason = match record {
                Ok(Some(record)) if record.metadata == metadata => {
                    let Cell { flavour, .. } = candidate.cell;
                    let python = candidate.cell.python();
                    services.sharing.add_skipped(
                        flavour,
                        turns.len(),
                        &python,
                        &project.source,
                        &snapshot.digest,
                    );
                    turns.push(Turn::Skip(candidate.cell, Box::new(record)));
                    continue;
                }
                // The earlier cell may yet be built again, and get another tag.
                Ok(None) => Reason::NeverBuilt,
                Ok(_) => Reason::Setting("the metadata".to_owned()),
                Err(reason) => reason,
            };
            if options.resume && !turns.iter().any(|turn| turn.covers(candidate.cell)) {
                journal.add_reason(&candidate.cell.id, &reason.relative_to(&project.source));
            }
            // A flavour's cells seldom differ in this.
            if let Entry::Vacant(entry) = declared.entry(key(&candidate.cell.libraries.settings)) {
                entry.insert(libraries::declared(candidate.cell)?);
            }
            let kept =
                if options.prepare { Vec::new() } else { prepare::written(&candidate.cell.flavour.tree) };
            candidate.lane.clear_for(candidate.cell, &kept)?;
            turns.push(Turn::Build(Box::new(candidate.task(description, journal)?)));
        }

        let packer = &Packer::new(
            &selection.cache_dir,
            options.cache_limit,
            options.compression,
            options.epoch,
            jobs,
        )?;
        let mut own_lanes = Vec::from_iter(cells.iter().map(|candidate| candidate.lane));
        own_lanes.dedup_by_key(|lane| &lane.tree.root);
        let to_build = Vec::from_iter(turns.iter().filter_map(Turn::task).map(|task| task.cell));
        let schedule = Schedule {
            lanes: Lanes::new(own_lanes, project, selection, journal),
            width: Width::new(options.lanes, &to_build, jobs, &project.build_root),
            producer: Producer {
                build: BuildStep { source: &project.source, services, uv },
                stage: StageStep { project, description, tools, uv, packer, epoch: options.epoch },
                scanner: Mutex::new(scanner),
                source_folder: Mutex::new(SourceFolder::new(&project.source, &project.build_root)),
                journal,
            },
            library_wheels: LibraryWheels::default(),
            pack: PackStep { packer, checksums: options.checksums },
            test: options.test.then_some(TestStep { uv, cache_dir: &selection.cache_dir }),
            deliver: DeliverStep { out_dir: &options.out_dir, metadata: &metadata },
            jobs,
            keep_going: options.keep_going,
            sharing: services.sharing,
            journal,
        };
        drop(permit);
        let libraries = Vec::from_iter(BTreeSet::from_iter(declared.into_values().flatten()));
        Ok(schedule.run(coordinator, &turns, &libraries))
    }
}

impl<'a> Candidate<'a> {
    fn task(&self, description: Option<&'a Description>, observer: &'a dyn Observer) -> Result<Task<'a>> {
        let (&Self { cell, lane, sdk, .. }, flavour) = (self, &self.cell.flavour);
        let metadata =
            description.filter(|_| !cell.build.makes_wheel).map(|it| it.metadata_for(&cell.interpreter));
        let values = metadata.map(|it| identity::values(flavour, it)).transpose()?.unwrap_or_default();
        let log = Log::create(&flavour.tree.log(&cell.python()), observer)?;
        Ok(Task {
            cell,
            lane,
            own: cell,
            order: 0,
            lanes: 1,
            settings: self.settings.clone(),
            metadata,
            values,
            later: self.later.clone(),
            sdk,
            log,
            writes_outside: Default::default(),
        })
    }
}

fn link_later_cells(cells: &mut [Candidate]) {
    let own = cells.iter().filter(|it| it.cell.build.makes_wheel);
    let all = Vec::from_iter(own.map(|it| CoverableCell { cell: it.cell, settings: key(&it.settings) }));
    for Candidate { cell, later, .. } in cells {
        let after = all.iter().skip_while(|other| other.cell.id != cell.id).skip(1);
        *later = after.take_while(|other| other.cell.flavour.name == cell.flavour.name).cloned().collect();
    }
}

/// The plan could not, if only the backend knew it.
fn honour_requires_python(plan: &Plan, allowed: Option<String>, cells: &mut Vec<Candidate>) -> Result<()> {
    let Some(Ok(allowed)) = allowed.map(|text| text.parse::<VersionSpecifiers>()) else { return Ok(()) };
    let is_allowed =
        |candidate: &Candidate| allowed.contains(&candidate.cell.interpreter.version.only_release());
    if plan.outline.interpreters.took_installed && cells.iter().any(is_allowed) {
        // The cell that is to make an SDK archive has been chosen already.
        cells.retain(|candidate| is_allowed(candidate) || candidate.sdk.is_some());
        link_later_cells(cells);
    }
    let refused = cells.iter().find(|candidate| !is_allowed(candidate));
    refused.map_or(Ok(()), |candidate| Err(outside_requires_python(&candidate.cell.python(), &allowed)))
}
