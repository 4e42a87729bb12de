//! The files that a command line names. Ninja knows only those that the project has declared.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::reach::Sources;
use super::state::State;
use super::words::{expanded_words, possible_paths, script};
use crate::guard::INCLUDE_OPTIONS;
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::normalize;
use crate::system::stamp::Stamp;

/// Makes each file that a compile or a link names one of its inputs in the graph, so that the ledger watches it.
/// One that the ledger has stays an input when it is gone.
pub fn add_to_graph(graph: &mut Graph, needed: &[EdgeId], state: &mut State, sources: &mut Sources) {
    let mut resolved: HashMap<String, Option<PathBuf>> = HashMap::new();
    for id in needed {
        let edge = &graph.edges[*id];
        if !matches!(edge.kind, Kind::Compile | Kind::Link) || edge.command.starts_with("cd ") {
            continue;
        }
        let words = expanded_words(edge, graph);
        let embedded = sources.embedded_names(graph, edge, &words);
        let launchers = words[..sources.compiler_at(&words).unwrap_or(0)].iter().skip(1);
        let given =
            launchers.flat_map(|word| possible_paths(word)).map(|it| normalize(&graph.folder.join(it)));
        let is_written = |path: &PathBuf| {
            Stamp::of(path).zip(state.building_since).is_some_and(|(it, start)| it.changed > start)
        };
        let logs = Vec::from_iter(given.filter(|path| is_written(path) && script(path).is_none()));
        state.launcher_logs.extend(logs);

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
                _ => path.is_file() || state.ledger.contains_key(&path),
            };
            is_input.then_some(path)
        };
        let paths = BTreeSet::from_iter(
            names.filter_map(|it| resolved.entry(it).or_insert_with_key(resolve).clone()),
        );
        for path in paths {
            let file = graph.intern(&path.to_string_lossy());
            let inputs = &mut graph.edges[*id].inputs;
            if state.launcher_logs.contains(&path) {
                inputs.retain(|input| *input != file);
            } else if !inputs.contains(&file) {
                inputs.push(file);
            }
        }
    }
}

/// Every file that a link's `-l` options could find in its `-L` folders.
pub fn libraries(words: &[String]) -> Vec<String> {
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
