//! Digests that stand for values in records: of any setting, and of the environment as a build found it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::system::stamp::digest;

/// These differ between two terminals or two logins, or set the number of jobs. A `*` stands for any ending.
/// Our own variables count through the options that they stand for.
const IGNORED: &str = "_ PWD OLDPWD SHLVL PS1 PROMPT* COLUMNS LINES TERM TERM_* COLORTERM COLORFGBG LS_COLORS NO_COLOR \
    CLICOLOR* FORCE_COLOR DISPLAY WAYLAND_DISPLAY WINDOWID XAUTHORITY DBUS_* XDG_SESSION_* XDG_VTNR SSH_* GPG_TTY TMUX \
    TMUX_PANE STY WINDOW VSCODE_* WT_SESSION ITERM_* KITTY_* GNOME_TERMINAL_* KONSOLE_* WSL_INTEROP SECURITYSESSIONID \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID SUDO_COMMAND =* MAX_JOBS CMAKE_BUILD_PARALLEL_LEVEL WHLFACTORY_*";

/// One short name for a value. It is equal for equal values, in any run.
pub fn key(value: &impl Serialize) -> String {
    digest(serde_json::to_vec(value).expect("settings are plain data"))
}

/// A digest of each variable's value, since a value may be a secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariableDigests(BTreeMap<String, String>);

impl VariableDigests {
    pub fn new(variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let counted = variables.into_iter().filter(|(name, _)| !Self::matches(IGNORED, name.as_ref()));
        Self(counted.map(|(name, value)| (name.as_ref().to_owned(), digest(value.as_ref()))).collect())
    }

    /// Whether one of the words of `patterns` is `name`, or ends in `*` and starts it.
    pub fn matches(patterns: &str, name: &str) -> bool {
        patterns.split(' ').any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => pattern == name,
        })
    }

    /// A variable that only one of the two has, or that has another value in each.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        self.0.keys().chain(other.0.keys()).find(|name| self.0.get(*name) != other.0.get(*name)).cloned()
    }
}
