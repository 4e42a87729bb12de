//! Wheels for Windows and aarch64, built here and run under Wine and qemu.

use std::path::Path;

use crate::harness::printed;
use crate::harness::wine::{windows_python, wine};
use crate::harness::{CHECKED, Project, payload, python, script, tool};

const WINDOWS: &str = "--platform win_amd64 --python";

fn search() -> String {
    format!("\npython-search: ['{}', '{}']\n", tool("windows").display(), tool("aarch64").display())
}

fn sample(recipe: &str) -> Project {
    let mut project = Project::sample(&format!("{recipe}{}", search()));
    project.use_wine();
    project
}

fn file_name(wheel: &Path) -> &str {
    wheel.file_name().unwrap().to_str().unwrap()
}

#[test]
fn the_demos_core_dll_compiles_once_and_its_wheels_pass_after_pip_installs_them_under_wine() {
    let mut project = Project::copy_of("recipes/demo");
    project.know_cxx().cache_objects().use_wine().append("whlfactory.yaml", &search());
    let run = project.build(&format!("{WINDOWS} 3.9,3.12 --cpu-only")).has_no_warning();
    assert_eq!(run.column("compiled"), [5, 1]);
    assert_eq!(run.column("test"), ["passed", "passed"]);
    for (wheel, (version, tag)) in run.wheels().iter().zip([("3.9", "cp39"), ("3.12", "cp312")]) {
        assert_eq!(file_name(wheel), format!("demo-1.0.0+cpu-{tag}-{tag}-win_amd64.whl"));
        let files = payload(wheel);
        for name in [&format!("_native.{tag}-win_amd64.pyd"), "libdemo_core.dll", "libstdc++-6-"] {
            assert!(files.iter().any(|file| file.contains(name)), "{name} is not in {files:?}");
        }
        let site = project.home.path().join(version);
        let python = || wine(windows_python(version));
        let install =
            "-m pip install --no-index --no-compile --disable-pip-version-check --target".split(' ');
        printed(python().args(install).arg(&site).arg(wheel).env("LC_ALL", "C.UTF-8"));
        let tests = ["-m", "unittest", "discover", "-s"];
        printed(
            python().args(tests).arg(project.root.join("tests")).current_dir(&site).env("LC_ALL", "C.UTF-8"),
        );
    }
    let again = project.build(&format!("{WINDOWS} 3.9,3.12 --cpu-only --resume"));
    assert_eq!(again.column("status"), ["skipped", "skipped"]);
    project
        .run(&format!("{WINDOWS} 3.12"))
        .exits(2)
        .says("must be compiled on that platform")
        .says("--cpu-only");
}

#[test]
fn an_aarch64_wheel_imports_under_qemu_beside_this_machines_tree() {
    let mut project = sample(CHECKED);
    // A compiler for this machine is passed over.
    project.set("CC", "gcc").replace("CMakeLists.txt", "3.18...4.0", "3.18...4.5");
    let run = project.build("--platform linux_aarch64 --python 3.12").has_no_warning();
    let wheel = &run.wheels()[0];
    assert_eq!(file_name(wheel), "sample-1.0-cp312-cp312-manylinux_2_17_aarch64.whl");
    assert!(payload(wheel).contains(&"sample/_native.cpython-312-aarch64-linux-gnu.so".to_owned()));
    assert_eq!(run.column("test"), ["passed"]);

    project.build("--python 3.12 --no-test");
    let resumed = project.build("--platform linux_aarch64 --python 3.12 --resume");
    assert_eq!(resumed.column("status"), ["skipped"], "{}", resumed.stderr);
    let arm = tool("aarch64/3.12/bin/python3.12");
    project
        .run(&format!("--python {}", arm.display()))
        .exits(2)
        .says("it needs --platform manylinux_aarch64");
}

#[test]
fn a_wheel_that_fails_under_the_emulator_is_not_delivered() {
    let project = sample("test: {command: 'python -c \"import sys; sys.exit(sys.platform)\"'}");
    project.run(&format!("{WINDOWS} 3.12")).exits(1).says("failed its test").says("\n  win32");
    assert!(project.dist().is_empty());
}

