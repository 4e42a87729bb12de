//! Takes the wheel's binaries into the graph, and puts them back, patched, with their libraries.

use super::layout::Layout;
use crate::binary::{self, Library};
use crate::bundle::graph::Graph;
use crate::bundle::inputs::BundleInputs;
use crate::bundle::outcome::{Outcome, library_entry};
use crate::bundle::{loader, name};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::platform::Platform;

/// Binaries for another machine or C library are data: firmware, GPU code, or samples for tests.
pub fn add_to_graph(graph: &mut Graph, contents: &Contents, inputs: &BundleInputs) -> Result<()> {
    let platform = inputs.platform;
    let mut foreign = Vec::new();
    for (path, file, mut libraries) in inputs.binaries(contents)? {
        let library = libraries.remove(0);
        if library.architecture == platform.arch && !library.is_for_other_libc(inputs.musl) {
            graph.add_staged(path, file, library)?;
        } else {
            foreign.push((path, file, library));
        }
    }
    for (path, file, library) in foreign {
        let is_wrong = if binary::modules(file)?.is_empty() {
            // The build has most likely called this machine's own compiler.
            graph.nodes.is_empty() && platform.is_foreign() && library.architecture == Platform::host().arch
        } else {
            graph.nodes.is_empty() || would_be_imported(path, &library, inputs)
        };
        if is_wrong {
            return Err(Error::step(format!(
                "{path} cannot be loaded by this Python on {}",
                platform.name()
            ))
            .detail(format!("it is built for {}", other_system(&library, inputs)))
            .hint("check the compiler that `CC`, `CXX` or the toolchain file names"));
        }
    }
    Ok(())
}

/// Whether the target's Python would take a module for its own, going by its name.
fn would_be_imported(path: &str, module: &Library, inputs: &BundleInputs) -> bool {
    if module.architecture != inputs.platform.arch {
        return path.contains(&format!("-{}-linux-", inputs.platform.multiarch_processor()));
    }
    // Before 3.11, modules for musl have glibc's suffix too. So only musl's suffix tells the two apart.
    inputs.musl || !path.contains("-linux-musl")
}

/// Refuses to bundle a library for the other C library, such as this machine's own in a wheel for musl.
pub fn check_libc(graph: &Graph, inputs: &BundleInputs) -> Result<()> {
    let Some(index) = graph.nodes.iter().position(|node| node.library.is_for_other_libc(inputs.musl)) else {
        return Ok(());
    };
    let node = &graph.nodes[index];
    let system = other_system(&node.library, inputs);
    Err(Error::step(format!("{} is built for {system}, so this wheel cannot load it", node.names[0]))
        .detail(graph.with_needer(index))
        .hint("build the library with the project's compilers, as `build.third-party` does"))
}

/// What a binary is for, where that differs from the target.
fn other_system<'a>(library: &'a Library, inputs: &BundleInputs) -> &'a str {
    if library.architecture != inputs.platform.arch {
        &library.architecture
    } else if inputs.musl {
        "glibc"
    } else {
        "musl"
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
