//! Decides which file a binary means by a library's name. Two binaries may mean two files.

use std::path::{Path, PathBuf};

use super::Graph;
use crate::bundle::folders::{search_folders, system_folders};
use crate::bundle::place::Folder;
use crate::bundle::search::{Miss, file_in};
use crate::bundle::sections::{has_runpath, is_same_build};
use crate::bundle::{name, system};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::real;

/// A binary's search paths, as folders of this machine.
pub struct Paths {
    /// Those that it had in the build tree, and lost in the install. They lead to what it was linked with.
    linked: Vec<PathBuf>,
    /// Those and the rest, in the loader's order.
    pub all: Vec<PathBuf>,
    is_runpath: bool,
}

/// Where the loader would find a library on this machine.
pub struct Resolved {
    pub file: PathBuf,
    /// False if it may be an older copy of a library that was just built.
    pub is_certain: bool,
}

impl Graph<'_> {
    /// The node that is to serve one of a node's `needed` entries. `held` is the best that has that name so far.
    pub(super) fn provider(&mut self, node: usize, needed: &str, held: Option<usize>) -> Result<usize> {
        let library = name::base(needed);
        let route = self.route(node);
        let mut resolved = self.resolved(&route, needed);
        // A path in `runtime.bundle` settles the choice.
        let declared = self.declared(library);
        resolved.take_if(|it| {
            !declared.is_empty() && !declared.iter().any(|found| is_same_build(&found.file, &it.file))
        });
        let staged = held.filter(|held| self.nodes[*held].staged.is_some());
        let is_settled = |held: &usize| self.is_one_of_a_kind(*held) || self.is_reached(node, *held);
        let settled = held.filter(is_settled);
        if resolved.is_none() && declared.is_empty() && staged.is_some() && settled.is_none() {
            resolved = self.in_system(&route, library);
        }
        let accept =
            |it: &Resolved| Some((self.search.accept(&it.file, &mut Miss::default())?, it.is_certain));
        let resolved = resolved.as_ref().and_then(accept);
        let expected = resolved.as_ref().map(|(found, _)| found.file.clone());

        let target = match (settled, resolved.filter(|(_, is_certain)| *is_certain), staged) {
            (Some(held), ..) | (None, None, Some(held)) => held,
            (None, Some((found, _)), _) => {
                let is_copy = |index: &usize| {
                    let other = &self.nodes[*index];
                    other.staged.is_some()
                        && other.answers(library)
                        && is_same_build(&other.source, &found.file)
                };
                match held.into_iter().chain(0..self.nodes.len()).find(is_copy) {
                    Some(copy) => return Ok(copy),
                    None => self.take_file(found, Some(node), true),
                }
            }
            (None, None, None) => match (self.find(node, needed), held) {
                (Ok(found), _) => self.take_file(found, Some(node), true),
                (Err(_), Some(held)) => held,
                (Err(miss), None) => return Err(self.missing(library, node, miss)),
            },
        };
        let is_runtime = self.system.provides(library) || system::is_compiler_runtime(library);
        if let Some(expected) =
            expected.filter(|it| !is_runtime && !is_same_build(it, &self.nodes[target].source))
        {
            let warning =
                Error::step(format!("{} gets another {library} than it finds here", self.label(node)));
            self.warnings.push(
                (warning.detail(format!("it finds {}", expected.display())))
                    .detail(format!("it gets {}", self.label(target)))
                    .hint("if it needs the first, give one of the two another name"),
            );
        }
        Ok(target)
    }

    /// Whether a process can hold only one library of this node's name: NVIDIA's, a family's or the system's.
    pub(super) fn is_one_of_a_kind(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let is_runtime =
            |library: &String| self.system.provides(library) || system::is_compiler_runtime(library);
        node.verbatim || node.family.is_some() || node.names.iter().any(is_runtime)
    }

    /// Whether one staged file finds another once they are installed, with no help.
    pub(super) fn is_reached(&self, needer: usize, target: usize) -> bool {
        let [from, to] = [needer, target].map(|index| self.nodes[index].staged.as_deref().map(Folder::of));
        from.zip(to).is_some_and(|(from, to)| match self.system.os {
            Os::Windows => from == to,
            _ => from.reaches(&to, &self.nodes[needer].library.search_paths),
        })
    }

    /// A node, and those that load it, nearest first.
    fn route(&self, node: usize) -> Vec<usize> {
        let mut route = Vec::from_iter(self.chain(node));
        loop {
            let last = &self.nodes[*route.last().expect("it holds the node")];
            let loads_last = |index: &usize| {
                let other = &self.nodes[*index];
                other.staged.is_some()
                    && !route.contains(index)
                    && other.library.needed.iter().any(|it| last.answers(it))
            };
            match (0..self.nodes.len()).find(loads_last) {
                Some(loader) => route.push(loader),
                None => return route,
            }
        }
    }

    /// What the first node of a route finds through its own search paths, or through those of its loaders.
    pub(super) fn resolved(&self, route: &[usize], needed: &str) -> Option<Resolved> {
        let (node, library) = (&self.nodes[route[0]], name::base(needed));
        let certain = |file: PathBuf| file.is_file().then_some(Resolved { file, is_certain: true });
        if self.system.os == Os::Windows {
            let is_brought_along = !self.is_own_code(node) && !system::is_compiler_runtime(library);
            return certain(file_in(node.source.parent().filter(|_| is_brought_along)?, library));
        }
        // A library without a SONAME is linked by its path.
        if Path::new(needed).is_absolute() {
            return certain(needed.into());
        }
        // A loader that links the library itself has loaded it by then.
        let serves = |index: &&usize| {
            self.nodes[**index].library.needed.iter().any(|other| other == needed)
                || !(self.paths(route[0]).is_runpath || self.paths(**index).is_runpath)
        };
        route.iter().filter(serves).find_map(|index| self.on_paths(*index, library))
    }

    fn on_paths(&self, index: usize, library: &str) -> Option<Resolved> {
        let Paths { linked, all, .. } = self.paths(index);
        let folder = all.iter().find(|folder| folder.join(library).is_file())?;
        let holds_built = |folder: &PathBuf| {
            real(folder).is_ok_and(|it| self.search.built_folders.contains(&it))
                && folder.join(library).exists()
        };
        // An install path may lead to an older copy. But if others have a path to the new one, this one has no use for it.
        let is_certain = !self.is_own_code(&self.nodes[index])
            || !self.search.is_built(library)
            || holds_built(folder)
            || linked.contains(folder)
            || (!all.iter().any(holds_built) && self.search.built_paths().iter().any(holds_built));
        Some(Resolved { file: folder.join(library), is_certain })
    }

    /// The system's library of that name. The project's own code may well have been linked with the wheel's.
    fn in_system(&self, route: &[usize], library: &str) -> Option<Resolved> {
        let folders =
            system_folders(&self.search.platform).into_iter().filter(|_| self.system.os == Os::Linux);
        let file = folders.map(|folder| folder.join(library)).find(|file| file.is_file())?;
        let is_own_need = |index: &usize| {
            let node = &self.nodes[*index];
            self.is_own_code(node) && node.library.needed.iter().any(|needed| needed == library)
        };
        Some(Resolved { file, is_certain: !route.iter().any(is_own_need) })
    }

    pub(super) fn paths(&self, index: usize) -> &Paths {
        let node = &self.nodes[index];
        node.paths.get_or_init(|| {
            let own = search_folders(&node.source, &node.library);
            let twin = node.staged.as_ref().and_then(|_| self.search.before_install(&node.source));
            let in_tree = twin.map_or(Vec::new(), |(file, library)| search_folders(file, library));
            // A built file that only shares its name tells less than its own paths.
            let Some((twin, _)) = twin.filter(|(twin, _)| is_same_build(twin, &node.source)) else {
                return Paths {
                    linked: Vec::new(),
                    all: [own, in_tree].concat(),
                    is_runpath: has_runpath(&node.source),
                };
            };
            let linked = in_tree.iter().filter(|folder| !own.contains(folder)).cloned().collect();
            Paths { linked, all: [in_tree, own].concat(), is_runpath: has_runpath(twin) }
        })
    }
}
