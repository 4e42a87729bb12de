//! Finds a project's folder, recipe and `pyproject.toml`.

use std::path::{Component, Path, PathBuf};

use pep440_rs::VersionSpecifiers;
use toml::{Table, Value};

use super::cibuildwheel::Config;
use super::copy::CopyRules;
use super::pyproject::Pyproject;
use super::recipe::{Backend, Placeholders, RecipeFile};
use super::sdist::{Unpacked, is_sdist};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::platform::Platform;
use crate::system::files::{normalize, real, resolve};
use crate::system::limits::{EXPRESSION, TEXT_FILE};
use crate::system::variables::Variables;

/// What is to be built: a folder, with its recipe and its `pyproject.toml`.
pub struct Project {
    pub file: RecipeFile,
    pub source: PathBuf,
    pub pyproject: Pyproject,
    /// `[project]`, with the recipe's keys over it.
    pub table: Option<Table>,
    /// The folder that holds the trees.
    pub build_root: PathBuf,
    /// Whether whlfactory chose that folder.
    pub owns_build_root: bool,
    /// `${source}` and the environment.
    pub placeholders: Placeholders,
    /// What `--backend` has chosen for all flavours.
    pub backend: Option<Backend>,
    /// With `--cibuildwheel`.
    pub cibuildwheel: Option<Config>,
    /// Whether that has commands to run before a build.
    pub has_shell_commands: bool,
    /// Whether the recipe's `source` is an sdist.
    is_named_sdist: bool,
    /// The original folder, if this is a copy that tries the project's sdist.
    original: Option<PathBuf>,
    /// Keeps other runs out of an sdist's folder.
    unpacked: Option<Unpacked>,
}

impl Project {
    /// `path` is a folder, a recipe or an sdist, which is unpacked under `sdists`.
    pub fn open(
        path: &Path,
        build_dir: Option<&Path>,
        sdists: &Path,
        variables: &Variables,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let on_wait = || observer.note("waiting for another run to finish with this sdist");
        let unpack = |path: &Path| {
            if is_sdist(path) { Unpacked::open(path, sdists, on_wait).map(Some) } else { Ok(None) }
        };
        let given = unpack(path)?;
        let file = RecipeFile::load(given.as_ref().map_or(path, |unpacked| &unpacked.source))?;
        let placeholders = Placeholders::new(&file.folder, variables);
        let source =
            file.recipe.source.get().map_or(Ok(file.folder.clone()), |text| placeholders.path(text))?;
        let named = if given.is_none() { unpack(&source)? } else { None };
        let source = named.as_ref().map_or(source, |unpacked| unpacked.source.clone());
        let source = real(&source).ok().filter(|source| source.is_dir()).ok_or_else(|| {
            let error = Error::input(format!("the project's folder, {}, does not exist", source.display()));
            file.point_at(error.hint("`source` starts at the recipe's folder"), "source:")
        })?;
        let build_root = match (build_dir, &given, &named) {
            (Some(folder), ..) => resolve(folder)?,
            (None, Some(unpacked), _) => resolve(&unpacked.home.join("build"))?,
            // Several recipes may name one sdist.
            (None, None, Some(_)) => resolve(&file.folder.join("build/whlfactory"))?,
            (None, None, None) => resolve(&source.join("build/whlfactory"))?,
        };
        check_usable(&source)?;
        check_usable(&build_root)?;
        check_length(&build_root)?;
        let pyproject = Pyproject::load(&source)?;
        let table = merged(pyproject.project.clone(), file.recipe.project.get().map(|project| &project.0));
        let placeholders = placeholders.with("source", &source);
        Ok(Self {
            file,
            source,
            pyproject,
            table,
            build_root,
            owns_build_root: build_dir.is_none(),
            placeholders,
            backend: None,
            cibuildwheel: None,
            has_shell_commands: false,
            is_named_sdist: named.is_some(),
            original: None,
            unpacked: given.or(named),
        })
    }

    /// The same project with the files of its sdist, which is unpacked in `source`. The recipe stays, but those of its
    /// relative paths that were in the project now lead into the sdist.
    pub fn in_sdist(&self, source: &Path, build_root: &Path, variables: &Variables) -> Result<Self> {
        let mut file =
            RecipeFile::load(if self.file.exists() { self.file.path() } else { &self.file.folder })?;
        if let Ok(inside) = self.file.folder.strip_prefix(&self.source) {
            file.folder = normalize(&source.join(inside));
        }
        let pyproject = Pyproject::load(source)?;
        Ok(Self {
            table: merged(pyproject.project.clone(), file.recipe.project.get().map(|project| &project.0)),
            placeholders: Placeholders::new(&file.folder, variables).with("source", source),
            file,
            source: source.to_owned(),
            pyproject,
            build_root: build_root.to_owned(),
            owns_build_root: true,
            backend: self.backend,
            cibuildwheel: self.cibuildwheel.clone(),
            has_shell_commands: self.has_shell_commands,
            is_named_sdist: self.is_named_sdist,
            original: Some(self.source.clone()),
            unpacked: None,
        })
    }

    /// Whether its folder is an unpacked sdist.
    pub fn is_sdist(&self) -> bool {
        self.unpacked.is_some() || self.original.is_some()
    }