#[test]
fn without_wine_the_table_and_the_report_say_not_tested() {
    let mut project = sample(CHECKED);
    project.hide_programs(&["wine"], &tool("judges/bin"));
    let run = project.build(&format!("{WINDOWS} 3.12"));
    assert_eq!(run.column("test"), ["not tested"]);
    run.says("not tested, because wine is not on PATH").says("  not tested\n");
}

#[test]
fn a_toolchain_file_builds_one_stable_abi_wheel_for_two_windows_pythons() {
    let project = sample("wheel: {py-api: cp39}\nbuild: {toolchain-file: mingw.cmake}");
    project.run(&format!("{WINDOWS} 3.9")).exits(2).says("mingw.cmake does not exist");
    project.write(
        "mingw.cmake",
        "set(CMAKE_SYSTEM_NAME Windows)\nset(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)\n",
    );
    project.append("mingw.cmake", "set(CMAKE_C_FLAGS_INIT -DFROM_THE_FILE)");
    project.append("core/first.c", "#ifndef FROM_THE_FILE\n#error\n#endif");
    // Older headers take MinGW for a 32-bit compiler.
    project.append("binding/module.c", "_Static_assert(SIZEOF_VOID_P == sizeof(void *), \"\");");
    let run = project.build(&format!("{WINDOWS} 3.9,3.12")).has_no_warning();
    assert_eq!(file_name(&run.wheels()[0]), "sample-1.0-cp39-abi3-win_amd64.whl");
    assert!(payload(&run.wheels()[0]).contains(&"sample/_native.pyd".to_owned()));
    assert_eq!(run.column("tested_on"), [serde_json::json!(["3.9", "3.12"])]);
}

#[test]
fn build_requirements_answer_for_the_target_and_test_requirements_run_there() {
    let project = sample(
        "build: {requires: [numpy]}\ntest: {requires: [pytest], command: 'pytest -q ${source}/check.py'}",
    );
    project.write(
        "check.py",
        "import sample, sys\ndef test_here(): assert (sys.platform, sample.minor) == ('win32', 12)",
    );
    project.append(
        "binding/module.c",
        "#include <numpy/numpyconfig.h>\n_Static_assert(NPY_SIZEOF_LONG == sizeof(long), \"\");",
    );
    project.cmake(
        r#"target_include_directories(_native PRIVATE ${Python_NumPy_INCLUDE_DIR})
        execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_config_var('EXT_SUFFIX'), end='')"
          OUTPUT_VARIABLE suffix COMMAND_ERROR_IS_FATAL ANY)
        set_target_properties(_native PROPERTIES SUFFIX ${suffix})"#,
    );
    let run = project.build(&format!("{WINDOWS} 3.12"));
    assert!(payload(&run.wheels()[0]).contains(&"sample/_native.cp312-win_amd64.pyd".to_owned()));
    assert_eq!(run.column("test"), ["passed"]);
}

#[test]
fn what_cannot_be_cross_built_is_refused_before_anything_compiles() {
    let project = sample("");
    let native = python("3.12").executable;
    project.run(&format!("{WINDOWS} pypy3.9")).exits(2).says("cannot cross-build for pypy3.9");
    project.run(&format!("{WINDOWS} {}", native.display())).exits(2).says("is not a CPython for win_amd64");
    let mut bare = sample("");
    bare.set("PATH", native.parent().unwrap());
    bare.run(&format!("{WINDOWS} 3.12"))
        .exits(2)
        .says("no compiler for win_amd64")
        .says("g++-mingw-w64-x86-64-posix");
    assert!(!project.root.join("build").exists());
}

