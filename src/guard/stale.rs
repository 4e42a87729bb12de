//! The checks that cannot be switched off: nothing stale, and nothing of another Python.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use regex::{Captures, regex};

use super::cause::INCLUDE_OPTIONS;
use super::record::{Command, Role};
use crate::error::{Error, Result, counted, first_few};
use crate::platform::Os;
use crate::python::{Interpreter, Slot};
use crate::system::files::{normalize, real};
use crate::tree::Tree;

/// Refuses if any source is `stale`: it has read a changed file, and the build tool does not compile it again.
pub fn check_rebuilt(mut stale: Vec<&Path>) -> Result<()> {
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

/// Matches a word that links Python's library, and captures its name, version and ABI flags.
fn unix_library(word: &str) -> Option<Captures<'_>> {
    regex!(
        r"(?:^-l|^-l:lib|(?:^|/)lib)(python|pypy)([23](?:\.\d+)?)([a-z]*)(?:-c)?(?:\.a|\.dylib|\.so[.\d]*)?$"
    )
    .captures(word)
}

/// The same on Windows. With neither `-l` nor a suffix, such a name is a folder's.
fn windows_library(word: &str) -> Option<Captures<'_>> {
    regex!(r"(?i)(?:^-l|(?:^|/)(?:lib)?)(python)(3\.?\d*)(t?)(?:_d)?(\.lib|\.dll|(?:\.dll)?\.a)?$")
        .captures(word)
        .filter(|found| found[0].starts_with("-l") || found.get(4).is_some())
}

/// Refuses a command that names or has read anything of another Python than the cell's.
pub fn check_one_python(interpreter: &Interpreter, tree: &Tree, commands: &[Command]) -> Result<()> {
    let python = interpreter.name();
    let build = tree.build();
    let own_headers = [resolved(&interpreter.include), resolved(&Slot::new(&tree.slot()).include)];
    let is_foreign = |folder: &PathBuf| {
        ["Python.h", "patchlevel.h"].iter().all(|name| folder.join(name).exists())
            && !own_headers.contains(&resolved(folder))
    };
    let is_own =
        |library: &Path| is_library_of(&interpreter.prefix, library) || tree.holds(&resolved(library));

    let mut seen = HashSet::new();
    for Command { file, role, words, headers } in commands {
        let refusal = |what: &str, place: &str| {
            Error::guard(format!("the build for Python {python} uses another Python's {what}"))
                .detail(file.display().to_string())
                .detail(format!("cause: its command uses {place}"))
                .hint("take Python from find_package(Python) or Python_EXECUTABLE, not from a fixed path")
        };
        let read =
            headers.iter().filter(|path| path.ends_with("patchlevel.h")).filter_map(|path| path.parent());
        let folders = include_folders(words).map(Path::new).chain(read).filter(|folder| seen.insert(*folder));
        if let Some(folder) = folders.map(|folder| normalize(&build.join(folder))).find(is_foreign) {
            return Err(refusal("headers", &folder.display().to_string()));
        }
        if *role != Role::Link {
            continue;
        }
        if let Some(library) = words.iter().find(|word| is_foreign_library(interpreter, word, is_own)) {
            return Err(refusal("library", library));
        }
        if interpreter.is_foreign_module(file) {
            return Err(Error::guard(format!(
                "the build for Python {python} names a module for another Python"
            ))
            .detail(file.display().to_string())
            .hint(format!("take its suffix, {}, from FindPython's WITH_SOABI", interpreter.ext_suffix)));
        }
    }
    Ok(())
}

/// A path with its links resolved, or as it is if it does not exist.
fn resolved(path: &Path) -> PathBuf {
    real(path).unwrap_or_else(|_| path.to_owned())
}

/// Whether a file is in a library folder of this prefix, or is a framework's own file, which lies at the top.
fn is_library_of(prefix: &Path, library: &Path) -> bool {
    let prefix = resolved(prefix);
    let library = resolved(library);
    ["lib", "lib64", "bin", "libs"].iter().any(|name| library.starts_with(resolved(&prefix.join(name))))
        || library.parent() == Some(&prefix)
}

/// Whether a word links another Python's library. `is_own` says if a file is this interpreter's.
fn is_foreign_library(interpreter: &Interpreter, word: &str, is_own: impl Fn(&Path) -> bool) -> bool {
    let found = if interpreter.os == Os::Windows { windows_library(word) } else { unix_library(word) };
    let Some(found) = found else { return false };
    let other_version = &found[2] != "3" && found[2].replace('.', "") != format!("3{}", interpreter.minor);
    let other_threading = &found[2] != "3" && found[3].contains('t') != interpreter.free_threaded;
    other_version || other_threading || Path::new(word).has_root() && !is_own(Path::new(word))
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

    #[test]
    fn a_user_of_changed_headers_must_be_rebuilt() {
        assert!(check_rebuilt(Vec::new()).is_ok());
        assert!(
            check_rebuilt(vec![Path::new("/p/module.c")]).unwrap_err().to_string().contains("/p/module.c")
        );
    }

    #[test]
    fn a_frameworks_library_is_its_own_pythons() {
        let top = tempfile::tempdir().unwrap();
        let [own, other] =
            ["3.12", "3.13"].map(|version| top.path().join("Python.framework/Versions").join(version));
        fs_err::create_dir_all(own.join("lib")).unwrap();
        fs_err::write(own.join("Python"), "").unwrap();
        let library = own.join("lib/libpython3.12.dylib");
        crate::system::files::symlink(Path::new("../Python"), &library).unwrap();
        assert!(is_library_of(&own, &library) && !is_library_of(&other, &library));
    }

    #[test]
    fn knows_pythons_library_from_its_neighbours() {
        for word in ["-lpython3.8", "/x/libpython3.6m.a", "/x/libpython3.13t.so.1.0", "/x/libpypy3.9-c.so"] {
            assert!(unix_library(word).is_some(), "{word}");
        }
        for word in ["-lboost_python38", "/x/libtorch_python.so", "/x/libpython3_helpers.a", "/x/python3.8"] {
            assert!(unix_library(word).is_none(), "{word}");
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
