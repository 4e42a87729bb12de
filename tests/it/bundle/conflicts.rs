//! Different libraries with one name, in one wheel and in two.

use std::fs;
use std::path::PathBuf;

use crate::harness::Process;
use crate::harness::bundling::{Bench, SITE, assert_says, link_or_copy, paths, source};
use crate::harness::judge;

const BOTH: &str = "import a.native, b.native; print(a.native.answer(), b.native.answer())";
const MID: &str = "int pick(void); int mid(void) { return pick(); }";

fn pick(bench: &Bench, folder: &str, value: u32, flags: &str) -> PathBuf {
    bench.shared(&format!("{folder}/libpick.so.1"), &format!("int pick(void) {{ return {value}; }}"), flags)
}

/// Stages a module that calls `function`, under a name of its own in the build folder.
fn module(bench: &Bench, package: &str, function: &str, flags: &str) -> PathBuf {
    let built = bench.module(package, &format!("int {function}(void);"), &format!("{function}()"), flags);
    let file = bench.root.join(format!("build/{package}.so"));
    fs::rename(built, &file).unwrap();
    bench.stage(&format!("{package}/native.abi3.so"), &file);
    file
}

/// The module `a` links `libpick` from the first folder, and `b` from the second.
fn pickers(folders: [&str; 2], flags: &str) -> Bench {
    let bench = Bench::new();
    for (package, folder, value) in [("a", folders[0], 1), ("b", folders[1], 2)] {
        pick(&bench, folder, value, flags);
        module(&bench, package, "pick", &format!("@/{folder}/libpick.so.1 -Wl,-rpath,@/{folder}"));
    }
    bench
}

fn warnings(bench: &Bench) -> String {
    bench.warnings.0.lock().unwrap().clone()
}

#[track_caller]
fn assert_each_gets_its_own(bench: &Bench, files: usize) {
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(paths(&contents).len(), files, "{:?}", paths(&contents));
    bench.install(&contents);
    assert_eq!((bench.python(BOTH).unwrap(), warnings(bench)), ("1 2".to_owned(), String::new()));
}

#[test]
fn each_module_gets_the_file_that_it_links() {
    for folders in [["opt/a", "opt/b"], ["build", "opt"]] {
        assert_each_gets_its_own(&pickers(folders, ""), 4);
    }
}

#[test]
fn the_projects_own_copy_serves_only_those_that_link_it() {
    for flags in ["", "-Wl,--build-id=none"] {
        let bench = pickers(["build", "opt"], flags);
        let stripped = bench.write("build/install/libpick.so.1", "");
        Process::new("strip")
            .arg(bench.root.join("build/libpick.so.1"))
            .arg("-o")
            .arg(&stripped)
            .output()
            .unwrap();
        bench.stage("a/lib/libpick.so.1", &stripped);
        assert_each_gets_its_own(&bench, 4);
    }
}

#[test]
fn a_module_that_the_install_renamed_is_traced_to_its_build() {
    let bench = pickers(["opt/a", "opt/b"], "");
    for package in ["a", "b"] {
        let built = fs::read(bench.root.join(format!("build/{package}.so"))).unwrap();
        let installed = bench.write(&format!("build/install/{package}/native.abi3.so"), built);
        Process::new(judge("patchelf")).arg("--remove-rpath").arg(&installed).output().unwrap();
        bench.stage(&format!("{package}/native.abi3.so"), &installed);
    }
    assert_each_gets_its_own(&bench, 4);
}

#[test]
fn equal_files_are_one_library_only_if_they_link_the_same() {
    for second in [2, 1] {
        let bench = Bench::new();
        pick(&bench, "opt/a", 1, "");
        pick(&bench, "opt/b", second, "");
        let mid = bench.shared("opt/a/libmid.so", MID, "@/opt/a/libpick.so.1 -Wl,-rpath,$ORIGIN");
        fs::copy(mid, bench.root.join("opt/b/libmid.so")).unwrap();
        for package in ["a", "b"] {
            module(&bench, package, "mid", &format!("@/opt/{package}/libmid.so -Wl,-rpath,@/opt/{package}"));
        }
        match second {
            2 => assert_each_gets_its_own(&bench, 6),
            _ => assert_eq!(bench.repair().unwrap().1.bundled.len(), 2),
        }
    }
}

#[test]
fn one_file_that_inherits_two_search_paths_is_refused() {
    let bench = Bench::new();
    pick(&bench, "opt/a", 1, "");
    pick(&bench, "opt/b", 2, "");
    bench.shared("opt/libmid.so", MID, "@/opt/a/libpick.so.1");
    for package in ["a", "b"] {
        let flags = format!("@/opt/libmid.so -Wl,--disable-new-dtags,-rpath,@/opt:@/opt/{package}");
        module(&bench, package, "mid", &flags);
    }
    assert_says(
        bench.repair().unwrap_err(),
        &["two different", "a/libpick.so.1", "b/libpick.so.1", "libmid.so"],
    );
}

