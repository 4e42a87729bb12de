//! Reads the `build.ninja` that CMake wrote, and writes the copy that Ninja is given.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::command::{as_posix, quoted_for_windows};
use super::graph::{Edge, EdgeId, Graph, Kind};
use crate::error::{Error, Result};

type Bindings = HashMap<String, String>;

pub struct Manifest {
    pub graph: Graph,
    text: String,
    statements: Vec<Statement>,
}

/// Where an edge stands in the text.
struct Statement {
    span: Range<usize>,
    /// The end of `build OUTPUTS`, where the colon is.
    colon: usize,
}

#[derive(Default)]
struct Scope {
    variables: Bindings,
    /// Their bindings are not expanded until an edge uses them.
    rules: HashMap<String, Bindings>,
}

impl Manifest {
    /// The graph of the tree at `folder`, with the headers that its dependency log knows.
    pub fn read(folder: &Path) -> Result<Self> {
        let text = String::from_utf8(fs_err::read(folder.join("build.ninja"))?).map_err(|_| {
            Error::input("build.ninja is not UTF-8").hint("save the project's CMake files as UTF-8")
        })?;
        let mut manifest = Self::parse(folder, text)?;
        manifest.graph.read_headers()?;
        Ok(manifest)
    }

    pub fn parse(folder: &Path, text: String) -> Result<Self> {
        Self::parse_into(Graph::new(folder), text)
    }

    pub(super) fn parse_into(mut graph: Graph, text: String) -> Result<Self> {
        let statements = Scope::default().parse(&text, &mut graph)?;
        if statements.len() != graph.edges.len() {
            return Err(Error::step("build.ninja includes other files' build statements")
                .hint("whlfactory reads the manifests of CMake's `Ninja` generator"));
        }
        Ok(Self { graph, text, statements })
    }

    /// The same build, with these changes:
    /// - It never runs CMake again, since a dry run would stop there and list nothing.
    /// - Each edge is described by its number, and none takes the console, which would silence the others.
    /// - The `settled` generators have run, and count as done.
    /// - The slowest compiles come first. Ninja starts equals in order, so no core waits long for the last.
    pub fn copy(&self, settled: &HashSet<EdgeId>, took: impl Fn(EdgeId) -> Option<Duration>) -> String {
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
            let id = if self.graph.is_compile(at) { compiles.next().unwrap_or(at) } else { at };
            let Statement { span, colon } = &self.statements[id];
            let kind = self.graph.edges[id].kind;
            if kind == Kind::Regenerate || kind == Kind::Generator && settled.contains(&id) {
                // One each: an output that never exists would make those beside it out of date.
                let outputs = words(&self.text[span.start..*colon]).skip(1).filter(|word| *word != "|");
                copy.extend(outputs.flat_map(|output| ["build ", output, ": phony\n"]));
            } else {
                copy.push_str(
                    &self.text[span.clone()].replace("\n  pool = console", "\n  pool = whlfactory_console"),
                );
                writeln!(copy, "  description = {id}").expect("a string takes any text");
            }
        }
        copy + &self.text[copied..]
    }
}

