//! Compiles the kernel with the toolkit that whlfactory.yaml hands over in the `KERNEL_` variables.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=kernel.cu");
    if !cfg!(feature = "gpu") {
        return;
    }
    let out = std::env::var("OUT_DIR").expect("cargo sets it");
    let [object, archive] = ["kernel.o", "libkernel.a"].map(|name| Path::new(&out).join(name));
    let (options, runtime) = if cfg!(feature = "hip") {
        (["-fPIC", "-xhip"], "amdhip64")
    } else {
        (["-Xcompiler", "-fPIC"], "cudart")
    };
    let real = if cfg!(feature = "single") { "-DREAL=float" } else { "-DREAL=double" };
    // hipcc hands its arguments to a shell, which would split a path with a space.
    std::fs::copy("kernel.cu", Path::new(&out).join("kernel.cu")).expect("OUT_DIR can be written");
    run(Command::new(variable("KERNEL_COMPILER"))
        .args(variable("KERNEL_FLAGS").split_whitespace())
        .args(options)
        .args([real, "-O3", "-c", "kernel.cu", "-o", "kernel.o"])
        .current_dir(&out));
    run(Command::new("ar").arg("crsD").arg(archive).arg(object));

    println!("cargo::rustc-link-search=native={out}");
    for folder in std::env::split_paths(&variable("KERNEL_LIBRARIES")) {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in ["static=kernel", runtime, "stdc++"] {
        println!("cargo::rustc-link-lib={library}");
    }
}

fn variable(name: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: build a flavour that has a `gpu`"))
}

fn run(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
