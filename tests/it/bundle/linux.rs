//! Bundling, with real compilers, patchelf and the system's dynamic linker.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use whlfactory::binary::{self, Library};
use whlfactory::bundle;
use whlfactory::contents::{Contents, DATA, Source};
use whlfactory::error::Kind;
use whlfactory::platform::Platform;

use crate::harness::Process;
use crate::harness::bundling::{Bench, SITE, assert_says, library, paths, source, words};
use crate::harness::judge;

const MODULE: &str = "demo/native.abi3.so";
const LEAF: &str = "int leaf(void) { return 40; }";
const CORE: &str = "int leaf(void); int core(void) { return leaf() + 2; }";
const MAIN: &str = "int core(void); int printf(const char *, ...);
    int main(int count, char **words) { printf(\"%d %s\", core(), words[count - 1]); }";

/// The module needs the project's libcore, which needs someone else's libleaf.
fn chain() -> Bench {
    let bench = Bench::new();
    bench.shared("opt/libleaf.so.1", LEAF, "");
    bench.shared("build/libcore.so.2", CORE, "@/opt/libleaf.so.1 -Wl,-rpath,@/opt");
    bench.module(
        "demo",
        "int core(void);",
        "core()",
        "@/build/libcore.so.2 -Wl,-rpath,@/build:$ORIGIN/../torch/lib",
    );
    bench
}

fn bytes(contents: &Contents) -> Vec<(&str, Vec<u8>)> {
    let read = |source: &Source| match source {
        Source::File(path) => fs::read(path).unwrap(),
        Source::Bytes(bytes) => bytes.clone(),
    };
    contents.iter().map(|(path, entry)| (path, read(&entry.source))).collect()
}

#[test]
fn a_binary_is_described() {
    let bench = chain();
    let core = Library::read(&bench.root.join("build/libcore.so.2")).unwrap().unwrap();
    assert_eq!(core.architecture, Platform::host().arch);
    assert_eq!(core.soname.as_deref(), Some("libcore.so.2"));
    assert_eq!(core.needed, ["libleaf.so.1", "libc.so.6"]);
    assert_eq!(core.search_paths, [bench.root.join("opt").to_str().unwrap()]);
    assert!(core.versions.iter().any(|it| it.library == "libc.so.6" && it.name.starts_with("GLIBC_2.")));
    assert_eq!(
        binary::exports(&bench.root.join("build/native.abi3.so"), &["Py"]).unwrap(),
        ["PyInit_native"]
    );
    for other in
        [bench.compile("gcc", "leaf.o", LEAF, "-c"), bench.write("empty", ""), bench.write("text", MAIN)]
    {
        assert_eq!(Library::read(&other).unwrap(), None);
    }
}

#[test]
fn bundled_libraries_get_hashed_names() {
    let bench = chain();
    let before = fs::read(bench.root.join("build/libcore.so.2")).unwrap();
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(fs::read(bench.root.join("build/libcore.so.2")).unwrap(), before);

    let digest = whlfactory::stamp::file_digest(&bench.root.join("opt/libleaf.so.1")).unwrap();
    let leaf = format!("libleaf-{}.so.1", &digest[..8]);
    let core = &outcome.bundled[0].path;
    assert!(core.starts_with("my_demo.libs/libcore-") && core.ends_with(".so.2"), "{core}");
    assert_eq!(paths(&contents), [MODULE, core, &format!("my_demo.libs/{leaf}")]);
    assert_eq!(library(&contents, &outcome.bundled[1].path).soname, Some(leaf));
    assert_eq!(library(&contents, MODULE).search_paths, ["$ORIGIN/../torch/lib", "$ORIGIN/../my_demo.libs"]);
    for (path, bytes) in bytes(&contents) {
        assert!(!String::from_utf8_lossy(&bytes).contains(bench.root.to_str().unwrap()), "{path}");
    }
    assert_eq!(bench.patchelf_fetches.get(), 1);
    assert!(bytes(&contents) == bytes(&bench.repair().unwrap().0), "another scratch folder, other bytes");

    bench.install(&contents);
    let (answer, loaded) = bench.answer("demo.native");
    assert!(answer == 42 && loaded == paths(&contents), "{answer} {loaded:?}");
}

#[test]
fn a_path_to_the_build_machine_is_removed() {
    let bench = Bench::new();
    bench.module("demo", "", "7", "-Wl,-rpath,/opt/private/lib:relative");
    let (contents, _) = bench.repair().unwrap();
    assert!(library(&contents, MODULE).search_paths.is_empty());
    assert!(!String::from_utf8_lossy(&bytes(&contents)[0].1).contains("/opt/private"));
    bench.install(&contents);
    assert_eq!(bench.answer("demo.native").0, 7);
}

#[test]
fn a_library_in_the_wheel_is_used_where_it_is_even_if_renamed() {
    let bench = chain();
    bench.stage("demo/deep/core.so", &bench.root.join("build/libcore.so.2"));
    bench.stage("other/libleaf.so.1", &bench.root.join("opt/libleaf.so.1"));
    let (contents, outcome) = bench.repair().unwrap();
    assert!(outcome.bundled.is_empty());
    bench.install(&contents);
    assert_eq!(
        bench.answer("demo.native"),
        (42, words("demo/deep/core.so demo/native.abi3.so other/libleaf.so.1"))
    );
}

#[test]
fn the_build_tree_remembers_the_paths_that_the_install_removed() {
    let bench = Bench::new();
    bench.shared("opt/libleaf.so.1", LEAF, "");
    let built = bench.module("demo", "int leaf(void);", "leaf()", "@/opt/libleaf.so.1 -Wl,-rpath,@/opt");
    let installed = bench.write("build/install/native.abi3.so", fs::read(built).unwrap());
    Process::new(judge("patchelf")).arg("--remove-rpath").arg(&installed).output().unwrap();
    bench.stage(MODULE, &installed);
    bench.install(&bench.repair().unwrap().0);
    assert_eq!(bench.answer("demo.native").0, 40);
}

#[test]
fn a_library_linked_by_its_path_is_bundled_once() {
    let bench = Bench::new();
    bench.compile("gcc", "opt/libleaf.so", LEAF, "-shared");
    symlink("libleaf.so", bench.root.join("opt/libalias.so")).unwrap();
    bench.shared("build/libcore.so", CORE, "-L@/opt -lalias -Wl,-rpath,@/opt");
    bench.module("demo", "int core(void);", "core()", "@/opt/libleaf.so @/build/libcore.so");
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(outcome.bundled.len(), 2);
    bench.install(&contents);
    assert_eq!(bench.answer("demo.native").0, 42);
}

#[test]
fn a_declared_library_can_be_opened_by_name() {
    let mut bench = Bench::new();
    bench.shared("opt/deps/libleaf.so.1", LEAF, "");
    bench.compile(
        "gcc",
        "opt/v1/libcore.so.2.1",
        CORE,
        "-shared -Wl,-soname,libcore.so.2 @/opt/deps/libleaf.so.1",
    );
    for link in ["opt/v1/libcore.so", "opt/v1/libcore.so.2"] {
        symlink("libcore.so.2.1", bench.root.join(link)).unwrap();
    }
    let call = r#"((int (*)(void))dlsym(dlopen("libcore.so.2", RTLD_NOW), "core"))()"#;
    bench.module("demo", "#include <dlfcn.h>", call, "");
    bench.settings.bundle =
        vec![format!("{}/opt/v*/libcore.so*", bench.root.display()), "libabsent.so".into()];
    bench.settings.search = vec![bench.root.join("opt/deps")];

    let known = bundle::survey(&bench.settings, &Platform::host());
    let files = ["opt/v1/libcore.so.2.1", "opt/deps/libleaf.so.1"].map(|path| bench.root.join(path));
    assert_eq!(
        *known[0].files.as_ref().unwrap(),
        files.map(|file| (file.clone(), file.metadata().unwrap().len()))
    );
    let absent = known[1].files.as_ref().unwrap_err();
    assert_eq!(absent.kind, Kind::Input);
    assert_says(absent, &["libabsent.so", "opt/deps"]);

    bench.settings.bundle.pop();
    bench.install(&bench.repair().unwrap().0);
    assert_eq!(bench.answer("demo.native").0, 42);
}

#[test]
fn a_missing_library_shows_who_needs_it_and_what_was_passed_over() {
    let mut bench = chain();
    let mut leaf = fs::read(bench.root.join("opt/libleaf.so.1")).unwrap();
    bench.write("opt/stubs/libleaf.so.1", &leaf);
    leaf[18] = 22; // e_machine: IBM Z
    bench.write("opt/libleaf.so.1", &leaf);
    bench.settings.search = vec![bench.root.join("opt/stubs"), bench.root.join("nowhere")];
    let error = bench.repair().unwrap_err();
    assert_says(
        &error,
        &["cannot find libleaf.so.1", "libcore.so.2", MODULE, "for s390x", "folder of stubs"],
    );
    assert_says(&error, &["/nowhere", "looked in /usr/", "`runtime.search`"]);

    bench.settings.external = words("libleaf.so");
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(outcome.outside, ["libleaf.so.1"]);
    assert!(outcome.platform_tag.as_ref().unwrap().starts_with("manylinux"));
    bench.install(&contents);
    let failure = bench.python("import demo.native").unwrap_err();
    assert_says(&failure, &["libleaf.so.1"]);
    assert!(!outcome.wants_driver(&failure));
}

#[test]
fn a_link_to_libpython_is_refused() {
    let bench = Bench::new();
    bench.shared("opt/libpython3.11.so.1.0", LEAF, "");
    bench.module("demo", "", "1", "@/opt/libpython3.11.so.1.0 -Wl,-rpath,@/opt");
    assert_says(bench.repair().unwrap_err(), &[MODULE, "libpython3.11.so.1.0", "Python::Module"]);
}

#[test]
fn a_script_that_needs_libraries_gets_a_launcher() {
    let bench = chain();
    let tool = bench.compile("gcc", "build/tool", MAIN, "@/build/libcore.so.2");
    bench.stage(&format!("{DATA}/scripts/it's \"a\" tööl"), &tool);
    let plain = bench.compile("gcc", "build/plain", "int main() {}", "-static");
    bench.stage(&format!("{DATA}/scripts/plain"), &plain);
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(source(&contents, &format!("{DATA}/scripts/plain")), plain);
    bench.install(&contents);
    let launcher = bench.root.join("env/bin/it's \"a\" tööl");
    assert!(fs::read(&launcher).unwrap().starts_with(b"#!python\n"));
    assert_eq!(bench.interpreter(&judge("python")).arg(launcher).arg("a b").output().unwrap(), "42 a b");
}

#[test]
fn a_launched_program_inherits_nothing_that_python_changed() {
    let bench = chain();
    let code = r#"
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            int ignored[] = {SIGPIPE, SIGXFSZ, SIGHUP};
            for (int at = 0; at < 3; at++) printf("%d ", signal(ignored[at], SIG_DFL) == SIG_IGN);
            printf("%s", getenv("LC_CTYPE") ? getenv("LC_CTYPE") : "unset");
        }"#;
    bench.stage(
        &format!("{DATA}/scripts/tool"),
        &bench.compile("gcc", "build/tool", code, "@/build/libcore.so.2"),
    );
    bench.install(&bench.repair().unwrap().0);
    let launch = || {
        let python = Process::new("nohup").arg(judge("python")).arg(bench.root.join("env/bin/tool"));
        python.env("PYTHONPATH", bench.root.join(SITE)).env_remove("LC_ALL").env_remove("LANG")
    };
    assert_eq!(launch().env_remove("LC_CTYPE").output().unwrap(), "0 0 1 unset");
    assert_eq!(launch().env("LC_CTYPE", "C").output().unwrap(), "0 0 1 C");
}

#[test]
fn libraries_go_where_a_program_in_the_prefix_can_reach_them() {
    let bench = chain();
    let tool = bench.compile("gcc", "build/tool", MAIN, "@/build/libcore.so.2");
    bench.stage(&format!("{DATA}/data/libexec/tool"), &tool);
    let (contents, _) = bench.repair().unwrap();

    bench.stage("demo/libcore.so.2", &bench.root.join("build/libcore.so.2"));
    assert_says(bench.repair().unwrap_err(), &["libexec/tool has no fixed way to demo/libcore.so.2"]);

    bench.install(&contents);
    assert_eq!(Process::new(bench.root.join("env/libexec/tool")).arg("x").output().unwrap(), "42 x");
    assert_eq!(bench.answer("demo.native").0, 42);
}

#[test]
fn foreign_and_damaged_binaries_are_data() {
    let bench = chain();
    let foreign = |name: &str| {
        let mut bytes = fs::read(bench.root.join("build").join(name)).unwrap();
        bytes[18] = 22;
        bytes
    };
    let (core, module) = (foreign("libcore.so.2"), foreign("native.abi3.so"));
    bench.staged.take();
    bench.stage_text("demo/firmware.so", &core);
    bench.stage_text("demo/truncated.so", &core[..200]);
    let (contents, outcome) = bench.repair().unwrap();
    assert!(bench.is_unchanged(&contents) && outcome.platform_tag.is_none());

    bench.stage_text(MODULE, module);
    assert_says(bench.repair().unwrap_err(), &[MODULE, "s390x"]);
}

#[test]
fn libraries_are_copied_beside_native_programs() {
    let bench = chain();
    let (contents, outcome) = bench.repair().unwrap();
    let tool = bench.compile(
        "gcc",
        "tests/tool",
        MAIN,
        "@/build/libcore.so.2 -Wl,--disable-new-dtags,-rpath,$ORIGIN",
    );
    let inode = |path: &str| bench.root.join(path).metadata().unwrap().ino();
    let original = inode("build/libcore.so.2");
    for folder in ["tests", "build"] {
        bundle::copy_beside(&outcome, &bench.root.join(folder)).unwrap();
    }
    assert_eq!(inode("build/libcore.so.2"), original);
    assert!(bytes(&contents) == bytes(&bench.repair().unwrap().0), "a copy was taken for the original");

    let unchanged = inode("tests/libcore.so.2");
    bench.shared("opt/libleaf.so.1", "int leaf(void) { return 50; }", "-g");
    bundle::copy_beside(&outcome, &bench.root.join("tests")).unwrap();
    assert_eq!(inode("tests/libcore.so.2"), unchanged);
    fs::remove_dir_all(bench.root.join("build")).unwrap();
    let run = Process::new(tool).arg("x").env("LD_LIBRARY_PATH", bench.root.join("tests"));
    fs::remove_dir_all(bench.root.join("opt")).unwrap();
    assert_eq!(run.output().unwrap(), "52 x");
}

#[test]
fn a_declared_library_opens_by_name_although_an_earlier_one_links_it() {
    let mut bench = Bench::new();
    bench.shared("opt/libleaf.so.1", LEAF, "");
    bench.shared("opt/libcore.so.2", CORE, "@/opt/libleaf.so.1");
    let call = r#"((int (*)(void))dlsym(dlopen("libleaf.so.1", RTLD_NOW), "leaf"))()"#;
    bench.module("demo", "#include <dlfcn.h>", call, "");
    bench.settings.bundle = words("libcore.so.2 libleaf.so.1");
    bench.settings.search = vec![bench.root.join("opt")];
    bench.install(&bench.repair().unwrap().0);
    assert_eq!(bench.answer("demo.native").0, 40);
}

#[test]
fn a_file_that_has_replaced_a_copy_is_left_alone() {
    let bench = chain();
    let (outcome, folder) = (bench.repair().unwrap().1, bench.root.join("tests"));
    bundle::copy_beside(&outcome, &folder).unwrap();
    let own = bench.write("tests/libleaf.so.1", "mine");
    bundle::copy_beside(&outcome, &folder).unwrap();
    assert_eq!(fs::read(own).unwrap(), b"mine");
}

mod needs_cxx {
    use super::*;

    #[test]
    fn libgomp_is_bundled_and_the_policys_libraries_are_not() {
        let bench = Bench::new();
        bench.module(
            "",
            "int omp_get_num_procs(void);",
            "omp_get_num_procs()",
            "-fopenmp -lstdc++ -l:libz.so.1 -lm",
        );
        let (contents, _) = bench.repair().unwrap();
        assert!(
            matches!(paths(&contents)[..], [gomp, "native.abi3.so"] if gomp.starts_with("my_demo.libs/libgomp-"))
        );
        bench.install(&contents);
        let (processors, loaded) = bench.answer("native");
        assert!(processors >= 1 && loaded == paths(&contents), "{loaded:?}");
    }

    #[test]
    fn a_wheel_that_is_already_right_is_left_alone() {
        let bench = Bench::new();
        let leaf = bench.shared("build/libleaf.so.1", LEAF, "-lstdc++");
        for name in ["libleaf.so", "libleaf.so.1", "libleaf.so.1.0"] {
            bench.stage(&format!("demo/lib/{name}"), &leaf);
        }
        bench.module("demo", "int leaf(void);", "leaf()", "@/build/libleaf.so.1 -Wl,-rpath,$ORIGIN/lib");
        let (contents, outcome) = bench.repair().unwrap();
        assert!(bench.is_unchanged(&contents));
        assert!(outcome.bundled.is_empty() && bench.patchelf_fetches.get() == 0);
    }
}

mod needs_qemu {
    use super::*;

    #[test]
    fn a_module_for_another_machine_is_refused_beside_a_library_for_this_one() {
        let bench = chain();
        let code = "void PyInit_m(void) {}";
        let module = bench.compile("aarch64-linux-gnu-gcc", "build/m.so", code, "-shared");
        bench.stage("demo/m.cpython-312-x86_64-linux-gnu.so", &module);
        assert_says(bench.repair().unwrap_err(), &["cannot be loaded", "aarch64"]);
    }
}
