//! Makes a Linux wheel self-contained, and computes its platform tag.

mod beside;
mod depend;
mod family;
mod graph;
mod layout;
mod loader;
mod name;
mod patch;
mod place;
mod prologue;
mod provenance;
mod search;
mod settings;
mod tag;

use std::path::{Path, PathBuf};

use regex::Regex;
use serde::{Deserialize, Serialize};

use self::graph::Graph;
use self::layout::Layout;
use self::loader::Loader;
use self::search::Search;
pub use self::settings::Settings;
use crate::binary::{self, Library};
use crate::contents::{Contents, Entry, Source};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::process::{Log, Process, check_interrupt};

const ORIGIN: &str = "runtime libraries";

pub struct Job<'a> {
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// `None` when the wheel has no binary.
    pub platform_tag: Option<String>,
    /// `Requires-Dist` values for `runtime.depend`.
    pub requirements: Vec<String>,
    pub bundled: Vec<Bundled>,
    /// The libraries left out on purpose: the driver's, and those of `runtime.external`.
    pub outside: Vec<String>,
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
    /// Whether an import failed only because this machine has no GPU driver.
    pub fn wants_driver(&self, failure: &Error) -> bool {
        let glibc_or_musl =
            r"([\w.+-]+): cannot open shared object file|Error loading shared library ([\w.+-]+):";
        let pattern = Regex::new(glibc_or_musl).expect("the pattern is valid");
        let text = failure.to_string();
        let mut missing = pattern.captures_iter(&text).map(|found| found.extract::<1>().1[0]).peekable();
        missing.peek().is_some() && missing.all(family::is_driver)
    }
}

/// What one entry of `runtime.bundle` brings. Two entries may bring the same file.
#[derive(Debug)]
pub struct Known {
    pub name: String,
    /// With their sizes.
    pub files: Result<Vec<(PathBuf, u64)>>,
}

/// Finds the declared libraries, with no build and without writing anything.
pub fn survey(settings: &Settings, platform: &Platform) -> Vec<Known> {
    // No interpreter is at hand to ask, and a system with musl has no glibc beside it.
    let musl = Search::new(settings, &platform.arch, &[]).named("libc.so.6", &[]).is_err();
    let files = |entry: &str| -> Result<Vec<(PathBuf, u64)>> {
        let mut graph = Graph::new(settings, Search::new(settings, &platform.arch, &[]), musl)?;
        graph.declare(entry)?;
        graph
            .nodes
            .into_iter()
            .map(|node| Ok((node.source.clone(), fs_err::metadata(node.source)?.len())))
            .collect()
    };
    let known =
        |entry: &String| Known { name: entry.clone(), files: files(entry).map_err(Error::into_input) };
    settings.bundle.iter().map(known).collect()
}

/// Adds the libraries that the wheel's binaries need, and patches copies of those that would not find them.
pub fn make_self_contained(contents: &mut Contents, job: &Job) -> Result<Outcome> {
    let (settings, arch) = (job.settings, &job.platform.arch);
    let demanded = settings.demand(job.platform, job.musl)?;
    let mut graph = Graph::new(settings, Search::new(settings, arch, job.built_folders), job.musl)?;
    add_binaries(&mut graph, contents, job)?;
    graph.complete()?;
    settings.bundle.iter().try_for_each(|entry| graph.declare(entry))?;
    let dependencies = graph.depended.resolve(&graph.search)?;

    let package = job.distribution.split(['-', '.', '_']).filter(|word| !word.is_empty());
    let package = package.collect::<Vec<_>>().join("_").to_lowercase();
    let layout = Layout::new(&graph, &dependencies, &package, job.own_folders)?;
    let binaries: Vec<_> =
        layout.paths.iter().zip(&graph.nodes).map(|(path, it)| (&**path, &it.library)).collect();
    let tag = tag::choose(&binaries, demanded, arch, job.musl, job.log.observer)?;
    let bundled = place_binaries(contents, &graph, &layout, job)?;
    let staged: Vec<&str> = graph.nodes.iter().filter_map(|node| node.staged.as_deref()).collect();
    Loader { dependencies: &dependencies, preloads: layout.preloads() }.add(contents, &staged)?;

    Ok(Outcome {
        platform_tag: (!binaries.is_empty()).then(|| tag.name(arch)),
        requirements: sorted(dependencies.iter().map(|dependency| dependency.requirement.clone()).collect()),
        bundled,
        outside: sorted(graph.outside.clone()),
    })
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names.dedup();
    names
}

