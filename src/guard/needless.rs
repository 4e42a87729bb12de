//! Finds the compiles that a switch of interpreter repeats without need.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use super::policy::{Policy, enforce, is_kernel};
use crate::error::{Error, Result, counted, first_few};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::recipe::Level;

/// The compiles that a tree holds, by object.
pub type History = BTreeMap<PathBuf, Past>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub source: PathBuf,
    pub command: String,
    pub took: Duration,
    pub uses_python: bool,
    /// A file that it read and that has changed since.
    pub changed: Option<PathBuf>,
}

pub struct Switch<'a> {
    pub graph: &'a Graph,
    pub history: &'a History,
    /// The files that the user has edited since the last build.
    pub edited: &'a BTreeSet<PathBuf>,
    pub policy: &'a Policy,
    /// The new interpreter's name.
    pub python: &'a str,
    /// Paths are shown from here.
    pub root: &'a Path,
}

struct Repeat<'a> {
    past: &'a Past,
    cause: Cause,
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
        let (mut core, mut other, mut unexplained) = (Vec::new(), Vec::new(), Vec::new());
        for repeat in self.repeats(edges) {
            let declared = self.policy.core.is_match(&repeat.past.source);
            match repeat.cause {
                _ if repeat.past.uses_python && !declared => {}
                Cause::Unknown => unexplained.push(repeat),
                Cause::HiddenHeaders if !declared => other.push(repeat),
                _ if declared || is_kernel(&repeat.past.source) => core.push(repeat),
                _ => other.push(repeat),
            }
        }
        let mut warnings = Vec::new();
        let groups = [
            (core, self.policy.on_core, "core file"),
            (other, self.policy.on_other, "file"),
            (unexplained, Level::Warn, "file"),
        ];
        for (repeats, level, noun) in groups.iter().filter(|(repeats, ..)| !repeats.is_empty()) {
            warnings.extend(enforce(*level, self.finding(repeats, verb, noun))?);
        }
        Ok(warnings)
    }

    /// The compiles among `edges` that have run before and that no edit accounts for.
    fn repeats(&self, edges: &[EdgeId]) -> Vec<Repeat<'_>> {
        let graph = self.graph;
        let edited = graph.affected_by(|path| self.edited.contains(path));
        let mut remade = vec![false; graph.file_count()];
        edges.iter().flat_map(|edge| &graph.edges[*edge].outputs).for_each(|file| remade[*file] = true);
        let gone = self
            .history
            .iter()
            .filter(|(object, _)| graph.find(object).and_then(|f| graph.producer(f)).is_none());
        let renamed: HashMap<&Path, &Past> = gone.map(|(_, past)| (past.source.as_path(), past)).collect();

        let repeat = |id: &EdgeId| {
            let edge = Some(&graph.edges[*id])
                .filter(|edge| edge.kind == Kind::Compile && edited.binary_search(id).is_err())?;
            let past =
                self.history.get(graph.output(*id)).or_else(|| renamed.get(graph.source(*id)).copied())?;
            let file =
                || past.changed.as_deref().or_else(|| Some(graph.path(edge.reads().find(|f| remade[*f])?)));
            let cause = match file() {
                _ if past.command != edge.command => Cause::between(&past.command, &edge.command),
                Some(path) => Cause::File(self.shown(path)),
                None if edge.hides_headers() => Cause::HiddenHeaders,
                None => Cause::Unknown,
            };
            Some(Repeat { past, cause })
        };
        edges.iter().filter_map(repeat).collect()
    }

    fn finding(&self, repeats: &[Repeat], verb: &str, noun: &str) -> Error {
        const CAUSES_SHOWN: usize = 3;
        let cost = about(repeats.iter().map(|repeat| repeat.past.took).sum());
        let mut by_cause: BTreeMap<&Cause, Vec<&Past>> = BTreeMap::new();
        repeats.iter().for_each(|repeat| by_cause.entry(&repeat.cause).or_default().push(repeat.past));
        let mut groups: Vec<_> = by_cause.into_iter().collect();
        groups.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));

        let files = counted(repeats.len(), noun);
        let mut finding =
            Error::guard(format!("switching to Python {} {verb} {files} ({cost})", self.python));
        for (cause, files) in groups.iter().take(CAUSES_SHOWN) {
            finding = finding
                .detail(first_few(files.iter().map(|past| self.shown(&past.source))))
                .detail(format!("cause: {}", cause.describe()));
        }
        if groups.len() > CAUSES_SHOWN {
            finding = finding.detail(format!("and {}", counted(groups.len() - CAUSES_SHOWN, "more cause")));
        }
        match &groups[0] {
            (_, files) if files[0].uses_python => finding
                .hint("they include Python's headers: remove that include, or take them out of `guard.core`"),
            (cause, _) => finding.hint(cause.hint()),
        }
    }

    fn shown(&self, path: &Path) -> String {
        crate::system::files::slashed(path.strip_prefix(self.root).unwrap_or(path))
    }
}

fn about(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 10.0 => format!("about {:.1} s", seconds.max(0.1)),
        seconds if seconds < 120.0 => format!("about {seconds:.0} s"),
        seconds => format!("about {:.0} min", seconds / 60.0),
    }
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
    use globset::{Glob, GlobSet};

    use super::*;
    use crate::ninja::Edge;

    /// Judges a switch that changes `-DPY_TAG` on every source. Those named `py…` include Python's headers.
    fn judge(
        sources: &[&str],
        on_core: Level,
        on_other: Level,
        edited: &[&str],
    ) -> Result<Vec<String>, String> {
        let mut graph = Graph::new(Path::new("/p"));
        let mut history = History::new();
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
        let core = GlobSet::new([Glob::new("/p/core/**").unwrap()]).unwrap();
        let edited = edited.iter().map(|name| Path::new("/p").join(name)).collect();
        let policy = Policy { core, on_core, on_other };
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
