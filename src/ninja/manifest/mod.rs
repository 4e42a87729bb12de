//! Reads the `build.ninja` that CMake wrote, and writes the copy that Ninja is given.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use super::graph::{EdgeId, Graph, Kind};
use super::parser::{Parser, Statement};
use super::syntax::words;
use crate::error::{Error, Result};
use crate::system::limits::NINJA_FILE;

/// A `build.ninja`: its graph, and its text with the place of each edge.
pub struct Manifest {
    pub graph: Graph,
    text: String,
    statements: Vec<Statement>,
}

impl Manifest {
    /// The graph of the tree at `folder`, with the headers that its dependency log knows.
    pub fn read(folder: &Path) -> Result<Self> {
        let text = String::from_utf8(NINJA_FILE.read(&folder.join("build.ninja"))?).map_err(|_| {
            Error::input("build.ninja is not UTF-8").hint("save the project's CMake files as UTF-8")
        })?;
        let mut manifest = Self::parse(Graph::new(folder), text)?;
        manifest.graph.read_headers()?;
        Ok(manifest)
    }

    pub(super) fn parse(mut graph: Graph, text: String) -> Result<Self> {
        let statements = Parser::default().parse(&text, &mut graph)?;
        if statements.len() != graph.edges.len() {
            return Err(Error::step("build.ninja includes other files' build statements")
                .hint("whlfactory reads the manifests of CMake's `Ninja` generator"));
        }
        graph.adopt_precompiled_headers();
        Ok(Self { graph, text, statements })
    }

    /// The same build, with these changes:
    /// - It never runs CMake again, since a dry run would stop there and list nothing.
    /// - Each edge is described by its number, and none takes the console, which would silence the others.
    /// - The `settled` custom commands have run, and count as done.
    /// - The slowest compiles come first. Ninja starts equals in order, so no core waits long for the last.
    /// - An edge runs what `replace` makes of its command, if that gives anything.
    pub fn copy(
        &self,
        settled: &HashSet<EdgeId>,
        took: impl Fn(EdgeId) -> Option<Duration>,
        replace: impl Fn(EdgeId, &str) -> Option<String>,
    ) -> String {
        let mut compiles: Vec<EdgeId> =
            (0..self.statements.len()).filter(|id| self.graph.is_compile(*id)).collect();
        compiles.sort_by_cached_key(|id| Reverse(took(*id)));
        let mut compiles = compiles.into_iter();
        let mut copy = String::with_capacity(self.text.len() * 11 / 10);
        copy.push_str("pool whlfactory_console\n  depth = 1\n");
        let mut copied = 0;
        for (at, place) in self.statements.iter().enumerate() {
            copy.push_str(&self.text[copied..place.span.start]);
            copied = place.span.end;
            // The places of the compiles are filled in the new order. Every other edge stays where it is.
            let id = if self.graph.is_compile(at) { compiles.next().unwrap_or(at) } else { at };
            let Statement { span, colon, shell_length } = &self.statements[id];
            let edge = &self.graph.edges[id];
            if edge.kind == Kind::Regenerate || (edge.runs_custom_code() && settled.contains(&id)) {
                // One each: an output that never exists would make those beside it out of date.
                let outputs = words(&self.text[span.start..*colon]).skip(1).filter(|word| *word != "|");
                for output in outputs {
                    copy.extend(["build ", output, ": phony\n"]);
                }
            } else {
                copy.push_str(
                    &self.text[span.clone()].replace("\n  pool = console", "\n  pool = whlfactory_console"),
                );
                writeln!(copy, "  description = {id}").expect("a string takes any text");
                if let Some(command) = replace(id, &edge.command[..*shell_length]) {
                    copy.extend(["  command = ", &command.replace('$', "$$"), "\n"]);
                }
            }
        }
        copy + &self.text[copied..]
    }
}

#[cfg(test)]
mod tests;
