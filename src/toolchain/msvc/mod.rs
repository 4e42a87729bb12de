//! Microsoft's compilers: which toolset builds, and the environment that it needs.

mod cuda;
mod folders;
mod script;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::gpu::expand;
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::files::name_of;
use crate::system::process::Process;

/// Variables, by their names in capitals.
type Environment = BTreeMap<String, String>;

/// What the user has said of the toolset.
#[derive(Debug, Default)]
pub struct Request {
    pub vcvars: Option<PathBuf>,
    /// The start of a version, or CMake's name for it: `14.29`, `v142`.
    pub version: Option<String>,
    /// The toolset's folder and the Windows SDK's.
    pub folders: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Debug)]
pub struct Msvc {
    /// `VC/Tools/MSVC/14.38.33130`
    pub folder: PathBuf,
    /// `14.38.33130`. Empty if a script does not tell.
    pub version: String,
    /// What it changes in the environment.
    pub variables: Environment,
}

impl Request {
    pub fn is_explicit(&self) -> bool {
        self.vcvars.is_some() || self.version.is_some() || self.folders.is_some()
    }

    /// `None` if nothing was asked for and there is no Visual Studio. A script takes seconds, so each runs once.
    pub fn find(&self, target: &Platform, variables: &Environment) -> Result<Option<Msvc>> {
        static FOUND: Mutex<BTreeMap<String, Result<Option<Msvc>>>> = Mutex::new(BTreeMap::new());
        let key = format!("{self:?} {target:?} {:?}", variables.get("PATH"));
        let mut found = FOUND.lock().expect("the map is whole");
        found.entry(key).or_insert_with(|| self.search(target, variables).map_err(Error::into_input)).clone()
    }

    fn search(&self, target: &Platform, variables: &Environment) -> Result<Option<Msvc>> {
        let versions = self.versions()?;
        let fits =
            |version: &str| versions.is_empty() || versions.iter().any(|start| version.starts_with(start));
        let shell = Msvc::of(Environment::new(), variables);
        let found = match (&self.folders, &self.vcvars) {
            (Some((tools, sdk)), _) => folders::environment(tools, sdk, target, variables)?,
            (_, Some(vcvars)) => {
                // v143 has two starts, and is the default wherever it is installed.
                let version = versions.first().filter(|_| versions.len() == 1);
                script::environment(vcvars, version.map(String::as_str), target, variables)?
            }
            _ if fits(&shell.version) && shell.check(target, variables).is_ok() => return Ok(Some(shell)),
            _ => {
                let installed = installed(target, variables);
                let Some((studio, version)) = installed.iter().find(|(_, version)| fits(version)) else {
                    return self
                        .version
                        .as_ref()
                        .map_or(Ok(None), |wanted| Err(not_installed(wanted, &installed)));
                };
                let version = self.version.as_ref().map(|_| version.as_str());
                script::environment(
                    &studio.join(r"VC\Auxiliary\Build\vcvarsall.bat"),
                    version,
                    target,
                    variables,
                )?
            }
        };
        let found = Msvc::of(found, variables);
        found.check(target, variables)?;
        match &self.version {
            Some(wanted) if !found.version.is_empty() && !fits(&found.version) => Err(Error::input(format!(
                "the toolset {wanted} was asked for, and {} was set up",
                found.version
            ))
            .hint("leave the choice of the installation to whlfactory, or name one that has that toolset")),
            _ => Ok(Some(found)),
        }
    }

    /// How the wanted toolset's version may start.
    fn versions(&self) -> Result<Vec<String>> {
        let Some(wanted) = self.version.as_deref() else { return Ok(Vec::new()) };
        let start = wanted.strip_prefix("v14").map_or(wanted.to_owned(), |series| format!("14.{series}"));
        if !start.starts_with("14.") || !start.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return Err(Error::input(format!("`{wanted}` does not name a toolset of Visual Studio"))
                .hint("write a version such as 14.29, or a name such as v142"));
        }
        Ok([start].into_iter().chain((wanted == "v143").then(|| "14.4".to_owned())).collect())
    }
}

impl Msvc {
    fn of(changes: Environment, variables: &Environment) -> Self {
        let value = |name| changes.get(name).or(variables.get(name)).cloned().unwrap_or_default();
        Self {
            folder: value("VCTOOLSINSTALLDIR").into(),
            version: value("VCTOOLSVERSION"),
            variables: changes,
        }
    }

    /// The scripts report some failures only in words, and the plain developer prompt is for 32-bit code.
    fn check(&self, target: &Platform, variables: &Environment) -> Result<()> {
        let value = |name| self.variables.get(name).or(variables.get(name));
        let problem = match value("VSCMD_ARG_TGT_ARCH") {
            _ if value("INCLUDE").is_none() || which::which_in("cl", value("PATH"), ".").is_err() => {
                "has no cl.exe on PATH, or no INCLUDE".to_owned()
            }
            Some(arch) if arch != target.windows_architecture() => {
                format!("is for {arch}, and the wheel for {}", target.name())
            }
            _ => return Ok(()),
        };
        Err(Error::input(format!("the environment of Visual Studio {problem}"))
            .hint("name the vcvarsall.bat of an installation that has the C++ tools"))
    }
}

/// The folder of a toolset's programs that run here and build for `target`.
fn programs(tools: &Path, target: &Platform) -> PathBuf {
    tools
        .join("bin")
        .join(format!("Host{}", Platform::host().windows_architecture()))
        .join(target.windows_architecture())
}

/// Each installation's toolsets for `target`, the newest first.
fn installed(target: &Platform, variables: &Environment) -> Vec<(PathBuf, String)> {
    let usual = variables
        .get("PROGRAMFILES(X86)")
        .map(|programs| Path::new(programs).join(r"Microsoft Visual Studio\Installer\vswhere.exe"));
    let vswhere = Process::new(usual.filter(|path| path.is_file()).unwrap_or("vswhere".into()));
    let question = ["-products", "*", "-sort", "-utf8", "-property", "installationPath"];
    let mut found = Vec::new();
    for studio in vswhere.args(question).output().unwrap_or_default().lines().map(PathBuf::from) {
        let toolsets = expand(&studio, &["VC/Tools/MSVC/14*"]).into_iter();
        let usable = toolsets.filter(|tools| programs(tools, target).join("cl.exe").is_file());
        found.extend(usable.map(|tools| (studio.clone(), name_of(&tools))));
    }
    found
}

fn not_installed(wanted: &str, installed: &[(PathBuf, String)]) -> Error {
    Error::input(format!("no Visual Studio has the toolset {wanted}"))
        .details(installed.iter().map(|(studio, version)| format!("{} has {version}", studio.display())))
        .hint("add it in the Visual Studio Installer, under Individual components")
}
