//! The libraries that no linker sees: those that the recipe declares, and those that a family opens at run time.

use std::path::PathBuf;

use super::Graph;
use crate::bundle::family::{self, Family};
use crate::bundle::search::{Found, Miss};
use crate::bundle::{name, provenance};
use crate::error::{Error, Result};
use crate::platform::Os;

impl Graph<'_> {
    /// Adds an entry of `runtime.bundle`, and all that it needs.
    pub fn declare(&mut self, entry: &str) -> Result<()> {
        let found = match Family::named(entry) {
            Some(family) if self.with_stem(family.main()).is_some() => return Ok(()),
            Some(family) => self.newest(family.main(), &self.family_folders()).or_else(|miss| {
                let fallback = family.fallback.as_deref().and_then(Family::named);
                fallback.and_then(|other| self.newest(other.main(), &self.family_folders()).ok()).ok_or(miss)
            }),
            None => match self.nodes.iter().position(|node| node.is_called(entry)) {
                Some(known) => {
                    self.open_unless_linked(known);
                    return Ok(());
                }
                None => self.search.declared(entry)?,
            },
        };
        for found in found.map_err(|miss| miss.of_declared(entry))? {
            if !self.external.has(&found.name) {
                let count = self.nodes.len();
                let node = self.take(found, None, true);
                self.open_unless_linked(node);
                self.has_unlinked |= node == count;
            }
        }
        self.complete()
    }

    /// A declared library keeps its name, unless it came as a dependency of the wheel's own binaries.
    fn open_unless_linked(&mut self, node: usize) {
        let is_unlinked = self.chain(node).all(|index| self.nodes[index].staged.is_none());
        self.nodes[node].opened |= is_unlinked;
        self.nodes[node].declared = true;
    }

    /// Where the families that are already known came from.
    fn family_folders(&self) -> Vec<PathBuf> {
        let members = (0..self.nodes.len()).filter(|&index| self.nodes[index].family.is_some());
        members.flat_map(|index| self.near(index)).collect()
    }

    fn with_stem(&self, stem: &str) -> Option<usize> {
        self.nodes.iter().position(|node| name::has_stem(&node.names[0], stem))
    }

    fn newest(&self, stem: &str, near: &[PathBuf]) -> Result<Vec<Found>, Miss> {
        let mut found = self.search.matching(&|name| name::has_stem(name, stem) && name != stem, near)?;
        Ok(found.split_off(found.len() - 1))
    }

    /// Parts come only from their member's own folder: those of another release would not fit.
    pub(super) fn add_parts(&mut self, node: usize, family: &'static Family) -> Result<()> {
        let member = &self.nodes[node];
        let own_name = member.library.soname.clone().unwrap_or_else(|| member.names[0].clone());
        let major = name::major(&own_name);
        let original = member.staged.as_ref().and_then(|_| self.search.named(&own_name, &[]).ok());
        let original = original.filter(|found| found.library == member.library).map(|found| found.file);
        let home = original.unwrap_or_else(|| member.source.clone()).with_file_name("");
        let is_part = |file: &str| {
            family.parts.iter().any(|part| name::has_stem(file, part)) && name::major(file) == major
        };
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
            let part = self.file_name(stem, major);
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
        let is_too_old = major.is_some_and(|major| major < family.opens_since);
        family.opens.iter().filter(|_| !is_too_old).try_for_each(|stem| self.add_opened(node, stem))
    }

    fn add_opened(&mut self, node: usize, stem: &str) -> Result<()> {
        let major =
            Family::of(stem).zip(self.search.cuda).and_then(|(family, cuda)| family.majors.get(&cuda));
        let library = self.file_name(stem, major.copied());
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

    pub(super) fn add_depended(&mut self, node: usize, library: &str) -> Result<()> {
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

    /// What a library is called on the target.
    fn file_name(&self, stem: &str, major: Option<u32>) -> String {
        match Family::of(stem).filter(|_| self.system.os == Os::Windows) {
            Some(family) => family.dll(stem, major),
            None => major.map_or(format!("{stem}.so"), |major| format!("{stem}.so.{major}")),
        }
    }
}