    /// The folder that has its scripts for CI, which an sdist need not hold.
    pub fn checkout(&self) -> &PathBuf {
        self.original.as_ref().unwrap_or(&self.source)
    }

    pub fn name(&self) -> Option<&str> {
        self.table.as_ref()?.get("name")?.as_str()
    }

    /// A field of an sdist's `PKG-INFO`, which tells the name and the version where only the backend could.
    pub fn released(&self, field: &str) -> Option<String> {
        let text = TEXT_FILE.read_lossy(&self.source.join("PKG-INFO")).ok()?;
        let mut fields =
            text.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
        fields.find(|(name, _)| *name == field).map(|(_, value)| value.trim().to_owned())
    }

    /// `left_out` are the files and folders that whlfactory itself writes.
    pub fn copy_rules(&self, left_out: &[PathBuf]) -> CopyRules {
        CopyRules { left_out: left_out.to_vec(), is_sdist: self.is_sdist(), is_prepared: self.prepares() }
    }

    pub fn has_recipe_for_folder(&self) -> bool {
        self.file.exists() && !self.is_named_sdist
    }

    /// Whether only the project's own backend knows all of its metadata.
    pub fn is_dynamic(&self) -> bool {
        self.table.as_ref().is_none_or(|table| {
            table.get("dynamic").and_then(Value::as_array).is_some_and(|keys| !keys.is_empty())
        })
    }

    /// Whether its own backend may know of a `requires-python` that is not written down.
    pub fn may_require_python(&self) -> bool {
        self.is_dynamic() && self.table.as_ref().is_none_or(|table| !table.contains_key("requires-python"))
    }

    pub fn requires_python(&self) -> Result<VersionSpecifiers> {
        let text =
            self.table.as_ref().and_then(|table| table.get("requires-python")?.as_str()).unwrap_or_default();
        EXPRESSION.check_text("`requires-python`", text)?;
        text.parse().map_err(|_| {
            Error::input(format!("`requires-python` is {text:?}")).hint("write a specifier such as \">=3.9\"")
        })
    }

    /// Refuses a name in `platforms` or `runners` that is no platform's.
    pub fn check_platforms(&self) -> Result<()> {
        let recipe = &self.file.recipe;
        let flavours = recipe.named_flavours();
        let lists = flavours.iter().map(|(_, flavour)| (&flavour.platforms, &flavour.runners));
        for (platforms, runners) in lists.chain([(&recipe.platforms, &recipe.runners)]) {
            let with_runner = runners.entries().map(|(name, _)| name);
            for name in platforms.items().iter().map(String::as_str).chain(with_runner) {
                Platform::all_named(&[name.to_owned()]).map_err(|error| self.file.point_at(error, name))?;
            }
        }
        Ok(())
    }

    /// Whether a command may yet write what is missing now.
    pub fn prepares(&self) -> bool {
        !self.file.recipe.prepare.items().is_empty() || self.has_shell_commands
    }

    /// Whether it has a build backend other than whlfactory, or the files that make pip take setuptools.
    pub fn has_own_backend(&self) -> bool {
        let has_setup = ["setup.py", "setup.cfg"].iter().any(|name| self.source.join(name).exists());
        self.pyproject.build_system.build_backend.is_some() || has_setup && !self.pyproject.names_whlfactory
    }

    /// Where cibuildwheel would run, which it calls the project: the current folder, if the package is under it.
    pub fn top(&self) -> PathBuf {
        let here = real(".").ok().filter(|here| self.unpacked.is_none() && self.checkout().starts_with(here));
        here.unwrap_or(self.checkout().clone())
    }
}

/// `[project]` with the recipe's keys `over` it. A key that the recipe gives is no longer dynamic.
fn merged(table: Option<Table>, over: Option<&Table>) -> Option<Table> {
    let Some(over) = over else { return table };
    let mut table = table.unwrap_or_default();
    if let Some(Value::Array(dynamic)) = table.get_mut("dynamic") {
        dynamic.retain(|key| key.as_str().is_none_or(|key| !over.contains_key(key)));
    }
    table.extend(over.clone());
    Some(table)
}

fn check_usable(folder: &Path) -> Result<()> {
    if folder.to_string_lossy().starts_with(r"\\") {
        return Err(Error::input(format!("Ninja's commands cannot run in {}", folder.display()))
            .hint("give that share a drive letter with `net use` or `pushd`, and name the folder by it"));
    }
    let is_plain = |name: &str| !name.contains([';', ':', '\n', '"', '\\']);
    let mut names = folder.components().filter(|part| matches!(part, Component::Normal(_)));
    if names.all(|name| name.as_os_str().to_str().is_some_and(is_plain)) {
        return Ok(());
    }
    Err(Error::input(format!("CMake cannot work in {}", folder.display()))
        .hint("use a folder whose path is UTF-8 and has no semicolon, colon, double quote or backslash"))
}

/// Windows' compilers stop at 260 characters, whatever the registry allows, and CMake's own files take about 110.
fn check_length(build_root: &Path) -> Result<()> {
    const LONGEST: usize = 150;
    if cfg!(windows) && build_root.to_string_lossy().chars().count() > LONGEST {
        return Err(Error::input(format!("the path {} is too long for a build tree", build_root.display()))
            .hint(format!(r"choose one of at most {LONGEST} characters, as in --build-dir C:\build")));
    }
    Ok(())
}
