//! Finds different libraries of one name that cannot each serve the binaries that need them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Graph;
use crate::bundle::search::file_in;
use crate::bundle::sections::is_same_build;
use crate::bundle::{name, system};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::children;

const CURE: &str =
    "give one another name, link everything with one, or choose one by its path in `runtime.bundle`";

/// The refusal of two files. `reason` says why only one of them can serve.
pub fn two_libraries(library: &str, files: [String; 2], reason: &str) -> Error {
    Error::step(format!("two different libraries are called {library}"))
        .details(files)
        .detail(reason)
        .hint(CURE)
}

impl Graph<'_> {
    /// Gives the graph's warnings. `shipped` is each node's file name in the wheel.
    pub fn check_namesakes(&self, shipped: &[String]) -> Result<Vec<Error>> {
        let mut warnings = self.warnings.clone();
        for (later, node) in self.nodes.iter().enumerate() {
            let is_namesake = |earlier: &usize| {
                let other = &self.nodes[*earlier];
                (other.answers(&node.names[0]) || node.answers(&other.names[0]))
                    && [*earlier, later].iter().all(|index| self.is_wanted(*index))
                    && !is_same_build(&other.source, &node.source)
            };
            for earlier in (0..later).filter(is_namesake) {
                warnings.extend(self.check_pair([earlier, later], shipped)?);
            }
            warnings.extend(self.check_link_folders(later)?);
        }
        let staged = (0..self.nodes.len()).filter(|index| self.nodes[*index].staged.is_some());
        staged.into_iter().try_for_each(|root| self.check_routes(&[root], &mut BTreeSet::new()))?;
        Ok(warnings)
    }

    fn check_pair(&self, pair: [usize; 2], shipped: &[String]) -> Result<Option<Error>> {
        let nodes = pair.map(|index| &self.nodes[index]);
        let fault = |reason: &str| {
            two_libraries(&nodes[1].names[0], pair.map(|index| self.with_needer(index)), reason)
        };
        let is_renamed = |index: &usize| !self.nodes[*index].is_called(&shipped[*index]);
        if !pair.iter().any(is_renamed) {
            let reason =
                "both keep that name, and a process uses the first that it loads in place of the other";
            // A project may ship a variant for each processor, of which it only ever loads one.
            return match nodes.iter().all(|node| node.staged.is_some()) {
                true => Ok(Some(fault(reason).hint("if a process may need both, give one another name"))),
                false => Err(fault(reason)),
            };
        }
        let loads_both = |root: &usize| {
            let loaded = self.in_load_order([*root]);
            pair.iter().all(|index| loaded.contains(index))
        };
        Ok((0..self.nodes.len()).find(loads_both).map(|root| {
            fault(&format!(
                "both ship, but {} loads both, and takes a symbol from the first that has it",
                self.label(root)
            ))
        }))
    }

    /// A library ships once, so it must find the same files whoever loads it.
    fn check_routes(&self, route: &[usize], seen: &mut BTreeSet<usize>) -> Result<()> {
        for (needed, target) in &self.nodes[route[0]].links {
            let node = &self.nodes[*target];
            if node.staged.is_some() || self.is_one_of_a_kind(*target) {
                continue;
            }
            if let Some(other) = self.resolved(route, needed).filter(|it| it.is_certain && route.len() > 1)
                && !is_same_build(&other.file, &node.source)
                && self.search.accept(&other.file, &mut Default::default()).is_some()
                && self.declared(name::base(needed)).is_empty()
            {
                let files = [self.label(*target), other.file.display().to_string()];
                let (needer, root) = (self.label(route[0]), self.label(route[route.len() - 1]));
                let reason =
                    format!("{needer} finds the second when {root} loads it, and otherwise the first");
                return Err(two_libraries(name::base(needed), files, &reason));
            }
            if seen.insert(*target) {
                self.check_routes(&[&[*target], route].concat(), seen)?;
            }
        }
        Ok(())
    }

    /// A DLL's importer has no search path. The folders of the build's import libraries are all there is to go by.
    fn check_link_folders(&self, index: usize) -> Result<Option<Error>> {
        let node = &self.nodes[index];
        if self.system.os != Os::Windows || self.is_one_of_a_kind(index) {
            return Ok(None);
        }
        let library = &node.names[0];
        let needers = self.needers_of(index).filter(|needer| self.is_own_code(&self.nodes[*needer])).count();
        let is_rival = |file: &PathBuf| {
            file.is_file() && !file.parent().is_some_and(is_toolchain) && !is_same_build(file, &node.source)
        };
        let folders = self.search.compiler_folders.iter().filter(|_| needers > 0);
        let rival = folders.map(|folder| file_in(folder, library)).find(is_rival);
        let Some(rival) = rival.filter(|_| self.declared(library).is_empty()) else { return Ok(None) };
        let reason =
            "the build links from the folder of the second, but a process loads one DLL of each name";
        let fault = two_libraries(library, [self.with_needer(index), rival.display().to_string()], reason);
        // What the project builds or installs is most likely what it means.
        if needers > 1 && !self.is_own_code(node) { Err(fault) } else { Ok(Some(fault)) }
    }

    /// Whether it is loaded by its name. Two modules or programs of one name are not.
    fn is_wanted(&self, index: usize) -> bool {
        self.nodes[index].staged.is_none() || self.needers_of(index).next().is_some()
    }

    fn needers_of(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..self.nodes.len())
            .filter(move |needer| self.nodes[*needer].targets().any(|target| target == index))
    }

    pub fn with_needer(&self, index: usize) -> String {
        let needer =
            self.needers_of(index).next().map(|needer| format!(", needed by {}", self.label(needer)));
        self.label(index) + &needer.unwrap_or_default()
    }
}

/// A compiler's or a Python's folder is searched although nothing was linked from it.
fn is_toolchain(folder: &Path) -> bool {
    let mut names = children(folder).into_iter().map(|file| name::of(&file));
    names.any(|file| system::is_compiler_runtime(&file) || system::is_python(&file))
}
