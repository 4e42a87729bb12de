//! Which of a wheel's libraries could live in another wheel, perhaps under another prefix.
//!
//! There they keep their paths, under one folder, and so find each other. Search paths or the loader lead to them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::graph::{Graph, Node};
use super::inputs::BundleInputs;
use super::naming::named_in_python;
use super::place::Folder;
use super::{data, name, system};
use crate::binary;
use crate::contents::{Contents, DATA};
use crate::error::{Result, first_few};
use crate::platform::Os;

/// The functions that tell a library where it is, or that look for a file from there, by the starts of their names.
const LOCATORS: [&str; 8] = [
    "dladdr",
    "dlinfo",
    "dl_iterate_phdr",
    "dlopen",
    "dlmopen",
    "GetModuleFileName",
    "GetMappedFileName",
    "LoadLibraryEx",
];

/// What the loader and the run must know of those libraries.
#[derive(Default)]
pub struct Shareable<'a> {
    /// As in `Outcome`.
    pub needs: BTreeMap<String, BTreeSet<String>>,
    /// Those that the wheel's own code loads, each after those that it links.
    pub in_load_order: Vec<&'a str>,
}

/// `paths` has each node's place in `contents`. It finds none unless a library wheel is asked for.
pub fn find<'a>(
    graph: &Graph,
    paths: &'a [String],
    contents: &Contents,
    inputs: &BundleInputs,
) -> Result<Shareable<'a>> {
    if inputs.settings.library_wheel.is_none() {
        return Ok(Shareable::default());
    }
    let nodes = &graph.nodes;
    let all = 0..nodes.len();
    let mut movable = found_by_name(graph, paths, contents, inputs)?;
    let companions = keep_with_neighbours(&mut movable, graph, paths, contents, inputs)?;
    // NVIDIA's binaries get no search path, and on Windows a program finds only what is beside it.
    let is_helpless = |index: &usize| match inputs.platform.os {
        Os::Windows => nodes[*index].library.is_program,
        _ => nodes[*index].unpatchable && !movable.contains(index),
    };
    let kept = graph.in_load_order(Vec::from_iter(all.clone().filter(is_helpless)));
    movable.retain(|index| !kept.contains(index));

    let needed = |index: usize| nodes[index].targets().map(|target| paths[target].clone()).collect();
    let mut needs: BTreeMap<String, BTreeSet<String>> =
        movable.iter().map(|index| (paths[*index].clone(), needed(*index))).collect();
    for (one, other) in companions {
        for (library, companion) in [(one, other), (other, one)] {
            if let Some(needed) = needs.get_mut(&paths[library]) {
                needed.insert(paths[companion].clone());
            }
        }
    }
    // A library and its data go together, or stay together.
    for &index in &movable {
        let path = &paths[index];
        let Some(folder) = data::folder_of(&nodes[index], path) else { continue };
        for (file, _) in contents.iter().filter(|(file, _)| file.starts_with(&folder)) {
            needs.insert(file.to_owned(), BTreeSet::from([path.clone()]));
            needs.entry(path.clone()).or_default().insert(file.to_owned());
        }
    }
    if !movable.is_empty() {
        let folder = format!("{}.libs/licenses/", inputs.package());
        let licences = contents.iter().filter(|(path, _)| path.starts_with(&folder));
        needs.extend(licences.map(|(path, _)| (path.to_owned(), BTreeSet::new())));
    }

    let roots = all.filter(|index| !movable.contains(index) || nodes[*index].needer.is_none());
    let loaded = graph.in_load_order(roots).into_iter().filter(|index| movable.contains(index));
    Ok(Shareable { needs, in_load_order: loaded.map(|index| &*paths[index]).collect() })
}

