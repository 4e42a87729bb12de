//! What each compile and build script has read. cargo goes by file times, and would miss a file replaced by an older one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::crates::Crates;
use super::messages::{Artifact, Messages, Script};
use super::options::Options;
use crate::backend::CellBuild;
use crate::error::Result;
use crate::fingerprint::{Changes, Difference, Inputs, Reading, is_tool_output};
use crate::system::files::{name_of, normalize, remove_file, remove_folder};
use crate::system::stamp::Stamp;
use crate::system::suffix::is_native_source;
use crate::system::walk::Walk;

/// By the file in which rustc or cargo has recorded the unit.
#[derive(Default, Serialize, Deserialize)]
pub struct Units(BTreeMap<PathBuf, Unit>);

#[derive(Serialize, Deserialize)]
struct Unit {
    /// cargo makes the unit again when these are gone.
    outputs: Vec<PathBuf>,
    inputs: Inputs,
    /// Whether it is the run of a build script, or a procedural macro. Either may read anything.
    runs_code: bool,
}

/// What rustc or cargo has written down of one compile, or of one run of a build script.
struct Record {
    path: PathBuf,
    outputs: Vec<PathBuf>,
    /// Files and folders.
    read: Vec<PathBuf>,
    /// Folders in which a new file counts.
    listed: BTreeSet<PathBuf>,
    is_script: bool,
}

impl Units {
    pub fn files(&self) -> BTreeSet<PathBuf> {
        self.0.values().flat_map(|unit| unit.inputs.files.keys()).cloned().collect()
    }

    /// Whether the project has a build script or a macro of its own. A new run makes their results again.
    pub fn run_own_code(&self) -> bool {
        self.0.values().any(|unit| unit.runs_code)
    }

    /// Removes what was made from a file that has changed. `killed_at` is the start of a build that never ended, and
    /// that made things from unknown files.
    ///
    /// A build script or a macro may read anything. So a run's first build also removes:
    ///
    /// - the results of the project's own build scripts and macros;
    /// - each of the project's units that the changes may have reached;
    /// - the results of all build scripts, if a variable has changed.
    pub fn discard_outdated(
        &mut self,
        options: &Options,
        cell: &CellBuild,
        crates: &Crates,
        killed_at: Option<i64>,
    ) -> Result<()> {
        let mut outputs = Vec::new();
        if let Some(start) = killed_at {
            for record in compiles(options, cell) {
                let is_known = self.0.contains_key(&record.path);
                if !is_known && record.read.iter().any(|file| can_change(file, options, cell)) {
                    outputs.extend(record.outputs);
                }
            }
            let has_run = |folder: &PathBuf| {
                folder.parent().and_then(Stamp::of).is_some_and(|stamp| stamp.changed > start)
            };
            outputs.extend(script_folders(cell).filter(has_run).flat_map(|folder| script_outputs(&folder)));
        }
        if !cell.history.is_later && cell.history.changes.has_new_variables {
            outputs.extend(script_folders(cell).flat_map(|folder| script_outputs(&folder)));
        }
        let listed = self.files();
        let is_outdated = |_: &PathBuf, unit: &mut Unit| {
            !unit.inputs.are_current()
                || (!cell.history.is_later && unit.may_be_stale(cell.history.changes, &listed, crates))
        };
        outputs.extend(self.0.extract_if(.., is_outdated).flat_map(|(_, unit)| unit.outputs));
        for path in outputs.iter().filter(|path| path.starts_with(&cell.tree.root)) {
            if path.is_dir() {
                remove_folder(path)?;
            } else {
                remove_file(path)?;
            }
        }
        if cell.history.is_later { Ok(()) } else { cell.history.changes.mark_caught_up() }
    }

    /// Notes what the build that began at `start` has read, and returns all of it.
    pub fn learn(&mut self, options: &Options, cell: &CellBuild, messages: &Messages, start: i64) -> Inputs {
        let mut all = Inputs::default();
        let scripts =
            messages.scripts.iter().filter_map(|script| Record::of_script(script, messages, options, cell));
        for Record { path, outputs, read, listed, is_script } in
            compiles(options, cell).into_iter().chain(scripts)
        {
            let mut inputs = Inputs::default();
            for path in read.iter().filter(|path| can_change(path, options, cell)) {
                for inputs in [&mut inputs, &mut all] {
                    inputs.add_file(path, Reading::Small);
                    inputs.add_all_under(path, |path| !is_tool_output(path));
                }
            }
            for folder in &listed {
                inputs.add_listing(folder);
                all.add_listing(folder);
            }
            inputs.distrust_since(start, |_| true);
            if !inputs.files.is_empty() {
                let mut macros = messages.artifacts.iter().filter_map(Artifact::macro_library);
                let runs_code = is_script || macros.any(|library| outputs.contains(library));
                self.0.insert(path, Unit { outputs, inputs, runs_code });
            }
        }
        let manifests = messages.artifacts.iter().map(|artifact| &artifact.manifest_path);
        for manifest in manifests.filter(|manifest| can_change(manifest, options, cell)) {
            // It may inherit from a workspace, and may gain a build script.
            for above in manifest.ancestors() {
                all.add_file(&above.join("Cargo.toml"), Reading::Small);
            }
            if let Some(folder) = manifest.parent()
                && !cell.source.starts_with(folder)
            {
                all.add_listing(folder);
            }
        }
        all.add_file(&options.workspace.join("Cargo.toml"), Reading::Small);
        all.add_file(&options.workspace.join("Cargo.lock"), Reading::Small);
        all.distrust_since(start, |_| true);
        all
    }
}

