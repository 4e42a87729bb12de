//! Parses a Ninja manifest into a graph.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use super::command::{as_posix, quoted_for_windows};
use super::graph::{Edge, Graph, Kind};
use super::syntax::{binding, expand, logical_lines, unescaped, words};
use crate::error::{Error, Result};
use crate::system::limits::{NINJA_FILE, NINJA_INCLUDES};
use crate::system::process::check_interrupt;
use crate::system::suffix;

/// However small a manifest is, its variables may expand to this many bytes.
const LEAST_EXPANSION: usize = 16 << 20;

/// Ninja refuses rule variables that refer to each other in a circle; we need only not follow one.
const DEEPEST_RULE_VARIABLE: usize = 8;

type Bindings = HashMap<String, String>;

/// Where an edge stands in the text.
pub struct Statement {
    pub span: Range<usize>,
    /// The end of `build OUTPUTS`, where the colon is.
    pub colon: usize,
    /// How much of the edge's `command` is for the shell. The rest is its response file's.
    pub shell_length: usize,
}

/// The variables and rules that have been read so far.
#[derive(Default)]
pub struct Parser {
    variables: Bindings,
    /// Their bindings are not expanded until an edge uses them.
    rules: HashMap<String, Bindings>,
    /// How many files have been included, and how many bytes read in all.
    includes: usize,
    read: usize,
    /// How many bytes variables have expanded to.
    expanded: Cell<usize>,
}

