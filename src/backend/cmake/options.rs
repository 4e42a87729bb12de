//! The CMake backend's settings.

use std::path::PathBuf;

use serde::Serialize;

use super::defines::Defines;

/// What the project and the user ask of CMake for one cell.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// The folder of the top `CMakeLists.txt`.
    pub lists: PathBuf,
    pub build_type: String,
    pub defines: Defines,
    /// Whether CMake is told where the interpreter and its headers are.
    pub python_hints: bool,
    /// Whether `find_package` looks among the build requirements.
    pub search_site: bool,
    /// The minor version whose stable ABI the modules keep to.
    pub stable_abi: Option<u32>,
    /// The same, if it is `--abi3` that asks for it, so that the project may know nothing of it.
    pub forced_abi: Option<u32>,
    pub targets: Vec<String>,
    /// The targets whose steps the recipe says do not depend on the interpreter.
    pub same_for_all_pythons: Vec<String>,
    pub ninja_arguments: Vec<String>,
    /// The install prefix, as a path from the folder that holds `platlib`, `data` and the rest.
    pub install_dir: String,
    pub components: Vec<String>,
    pub install_targets: Vec<String>,
    pub strip: bool,
}
