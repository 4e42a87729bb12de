//! What ExternalProject and FetchContent keep in the tree. It can take hours to make, and we see nothing of its inside.
//!
//! So a resumed build keeps it, but only after changes that its own build tool is sure to notice, or that it has no
//! way to reach. Otherwise all of it goes, since one part may be built on another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::CmakeBuild;
use super::rules::binary_folders;
use super::words::{small_file, working_folders};
use crate::error::Result;
use crate::fingerprint::{Change, Changes, Difference, Inputs, is_c_family, is_tool_output};
use crate::ninja::{BuildLog, Edge, EdgeId, Graph};
use crate::system::files::{children, name_of, normalize, remove_folder, slashed};
use crate::system::stamp::Stamp;

/// The builds and downloads inside one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Nested {
    /// Their folders in the tree.
    pub folders: BTreeSet<PathBuf>,
    /// The commands of ExternalProject, as Ninja's log names them.
    steps: BTreeSet<String>,
    /// The folders in which ExternalProject builds.
    builds: BTreeSet<PathBuf>,
    /// The source folders that were fetched into the tree.
    fetched: BTreeSet<PathBuf>,
    /// The source folders that are built where they lie.
    in_place: BTreeSet<PathBuf>,
    /// What those held after the last build, where the project's snapshot does not reach.
    pub outside: Inputs,
    /// The project's files and folders that their commands and scripts name.
    named: BTreeSet<PathBuf>,
}

/// Whether a command is one of ExternalProject's steps up to the sources. To repeat it would fetch and patch again.
pub fn is_fetch_step(edge: &Edge) -> bool {
    regex!(r"-(mkdir|download|(update|patch)(_disconnected)?)$").is_match(&edge.name)
}

