//! The checks that cannot be switched off: nothing stale, and nothing of another Python.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::cause::INCLUDE_OPTIONS;
use crate::error::{Error, Result, counted, first_few};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::platform::Os;
use crate::python::Interpreter;
use crate::system::files::normalize;

/// Refuses unless every compile that read a changed file is among `rebuilt`.
pub fn check_rebuilt(graph: &Graph, outdated: &HashSet<EdgeId>, rebuilt: &HashSet<EdgeId>) -> Result<()> {
    let mut stale: Vec<&Path> = outdated.difference(rebuilt).map(|edge| graph.source(*edge)).collect();
    if stale.is_empty() {
        return Ok(());
    }
    stale.sort();
    Err(Error::guard(format!(
        "{} would keep code compiled from headers that have changed",
        counted(stale.len(), "file")
    ))
    .detail(first_few(stale.iter().map(|source| source.display())))
    .detail("cause: Ninja does not compile them again")
    .hint("build this interpreter alone, without --resume"))
}

/// The one Python that a cell may use.
pub struct OnePython<'a> {
    pub interpreter: &'a Interpreter,
    /// Whether a folder holds the headers of a Python other than this one.
    pub has_foreign_headers: &'a dyn Fn(&Path) -> bool,
    /// Whether a library is part of this Python's installation.
    pub is_own_library: &'a dyn Fn(&Path) -> bool,
}

static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?:^-l|^-l:lib|(?:^|/)lib)(python|pypy)([23](?:\.\d+)?)([a-z]*)(?:-c)?(?:\.a|\.dylib|\.so[.\d]*)?$",
    )
    .expect("a valid pattern")
});

static WINDOWS_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^-l|(?:^|/)(?:lib)?)(python)(3\.?\d*)(t?)(?:_d)?(\.lib|\.dll|(?:\.dll)?\.a)?$")
        .expect("a valid pattern")
});

/// With neither `-l` nor a suffix, such a name is a folder's.
fn windows_library(word: &str) -> Option<regex::Captures<'_>> {
    WINDOWS_LIBRARY.captures(word).filter(|found| found[0].starts_with("-l") || found.get(4).is_some())
}

impl OnePython<'_> {
    /// Checks what the commands name, and what the dependency log says that they read.
    pub fn check(&self, graph: &Graph, edges: &[EdgeId]) -> Result<()> {
        let mut seen_options = HashSet::new();
        let mut seen_headers = vec![false; graph.file_count()];
        for id in edges {
            let edge = &graph.edges[*id];
            let user = if edge.kind == Kind::Compile { graph.source(*id) } else { graph.output(*id) };
            let words = edge.words();
            let named = include_folders(&words).filter(|folder| seen_options.insert(folder.to_string()));
            let named = named.map(|folder| normalize(&graph.folder.join(folder)));
            let read = edge.headers.iter().filter(|file| !std::mem::replace(&mut seen_headers[**file], true));
            let read = read.map(|file| graph.path(*file)).filter(|path| path.ends_with("patchlevel.h"));
            let mut folders = named.chain(read.filter_map(Path::parent).map(PathBuf::from));
            if let Some(folder) = folders.find(|folder| (self.has_foreign_headers)(folder)) {
                return Err(self.refusal(user, "headers", &folder.display().to_string()));
            }
            if edge.kind == Kind::Link
                && let Some(library) = words.iter().find(|word| self.is_foreign_library(word))
            {
                return Err(self.refusal(user, "library", library));
            }
            if edge.kind == Kind::Link && self.interpreter.is_foreign_module(user) {
                let python = self.interpreter.name();
                return Err(Error::guard(format!(
                    "the build for Python {python} names a module for another Python"
                ))
                .detail(user.display().to_string())
                .hint(format!(
                    "take its suffix, {}, from FindPython's WITH_SOABI",
                    self.interpreter.ext_suffix
                )));
            }
        }
        Ok(())
    }

    fn is_foreign_library(&self, word: &str) -> bool {
        let found =
            if self.interpreter.os == Os::Windows { windows_library(word) } else { LIBRARY.captures(word) };
        let Some(found) = found else { return false };
        let other_version =
            &found[2] != "3" && found[2].replace('.', "") != format!("3{}", self.interpreter.minor);
        let other_threading = &found[2] != "3" && found[3].contains('t') != self.interpreter.free_threaded;
        other_version
            || other_threading
            || Path::new(word).has_root() && !(self.is_own_library)(Path::new(word))
    }

    fn refusal(&self, user: &Path, what: &str, place: &str) -> Error {
        Error::guard(format!("the build for Python {} uses another Python's {what}", self.interpreter.name()))
            .detail(user.display().to_string())
            .detail(format!("cause: its command uses {place}"))
            .hint("take Python from find_package(Python) or Python_EXECUTABLE, not from a fixed path")
    }
}

/// The folders that a command's options add to the search for headers.
pub fn include_folders(words: &[String]) -> impl Iterator<Item = &str> {
    words.iter().enumerate().filter_map(|(at, word)| {
        let joined = INCLUDE_OPTIONS.iter().find_map(|option| word.strip_prefix(option))?;
        if joined.is_empty() {
            words.get(at + 1).map(String::as_str)
        } else {
            Some(joined.trim_start_matches('='))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ninja::Edge;

    #[test]
    fn a_user_of_changed_headers_must_be_rebuilt() {
        let mut graph = Graph::new(Path::new("/p"));
        let (outputs, inputs) = (vec![graph.intern("m.o")], vec![graph.intern("module.c")]);
        let outdated =
            HashSet::from([graph.add(Edge { kind: Kind::Compile, outputs, inputs, ..Edge::default() })]);
        assert!(check_rebuilt(&graph, &outdated, &outdated).is_ok());
        assert!(
            check_rebuilt(&graph, &outdated, &HashSet::new())
                .unwrap_err()
                .to_string()
                .contains("/p/module.c")
        );
    }

    #[test]
    fn knows_pythons_library_from_its_neighbours() {
        for word in ["-lpython3.8", "/x/libpython3.6m.a", "/x/libpython3.13t.so.1.0", "/x/libpypy3.9-c.so"] {
            assert!(LIBRARY.is_match(word), "{word}");
        }
        for word in ["-lboost_python38", "/x/libtorch_python.so", "/x/libpython3_helpers.a", "/x/python3.8"] {
            assert!(!LIBRARY.is_match(word), "{word}");
        }
        for word in
            ["C:/x/Python312.lib", "python313t_d.lib", "-lpython39", "/x/libpython3.12.dll.a", "python3.lib"]
        {
            assert!(windows_library(word).is_some(), "{word}");
        }
        for word in ["C:/x/boost_python312.lib", "C:/x/python3.exe", "-LIBPATH:C:/Python312", "/x/python3.12"]
        {
            assert!(windows_library(word).is_none(), "{word}");
        }
    }
}
