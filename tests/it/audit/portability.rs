//! What `verify` tells from an ELF file or a text file of a wheel that works only where it was built.

use super::{MODULE, calling, compile, library, wheel};
use crate::harness::Process;
use crate::harness::forged::Forged;

const TAG: &str = "cp312-cp312";
const SUM: &str = "void sum(float *restrict a, float *b) { for (int i = 0; i < 64; i++) a[i] += b[i]; }";

#[track_caller]
fn expect(wheel: Forged, warning: &str) {
    let run = wheel.verify("").exits(0);
    _ = if warning.is_empty() { run.has_no_warning() } else { run.says(warning) };
}

#[test]
fn code_for_a_recent_processor_is_reported_unless_it_is_chosen_at_run_time() {
    let sum = format!("{SUM} {}", calling(""));
    let asks = format!("{sum} int has(void) {{ return __builtin_cpu_supports(\"avx2\"); }}");
    let clones = format!("__attribute__((target_clones(\"avx2\", \"default\"))) {sum}");
    for (path, code, flags, warning) in [
        (
            MODULE,
            &sum,
            "-O3 -s -march=x86-64-v4 -mprefer-vector-width=512",
            "_native.so has AVX-512 instructions",
        ),
        ("demo/libcore.so", &SUM.to_owned(), "-O3 -mavx2", "libcore.so has AVX instructions"),
        (MODULE, &calling(""), "-g -march=native", "was compiled with -march=native"),
        (MODULE, &sum, "-O3 -g -march=x86-64-v2 -mtune=native", ""),
        (MODULE, &asks, "-O3 -mavx2", ""),
        (MODULE, &clones, "-O3", ""),
        ("demo/_native_avx2.so", &sum, "-O3 -mavx2", ""),
    ] {
        expect(wheel(TAG, path, library(code, flags)), warning);
    }
}

#[test]
fn a_library_that_changes_its_process_is_reported() {
    // From GCC 13 on, -ffast-math adds this file only to programs.
    let fast_math = Process::new("cc").arg("-print-file-name=crtfastmath.o").output().unwrap();
    for (flags, warning) in [
        (&*fast_math, "was linked with -ffast-math or -Ofast"),
        ("-mpc32", "was linked with -mpc32"),
        ("-mpc64 -s", "was linked with -mpc32, -mpc64"),
        ("-Wl,-z,execstack", "executable stack"),
    ] {
        expect(wheel(TAG, MODULE, library(&calling(""), flags)), warning);
    }
    let mut unmarked = library(&calling(""), "");
    let stack_header = unmarked.windows(4).position(|bytes| bytes == 0x6474_e551_u32.to_le_bytes()).unwrap();
    unmarked[stack_header..][..4].fill(0);
    expect(wheel(TAG, "demo.libs/libold.so.1", unmarked), "demo.libs/libold.so.1\n  hint: link with");
}

#[test]
fn a_symbol_must_come_from_a_library_that_is_linked() {
    let core = library("void callback(void); void core(void) { callback(); }", "-Wl,-soname,libcore.so");
    let with_core = |code: &str, flags: &str| {
        let flags = format!("-w -fno-builtin -L. -Wl,-rpath,$ORIGIN {flags}");
        let module = compile(Process::new("cc"), code, &flags, &[("libcore.so", &core)]);
        wheel(TAG, MODULE, module).with("demo/libcore.so", core.clone())
    };
    let module = |functions| format!("void callback(void) {{}} {}", calling(functions));
    expect(with_core(&module("core cos PyLong_FromLong"), "-lcore -lm"), "");
    expect(with_core(&module("core cos fmaximum"), "-lcore"), "demo/_native.so needs fmaximum\n");
    expect(with_core(&module("core"), ""), "demo/_native.so needs core\n");
    expect(with_core(&calling("core"), "-lcore"), "demo/libcore.so needs callback\n");
    let weak = format!("__attribute__((weak)) {}", calling("absent"));
    expect(wheel(TAG, MODULE, library(&weak, "")), "");

    // Nothing is known of a library that users provide.
    let external = with_core(&calling("core other"), "-lcore").without("libcore");
    external.verify("--external libcore").exits(0).has_no_warning();
}

#[test]
fn a_location_outside_the_system_is_the_build_machines() {
    for (path, text, warning) in [
        ("demo/a.pc", "prefix=/home/me/build\nName: a", "a.pc has /home/me/build"),
        ("demo/a.cmake", "  IMPORTED_LOCATION_RELEASE \"/tmp/x/liba.so\"", "a.cmake has /tmp/x/liba.so"),
        ("demo-1.0.data/scripts/tool", "#!/tmp/env/bin/python\n", "tool has /tmp/env/bin/python"),
        ("demo-1.0.data/scripts/tool", "#!/usr/bin/env python\n", ""),
        ("demo/a.pc", "prefix=${pcfiledir}/..\nLibs: -L${prefix}/lib -L/usr/lib", ""),
    ] {
        expect(Forged::pure("demo-1.0").with(path, text), warning);
    }
}

mod needs_qemu {
    use super::*;

    #[test]
    fn fast_math_is_known_on_aarch64() {
        let gcc = || Process::new("aarch64-linux-gnu-gcc");
        let fast_math = gcc().arg("-print-file-name=crtfastmath.o").output().unwrap();
        for (flags, warning) in [(&*fast_math, "-ffast-math"), ("", "")] {
            let wheel = wheel(TAG, MODULE, compile(gcc(), &calling(""), flags, &[]));
            expect(wheel.tagged("cp312-cp312-manylinux_2_36_aarch64"), warning);
        }
    }
}
