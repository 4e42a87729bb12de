//! This machine's compilers, each tried on a small program, and its C library.

use std::path::{Path, PathBuf};

use regex::regex;

use crate::error::{Error, Result};
use crate::system::process::Process;
use crate::system::variables::Variables;

/// Programs that stand in front of a compiler, and pass each compile on unchanged.
pub const TRUSTED_LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// A language, with all that it takes to try its compiler.
pub struct Language {
    pub name: &'static str,
    /// The first is that of `program`.
    pub extensions: &'static [&'static str],
    variable: &'static str,
    usual: &'static [&'static str],
    program: &'static str,
}

pub const LANGUAGES: [Language; 4] = [
    Language {
        name: "C",
        extensions: &["c", "pyx", "rs"],
        variable: "CC",
        usual: &["cc", "gcc", "clang", "cl"],
        program: "int main(void) { return 0; }\n",
    },
    Language {
        name: "C++",
        extensions: &["cpp", "cc", "cxx", "cu"],
        variable: "CXX",
        usual: &["c++", "g++", "clang++", "cl"],
        program: "#include <cstddef>\nint main() { delete new int; }\n",
    },
    Language {
        name: "Fortran",
        extensions: &["f90", "f", "f95", "f03"],
        variable: "FC",
        usual: &["gfortran", "flang", "ifx"],
        program: "end\n",
    },
    Language { name: "Rust", extensions: &["rs"], variable: "CARGO", usual: &["cargo"], program: "" },
];

/// A compiler that works.
pub struct Working {
    pub path: PathBuf,
    pub version: String,
}

impl Language {
    pub fn try_compiler(&self, variables: &Variables) -> Result<Working> {
        let Self { name, variable, usual, .. } = self;
        let find = |program: &str| which::which_in(program, variables.get("PATH"), ".").ok();
        let chosen = variables.text(variable);
        // It may be a path with spaces, or have a launcher before it and options after it.
        let words = match chosen.as_deref() {
            Some(whole) if find(whole).is_some() => vec![whole],
            Some(command) => command.split_whitespace().collect(),
            None => Vec::from_iter(usual.iter().copied().find(|program| find(program).is_some())),
        };
        let Some(path) = words.first().and_then(|program| find(program)) else {
            let why = match &chosen {
                Some(command) => format!("{variable} is {command}, which is no program"),
                None => format!("{} is not on PATH", usual[0]),
            };
            let error = Error::input(format!("there is no compiler for {name}")).detail(why);
            return Err(error.hint(format!("install one, or name it in {variable}")));
        };
        let scratch = tempfile::tempdir()?;
        let run =
            || Process::new(&path).args(&words[1..]).envs(variables.changed()).current_dir(scratch.path());
        let source = Path::new("trial").with_extension(self.extensions[0]);
        fs_err::write(scratch.path().join(&source), self.program)?;
        let trial = if self.program.is_empty() { run().arg("--version") } else { run().arg(source) };
        trial.output().map_err(|error| {
            let error = error.context(format!("the compiler for {name}, {}, does not work", path.display()));
            error.into_input().hint(format!("install it again, or name another in {variable}"))
        })?;
        let banner = run().arg("--version").output().unwrap_or_default();
        let version = regex!(r"\s(\d+(?:\.\d+)+)(?:\s|-\d+\s*\n|$)")
            .captures(&banner)
            .map_or("?".to_owned(), |found| found[1].to_owned());
        Ok(Working { path, version })
    }
}

/// Makes a build take the compilers in `folder`, which are called `gcc` and so on. Returns the user's settings that this
/// overrides.
pub fn use_plain_names(folder: &Path, variables: &mut Variables) -> Vec<String> {
    if let Ok(path) = std::env::join_paths([folder.to_owned()].into_iter().chain(variables.folders("PATH"))) {
        variables.extend([("PATH", path)]);
    }
    let mut overridden = Vec::new();
    for (name, programs) in [("CC", ["gcc", "cc"]), ("CXX", ["g++", "c++"]), ("FC", ["gfortran", "f95"])] {
        let own = variables.non_blank(name).map(str::to_owned);
        // PATH leads a plain name here, also after a launcher or before options.
        if !own.iter().flat_map(|command| command.split_whitespace()).any(|word| programs.contains(&word)) {
            overridden.extend(own.map(|command| format!("{name}={command}")));
            variables.extend([(name, programs[0])]);
        }
    }
    overridden
}

/// The version of this machine's glibc, if it has one.
pub fn glibc() -> Option<String> {
    let said = Process::new("/usr/bin/getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    Some(said.trim().strip_prefix("glibc ")?.to_owned())
}
