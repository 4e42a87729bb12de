//! Linux: libraries are bundled and found through patched search paths, and the tag follows from symbol versions.

mod layout;
mod naming;
mod patch;
pub mod tag;

use self::layout::Layout;
use super::graph::Graph;
use super::loader::{self, Loader};
use super::{BundleInputs, Outcome, library_entry, name};
use crate::binary;
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::platform::Os;

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let arch = &inputs.platform.arch;
    let demanded = inputs.settings.demand(inputs.platform, inputs.musl)?;
    let mut graph = inputs.graph()?;
    add_binaries(&mut graph, contents, inputs)?;
    let dependencies = graph.finish()?;

    let file_names = naming::file_names(&graph, contents, inputs)?;
    graph.check_namesakes(&file_names)?.iter().for_each(|warning| inputs.log.observer.warn(warning));
    let layout = Layout::new(&graph, &dependencies, &inputs.package(), &file_names);
    let binaries: Vec<_> =
        layout.paths.iter().zip(&graph.nodes).map(|(path, it)| (&**path, &it.library)).collect();
    let tag = tag::choose(&binaries, demanded, arch, inputs.musl, inputs.log.observer)?;
    let mut outcome = Outcome::new(&graph, &dependencies, tag.name(arch));
    place_binaries(contents, &graph, &layout, inputs, &mut outcome)?;
    let staged: Vec<&str> = graph.nodes.iter().filter_map(|node| node.staged.as_deref()).collect();
    Loader { os: Os::Linux, dependencies: &dependencies, preloads: layout.preloads(), linked: Vec::new() }
        .add(contents, &staged)?;
    Ok(outcome)
}

/// Binaries for another machine or C library are data: firmware, GPU code, or samples for tests.
fn add_binaries(graph: &mut Graph, contents: &Contents, inputs: &BundleInputs) -> Result<()> {
    let is_other_libc = |needed: &String| {
        needed.starts_with("libc.")
            && !tag::is_system_library(needed, inputs.musl)
            && tag::is_system_library(needed, !inputs.musl)
    };
    let mut foreign_modules = Vec::new();
    for (path, file, mut libraries) in inputs.binaries(contents)? {
        let library = libraries.remove(0);
        if library.architecture == inputs.platform.arch && !library.needed.iter().any(is_other_libc) {
            graph.add_staged(path, file, library)?;
        } else if !binary::modules(file)?.is_empty() {
            foreign_modules.push((path, library.architecture));
        }
    }
    let is_misnamed = |path: &str, arch: &str| {
        arch != inputs.platform.arch && path.contains(&format!("-{}-linux-", inputs.platform.arch))
    };
    match foreign_modules.iter().find(|(path, arch)| graph.nodes.is_empty() || is_misnamed(path, arch)) {
        Some((path, arch)) => {
            Err(Error::step(format!("{path} cannot be loaded by this Python on {}", inputs.platform.name()))
                .detail(format!("it is built for {arch}, or for another C library"))
                .hint("check the compiler that `CC`, `CXX` or the toolchain file names"))
        }
        _ => Ok(()),
    }
}

fn place_binaries(
    contents: &mut Contents,
    graph: &Graph,
    layout: &Layout,
    inputs: &BundleInputs,
    outcome: &mut Outcome,
) -> Result<()> {
    let mut patchelf = None;
    for (index, (node, path)) in graph.nodes.iter().zip(&layout.paths).enumerate() {
        if layout.is_duplicate(index)? {
            continue;
        }
        let mut entry = match node.staged.as_deref().and_then(|staged| contents.remove(staged)) {
            Some(entry) => entry,
            None => library_entry(&node.source)?,
        };
        if let Some(patch) = layout.patch(index)? {
            let patchelf = match &patchelf {
                Some(known) => known,
                None => patchelf.insert((inputs.patchelf)()?),
            };
            fs_err::create_dir_all(inputs.scratch)?;
            let copy = inputs.scratch.join(format!("{index}-{}", name::base(path)));
            patch.apply(&node.source, &copy, patchelf, inputs.log)?;
            entry.source = Source::File(copy);
        }
        match &node.staged {
            Some(staged) if staged == path => {}
            Some(_) => {
                entry.executable = true;
                loader::add_launcher(contents, path)?;
            }
            None => outcome.record(contents, node, path, &layout.libs)?,
        }
        contents.insert(path, entry)?;
    }
    Ok(())
}
