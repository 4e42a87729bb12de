//! Windows: bundled DLLs get names of their own, and a loader tells the process where they are.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::graph::{self, Graph, Node};
use super::inputs::BundleInputs;
use super::loader::{Home, Loader};
use super::outcome::{Outcome, library_entry};
use super::place::Folder;
use super::{family, name, naming, shareable, system};
use crate::binary::rename_imports;
use crate::contents::{Contents, Entry, Source};
use crate::error::{Error, Result, first_few};
use crate::platform::Os;

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let mut graph = inputs.graph()?;
    add_binaries(&mut graph, contents, inputs)?;
    let dependencies = graph::finish(&mut graph)?;
    let in_python = loaded_by_python(&graph, contents)?;
    let is_alone = |index: &usize| graph.nodes[*index].staged.is_some() && !in_python.contains(index);
    let alone: Vec<usize> = (0..graph.nodes.len()).filter(is_alone).collect();
    add_c_runtime(&mut graph, &alone)?;
    let file_names = naming::file_names(&graph, contents, inputs)?;
    for warning in graph::check_conflicts(&graph, &file_names)? {
        inputs.warn(warning);
    }

    let mut outcome = Outcome::new(&graph, &dependencies, inputs.platform.name());
    let libs = format!("{}.libs", inputs.package());
    let in_site = |(node, file_name): (&Node, &String)| match &node.staged {
        Some(path) if Folder::of(path).is_in_site() => path.clone(),
        _ => format!("{libs}/{file_name}"),
    };
    let paths: Vec<String> = graph.nodes.iter().zip(&file_names).map(in_site).collect();
    let mut copies: BTreeSet<_> = in_python.iter().map(|index| (paths[*index].clone(), *index)).collect();
    // With no loader, Windows looks only in a binary's own folder.
    for &root in &alone {
        let path = graph.nodes[root].staged.as_deref().expect("it is staged");
        for index in reached(&graph, [root]) {
            copies.insert((name::sibling(path, &file_names[index]), index));
        }
    }
    let files = with_new_imports(&graph, &file_names, contents, inputs)?;
    for (path, index) in copies {
        let node = &graph.nodes[index];
        if contents.get(&path).is_none() {
            contents.insert(&path, library_entry(&files[index])?)?;
            if node.staged.is_none() {
                outcome.record(contents, node, &path, &libs, inputs.settings)?;
            }
        }
    }

    let [preloads, linked] = not_found(&graph, &in_python, &paths)
        .map(|indices| indices.into_iter().map(|index| &*paths[index]).collect());
    let staged = Vec::from_iter(in_python.iter().filter_map(|index| graph.nodes[*index].staged.as_deref()));
    let shareable = shareable::find(&graph, &paths, contents, inputs)?;
    outcome.shareable = shareable.needs;
    Loader {
        os: Os::Windows,
        dependencies: &dependencies,
        provided: &outcome.provided,
        preloads,
        linked,
        library_wheel: inputs.settings.library_wheel.as_ref(),
        shareable: shareable.in_load_order,
    }
    .add(contents, &staged)?;
    check_outside(&graph, inputs, &mut outcome);
    Ok(outcome)
}

/// Records the driver's DLLs that must be there at once, and warns of a need for the debug runtime.
fn check_outside(graph: &Graph, inputs: &BundleInputs, outcome: &mut Outcome) {
    for library in graph.nodes.iter().map(|node| &node.library) {
        let is_needed = |dll: &&String| family::is_driver(dll) && !library.delayed.contains(dll);
        outcome.driver_dlls.extend(library.needed.iter().filter(is_needed).cloned());
    }
    let debug = BTreeSet::from_iter(outcome.outside.iter().filter(|dll| system::is_debug_runtime(dll)));
    if !debug.is_empty() {
        let warning = Error::step("this wheel works only where Visual Studio is installed");
        inputs.warn(warning.detail(format!("it needs the debug runtime: {}", first_few(debug))));
    }
}

/// Each node's file, or a copy of it that imports the DLLs by their new `names`. Staged files are replaced by theirs.
fn with_new_imports(
    graph: &Graph,
    names: &[String],
    contents: &mut Contents,
    inputs: &BundleInputs,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_renamed = |(_, target): &&(String, usize)| !graph.nodes[*target].is_called(&names[*target]);
        let renamed = node.links.iter().filter(is_renamed);
        let renames =
            Vec::from_iter(renamed.map(|(needed, target)| (needed.clone(), names[*target].clone())));
        if renames.is_empty() {
            files.push(node.source.clone());
            continue;
        }
        let copy = inputs.scratch.join(format!("{index}-{}", names[index]));
        fs_err::create_dir_all(inputs.scratch)?;
        rename_imports(&node.source, &copy, &renames)?;
        if let Some(path) = &node.staged
            && let Some(entry) = contents.remove(path)
        {
            contents.insert(path, Entry { source: Source::File(copy.clone()), ..entry })?;
        }
        files.push(copy);
    }
    Ok(files)
}

