//! `--debug-symbols`.

use std::path::Path;

use crate::backend::pep517::with_setup_py;
use crate::harness::{CHECKED, Process, Project, members, scratch};

/// Checks that each binary of the wheel is stripped, and that its id leads to its debug information in the archive.
/// Returns the source files that the information names.
fn sources_in_archive(wheel: &Path) -> String {
    let folder = scratch();
    let archive = members(&wheel.with_extension("debug.zip"));
    let readelf = |option: &str, bytes: &[u8]| {
        fs_err::write(folder.path().join("binary"), bytes).unwrap();
        Process::new("readelf").args(["--wide", option]).arg(folder.path().join("binary")).output().unwrap()
    };
    let binaries = Vec::from_iter(members(wheel).into_values().filter(|bytes| bytes.starts_with(b"\x7fELF")));
    assert_eq!(binaries.len(), archive.len());
    let mut sources = String::new();
    for binary in binaries {
        let sections = readelf("--sections", &binary);
        assert!(!sections.contains(".debug") && !sections.contains(".symtab"), "{sections}");
        let notes = readelf("--notes", &binary);
        let (first, rest) = notes.split("Build ID: ").nth(1).unwrap().lines().next().unwrap().split_at(2);
        let information = &archive[&format!(".build-id/{first}/{rest}.debug")];
        assert!(binary.len() < information.len());
        sources += &readelf("--debug-dump=decodedline", information);
    }
    sources
}

mod needs_time {
    use super::*;

    #[test]
    fn a_patched_core_is_stripped_and_compiles_once_and_other_commands_pass_over_the_archives() {
        let project = Project::sample(CHECKED);
        // The core is not installed, so bundling takes it from the tree, renames it and patches it.
        project.replace("CMakeLists.txt", "install(TARGETS core _native", "install(TARGETS _native");
        project.cmake("target_link_options(_native PRIVATE -s -Wl,--build-id=none)");
        // With its macros, the information is more than a page, so the segments that patchelf adds have to move.
        project.cmake("target_compile_options(core PRIVATE -g3)");
        let arguments = "--python 3.11,3.12 --debug-symbols --resume";
        project.build("--python 3.11");
        let run = project.build(arguments).has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1]);
        assert_eq!(run.column("test"), ["passed", "passed"]);
        let sources = sources_in_archive(&run.wheels()[1]);
        assert!(sources.contains("first.c") && sources.contains("module.c"), "{sources}");
        project.run("verify dist").exits(0).has_no_warning();

        fs_err::remove_file(run.wheels()[1].with_extension("debug.zip")).unwrap();
        assert_eq!(project.build(arguments).column("status"), ["skipped", "built"]);
    }

    #[test]
    fn a_projects_own_backend_keeps_its_symbols_too() {
        let project = with_setup_py("extensions[0].extra_compile_args = ['-g0']", "");
        let run = project.write("whlfactory.yaml", "build: {debug-symbols: true}").build("--python 3.12");
        assert!(sources_in_archive(&run.has_no_warning().wheels()[0]).contains("second.c"));
    }
}

mod needs_pyo3 {
    use super::*;
    use crate::backend::cargo::module;

    #[test]
    fn a_crate_keeps_its_symbols_too() {
        let project = module("0.30");
        let run = project.build("--python 3.12 --debug-symbols");
        assert!(sources_in_archive(&run.wheels()[0]).contains("lib.rs"));
    }
}
