//! Runs Windows programs under Wine, in the prefix that `tests/setup/emulators.sh` made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::tools::tool;

/// Wine's services keep the streams of the client that starts them, so this one has none. They stop by themselves.
pub fn prefix() -> PathBuf {
    let prefix = tool("wine");
    for words in [&["wineserver", "--persistent=60"][..], &["wine", "cmd", "/c", "exit"]] {
        let mut start = Command::new(words[0]);
        start.args(&words[1..]).env("WINEPREFIX", &prefix).env("WINEDEBUG", "-all");
        start.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    }
    prefix
}

/// Windows' PATH is the registry's, unless `WINEPATH` adds to it.
pub fn wine(program: impl AsRef<OsStr>) -> Command {
    let mut wine = Command::new("wine");
    wine.arg(program).env("WINEPREFIX", prefix()).env("WINEDEBUG", "-all,err+module").env_remove("WINEPATH");
    wine.stdin(Stdio::null());
    wine
}

/// 3.7, 3.9 or 3.12.
pub fn windows_python(version: &str) -> PathBuf {
    tool(&format!("windows/{version}/python.exe"))
}

pub fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.to_str().unwrap().replace('/', "\\"))
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout.trim().replace("\r\n", "\n")
}
