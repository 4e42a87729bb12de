//! The text of shell commands: their parts, and `{project}` and the like, which must stay one word.

use std::ops::Range;
use std::path::Path;

use regex::regex;

use crate::platform::Os;
use crate::system::files::slashed;

/// Replaces `{name}`, unless a `#` comes before it.
pub fn fill(command: &str, name: &str, path: &Path) -> String {
    let placeholder = format!("{{{name}}}");
    let mut filled = String::new();
    let mut parts = command.split(&placeholder);
    filled += parts.next().unwrap_or_default();
    for part in parts {
        if filled.ends_with('#') {
            filled.pop();
            filled += &placeholder;
        } else {
            filled += &quoted(&slashed(path), open_quote(&filled));
        }
        filled += part;
    }
    filled
}

/// The quote that is open at the end of the text.
fn open_quote(text: &str) -> Option<char> {
    let mut open = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (open, character) {
            (None | Some('"'), '\\') if cfg!(unix) => {
                // The escaped character opens and closes nothing.
                characters.next();
            }
            (None, '"') => open = Some('"'),
            (None, '\'') if cfg!(unix) => open = Some('\''),
            _ if open == Some(character) => open = None,
            _ => {}
        }
    }
    open
}

fn quoted(path: &str, open: Option<char>) -> String {
    match open {
        None if cfg!(windows) => format!("\"{path}\""),
        Some(_) if cfg!(windows) => path.to_owned(),
        None => shlex::try_quote(path).unwrap_or_default().into_owned(),
        Some(quote) => format!("{quote}{}{quote}", quoted(path, None)),
    }
}

/// Whether a word is in a list with spaces.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|other| other == word)
}

/// Splits a command at each operator and line break that is outside quotes. For `cmd`, a `;` is plain text.
pub(super) fn simple_commands(command: &str, os: Os) -> Vec<Range<usize>> {
    let token = regex!(r#"(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.|>&|&>|(?m:(?:^|[ \t])#[^\n]*)|[;&|\n]"#);
    let mut parts = Vec::new();
    let mut start = 0;
    for found in token.find_iter(command) {
        let is_operator =
            ["&", "|", "\n"].contains(&found.as_str()) || found.as_str() == ";" && os != Os::Windows;
        if is_operator {
            parts.push(start..found.start());
            start = found.end();
        }
    }
    parts.push(start..command.len());
    parts
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::system::process::Process;

    #[test]
    fn a_path_stays_text_in_any_quotes() {
        let path = "/a b/it's $(é) `x`";
        let command =
            r#"printf '%s|' {project}/a "{project}/b" '{project}/c' \"{project} '#{project}' {other}"#;
        let said = Process::shell(&fill(command, "project", Path::new(path))).output().unwrap();
        assert_eq!(said, format!("{path}/a|{path}/b|{path}/c|\"{path}|{{project}}|{{other}}|"));
    }
}
