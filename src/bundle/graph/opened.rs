//! The libraries that no linker sees: those that the recipe declares, and those that a family opens at run time.

use std::path::PathBuf;

use super::link::add_depended;
use super::model::Graph;
use crate::bundle::family::Family;
use crate::bundle::name;
use crate::bundle::search::{Found, Miss};
use crate::error::{Error, Result};
use crate::platform::Os;

/// Adds the libraries of an entry of `runtime.bundle`.
pub fn declare(graph: &mut Graph, entry: &str) -> Result<()> {
    let found = match Family::named(entry) {
        Some(family) if with_stem(graph, family.main()).is_some() => return Ok(()),
        Some(family) => {
            // The search starts where the families that are already known came from.
            let members = (0..graph.nodes.len()).filter(|&index| graph.nodes[index].family.is_some());
            let near = Vec::from_iter(members.flat_map(|index| graph.near(index)));
            let main = |family: &Family| newest(graph, family.main(), &near);
            let fallback = || main(Family::named(family.fallback.as_deref()?)?).ok();
            vec![main(family).or_else(|miss| fallback().ok_or_else(|| miss.of_declared(entry)))?]
        }
        None => match graph.nodes.iter().position(|node| node.is_called(entry)) {
            Some(known) => {
                open_unless_linked(graph, known);
                return Ok(());
            }
            None => graph.search.declared(entry)?,
        },
    };
    for found in found {
        if !graph.external.has(&found.name) {
            let count = graph.nodes.len();
            let node = graph.take(found, None, true);
            open_unless_linked(graph, node);
            graph.has_unlinked |= node == count;
        }
    }
    Ok(())
}

/// A declared library keeps its name, unless it came as a dependency of the wheel's own binaries.
fn open_unless_linked(graph: &mut Graph, node: usize) {
    let is_unlinked = graph.chain(node).all(|index| graph.nodes[index].staged.is_none());
    graph.nodes[node].opened |= is_unlinked;
    graph.nodes[node].declared = true;
}

fn with_stem(graph: &Graph, stem: &str) -> Option<usize> {
    graph.nodes.iter().position(|node| name::has_stem(&node.names[0], stem))
}

fn newest(graph: &Graph, stem: &str, near: &[PathBuf]) -> Result<Found, Miss> {
    let mut found = graph.search.matching(&|name| name::has_stem(name, stem) && name != stem, near)?;
    Ok(found.remove(found.len() - 1))
}

/// Adds what a family's library opens. Parts come only from its own folder: another release's would not fit.
pub fn add_parts(graph: &mut Graph, node: usize, family: &'static Family) -> Result<()> {
    let member = &graph.nodes[node];
    let own_name = member.library.soname.clone().unwrap_or_else(|| member.names[0].clone());
    let major = name::major(&own_name);
    let original = if member.staged.is_some() { graph.search.named(&own_name, &[]).ok() } else { None };
    let original = original.filter(|found| found.library == member.library).map(|found| found.file);
    let home = original.unwrap_or_else(|| member.source.clone()).with_file_name("");
    let is_part =
        |file: &str| family.parts.iter().any(|part| name::has_stem(file, part)) && name::major(file) == major;
    let mut miss = Miss::default();
    let is_wanted = |file: &str| is_part(file) && !graph.settings.is_for_other_gpu(file);
    for found in graph.search.in_folder(&home, &is_wanted, &mut miss) {
        if graph.external.has(&found.name) {
            graph.outside.push(found.name);
        } else {
            graph.take(found, Some(node), false);
        }
    }
    for part in 0..graph.nodes.len() {
        if part != node && graph.nodes[part].names.iter().any(|name| is_part(name)) {
            open(graph, node, part);
        }
    }
    for stem in family.required_parts(major) {
        let part = file_name(graph, stem, major);
        if with_stem(graph, stem).is_none() && !graph.external.has(&part) {
            let error = Error::step(format!("cannot find {part}, which {own_name} opens at run time"));
            let error = miss.explain(error.details(graph.needers(node)));
            let hint = "install the whole library, or name the part in `runtime.external` to do without it";
            return Err(error.detail(format!("looked in {}", home.display())).hint(hint));
        }
    }
    let is_too_old = major.is_some_and(|major| major < family.opens_since);
    if !is_too_old {
        for stem in &family.opens {
            add_opened(graph, node, stem)?;
        }
    }
    Ok(())
}

fn add_opened(graph: &mut Graph, node: usize, stem: &str) -> Result<()> {
    let major = Family::of(stem).zip(graph.search.cuda).and_then(|(family, cuda)| family.majors.get(&cuda));
    let library = file_name(graph, stem, major.copied());
    if let Some(target) = with_stem(graph, stem) {
        open(graph, node, target);
    } else if graph.external.has(&library) {
        graph.outside.push(library);
    } else if graph.depended.has(&library) {
        add_depended(graph, node, &library)?;
    } else {
        let found =
            newest(graph, stem, &graph.near(node)).map_err(|miss| graph.missing(&library, node, miss))?;
        if graph.external.has(&found.name) {
            graph.outside.push(found.name);
        } else {
            let target = graph.take(found, Some(node), true);
            open(graph, node, target);
        }
    }
    Ok(())
}

fn open(graph: &mut Graph, node: usize, target: usize) {
    if node != target {
        graph.nodes[node].opens.push(target);
        graph.nodes[target].opened = true;
    }
}

/// What a library is called on the target.
fn file_name(graph: &Graph, stem: &str, major: Option<u32>) -> String {
    if graph.system.os == Os::Windows
        && let Some(family) = Family::of(stem)
    {
        return family.dll(stem, major);
    }
    match major {
        Some(major) => format!("{stem}.so.{major}"),
        None => format!("{stem}.so"),
    }
}
