//! Puts the launcher in front of Ninja's commands. Compiles are then shared, and every command waits for a job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::output::Output;
use super::{CmakeBuild, wrappers};
use crate::backend::sharing::{MOST_WAITING, Session, Setup};
use crate::backend::{Compiler, Ran};
use crate::error::Result;
use crate::launcher::{Places, Shims, Wrapping, is_known_launcher, looks_like_binding};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::name_of;
use crate::system::jobs::Permits;
use crate::system::process::{Log, Process};

/// The launcher of one cell's build.
pub struct Launcher<'a> {
    cell: &'a CmakeBuild<'a>,
    session: Session<'a>,
    shim: PathBuf,
    /// Those whose command lines the launcher can read.
    compilers: Vec<PathBuf>,
    users_launchers: BTreeSet<Vec<String>>,
}

impl<'a> Launcher<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, compilers: &BTreeMap<String, Compiler>) -> Result<Self> {
        let is_readable = |it: &&Compiler| {
            ["GNU", "Clang", "AppleClang", "NVIDIA"].contains(&&*it.id)
                && !name_of(&it.path).contains("clang-cl")
        };
        let compilers = Vec::from_iter(compilers.values().filter(is_readable).map(|it| it.path.clone()));
        let (users_launchers, root) = (wrappers::users_launchers(cell), &cell.tree.root);
        let setup = Setup {
            places: Places {
                renamed: vec![(root.join(""), "/whlfactory/".into())],
                temporary: cell.temporary.to_owned(),
            },
            architectures: Vec::new(),
            has_pythons_options: false,
            wrapper_inputs: wrappers::inputs(cell, &compilers, &users_launchers),
            keeps_objects: true,
            stops_at_failure: !cell.options.ninja_arguments.iter().any(|it| it.starts_with("-k")),
            original: Box::new(Path::to_owned),
        };
        let session = Session::new(cell, setup)?;
        let shim = Shims::new(&root.join("compilers"), &session.server.socket())?.general();
        Ok(Self { cell, session, shim, compilers, users_launchers })
    }

    /// What Ninja is to run in place of an edge's `command`.
    pub fn command(&self, graph: &Graph, id: EdgeId, command: &str) -> Option<String> {
        let (wrapping, kind) = (Wrapping(&self.shim), graph.edges[id].kind);
        let shell = |command: &str| {
            wrapping.shell(graph.output(id), (kind == Kind::Compile).then(|| graph.source(id)), command)
        };
        let is_simple = || ![" && ", " ; ", " | ", " >"].iter().any(|it| command.contains(it));
        match (kind, self.beneath(command)) {
            (Kind::Phony | Kind::Regenerate, _) => None,
            (Kind::Compile, Some(beneath)) if is_simple() => Some(wrapping.compiler(beneath, command)),
            (Kind::Link, _) => Some(shell(&self.with_launched_linker(command))),
            _ => Some(shell(command)),
        }
    }

    /// The linker stands in a chain, between the project's PRE_LINK and POST_BUILD commands.
    fn with_launched_linker(&self, command: &str) -> String {
        let mut starts =
            [0].into_iter().chain(command.match_indices(" && ").map(|(at, joint)| at + joint.len()));
        let is_unquoted = |at: usize| shlex::split(&command[..at]).is_some();
        match starts.find(|at| self.beneath(&command[*at..]) == Some(0) && is_unquoted(*at)) {
            Some(at) => format!("{}{}", &command[..at], Wrapping(&self.shim).compiler(0, &command[at..])),
            None => command.to_owned(),
        }
    }

    /// How many words stand before the compiler, unless the project has put a script of its own there.
    fn beneath(&self, command: &str) -> Option<usize> {
        let is_compiler = |word: &String| self.compilers.iter().any(|it| it == Path::new(word));
        let words = Vec::from_iter(shlex::Shlex::new(command).take(8));
        let before = &words[..words.iter().position(is_compiler)?];
        (before.iter().all(|word| is_known_launcher(word.as_ref())) || self.users_launchers.contains(before))
            .then_some(before.len())
    }

    /// How long a source's compile last took.
    pub fn took(&self, source: &Path) -> Option<Duration> {
        self.session.took(source)
    }

    /// The same, or a guess for a binding, which is what a matrix waits for.
    pub fn rank(&self, source: &Path) -> Option<Duration> {
        self.took(source).or_else(|| looks_like_binding(source).then_some(Duration::MAX))
    }

    /// Runs Ninja on these targets. The outer error is why a command was refused.
    pub fn run(
        &self,
        ninja: Process,
        targets: &[String],
        permits: &mut Permits,
        on_line: impl FnMut(&str) + Send,
    ) -> Result<Result<()>> {
        let cell = self.cell;
        // The budget can start the longest first only among the commands that Ninja has begun. Those that wait for
        // another lane's compile also take up Ninja's places.
        let (jobs, lanes) = (cell.services.jobs.limit(), cell.lanes.max(2));
        let ninja = ninja.args(["-j", &(jobs + if jobs > 1 { MOST_WAITING / lanes } else { 0 }).to_string()]);
        // For a CMake that an ExternalProject runs.
        let names = ["C", "CXX", "CUDA"].map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER"));
        let ninja =
            ninja.envs(names.iter().filter(|it| cell.variables.get(it).is_none()).map(|it| (it, &self.shim)));
        let ninja = ninja.args(&cell.options.ninja_arguments).arg("--").args(targets);
        let output = Output::new(&self.session.server, cell.log, on_line);
        let outcome = self.session.serve(permits, None, || ninja.run(&Log::without_file(&output)));
        output.finish();
        outcome
    }

    /// The keys of the objects that the store has, by the file that each was written to.
    pub fn stored(&self) -> BTreeMap<PathBuf, String> {
        self.session.stored()
    }

    /// `keys` are those of all the tree's objects. Returns the commands that ran, without their waits.
    pub fn finish(self, keys: &[&String], _by_ninja: Vec<Ran>) -> Result<Vec<Ran>> {
        self.session.finish(keys)
    }
}
