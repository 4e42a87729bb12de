//! What a tree hands from one cell to the next, in the same run or a resumed one.
//!
//! Before each cell the tree is cleared of all but these:
//!
//! - the results of compiles and links, each with a record of its command and of the files that it read;
//! - [downloads](super::downloads) that nothing has written to;
//! - what the recipe says is [the same for all Pythons](super::once).
//!
//! CMake then configures from nothing and every custom command runs, as in a clean build. Once the files that a result
//! read have been made again, it is *reviewed*: it stays if its command and all those files are the same, and is deleted
//! if not. A file that was made again with the same bytes gets its old time back, so that Ninja agrees.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::CmakeBuild;
use super::downloads::Download;
use super::once::OnceSteps;
use super::search::Listings;
use super::words::small_file;
use crate::backend::Served;
use crate::error::Result;
use crate::fingerprint::{Change, Ledger, Reading, Seen};
use crate::guard::{Cause, Compile};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::{self, normalize, slashed};
use crate::system::stamp::Stamp;
use crate::tree::Tree;

/// The record of all that a tree may hand on.
#[derive(Default, Serialize, Deserialize)]
pub struct Kept {
    /// The run that wrote it, and when that cell began.
    pub run: String,
    pub started: i64,
    /// By the name of their edge.
    pub products: BTreeMap<String, Product>,
    /// The files that the products were made from.
    pub files: Ledger,
    /// What their compiles could have found.
    pub listings: Listings,
    /// The folders that the compilers search by themselves.
    pub system_folders: BTreeSet<PathBuf>,
    pub downloads: Vec<Download>,
    pub once: OnceSteps,
}

/// The result of one compile or link.
#[derive(Clone, Serialize, Deserialize)]
pub struct Product {
    pub command: String,
    /// Of its first output. Ninja's dependency log is believed only for this very file.
    pub stamp: Stamp,
    /// Its files, and the folders that have what it does not declare.
    pub places: BTreeSet<PathBuf>,
    /// The files that it read, beyond those that Ninja knows.
    pub also_read: BTreeSet<PathBuf>,
    pub lifetime: Lifetime,
    /// For a compile: what the guard knows of it, and its key in the launcher's store if it is there.
    pub compile: Option<Compile>,
    pub stored_as: Option<String>,
}

/// How long a product can be trusted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Lifetime {
    /// All that it read is known, so it lasts while that is unchanged.
    Lasting,
    /// It may also have read files or variables that are not the interpreter's, so it lasts for one run on one state
    /// of the project. This is that project's digest.
    OneRun(String),
    /// It may have read anything, for this reason.
    OneCell(Cause),
}

impl Kept {
    pub fn load(tree: &Tree) -> Self {
        files::load(&tree.state("cmake")).unwrap_or_default()
    }

    pub fn save(&self, tree: &Tree) -> Result<()> {
        files::save(&tree.state("cmake"), self)
    }

    /// Takes the tree back to a clean one, but for what may pass on and the `prepared` files.
    pub fn clear(tree: &Tree, run: Option<&str>, prepared: &[PathBuf]) -> Result<()> {
        let mut kept = Self::load(tree);
        let is_same_run = run == Some(&kept.run);
        if !is_same_run {
            kept.products.retain(|_, product| product.lifetime == Lifetime::Lasting);
        }
        if !is_same_run || !kept.once.are_intact() {
            kept.once = OnceSteps::default();
        }
        kept.save(tree)?;

        let mut places = BTreeSet::from_iter(prepared.iter().cloned());
        places.extend([".ninja_log", ".ninja_deps"].map(|name| tree.build().join(name)));
        for product in kept.products.values().filter(|product| product.may_pass_on()) {
            places.extend(product.places.iter().cloned());
        }
        places.extend(kept.downloads.iter().flat_map(|download| download.kept_places(is_same_run)));
        places.extend(kept.once.places());
        tree.clear_except(&places)?;
        for download in &kept.downloads {
            download.forget_later_steps()?;
        }
        Ok(())
    }
}

impl Product {
    pub fn may_pass_on(&self) -> bool {
        !matches!(self.lifetime, Lifetime::OneCell(_))
    }

    /// `None` unless it is an object.
    pub fn served(&self) -> Option<Served> {
        Some(Served { compile: self.compile.clone()?, stored_as: self.stored_as.clone() })
    }

