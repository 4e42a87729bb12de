//! Visual Studio, of which only the folders and the script are imitated, and its generators' settings.

use std::path::PathBuf;

use super::{Host, host_tool};
use crate::harness::payload;
use crate::harness::wine::windows_path;

/// It notes each call. cmd splits `-vcvars_ver=14.29` in two.
const VCVARSALL: &str = r#"@echo off
echo %*>>"%~dp0calls"
set VCToolsVersion=14.38.33130
if not "%3"=="" set VCToolsVersion=%3
set VSCMD_ARG_TGT_ARCH=x64
if "%1"=="amd64_arm64" set VSCMD_ARG_TGT_ARCH=arm64
set "VCToolsInstallDir=%~dp0..\..\Tools\MSVC\%VCToolsVersion%"
set "INCLUDE=%VCToolsInstallDir%\include"
set "PATH=%VCToolsInstallDir%\bin\Hostx64\x64;LLVM;%PATH%"
"#;

/// Installs three toolsets, and returns the `VC` folder.
fn install_studio(host: &mut Host) -> PathBuf {
    for version in ["14.16.27023", "14.29.30133", "14.38.33130"] {
        host.install(&format!("Studio (x86)/VC/Tools/MSVC/{version}/bin/Hostx64/x64/cl.exe"), "");
    }
    host.install("Studio (x86)/VC/Tools/MSVC/14.38.33130/bin/Hostx64/arm64/cl.exe", "");
    let script = VCVARSALL.replace("LLVM", &windows_path(&host_tool("bridges/llvm")));
    host.install("Studio (x86)/VC/Auxiliary/Build/vcvarsall.bat", &script);
    let studio = host.project.home.path().join("Studio (x86)");
    // Wine's cmd would not print the accent in UTF-8.
    host.install("installer/answer", &windows_path(&studio));
    let vswhere = host.install("installer/vswhere.bat", "@\"%PYTHON%\" \"%~dp0print.py\" \"%~dp0answer\"\n");
    host.install(
        "installer/print.py",
        "import sys\nsys.stdout.buffer.write(open(sys.argv[1], 'rb').read())\n",
    );
    host.variables.push(("PYTHON", windows_path(&crate::harness::wine::windows_python("3.12"))));
    host.path.push(vswhere.parent().unwrap().to_owned());
    studio.join("VC")
}

