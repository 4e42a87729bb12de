//! A digest of a compile's input as it is written, for a source whose preprocessed text is not what the compiler sees.
//!
//! It shares less than the text does: any definition counts, and so does any line of any header.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::command::Command;
use super::option::Effect;
use super::paths::Maps;
use crate::fingerprint::key;
use crate::system::stamp;

/// `files` are all that the compile reads. An error says why there is no digest.
pub fn digest(command: &Command, files: &[PathBuf], maps: &Maps) -> Result<String, String> {
    if files.is_empty() {
        return Err("the compiler does not say which files it reads".to_owned());
    }
    let definitions = Vec::from_iter(command.with(&[Effect::Macro]).map(|setting| &setting.words));
    let folders = Vec::from_iter(command.with(&[Effect::Header]).map(|setting| Path::new(&setting.value)));
    let mut contents = Vec::new();
    for file in files {
        let bytes = std::fs::read(file).map_err(|_| format!("{} cannot be read", file.display()))?;
        // `__has_include` depends on a file without reading it.
        let is_present = |name: &&[u8]| {
            let mut places = folders.iter().copied().chain(file.parent());
            places.any(|folder| folder.join(OsStr::from_bytes(name)).exists())
        };
        let present = Vec::from_iter(possible_headers(&bytes).into_iter().filter(is_present));
        contents.push(key(&(maps.apply(&file.to_string_lossy()), stamp::digest(&bytes), present)));
    }
    Ok(key(&(definitions, contents)))
}

/// The words in quotes or angle brackets, in the directives from which they could reach `__has_include`.
fn possible_headers(source: &[u8]) -> BTreeSet<&[u8]> {
    let directives = regex!(r"(?m-u)^[ \t]*#[ \t]*(?:if|elif|define)\b(?:\\\r?\n|.)*").find_iter(source);
    let quoted = regex!(r#"(?-u)[<"][^<>"\s]+[>"]"#);
    let names = directives.flat_map(|directive| quoted.find_iter(directive.as_bytes()));
    names.map(|name| &name.as_bytes()[1..name.len() - 1]).collect()
}
