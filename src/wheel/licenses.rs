//! Licence expressions and licence files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::Glob;
use spdx::identifiers::{EXCEPTIONS, LICENSES};
use spdx::{Expression, ParseMode};

use crate::error::{Error, Result};

/// What scikit-build-core ships when a project names no licence files.
pub(super) const DEFAULT_GLOBS: [&str; 4] = ["LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*"];

/// An SPDX expression, with each word in its registered case.
pub(super) fn expression(text: &str) -> Result<String> {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let words: Vec<String> = spaced.split_whitespace().map(registered_case).collect();
    let expression = words.join(" ").replace("( ", "(").replace(" )", ")");
    let mode = ParseMode { allow_deprecated: true, allow_postfix_plus_on_gpl: true, ..ParseMode::STRICT };
    Expression::parse_mode(&expression, mode).map_err(|error| {
        Error::input(format!("{text:?} is not an SPDX licence expression"))
            .detail(error.reason.to_string())
            .hint("write it like `MIT OR Apache-2.0`, or `LicenseRef-Mine` for a licence of your own")
    })?;
    Ok(expression)
}

fn registered_case(word: &str) -> String {
    let (id, rest) = match word.split_once('-') {
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("LicenseRef") => word.split_at(prefix.len()),
        _ => word.split_at(word.trim_end_matches('+').len()),
    };
    let mut known = (["AND", "OR", "WITH", "LicenseRef"].into_iter())
        .chain(LICENSES.iter().map(|license| license.name))
        .chain(EXCEPTIONS.iter().map(|exception| exception.name));
    format!("{}{rest}", known.find(|name| name.eq_ignore_ascii_case(id)).unwrap_or(id))
}

/// The files that a glob matches, relative to `root`. Only the folders that it names are read.
pub(super) fn matching(root: &Path, glob: &str) -> Result<BTreeSet<PathBuf>> {
    let parts: Vec<&str> = glob.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let mut found = BTreeSet::new();
    descend(root, Path::new(""), &parts, &mut found)?;
    Ok(found)
}

fn descend(root: &Path, at: &Path, parts: &[&str], found: &mut BTreeSet<PathBuf>) -> Result<()> {
    let path = root.join(at);
    let Some((part, rest)) = parts.split_first() else {
        found.extend(path.is_file().then(|| at.to_owned()));
        return Ok(());
    };
    if !path.is_dir() {
        return Ok(());
    }
    if !part.contains(['*', '?', '[']) {
        return descend(root, &at.join(part), rest, found);
    }
    let matcher = Glob::new(part).map_err(|error| Error::input(error.to_string()))?.compile_matcher();
    if *part == "**" {
        descend(root, at, if rest.is_empty() { &["*"] } else { rest }, found)?;
    }
    for child in fs_err::read_dir(&path)? {
        let child = child?;
        if *part != "**" && matcher.is_match(child.file_name()) {
            descend(root, &at.join(child.file_name()), rest, found)?;
        } else if *part == "**" && child.file_type()?.is_dir() && !ignores_itself(&child.path()) {
            descend(root, &at.join(child.file_name()), parts, found)?;
        }
    }
    Ok(())
}

/// Build trees and virtual environments do, and the licences in them are other projects'.
fn ignores_itself(folder: &Path) -> bool {
    fs_err::read_to_string(folder.join(".gitignore")).is_ok_and(|text| text.lines().any(|line| line == "*"))
}
