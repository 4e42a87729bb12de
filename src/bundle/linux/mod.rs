//! Linux: libraries are bundled and found through patched search paths, and the tag follows from symbol versions.

mod binaries;
mod layout;
mod patch;
pub mod tag;
mod unlinked;

use self::layout::Layout;
use super::inputs::BundleInputs;
use super::loader::Loader;
use super::outcome::Outcome;
use super::{graph, naming, shareable};
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::platform::Os;

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let arch = &inputs.platform.arch;
    let mut graph = inputs.graph()?;
    binaries::add_to_graph(&mut graph, contents, inputs)?;
    let dependencies = graph::finish(&mut graph)?;
    binaries::check_libc(&graph, inputs)?;
    // With compilers for an old glibc, such a call is refused by its name. musl has no libm apart from its libc.
    if !inputs.settings.has_old_toolchain && !inputs.musl {
        unlinked::add_versions(&mut graph)?;
    }

    let file_names = naming::file_names(&graph, contents, inputs)?;
    for warning in graph::check_conflicts(&graph, &file_names)? {
        inputs.warn(warning);
    }
    let layout = Layout::new(&graph, &dependencies, &inputs.package(), &file_names);
    let tag = choose_tag(&layout, inputs)?;
    let mut outcome = Outcome::new(&graph, &dependencies, tag.name(arch));
    binaries::place(contents, &layout, inputs, &mut outcome)?;
    let staged: Vec<&str> = graph.nodes.iter().filter_map(|node| node.staged.as_deref()).collect();
    let shareable = shareable::find(&graph, &layout.paths, contents, inputs)?;
    outcome.shareable = shareable.needs;
    // Search paths lead to other distributions' libraries. Loading them here would come before their own set-up.
    Loader {
        os: Os::Linux,
        dependencies: &dependencies,
        provided: &[],
        preloads: layout.preloads(),
        linked: Vec::new(),
        library_wheel: inputs.settings.library_wheel.as_ref(),
        shareable: shareable.in_load_order,
    }
    .add(contents, &staged)?;
    Ok(outcome)
}

fn choose_tag(layout: &Layout, inputs: &BundleInputs) -> Result<tag::Tag> {
    let nodes = &layout.graph.nodes;
    let is_old = inputs.settings.has_old_toolchain;
    let demanded = inputs.settings.demand(inputs.platform, inputs.musl)?;
    // With such compilers only a library from elsewhere can be too new, and the user must know which file it is.
    let label = |(path, node): (&String, &graph::Node)| {
        if is_old && node.staged.is_none() { node.source.display().to_string() } else { path.clone() }
    };
    let labels = Vec::from_iter(layout.paths.iter().zip(nodes).map(label));
    let shipped = labels.iter().zip(nodes).map(|(label, node)| (&**label, &node.library));
    let chosen = tag::choose(shipped, demanded, &inputs.platform.arch, inputs.musl, inputs.log.observer);
    match (chosen, demanded) {
        (Err(error), Some(tag)) if is_old => {
            let fault = format!("a library is too new for {}", tag.name(&inputs.platform.arch));
            let cure = "build it with `build.third-party`, or name it in `runtime.external`; \
                in place of one of this machine, --with takes conda-forge's";
            Err(Error::step(fault).details(error.details).hint(cure))
        }
        (chosen, _) => chosen,
    }
}
