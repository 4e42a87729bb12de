//! Puts the launcher in front of Ninja's commands. Compiles are then shared, and every command waits for a job.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::CmakeBuild;
use super::nested::NestedCompilers;
use super::output::Output;
use super::reads::python_witness;
use super::words::script;
use crate::backend::sharing::{MOST_WAITING, Session, Setup};
use crate::backend::{Compiler, Ran, Served, abi3};
use crate::error::Result;
use crate::fingerprint::{VariableDigests, key};
use crate::launcher::{PROJECT, Places, Shims, Wrapping, is_cache, is_known_launcher, looks_like_binding};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::name_of;
use crate::system::jobs::Permits;
use crate::system::process::{Log, Process};
use crate::system::temporary;
use crate::system::variables::RAN_PYTHON;
use crate::toolchain::gpu::Vendor;
use crate::toolchain::sccache;

/// The launcher of one cell's build.
pub struct Launcher<'a> {
    cell: &'a CmakeBuild<'a>,
    session: Session<'a>,
    shims: Shims,
    /// Those whose command lines the launcher can read.
    compilers: Vec<PathBuf>,
    users_launchers: BTreeSet<Vec<String>>,
    /// `None` if the build has no custom command.
    nested: Option<NestedCompilers>,
}

impl<'a> Launcher<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>) -> Result<Self> {
        let users_launchers = users_launchers(cell);
        let mut renamed = vec![(cell.tree.root.join(""), "/whlfactory/".into())];
        // A checkout at another path is to find the same objects in a cache.
        if let Some(cache) = users_launchers.iter().flatten().find(|word| is_cache(word.as_ref())) {
            sccache::start_server(cache.as_ref(), cell.env.variables);
            renamed.push((cell.source.join(""), Path::new(PROJECT).join("")));
        }
        let setup = Setup {
            places: Places { renamed, temporary: cell.env.temporary.to_owned() },
            architectures: Vec::new(),
            has_pythons_options: false,
            wrapper_inputs: wrapper_inputs(cell, &users_launchers),
            // Its own compiles have the definition already, but not those of a nested build.
            limited_api: cell.options.forced_abi.map(abi3::definition),
            keeps_objects: true,
            stops_at_failure: !cell.options.ninja_arguments.iter().any(|word| word.starts_with("-k")),
            original: Box::new(Path::to_owned),
        };
        let session = Session::new(cell, setup)?;
        let shims = Shims::new(&cell.tree.root.join("compilers"), &session.server.socket())?;
        Ok(Self { cell, session, shims, compilers: Vec::new(), users_launchers, nested: None })
    }

    /// The variables for configuring. FindCUDA compiles by scripts, which take their nvcc from one.
    pub fn configure_variables(&self) -> Result<Vec<(&'static str, PathBuf)>> {
        const NVCC: &str = "CUDA_NVCC_EXECUTABLE";
        let Some(gpu) = &self.cell.flavour.gpu else { return Ok(Vec::new()) };
        if gpu.toolkit.vendor != Vendor::Cuda || self.cell.env.variables.contains_key(NVCC) {
            return Ok(Vec::new());
        }
        let shim = self.shims.general().with_file_name("nvcc");
        self.shims.add(&shim, &gpu.toolkit.compiler)?;
        Ok(vec![(NVCC, shim)])
    }

    /// The PATH for installing, if it is not the cell's. An install rule may go on with a nested build, which knows
    /// its shims by their names.
    pub fn install_path(&self) -> Option<&Path> {
        self.nested.as_ref()?.path.as_deref()
    }

    /// Call after configuring.
    pub fn learn_build(
        &mut self,
        compilers: &BTreeMap<String, Compiler>,
        has_custom_commands: bool,
    ) -> Result<()> {
        let is_readable = |compiler: &&Compiler| {
            ["GNU", "Clang", "AppleClang", "NVIDIA"].contains(&&*compiler.id)
                && !name_of(&compiler.path).contains("clang-cl")
        };
        self.compilers =
            compilers.values().filter(is_readable).map(|compiler| compiler.path.clone()).collect();
        if has_custom_commands {
            self.nested =
                Some(NestedCompilers::install(self.cell, &self.session.server.socket(), &self.compilers)?);
        }
        Ok(())
    }

    /// What Ninja is to run in place of an edge's `command`.
    pub fn command(&self, graph: &Graph, id: EdgeId, command: &str) -> Option<String> {
        let edge = &graph.edges[id];
        let general = self.shims.general();
        let wrapping = Wrapping(&general);
        let source = graph.is_compile(id).then(|| graph.source(id));
        let shell = |command: &str| wrapping.shell(graph.output(id), source, command);
        match (edge.kind, &self.nested) {
            (Kind::Phony | Kind::Regenerate, _) => None,
            (_, Some(nested)) if edge.is_custom => Some(shell(&nested.command(command))),
            (Kind::Link, _) => Some(shell(&self.with_launched_linker(command))),
            (Kind::Compile, _) => {
                let is_simple =
                    ![" && ", " ; ", " | ", " >"].iter().any(|operator| command.contains(operator));
                let launched = match self.beneath(command) {
                    Some(beneath) if is_simple => wrapping.compiler(beneath, command),
                    _ => shell(command),
                };
                let witness = python_witness(graph.output(id));
                let witness = shlex::try_quote(&witness.to_string_lossy()).ok()?.into_owned();
                Some(format!("{RAN_PYTHON}={witness} {launched}"))
            }
            _ => Some(shell(command)),
        }
    }

    /// The linker stands in a chain, between the project's PRE_LINK and POST_BUILD commands.
    fn with_launched_linker(&self, command: &str) -> String {
        let mut starts =
            [0].into_iter().chain(command.match_indices(" && ").map(|(at, joint)| at + joint.len()));
        let is_unquoted = |at: usize| shlex::split(&command[..at]).is_some();
        match starts.find(|at| self.beneath(&command[*at..]) == Some(0) && is_unquoted(*at)) {
            Some(at) => {
                format!("{}{}", &command[..at], Wrapping(&self.shims.general()).compiler(0, &command[at..]))
            }
            None => command.to_owned(),
        }
    }

    /// How many words stand before the compiler, unless the project has put a script of its own there.
    fn beneath(&self, command: &str) -> Option<usize> {
        let is_compiler = |word: &String| self.compilers.iter().any(|compiler| compiler == Path::new(word));
        let words = Vec::from_iter(shlex::Shlex::new(command).take(8));
        let before = &words[..words.iter().position(is_compiler)?];
        let are_known = before.iter().all(|word| is_known_launcher(word.as_ref()));
        if are_known || self.users_launchers.contains(before) { Some(before.len()) } else { None }
    }

    /// How long a source's compile last took.
    pub fn took(&self, source: &Path) -> Option<Duration> {
        self.session.took(source)
    }

    /// The longest starts first. So does a binding that has no time yet, since a matrix waits for it.
    pub fn rank(&self, source: &Path) -> Option<Duration> {
        self.took(source).or_else(|| looks_like_binding(source).then_some(Duration::MAX))
    }

    /// Runs Ninja on these targets. The outer error is why a command was refused.
    pub fn run(
        &self,
        ninja: impl Fn() -> Process,
        targets: &[String],
        permits: &mut Permits,
        on_line: impl FnMut(&str) + Send,
    ) -> Result<Result<()>> {
        let cell = self.cell;
        // The budget can start the longest first only among the commands that Ninja has begun. Those that wait for
        // another lane's compile also take up Ninja's places.
        let jobs = cell.services.jobs.limit();
        let waiting = if jobs > 1 { MOST_WAITING / cell.position.lanes.max(2) } else { 0 };
        let ninja =
            || ninja().args(["-j", &(jobs + waiting).to_string()]).args(&cell.options.ninja_arguments);

        let output = Output::new(&self.session.server, cell.log, on_line);
        let build = || ninja().arg("--").args(targets).run(&Log::without_file(&output));
        let outcome = self.session.serve(permits, None, build);
        output.finish();
        let survey = || _ = ninja().args(["-k", "0", "--"]).args(targets).output();
        outcome.map_err(|refusal| self.session.survey(permits, refusal, survey))
    }

    /// The compiles that the guard has been shown and that have given an object, by its path.
    pub fn served(&self) -> BTreeMap<PathBuf, Served> {
        self.session.served()
    }

    /// The edges whose output is as their own command left it. A custom command may strip or patch a library.
    pub fn untouched_outputs(&self, graph: &Graph) -> HashSet<EdgeId> {
        (0..graph.edges.len()).filter(|id| self.session.is_untouched(graph.output(*id))).collect()
    }

    /// The files that the compiles of custom commands have read.
    pub fn read_by_nested(&self) -> BTreeSet<PathBuf> {
        self.session.read_by_nested()
    }

    /// `keys` are those of all the cell's stored objects. Returns the commands that ran, without their waits.
    pub fn finish(self, keys: &[&String], _by_ninja: Vec<Ran>) -> Result<Vec<Ran>> {
        self.session.finish(keys)
    }
}

