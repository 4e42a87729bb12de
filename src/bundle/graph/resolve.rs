//! Works out which file the loader would give a binary on this machine. One name may mean two files to two binaries.

use std::path::{Path, PathBuf};

use super::model::Graph;
use super::node::Paths;
use crate::bundle::folders::system_folders;
use crate::bundle::search::file_in;
use crate::bundle::{name, system};
use crate::platform::Os;

/// Where the loader would find a library on this machine.
pub struct Resolved {
    pub file: PathBuf,
    /// False if it may be an older copy of a library that was just built.
    pub is_certain: bool,
}

/// A node, and those that load it, nearest first.
pub fn route(graph: &Graph, node: usize) -> Vec<usize> {
    let mut route = Vec::from_iter(graph.chain(node));
    loop {
        let last = &graph.nodes[*route.last().expect("it holds the node")];
        let loads_last = |index: &usize| {
            let other = &graph.nodes[*index];
            other.staged.is_some()
                && !route.contains(index)
                && other.library.needed.iter().any(|needed| last.answers(needed))
        };
        match (0..graph.nodes.len()).find(loads_last) {
            Some(loader) => route.push(loader),
            None => return route,
        }
    }
}

/// What the first node of a route finds through its own search paths, or through those of its loaders.
pub fn resolved(graph: &Graph, route: &[usize], needed: &str) -> Option<Resolved> {
    let node = &graph.nodes[route[0]];
    let library = name::base(needed);
    let certain = |file: PathBuf| file.is_file().then_some(Resolved { file, is_certain: true });
    if graph.system.os == Os::Windows {
        let is_brought_along = !graph.is_own_code(node) && !system::is_compiler_runtime(library);
        return if is_brought_along { certain(file_in(node.source.parent()?, library)) } else { None };
    }
    // A library without a SONAME is linked by its path.
    if Path::new(needed).is_absolute() {
        return certain(needed.into());
    }
    // A loader that links the library itself has loaded it by then.
    let serves = |index: &&usize| {
        graph.nodes[**index].library.needed.iter().any(|other| other == needed)
            || !(graph.paths(route[0]).is_runpath || graph.paths(**index).is_runpath)
    };
    route.iter().filter(serves).find_map(|index| on_paths(graph, *index, library))
}

fn on_paths(graph: &Graph, index: usize, library: &str) -> Option<Resolved> {
    let Paths { linked, all, .. } = graph.paths(index);
    let folder = all.iter().find(|folder| folder.join(library).is_file())?;
    let holds_built =
        |folder: &PathBuf| graph.search.is_built_folder(folder) && folder.join(library).exists();
    // An install path may lead to an older copy. But where only other binaries have a path to the new one, this
    // binary was not linked with it.
    let is_certain = !graph.is_own_code(&graph.nodes[index])
        || !graph.search.is_built(library)
        || holds_built(folder)
        || linked.contains(folder)
        || (!all.iter().any(holds_built) && graph.search.built_paths().iter().any(holds_built));
    Some(Resolved { file: folder.join(library), is_certain })
}

/// The system's library of that name. The project's own code may well have been linked with the wheel's.
pub fn in_system(graph: &Graph, route: &[usize], library: &str) -> Option<Resolved> {
    if graph.system.os != Os::Linux {
        return None;
    }
    let folders = system_folders(&graph.search.platform).into_iter();
    let file = folders.map(|folder| folder.join(library)).find(|file| file.is_file())?;
    let is_own_need = |index: &usize| {
        let node = &graph.nodes[*index];
        graph.is_own_code(node) && node.library.needed.iter().any(|needed| needed == library)
    };
    Some(Resolved { file, is_certain: !route.iter().any(is_own_need) })
}
