//! What the `build-info` template says of a cell.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::run::{Run, Task};
use crate::backend::Built;
use crate::error::{Error, Result};
use crate::stage::{BuildInfo, Values};
use crate::system::process::{Process, check_interrupt};

/// The last second of the year 9999.
const LATEST: i64 = 253_402_300_799;

/// What git says of a folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    folder: PathBuf,
    /// With its time.
    commit: Option<(String, i64)>,
    dirty: bool,
}

impl Revision {
    fn of(folder: &Path) -> Result<Self> {
        let git = |arguments: &str| {
            let git = Process::new("git").arg("--no-optional-locks").args(arguments.split(' '));
            git.current_dir(folder).output()
        };
        let head = || {
            // A project that merely lies inside another's checkout is not at that one's commit.
            git("ls-tree HEAD").ok().filter(|files| !files.is_empty())?;
            let answer = git("rev-list --max-count=1 --timestamp HEAD --").ok()?;
            let (time, commit) = answer.trim().split_once(' ')?;
            Some((commit.to_owned(), time.parse().ok()?))
        };
        let commit = head();
        check_interrupt()?;
        // As for `git describe --dirty`, only tracked files count. Our own outputs never do.
        let status = "status --porcelain --untracked-files=no -- :/ :(top,exclude)*.whl :(top,exclude)*.sdk.zip \
            :(top,exclude)*.sdk.tar.gz :(top,exclude)*.sdk.7z";
        let dirty = commit.is_some() && !git(status)?.is_empty();
        Ok(Self { folder: folder.to_owned(), commit, dirty })
    }

    pub fn is_current(&self) -> bool {
        Self::of(&self.folder).is_ok_and(|now| now == *self)
    }
}

impl Run<'_> {
    /// Gives `values` its build info, if the cell stages it. This comes after the build, which never sees it.
    pub fn add_build_info(
        &self,
        task: &Task,
        built: &Built,
        values: &mut Values,
    ) -> Result<Option<Revision>> {
        let Task { workplace, cell, .. } = task;
        if !BuildInfo::is_staged(&cell.layout) {
            return Ok(None);
        }
        let revision = Revision::of(&self.project.source)?;
        if revision.commit.is_none() && self.project.source.join(".git").exists() {
            let warning = Error::input("git names no commit for the project, so its build info has none");
            task.log
                .observer
                .warn(&warning.hint("`git log -1` there says why; in a container, set safe.directory"));
        }
        let (commit, committed) = revision.commit.clone().unzip();
        let time = self.manner.epoch.or(committed).map(|seconds| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, LATEST) as u64);
            humantime::format_rfc3339_seconds(time).to_string()
        });
        let compilers = built.summary.compilers.iter().filter(|(_, compiler)| !compiler.version.is_empty());
        // These are what `--quick` has left of the recipe's.
        let architectures = ["CMAKE_CUDA_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES"]
            .into_iter()
            .filter_map(|name| workplace.gpu.defines.get(name));
        values.build_info = Some(BuildInfo {
            version: values.version.clone(),
            flavour: values.flavour.clone(),
            mode: cell.backend.as_ref().map_or("release", |options| options.build_type()).to_lowercase(),
            commit,
            dirty: revision.dirty,
            time,
            compilers: compilers
                .map(|(language, compiler)| {
                    (language.clone(), format!("{} {}", compiler.id, compiler.version))
                })
                .collect(),
            toolkit: workplace.flavour.gpu.as_ref().map(|gpu| gpu.toolkit.to_string()),
            architectures: architectures.flat_map(|list| list.split(';')).map(str::to_owned).collect(),
        });
        Ok(Some(revision))
    }
}
