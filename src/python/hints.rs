//! What an environment's packages offer to CMake.

use std::path::PathBuf;

use super::{Environment, Installed};
use crate::error::Result;

/// The folders that installed packages want CMake to search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CMakeHints {
    pub numpy_include: Option<PathBuf>,
    /// For `CMAKE_PREFIX_PATH`.
    pub prefixes: Vec<PathBuf>,
    /// For `CMAKE_MODULE_PATH`.
    pub modules: Vec<PathBuf>,
    /// For `<name>_ROOT`. A namespace package gives its name once for each of its folders.
    pub roots: Vec<(String, PathBuf)>,
}

impl Environment {
    pub fn cmake_hints(&self) -> Result<CMakeHints> {
        let numpy = ["numpy/_core/include", "numpy/core/include"].map(|include| self.site.join(include));
        let mut hints =
            CMakeHints { numpy_include: numpy.into_iter().find(|path| path.is_dir()), ..Default::default() };
        if !self.mentions_cmake() {
            return Ok(hints);
        }
        let script = self.script("hints.py", include_str!("hints.py"))?.arg(&self.site);
        let said = script
            .output()
            .map_err(|error| error.context("cannot load the build requirements' CMake entry points"))?;
        let fields: Vec<&str> = said.split('\0').skip(1).collect();
        for hint in fields.chunks_exact(3) {
            let name = hint[1].to_owned();
            let folder = PathBuf::from(hint[2]);
            match hint[0] {
                "cmake.prefix" => hints.prefixes.push(folder),
                "cmake.module" => hints.modules.push(folder),
                _ => hints.roots.push((name, folder)),
            }
        }
        Ok(hints)
    }

    /// Most environments have no such entry point, and need not be started to say so.
    fn mentions_cmake(&self) -> bool {
        let lists =
            crate::system::files::children(&self.site).into_iter().map(|info| info.join("entry_points.txt"));
        lists.flat_map(std::fs::read_to_string).any(|list| list.contains("[cmake."))
    }
}
