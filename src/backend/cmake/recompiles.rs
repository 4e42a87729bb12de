//! Tells the guard which of the compiles in Ninja's dry run are repeats, and why.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::guard::{self, Cause, Policy, Recompile, Unit, is_unity};
use crate::ninja::{EdgeId, Graph, Kind};

/// The compiles that a tree holds, by object.
pub type PastCompiles = BTreeMap<PathBuf, Past>;

/// A compile as it last ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub source: PathBuf,
    pub command: String,
    pub took: Duration,
    pub uses_python: bool,
    /// A file that it read and that has changed since.
    pub changed: Option<PathBuf>,
}

/// What the guard needs to judge a tree's switch from one interpreter to the next.
pub struct Switch<'a> {
    pub graph: &'a Graph,
    pub history: &'a PastCompiles,
    /// The files that the user has edited since the last build.
    pub edited: &'a BTreeSet<PathBuf>,
    pub policy: &'a Policy,
    /// The new interpreter's name.
    pub python: &'a str,
    /// Paths are shown from here.
    pub root: &'a Path,
}

impl Switch<'_> {
    /// Judges the edges that a dry run lists. What the policy lets pass comes back as warnings.
    pub fn judge(&self, planned: &[EdgeId]) -> Result<Vec<Error>> {
        self.verdict(planned, "would recompile")
    }

    /// Judges edges that ran although no dry run listed them.
    pub fn judge_unforeseen(&self, ran: &[EdgeId]) -> Result<Vec<Error>> {
        self.verdict(ran, "unexpectedly recompiled")
    }

    fn verdict(&self, edges: &[EdgeId], verb: &str) -> Result<Vec<Error>> {
        if !edges.iter().any(|edge| self.graph.is_compile(*edge)) {
            return Ok(Vec::new());
        }
        let event = format!("switching to Python {} {verb}", self.python);
        guard::judge(self.policy, &event, Unit::File, &self.repeats(edges))
    }

    /// The compiles among `edges` that have run before and that no edit accounts for.
    fn repeats(&self, edges: &[EdgeId]) -> Vec<Recompile> {
        let graph = self.graph;
        let edited = graph.affected_by(|path| self.edited.contains(path));
        let mut remade = vec![false; graph.file_count()];
        edges.iter().flat_map(|edge| &graph.edges[*edge].outputs).for_each(|file| remade[*file] = true);
        let is_gone = |object: &Path| graph.find(object).and_then(|file| graph.producer(file)).is_none();
        let gone = self.history.iter().filter(|(object, _)| is_gone(object));
        let renamed: HashMap<&Path, &Past> = gone.map(|(_, past)| (past.source.as_path(), past)).collect();

        let repeat = |id: &EdgeId| {
            let edge = Some(&graph.edges[*id])
                .filter(|edge| edge.kind == Kind::Compile && edited.binary_search(id).is_err())?;
            let past = self
                .history
                .get(graph.output(*id))
                .or_else(|| renamed.get(graph.written_source(*id)).copied())?;
            let file =
                || past.changed.as_deref().or_else(|| Some(graph.path(edge.reads().find(|f| remade[*f])?)));
            let cause = match file() {
                _ if past.command != edge.command => Cause::between(&past.command, &edge.command),
                Some(path) => Cause::File(self.shown(path)),
                None if edge.hides_headers() => Cause::HiddenHeaders,
                None => Cause::Unknown,
            };
            let (name, sources) = (self.shown(&past.source), vec![past.source.clone()]);
            Some(Recompile { name, sources, uses_python: past.uses_python, cause, took: past.took })
        };
        edges.iter().filter_map(repeat).collect()
    }

    fn shown(&self, path: &Path) -> String {
        crate::system::files::slashed(path.strip_prefix(self.root).unwrap_or(path))
    }
}

/// A compile's source. For a unity build's, that is a core file among those it includes, if there is one.
pub fn source_of<'g>(policy: &Policy, graph: &'g Graph, edge: EdgeId) -> &'g Path {
    let source = graph.written_source(edge);
    let included =
        graph.edges[edge].headers.iter().filter(|_| is_unity(source)).map(|file| graph.path(*file));
    let mut units = included
        .filter(|path| path.extension().is_some_and(|suffix| suffix.as_encoded_bytes().starts_with(b"c")));
    units.find(|path| policy.core.is_match(path)).unwrap_or(source)
}

