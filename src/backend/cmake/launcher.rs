//! Puts the launcher in front of Ninja's commands. Compiles are then shared, and every command waits for a job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{CmakeBuild, wrappers};
use crate::backend::sharing::{Session, Setup};
use crate::backend::{Compiler, Ran};
use crate::error::Result;
use crate::launcher::{Places, Shims, Wrapping, is_known_launcher, looks_like_binding};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::name_of;
use crate::system::jobs::Permits;
use crate::system::process::Process;

/// How many commands all lanes together may have waiting. Each costs the run a thread and an open file.
const MOST_WAITING: usize = if cfg!(target_os = "macos") { 100 } else { 400 };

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
                temporary: root.join("tmp"),
            },
            architectures: Vec::new(),
            has_pythons_options: false,
            wrapper_inputs: wrappers::inputs(cell, &compilers, &users_launchers),
            keeps_objects: true,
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
        let link =
            command.strip_prefix(": && ").filter(|rest| kind == Kind::Link && self.beneath(rest) == Some(0));
        let is_simple = |_: &usize| {
            kind == Kind::Compile && ![" && ", " ; ", " | ", " >"].iter().any(|it| command.contains(it))
        };
        match (kind, link, self.beneath(command).filter(is_simple)) {
            (Kind::Phony | Kind::Regenerate, ..) => None,
            (_, Some(link), _) => Some(shell(&wrapping.compiler(0, link))),
            (.., Some(beneath)) => Some(wrapping.compiler(beneath, command)),
            _ => Some(shell(command)),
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

    /// The same, or a guess for a binding, so that a lane comes to its own work first.
    pub fn rank(&self, source: &Path) -> Option<Duration> {
        self.took(source).or_else(|| looks_like_binding(source).then_some(Duration::MAX))
    }

    /// Runs Ninja on these targets. The outer error is why a command was refused.
    pub fn run(
        &self,
        ninja: Process,
        targets: &[String],
        permits: &mut Permits,
        mut on_line: impl FnMut(&str),
    ) -> Result<Result<()>> {
        let cell = self.cell;
        // A command that waits for another lane's compile takes one of Ninja's places.
        let waiting = if cell.lanes > 1 { MOST_WAITING / cell.lanes } else { 0 };
        let ninja = ninja.args(["-j", &(cell.services.jobs.limit() + waiting).to_string()]);
        // For a CMake that an ExternalProject runs.
        let names = ["C", "CXX", "CUDA"].map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER"));
        let ninja =
            ninja.envs(names.iter().filter(|it| cell.variables.get(it).is_none()).map(|it| (it, &self.shim)));
        let stops_early = waiting > 0 && !cell.options.ninja_arguments.iter().any(|it| it.starts_with("-k"));
        self.session.serve(permits, None, || {
            ninja.args(&cell.options.ninja_arguments).arg("--").args(targets).watch(cell.log, |line| {
                if stops_early && line.starts_with("FAILED: ") {
                    self.session.server.stop();
                }
                on_line(line);
            })
        })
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
