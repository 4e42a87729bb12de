//! Finds different libraries of one name that cannot each serve the binaries that need them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::model::Graph;
use super::resolve::resolved;
use crate::binary::is_same_build;
use crate::bundle::search::file_in;
use crate::bundle::{name, system};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::children;

const CURE: &str =
    "give one another name, link everything with one, or choose one by its path in `runtime.bundle`";

/// The refusal of two files. `reason` says why only one of them can serve.
pub fn two_libraries(library: &str, files: [String; 2], reason: &str) -> Error {
    Error::step(format!("two different libraries are called {library}"))
        .details(files)
        .detail(reason)
        .hint(CURE)
}

/// Refuses what would break the wheel, and gives the warnings. `shipped` is each node's file name in the wheel.
pub fn check_conflicts(graph: &Graph, shipped: &[String]) -> Result<Vec<Error>> {
    let mut warnings = graph.warnings.clone();
    for (later, node) in graph.nodes.iter().enumerate() {
        let is_rival = |earlier: &usize| {
            let other = &graph.nodes[*earlier];
            (other.answers(&node.names[0]) || node.answers(&other.names[0]))
                && [*earlier, later].iter().all(|index| is_wanted(graph, *index))
                && !is_same_build(&other.source, &node.source)
        };
        for earlier in (0..later).filter(is_rival) {
            warnings.extend(check_pair(graph, [earlier, later], shipped)?);
        }
        warnings.extend(check_link_folders(graph, later)?);
    }
    for root in (0..graph.nodes.len()).filter(|index| graph.nodes[*index].staged.is_some()) {
        check_routes(graph, &[root], &mut BTreeSet::new())?;
    }
    Ok(warnings)
}

/// Judges two different libraries of one name. Gives a warning if the wheel may work all the same.
fn check_pair(graph: &Graph, pair: [usize; 2], shipped: &[String]) -> Result<Option<Error>> {
    let nodes = pair.map(|index| &graph.nodes[index]);
    let fault =
        |reason: &str| two_libraries(&nodes[1].names[0], pair.map(|index| graph.with_needer(index)), reason);
    let is_renamed = |index: &usize| !graph.nodes[*index].is_called(&shipped[*index]);
    if !pair.iter().any(is_renamed) {
        let reason = "both keep that name, and a process uses the first that it loads in place of the other";
        // A project may ship a variant for each processor, of which it only ever loads one.
        return if nodes.iter().all(|node| node.staged.is_some()) {
            Ok(Some(fault(reason).hint("if a process may need both, give one another name")))
        } else {
            Err(fault(reason))
        };
    }
    // Windows takes each symbol from the DLL that it was imported from.
    if graph.system.os == Os::Windows {
        return Ok(None);
    }
    let loads_both = |root: &usize| {
        let loaded = graph.in_load_order([*root]);
        pair.iter().all(|index| loaded.contains(index))
    };
    let Some(root) = (0..graph.nodes.len()).find(loads_both) else { return Ok(None) };
    let root = graph.label(root);
    Ok(Some(fault(&format!(
        "both ship, but {root} loads both, and takes a symbol from the first that has it"
    ))))
}

/// A library ships once, so it must find the same files whoever loads it.
fn check_routes(graph: &Graph, route: &[usize], seen: &mut BTreeSet<usize>) -> Result<()> {
    for (needed, target) in &graph.nodes[route[0]].links {
        let node = &graph.nodes[*target];
        if node.staged.is_some() || graph.is_singleton(*target) {
            continue;
        }
        if let Some(other) = resolved(graph, route, needed)
            && other.is_certain
            && route.len() > 1
            && !is_same_build(&other.file, &node.source)
            && graph.search.accept(&other.file, &mut Default::default()).is_some()
            && graph.declared(name::base(needed)).is_empty()
        {
            let files = [graph.label(*target), other.file.display().to_string()];
            let needer = graph.label(route[0]);
            let root = graph.label(route[route.len() - 1]);
            let reason = format!("{needer} finds the second when {root} loads it, and otherwise the first");
            return Err(two_libraries(name::base(needed), files, &reason));
        }
        if seen.insert(*target) {
            check_routes(graph, &[&[*target], route].concat(), seen)?;
        }
    }
    Ok(())
}

/// Looks for a rival DLL in the folders of the build's import libraries, since a DLL's importer has no search path.
fn check_link_folders(graph: &Graph, index: usize) -> Result<Option<Error>> {
    let node = &graph.nodes[index];
    if graph.system.os != Os::Windows || graph.is_singleton(index) {
        return Ok(None);
    }
    let library = &node.names[0];
    let needers = graph.needers_of(index).filter(|needer| graph.is_own_code(&graph.nodes[*needer])).count();
    if needers == 0 {
        return Ok(None);
    }
    let is_rival = |file: &PathBuf| {
        file.is_file() && !file.parent().is_some_and(is_toolchain) && !is_same_build(file, &node.source)
    };
    let mut candidates = graph.search.compiler_folders.iter().map(|folder| file_in(folder, library));
    let Some(rival) = candidates.find(is_rival) else { return Ok(None) };
    if !graph.declared(library).is_empty() {
        return Ok(None);
    }
    let reason = "the build links from the folder of the second, but a process loads one DLL of each name";
    let fault = two_libraries(library, [graph.with_needer(index), rival.display().to_string()], reason);
    // What the project builds or installs is most likely what it means.
    if needers > 1 && !graph.is_own_code(node) { Err(fault) } else { Ok(Some(fault)) }
}

/// Whether it is loaded by its name. Two modules or programs of one name are not.
fn is_wanted(graph: &Graph, index: usize) -> bool {
    graph.nodes[index].staged.is_none() || graph.needers_of(index).next().is_some()
}

/// A compiler's or a Python's folder is searched although nothing was linked from it.
fn is_toolchain(folder: &Path) -> bool {
    let mut names = children(folder).into_iter().map(|file| name::of(&file));
    names.any(|file| system::is_compiler_runtime(&file) || system::is_python(&file))
}
