//! The files that a command line names. Ninja knows only those that the project has declared.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::CmakeBuild;
use super::reach::Sources;
use super::words::{expanded_words, files_in, possible_paths};
use crate::fingerprint::{Inputs, Ledger, Reading};
use crate::guard::INCLUDE_OPTIONS;
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::normalize;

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
pub fn add_outside_files(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId], inputs: &mut Inputs) {
    for edge in needed.iter().map(|edge| &graph.edges[*edge]) {
        if edge.kind == Kind::Link || !edge.joined_commands().is_empty() {
            let words = expanded_words(edge, graph);
            let libraries = libraries(&words).into_iter().map(|file| normalize(&graph.folder.join(file)));
            let files = files_in(&words, &graph.folder).into_iter().chain(libraries);
            files.filter(|file| !cell.owns(file)).for_each(|file| inputs.add_file(&file, Reading::Never));
        }
    }
}
