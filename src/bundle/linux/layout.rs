//! Gives every library its place in the wheel, and works out what must change for each to find the others.

use std::collections::BTreeSet;

use super::patch::Patch;
use crate::binary::is_same_build;
use crate::bundle::depend::Dependency;
use crate::bundle::graph::{Graph, Node, two_libraries};
use crate::bundle::name;
use crate::bundle::place::{Folder, after_origin};
use crate::contents::DATA;
use crate::error::{Error, Result};

/// Where each node of a graph goes in the wheel.
pub struct Layout<'a> {
    pub graph: &'a Graph<'a>,
    dependencies: &'a [Dependency],
    /// The folder of the bundled libraries.
    pub libs: String,
    /// Each node's path in the wheel.
    pub paths: Vec<String>,
}

impl<'a> Layout<'a> {
    /// `package` is the distribution's name as the wheel's file name spells it. `names` has each node's file name.
    pub fn new(graph: &'a Graph, dependencies: &'a [Dependency], package: &str, names: &[String]) -> Self {
        let nodes = &graph.nodes;
        let links_to =
            |node: &Node, test: &dyn Fn(&Node) -> bool| node.links.iter().any(|(_, to)| test(&nodes[*to]));
        // site-packages can reach the prefix, but nothing in the prefix can spell the way back.
        let is_stuck_in_prefix = |node: &Node| {
            node.folder().is_some_and(|folder| !folder.is_in_site() && !folder.is_scripts())
                && links_to(node, &|target| target.staged.is_none())
        };
        let in_prefix = nodes.iter().any(is_stuck_in_prefix);
        let libs =
            if in_prefix { format!("{DATA}/data/lib/{package}.libs") } else { format!("{package}.libs") };
        let mut paths = Vec::new();
        for (node, file_name) in nodes.iter().zip(names) {
            let needs_site = !node.depends.is_empty()
                || !node.provided.is_empty()
                || links_to(node, &|target| target.folder().map_or(!in_prefix, |folder| folder.is_in_site()));
            paths.push(match &node.staged {
                Some(path) if needs_site && Folder::of(path).is_scripts() => {
                    format!("{package}.scripts/{}", name::base(path))
                }
                Some(path) => path.clone(),
                None => format!("{libs}/{file_name}"),
            });
        }
        Self { graph, dependencies, libs, paths }
    }

    /// Whether an earlier node is another copy of this library, and ships in its place.
    pub fn is_duplicate(&self, index: usize) -> Result<bool> {
        let Some(first) = self.paths[..index].iter().position(|path| *path == self.paths[index]) else {
            return Ok(false);
        };
        let [one, other] = [first, index].map(|index| &self.graph.nodes[index]);
        let linked = |node: &Node| BTreeSet::from_iter(node.targets().map(|target| &self.paths[target]));
        if is_same_build(&one.source, &other.source) && linked(one) == linked(other) {
            return Ok(true);
        }
        let files = [first, index].map(|index| self.graph.with_needer(index));
        Err(two_libraries(&other.names[0], files, &format!("both would be {}", self.paths[index])))
    }

    /// What must change in a node, if anything may and must.
    pub fn patch(&self, index: usize) -> Result<Option<Patch>> {
        let node = &self.graph.nodes[index];
        let path = &self.paths[index];
        if node.unpatchable {
            return Ok(None);
        }
        let here = Folder::of(path);
        let mut search_paths = node.library.search_paths.clone();
        search_paths.retain(|path| after_origin(path).is_some());
        for (target, required) in self.wanted_files(node) {
            let folder = Folder::of(&target);
            if here.reaches(&folder, &search_paths) {
                continue;
            }
            // A colon would end the search path.
            if let Some(search_path) = here.search_path_to(&folder)
                && !search_path.contains(':')
            {
                search_paths.push(search_path);
            } else if required {
                return Err(Error::step(format!("once installed, {path} has no fixed way to {target}"))
                    .hint("install both inside the Python package"));
            }
        }
        let new_name = |target: &usize| name::base(&self.paths[*target]).to_owned();
        let renames = node.links.iter().map(|(needed, target)| (needed.clone(), new_name(target)));
        let patch = Patch {
            soname: (node.staged.is_none() && new_name(&index) != node.names[0]).then(|| new_name(&index)),
            needed: renames.filter(|(old, new)| old != new).chain(self.musl_rename(node)).collect(),
            unlinked: node.unlinked.clone(),
            search_paths: (search_paths != node.library.search_paths).then_some(search_paths),
        };
        Ok((patch != Patch::default()).then_some(patch))
    }

    /// musl calls itself `libc.so`, and answers to Alpine's name too. auditwheel knows only that one.
    fn musl_rename(&self, node: &Node) -> Option<(String, String)> {
        let old = node.library.needed.iter().find(|needed| *needed == "libc.so")?;
        let processor = self.graph.search.platform.processor()?;
        Some((old.clone(), format!("libc.musl-{}.so.1", processor.alpine)))
    }

    /// A file in each folder that a node must search (true) or may want to (false).
    fn wanted_files(&self, node: &Node) -> Vec<(String, bool)> {
        let mut files: Vec<_> = node.targets().map(|target| (self.paths[target].clone(), true)).collect();
        // A static program opens nothing.
        let may_open = self.graph.is_own_code(node) && !node.library.imports.is_empty();
        if may_open && self.graph.has_unlinked {
            files.push((format!("{}/*", self.libs), false));
        }
        // It is not known yet which libraries go to the library wheel.
        if let Some(wheel) = &self.graph.settings.library_wheel {
            let movable = files.iter().filter(|(path, _)| !path.starts_with(DATA));
            let moved: Vec<_> =
                movable.map(|(path, _)| (format!("{}/{path}", wheel.folder), false)).collect();
            files.extend(moved);
        }
        for provided in &node.provided {
            files.push((provided.path.clone(), true));
            files.extend(provided.other_folders.iter().map(|folder| (format!("{folder}/*"), true)));
        }
        for dependency in self.dependencies {
            let linked = node.depends.contains(&dependency.family);
            if linked || (may_open && dependency.unlinked) {
                let main = |folder| (format!("{folder}/{}", dependency.family.main()), linked);
                files.extend(dependency.folders.iter().map(main));
            }
        }
        files
    }

    /// The files that a library which cannot be patched would not find, each after those that it links.
    pub fn preloads(&self) -> Vec<&str> {
        let mut not_found = Vec::new();
        for (node, path) in self.graph.nodes.iter().zip(&self.paths).filter(|(node, _)| node.unpatchable) {
            let is_found = |target: usize| {
                let target = &self.paths[target];
                Folder::of(path).reaches(&Folder::of(target), &node.library.search_paths)
            };
            let renamed = node.links.iter().filter(|(needed, to)| needed != name::base(&self.paths[*to]));
            not_found.extend(node.targets().filter(|target| !is_found(*target)));
            not_found.extend(renamed.map(|(_, to)| *to));
        }
        self.graph.in_load_order(not_found).into_iter().map(|index| &*self.paths[index]).collect()
    }
}
