//! The launcher's own arguments, as a Ninja file gives them and as the client reads them.

use std::ffi::OsString;
use std::path::Path;

use super::shims::quote;

/// Then come a count, that many words of the user's launcher, and the compiler's command.
const BENEATH: &str = "--beneath";
/// Then come the file that the command makes, its source or nothing, and a shell command.
const SHELL: &str = "--shell";

/// What a launcher is asked to run.
pub(super) enum Invocation<'a> {
    Compiler {
        beneath: &'a [OsString],
        program: &'a OsString,
        arguments: &'a [OsString],
    },
    /// It only takes a job.
    Shell {
        output: &'a OsString,
        source: &'a OsString,
        command: &'a OsString,
    },
}

impl<'a> Invocation<'a> {
    pub fn parse(words: &'a [OsString]) -> Option<Self> {
        let (beneath, command) = match words {
            [flag, output, source, command] if flag == SHELL => {
                return Some(Self::Shell { output, source, command });
            }
            [flag, count, rest @ ..] if flag == BENEATH => {
                rest.split_at_checked(count.to_str()?.parse().ok()?)?
            }
            _ => words.split_at(0),
        };
        let (program, arguments) = command.split_first()?;
        Some(Self::Compiler { beneath, program, arguments })
    }
}

/// Puts shell commands under the general shim at this path.
pub struct Wrapping<'a>(pub &'a Path);

impl Wrapping<'_> {
    /// The first `beneath` words of `command` are the user's launcher, and the next is the compiler.
    pub fn compiler(&self, beneath: usize, command: &str) -> String {
        let option = if beneath > 0 { format!(" {BENEATH} {beneath}") } else { String::new() };
        format!("{}{option} {command}", quote(self.0))
    }

    /// With a `source`, the command counts as a compile for memory.
    pub fn shell(&self, output: &Path, source: Option<&Path>, command: &str) -> String {
        let source = quote(source.unwrap_or("".as_ref()));
        format!("{} {SHELL} {} {source} '{}'", quote(self.0), quote(output), command.replace('\'', r"'\''"))
    }
}
