//! Keeps the commands that are written for a container from running a package manager on the user's machine.

use regex::regex;
use tempfile::TempDir;

use super::commands::{is_among, simple_commands};
use super::packages::Packages;
use crate::error::Result;
use crate::platform::Os;
use crate::system::variables::Variables;

const MANAGERS: &str = "yum dnf microdnf apk apt-get apt";
/// The verbs that only keep the manager itself in order.
const UPKEEP: &str =
    "update upgrade makecache check-update clean autoremove config-manager cache list repolist";
/// The options whose value is the next word.
const OPTIONS_WITH_VALUES: &str =
    "-t --virtual -X --repository -o --enablerepo --disablerepo --setopt -x --exclude";

/// A package manager's command.
struct Call {
    manager: String,
    /// As it is written.
    text: String,
    /// The verb and its arguments, without the options.
    words: Vec<String>,
}

/// Moves what the package managers in `command` would install to `packages`, and returns what is left to run.
/// `key` is the command's setting.
pub(super) fn take_installs(
    key: &'static str,
    command: &str,
    is_musl: bool,
    packages: &mut Packages,
) -> String {
    let mut calls = Vec::new();
    let mut rest = String::new();
    let mut copied = 0;
    let mut has_other_work = false;
    for part in simple_commands(command, Os::Linux) {
        // The shell's own words stay around what replaces the command.
        let pattern = regex!(r"(?s)^(?:[({!\s]|(?:if|elif|then|else|do)\s)*(.*?)[)\s]*$");
        let found = pattern.captures(&command[part.clone()]).and_then(|found| found.get(1));
        let found = found.expect("any text matches");
        let text = found.as_str();
        let replacement = if let Some(manager) = sought_manager(text) {
            let is_in_image = if is_musl { manager == "apk" } else { is_among("yum dnf", manager) };
            if is_in_image { "true" } else { "false" }
        } else if let Some(call) = Call::parse(text) {
            calls.push(call);
            "true"
        } else {
            has_other_work |= !text.is_empty() && !is_among("fi else } true", text) && !text.starts_with('#');
            continue;
        };
        rest += &command[copied..part.start + found.start()];
        rest += replacement;
        copied = part.start + found.end();
    }
    if copied == 0 {
        return command.to_owned();
    }
    // A command for both kinds of image has a line for each.
    let is_for_image = |call: &Call| (call.manager == "apk") == is_musl;
    if calls.iter().any(is_for_image) {
        calls.retain(is_for_image);
    }
    for call in calls {
        call.add_to(key, packages);
    }
    if has_other_work { rest + &command[copied..] } else { String::new() }
}

/// The package manager that a command such as `command -v yum` looks for.
fn sought_manager(text: &str) -> Option<&str> {
    let direct = regex!(r"^(?:command -v|which|type|hash)\s+([\w-]+)(?:\s*[\d&]?>.*)?$");
    let in_test = regex!(r#"^\[\[? (?:-[xn] )?"?\$\((?:command -v|which) ([\w-]+)\)"? \]\]?$"#);
    let name = direct.captures(text).or_else(|| in_test.captures(text))?.get(1)?.as_str();
    is_among(MANAGERS, name).then_some(name)
}

impl Call {
    fn parse(text: &str) -> Option<Self> {
        let joined = text.replace("\\\n", " ");
        let plain = regex!(r"\s[\d&]?>[>&]?\s*\S+").replace_all(&joined, "");
        let is_prefix = |word: &String| is_among("sudo env time -E", word) || regex!(r"^\w+=").is_match(word);
        let mut rest = shlex::split(&plain)?.into_iter().skip_while(is_prefix);
        let manager = rest.next()?.rsplit('/').next()?.to_owned();
        if !is_among(MANAGERS, &manager) {
            return None;
        }
        let mut words = Vec::new();
        while let Some(word) = rest.next() {
            if is_among(OPTIONS_WITH_VALUES, &word) {
                rest.next();
            } else if !word.starts_with('-') {
                words.push(word);
            }
        }
        Some(Self { manager, text: text.to_owned(), words })
    }

    fn add_to(self, key: &'static str, packages: &mut Packages) {
        let words = Vec::from_iter(self.words.iter().map(String::as_str));
        match words[..] {
            ["install" | "add" | "groupinstall", ref names @ ..] | ["group", "install", ref names @ ..] => {
                for name in names {
                    packages.add(key, name);
                }
            }
            [verb, ..] if !is_among(UPKEEP, verb) => packages.add_unknown(key, &self.text),
            _ => {}
        }
    }
}

/// A script may call a package manager too. This puts programs that refuse in front of those on PATH, for as long as
/// the returned folder lives.
pub fn refuse_managers(variables: &mut Variables) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::PermissionsExt;

        let refusal = "echo 'whlfactory runs no package manager: name the libraries with --with' >&2; exit 1";
        for name in MANAGERS.split(' ').chain(["sudo"]) {
            let Some(real) = variables.programs(name).into_iter().next() else { continue };
            let mut text = refusal.to_owned();
            // sudo has a PATH of its own.
            if name == "sudo" {
                let managers = MANAGERS.replace(' ', "|");
                let real = shlex::try_quote(&real.to_string_lossy()).unwrap_or_default().into_owned();
                text = format!(
                    "for word; do case ${{word##*/}} in {managers}) {refusal};; esac; done\nexec {real} \"$@\""
                );
            }
            let script = folder.path().join(name);
            fs_err::write(&script, format!("#!/bin/sh\n{text}\n"))?;
            fs_err::set_permissions(&script, PermissionsExt::from_mode(0o755))?;
        }
    }
    if let Ok(path) =
        std::env::join_paths([folder.path().to_owned()].into_iter().chain(variables.folders("PATH")))
    {
        variables.extend([("PATH", path)]);
    }
    Ok(folder)
}
