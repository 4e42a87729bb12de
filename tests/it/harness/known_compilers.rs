//! CMake identifies a compiler at each configure, which takes seconds for nvcc. Tests that are not about that step share
//! one real identification.

use std::process::Command;
use std::sync::LazyLock;

use super::files::{scratch, write};
use super::programs::printed;
use super::project::Project;
use super::tools::{judge, tool};

static C_AND_CXX: LazyLock<String> = LazyLock::new(|| C.clone() + &known_compiler("CXX"));
static C: LazyLock<String> = LazyLock::new(|| known_compiler("C"));

/// What CMake writes down of nvcc 12.
static NVCC: LazyLock<String> = LazyLock::new(|| {
    let nvcc = tool("cu12/bin/nvcc");
    let defines =
        [format!("-DCMAKE_CUDA_COMPILER={}", nvcc.display()), "-DCMAKE_CUDA_ARCHITECTURES=75".to_owned()];
    identify("CUDA", &defines)
});

impl Project {
    /// Writes a `CMakeLists.txt` whose `project` knows the usual C compiler.
    pub fn write_lists(&self, name: &str, text: &str) -> &Self {
        self.write(name, &before_project(&C, text))
    }

    /// The same with the usual C++ compiler too.
    pub fn write_lists_with_cxx(&self, name: &str, text: &str) -> &Self {
        self.write(name, &before_project(&C_AND_CXX, text))
    }

    /// Has CMake know `cc`, and compile C and C++ without optimising.
    pub fn know_cc(&mut self) -> &mut Self {
        self.include_before_project(&C)
    }

    /// The same with `c++`.
    pub fn know_cxx(&mut self) -> &mut Self {
        self.include_before_project(&C_AND_CXX)
    }

    /// The same with CUDA 12, which becomes the project's toolkit.
    pub fn know_cuda(&mut self) -> &mut Self {
        let nvcc = tool("cu12/bin/nvcc");
        // CMake reads this file if the tree has been configured before.
        let description = "${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION}/CMakeCUDACompiler.cmake";
        let code = format!(
            "{}
            if(CMAKE_CUDA_COMPILER STREQUAL [[{}]])
              set(CMAKE_PLATFORM_INFO_INITIALIZED 1 CACHE INTERNAL \"\")
              file(WRITE {description} [==[{}]==])
            endif()",
            *C_AND_CXX,
            nvcc.display(),
            *NVCC
        );
        self.set("CUDA_HOME", tool("cu12")).include_before_project(&code)
    }

    fn include_before_project(&mut self, code: &str) -> &mut Self {
        let file = self.home.path().join("known-compilers.cmake");
        let no_optimisation =
            ["C", "CXX"].map(|language| format!("set(CMAKE_{language}_FLAGS_RELEASE -DNDEBUG)\n"));
        write(&file, &(no_optimisation.concat() + code));
        let arguments = format!("'-DCMAKE_PROJECT_INCLUDE_BEFORE={}'", file.display());
        self.set("CMAKE_ARGS", arguments)
    }
}

fn before_project(code: &str, lists: &str) -> String {
    lists.replace("project(", &format!("{code}project("))
}

/// CMake code that sets what is known of this machine's compiler for C or CXX, unless the test has another compiler or
/// another CMake.
fn known_compiler(language: &str) -> String {
    let variable = if language == "C" { "CC" } else { "CXX" };
    let compiler = format!("CMAKE_{language}_COMPILER");
    let description = identify(language, &[]);
    // CMake is still to find the compiler and to load its rules.
    let is_left_to_cmake =
        |line: &str| line.starts_with(&format!("set({compiler} ")) || line.contains("_LOADED");
    let kept = Vec::from_iter(description.lines().filter(|line| !is_left_to_cmake(line))).join("\n");
    let is_usual = format!(r#""$ENV{{{variable}}}" MATCHES "^(noting-cc)?$""#);
    format!("if({is_usual} AND NOT {compiler} AND NOT CMAKE_TOOLCHAIN_FILE)\n{kept}\nendif()\n")
}

/// The file in which a real configure describes a language's compiler, for that release of CMake alone.
fn identify(language: &str, defines: &[String]) -> String {
    let folder = scratch();
    let lists = format!(
        r#"cmake_minimum_required(VERSION 3.18)
project(trial {language})
file(READ ${{CMAKE_PLATFORM_INFO_DIR}}/CMake{language}Compiler.cmake facts)
file(WRITE ${{CMAKE_SOURCE_DIR}}/facts "if(CMAKE_VERSION STREQUAL ${{CMAKE_VERSION}})
${{facts}}
set(CMAKE_EXECUTABLE_FORMAT ${{CMAKE_EXECUTABLE_FORMAT}} CACHE INTERNAL \"\")
endif()")"#
    );
    write(&folder.path().join("CMakeLists.txt"), &lists);
    let ninja = format!("-DCMAKE_MAKE_PROGRAM={}", judge("ninja").display());
    let mut cmake = Command::new(judge("cmake"));
    cmake.args(["-G", "Ninja", &ninja, "-S", ".", "-B", "build"]).args(defines);
    printed(cmake.env_remove("CC").env_remove("CXX").current_dir(folder.path()));
    fs_err::read_to_string(folder.path().join("facts")).unwrap()
}
