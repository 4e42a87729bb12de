//! A tree that takes cells one after another.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::{BuildTools, Flavour, Gpu};
use crate::error::Result;
use crate::event::Observer;
use crate::fingerprint::Toolchain;
use crate::plan::Cell;
use crate::python::Environment;
use crate::system::files::{children, remove_file, set_modified};
use crate::system::stamp::Stamp;
use crate::system::variables::Variables;
use crate::system::walk::Walk;
use crate::toolchain::gpu::{self, Configuration};
use crate::tree::{Claim, Tree};

/// A tree, held for this run.
pub struct Lane<'a> {
    pub tree: Tree,
    /// The flavour's first cell. It makes the SDK archive.
    pub first: &'a Cell,
    pub gpu: Configuration,
    /// Whether the tree was to be resumed, and was built with other compilers or tools.
    pub has_new_toolchain: bool,
    /// The programs of CMake and Ninja, if the run uses them.
    tools: Vec<&'a Path>,
    is_cleared: AtomicBool,
    is_used: AtomicBool,
    start: OnceLock<StartingState>,
    _claim: Claim,
}

/// What `prepare` may have left in a tree. Every cell starts with it.
struct StartingState {
    top_level: Vec<PathBuf>,
    empty_folders: Vec<PathBuf>,
    files: Vec<PreparedFile>,
}

struct PreparedFile {
    path: PathBuf,
    stamp: Stamp,
    copy: PathBuf,
}

impl StartingState {
    fn of(tree: &Tree, prepared: &[PathBuf]) -> Result<Self> {
        let mut files = Vec::new();
        let copies = tree.root.join("prepared");
        for (number, file) in prepared.iter().filter(|file| !file.is_symlink()).enumerate() {
            let Some(stamp) = Stamp::of(file) else { continue };
            let copy = copies.join(number.to_string());
            fs_err::create_dir_all(&copies)?;
            fs_err::copy(file, &copy)?;
            files.push(PreparedFile { path: file.clone(), stamp, copy });
        }
        let mut top_level = children(&tree.root);
        top_level.retain(|path| *path != tree.build());
        let empty_folders =
            Walk::new(tree.build()).folders().filter(|folder| children(folder).is_empty()).collect();
        Ok(Self { top_level, empty_folders, files })
    }

    /// Undoes what a cell has written to the prepared files, such as a patch for its own Python.
    fn restore_files(&self) -> Result<()> {
        for file in self.files.iter().filter(|file| Stamp::of(&file.path) != Some(file.stamp)) {
            remove_file(&file.path)?;
            fs_err::create_dir_all(file.path.parent().expect("it is in the tree"))?;
            fs_err::copy(&file.copy, &file.path)?;
            set_modified(&file.path, file.stamp.modified_time())?;
        }
        Ok(())
    }
}

impl<'a> Lane<'a> {
    /// Takes hold of the flavour's own tree, and cleans it unless it is to `resume` and has the same toolchain.
    pub fn open(
        first: &'a Cell,
        source: &Path,
        tools: Option<&'a BuildTools>,
        resume: bool,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let tools = Vec::from_iter(tools.iter().flat_map(|tools| [&*tools.cmake.path, &tools.ninja.path]));
        let lane = Self::in_tree(first.flavour.tree.clone(), first, source, tools, resume, observer)?;
        lane.tree.remove_sides()?;
        Ok(lane)
    }

    /// A further lane of the flavour, with a clean tree.
    pub fn side(&self, number: usize, source: &Path, observer: &dyn Observer) -> Result<Self> {
        Self::in_tree(self.tree.side(number), self.first, source, self.tools.clone(), false, observer)
    }

    fn in_tree(
        tree: Tree,
        first: &'a Cell,
        source: &Path,
        tools: Vec<&'a Path>,
        resume: bool,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let Flavour { gpu, cross, has_debug_symbols, .. } = &*first.flavour;
        let variables = &first.build.variables;
        let claim = tree.claim(observer)?;
        let toolkit = gpu.as_ref().map(|gpu| &gpu.toolkit);
        let toolchain =
            Toolchain::new(variables, &tools, &(&tree, source, toolkit, cross, has_debug_symbols));
        let mut is_resumed = false;
        let mut has_new_toolchain = false;
        if resume && let Some(known) = Toolchain::load(&tree.states()) {
            is_resumed = known.is_same_as(&toolchain)?;
            has_new_toolchain = !is_resumed;
        }
        if has_new_toolchain {
            observer.note(&format!("the toolchain has changed, so {} is built again", tree.root.display()));
        }
        if !is_resumed {
            claim.clean(has_new_toolchain)?;
            toolchain.save(&tree.states())?;
        }
        fs_err::create_dir_all(tree.root.join("logs"))?;
        let configure = |gpu: &Gpu| {
            let options = gpu::Options { archs: &gpu.archs, quick: gpu.quick, fast_math: gpu.fast_math };
            gpu.toolkit.configuration(&options, &tree.root.join("toolkit"), variables)
        };
        let gpu = gpu.as_ref().map(configure).transpose()?.unwrap_or_default();
        Ok(Self {
            tree,
            first,
            gpu,
            has_new_toolchain,
            tools,
            is_cleared: AtomicBool::new(!is_resumed),
            is_used: AtomicBool::new(false),
            start: OnceLock::new(),
            _claim: claim,
        })
    }

