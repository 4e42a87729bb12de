//! The names of bundled libraries. A hash in a name keeps apart the copies of two wheels, or two files in one wheel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use regex::bytes::RegexSet;
use regex::escape;

use super::family::Family;
use super::graph::{Graph, Node};
use super::inputs::{BundleInputs, SDK};
use super::name;
use super::python_source::without_comments;
use crate::binary::{constants_matching, is_same_build, renamable_imports};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::real;
use crate::system::limits::LARGE_FILE;
use crate::system::process::check_interrupt;
use crate::system::stamp::{digest, file_digest};

/// Each node's file name in the wheel.
pub fn file_names(graph: &Graph, contents: &Contents, inputs: &BundleInputs) -> Result<Vec<String>> {
    let nodes = &graph.nodes;
    let renamed = renamed(graph, contents, inputs)?;
    let mut digests = BTreeMap::new();
    for &index in &renamed {
        check_interrupt()?;
        // Two copies of one build, of which one may be stripped, get one name.
        let node = &nodes[index];
        let mut copies = renamed.iter().map(|other| &nodes[*other]).filter(|it| it.names[0] == node.names[0]);
        let first = copies.find(|other| is_same_build(&other.source, &node.source)).unwrap_or(node);
        digests.insert(index, file_digest(&first.source)?);
    }
    let file_name = |index: usize| {
        let Some(own) = digests.get(&index) else { return nodes[index].names[0].clone() };
        // A patched copy names what it links, so one file that links two others is two libraries.
        let identity =
            |part: usize| digests.get(&part).or(nodes[part].staged.as_ref()).unwrap_or(&nodes[part].names[0]);
        let parts = Vec::from_iter(graph.in_load_order([index]).into_iter().map(|part| &**identity(part)));
        let hash = if parts.len() == 1 { own.clone() } else { digest(parts.join("\n")) };
        let own_name = &nodes[index].names[0];
        let extension = own_name.rfind('.').filter(|_| name::is_dll(own_name));
        let (stem, suffix) = extension.map_or(name::split(own_name), |dot| own_name.split_at(dot));
        format!("{stem}-{}{suffix}", &hash[..8])
    };
    Ok((0..nodes.len()).map(file_name).collect())
}

/// The libraries whose every user can be told of a new name.
fn renamed(graph: &Graph, contents: &Contents, inputs: &BundleInputs) -> Result<Vec<usize>> {
    let nodes = &graph.nodes;
    let own_folders: Vec<PathBuf> = inputs.own_folders.iter().flat_map(real).collect();
    let is_own = |index: usize| own_folders.iter().any(|folder| nodes[index].source.starts_with(folder));
    let is_windows = inputs.platform.os == Os::Windows;
    // The DLLs that a binary must go on asking for by their own names.
    let fixed = |node: &Node| {
        let renamable =
            if is_windows && !node.unpatchable { renamable_imports(&node.source) } else { Vec::new() };
        let links = node.links.iter().filter(|(needed, _)| is_windows && !renamable.contains(needed));
        Vec::from_iter(links.map(|(_, target)| *target))
    };
    let fixed = BTreeSet::from_iter(nodes.iter().flat_map(fixed));
    let keeps_name = |index: usize| {
        let node = &nodes[index];
        // A C++ user links the libraries of an SDK by their own names.
        inputs.distribution == SDK
            || node.staged.is_some()
            || Family::of(&node.names[0]).is_some()
            || node.unpatchable
            || node.opened
            || fixed.contains(&index)
            // Python has loaded its own by then.
            || node.names[0].to_lowercase().starts_with("vcruntime")
            || (node.declared && is_own(index))
            || nodes.iter().any(|needer| needer.unpatchable && needer.targets().any(|target| target == index))
    };
    let candidates = Vec::from_iter((0..nodes.len()).filter(|index| !keeps_name(*index)));
    let pattern = |index: &usize| {
        let globs = nodes[*index].names.iter().map(|it| format!(r"{}\.so\.?\*", escape(name::split(it).0)));
        // Code that knows the folder may put a name together.
        let folder = is_own(*index).then(|| escape(&format!("{}.libs", inputs.package())));
        // Windows takes a name in any case, and in UTF-16.
        let spelt = |it: &String| {
            if is_windows {
                format!("(?i:{})", Vec::from_iter(it.chars().map(|c| escape(&c.to_string()))).join(r"\x00?"))
            } else {
                escape(it)
            }
        };
        Vec::from_iter(nodes[*index].names.iter().map(spelt).chain(globs).chain(folder)).join("|")
    };
    let named = named_in_code(graph, contents, &candidates, candidates.iter().map(pattern))?;
    Ok(candidates.into_iter().filter(|index| !named.contains(index)).collect())
}

/// The candidates whose pattern is in Python code or among a binary's constants, as it is for `ctypes` or `dlopen`.
fn named_in_code(
    graph: &Graph,
    contents: &Contents,
    candidates: &[usize],
    patterns: impl Iterator<Item = String> + Clone,
) -> Result<BTreeSet<usize>> {
    if candidates.is_empty() {
        return Ok(BTreeSet::new());
    }
    let mut named = BTreeSet::from_iter(
        named_in_python(contents, patterns.clone())?.into_iter().map(|at| candidates[at]),
    );
    let patterns = compile(patterns)?;
    // What NVIDIA's libraries open is in the families' table.
    for (holder, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.unpatchable) {
        check_interrupt()?;
        let found = constants_matching(&node.source, &patterns).into_iter().map(|at| candidates[at]);
        named.extend(found.filter(|library| is_reason_to_keep(graph, holder, *library)));
    }
    Ok(named)
}

/// Whether a library must keep its name because the binary `holder` has that name among its constants.
///
/// The project's own code decides for itself. Another project's library may need to open one of its kin. But it has
/// what it links already, and the system's libraries are for the system to give it, as they are outside a wheel.
fn is_reason_to_keep(graph: &Graph, holder: usize, library: usize) -> bool {
    let named = &graph.nodes[library];
    // Libraries put their own names in messages.
    if graph.nodes[holder].is_called(&named.names[0]) {
        return false;
    }
    if graph.is_own_code(&graph.nodes[holder]) {
        return true;
    }
    let is_linked = graph.in_load_order([holder]).contains(&library);
    let is_systems =
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|it| named.source.starts_with(it));
    !is_linked && !is_systems
}

/// The places, among the patterns, of those that the wheel's Python code has outside its comments.
pub fn named_in_python(
    contents: &Contents,
    patterns: impl Iterator<Item = String>,
) -> Result<BTreeSet<usize>> {
    let patterns = compile(patterns)?;
    let mut named = BTreeSet::new();
    for (_, entry) in contents.iter().filter(|(path, _)| path.ends_with(".py")) {
        check_interrupt()?;
        let text = match &entry.source {
            Source::File(file) => &LARGE_FILE.read(file).unwrap_or_default(),
            Source::Bytes(bytes) => bytes,
        };
        // Few files have such a name, and only those need their tokens read.
        if patterns.is_match(text) {
            named.extend(patterns.matches(&without_comments(text)));
        }
    }
    Ok(named)
}

fn compile(patterns: impl Iterator<Item = String>) -> Result<RegexSet> {
    RegexSet::new(patterns).map_err(|error| Error::step(error.to_string()))
}
