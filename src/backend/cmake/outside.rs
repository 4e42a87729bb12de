//! What a build takes from beyond the project's snapshot.
//!
//! These decide only whether a wheel can be skipped.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::downloads::ExternalProject;
use super::words::{expanded_words, files_in};
use super::{CmakeBuild, cache, reads};
use crate::fingerprint::{Inputs, Reading, is_tool_output};
use crate::ninja::{Edge, EdgeId, Graph, Kind};
use crate::system::files::normalize;

/// The files from outside the tree that CMake read.
pub fn lists_read(cell: &CmakeBuild, graph: &Graph) -> Inputs {
    let mut lists = Inputs::default();
    let read = graph.edges.iter().filter(|edge| edge.kind == Kind::Regenerate).flat_map(Edge::reads);
    for path in read.map(|file| graph.path(file)).filter(|path| !path.starts_with(&cell.tree.root)) {
        lists.add_file(path, if cell.owns(path) { Reading::Small } else { Reading::Never });
    }
    lists
}

/// Adds what the commands read or name, what a glob would pick up, and what CMake installs. `read` are the files that
/// Ninja does not know of.
pub fn add_to(
    inputs: &mut Inputs,
    cell: &CmakeBuild,
    graph: &Graph,
    needed: &[EdgeId],
    read: BTreeSet<PathBuf>,
) {
    let declared = BTreeSet::from_iter(needed.iter().flat_map(|edge| graph.edges[*edge].reads()));
    for file in declared.into_iter().map(|file| graph.path(file)).chain(read.iter().map(PathBuf::as_path)) {
        if cell.is_outside(file) {
            inputs.add_file(file, if cell.owns(file) { Reading::Small } else { Reading::Never });
        }
    }
    for project in ExternalProject::find_all(graph, needed) {
        for folder in [project.source, project.binary] {
            inputs.add_all_under(&folder, |path| cell.is_outside(path) && !is_tool_output(path));
        }
    }
    for edge in needed.iter().map(|edge| &graph.edges[*edge]) {
        if edge.kind == Kind::Link || !edge.joined_commands().is_empty() {
            let words = expanded_words(edge, graph);
            let libraries =
                reads::libraries(&words).into_iter().map(|file| normalize(&graph.folder.join(file)));
            let files = files_in(&words, &graph.folder).into_iter().chain(libraries);
            for file in files.filter(|file| cell.is_outside(file)) {
                inputs.add_file(&file, Reading::Never);
            }
        }
    }
    let compiles = needed.iter().filter(|edge| graph.is_compile(**edge));
    let beside = compiles.filter_map(|edge| Some((graph.source(*edge).parent()?.to_owned(), false)));
    for (folder, is_deep) in BTreeSet::from_iter(beside.chain(cache::globbed_folders(cell))) {
        let is_searched = |path: &Path| path == folder || (is_deep && path.is_dir() && !is_tool_output(path));
        inputs.add_all_under(&folder, |path| is_searched(path) && cell.is_outside(path));
    }
    for path in cache::installed_paths(cell) {
        inputs.add_all_under(&path, |path| cell.is_outside(path));
    }
}
