//! Builds another CMake project once, and installs it in the cache for every flavour and run with its settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;

use super::git;
use crate::backend::CellBuild;
use crate::backend::cmake::{self, Defines};
use crate::error::{Error, Result};
use crate::event::Step;
use crate::fingerprint::{Inputs, Reading, Reason, Seen, VariableDigests, is_tool_output, key, now};
use crate::ninja::{Edge, Kind, Manifest};
use crate::system::jobs::{Need, Permits};
use crate::system::process::Process;
use crate::system::stamp::{Stamp, digest};
use crate::system::{files, store, temporary};

/// The builds that this run has used, by settings and source. Each is checked once, so that all wheels get the same.
static OBTAINED: Mutex<BTreeMap<String, (Installed, Inputs)>> = Mutex::new(BTreeMap::new());

/// These differ in each CI job, so they would keep a build from being reused. A third party's build never sees them.
const CI_VARIABLES: &str = "GITHUB_* RUNNER_* ACTIONS_* CI_* BUILDKITE_* CIRCLE_* \
    BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL HOSTNAME";

/// Another CMake project that the recipe's targets link.
#[derive(Debug, Serialize)]
pub struct ThirdParty {
    pub name: String,
    pub source: Source,
    pub source_dir: String,
    pub build_type: &'static str,
    pub defines: Defines,
    /// The variables by which the recipe names its repository and revision.
    pub locating_variables: Vec<String>,
    pub package: Option<String>,
    pub gpu: bool,
}

/// Where a third party's files come from.
#[derive(Debug, Serialize)]
pub enum Source {
    Folder(PathBuf),
    Git { url: String, revision: String },
}

/// A finished build in the cache.
#[derive(Clone)]
pub struct Installed {
    pub prefix: PathBuf,
    /// What it was made from. Each build writes it anew.
    pub record: PathBuf,
}

impl Installed {
    /// The build whose folder in the cache is `home`.
    fn at(home: &Path) -> Self {
        Self { prefix: home.join("prefix"), record: home.join("inputs.json") }
    }

    pub fn library_folders(&self) -> impl Iterator<Item = PathBuf> {
        ["lib", "lib64", "bin"]
            .into_iter()
            .map(|name| self.prefix.join(name))
            .filter(|folder| folder.is_dir())
    }
}

impl ThirdParty {
    /// Takes it from the cache, or builds it there. `inputs` gains what it was made from.
    pub fn obtain(&self, cell: &CellBuild, permits: &mut Permits, inputs: &mut Inputs) -> Result<Installed> {
        let arguments = self.arguments(cell);
        let settings = self.settings(&arguments, cell);
        if self.names_tree(&arguments, cell) {
            cell.refuse_side_lane(|| format!("the settings of the third party {} name the tree", self.name))?;
        }
        // Another lane may be building it, and needs the jobs.
        permits.resize(0);
        let mut obtained = OBTAINED.lock().expect("no thread has panicked");
        permits.wait_for(Need::FIRST);
        let key = key(&(&settings, &self.source));
        if !obtained.contains_key(&key) {
            let found = self.find_or_build(&settings, &arguments, cell, permits);
            let found =
                found.map_err(|error| error.context(format!("cannot build the third party {}", self.name)));
            obtained.insert(key.clone(), found?);
        }
        let (installed, read) = obtained[&key].clone();
        inputs.merge(read);
        Ok(installed)
    }

    /// CMake's arguments, but for the paths of one build.
    fn arguments(&self, cell: &CellBuild) -> Vec<String> {
        let mut defines = self.defines.clone();
        if self.gpu {
            cmake::offer_toolkit(&mut defines, cell);
        } else {
            defines.take(|name| name.starts_with("CMAKE_CUDA_") || name.starts_with("CMAKE_HIP_"));
        }
        defines.offer("CMAKE_BUILD_TYPE", self.build_type);
        defines.offer("CMAKE_POSITION_INDEPENDENT_CODE", "ON");
        defines.offer("CMAKE_INSTALL_LIBDIR:STRING", "lib");
        defines.offer("CMAKE_MSVC_RUNTIME_LIBRARY", "MultiThreadedDLL");
        defines.offer("CMAKE_POLICY_DEFAULT_CMP0091", "NEW");
        defines.arguments()
    }

