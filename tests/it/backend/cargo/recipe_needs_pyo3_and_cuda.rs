//! recipes/rust, with real GPU compilers. No kernel runs: that takes a device.

use crate::harness::{Process, Project, evaluate, members, payload, tool};

const BUILT_AS: &str = "import horner; print(horner.BACKEND, horner.PRECISION)";

fn example() -> Project {
    let mut project = Project::copy_of("recipes/rust");
    project.set("CUDA_HOME", tool("cu12")).cache_crates();
    project
}

#[test]
fn the_kernel_gets_its_flavours_architectures_and_precision_and_compiles_once() {
    let project = example();
    let run = project.build("--python 3.11,3.12 --flavour cuda-single --mode debug").has_no_warning();
    assert_eq!(run.names()[1], "horner-1.0.0+cu129.single-cp312-cp312");
    assert!(project.read("build/whlfactory/cuda-single/logs/3.12.log").contains("Fresh horner-core"));
    let wheel = &run.wheels()[1];
    assert_eq!(evaluate(wheel, "3.12", BUILT_AS), "cuda single");
    assert!(payload(wheel).contains(&"horner.libs/libcudart.so.12".to_owned()));

    let module = project.home.path().join("module.so");
    fs_err::write(&module, members(wheel).into_iter().find(|(path, _)| path.ends_with(".so")).unwrap().1)
        .unwrap();
    let dump = |option| Process::new(tool("cu12/bin/cuobjdump")).arg(option).arg(&module).output().unwrap();
    assert!(["sm_75", "sm_80", "sm_90a"].iter().all(|arch| dump("--list-elf").contains(arch)));
    assert!(dump("--dump-ptx").contains("fma.rn.ftz.f32") && !dump("--dump-ptx").contains("fma.rn.f64"));
}

mod needs_hip {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn the_other_flavours() {
        let project = example();
        let run = project.build("--python 3.12 --flavour cpu,cuda,hip --mode debug");
        // Debian's HIP libraries ask for one.
        let mut warnings = run.stderr.lines().filter(|line| line.starts_with("warning:"));
        assert!(warnings.all(|line| line.contains("executable stack")), "{}", run.stderr);
        let built = Vec::from_iter(run.wheels().iter().map(|wheel| evaluate(wheel, "3.12", BUILT_AS)));
        assert_eq!(built, ["cpu double", "cuda double", "hip double"]);
    }
}
