//! The commands that can reach the interpreter, though their command line is the same for every one.

use std::collections::BTreeSet;
use std::env::consts::EXE_EXTENSION;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::CmakeBuild;
use super::nested::is_fetch_step;
use super::words::{files_in, script, working_folders};
use crate::error::Result;
use crate::ninja::{BuildLog, Edge, Graph, Kind};
use crate::system::files::slashed;

fn runs_python(text: &[u8]) -> bool {
    regex!(r#"(?-u)(\b(python|pypy)[0-9.]*t?(\.exe)?|\.py)([\s"');]|$)"#).is_match(text)
}

/// Makes Ninja repeat them.
pub fn forget_its_users(cell: &CmakeBuild, graph: &Graph, edges: &[&Edge], log: &mut BuildLog) -> Result<()> {
    let folders: BTreeSet<PathBuf> = edges.iter().flat_map(|edge| working_folders(edge)).collect();
    let sub_builds: Vec<&PathBuf> = folders.iter().filter(|folder| has_found_python(cell, folder)).collect();
    let must_run = |edge: &&&Edge| {
        let names = |folder: PathBuf| edge.words().iter().any(|word| word.contains(&slashed(&folder)));
        let reaches_python = || names(cell.tree.slot()) || may_run_python(edge, graph, &cell.environment.bin);
        match edge.kind {
            Kind::Compile => edge.hides_headers() && reaches_python(),
            Kind::Link | Kind::Generator if !is_fetch_step(edge) => {
                working_folders(edge).iter().any(|folder| sub_builds.contains(&folder))
                    || names(cell.tree.install())
                    || reaches_python()
            }
            _ => false,
        }
    };
    log.forget(edges.iter().filter(must_run).map(|edge| edge.name.as_str()))?;
    Ok(sub_builds.iter().try_for_each(|folder| fs_err::remove_file(folder.join("CMakeCache.txt")))?)
}

/// `programs` is the build environment's `bin`.
fn may_run_python(edge: &Edge, graph: &Graph, programs: &Path) -> bool {
    let (commands, words) = (edge.joined_commands(), edge.words());
    let is_program = |word: &String| {
        !word.contains('/') && programs.join(word).with_added_extension(EXE_EXTENSION).is_file()
    };
    let scripts = || files_in(&words, &graph.folder).into_iter().filter_map(|file| script(&file));
    !commands.is_empty()
        && (runs_python(commands.as_bytes())
            || words.iter().any(is_program)
            || scripts().any(|text| runs_python(&text)))
}

/// Whether a folder of the tree is a CMake build of its own, whose cache holds an earlier interpreter.
fn has_found_python(cell: &CmakeBuild, folder: &Path) -> bool {
    let found = regex!(r"(?im)^_?python3?_\w+:\w+=(\w:)?[/\\]");
    let is_nested = folder.starts_with(&cell.tree.root) && folder != cell.tree.build();
    is_nested && std::fs::read(folder.join("CMakeCache.txt")).is_ok_and(|cache| found.is_match(&cache))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_is_told_from_folders_named_after_it() {
        for command in
            ["cd /b && python3 -m x", "sh -c \"/e/bin/python3.13t x\"", "./gen.py", "C:/e/python.exe -m x"]
        {
            assert!(runs_python(command.as_bytes()), "{command}");
        }
        assert!(!runs_python(b"cmake -E copy /python/a /my-python-lib/b.pyi"));
    }
}
