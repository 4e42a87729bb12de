//! Dependency files: written for a compile that did not run, and checked for one that did.

use std::collections::HashSet;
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
    targets.extend(targets.is_empty().then(|| escape(&command.output())));
    let files = Vec::from_iter(read.iter().map(|file| escape(&file.to_string_lossy())));
    let mut text = format!("{}: {}\n", targets.join(" "), files.join(" \\\n "));
    if command.has(Effect::PhonyTargets) {
        text.extend(files.iter().skip(1).map(|header| format!("{header}:\n")));
    }
    Ok(fs_err::write(place(command), text)?)
}

/// Whether a compile that has run reports no header beyond these.
pub fn lists_only(command: &Command, read: &[PathBuf]) -> bool {
    let text = std::fs::read_to_string(place(command)).unwrap_or_default().replace("\\\n", " ");
    let rule = text.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, files)| files);
    let (known, rule) = (HashSet::<_>::from_iter(read.iter().flat_map(real)), rule.replace("\\ ", "\0"));
    let mut files = rule.split_whitespace().flat_map(|file| real(file.replace('\0', " ")));
    files.all(|file| known.contains(&file))
}

fn place(command: &Command) -> PathBuf {
    let usual = || Path::new(&command.output()).with_extension("d");
    command.value(Effect::DependencyFile).map_or_else(usual, PathBuf::from)
}
