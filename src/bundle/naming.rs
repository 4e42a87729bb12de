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
        let mut copies =
            renamed.iter().map(|other| &nodes[*other]).filter(|other| other.names[0] == node.names[0]);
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
        with_hash(&nodes[index].names[0], &hash[..8])
    };
    Ok((0..nodes.len()).map(file_name).collect())
}

/// Such as `libfoo-1a2b3c4d.so.1`, or `foo-1a2b3c4d.dll`.
fn with_hash(file_name: &str, hash: &str) -> String {
    let (stem, suffix) = match file_name.rfind('.') {
        Some(dot) if name::is_dll(file_name) => file_name.split_at(dot),
        _ => name::split(file_name),
    };
    format!("{stem}-{hash}{suffix}")
}

/// The libraries whose every user can be told of a new name.
fn renamed(graph: &Graph, contents: &Contents, inputs: &BundleInputs) -> Result<Vec<usize>> {
    let nodes = &graph.nodes;
    let own_folders: Vec<PathBuf> = inputs.own_folders.iter().flat_map(real).collect();
    let is_own = |index: usize| own_folders.iter().any(|folder| nodes[index].source.starts_with(folder));
    let is_windows = inputs.platform.os == Os::Windows;
    let fixed = if is_windows { fixed_imports(nodes) } else { BTreeSet::new() };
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
        let names = &nodes[*index].names;
        let mut choices = Vec::from_iter(names.iter().map(|name| name_pattern(name, is_windows)));
        choices.extend(names.iter().map(|name| format!(r"{}\.so\.?\*", escape(name::split(name).0))));
        // Code that knows the folder may put a name together.
        if is_own(*index) {
            choices.push(escape(&format!("{}.libs", inputs.package())));
        }
        choices.join("|")
    };
    let named = named_in_code(graph, contents, &candidates, candidates.iter().map(pattern))?;
    Ok(candidates.into_iter().filter(|index| !named.contains(index)).collect())
}

/// The DLLs that some binary must go on asking for by their own names.
fn fixed_imports(nodes: &[Node]) -> BTreeSet<usize> {
    let mut fixed = BTreeSet::new();
    for node in nodes {
        let renamable = if node.unpatchable { Vec::new() } else { renamable_imports(&node.source) };
        let links = node.links.iter().filter(|(needed, _)| !renamable.contains(needed));
        fixed.extend(links.map(|(_, target)| *target));
    }
    fixed
}

/// A regular expression for a library's name in code. Windows takes a name in any case, and in UTF-16.
fn name_pattern(name: &str, is_windows: bool) -> String {
    if !is_windows {
        return escape(name);
    }
    let letters = Vec::from_iter(name.chars().map(|letter| escape(&letter.to_string())));
    format!("(?i:{})", letters.join(r"\x00?"))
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
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| named.source.starts_with(folder));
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