impl Unit {
    /// Whether it may have read what it has not told cargo of, and that may have changed since the last run. `listed`
    /// are the files that any unit is known to read.
    fn may_be_stale(&self, changes: &Changes, listed: &BTreeSet<PathBuf>, crates: &Crates) -> bool {
        let uses_macros = self.inputs.files.keys().any(|file| crates.is_with_macros(file));
        // A macro may open any other file of the project.
        let reaches = |(path, difference): (&PathBuf, &Difference)| {
            let name = name_of(path);
            let is_for_cargo = name.ends_with(".rs") || name == "Cargo.toml" || name == "Cargo.lock";
            let is_understood = is_for_cargo || (listed.contains(path) && *difference != Difference::Removed);
            self.inputs.files.contains_key(path) || (uses_macros && !is_understood)
        };
        let has_new_surroundings = changes.are_unknown || changes.has_new_variables || changes.has_new_commit;
        self.runs_code || has_new_surroundings || changes.files.iter().any(reaches)
    }
}

/// The `OUT_DIR` of each build script that has run in the tree.
fn script_folders(cell: &CellBuild) -> impl Iterator<Item = PathBuf> {
    Walk::new(cell.tree.build()).paths().filter(|path| path.ends_with("out"))
}

/// A build script's own folder, and its words to cargo. The last is their place in cargo's newer layout.
fn script_outputs(out_dir: &Path) -> [PathBuf; 3] {
    [out_dir.to_owned(), out_dir.with_file_name("output"), out_dir.with_file_name("run/stdout")]
}

impl Record {
    /// From one of rustc's dependency files, which unlike others start with their own name.
    fn of_compile(path: &Path, workspace: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(path).ok()?;
        let rules = Vec::from_iter(text.lines().filter_map(|line| line.split_once(": ")));
        let (_, sources) = rules.iter().find(|(output, _)| Path::new(output) == path)?;
        let sources = sources.replace("\\ ", "\0");
        Some(Self {
            path: path.to_owned(),
            outputs: rules.iter().map(|(output, _)| output.into()).collect(),
            read: sources
                .split(' ')
                .map(|source| normalize(&workspace.join(source.replace('\0', " "))))
                .collect(),
            listed: BTreeSet::new(),
            is_script: false,
        })
    }

    fn of_script(script: &Script, messages: &Messages, options: &Options, cell: &CellBuild) -> Option<Self> {
        let artifact = messages.artifacts.iter().find(|artifact| artifact.package_id == script.package_id)?;
        let folder = artifact.manifest_path.parent()?;
        let outputs = script_outputs(&script.out_dir);
        let path = outputs.iter().find(|path| path.is_file())?.clone();
        let text = String::from_utf8_lossy(&std::fs::read(&path).ok()?).into_owned();
        let declared = |key: &'static str| {
            let directives = text.lines().filter_map(|line| line.trim().strip_prefix("cargo:"));
            directives.filter_map(move |line| line.trim_start_matches(':').strip_prefix(key))
        };
        // As for cargo, a script that declares nothing depends on its whole crate.
        let declares = declared("rerun-if-").next().is_some();
        let mut undeclared =
            if can_change(folder, options, cell) { files_of_crate(folder) } else { Vec::new() };
        // Build scripts often declare a source and forget its headers.
        if declares {
            undeclared.retain(|file| is_native_source(file));
        }
        // A script may compile all that it finds in a folder. The crate's own gains files for other reasons.
        let with_sources =
            undeclared.iter().filter(|file| is_native_source(file)).filter_map(|file| file.parent());
        let listed = with_sources.filter(|parent| *parent != folder).map(PathBuf::from).collect();
        let read = declared("rerun-if-changed=").map(|path| folder.join(path)).chain(undeclared);
        Some(Self {
            outputs: outputs.into(),
            path,
            read: read.chain(script.libraries()).map(|path| normalize(&path)).collect(),
            listed,
            is_script: true,
        })
    }
}

/// The files in a crate's folder, less those of the crates inside it.
fn files_of_crate(folder: &Path) -> Vec<PathBuf> {
    let is_foreign = |path: &Path| is_tool_output(path) || path.join("Cargo.toml").exists();
    Walk::new(folder).skipping(is_foreign).paths().filter(|path| path.is_file()).collect()
}

/// The records of all that rustc has compiled in the tree.
fn compiles(options: &Options, cell: &CellBuild) -> Vec<Record> {
    let files = Walk::new(cell.tree.build()).paths();
    let records = files.filter(|file| file.extension().is_some_and(|suffix| suffix == "d"));
    records.filter_map(|file| Record::of_compile(&file, &options.workspace)).collect()
}

/// Whether a file must be watched. A downloaded crate never changes, and cargo answers for what is in the tree.
fn can_change(path: &Path, options: &Options, cell: &CellBuild) -> bool {
    !path.starts_with(&cell.tree.root)
        && (path.starts_with(cell.source) || !path.starts_with(&options.rust.home))
}
