//! A recipe's text, and the placeholders in it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::system::files::{normalize, slashed};
use crate::system::limits::{COMMAND_LINES, FILLED_TEXT, VALUE, check_glob};
use crate::system::process::secrets;
use crate::system::variables::{HOME, lookup};

const NAMES: [&str; 5] = ["source", "build", "flavour", "python", "python.version"];

/// Text whose placeholders are all known ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Text(String);

enum Part<'a> {
    Literal(&'a str),
    Placeholder(&'a str),
}

/// The values of the placeholders that have one in some part of a run.
#[derive(Clone, Debug)]
pub struct Placeholders {
    /// Where relative paths start.
    folder: PathBuf,
    values: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    /// The bytes that it and its copies have filled in, which the plan holds in memory.
    filled: Arc<AtomicUsize>,
}

impl Text {
    pub fn parse(text: &str) -> Result<Self, String> {
        VALUE.check_text("the value", text).map_err(|error| error.message)?;
        if text.contains(|c: char| c.is_control() && c != '\n') {
            return Err(format!("{text:?} has a control character"));
        }
        for part in parts(text) {
            if let Part::Placeholder(name) = part?
                && !NAMES.contains(&name)
                && name.strip_prefix("env.").is_none_or(str::is_empty)
            {
                let known = NAMES.map(|name| format!("${{{name}}}")).join(", ");
                return Err(format!(
                    "unknown placeholder ${{{name}}}; there are {known} and ${{env.NAME}}, and $${{ is a plain ${{"
                ));
            }
        }
        Ok(Self(text.to_owned()))
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        parts(&self.0).flatten()
    }

    /// Splits the text after the last slash that comes before its first wildcard. `None` if it has no wildcard.
    fn split_before_wildcard(&self) -> Option<(Self, Self)> {
        let mut part_start = 0;
        let mut after_slash = 0;
        for part in self.parts() {
            match part {
                Part::Placeholder(name) => part_start += name.len() + "${}".len(),
                Part::Literal("${") => part_start += "$${".len(),
                Part::Literal(literal) => {
                    let wildcard = literal.find(['*', '?', '[', '{']);
                    let plain = &literal[..wildcard.unwrap_or(literal.len())];
                    if let Some(slash) = plain.rfind(std::path::is_separator) {
                        after_slash = part_start + slash + 1;
                    }
                    if wildcard.is_some() {
                        let (folder, pattern) = self.0.split_at(after_slash);
                        return Some((Self(folder.to_owned()), Self(pattern.to_owned())));
                    }
                    part_start += literal.len();
                }
            }
        }
        None
    }

    /// Refuses a command that only a shell could run. `words` are the text's own.
    fn check_needs_no_shell(&self, words: &[String]) -> Result<()> {
        let Self(text) = self;
        for operator in ["&&", "||", "|", ";", ">", ">>", "<", "2>&1"] {
            let is_word = words.iter().any(|word| word == operator);
            let is_unquoted = text.split_whitespace().any(|word| word == operator);
            if is_word && is_unquoted {
                return Err(Error::input(format!(
                    "`{text}` has the shell's `{operator}`, and no shell runs it"
                ))
                .hint("write sh -c '...', or run a script"));
            }
        }
        let starts_command = |line_end: usize| {
            let before = &text[..line_end];
            let next = text[line_end + 1..].split(char::is_whitespace).next().unwrap_or_default();
            let is_name = next.starts_with(char::is_alphabetic) && !next.contains(['/', '=']);
            (is_name || next == "${python}")
                && !before.ends_with('\\')
                && shlex::split(before).is_some_and(|words| !words.is_empty())
        };
        if text.match_indices('\n').any(|(at, _)| starts_command(at)) {
            return Err(Error::input(format!("`{text}` looks like several commands, and no shell runs it"))
                .hint("write sh -c '...'; if it is one command, indent its later lines"));
        }
        Ok(())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn parts(mut rest: &str) -> impl Iterator<Item = Result<Part<'_>, String>> {
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (part, after) = first_part(rest);
        rest = after;
        Some(part)
    })
}

