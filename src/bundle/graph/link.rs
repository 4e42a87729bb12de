//! Decides what serves each library that a binary links: the system, another distribution, or a node.

use std::path::{Path, PathBuf};

use super::model::Graph;
use super::resolve::{in_system, resolved, route};
use crate::binary::is_same_build;
use crate::bundle::family::{self, Family};
use crate::bundle::provided::Provided;
use crate::bundle::search::{Found, Miss};
use crate::bundle::{microsoft, name, provenance, system};
use crate::error::{Error, Result};
use crate::platform::Os;

/// Follows one of a node's `needed` entries.
pub fn link(graph: &mut Graph, node: usize, needed: &str) -> Result<()> {
    let file_name = name::base(needed);
    let is_outside = family::is_driver(needed) || system::is_debug_runtime(file_name);
    if is_outside || graph.external.has(file_name) {
        graph.outside.push(file_name.to_owned());
    } else if let Some(cure) = system::cure_for_unshippable(file_name)
        && !graph.settings.names(file_name)
    {
        let error = Error::step(format!("Microsoft does not allow {file_name} to be shipped"));
        return Err(error.details(graph.needers(node)).hint(cure));
    } else if system::is_python(needed) && may_unlink_python(graph, node) {
        graph.nodes[node].unlinked.push(needed.to_owned());
    } else if system::is_python(needed) {
        graph.system.check_python(needed, &graph.label(node))?;
    } else if let Some(held) = held(graph, node, file_name) {
        bundle(graph, node, needed, Some(held))?;
    } else if is_left_to_system(graph, file_name) {
        // There is nothing to ship.
    } else if graph.depended.has(file_name) && graph.search.family(file_name).is_some() {
        add_depended(graph, node, file_name)?;
    } else if let Some(provided) = from_other_distribution(graph, node, needed) {
        graph.nodes[node].provided.push(provided);
    } else {
        bundle(graph, node, needed, None)?;
    }
    Ok(())
}

/// Whether a node's link to libpython may be taken out. The interpreter that loads a library has Python's symbols
/// itself, but a program has no such interpreter.
fn may_unlink_python(graph: &Graph, node: usize) -> bool {
    let is_in_program = graph.chain(node).any(|index| graph.nodes[index].library.is_program);
    graph.settings.unlinks_python && graph.system.os == Os::Linux && !is_in_program
}

/// Links a node to a library that ships in the wheel. `held` is the best node of that name so far.
pub fn bundle(graph: &mut Graph, node: usize, needed: &str, held: Option<usize>) -> Result<()> {
    let target = provider(graph, node, needed, held)?;
    graph.nodes[node].links.push((needed.to_owned(), target));
    Ok(())
}

/// The node that is to serve one of a node's `needed` entries.
fn provider(graph: &mut Graph, node: usize, needed: &str, held: Option<usize>) -> Result<usize> {
    let library = name::base(needed);
    let route = route(graph, node);
    let mut resolved = resolved(graph, &route, needed);
    // A path in `runtime.bundle` settles the choice.
    let declared = graph.declared(library);
    let is_declared = |file: &Path| declared.iter().any(|found| is_same_build(&found.file, file));
    if !declared.is_empty() && resolved.as_ref().is_some_and(|resolved| !is_declared(&resolved.file)) {
        resolved = None;
    }
    let staged = held.filter(|held| graph.nodes[*held].staged.is_some());
    let is_settled = |held: &usize| graph.is_singleton(*held) || graph.is_reached(node, *held);
    let settled = held.filter(is_settled);
    if resolved.is_none() && declared.is_empty() && staged.is_some() && settled.is_none() {
        resolved = in_system(graph, &route, library);
    }
    let accepted =
        resolved.as_ref().and_then(|resolved| graph.search.accept(&resolved.file, &mut Miss::default()));
    let expected = accepted.as_ref().map(|found| found.file.clone());
    let certain = if resolved.is_some_and(|resolved| resolved.is_certain) { accepted } else { None };

    let target = match (settled, certain, staged) {
        (Some(held), ..) | (None, None, Some(held)) => held,
        (None, Some(found), _) => {
            let is_copy = |index: &usize| {
                let other = &graph.nodes[*index];
                other.staged.is_some() && other.answers(library) && is_same_build(&other.source, &found.file)
            };
            match held.into_iter().chain(0..graph.nodes.len()).find(is_copy) {
                Some(copy) => return Ok(copy),
                None => graph.take_file(found, Some(node), true),
            }
        }
        (None, None, None) => match (find(graph, node, needed), held) {
            (Ok(found), _) => graph.take_file(found, Some(node), true),
            (Err(_), Some(held)) => held,
            (Err(miss), None) => return Err(graph.missing(library, node, miss)),
        },
    };
    if let Some(expected) = expected
        && !graph.system.is_runtime(library)
        && !is_same_build(&expected, &graph.nodes[target].source)
    {
        let warning = Error::step(format!("{} gets another {library} than it finds here", graph.label(node)));
        let files = [format!("it finds {}", expected.display()), format!("it gets {}", graph.label(target))];
        let hint = "if it needs the first, give one of the two another name";
        graph.warnings.push(warning.details(files).hint(hint));
    }
    Ok(target)
}

