//! A cell's time in a lane: the steps that need the tree, and whether their result can be trusted.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use super::build::{BuildStep, Installed};
use super::commands;
use super::journal::Journal;
use super::stage::{StageStep, Staged};
use super::task::Task;
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::{Baseline, Reason, Scanner, now};
use crate::stage::generate_before_build;
use crate::system::files::empty_folder;
use crate::system::jobs::Permits;

/// The services of building and staging.
pub struct Producer<'a> {
    pub build: BuildStep<'a>,
    pub stage: StageStep<'a>,
    pub scanner: Mutex<Scanner>,
    pub journal: &'a Journal<'a>,
}

/// What came of it.
pub struct Produced<'a> {
    pub staged: Result<Staged<'a>>,
    /// A file outside the tree that was written meanwhile. With another lane at work, the result may hold anything.
    pub written: Option<PathBuf>,
}

impl Producer<'_> {
    /// The project is scanned before and after, to tell whether it held still.
    pub fn run<'t>(
        &'t self,
        task: &'t Task<'t>,
        environment: &Installed,
        permits: &mut Permits,
    ) -> Result<Produced<'t>> {
        let (cell, source, tree) = (task.cell, self.build.source, &task.cell.flavour.tree);
        [task.scratch(), tree.scratch(&cell.python())].iter().try_for_each(|folder| empty_folder(folder))?;
        let before_build = cell.commands.before_build.as_ref();
        let is_needed = cell.build.builder.is_some() || before_build.is_some();
        let environment = is_needed.then(|| environment.enter(cell)).transpose()?;
        let (states, mut scanner) = (tree.states(), self.scanner());
        if let Some(command) = before_build {
            let earlier = scanner.scan()?;
            commands::before_build(command, cell, task.lane, environment.as_ref(), self.build.uv, &task.log)?;
            // What it has written again with the same bytes need not compile again.
            earlier.restore_times(&scanner.scan()?);
        }
        generate_before_build(&cell.wheel.layout.generate, source, &tree.build(), &task.values)?;
        let (started, before) = (now(), scanner.scan()?);
        drop(scanner);
        let (baseline, changes) = Baseline::begin(&states, source, before, &cell.intent.variables)?;

        let mut staged = self
            .build
            .run(task, environment.as_ref(), &baseline.project, &changes, permits)
            .and_then(|mut built| {
                self.journal.add_commands(&cell.id, std::mem::take(&mut built.ran));
                task.step(Step::Stage, || self.stage.run(task, built, baseline.project.digest.clone()))
            });
        let after = self.scanner().scan()?;
        let mut written =
            task.writes_outside.get().cloned().or_else(|| baseline.project.first_written(started, &after));
        let edited = baseline.end(&states, source, &cell.python(), after);
        if let Ok(Staged { origin, .. }) = &mut staged {
            let linked = origin.built.linked.iter().find(|file| !tree.holds(file));
            written = written.or(linked.or(origin.built.inputs.first_distrusted()).cloned());
            let doubt = &mut origin.built.inputs.doubt;
            *doubt = edited?.map(Reason::EditedDuringBuild).or(doubt.take());
        }
        Ok(Produced { staged, written })
    }

    fn scanner(&self) -> MutexGuard<'_, Scanner> {
        self.scanner.lock().expect("the scanner is whole")
    }
}