    /// Whether an argument or a variable holds the tree's path, so that each lane would build it anew.
    fn names_tree(&self, arguments: &[String], cell: &CellBuild) -> bool {
        let root = cell.tree.root.to_string_lossy();
        let variables = self.variables(cell);
        let values = variables.iter().filter(|(name, _)| !is_cells_own(name, cell)).map(|(_, value)| value);
        arguments.iter().chain(values).any(|text| text.contains(&*root))
    }

    /// A digest of all that decides the result, but for the sources.
    fn settings(&self, arguments: &[String], cell: &CellBuild) -> String {
        let added = self.variables(cell);
        let compilers = [("CC", "cc"), ("CXX", "c++")].map(|(name, usual)| {
            let chosen = added.get(name).map(OsString::from).or_else(|| std::env::var_os(name));
            let program = which::which(chosen.unwrap_or(usual.into())).ok()?;
            Some((Process::new(&program).arg("--version").output().ok(), program))
        });
        let added = added.iter().filter(|(name, _)| !is_cells_own(name, cell));
        let arguments =
            Vec::from_iter(arguments.iter().filter(|argument| !argument.contains("_COMPILER_LAUNCHER")));
        key(&(&self.source_dir, arguments, Vec::from_iter(added), compilers, &cell.flavour.platform))
    }

    fn is_hidden(&self, variable: &str) -> bool {
        VariableDigests::matches(CI_VARIABLES, variable)
            || self.locating_variables.iter().any(|name| name == variable)
    }

    fn find_or_build(
        &self,
        settings: &str,
        arguments: &[String],
        cell: &CellBuild,
        permits: &mut Permits,
    ) -> Result<(Installed, Inputs)> {
        let store = cell.services.cache_dir.join("third-party");
        let origin = match &self.source {
            Source::Git { url, revision } => git::resolve(url, revision, &store, cell)?,
            Source::Folder(folder) => files::slashed(folder),
        };
        let home = store.join(format!("{}-{}", self.name, &digest(format!("{settings} {origin}"))[..16]));
        let is_counted = |name: &str| !self.is_hidden(name) && name != "SOURCE_DATE_EPOCH";
        let variables =
            VariableDigests::new(cell.services.inherited.texts().filter(|(name, _)| is_counted(name)));
        let is_new = std::cell::Cell::new(false);
        let read = |home: &Path| {
            let installed = Installed::at(home);
            if let Some((then, inputs)) = files::load::<(VariableDigests, Inputs)>(&installed.record)
                // A project that writes to its own folder has outdated its record already.
                && (is_new.get() || (then == variables && inputs.are_current()))
            {
                return Ok((installed, inputs));
            }
            Err(Error::step("it is out of date"))
        };
        let build = |home: &Path| {
            let (folder, mut inputs, _checkout) = match &self.source {
                Source::Git { url, .. } => {
                    let (folder, lock) = git::check_out(url, &origin, &store, cell)?;
                    (folder, Inputs::default(), Some(lock))
                }
                Source::Folder(folder) => (folder.clone(), snapshot(folder, cell), None),
            };
            cell.log.observer.note(&format!("building the third party {} in {}", self.name, home.display()));
            let lists = folder.join(&self.source_dir);
            let build = home.join("build");
            let installed = Installed::at(home);
            let started = now();
            cell.step(Step::Build, || {
                self.install(&lists, &build, &installed.prefix, arguments, cell, permits)
            })?;
            // An edit that was undone has left a new stamp.
            for (path, seen) in &mut inputs.files {
                if Stamp::of(path) != Some(seen.stamp) {
                    seen.distrust();
                }
            }
            add_toolchain(&build, arguments, &mut inputs)?;
            add_headers(&build, &[home, &folder], &mut inputs)?;
            inputs.distrust_since(started, |path| !path.starts_with(&store));
            inputs.add_all_under(&installed.prefix, |_| true);
            files::remove_folder(&build)?;
            is_new.set(true);
            files::save(&installed.record, &(&variables, inputs))
        };
        let (installed, mut inputs) = store::obtain_any(&home, read, build)?;
        if matches!(&self.source, Source::Git { revision, .. } if !git::is_commit(revision)) {
            inputs.doubt = Some(Reason::Unwatched(format!("the revision of {} may have moved", self.name)));
        }
        Ok((installed, inputs))
    }

