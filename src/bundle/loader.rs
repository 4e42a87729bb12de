//! The Python that ships where search paths are not enough: the loader, and launchers for moved programs.

use std::collections::BTreeSet;

use serde_json::json;

use super::depend::Dependency;
use super::place::Folder;
use super::provided::Provided;
use super::settings::LibraryWheel;
use super::{name, python_source};
use crate::binary;
use crate::contents::{Contents, DATA, Entry, Source};
use crate::error::Result;
use crate::platform::Os;
use crate::python::template::fill;

const LOADER: &str = include_str!("../../staging-templates/loader.py");
const WINDOWS_LOADER: &str = include_str!("../../staging-templates/loader_windows.py");
const STAND_IN: &str = include_str!("../../staging-templates/stand_in.py");
const LAUNCHER: &str = include_str!("../../staging-templates/launcher.py");
const MODULE: &str = "_whlfactory_loader";
const ORIGIN: &str = "the library loader";

/// The Python module that loads libraries before a wheel's native code is imported.
pub struct Loader<'a> {
    pub os: Os,
    pub dependencies: &'a [Dependency],
    pub provided: &'a [Provided],
    /// The paths in the wheel of the libraries to load, in order.
    pub preloads: Vec<&'a str>,
    /// Paths of DLLs for which it is enough that Windows knows their folder.
    pub linked: Vec<&'a str>,
    pub library_wheel: Option<&'a LibraryWheel>,
    /// The libraries that may be in that wheel, in the order to load them.
    pub shareable: Vec<&'a str>,
}

/// Where the loader of a binary goes.
pub enum Home {
    Package(String),
    /// For a module outside any package: a package of the same name, which Python prefers, and which loads the module.
    StandIn(String),
}

impl Home {
    /// `None` if no import need come before the binary is used.
    pub fn of(contents: &Contents, path: &str) -> Result<Option<Self>> {
        if !Folder::of(path).is_in_site() {
            return Ok(None);
        }
        let Some(file) = contents.get(path).and_then(Entry::path) else { return Ok(None) };
        if let Some(package) = outermost_package(contents, path)? {
            return Ok(Some(Self::Package(package)));
        }
        let file_name = name::base(path);
        let module = file_name.split('.').next().unwrap_or(file_name);
        let is_module = binary::modules(file)?.iter().any(|found| found == module);
        let package = name::sibling(path, module);
        Ok((is_module && module != "__init__").then_some(Self::StandIn(package)))
    }
}

impl Loader<'_> {
    /// Has the loader run before any of these binaries of the wheel is imported.
    pub fn add(&self, contents: &mut Contents, binaries: &[&str]) -> Result<()> {
        if self.dependencies.is_empty()
            && self.provided.is_empty()
            && self.preloads.is_empty()
            && self.linked.is_empty()
            && self.shareable.is_empty()
        {
            return Ok(());
        }
        let mut packages = BTreeSet::new();
        for path in binaries {
            match Home::of(contents, path)? {
                Some(Home::Package(package)) => {
                    packages.insert(package);
                }
                Some(Home::StandIn(package)) => self.add_stand_in(contents, &package, name::base(path))?,
                None => {}
            }
        }
        for package in packages {
            let loader = format!("{package}/{MODULE}.py");
            let init = format!("{package}/__init__.py");
            contents.insert(&loader, Entry::bytes(self.render(&loader), ORIGIN))?;
            let entry = contents.get(&init).expect("it is a package");
            let source =
                Source::Bytes(python_source::insert_early(&read(entry)?, &format!("from . import {MODULE}")));
            contents.replace(&init, Entry { source, ..entry.clone() })?;
        }
        Ok(())
    }

    fn add_stand_in(&self, contents: &mut Contents, package: &str, file_name: &str) -> Result<()> {
        if let Some(stub) = contents.get(&format!("{package}.pyi")).cloned() {
            contents.insert(&format!("{package}/__init__.pyi"), stub)?;
        }
        let init = format!("{package}/__init__.py");
        let stand_in = fill(STAND_IN, &json!({"EXTENSION": file_name}));
        contents.insert(&init, Entry::bytes(format!("{}\n{stand_in}", self.render(&init)), ORIGIN))
    }

    /// The loader's source, for a file at `path` in the wheel.
    fn render(&self, path: &str) -> String {
        let mut depended = Vec::new();
        for dependency in self.dependencies {
            for library in &dependency.libraries {
                depended.push(json!([dependency.requirement, dependency.folders.join(":"), library]));
            }
        }
        for provided in self.provided {
            depended.push(json!([provided.distribution, provided.folders().join(":"), provided.name()]));
        }
        let relative = |target: &&str| {
            let folder = Folder::of(target);
            Some([Folder::of(path).steps_to(&folder)?, vec![name::base(target)]].concat().join("/"))
        };
        let list = |paths: &[&str]| Vec::from_iter(paths.iter().filter_map(relative));
        let to_site = Folder::of(path).steps_to(&Folder::of("")).unwrap_or_default().join("/");
        let library_wheel = self
            .library_wheel
            .map(|wheel| vec![&wheel.requirement, &wheel.dist_info, &wheel.folder, &to_site]);
        let values = json!({
            "DEPENDED": depended,
            "BUNDLED": list(&self.preloads),
            "LINKED": list(&self.linked),
            "SHAREABLE": list(&self.shareable),
            "LIBRARY_WHEEL": library_wheel.unwrap_or_default(),
        });
        fill(if self.os == Os::Windows { WINDOWS_LOADER } else { LOADER }, &values)
    }
}

/// Puts a script in place of a program that moved to `path` in site-packages.
pub fn add_launcher(contents: &mut Contents, path: &str) -> Result<()> {
    let script = format!("#!python\n{}", fill(LAUNCHER, &json!({"PROGRAM": path})));
    let entry = Entry { executable: true, ..Entry::bytes(script, ORIGIN) };
    contents.insert(&format!("{DATA}/scripts/{}", name::base(path)), entry)
}

/// The first package on the way to a file that belongs to this wheel alone.
fn outermost_package(contents: &Contents, path: &str) -> Result<Option<String>> {
    for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
        if let Some(init) = contents.get(&format!("{folder}/__init__.py")) {
            // Every distribution in an old-style namespace installs this same file, over the others'.
            let source = String::from_utf8_lossy(&read(init)?).into_owned();
            if !source.contains("extend_path(") && !source.contains("declare_namespace(") {
                return Ok(Some(folder.to_owned()));
            }
        }
    }
    Ok(None)
}

fn read(entry: &Entry) -> Result<Vec<u8>> {
    match &entry.source {
        Source::File(path) => Ok(fs_err::read(path)?),
        Source::Bytes(bytes) => Ok(bytes.clone()),
    }
}
