//! Licence expressions and licence files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::Glob;
use spdx::identifiers::{EXCEPTIONS, LICENSES};
use spdx::{Expression, ParseMode};

use crate::error::{Error, Result};
use crate::system::limits::{EXPRESSION, FILES, TEXT_FILE, check_glob};
use crate::system::process::check_interrupt;

/// What scikit-build-core and maturin ship when a project names no licence files.
pub(crate) const USUAL_LICENSES: [&str; 4] = ["LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*"];

/// An SPDX expression, with each word in its registered case.
pub(super) fn expression(text: &str) -> Result<String> {
    EXPRESSION.check_text("the licence expression", text)?;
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
    let mut known = ["AND", "OR", "WITH", "LicenseRef"]
        .into_iter()
        .chain(LICENSES.iter().map(|license| license.name))
        .chain(EXCEPTIONS.iter().map(|exception| exception.name));
    format!("{}{rest}", known.find(|name| name.eq_ignore_ascii_case(id)).unwrap_or(id))
}

/// The files that a glob matches, relative to `root`. Only the folders that it names are read.
pub(super) fn matching(root: &Path, glob: &str) -> Result<BTreeSet<PathBuf>> {
    check_glob(glob)?;
    let mut parts: Vec<&str> = glob.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    parts.dedup_by(|one, other| *one == "**" && *other == "**");
    if parts.last() == Some(&"**") {
        parts.push("*");
    }
    let mut reached = BTreeSet::from([PathBuf::new()]);
    let mut steps = 0;
    for part in parts {
        let mut folders = Vec::from_iter(reached.into_iter().filter(|at| root.join(at).is_dir()));
        if !part.contains(['*', '?', '[']) {
            reached = folders.iter().map(|at| at.join(part)).collect();
            continue;
        }
        let matcher = Glob::new(part).map_err(|error| Error::input(error.to_string()))?.compile_matcher();
        reached = BTreeSet::new();
        while let Some(at) = folders.pop() {
            check_interrupt()?;
            if part == "**" && !reached.insert(at.clone()) {
                continue;
            }
            for child in fs_err::read_dir(root.join(&at))? {
                let child = child?;
                if part != "**" && matcher.is_match(child.file_name()) {
                    reached.insert(at.join(child.file_name()));
                } else if part == "**" && child.file_type()?.is_dir() && !ignores_itself(&child.path()) {
                    folders.push(at.join(child.file_name()));
                } else {
                    continue;
                }
                steps += 1;
                FILES.check(format_args!("what {glob:?} leads through"), steps)?;
            }
        }
    }
    reached.retain(|file| root.join(file).is_file());
    Ok(reached)
}

/// Whether git ignores all of a folder, as with build trees and virtual environments. Their licences are other projects'.
fn ignores_itself(folder: &Path) -> bool {
    TEXT_FILE.read_text(&folder.join(".gitignore")).is_ok_and(|text| text.lines().any(|line| line == "*"))
}
