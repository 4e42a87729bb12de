//! Decides whether a library is left to a distribution that the wheel depends on.

use super::model::Graph;
use super::resolve::{in_system, resolved, route};
use crate::binary::is_same_build;
use crate::bundle::family;
use crate::bundle::name;
use crate::bundle::provided::Provided;

/// `None` if the node was linked with another file of that name, or if the recipe bundles it.
pub fn find(graph: &Graph, node: usize, needed: &str) -> Option<Provided> {
    let library = name::base(needed);
    let settings = graph.settings;
    if settings.asks_for(library) || graph.search.is_built(library) || needed != library {
        return None;
    }
    let named = |wanted: &str| settings.provided.iter().find(|it| name::same(it.name(), wanted));
    // A process holds one copy of each of NVIDIA's libraries, whichever toolkit it was linked with.
    if let Some(wheel) = graph.search.family(library).and_then(|family| family.wheel.as_ref()) {
        return named(library).cloned().or_else(|| {
            let cuda = family::cuda_major(library).or(graph.search.cuda)?;
            let distribution = settings.required.get(&wheel.distribution(cuda))?.clone();
            let path = format!("{}/{library}", wheel.folder(cuda, &graph.search.platform));
            let other_folders = wheel.other_folders(cuda, &graph.search.platform);
            Some(Provided { path, other_folders, distribution, is_declared: true, ..Provided::default() })
        });
    }
    let provided = named(library)?;
    let route = route(graph, node);
    // torch has a libgomp, as the system has. Only what links torch too should take that one.
    let links_its_others = graph.nodes[node].library.needed.iter().any(|other| {
        other != needed && named(other).is_some_and(|it| it.distribution == provided.distribution)
    });
    let is_theirs = match resolved(graph, &route, needed) {
        Some(found) => is_same_build(&found.file, &provided.file),
        None => links_its_others || in_system(graph, &route, library).is_none(),
    };
    is_theirs.then(|| provided.clone())
}
