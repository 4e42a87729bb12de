//! Linux: libraries are bundled and found through patched search paths, and the tag follows from symbol versions.

mod binaries;
mod layout;
mod naming;
mod patch;
pub mod tag;

use self::layout::Layout;
use super::graph;
use super::inputs::BundleInputs;
use super::loader::Loader;
use super::outcome::Outcome;
use crate::contents::Contents;
use crate::error::Result;
use crate::platform::Os;

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let arch = &inputs.platform.arch;
    let demanded = inputs.settings.demand(inputs.platform, inputs.musl)?;
    let mut graph = inputs.graph()?;
    binaries::add_to_graph(&mut graph, contents, inputs)?;
    let dependencies = graph::finish(&mut graph)?;

    let file_names = naming::file_names(&graph, contents, inputs)?;
    graph::check_conflicts(&graph, &file_names)?.into_iter().for_each(|warning| inputs.warn(warning));
    let layout = Layout::new(&graph, &dependencies, &inputs.package(), &file_names);
    let shipped = layout.paths.iter().zip(&graph.nodes).map(|(path, node)| (&**path, &node.library));
    let tag = tag::choose(shipped, demanded, arch, inputs.musl, inputs.log.observer)?;
    let mut outcome = Outcome::new(&graph, &dependencies, tag.name(arch));
    binaries::place(contents, &layout, inputs, &mut outcome)?;
    let staged: Vec<&str> = graph.nodes.iter().filter_map(|node| node.staged.as_deref()).collect();
    // Search paths lead to other distributions' libraries. Loading them here would come before their own set-up.
    Loader {
        os: Os::Linux,
        dependencies: &dependencies,
        provided: &[],
        preloads: layout.preloads(),
        linked: Vec::new(),
    }
    .add(contents, &staged)?;
    Ok(outcome)
}
