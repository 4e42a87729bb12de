//! Makes a wheel self-contained, and computes its platform tag.

mod beside;
mod depend;
pub(crate) mod family;
mod folders;
mod graph;
mod linux;
mod loader;
mod macos;
pub(crate) mod name;
pub(crate) mod place;
mod prologue;
mod provenance;
mod search;
mod sections;
mod settings;
mod survey;
pub(crate) mod system;
mod windows;

use std::path::{Path, PathBuf};

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use self::beside::copy_beside;
pub(crate) use self::beside::is_copy_or_mark;
use self::depend::Dependency;
use self::graph::{Graph, Node};
pub(crate) use self::linux::tag::{Tag, too_new};
use self::search::Search;
pub(crate) use self::settings::External;
pub use self::settings::Settings;
pub use self::survey::{Known, survey};
use self::system::System;
use crate::binary::Library;
use crate::contents::{Contents, Entry};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::process::{Log, Process, check_interrupt};

/// The distribution that an SDK's libraries pass for. No real one can have this name.
pub const SDK: &str = "+sdk";
const ORIGIN: &str = "runtime libraries";

#[doc(hidden)]
pub use BundleInputs as Job;

/// All that bundling needs to know of a wheel and its build.
pub struct BundleInputs<'a> {
    pub settings: &'a Settings,
    pub platform: &'a Platform,
    pub musl: bool,
    pub distribution: &'a str,
    /// The source folder and the build tree: libraries from there are the project's own.
    pub own_folders: &'a [PathBuf],
    /// Where the build writes shared libraries, modules and programs.
    pub built_folders: &'a [PathBuf],
    /// Where the compilers keep their own libraries, for a Windows or a cross build.
    pub compiler_folders: &'a [PathBuf],
    /// The DLL that modules must take Python from: `python312.dll`, or `python3.dll` in a wheel for several.
    pub python_library: Option<&'a str>,
    /// The minor version of the oldest CPython that installs the wheel; 0 if any Python may.
    pub python_minor: u32,
    /// This cell's own empty folder, for patched copies.
    pub scratch: &'a Path,
    /// Called only if something must be patched.
    pub patchelf: &'a dyn Fn() -> Result<PathBuf>,
    /// A Python that can import delocate. Called only if something must be bundled on macOS.
    pub delocate: &'a dyn Fn() -> Result<Process>,
    pub log: &'a Log<'a>,
}

impl<'a> BundleInputs<'a> {
    fn search(&self) -> Search {
        Search::new(self.settings, self.platform, self.built_folders, self.compiler_folders)
    }

    fn system(&self) -> System<'a> {
        let Self { platform, musl, python_library, python_minor, .. } = *self;
        System { musl, python_library, python_minor, ..System::of(platform) }
    }

    fn graph(&self) -> Result<Graph<'a>> {
        Graph::new(self.settings, self.search(), self.system())
    }

    /// A C++ user links libraries by their own names.
    fn is_sdk(&self) -> bool {
        self.distribution == SDK
    }

    /// The distribution's name as the wheel's file name spells it.
    fn package(&self) -> String {
        let words = self.distribution.split(['-', '.', '_']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("_").to_lowercase()
    }

    /// The files in the target's format, each with its architectures.
    fn binaries<'c>(&self, contents: &'c Contents) -> Result<Vec<(&'c str, &'c Path, Vec<Library>)>> {
        let mut binaries = Vec::new();
        for (path, file) in contents.iter().filter_map(|(path, entry)| Some((path, entry.path()?))) {
            check_interrupt()?;
            match Library::read_for(file, self.platform.os) {
                Ok(libraries) if libraries.is_empty() => {}
                Ok(libraries) => binaries.push((path, file, libraries)),
                Err(error) => {
                    self.log
                        .observer
                        .warn(&error.context(format!("{path} ships as data, with no libraries")));
                }
            }
        }
        Ok(binaries)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// `None` when the wheel has no binary.
    pub platform_tag: Option<String>,
    /// `Requires-Dist` values for `runtime.depend`.
    pub requirements: Vec<String>,
    pub bundled: Vec<Bundled>,
    /// The libraries left out on purpose: the driver's, and those of `runtime.external`.
    pub outside: Vec<String>,
    /// The driver's DLLs without which some binary does not even load.
    pub driver_dlls: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundled {
    /// In the wheel.
    pub path: String,
    /// The original, never a patched copy.
    pub source: PathBuf,
    /// What binaries that were not patched call it.
    pub names: Vec<String>,
    pub family: Option<String>,
}

impl Outcome {
    fn new(graph: &Graph, dependencies: &[Dependency], tag: String) -> Self {
        Self {
            platform_tag: (!graph.nodes.is_empty()).then_some(tag),
            requirements: dependencies.iter().map(|dependency| dependency.requirement.clone()).collect(),
            outside: graph.outside.clone(),
            ..Self::default()
        }
    }

    /// Lists a library that is bundled at `path`, and adds its licence under `libs` if it is NVIDIA's.
    fn record(&mut self, contents: &mut Contents, node: &Node, path: &str, libs: &str) -> Result<()> {
        let family = node.family.map(|family| family.name.clone());
        if let Some(licence) = node.verbatim.then(|| provenance::licence(&node.source)).flatten() {
            let owner = family.clone().unwrap_or_else(|| name::stem(&node.names[0]));
            let path = format!("{libs}/licenses/{owner}/{}", name::of(&licence));
            contents.replace(&path, Entry { executable: false, ..Entry::file(&licence, ORIGIN)? })?;
        }
        let (source, names) = (node.source.clone(), node.names.clone());
        self.bundled.push(Bundled { path: path.to_owned(), source, names, family });
        Ok(())
    }

    pub fn links_driver(&self) -> bool {
        self.outside.iter().any(|library| family::is_driver(library))
    }

    /// Whether an import failed only because this machine has no GPU driver.
    pub fn wants_driver(&self, failure: &Error) -> bool {
        let glibc_or_musl =
            r"([\w.+-]+): cannot open shared object file|Error loading shared library ([\w.+-]+):";
        let pattern = Regex::new(glibc_or_musl).expect("the pattern is valid");
        let text = failure.to_string();
        let mut missing = pattern.captures_iter(&text).map(|found| found.extract::<1>().1[0]).peekable();
        (missing.peek().is_some() && missing.all(family::is_driver))
            || windows::wants_driver(&self.driver_dlls, &text)
    }
}

/// Adds the libraries that the wheel's binaries need, and whatever it takes for them to be found.
pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let mut outcome = match inputs.platform.os {
        Os::Linux => linux::make_self_contained(contents, inputs),
        Os::Windows => windows::make_self_contained(contents, inputs),
        Os::Macos => macos::make_self_contained(contents, inputs),
    }?;
    outcome.bundled.sort_by(|one, other| one.path.cmp(&other.path));
    for names in [&mut outcome.requirements, &mut outcome.outside, &mut outcome.driver_dlls] {
        names.sort();
        names.dedup();
    }
    Ok(outcome)
}

/// The mode that a library happens to have on this machine must not change the wheel.
fn library_entry(file: &Path) -> Result<Entry> {
    Ok(Entry { executable: true, ..Entry::file(file, ORIGIN)? })
}

/// A copy for a tool to change, although the original may be read-only.
fn writable_copy(source: &Path, copy: &Path) -> Result<()> {
    fs_err::copy(source, copy)?;
    #[cfg(unix)]
    fs_err::set_permissions(copy, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