impl Nested {
    /// Call after configuring.
    pub fn find(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Self {
        let (build, mut nested, mut scripts) = (cell.tree.build(), Self::default(), Vec::new());
        for first in needed.iter().filter(|edge| graph.edges[**edge].name.ends_with("-mkdir")) {
            if let [source, binary, _install, temporary, stamps, ..] =
                &folders_made_by(&graph.edges[*first])[..]
            {
                let (own, others) = [source, binary, temporary, stamps]
                    .into_iter()
                    .cloned()
                    .partition::<Vec<_>, _>(|it| it.starts_with(&build));
                nested.builds.insert(binary.clone());
                nested.fetched.extend(own.contains(source).then(|| source.clone()));
                nested.folders.extend(own);
                nested.in_place.extend(others);
                scripts.extend([temporary.clone(), stamps.clone()]);
                for step in needed.iter().filter(|edge| graph.output(**edge).starts_with(stamps)) {
                    nested.steps.insert(graph.edges[*step].name.clone());
                    nested.named.extend(paths_under(cell.source, &graph.edges[*step].command));
                }
            }
        }
        for source in children(&build.join("_deps")) {
            if let Some(name) = name_of(&source).strip_suffix("-src") {
                let records = [
                    format!("_deps/{name}-subbuild"),
                    format!("CMakeFiles/fc-tmp/{name}"),
                    format!("CMakeFiles/fc-stamp/{name}"),
                ];
                nested.fetched.insert(source.clone());
                scripts.extend(records.iter().map(|folder| build.join(folder)));
                nested.folders.extend(records.iter().map(|folder| build.join(folder)).chain([source]));
            }
        }
        let scripts = scripts.iter().flat_map(|folder| children(folder));
        for text in scripts.filter_map(|file| small_file(&file)) {
            nested.named.extend(paths_under(cell.source, &String::from_utf8_lossy(&text)));
        }
        nested.named.retain(|path| !path.starts_with(&cell.tree.root) && !nested.in_place.contains(path));
        // Their files could not be told from the project's own.
        let shares = |folder: &PathBuf| binary_folders(cell).iter().any(|own| own.starts_with(folder));
        if nested.folders.iter().any(shares) { Self::default() } else { nested }
    }

    /// Call after the build that began at `start`.
    pub fn note_outside(&mut self, cell: &CmakeBuild, start: i64) {
        self.outside = Inputs::default();
        for folder in &self.in_place {
            self.outside.add_all_under(folder, |path| cell.is_outside(path) && !is_tool_output(path));
        }
        self.outside.distrust_since(start, |_| true);
    }

    /// Whether anything has written to the fetched sources since `time`. They are then no longer what a fetch gives.
    pub fn is_written_since(&self, time: i64) -> bool {
        let walk = |folder| WalkDir::new(folder).into_iter().filter_entry(|it| !is_tool_output(it.path()));
        self.fetched
            .iter()
            .flat_map(walk)
            .flatten()
            .any(|it| Stamp::of(it.path()).is_some_and(|it| it.changed > time))
    }

    /// Whether there is no ExternalProject.
    pub fn is_fetched_only(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether each step has run to its end.
    pub fn is_whole(&self, log: &BuildLog) -> bool {
        self.steps.iter().all(|step| log.run(step).is_some())
    }

    /// `is_compiled` tells the files that the outer build reads, and `built_at` is when the last build ended.
    pub fn outlasts(&self, changes: &Changes, is_compiled: impl Fn(&Path) -> bool, built_at: i64) -> bool {
        let is_under =
            |folders: &BTreeSet<PathBuf>, path: &Path| path.ancestors().any(|it| folders.contains(it));
        // A Makefile that was written by hand may not know its headers.
        let is_cmake = self.builds.iter().all(|folder| folder.join("CMakeCache.txt").exists());
        let is_harmless = |(path, difference): (&PathBuf, &Difference)| {
            // Make and Ninja notice an edit by the file's time.
            let is_noticed = *difference != Difference::Removed
                && Stamp::of(path).is_some_and(|it| it.modified > built_at);
            let is_source_edit = is_noticed && *difference == Difference::Edited && is_c_family(path);
            match (is_under(&self.named, path), is_under(&self.in_place, path)) {
                (true, _) => false,
                (false, true) => is_source_edit && is_cmake || is_noticed && changes.is_peripheral(path),
                // A folder that is built in place may reach its neighbours.
                (false, false) if !self.in_place.is_empty() => {
                    is_source_edit || changes.is_not_for_compilers(path)
                }
                (false, false) => {
                    is_compiled(path)
                        || is_c_family(path) && *difference != Difference::Removed
                        || changes.is_not_for_compilers(path)
                }
            }
        };
        let mut listings = self.outside.clone();
        let files = std::mem::take(&mut listings.files);
        let edited = files.iter().filter(|(path, seen)| seen.change(path) == Change::Content);
        !changes.are_unknown
            && changes
                .files
                .iter()
                .chain(edited.map(|(path, _)| (path, &Difference::Edited)))
                .all(is_harmless)
            && listings.are_current()
            && !self.is_written_since(built_at)
    }

    pub fn remove(&mut self) -> Result<()> {
        std::mem::take(self).folders.iter().try_for_each(|folder| remove_folder(folder))
    }

    /// Whether a resumed build leaves this command done. Configuring again is cheap only for CMake.
    pub fn keeps_done(&self, edge: &Edge) -> bool {
        let is_cmake = || working_folders(edge).iter().any(|folder| folder.join("CMakeCache.txt").exists());
        self.steps.contains(&edge.name)
            && (is_fetch_step(edge) || edge.name.ends_with("-configure") && !is_cmake())
    }
}

/// The source, binary, install, temporary and stamp folders. CMake 3.23 moved them from the command to a script.
fn folders_made_by(step: &Edge) -> Vec<PathBuf> {
    let words = step.words();
    let Some(script) = words.iter().find(|word| word.ends_with("-mkdirs.cmake")) else {
        return words
            .windows(2)
            .filter(|it| it[0] == "make_directory")
            .map(|it| PathBuf::from(&it[1]))
            .collect();
    };
    let text = std::fs::read_to_string(script).unwrap_or_default();
    let calls =
        text.split("file(MAKE_DIRECTORY").skip(1).filter_map(|call| call.split_once(")\n")).map(|it| it.0);
    let calls = calls.filter(|arguments| arguments.trim_start().starts_with('"'));
    calls
        .flat_map(|arguments| arguments.split('"').skip(1).step_by(2))
        .map(|it| normalize(it.as_ref()))
        .collect()
}

/// The existing paths under `root` that a command or a script spells out.
fn paths_under(root: &Path, text: &str) -> Vec<PathBuf> {
    let (start, text) = (slashed(root), text.replace("\\ ", " "));
    let longest = |rest: &str| {
        let line = rest.lines().next().unwrap_or_default();
        let ends =
            line.match_indices([' ', '"', '\'', ';', ']', ')', ',']).map(|(at, _)| at).chain([line.len()]);
        let paths = ends.take(8).map(|end| normalize(format!("{start}{}", &line[..end]).as_ref()));
        paths.filter(|path| path.exists()).last()
    };
    text.split(&start).skip(1).filter_map(longest).collect()
}
