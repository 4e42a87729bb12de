//! The sources that FetchContent and ExternalProject have fetched into a tree.
//!
//! One passes to the next cell if nothing has written to it, a patch included. A git tag or branch is taken to hold
//! still for one run. Only a commit, or an archive with its hash, passes to a later run. The steps after the download
//! always run again.

use std::path::PathBuf;

use regex::regex;
use serde::{Deserialize, Serialize};

use super::CmakeBuild;
use super::cache::{binary_folders, quoted_paths};
use super::words::small_file;
use crate::error::Result;
use crate::ninja::{Edge, EdgeId, Graph};
use crate::system::files::{children, name_of, remove_file};
use crate::system::stamp::Stamp;
use crate::system::walk::Walk;

/// One fetched folder of sources.
#[derive(Clone, Serialize, Deserialize)]
pub struct Download {
    source: PathBuf,
    /// Where CMake keeps the stamps of its steps.
    stamps: PathBuf,
    /// Its scripts, and the folders that the first step makes.
    records: Vec<PathBuf>,
}

/// The folders of an ExternalProject.
pub struct ExternalProject {
    pub source: PathBuf,
    pub binary: PathBuf,
    temporary: PathBuf,
    stamps: PathBuf,
}

impl Download {
    /// Call after configuring.
    pub fn find_all(cell: &CmakeBuild, projects: &[ExternalProject]) -> Vec<Self> {
        let build = cell.tree.build();
        let mut downloads = Vec::new();
        for project in projects {
            if project.source.starts_with(&build) {
                let records = vec![project.temporary.clone(), project.stamps.clone()];
                downloads.push(Self {
                    source: project.source.clone(),
                    stamps: project.stamps.clone(),
                    records,
                });
            }
        }
        for source in children(&build.join("_deps")) {
            let folder_name = name_of(&source);
            let Some(name) = folder_name.strip_suffix("-src") else { continue };
            let sub_build = build.join(format!("_deps/{name}-subbuild"));
            if sub_build.is_dir() {
                let prefix = sub_build.join(format!("{name}-populate-prefix"));
                let stamps = prefix.join(format!("src/{name}-populate-stamp"));
                downloads.push(Self { source, stamps, records: vec![prefix.join("tmp"), sub_build] });
            } else {
                // From CMake 3.30, FetchContent needs no build of its own.
                let stamps = build.join("CMakeFiles/fc-stamp").join(name);
                let records = vec![build.join("CMakeFiles/fc-tmp").join(name), stamps.clone()];
                downloads.push(Self { source, stamps, records });
            }
        }
        // Their files could not be told from the project's own.
        let own_folders = binary_folders(cell);
        let is_apart = |place: &PathBuf| {
            place.starts_with(&build) && !own_folders.iter().any(|folder| folder.starts_with(place))
        };
        downloads.retain(|download| download.records.iter().chain([&download.source]).all(is_apart));
        downloads
    }

    /// What of it may pass to the next cell.
    pub fn kept_places(&self, is_same_run: bool) -> Vec<PathBuf> {
        let scripts = self.scripts();
        let has_hash = regex!(r"\b(MD5|SHA\w+)=[0-9a-fA-F]{32}").is_match(&scripts);
        let has_commit = regex!(r#"checkout "?[0-9a-f]{40}\b"#).is_match(&scripts);
        let is_pinned = has_hash || has_commit || (is_same_run && self.source.join(".git").exists());
        if is_pinned && self.fetched_at().is_some_and(|time| !self.is_written_since(time)) {
            return [std::slice::from_ref(&self.source), &self.records].concat();
        }
        // CMake checks an archive's hash before it unpacks that again.
        let archives = regex!(r#"(?m)^if\(EXISTS "([^"]+)"\)\s+check_file_hash"#).captures_iter(&scripts);
        archives.map(|found| PathBuf::from(&found[1])).collect()
    }

    /// Whether a command is the step that fetches it, or the one before that.
    pub fn is_fetched_by(&self, graph: &Graph, id: EdgeId) -> bool {
        graph.output(id).starts_with(&self.stamps)
            && regex!("-(mkdir|download)$").is_match(&graph.edges[id].name)
    }

    /// Makes CMake repeat all that follows the download. A patch that changed nothing for one Python may for the next.
    pub fn forget_later_steps(&self) -> Result<()> {
        let is_later =
            regex!(r"(^|-)(update|patch|configure|build|install|test|done)(_disconnected)?(\.stamp)?$");
        let stamps = children(&self.stamps).into_iter().filter(|stamp| is_later.is_match(&name_of(stamp)));
        for stamp in stamps.filter(|stamp| stamp.is_file()) {
            remove_file(&stamp)?;
        }
        Ok(())
    }

    /// The text of CMake's scripts for it, which say where it comes from.
    fn scripts(&self) -> String {
        let files = self.records.iter().chain([&self.stamps]).flat_map(|folder| children(folder));
        let bytes = Vec::from_iter(files.filter_map(|file| small_file(&file))).concat();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn fetched_at(&self) -> Option<i64> {
        let is_download = |stamp: &PathBuf| regex!(r"(^|-)download(\.stamp)?$").is_match(&name_of(stamp));
        let stamp = children(&self.stamps).into_iter().find(is_download)?;
        Some(Stamp::of(&stamp)?.changed)
    }

    fn is_written_since(&self, time: i64) -> bool {
        let paths = Walk::new(&self.source).skipping(|path| path.ends_with(".git")).paths();
        let mut stamps = paths.filter_map(|path| Stamp::of(&path));
        !self.source.is_dir() || stamps.any(|stamp| stamp.changed > time)
    }
}

impl ExternalProject {
    pub fn find_all(graph: &Graph, needed: &[EdgeId]) -> Vec<Self> {
        let first_steps =
            needed.iter().map(|id| &graph.edges[*id]).filter(|edge| edge.name.ends_with("-mkdir"));
        let project = |step: &Edge| {
            let mut folders = folders_made_by(step).into_iter();
            Some(Self {
                source: folders.next()?,
                binary: folders.next()?,
                // The install folder comes between.
                temporary: folders.nth(1)?,
                stamps: folders.next()?,
            })
        };
        first_steps.filter_map(project).collect()
    }
}

/// The source, binary, install, temporary and stamp folders. CMake 3.23 moved them from the command to a script.
fn folders_made_by(step: &Edge) -> Vec<PathBuf> {
    let words = step.words();
    let Some(script) = words.iter().find(|word| word.ends_with("-mkdirs.cmake")) else {
        let made = words.windows(2).filter(|pair| pair[0] == "make_directory");
        return made.map(|pair| PathBuf::from(&pair[1])).collect();
    };
    let text = std::fs::read_to_string(script).unwrap_or_default();
    let mut folders = Vec::new();
    for call in regex!(r#"file\(MAKE_DIRECTORY((?:\s+"[^"]*")+)"#).captures_iter(&text) {
        folders.extend(quoted_paths(&call[1]));
    }
    folders
}
