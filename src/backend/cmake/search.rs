//! Headers that have come or gone. A dependency file lists what a compile found, and not where it looked first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::CmakeBuild;
use super::words::expanded_words;
use crate::fingerprint::{Headers, Inputs, headers_under};
use crate::guard::include_folders;
use crate::ninja::{Edge, EdgeId, FileId, Graph, Kind};
use crate::system::files::normalize;

/// The folders that the compiles search, beyond the project's own. Those have a snapshot.
pub struct SearchPath {
    /// With their headers before the build.
    outside: BTreeMap<PathBuf, Headers>,
    in_tree: BTreeSet<PathBuf>,
}

impl SearchPath {
    pub fn of(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Self {
        let mut folders = BTreeSet::from_iter(inherited_folders(cell));
        for id in needed.iter().filter(|edge| graph.is_compile(**edge)) {
            folders.extend(named_folders(&graph.edges[*id], graph));
            folders.extend(graph.source(*id).parent().map(PathBuf::from));
        }
        let mut path = Self { outside: BTreeMap::new(), in_tree: BTreeSet::new() };
        // A folder sorts before those inside it.
        for folder in folders {
            if folder.starts_with(cell.tree.build()) {
                if !folder.ancestors().any(|above| path.in_tree.contains(above)) {
                    path.in_tree.insert(folder);
                }
            } else if cell.is_outside(&folder)
                && !folder.ancestors().any(|above| path.outside.contains_key(above))
            {
                path.outside.insert(folder.clone(), headers_under(&folder, |_| false));
            }
        }
        path
    }

    /// The headers that a compile could find now. A built program, whose name has no suffix either, is none.
    pub fn headers(&self, graph: &Graph) -> Headers {
        let read = HashSet::<_>::from_iter(graph.edges.iter().flat_map(|edge| &edge.headers));
        let names = HashSet::<_>::from_iter(read.into_iter().map(|file| graph.path(*file).file_name()));
        let generated = self
            .in_tree
            .iter()
            .flat_map(|folder| headers_under(folder, |it| names.contains(&it.file_name())));
        let is_built = |path: &str| graph.find(path).is_some_and(|file| graph.made_by(file) == Kind::Link);
        self.outside
            .values()
            .flat_map(Headers::clone)
            .chain(generated.filter(|(path, _)| !is_built(path)))
            .collect()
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
        let named = named_folders(edge, graph).into_iter();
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
        .flat_map(|name| cell.variables.folders(name))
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
    let paths =
        found.map(|it| PathBuf::from(String::from_utf8_lossy(it.as_bytes()).trim_matches(['"', '<', '>'])));
    paths.filter(|it| it.file_name().is_some_and(|name| names.contains(name))).collect()
}