/// Binaries for another machine are data, unless they are modules.
fn add_binaries(graph: &mut Graph, contents: &Contents, inputs: &BundleInputs) -> Result<()> {
    let mut binaries = inputs.binaries(contents)?;
    for (path, _) in contents.iter().filter(|(path, _)| path.ends_with(".pyd")) {
        let binary = binaries.iter().find(|(binary, ..)| *binary == path);
        let found = binary.map(|(.., libraries)| &*libraries[0].architecture);
        if found != Some(&inputs.platform.arch) {
            let platform = inputs.platform.name();
            return Err(Error::step(format!("{path} cannot be loaded by Python on {platform}"))
                .detail(format!("it is built for {}", found.unwrap_or("another system")))
                .hint("check the compiler and its target, or leave the file out with `wheel.exclude`"));
        }
    }
    binaries.retain(|(.., libraries)| libraries[0].architecture == inputs.platform.arch);
    for (path, file, mut libraries) in binaries {
        graph.add_staged(path, file, libraries.remove(0))?;
    }
    Ok(())
}

/// The binaries that are used only after an import, those that the recipe declares, and all that these need.
fn loaded_by_python(graph: &Graph, contents: &Contents) -> Result<BTreeSet<usize>> {
    let mut roots = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_root = match &node.staged {
            Some(path) => !node.library.is_program && Home::of(contents, path)?.is_some(),
            None => node.needer.is_none(),
        };
        if is_root {
            roots.push(index);
        }
    }
    Ok(reached(graph, roots))
}

/// A program has no Python to load the C runtime for it.
fn add_c_runtime(graph: &mut Graph, alone: &[usize]) -> Result<()> {
    let programs = alone.iter().copied().filter(|index| graph.nodes[*index].library.is_program);
    for index in reached(graph, programs) {
        for needed in graph.nodes[index].library.needed.clone() {
            let is_linked = graph.nodes[index].links.iter().any(|(name, _)| *name == needed);
            if graph.system.ships_with_python(&needed) && !is_linked && !graph.outside.contains(&needed) {
                graph::bundle(graph, index, &needed, None)?;
            }
        }
    }
    graph::complete(graph)
}

/// These nodes, and all that they link or open.
fn reached(graph: &Graph, roots: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    let mut seen = BTreeSet::new();
    let mut waiting = Vec::from_iter(roots);
    while let Some(index) = waiting.pop() {
        if seen.insert(index) {
            waiting.extend(graph.nodes[index].targets());
        }
    }
    seen
}

/// The DLLs that Windows would not find: those to load at once, and those whose folder it must be told.
///
/// The project's own DLLs wait until they are needed, since some may be for another processor. The others are loaded
/// by their paths, so that a DLL of the same name in Python's folder is not taken.
fn not_found(graph: &Graph, in_python: &BTreeSet<usize>, paths: &[String]) -> [Vec<usize>; 2] {
    let mut at_once = Vec::new();
    let mut later = Vec::new();
    for &index in in_python {
        let node = &graph.nodes[index];
        // What is opened by name or delayed is looked for on PATH, and not beside whoever asks.
        if node.opened || graph.settings.names(&node.names[0]) {
            at_once.push(index);
        }
        // Before 3.8, ctypes does not have Windows look beside the DLL that it loads.
        let looks_beside = graph.system.python_minor >= 8 || paths[index].ends_with(".pyd");
        for (needed, target) in &node.links {
            let is_delayed = node.library.delayed.contains(needed);
            if is_delayed || !looks_beside || Folder::of(&paths[index]) != Folder::of(&paths[*target]) {
                if !is_delayed && graph.is_own_code(&graph.nodes[*target]) {
                    later.push(*target);
                } else {
                    at_once.push(*target);
                }
            }
        }
    }
    let mut at_once = graph.in_load_order(at_once);
    let mut later = graph.in_load_order(later);
    later.retain(|index| in_python.contains(index) && !at_once.contains(index));
    at_once.retain(|index| in_python.contains(index));
    [at_once, later]
}
