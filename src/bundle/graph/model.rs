//! The nodes found so far, and the questions that can be asked of them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::node::{Node, Paths};
use crate::binary::{Library, is_same_build};
use crate::bundle::depend::Depended;
use crate::bundle::external::External;
use crate::bundle::family::{self, Family};
use crate::bundle::folders::{search_folders, sibling_wheels};
use crate::bundle::search::{Found, Miss, Search};
use crate::bundle::settings::LibrarySettings;
use crate::bundle::system::System;
use crate::bundle::{microsoft, name, provenance};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::real;

const SEARCH_HINT: &str =
    "add its folder to `runtime.search`, or name it in `runtime.external` if users' systems provide it";
const RUNTIME_HINT: &str =
    "install the newest Visual C++ Redistributable, or give the DLL's path in `runtime.bundle`";

/// What is still to be followed for a node: a library that it links, or the parts that its family opens.
pub enum Task {
    Link(usize, String),
    Parts(usize, &'static Family),
}

/// The wheel's binaries and the libraries that they need, with the means to find more.
pub struct Graph<'a> {
    pub nodes: Vec<Node>,
    /// The libraries that are left out on purpose.
    pub outside: Vec<String>,
    pub depended: Depended,
    pub search: Search,
    /// Something is declared that nothing links, so any of the wheel's binaries may open it.
    pub has_unlinked: bool,
    pub system: System<'a>,
    pub(super) warnings: Vec<Error>,
    pub settings: &'a LibrarySettings,
    pub(super) external: External,
    pub(super) tasks: VecDeque<Task>,
}

impl<'a> Graph<'a> {
    pub fn new(settings: &'a LibrarySettings, search: Search, system: System<'a>) -> Result<Self> {
        let external = External::new(&settings.external)?;
        Ok(Self {
            nodes: Vec::new(),
            outside: Vec::new(),
            depended: Depended::new(settings, &external),
            search,
            has_unlinked: false,
            warnings: Vec::new(),
            settings,
            external,
            system,
            tasks: VecDeque::new(),
        })
    }

    /// Adds a binary that the wheel already holds at `path`.
    pub fn add_staged(&mut self, path: &str, source: &Path, library: Library) -> Result<()> {
        let own_name = library.soname.as_deref().unwrap_or(name::base(path));
        let family = self.search.family(own_name).or(self.search.family(name::base(path)));
        if (family.is_some() || family::is_driver(own_name))
            && let Some(objection) = self.search.objection(source, &real(source)?, &library)
        {
            return Err(Error::step(format!("{path} must not ship: {objection}"))
                .detail(format!("from {}", source.display()))
                .hint("leave it out with `wheel.exclude`"));
        }
        let names = vec![name::base(path).to_owned()];
        let staged = Some(path.to_owned());
        let source = source.to_owned();
        self.push(Node { source, library, staged, names, family, ..Node::default() }, true);
        Ok(())
    }

    fn push(&mut self, mut node: Node, with_parts: bool) -> usize {
        node.unpatchable = match node.family {
            Some(family) => !family.patchable,
            None => provenance::is_nvidias(&node.source),
        };
        let index = self.nodes.len();
        for needed in &node.library.needed {
            self.search.cuda = self.search.cuda.or(family::cuda_major(needed));
            // The families go last, since the other libraries may tell the CUDA version.
            match Family::of(needed) {
                Some(_) => self.tasks.push_back(Task::Link(index, needed.clone())),
                None => self.tasks.push_front(Task::Link(index, needed.clone())),
            }
        }
        if with_parts && let Some(family) = node.family {
            self.tasks.push_back(Task::Parts(index, family));
        }
        self.nodes.push(node);
        index
    }

    /// The node for a file that is opened by name. The wheel's own file of that name comes first.
    pub(super) fn take(&mut self, found: Found, needer: Option<usize>, with_parts: bool) -> usize {
        let staged = self.nodes.iter().position(|node| node.staged.is_some() && node.is_called(&found.name));
        staged.unwrap_or_else(|| self.take_file(found, needer, with_parts))
    }

    /// The node for a file that was found. It is new unless the file is known, or there can be no second.
    pub(super) fn take_file(&mut self, found: Found, needer: Option<usize>, with_parts: bool) -> usize {
        let Found { name, file, library } = found;
        let is_known = |index: &usize| {
            let node = &self.nodes[*index];
            // A DLL may have to keep its name, so there a file ships once for each of its names.
            let is_same = match self.system.os {
                Os::Windows => node.is_called(&name) && is_same_build(&node.source, &file),
                _ => node.source == file,
            };
            is_same || (node.is_called(&name) && self.is_singleton(*index))
        };
        if let Some(index) = (0..self.nodes.len()).find(is_known) {
            let names = &mut self.nodes[index].names;
            if !names.contains(&name) {
                names.push(name);
            }
            return index;
        }
        self.search.cuda = self.search.cuda.or_else(|| provenance::cuda_major(&file, &library));
        let family = self.search.family(&name);
        let names = vec![name];
        self.push(Node { source: file, library, names, family, needer, ..Node::default() }, with_parts)
    }