/// The arguments of the script's calls since the last time of asking.
fn calls(studio: &std::path::Path) -> Vec<String> {
    let file = studio.join("Auxiliary/Build/calls");
    let calls = std::fs::read_to_string(&file).unwrap_or_default();
    fs_err::write(file, "").unwrap();
    calls.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn the_script_runs_once_for_the_toolset_that_is_asked_for() {
    let mut host = Host::bare("");
    host.run("plan --python 3.12").exits(2).says("there is no compiler for win_amd64");
    let studio = install_studio(&mut host);
    host.run("plan --python 3.9,3.12").exits(0);
    assert_eq!(calls(&studio), ["amd64"]);
    host.run("plan --python 3.12 --vcvars-ver 14.1").exits(0);
    assert_eq!(calls(&studio), ["amd64 -vcvars_ver=14.16.27023"]);
    host.run("plan --python 3.12 --vcvars-ver 14.44")
        .exits(2)
        .says("no Visual Studio has")
        .says("14.38.33130");

    // From Visual Studio 2026 on, v143 is not the script's default.
    let script = windows_path(&studio.join("Auxiliary/Build/vcvarsall.bat"));
    host.run(&format!("plan --python 3.12 --vcvars '{script}' --vcvars-ver v143")).exits(0);
    assert_eq!(calls(&studio), ["amd64 -vcvars_ver=14.38.33130"]);

    host.variables.push(("CMAKE_ARGS", r#"-G "Visual Studio 17 2022" -A x64 -T v142,host=x64"#.to_owned()));
    host.run("plan --python 3.12").exits(0).says("whlfactory always uses Ninja");
    assert_eq!(calls(&studio), ["amd64 -vcvars_ver=14.29.30133"]);
    host.run("plan --python 3.12 -D CMAKE_GENERATOR_PLATFORM=ARM64").exits(2).says("--platform win_arm64");
    host.variables.pop();

    let run = host.run("doctor --platform win_arm64").exits(0);
    assert!(run.stdout.contains("14.38.33130"), "{}", run.stdout);
    assert_eq!(calls(&studio), ["amd64_arm64"]);

    // A developer prompt serves as it is, unless it is for another architecture.
    host.path.push(studio.join("Tools/MSVC/14.38.33130/bin/Hostx64/x64"));
    for (arch, expected) in [("x64", &[][..]), ("x86", &["amd64"])] {
        host.variables.extend([("Include", "C:\\".to_owned()), ("VSCMD_ARG_TGT_ARCH", arch.to_owned())]);
        host.run("plan --python 3.12").exits(0);
        assert_eq!(calls(&studio), expected);
    }
}

#[test]
fn the_projects_own_backend_gets_the_toolset_that_is_asked_for() {
    let mut host = Host::bare("build: {backend: pep517, msvc: {vcvars-ver: '14.29'}}");
    install_studio(&mut host);
    let steps = "sys.exit('got ' + os.environ['VCToolsVersion'] + ' and ' + os.environ['DISTUTILS_USE_SDK'])";
    let scripted = crate::backend::pep517::scripted(steps);
    for file in ["pyproject.toml", "steps.py", "tools/backend.py"] {
        host.project.write(file, &scripted.read(file));
    }
    host.run("--python 3.12").exits(1).says("got 14.29.30133 and 1");
}

#[test]
fn a_script_that_fails_is_shown_whatever_its_exit_code() {
    let host = Host::with_mingw("");
    host.install("loud.bat", "@echo [ERROR] no such toolset\n@exit /b 1\n");
    host.run("plan --python 3.12 --vcvars ../loud.bat").exits(2).says("[ERROR] no such toolset");
    host.install("quiet.bat", "@echo all is well\n");
    host.run("plan --python 3.12 --vcvars ../quiet.bat").exits(2).says("has no cl.exe on PATH");
}

#[test]
fn nvcc_and_the_toolset_must_accept_each_other() {
    let mut host = Host::bare("flavours: {cuda: {gpu: {toolkit: cuda}}}");
    install_studio(&mut host);
    host.variables.push(("Cuda_Path", windows_path(&host_tool("tools"))));
    let run = host.run("plan --python 3.12").exits(0);
    assert!(run.stdout.contains("+cu13"), "{}", run.stdout);
    let tell = "import os, sys; sys.exit('flags: ' + os.environ['NVCC_PREPEND_FLAGS'])";
    host.project.write("tell.py", tell).append("whlfactory.yaml", "prepare: [python tell.py]");
    host.run("--python 3.12").exits(1).says("flags: --use-local-env");
    host.run("plan --python 3.12 --vcvars-ver v141").exits(2).says("does not accept").says("14.20 to");
    host.run("plan --python 3.12 --vcvars-ver v141 -D CMAKE_CUDA_FLAGS=-allow-unsupported-compiler").exits(0);
    let library = "Studio (x86)/VC/Tools/MSVC/14.38.33130/include/yvals_core.h";
    host.install(library, "_EMIT_STL_ERROR(STL1002, \"expected CUDA 99.1 or newer.\");");
    host.run("plan --python 3.12").exits(2).says("needs CUDA 99.1 or later");
}

/// There is no C library for clang-cl here, so the project needs none.
const FREESTANDING: &str = r#"
cmake_minimum_required(VERSION 3.18...4.0)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(sample LANGUAGES C)
set(CMAKE_C_STANDARD_LIBRARIES "")
add_link_options(/NODEFAULTLIB /NOENTRY /MANIFEST:NO)
include_directories(core SYSTEM ${Python_INCLUDE_DIR})
add_library(core STATIC core/first.c core/second.c core/alone.c)
@MODULE@
target_link_libraries(_native PRIVATE core)
install(TARGETS _native DESTINATION sample)
"#;

/// FindPython starts Python many times, which takes long under Wine.
const WITHOUT_FIND_PYTHON: &str = r#"add_library(_native MODULE binding/module.c)
set_target_properties(_native PROPERTIES SUFFIX .${SKBUILD_SOABI}.pyd)
target_link_libraries(_native PRIVATE ${PYTHON_LIBRARY})
string(REGEX MATCH "^cp3([0-9]+)" soabi_start "${SKBUILD_SOABI}")
set(Python_VERSION_MINOR ${CMAKE_MATCH_1})"#;

const MODULE: &str = r#"
#include <patchlevel.h>
#include "core.h"
__declspec(dllimport) void *PyModule_Create2(void *, int);
__declspec(dllimport) int PyModule_AddIntConstant(void *, const char *, long);
static void *definition[13] = {(void *)1, 0, 0, 0, 0, "_native"};
__declspec(dllexport) void *PyInit__native(void) {
    void *module = PyModule_Create2(definition, 1013);
    PyModule_AddIntConstant(module, "answer", first() + second());
    PyModule_AddIntConstant(module, "minor", PY_MINOR_VERSION);
    return module;
}
"#;

/// The sample, for clang-cl.
fn with_clang_cl(recipe: &str) -> Host {
    let folders = "build: {msvc: {tools: ../Studio (x86)/VC/Tools/MSVC/14.29.30133, sdk: ../Kits}}";
    let mut host = Host::bare(&format!("{folders}{}{recipe}", crate::harness::CHECKED));
    install_studio(&mut host);
    host.install("Kits/Include/10.0.22621.0/um/windows.h", "");
    host.path.push(host_tool("bridges/llvm"));
    host.variables.push(("CMAKE_GENERATOR_TOOLSET", "ClangCL".to_owned()));
    host.project
        .write("CMakeLists.txt", &FREESTANDING.replace("@MODULE@", WITHOUT_FIND_PYTHON))
        .write("binding/module.c", MODULE)
        .write("core/alone.c", "int x;");
    host
}

#[test]
fn users_of_a_precompiled_header_compile_once() {
    let host = with_clang_cl("");
    host.project.cmake("target_precompile_headers(core PRIVATE <core.h>)\ntarget_precompile_headers(_native PRIVATE <patchlevel.h>)");
    host.project.replace("binding/module.c", "#include <patchlevel.h>", "");
    let run = host.run("--python 3.9,3.12 -v").exits(0).has_no_warning();
    assert_eq!(run.column("compiled"), [6, 2]);
    assert!(!run.stderr.contains("changed during the build"), "{}", run.stderr);
}

#[test]
fn a_debug_build_of_the_stable_abi_links_the_ordinary_python_and_has_no_time_in_it() {
    let host = with_clang_cl("wheel: {py-api: cp39}");
    let project = &host.project;
    let stable = "find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
        python_add_library(_native MODULE USE_SABI 3.9 binding/module.c)";
    project.replace("CMakeLists.txt", WITHOUT_FIND_PYTHON, stable);
    // Stand-ins for the headers of the C library.
    for name in ["io.h", "basetsd.h", "stdio.h"] {
        project.write(&format!("core/{name}"), "");
    }
    project.append(
        "binding/module.c",
        "#include <pyconfig.h>\n#if defined(Py_DEBUG) || !defined(_DEBUG)\n#error\n#endif",
    );
    assert_eq!(host.run("--python 3.9 --mode debug").exits(0).column("test"), ["passed"]);
    project.replace("binding/module.c", " || !defined(_DEBUG)", "");
    let hash = || host.run("--python 3.9 --no-test").exits(0).column("sha256");
    assert_eq!(hash(), hash());
}

#[test]
fn the_guard_reads_a_build_with_msvcs_commands_and_header_lists() {
    let host = with_clang_cl("");
    let project = &host.project;
    project.cmake("file(WRITE ${SKBUILD_PLATLIB_DIR}/sample/include.txt \"$ENV{INCLUDE}\")");
    let run = host.run("--python 3.9,3.12").exits(0).has_no_warning();
    assert_eq!(run.column("compiled"), [4, 1]);
    assert_eq!(run.column("test"), ["passed", "passed"]);
    let wheel = project.root.join("dist/sample-1.0-cp312-cp312-win_amd64.whl");
    assert!(payload(&wheel).contains(&"sample/_native.cp312-win_amd64.pyd".to_owned()));
    assert!(crate::harness::member(&wheel, "include.txt").contains(r"Kits\Include\10.0.22621.0\um"));

    // Another toolset empties the tree.
    project.replace("whlfactory.yaml", "14.29.30133", "14.38.33130");
    project.cmake("target_compile_definitions(core PRIVATE TAG=${Python_VERSION_MINOR})");
    let run = host.run("--python 3.9,3.12 --resume --no-test").exits(3).says("the toolchain has changed");
    run.says("would recompile 3 core files").says("core/first.c").says("-DTAG=9 became -DTAG=12");
}
