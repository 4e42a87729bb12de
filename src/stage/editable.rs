//! Makes a wheel editable: its Python files are then imported from the project's folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use crate::contents::{Contents, Entry};
use crate::error::Result;
use crate::python::template::fill;

const FINDER: &str = include_str!("../../staging-templates/editable.py");
const ORIGIN: &str = "the editable install";

/// `staged` is the wheel before bundling changed any of its files. `stem` is `NAME-VERSION`.
pub(crate) fn make_editable(
    contents: &mut Contents,
    staged: &Contents,
    stem: &str,
    is_source: impl Fn(&Path) -> bool,
) -> Result<()> {
    let source = |(path, entry): (&str, &Entry)| {
        let module = path.strip_suffix(".py").filter(|module| !module.contains(['.', '$']))?;
        let file = entry.path().filter(|file| is_source(file))?;
        Some((module.trim_end_matches("/__init__").replace('/', "."), file.to_string_lossy().into_owned()))
    };
    let sources = BTreeMap::from_iter(staged.iter().filter_map(source));
    let finder = format!("_whlfactory_editable_{}", stem.split('-').next().unwrap_or(stem));
    let code = fill(FINDER, &json!({"SOURCES": sources}));
    contents.insert(&format!("{finder}.py"), Entry::bytes(code, ORIGIN))?;
    contents.insert(&format!("{finder}.pth"), Entry::bytes(format!("import {finder}\n"), ORIGIN))
}
