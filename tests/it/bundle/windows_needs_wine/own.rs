//! A project's own DLLs, its compiler's, Python's and the driver's.

use std::fs;

use whlfactory::binary::Library;
use whlfactory::contents::DATA;
use whlfactory::error::Error;
use whlfactory::platform::{Os, Platform};
use whlfactory::{bundle, importable};

use super::{GCC, GXX, PYTHONS, answer, bench, dll, failure, module, python};
use crate::harness::Process;
use crate::harness::bundling::{Bench, SITE, assert_says, paths, source, words};
use crate::harness::printed;
use crate::harness::tool;
use crate::harness::wine::wine;

const CPP: &str = r#"
#include <stdexcept>
#include <thread>
extern "C" int core() {
    int n = 0;
    std::thread([&] { try { throw std::runtime_error("7"); } catch (std::exception &e) { n = *e.what() - '0'; } }).join();
    return n;
}"#;
const CORE: &str = "int core(void);";
const MINGW: [&str; 3] = ["libgcc_s_seh-1.dll", "libstdc++-6.dll", "libwinpthread-1.dll"];

#[track_caller]
fn unhashed(path: &str) -> String {
    let hash = regex::regex!(r"-[0-9a-f]{8}\.dll$");
    assert!(hash.is_match(path) || !path.ends_with(".dll"), "{path}");
    hash.replace(path, ".dll").into_owned()
}

#[test]
fn a_dll_in_another_folder_and_the_cpp_runtime_load_on_old_and_new_pythons() {
    let mut bench = bench();
    let core = bench.compile(GXX, "build/Core.DLL", CPP, "-shared");
    module(&bench, "demo/deep", CORE, "core()", "@/build/Core.DLL");
    bench.stage("bin/core.dll", &core);
    bench.stage_text("demo/__init__.py", "'''Doc.'''\r\n");
    // Another program's older runtime must not be taken, although `search` comes first for all else.
    dll(&bench, "opt/bin/libstdc++-6.dll", "", "");
    bench.settings.search = vec![bench.root.join("opt")];
    bench.settings.platform_tag = Some("manylinux_2_28".into());
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(outcome.platform_tag.as_deref(), Some("win_amd64"));
    let bundled = Vec::from_iter(outcome.bundled.iter().map(|it| unhashed(&it.path)));
    assert_eq!(bundled, MINGW.map(|name| format!("my_demo.libs/{name}")));
    assert_eq!(importable(&contents, Os::Windows), ["demo.deep.native"]);
    assert_eq!(bench.patchelf_fetches.get(), 0);

    bundle::copy_beside(&outcome, &bench.root.join("tests")).unwrap();
    assert!(MINGW.iter().all(|name| bench.root.join("tests").join(name).is_file()));
    bench.install(&contents);
    for version in ["3.7", "3.9", "3.12"] {
        let code = "import os; path = os.environ['PATH']; import demo.deep.native as m; \
            print(m.answer(), path == os.environ['PATH'])";
        assert_eq!(printed(&mut python(&bench, version, code)), "7 True");
    }
}

#[test]
fn a_module_outside_any_package_gets_its_dlls_and_one_beside_them_needs_no_loader() {
    let bench = bench();
    let core = dll(&bench, "build/core.dll", "int core(void) { return 7; }", "");
    module(&bench, "", CORE, "core()", "@/build/core.dll");
    let (contents, _) = bench.repair().unwrap();
    let names = Vec::from_iter(paths(&contents).into_iter().map(unhashed));
    assert_eq!(names, ["my_demo.libs/core.dll", "native.pyd", "native/__init__.py"]);
    bench.stage("core.dll", &core);
    assert!(bench.is_unchanged(&bench.repair().unwrap().0));
    bench.install(&contents);
    assert_eq!(PYTHONS.map(|version| answer(&bench, version, "native")), [7, 7]);
}

