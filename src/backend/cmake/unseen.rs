//! What a build depends on that Ninja cannot see.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Job;
use super::leftovers::installed_paths;
use super::scripts::{may_run_python, script, scripts_of, variables_read, working_folders};
use crate::error::Result;
use crate::files::slashed;
use crate::ledger::{Inputs, Reading};
use crate::ninja::{BuildLog, Edge, EdgeId, Graph, Kind};

/// ExternalProject's steps up to the sources. To repeat them would fetch and patch again.
static FETCHES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-(mkdir|download|(update|patch)(_disconnected)?)$").expect("a valid pattern")
});

#[derive(Clone, Copy)]
pub struct Edits {
    /// Whether anything but the interpreter may have changed since the last build.
    pub possible: bool,
    /// Whether the user has changed the project.
    pub certain: bool,
}

/// Makes Ninja repeat the commands whose result may differ although their command line and inputs are the same:
/// those that can reach the interpreter and, after edits, all that can read a file which they do not declare.
pub fn forget_unseen(
    job: &Job,
    graph: &Graph,
    edges: &[&Edge],
    Edits { possible: after_edits, certain }: Edits,
    log: &mut BuildLog,
) -> Result<()> {
    let folders: BTreeSet<PathBuf> = edges.iter().flat_map(|edge| working_folders(edge)).collect();
    let sub_builds: Vec<&PathBuf> = folders.iter().filter(|folder| has_found_python(job, folder)).collect();
    let must_run = |edge: &&&Edge| {
        let names = |folder: PathBuf| edge.words().iter().any(|word| word.contains(&slashed(&folder)));
        let runs_python = || may_run_python(edge, graph, &job.environment.bin);
        // Another flavour's tree may have written the same file since.
        let writes_outside = edge.outputs.iter().any(|file| !graph.path(*file).starts_with(&job.tree.root));
        match edge.kind {
            _ if after_edits && writes_outside => true,
            Kind::Compile => {
                edge.hides_headers()
                    && (certain && may_hide_own_headers(job, edge) || names(job.tree.slot()) || runs_python())
            }
            Kind::Link | Kind::Generator if !FETCHES.is_match(&edge.name) => {
                after_edits && !edge.joined_commands().is_empty() && !edge.name.ends_with("-configure")
                    || working_folders(edge).iter().any(|folder| sub_builds.contains(&folder))
                    || names(job.tree.slot())
                    || names(job.tree.install())
                    || runs_python()
            }
            _ => false,
        }
    };
    log.forget(edges.iter().filter(must_run).map(|edge| edge.name.as_str()))?;
    Ok(sub_builds.iter().try_for_each(|folder| fs_err::remove_file(folder.join("CMakeCache.txt")))?)
}

/// Of a compile that hides some. FindCUDA's and FindHIP's scripts tell CMake theirs.
fn may_hide_own_headers(job: &Job, edge: &Edge) -> bool {
    match edge.headers.is_empty() {
        true => !edge.command.contains(" generated_file:STRING="),
        false => edge.words().windows(2).any(|pair| pair[0] == "-isystem" && job.owns(pair[1].as_ref())),
    }
}

/// Whether a folder of the tree is a CMake build of its own, whose cache holds an earlier interpreter.
fn has_found_python(job: &Job, folder: &Path) -> bool {
    static FOUND: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r"(?im)^_?python3?_\w+:\w+=(\w:)?[/\\]").expect("a valid pattern")
    });
    let is_nested = folder.starts_with(&job.tree.root) && folder != job.tree.build();
    is_nested && std::fs::read(folder.join("CMakeCache.txt")).is_ok_and(|cache| FOUND.is_match(&cache))
}

/// Adds to each link the files that only its options name: linker scripts, archives, and libraries given by `-L` and `-l`.
pub fn add_link_inputs(graph: &mut Graph) {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?:--(?:version-script|dynamic-list|retain-symbols-file|script)[=,]|,-T,?)([^,]+)")
            .expect("a valid pattern")
    });
    for id in (0..graph.edges.len()).filter(|id| graph.edges[*id].kind == Kind::Link).collect::<Vec<_>>() {
        let words = graph.edges[id].words();
        let valued = |option: &'static str| words.iter().filter_map(move |word| word.strip_prefix(option));
        let scripts =
            words.iter().flat_map(|word| SCRIPT.captures_iter(word)).map(|found| found[1].to_owned());
        let names = valued("-l").flat_map(|name| match name.strip_prefix(':') {
            Some(file) => vec![file.to_owned()],
            None => ["so", "a", "dll.a", "dylib"].map(|suffix| format!("lib{name}.{suffix}")).to_vec(),
        });
        let names =
            names.chain(words.iter().filter(|word| word.ends_with(".lib") && !word.contains('/')).cloned());
        let folders = || valued("-L").chain(valued("-LIBPATH:")).chain(valued("/LIBPATH:"));
        let libraries = names.flat_map(|name| folders().map(move |folder| format!("{folder}/{name}")));
        let is_archive = |file: &&str| {
            [".a", ".o"].iter().any(|end| file.ends_with(end))
                && Path::new(file).is_absolute()
                && graph.find(Path::new(file)).is_none_or(|file| graph.producer(file).is_none())
        };
        let archives = words.iter().flat_map(|word| word.split(',')).filter(is_archive).map(str::to_owned);
        let files: Vec<String> = scripts
            .chain(libraries)
            .chain(archives)
            .filter(|file| graph.folder.join(file).is_file())
            .collect();
        let files: Vec<_> = files.iter().map(|file| graph.intern(file)).collect();
        graph.edges[id].inputs.extend(files);
    }
}

/// The files from outside the tree that CMake read, and the variables that they and the generators read.
pub fn lists_read(job: &Job, graph: &Graph, needed: &[EdgeId]) -> Inputs {
    let mut lists = Inputs::default();
    let read = graph.edges.iter().filter(|edge| edge.kind == Kind::Regenerate).flat_map(Edge::reads);
    for path in read.map(|file| graph.path(file)) {
        lists.add_variables(variables_read(script(path)));
        if !path.starts_with(&job.tree.root) {
            lists.add_file(path, if job.owns(path) { Reading::Small } else { Reading::Never });
        }
    }
    let generators =
        needed.iter().map(|edge| &graph.edges[*edge]).filter(|edge| edge.kind == Kind::Generator);
    lists.add_variables(variables_read(generators.flat_map(|edge| scripts_of(edge, graph))));
    lists
}

/// Adds what the cell takes from beyond the project's folder: the neighbours of its sources, which a glob would
/// pick up, and what CMake installs.
pub fn add_outside_inputs(job: &Job, graph: &Graph, needed: &[EdgeId], inputs: &mut Inputs) {
    let sources = needed.iter().filter(|edge| graph.is_compile(**edge)).map(|edge| graph.source(*edge));
    sources
        .filter(|path| !job.owns(path))
        .filter_map(Path::parent)
        .for_each(|folder| inputs.add_listing(folder));
    installed_paths(job).iter().for_each(|path| inputs.add_all_under(path, |path| !job.owns(path)));
}
