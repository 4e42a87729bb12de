//! Which toolchain built a tree. Ninja does not notice when a compiler is replaced, so a resume must.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Flavour, Project};
use crate::backend::{BuildTools, Compiler, Tree};
use crate::error::Result;
use crate::system::files;
use crate::system::process::Process;
use crate::system::stamp::{Stamp, digest};

/// Of the trees. One of another version is built again.
const VERSION: u32 = 3;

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

#[derive(Serialize, Deserialize)]
pub struct Identity {
    toolchain: String,
    compilers: BTreeMap<PathBuf, String>,
}

impl Identity {
    pub fn new(toolchain: &str) -> Self {
        Self { toolchain: toolchain.to_owned(), compilers: BTreeMap::new() }
    }

    pub fn load(tree: &Tree) -> Option<Self> {
        files::load(&tree.state("toolchain"))
    }

    pub fn save(&self, tree: &Tree) -> Result<()> {
        files::save(&tree.state("toolchain"), self)
    }

    pub fn holds(&self, toolchain: &str) -> bool {
        self.toolchain == toolchain && self.compilers.iter().all(|(path, was)| fingerprint(path) == *was)
    }

    /// Adds the compilers that CMake has chosen. A tree with no identity stays so, and is never resumed.
    pub fn add_compilers<'a>(tree: &Tree, compilers: impl Iterator<Item = &'a Compiler>) -> Result<()> {
        let Some(mut identity) = Self::load(tree) else { return Ok(()) };
        for Compiler { path, .. } in compilers {
            identity.compilers.entry(path.clone()).or_insert_with(|| fingerprint(path));
        }
        identity.save(tree)
    }
}

/// What is known of the toolchain before CMake has chosen the compilers.
pub fn toolchain_digest(
    project: &Project,
    flavour: &Flavour,
    tools: Option<&BuildTools>,
    variables: &BTreeMap<String, String>,
) -> String {
    let named = ["CC", "CXX"].into_iter().filter_map(|name| variables.get(name)?.split_whitespace().next());
    let on_path = ["cc", "c++", "gcc", "g++", "as", "ld", "ar", "strip"]
        .into_iter()
        .chain(["cl", "link", "lld-link", "rc"].into_iter().filter(|_| cfg!(windows)))
        .chain(named)
        .filter_map(|name| which::which_in(name, variables.get("PATH"), ".").ok());
    let ours = tools.iter().flat_map(|tools| [tools.cmake.path.clone(), tools.ninja.path.clone()]);
    let programs: Vec<_> = on_path.chain(ours).map(|path| (Stamp::of(&path), path)).collect();
    let names = COMPILER_VARIABLES.iter().chain(WINDOWS_VARIABLES.iter().filter(|_| cfg!(windows)));
    let values: Vec<_> = names.map(|name| variables.get(*name)).collect();
    let toolkit = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit);
    digest(format!(
        "{VERSION} {:?} {:?} {programs:?} {values:?} {toolkit:?} {:?}",
        flavour.tree.root, project.source, flavour.cross
    ))
}

/// A wrapper can stay the same while the compiler behind it changes, so it is asked too.
fn fingerprint(compiler: &Path) -> String {
    digest(format!("{:?} {:?}", Stamp::of(compiler), Process::new(compiler).arg("--version").output().ok()))
}
