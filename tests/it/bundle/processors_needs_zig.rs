//! Every Linux processor and both C libraries, from real ELF files that need not run here. auditwheel is the judge.

use std::path::{Path, PathBuf};
use std::process::Command;

use whlfactory::binary::{Code, Library};
use whlfactory::platform::Platform;

use crate::harness::bundling::{Bench, assert_says, library, paths, source};
use crate::harness::forged::Forged;
use crate::harness::{Process, accepted, judge, tool};

/// Each processor, with its name in Clang's targets and module suffixes, how those end, and Alpine's name for it.
const PROCESSORS: [(&str, &str, &str, &str); 7] = [
    ("x86_64", "x86_64", "", "x86_64"),
    ("aarch64", "aarch64", "", "aarch64"),
    ("i686", "i386", "", "x86"),
    ("armv7l", "arm", "eabihf", "armv7"),
    ("ppc64le", "powerpc64le", "", "ppc64le"),
    ("s390x", "s390x", "", "s390x"),
    ("riscv64", "riscv64", "", "riscv64"),
];
const CORE: &str = "int getpid(void); int core(void) { return getpid(); }";
const CALLER: &str = "int core(void); long PyInit_native(void) { return core(); }";
const I686: &str = "i386-linux-musl";

fn zig(program: &str, folder: &Path) -> Process {
    let libraries = fs_err::read_dir(tool("macos/lib")).unwrap().next().unwrap().unwrap().path();
    Process::new(libraries.join("site-packages/ziglang/zig")).arg(program).current_dir(folder)
}

/// A shared library. `flags` are the linker's, with paths from the bench's folder.
fn link(bench: &Bench, target: &str, output: &str, code: &str, flags: &str) -> PathBuf {
    bench.write("a.c", code);
    let clang = zig("clang", &bench.root).args([
        "-target",
        target,
        "-w",
        "-O1",
        "-fPIC",
        "-fno-builtin",
        "-c",
        "a.c",
    ]);
    clang.output().unwrap();
    let file = bench.write(output, "");
    let soname = output.rsplit('/').next().unwrap();
    let linker = zig("ld.lld", &bench.root).args(["-shared", "a.o", "-soname", soname, "-o", output]);
    linker.args(flags.split_whitespace()).output().unwrap();
    file
}

/// Stands for the target's C library in a link, as zig's own stubs do. Returns its path.
fn libc(bench: &Bench, target: &str) -> &'static str {
    let code = "int getpid(void) { return 0; } void __time64(void) {} void __printf_chk(void) {}";
    if target.contains("musl") {
        link(bench, target, "stubs/libc.so", code, "");
        return "stubs/libc.so";
    }
    bench.write("versions", "GLIBC_2.34 { *; };");
    link(bench, target, "stubs/libc.so.6", code, "--version-script versions");
    "stubs/libc.so.6"
}

fn bench_for(platform: &str) -> Bench {
    let mut bench = Bench::new();
    bench.platform = Platform::named(platform).unwrap();
    bench.musl = bench.platform.is_musl();
    bench.settings.search = vec![bench.root.join("opt")];
    bench
}

