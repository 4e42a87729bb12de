//! Which compiler a program is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};

use crate::fingerprint::key;
use crate::system::files::{name_of, real, start_of};
use crate::system::process::{Log, Process};
use crate::system::stamp::{Stamp, file_digest};

/// These only add folders of headers, so they count through the preprocessed text.
const HEADER_VARIABLES: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH"];

/// These change an object without showing on the command line.
const CODE_VARIABLES: [&str; 6] = [
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "MACOSX_DEPLOYMENT_TARGET",
    "SDKROOT",
    "DEVELOPER_DIR",
    "NVCC_CCBIN",
];

/// A GCC, a Clang or an nvcc.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub path: PathBuf,
    /// As CMake calls it: `GNU`, `Clang` or `NVIDIA`.
    pub id: String,
    pub version: String,
    /// A digest of all that it says of itself, and of the programs that it runs.
    pub key: String,
    /// The same, for the same installation on any machine.
    #[serde(default)]
    pub portable_key: String,
    /// Whether it knows `-ffile-prefix-map`.
    pub maps_paths: bool,
    /// The folder of the headers that come with GCC, such as `immintrin.h`.
    #[serde(default)]
    pub own_headers: Option<PathBuf>,
}

impl Identity {
    /// It is asked in the build's own environment, since a wrapper may choose a compiler or add options by a variable.
    pub fn of(program: &Path, variables: &BTreeMap<String, String>) -> Option<Self> {
        let compiler = Questioned { program, variables };
        let verbose = "-v -E -P -x c /dev/null";
        let mapping = compiler.ask(&format!("{verbose} -ffile-prefix-map=/a=/b"));
        let maps_paths = mapping.is_some();
        let said = mapping.or_else(|| compiler.ask(verbose)).or_else(|| compiler.ask("--version"))?;
        let (id, version) = id_and_version(&said)?;
        let (key, portable_key) = compiler.keys(&said, id == "GNU");
        let own_headers = if id == "GNU" { compiler.own_headers() } else { None };
        Some(Self {
            path: program.to_owned(),
            id: id.to_owned(),
            version,
            key,
            portable_key,
            maps_paths,
            own_headers,
        })
    }
}

/// A compiler, with the environment in which it is asked about itself.
struct Questioned<'a> {
    program: &'a Path,
    variables: &'a BTreeMap<String, String>,
}

impl Questioned<'_> {
    /// All that it prints. `None` if it fails.
    fn ask(&self, arguments: &str) -> Option<String> {
        let mut process =
            Process::new(self.program).args(arguments.split(' ')).envs(self.variables).env("LC_ALL", "C");
        for name in HEADER_VARIABLES {
            process = process.env_remove(name);
        }
        let process = process.env_remove("LIBRARY_PATH").current_dir("/");
        let mut said = String::new();
        process.watch(&Log::without_file(&()), |line| said += &format!("{line}\n")).ok()?;
        Some(said)
    }

    /// A digest of what it has `said` with `-v`, of the programs that it runs, and of the variables that change code.
    /// The second is the portable one.
    fn keys(&self, said: &str, is_gcc: bool) -> (String, String) {
        let mut programs = self.stages(said, is_gcc);
        // A wrapper script may be in the project, and each cell has a new copy of that. So its content counts.
        let script_digest =
            if start_of(self.program).starts_with("#!") { file_digest(self.program).ok() } else { None };
        if script_digest.is_none() {
            programs.push(self.program.to_owned());
        }
        let script = script_digest.map(|digest| (digest, self.ask("--version")));
        let stamps = Vec::from_iter(programs.iter().map(|program| Stamp::of(program)));
        // One compiler has many names, such as `cc` and `x86_64-linux-gnu-gcc`. What a name changes shows in the rest of
        // its answer, except that `clang++` takes a `.c` file for C++.
        let nameless = regex!(r"(?m)^COLLECT_GCC=.*$").replace(said, "");
        let is_for_cxx = name_of(self.program).contains("++");
        let rest = key(&(nameless, is_for_cxx, script, CODE_VARIABLES.map(|name| self.variables.get(name))));
        (key(&(&rest, stamps)), key(&(&rest, portable_stamps(&programs))))
    }

    /// The programs that its driver runs: the compilers proper, and GCC's assembler.
    fn stages(&self, said: &str, is_gcc: bool) -> Vec<PathBuf> {
        let run = regex!(r#"(?m)^ "?(/.*?/(?:cc1|clang[\w.-]*))"? "#).captures_iter(said);
        let mut programs = Vec::from_iter(run.map(|found| PathBuf::from(&found[1])));
        if let Some(cc1) = programs.first() {
            programs.push(cc1.with_file_name("cc1plus"));
        }
        if is_gcc
            && let Some(name) = self.ask("-print-prog-name=as")
            && let Ok(assembler) = which::which_in(name.trim(), self.variables.get("PATH"), "/")
        {
            programs.push(assembler);
        }
        programs
    }

    /// The folder of GCC's own headers. In line markers GCC may shorten its name, by resolving `..` and links.
    fn own_headers(&self) -> Option<PathBuf> {
        let folder = PathBuf::from(self.ask("-print-file-name=include")?.trim());
        let spellings = [real(&folder).ok(), Some(folder)].into_iter().flatten();
        spellings.filter(|path| path.is_absolute()).min_by_key(|path| path.as_os_str().len())
    }
}

/// The programs' sizes and modification times. Packages keep those, and ccache knows a compiler by them too.
pub fn portable_stamps(programs: &[PathBuf]) -> Vec<Option<(u64, i64)>> {
    programs.iter().map(|program| Stamp::of(program).map(|stamp| (stamp.size, stamp.modified))).collect()
}

/// CMake's name for the compiler that has `said` this, and its version.
fn id_and_version(said: &str) -> Option<(&'static str, String)> {
    let banner =
        regex!(r"(?m)^(gcc|(?:\w+ )?clang|Cuda compilation tools, release [\d.]+,) (?:version |V)([\d.]+)");
    let found = banner.captures(said)?;
    let id = match &found[1] {
        "gcc" => "GNU",
        name if name.starts_with("Cuda") => "NVIDIA",
        _ => "Clang",
    };
    Some((id, found[2].to_owned()))
}
