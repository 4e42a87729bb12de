//! The shell assignments of `environment`: quotes, `$NAME`, `${NAME}` and `$(command)`, on every system.

use std::path::Path;

use regex::regex;

use super::config::invalid;
use crate::error::Result;
use crate::system::process::Process;
use crate::system::variables::Variables;

/// One piece of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Variable(String),
    Command(String),
}

/// Each name, with its value in pieces.
pub fn assignments(text: &str) -> Result<Vec<(String, Vec<Piece>)>> {
    let wrong = || {
        invalid("cannot read `environment`")
            .hint("write NAME=\"value\", which may hold $NAME, ${NAME} and $(command)")
    };
    let (mut all, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let name = regex!(r"^\w+=").find(rest).ok_or_else(wrong)?.as_str();
        let (pieces, after) = value(&rest[name.len()..]).ok_or_else(wrong)?;
        all.push((name.trim_end_matches('=').to_owned(), pieces));
        rest = after.trim_start();
    }
    Ok(all)
}

/// Makes the assignments in order. Their commands run in `folder`.
pub fn evaluate(text: &str, variables: &mut Variables, folder: &Path) -> Result<()> {
    for (name, pieces) in assignments(text)? {
        let mut value = String::new();
        for piece in pieces {
            value += &match piece {
                Piece::Text(text) => text,
                Piece::Variable(other) => variables.get(&other).cloned().unwrap_or_default(),
                Piece::Command(command) => {
                    let said =
                        Process::shell(&command).envs(variables.changed()).current_dir(folder).output();
                    let said = said.map_err(|error| {
                        let error =
                            error.context(format!("cibuildwheel's settings: the command in {name} failed"));
                        error.into_input().hint("it runs on this machine, and before `before-all`")
                    })?;
                    said.trim_end().to_owned()
                }
            };
        }
        variables.extend([(name, value)]);
    }
    Ok(())
}

/// The first word, and what follows it. `None` if a quote or a bracket is left open.
fn value(mut rest: &str) -> Option<(Vec<Piece>, &str)> {
    let (mut pieces, mut is_quoted) = (Vec::new(), false);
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
    use super::*;

    #[test]
    fn values_are_those_that_a_shell_gives() {
        for text in [
            r#"A="a b" B=$A/c V="${B}d'$A'""#,
            r#"V='$HOME "x"'\ y"#,
            "A=1\nV=\"\\$A \\\"q\\\" \\n $UNSET_NAME$ \"",
            r#"A=é V="$(echo "$A" $(echo b))-`echo c`""#,
            "V=",
        ] {
            let mut variables = Variables::current();
            evaluate(text, &mut variables, Path::new("/")).unwrap();
            let shell = Process::shell(&format!("{text}; printf %s \"$V\"")).output().unwrap();
            assert_eq!(variables["V"], shell, "{text}");
        }
        for text in ["A", "A=\"b", "A=b c", "A=$(b", "A=${B:-c}", "A='", "A=\\"] {
            assert!(assignments(text).is_err(), "{text}");
        }
    }
}
