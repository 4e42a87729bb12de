//! One toolset of Visual Studio.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::variables::Variables;

/// A set of Microsoft's compilers, and the variables that make them work.
#[derive(Clone, Debug)]
pub struct Msvc {
    /// `VC/Tools/MSVC/14.38.33130`
    pub folder: PathBuf,
    /// `14.38.33130`. Empty if a script does not tell.
    pub version: String,
    /// What it changes in the environment, with the names in capitals.
    pub variables: BTreeMap<String, String>,
}

impl Msvc {
    pub(super) fn of(changes: BTreeMap<String, String>, variables: &Variables) -> Self {
        let value = |name| changes.get(name).or(variables.get(name)).cloned().unwrap_or_default();
        let folder = value("VCTOOLSINSTALLDIR").into();
        let version = value("VCTOOLSVERSION");
        Self { folder, version, variables: changes }
    }

    /// The scripts report some failures only in words, and the plain developer prompt is for 32-bit code.
    pub(super) fn check(&self, target: &Platform, variables: &Variables) -> Result<()> {
        let value = |name| self.variables.get(name).or(variables.get(name));
        let problem = if value("INCLUDE").is_none() || which::which_in("cl", value("PATH"), ".").is_err() {
            "has no cl.exe on PATH, or no INCLUDE".to_owned()
        } else if let Some(arch) = value("VSCMD_ARG_TGT_ARCH")
            && arch != target.windows_architecture()
        {
            format!("is for {arch}, and the wheel for {}", target.name())
        } else {
            return Ok(());
        };
        Err(Error::input(format!("the environment of Visual Studio {problem}"))
            .hint("name the vcvarsall.bat of an installation that has the C++ tools"))
    }
}

/// The folder of a toolset's programs that run here and build for `target`.
pub fn programs(tools: &Path, target: &Platform) -> PathBuf {
    let host = format!("Host{}", Platform::host().windows_architecture());
    tools.join("bin").join(host).join(target.windows_architecture())
}
