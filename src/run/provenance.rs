//! What the `build-info` template says of a cell.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::task::Task;
use crate::backend::Built;
use crate::error::{Error, Result};
use crate::fingerprint::Revision;
use crate::stage::{BuildInfo, Values};

/// The last second of the year 9999.
const LATEST: i64 = 253_402_300_799;

/// The cell's build info, if it stages any. This comes after the build, which never sees it.
pub fn of(
    task: &Task,
    values: &Values,
    built: &Built,
    source: &Path,
    epoch: Option<i64>,
) -> Result<Option<(BuildInfo, Revision)>> {
    let Task { lane, cell, .. } = task;
    if !BuildInfo::is_staged(&cell.wheel.layout) {
        return Ok(None);
    }
    let revision = Revision::of(source)?;
    if revision.commit.is_none() && source.join(".git").exists() {
        let warning = Error::input("git names no commit for the project, so its build info has none");
        task.warn(&warning.hint("`git log -1` there says why; in a container, set safe.directory"));
    }
    let (commit, committed) = revision.commit.clone().unzip();
    let time = epoch.or(committed).map(|seconds| {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, LATEST) as u64);
        humantime::format_rfc3339_seconds(time).to_string()
    });
    let compilers = built.summary.compilers.iter().filter(|(_, compiler)| !compiler.version.is_empty());
    // These are what `--quick` has left of the recipe's.
    let architectures = ["CMAKE_CUDA_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES"]
        .into_iter()
        .filter_map(|name| lane.gpu.defines.get(name));
    let info = BuildInfo {
        version: values.version.clone(),
        flavour: values.flavour.clone(),
        mode: built.build_type.as_deref().unwrap_or("release").to_lowercase(),
        commit,
        dirty: revision.dirty,
        time,
        compilers: compilers
            .map(|(language, compiler)| (language.clone(), format!("{} {}", compiler.id, compiler.version)))
            .collect(),
        toolkit: cell.flavour.gpu.as_ref().map(|gpu| gpu.toolkit.to_string()),
        architectures: architectures.flat_map(|list| list.split(';')).map(str::to_owned).collect(),
    };
    Ok(Some((info, revision)))
}
