//! The wheel's binaries and every library that they link or open, each with where it comes from.

mod namesakes;
mod opened;
mod resolve;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};

pub use self::namesakes::two_libraries;
use super::depend::{Depended, Dependency};
use super::family::{self, Family};
use super::folders::sibling_wheels;
use super::place::Folder;
use super::search::{Found, Miss, Search};
use super::sections::is_same_build;
use super::settings::{External, Settings};
use super::system::{self, System};
use super::{name, provenance};
use crate::binary::Library;
use crate::error::{Error, Result};
use crate::platform::Os;

const SEARCH_HINT: &str =
    "add its folder to `runtime.search`, or name it in `runtime.external` if users' systems provide it";

#[derive(Default)]
pub struct Node {
    pub source: PathBuf,
    pub library: Library,
    /// Its path, if the wheel already holds it.
    pub staged: Option<String>,
    /// The file names that it is asked for by. The first is its own.
    pub names: Vec<String>,
    pub family: Option<&'static Family>,
    /// It is NVIDIA's, and must ship byte for byte.
    pub verbatim: bool,
    /// Code opens it by name at run time.
    pub opened: bool,
    /// `runtime.bundle` names it.
    pub declared: bool,
    /// Its `needed` entries that ship in the wheel.
    pub links: Vec<(String, usize)>,
    pub opens: Vec<usize>,
    /// The families that it takes from NVIDIA's wheels.
    pub depends: Vec<&'static Family>,
    /// The node that first needed it.
    pub needer: Option<usize>,
    paths: OnceCell<resolve::Paths>,
}

impl Node {
    pub fn is_called(&self, library: &str) -> bool {
        self.names.iter().any(|name| name::same(name, library))
    }

    /// A staged library may have been renamed, and is still asked for by its SONAME.
    fn answers(&self, library: &str) -> bool {
        self.is_called(library) || (self.staged.is_some() && self.library.soname.as_deref() == Some(library))
    }

    /// What it links or opens in the wheel.
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|(_, target)| *target).chain(self.opens.iter().copied())
    }
}

enum Task {
    Link(usize, String),
    Parts(usize, &'static Family),
}

pub struct Graph<'a> {
    pub nodes: Vec<Node>,
    pub outside: Vec<String>,
    pub depended: Depended,
    pub search: Search,
    /// Something is declared that nothing links, so any of the wheel's binaries may open it.
    pub has_unlinked: bool,
    pub system: System<'a>,
    warnings: Vec<Error>,
    settings: &'a Settings,
    external: External,
    tasks: VecDeque<Task>,
}

