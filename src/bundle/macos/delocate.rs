//! Has delocate work on copies of the wheel's binaries, laid out as they will be installed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::slice::Slice;
use crate::bundle::folders::search_folders;
use crate::bundle::inputs::BundleInputs;
use crate::bundle::name;
use crate::bundle::outcome::library_entry;
use crate::bundle::place::Folder;
use crate::bundle::search::Search;
use crate::contents::{Contents, Entry, Source};
use crate::error::{Error, Result};

/// Puts the changed copies in `contents`. Gives each library that was added under `libs`, with its original.
pub fn run(
    contents: &mut Contents,
    slices: &[Slice],
    libs: &str,
    search: &Search,
    inputs: &BundleInputs,
) -> Result<Vec<(String, PathBuf)>> {
    let python = (inputs.delocate)()?;
    let tree = inputs.scratch.join("prefix");
    let folder = |path: &str| tree.join(Folder::of(path).path());
    let copy = |path: &str| folder(path).join(name::base(path));
    let files = BTreeMap::from_iter(slices.iter().map(|slice| (&slice.path, &slice.file)));
    for (path, file) in &files {
        inputs.writable_copy(file, &copy(path))?;
        let entry = contents.remove(path).expect("it was read from there");
        contents.insert(path, Entry { source: Source::File(copy(path)), ..entry })?;
    }
    let as_built = slices.iter().flat_map(|slice| {
        let beside = Vec::from_iter(slice.file.parent().map(PathBuf::from));
        let in_tree = search.before_install(&slice.file).map(|(file, library)| search_folders(file, library));
        [search_folders(&slice.file, &slice.library), in_tree.unwrap_or_default(), beside].concat()
    });
    let request = serde_json::json!({
        "tree": tree,
        "libs": folder(&format!("{libs}/")),
        "first": Vec::from_iter(files.keys().map(|path| folder(path))),
        "last": Vec::from_iter(as_built.chain(search.folders.clone())),
        "external": inputs.settings.external,
    });
    let said = python.args(["-c", include_str!("bundle.py"), &request.to_string()]).output()?;
    let originals: Vec<PathBuf> = serde_json::from_str(said.lines().last().unwrap_or_default())
        .map_err(|_| Error::step("delocate did not say what it copied").detail(&said))?;
    let mut added = Vec::new();
    for original in originals {
        let path = format!("{libs}/{}", name::of(&original));
        contents.insert(&path, library_entry(&copy(&path))?)?;
        added.push((path, original));
    }
    Ok(added)
}

/// Replaces each of these binaries of the wheel with a copy that lacks the search paths given for it.
pub fn remove_search_paths(
    contents: &mut Contents,
    strays: &BTreeMap<&str, Vec<&str>>,
    inputs: &BundleInputs,
) -> Result<()> {
    let mut request = Vec::new();
    for (index, (path, search_paths)) in strays.iter().enumerate() {
        let entry = contents.remove(path).expect("it was read from there");
        let copy = inputs.scratch.join(index.to_string()).join(name::base(path));
        inputs.writable_copy(entry.path().expect("a binary is a file"), &copy)?;
        request.push(serde_json::json!([copy, search_paths]));
        contents.insert(path, Entry { source: Source::File(copy), ..entry })?;
    }
    let script = (inputs.delocate)()?.args(["-c", include_str!("search_paths.py")]);
    let outcome = script.arg(serde_json::Value::from(request).to_string()).output();
    outcome.map(drop).map_err(|error| error.context("cannot remove the build machine's search paths"))
}
