//! What goes into a wheel, and what stays out.

use crate::harness::{Project, evaluate, member, named_pipe, payload};

const QUICK: &str = "--python 3.11 --no-test";
const MODULE: &str = "sample/_native.cpython-311-x86_64-linux-gnu.so";

#[test]
fn an_ignored_file_ships_only_if_it_is_listed() {
    let project =
        Project::lean("stage: [{from: src/sample/_listed.py, to: sample/}, {from: made, to: sample/made/}]");
    project.write(".gitignore", "*.so\n_version.py\n_listed.py\n/made\n");
    project.append("pyproject.toml", "[tool.scikit-build]\nsdist.include = ['src/sample/_version.py']");
    for name in ["_version.py", "_listed.py", "stale.so", "__pycache__/a.pyc"] {
        project.write(&format!("src/sample/{name}"), "");
    }
    project.write("made/header.h", "").write(&format!("src/{MODULE}"), "stale");
    let expected = [
        "sample/__init__.py",
        "sample/_listed.py",
        MODULE,
        "sample/_version.py",
        "sample/libcore.so",
        "sample/made/header.h",
    ];
    assert_eq!(payload(&project.build("--python 3.11").wheels()[0]), expected);
}

#[test]
fn a_wheel_without_what_was_built_is_refused() {
    let project = Project::lean("");
    project
        .replace("CMakeLists.txt", "install(", "#")
        .run(QUICK)
        .exits(1)
        .says("none of the libraries that were built");
}

#[test]
fn libraries_copied_into_a_package_are_not_its_own() {
    let project = Project::lean("runtime: {copy-to: [src/sample]}");
    project.append(
        "core/first.c",
        "int omp_get_max_threads(void);\nint n(void) { return omp_get_max_threads(); }",
    );
    let run =
        project.cmake("target_link_libraries(core PRIVATE gomp)").build("--python 3.11,3.12 -j 1 --no-test");
    assert!(project.root.join("src/sample/libgomp.so.1").exists());
    assert_eq!(payload(&run.wheels()[0]).len(), payload(&run.wheels()[1]).len());
}

mod needs_time {
    use super::*;

    #[test]
    fn rules_take_files_folders_globs_and_templates() {
        let project = Project::lean(
            r#"
wheel: {packages: [src/sample, tools/extra], exclude: ["*.tmp"]}
stage:
  - {from: core, to: sample/include}
  - {from: "assets/**/*.txt", to: sample/assets/}
  - {from: notes.md, to: sample/}
  - {from: tool, to: .data/scripts/}
  - {from: "${build}/_native.*.so", to: lite/_native.so}
  - {template: paths, to: sample/}
"#,
        );
        for name in [
            "tools/extra/__init__.py",
            "tools/extra/a.tmp",
            "assets/a.txt",
            "assets/deep/b.txt",
            "assets/c.bin",
            "notes.md",
        ] {
            project.write(name, "");
        }
        project.write("tool", "#!/usr/bin/env python3\nprint('tool')\n");
        let wheel = project.build("--python 3.12,3.11").wheels().remove(1);
        let expected = [
            "extra/__init__.py",
            "lite/_native.so",
            "sample-1.0.data/scripts/tool",
            "sample/__init__.py",
            MODULE,
            "sample/assets/a.txt",
            "sample/assets/deep/b.txt",
            "sample/include/core.h",
            "sample/include/first.c",
            "sample/include/second.c",
            "sample/libcore.so",
            "sample/notes.md",
            "sample/paths.py",
        ];
        assert_eq!(payload(&wheel), expected);
        assert!(member(&wheel, "scripts/tool").starts_with("#!python\n"));
        let code = "import lite._native as n, os, sample.paths as p; print(n.minor, n.answer, 'core.h' in os.listdir(p.get_include()))";
        fs_err::remove_dir_all(project.root.join("build")).unwrap();
        assert_eq!(evaluate(&wheel, "3.11", code), "11 42 True");
    }

    #[test]
    fn a_rule_that_matches_nothing_is_an_error_as_early_as_can_be() {
        for from in ["inclde", "'core/*.hpp'", "'${build}/libnone.so'"] {
            let project = Project::lean(&format!("stage: [{{from: {from}, to: sample/}}]"));
            project.run(QUICK).exits(2).says("stage rule 1").says("matches nothing");
            assert_eq!(project.objects(), 0);
        }
        Project::lean("stage: [{from: '${build}/*.dll', to: sample/}]")
            .run(QUICK)
            .exits(1)
            .says("matches nothing");
    }