#[test]
fn uv_fetches_a_windows_python_from_a_mirror_and_the_oldest_cmake_builds_for_it() {
    let mut project = Project::sample("");
    let (home, installed) = (project.home.path().to_owned(), tool("windows/3.9"));
    let mut archive = tar::Builder::new(fs_err::File::create(home.join("python.tar")).unwrap());
    for name in ["include", "libs", "Lib/encodings"] {
        archive.append_dir_all(format!("python/{name}"), installed.join(name)).unwrap();
    }
    for name in ["python.exe", "python39.dll"] {
        archive.append_path_with_name(installed.join(name), format!("python/{name}")).unwrap();
    }
    archive.finish().unwrap();
    let list = serde_json::json!({"local": {
        "name": "cpython", "arch": {"family": "x86_64", "variant": null}, "os": "windows", "libc": "none",
        "major": 3, "minor": 9, "patch": 0, "prerelease": "", "variant": null, "sha256": null,
        "url": url::Url::from_file_path(home.join("python.tar")).unwrap().as_str(),
    }});
    fs_err::write(home.join("list.json"), list.to_string()).unwrap();
    project.set("UV_PYTHON_DOWNLOADS_JSON_URL", home.join("list.json")).set("MAMBA_EXE", "");
    project.hide_programs(&["micromamba", "cmake"], &tool("old/bin"));
    let run = project.build(&format!("{WINDOWS} 3.9 --no-test")).says("for win_amd64 with uv");
    assert!(payload(&run.wheels()[0]).contains(&"sample/_native.cp39-win_amd64.pyd".to_owned()));
}

#[test]
fn this_machines_cpp_compiler_never_stands_in_for_a_missing_cross_compiler() {
    let mut project = Project::lean(&search());
    project.hide_programs(&["aarch64-linux-gnu-g++"], &tool("judges/bin"));
    project.set("CXX", "g++").cmake("enable_language(CXX)");
    // CMake looks beyond PATH, and so still finds it here.
    let compilers = project.build("--platform linux_aarch64 --python 3.12").column("compilers");
    assert!(compilers[0]["CXX"].to_string().contains("aarch64-linux-gnu-g++"), "{compilers:?}");
}

mod needs_conda {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn a_free_threaded_windows_python_and_wines_prefix_are_set_up_on_demand() {
        let mut project = Project::sample(CHECKED);
        project.append("binding/module.c", "#ifndef Py_GIL_DISABLED\n#error\n#endif");
        project
            .run(&format!("{WINDOWS} 3.13t --offline"))
            .exits(2)
            .says("cannot find Python 3.13t both for win_amd64");
        // micromamba lists each environment in the home folder; its downloads are kept for the next run.
        let home = project.home.path().to_owned();
        project
            .set("HOME", home)
            .set("MAMBA_ROOT_PREFIX", tool("pythons").join(".mamba"))
            .set("WINEPREFIX", "");
        let run = project
            .build(&format!("{WINDOWS} 3.13t"))
            .says("fetching Python 3.13t for win_amd64")
            .says("setting up Wine");
        assert_eq!(file_name(&run.wheels()[0]), "sample-1.0-cp313-cp313t-win_amd64.whl");
        assert!(payload(&run.wheels()[0]).contains(&"sample/_native.cp313t-win_amd64.pyd".to_owned()));
        assert_eq!(run.column("test"), ["passed"]);
    }
}

mod needs_zig_and_conda {
    use super::*;

    #[test]
    #[ignore = "zig compiles MinGW's runtime first"]
    fn windows_on_arm_gets_its_own_compiler_python_and_tag() {
        let mut project = sample("");
        let (home, zig) = (project.home.path().to_owned(), tool("macos/bin/python"));
        // zig is the Clang and MinGW that llvm-mingw would be.
        let compiler = format!("exec '{}' -m ziglang cc -target aarch64-windows-gnu \"$@\"", zig.display());
        script(&home.join("bin/aarch64-w64-mingw32-gcc"), &compiler);
        project.prefer(&home.join("bin")).set("ZIG_GLOBAL_CACHE_DIR", tool("macos").join("cache"));
        let run =
            project.build("--platform win_arm64 --python 3.14").says("cannot run programs for win_arm64");
        assert_eq!(file_name(&run.wheels()[0]), "sample-1.0-cp314-cp314-win_arm64.whl");
        assert!(payload(&run.wheels()[0]).contains(&"sample/_native.cp314-win_arm64.pyd".to_owned()));
        assert_eq!(run.column("test"), ["not tested"]);
    }
}

#[test]
fn a_cell_that_compiles_nothing_still_finds_the_targets_c_library() {
    let project = sample("");
    project
        .write("src/sample/__init__.py", "")
        .append("pyproject.toml", "[tool.scikit-build]\nwheel.cmake = false\nwheel.platlib = true");
    assert_eq!(project.build("--platform linux_aarch64 --python 3.12").column("test"), ["passed"]);
}
