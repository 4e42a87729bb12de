//! The small scripts through which a build reaches the launcher. Their folder comes first on its PATH.
//!
//! They are not links to whlfactory, since a compiler cache above them would take whlfactory for the compiler, and
//! miss a change of the real one.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use regex::regex;

use crate::error::Result;
use crate::system::files::{children, empty_folder, name_of};
use crate::system::variables::Variables;
use crate::toolchain::compilers::TRUSTED_LAUNCHERS;

/// The first argument of whlfactory as a launcher. Then come the socket, the shims' folder and the command.
pub const FLAG: &str = "--as-launcher";
/// Set for all that the launcher runs, so that a shim passes such a command straight on.
pub(super) const INSIDE: &str = "WHLFACTORY_INSIDE_LAUNCHER";
/// The user's launcher, which runs the compiles that really happen.
pub(super) const BENEATH: &str = "WHLFACTORY_BENEATH_LAUNCHER";

/// The shim that takes a compiler as its first argument, as ccache does.
const GENERAL: &str = "whlfactory-launcher";

/// A folder of shims.
pub struct Shims {
    folder: PathBuf,
    /// How each script starts the launcher.
    start: String,
}

impl Shims {
    /// Makes the general shim, for a build whose commands we write ourselves.
    pub fn new(folder: &Path, socket: &Path) -> Result<Self> {
        empty_folder(folder)?;
        let start =
            format!("{} {FLAG} {} {}", quote(&std::env::current_exe()?), quote(socket), quote(folder));
        let shims = Self { folder: folder.to_owned(), start };
        shims.write(&shims.general(), "", &format!("exec {} \"$@\"", shims.start))?;
        Ok(shims)
    }

    /// Also makes shims for the compilers and launchers that `variables` lead to, and changes these to lead to the shims.
    pub fn install(
        folder: &Path,
        socket: &Path,
        beneath: Option<&Path>,
        variables: &mut Variables,
    ) -> Result<Self> {
        let shims = Self::new(folder, socket)?;
        shims.write(&shims.general(), "", &format!("{}\nexec {} \"$@\"", shims.passing_on(), shims.start))?;
        let compiler =
            regex!(r"^(?:[\w.]+-){0,4}(?:cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(?:-[\d.]+)?(?:-posix)?$");
        let path = variables.folders("PATH");
        for program in path.iter().flat_map(|folder| children(folder)) {
            let name = name_of(&program);
            let is_wanted = is_known_launcher(&program) || compiler.is_match(&name);
            let shim = folder.join(name);
            if is_wanted && !shim.exists() && which::which(&program).is_ok() {
                shims.add(&shim, &program)?;
            }
        }
        for name in ["CC", "CXX"] {
            if let Some(command) = variables.non_blank(name) {
                let redirected = shims.redirect(name, command, variables)?;
                variables.extend([(name, redirected)]);
            }
        }
        for name in ["C", "CXX", "CUDA"].map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER")) {
            let launcher = match variables.non_blank(&name) {
                Some(own) => shims.redirect(&name, own, variables)?,
                None => GENERAL.to_owned(),
            };
            variables.extend([(name, launcher)]);
        }
        if let Ok(path) = std::env::join_paths([&shims.folder].into_iter().chain(&path)) {
            variables.extend([("PATH", path)]);
        }
        if let Some(program) = beneath {
            variables.extend([(BENEATH, program)]);
        }
        Ok(shims)
    }

    /// The shim that goes in front of any command.
    pub fn general(&self) -> PathBuf {
        self.folder.join(GENERAL)
    }

    /// Writes `shim`, which stands for a compiler or for a user's launcher.
    pub fn add(&self, shim: &Path, program: &Path) -> Result<()> {
        let real = quote(program);
        let start = &self.start;
        let body = if is_known_launcher(program) {
            format!(
                "case $1 in -*|'') exec {real} \"$@\";; esac\nexport {BENEATH}={real}\n{}\nexec {start} \"$@\"",
                self.passing_on()
            )
        } else {
            format!("exec {start} {real} \"$@\"")
        };
        self.write(shim, &real, &body)
    }

    /// Shell code that runs the script's arguments if they start with another shim.
    fn passing_on(&self) -> String {
        format!("case $(command -v \"$1\") in {}/*) exec \"$@\";; esac", quote(&self.folder))
    }

    fn write(&self, shim: &Path, real: &str, body: &str) -> Result<()> {
        fs_err::write(shim, format!("#!/bin/sh\n[ -z \"${INSIDE}\" ] || exec {real} \"$@\"\n{body}\n"))?;
        Ok(fs_err::set_permissions(shim, PermissionsExt::from_mode(0o755))?)
    }

    /// The command in the variable `name`, with a shim as its program. That is a bare name, since builds split the
    /// variable at spaces.
    fn redirect(&self, name: &str, command: &str, variables: &Variables) -> Result<String> {
        let find = |program: &str| which::which_in(program, variables.get("PATH"), ".").ok();
        let command = command.trim();
        // The whole command may be one path with spaces in it.
        let program_end = match command.find(' ') {
            Some(space) if find(command).is_none() => space,
            _ => command.len(),
        };
        let (first, rest) = command.split_at(program_end);
        // What is unknown and has no option after it may be a launcher, and then the compiler is still to come.
        let is_launcher = name.ends_with("LAUNCHER") || rest.trim_start().starts_with(|c: char| c != '-');
        let Some(program) = find(first).filter(|program| !is_launcher || is_known_launcher(program)) else {
            return Ok(command.to_owned());
        };
        let own = name_of(&program);
        let is_usual = find(&own).is_none_or(|usual| usual == program);
        let shim = if is_usual { own } else { format!("{}-{own}", name.to_lowercase()) }.replace(' ', "-");
        self.add(&self.folder.join(&shim), &program)?;
        Ok(shim + rest)
    }
}

/// Whether a program is one of the launchers that pass a compile on unchanged.
pub fn is_known_launcher(program: &Path) -> bool {
    TRUSTED_LAUNCHERS.contains(&&*name_of(program))
}

/// Whether it is one of those that only keep objects.
pub fn is_cache(launcher: &Path) -> bool {
    ["ccache", "sccache"].contains(&&*name_of(launcher))
}

pub(super) fn quote(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("a path has no NUL").into_owned()
}
