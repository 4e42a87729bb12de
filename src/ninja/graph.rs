//! A build graph in plain types, with every file known by one absolute path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::system::files::{normalize, real};

/// A file's index in its graph.
pub type FileId = usize;
/// An edge's index in `Graph::edges`.
pub type EdgeId = usize;

/// What an edge's command does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Phony,
    Compile,
    /// Finds the C++ or Fortran modules that a compile needs.
    Scan,
    Link,
    /// A custom command.
    Generator,
    /// Runs CMake again.
    Regenerate,
}

impl Kind {
    /// A scan for modules counts as a part of its compile.
    pub fn is_compile_or_link(self) -> bool {
        matches!(self, Self::Compile | Self::Scan | Self::Link)
    }
}

/// One build statement: a command, with the files that it reads and writes.
#[derive(Clone, Debug, Default)]
pub struct Edge {
    pub kind: Kind,
    /// Whether it is a custom command, which may also be a compile.
    pub is_custom: bool,
    /// The first output as the manifest spells it, which is how Ninja's logs and targets name the edge.
    pub name: String,
    /// As a POSIX shell would have it, on every host.
    pub command: String,
    pub outputs: Vec<FileId>,
    /// A compile's source comes first.
    pub inputs: Vec<FileId>,
    pub order_only: Vec<FileId>,
    /// What it included when it last ran, from the dependency log.
    pub headers: Vec<FileId>,
}

impl Edge {
    /// The files whose change makes it run again.
    pub fn reads(&self) -> impl Iterator<Item = FileId> {
        self.inputs.iter().chain(&self.headers).copied()
    }

    /// The files that must be there before it runs.
    fn waits_for(&self) -> impl Iterator<Item = FileId> {
        self.reads().chain(self.order_only.iter().copied())
    }

    /// Whether a compile may include more than the graph knows. `-MMD` leaves out what `-isystem` reaches.
    pub fn hides_headers(&self) -> bool {
        self.command.contains(" -MMD") || self.headers.is_empty()
    }

    /// All of a custom command; of a link, what starts at its first PRE_LINK or POST_BUILD command.
    pub fn joined_commands(&self) -> &str {
        // CMake puts a command that is too long for Windows in a batch file.
        let is_batch = self.kind == Kind::Generator && self.command.contains(".bat");
        if is_batch || self.command.starts_with("cd ") {
            return &self.command;
        }
        self.command.find("&& cd ").map_or("", |at| &self.command[at..])
    }

    /// Whether it is a custom command, or a link with a PRE_LINK or POST_BUILD command.
    pub fn runs_custom_code(&self) -> bool {
        self.is_custom || !self.joined_commands().is_empty()
    }

    /// The command's arguments. A command that a shell could not split has none.
    pub fn words(&self) -> Vec<String> {
        shlex::split(&self.command).unwrap_or_default()
    }
}

/// The edges and files of one build tree.
#[derive(Debug, Default)]
pub struct Graph {
    pub folder: PathBuf,
    pub edges: Vec<Edge>,
    /// Whether it was written on Windows, where names have no case and either slash.
    pub(super) is_windows: bool,
    paths: Vec<PathBuf>,
    producers: Vec<Option<EdgeId>>,
    ids: HashMap<PathBuf, FileId>,
}

