//! A variant of `tests/sample` that builds in less than half the time.
//!
//! It takes Python's folder and suffix from whlfactory's defines and not from FindPython, includes only Python's
//! smallest header, and does not link the C library. It suits this machine's CPythons with the GIL.

use super::project::Project;

impl Project {
    pub fn lean(recipe: &str) -> Self {
        let project = Self::sample(recipe);
        project.write_lists("CMakeLists.txt", include_str!("CMakeLists.txt")).use_lean_binding();
        project
    }

    /// With the guard and the check of `CHECKED`, for a test that is not about the wheel's own test.
    pub fn guarded() -> Self {
        Self::lean("guard: {core: [core/**]}\n").uninstalled()
    }

    /// For a test in which the C library's symbols or versions matter.
    pub fn link_c_library(&self) -> &Self {
        self.replace("CMakeLists.txt", " -nodefaultlibs", "")
    }

    pub fn use_lean_binding(&self) -> &Self {
        self.write("binding/module.c", include_str!("module.c"))
    }
}
