//! Dependency files: written for a compile that did not run, and read from one that did.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::command::Command;
use super::option::Effect;
use crate::error::Result;
use crate::system::files::real;

/// Does nothing unless the command asks for one. `read` starts with the source.
pub fn write(command: &Command, read: &[PathBuf]) -> Result<()> {
    if !command.has(Effect::Dependencies) {
        return Ok(());
    }
    let escape = |path: &str| path.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#");
    let mut targets = Vec::from_iter(command.settings.iter().filter_map(|setting| match setting.effect {
        Effect::DependencyTarget { is_quoted: true } => Some(setting.value.clone()),
        Effect::DependencyTarget { is_quoted: false } => Some(escape(&setting.value)),
        _ => None,
    }));
    if targets.is_empty() {
        targets.push(escape(&command.output()));
    }
    let files = Vec::from_iter(read.iter().map(|file| escape(&file.to_string_lossy())));
    let mut text = format!("{}: {}\n", targets.join(" "), files.join(" \\\n "));
    if command.has(Effect::PhonyTargets) {
        text.extend(files.iter().skip(1).map(|header| format!("{header}:\n")));
    }
    Ok(fs_err::write(place(command), text)?)
}

/// Whether a compile that has run reports no header beyond these.
pub fn lists_only(command: &Command, files: &[PathBuf]) -> bool {
    let known = HashSet::<_>::from_iter(files.iter().flat_map(real));
    read(&place(command)).iter().flat_map(real).all(|file| known.contains(&file))
}

/// The files that the first rule depends on. None if there is no such file.
pub fn read(depfile: &Path) -> Vec<PathBuf> {
    let bytes = std::fs::read(depfile).unwrap_or_default();
    let Some(colon) = memchr::memmem::find(&bytes, b": ") else { return Vec::new() };
    let mut rest = &bytes[colon + 1..];
    let mut files = Vec::new();
    let mut name = Vec::new();
    loop {
        let length = match rest {
            [b'\\', escaped @ (b' ' | b'\t' | b'#'), ..] | [b'$', escaped @ b'$', ..] => {
                name.push(*escaped);
                2
            }
            [b'\\', b'\n', ..] => 2,
            [] | [b' ' | b'\n', ..] => {
                if !name.is_empty() {
                    files.push(PathBuf::from(OsString::from_vec(std::mem::take(&mut name))));
                }
                if !rest.starts_with(b" ") {
                    return files;
                }
                1
            }
            [other, ..] => {
                name.push(*other);
                1
            }
        };
        rest = &rest[length..];
    }
}

fn place(command: &Command) -> PathBuf {
    let usual = || Path::new(&command.output()).with_extension("d");
    command.value(Effect::DependencyFile).map_or_else(usual, PathBuf::from)
}
