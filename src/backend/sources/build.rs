//! Runs the generators, builds the third parties, and hands the generated project to CMake.

use super::options::{Options, Resolved};
use super::pattern::resolve;
use super::{generator, lists};
use crate::backend::interface::Builder;
use crate::backend::{Built, CellBuild, History};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::{Inputs, key};
use crate::system::files::write_if_changed;
use crate::system::jobs::Permits;
use crate::tree::Tree;

impl Builder for Options {
    fn clear(&self, tree: &Tree) -> Result<()> {
        self.cmake.clear(tree)
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let mut inputs = Inputs::default();
        let generated = match self.generators.as_slice() {
            [] => String::new(),
            generators => cell.step(Step::Configure, || generator::run(generators, cell, &mut inputs))?,
        };
        let targets = resolve_targets(self, cell, &mut inputs)?;
        let mut installed = Vec::new();
        for party in &self.third_parties {
            if targets.iter().any(|it| it.target.third_parties.contains(&party.name)) {
                installed.push((party, party.obtain(cell, permits, &mut inputs)?));
            }
        }
        let text = lists::render(self, &targets, &installed, cell);
        write_if_changed(&self.cmake.lists.join("CMakeLists.txt"), &text)?;

        // What these are between two runs may follow from a change outside the project, which the guard must not
        // blame on the interpreter.
        let sources = key(&(cell.history.sources, generated, text));
        let mut built = self
            .cmake
            .build(&CellBuild { history: History { sources: &sources, ..cell.history }, ..*cell }, permits)?;
        built.inputs.merge(inputs);
        built.library_folders.extend(installed.iter().flat_map(|(_, it)| it.library_folders()));
        Ok(built)
    }
}

fn resolve_targets<'a>(
    options: &'a Options,
    cell: &CellBuild,
    inputs: &mut Inputs,
) -> Result<Vec<Resolved<'a>>> {
    let vendor = options.toolkit.as_ref().map(|toolkit| toolkit.vendor);
    let mut targets = Vec::new();
    for target in &options.targets {
        let files = resolve(&target.sources, vendor, |folder| {
            if !folder.starts_with(cell.source) && !folder.starts_with(&cell.tree.root) {
                inputs.add_listing(folder);
            }
        })?;
        targets.extend((!files.is_empty()).then_some(Resolved { target, files }));
    }
    Ok(targets)
}
