//! Starts the real compiler, with the shims out of its way.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::identity::Identity;
use super::protocol::{Connection, Request};
use super::shims::{BENEATH, INSIDE, is_cache, is_known_launcher};
use crate::error::{Error, Result};
use crate::system::files::{name_of, start_of};
use crate::system::process::Foreground;

/// nvcc takes more options from these: before its own, and after them.
pub const NVCC_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// The program that a build has asked for.
pub struct Compiler {
    pub program: PathBuf,
    /// The user's launcher, with its own arguments.
    beneath: Vec<OsString>,
    path: OsString,
}

impl Compiler {
    pub fn new(program: &OsStr, beneath: &[OsString], shims: &Path) -> Result<Self> {
        // The shims go last, and not away: nvcc may be given one as its host compiler.
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            std::env::split_paths(&inherited).filter(|folder| folder != shims).chain([shims.to_owned()]);
        let path = std::env::join_paths(folders).unwrap_or(inherited);
        let program = which::which_in(program, Some(&path), std::env::current_dir()?)
            .map_err(|_| Error::step(format!("cannot find the compiler {}", program.display())))?;
        let beneath =
            if beneath.is_empty() { Vec::from_iter(std::env::var_os(BENEATH)) } else { beneath.to_vec() };
        Ok(Self { program, beneath, path })
    }

    /// Whether the user's launcher might change the command. The preprocessing does not go through it.
    pub fn is_under_script(&self) -> bool {
        self.beneath.iter().any(|word| !is_known_launcher(word.as_ref()))
    }

    /// The user's launcher, if all that it does is to keep objects.
    pub fn cache(&self) -> Option<&Path> {
        let [launcher] = &self.beneath[..] else { return None };
        // With this variable, ccache hands its misses to another launcher, such as distcc.
        let passes_on = std::env::var_os("CCACHE_PREFIX").is_some();
        let launcher = Path::new(launcher);
        (is_cache(launcher) && !passes_on).then_some(launcher)
    }

    pub fn is_script(&self) -> bool {
        start_of(&self.program).starts_with("#!")
    }

    /// Any program, in the compiler's environment.
    pub fn start(&self, program: impl AsRef<OsStr>) -> Foreground {
        Foreground::new(program).envs([("PATH", &*self.path), (INSIDE, OsStr::new("1"))])
    }

    /// The compiler, for a command line that has taken in nvcc's variables.
    pub fn alone(&self) -> Foreground {
        self.without_nvcc_variables(self.start(&self.program))
    }

    /// The same under the user's launcher.
    pub fn launched(&self) -> Foreground {
        self.without_nvcc_variables(self.as_given())
    }

    pub fn as_given(&self) -> Foreground {
        match self.beneath.split_first() {
            Some((launcher, arguments)) => self.start(launcher).args(arguments).args([&self.program]),
            None => self.start(&self.program),
        }
    }

    fn without_nvcc_variables(&self, process: Foreground) -> Foreground {
        let is_nvcc = name_of(&self.program).starts_with("nvcc");
        if is_nvcc { process.envs(NVCC_VARIABLES.map(|name| (name, ""))) } else { process }
    }

    /// `program` is this compiler, or its host compiler. The run asks each only once.
    pub fn identify(&self, program: &Path, server: &mut Connection) -> Result<Option<Identity>> {
        let text = |text: &OsStr| text.to_string_lossy().into_owned();
        let mut variables =
            BTreeMap::from_iter(std::env::vars_os().map(|(name, value)| (text(&name), text(&value))));
        variables.extend([("PATH".to_owned(), text(&self.path)), (INSIDE.to_owned(), "1".to_owned())]);
        Ok(server.ask(&Request::Identify(program.to_owned(), variables))?)
    }
}
