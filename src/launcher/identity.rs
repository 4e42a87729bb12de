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
    /// Of all that it says of itself, and of the programs that it runs.
    pub key: String,
    /// Whether it knows `-ffile-prefix-map`.
    pub maps_paths: bool,
    /// The folder of the headers that come with GCC, such as `immintrin.h`.
    #[serde(default)]
    pub own_headers: Option<PathBuf>,
}

impl Identity {
    /// It is asked in the build's own environment, since a wrapper may choose a compiler or add options by a variable.
    pub fn of(program: &Path, variables: &BTreeMap<String, String>) -> Option<Self> {
        let ask = |arguments: &str| {
            let process = Process::new(program).args(arguments.split(' ')).envs(variables).env("LC_ALL", "C");
            let process = HEADER_VARIABLES.iter().chain(&["LIBRARY_PATH"]).fold(process, Process::env_remove);
            let mut said = String::new();
            let outcome =
                process.current_dir("/").watch(&Log::without_file(&()), |line| said += &format!("{line}\n"));
            outcome.ok().map(|()| said)
        };
        let verbose = "-v -E -P -x c /dev/null";
        let mapping = ask(&format!("{verbose} -ffile-prefix-map=/a=/b"));
        let maps_paths = mapping.is_some();
        let said = mapping.or_else(|| ask(verbose)).or_else(|| ask("--version"))?;
        let found = regex!(
            r"(?m)^(gcc|(?:\w+ )?clang|Cuda compilation tools, release [\d.]+,) (?:version |V)([\d.]+)"
        )
        .captures(&said)?;
        let id = if found[1].starts_with("Cuda") {
            "NVIDIA"
        } else if &found[1] == "gcc" {
            "GNU"
        } else {
            "Clang"
        };

        let run = regex!(r#"(?m)^ "?(/.*?/(?:cc1|clang[\w.-]*))"? "#).captures_iter(&said);
        let mut programs = Vec::from_iter(run.map(|found| PathBuf::from(&found[1])));
        programs.extend(programs.first().map(|cc1| cc1.with_file_name("cc1plus")));
        let assembler = (id == "GNU").then(|| ask("-print-prog-name=as")).flatten();
        programs
            .extend(assembler.and_then(|name| which::which_in(name.trim(), variables.get("PATH"), "/").ok()));
        // A wrapper script may be in the project, and each cell has a new copy of that.
        let script = start_of(program).starts_with("#!").then(|| file_digest(program).ok()).flatten();
        programs.extend(script.is_none().then(|| program.to_owned()));
        let script = script.map(|digest| (digest, ask("--version")));
        let stamps = (Vec::from_iter(programs.iter().map(|program| Stamp::of(program))), script);
        // One compiler has many names, such as `cc` and `x86_64-linux-gnu-gcc`. What a name changes shows in the rest of
        // its answer, except that `clang++` takes a `.c` file for C++.
        let nameless = regex!(r"(?m)^COLLECT_GCC=.*$").replace(&said, "");
        let is_for_cxx = name_of(program).contains("++");
        let key = key(&(nameless, is_for_cxx, stamps, CODE_VARIABLES.map(|name| variables.get(name))));
        let mut own_headers = None;
        if id == "GNU" {
            let answer = ask("-print-file-name=include").map(|folder| PathBuf::from(folder.trim()));
            // In line markers GCC may shorten the folder's name, by resolving `..` and links.
            let spellings = answer.into_iter().flat_map(|it| [real(&it).ok(), Some(it)]).flatten();
            own_headers = spellings.filter(|it| it.is_absolute()).min_by_key(|it| it.as_os_str().len());
        }
        Some(Self {
            path: program.to_owned(),
            id: id.to_owned(),
            version: found[2].to_owned(),
            key,
            maps_paths,
            own_headers,
        })
    }
}