/// For each edge, whether it compiles Python's headers, itself or through a precompiled header.
pub fn uses_python(graph: &Graph, include: &Path) -> Vec<bool> {
    let is_header = |path: &Path| path.starts_with(include) || path.ends_with("pyconfig.h");
    let header: Vec<bool> = (0..graph.file_count()).map(|file| is_header(graph.path(file))).collect();
    let direct: Vec<bool> = graph.edges.iter().map(|edge| edge.reads().any(|file| header[file])).collect();
    let precompiled = |file| graph.producer(file).is_some_and(|edge| graph.is_compile(edge) && direct[edge]);
    (graph.edges.iter().zip(&direct))
        .map(|(edge, direct)| *direct || edge.inputs.iter().copied().any(precompiled))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ninja::Edge;
    use crate::project::recipe::Level;

    /// Judges a switch that changes `-DPY_TAG` on every source. Those named `py…` include Python's headers.
    fn judge(
        sources: &[&str],
        on_core: Level,
        on_other: Level,
        edited: &[&str],
    ) -> Result<Vec<String>, String> {
        let mut graph = Graph::new(Path::new("/p"));
        let mut history = PastCompiles::new();
        for source in sources {
            let command = |tag| format!("cc -DPY_TAG={tag} -o {source}.o -c {source}");
            let (outputs, inputs) = (vec![graph.intern(&format!("{source}.o"))], vec![graph.intern(source)]);
            let id = graph.add(Edge {
                kind: Kind::Compile,
                command: command(39),
                outputs,
                inputs,
                ..Edge::default()
            });
            let (took, uses_python) = (Duration::from_secs(90), source.contains("py"));
            let past = Past {
                source: graph.source(id).into(),
                command: command(38),
                took,
                uses_python,
                changed: None,
            };
            history.insert(graph.output(id).into(), past);
        }
        let edited = edited.iter().map(|name| Path::new("/p").join(name)).collect();
        let policy = Policy::new(vec!["/p/core/**".to_owned()], on_core, on_other).unwrap();
        let switch = Switch {
            graph: &graph,
            history: &history,
            edited: &edited,
            policy: &policy,
            python: "3.9",
            root: Path::new("/p"),
        };
        let verdict = switch.judge(&Vec::from_iter(0..sources.len())).map_err(|error| error.to_string());
        Ok(verdict?.iter().map(Error::to_string).collect())
    }

    #[test]
    fn core_files_and_kernels_stop_the_build() {
        let error =
            judge(&["core/a.cpp", "k.cu", "py.cu", "b.cpp"], Level::Error, Level::Warn, &[]).unwrap_err();
        let expected = "switching to Python 3.9 would recompile 2 core files (about 3 min)
  core/a.cpp, k.cu
  cause: their command line changed: -DPY_TAG=38 became -DPY_TAG=39
  hint: set this definition on the extension module's target alone";
        assert_eq!(error, expected);
    }

    #[test]
    fn the_policy_makes_either_kind_stricter_or_looser() {
        let sources = ["core/a.cpp", "b.cpp", "py.cpp"];
        assert_eq!(judge(&sources, Level::Warn, Level::Warn, &[]).unwrap().len(), 2);
        assert!(judge(&sources, Level::Ignore, Level::Ignore, &[]).unwrap().is_empty());
        assert!(
            judge(&sources, Level::Ignore, Level::Error, &[])
                .unwrap_err()
                .contains("1 file (about 90 s)\n  b.cpp")
        );
    }

    #[test]
    fn an_edit_is_never_judged() {
        assert!(judge(&["core/a.cpp"], Level::Error, Level::Error, &["core/a.cpp"]).unwrap().is_empty());
    }

    #[test]
    fn a_core_file_may_not_include_python() {
        let error = judge(&["core/py.cpp"], Level::Error, Level::Warn, &[]).unwrap_err();
        assert!(error.contains("they include Python's headers"), "{error}");
    }
}
