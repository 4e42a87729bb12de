//! Everything that happens once in a run, before the first cell is built.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use super::journal::Journal;
use super::metadata::{self, Description};
use super::report::Outcome;
use super::resume::{Record, Settings};
use super::run::{Run, Task, Turn};
use super::workplace::Workplace;
use super::{Cell, Manner, Plan, Project, Report, Selection};
use crate::backend::{BuildTools, Options};
use crate::bundle;
use crate::error::{Error, Result};
use crate::event::{Event, Observer};
use crate::fingerprint::{Prepared, Reason, Scanner, Snapshot};
use crate::python::{BuildEnvironment, Implementation, Slot};
use crate::system::jobs::Jobs;
use crate::system::process::{Log, Process};
use crate::system::stamp::file_digest;
use crate::toolchain::Tools;
use crate::wheel::Packer;

/// Builds the selected wheels. The report holds any failure.
pub fn build(project: &Project, selection: &Selection, manner: &Manner, observer: &dyn Observer) -> Report {
    let journal = Journal::new(observer);
    let tools = Tools::new(&selection.cache_dir, manner.offline, &journal);
    let mut report = Report::new(manner.jobs);
    if let Err(error) =
        (Start { project, selection, manner, tools: &tools, journal: &journal }).build(&mut report)
    {
        report.fail(error);
    }
    report.close(journal.timeline(), journal.start.elapsed());
    report
}

struct Start<'a> {
    project: &'a Project,
    selection: &'a Selection,
    manner: &'a Manner,
    tools: &'a Tools<'a>,
    journal: &'a Journal<'a>,
}

/// A cell, its place, and its settings.
type Candidate<'a> = (&'a Workplace<'a>, &'a Cell, Settings);