#[test]
fn delayed_and_forwarded_dlls_ship_and_load() {
    let mut bench = bench();
    dll(&bench, "opt/lib/real.dll", "int real(void) { return 7; }", "");
    bench.write("front.def", "EXPORTS\ncore = real.real\n");
    dll(&bench, "build/front.dll", "", "@/front.def");
    for (name, symbol) in [("front", "core"), ("nvcuda", "cuInit")] {
        bench.write("import.def", format!("LIBRARY {name}.dll\nEXPORTS\n{symbol}\n"));
        let arguments = words(&format!("-m i386:x86-64 -d import.def -l {name}.lib"));
        Process::new("llvm-dlltool-15").args(arguments).current_dir(&bench.root).output().unwrap();
    }
    let declarations = "int core(void), cuInit(int); int gpu;";
    let imports = "@/front.lib @/nvcuda.lib -Wl,--delayload=front.dll,--delayload=nvcuda.dll -ldelayimp";
    let flags = format!("-L{} {imports}", bench.compiler_folders[0].display());
    let file = module(&bench, "demo", declarations, "gpu ? cuInit(0) : core()", &flags);
    assert_eq!(Library::read(&file).unwrap().unwrap().delayed, ["front.dll", "nvcuda.dll"]);
    // Not even a delayed DLL beside the module is found unaided.
    bench.stage("demo/front.dll", &bench.root.join("build/front.dll"));
    bench.stage_text("demo/__init__.py", "");
    assert_says(bench.repair().unwrap_err(), &["cannot find real.dll", "needed by demo/front.dll"]);

    bench.settings.search = vec![bench.root.join("opt")];
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!((outcome.outside, outcome.driver_dlls), (words("nvcuda.dll"), Vec::new()));
    bench.install(&contents);
    assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [7, 7]);
}

#[test]
fn the_driver_never_ships_and_its_absence_stops_only_what_needs_it() {
    let mut bench = bench();
    let driver = dll(&bench, "opt/nvcuda.dll", "int cuInit(int flags) { return 0; }", "");
    dll(&bench, "opt/gpu.dll", "int cuInit(int); int core(void) { return cuInit(0); }", "@/opt/nvcuda.dll");
    module(&bench, "demo", CORE, "core()", "@/opt/gpu.dll");
    bench.stage_text("demo/__init__.py", "");
    bench.settings.search = vec![bench.root.join("opt")];
    let (contents, outcome) = bench.repair().unwrap();
    assert!(matches!(&outcome.bundled[..], [only] if only.names == ["gpu.dll"]));
    bench.stage("demo/NVCUDA.dll", &driver);
    assert_says(bench.repair().unwrap_err(), &["must not ship", "GPU driver"]);

    bench.install(&contents);
    for version in PYTHONS {
        let said = failure(
            &bench,
            version,
            "import sys, demo; print('so far', file=sys.stderr); import demo.native",
        );
        assert!(said.starts_with("so far") && outcome.wants_driver(&Error::step(&said)), "{said}");
        assert!(!bundle::Outcome::default().wants_driver(&Error::step(said)));
    }
    assert!(!outcome.wants_driver(&Error::step(failure(&bench, "3.12", "import absent"))));
}

#[test]
fn another_packages_dll_may_be_loaded_after_the_loader_has_run() {
    let mut bench = bench();
    dll(&bench, "other/torch/c10.dll", "int c10(void) { return 7; }", "");
    dll(&bench, "build/core.dll", "int c10(void); int core(void) { return c10(); }", "@/other/torch/c10.dll");
    bench.write("other/torch/__init__.py", "import ctypes; ctypes.CDLL(__path__[0] + '\\\\c10.dll')");
    module(&bench, "demo", CORE, "core()", "@/build/core.dll");
    bench.stage_text("demo/__init__.py", "import torch");
    bench.settings.external = words("libc10");
    bench.install(&bench.repair().unwrap().0);
    assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [7, 7]);
}

#[test]
fn a_program_gets_its_dlls_beside_it() {
    let mut bench = bench();
    let conda = tool("windows/3.12");
    let core = dll(&bench, "build/core.dll", "int core(void) { return 7; }", "");
    let code = "#include <stdio.h>\nint core(void); void *__current_exception(void);\n\
        int main() { __current_exception(); printf(\"%d\", core()); }";
    let flags = format!("@/build/core.dll {}/vcruntime140.dll", conda.display());
    bench.stage(&format!("{DATA}/scripts/tool.exe"), &bench.compile(GCC, "build/tool.exe", code, &flags));
    bench.stage("demo/core.dll", &core);
    bench.compiler_folders.push(conda);
    let (contents, _) = bench.repair().unwrap();
    let scripts = ["core.dll", "tool.exe", "vcruntime140.dll"].map(|name| format!("{DATA}/scripts/{name}"));
    assert_eq!(paths(&contents), [&scripts[..], &words("demo/core.dll")].concat());
    bench.install(&contents);
    assert_eq!(printed(wine(bench.root.join("env/bin/tool.exe")).env("LC_ALL", "C.UTF-8")), "7");
}

