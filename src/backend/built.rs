//! What a backend says of a finished build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tag::Tag;
use crate::fingerprint::Inputs;
use crate::guard::{Command, Compile};
use crate::outside::Prefix;
use crate::wheel::Metadata;

/// The result of a cell's build. Its files are in the tree's `installed` folder.
#[derive(Debug, Default)]
pub struct Built {
    /// `Release`, `Debug`, `RelWithDebInfo`, or one of the project's own. `None` if nothing compiles.
    pub build_type: Option<String>,
    /// The modules, programs and libraries in the tree, with the static and import libraries.
    pub linked: Vec<PathBuf>,
    /// The files that depend on the tree's path: those linked from such an object, or else the object.
    pub depending_on_tree: Vec<PathBuf>,
    /// More places where the libraries that it links may be, which no binary names.
    pub library_folders: Vec<PathBuf>,
    /// Where cargo has built for the project's own commands. What is new there is undone once the cell is staged.
    pub cargo_folders: BTreeSet<PathBuf>,
    /// The third parties that it could link, by name.
    pub third_parties: Vec<(String, Prefix)>,
    pub commands: Vec<Command>,
    pub ran: Vec<Ran>,
    /// Whether its times show that a side lane would save more than it costs. See `Position::is_lane_on_trial`.
    pub would_side_lane_pay: bool,
    /// It counts the compiles of `stored` as reused, until the run has settled whose they are.
    pub summary: Summary,
    /// The keys of the objects that may have been compiled for another cell.
    pub stored: Vec<String>,
    /// The files outside the tree that the result depends on.
    pub inputs: Inputs,
    /// From a builder that makes a whole wheel. Its files are in the folder `wheel` of `installed`.
    pub wheel: Option<OwnWheel>,
    /// Where the build requirements are installed.
    pub site: Option<PathBuf>,
}

/// What a wheel from the project's own backend says of itself.
#[derive(Debug)]
pub struct OwnWheel {
    pub metadata: Metadata,
    pub tag: Tag,
    /// Whether it is for any platform.
    pub purelib: bool,
    pub build_tag: Option<String>,
}

/// An object that a cell has got.
#[derive(Clone)]
pub struct Served {
    pub compile: Compile,
    /// Its key in the launcher's store, if it is there.
    pub stored_as: Option<String>,
}

impl Served {
    /// The key under which the run counts it.
    pub fn key(&self) -> &str {
        self.stored_as.as_ref().unwrap_or(&self.compile.key)
    }
}

/// A command that ran for this cell.
#[derive(Clone, Debug)]
pub struct Ran {
    /// A compile's source, or another command's output.
    pub file: PathBuf,
    pub is_compile: bool,
    pub python_use: PythonUse,
    pub took: Duration,
}

/// What a command has to do with Python, as far as that is known.
#[derive(Clone, Debug)]
pub enum PythonUse {
    None,
    Binding,
    /// Its source seems to use nothing of Python's, but reaches `Python.h` through this header.
    #[cfg_attr(windows, allow(dead_code, reason = "only the launcher knows the way"))]
    Through(String),
}

/// What the report says of a build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub compiled: usize,
    /// How many of the compiled objects have come from ccache or sccache.
    #[serde(default)]
    pub cached: usize,
    pub reused: usize,
    /// By language.
    pub compilers: BTreeMap<String, Compiler>,
    pub options: BTreeMap<String, String>,
}

/// A compiler that a build has chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub path: PathBuf,
    pub id: String,
    pub version: String,
}