    /// The wheel's own binaries, and the libraries bundled from its build.
    pub fn is_own_code(&self, node: &Node) -> bool {
        node.staged.is_some() || self.search.is_in_built_folder(&node.source)
    }

    /// These nodes and all that they link, each after those that it links.
    pub fn in_load_order(&self, starts: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = vec![false; self.nodes.len()];
        for start in starts {
            self.after_its_links(start, &mut seen, &mut order);
        }
        order
    }

    fn after_its_links(&self, index: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if seen[index] {
            return;
        }
        seen[index] = true;
        for (_, target) in &self.nodes[index].links {
            self.after_its_links(*target, seen, order);
        }
        order.push(index);
    }

    /// The files of this name or SONAME that `runtime.bundle` gives by their paths.
    pub(super) fn declared(&self, library: &str) -> Vec<Found> {
        let paths = self.settings.bundle.iter().filter(|entry| name::is_path(entry));
        let found = paths.filter_map(|entry| self.search.declared(entry).ok()).flatten();
        found
            .filter(|found| {
                name::same(&found.name, library) || found.library.soname.as_deref() == Some(library)
            })
            .collect()
    }

    /// The folders where a node, and those that led to it, found their libraries when they were built.
    pub(super) fn near(&self, node: usize) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for index in self.chain(node) {
            let node = &self.nodes[index];
            folders.extend(self.paths(index).all.iter().cloned());
            if node.staged.is_none() {
                folders.extend(node.source.parent().map(Path::to_owned));
                folders.extend(node.source.parent().into_iter().flat_map(sibling_wheels));
            }
        }
        folders
    }

    /// A node, the node that first needed it, and so on.
    pub(super) fn chain(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&index| self.nodes[index].needer)
    }

    /// What messages call a node.
    pub(super) fn label(&self, node: usize) -> String {
        let node = &self.nodes[node];
        node.staged.clone().unwrap_or_else(|| node.source.display().to_string())
    }

    pub(super) fn needers(&self, node: usize) -> Vec<String> {
        self.chain(node).map(|index| format!("needed by {}", self.label(index))).collect()
    }

    pub(super) fn missing(&self, library: &str, node: usize, miss: Miss) -> Error {
        let error = Error::step(format!("cannot find {library}")).details(self.needers(node));
        let hint = if microsoft::is_runtime(library) { RUNTIME_HINT } else { SEARCH_HINT };
        miss.explain(error).hint(hint)
    }

    /// Whether a process can hold only one library of this node's name: NVIDIA's, a family's or the system's.
    pub(super) fn is_singleton(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        node.unpatchable
            || node.family.is_some()
            || node.names.iter().any(|name| self.system.is_runtime(name))
    }

    /// Whether one staged file finds another once they are installed, with no help.
    pub(super) fn is_reached(&self, needer: usize, target: usize) -> bool {
        let Some(from) = self.nodes[needer].folder() else { return false };
        let Some(to) = self.nodes[target].folder() else { return false };
        match self.system.os {
            Os::Windows => from == to,
            _ => from.reaches(&to, &self.nodes[needer].library.search_paths),
        }
    }

    /// The folders that a node's search paths lead to, with those that it had before the install.
    pub(super) fn paths(&self, index: usize) -> &Paths {
        let node = &self.nodes[index];
        node.paths.get_or_init(|| {
            let own = search_folders(&node.source, &node.library);
            let built = if node.staged.is_some() { self.search.before_install(&node.source) } else { None };
            let in_tree = built.map_or(Vec::new(), |(file, library)| search_folders(file, library));
            // A built file that only shares its name tells less than its own paths.
            let Some((_, built)) = built.filter(|(file, _)| is_same_build(file, &node.source)) else {
                let is_runpath = node.library.has_runpath;
                return Paths { linked: Vec::new(), all: [own, in_tree].concat(), is_runpath };
            };
            let linked = in_tree.iter().filter(|folder| !own.contains(folder)).cloned().collect();
            Paths { linked, all: [in_tree, own].concat(), is_runpath: built.has_runpath }
        })
    }

    /// The nodes that link or open this one.
    pub(super) fn needers_of(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..self.nodes.len())
            .filter(move |needer| self.nodes[*needer].targets().any(|target| target == index))
    }

    /// A node's label, and that of one node that needs it.
    pub fn with_needer(&self, index: usize) -> String {
        let needer =
            self.needers_of(index).next().map(|needer| format!(", needed by {}", self.label(needer)));
        self.label(index) + &needer.unwrap_or_default()
    }
}