    /// The variables that its build gains. Those of the GPU toolkit are left out if they can be, so that flavours
    /// share the build.
    fn variables(&self, cell: &CellBuild) -> BTreeMap<String, String> {
        let lossy = |text: OsString| text.to_string_lossy().into_owned();
        let changed =
            cell.env.variables.changed().into_iter().map(|(name, value)| (lossy(name), lossy(value)));
        let is_of_toolkit = |(name, value): &(String, String)| {
            cell.env.gpu.variables.get(name) == Some(value) && name != "CC" && name != "CXX"
        };
        let kept = changed.filter(|variable| self.gpu || !is_of_toolkit(variable));
        // The project's own date changes with each commit. This one is 1980, as in a ZIP file.
        kept.chain([("SOURCE_DATE_EPOCH".into(), "315532800".into())]).collect()
    }

    fn install(
        &self,
        lists: &Path,
        build: &Path,
        prefix: &Path,
        arguments: &[String],
        cell: &CellBuild,
        permits: &mut Permits,
    ) -> Result<()> {
        let tools = cell.services.tools.as_ref().expect("a cell with CMake's options has its tools");
        let cmake = || {
            let hidden = cell.services.inherited.keys().filter(|name| self.is_hidden(name));
            let cmake =
                hidden.fold(Process::new(&tools.cmake.path), Process::env_remove).envs(self.variables(cell));
            cmake.env_remove("DESTDIR").env_remove("CMAKE_INSTALL_MODE")
        };
        let places =
            [("CMAKE_INSTALL_PREFIX:PATH", prefix), ("CMAKE_MAKE_PROGRAM:FILEPATH", &tools.ninja.path)];
        let configure = cmake()
            .args(["-G", "Ninja", cmake::silencer(&tools.cmake), "-S"])
            .arg(lists)
            .arg("-B")
            .arg(build);
        let places = places.map(|(key, path)| format!("-D{key}={}", files::slashed(path)));
        configure.args(arguments).args(places).run(cell.log)?;
        let jobs = cell.services.jobs.limit();
        permits.wait_for(Need { least: jobs, most: jobs, ..Need::FIRST });
        let outcome = cmake().arg("--build").arg(build).args(["--parallel", &jobs.to_string()]).run(cell.log);
        permits.resize(1);
        outcome?;
        cmake().arg("--install").arg(build).run(cell.log)?;
        if !prefix.is_dir() {
            let hint = "it needs install() rules: see if a define turns them on";
            return Err(Error::step("it installs nothing").hint(hint));
        }
        Ok(())
    }
}

/// Whether each cell has its own value of this variable.
fn is_cells_own(name: &str, cell: &CellBuild) -> bool {
    let is_pythons = cell.env.venv.variables().iter().any(|(variable, _)| variable == name);
    is_pythons || temporary::VARIABLES.contains(&name)
}

/// The files of its folder. They are read before the build, so that the next run sees an edit made during it.
fn snapshot(folder: &Path, cell: &CellBuild) -> Inputs {
    let mut inputs = Inputs::default();
    inputs.add_all_under(folder, |path| {
        path == folder || !(is_tool_output(path) || path == cell.services.cache_dir)
    });
    // By content, or a fresh clone would look changed.
    let paths = std::mem::take(&mut inputs.files).into_keys();
    inputs.files.extend(paths.filter_map(|path| Some((path.clone(), Seen::of(&path, Reading::Always)?))));
    inputs
}

/// Adds the compilers that CMake chose, and the files that defines name.
fn add_toolchain(build: &Path, arguments: &[String], inputs: &mut Inputs) -> Result<()> {
    let mut paths = Vec::from_iter(cmake::compilers(build)?.into_values().map(|compiler| compiler.path));
    for argument in arguments {
        let value = argument.split_once('=').map_or(argument.as_str(), |(_, value)| value);
        paths.push(value.into());
    }
    paths.extend(std::env::var_os("CMAKE_TOOLCHAIN_FILE").map(PathBuf::from));
    for path in paths.iter().filter(|path| path.is_absolute() && path.is_file()) {
        inputs.add_file(path, Reading::Always);
    }
    Ok(())
}

/// Adds the files that Ninja knows the build to have read, other than those in `known` folders.
fn add_headers(build: &Path, known: &[&Path], inputs: &mut Inputs) -> Result<()> {
    let graph = Manifest::read(build)?.graph;
    let compiles = graph.edges.iter().filter(|edge| edge.kind == Kind::Compile);
    for path in compiles.flat_map(Edge::reads).map(|file| graph.path(file)) {
        if !known.iter().any(|folder| path.starts_with(folder)) {
            inputs.add_file(path, Reading::Small);
        }
    }
    Ok(())
}