/// The part at the start of a text that is not empty, and what follows it.
fn first_part(text: &str) -> (Result<Part<'_>, String>, &str) {
    if let Some(after) = text.strip_prefix("$${") {
        return (Ok(Part::Literal("${")), after);
    }
    if let Some(open) = text.strip_prefix("${") {
        return match open.split_once('}') {
            Some((name, after)) => (Ok(Part::Placeholder(name)), after),
            None => (Err(format!("the placeholder ${{{open} has no closing brace")), ""),
        };
    }
    let next_dollar = text.match_indices('$').map(|(at, _)| at).find(|at| *at > 0);
    let (literal, after) = text.split_at(next_dollar.unwrap_or(text.len()));
    (Ok(Part::Literal(literal)), after)
}

impl Placeholders {
    pub fn new(folder: &Path, variables: &BTreeMap<String, String>) -> Self {
        Self {
            folder: folder.to_owned(),
            values: BTreeMap::new(),
            variables: variables.clone(),
            filled: Arc::default(),
        }
    }

    pub fn with(&self, name: &str, value: impl AsRef<Path>) -> Self {
        let mut more = self.clone();
        more.values.insert(name.to_owned(), slashed(value));
        more
    }

    pub fn with_variables(mut self, variables: &BTreeMap<String, String>) -> Self {
        for (name, value) in variables {
            if self.variables.get(name) != Some(value) {
                self.variables.insert(name.clone(), value.clone());
            }
        }
        self
    }

    pub fn fill(&self, text: &Text) -> Result<String> {
        self.fill_with(text, str::to_owned)
    }

    pub fn fill_all(&self, texts: &[Text]) -> Result<Vec<String>> {
        texts.iter().map(|text| self.fill(text)).collect()
    }

    /// An absolute path. `~` is the user's home.
    pub fn path(&self, text: &Text) -> Result<PathBuf> {
        Ok(self.absolute(&self.fill(text)?))
    }

    pub fn paths(&self, texts: &[Text]) -> Result<Vec<PathBuf>> {
        texts.iter().map(|text| self.path(text)).collect()
    }

    /// A glob, split into the folder that it starts in and the pattern from there. Only what the recipe itself spells
    /// out is a wildcard. `None` if there is none.
    pub fn glob(&self, text: &Text) -> Result<Option<(PathBuf, String)>> {
        let Some((folder, pattern)) = text.split_before_wildcard() else { return Ok(None) };
        let pattern = slashed(self.fill_with(&pattern, globset::escape)?);
        check_glob(&pattern)?;
        Ok(Some((self.path(&folder)?, pattern)))
    }

