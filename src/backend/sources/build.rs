//! Runs the generators, builds the third parties, and hands the generated project to CMake.

use std::path::PathBuf;

use super::options::{Options, Resolved};
use super::pattern::resolve;
use super::{generator, lists};
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild, History};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::{Inputs, key};
use crate::system::files::write_if_changed;
use crate::system::jobs::Permits;
use crate::tree::Tree;

impl Builder for Options {
    fn clear(&self, tree: &Tree, kept: &[PathBuf]) -> Result<()> {
        self.cmake.clear(tree, kept)
    }

    fn side_lanes(&self) -> SideLanes {
        self.cmake.side_lanes()
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let mut inputs = Inputs::default();
        let generated = match self.generators.as_slice() {
            [] => String::new(),
            generators => cell.step(Step::Configure, || generator::run(generators, cell, &mut inputs))?,
        };
        let mut targets = Vec::new();
        for target in &self.targets {
            let files = resolve(&target.sources, cell.flavour.vendor(), |folder| {
                if !folder.starts_with(cell.source) && !folder.starts_with(&cell.tree.root) {
                    inputs.add_listing(folder);
                }
            })?;
            targets.extend((!files.is_empty()).then_some(Resolved { target, files }));
        }
        let mut installed = Vec::new();
        for party in &self.third_parties {
            if targets.iter().any(|it| it.target.third_parties.contains(&party.name)) {
                installed.push((party, party.obtain(cell, permits, &mut inputs)?));
            }
        }
        let text = lists::render(self, &targets, &installed, cell);
        write_if_changed(&self.cmake.lists.join("CMakeLists.txt"), &text)?;

        // The generated files and the lists may differ between two runs for a reason outside the project. They
        // count as sources, so that the guard does not blame the interpreter for that.
        let sources = key(&(cell.history.sources, generated, text));
        let cell = CellBuild { history: History { sources: &sources, ..cell.history }, ..*cell };
        let mut built = self.cmake.build(&cell, permits)?;
        built.inputs.merge(inputs);
        built.library_folders.extend(installed.iter().flat_map(|(_, it)| it.library_folders()));
        Ok(built)
    }
}
