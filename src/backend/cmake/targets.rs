//! The commands that a cell's targets need.

use super::CmakeBuild;
use crate::error::{Error, Result};
use crate::ninja::{EdgeId, Graph};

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
