//! The commands that a cell's targets need, and which of them must run before the guard can judge.

use std::collections::HashSet;

use super::CmakeBuild;
use crate::error::{Error, Result};
use crate::ninja::{EdgeId, Graph, Kind};

pub fn all_targets(cell: &CmakeBuild) -> Vec<String> {
    let all = cell.options.targets.is_empty().then(|| "all".to_owned());
    all.iter().chain(&cell.options.targets).chain(&cell.options.install_targets).cloned().collect()
}

pub fn needed_edges(cell: &CmakeBuild, graph: &Graph) -> Result<Vec<EdgeId>> {
    let find = |target: &String| {
        graph.find(target).ok_or_else(|| {
            Error::input(format!("CMake made no target `{target}`"))
                .hint("check `build.targets` and `install.targets`")
        })
    };
    Ok(graph.needed_for(&all_targets(cell).iter().map(find).collect::<Result<Vec<_>>>()?))
}

/// The planned generators that some compile waits for, and the planned commands that they need first. One whose
/// tool is compiled from another's output is left for the next round.
pub fn next_generators(
    graph: &Graph,
    needed: &[EdgeId],
    planned: &[EdgeId],
    settled: &HashSet<EdgeId>,
) -> (Vec<EdgeId>, Vec<EdgeId>) {
    let is_planned = |edge: &EdgeId| planned.binary_search(edge).is_ok();
    let mut pending = graph.upstream(needed.iter().copied().filter(|edge| graph.is_compile(*edge)));
    pending.retain(|edge| {
        matches!(graph.edges[*edge].kind, Kind::Generator | Kind::Scan)
            && is_planned(edge)
            && !settled.contains(edge)
    });
    let mut undecided = graph.downstream(&pending);
    undecided.retain(|edge| graph.is_compile(*edge) && is_planned(edge));
    let waiting = graph.downstream(&undecided);
    pending.retain(|edge| waiting.binary_search(edge).is_err());
    let mut groundwork = graph.upstream(pending.iter().copied());
    groundwork.retain(is_planned);
    (pending, groundwork)
}
