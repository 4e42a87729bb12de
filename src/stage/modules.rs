//! Finds the extension modules among a wheel's contents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::binary::{self, Library};
use crate::contents::{Contents, DATA};
use crate::error::{Error, Result, first_few};
use crate::platform::Os;
use crate::python::versioned_suffix;
use crate::system::files::name_of;

/// What a test should import: the extension modules, or the top-level packages of a wheel that has none.
pub fn importable(contents: &Contents, os: Os) -> Vec<String> {
    let mut modules = BTreeSet::new();
    let mut packages = BTreeSet::new();
    for (path, entry) in contents.iter() {
        let Some(name) = dotted(path) else { continue };
        if entry.path().is_some_and(|file| is_module(path, &name, file, os)) {
            modules.insert(name);
        } else if path.ends_with("/__init__.py") && !name.contains('.') {
            packages.insert(name);
        }
    }
    Vec::from_iter(if modules.is_empty() { packages } else { modules })
}

/// A file with an interpreter's suffix counts whatever its initialiser is called, so that a wrong name fails.
fn is_module(path: &str, name: &str, file: &Path, os: Os) -> bool {
    if !path.ends_with(extension(os)) || Library::read_for(file, os).unwrap_or_default().is_empty() {
        return false;
    }
    let is_own = |module: &String| name.rsplit('.').next() == Some(module);
    let modules = binary::modules(file).unwrap_or_default();
    modules.iter().any(|module| is_own(module) || versioned_suffix(Path::new(path)).is_some())
}

fn extension(os: Os) -> &'static str {
    if os == Os::Windows { ".pyd" } else { ".so" }
}

/// The name that would import this file, if one would.
fn dotted(path: &str) -> Option<String> {
    let in_site = |folder: &str| path.strip_prefix(&format!("{DATA}/{folder}/"));
    let mut parts: Vec<&str> = in_site("platlib").or(in_site("purelib")).unwrap_or(path).split('/').collect();
    let stem = parts.pop()?.split('.').next()?;
    if stem != "__init__" {
        parts.push(stem);
    }
    let is_name = |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
    (!parts.is_empty() && parts.iter().all(is_name)).then(|| parts.join("."))
}

/// Whether a file is an earlier build of a module that this cell makes under another suffix.
pub(super) fn is_superseded(file: &Path, linked: &[PathBuf], installed: &Path) -> bool {
    // On Windows the stable ABI has no tag, so a plain name is an earlier build's unless this one installed it.
    let name = file.to_string_lossy();
    let is_stable = name.ends_with(".abi3.so") || (name.ends_with(".pyd") && !file.starts_with(installed));
    let is_tagged = is_stable || versioned_suffix(file).is_some();
    let mut same_modules = linked
        .iter()
        .filter(|built| built.file_prefix() == file.file_prefix() && built.extension() == file.extension());
    // An install rule may give a plain `m.so` its suffix.
    let is_renamed = |built: &PathBuf| {
        file.starts_with(installed)
            && built.file_stem() == built.file_prefix()
            && !file.with_file_name(name_of(built)).exists()
    };
    is_tagged
        && same_modules.clone().next().is_some()
        && same_modules.all(|built| built.file_name() != file.file_name() && !is_renamed(built))
}

/// Refuses a wheel that has no module of its own where an earlier cell's leftover was left out.
pub(super) fn check_replaced(contents: &Contents, leftovers: &[String], os: Os) -> Result<()> {
    let is_replaced = |leftover: &&String| {
        contents.iter().any(|(path, _)| path.ends_with(extension(os)) && dotted(path) == dotted(leftover))
    };
    match leftovers.iter().find(|leftover| !is_replaced(leftover)) {
        Some(leftover) => Err(Error::guard(format!(
            "the build made {leftover}, which is for another Python, and no module for this one"
        ))
        .hint("have the step that makes it depend on the interpreter: in CMake, on ${Python_EXECUTABLE}")),
        None => Ok(()),
    }
}

/// Refuses a module that only one interpreter can import, in a wheel whose tag promises more.
pub fn check_portable(contents: &Contents, tag: &str) -> Result<()> {
    let paths = contents.iter().map(|(path, _)| path);
    let tied = Vec::from_iter(paths.filter(|path| versioned_suffix(Path::new(path)).is_some()));
    if tied.is_empty() {
        return Ok(());
    }
    Err(Error::step(format!("a {tag} wheel would hold modules that only one interpreter can import"))
        .detail(first_few(tied))
        .hint("remove `wheel.py-api`, or build for the stable ABI: in CMake, with USE_SABI ${SKBUILD_SABI_VERSION}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contents::Entry;

    #[test]
    fn a_stable_build_and_a_tied_one_supersede_each_other() {
        for (file, built, expected) in [
            ("src/m.cp312-win_amd64.pyd", "m.pyd", true),
            ("src/m.pyd", "m.cp312-win_amd64.pyd", true),
            ("installed/m.pyd", "m.cp312-win_amd64.pyd", false),
            ("installed/m.cpython-312-darwin.so", "m.so", false),
            ("src/other.pyd", "m.cp312-win_amd64.pyd", false),
            ("src/m.abi3.so", "m.cpython-312-darwin.so", true),
        ] {
            assert_eq!(
                is_superseded(file.as_ref(), &[built.into()], "installed".as_ref()),
                expected,
                "{file}"
            );
        }
    }

    #[test]
    fn a_pyd_replaces_another_pythons_and_ties_a_wheel() {
        let mut contents = Contents::default();
        let leftovers = ["a/m.cp39-win_amd64.pyd".to_owned()];
        contents.insert("a/m.dll", Entry::bytes("", "")).unwrap();
        assert!(check_replaced(&contents, &leftovers, Os::Windows).is_err());
        contents.insert("a/m.cp312-win_amd64.pyd", Entry::bytes("", "")).unwrap();
        check_replaced(&contents, &leftovers, Os::Windows).unwrap();
        assert!(check_portable(&contents, "cp39-abi3").is_err());
    }
}
