//! Headers that have come or gone. A dependency file lists what a compile found, and not where it looked first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::CmakeBuild;
use super::words::expanded_words;
use crate::fingerprint::{Inputs, headers_under};
use crate::guard::include_folders;
use crate::ninja::{EdgeId, FileId, Graph, Kind};
use crate::system::files::normalize;

/// The folders that the compiles search, beyond the project's own. Those have a snapshot.
pub struct SearchPath {
    /// With their headers before the build.
    outside: BTreeMap<PathBuf, Vec<PathBuf>>,
    in_tree: BTreeSet<PathBuf>,
}

impl SearchPath {
    pub fn of(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Self {
        let (mut named, mut folders) = (HashSet::new(), BTreeSet::new());
        for id in needed.iter().filter(|edge| graph.is_compile(**edge)) {
            named.extend(include_folders(&expanded_words(&graph.edges[*id], graph)).map(str::to_owned));
            folders.extend(graph.source(*id).parent().map(PathBuf::from));
        }
        folders.extend(named.iter().map(|folder| normalize(&graph.folder.join(folder))));
        folders.extend(inherited_folders(cell));

        let mut path = Self { outside: BTreeMap::new(), in_tree: BTreeSet::new() };
        // A folder sorts before those inside it.
        for folder in folders {
            if folder.starts_with(cell.tree.build()) {
                if !folder.ancestors().any(|above| path.in_tree.contains(above)) {
                    path.in_tree.insert(folder);
                }
            } else if !cell.owns(&folder) && !folder.ancestors().any(|above| path.outside.contains_key(above))
            {
                path.outside.insert(folder.clone(), headers_under(&folder));
            }
        }
        path
    }

    /// The headers that a compile could find now. A built program, whose name has no suffix either, is none.
    pub fn headers(&self, graph: &Graph) -> BTreeSet<PathBuf> {
        let generated = self.in_tree.iter().flat_map(|folder| headers_under(folder));
        let is_built =
            |path: &PathBuf| graph.find(path).is_some_and(|file| graph.made_by(file) == Kind::Link);
        let all = self.outside.values().flatten().cloned().chain(generated.filter(|path| !is_built(path)));
        all.filter(|path| path.to_str().is_some()).collect()
    }

    pub fn add_to(&self, inputs: &mut Inputs) {
        self.outside.iter().for_each(|(folder, headers)| inputs.add_include_folder(folder, headers));
    }
}

/// The compiles that may have looked for one of `files`, each with that file.
pub fn who_looked_for(
    cell: &CmakeBuild,
    files: &[PathBuf],
    graph: &Graph,
    compiles: &[EdgeId],
) -> Vec<(EdgeId, PathBuf)> {
    // GCC takes a precompiled header in place of the header beside it.
    let is_precompiled = |file: &Path| file.extension().is_some_and(|suffix| suffix == "gch");
    let wanted = HashMap::<PathBuf, &PathBuf>::from_iter(
        files
            .iter()
            .map(|file| (if is_precompiled(file) { file.with_extension("") } else { file.clone() }, file)),
    );
    let names = HashSet::<&OsStr>::from_iter(wanted.keys().filter_map(|file| file.file_name()));
    let inherited = inherited_folders(cell);
    let mut spellings: HashMap<FileId, Vec<PathBuf>> = HashMap::new();
    let looked_for = |id: &EdgeId| {
        let edge = &graph.edges[*id];
        let mut asked = spelled_in(edge.command.replace('\\', "").as_bytes(), &names);
        for file in edge.reads() {
            let of_file = spellings.entry(file).or_insert_with(|| spellings_of(graph.path(file), &names));
            asked.extend(of_file.iter().cloned());
        }
        if asked.is_empty() {
            return None;
        }
        let words = expanded_words(edge, graph);
        let named = include_folders(&words).map(|folder| graph.folder.join(folder));
        let beside = BTreeSet::from_iter(edge.reads().filter_map(|file| graph.path(file).parent()));
        let mut folders = named.chain(beside.into_iter().map(PathBuf::from)).chain(inherited.iter().cloned());
        // What it has read is watched by its content.
        let is_unread =
            |file: &&&PathBuf| graph.find(file).is_none_or(|file| edge.reads().all(|read| read != file));
        let found = |folder: PathBuf| {
            asked.iter().find_map(|it| wanted.get(&normalize(&folder.join(it))).filter(is_unread))
        };
        folders.find_map(found).map(|file| (*id, (*file).clone()))
    };
    compiles.iter().filter(|_| !files.is_empty()).filter_map(looked_for).collect()
}

fn inherited_folders(cell: &CmakeBuild) -> Vec<PathBuf> {
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]
        .iter()
        .flat_map(|name| cell.variables.folders(name))
        .collect()
}

/// How a compile that reads `file` may have asked for a file with one of these names: as it asked for this one, or
/// as the text of this one does. `__has_include` leaves no other trace.
fn spellings_of(file: &Path, names: &HashSet<&OsStr>) -> Vec<PathBuf> {
    let mut spellings = spelled_in(&std::fs::read(file).unwrap_or_default(), names);
    if file.file_name().is_some_and(|name| names.contains(name)) {
        spellings.extend(
            file.ancestors().skip(1).filter_map(|above| file.strip_prefix(above).ok()).map(PathBuf::from),
        );
    }
    spellings
}

fn spelled_in(text: &[u8], names: &HashSet<&OsStr>) -> Vec<PathBuf> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)"[^"<>\n]+"|<[^"<>\n]+>"#).expect("a valid pattern"));
    let inside = |found: regex::bytes::Match| {
        PathBuf::from(&*String::from_utf8_lossy(&text[found.start() + 1..found.end() - 1]))
    };
    QUOTED
        .find_iter(text)
        .map(inside)
        .filter(|it| it.file_name().is_some_and(|name| names.contains(name)))
        .collect()
}
