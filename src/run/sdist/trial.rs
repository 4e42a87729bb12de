//! Builds one cell from an unpacked sdist, as a run of its own in a folder away from the project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::regex;

use crate::error::{Error, Result};
use crate::event::{Event, Observer};
use crate::plan::{Cell, Plan, Selection};
use crate::project::Project;
use crate::project::sdist::{self, Difference};
use crate::run::options::RunOptions;
use crate::run::prepare;
use crate::run::report::Report;
use crate::system::files::{empty_folder, real, remove_folder};
use crate::system::process::{Log, check_interrupt};
use crate::tree::Tree;
use crate::wheel::ZipReader;

/// The checksum and the size of each of a wheel's files.
pub type Members = BTreeMap<String, (u32, u64)>;

/// Starts a run that asks the trial what to build.
pub type Runner = fn(&Project, &Selection, &RunOptions, &dyn Observer, Option<&Trial>) -> Report;

/// Every build of a trial has the same paths, so that its wheels differ only where its files make them.
pub struct Trial<'a> {
    pub project: &'a Project,
    pub selection: &'a Selection,
    pub options: &'a RunOptions,
    /// The cell of the project's own run.
    pub cell: &'a Cell,
    pub sdist: &'a Path,
    /// An empty folder at first.
    pub folder: &'a Path,
    pub log: &'a Log<'a>,
    pub runner: Runner,
}

impl Trial<'_> {
    /// Returns the sdist's top folder, which holds nothing else.
    pub fn unpack(&self) -> Result<PathBuf> {
        let unpacked = self.folder.join("unpacked");
        empty_folder(&unpacked)?;
        sdist::unpack(self.sdist, &real(unpacked)?)
    }

    /// Builds the sdist with some of its differences from the project `undone`. The inner error is that build's.
    pub fn build(&self, undone: &[Difference]) -> Result<Result<Members>> {
        let source = self.unpack()?;
        Difference::undo(undone, &self.project.source, &source)?;
        let build_root = self.folder.join("build");
        let out_dir = self.folder.join("dist");
        remove_folder(&build_root)?;
        remove_folder(&out_dir)?;

        let mut selection = self.selection.clone();
        // Those who install the sdist have no repository around it.
        selection.variables.extend([("GIT_CEILING_DIRECTORIES", self.folder)]);
        let project = match selection.open_copy(self.project, &source, &build_root) {
            Ok(project) => project,
            Err(error) => return Ok(Err(error)),
        };
        let options = RunOptions {
            out_dir,
            sdk: None,
            sdist: false,
            resume: false,
            test: false,
            // pip runs `prepare` only where whlfactory is the backend.
            prepare: self.options.prepare && !self.project.has_own_backend(),
            checksums: false,
            own_files: Vec::new(),
            ..self.options.clone()
        };
        let report = (self.runner)(&project, &selection, &options, &TrialObserver(self.log), Some(self));
        check_interrupt()?;
        if let Some(failure) = report.failures.into_iter().next() {
            return Ok(Err(failure));
        }
        #[cfg(unix)]
        {
            let own = &self.cell.flavour.tree;
            let root = build_root.join(crate::system::files::name_of(&own.root));
            share_objects(&Tree { root, ..own.clone() }.objects(), &self.folder.join("objects"))?;
        }
        let wheel = report.cells.iter().find_map(|cell| cell.wheel.as_ref());
        let wheel = wheel.ok_or_else(|| Error::step("the build from the sdist made no wheel"))?;
        members(&wheel.path).map(Ok)
    }

    /// Leaves the trial's one cell in the plan of its run, without the steps that reach out of its folder.
    pub fn narrow(&self, plan: &mut Plan) -> Result<()> {
        plan.outline.left_out.clear();
        for target in &mut plan.outline.targets {
            target.flavours.retain(|flavour| flavour.id == self.cell.flavour.id);
        }
        plan.cells.retain(|cell| cell.id == self.cell.id);
        let Some(cell) = plan.cells.first_mut() else {
            return Err(Error::step(format!("the sdist's settings have no build for {}", self.cell.id)));
        };
        cell.libraries.copy_to.clear();
        cell.commands.before_all = None;
        Ok(())
    }

    /// Gives the clean tree of its run what need not be made again.
    pub fn furnish(&self, tree: &Tree) -> Result<()> {
        let own = &self.cell.flavour.tree;
        #[cfg(unix)]
        for store in [own.objects(), self.folder.join("objects")] {
            share_objects(&store, &tree.objects())?;
        }
        if self.project.has_own_backend() {
            prepare::copy_written(own, tree)?;
        }
        Ok(())
    }
}

/// A stored object is never written again, and its name says all that it was made from.
#[cfg(unix)]
fn share_objects(from: &Path, to: &Path) -> Result<()> {
    use crate::system::files::{children, name_of};
    fs_err::create_dir_all(to)?;
    for object in children(from) {
        let copy = to.join(name_of(&object));
        if !copy.exists() && std::fs::hard_link(&object, &copy).is_err() {
            fs_err::copy(&object, &copy)?;
        }
    }
    Ok(())
}

/// A wheel's files, without what only restates other files' bytes: the files with hashes, and the hash in a library's name.
pub fn members(wheel: &Path) -> Result<Members> {
    let mut members = Members::new();
    for member in ZipReader::open(wheel)?.members {
        let name = member.name;
        if !regex!(r"\.dist-info/(RECORD|WHEEL|sboms/whlfactory\.cdx\.json)$").is_match(&name) {
            let name = regex!(r"(\.libs/.*)-[0-9a-f]{8}\.").replace(&name, "$1.");
            members.insert(name.into_owned(), (member.crc, member.size));
        }
    }
    Ok(members)
}

/// Shows a trial's progress, and logs its tools' output. The project's own run has given the notes and warnings.
struct TrialObserver<'a>(&'a Log<'a>);

impl Observer for TrialObserver<'_> {
    fn event(&self, event: Event<'_>) {
        let Self(log) = self;
        let cell = "sdist";
        match event {
            Event::Output(line) => log.line(line),
            Event::Started { step, .. } => log.observer.event(Event::Started { cell, step }),
            Event::Progress { step, done, total, .. } => {
                log.observer.event(Event::Progress { cell, step, done, total });
            }
            Event::Finished { step, took, ok, .. } => {
                log.observer.event(Event::Finished { cell, step, took, ok })
            }
            _ => {}
        }
    }
}
