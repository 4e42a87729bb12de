//! Installs conda-forge's packages with rattler, the conda project's own library, so that no conda is needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Environment, Interpreter};
use crate::error::Result;
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;
use crate::uv::Uv;

/// Its interface still changes between releases.
const RATTLER: &str = "py-rattler==0.30.*";
/// Names a mirror of conda-forge: an address or a folder.
const CHANNEL: &str = "WHLFACTORY_CONDA_CHANNEL";

/// rattler, ready to fill one folder. What it needs for that is deleted with this value.
pub struct Conda {
    prefix: PathBuf,
    channel: String,
    environment: Environment,
    scratch: TempDir,
}

impl Conda {
    /// `python` runs rattler: see `helper_python`.
    pub fn new(
        prefix: &Path,
        python: &Interpreter,
        uv: &Uv,
        variables: &Variables,
        log: &Log,
    ) -> Result<Self> {
        // Inside the folder, so that what a kill leaves goes with it.
        fs_err::create_dir_all(prefix)?;
        let scratch = tempfile::tempdir_in(prefix)?;
        let environment =
            Environment::create(uv, python, &scratch.path().join("rattler"), &[RATTLER.to_owned()], log)?;
        let channel = Self::channel(variables);
        Ok(Self { prefix: prefix.to_owned(), channel, environment, scratch })
    }

    pub fn channel(variables: &Variables) -> String {
        variables.text(CHANNEL).unwrap_or("conda-forge".to_owned())
    }

    /// `packages` has each one's SHA-256, by its path in the channel. rattler checks each download against it.
    /// Their licences go to `share/licenses`.
    pub fn install(&self, packages: &BTreeMap<String, String>) -> Result<()> {
        self.script(include_str!("conda.py"))
            .arg(serde_json::json!(packages).to_string())
            .args([&self.prefix, &self.scratch.path().join("packages")])
            .output()
            .map(drop)
    }

    /// Runs Python code that can import rattler. Its first argument is the channel.
    pub fn script(&self, source: &'static str) -> Process {
        self.environment.process(&self.environment.python).python_helper(source).arg(&self.channel)
    }

    /// The cure for a download that failed.
    pub fn hint() -> String {
        format!("check the network, or name a mirror of conda-forge in {CHANNEL}")
    }
}