#[test]
fn a_module_that_loads_both_gets_a_warning_until_one_is_chosen() {
    let mut bench = Bench::new();
    let chosen = pick(&bench, "opt/a", 1, "");
    pick(&bench, "opt/b", 2, "");
    bench.shared("opt/a/libmid.so", MID, "@/opt/b/libpick.so.1 -Wl,-rpath,@/opt/b");
    module(&bench, "a", "mid", "@/opt/a/libpick.so.1 @/opt/a/libmid.so -Wl,-rpath,@/opt/a");
    assert_eq!(bench.repair().unwrap().1.bundled.len(), 3);
    let warned = warnings(&bench);
    assert_says(&warned, &["a/native.abi3.so loads both"]);

    bench.settings.bundle = vec![chosen.display().to_string()];
    assert_eq!((bench.repair().unwrap().1.bundled.len(), warnings(&bench)), (2, warned));
}

#[test]
fn two_that_must_keep_their_name_are_refused_unless_the_project_ships_both() {
    let bench = pickers(["opt/a", "opt/b"], "");
    bench.stage_text("a/__init__.py", "import ctypes; ctypes.CDLL('libpick.so.1')");
    assert_says(bench.repair().unwrap_err(), &["two different", "opt/a", "opt/b", "needed by b/native"]);

    for package in ["a", "b"] {
        bench.stage(
            &format!("{package}/libpick.so.1"),
            &bench.root.join(format!("opt/{package}/libpick.so.1")),
        );
    }
    assert!(bench.repair().unwrap().1.bundled.is_empty());
    assert_says(warnings(&bench), &["two different", "a/libpick.so.1", "b/libpick.so.1"]);
}

#[test]
fn an_install_path_does_not_bring_an_older_copy_of_what_was_just_built() {
    let bench = Bench::new();
    pick(&bench, "opt", 1, "");
    pick(&bench, "build", 2, "");
    module(&bench, "a", "pick", "@/build/libpick.so.1 -Wl,-rpath,@/opt");
    bench.install(&bench.repair().unwrap().0);
    assert_eq!(bench.answer("a.native").0, 2);
    assert_says(warnings(&bench), &["gets another libpick.so.1", "opt/libpick.so.1"]);
}

#[test]
fn two_wheels_own_libraries_do_not_clash_at_any_depth() {
    let site = Bench::new();
    for (package, value) in [("a", 1), ("b", 2)] {
        let bench = Bench::new();
        pick(&bench, "build", value, "");
        // It has the same bytes in both.
        bench.shared("build/libmid.so", MID, "@/build/libpick.so.1 -Wl,-rpath,$ORIGIN");
        module(&bench, package, "mid", "@/build/libmid.so -Wl,-rpath,$ORIGIN");
        let (contents, _) = bench.repair().unwrap();
        let folder = site.root.join(if value == 1 { SITE } else { "other" });
        for path in paths(&contents).iter() {
            link_or_copy(source(&contents, path), &folder.join(path));
        }
    }
    assert_eq!(site.python(BOTH).unwrap(), "1 2");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_library_that_code_or_the_recipe_names_keeps_its_name() {
        let open = r#"((int (*)(void))dlsym(dlopen("libpick.so.1", RTLD_NOW), "pick"))()"#;
        for (call, python, bundle, is_kept) in [
            ("1", "", "", false),
            (open, "", "", true),
            ("1", "CDLL('libpick.so.1')", "", true),
            ("1", "# It's for libpick.so.1\nx = 1  # in my_demo.libs, isn't it", "", false),
            ("1", "# It's opened here.\nx = '#'; CDLL('libpick.so.1')", "", true),
            ("1", "C = '''\n#define LIBRARY \"libpick.so.1\"\n'''", "", true),
            ("1", "glob('libpick.so*')", "", true),
            ("1", "join(site, 'my_demo.libs', f'lib{name}.so.1')", "", true),
            ("1", "", "libpick.so.1", true),
        ] {
            let mut bench = Bench::new();
            bench.shared(
                "build/libpick.so.1",
                r#"const char *me = "libpick.so.1"; int pick(void) { return 1; }"#,
                "",
            );
            bench.module("a", "#include <dlfcn.h>", call, "@/build/libpick.so.1");
            bench.stage_text("a/opener.py", python);
            bench.settings.bundle = crate::harness::bundling::words(bundle);
            let (contents, _) = bench.repair().unwrap();
            assert_eq!(
                contents.get("my_demo.libs/libpick.so.1").is_some(),
                is_kept,
                "{call} {python} {bundle}"
            );
            bench.install(&contents);
            assert_eq!(bench.answer("a.native").0, 1);
        }
    }
}