/// Binaries for another machine or C library are data: firmware, GPU code, or samples for tests.
fn add_binaries(graph: &mut Graph, contents: &Contents, job: &Job) -> Result<()> {
    let is_other_libc = |needed: &String| {
        needed.starts_with("libc.")
            && !tag::is_system_library(needed, job.musl)
            && tag::is_system_library(needed, !job.musl)
    };
    let mut foreign_module = None;
    for (path, file) in contents.iter().filter_map(|(path, entry)| Some((path, entry.path()?))) {
        check_interrupt()?;
        let library = match Library::read(file) {
            Ok(Some(library)) => library,
            Ok(None) => continue,
            Err(error) => {
                job.log.observer.warn(&error.context(format!("{path} ships as data, with no libraries")));
                continue;
            }
        };
        if library.architecture == job.platform.arch && !library.needed.iter().any(is_other_libc) {
            graph.add_staged(path, file, library)?;
        } else if !binary::exports(file, &["PyInit_"])?.is_empty() {
            foreign_module = Some((path, library.architecture));
        }
    }
    match foreign_module {
        Some((path, arch)) if graph.nodes.is_empty() => {
            Err(Error::step(format!("{path} cannot be loaded by this Python on {}", job.platform.name()))
                .detail(format!("it is built for {arch}, or for another C library"))
                .hint("check the compiler that `CC`, `CXX` or the toolchain file names"))
        }
        _ => Ok(()),
    }
}

fn place_binaries(
    contents: &mut Contents,
    graph: &Graph,
    layout: &Layout,
    job: &Job,
) -> Result<Vec<Bundled>> {
    let (mut bundled, mut patchelf) = (Vec::new(), None);
    for (index, (node, path)) in graph.nodes.iter().zip(&layout.paths).enumerate() {
        let mut entry = match node.staged.as_deref().and_then(|staged| contents.remove(staged)) {
            Some(entry) => entry,
            // The mode that a library happens to have on this machine must not change the wheel.
            None => Entry { executable: true, ..Entry::file(&node.source, ORIGIN)? },
        };
        if let Some(patch) = layout.patch(index)? {
            let patchelf = match &patchelf {
                Some(known) => known,
                None => patchelf.insert((job.patchelf)()?),
            };
            fs_err::create_dir_all(job.scratch)?;
            let copy = job.scratch.join(format!("{index}-{}", name::base(path)));
            patch.apply(&node.source, &copy, patchelf, job.log)?;
            entry.source = Source::File(copy);
        }
        match &node.staged {
            Some(staged) if staged == path => {}
            Some(_) => {
                entry.executable = true;
                loader::add_launcher(contents, path)?;
            }
            None => {
                add_licence(contents, node, &layout.libs)?;
                bundled.push(Bundled {
                    path: path.clone(),
                    source: node.source.clone(),
                    names: node.names.clone(),
                    family: node.family.map(|family| family.name.clone()),
                });
            }
        }
        contents.insert(path, entry)?;
    }
    bundled.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(bundled)
}

fn add_licence(contents: &mut Contents, node: &graph::Node, libs: &str) -> Result<()> {
    let licence = node.verbatim.then(|| provenance::licence(&node.source));
    let Some(licence) = licence.flatten() else { return Ok(()) };
    let owner = node.family.map_or(name::stem(&node.names[0]), |family| &family.name);
    let path = format!("{libs}/licenses/{owner}/{}", name::of(&licence));
    contents.replace(&path, Entry { executable: false, ..Entry::file(&licence, ORIGIN)? })
}

/// Copies the bundled libraries, unpatched and under their own names, for programs that run from `folder`.
pub fn copy_beside(outcome: &Outcome, folder: &Path) -> Result<()> {
    for bundled in &outcome.bundled {
        bundled.names.iter().try_for_each(|name| beside::copy(&bundled.source, &folder.join(name)))?;
    }
    Ok(())
}
