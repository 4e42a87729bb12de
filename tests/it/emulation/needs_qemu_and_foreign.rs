//! aarch64 and musl, with small projects.

use super::probing::{cmake_project, setuptools_project};
use super::with_pythons;
use crate::backend::pep517::with_setup_py_and_python_h;
use crate::harness::{Project, auditwheel_tag, file_names, member, payload, python, tool};
use crate::manylinux::{CPP_ANSWER, cpp_sample};

const MUSL: &str = "--platform musllinux_x86_64 --python 3.11";

#[test]
fn one_run_gives_tested_wheels_for_three_platforms_and_a_resumed_one_skips_them() {
    let project = setuptools_project(&[]);
    let pythons = [python("3.12").executable, tool("aarch64/3.12/bin/python3.12")];
    let arguments = format!(
        "--platform manylinux_x86_64,manylinux_aarch64,musllinux_x86_64 --python {},{},{}",
        pythons[0].display(),
        pythons[1].display(),
        tool("foreign/musl/bin/python3.11").display()
    );
    let run = project.build(&arguments).has_no_warning();
    assert_eq!(
        run.column("id"),
        ["manylinux_x86_64/3.12", "manylinux_aarch64/3.12", "musllinux_x86_64/3.11"]
    );
    let expected = [
        "sample-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
        "sample-1.0-cp312-cp312-manylinux_2_28_aarch64.whl",
        "sample-1.0-cp311-cp311-musllinux_1_2_x86_64.whl",
    ];
    assert_eq!(file_names(&run.wheels()), expected);
    assert_eq!(run.column("ran_test_command"), [true, true, true]);
    assert_eq!(auditwheel_tag(&run.wheels()[1]), "manylinux_2_17_aarch64");
    assert!(auditwheel_tag(&run.wheels()[2]).starts_with("musllinux_1_"));
    assert!(
        payload(&run.wheels()[2]).contains(&"sample/_native.cpython-311-x86_64-linux-musl.so".to_owned())
    );

    project.run("verify dist").exits(0);
    assert_eq!(project.build(&format!("{arguments} --resume")).column("status"), ["skipped"; 3]);
}

#[test]
fn cmake_runs_its_checks_and_generators_and_finds_nothing_of_this_machine() {
    let project = cmake_project(&["aarch64", "foreign/musl"]);
    let run = project.build("--platform manylinux_aarch64 --python 3.12").has_no_warning();
    assert_eq!(run.column("test"), ["passed"]);
    assert_eq!(project.build(MUSL).has_no_warning().column("test"), ["passed"]);
}

#[test]
fn musls_binaries_share_one_cpp_library() {
    let test = format!("import sample; assert sample.answer == {CPP_ANSWER:?}, sample.answer");
    let mut project =
        with_pythons(cpp_sample(""), &["foreign/musl"], "test: {command: 'python ${source}/check.py'}");
    // Clang's objects serve another checkout only if the tree is outside the project.
    project.cache_objects().set("WHLFACTORY_BUILD_DIR", "../build");
    let run = project.write("check.py", &test).build(MUSL);
    assert_eq!(run.column("test"), ["passed"]);
    assert!(run.column("bundled")[0].to_string().contains("libc++"));
    assert!(auditwheel_tag(&run.wheels()[0]).starts_with("musllinux_1_"));
}

#[test]
fn this_machines_headers_and_libraries_never_get_in() {
    let musl_project =
        |setup: &str| with_pythons(with_setup_py_and_python_h(setup, ""), &["foreign/musl"], "");
    let named = musl_project("extensions[0].include_dirs.append('/usr/include')");
    named.append("core/first.c", "#include <zlib.h>");
    named.run(MUSL).exits(1).says("'zlib.h' file not found");

    let by_path = musl_project("");
    by_path.append("core/first.c", "#include \"/usr/include/sysexits.h\"");
    by_path.run(MUSL).exits(1).says("has read headers of this machine").says("/usr/include/sysexits.h");

    let archive = musl_project("extensions[0].extra_objects.append('/usr/lib/x86_64-linux-gnu/libz.a')");
    archive.run(MUSL).exits(1).says("libz.a is a library of this machine");
    assert!(named.dist().is_empty() && by_path.dist().is_empty() && archive.dist().is_empty());
}

#[test]
fn a_command_whose_result_would_suit_only_one_of_several_platforms_is_refused() {
    let platforms = "--platform manylinux_x86_64,musllinux_x86_64 --python 3.11";
    let compile_once = "test -e first.o || cc -c core/first.c -o first.o";
    for (command, refusal) in [
        (compile_once, "`before-all` compiles code"),
        ("echo $AUDITWHEEL_PLAT > platform.txt", "leaves other files for musllinux_x86_64"),
    ] {
        let mut project = with_pythons(Project::sample(""), &["foreign/musl"], "");
        project
            .set("CIBW_BEFORE_ALL", command)
            .run(&format!("--cibuildwheel {platforms}"))
            .exits(2)
            .says(refusal);
    }
    let project =
        with_pythons(Project::sample(""), &["foreign/musl"], "prepare: ['cc -c core/first.c -o first.o']");
    project.run(platforms).exits(2).says("`prepare` compiles code").says("build.third-party");
}

#[test]
fn a_setup_py_beside_cmake_gives_each_platform_its_own_requirements() {
    let project = with_pythons(Project::sample(""), &["foreign/musl"], "build: {backend: cmake}");
    project.use_lean_binding().write("pyproject.toml", "").write(
        "setup.py",
        "import setuptools, sysconfig
own = ['of-musl'] if 'musl' in sysconfig.get_config_var('SOABI') else []
setuptools.setup(name='sample', version='1.0', install_requires=own)",
    );
    let run = project.build("--platform manylinux_x86_64,musllinux_x86_64 --python 3.11 --no-test");
    let requires = |wheel: usize| member(&run.wheels()[wheel], "METADATA").contains("Requires-Dist: of-musl");
    assert_eq!([requires(0), requires(1)], [false, true]);
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn qemu_and_the_compilers_are_fetched_into_a_cache_whose_path_has_a_space() {
    let mut project = setuptools_project(&["aarch64"]);
    let cache = project.home.path().join("cache");
    project.set("WHLFACTORY_CACHE_DIR", cache).hide_programs(&["qemu"], &tool("judges/bin"));
    let run = project.build("--platform manylinux_aarch64 --python 3.12").says("fetching Debian's qemu");
    assert_eq!(run.column("test"), ["passed"]);
}
