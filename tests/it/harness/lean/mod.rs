//! A variant of `tests/sample` that builds in less than half the time.
//!
//! It takes Python's folder and suffix from whlfactory's defines and not from FindPython, includes only Python's
//! smallest header, and shares CMake's identification of the compiler with the other tests. It suits this machine's
//! CPythons with the GIL.

use std::sync::LazyLock;

use whlfactory::process::Process;

use super::files::{scratch, write};
use super::project::Project;
use super::tools::judge;

static LISTS: LazyLock<String> =
    LazyLock::new(|| include_str!("CMakeLists.txt").replace("@KNOWN_COMPILER@", &known_compiler()));

impl Project {
    pub fn lean(recipe: &str) -> Self {
        let project = Self::sample(recipe);
        project.write("CMakeLists.txt", &LISTS).use_lean_binding();
        project
    }

    pub fn use_lean_binding(&self) -> &Self {
        self.write("binding/module.c", include_str!("module.c"))
    }
}

/// CMake code that sets what a real configure has found out about `cc`, unless the test has another compiler or CMake.
fn known_compiler() -> String {
    let folder = scratch();
    let lists = r#"cmake_minimum_required(VERSION 3.18)
project(trial C)
file(READ ${CMAKE_PLATFORM_INFO_DIR}/CMakeCCompiler.cmake facts)
file(WRITE ${CMAKE_SOURCE_DIR}/facts "if(CMAKE_VERSION STREQUAL ${CMAKE_VERSION})
${facts}
set(CMAKE_EXECUTABLE_FORMAT ${CMAKE_EXECUTABLE_FORMAT} CACHE INTERNAL \"\")
endif()")"#;
    write(&folder.path().join("CMakeLists.txt"), lists);
    let ninja = format!("-DCMAKE_MAKE_PROGRAM={}", judge("ninja").display());
    let cmake = Process::new(judge("cmake")).args(["-G", "Ninja", &ninja, "-S", ".", "-B", "build"]);
    cmake.env_remove("CC").current_dir(folder.path()).output().unwrap();

    let facts = fs_err::read_to_string(folder.path().join("facts")).unwrap();
    // CMake is still to find the compiler and to load its rules.
    let is_left_to_cmake = |line: &str| line.starts_with("set(CMAKE_C_COMPILER ") || line.contains("_LOADED");
    let kept = Vec::from_iter(facts.lines().filter(|line| !is_left_to_cmake(line))).join("\n");
    format!(
        "if(\"$ENV{{CC}}\" MATCHES \"^(noting-cc)?$\" AND NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)\n{kept}\nendif()"
    )
}
