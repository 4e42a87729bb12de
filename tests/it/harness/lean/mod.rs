//! A variant of `tests/sample` that builds in less than half the time.
//!
//! It takes Python's folder and suffix from whlfactory's defines and not from FindPython, includes only Python's
//! smallest header, and shares CMake's identification of the compiler with the other tests. It suits this machine's
//! CPythons with the GIL.

use std::sync::LazyLock;

use super::known_compilers;
use super::project::Project;

static LISTS: LazyLock<String> =
    LazyLock::new(|| include_str!("CMakeLists.txt").replace("@KNOWN_COMPILER@", &known_compilers::C));

impl Project {
    pub fn lean(recipe: &str) -> Self {
        let project = Self::sample(recipe);
        project.write("CMakeLists.txt", &LISTS).use_lean_binding();
        project
    }

    /// With the guard and the check of `CHECKED`, for a test that is not about the wheel's own test.
    pub fn guarded() -> Self {
        Self::lean("guard: {core: [core/**]}\n").uninstalled()
    }

    pub fn use_lean_binding(&self) -> &Self {
        self.write("binding/module.c", include_str!("module.c"))
    }
}
