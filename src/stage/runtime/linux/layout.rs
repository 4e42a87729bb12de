//! Gives every library its place in the wheel, and works out what must change for each to find the others.

use std::path::PathBuf;

use super::patch::Patch;
use crate::contents::DATA;
use crate::error::{Error, Result};
use crate::stage::runtime::depend::Dependency;
use crate::stage::runtime::graph::{Graph, Node};
use crate::stage::runtime::name;
use crate::stage::runtime::place::{Folder, after_origin};
use crate::stamp::file_digest;

pub struct Layout<'a> {
    graph: &'a Graph<'a>,
    dependencies: &'a [Dependency],
    /// The folder of the bundled libraries.
    pub libs: String,
    /// Each node's path in the wheel.
    pub paths: Vec<String>,
}

impl<'a> Layout<'a> {
    /// `package` is the distribution's name as the wheel's file name spells it.
    pub fn new(
        graph: &'a Graph,
        dependencies: &'a [Dependency],
        package: &str,
        own_folders: &[PathBuf],
    ) -> Result<Self> {
        let nodes = &graph.nodes;
        let folder = |node: &Node| node.staged.as_deref().map(Folder::of);
        let links_to =
            |node: &Node, test: &dyn Fn(&Node) -> bool| node.links.iter().any(|(_, to)| test(&nodes[*to]));
        // site-packages can reach the prefix, but nothing in the prefix can spell the way back.
        let is_stuck_in_prefix = |node: &Node| {
            folder(node).is_some_and(|folder| !folder.is_in_site() && !folder.is_scripts())
                && links_to(node, &|target| target.staged.is_none())
        };
        let in_prefix = nodes.iter().any(is_stuck_in_prefix);
        let libs =
            if in_prefix { format!("{DATA}/data/lib/{package}.libs") } else { format!("{package}.libs") };
        let own_folders: Vec<PathBuf> = own_folders.iter().flat_map(crate::files::real).collect();
        let mut paths = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let needs_site = !node.depends.is_empty()
                || links_to(node, &|target| folder(target).map_or(!in_prefix, |folder| folder.is_in_site()));
            paths.push(match &node.staged {
                Some(path) if needs_site && Folder::of(path).is_scripts() => {
                    format!("{package}.scripts/{}", name::base(path))
                }
                Some(path) => path.clone(),
                None => format!("{libs}/{}", bundled_name(nodes, index, &own_folders)?),
            });
        }
        Ok(Self { graph, dependencies, libs, paths })
    }

    /// What must change in a node, if anything may and must.
    pub fn patch(&self, index: usize) -> Result<Option<Patch>> {
        let (node, path) = (&self.graph.nodes[index], &self.paths[index]);
        if node.verbatim {
            return Ok(None);
        }
        let here = Folder::of(path);
        let mut search_paths = node.library.search_paths.clone();
        search_paths.retain(|path| after_origin(path).is_some());
        for (target, required) in self.wanted_files(node) {
            let folder = Folder::of(&target);
            match here.search_path_to(&folder) {
                _ if here.reaches(&folder, &search_paths) => {}
                Some(search_path) if !search_path.contains(':') => search_paths.push(search_path),
                _ if required => {
                    return Err(Error::step(format!("once installed, {path} has no fixed way to {target}"))
                        .hint("install both inside the Python package"));
                }
                _ => {}
            }
        }
        let new_name = |target: &usize| name::base(&self.paths[*target]).to_owned();
        let renames = node.links.iter().map(|(needed, target)| (needed.clone(), new_name(target)));
        let patch = Patch {
            soname: (node.staged.is_none() && new_name(&index) != node.names[0]).then(|| new_name(&index)),
            needed: renames.filter(|(old, new)| old != new).collect(),
            search_paths: (search_paths != node.library.search_paths).then_some(search_paths),
        };
        Ok((patch != Patch::default()).then_some(patch))
    }

    /// A file in each folder that a node must search (true) or may want to (false).
    fn wanted_files(&self, node: &Node) -> Vec<(String, bool)> {
        let mut files: Vec<_> = node.targets().map(|target| (self.paths[target].clone(), true)).collect();
        // A static program opens nothing.
        let may_open = self.graph.is_own_code(node) && !node.library.imports.is_empty();
        if may_open && self.graph.has_unlinked {
            files.push((format!("{}/*", self.libs), false));
        }
        for dependency in self.dependencies {
            let linked = node.depends.contains(&dependency.family);
            if linked || (may_open && dependency.unlinked) {
                files.push((format!("{}/{}", dependency.folder, dependency.family.main()), linked));
            }
        }
        files
    }

    /// The files that a library which cannot be patched would not find, each after those that it links.
    pub fn preloads(&self) -> Vec<&str> {
        let mut lost = Vec::new();
        for (node, path) in self.graph.nodes.iter().zip(&self.paths).filter(|(node, _)| node.verbatim) {
            let is_found = |target: usize| {
                let target = &self.paths[target];
                Folder::of(path).reaches(&Folder::of(target), &node.library.search_paths)
            };
            let renamed = node.links.iter().filter(|(needed, to)| needed != name::base(&self.paths[*to]));
            lost.extend(node.targets().filter(|target| !is_found(*target)).chain(renamed.map(|(_, to)| *to)));
        }
        self.graph.in_load_order(lost).into_iter().map(|index| &*self.paths[index]).collect()
    }
}

/// A hash in the name keeps two wheels' copies of a library apart, but everyone who asks must be told of it.
fn bundled_name(nodes: &[Node], index: usize, own_folders: &[PathBuf]) -> Result<String> {
    let node = &nodes[index];
    let keeps_name = node.family.is_some()
        || node.verbatim
        || node.opened
        || own_folders.iter().any(|folder| node.source.starts_with(folder))
        || nodes.iter().any(|needer| needer.verbatim && needer.targets().any(|target| target == index));
    if keeps_name {
        return Ok(node.names[0].clone());
    }
    let (stem, suffix) = name::split(&node.names[0]);
    Ok(format!("{stem}-{}{suffix}", &file_digest(&node.source)?[..8]))
}
