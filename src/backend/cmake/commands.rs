//! Ninja's commands, as the records that the guard and the audit read.

use std::path::Path;

use walkdir::WalkDir;

use super::CmakeBuild;
use crate::guard::{Command, Role};
use crate::ninja::{EdgeId, Graph, Kind};

const PYTHON_HEADERS: [&str; 3] = ["Python.h", "patchlevel.h", "cpython/object.h"];

/// The records of the `needed` edges.
pub fn of_graph(cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Vec<Command> {
    let slot = cell.tree.slot();
    let marks = |is_marked: &dyn Fn(&Path) -> bool| {
        Vec::from_iter((0..graph.file_count()).map(|file| is_marked(graph.path(file))))
    };
    let is_pythons = marks(&|path| PYTHON_HEADERS.iter().any(|name| path.ends_with(name)));
    let is_own = marks(&|path| cell.owns(path) && !path.starts_with(&slot));
    let command = |id: &EdgeId| {
        let edge = &graph.edges[*id];
        let (role, file) = match edge.kind {
            Kind::Compile | Kind::Scan => (Role::Compile, graph.source(*id)),
            Kind::Link => (Role::Link, graph.output(*id)),
            _ => (Role::Custom, graph.output(*id)),
        };
        let mut headers = Vec::new();
        if edge.headers.iter().any(|file| is_pythons[*file]) {
            let wanted = edge.headers.iter().filter(|file| is_pythons[**file] || is_own[**file]);
            headers.extend(wanted.map(|file| graph.path(*file).to_owned()));
        }
        Command { file: file.to_owned(), role, words: edge.words(), headers }
    };
    needed.iter().map(command).collect()
}

/// The compile options of the CMake builds that these commands run, such as an ExternalProject's.
pub fn of_nested_builds(graph: &Graph, commands: &[Command]) -> Vec<Command> {
    let mut words =
        commands.iter().filter(|command| command.role == Role::Custom).flat_map(|command| &command.words);
    if !words.any(|word| word.contains("-configure") || word == "--build") {
        return Vec::new();
    }
    let mut nested = Vec::new();
    for entry in WalkDir::new(&graph.folder).min_depth(2).into_iter().flatten() {
        if entry.file_name() != "build.ninja" && entry.file_name() != "flags.make" {
            continue;
        }
        let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
        for line in text.lines().filter(|line| line.contains("FLAGS = ")) {
            let file = entry.path().to_owned();
            nested.push(Command {
                file,
                role: Role::Custom,
                words: vec![line.to_owned()],
                headers: Vec::new(),
            });
        }
    }
    nested
}
