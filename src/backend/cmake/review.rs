//! Decides which of the products that a tree has kept are right for this cell, and deletes the others.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::CmakeBuild;
use super::kept::{self, Comparison, Kept, Product};
use super::reads::Reader;
use super::search::{self, Listings};
use crate::error::Result;
use crate::fingerprint::Ledger;
use crate::guard::Cause;
use crate::ninja::{EdgeId, Graph};
use crate::system::files::remove_file;

/// The review of one cell.
pub struct Review<'a> {
    cell: &'a CmakeBuild<'a>,
    comparison: Comparison<'a>,
    listings: Listings,
    /// The products that wait for a file which a custom command has yet to make.
    pending: BTreeMap<EdgeId, Product>,
    /// Those that stay.
    pub proved: BTreeMap<EdgeId, Product>,
    was_proved: HashSet<EdgeId>,
    /// Those that have gone, each with the reason.
    pub dropped: BTreeMap<EdgeId, (Product, Cause)>,
}

impl<'a> Review<'a> {
    /// Call after configuring. It takes the products out of `kept`, and drops those that no input could save.
    pub fn new(cell: &'a CmakeBuild<'a>, kept: &mut Kept, graph: &Graph, needed: &[EdgeId]) -> Result<Self> {
        let mut products = std::mem::take(&mut kept.products);
        let mut review = Self {
            cell,
            comparison: Comparison::new(cell, std::mem::take(&mut kept.files)),
            listings: std::mem::take(&mut kept.listings),
            pending: BTreeMap::new(),
            proved: BTreeMap::new(),
            was_proved: HashSet::new(),
            dropped: BTreeMap::new(),
        };
        let is_resumed = kept.run != cell.services.sharing.run_id() && !products.is_empty();
        let has_new_system_header = is_resumed && search::has_changed(&kept.system_folders, kept.started);
        for id in needed {
            let Some(product) = products.remove(&graph.edges[*id].name) else { continue };
            match product.objection(cell, graph, *id) {
                Some(cause) => review.drop_product(graph, *id, product, cause)?,
                None if has_new_system_header => review.drop_product(graph, *id, product, Cause::Unknown)?,
                None => _ = review.pending.insert(*id, product),
            }
        }
        let used = BTreeSet::from_iter(review.pending.values().flat_map(|product| &product.places));
        for product in products.values().filter(|product| product.may_pass_on()) {
            kept::remove_unused(cell, product, &used)?;
        }
        Ok(review)
    }

    /// The custom commands that must run before the review can go on. Those that need a product which is still
    /// pending are left for a later round.
    pub fn awaited(&self, graph: &Graph, has_run: &HashSet<EdgeId>) -> Vec<EdgeId> {
        let pending = Vec::from_iter(self.pending.keys().copied());
        let blocked = graph.downstream(&pending);
        let mut awaited = graph.upstream(pending);
        awaited.retain(|id| graph.edges[*id].runs_custom_code() && !has_run.contains(id));
        awaited.retain(|id| blocked.binary_search(id).is_err());
        awaited
    }

    /// Decides on each product that waits for no custom command.
    pub fn advance(&mut self, graph: &Graph, has_run: &HashSet<EdgeId>, reader: &Reader) -> Result<()> {
        let is_due = |id: &EdgeId| graph.edges[*id].runs_custom_code() && !has_run.contains(id);
        let waiting = graph.downstream(&Vec::from_iter((0..graph.edges.len()).filter(is_due)));
        let is_ready = |id: &EdgeId| waiting.binary_search(id).is_err();
        let ready = Vec::from_iter(self.pending.keys().copied().filter(is_ready));
        if ready.is_empty() {
            return Ok(());
        }
        let moved = self.listings.moved_files(graph);
        let shadowed = search::who_looked_for(self.cell, &moved, graph, &ready);
        for id in ready {
            self.decide(graph, id, reader, &shadowed)?;
        }
        Ok(())
    }

    pub fn is_pending(&self, id: EdgeId) -> bool {
        self.pending.contains_key(&id)
    }

    /// Drops these products without a review.
    pub fn drop_pending(&mut self, graph: &Graph, edges: &[EdgeId]) -> Result<()> {
        for id in edges {
            if let Some(product) = self.pending.remove(id) {
                self.drop_product(graph, *id, product, Cause::Unknown)?;
            }
        }
        Ok(())
    }

    /// Why an edge has had to run.
    pub fn cause(&self, id: EdgeId) -> Cause {
        match self.dropped.get(&id) {
            Some((_, cause)) => cause.clone(),
            // Ninja has found it out of date.
            None if self.was_proved.contains(&id) => Cause::Unknown,
            None => Cause::Renamed,
        }
    }

    /// The ledger of the files that these proved products read.
    pub fn files_of(&self, graph: &Graph, products: &BTreeMap<EdgeId, Product>) -> Ledger {
        let declared = HashSet::<_>::from_iter(products.keys().flat_map(|id| graph.edges[*id].reads()));
        let declared = declared.into_iter().map(|file| graph.path(file));
        let others = products.values().flat_map(|product| &product.also_read).map(PathBuf::as_path);
        let entries = declared.chain(others).filter_map(|file| self.unchanged_files().get_key_value(file));
        entries.map(|(file, seen)| (file.clone(), seen.clone())).collect()
    }

    /// The files that have been found unchanged.
    pub fn unchanged_files(&self) -> &Ledger {
        &self.comparison.unchanged
    }

    fn decide(
        &mut self,
        graph: &Graph,
        id: EdgeId,
        reader: &Reader,
        shadowed: &HashMap<EdgeId, PathBuf>,
    ) -> Result<()> {
        let Some(product) = self.pending.remove(&id) else { return Ok(()) };
        // A product that this one read is missing from here on, if it does not stay.
        for producer in graph.edges[id].reads().filter_map(|file| graph.producer(file)) {
            self.decide(graph, producer, reader, shadowed)?;
        }
        let changed = shadowed.get(&id).cloned().or_else(|| self.changed_file(graph, id, &product, reader));
        match changed {
            Some(file) => self.drop_product(graph, id, product, Cause::File(kept::shown(self.cell, &file))),
            None => {
                self.proved.insert(id, product);
                self.was_proved.insert(id);
                Ok(())
            }
        }
    }

    fn changed_file(
        &mut self,
        graph: &Graph,
        id: EdgeId,
        product: &Product,
        reader: &Reader,
    ) -> Option<PathBuf> {
        let mut read = reader.declared_files(graph, id).chain(product.also_read.iter().map(PathBuf::as_path));
        if let Some(file) = read.find(|file| !self.comparison.is_unchanged(file)) {
            return Some(file.to_owned());
        }
        // The command may now find a file that was not there, such as a library in an earlier folder.
        reader.named_files(graph, id).into_iter().find(|file| !product.also_read.contains(file))
    }

    fn drop_product(&mut self, graph: &Graph, id: EdgeId, product: Product, cause: Cause) -> Result<()> {
        // What outlived no cell is gone already. A file by its name is new, or is the user's.
        if product.may_pass_on() {
            remove_file(graph.output(id))?;
        }
        self.dropped.insert(id, (product, cause));
        Ok(())
    }
}
