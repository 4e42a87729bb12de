//! The order in which a toolkit is looked for, and the ways of looking that both vendors share.

use std::path::{Path, PathBuf};

use super::{Toolkit, Vendor};
use crate::error::{Error, Result};
use crate::system::files::real;
use crate::system::variables::Variables;
use crate::toolchain::versioned::expand;

/// How to find one vendor's toolkit.
pub struct Locator {
    pub vendor: Vendor,
    /// The program that marks a toolkit.
    pub program: &'static str,
    /// The variables that name one, strongest first.
    pub variables: &'static [&'static str],
    /// The folders below a place that may hold the program, as patterns for `expand`.
    pub layouts: &'static [&'static str],
    /// The places where installers put one, as patterns below the file system's root.
    pub usual: &'static [&'static str],
    /// Reads the toolkit that the program belongs to.
    pub inspect: fn(&Path) -> Result<Toolkit>,
    /// The flags and variables that choose a toolkit, for the hint.
    pub naming: &'static str,
}

impl Locator {
    pub fn find(&self, chosen: Option<&Path>, variables: &Variables) -> Result<Toolkit> {
        let by_variable = self.variables.iter().find_map(|name| {
            variables.non_blank(name).map(|value| (Path::new(value), format!(", which {name} names")))
        });
        let drive = variables.non_blank("SYSTEMDRIVE").unwrap_or_default();
        let found = match chosen.map(|place| (place, String::new())).or(by_variable) {
            Some((place, origin)) => self.named(place, variables).map_err(|error| {
                error.context(format!("no {} toolkit in {}{origin}", self.vendor, place.display()))
            }),
            None => self.search(Path::new(&format!("{drive}/")), variables),
        };
        let hint = format!("name a toolkit with {}, or leave GPU flavours out with --cpu-only", self.naming);
        found.map_err(|error| error.into_input().hint(hint))
    }

    /// A named place is never passed over: another toolkit would give another wheel.
    fn named(&self, place: &Path, variables: &Variables) -> Result<Toolkit> {
        let bare = place.with_extension(std::env::consts::EXE_EXTENSION) == Path::new(self.program);
        let program = if bare { self.on_path(variables).next() } else { self.program_in(place) };
        let Some(program) = program else {
            let tried = self.layouts.iter().map(|layout| place.join(layout).join(self.program));
            let tried = tried.map(|path| format!("looked for {}", path.display()));
            return Err(Error::input(format!("{} is not there", self.program)).details(tried));
        };
        (self.inspect)(&program)
    }

    fn search(&self, system: &Path, variables: &Variables) -> Result<Toolkit> {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().filter_map(|name| variables.non_blank(name));
        let active: Vec<PathBuf> = active.map(PathBuf::from).collect();
        let places = active.iter().cloned().chain(expand(system, self.usual));
        let mut unusable = Vec::new();
        for program in self.on_path(variables).chain(places.filter_map(|place| self.program_in(&place))) {
            match (self.inspect)(&program) {
                Ok(toolkit) => return Ok(toolkit),
                Err(error) => unusable.push(format!("passed over {}: {error}", program.display())),
            }
        }
        crate::system::process::check_interrupt()?;
        let looked = active.into_iter().chain(self.usual.iter().map(|pattern| system.join(pattern)));
        let looked: Vec<String> = looked.map(|place| place.display().to_string()).collect();
        Err(Error::input(format!("no {} toolkit was found", self.vendor))
            .detail(format!("not set: {}", self.variables.join(", ")))
            .detail(format!("looked for {} on PATH and in {}", self.program, looked.join(", ")))
            .details(unusable))
    }

    fn on_path(&self, variables: &Variables) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(variables.non_blank("PATH").unwrap_or_default());
        // ccache poses as a compiler through a link of that name.
        let genuine = |path: &PathBuf| real(path).is_ok_and(|target| target.ends_with(self.program));
        folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(self.program)).filter(genuine)
    }

    fn program_in(&self, place: &Path) -> Option<PathBuf> {
        let place = std::path::absolute(place).ok()?;
        let below = expand(&place, self.layouts).into_iter().map(|folder| folder.join(self.program));
        [place.clone()].into_iter().chain(below).chain([place.join(self.program)]).find(|path| path.is_file())
    }
}

/// The folders that fit the patterns, with links resolved, once each.
pub fn real_folders(base: &Path, patterns: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in expand(base, patterns).iter().filter_map(|folder| real(folder).ok()) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// The shared library `name`: `libname.so` where there is one, else the name with a version.
pub fn library(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let patterns = [format!("lib{name}.so"), format!("lib{name}.so.*")];
    folders.iter().find_map(|folder| expand(folder, &patterns).into_iter().next())
}

/// The folder above the `bin` that holds a program.
pub fn prefix_of(program: &Path) -> &Path {
    program.ancestors().nth(2).unwrap_or(Path::new("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Any `bin/cc` that is not empty counts as a toolkit.
    const LOCATOR: Locator = Locator {
        vendor: Vendor::Cuda,
        program: "cc",
        variables: &["CC_HOME"],
        layouts: &["bin"],
        usual: &["opt/cc", "opt/cc-*"],
        inspect: |program| {
            if fs_err::read(program)?.is_empty() {
                return Err(Error::input("it is empty"));
            }
            Ok(Toolkit {
                vendor: Vendor::Cuda,
                root: prefix_of(program).into(),
                compiler: program.into(),
                version: (1, 0),
                library_folders: Vec::new(),
            })
        },
        naming: "CC_HOME",
    };

    fn install(system: &Path, place: &str, text: &str) -> PathBuf {
        fs_err::create_dir_all(system.join(place).join("bin")).unwrap();
        fs_err::write(system.join(place).join("bin/cc"), text).unwrap();
        system.join(place)
    }

    #[test]
    fn the_usual_folders_give_the_default_then_the_newest() {
        let system = tempfile::tempdir().unwrap();
        let found = || LOCATOR.search(system.path(), &Variables::default()).unwrap().root;
        install(system.path(), "opt/cc-9.2", "x");
        install(system.path(), "opt/cc-12.9", "x");
        let newest = install(system.path(), "opt/cc-12.10", "x");
        assert_eq!(found(), newest);
        let default = install(system.path(), "opt/cc", "x");
        assert_eq!(found(), default);
    }

    #[test]
    fn a_failed_search_says_where_it_looked_and_what_it_passed_over() {
        let system = tempfile::tempdir().unwrap();
        install(system.path(), "opt/cc-1", "");
        let error = LOCATOR.search(system.path(), &Variables::default()).unwrap_err().to_string();
        for part in ["not set: CC_HOME", "on PATH", "opt/cc-*", "opt/cc-1/bin/cc: it is empty"] {
            assert!(error.contains(part), "{error}");
        }
    }
}