impl Parser {
    pub fn parse(&mut self, text: &str, graph: &mut Graph) -> Result<Vec<Statement>> {
        self.read += text.len();
        NINJA_FILE.check("build.ninja, with what it includes,", self.read)?;
        let mut statements = Vec::new();
        let mut lines = logical_lines(text).peekable();
        while let Some(first) = lines.next() {
            check_interrupt()?;
            let line = &text[first.clone()];
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                continue;
            }
            let mut span = first.clone();
            let mut bindings = Vec::new();
            let indented = |next: &Range<usize>| text[next.clone()].starts_with(' ');
            while let Some(next) =
                lines.next_if(|next| indented(next) && binding(&text[next.clone()]).is_some())
            {
                bindings.extend(binding(&text[next.clone()]));
                span.end = next.end;
            }
            let unreadable =
                || Error::step(format!("cannot read this line of build.ninja: {}", line.trim_end()));
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            match keyword {
                "build" => {
                    let colon = unescaped(rest, b':').next().ok_or_else(unreadable)?;
                    let edge = self.edge(&rest[..colon], &rest[colon + 1..], &bindings, graph);
                    let (edge, shell_length) = edge.ok_or_else(unreadable)?;
                    graph.add(edge);
                    statements.push(Statement {
                        span,
                        colon: first.start + "build ".len() + colon,
                        shell_length,
                    });
                }
                "rule" => {
                    let bindings = bindings.iter().map(|(name, value)| (name.to_string(), value.to_string()));
                    self.rules.insert(rest.trim().to_owned(), bindings.collect());
                }
                "include" | "subninja" => {
                    self.includes += 1;
                    NINJA_INCLUDES.check("build.ninja", self.includes)?;
                    // The rules hold a phrase of MSVC's, in any code page.
                    let bytes = NINJA_FILE.read(&graph.folder.join(self.expand(rest.trim())))?;
                    self.parse(&String::from_utf8_lossy(&bytes), graph)?;
                }
                "pool" | "default" => {}
                _ => {
                    let (name, value) = binding(line).ok_or_else(unreadable)?;
                    self.variables.insert(name.to_owned(), self.expand(value));
                }
            }
            if self.is_overgrown() {
                return Err(Error::step("the variables of build.ninja expand to over 100 times its size")
                    .hint("look for a flag or a command that repeats a `$variable` of Ninja's"));
            }
        }
        Ok(statements)
    }

    /// Variables that each repeat the one before would otherwise fill any memory.
    fn is_overgrown(&self) -> bool {
        self.expanded.get() > self.read.saturating_mul(100).max(LEAST_EXPANSION)
    }

    /// A variable's value, or nothing once the limit is passed. An empty value counts too, since it takes time.
    fn counted(&self, value: impl FnOnce() -> String) -> String {
        let value = if self.is_overgrown() { String::new() } else { value() };
        self.expanded.update(|bytes| bytes + value.len() + size_of::<String>());
        value
    }

    fn expand(&self, text: &str) -> String {
        expand(text, &|name| self.counted(|| self.variables.get(name).cloned().unwrap_or_default()))
    }

    fn edge(
        &self,
        outputs: &str,
        rest: &str,
        bindings: &[(&str, &str)],
        graph: &mut Graph,
    ) -> Option<(Edge, usize)> {
        let (rule, inputs) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        let [outputs, more_outputs, _] = self.groups(outputs);
        let [inputs, more_inputs, order_only] = self.groups(inputs);
        let mut own: Bindings =
            bindings.iter().map(|(name, value)| (name.to_string(), self.expand(value))).collect();
        let quoted = if graph.is_windows { quoted_for_windows } else { quoted };
        own.insert("in".to_owned(), quoted(&inputs));
        own.insert("in_newline".to_owned(), quoted(&inputs));
        own.insert("out".to_owned(), quoted(&outputs));
        let (command, shell_length) = self.command(rule, &own, graph.is_windows)?;
        let name = outputs.first().or(more_outputs.first())?;
        let name = if graph.is_windows { name.replace('\\', "/") } else { name.clone() };
        let kind = kind(rule, &name, &inputs);
        let mut inputs = [inputs, more_inputs].concat();
        if kind == Kind::Compile && rule == "CUSTOM_COMMAND" {
            inputs.sort_by_key(|input| !is_source(input));
        }
        let mut files = |names: Vec<String>| names.iter().map(|name| graph.intern(name)).collect::<Vec<_>>();
        let outputs = files([outputs, more_outputs].concat());
        let edge = Edge {
            kind,
            is_custom: rule == "CUSTOM_COMMAND",
            name,
            command,
            outputs,
            inputs: files(inputs),
            order_only: files(order_only),
            headers: vec![],
        };
        Some((edge, shell_length))
    }

    /// An edge's command, and how much of it is for the shell. `None` if there is no such rule.
    fn command(&self, rule: &str, own: &Bindings, is_windows: bool) -> Option<(String, usize)> {
        if rule == "phony" {
            return Some((String::new(), 0));
        }
        let rule = self.rules.get(rule)?;
        let part = |name: &str| {
            let text = self.lookup(name, own, rule, 0);
            if is_windows { as_posix(&text) } else { text }
        };
        let for_shell = part("command");
        // A response file holds the rest of a long command.
        let whole = format!("{for_shell} {}", part("rspfile_content"));
        Some((whole.trim_end().to_owned(), for_shell.trim_end().len()))
    }

    /// The paths before `|`, after it, and after `||` or `|@`.
    fn groups(&self, text: &str) -> [Vec<String>; 3] {
        let mut groups: [Vec<String>; 3] = Default::default();
        let mut group = 0;
        for word in words(text) {
            match word {
                "|" => group = 1,
                "||" | "|@" => group = 2,
                path => groups[group].push(self.expand(path)),
            }
        }
        groups
    }

    /// A variable's value for an edge: its `own`, else its rule's, else the file's.
    fn lookup(&self, name: &str, own: &Bindings, rule: &Bindings, depth: usize) -> String {
        self.counted(|| {
            if let Some(value) = own.get(name) {
                value.clone()
            } else if let Some(text) = rule.get(name)
                && depth < DEEPEST_RULE_VARIABLE
            {
                expand(text, &|inner| self.lookup(inner, own, rule, depth + 1))
            } else {
                self.variables.get(name).cloned().unwrap_or_default()
            }
        })
    }
}

/// Goes by the names that CMake gives its rules.
fn kind(rule: &str, output: &str, inputs: &[String]) -> Kind {
    let action = rule.split("__").next().unwrap_or(rule);
    match action {
        "phony" => Kind::Phony,
        "RERUN_CMAKE" | "VERIFY_GLOBS" => Kind::Regenerate,
        // FindCUDA and FindHIP compile through custom commands.
        "CUSTOM_COMMAND" if is_object(output) && inputs.iter().any(|input| is_source(input)) => Kind::Compile,
        "CUSTOM_COMMAND" => Kind::Generator,
        _ if action.ends_with("_COMPILER") => Kind::Compile,
        _ if action.ends_with("_SCAN") || action.ends_with("_DYNDEP") => Kind::Scan,
        _ => Kind::Link,
    }
}

fn is_object(name: &str) -> bool {
    [".o", ".obj", ".ptx", ".cubin", ".fatbin", ".hsaco"].iter().any(|suffix| name.ends_with(suffix))
}

fn is_source(name: &str) -> bool {
    let kind = name.rsplit_once('.').and_then(|(_, suffix)| suffix::Kind::of_suffix(suffix));
    kind.is_some_and(|kind| kind != suffix::Kind::Header)
}

fn quoted(paths: &[String]) -> String {
    shlex::try_join(paths.iter().map(String::as_str)).unwrap_or_default()
}