impl Start<'_> {
    fn build(&self, report: &mut Report) -> Result<()> {
        let plan = self.plan()?;
        let build_tools = self.build_tools(&plan)?;
        let workplaces = self.open_trees(&plan, build_tools.as_ref())?;
        let mut cells: Vec<Candidate> = Vec::new();
        for workplace in &workplaces {
            let settings = |cell| Settings::of(&plan, self.manner, workplace.flavour, cell);
            cells.extend(workplace.flavour.cells.iter().map(|cell| (workplace, cell, settings(cell))));
        }
        let left_out = self.manner.own_files.iter().chain([
            &self.manner.out_dir,
            &self.project.build_root,
            &self.selection.cache_dir,
        ]);
        let renamed = plan.flavours.iter().filter_map(|flavour| flavour.wheel_name.as_deref());
        let distributions = self.project.name().map_or(Vec::new(), |name| renamed.chain([name]).collect());
        let (source, memory) = (&self.project.source, plan.flavours[0].tree.state("digests"));
        let mut scanner = Scanner::new(source, left_out.cloned().collect(), &distributions, memory);

        let project = scanner.scan()?;
        let is_prepared = Prepared::load(&plan.flavours[0].tree.states()).is_current(&project);
        let records =
            if is_prepared { self.records(&cells, &project)? } else { vec![Err(Reason::NeverBuilt)] };
        let outcomes = match records.into_iter().collect::<Result<Vec<Record>, _>>() {
            Ok(records) => {
                records.iter().for_each(|record| self.journal.event(Event::Wheel(&record.wheel.path)));
                records.into_iter().map(|record| Outcome::Skipped(record.wheel, record.summary)).collect()
            }
            Err(_) => self.work(&plan, &mut cells, scanner, project, build_tools.as_ref())?,
        };
        let outcomes = outcomes.into_iter().chain(std::iter::repeat_with(|| Outcome::NotBuilt));
        for ((workplace, cell, _), outcome) in cells.iter().zip(outcomes) {
            report.add(workplace.flavour, cell, outcome);
        }
        Ok(())
    }

    /// Fetches the interpreters that are missing.
    fn plan(&self) -> Result<Plan> {
        let finder = self.project.finder(self.selection)?;
        let mut plan = Plan::new(self.project, self.selection, &finder, self.journal)?;
        if !plan.missing.is_empty() && !self.manner.offline {
            for request in &plan.missing {
                finder.fetch_for(
                    request,
                    &plan.platform,
                    || self.tools.uv(),
                    &Log::without_file(self.journal),
                )?;
            }
            plan =
                Plan::new(self.project, self.selection, &self.project.finder(self.selection)?, self.journal)?;
        }
        plan.check_all_found()?;
        Ok(plan)
    }

    /// One of each for the whole matrix: a Ninja of another version would discard the log.
    fn build_tools(&self, plan: &Plan) -> Result<Option<BuildTools>> {
        if plan.cells().all(|(_, cell)| cell.backend.as_ref().and_then(Options::cmake).is_none()) {
            return Ok(None);
        }
        let wanted = |of: fn(&Cell) -> &[pep440_rs::VersionSpecifier]| {
            BTreeSet::from_iter(plan.cells().flat_map(|(_, cell)| of(cell))).into_iter().cloned().collect()
        };
        let cmake = self.tools.cmake(&wanted(|cell| &cell.requirements.cmake))?;
        Ok(Some(BuildTools { cmake, ninja: self.tools.ninja(&wanted(|cell| &cell.requirements.ninja))? }))
    }

    fn open_trees<'p>(&self, plan: &'p Plan, tools: Option<&BuildTools>) -> Result<Vec<Workplace<'p>>> {
        let Self { project, selection, manner, .. } = self;
        let unwritable =
            |error: Error| error.into_input().hint("choose other folders with --out-dir and --build-dir");
        let kept =
            [&manner.out_dir, &project.source].into_iter().chain(manner.sdk.iter().map(|(folder, _)| folder));
        if let Some(flavour) =
            plan.flavours.iter().find(|it| kept.clone().any(|folder| folder.starts_with(&it.tree.root)))
        {
            return Err(unwritable(Error::input(format!(
                "a clean build would delete what is in {}",
                flavour.tree.root.display()
            ))));
        }
        fs_err::create_dir_all(&project.build_root).map_err(|error| unwritable(error.into()))?;
        if project.owns_build_root && !project.build_root.join(".gitignore").exists() {
            fs_err::write(project.build_root.join(".gitignore"), "*\n")?;
        }
        // Two runs take their trees in the same order, so neither can wait for the other for ever.
        let mut flavours: Vec<_> = plan.flavours.iter().enumerate().collect();
        flavours.sort_by_key(|(_, flavour)| &flavour.name);
        let open = |(at, flavour)| {
            Ok((at, Workplace::open(project, selection, flavour, tools, manner.resume, self.journal)?))
        };
        let workplaces: std::collections::BTreeMap<usize, Workplace> =
            flavours.into_iter().map(open).collect::<Result<_>>()?;
        Ok(workplaces.into_values().collect())
    }

    /// For each cell, the record of a wheel that is still right, or why there is none.
    fn records(&self, cells: &[Candidate], project: &Snapshot) -> Result<Vec<Result<Record, Reason>>> {
        let mut records = Vec::new();
        for (workplace, cell, settings) in cells {
            let mut record = Record::current(workplace, cell, settings, project, self.manner);
            if let Some(record) =
                record.as_mut().ok().filter(|record| self.manner.checksums && record.wheel.sha256.is_none())
            {
                record.wheel.sha256 = Some(file_digest(&record.wheel.path)?);
                record.save(workplace.flavour, cell)?;
            }
            records.push(record);
        }
        Ok(records)
    }

    fn work(
        &self,
        plan: &Plan,
        cells: &mut Vec<Candidate>,
        mut scanner: Scanner,
        mut snapshot: Snapshot,
        build_tools: Option<&BuildTools>,
    ) -> Result<Vec<Outcome>> {
        let Self { project, selection, manner, tools, journal } = *self;
        let uv = tools.uv()?;
        let prepares = manner.prepare && !cells[0].1.prepare.is_empty();
        if prepares {
            self.prepare(&cells[0], build_tools)?;
        }
        let description = self.describe(cells, build_tools)?;
        let before = snapshot.clone();
        if prepares || project.is_dynamic() {
            before.restore_times(&scanner.scan()?);
            snapshot = scanner.scan()?;
        }
        let mut prepared = Prepared::load(&plan.flavours[0].tree.states());
        prepared.learn(&before, &snapshot);
        plan.flavours.iter().try_for_each(|flavour| prepared.save(&flavour.tree.states()))?;
        self.honour_requires_python(plan, &description, cells)?;

        let (mut turns, mut libraries, mut surveyed) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for ((workplace, cell, settings), record) in cells.iter().zip(self.records(cells, &snapshot)?) {
            let is_described = |record: Record| match record.metadata == description.digest() {
                true => Ok(record),
                false => Err(Reason::Setting("the metadata".to_owned())),
            };
            turns.push(match record.and_then(is_described) {
                Ok(record) => Turn::Skip(Box::new(record)),
                Err(reason) => {
                    if manner.resume {
                        journal.add_reason(&cell.id, &reason.relative_to(&project.source));
                    }
                    workplace.clear()?;
                    // A flavour's cells seldom differ in this.
                    if surveyed.insert(format!("{:?}", cell.runtime)) {
                        libraries.extend(declared_libraries(plan, workplace, cell)?);
                    }
                    let log = Log::create(&workplace.flavour.tree.log(&cell.interpreter.name()), journal)?;
                    Turn::Build(Task { workplace, cell, settings: settings.clone(), log })
                }
            });
        }
        let jobs = Jobs::new(manner.jobs);
        let packer =
            Packer::new(&selection.cache_dir, manner.cache_limit, manner.compression, manner.epoch, &jobs)?;
        let (platform, scanner) = (&plan.platform, Mutex::new(scanner));
        let run = Run {
            project,
            selection,
            manner,
            platform,
            description,
            tools,
            build_tools,
            uv: &uv,
            jobs: &jobs,
            packer,
            scanner,
            journal,
        };
        Ok(run.take_turns(&turns, &Vec::from_iter(libraries)))
    }

    fn prepare(&self, (workplace, cell, _): &Candidate, build_tools: Option<&BuildTools>) -> Result<()> {
        workplace.clear()?;
        let tree = &workplace.flavour.tree;
        let log = Log::create(&tree.log("prepare"), self.journal)?;
        let folder = tree.environment(&cell.interpreter.name());
        let prepared = BuildEnvironment::prepare(
            &self.tools.uv()?,
            &cell.interpreter,
            &folder,
            &cell.requirements.packages,
            &log,
        )?;
        let environment = Slot::new(&tree.slot()).switch_to(&cell.interpreter, &prepared)?;
        for (command, written) in cell.prepare.iter().zip(self.project.file.recipe.prepare.items()) {
            // As written, since a variable may hold a secret.
            self.journal.note(&format!("preparing: {written}"));
            let process = Process::new(&command[0]).args(&command[1..]).current_dir(&self.project.source);
            process.envs(workplace.variables(cell, Some(&environment), build_tools)).run(&log).map_err(
                |error| {
                    error
                        .context("a `prepare` command failed")
                        .detail(format!("log: {}", tree.log("prepare").display()))
                },
            )?;
        }
        Ok(())
    }

    fn describe(&self, cells: &[Candidate], build_tools: Option<&BuildTools>) -> Result<Description> {
        let (workplace, first, _) = &cells[0];
        if let Some(metadata) = metadata::written(self.project, Some(first))? {
            return Ok(Description::of(metadata));
        }
        // Backends drop old interpreters sooner than projects do.
        let interpreters = cells.iter().flat_map(|(_, cell, _)| &cell.trials).map(|trial| &trial.interpreter);
        let newest = interpreters
            .max_by_key(|it| (it.implementation == Implementation::CPython, !it.free_threaded, &it.version));
        self.journal.note("asking the project's backend for its metadata");
        let tree = &workplace.flavour.tree;
        let log = Log::create(&tree.log("metadata"), self.journal)?;
        let variables = workplace.variables(first, None, build_tools);
        let interpreter = newest.unwrap_or(&first.interpreter);
        Description::ask_backend(
            self.project,
            &self.tools.uv()?,
            interpreter,
            &tree.root.join("metadata"),
            &variables,
            &log,
        )
    }

    /// The plan could not, if only the backend knew it.
    fn honour_requires_python(
        &self,
        plan: &Plan,
        description: &Description,
        cells: &mut Vec<Candidate>,
    ) -> Result<()> {
        let Some(Ok(allowed)) =
            description.metadata.requires_python().map(str::parse::<pep440_rs::VersionSpecifiers>)
        else {
            return Ok(());
        };
        let is_allowed =
            |(_, cell, _): &Candidate| allowed.contains(&cell.interpreter.version.only_release());
        if plan.took_installed && cells.iter().any(is_allowed) {
            // The cell that is to make an SDK archive was chosen in the plan.
            let makes_sdk =
                |(workplace, cell, _): &Candidate| self.manner.sdk_of(workplace.flavour, cell).is_some();
            cells.retain(|candidate| is_allowed(candidate) || makes_sdk(candidate));
        }
        match cells.iter().find(|candidate| !is_allowed(candidate)) {
            Some((_, cell, _)) => {
                Err(super::plan::outside_requires_python(&cell.interpreter.name(), &allowed))
            }
            None => Ok(()),
        }
    }
}

/// The files of `runtime.bundle`. One that is missing is an error now, unless the build is to make it.
fn declared_libraries(plan: &Plan, workplace: &Workplace, cell: &Cell) -> Result<Vec<PathBuf>> {
    let tree = &workplace.flavour.tree.root;
    let mut libraries = Vec::new();
    for known in bundle::survey(&cell.runtime, &plan.platform) {
        let searches_tree = cell.runtime.search.iter().any(|folder| folder.starts_with(tree));
        let may_be_built = searches_tree
            || [".so", ".dll", ".dylib"].iter().any(|suffix| known.name.to_lowercase().contains(suffix))
                && (!known.name.contains(std::path::is_separator)
                    || PathBuf::from(&known.name).starts_with(tree));
        let files = if may_be_built { known.files.unwrap_or_default() } else { known.files? };
        libraries.extend(files.into_iter().map(|(file, _)| file).filter(|file| !file.starts_with(tree)));
    }
    Ok(libraries)
}