/// The libraries that the loader finds by their names, and that would therefore serve from anywhere.
fn found_by_name(
    graph: &Graph,
    paths: &[String],
    contents: &Contents,
    inputs: &BundleInputs,
) -> Result<BTreeSet<usize>> {
    let nodes = &graph.nodes;
    let is_movable = |&index: &usize| {
        let node = &nodes[index];
        let path = &paths[index];
        // A loaded library serves another by this name. What nothing links is found by its path, if at all.
        let answers =
            inputs.platform.os == Os::Windows || node.library.soname.as_deref() == Some(name::base(path));
        let is_linked = nodes.iter().any(|other| other.targets().any(|target| target == index));
        contents.get(path).is_some()
            && !path.starts_with(DATA)
            && !uses_python(node)
            && (node.staged.is_none() || (answers && is_linked))
    };
    let mut movable = BTreeSet::from_iter((0..nodes.len()).filter(is_movable));
    // Python code may load one by a path from its own file.
    let own = Vec::from_iter(movable.iter().copied().filter(|index| nodes[*index].family.is_none()));
    let patterns =
        own.iter().map(|index| regex::escape(name::split(name::base(&paths[*index])).0) + r"[.*\x22']");
    for at in named_in_python(contents, patterns)? {
        movable.remove(&own[at]);
    }
    Ok(movable)
}

/// Takes out of `movable` each installed library that could look for a neighbour which stays behind.
///
/// Gives the pairs of libraries of which one could look for the other. Those move together or stay together.
fn keep_with_neighbours(
    movable: &mut BTreeSet<usize>,
    graph: &Graph,
    paths: &[String],
    contents: &Contents,
    inputs: &BundleInputs,
) -> Result<Vec<(usize, usize)>> {
    let mut companions = Vec::new();
    let mut kept = BTreeSet::new();
    for &index in movable.iter() {
        let node = &graph.nodes[index];
        // The table of families says what theirs open.
        let is_installed = node.staged.is_some() && node.family.is_none();
        if !is_installed || !can_locate_itself(&node.source, inputs.platform.os)? {
            continue;
        }
        let mut left_behind = Vec::new();
        for neighbour in neighbours(&paths[index], contents) {
            match paths.iter().position(|path| path == neighbour) {
                Some(other) if movable.contains(&other) => companions.push((index, other)),
                Some(other) if is_module(&graph.nodes[other]) => {}
                _ => left_behind.push(neighbour),
            }
        }
        if !left_behind.is_empty() {
            let files = first_few(left_behind);
            let note = format!("{} stays in each wheel, since it may open {files}", paths[index]);
            inputs.log.observer.note(&note);
            kept.insert(index);
        }
    }
    movable.retain(|index| !kept.contains(index));
    Ok(companions)
}

/// Whether the library in `file` has the means to find files from its own place.
fn can_locate_itself(file: &Path, os: Os) -> Result<bool> {
    let libraries = binary::symbols(file, os, &LOCATORS)?;
    let mut imports = libraries.iter().flat_map(|(library, _)| &library.imports);
    Ok(imports.any(|import| LOCATORS.iter().any(|start| import.name.starts_with(start))))
}

/// The files that the library at `path` may open by a path from its own place, such as plug-ins and data.
///
/// They are the others in its package, or in the whole wheel if it is outside any package.
fn neighbours<'a>(path: &str, contents: &'a Contents) -> Vec<&'a str> {
    let folder = Folder::of(path);
    let is_near =
        |other: &str| folder.package().is_none_or(|package| Folder::of(other).package() == Some(package));
    let paths = contents.iter().map(|(other, _)| other);
    paths.filter(|other| *other != path && is_near(other) && !is_for_tools(other)).collect()
}

/// Whether it is Python's source or a file for linking, which no library opens.
fn is_for_tools(path: &str) -> bool {
    let suffixes = [".py", ".pyi", ".pyx", ".pxd", ".typed", ".cmake", ".pc", ".a", ".lib"];
    suffixes.iter().any(|suffix| name::base(path).ends_with(suffix))
}

fn is_module(node: &Node) -> bool {
    node.staged.is_some() && binary::modules(&node.source).is_ok_and(|modules| !modules.is_empty())
}

fn uses_python(node: &Node) -> bool {
    let library = &node.library;
    let is_pythons = |symbol: &str| symbol.starts_with("Py") || symbol.starts_with("_Py");
    library.is_program
        || library.needed.iter().any(|needed| system::is_python(needed))
        || library.imports.iter().any(|import| is_pythons(&import.name))
        || is_module(node)
}
