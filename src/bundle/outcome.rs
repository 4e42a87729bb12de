//! What bundling did, for the steps after it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};

use super::data::ORIGIN;
use super::depend::Dependency;
use super::graph::{Graph, Node, two_libraries};
use super::provided::Provided;
use super::settings::LibrarySettings;
use super::{beside, data, family, name, provenance};
use crate::binary::is_same_build;
use crate::contents::{Contents, Entry};
use crate::error::{Error, Result};

/// A wheel's platform tag, the libraries that were added to it, and those that it needs from elsewhere.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// `None` when the wheel has no binary.
    pub platform_tag: Option<String>,
    /// `Requires-Dist` values for `runtime.depend`.
    pub requirements: Vec<String>,
    pub bundled: Vec<Bundled>,
    /// The libraries left out on purpose: the driver's, and those of `runtime.external`.
    pub outside: Vec<String>,
    /// Those that are left to other distributions.
    pub provided: Vec<Provided>,
    /// The driver's DLLs without which some binary does not even load.
    pub driver_dlls: Vec<String>,
    /// The files that could go to a library wheel, each with those that it must find beside it.
    #[serde(default)]
    pub shareable: BTreeMap<String, BTreeSet<String>>,
}

/// A library that was added to a wheel.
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
    pub(super) fn new(graph: &Graph, dependencies: &[Dependency], tag: String) -> Self {
        let provided = BTreeSet::from_iter(graph.nodes.iter().flat_map(|node| node.provided.clone()));
        Self {
            platform_tag: (!graph.nodes.is_empty()).then_some(tag),
            requirements: dependencies.iter().map(|dependency| dependency.requirement.clone()).collect(),
            outside: graph.outside.clone(),
            provided: Vec::from_iter(provided),
            ..Self::default()
        }
    }

    /// Lists a library that is bundled at `path`. Adds its data, and its licence under `libs` if it is NVIDIA's.
    pub(super) fn record(
        &mut self,
        contents: &mut Contents,
        node: &Node,
        path: &str,
        libs: &str,
        settings: &LibrarySettings,
    ) -> Result<()> {
        data::add(contents, node, path, settings)?;
        let family = node.family.map(|family| family.name.clone());
        if node.unpatchable
            && let Some(licence) = provenance::licence(&node.source)
        {
            let owner = family.clone().unwrap_or_else(|| name::stem(&node.names[0]));
            let path = format!("{libs}/licenses/{owner}/{}", name::of(&licence));
            contents.replace(&path, Entry { executable: false, ..Entry::file(&licence, ORIGIN)? })?;
        }
        let source = node.source.clone();
        let names = node.names.clone();
        self.bundled.push(Bundled { path: path.to_owned(), source, names, family });
        Ok(())
    }

    pub fn links_driver(&self) -> bool {
        self.outside.iter().any(|library| family::is_driver(library))
    }

    /// Whether an import failed only because this machine has no GPU driver.
    pub fn wants_driver(&self, failure: &Error) -> bool {
        // glibc's message, and musl's.
        let pattern =
            regex!(r"([\w.+-]+): cannot open shared object file|Error loading shared library ([\w.+-]+):");
        let text = failure.to_string();
        let mut missing = pattern.captures_iter(&text).map(|found| found.extract::<1>().1[0]).peekable();
        (missing.peek().is_some() && missing.all(family::is_driver))
            || misses_driver_dll(&self.driver_dlls, &text)
    }
}

/// Windows does not say which DLL it missed, but nothing that imports an absent one can have loaded.
fn misses_driver_dll(driver_dlls: &[String], failure: &str) -> bool {
    let system = std::env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32"));
    let is_absent = |dll: &String| system.as_ref().is_none_or(|system| !system.join(dll).exists());
    let signs = ["module could not be found", "Module not found", "Could not find module", "[WinError 126]"];
    driver_dlls.iter().any(is_absent) && signs.iter().any(|sign| failure.contains(sign))
}

/// Always executable, since the mode that a library has on this machine must not change the wheel.
pub fn library_entry(file: &Path) -> Result<Entry> {
    Ok(Entry { executable: true, ..Entry::file(file, ORIGIN)? })
}

/// Copies the bundled libraries, unpatched and under their own names, and their kernels, for programs in `folder`.
pub fn copy_beside(outcome: &Outcome, folder: &Path) -> Result<()> {
    for (index, bundled) in outcome.bundled.iter().enumerate() {
        let is_rival = |other: &&Bundled| {
            other.names[0] == bundled.names[0] && !is_same_build(&other.source, &bundled.source)
        };
        if let Some(other) = outcome.bundled[..index].iter().find(is_rival) {
            let files = [other, bundled].map(|library| library.source.display().to_string());
            let reason = "`runtime.copy-to` has room for one in each folder";
            return Err(two_libraries(&bundled.names[0], files, reason));
        }
        for name in &bundled.names {
            beside::copy(&bundled.source, &folder.join(name))?;
        }
        if let Some(family) = bundled.family.as_deref().and_then(family::Family::named) {
            for (inside, file) in data::kernels(&bundled.source, family) {
                beside::copy(&file, &folder.join(inside))?;
            }
        }
    }
    Ok(())
}
