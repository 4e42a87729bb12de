//! The wheel's binaries and every library that they link or open, each with where it comes from.

mod conflicts;
mod link;
mod model;
mod node;
mod opened;
mod resolve;

pub use self::conflicts::{check_conflicts, two_libraries};
pub use self::link::bundle;
pub use self::model::Graph;
use self::model::Task;
pub use self::node::Node;
use super::depend::Dependency;
use crate::error::Result;

/// Follows the staged binaries and `runtime.bundle`, and gives what is left to NVIDIA's wheels.
pub fn finish(graph: &mut Graph) -> Result<Vec<Dependency>> {
    complete(graph)?;
    for entry in &graph.settings.bundle {
        declare(graph, entry)?;
    }
    graph.depended.resolve(&graph.search)
}

/// Adds an entry of `runtime.bundle`, and all that it needs.
pub fn declare(graph: &mut Graph, entry: &str) -> Result<()> {
    opened::declare(graph, entry)?;
    complete(graph)
}

/// Follows everything that the nodes so far need.
pub fn complete(graph: &mut Graph) -> Result<()> {
    while let Some(task) = graph.tasks.pop_front() {
        match task {
            Task::Link(node, needed) => link::link(graph, node, &needed)?,
            Task::Parts(node, family) => opened::add_parts(graph, node, family)?,
        }
    }
    Ok(())
}