    #[test]
    fn a_cells_files_are_safe_from_the_next_build() {
        let project = Project::lean(
            "stage: [{from: '${build}/which.txt', to: sample/}]\ntest: {command: 'timeout 300 head -c1 \"${source}/../pipe\"'}",
        );
        // No wheel is done until the last cell has overwritten both files, and has written a byte for each test.
        let _pipe = named_pipe(&project.home.path().join("pipe"));
        project.write("linked.sh", "test $1 != 12 || printf xxx >\"$(dirname \"$0\")/../pipe\"");
        project.cmake("add_custom_command(TARGET _native POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/linked.sh ${Python_VERSION_MINOR} VERBATIM)");
        project.cmake("file(WRITE ${CMAKE_BINARY_DIR}/which.txt ${Python_VERSION_MINOR})\nfile(WRITE ${CMAKE_SOURCE_DIR}/src/sample/here.txt ${Python_VERSION_MINOR})");
        for (wheel, minor) in
            project.build("--python 3.10,3.11,3.12 -j 4").wheels().iter().zip(["10", "11", "12"])
        {
            assert_eq!([member(wheel, "which.txt"), member(wheel, "here.txt")], [minor, minor]);
        }
    }

    #[test]
    fn only_this_cells_outputs_are_staged() {
        let project =
            Project::sample("wheel: {py-api: cp312}\nstage: [{from: '${build}/copies', to: copies/}]");
        project.cmake(
        "file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/copies)
         add_custom_command(TARGET _native POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:_native> copies VERBATIM)
         add_custom_command(TARGET core POST_BUILD COMMAND ${CMAKE_COMMAND} -E touch ${SKBUILD_PLATLIB_DIR}/linked.txt VERBATIM)",
    );
        let wheel = project.build("--python 3.10,3.12,3.11").wheels().remove(2);
        let copy = MODULE.replace("sample", "copies");
        assert_eq!(payload(&wheel), [&copy, "linked.txt", "sample/__init__.py", MODULE, "sample/libcore.so"]);
    }

    #[test]
    fn two_sources_for_one_path_are_both_named() {
        for (rule, complaint) in [
            ("{from: core/first.c, to: sample/__init__.py}", "src/sample/__init__.py (a Python package)"),
            ("{from: core/first.c, to: sample/LibCore.so}", "differ only in case"),
            ("{from: 'core/*.c', to: sample/one.c}", "gives 2 files the one name"),
        ] {
            Project::lean(&format!("stage: [{rule}]"))
                .run(QUICK)
                .exits(1)
                .says(complaint)
                .says("core/first.c");
        }
    }

    #[test]
    fn libraries_copied_beside_test_programs_change_no_later_wheel() {
        let project = Project::lean(
            "runtime: {copy-to: ['${build}']}\ntest: {command: 'test -e \"${build}/libgomp.so.1\"'}",
        );
        project.append(
            "core/first.c",
            "int omp_get_max_threads(void);\nint threads(void) { return omp_get_max_threads(); }",
        );
        project.cmake("target_link_libraries(core PRIVATE gomp)");
        let incremental = project.build("--python 3.12,3.11");
        assert!(
            payload(&incremental.wheels()[1]).iter().any(|name| name.starts_with("sample.libs/libgomp-"))
        );
        assert_eq!(incremental.column("sha256")[1], project.build("--python 3.11").column("sha256")[0]);
    }

    #[test]
    fn an_install_rule_may_give_a_module_its_suffix() {
        let project = Project::sample("");
        project.replace("CMakeLists.txt", "WITH_SOABI", "").replace(
            "CMakeLists.txt",
            "core _native DEST",
            "core DEST",
        );
        project.cmake(
            "install(FILES $<TARGET_FILE:_native> DESTINATION sample RENAME _native.${Python_SOABI}.so)",
        );
        let wheels = project.build("--python 3.11,3.12").wheels();
        assert!(payload(&wheels[1]).contains(&"sample/_native.cpython-312-x86_64-linux-gnu.so".to_owned()));
    }
}
