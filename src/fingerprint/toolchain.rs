//! Which toolchain built a tree. Ninja does not notice when a compiler is replaced, so a resume must.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::key;
use crate::error::Result;
use crate::system::files;
use crate::system::process::{Log, Process, check_interrupt};
use crate::system::stamp::Stamp;
use crate::system::variables::Variables;

/// The version of a tree's layout and records. A tree of another version is built again.
const VERSION: u32 = 5;

/// These change what a compiler does without showing on its command line.
const COMPILER_VARIABLES: [&str; 25] = [
    "SDKROOT",
    "DEVELOPER_DIR",
    "MACOSX_DEPLOYMENT_TARGET",
    "OBJC_INCLUDE_PATH",
    "CC",
    "CXX",
    "FC",
    "CUDACXX",
    "CUDAHOSTCXX",
    "HIPCXX",
    "CMAKE_TOOLCHAIN_FILE",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
    "CCC_OVERRIDE_OPTIONS",
];

/// The same for Microsoft's.
const WINDOWS_VARIABLES: [&str; 9] =
    ["INCLUDE", "EXTERNAL_INCLUDE", "LIB", "LIBPATH", "CL", "_CL_", "LINK", "_LINK_", "VCTOOLSVERSION"];

const FILE: &str = "toolchain.json";

/// The programs that a tree's objects were made with.
#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    /// A digest of what is known before a backend has chosen its compilers.
    key: String,
    compilers: BTreeMap<PathBuf, String>,
}

impl Toolchain {
    /// `tools` are programs besides the usual compilers and binutils. `setup` is all else that the tree is tied to.
    pub fn new(variables: &Variables, tools: &[&Path], setup: &impl Serialize) -> Self {
        let mut program_names = vec!["cc", "c++", "gcc", "g++", "as", "ld", "ar", "strip"];
        let mut variable_names = COMPILER_VARIABLES.to_vec();
        if cfg!(windows) {
            program_names.extend(["cl", "link", "lld-link", "rc"]);
            variable_names.extend(WINDOWS_VARIABLES);
        }
        for name in ["CC", "CXX"] {
            program_names.extend(variables.get(name).and_then(|command| command.split_whitespace().next()));
        }
        let on_path =
            program_names.iter().filter_map(|name| which::which_in(name, variables.get("PATH"), ".").ok());
        let programs = on_path.chain(tools.iter().map(PathBuf::from));
        let programs = Vec::from_iter(programs.map(|path| (Stamp::of(&path), files::slashed(path))));
        let values = Vec::from_iter(variable_names.iter().map(|name| variables.get(name)));
        Self { key: key(&(VERSION, programs, values, setup)), compilers: BTreeMap::new() }
    }

    /// `state` is the tree's folder for such records.
    pub fn load(state: &Path) -> Option<Self> {
        files::load(&state.join(FILE))
    }

    pub fn save(&self, state: &Path) -> Result<()> {
        files::save(&state.join(FILE), self)
    }

    pub fn is_same_as(&self, now: &Self) -> Result<bool> {
        let is_same = self.key == now.key && self.compilers.iter().all(|(path, was)| identify(path) == *was);
        // A compiler that was interrupted has not answered, and must not pass for a new one.
        check_interrupt()?;
        Ok(is_same)
    }

    /// Adds the compilers that a backend has chosen. A tree with no record stays so, and is never resumed.
    pub fn add_compilers<'a>(state: &Path, compilers: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let Some(mut toolchain) = Self::load(state) else { return Ok(()) };
        for path in compilers {
            toolchain.compilers.entry(path.clone()).or_insert_with(|| identify(path));
        }
        check_interrupt()?;
        toolchain.save(state)
    }
}

/// A wrapper can stay the same while the compiler behind it changes, so it is asked too.
fn identify(compiler: &Path) -> String {
    let version = Process::new(compiler).arg("--version").output().ok();
    key(&(Stamp::of(compiler), version, parts_of(compiler)))
}

/// The programs, plugins and settings that a driver like GCC's says it would use. Each can be replaced by itself.
fn parts_of(compiler: &Path) -> BTreeMap<String, Option<Stamp>> {
    let mut paths = Vec::new();
    let rehearsal = Process::new(compiler).args("-### -c -x c /dev/null -x c++ /dev/null".split(' '));
    // Other compilers refuse these options, and have no such parts.
    let _ = rehearsal.watch(&Log::without_file(&()), |line| {
        paths.extend(line.split([' ', '"', '=']).filter(|word| word.starts_with('/')).map(PathBuf::from));
    });
    // By now its temporary files are gone.
    paths.retain(|path| path.is_file());
    paths.iter().map(|path| (files::slashed(path), Stamp::of(path))).collect()
}
