//! macOS wheels, from real Mach-O files that cannot be run here. delocate works on them with LLVM's tools.

use std::path::PathBuf;

use whlfactory::contents::DATA;
use whlfactory::error::Kind;
use whlfactory::platform::{Os, Platform};
use whlfactory::{bundle, importable};

use crate::harness::Process;
use crate::harness::bundling::{Bench, assert_says, library, paths, words};
use crate::harness::tool;

const MODULE: &str = "demo/native.cpython-312-darwin.so";
const CALLER: &str = "int core(void); long PyInit_native(void) { return core(); }";
const CORE: &str = "int core(void) { return 7; }";

/// `targets` are such as `aarch64-macos.11.0`; several make a fat file. In `flags`, `%` is the bench's folder.
fn compile(bench: &Bench, output: &str, targets: &str, code: &str, flags: &str) -> PathBuf {
    let flags =
        Vec::from_iter(words(flags).iter().map(|flag| flag.replace('%', bench.root.to_str().unwrap())));
    let slice = |target: &String| {
        let file = bench.root.join(target);
        let zig =
            Process::new(tool("macos/bin/python")).args(["-m", "ziglang", "cc", "-O1", "-target", target]);
        let zig =
            zig.env("ZIG_GLOBAL_CACHE_DIR", tool("macos").join("cache")).arg("-headerpad_max_install_names");
        zig.arg(bench.write("source.c", code)).args(&flags).arg("-o").arg(&file).output().unwrap();
        file
    };
    let (slices, output) = (Vec::from_iter(words(targets).iter().map(slice)), bench.write(output, ""));
    match &slices[..] {
        [thin] => std::fs::rename(thin, &output).unwrap(),
        _ => {
            _ = Process::new(tool("apple/lipo"))
                .args(slices)
                .args(["-create", "-output"])
                .arg(&output)
                .output()
                .unwrap()
        }
    }
    output
}

fn dylib(bench: &Bench, output: &str, targets: &str, code: &str, flags: &str) -> PathBuf {
    let name = output.rsplit('/').next().unwrap();
    compile(bench, output, targets, code, &format!("-shared -Wl,-install_name,@rpath/{name} {flags}"))
}

fn module(bench: &Bench, targets: &str, code: &str, flags: &str) {
    bench.stage(MODULE, &dylib(bench, "build/native.so", targets, code, flags));
}

#[test]
fn the_tag_follows_the_binaries_and_the_deployment_target() {
    let mut bench = Bench::for_target(Os::Macos, "universal2");
    let mut check = |targets: &str, cases: &[(&str, &str, &str)]| {
        module(&bench, targets, "void PyInit_native(void) {}", "");
        for (arch, demanded, expected) in cases {
            bench.platform.arch = arch.to_string();
            bench.settings.deployment_target = words(demanded).pop();
            match bench.repair() {
                Ok((_, outcome)) => assert_eq!(outcome.platform_tag.as_deref(), Some(*expected)),
                Err(error) => assert!(
                    !expected.starts_with("macosx") && error.to_string().contains(expected),
                    "{error}"
                ),
            }
        }
        std::mem::take(&mut *bench.warnings.0.lock().unwrap())
    };
    let fat = [
        ("universal2", "", "macosx_10_13_universal2"),
        ("universal2", "10.15.4", "macosx_10_15_universal2"),
        ("universal2", "10.9", "(x86_64) needs macOS 10.13"),
        ("x86_64", "10.16", "macosx_11_0_x86_64"),
        ("x86_64", "14", "macosx_14_0_x86_64"),
        ("aarch64", "", "macosx_11_0_arm64"),
        ("aarch64", "10.9", "macosx_11_0_arm64"),
        ("aarch64", "12.x", "not a version of macOS"),
    ];
    assert_eq!(check("x86_64-macos.10.13 aarch64-macos.11.0", &fat), "");
    let thin = [
        ("aarch64", "", "macosx_13_0_arm64"),
        ("aarch64", "13.0", "(arm64) needs macOS 13.3"),
        ("universal2", "", "native.cpython-312-darwin.so has no x86_64 code"),
        ("x86_64", "", "has no x86_64 code"),
    ];
    assert_says(check("aarch64-macos.13.3", &thin), &["any macOS 13", "needs macOS 13.3"]);
}

#[test]
fn references_inside_the_wheel_are_left_alone_and_other_files_are_data() {
    let (mut bench, target) = (Bench::for_target(Os::Macos, "aarch64"), "aarch64-macos.11.0");
    bench.stage(
        "demo/lib/libcore.dylib",
        &dylib(&bench, "build/libcore.dylib", "aarch64-macos.12.0", CORE, ""),
    );
    dylib(&bench, "opt/libtorch.2.dylib", target, "", "");
    module(
        &bench,
        target,
        CALLER,
        "%/build/libcore.dylib %/opt/libtorch.2.dylib -Wl,-rpath,@loader_path/lib",
    );
    bench.stage("demo/intel.dylib", &dylib(&bench, "build/intel.dylib", "x86_64-macos.14.0", CORE, ""));
    bench.stage_text("demo/A.class", b"\xCA\xFE\xBA\xBE\0\0\0\x34 and the constant pool");
    bench.settings.external = words("libtorch");
    let (contents, outcome) = bench.repair().unwrap();
    assert!(bench.is_unchanged(&contents) && bench.warnings.0.lock().unwrap().is_empty());
    assert_eq!(
        (outcome.platform_tag.unwrap(), outcome.outside),
        ("macosx_12_0_arm64".into(), words("libtorch.2.dylib"))
    );
    assert_eq!(importable(&contents, Os::Macos), ["demo.native"]);

    bench.platform = Platform::host();
    assert_eq!(bench.repair().unwrap().1.platform_tag, None);
    assert!(importable(&contents, Os::Linux).is_empty());
}