#[test]
fn each_platform_bundles_and_gets_the_tag_that_auditwheel_and_verify_accept() {
    let folder = crate::harness::Project::empty();
    let mut tags = Vec::new();
    for (arch, name, abi, alpine) in PROCESSORS {
        for (kind, level, c_library) in [("manylinux", "2_34", "gnu"), ("musllinux", "1_2", "musl")] {
            let bench = bench_for(&format!("{kind}_{arch}"));
            let target = format!("{name}-linux-{c_library}{abi}");
            let libc = libc(&bench, &target);
            // Like the C++ library of the cross compilers, it has a symbol version of its own.
            bench.write("versions", "LIBCXX_1 { *; };");
            let core = format!("opt/lib/{target}/libc++.so.1");
            link(&bench, &target, &core, CORE, &format!("{libc} --version-script versions"));
            let module = format!("demo/native.cpython-312-{target}.so");
            bench
                .stage(&module, &link(&bench, &target, "build/native.so", CALLER, &format!("{core} {libc}")));

            let (contents, outcome) = bench.repair().unwrap();
            let tag = format!("{kind}_{level}_{arch}");
            assert_eq!(outcome.platform_tag.as_ref(), Some(&tag));
            let bundled = outcome.bundled[0].path.strip_prefix("my_demo.libs/").unwrap();
            let libc = if bench.musl { format!("libc.musl-{alpine}.so.1") } else { "libc.so.6".to_owned() };
            let patched = library(&contents, &module);
            assert_eq!(patched.needed, [bundled, &libc]);
            assert!(patched.versions.iter().any(|version| version.library == bundled));

            let mut wheel = Forged::new("demo-1.0", &format!("cp312-cp312-{tag}"));
            for path in paths(&contents) {
                wheel = wheel.with(path, fs_err::read(source(&contents, path)).unwrap());
            }
            wheel.write(&folder.root);
            tags.push(tag);
        }
    }
    let wheels = folder.build("verify . --for pypi").has_no_warning().wheels();
    let show = "import sys\nfrom auditwheel.main import main\n\
        for wheel in sys.argv[1:]: sys.argv = ['auditwheel', 'show', '--json', wheel]; main()";
    let judged =
        accepted(Command::new(judge("python")).args(["-c", show]).args(&wheels).current_dir(&folder.root));
    let reports = serde_json::Deserializer::from_str(&judged).into_iter::<serde_json::Value>();
    tags.sort();
    assert_eq!(Vec::from_iter(reports.map(|report| report.unwrap()["overall_tag"].clone())), tags);
}

#[test]
fn a_musl_wheel_takes_nothing_that_was_built_for_glibc() {
    let mut bench = bench_for("musllinux_x86_64");
    let target = "x86_64-linux-musl";
    let glibcs = bench.shared("opt/libcore.so", CORE, "");
    let flags = format!("opt/libcore.so {}", libc(&bench, target));
    bench.stage("demo/native.so", &link(&bench, target, "build/native.so", CALLER, &flags));
    assert_says(bench.repair().unwrap_err(), &["cannot find libcore.so", "it is for another C library"]);

    // On Alpine, only the interpreter tells of musl.
    bench.platform = Platform::host();
    assert_says(bench.repair().unwrap_err(), &["libcore.so is built for glibc"]);

    bench.platform = Platform::named("musllinux_x86_64").unwrap();
    bench.stage("demo/other.abi3.so", &bench.shared("build/other.so", "void PyInit_other(void) {}", ""));
    assert_says(bench.repair().unwrap_err(), &["demo/other.abi3.so cannot be loaded", "built for glibc"]);

    bench.staged.take();
    bench.stage("demo/libcore.so", &glibcs);
    assert_says(bench.repair().unwrap_err(), &["demo/libcore.so cannot be loaded", "built for glibc"]);
}

#[test]
fn a_module_for_another_processor_is_known_by_its_suffix() {
    for (platform, target) in
        [("manylinux_i686", "i386-linux-gnu"), ("manylinux_armv7l", "arm-linux-gnueabihf")]
    {
        let bench = bench_for(platform);
        bench.stage("demo/libown.so", &link(&bench, target, "build/libown.so", "", ""));
        let module = bench.shared("build/native.so", "void PyInit_native(void) {}", "");
        bench.stage(&format!("demo/native.cpython-312-{target}.so"), &module);
        assert_says(bench.repair().unwrap_err(), &["cannot be loaded", "built for x86_64"]);
    }
}

#[test]
fn a_near_relative_of_a_processor_is_not_taken_for_it() {
    let bench = Bench::new();
    for (target, name) in [
        ("arm-linux-gnueabi", "armel"),
        ("aarch64_be-linux-gnu", "machine 183"),
        ("powerpc64-linux-gnu", "ppc64"),
        ("x86_64-linux-gnux32", "machine 62"),
    ] {
        let file = link(&bench, target, "a.so", "", "");
        assert_eq!(Library::read(&file).unwrap().unwrap().architecture, name);
    }
}

