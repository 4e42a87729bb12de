//! The wheel's binaries and every library that they link or open, each with where it comes from.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::depend::Depended;
use super::family::{self, Family};
use super::place::{Folder, after_origin};
use super::search::{Found, Miss, Search, sibling_wheels};
use super::settings::{self, External, Settings};
use super::{name, provenance, tag};
use crate::binary::Library;
use crate::error::{Error, Result};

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
    /// Its `needed` entries that ship in the wheel.
    pub links: Vec<(String, usize)>,
    pub opens: Vec<usize>,
    /// The families that it takes from NVIDIA's wheels.
    pub depends: Vec<&'static Family>,
    /// The node that first needed it.
    needer: Option<usize>,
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
    settings: &'a Settings,
    external: External,
    musl: bool,
    tasks: VecDeque<Task>,
}

impl<'a> Graph<'a> {
    pub fn new(settings: &'a Settings, search: Search, musl: bool) -> Result<Self> {
        let external = External::new(&settings.external)?;
        Ok(Self {
            nodes: Vec::new(),
            outside: Vec::new(),
            depended: Depended::new(settings, &external),
            search,
            has_unlinked: false,
            settings,
            external,
            musl,
            tasks: VecDeque::new(),
        })
    }

    pub fn add_staged(&mut self, path: &str, source: &Path, library: Library) -> Result<()> {
        let own_name = library.soname.as_deref().unwrap_or(name::base(path));
        let family = self.search.family(own_name).or(self.search.family(name::base(path)));
        if (family.is_some() || family::is_driver(own_name))
            && let Some(objection) = self.search.objection(source, &source.canonicalize()?, &library)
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
                Task::Parts(node, family) => {
                    self.add_parts(node, family)?;
                    family.opens.iter().try_for_each(|stem| self.add_opened(node, stem))?;
                }
            }
        }
        Ok(())
    }

    /// Adds an entry of `runtime.bundle`, and all that it needs.
    pub fn declare(&mut self, entry: &str) -> Result<()> {
        let found = match Family::named(entry) {
            Some(family) if self.with_stem(family.main()).is_some() => return Ok(()),
            Some(family) => self.newest(family.main(), &self.family_folders()).or_else(|miss| {
                let fallback = family.fallback.as_deref().and_then(Family::named);
                fallback.and_then(|other| self.newest(other.main(), &self.family_folders()).ok()).ok_or(miss)
            }),
            None if entry.contains('/') => self.search.at(entry)?,
            None if self.nodes.iter().any(|node| node.names.iter().any(|name| name == entry)) => {
                return Ok(());
            }
            None => {
                let glob = settings::glob(entry)?;
                self.search.matching(&|name| glob.is_match(name), &[])
            }
        };
        let error = Error::step(format!("cannot find {entry}, which `runtime.bundle` names"));
        let hint = "install it, and add its folder to `runtime.search`";
        for found in found.map_err(|miss| miss.explain(error).hint(hint))? {
            if !self.external.has(&found.name) {
                let count = self.nodes.len();
                let node = self.take(found, None, true);
                self.nodes[node].opened |= node == count;
                self.has_unlinked |= node == count;
            }
        }
        self.complete()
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

    /// The node for a file that was found, which is new unless the file or its name is known.
    fn take(&mut self, found: Found, needer: Option<usize>, with_parts: bool) -> usize {
        let Found { name, file, library } = found;
        let is_known = |node: &Node| node.source == file || node.names.contains(&name);
        if let Some(index) = self.nodes.iter().position(is_known) {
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
        let target = if family::is_driver(needed) || self.external.has(file_name) {
            self.outside.push(file_name.to_owned());
            None
        } else if file_name.starts_with("libpython2") || file_name.starts_with("libpython3") {
            return Err(Error::step(format!("{} is linked to {file_name}", self.label(node)))
                .detail("many Pythons have no such library, and the others already provide its symbols")
                .hint(
                    "link `Python::Module` or `pybind11::module`, not `Python::Python` or `PYTHON_LIBRARIES`",
                ));
        } else if let Some(held) = self.held(node, file_name) {
            Some(held)
        } else if self.is_system(file_name) {
            None
        } else if self.depended.has(file_name) && self.search.family(file_name).is_some() {
            self.add_depended(node, file_name)?;
            None
        } else {
            let found = self.find(node, needed).map_err(|miss| self.missing(file_name, node, miss))?;
            Some(self.take(found, Some(node), true))
        };
        self.nodes[node].links.extend(target.map(|target| (needed.to_owned(), target)));
        Ok(())
    }

    /// The system's, unless the recipe bundles it or the project builds its own.
    fn is_system(&self, library: &str) -> bool {
        tag::is_system_library(library, self.musl)
            && !self.settings.bundle.iter().any(|entry| name::base(entry) == library)
            && !self.search.built_folders.iter().any(|folder| folder.join(library).exists())
    }

    /// The node that answers to a name: best by its file name, and where the needer already looks.
    fn held(&self, needer: usize, library: &str) -> Option<usize> {
        let needer = &self.nodes[needer];
        let by_soname =
            |node: &Node| node.staged.is_some() && node.library.soname.as_deref() == Some(library);
        let rank = |node: &Node| {
            let folders =
                needer.staged.as_deref().map(Folder::of).zip(node.staged.as_deref().map(Folder::of));
            let reached =
                folders.as_ref().is_some_and(|(from, to)| from.reaches(to, &needer.library.search_paths));
            let distance = folders.as_ref().and_then(|(from, to)| Some(from.steps_to(to)?.len()));
            (node.names[0] != library, !reached, distance.unwrap_or(usize::MAX))
        };
        let answers = |node: &Node| node.names.iter().any(|name| name == library) || by_soname(node);
        (0..self.nodes.len())
            .filter(|&index| answers(&self.nodes[index]))
            .min_by_key(|&index| rank(&self.nodes[index]))
    }

    fn find(&self, node: usize, needed: &str) -> Result<Found, Miss> {
        let file_name = name::base(needed);
        // A library without a SONAME is linked by its path.
        let mut near =
            Vec::from_iter(Path::new(needed).parent().filter(|path| path.is_absolute()).map(Path::to_owned));
        let declared = self.settings.bundle.iter().filter(|entry| entry.contains('/'));
        let declared = declared.filter_map(|entry| self.search.at(entry).ok()?.ok()).flatten();
        let answers =
            |found: &Found| found.name == file_name || found.library.soname.as_deref() == Some(file_name);
        if let Some(found) = { declared }.find(answers) {
            return Ok(Found { name: file_name.to_owned(), ..found });
        }
        near.extend(self.near(node));
        self.search.named(file_name, &near)
    }

    /// The folders where a node, and those that led to it, found their libraries when they were built.
    fn near(&self, node: usize) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for node in self.chain(node).map(|index| &self.nodes[index]) {
            folders.extend(search_folders(&node.source, &node.library));
            if node.staged.is_some() {
                // CMake's install removes the search paths; the file in the build tree still has them.
                for twin in self.search.built_folders.iter().map(|folder| folder.join(name::of(&node.source)))
                {
                    folders.extend(
                        Library::read(&twin).into_iter().flatten().flat_map(|it| search_folders(&twin, &it)),
                    );
                }
            } else {
                folders.extend(node.source.parent().map(Path::to_owned));
                folders.extend(node.source.parent().into_iter().flat_map(sibling_wheels));
            }
        }
        folders
    }

    /// Where the families that are already known came from.
    fn family_folders(&self) -> Vec<PathBuf> {
        let members = (0..self.nodes.len()).filter(|&index| self.nodes[index].family.is_some());
        members.flat_map(|index| self.near(index)).collect()
    }

    fn with_stem(&self, stem: &str) -> Option<usize> {
        self.nodes.iter().position(|node| name::matches(stem, name::stem(&node.names[0])))
    }

    fn newest(&self, stem: &str, near: &[PathBuf]) -> Result<Vec<Found>, Miss> {
        let mut found = self.search.matching(&|name| name::stem(name) == stem && name != stem, near)?;
        Ok(found.split_off(found.len() - 1))
    }

    /// Parts come only from their member's own folder: those of another release would not fit.
    fn add_parts(&mut self, node: usize, family: &'static Family) -> Result<()> {
        let member = &self.nodes[node];
        let own_name = member.library.soname.clone().unwrap_or_else(|| member.names[0].clone());
        let major = name::major(&own_name);
        let original = member.staged.as_ref().and_then(|_| self.search.named(&own_name, &[]).ok());
        let original = original.filter(|found| found.library == member.library).map(|found| found.file);
        let home = original.unwrap_or_else(|| member.source.clone()).with_file_name("");
        let is_part =
            |file: &str| name::matches_any(&family.parts, name::stem(file)) && name::major(file) == major;
        let mut miss = Miss::default();
        for found in self.search.in_folder(&home, &is_part, &mut miss) {
            if self.external.has(&found.name) {
                self.outside.push(found.name);
            } else {
                self.take(found, Some(node), false);
            }
        }
        for part in 0..self.nodes.len() {
            if part != node && self.nodes[part].names.iter().any(|name| is_part(name)) {
                self.open(node, part);
            }
        }
        for stem in family.required_parts(major) {
            let part = format!("{stem}.so.{}", major.unwrap_or_default());
            if self.with_stem(stem).is_none() && !self.external.has(&part) {
                let error = Error::step(format!("cannot find {part}, which {own_name} opens at run time"));
                return Err(miss
                    .explain(error.details(self.needers(node)))
                    .detail(format!("looked in {}", home.display()))
                    .hint(
                        "install the whole library, or name the part in `runtime.external` to do without it",
                    ));
            }
        }
        Ok(())
    }

    fn add_opened(&mut self, node: usize, stem: &str) -> Result<()> {
        let major =
            Family::of(stem).zip(self.search.cuda).and_then(|(family, cuda)| family.majors.get(&cuda));
        let library = major.map_or(format!("{stem}.so"), |major| format!("{stem}.so.{major}"));
        if let Some(target) = self.with_stem(stem) {
            self.open(node, target);
        } else if self.external.has(&library) {
            self.outside.push(library);
        } else if self.depended.has(&library) {
            self.add_depended(node, &library)?;
        } else {
            for found in
                self.newest(stem, &self.near(node)).map_err(|miss| self.missing(&library, node, miss))?
            {
                if self.external.has(&found.name) {
                    self.outside.push(found.name);
                } else {
                    let target = self.take(found, Some(node), true);
                    self.open(node, target);
                }
            }
        }
        Ok(())
    }

    fn open(&mut self, node: usize, target: usize) {
        if node != target {
            self.nodes[node].opens.push(target);
            self.nodes[target].opened = true;
        }
    }

    fn add_depended(&mut self, node: usize, library: &str) -> Result<()> {
        if let Some(cuda) = self.search.cuda.filter(|cuda| family::is_for_other_cuda(library, *cuda)) {
            return Err(Error::step(format!("{library} is not a library of CUDA {cuda}"))
                .details(self.needers(node))
                .hint("link everything against one toolkit"));
        }
        let found = self.search.named(library, &self.near(node)).ok();
        let built_for = found.as_ref().and_then(|found| provenance::cuda_major(&found.file, &found.library));
        self.search.cuda = self.search.cuda.or(built_for);
        self.nodes[node].depends.extend(Family::of(library));
        self.depended.record(library, found.map(|found| found.file));
        Ok(())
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

/// A binary's search paths, as folders of this machine.
fn search_folders(file: &Path, library: &Library) -> Vec<PathBuf> {
    let folder = |path: &String| match after_origin(path) {
        Some(rest) => file.with_file_name(rest.trim_start_matches('/')).canonicalize().ok(),
        None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
    };
    library.search_paths.iter().filter_map(folder).collect()
}
