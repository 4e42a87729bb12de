//! Runs Windows programs under Wine, in the prefix that `tests/setup/wine.sh` made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use super::project::Project;
use super::tools::tool;

/// A Windows program that waits for the end of the tests, so that Wine boots only once.
static KEEPER: OnceLock<Child> = OnceLock::new();

/// Each process searches Wine's list of time zones from its start.
const FIRST_TIME_ZONE: &str = "Asia/Kabul";

impl Project {
    /// Has whlfactory test wheels for Windows in the tests' prefix.
    pub fn use_wine(&mut self) -> &mut Self {
        self.set("WINEPREFIX", prefix()).set("TZ", FIRST_TIME_ZONE)
    }
}

pub fn prefix() -> PathBuf {
    let prefix = tool("wine");
    let silent = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env("WINEPREFIX", &prefix).env("WINEDEBUG", "-all");
        // Wine's services keep the streams of the program that starts them.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    KEEPER.get_or_init(|| {
        silent(&["wineserver", "--persistent=60"]).status().unwrap();
        // Each look at a file's metadata would ask the mount manager, which makes up half of Wine's work.
        let mut boot = silent(&["wine", "cmd", "/c", "exit"]);
        boot.env("WINEDLLOVERRIDES", "mountmgr.sys=;winemenubuilder.exe=").status().unwrap();
        silent(&["wine", "cmd"]).stdin(Stdio::piped()).spawn().unwrap()
    });
    prefix
}

/// Windows' PATH is the registry's, unless `WINEPATH` adds to it.
pub fn wine(program: impl AsRef<OsStr>) -> Command {
    let mut wine = Command::new("wine");
    wine.arg(program).env("WINEPREFIX", prefix()).env("WINEDEBUG", "-all,err+module").env_remove("WINEPATH");
    wine.env("TZ", FIRST_TIME_ZONE);
    // Nothing here is downloaded, and uv would read all certificates at each start.
    wine.env_remove("SSL_CERT_DIR").env_remove("SSL_CERT_FILE");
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
