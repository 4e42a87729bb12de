//! Learns where cargo builds when a project's own commands run it. That may be any folder, such as the `target` of a
//! workspace around the project. cargo would take what a build script has made there for one Python as current for the
//! next.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::system::files::{name_of, normalize};
use crate::system::script::{quoted, write_script};

/// Runs rustc, or the user's wrapper in front of it, and adds its output folder to a list.
const WRAPPER: &str = r#"#!/bin/sh
for word; do
    [ "$previous" != --out-dir ] || printf '%s\n' "$word" >>@LIST@
    previous=$word
done
exec @USERS_WRAPPER@ "$@"
"#;

/// The list that all of a run's cells add to.
pub struct CargoObserver {
    list: PathBuf,
}

impl CargoObserver {
    pub fn new(build_root: &Path, run_id: &str) -> Self {
        Self { list: build_root.join(format!("_cargo-{run_id}")) }
    }

    /// Writes a script for `RUSTC_WRAPPER` in `folder`, and returns its path.
    pub fn install(&self, folder: &Path, users_wrapper: Option<&Path>) -> Result<PathBuf> {
        let users_wrapper = users_wrapper.filter(|wrapper| !wrapper.as_os_str().is_empty());
        // The `cc` crate goes by this name when it sends C through sccache too.
        let script = folder.join(users_wrapper.map_or("wrapper".to_owned(), name_of));
        let (before, after) = WRAPPER.split_once("@USERS_WRAPPER@").expect("it has that word");
        let before = before.replace("@LIST@", &quoted(&self.list));
        let command = users_wrapper.map(quoted).unwrap_or_default();
        fs_err::create_dir_all(folder)?;
        write_script(&script, &format!("{before}{command}{after}"))?;
        Ok(script)
    }

    /// The folders of the profiles that cargo has built so far, such as `target/release`.
    pub fn profile_folders(&self) -> BTreeSet<PathBuf> {
        let list = std::fs::read_to_string(&self.list).unwrap_or_default();
        let outputs = BTreeSet::from_iter(list.lines().map(|line| normalize(Path::new(line))));
        let is_profile = |folder: &&Path| folder.is_absolute() && folder.join(".cargo-lock").exists();
        outputs.iter().filter_map(|output| output.ancestors().find(is_profile)).map(Path::to_owned).collect()
    }
}

impl Drop for CargoObserver {
    fn drop(&mut self) {
        // Most runs make no list.
        let _ = std::fs::remove_file(&self.list);
    }
}
