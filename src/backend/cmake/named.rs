//! The files that a command line names. Ninja knows only those that the project has declared.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Job;
use super::reach::Sources;
use crate::fingerprint::{Inputs, Ledger, Reading};
use crate::guard::INCLUDE_OPTIONS;
use crate::ninja::{Edge, EdgeId, Graph, Kind};
use crate::system::files::normalize;

const LARGEST_TEXT: u64 = 1 << 20;
const DEEPEST_RESPONSE_FILE: usize = 16;

/// A command's words, each response file followed by the words in it.
pub fn expanded_words(edge: &Edge, graph: &Graph) -> Vec<String> {
    let (mut words, mut opened) = (Vec::new(), BTreeSet::new());
    let mut pending = Vec::from_iter(edge.words().into_iter().rev().map(|word| (word, 0)));
    while let Some((word, depth)) = pending.pop() {
        let file = word.strip_prefix('@').or(word.split_once(",@").map(|(_, file)| file));
        let file = file.filter(|file| depth < DEEPEST_RESPONSE_FILE && opened.insert(file.to_string()));
        if let Some(bytes) = file.and_then(|file| small_file(&graph.folder.join(file))) {
            let text = String::from_utf8_lossy(&bytes);
            let inner =
                shlex::split(&text).unwrap_or_else(|| text.split_whitespace().map(Into::into).collect());
            pending.extend(inner.into_iter().rev().map(|word| (word, depth + 1)));
        }
        words.push(word);
    }
    words
}

/// The parts of a word that may be a path, as in `@FILE`, `-specs=FILE`, `-TFILE` and `-Wl,--script,FILE,-s`.
pub fn possible_paths(word: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| ",=@".contains(c) || c == ':' && word.starts_with('/');
    let tails = word.match_indices(is_mark).map(|(at, _)| &word[at + 1..]);
    let parts = [word].into_iter().chain(tails).chain(word.split(is_mark).skip(1));
    let parts = parts.map(|part| part.strip_prefix("-T").unwrap_or(part).trim_matches(['"', '\\']));
    parts.filter(|part| !part.is_empty() && !part.starts_with('-'))
}

/// The existing files that some words name. They start in `folder`, and may `cd` to another.
pub fn files_in(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let (mut folder, mut files) = (folder.to_owned(), Vec::new());
    for (at, word) in words.iter().enumerate() {
        match at.checked_sub(1).map(|before| words[before].as_str()) {
            Some("cd") => folder = folder.join(word),
            _ => files
                .extend(possible_paths(word).map(|it| normalize(&folder.join(it))).filter(|it| it.is_file())),
        }
    }
    files
}

/// The folders that a custom command changes to.
pub fn working_folders(edge: &Edge) -> Vec<PathBuf> {
    let words = shlex::split(edge.joined_commands()).unwrap_or_default();
    words.windows(2).filter(|pair| pair[0] == "cd").map(|pair| PathBuf::from(&pair[1])).collect()
}

/// The text of a file, if it is a script.
pub fn script(path: &Path) -> Option<Vec<u8>> {
    let suffixes = ["py", "sh", "bash", "bat", "cmd", "cmake"];
    let is_known = path.extension().is_some_and(|suffix| suffixes.iter().any(|it| suffix == *it));
    small_file(path).filter(|text| is_known || text.starts_with(b"#!"))
}

pub fn small_file(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_TEXT)?;
    std::fs::read(path).ok()
}

/// Makes each file that a compile or a link names one of its inputs in the graph, so that the ledger watches it.
/// One that the ledger has stays an input when it is gone.
pub fn add_to_graph(graph: &mut Graph, needed: &[EdgeId], ledger: &Ledger, sources: &mut Sources) {
    let mut resolved: HashMap<String, Option<PathBuf>> = HashMap::new();
    for id in needed {
        let edge = &graph.edges[*id];
        if !matches!(edge.kind, Kind::Compile | Kind::Link) || edge.command.starts_with("cd ") {
            continue;
        }
        let words = expanded_words(edge, graph);
        let embedded = sources.embedded_names(graph, edge, &words);
        let own = words.iter().take_while(|word| *word != "cd").enumerate();
        let read = own.filter(|(at, word)| {
            let is_output = *at > 0 && ["-o", "-MF", "-MT"].contains(&words[at - 1].as_str());
            !is_output && !word.starts_with("-D") && !INCLUDE_OPTIONS.iter().any(|it| word.starts_with(it))
        });
        let names = read.flat_map(|(_, word)| possible_paths(word)).map(str::to_owned);
        // CMake declares what it keeps in this folder.
        let names = names.chain(libraries(&words)).chain(embedded).filter(|it| !it.contains("CMakeFiles/"));
        let resolve = |name: &String| {
            let path = normalize(&graph.folder.join(name));
            let is_input = match graph.find(&path).map(|file| graph.made_by(file)) {
                Some(Kind::Generator) => true,
                Some(Kind::Compile | Kind::Link | Kind::Scan) => false,
                _ => path.is_file() || ledger.contains_key(&path),
            };
            is_input.then_some(path)
        };
        let paths = BTreeSet::from_iter(
            names.filter_map(|it| resolved.entry(it).or_insert_with_key(resolve).clone()),
        );
        for path in paths {
            let file = graph.intern(&path.to_string_lossy());
            if !graph.edges[*id].inputs.contains(&file) {
                graph.edges[*id].inputs.push(file);
            }
        }
    }
}

/// Every file that a link's `-l` options could find in its `-L` folders.
fn libraries(words: &[String]) -> Vec<String> {
    let valued = |option: &'static str| words.iter().filter_map(move |word| word.strip_prefix(option));
    let names = valued("-l").flat_map(|name| match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None => ["so", "a", "dll.a", "dylib"].map(|suffix| format!("lib{name}.{suffix}")).to_vec(),
    });
    let names =
        names.chain(words.iter().filter(|word| word.ends_with(".lib") && !word.contains('/')).cloned());
    let folders = || valued("-L").chain(valued("-LIBPATH:")).chain(valued("/LIBPATH:"));
    names.flat_map(|name| folders().map(move |folder| format!("{folder}/{name}"))).collect()
}

/// Adds what links and custom commands name beyond the project's folder. Both run again in a resumed build, so these
/// files matter only to whether there must be one.
pub fn add_outside_files(job: &Job, graph: &Graph, needed: &[EdgeId], inputs: &mut Inputs) {
    for edge in needed.iter().map(|edge| &graph.edges[*edge]) {
        if edge.kind == Kind::Link || !edge.joined_commands().is_empty() {
            let words = expanded_words(edge, graph);
            let libraries = libraries(&words).into_iter().map(|file| normalize(&graph.folder.join(file)));
            let files = files_in(&words, &graph.folder).into_iter().chain(libraries);
            files.filter(|file| !job.owns(file)).for_each(|file| inputs.add_file(&file, Reading::Never));
        }
    }
}