    /// Removes from a resumed tree what this run must make again. Call it before anything writes there for `cell`.
    pub fn clear_for(&self, cell: &Cell, kept: &[PathBuf]) -> Result<()> {
        if let Some(builder) = &cell.build.builder
            && !self.is_cleared.swap(true, Ordering::SeqCst)
        {
            builder.clear(&cell.flavour.tree, None, kept)?;
        }
        Ok(())
    }

    /// Removes all that the tree's last cell may not hand on. `prepared` are the files that `prepare` has put in it.
    pub fn clear_for_cell(&self, cell: &Cell, run: &str, mut prepared: Vec<PathBuf>) -> Result<()> {
        let Some(builder) = &cell.build.builder else { return Ok(()) };
        if self.start.get().is_none() {
            let start = StartingState::of(&self.tree, &prepared)?;
            self.start.get_or_init(|| start);
        }
        let start = self.start.get().expect("it has been set");
        prepared.extend(start.top_level.iter().cloned());
        builder.clear(&self.tree, Some(run), &prepared)?;
        for folder in &start.empty_folders {
            fs_err::create_dir_all(folder)?;
        }
        start.restore_files()
    }

    /// Copies the build folder of `other`, as if this lane had built the same cells.
    pub fn copy_from(&self, other: &Lane) -> Result<()> {
        self.is_used.store(true, Ordering::SeqCst);
        other.tree.copy_build_to(&self.tree)
    }

    /// Drops all that its builds have made, but for the `kept` files. The stored objects make that cheap.
    pub fn start_over(&self, kept: Vec<PathBuf>) -> Result<()> {
        self.is_used.store(false, Ordering::SeqCst);
        self.tree.forget_build(&kept.into_iter().collect())
    }

    /// Whether an earlier cell of this run has used the tree. Call it once for each cell.
    pub fn enter(&self) -> bool {
        self.is_used.swap(true, Ordering::SeqCst)
    }

    /// What the programs that work on a cell find in their environment.
    pub fn variables(&self, cell: &Cell, environment: Option<&Environment>) -> Variables {
        let own = &cell.build.variables;
        let mut variables = own.clone();
        // CMake 4 refuses projects written for versions before 3.5, though they build.
        let mut defaults = vec![("CMAKE_POLICY_VERSION_MINIMUM", "3.5")];
        if let Some(version) = cell.flavour.platform.usual_macos() {
            defaults.push(("MACOSX_DEPLOYMENT_TARGET", version));
        }
        variables.extend(defaults.into_iter().filter(|(name, _)| own.get(name).is_none()));
        variables.extend(environment.map(Environment::variables).unwrap_or_default());
        variables.extend(own.changed());
        variables.extend(&self.gpu.variables);

        if let Some(headers) = environment.and_then(Environment::header_folder)
            && let Ok(path) =
                std::env::join_paths(own.folders("CPATH").iter().map(PathBuf::as_path).chain([headers]))
        {
            variables.extend([("CPATH", path)]);
        }
        if let Ok(path) = std::env::join_paths(self.search_path(own, environment)) {
            variables.extend([("PATH", path)]);
        }
        variables
    }

    /// The folders of `PATH`: the environment's, those of the tools that are not on it yet, and the cell's `own`.
    fn search_path(&self, own: &Variables, environment: Option<&Environment>) -> Vec<PathBuf> {
        let inherited = Vec::from_iter(own.path("PATH").iter().flat_map(std::env::split_paths));
        let mut folders = Vec::new();
        if let Some(environment) = environment {
            folders.push(environment.bin.clone());
        }
        let tool_folders = self.tools.iter().filter_map(|tool| tool.parent().map(PathBuf::from));
        folders.extend(tool_folders.filter(|folder| !inherited.contains(folder)));
        folders.extend(inherited);
        folders
    }
}
