//! Makes the records of the compiles and links that have run for a cell: for the guard, and for the next cell.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::CmakeBuild;
use super::kept::{self, Lifetime, Product};
use super::reads::{Reader, assembler_list, python_witness};
use super::runner::Run;
use crate::backend::Served;
use crate::error::Result;
use crate::fingerprint::Ledger;
use crate::guard::{self, Cause, Compile, Content};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::python::Slot;
use crate::system::files::{remove_file, slashed};
use crate::system::stamp::Stamp;

/// Makes the records of one cell, once Ninja has ended.
pub struct Recorder<'a> {
    pub cell: &'a CmakeBuild<'a>,
    pub graph: &'a Graph,
    pub reader: &'a Reader<'a>,
    /// What the launcher has shown the guard, by object.
    pub served: &'a BTreeMap<PathBuf, Served>,
    /// The edges whose output no later command has written to.
    pub untouched: HashSet<EdgeId>,
    /// For each edge, whether Python's headers have gone into it.
    pub uses_python: Vec<bool>,
    /// The files that the products were made from.
    pub files: Ledger,
}

impl Recorder<'_> {
    /// `cause` is why the last cell's product did not stay. `None` if the command has left no file.
    pub fn record(
        &mut self,
        id: EdgeId,
        run: &Run,
        cause: Cause,
        is_vouched_for: bool,
    ) -> Result<Option<Product>> {
        let graph = self.graph;
        let output = graph.output(id);
        let Some(stamp) = Stamp::of(output) else { return Ok(None) };
        let served = self.served.get(output);
        let stored_as = served.and_then(|served| served.stored_as.clone());
        let also_read = self.reader.also_read(graph, id);

        let mut lifetime = self.reader.lifetime(graph, id, stored_as.is_some(), is_vouched_for);
        if graph.edges[id].kind == Kind::Link && self.uses_python[id] {
            // The next cell's configure is not to find this one's module.
            lifetime = Lifetime::OneCell(Cause::Unknown);
        }
        if !matches!(lifetime, Lifetime::OneCell(_)) {
            let mut read =
                self.reader.declared_files(graph, id).chain(also_read.iter().map(PathBuf::as_path));
            if !self.untouched.contains(&id) || !read.all(|file| self.held_still(file, run, &stamp)) {
                lifetime = Lifetime::OneCell(Cause::Unknown);
            }
        }

        let mut compile = None;
        if graph.is_compile(id) {
            // Under a script that has run Python, the launcher's key does not say what the object holds.
            let is_as_keyed = stored_as.is_some() || !python_witness(output).exists();
            compile = Some(match served {
                Some(served) if is_as_keyed => served.compile.clone(),
                _ => self.add_unshared(id, run, cause, lifetime == Lifetime::Lasting),
            });
            remove_file(&python_witness(output))?;
            remove_file(&assembler_list(output))?;
        }
        let command = graph.edges[id].command.clone();
        Ok(Some(Product {
            command,
            stamp,
            places: kept::places(graph, id),
            also_read,
            lifetime,
            compile,
            stored_as,
        }))
    }

    /// Enters a file in the ledger, and says whether it is what the command read that made this `output`.
    fn held_still(&mut self, file: &Path, run: &Run, output: &Stamp) -> bool {
        if let Some(seen) = self.files.get(file) {
            // The ledger's other readers have this version, so a newer one cannot go in.
            if Stamp::of(file) != Some(seen.stamp) {
                return false;
            }
        } else {
            let Some(seen) = kept::look_at(self.cell, self.graph, file) else { return false };
            self.files.insert(file.to_owned(), seen);
        }
        let stamp = self.files[file].stamp;
        // Ninja orders what the build writes. Anything else may be edited at any moment.
        let has_rule = self.graph.find(file).is_some_and(|id| self.graph.made_by(id) != Kind::Phony);
        if self.cell.tree.holds(file) || has_rule {
            stamp.changed <= output.changed
        } else {
            stamp.changed < run.started
        }
    }

    /// Tells the guard of a compile that the launcher could not share.
    fn add_unshared(&self, id: EdgeId, run: &Run, cause: Cause, is_lasting: bool) -> Compile {
        let Self { cell, graph, .. } = *self;
        let sharing = cell.services.sharing;
        let edge = &graph.edges[id];
        let source = graph.written_source(id);
        let compile = Compile {
            source: guard::source_of(cell.policy, source, edge.headers.iter().map(|file| graph.path(*file))),
            name: neutral_name(cell, source),
            output: neutral_name(cell, graph.output(id)),
            key: sharing.unique_key(),
            content: Content::Unshared(cause),
            is_lasting,
            uses_python: self.uses_python[id],
            way_to_python: Vec::new(),
            are_headers_known: !edge.hides_headers(),
            took: run.took,
        };
        let mut history = sharing.history();
        history.mark_new(&compile.key);
        history.add(cell.position.order, &compile);
        sharing.add_compiled(&compile.key, cell.position.order, false);
        compile
    }
}

/// For each edge, whether it has read Python's headers, itself or through the products that it read.
pub fn uses_python(cell: &CmakeBuild, graph: &Graph) -> Vec<bool> {
    let include = Slot::new(&cell.tree.slot()).include;
    let is_header = |path: &Path| path.starts_with(&include) || path.ends_with("pyconfig.h");
    let headers = Vec::from_iter((0..graph.file_count()).map(|file| is_header(graph.path(file))));
    let mut uses = Vec::from_iter(graph.edges.iter().map(|edge| edge.reads().any(|file| headers[file])));
    // First through a precompiled header, and then through an object.
    for kind in [Kind::Compile, Kind::Link] {
        for (id, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| edge.kind == kind) {
            let mut producers = edge.inputs.iter().filter_map(|file| graph.producer(*file));
            uses[id] = uses[id] || producers.any(|producer| graph.is_compile(producer) && uses[producer]);
        }
    }
    uses
}

/// A path by a name that is the same in every lane, as the launcher gives it.
fn neutral_name(cell: &CmakeBuild, path: &Path) -> String {
    match path.strip_prefix(&cell.tree.root) {
        Ok(inside) => format!("{}{}", Compile::TREE, slashed(inside)),
        Err(_) => slashed(path),
    }
}
