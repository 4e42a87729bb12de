//! Headers that have come or gone. A dependency file lists what a compile found, and not where it looked first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex::bytes::regex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::CmakeBuild;
use super::words::expanded_words;
use crate::fingerprint::{Headers, Inputs, headers_under, is_in_project};
use crate::guard::include_folders;
use crate::ninja::{Edge, EdgeId, FileId, Graph, Kind};
use crate::system::files::normalize;
use crate::system::stamp::Stamp;

/// The folders that the compiles search, other than the compilers' own.
pub struct SearchPath {
    folders: BTreeSet<PathBuf>,
    /// What was in those outside the tree before the build.
    before: Listings,
    /// The headers in those beyond the project's snapshot. A wheel is skipped only while they are the same.
    outside: BTreeMap<PathBuf, Headers>,
}

/// The files under some folders, none of which is under another.
#[derive(Default, Serialize, Deserialize)]
pub struct Listings(BTreeMap<PathBuf, Headers>);

impl SearchPath {
    pub fn of(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Self {
        let mut folders = BTreeSet::from_iter(inherited_folders(cell));
        for id in needed.iter().filter(|edge| graph.is_compile(**edge)) {
            folders.extend(named_folders(&graph.edges[*id], graph));
            folders.extend(graph.source(*id).parent().map(PathBuf::from));
        }
        let mut path = Self { folders, before: Listings::default(), outside: BTreeMap::new() };
        for root in roots(cell, &path.folders).into_iter().filter(|root| !cell.tree.holds(root)) {
            if cell.is_outside(&root) {
                path.outside.insert(root.clone(), headers_under(&root, |_| false));
            }
            path.before.0.insert(root.clone(), list(&root, graph));
        }
        path
    }

    /// Call after the build. What the compiles could have found, also beside the headers that they have read.
    pub fn listings(&self, cell: &CmakeBuild, graph: &Graph, system_folders: &BTreeSet<PathBuf>) -> Listings {
        // A link lists its libraries, and GNU ld cuts their paths at spaces, which may leave a folder such as /tmp.
        let compiles = graph.edges.iter().filter(|edge| edge.kind != Kind::Link);
        let headers = HashSet::<_>::from_iter(compiles.flat_map(|edge| &edge.headers));
        let mut beside =
            BTreeSet::from_iter(headers.into_iter().filter_map(|file| graph.path(*file).parent()));
        beside.retain(|folder| !folder.ancestors().any(|above| system_folders.contains(above)));
        let folders = self.folders.iter().cloned().chain(beside.into_iter().map(PathBuf::from)).collect();
        let listing = |root: PathBuf| {
            let files = self.before.0.get(&root).cloned().unwrap_or_else(|| list(&root, graph));
            (root, files)
        };
        Listings(roots(cell, &folders).into_iter().map(listing).collect())
    }

    pub fn add_to(&self, inputs: &mut Inputs) {
        for (folder, headers) in &self.outside {
            inputs.add_include_folder(folder, headers);
        }
    }
}

impl Listings {
    /// The files that have come or gone since, or that a link now leads to in place of others.
    pub fn moved_files(&self, graph: &Graph) -> Vec<PathBuf> {
        let mut moved = BTreeSet::new();
        for (root, before) in &self.0 {
            let now = list(root, graph);
            let differing =
                now.keys().chain(before.keys()).filter(|path| now.get(*path) != before.get(*path));
            moved.extend(differing.map(PathBuf::from));
        }
        moved.into_iter().collect()
    }
}

/// The fewest folders whose listings cover these. A header may climb out of its folder with `..`, so the project and
/// the build folder are each listed as a whole.
fn roots(cell: &CmakeBuild, folders: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let build = cell.tree.build();
    let mut roots = BTreeSet::new();
    // A folder sorts before those inside it.
    for folder in folders {
        if folder.starts_with(&build) {
            roots.insert(build.clone());
        } else if is_in_project(cell.source, folder) {
            roots.insert(cell.source.to_owned());
        } else if !roots.iter().any(|root| is_in_project(root, folder)) {
            roots.insert(folder.clone());
        }
    }
    roots
}

/// Any file can be included, whatever its name. What is compiled or linked is none, though it comes and goes.
fn list(folder: &Path, graph: &Graph) -> Headers {
    let mut files = headers_under(folder, |_| true);
    if folder == graph.folder {
        files
            .retain(|path, _| !graph.find(path).is_some_and(|file| graph.made_by(file).is_compile_or_link()));
    }
    files
}

/// Whether a file has come or gone under one of the compilers' own folders since `time`.
pub fn has_changed(folders: &BTreeSet<PathBuf>, time: i64) -> bool {
    let is_outermost = |folder: &&PathBuf| !folder.ancestors().skip(1).any(|above| folders.contains(above));
    let entries = folders.iter().filter(is_outermost).flat_map(WalkDir::new).flatten();
    let mut inner = entries.filter(|entry| !entry.file_type().is_file());
    inner.any(|entry| Stamp::of(entry.path()).is_some_and(|stamp| stamp.changed > time))
}

/// The compiles that may have looked for one of `files`, each with that file.
pub fn who_looked_for(
    cell: &CmakeBuild,
    files: &[PathBuf],
    graph: &Graph,
    compiles: &[EdgeId],
) -> HashMap<EdgeId, PathBuf> {
    let wanted = HashMap::<PathBuf, &PathBuf>::from_iter(files.iter().map(|file| (included_as(file), file)));
    let names = HashSet::<&OsStr>::from_iter(wanted.keys().filter_map(|file| file.file_name()));
    let inherited = inherited_folders(cell);
    let slot = cell.tree.slot();
    let is_in_slot = |path: &PathBuf| path.starts_with(&slot);
    let mut spellings: HashMap<FileId, Vec<PathBuf>> = HashMap::new();
    let mut lookers = HashMap::new();
    for id in compiles.iter().filter(|id| graph.edges[**id].kind != Kind::Link) {
        let edge = &graph.edges[*id];
        let mut folders = own_search_path(edge, graph);
        folders.extend(inherited.iter().cloned());
        // Python's headers come and go with every switch, and most compiles do not search them.
        if files.iter().all(is_in_slot) && !folders.iter().any(is_in_slot) {
            continue;
        }
        let mut asked = spelled_in(edge.command.replace('\\', "").as_bytes(), &names);
        for file in edge.reads() {
            let of_file = spellings.entry(file).or_insert_with(|| spellings_of(graph.path(file), &names));
            asked.extend(of_file.iter().cloned());
        }
        // A file that the compile has read is watched by its content.
        let was_read =
            |path: &Path| graph.find(path).is_some_and(|file| edge.reads().any(|read| read == file));
        let tried =
            folders.iter().flat_map(|folder| asked.iter().map(move |name| normalize(&folder.join(name))));
        let mut matching = tried.filter_map(|path| wanted.get(&path).copied());
        if let Some(file) = matching.find(|file| !was_read(file)) {
            lookers.insert(*id, file.clone());
        }
    }
    lookers
}

/// The folders that a compile's options name, and then those of the files that it has read.
fn own_search_path(edge: &Edge, graph: &Graph) -> Vec<PathBuf> {
    let beside = BTreeSet::from_iter(edge.reads().filter_map(|file| graph.path(file).parent()));
    let mut folders = named_folders(edge, graph);
    folders.extend(beside.into_iter().map(PathBuf::from));
    folders
}

/// The path by which a compile asks for a file. GCC takes a precompiled header in place of the header beside it.
fn included_as(file: &Path) -> PathBuf {
    if file.extension().is_some_and(|suffix| suffix == "gch") {
        file.with_extension("")
    } else {
        file.to_owned()
    }
}

/// The include folders of a command, also in the options' long forms and in those that a driver passes on.
fn named_folders(edge: &Edge, graph: &Graph) -> Vec<PathBuf> {
    let long = regex::regex!("^--(include-directory(-after)?|include-path|system-include)");
    let mut words = Vec::new();
    for word in expanded_words(edge, graph) {
        match word.strip_prefix("-Wp,").or(word.strip_prefix("-Xcompiler=")) {
            Some(passed) => words.extend(passed.split(',').map(str::to_owned)),
            None => words.push(long.replace(&word, "-I").into_owned()),
        }
    }
    include_folders(&words).map(|folder| normalize(&graph.folder.join(folder))).collect()
}

fn inherited_folders(cell: &CmakeBuild) -> Vec<PathBuf> {
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]
        .iter()
        .flat_map(|name| cell.env.variables.folders(name))
        .collect()
}

