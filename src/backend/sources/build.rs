//! Runs the generators, builds the third parties, and hands the generated project to CMake.

use std::path::PathBuf;

use super::options::{Options, Resolved};
use super::pattern::resolve;
use super::{generator, lists};
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::Inputs;
use crate::system::files::write_if_changed;
use crate::system::jobs::Permits;
use crate::tree::Tree;

impl Builder for Options {
    fn clear(&self, tree: &Tree, run: Option<&str>, prepared: &[PathBuf]) -> Result<()> {
        self.cmake.clear(tree, run, prepared)
    }

    fn builds_in_place(&self) -> bool {
        true
    }

    fn side_lanes(&self) -> SideLanes {
        self.cmake.side_lanes()
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let mut inputs = Inputs::default();
        if !self.generators.is_empty() {
            let generate =
                || cell.writes.own_code.run(|| generator::run(&self.generators, cell, &mut inputs));
            cell.step(Step::Configure, generate)?;
        }
        let mut targets = Vec::new();
        for target in &self.targets {
            let files = resolve(&target.sources, cell.flavour.vendor(), |folder| {
                if !folder.starts_with(cell.source) && !folder.starts_with(&cell.tree.root) {
                    inputs.add_listing(folder);
                }
            })?;
            if !files.is_empty() {
                targets.push(Resolved { target, files });
            }
        }
        let mut installed = Vec::new();
        for party in &self.third_parties {
            if targets.iter().any(|resolved| resolved.target.third_parties.contains(&party.name)) {
                installed.push((party, party.obtain(cell, permits, &mut inputs)?));
            }
        }
        let text = lists::render(self, &targets, &installed, cell);
        write_if_changed(&self.cmake.lists.join("CMakeLists.txt"), &text)?;

        let mut built = self.cmake.build(cell, permits)?;
        built.inputs.merge(inputs);
        for (party, installed) in installed {
            built.library_folders.extend(installed.prefix.library_folders());
            built.third_parties.push((party.name.clone(), installed.prefix));
        }
        Ok(built)
    }
}
