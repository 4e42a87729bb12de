//! ELF, PE and Mach-O files against their wheel's tags: real wheels that are spoilt, and small modules.

use crate::harness::forged::Forged;
use crate::harness::{Process, judge, scratch, write};

const MODULE: &str = "demo/_native.cpython-312-x86_64-linux-gnu.so";

/// A wheel whose module has been through patchelf with these arguments. It also holds `demo/lib/libheld.so`.
fn linux(patch: &str) -> Forged {
    let folder = scratch();
    write(&folder.path().join("a.c"), "void PyInit__native(void) {}");
    let run = |process: Process| process.current_dir(&folder).output().unwrap();
    let read = || fs_err::read(folder.path().join("a.so")).unwrap();
    run(Process::new("cc").args(["-shared", "-fPIC", "a.c", "-o", "a.so"]));
    let wheel =
        Forged::new("demo-1.0", "cp312-cp312-manylinux_2_17_x86_64").with("demo/lib/libheld.so", read());
    for change in patch.split(", ").filter(|change| !change.is_empty()) {
        run(Process::new(judge("patchelf")).args(change.split(' ')).arg("a.so"));
    }
    wheel.with(MODULE, read())
}

#[test]
fn a_module_is_whole_and_for_this_interpreter() {
    let wheel = linux("");
    let module = wheel.members[MODULE].clone();
    wheel.clone().with(MODULE, &module[..200]).verify("").exits(1).says("damaged").says(MODULE);
    let stale = wheel.clone().with(&MODULE.replace("312", "311"), module.clone());
    stale.clone().verify("").exits(1).says("is for cp311");
    stale.tagged("py3-none-manylinux1_x86_64").verify("").exits(0);
    let plain = wheel.without(".so").with("demo/_native.so", module);
    plain.tagged("py3-none-any").verify("").exits(1).says("demo/_native.so is for Linux");
}

#[test]
fn a_library_is_found_where_users_will_have_it() {
    for (patch, finding) in [
        ("--add-needed libgomp.so.1", "needs libgomp.so.1"),
        ("--add-needed libpython3.12.so.1.0", "`Python::Module`"),
        ("--add-needed /home/me/build/libheld.so", "on the build machine"),
        ("--set-rpath /tmp/build", "on the build machine"),
        ("--add-needed libheld.so, --set-rpath /home/me/build", "searches /home/me/build"),
    ] {
        linux(patch).verify("").exits(1).says(finding);
    }
    linux("--add-needed libheld.so").verify("").exits(0).says("no search path");
    linux("--add-needed libheld.so, --set-rpath $ORIGIN/lib").verify("").exits(0).has_no_warning();
}

#[test]
fn what_is_left_out_on_purpose_is_no_finding() {
    for (library, requirement, flags, code) in [
        ("libcuda.so.1", "numpy", "", 0),
        ("libown.so.2", "numpy", "", 1),
        ("libown.so.2", "numpy", "--external libown", 0),
        ("libcudart.so.12", "nvidia-cuda-runtime-cu12>=12.9", "", 0),
        ("libcudart.so.13", "nvidia-cuda-runtime", "", 0),
        ("libcudart.so.13", "nvidia-cuda-runtime-cu12", "", 1),
        ("libcudart.so.12", "nvidia-cuda-runtime", "", 1),
        ("libcudnn.so.9", "nvidia-cublas-cu12", "", 1),
        ("libcublas.so.12", "nvidia-cusolver-cu12", "", 0),
        ("libcupti.so.12", "nvidia-cuda-cupti-cu12", "", 0),
        ("libcupti.so.12", "cupti-python", "", 1),
    ] {
        let wheel = linux(&format!("--add-needed {library}")).field(&format!("Requires-Dist: {requirement}"));
        wheel.verify(flags).exits(code).has_no_warning();
    }
}

#[test]
fn a_requirement_of_a_like_name_excuses_a_library_only_with_a_search_path_into_it() {
    let alike = linux("--add-needed libyaml-cpp.so.0.8").field("Requires-Dist: PyYAML");
    alike.clone().verify("").exits(0).says("needs libyaml-cpp.so.0.8");
    let ours = "Wheel-Version: 1.0\nGenerator: whlfactory 1\nTag: cp312-cp312-manylinux_2_17_x86_64";
    alike.with("@WHEEL", ours).verify("").exits(1).says("needs libyaml-cpp.so.0.8");

    let searching =
        linux("--add-needed libtorch_cpu.so, --set-rpath $ORIGIN/../torch/lib").with("@WHEEL", ours);
    searching.clone().verify("").exits(0).says("needs libtorch_cpu.so");
    searching.field("Requires-Dist: torch").verify("").exits(0).has_no_warning();
}

#[test]
fn a_search_path_to_its_own_library_wheel_excuses_no_library() {
    let record = r#"{"wheel": "demo_libs-1.0-py3-none-manylinux_2_17_x86_64.whl", "files": {}}"#;
    let thin = linux("--add-needed libown.so.1, --set-rpath $ORIGIN/../demo_libs/demo");
    thin.with("@library-wheel.json", record).verify("").exits(1).says("some libraries are missing\n");
}

mod needs_popular {
    use super::*;

    #[test]
    fn tags_promise_no_more_than_the_binaries_keep() {
        for (name, platform, tag, finding) in [
            ("pyzmq", "manylinux", "cp312-abi3-manylinux2010_x86_64", "needs GLIBC_2.14"),
            ("pyzmq", "manylinux", "cp312-abi3-manylinux_2_28_aarch64", "is for Linux on x86_64"),
            ("pyzmq", "manylinux", "cp312-abi3-musllinux_1_2_x86_64", "with libc.so.6"),
            ("pyzmq", "manylinux", "cp312-abi3-win_amd64", "lacks the code"),
            ("pyzmq", "manylinux", "py3-none-any", "it has native code"),
            ("pyyaml", "aarch64", "cp311-cp311-manylinux_2_28_aarch64", "is for cp312"),
            ("pyyaml", "aarch64", "cp312-cp312t-manylinux_2_28_aarch64", "is for cp312"),
            ("pyyaml", "aarch64", "cp312-abi3-manylinux_2_28_aarch64", "is for cp312"),
            ("psutil", "win", "cp37-abi3-win32", "is for Windows on x86_64"),
            ("pillow", "win", "cp311-cp311-win_amd64", "linked to python312.dll"),
            ("pillow", "macosx", "cp312-cp312-macosx_11_0_universal2", "is for Macos on aarch64"),
            ("numpy", "macosx", "cp312-cp312-macosx_12_0_arm64", "needs macOS 14.0"),
        ] {
            Forged::popular(name, platform).tagged(tag).verify("").exits(1).says(finding);
        }
    }

    #[test]
    fn a_bundled_library_that_is_gone_is_missed() {
        for (name, platform, library) in [
            ("pyzmq", "manylinux", "libsodium"),
            ("numpy", "win", "libscipy_openblas"),
            ("pillow", "macosx", "libjpeg"),
        ] {
            let wheel = Forged::popular(name, platform).without(library);
            wheel.verify("").exits(1).says("libraries are missing").says(library);
        }
    }
}