/// How a compile that reads `file` may have asked for a file with one of these names: as it asked for this one, or
/// as the directives in this one do. `__has_include` leaves no other trace.
fn spellings_of(file: &Path, names: &HashSet<&OsStr>) -> Vec<PathBuf> {
    let text = std::fs::read(file).unwrap_or_default();
    let directives = regex!(r"(?-u)#(\\\r?\n|[^\n])*").find_iter(&text);
    let mut spellings = Vec::from_iter(directives.flat_map(|line| spelled_in(line.as_bytes(), names)));
    if file.file_name().is_some_and(|name| names.contains(name)) {
        spellings.extend(
            file.ancestors().skip(1).filter_map(|above| file.strip_prefix(above).ok()).map(PathBuf::from),
        );
    }
    spellings
}

/// A macro may put the quotes around a bare name.
fn spelled_in(text: &[u8], names: &HashSet<&OsStr>) -> Vec<PathBuf> {
    let found = regex!(r#"(?-u)"[^"<>\n]+"|<[^"<>\n]+>|[\w./+-]+\.\w+"#).find_iter(text);
    let paths = found
        .map(|name| PathBuf::from(String::from_utf8_lossy(name.as_bytes()).trim_matches(['"', '<', '>'])));
    paths.filter(|path| path.file_name().is_some_and(|name| names.contains(name))).collect()
}