impl Scope {
    fn parse(&mut self, text: &str, graph: &mut Graph) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        let mut lines = logical_lines(text).peekable();
        while let Some(first) = lines.next() {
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
                    graph.add(edge.ok_or_else(unreadable)?);
                    statements.push(Statement { span, colon: first.start + "build ".len() + colon });
                }
                "rule" => {
                    let bindings = bindings.iter().map(|(name, value)| (name.to_string(), value.to_string()));
                    self.rules.insert(rest.trim().to_owned(), bindings.collect());
                }
                "include" | "subninja" => {
                    // The rules hold a phrase of MSVC's, in any code page.
                    let bytes = fs_err::read(graph.folder.join(self.expand(rest.trim())))?;
                    self.parse(&String::from_utf8_lossy(&bytes), graph)?;
                }
                "pool" | "default" => {}
                _ => {
                    let (name, value) = binding(line).ok_or_else(unreadable)?;
                    self.variables.insert(name.to_owned(), self.expand(value));
                }
            }
        }
        Ok(statements)
    }

    fn expand(&self, text: &str) -> String {
        expand(text, &|name| self.variables.get(name).cloned().unwrap_or_default())
    }

    fn edge(&self, outputs: &str, rest: &str, bindings: &[(&str, &str)], graph: &mut Graph) -> Option<Edge> {
        let (rule, inputs) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        let [outputs, more_outputs, _] = self.groups(outputs);
        let [inputs, more_inputs, order_only] = self.groups(inputs);
        let mut own: Bindings =
            bindings.iter().map(|(name, value)| (name.to_string(), self.expand(value))).collect();
        let quoted = if graph.is_windows { quoted_for_windows } else { quoted };
        own.insert("in".to_owned(), quoted(&inputs));
        own.insert("in_newline".to_owned(), quoted(&inputs));
        own.insert("out".to_owned(), quoted(&outputs));
        let mut command = String::new();
        if rule != "phony" {
            let rule = self.rules.get(rule)?;
            // A response file holds the rest of a long command.
            let parts = ["command", "rspfile_content"].map(|name| self.lookup(name, &own, rule, 0));
            let parts = parts.map(|part| if graph.is_windows { as_posix(&part) } else { part });
            command = parts.join(" ").trim_end().to_owned();
        }
        let name = outputs.first().or(more_outputs.first())?;
        let name = if graph.is_windows { name.replace('\\', "/") } else { name.clone() };
        let kind = kind(rule, &name, &inputs);
        let mut inputs = [inputs, more_inputs].concat();
        if kind == Kind::Compile && rule == "CUSTOM_COMMAND" {
            inputs.sort_by_key(|input| !is_source(input));
        }
        let mut files = |names: Vec<String>| names.iter().map(|name| graph.intern(name)).collect::<Vec<_>>();
        let outputs = files([outputs, more_outputs].concat());
        Some(Edge {
            kind,
            name,
            command,
            outputs,
            inputs: files(inputs),
            order_only: files(order_only),
            headers: vec![],
        })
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

    fn lookup(&self, name: &str, own: &Bindings, rule: &Bindings, depth: usize) -> String {
        // Ninja refuses rule variables that refer to each other in a circle; we need only not follow one.
        match (own.get(name), rule.get(name).filter(|_| depth < 8)) {
            (Some(value), _) => value.clone(),
            (None, Some(text)) => expand(text, &|inner| self.lookup(inner, own, rule, depth + 1)),
            (None, None) => self.variables.get(name).cloned().unwrap_or_default(),
        }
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
    [".cu", ".hip", ".c", ".cc", ".cpp", ".cxx"].iter().any(|suffix| name.ends_with(suffix))
}

fn quoted(paths: &[String]) -> String {
    shlex::try_join(paths.iter().map(String::as_str)).unwrap_or_default()
}

/// Where `wanted` stands in `text` with no `$` before it.
fn unescaped(text: &str, wanted: u8) -> impl Iterator<Item = usize> {
    let mut escaped = false;
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        let found = !escaped && byte == wanted;
        escaped = byte == b'$' && !escaped || byte == b'\r' && escaped;
        found.then_some(at)
    })
}

/// Lines with their line ends, joined where a `$` continues them.
fn logical_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let end = if rest.starts_with('#') { rest.find('\n') } else { unescaped(rest, b'\n').next() };
        let line = start..end.map_or(text.len(), |end| start + end + 1);
        start = line.end;
        Some(line)
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_end_matches(['\r', '\n']);
    let mut start = 0;
    let pieces = unescaped(text, b' ')
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    pieces.filter(|word| !word.is_empty() && word.trim_end() != "$")
}

fn binding(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains('#'))?;
    Some((name.trim(), value.trim_start_matches(' ').trim_end_matches(['\r', '\n'])))
}

