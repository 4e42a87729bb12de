//! All that the plan and the run know of a backend.

use std::path::PathBuf;

use serde::Serialize;

use super::built::Built;
use super::cell::CellBuild;
use super::draft::Draft;
use super::request::Request;
use super::requirements::Requirements;
use super::survey::Survey;
use super::tag::Tag;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fingerprint::key;
use crate::project::{Project, Pyproject};
use crate::stage::Layout;
use crate::system::jobs::Permits;
use crate::system::variables::Variables;
use crate::tree::Tree;

/// One way of building.
pub trait Backend: Sync {
    /// Its value of `build.backend`.
    fn name(&self) -> &'static str;

    /// The tool that works in its trees, which gives `${build}` its name.
    fn tool(&self) -> &'static str {
        self.name()
    }

    /// Whether its builds run in a folder outside the project, because they have a copy of it.
    fn works_apart(&self) -> bool {
        false
    }

    /// The keys under `build` that no other backend takes.
    fn keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether `[build-system]` asks for it, so that no recipe has to.
    fn is_named_by(&self, _pyproject: &Pyproject) -> bool {
        false
    }

    /// Whether it builds a project that neither the user nor `[build-system]` has given to a backend.
    fn is_default_for(&self, _project: &Project) -> bool {
        false
    }

    /// Adds to `[project]` what its own files say.
    fn complete_metadata(&self, _project: &mut Project) -> Result<()> {
        Ok(())
    }

    /// Says in its own terms what `KEY=VALUE` would say to the project's own backend.
    fn translate(&self, _setting: &str) -> Option<Translation> {
        None
    }

    /// Resolves its settings for one cell. `layout` is the recipe's, which it adds to. It writes nothing.
    fn plan(&self, request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)>;

    /// Whether a folder with no recipe looks like a project of its kind.
    fn recognises(&self, survey: &Survey) -> bool;

    /// What `init` should write for such a folder.
    fn draft(&self, survey: &Survey, observer: &dyn Observer) -> Result<Draft>;
}

/// What stands for one of the config settings of PEP 517.
pub enum Translation {
    /// The setting as it is.
    Setting,
    /// `KEY=VALUE`, as for `-D`.
    Define(String),
    /// A variable, and an item for its list, which has semicolons.
    Variable(String, String),
    /// The setting cannot change a wheel.
    Nothing,
}

/// A backend's settings for one cell, ready to run.
pub trait Builder: Sync {
    /// Removes from a tree all that may not pass to the next cell, other than the `prepared` files. It is called before
    /// each cell with the id of the `run`, and with none before anything of a resumed run writes to the tree.
    fn clear(&self, _tree: &Tree, _run: Option<&str>, _prepared: &[PathBuf]) -> Result<()> {
        Ok(())
    }

    /// Whether its builds run on the project's own folder, and make again for each cell all that they write there.
    fn builds_in_place(&self) -> bool {
        false
    }

    /// Whether a flavour's cells can build side by side, with the core still compiled once.
    fn side_lanes(&self) -> SideLanes {
        SideLanes::None
    }

    /// Leaves the cell's files in `cell.installed()`.
    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built>;
}

/// What a flavour's further trees start from. If a build fails in one, the cell is built in the flavour's own tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideLanes {
    None,
    /// From nothing. The launcher gives them the core.
    Empty,
    /// The same, once a cell has given a wheel that covers no other. Until then, the later cells may prove needless.
    EmptyAfterPlainWheel,
    /// From a copy of the flavour's own tree, once that has built a cell.
    Copied,
}

/// How one cell is built.
#[derive(Serialize)]
pub struct BuildPlan {
    /// `None` for a project that compiles nothing.
    #[serde(skip)]
    pub builder: Option<Box<dyn Builder>>,
    /// Whether the builder gives a whole wheel, with its own metadata and tag. The methods say what follows from that.
    pub(super) makes_wheel: bool,
    /// The key of the builder's settings.
    settings: String,
    /// The backend's table of `pyproject.toml` as it is written, which is the same for every interpreter.
    pub written: toml::Table,
    pub requirements: Requirements,
    /// The environment, with what the recipe, the project and Visual Studio add. Keys hold its digests instead.
    #[serde(skip)]
    pub variables: Variables,
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

/// What one cell's wheel is called and holds.
#[derive(Serialize)]
pub struct WheelPlan {
    pub tag: Tag,
    pub purelib: bool,
    pub build_tag: Option<String>,
    pub layout: Layout,
    /// Globs, in place of those of `[project]`.
    pub license_files: Option<Vec<String>>,
    /// Whether the metadata names every licence file that ships, and not only those of `license-files`.
    pub names_licenses: bool,
    /// The release of the project's own backend whose metadata is to be matched.
    pub minimum_version: Option<String>,
}

impl BuildPlan {
    pub fn new(
        builder: Option<impl Builder + Serialize + 'static>,
        written: toml::Table,
        requirements: Requirements,
        variables: Variables,
    ) -> Self {
        let settings = key(&builder);
        let builder = builder.map(|builder| Box::new(builder) as Box<dyn Builder>);
        Self { builder, makes_wheel: false, settings, written, requirements, variables, warnings: Vec::new() }
    }

    /// Whether the run must read the project's metadata for this cell. Otherwise the build returns it.
    pub fn needs_metadata(&self) -> bool {
        !self.makes_wheel
    }

    /// Whether the build finds Python's headers and its requirements in the tree's slot, not in its environment.
    pub fn uses_slot(&self) -> bool {
        !self.makes_wheel
    }

    /// Whether the build reads only a copy of the project, and reports what that copy has taken.
    pub fn builds_in_copy(&self) -> bool {
        self.makes_wheel
    }

    /// Whether only the build can tell the wheel's tag. The wheel may then turn out to serve later cells too.
    pub fn chooses_tag(&self) -> bool {
        self.makes_wheel
    }

    /// Whether the build decides which of the files that it has made go into the wheel.
    pub fn chooses_contents(&self) -> bool {
        self.makes_wheel
    }

    /// Whether the user's settings decide what is linked. setuptools may add a link to libpython by itself.
    pub fn controls_links(&self) -> bool {
        !self.makes_wheel
    }

    /// Whether the wheel may import what it does not declare, as a project that was not written for whlfactory may.
    pub fn may_import_undeclared(&self) -> bool {
        self.makes_wheel
    }
}