#[test]
fn microsofts_runtime_ships_as_far_as_the_oldest_python_lacks_it() {
    let mut bench = bench();
    let conda = tool("windows/3.12");
    let flags = format!("{}/msvcp140.dll", conda.display());
    module(&bench, "demo", "long _Thrd_id(void);", "!!_Thrd_id()", &flags);
    bench.compiler_folders.push(conda);
    let bundled =
        |bench: &Bench| Vec::from_iter(bench.repair().unwrap().1.bundled.into_iter().flat_map(|it| it.names));
    assert_eq!(bundled(&bench), ["msvcp140.dll", "vcruntime140_1.dll"]);
    bench.python_minor = 9;
    assert_eq!(bundled(&bench), ["msvcp140.dll"]);

    // Wine has its own, so ask where the loaded one is.
    bench.install(&bench.repair().unwrap().0);
    let code = "import demo.native, ctypes; name = ctypes.create_unicode_buffer(999); \
        ctypes.windll.kernel32.GetModuleFileNameW(ctypes.c_void_p(ctypes.CDLL('msvcp140.dll')._handle), name, 999); \
        print(ascii(name.value))";
    assert_says(printed(&mut python(&bench, "3.12", code)), &["my_demo.libs"]);
}

#[test]
fn two_wheels_with_different_dlls_of_one_name_work_in_one_process() {
    let [first, second] = [("first", 1), ("second", 2)].map(|(package, number)| {
        let mut bench = bench();
        bench.distribution = package;
        dll(&bench, "build/leaf.dll", &format!("int leaf(void) {{ return {number}; }}"), "");
        dll(
            &bench,
            "build/core.dll",
            "int leaf(void); int core(void) { return leaf(); }",
            "@/build/leaf.dll",
        );
        module(&bench, package, CORE, "core()", "@/build/core.dll");
        bench.stage_text(&format!("{package}/__init__.py"), "");
        bench.install(&bench.repair().unwrap().0);
        bench
    });
    fs::rename(second.root.join(SITE), first.root.join("other")).unwrap();
    let code = "import first.native as a, second.native as b; print(a.answer(), b.answer())";
    assert_eq!(PYTHONS.map(|version| printed(&mut python(&first, version, code))), ["1 2"; 2]);
}

#[test]
fn a_dll_that_is_opened_by_name_keeps_it() {
    let bench = bench();
    dll(&bench, "build/core.dll", "int core(void) { return 7; }", "");
    let open = "core() * !!LoadLibraryW(L\"Core.dll\")";
    module(&bench, "demo", "#include <windows.h>\nint core(void);", open, "@/build/core.dll");
    bench.stage_text("demo/__init__.py", "");
    let (contents, _) = bench.repair().unwrap();
    assert!(paths(&contents).contains(&"my_demo.libs/core.dll"));
    bench.install(&contents);
    assert_eq!(answer(&bench, "3.12", "demo.native"), 7);
}

#[test]
fn a_module_must_be_for_this_python_and_this_machine() {
    let mut bench = bench();
    module(&bench, "demo", "", "1", &format!("{}", tool("windows/3.9/libs/python39.lib").display()));
    assert_says(bench.repair().unwrap_err(), &["demo/native.pyd is linked to python39.dll", "SABIModule"]);
    bench.python_library = "python312.dll";
    assert_says(bench.repair().unwrap_err(), &["python39.dll", "from python312.dll"]);
    bench.python_library = "python39.dll";
    bench.repair().unwrap();

    bench.platform.arch = "aarch64".into();
    assert_says(bench.repair().unwrap_err(), &["demo/native.pyd", "win_arm64", "built for x86_64"]);
    let source = bench.write("arm.c", "__declspec(dllexport) void *PyInit_native(void) { return 0; }");
    let (arm, flags) =
        (bench.root.join("arm.pyd"), "--target=aarch64-windows-msvc -shared -nostdlib -fuse-ld=lld");
    let clang = Process::new("clang-15").args(words(flags)).arg("-Wl,/noentry");
    clang.arg(source).arg("-o").arg(&arm).output().unwrap();
    bench.stage("demo/native.pyd", &arm);
    assert_eq!(bench.repair().unwrap().1.platform_tag.as_deref(), Some("win_arm64"));
    bench.stage("demo/native.pyd", &bench.shared("build/elf.so", "", ""));
    assert_says(bench.repair().unwrap_err(), &["demo/native.pyd", "another system"]);
}

#[test]
fn another_systems_binaries_are_data() {
    let mut bench = bench();
    let pyd = module(&bench, "demo", "", "1", "");
    bench.stage("demo/helper.so", &bench.shared("build/helper.so", "void PyInit_helper(void) {}", "-lgomp"));
    let (contents, _) = bench.repair().unwrap();
    assert!(bench.is_unchanged(&contents));
    assert_eq!(importable(&contents, Os::Windows), ["demo.native"]);

    bench.platform = Platform::host();
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(source(&contents, "demo/native.pyd"), pyd);
    assert_eq!(importable(&contents, Os::Linux), ["demo.helper"]);
}

