//! Takes a resumed tree back to a clean one, but for the objects that are proved unchanged.
//!
//! Configuring, custom commands and links may read anything, and may leave files that no rule makes any more. So all
//! of their results go. Compiles are the costly part, and we can know what they read, so objects stay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::CmakeBuild;
use super::reach::Sources;
use super::state::State;
use super::words::small_file;
use crate::error::Result;
use crate::ninja::{BuildLog, Edge, EdgeId, Graph, Kind};
use crate::system::files::normalize;
use crate::tree::Tree;

/// Call before anything of a resumed run writes to the tree.
pub fn clear(tree: &Tree, kept: &[PathBuf]) -> Result<()> {
    let mut state = State::load(tree);
    state.begin_run();
    state.save(tree)?;
    let logs = [".ninja_log", ".ninja_deps"].map(|name| tree.build().join(name));
    tree.clear_except(
        &state.objects.iter().chain(&state.nested.folders).chain(kept).cloned().chain(logs).collect(),
    )
}

/// What the compiles write: each target's folder of objects, which also has what they do not declare.
pub fn objects(graph: &Graph, needed: &[EdgeId]) -> BTreeSet<PathBuf> {
    let mut kept = BTreeSet::new();
    for edge in needed.iter().map(|edge| &graph.edges[*edge]).filter(|edge| is_compile_or_scan(edge)) {
        for output in edge.outputs.iter().map(|file| graph.path(*file)) {
            let is_targets = |folder: &&Path| folder.parent().is_some_and(|it| it.ends_with("CMakeFiles"));
            // A chain of custom commands may write more than its object.
            let alone = (edge.command.matches(" && ").count() <= 1).then_some(output);
            kept.extend(output.ancestors().find(is_targets).or(alone).map(PathBuf::from));
            if output.extension().is_some_and(|suffix| suffix == "dd") {
                let text = String::from_utf8_lossy(&small_file(output).unwrap_or_default()).into_owned();
                let modules =
                    text.split([' ', ':', '\n']).filter(|it| it.ends_with(".mod") || it.ends_with(".smod"));
                kept.extend(modules.map(|fortran_module| normalize(&graph.folder.join(fortran_module))));
            }
        }
    }
    kept
}

/// Makes Ninja repeat every command but the compiles that the changes cannot have reached.
pub fn forget_unproved(
    cell: &CmakeBuild,
    state: &State,
    graph: &Graph,
    sources: &mut Sources,
    log: &mut BuildLog,
) -> Result<()> {
    let changes = cell.history.changes;
    // Another flavour's tree may have written the same file since.
    let writes_outside =
        |edge: &Edge| edge.outputs.iter().any(|file| !graph.path(*file).starts_with(&cell.tree.root));
    let is_unproved = |edge: &&Edge| match edge.kind {
        _ if log.run(&edge.name).is_none() => false,
        _ if changes.are_unknown || writes_outside(edge) => true,
        Kind::Compile | Kind::Scan => !changes.is_empty() && sources.may_have_read(changes, graph, edge),
        _ => !state.nested.keeps_done(edge),
    };
    let unproved = Vec::from_iter(graph.edges.iter().filter(is_unproved));
    log.forget(unproved.iter().map(|edge| edge.name.as_str()))
}

fn is_compile_or_scan(edge: &Edge) -> bool {
    matches!(edge.kind, Kind::Compile | Kind::Scan)
}
