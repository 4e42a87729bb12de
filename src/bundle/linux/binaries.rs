//! Takes the wheel's binaries into the graph, and puts them back, patched, with their libraries.

use super::layout::Layout;
use super::tag;
use crate::binary;
use crate::bundle::graph::Graph;
use crate::bundle::inputs::BundleInputs;
use crate::bundle::outcome::{Outcome, library_entry};
use crate::bundle::{loader, name};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};

/// Binaries for another machine or C library are data: firmware, GPU code, or samples for tests.
pub fn add_to_graph(graph: &mut Graph, contents: &Contents, inputs: &BundleInputs) -> Result<()> {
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

/// Puts each binary at its path, patched where it must be.
pub fn place(
    contents: &mut Contents,
    layout: &Layout,
    inputs: &BundleInputs,
    outcome: &mut Outcome,
) -> Result<()> {
    let mut patchelf = None;
    for (index, (node, path)) in layout.graph.nodes.iter().zip(&layout.paths).enumerate() {
        if layout.is_duplicate(index)? {
            continue;
        }
        let mut entry = match node.staged.as_deref().and_then(|staged| contents.remove(staged)) {
            Some(entry) => entry,
            None => library_entry(&node.source)?,
        };
        let copy = inputs.scratch.join(format!("{index}-{}", name::base(path)));
        if let Some(patch) = layout.patch(index)? {
            let patchelf = match &patchelf {
                Some(known) => known,
                None => patchelf.insert((inputs.patchelf)()?),
            };
            inputs.writable_copy(&node.source, &copy)?;
            patch.apply(&node.source, &copy, patchelf, inputs.log)?;
            entry.source = Source::File(copy.clone());
        }
        if node.library.has_executable_stack
            && !node.unpatchable
            && let Some(bytes) = binary::without_executable_stack(entry.path().unwrap_or(&node.source))?
        {
            inputs.writable_copy(&node.source, &copy)?;
            fs_err::write(&copy, bytes)?;
            entry.source = Source::File(copy);
        }
        match &node.staged {
            Some(staged) if staged == path => {}
            Some(_) => {
                entry.executable = true;
                loader::add_launcher(contents, path)?;
            }
            None => outcome.record(contents, node, path, &layout.libs, inputs.settings)?,
        }
        contents.insert(path, entry)?;
    }
    Ok(())
}