#[test]
fn delocate_bundles_what_lies_outside_and_its_result_is_checked() {
    let (mut bench, target) = (Bench::for_target(Os::Macos, "aarch64"), "aarch64-macos.11.0");
    let leaf =
        dylib(&bench, "opt/lib/libleaf.dylib", "aarch64-macos.13.0", "int leaf(void) { return 7; }", "");
    let code = "int leaf(void); int core(void) { return leaf(); }";
    bench.stage(
        "lib/libcore.dylib",
        &dylib(&bench, "build/libcore.dylib", target, code, "%/opt/lib/libleaf.dylib"),
    );
    module(&bench, target, CALLER, "%/build/libcore.dylib");
    assert_says(bench.repair().unwrap_err(), &["lib/libcore.dylib (arm64) needs @rpath/libleaf.dylib"]);

    bench.settings.search = vec![bench.root.join("opt")];
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(paths(&contents), [MODULE, "lib/libcore.dylib", "my_demo.dylibs/libleaf.dylib"]);
    assert_says(library(&contents, MODULE).needed.join(" "), &["@loader_path/../lib/libcore.dylib"]);
    assert!(matches!(&outcome.bundled[..], [only] if only.source == leaf));
    assert_eq!(outcome.platform_tag.as_deref(), Some("macosx_13_0_arm64"));
    bench.settings.deployment_target = Some("11.0".into());
    assert_says(bench.repair().unwrap_err(), &["my_demo.dylibs/libleaf.dylib (arm64) needs macOS 13.0"]);

    // The way from the installation's `bin` to site-packages depends on the Python.
    bench.settings.deployment_target = None;
    let tool = compile(
        &bench,
        "build/tool",
        target,
        "int core(void); int main() { return core(); }",
        "%/build/libcore.dylib",
    );
    bench.stage(&format!("{DATA}/scripts/tool"), &tool);
    assert_says(bench.repair().unwrap_err(), &["even after delocate", "scripts/tool (arm64) needs"]);
    bench.staged.borrow_mut().remove(&format!("{DATA}/scripts/tool"));
    dylib(&bench, "opt/lib/libleaf.dylib", "x86_64-macos.11.0", "int leaf(void) { return 7; }", "");
    assert_says(bench.repair().unwrap_err(), &["even after delocate", "libleaf.dylib"]);
}

#[test]
fn declared_libraries_ship_and_python_and_gpu_libraries_are_refused() {
    let (mut bench, target) = (Bench::for_target(Os::Macos, "x86_64"), "x86_64-macos.11.0");
    let plugin = dylib(&bench, "opt/lib/libplugin.dylib", target, CORE, "");
    (bench.settings.search, bench.settings.bundle) = (vec![bench.root.join("opt")], words("libplug*.dylib"));
    assert_eq!(paths(&bench.repair().unwrap().0), ["my_demo.dylibs/libplugin.dylib"]);
    assert_eq!(bundle::survey(&bench.settings, &bench.platform)[0].files.as_ref().unwrap()[0].0, plugin);

    dylib(&bench, "opt/libpython3.12.dylib", target, CORE, "");
    module(&bench, target, CALLER, "%/opt/libpython3.12.dylib");
    assert_says(bench.repair().unwrap_err(), &["is linked to libpython3.12.dylib"]);
    bench.settings.bundle = words("cudart");
    assert_eq!(bench.repair().unwrap_err().kind, Kind::Input);
}

#[test]
fn two_different_libraries_of_one_name_are_refused() {
    let (bench, target) = (Bench::for_target(Os::Macos, "aarch64"), "aarch64-macos.11.0");
    for (package, value) in [("a", "1"), ("b", "2")] {
        dylib(&bench, &format!("opt/{package}/libcore.dylib"), target, &CORE.replace('7', value), "");
        let flags = format!("%/opt/{package}/libcore.dylib -Wl,-rpath,%/opt/{package}");
        let module = dylib(&bench, &format!("build/{package}.so"), target, CALLER, &flags);
        bench.stage(&MODULE.replace("demo", package), &module);
    }
    assert_says(bench.repair().unwrap_err(), &["two different", "a/libcore.dylib", "b/libcore.dylib"]);
}

#[test]
fn search_paths_to_the_build_machine_go_unless_they_find_an_external_library() {
    let mut bench = Bench::for_target(Os::Macos, "aarch64");
    let target = "aarch64-macos.11.0";
    let core = dylib(&bench, "opt/libcore.dylib", target, CORE, "-Wl,-rpath,/opt/old");
    module(&bench, target, CALLER, "%/opt/libcore.dylib -Wl,-rpath,%/opt -Wl,-rpath,@loader_path");
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(library(&contents, MODULE).search_paths, ["@loader_path"]);
    assert!(library(&contents, "my_demo.dylibs/libcore.dylib").search_paths.is_empty());

    bench.settings.external = words("libcore");
    assert!(bench.is_unchanged(&bench.repair().unwrap().0));

    // With this copy in the wheel, delocate has nothing to bundle.
    bench.settings.external.clear();
    bench.stage("demo/libcore.dylib", &core);
    assert_eq!(library(&bench.repair().unwrap().0, MODULE).search_paths, ["@loader_path"]);
}