impl Graph {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), is_windows: cfg!(windows), ..Self::default() }
    }

    #[cfg(test)]
    pub(super) fn of_windows(folder: &str) -> Self {
        Self { is_windows: true, ..Self::new(Path::new(folder)) }
    }

    /// A name's absolute path, and the key that all its spellings share.
    fn locate(&self, name: &Path) -> (PathBuf, PathBuf) {
        if !self.is_windows {
            let path = normalize(&self.folder.join(name));
            return (path.clone(), path);
        }
        let name = name.to_string_lossy().replace('\\', "/");
        let has_drive = name.as_bytes().get(1) == Some(&b':');
        let path = normalize(&if has_drive { name.into() } else { self.folder.join(name) });
        let key = path.to_string_lossy().to_lowercase().into();
        (path, key)
    }

    pub fn intern(&mut self, name: &str) -> FileId {
        let (path, key) = self.locate(Path::new(name));
        *self.ids.entry(key).or_insert_with(|| {
            self.paths.push(path);
            self.producers.push(None);
            self.paths.len() - 1
        })
    }

    /// A compiler reports a header in the letter case of the `#include`. This keeps the case that it has on disk.
    pub(super) fn intern_header(&mut self, name: &str) -> FileId {
        let next_id = self.paths.len();
        let file = self.intern(name);
        let path = &mut self.paths[file];
        if self.is_windows
            && file == next_id
            && let Ok(real) = real(&*path)
            && real.as_os_str().eq_ignore_ascii_case(&*path)
        {
            *path = real;
        }
        file
    }

    pub fn add(&mut self, edge: Edge) -> EdgeId {
        let id = self.edges.len();
        for output in &edge.outputs {
            // CMake also gives a file's other spelling a phony edge, which must not hide the real one.
            if edge.kind != Kind::Phony || self.producers[*output].is_none() {
                self.producers[*output] = Some(id);
            }
        }
        self.edges.push(edge);
        id
    }

    /// With Microsoft's options, a precompiled header is a second result of a compile, named only by a phony edge.
    pub(super) fn adopt_precompiled_headers(&mut self) {
        for id in 0..self.edges.len() {
            let Edge { kind: Kind::Phony, outputs, inputs, .. } = &self.edges[id] else { continue };
            let &[header] = &outputs[..] else { continue };
            let &[object] = &inputs[..] else { continue };
            if self.made_by(object) == Kind::Compile
                && self.path(header).extension().is_some_and(|suffix| suffix == "pch")
            {
                self.producers[header] = self.producers[object];
            }
        }
    }

    pub fn file_count(&self) -> usize {
        self.paths.len()
    }

    pub fn path(&self, file: FileId) -> &Path {
        &self.paths[file]
    }

    /// The file of an absolute path, or of a target's name.
    pub fn find(&self, name: impl AsRef<Path>) -> Option<FileId> {
        self.ids.get(&self.locate(name.as_ref()).1).copied()
    }

    pub fn producer(&self, file: FileId) -> Option<EdgeId> {
        self.producers[file]
    }

    /// What kind of command writes `file`. `Phony` if none does.
    pub fn made_by(&self, file: FileId) -> Kind {
        self.producer(file).map_or(Kind::Phony, |edge| self.edges[edge].kind)
    }

    pub fn output(&self, edge: EdgeId) -> &Path {
        self.path(self.edges[edge].outputs[0])
    }

    pub fn source(&self, edge: EdgeId) -> &Path {
        self.edges[edge].inputs.first().map_or(self.output(edge), |file| self.path(*file))
    }

    /// The file that the user wrote. For Fortran, the compile's own source is a preprocessed copy of that.
    pub fn written_source(&self, edge: EdgeId) -> &Path {
        let scan = self.edges[edge].inputs.first().filter(|file| self.made_by(**file) == Kind::Scan);
        self.source(scan.and_then(|file| self.producer(*file)).unwrap_or(edge))
    }

    pub fn is_compile(&self, edge: EdgeId) -> bool {
        self.edges[edge].kind == Kind::Compile
    }

    /// The edges that must have run before any of `edges` can, in the manifest's order.
    pub fn upstream(&self, edges: impl IntoIterator<Item = EdgeId>) -> Vec<EdgeId> {
        self.reach(edges.into_iter().collect(), |edge| self.predecessors(edge))
    }

    /// The edges that make what `edge` waits for.
    fn predecessors(&self, edge: EdgeId) -> impl Iterator<Item = EdgeId> {
        self.edges[edge].waits_for().filter_map(|file| self.producer(file))
    }

    /// The commands that building `targets` involves.
    pub fn needed_for(&self, targets: &[FileId]) -> Vec<EdgeId> {
        let last: Vec<EdgeId> = targets.iter().filter_map(|file| self.producer(*file)).collect();
        let mut edges = self.upstream(last.iter().copied());
        edges.extend(last);
        edges.sort_unstable();
        edges.dedup();
        edges.retain(|edge| !matches!(self.edges[*edge].kind, Kind::Phony | Kind::Regenerate));
        edges
    }

    /// The edges that cannot run before one of `edges` has, in the manifest's order.
    pub fn downstream(&self, edges: &[EdgeId]) -> Vec<EdgeId> {
        let mut followers = vec![Vec::new(); self.edges.len()];
        for edge in 0..self.edges.len() {
            for before in self.predecessors(edge) {
                followers[before].push(edge);
            }
        }
        self.reach(edges.to_vec(), |edge| followers[edge].iter().copied())
    }

    /// The edges that are one or more steps from `stack`.
    fn reach<I: Iterator<Item = EdgeId>>(
        &self,
        mut stack: Vec<EdgeId>,
        step: impl Fn(EdgeId) -> I,
    ) -> Vec<EdgeId> {
        let mut seen = vec![false; self.edges.len()];
        while let Some(edge) = stack.pop() {
            for next in step(edge) {
                if !seen[next] {
                    seen[next] = true;
                    stack.push(next);
                }
            }
        }
        (0..seen.len()).filter(|edge| seen[*edge]).collect()
    }
}
