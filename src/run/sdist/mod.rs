//! Makes the project's source distribution, and delivers it once it has proved to give the released wheels.

mod proof;
mod trial;
mod write;

use std::path::{Path, PathBuf};

use self::proof::Proof;
use self::trial::Runner;
pub use self::trial::Trial;
use self::write::Writer;
pub use self::write::check;
use super::deliver::deliver;
use super::lane::Lane;
use super::options::RunOptions;
use super::report::Report;
use crate::error::Result;
use crate::event::Observer;
use crate::fingerprint::key;
use crate::plan::{Cell, Plan, Selection};
use crate::project::sdist::Difference;
use crate::project::{CopyRules, Project};
use crate::system::files;
use crate::system::process::Log;
use crate::system::stamp::file_digest;
use crate::system::work_folder::{self, WorkFolder};
use crate::uv::Uv;

/// The services of making an sdist.
pub struct SdistStep<'a> {
    pub project: &'a Project,
    pub selection: &'a Selection,
    pub options: &'a RunOptions,
    pub copying: &'a CopyRules,
    /// The files and folders that whlfactory writes.
    pub own_paths: &'a [PathBuf],
    pub runner: Runner,
    pub observer: &'a dyn Observer,
}

impl SdistStep<'_> {
    /// For a front end that asks whlfactory as a backend. There is no wheel to compare with.
    pub fn run_alone(&self) -> Result<PathBuf> {
        let scratch = tempfile::tempdir()?;
        deliver(&self.writer(scratch.path()).of_files()?, &self.options.out_dir)
    }

    /// `report` has the run's wheels, and `lane` is its first. Returns the delivered file.
    pub fn run(&self, plan: &Plan, lane: &Lane, report: &Report, uv: &Uv) -> Result<PathBuf> {
        // Inside the project, a build could reach the repository and the workspace around it.
        let place = work_folder::place(&self.project.build_root.join("_sdist"), &self.selection.cache_dir)?;
        let _held = WorkFolder::claim(&place, self.observer)?;
        let scratch = place.join("made");
        files::empty_folder(&scratch)?;
        let writer = self.writer(&scratch);
        let sdist = if self.project.has_own_backend() {
            writer.of_backend(plan, lane, uv, self.observer)?
        } else {
            writer.of_files()?
        };
        // Each flavour may need other files, but its interpreters seldom do.
        for flavour in plan.outline.flavours() {
            let with_wheel = |cell: &Cell| {
                let row = report.cells.iter().find(|row| row.id == cell.id)?;
                Some(row.wheel.as_ref()?.path.clone())
            };
            let first = plan.cells_of(flavour).find_map(|cell| Some((cell, with_wheel(cell)?)));
            if let Some((cell, wheel)) = first {
                self.prove(&sdist, cell, &wheel, &place.join("trial"))?;
            }
        }
        deliver(&sdist, &self.options.out_dir)
    }

    fn writer<'w>(&'w self, scratch: &'w Path) -> Writer<'w> {
        let Self { project, copying, own_paths, .. } = *self;
        Writer { project, copying, own_paths, scratch, epoch: self.options.epoch }
    }

    /// The trial builds in `folder`.
    fn prove(&self, sdist: &Path, cell: &Cell, wheel: &Path, folder: &Path) -> Result<()> {
        let Self { project, selection, options, runner, observer, .. } = *self;
        let tree = &cell.flavour.tree;
        let claim = key(&(file_digest(sdist)?, file_digest(wheel)?));
        let last_proved = tree.state("proved-sdist");
        if files::load::<String>(&last_proved).as_ref() == Some(&claim) {
            return Ok(());
        }
        observer.note(&format!("building {} from the sdist, to compare the wheels", cell.id));
        files::empty_folder(folder)?;
        let log_file = tree.log("sdist-trial");
        let log = &Log::create(&log_file, observer)?;
        let trial = Trial { project, selection, options, cell, sdist, folder, log, runner };
        let how_to_add = if project.has_own_backend() {
            "have the project's backend pack it, as with MANIFEST.in or `sdist.include`"
        } else {
            "add it to git, which chooses the sdist's files"
        };
        let proof = Proof {
            released: &trial::members(wheel)?,
            needs_every_member: cell.flavour.library_wheel.is_none(),
            differences: &Difference::all(&project.source, &trial.unpack()?, self.own_paths)?,
            build: &|undone| trial.build(undone),
            how_to_add,
            observer,
        };
        proof.run().map_err(|error| error.detail(format!("log: {}", log_file.display())))?;
        files::save(&last_proved, &claim)
    }
}