/// The words of each launcher that the user has given. One that is handed a file to read or write is left out.
fn users_launchers(cell: &CmakeBuild) -> BTreeSet<Vec<String>> {
    let defines = cell.options.defines.values();
    let given = defines.iter().chain(cell.env.variables.texts());
    let lists = given.filter(|(name, _)| name.starts_with("CMAKE_") && name.ends_with("_COMPILER_LAUNCHER"));
    let launchers = lists.map(|(_, list)| Vec::from_iter(list.split(';').map(str::to_owned)));
    let is_data = |word: &String| word.contains('/') && script(word.as_ref()).is_none();
    launchers.filter(|words| !words[1..].iter().any(is_data)).collect()
}

/// An unknown launcher may read anything. So its objects are shared only within one run, on one state of the project,
/// and with the same variables. Empty if there is no such launcher.
fn wrapper_inputs(cell: &CmakeBuild, launchers: &BTreeSet<Vec<String>>) -> String {
    if launchers.iter().flatten().all(|word| word.is_empty() || is_known_launcher(word.as_ref())) {
        return String::new();
    }
    let of_python = cell.env.venv.variables();
    let is_ours = |name: &str| {
        name == "PATH"
            || temporary::VARIABLES.contains(&name)
            || cell.env.gpu.variables.contains_key(name)
            || of_python.iter().any(|(variable, _)| variable == name)
    };
    // CMake puts the flags on the command line.
    let variables = cell.env.variables.texts().filter(|(name, _)| !is_ours(name) && !name.ends_with("FLAGS"));
    let root = cell.tree.root.to_string_lossy();
    let variables = VariableDigests::new(variables.map(|(name, value)| (name, value.replace(&*root, ""))));
    key(&(cell.services.sharing.run_id(), &cell.history.project.digest, launchers, variables))
}
