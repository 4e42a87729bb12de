//! The shell assignments of `environment`: quotes, `$NAME`, `${NAME}` and `$(command)`, on every system.

use regex::regex;
use serde::Serialize;

use super::config::invalid;
use super::shell::Shell;
use crate::error::Result;
use crate::system::variables::Variables;

/// One piece of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Variable(String),
    Command(String),
}

/// What the `$(command)` in a variable's value has printed.
#[derive(Clone, PartialEq, Serialize)]
pub struct Answer {
    pub variable: String,
    pub command: String,
    output: String,
}

/// Each name, with its value in pieces.
pub fn assignments(text: &str) -> Result<Vec<(String, Vec<Piece>)>> {
    let wrong = || {
        invalid("cannot read `environment`")
            .hint("write NAME=\"value\", which may hold $NAME, ${NAME} and $(command)")
    };
    let mut all = Vec::new();
    let mut rest = skip_gap(text);
    while !rest.is_empty() {
        let name = regex!(r"^\w+=").find(rest).ok_or_else(wrong)?.as_str();
        let (pieces, after) = value(&rest[name.len()..]).ok_or_else(wrong)?;
        all.push((name.trim_end_matches('=').to_owned(), pieces));
        rest = skip_gap(after);
    }
    Ok(all)
}

/// Makes the assignments in order, and returns what their commands have said.
pub fn evaluate(text: &str, variables: &mut Variables, shell: &Shell) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    for (name, pieces) in assignments(text)? {
        let mut value = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => value += &text,
                Piece::Variable(other) => value += variables.get(&other).map_or("", String::as_str),
                Piece::Command(command) => {
                    let output = shell.output(&command, variables).map_err(|error| {
                        let error =
                            error.context(format!("cibuildwheel's settings: the command in {name} failed"));
                        error.into_input().hint("it runs on this machine, and before `before-all`")
                    })?;
                    value += output.trim_end();
                    answers.push(Answer { variable: name.clone(), command, output });
                }
            }
        }
        variables.extend([(name, value)]);
    }
    Ok(answers)
}

/// Passes over what may stand between two assignments: spaces, continued lines and comments.
fn skip_gap(text: &str) -> &str {
    let gap = regex!(r"^(?:\s|\\\r?\n|#[^\n]*)*").find(text);
    &text[gap.map_or(0, |gap| gap.end())..]
}

/// The first word, and what follows it. `None` if a quote or a bracket is left open.
fn value(mut rest: &str) -> Option<(Vec<Piece>, &str)> {
    let mut pieces = Vec::new();
    let mut is_quoted = false;
    while let Some(first) = rest.chars().next().filter(|c| is_quoted || !c.is_whitespace()) {
        let after = &rest[first.len_utf8()..];
        let text = |text: &str| Piece::Text(text.to_owned());
        let (piece, after) = match first {
            '"' => {
                is_quoted = !is_quoted;
                (text(""), after)
            }
            '\'' if !is_quoted => after.split_once('\'').map(|(inside, after)| (text(inside), after))?,
            '\\' if after.starts_with('\n') => (text(""), &after[1..]),
            '\\' if !is_quoted || after.starts_with(['"', '$', '\\', '`']) => {
                let (escaped, after) = after.split_at(after.chars().next()?.len_utf8());
                (text(escaped), after)
            }
            '$' if after.starts_with('(') => {
                let mut depth = 0;
                let end = after.find(|c| {
                    depth += i32::from(c == '(') - i32::from(c == ')');
                    depth == 0
                })?;
                (Piece::Command(after[1..end].to_owned()), &after[end + 1..])
            }
            '`' => after.split_once('`').map(|(inside, after)| (Piece::Command(inside.to_owned()), after))?,
            '$' if after.starts_with(|c: char| c == '{' || c == '_' || c.is_alphabetic()) => {
                let name = regex!(r"^(?:\w+|\{\w+\})").find(after)?.as_str();
                (Piece::Variable(name.trim_matches(['{', '}']).to_owned()), &after[name.len()..])
            }
            _ => (text(&rest[..first.len_utf8()]), after),
        };
        pieces.push(piece);
        rest = after;
    }
    (!is_quoted).then_some((pieces, rest))
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::system::process::Process;

    #[test]
    fn values_are_those_that_a_shell_gives() {
        for text in [
            r#"A="a b" B=$A/c V="${B}d'$A'""#,
            r#"V='$HOME "x"'\ y"#,
            "A=1\nV=\"\\$A \\\"q\\\" \\n $UNSET_NAME$ \"",
            r#"A=é V="$(echo "$A" $(echo b))-`echo c`""#,
            "V=",
            "A=1 \\\n  V=$A#b",
            "# first\nA=1 # it's why\nV=$A",
        ] {
            let mut variables = Variables::current();
            evaluate(text, &mut variables, &Shell { folder: Path::new("/"), python: Path::new("") }).unwrap();
            let shell = Process::shell(&format!("{text}; printf %s \"$V\"")).output().unwrap();
            assert_eq!(variables["V"], shell, "{text}");
        }
        for text in ["A", "A=\"b", "A=b c", "A=$(b", "A=${B:-c}", "A='", "A=\\"] {
            assert!(assignments(text).is_err(), "{text}");
        }
    }
}