#[test]
fn verify_holds_a_musl_wheel_to_its_own_release_and_suffix() {
    let bench = Bench::new();
    let libc = libc(&bench, I686);
    for (call, python, system, musl, code, said) in [
        ("getpid", "312", "musl", "1_1", 0, ""),
        ("__time64", "312", "musl", "1_2", 0, ""),
        ("__time64", "312", "musl", "1_1", 1, "needs __time64 of musl 1.2"),
        ("__printf_chk", "312", "musl", "1_2", 1, "needs __printf_chk of glibc"),
        ("getpid", "310", "gnu", "1_2", 0, ""),
        ("getpid", "310", "musl", "1_2", 0, "only Alpine's own CPython"),
        ("getpid", "311", "gnu", "1_2", 1, "should end in -i386-linux-musl.so"),
    ] {
        let module = link(&bench, I686, "native.so", &CALLER.replace("core", call), libc);
        let wheel = Forged::new("demo-1.0", &format!("cp{python}-cp{python}-musllinux_{musl}_i686"));
        let path = format!("demo/native.cpython-{python}-i386-linux-{system}.so");
        let run = wheel.with(&path, fs_err::read(module).unwrap()).verify("").exits(code);
        _ = if said.is_empty() { run.has_no_warning() } else { run.says(said) };
    }
}

#[test]
fn a_needless_executable_stack_is_cleared_with_32_bits_and_with_big_endian() {
    for (platform, target) in [("manylinux_i686", "i386-linux-gnu"), ("manylinux_s390x", "s390x-linux-gnu")] {
        let bench = bench_for(platform);
        let gccs = r#"__asm__(".ident \"GCC: (GNU) 14\"");"#;
        bench.stage("demo/clang.so", &link(&bench, target, "build/clang.so", "", "-z execstack"));
        bench.stage("demo/gcc.so", &link(&bench, target, "build/gcc.so", gccs, "-z execstack"));
        let (contents, _) = bench.repair().unwrap();
        assert!(library(&contents, "demo/gcc.so").has_executable_stack);
        assert!(!library(&contents, "demo/clang.so").has_executable_stack);
        let before = fs_err::read(bench.root.join("build/clang.so")).unwrap();
        let after = fs_err::read(source(&contents, "demo/clang.so")).unwrap();
        assert_eq!(before.iter().zip(&after).filter(|(old, new)| old != new).count(), 1);
    }
}

#[test]
fn the_constructors_of_a_32_bit_library_are_read() {
    // What GCC links for -mpc32.
    let code = r#"__attribute__((constructor, naked)) static void set_precision(void) {
        __asm__("fnstcw -2(%esp); andw $0xfcff, -2(%esp); fldcw -2(%esp); ret"); }"#;
    let bench = Bench::new();
    let options = Code::read(&link(&bench, I686, "a.so", code, "")).unwrap().float_options;
    assert_eq!(options, ["-mpc32, -mpc64 or -mpc80"]);
}

mod needs_qemu {
    use super::*;

    #[test]
    fn on_aarch64_only_a_nested_function_keeps_its_executable_stack() {
        let nested =
            "int call(int (*)(void)); int outer(int a) { int inner(void) { return a; } return call(inner); }";
        let bench = bench_for("manylinux_aarch64");
        for (name, code) in [("plain.so", CORE), ("nested.so", nested)] {
            bench
                .stage(name, &bench.compile("aarch64-linux-gnu-gcc", name, code, "-shared -Wl,-z,execstack"));
        }
        let (contents, _) = bench.repair().unwrap();
        assert!(library(&contents, "nested.so").has_executable_stack);
        assert!(!library(&contents, "plain.so").has_executable_stack);
    }
}
