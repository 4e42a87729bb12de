//! A cell's time in a lane: the steps that need the tree, and whether their result can be trusted.

mod fixed_temporary;
mod moving;
mod originals;
mod source_folder;
mod undone;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use source_folder::Finding;
pub use source_folder::SourceFolder;

use super::build::{BuildStep, Installed, Surroundings};
use super::journal::Journal;
use super::stage::{StageStep, Staged};
use super::task::Task;
use super::{commands, prepare, sources};
use crate::backend::OwnCode;
use crate::error::{Result, first_few};
use crate::event::{Observer, Step};
use crate::fingerprint::{Baseline, Reason, Scanner};
use crate::python::Environment;
use crate::stage::generate_before_build;
use crate::system::files::empty_folder;
use crate::system::jobs::Permits;

/// The services of building and staging.
pub struct Producer<'a> {
    pub build: BuildStep<'a>,
    pub stage: StageStep<'a>,
    pub scanner: Mutex<Scanner>,
    pub source_folder: Mutex<SourceFolder>,
    pub journal: &'a Journal<'a>,
}

/// What came of it.
pub struct Produced<'a> {
    pub staged: Result<Staged<'a>>,
    /// A file outside the tree that was written meanwhile. With another lane at work, the result may hold anything.
    pub written: Option<PathBuf>,
}

impl Producer<'_> {
    /// Builds and stages a cell. That takes a further attempt if its build may have written to the project.
    pub fn run<'t>(
        &'t self,
        task: &'t Task<'t>,
        environment: &Installed,
        permits: &mut Permits,
    ) -> Result<Produced<'t>> {
        let (mut produced, mut finding) = self.attempt(task, environment, permits, true)?;
        if let Some(file) = &finding.to_test {
            let shown = file.strip_prefix(self.build.source).unwrap_or(file).display();
            let note = format!("building again, to learn whether it is the build that writes {shown}");
            task.log.line(&note);
            self.journal.note(&format!("{}: {note}", task.cell.id));
            drop(produced);
            (produced, finding) = self.attempt(task, environment, permits, false)?;
        }
        if !finding.proved.is_empty() {
            let shown =
                finding.proved.iter().map(|file| file.strip_prefix(self.build.source).unwrap_or(file));
            let files = first_few(shown.map(Path::display));
            let place = self.source_folder().undone_folder().display().to_string();
            self.journal.note(&format!("what the build writes to the project is moved to {place}: {files}"));
        }
        if finding.has_put_back && produced.staged.is_err() {
            // It may have failed for want of the user's change.
            (produced, _) = self.attempt(task, environment, permits, false)?;
        }
        Ok(produced)
    }

    /// With `may_suspect`, a change to the project that may be the build's is kept for a test.
    fn attempt<'t>(
        &'t self,
        task: &'t Task<'t>,
        installed: &Installed,
        permits: &mut Permits,
        may_suspect: bool,
    ) -> Result<(Produced<'t>, Finding)> {
        let cell = task.cell;
        let tree = &cell.flavour.tree;
        let environment = self.ready_tree(task, installed)?;
        // An editable wheel needs what its build leaves in the project.
        let is_undone =
            cell.build.builder.as_ref().is_some_and(|builder| builder.builds_in_place()) && !cell.is_editable;

        let attempt = self.source_folder().begin(&cell.id, may_suspect)?;
        let started = attempt.started;
        let before = self.scanner().scan()?;
        if is_undone {
            self.source_folder().keep_originals(&before)?;
        }
        let (baseline, changes) = Baseline::begin(&tree.states(), before, &cell.intent.variables)?;
        let sources = sources::digest(self.stage.project, &baseline.project)?;
        let own_code = OwnCode::default();
        let prepared = &prepare::written(tree);
        let surroundings =
            Surroundings { project: &baseline.project, changes: &changes, own_code: &own_code, prepared };
        let built = self.build.run(task, environment.as_ref(), surroundings, permits);
        let mut staged = built.and_then(|mut built| {
            self.journal.add_commands(&cell.id, std::mem::take(&mut built.ran));
            task.step(Step::Stage, || self.stage.run(task, built, baseline.project.digest.clone()))
        });

        self.watch_cargos_folders();
        let mut after = self.scanner().scan()?;
        let first_written = baseline.project.first_written(started, &after);
        let suspected_code = if is_undone { own_code } else { OwnCode::default() };
        let finding = self.source_folder().end(attempt, &baseline.project, &after, &suspected_code)?;
        if first_written.is_some() || finding.has_put_back {
            after = self.scanner().scan()?;
        }
        let mut written = task.writes_outside.get().cloned().or(first_written).or(finding.shared.clone());
        if written.is_none() && task.position.lanes > 1 {
            written = fixed_temporary::written_since(started, &after);
        }
        let edited = baseline.end(&tree.states(), &cell.python(), after);
        if let Ok(Staged { origin, draft, .. }) = &mut staged {
            draft.sources = sources;
            let linked = origin.built.linked.iter().find(|file| !tree.holds(file));
            written = written.or(linked.or(origin.built.inputs.first_distrusted()).cloned());
            if let Some(file) = edited? {
                origin.built.inputs.doubt = Some(Reason::EditedDuringBuild(file));
            }
        }
        Ok((Produced { staged, written }, finding))
    }

    /// Clears the tree of the last cell, and does all that comes before the backend's build.
    fn ready_tree(&self, task: &Task, installed: &Installed) -> Result<Option<Environment>> {
        let cell = task.cell;
        let tree = &cell.flavour.tree;
        empty_folder(&task.scratch())?;
        empty_folder(&tree.scratch(&cell.python()))?;
        task.lane.clear_for_cell(cell, self.build.services.sharing.run_id(), prepare::written(tree))?;

        let before_build = cell.commands.before_build.as_ref();
        let mut environment = None;
        if cell.build.builder.is_some() || before_build.is_some() {
            environment = Some(installed.enter(cell)?);
        }
        // No other lane is to scan the project while these write to it.
        let mut scanner = self.scanner();
        if let Some(command) = before_build {
            let earlier = scanner.scan()?;
            commands::before_build(command, cell, task.lane, environment.as_ref(), self.build.uv, &task.log)?;
            // What it has written again with the same bytes need not compile again.
            earlier.restore_times(&scanner.scan()?);
        }
        generate_before_build(&cell.wheel.layout.generate, self.build.source, &tree.build(), &task.values)?;
        Ok(environment)
    }

    /// Has snapshots look into the folders that cargo has built in, unless they are our own.
    fn watch_cargos_folders(&self) {
        let own = [&self.stage.project.build_root, self.build.services.cache_dir];
        let mut folders = self.build.cargo.profile_folders();
        folders.retain(|folder| !own.iter().any(|own| folder.starts_with(own)));
        self.scanner().watch(folders);
    }

    fn scanner(&self) -> MutexGuard<'_, Scanner> {
        self.scanner.lock().expect("the scanner is whole")
    }

    fn source_folder(&self) -> MutexGuard<'_, SourceFolder> {
        self.source_folder.lock().expect("the account is whole")
    }
}
