//! Takes the environment that one of Visual Studio's scripts sets up.

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::process::Process;
use crate::system::variables::Variables;

/// The path travels in a variable, since cmd reads this file in the console's code page. `/u` is for UTF-16.
const CALLER: &str = "\
@call \"%WHLFACTORY_SCRIPT%\" %WHLFACTORY_SCRIPT_ARGUMENTS% 1>&2\r
@if errorlevel 1 exit /b 1\r
@\"%ComSpec%\" /d /u /c set\r
";

/// What an earlier script has left, and a later one would take for a choice.
const LEFT_BY_SCRIPTS: [&str; 8] = [
    "VSCMD_VER",
    "VSINSTALLDIR",
    "VCINSTALLDIR",
    "VCTOOLSINSTALLDIR",
    "VCTOOLSVERSION",
    "VCTOOLSREDISTDIR",
    "VISUALSTUDIOVERSION",
    "VSCMD_ARG_TGT_ARCH",
];

/// The variables that `script` adds or changes, with their names in capitals.
pub fn environment(
    script: &Path,
    version: Option<&str>,
    target: &Platform,
    variables: &Variables,
) -> Result<BTreeMap<String, String>> {
    if !script.is_file() {
        return Err(Error::input(format!("{} does not exist", script.display()))
            .hint(r"name VC\Auxiliary\Build\vcvarsall.bat in Visual Studio's folder"));
    }
    let mut arguments = Vec::new();
    // The scripts beside it have the architecture in their names.
    if script.file_name().is_some_and(|name| name.eq_ignore_ascii_case("vcvarsall.bat")) {
        let [host, target] = [&Platform::host(), target]
            .map(|platform| platform.windows_architecture().replace("x64", "amd64"));
        arguments.push(if host == target { host } else { format!("{host}_{target}") });
    }
    arguments.extend(version.map(|version| format!("-vcvars_ver={version}")));

    let folder = tempfile::tempdir()?;
    let caller = folder.path().join("vcvars.bat");
    fs_err::write(&caller, CALLER)?;
    let call = LEFT_BY_SCRIPTS.iter().fold(Process::new(caller).envs(variables.iter()), Process::env_remove);
    let call = call.env("WHLFACTORY_SCRIPT", script).env("WHLFACTORY_SCRIPT_ARGUMENTS", arguments.join(" "));
    let listing = call.env("VSCMD_SKIP_SENDTELEMETRY", "1").output_bytes().map_err(|error| {
        let error =
            Error { message: format!("{} {} failed", script.display(), arguments.join(" ")), ..error };
        error.hint("run it in a plain command prompt, and mend what it reports")
    })?;

    let units: Vec<u16> = listing.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    let listing = String::from_utf16_lossy(&units);
    let pairs = listing.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.map(|(name, value)| (name.to_ascii_uppercase(), value.to_owned()));
    let is_changed = |(name, value): &(String, String)| {
        !name.is_empty() && !name.starts_with("WHLFACTORY_") && variables.get(name) != Some(value)
    };
    Ok(pairs.filter(is_changed).collect())
}