#[test]
fn nothing_of_windows_ships_and_a_debug_runtime_is_warned_of() {
    let mut bench = bench();
    dll(&bench, "opt/System32/obscure.dll", "int core(void) { return 1; }", "");
    dll(&bench, "opt/System32/ucrtbased.dll", "int debug(void) { return 1; }", "");
    let flags = "@/opt/System32/obscure.dll @/opt/System32/ucrtbased.dll";
    module(&bench, "demo", "int core(void), debug(void);", "core() + debug()", flags);
    bench.settings.search = vec![bench.root.join("opt/System32")];
    assert_says(bench.repair().unwrap_err(), &["obscure.dll: it belongs to Windows", "runtime.external"]);
    bench.settings.external = words("Obscure");
    assert!(bench.is_unchanged(&bench.repair().unwrap().0));
    assert_says(bench.warnings.0.lock().unwrap(), &["Visual Studio", "ucrtbased.dll"]);
}

#[test]
fn two_different_dlls_of_one_name_both_ship_where_it_is_clear_who_needs_which() {
    let mut bench = bench();
    for (folder, value) in [("a", 1), ("b", 2)] {
        dll(&bench, &format!("opt/{folder}/pick.dll"), &format!("int pick(void) {{ return {value}; }}"), "");
        let code = format!("int pick(void); int {folder}(void) {{ return pick(); }}");
        dll(&bench, &format!("opt/{folder}/{folder}.dll"), &code, &format!("@/opt/{folder}/pick.dll"));
    }
    let folders = ["opt/a", "opt/b"].map(|folder| bench.root.join(folder));
    bench.settings.search = folders.to_vec();
    module(&bench, "demo", "int a(void), b(void);", "a() + b()", "@/opt/a/a.dll @/opt/b/b.dll");
    let (both, outcome) = bench.repair().unwrap();
    assert_eq!(outcome.bundled.len(), 4);
    bench.settings.bundle = vec![folders[0].join("pick.dll").display().to_string()];
    assert_eq!(bench.repair().unwrap().1.bundled.len(), 3);

    // Two modules that import it themselves.
    bench.settings = Default::default();
    bench.compiler_folders.extend(folders);
    let first = module(&bench, "demo", "int pick(void);", "pick()", "@/opt/a/pick.dll");
    bench.stage("other/native.pyd", &first);
    assert_says(bench.repair().unwrap_err(), &["two different", "a/pick.dll", "b/pick.dll"]);
    bench.install(&both);
    assert_eq!(answer(&bench, "3.12", "demo.native"), 3);
}

#[test]
fn a_dll_of_a_required_distribution_loads_from_its_own_folder() {
    let mut bench = bench();
    let path = "engine/lib/engine.dll";
    let file = dll(&bench, &format!("other/{path}"), "int core(void) { return 7; }", "");
    module(&bench, "demo", CORE, "core()", &format!("@/other/{path}"));
    bench.stage_text("demo/__init__.py", "");
    let (path, distribution) = (path.to_owned(), "engine".to_owned());
    bench.settings.provided = vec![bundle::Provided { path, file, distribution, ..Default::default() }];
    let (contents, outcome) = bench.repair().unwrap();
    assert!(outcome.bundled.is_empty() && outcome.provided.len() == 1);
    bench.install(&contents);
    assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [7, 7]);
}

#[test]
fn microsofts_build_of_llvms_openmp_may_not_ship() {
    let mut bench = bench();
    dll(&bench, "opt/libomp140.x86_64.dll", "int core(void) { return 1; }", "");
    module(&bench, "demo", CORE, "core()", "@/opt/libomp140.x86_64.dll");
    bench.settings.search = vec![bench.root.join("opt")];
    assert_says(bench.repair().unwrap_err(), &["does not allow libomp140.x86_64.dll", "/openmp"]);
    bench.settings.external = words("libomp140*");
    assert!(bench.is_unchanged(&bench.repair().unwrap().0));
}

#[test]
fn microsofts_runtime_is_passed_over_if_it_is_older_than_the_code() {
    let mut bench = bench();
    let conda = tool("windows/3.12");
    let flags = format!("{}/msvcp140.dll", conda.display());
    let file = module(&bench, "demo", "long _Thrd_id(void);", "!!_Thrd_id()", &flags);
    bench.compiler_folders.push(conda);
    let as_if_linked_by = |version: [u8; 2]| {
        let mut bytes = std::fs::read(&file).unwrap();
        let signature = bytes.windows(4).position(|it| it == b"PE\0\0").unwrap();
        bytes[signature + 26..][..2].copy_from_slice(&version);
        std::fs::write(&file, bytes).unwrap();
        bench.repair()
    };
    as_if_linked_by([14, 20]).unwrap();
    assert_says(as_if_linked_by([14, 99]).unwrap_err(), &["cannot find MSVCP140.dll", "by Visual C++ 14.99"]);
}
