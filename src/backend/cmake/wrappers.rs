//! The scripts in front of a compiler, which may read what no command line or preprocessed text shows.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::CmakeBuild;
use super::words::script;
use crate::fingerprint::{VariableDigests, is_c_family, key};
use crate::launcher::is_known_launcher;
use crate::system::files::name_of;
use crate::system::stamp::Stamp;

/// The words of each launcher that the user has given. One that is handed a file to read or write is left out.
pub fn users_launchers(cell: &CmakeBuild) -> BTreeSet<Vec<String>> {
    let defines = cell.options.defines.values();
    let given = defines.iter().chain(cell.variables.texts());
    let lists = given.filter(|(name, _)| name.starts_with("CMAKE_") && name.ends_with("_COMPILER_LAUNCHER"));
    let launchers = lists.map(|(_, list)| Vec::from_iter(list.split(';').map(str::to_owned)));
    let is_data = |word: &String| word.contains('/') && script(word.as_ref()).is_none();
    launchers.filter(|words| !words[1..].iter().any(is_data)).collect()
}

/// A digest of what they may read: the environment, the files that they name, and all but sources, CMake files,
/// documents, tests and Python modules. Empty if no script is in front of these compilers.
pub fn inputs(cell: &CmakeBuild, compilers: &[PathBuf], launchers: &BTreeSet<Vec<String>>) -> String {
    let words = BTreeSet::from_iter(launchers.iter().flatten().filter(|it| !is_known_launcher(it.as_ref())));
    let find = |word: &&String| {
        which::which_in(word, cell.variables.get("PATH"), cell.tree.build()).unwrap_or(word.into())
    };
    let programs = Vec::from_iter(words.iter().map(find));
    let scripts = BTreeSet::from_iter(programs.iter().chain(compilers).filter_map(|file| script(file)));
    if words.is_empty() && scripts.is_empty() {
        return String::new();
    }
    let text = String::from_utf8_lossy(&Vec::from_iter(scripts).concat()).into_owned();
    let binaries = Vec::from_iter(programs.iter().filter(|it| script(it).is_none()).map(|it| Stamp::of(it)));
    let may_be_read = |path: &Path| {
        let name = name_of(path);
        let is_cmakes = name == "CMakeLists.txt" || name.ends_with(".cmake");
        !is_c_family(path)
            && (text.contains(&name) || !is_cmakes && !cell.history.changes.is_not_for_compilers(path))
    };
    // A compiler's script shows what it makes of a variable when it is asked who it is. A launcher is not asked.
    let (root, of_python) = (cell.tree.root.to_string_lossy(), cell.environment.variables());
    let is_recipes = |name: &str| {
        let is_ours = ["PATH", "TMPDIR", "TMP", "TEMP"].contains(&name)
            || cell.gpu.variables.contains_key(name)
            || of_python.iter().any(|it| it.0 == name);
        // CMake puts these on the command line.
        !is_ours && !name.ends_with("FLAGS")
    };
    let named = cell.variables.texts().filter(|(name, _)| !words.is_empty() && is_recipes(name));
    let named = named.map(|(name, value)| (name, value.replace(&*root, "")));
    let variables = [VariableDigests::new(cell.services.inherited.texts()), VariableDigests::new(named)];
    let (project, runs_git) = (cell.history.project, text.contains("git "));
    key(&(
        words,
        &text,
        binaries,
        variables,
        project.digest_of(may_be_read),
        runs_git.then_some(&project.commits),
    ))
}