/// The library as a distribution that the wheel depends on installs it.
///
/// `None` if the node was linked with another file of that name, or if the recipe bundles it.
fn from_other_distribution(graph: &Graph, node: usize, needed: &str) -> Option<Provided> {
    let library = name::base(needed);
    let settings = graph.settings;
    if settings.asks_for(library) || graph.search.is_built(library) || needed != library {
        return None;
    }
    let named = |wanted: &str| settings.provided.iter().find(|provided| name::same(provided.name(), wanted));
    // A process holds one copy of each of NVIDIA's libraries, whichever toolkit it was linked with.
    if let Some(wheel) = graph.search.family(library).and_then(|family| family.wheel.as_ref()) {
        if let Some(provided) = named(library) {
            return Some(provided.clone());
        }
        let cuda = family::cuda_major(library).or(graph.search.cuda)?;
        let distribution = settings.required.get(&wheel.distribution(cuda))?.clone();
        let path = format!("{}/{library}", wheel.folder(cuda, &graph.search.platform));
        let other_folders = wheel.other_folders(cuda, &graph.search.platform);
        return Some(Provided {
            path,
            other_folders,
            distribution,
            is_declared: true,
            ..Provided::default()
        });
    }
    let provided = named(library)?;
    let route = route(graph, node);
    // torch has a libgomp, as the system has. Only what links torch too should take that one.
    let links_its_others = graph.nodes[node].library.needed.iter().any(|other| {
        other != needed && named(other).is_some_and(|other| other.distribution == provided.distribution)
    });
    let is_theirs = match resolved(graph, &route, needed) {
        Some(found) => is_same_build(&found.file, &provided.file),
        None => links_its_others || in_system(graph, &route, library).is_none(),
    };
    is_theirs.then(|| provided.clone())
}

/// A library of the system still ships if the recipe bundles it, or if the project builds its own.
fn is_left_to_system(graph: &Graph, library: &str) -> bool {
    graph.system.provides(library) && !graph.settings.names(library) && !graph.search.is_built(library)
}

/// Notes that a node takes a library from NVIDIA's wheels.
pub fn add_depended(graph: &mut Graph, node: usize, library: &str) -> Result<()> {
    if let Some(cuda) = graph.search.cuda.filter(|cuda| family::is_for_other_cuda(library, *cuda)) {
        return Err(Error::step(format!("{library} is not a library of CUDA {cuda}"))
            .details(graph.needers(node))
            .hint("link everything against one toolkit"));
    }
    let found = graph.search.named(library, &graph.near(node)).ok();
    let built_for = found.as_ref().and_then(|found| provenance::cuda_major(&found.file, &found.library));
    graph.search.cuda = graph.search.cuda.or(built_for);
    graph.nodes[node].depends.extend(Family::of(library));
    graph.depended.record(library, found.map(|found| found.file));
    Ok(())
}

/// The node that answers to a name: best by its file name, and where the needer already looks.
fn held(graph: &Graph, needer: usize, library: &str) -> Option<usize> {
    let rank = |index: &usize| {
        let folders = graph.nodes[needer].folder().zip(graph.nodes[*index].folder());
        let distance = folders.and_then(|(from, to)| Some(from.steps_to(&to)?.len()));
        let is_renamed = !name::same(&graph.nodes[*index].names[0], library);
        (is_renamed, !graph.is_reached(needer, *index), distance.unwrap_or(usize::MAX))
    };
    (0..graph.nodes.len()).filter(|index| graph.nodes[*index].answers(library)).min_by_key(rank)
}

/// Looks in every place where a library may be, when the loader's own rules have not settled it.
fn find(graph: &Graph, node: usize, needed: &str) -> Result<Found, Miss> {
    let file_name = name::base(needed);
    // A library without a SONAME is linked by its path.
    let mut near =
        Vec::from_iter(Path::new(needed).parent().filter(|path| path.is_absolute()).map(Path::to_owned));
    if let Some(found) = graph.declared(file_name).into_iter().next() {
        return Ok(Found { name: file_name.to_owned(), ..found });
    }
    // Other software's copies of a compiler's libraries may be older than the code that was just compiled.
    if graph.system.os == Os::Windows && system::is_compiler_runtime(file_name) {
        near.extend(graph.search.compiler_folders.clone());
    }
    // An install path may lead to an older copy of a library that was just built.
    let is_built = |folder: &PathBuf| graph.search.is_built_folder(folder);
    let (in_tree, elsewhere) = graph.near(node).into_iter().partition(is_built);
    near.extend([in_tree, graph.search.built_folders.clone(), elsewhere].concat());
    if microsoft::is_runtime(file_name) {
        // Microsoft's own DLLs are left out: the linker of one says nothing of the version of another.
        let users = graph.nodes.iter().filter(|node| !microsoft::is_runtime(&node.names[0]));
        let linkers = Vec::from_iter(users.filter_map(|node| node.library.linker));
        return graph.search.microsofts_runtime(file_name, &near, &linkers);
    }
    graph.search.named(file_name, &near)
}
