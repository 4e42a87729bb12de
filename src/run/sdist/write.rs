//! Writes the project's source distribution: through its own backend if it has one, else from its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::backend::build_system;
use crate::error::{Error, Result, first_few};
use crate::event::Observer;
use crate::plan::{Plan, written_metadata};
use crate::project::recipe::FILE_NAME;
use crate::project::{Copy, CopyRules, Needs, OWN_BUILD_SYSTEM, Project, sdist};
use crate::python::{Environment, Hooks};
use crate::run::lane::Lane;
use crate::system::files::{empty_folder, name_of, real, remove_file, rename, slashed};
use crate::system::limits::SETTINGS_FILE;
use crate::system::process::{Log, check_interrupt};
use crate::uv::Uv;
use crate::wheel::FileName;

/// The services of writing an sdist.
pub struct Writer<'a> {
    pub project: &'a Project,
    pub copying: &'a CopyRules,
    /// The files and folders that whlfactory writes.
    pub own_paths: &'a [PathBuf],
    /// An empty folder, which gets the sdist.
    pub scratch: &'a Path,
    /// `SOURCE_DATE_EPOCH`.
    pub epoch: Option<i64>,
}

/// Refuses a project whose sdist cannot be made, or that nobody could install.
pub fn check(project: &Project, own_paths: &[PathBuf]) -> Result<()> {
    let Project { file, source, pyproject, .. } = project;
    // A new one could replace the original in the output folder.
    if project.is_sdist() {
        return Err(
            Error::input("the project is an sdist already").hint("leave out --sdist, and release that file")
        );
    }
    if project.has_own_backend() {
        return Ok(());
    }
    if file.exists() && *file.path() != source.join(FILE_NAME) {
        return Err(Error::input(format!("an sdist would lack the recipe {}", file.path().display()))
            .hint(format!("move it to the top of the project, as {FILE_NAME}")));
    }
    if !pyproject.names_whlfactory && !pyproject.build_system.requires.is_empty() {
        return Err(Error::input("[build-system] names no backend, so pip could not build an sdist")
            .hint("add \"whlfactory\" to its `requires`, and build-backend = \"whlfactory\""));
    }
    sdist::source_files(project, own_paths).map(drop)
}

impl Writer<'_> {
    /// For a project with no backend of its own.
    pub fn of_files(&self) -> Result<PathBuf> {
        let project = self.project;
        let unknown =
            || Error::input("some of the project's metadata is dynamic").hint("write it out in [project]");
        let metadata = written_metadata(project, None)?.ok_or_else(unknown)?;
        let top = self.scratch.join(metadata.stem()?);
        for file in sdist::source_files(project, self.own_paths)? {
            check_interrupt()?;
            let copy = top.join(file.strip_prefix(&project.source).expect("it is in the project"));
            fs_err::create_dir_all(copy.parent().unwrap_or(&top))?;
            fs_err::copy(&file, copy)?;
        }
        fs_err::create_dir_all(&top)?;
        fs_err::write(top.join("PKG-INFO"), metadata.pkg_info()?)?;
        if !project.pyproject.names_whlfactory {
            let own = SETTINGS_FILE.read_lossy(&project.source.join("pyproject.toml"))?;
            fs_err::write(top.join("pyproject.toml"), format!("{own}\n{OWN_BUILD_SYSTEM}").trim_start())?;
        }
        self.pack(&top)
    }

    /// The backend gets the build requirements and the variables of the first cell of `lane`.
    pub fn of_backend(&self, plan: &Plan, lane: &Lane, uv: &Uv, observer: &dyn Observer) -> Result<PathBuf> {
        let log_file = lane.tree.log("sdist");
        let log = Log::create(&log_file, observer)?;
        observer.note("asking the project's backend for its sdist");
        let top = self.ask_backend(plan, lane, uv, &log).map_err(|error| {
            error
                .context("the project's backend did not make an sdist")
                .detail(format!("log: {}", log_file.display()))
        })?;
        let private = self.private_files(&top)?;
        for file in &private {
            remove_file(&top.join(file))?;
        }
        if !private.is_empty() {
            let names = first_few(private.iter().map(slashed));
            observer.note(&format!("left out of the sdist, as hidden and not tracked by git: {names}"));
        }
        self.pack(&top)
    }

    /// The backend works in a copy of the project. Returns the top folder of its sdist, unpacked.
    fn ask_backend(&self, plan: &Plan, lane: &Lane, uv: &Uv, log: &Log) -> Result<PathBuf> {
        let cell = lane.first;
        let uv = &cell.uv_for_build(uv);
        let system = build_system(self.project);
        let answers = &self.scratch.join("answers");
        let unpacked = self.scratch.join("unpacked");
        fs_err::create_dir_all(&unpacked)?;
        let requirements = [system.requirements(), cell.build.requirements.packages.clone()].concat();
        let interpreter = plan.newest_interpreter();
        let environment =
            &Environment::create(uv, interpreter, &self.scratch.join("venv"), &requirements, log)?;
        // The cache may be inside a repository that the project is no part of.
        let variables = lane.variables(cell, Some(environment)).with("GIT_CEILING_DIRECTORIES", self.scratch);
        let build_sdist = |copy: &Copy| {
            empty_folder(answers)?;
            let hooks = Hooks {
                system: &system,
                config_settings: &BTreeMap::new(),
                environment,
                source: &copy.project,
                answers,
                variables: variables.changed(),
                log,
            };
            hooks.build_sdist(uv)
        };
        let folder = self.scratch.join("source");
        let (_, made) =
            Copy::build_in(&self.project.source, &folder, self.copying, &mut Needs::default(), build_sdist)?;
        let top = sdist::unpack(&made, &real(unpacked)?)?;
        // Older backends spell the name as the project does, which PyPI refuses.
        let normal =
            top.with_file_name(FileName::of_sdist(&name_of(&made))?.normal.trim_end_matches(".tar.gz"));
        rename(&top, &normal)?;
        Ok(normal)
    }

    /// The project's hidden files under `top` that git does not track, such as `.env`. Several backends pack all that
    /// git does not ignore.
    fn private_files(&self, top: &Path) -> Result<Vec<PathBuf>> {
        let source = &self.project.source;
        let mut hidden = Vec::new();
        for entry in walkdir::WalkDir::new(top) {
            let entry = entry?;
            let file = entry.path().strip_prefix(top).expect("a walk stays in its folder");
            let is_hidden = file.iter().any(|name| name.to_string_lossy().starts_with('.'));
            if is_hidden && entry.file_type().is_file() && source.join(file).is_file() {
                hidden.push(file.to_owned());
            }
        }
        if hidden.is_empty() {
            return Ok(hidden);
        }
        let Some(tracked) = sdist::tracked_files(source)? else { return Ok(Vec::new()) };
        // A tracked link may stand for a folder.
        hidden.retain(|file| !source.join(file).ancestors().any(|path| tracked.contains(path)));
        Ok(hidden)
    }

    fn pack(&self, top: &Path) -> Result<PathBuf> {
        let file = top.with_added_extension("tar.gz");
        sdist::pack(top, &file, self.epoch)?;
        Ok(file)
    }
}
