//! sccache's server outlives the build that starts it. Started within a cell, it would go on using the cell's temporary
//! folder after that is gone, and fail every later compile.

use std::ffi::OsString;
use std::path::Path;

use crate::system::process::Process;
use crate::system::temporary;
use crate::system::variables::Variables;

/// Call before a build with these `variables`. It does nothing for another launcher.
pub fn start_server(launcher: &Path, variables: &Variables) {
    if launcher.file_stem().is_none_or(|name| name != "sccache") {
        return;
    }
    let is_temporary = |name: &OsString| temporary::VARIABLES.iter().any(|variable| name == variable);
    let lasting = variables.changed().into_iter().filter(|(name, _)| !is_temporary(name));
    // Unlike --start-server, this question leaves a running server alone. After a failure, the build says what is wrong.
    let _ = Process::new(launcher).arg("--dist-status").envs(lasting).output();
}
