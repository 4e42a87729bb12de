//! One binary in the graph.

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::binary::Library;
use crate::bundle::family::Family;
use crate::bundle::name;
use crate::bundle::place::Folder;
use crate::bundle::provided::Provided;

/// A binary of the wheel, or a library that is to be added to it. Nodes name each other by their index.
#[derive(Default)]
pub struct Node {
    /// The file on this machine.
    pub source: PathBuf,
    pub library: Library,
    /// Its path in the wheel, if the wheel already holds it.
    pub staged: Option<String>,
    /// The file names that it is asked for by. The first is its own.
    pub names: Vec<String>,
    pub family: Option<&'static Family>,
    /// It is NVIDIA's, and must ship byte for byte.
    pub unpatchable: bool,
    /// Code opens it by name at run time.
    pub opened: bool,
    /// `runtime.bundle` names it.
    pub declared: bool,
    /// Its `needed` entries that ship in the wheel.
    pub links: Vec<(String, usize)>,
    /// Its `needed` entries that are taken out.
    pub unlinked: Vec<String>,
    /// The nodes that it opens at run time.
    pub opens: Vec<usize>,
    /// The families that it takes from NVIDIA's wheels.
    pub depends: Vec<&'static Family>,
    /// The libraries that it takes from other distributions.
    pub provided: Vec<Provided>,
    /// The node that first needed it.
    pub needer: Option<usize>,
    pub(super) paths: OnceCell<Paths>,
}

impl Node {
    pub fn is_called(&self, library: &str) -> bool {
        self.names.iter().any(|name| name::same(name, library))
    }

    /// A staged library may have been renamed, and is still asked for by its SONAME.
    pub fn answers(&self, library: &str) -> bool {
        self.is_called(library) || (self.staged.is_some() && self.library.soname.as_deref() == Some(library))
    }

    /// The folder that it is installed in, if the wheel already holds it.
    pub fn folder(&self) -> Option<Folder> {
        self.staged.as_deref().map(Folder::of)
    }

    /// What it links or opens in the wheel.
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|(_, target)| *target).chain(self.opens.iter().copied())
    }
}

/// A binary's search paths, as folders of this machine.
pub struct Paths {
    /// Those that it had in the build tree, and lost in the install. They lead to what it was linked with.
    pub linked: Vec<PathBuf>,
    /// Those and the rest, in the loader's order.
    pub all: Vec<PathBuf>,
    pub is_runpath: bool,
}
