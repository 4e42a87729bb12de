//! Runs the `$(command)` of an assignment with one build's interpreter as `python`.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::system::process::Process;
use crate::system::variables::Variables;

/// Where such commands run.
pub struct Shell<'a> {
    pub folder: &'a Path,
    pub python: &'a Path,
}

impl Shell<'_> {
    /// An interpreter's folder may have no `python`, or another version under that name. So scripts stand in for it.
    #[cfg(unix)]
    pub fn output(&self, command: &str, variables: &Variables) -> Result<String> {
        use std::os::unix::fs::PermissionsExt;

        let scripts = tempfile::tempdir()?;
        let python = self.python.to_string_lossy();
        let config = format!("{python}-config");
        let mut programs = vec![("python3", &*python), ("python", &*python)];
        if Path::new(&config).exists() {
            programs.insert(0, ("python3-config", &config));
        }
        for (name, program) in &programs {
            let script = scripts.path().join(name);
            let program = shlex::try_quote(program).unwrap_or_default();
            fs_err::write(&script, format!("#!/bin/sh\nexec {program} \"$@\"\n"))?;
            fs_err::set_permissions(&script, PermissionsExt::from_mode(0o755))?;
        }
        let mut said = self.output_with(scripts.path().to_owned(), command, variables)?;
        // `which python` must name a file that lasts.
        for (name, program) in programs {
            said = said.replace(&*scripts.path().join(name).to_string_lossy(), program);
        }
        Ok(said)
    }

    #[cfg(windows)]
    pub fn output(&self, command: &str, variables: &Variables) -> Result<String> {
        self.output_with(self.python.with_file_name(""), command, variables)
    }

    fn output_with(&self, first_on_path: PathBuf, command: &str, variables: &Variables) -> Result<String> {
        let path = std::env::join_paths([first_on_path].into_iter().chain(variables.folders("PATH")));
        let shell = Process::shell(command).envs(variables.changed()).envs(path.map(|path| ("PATH", path)));
        shell.current_dir(self.folder).output()
    }
}
