//! Has pypi-attestations sign a release's files with the CI job's identity, as PEP 740 describes.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::helper;
use crate::error::Result;
use crate::event::Observer;
use crate::system::files::{name_of, real, symlink};
use crate::system::process::Process;
use crate::system::variables::Variables;

const PROGRAM: &str = "pypi-attestations";

/// Whether GitHub or GitLab gives this job a token for Sigstore. With none, the signer would open a browser.
pub fn has_identity(variables: &Variables) -> bool {
    ["ACTIONS_ID_TOKEN_REQUEST_URL", "SIGSTORE_ID_TOKEN"].iter().any(|name| variables.text(name).is_some())
}

/// Returns a folder with `NAME.publish.attestation` for each file. The release's own folder is not written to.
pub fn attest(files: &[PathBuf], cache_dir: &Path, observer: &dyn Observer) -> Result<TempDir> {
    let sign = || {
        let beside = |python: PathBuf| {
            let program = python.with_file_name(PROGRAM).with_extension(std::env::consts::EXE_EXTENSION);
            Process::new(&program).arg("--version").output().map(|_| program)
        };
        let program = which::which(PROGRAM)
            .or_else(|_| helper::fetch(PROGRAM, ">=0.0.27", cache_dir, observer, beside))?;
        let folder = tempfile::tempdir()?;
        let links = Vec::from_iter(files.iter().map(|file| folder.path().join(name_of(file))));
        for (file, link) in files.iter().zip(&links) {
            symlink(&real(file)?, link).or_else(|_| fs_err::copy(file, link).map(drop))?;
        }
        observer.note("signing the attestations");
        Process::new(program).arg("sign").args(links).output().map(|_| folder)
    };
    sign().map_err(|error| {
        let error = error.context("cannot make the attestations, so nothing was sent");
        error.hint("run the same command again, or pass --no-attestations")
    })
}
