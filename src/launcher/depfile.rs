//! Writes the dependency file of a compile that did not run.

use std::path::{Path, PathBuf};

use super::command::Command;
use super::option::Effect;
use crate::error::Result;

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
    let usual = || Path::new(&command.output()).with_extension("d");
    Ok(fs_err::write(command.value(Effect::DependencyFile).map_or_else(usual, PathBuf::from), text)?)
}