fn expand(mut text: &str, lookup: &dyn Fn(&str) -> String) -> String {
    let mut value = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('$') {
        value.push_str(before);
        text = match after.chars().next() {
            Some(literal @ ('$' | ' ' | ':')) => {
                value.push(literal);
                &after[1..]
            }
            Some('\r' | '\n') => after.trim_start(),
            Some('{') => {
                let (name, rest) = after[1..].split_once('}').unwrap_or((&after[1..], ""));
                value.push_str(&lookup(name));
                rest
            }
            _ => {
                let end = after.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
                let (name, rest) = after.split_at(end.unwrap_or(after.len()));
                value.push_str(&lookup(name));
                rest
            }
        };
    }
    value + text
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
# A comment that ends in $
work = /my$ tree/
rule CXX_COMPILER__core_Release
  command = c++ $FLAGS -o $out -c $in
rule CUSTOM_COMMAND
  command = $COMMAND
rule RERUN_CMAKE
  command = cmake .
build a.o: CXX_COMPILER__core_Release /src/é$ a$:b.cpp | ../x.h || gen.h
  FLAGS = -DPRICE=$$5 $
     -O2

build gen.h | ${work}gen.h: CUSTOM_COMMAND
  COMMAND = python gen.py
build k.o: CUSTOM_COMMAND /src/k.h /src/k.cu
  COMMAND = cmake -P nvcc.cmake
build build.ninja: RERUN_CMAKE | /src/CMakeLists.txt
  pool = console
build all: phony a.o k.o
default all
";

    #[test]
    fn reads_edges_as_ninja_does() {
        let graph = Manifest::parse(Path::new("/my tree"), TEXT.to_owned()).unwrap().graph;
        let kinds: Vec<Kind> = graph.edges.iter().map(|edge| edge.kind).collect();
        assert_eq!(kinds, [Kind::Compile, Kind::Generator, Kind::Compile, Kind::Regenerate, Kind::Phony]);
        assert_eq!(graph.edges[0].words(), ["c++", "-DPRICE=$5", "-O2", "-o", "a.o", "-c", "/src/é a:b.cpp"]);
        assert_eq!(graph.path(graph.edges[0].inputs[1]), Path::new("/x.h"));
        assert_eq!(graph.edges[1].outputs[0], graph.edges[1].outputs[1]);
        assert_eq!(graph.source(2), Path::new("/src/k.cu"));
        assert_eq!(graph.needed_for(&[graph.find("all").unwrap()]), [0, 1, 2]);
    }

    #[test]
    fn the_copy_numbers_edges_and_never_regenerates() {
        let copy = Manifest::parse(Path::new("/my tree"), TEXT.to_owned())
            .unwrap()
            .copy(&HashSet::from([1]), |_| None);
        assert!(
            copy.contains(
                "     -O2\n  description = 0\n\nbuild gen.h: phony\nbuild ${work}gen.h: phony\nbuild k.o"
            ),
            "{copy}"
        );
        assert!(copy.contains("build build.ninja: phony\nbuild all"), "{copy}");
    }

    #[test]
    fn the_copy_puts_the_slowest_compile_first() {
        let manifest = Manifest::parse(Path::new("/my tree"), TEXT.to_owned()).unwrap();
        let copy = manifest.copy(&HashSet::new(), |edge| Some(Duration::from_secs(edge as u64)));
        let names: Vec<String> = Manifest::parse(Path::new("/my tree"), copy)
            .unwrap()
            .graph
            .edges
            .into_iter()
            .map(|edge| edge.name)
            .collect();
        assert_eq!(names, ["k.o", "gen.h", "a.o", "build.ninja", "all"]);
    }

    #[test]
    fn a_line_that_is_not_understood_is_an_error() {
        for text in ["build a.o\n", "build a.o: unknown_rule a.c\n", "nonsense\n"] {
            assert!(Manifest::parse(Path::new("/tree"), text.to_owned()).is_err(), "{text}");
        }
    }
}
