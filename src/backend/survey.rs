//! What a project holds, whichever backend builds it.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::error::Result;
use crate::fingerprint::is_tool_folder;
use crate::project::Pyproject;
use crate::system::files::{name_of, resolve, slashed};
use crate::system::limits::TEXT_FILE;

/// Folders whose files do not go into a wheel.
const NOT_SHIPPED: [&str; 11] = [
    "test",
    "tests",
    "doc",
    "docs",
    "example",
    "examples",
    "bench",
    "benches",
    "benchmarks",
    "dist",
    "build",
];

/// The files of a folder that `init` is to write a recipe for.
pub struct Survey {
    pub folder: PathBuf,
    pub pyproject: Pyproject,
    /// Those that git would not ignore, from the folder, with forward slashes.
    pub files: Vec<String>,
    /// The folders of the outermost Python packages.
    pub packages: Vec<String>,
}

impl Survey {
    pub fn of(folder: &Path) -> Result<Self> {
        let folder = resolve(folder)?;
        // Refuse these now if they cannot be read: `text` would take them for empty.
        for name in ["CMakeLists.txt", "Cargo.toml", "setup.py", ".gitignore"] {
            TEXT_FILE.read_lossy(&folder.join(name))?;
        }
        let files = unignored_files(&folder);
        let pyproject = Pyproject::load(&folder)?;
        let mut survey = Self { folder, pyproject, files, packages: Vec::new() };
        let packages = survey.shipped_files().filter_map(|path| path.strip_suffix("/__init__.py"));
        survey.packages =
            packages.filter(|package| survey.is_outermost(package)).map(str::to_owned).collect();
        Ok(survey)
    }

    /// Whether a package is at the top, or just inside a folder such as `src` that is no package itself.
    fn is_outermost(&self, package: &str) -> bool {
        match package.split_once('/') {
            None => true,
            Some((top, rest)) => !rest.contains('/') && !self.has(&format!("{top}/__init__.py")),
        }
    }

    /// The files that are not tests, examples or the like.
    pub fn shipped_files(&self) -> impl Iterator<Item = &str> {
        let is_left_out = |path: &&str| path.split('/').any(|part| NOT_SHIPPED.contains(&part));
        self.files.iter().map(String::as_str).filter(move |path| !is_left_out(path))
    }

    pub fn has(&self, path: &str) -> bool {
        self.folder.join(path).is_file()
    }

    /// Empty if it cannot be read, or is over the limit.
    pub fn text(&self, path: &str) -> String {
        TEXT_FILE.read_lossy(&self.folder.join(path)).unwrap_or_default()
    }

    pub fn has_metadata(&self) -> bool {
        self.pyproject.project.is_some()
            || self.has("setup.py")
            || self.text("setup.cfg").contains("[metadata]")
    }

    pub fn declared_name(&self) -> Option<String> {
        Some(self.pyproject.project.as_ref()?.get("name")?.as_str()?.to_owned())
    }

    /// A valid project name, made from the main package's or else the folder's.
    pub fn default_name(&self) -> String {
        let folder = name_of(&self.folder);
        let words = self.package().unwrap_or(&folder).split(|c: char| !c.is_ascii_alphanumeric());
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        if name.is_empty() { "project".to_owned() } else { name }
    }

    /// The package that native code belongs in: the one named like the project, else the first.
    pub fn package(&self) -> Option<&str> {
        let mut names = self.packages.iter().filter_map(|folder| folder.rsplit('/').next());
        let declared = self.declared_name().map(|name| importable(&name));
        names.clone().find(|name| Some(*name) == declared.as_deref()).or(names.next())
    }

    /// The dotted name by which the Python files import an extension module.
    pub fn import_name(&self, module: &str) -> String {
        if module.contains('.') {
            return module.to_owned();
        }
        let Some(package) = self.package() else { return module.to_owned() };
        let absolute = format!(r"(?m)^\s*(?:from|import)\s+({})(?:\s|$)", regex::escape(module));
        let is_in_package = |path: &&str| self.packages.iter().any(|folder| path.starts_with(folder));
        let python_files = self.shipped_files().filter(is_in_package).filter(|path| path.ends_with(".py"));
        let mut code = python_files.map(|path| self.text(path));
        let is_on_top = code.any(|text| !captures(&absolute, &text).is_empty());
        if is_on_top && module != package { module.to_owned() } else { format!("{package}.{module}") }
    }

    /// Whether a project of this name has packages that would not be found.
    pub fn needs_package_list(&self, name: Option<&str>) -> bool {
        let Some(name) = name.map(importable) else { return false };
        let usual = ["src/", "python/", ""].map(|base| format!("{base}{name}"));
        !self.packages.is_empty() && !self.packages.iter().any(|folder| usual.contains(folder))
    }
}

/// The files that git would not ignore, by their paths from `folder`.
fn unignored_files(folder: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.require_git(false)
        .parents(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !is_tool_folder(entry.path()));
    let files = walk.build().flatten().filter(|entry| entry.path().is_file());
    files.filter_map(|file| Some(slashed(file.path().strip_prefix(folder).ok()?.to_str()?))).collect()
}

fn importable(name: &str) -> String {
    name.replace(['-', '.'], "_").to_lowercase()
}

/// What the pattern's one group captures at each match.
pub fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).expect("a valid pattern");
    pattern.captures_iter(text).map(|found| found.extract::<1>().1[0]).collect()
}