    /// A command's words. It is split first, so a value with spaces or quotes stays one word.
    pub fn command(&self, text: &Text) -> Result<Vec<String>> {
        COMMAND_LINES.check("a command", text.0.lines().count())?;
        let words = shlex::split(&text.0).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Error::input(format!("cannot split `{text}` into words")).hint("close its quotes")
        })?;
        text.check_needs_no_shell(&words)?;
        // Splitting may have cut a placeholder in two, or joined one from quoted pieces.
        let broken = |problem| {
            Error::input(problem).hint("write each placeholder whole, with no space or quote in it")
        };
        words.iter().map(|word| self.fill(&Text::parse(word).map_err(broken)?)).collect()
    }

    fn absolute(&self, path: &str) -> PathBuf {
        if let Ok(rest) = Path::new(path).strip_prefix("~")
            && let Some(home) = self.variables.get(HOME)
        {
            return normalize(&Path::new(home).join(rest));
        }
        normalize(&self.folder.join(path))
    }

    fn value_of(&self, placeholder: &str) -> Option<&String> {
        let Some(name) = placeholder.strip_prefix("env.") else { return self.values.get(placeholder) };
        let value = lookup(&self.variables, name)?;
        secrets::learn_used_variable(name, value);
        Some(value)
    }

    fn fill_with(&self, text: &Text, escape: fn(&str) -> String) -> Result<String> {
        let missing = |name: &str| match name.strip_prefix("env.") {
            Some(variable) => {
                Error::input(format!("`{text}` needs the variable {variable}, which is not set"))
                    .hint("set it, or give it a default under `build.env`")
            }
            None => Error::input(format!("`{text}`: ${{{name}}} has no value in this key"))
                .hint("write the value out"),
        };
        let mut filled = String::new();
        for part in text.parts() {
            match part {
                Part::Literal(literal) => filled += literal,
                Part::Placeholder(name) => {
                    filled += &escape(self.value_of(name).ok_or_else(|| missing(name))?);
                }
            }
            VALUE.check_text("with its placeholders filled, the value", &filled)?;
        }
        let total = self.filled.fetch_add(filled.len() + size_of::<String>(), Ordering::Relaxed);
        FILLED_TEXT.check("the recipe's text, filled in for every cell,", total)?;
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placeholders() -> Placeholders {
        let variables = [("HOME", "/home/a"), ("ODD", "a 'b' ${source} $(c)")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        Placeholders::new(Path::new("/recipe"), &variables.into()).with("source", "/my [1] source")
    }

    fn text(text: &str) -> Text {
        Text::parse(text).unwrap()
    }

    #[test]
    fn a_value_stays_one_word_and_is_not_filled_again() {
        let words = placeholders().command(&text("run ${env.ODD} '${source}/a b' $${x} $1 '>'")).unwrap();
        assert_eq!(words, ["run", "a 'b' ${source} $(c)", "/my [1] source/a b", "${x}", "$1", ">"]);
    }

    #[test]
    fn a_command_may_go_on_over_lines_but_two_are_refused() {
        for one in ["\na\n  b\n", "a\n-b", "a \\\nb", "a 'b\nc'", "a\n${source}/b"] {
            assert_eq!(placeholders().command(&text(one)).unwrap().len(), 2, "{one}");
        }
        assert!(placeholders().command(&text("a -c 1\nb\n")).unwrap_err().message.contains("several"));
    }

    #[test]
    fn shell_syntax_and_unset_variables_are_refused() {
        assert!(placeholders().command(&text("a && b")).unwrap_err().message.contains("no shell"));
        assert!(
            placeholders()
                .fill(&text("${env.UNSET}"))
                .unwrap_err()
                .message
                .contains("UNSET, which is not set")
        );
    }

    #[test]
    fn only_the_recipes_own_characters_are_wildcards() {
        let glob = |pattern| placeholders().glob(&text(pattern)).unwrap();
        assert_eq!(glob("${source}/lib"), None);
        assert_eq!(glob("${source}/lib/a*/b"), Some(("/my [1] source/lib".into(), "a*/b".into())));
        assert_eq!(glob("../*.h"), Some(("/".into(), "*.h".into())));
        assert_eq!(placeholders().path(&text("~/x")).unwrap(), Path::new("/home/a/x"));
    }

    #[test]
    fn text_that_grows_by_placeholders_stops_at_a_limit() {
        let long = placeholders().with("build", "x".repeat(100_000));
        assert!(long.fill(&text("${build}${build}")).unwrap_err().message.ends_with("limit of 128 KiB"));
        let refusal = (0..3000).find_map(|_| long.clone().fill(&text("${build}")).err());
        assert!(refusal.unwrap().message.ends_with("limit of 256 MiB"));
    }

    #[test]
    fn a_placeholder_that_splitting_breaks_is_refused() {
        for command in ["a ${env.A B}", "a '$'{b"] {
            assert!(placeholders().command(&text(command)).unwrap_err().message.contains("no closing brace"));
        }
    }

    #[test]
    fn fuzz_no_text_is_lost() {
        let samples =
            ["run ${env.ODD} '${source}/a b' $${x} $1\n  -c", "${source}/é/$${a}/${env.HOME}*.[ch]"];
        let words = ["$", "${", "$${", "}", "${source}", "${env.", "/", "*", "'", "\"", "\\", "\n", "é", " "];
        crate::fuzz::mutate(&samples, &words, |written| {
            let Ok(text) = Text::parse(written) else { return };
            let spelled = text.parts().map(|part| match part {
                Part::Literal(literal) => literal.replace("${", "$${"),
                Part::Placeholder(name) => format!("${{{name}}}"),
            });
            assert_eq!(String::from_iter(spelled), written);
            let placeholders = placeholders();
            if let Ok(Some(_)) = placeholders.glob(&text) {
                placeholders.fill(&text).unwrap();
            }
            assert_ne!(placeholders.command(&text), Ok(Vec::new()));
        });
    }
}