    /// Why it cannot stay, whatever its inputs hold now.
    pub fn objection(&self, cell: &CmakeBuild, graph: &Graph, id: EdgeId) -> Option<Cause> {
        let edge = &graph.edges[id];
        if self.command != edge.command {
            return Some(Cause::between(&self.command, &edge.command));
        }
        match &self.lifetime {
            Lifetime::OneCell(cause) => Some(cause.clone()),
            Lifetime::OneRun(project) if *project != cell.history.project.digest => Some(Cause::Unknown),
            _ if Stamp::of(graph.output(id)) != Some(self.stamp) => Some(Cause::Unknown),
            _ => None,
        }
    }
}

/// Compares files with a ledger, each once.
pub struct Comparison<'a> {
    cell: &'a CmakeBuild<'a>,
    before: Ledger,
    /// The files that have been found unchanged, as they are now.
    pub unchanged: Ledger,
    known: HashMap<PathBuf, bool>,
}

impl<'a> Comparison<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, before: Ledger) -> Self {
        Self { cell, before, unchanged: Ledger::new(), known: HashMap::new() }
    }

    pub fn is_unchanged(&mut self, path: &Path) -> bool {
        if let Some(answer) = self.known.get(path) {
            return *answer;
        }
        let now = self.compare(path);
        let answer = now.is_some();
        if let Some(seen) = now {
            self.unchanged.insert(path.to_owned(), seen);
        }
        self.known.insert(path.to_owned(), answer);
        answer
    }

    /// The file as it is now, if it has the same bytes and Ninja will not take it for new.
    fn compare(&self, path: &Path) -> Option<Seen> {
        let seen = self.before.get(path)?;
        match seen.change(path) {
            Change::None => return Some(seen.clone()),
            Change::Content => return None,
            Change::Touched => {}
        }
        let mut stamp = Stamp::of(path)?;
        if stamp.modified != seen.stamp.modified {
            // The times of the user's own files are not ours to set.
            if !self.cell.tree.holds(path) && !self.cell.writes.own_code.was_running(&stamp) {
                return None;
            }
            self.cell.writes.own_code.run(|| files::set_modified(path, seen.stamp.modified_time())).ok()?;
            stamp = Stamp::of(path)?;
        }
        Some(Seen { stamp, digest: seen.digest.clone() })
    }
}

/// A file as the ledger is to have it.
pub fn look_at(cell: &CmakeBuild, graph: &Graph, path: &Path) -> Option<Seen> {
    let is_product = graph.find(path).is_some_and(|file| graph.made_by(file).is_compile_or_link());
    let reading = if is_product || !cell.owns(path) || path.starts_with(cell.tree.slot()) {
        // These keep their stamp for as long as they keep their bytes.
        Reading::Never
    } else if cell.tree.holds(path) {
        Reading::Always
    } else {
        Reading::Small
    };
    Seen::of(path, reading)
}

/// The files and folders that a compile or a link writes.
pub fn places(graph: &Graph, id: EdgeId) -> BTreeSet<PathBuf> {
    let mut places = BTreeSet::new();
    for output in graph.edges[id].outputs.iter().map(|file| graph.path(*file)) {
        places.insert(output.to_owned());
        if graph.edges[id].kind == Kind::Link {
            // MSVC's linker declares none of these.
            places.extend(["pdb", "exp"].map(|suffix| output.with_extension(suffix)));
            continue;
        }
        // A target's folder of objects also has what compilers write beside them, such as split debug information.
        let is_targets = |folder: &&Path| folder.parent().is_some_and(|above| above.ends_with("CMakeFiles"));
        places.extend(output.ancestors().find(is_targets).map(PathBuf::from));
        if output.extension().is_some_and(|suffix| suffix == "dd") {
            places.extend(fortran_modules(graph, output));
        }
    }
    places
}

/// Only a file of dynamic dependencies names these.
fn fortran_modules(graph: &Graph, dependencies: &Path) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(&small_file(dependencies).unwrap_or_default()).into_owned();
    let names = text.split([' ', ':', '\n']).filter(|name| name.ends_with(".mod") || name.ends_with(".smod"));
    names.map(|name| normalize(&graph.folder.join(name))).collect()
}

/// Removes a product that this cell does not make, so that no install rule or glob takes it.
pub fn remove_unused(cell: &CmakeBuild, product: &Product, used: &BTreeSet<&PathBuf>) -> Result<()> {
    for place in product.places.iter().filter(|place| !used.contains(place) && cell.tree.holds(place)) {
        let is_remade = Stamp::of(place).is_some_and(|stamp| cell.writes.own_code.was_running(&stamp));
        if !place.is_dir() && !is_remade {
            files::remove_file(place)?;
        }
    }
    Ok(())
}

/// A path as the user knows it.
pub fn shown(cell: &CmakeBuild, path: &Path) -> String {
    slashed(path.strip_prefix(cell.source).unwrap_or(path))
}
