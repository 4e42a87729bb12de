//! Writes the project's source distribution: through its own backend if it has one, else from its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::deliver::deliver;
use super::lane::Lane;
use crate::backend::build_system;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{Plan, written_metadata};
use crate::project::recipe::FILE_NAME;
use crate::project::{Copy, CopyRules, OWN_BUILD_SYSTEM, Project, sdist};
use crate::python::{Environment, Hooks};
use crate::system::files::{empty_folder, name_of, real, remove_folder, rename};
use crate::system::limits::{LARGE_FILE, SETTINGS_FILE};
use crate::system::process::{Log, check_interrupt};
use crate::uv::Uv;
use crate::wheel::FileName;

/// The services of writing an sdist.
pub struct SdistStep<'a> {
    pub project: &'a Project,
    pub copying: &'a CopyRules,
    pub out_dir: &'a Path,
    /// `SOURCE_DATE_EPOCH`.
    pub epoch: Option<i64>,
}

/// Refuses a project whose sdist cannot be made, or that nobody could install.
pub fn check(project: &Project, copying: &CopyRules) -> Result<()> {
    let Project { file, source, pyproject, .. } = project;
    // A new one could replace the original in the output folder.
    if copying.is_sdist {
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
    sdist::source_files(project, &copying.left_out).map(drop)
}

impl SdistStep<'_> {
    /// For a project with no backend of its own. Returns the delivered file.
    pub fn of_files(&self) -> Result<PathBuf> {
        let (project, scratch) = (self.project, tempfile::tempdir()?);
        let unknown =
            || Error::input("some of the project's metadata is dynamic").hint("write it out in [project]");
        let metadata = written_metadata(project, None)?.ok_or_else(unknown)?;
        let top = scratch.path().join(metadata.stem()?);
        let files = sdist::source_files(project, &self.copying.left_out)?;
        let inside =
            |file: &Path| file.strip_prefix(&project.source).expect("it is in the project").to_owned();
        for file in files {
            check_interrupt()?;
            let copy = top.join(inside(&file));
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

    /// The backend works in a copy of the project, in the tree of `lane`.
    pub fn of_backend(&self, plan: &Plan, lane: &Lane, uv: &Uv, observer: &dyn Observer) -> Result<PathBuf> {
        let (cell, system) = (lane.first, build_system(self.project));
        let (root, log_file) = (lane.tree.root.join("sdist"), lane.tree.log("sdist"));
        let (log, answers) = (&Log::create(&log_file, observer)?, &root.join("answers"));
        observer.note("asking the project's backend for its sdist");
        [&root, answers, &root.join("unpacked")].into_iter().try_for_each(|folder| empty_folder(folder))?;
        let copy = Copy::make(&self.project.source, &root.join("source"), self.copying)?;
        let build = || {
            let requirements = [system.requirements(), cell.build.requirements.packages.clone()].concat();
            let interpreter = plan.newest_interpreter();
            let environment = &Environment::create(uv, interpreter, &root.join("venv"), &requirements, log)?;
            // The tree may be inside a repository that the project is no part of.
            let variables =
                lane.variables(cell, Some(environment)).with("GIT_CEILING_DIRECTORIES", &root).changed();
            let (config_settings, source) = (&BTreeMap::new(), &copy.project);
            let hooks =
                Hooks { system: &system, config_settings, environment, source, answers, variables, log };
            let made = hooks.build_sdist(uv)?;
            let top = sdist::unpack(&made, &real(root.join("unpacked"))?)?;
            // Older backends spell the name as the project does, which PyPI refuses.
            let normal =
                top.with_file_name(FileName::of_sdist(&name_of(&made))?.normal.trim_end_matches(".tar.gz"));
            rename(&top, &normal).map(|()| normal)
        };
        let top = build().map_err(|error| {
            error
                .context("the project's backend did not make an sdist")
                .detail(format!("log: {}", log_file.display()))
        })?;
        // Meson packs the last commit, and says so only in its own output.
        if LARGE_FILE.read_lossy(&log_file)?.contains("uncommitted changes") {
            let warning =
                Error::input("the sdist lacks the uncommitted changes that the wheels were built with");
            observer.warn(&warning.hint("commit them, and build again"));
        }
        let file = self.pack(&top)?;
        remove_folder(&root).map(|()| file)
    }

    fn pack(&self, top: &Path) -> Result<PathBuf> {
        let file = top.with_added_extension("tar.gz");
        sdist::pack(top, &file, self.epoch)?;
        deliver(&file, self.out_dir)
    }
}