impl<'a> Graph<'a> {
    pub fn new(settings: &'a Settings, search: Search, system: System<'a>) -> Result<Self> {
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

    pub fn add_staged(&mut self, path: &str, source: &Path, library: Library) -> Result<()> {
        let own_name = library.soname.as_deref().unwrap_or(name::base(path));
        let family = self.search.family(own_name).or(self.search.family(name::base(path)));
        if (family.is_some() || family::is_driver(own_name))
            && let Some(objection) =
                self.search.objection(source, &crate::system::files::real(source)?, &library)
        {
            return Err(Error::step(format!("{path} must not ship: {objection}"))
                .detail(format!("from {}", source.display()))
                .hint("leave it out with `wheel.exclude`"));
        }
        let (names, staged) = (vec![name::base(path).to_owned()], Some(path.to_owned()));
        self.push(
            Node { source: source.to_owned(), library, staged, names, family, ..Node::default() },
            true,
        );
        Ok(())
    }

    /// Follows everything that the nodes so far need.
    pub fn complete(&mut self) -> Result<()> {
        while let Some(task) = self.tasks.pop_front() {
            match task {
                Task::Link(node, needed) => self.link(node, &needed)?,
                Task::Parts(node, family) => self.add_parts(node, family)?,
            }
        }
        Ok(())
    }

    /// Follows the staged binaries and `runtime.bundle`, and gives what is left to NVIDIA's wheels.
    pub fn finish(&mut self) -> Result<Vec<Dependency>> {
        self.complete()?;
        self.settings.bundle.iter().try_for_each(|entry| self.declare(entry))?;
        self.depended.resolve(&self.search)
    }

    fn push(&mut self, mut node: Node, with_parts: bool) -> usize {
        node.verbatim = node.family.map_or_else(|| provenance::is_nvidias(&node.source), |it| !it.patchable);
        let index = self.nodes.len();
        for needed in &node.library.needed {
            self.search.cuda = self.search.cuda.or(family::cuda_major(needed));
            // The families wait until the other libraries have had their say on the CUDA version.
            match Family::of(needed) {
                Some(_) => self.tasks.push_back(Task::Link(index, needed.clone())),
                None => self.tasks.push_front(Task::Link(index, needed.clone())),
            }
        }
        self.tasks.extend(node.family.filter(|_| with_parts).map(|family| Task::Parts(index, family)));
        self.nodes.push(node);
        index
    }

    /// The node for a file that is opened by name. The wheel's own file of that name comes first.
    fn take(&mut self, found: Found, needer: Option<usize>, with_parts: bool) -> usize {
        let staged = self.nodes.iter().position(|node| node.staged.is_some() && node.is_called(&found.name));
        staged.unwrap_or_else(|| self.take_file(found, needer, with_parts))
    }

    /// The node for a file that was found. It is new unless the file is known, or there can be no second.
    fn take_file(&mut self, found: Found, needer: Option<usize>, with_parts: bool) -> usize {
        let Found { name, file, library } = found;
        let is_known = |index: &usize| {
            let node = &self.nodes[*index];
            // Nothing is patched on Windows, so there a file ships once for each of its names.
            let is_same = match self.system.os {
                Os::Windows => node.is_called(&name) && is_same_build(&node.source, &file),
                _ => node.source == file,
            };
            is_same || (node.is_called(&name) && self.is_one_of_a_kind(*index))
        };
        if let Some(index) = (0..self.nodes.len()).find(is_known) {
            let names = &mut self.nodes[index].names;
            names.extend(Some(name).filter(|name| !names.contains(name)));
            return index;
        }
        self.search.cuda = self.search.cuda.or_else(|| provenance::cuda_major(&file, &library));
        let family = self.search.family(&name);
        self.push(
            Node { source: file, library, names: vec![name], family, needer, ..Node::default() },
            with_parts,
        )
    }

    fn link(&mut self, node: usize, needed: &str) -> Result<()> {
        let file_name = name::base(needed);
        let is_outside = family::is_driver(needed) || system::is_debug_runtime(file_name);
        let target = if is_outside || self.external.has(file_name) {
            self.outside.push(file_name.to_owned());
            None
        } else if system::is_python(needed) {
            self.system.check_python(needed, &self.label(node))?;
            None
        } else if let Some(held) = self.held(node, file_name) {
            Some(self.provider(node, needed, Some(held))?)
        } else if self.is_system(file_name) {
            None
        } else if self.depended.has(file_name) && self.search.family(file_name).is_some() {
            self.add_depended(node, file_name)?;
            None
        } else {
            return self.bundle(node, needed);
        };
        self.nodes[node].links.extend(target.map(|target| (needed.to_owned(), target)));
        Ok(())
    }

    /// Links a node to a library from this machine, whoever else may provide it.
    pub fn bundle(&mut self, node: usize, needed: &str) -> Result<()> {
        let target = self.provider(node, needed, None)?;
        self.nodes[node].links.push((needed.to_owned(), target));
        Ok(())
    }

    /// The system's, unless the recipe bundles it or the project builds its own.
    fn is_system(&self, library: &str) -> bool {
        self.system.provides(library) && !self.settings.names(library) && !self.search.is_built(library)
    }

    /// The wheel's own binaries, and the libraries bundled from its build.
    pub fn is_own_code(&self, node: &Node) -> bool {
        let built = &self.search.built_folders;
        node.staged.is_some() || built.iter().any(|folder| node.source.parent() == Some(folder))
    }

    /// These nodes and all that they link, each after those that it links.
    pub fn in_load_order(&self, starts: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.nodes.len()]);
        starts.into_iter().for_each(|start| self.after_its_links(start, &mut seen, &mut order));
        order
    }

    fn after_its_links(&self, index: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[index], true) {
            self.nodes[index].links.iter().for_each(|(_, target)| self.after_its_links(*target, seen, order));
            order.push(index);
        }
    }

    /// The node that answers to a name: best by its file name, and where the needer already looks.
    fn held(&self, needer: usize, library: &str) -> Option<usize> {
        let folder = |index: usize| self.nodes[index].staged.as_deref().map(Folder::of);
        let rank = |index: &usize| {
            let distance =
                folder(needer).zip(folder(*index)).and_then(|(from, to)| Some(from.steps_to(&to)?.len()));
            let is_renamed = !name::same(&self.nodes[*index].names[0], library);
            (is_renamed, !self.is_reached(needer, *index), distance.unwrap_or(usize::MAX))
        };
        (0..self.nodes.len()).filter(|index| self.nodes[*index].answers(library)).min_by_key(rank)
    }

    /// The files of this name or SONAME that `runtime.bundle` gives by their paths.
    fn declared(&self, library: &str) -> Vec<Found> {
        let paths = self.settings.bundle.iter().filter(|entry| name::is_path(entry));
        let found = paths.filter_map(|entry| self.search.at(entry).ok()?.ok()).flatten();
        found
            .filter(|it| name::same(&it.name, library) || it.library.soname.as_deref() == Some(library))
            .collect()
    }

    /// Looks in every place where a library may be, when the loader's own rules have not settled it.
    fn find(&self, node: usize, needed: &str) -> Result<Found, Miss> {
        let file_name = name::base(needed);
        // A library without a SONAME is linked by its path.
        let mut near =
            Vec::from_iter(Path::new(needed).parent().filter(|path| path.is_absolute()).map(Path::to_owned));
        if let Some(found) = self.declared(file_name).into_iter().next() {
            return Ok(Found { name: file_name.to_owned(), ..found });
        }
        // Other software's copies of a compiler's libraries may be older than the code that was just compiled.
        if self.system.os == Os::Windows && system::is_compiler_runtime(file_name) {
            near.extend(self.search.compiler_folders.clone());
        }
        // An install path may lead to an older copy of a library that was just built.
        let built = &self.search.built_folders;
        let is_built =
            |folder: &PathBuf| crate::system::files::real(folder).is_ok_and(|it| built.contains(&it));
        let (in_tree, elsewhere) = self.near(node).into_iter().partition(is_built);
        near.extend([in_tree, built.clone(), elsewhere].concat());
        self.search.named(file_name, &near)
    }

    /// The folders where a node, and those that led to it, found their libraries when they were built.
    fn near(&self, node: usize) -> Vec<PathBuf> {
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

    fn chain(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&index| self.nodes[index].needer)
    }

    fn label(&self, node: usize) -> String {
        let node = &self.nodes[node];
        node.staged.clone().unwrap_or_else(|| node.source.display().to_string())
    }

    fn needers(&self, node: usize) -> Vec<String> {
        self.chain(node).map(|index| format!("needed by {}", self.label(index))).collect()
    }

    fn missing(&self, library: &str, node: usize, miss: Miss) -> Error {
        let error = Error::step(format!("cannot find {library}")).details(self.needers(node));
        miss.explain(error).hint(SEARCH_HINT)
    }
}
