//! Chooses the toolset that a user asks for, or else the default one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::toolset::{Msvc, programs};
use super::{folders, script};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::files::name_of;
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::versioned::expand;

/// The toolset that a user asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub vcvars: Option<PathBuf>,
    /// The start of a version, or CMake's name for it: `14.29`, `v142`.
    pub version: Option<String>,
    /// The toolset's folder and the Windows SDK's.
    pub folders: Option<(PathBuf, PathBuf)>,
}

impl Request {
    pub fn is_explicit(&self) -> bool {
        self.vcvars.is_some() || self.version.is_some() || self.folders.is_some()
    }

    /// `None` if nothing was asked for and there is no Visual Studio. A script takes seconds, so each runs once.
    pub fn find(&self, target: &Platform, variables: &BTreeMap<String, String>) -> Result<Option<Msvc>> {
        type Key = (Request, String, [Option<String>; 4]);
        static FOUND: Mutex<BTreeMap<Key, Result<Option<Msvc>>>> = Mutex::new(BTreeMap::new());
        // A toolset adds to these lists, so the answer holds their values too.
        let lists = ["PATH", "INCLUDE", "LIB", "LIBPATH"].map(|name| variables.get(name).cloned());
        let search = || self.search(target, &Variables::from_map(variables)).map_err(Error::into_input);
        let mut found = FOUND.lock().expect("the map is whole");
        found.entry((self.clone(), target.name(), lists)).or_insert_with(search).clone()
    }

    fn search(&self, target: &Platform, variables: &Variables) -> Result<Option<Msvc>> {
        let versions = self.versions()?;
        let fits =
            |version: &str| versions.is_empty() || versions.iter().any(|start| version.starts_with(start));
        let shell = Msvc::of(BTreeMap::new(), variables);
        let found = match (&self.folders, &self.vcvars) {
            (Some((tools, sdk)), _) => folders::environment(tools, sdk, target, variables)?,
            (_, Some(vcvars)) => {
                let version = match &versions[..] {
                    [] => None,
                    [only] => Some(only.clone()),
                    // v143 covers both 14.3 and 14.4, and the script takes one number.
                    _ => {
                        let studio = vcvars.ancestors().nth(4);
                        studio.and_then(|studio| {
                            toolsets(studio, target).into_iter().find(|version| fits(version))
                        })
                    }
                };
                script::environment(vcvars, version.as_deref(), target, variables)?
            }
            _ if fits(&shell.version) && shell.check(target, variables).is_ok() => return Ok(Some(shell)),
            _ => {
                let installed = installed(target, variables);
                let Some((studio, version)) = installed.iter().find(|(_, version)| fits(version)) else {
                    let Some(wanted) = &self.version else { return Ok(None) };
                    return Err(not_installed(wanted, &installed));
                };
                let version = self.version.is_some().then_some(version.as_str());
                let vcvars = studio.join(r"VC\Auxiliary\Build\vcvarsall.bat");
                script::environment(&vcvars, version, target, variables)?
            }
        };
        let found = Msvc::of(found, variables);
        found.check(target, variables)?;
        let version = &found.version;
        if let Some(wanted) = &self.version
            && !version.is_empty()
            && !fits(version)
        {
            let cure =
                "leave the choice of the installation to whlfactory, or name one that has that toolset";
            return Err(Error::input(format!(
                "the toolset {wanted} was asked for, and {version} was set up"
            ))
            .hint(cure));
        }
        Ok(Some(found))
    }

    /// How the wanted toolset's version may start.
    fn versions(&self) -> Result<Vec<String>> {
        let Some(wanted) = self.version.as_deref() else { return Ok(Vec::new()) };
        let start = wanted.strip_prefix("v14").map_or(wanted.to_owned(), |series| format!("14.{series}"));
        if !start.starts_with("14.") || !start.chars().all(|c| c.is_ascii_digit() || c == '.') {
            return Err(Error::input(format!("`{wanted}` does not name a toolset of Visual Studio"))
                .hint("write a version such as 14.29, or a name such as v142"));
        }
        let mut starts = vec![start];
        if wanted == "v143" {
            starts.push("14.4".to_owned());
        }
        Ok(starts)
    }
}

/// Each installation's toolsets for `target`, the newest first.
fn installed(target: &Platform, variables: &Variables) -> Vec<(PathBuf, String)> {
    let programs_folder = variables.path("PROGRAMFILES(X86)");
    let usual = programs_folder.map(|folder| folder.join(r"Microsoft Visual Studio\Installer\vswhere.exe"));
    let vswhere = Process::new(usual.filter(|path| path.is_file()).unwrap_or("vswhere".into()));
    let question = ["-products", "*", "-sort", "-utf8", "-property", "installationPath"];
    let mut found = Vec::new();
    for studio in vswhere.args(question).output().unwrap_or_default().lines().map(PathBuf::from) {
        found.extend(toolsets(&studio, target).into_iter().map(|version| (studio.clone(), version)));
    }
    found
}

/// The versions that one installation has for `target`, the newest first.
fn toolsets(studio: &Path, target: &Platform) -> Vec<String> {
    let all = expand(studio, &["VC/Tools/MSVC/14*"]).into_iter();
    all.filter(|tools| programs(tools, target).join("cl.exe").is_file())
        .map(|tools| name_of(&tools))
        .collect()
}

fn not_installed(wanted: &str, installed: &[(PathBuf, String)]) -> Error {
    Error::input(format!("no Visual Studio has the toolset {wanted}"))
        .details(installed.iter().map(|(studio, version)| format!("{} has {version}", studio.display())))
        .hint("add it in the Visual Studio Installer, under Individual components")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::system::files::write_whole;

    #[test]
    fn each_flavour_keeps_its_own_library_folders() {
        let root = tempfile::tempdir().unwrap();
        let tools = root.path().join("14.38");
        let sdk = root.path().join("Kits");
        let target = Platform::named("win_amd64").unwrap();
        write_whole(&programs(&tools, &target).join("cl.exe"), "").unwrap();
        write_whole(&sdk.join("Include/10.0/um/windows.h"), "").unwrap();
        symlink("/bin/sh", root.path().join("cl")).unwrap();
        let request = Request { folders: Some((tools, sdk)), ..Request::default() };
        for own in ["cpu", "cuda"] {
            // The colon separates this folder from the ones that are put before it with semicolons.
            let path = format!(":{}", root.path().display());
            let variables = [("PATH".into(), path), ("LIB".into(), own.into())].into();
            let found = request.find(&target, &variables).unwrap().unwrap();
            assert_eq!(found.variables["LIB"].rsplit(';').next(), Some(own));
        }
    }
}
