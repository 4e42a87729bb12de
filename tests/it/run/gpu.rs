//! GPU flavours with real compilers and NVIDIA's real libraries. No kernel runs: that takes a device.

use std::collections::BTreeSet;
use std::path::Path;

use crate::harness::{
    Process, Project, auditwheel_level, evaluate, glibc_in, member, members, payload, tool,
};

/// Prints the backend, then every GPU library that was loaded from outside the installed wheel.
const LOADED: &str = "import demo, os; info = demo.info(); assert info.runtime_version > 0
site = os.path.dirname(demo.__path__[0])
paths = {line.split(None, 5)[-1].strip() for line in open('/proc/self/maps') if 'cudart' in line or 'amdhip' in line}
assert paths; print(info.backend, *[path for path in paths if not path.startswith(site)])";

/// The architectures of the `elf` or `ptx` code that `cuobjdump` lists in the demo's core.
fn architectures(project: &Project, wheel: &Path, kind: &str) -> Vec<String> {
    let core = project.home.path().join("core.so");
    fs_err::write(&core, &members(wheel)["demo/libdemo_core.so"]).unwrap();
    let listing = Process::new(tool("cu12/bin/cuobjdump")).arg(&core).output().unwrap();
    let sections = listing.split("Fatbin ").filter(|section| section.starts_with(kind));
    let names =
        sections.filter_map(|section| Some(section.split_once("arch = sm_")?.1.lines().next()?.to_owned()));
    Vec::from_iter(BTreeSet::from_iter(names))
}

#[test]
fn a_wheel_that_only_lacks_the_driver_is_not_tested_and_no_failure() {
    let project = Project::lean("");
    project.append("core/first.c", "int cuInit(unsigned);\nint start(void) { return cuInit(0); }");
    project.write("driver.c", "int cuInit(unsigned flags) { return 0; }");
    project.cmake(
        // Stands in for the toolkit's stub, under a name that no machine's driver has.
        "add_library(cuda SHARED driver.c)\nset_target_properties(cuda PROPERTIES SOVERSION 99)\ntarget_link_libraries(core PRIVATE cuda)",
    );
    let run = project.build("--python 3.11").says("no GPU driver");
    assert_eq!(run.column("test"), ["not tested"]);
    assert!(!payload(&run.wheels()[0]).iter().any(|name| name.contains("libcuda")));
}

#[test]
fn a_failed_test_that_only_mentions_the_driver_is_a_failure() {
    let project = Project::lean("test: {command: 'sh ${source}/probe.sh'}");
    project.write("probe.sh", "echo 'libcuda.so.1: cannot open shared object file'; exit 1");
    project.run("--python 3.11").exits(1).says("failed its test");
}

mod needs_cuda {
    use super::*;

    #[test]
    fn one_matrix_holds_cuda_12_and_13_and_each_kernel_compiles_once() {
        let mut project = Project::copy_of("recipes/demo");
        project.know_cuda().cache_objects();
        let flavour = |name: &str, toolkit: &str| {
            format!(
                "  {name}:\n    gpu: {{path: '{}', archs: [75, 8.0, 90a]}}\n    build: {{define: {{DEMO_BACKEND: cuda, DEMO_UNROLL: OFF}}}}\n",
                tool(toolkit).display()
            )
        };
        project.replace(
            "whlfactory.yaml",
            "flavours:\n",
            &format!("flavours:\n{}{}", flavour("cuda12", "cu12"), flavour("cuda13", "cu13")),
        );
        let run = project.build("--python 3.11,3.12 --flavour cuda12,cuda13").has_no_warning();
        assert_eq!(run.column("compiled"), [5, 1, 1, 0]);
        fs_err::remove_dir_all(project.root.join("build")).unwrap();
        for (at, major) in [(1, "12"), (3, "13")] {
            let wheel = &run.wheels()[at];
            assert!(run.names()[at].starts_with(&format!("demo-1.0.0+cu{major}")), "{:?}", run.names());
            assert_eq!(architectures(&project, wheel, "elf"), ["75", "80", "90a"]);
            assert_eq!(evaluate(wheel, "3.12", LOADED), "cuda");
            let name = format!("libcudart.so.{major}");
            let mut originals = walkdir::WalkDir::new(tool(&format!("cu{major}"))).into_iter().flatten();
            let original = originals.find(|file| file.file_name() == name.as_str()).unwrap();
            assert!(members(wheel)[&format!("demo.libs/{name}")] == fs_err::read(original.path()).unwrap());
            assert_eq!(auditwheel_level(wheel), glibc_in(wheel));
        }
    }

    #[test]
    fn quick_emits_ptx_and_the_flavours_settings_reach_the_compiler() {
        let mut project = Project::copy_of("recipes/demo");
        project.know_cuda().cache_objects().set("CUDAARCHS", "86");
        let run = project
            .build("--python 3.11 --flavour cuda --quick -D DEMO_SINGLE=ON -D CMAKE_CUDA_FLAGS=-lineinfo");
        let wheel = &run.wheels()[0];
        assert_eq!(
            (architectures(&project, wheel, "ptx"), architectures(&project, wheel, "elf")),
            (vec!["86".to_owned()], vec![])
        );
        let log = project.read("build/whlfactory/cuda/logs/3.11.log");
        let kernel = log.lines().find(|line| line.contains("kernel.cu.o") && line.contains(" -c ")).unwrap();
        assert!(
            ["use_fast_math", "-lineinfo", "-DDEMO_SINGLE=1", "-DDEMO_UNROLL=0"]
                .iter()
                .all(|option| kernel.contains(option)),
            "{kernel}"
        );
    }

    #[test]
    fn a_kernel_is_core_without_being_listed() {
        let mut project = Project::lean("flavours: {cuda: {gpu: {toolkit: cuda}}}");
        project.know_cuda().write("core/kernel.cu", "__global__ void kernel() {}\nint tag = PY_TAG;");
        project.cmake(
            "enable_language(CUDA)
            target_sources(core PRIVATE core/kernel.cu)
            target_compile_definitions(core PRIVATE PY_TAG=${Python_VERSION_MINOR})",
        );
        project
            .run("--python 3.11,3.12 --flavour cuda --archs sm_80 --no-test")
            .exits(3)
            .says("1 core file")
            .says("core/kernel.cu");
    }
}

mod needs_hip {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn the_hip_flavour_is_self_contained() {
        let project = Project::copy_of("recipes/demo");
        let run = project.build("--python 3.11,3.12 --flavour hip --archs 80,gfx90a --compression fast");
        assert_eq!(run.column("compiled"), [5, 1]);
        assert!(run.names()[0].starts_with("demo-1.0.0+rocm"));
        fs_err::remove_dir_all(project.root.join("build")).unwrap();
        assert_eq!(evaluate(&run.wheels()[1], "3.12", LOADED), "hip");
    }
}

mod needs_cuda_and_hip {
    use super::*;

    #[test]
    fn a_missing_toolkit_or_architecture_is_found_by_the_plan() {
        let project = Project::copy_of("recipes/demo");
        project.run("--python 3.11 --cuda-path /no/toolkit").exits(2).says("--cpu-only");
        project
            .run(&format!("--python 3.11 --cuda-path '{}' --archs 60", tool("cu13").display()))
            .exits(2)
            .says("60");
        assert!(!project.root.join("build").exists());
        let doctor = project.build("doctor --cuda-path /no/toolkit").stdout;
        assert!(
            ["3.11", "HIP", "lacking: cannot build the flavour cuda"]
                .iter()
                .all(|part| doctor.contains(part)),
            "{doctor}"
        );
        project.replace("whlfactory.yaml", "  cuda:\n", "  cuda:\n    optional: true\n");
        let plan = project
            .build("plan --python 3.11 --cuda-path /no/toolkit")
            .says("warning: skipping the optional flavour cuda");
        assert!(plan.stdout.contains("+cpu") && !plan.stdout.contains("+cu1"));
    }
}

mod needs_nvidia {
    use super::*;

    #[test]
    fn plan_and_doctor_show_declared_libraries_and_a_missing_one_stops_the_build() {
        let mut project = Project::copy_of("recipes/inference");
        project.set("NVIDIA_WHEELS", tool("nv"));
        assert!(project.build("plan --python 3.11").stdout.contains(" GB"));
        assert!(project.build("doctor").stdout.contains("nvidia/cudnn/lib"));
        let empty = project.home.path().to_owned();
        project.set("NVIDIA_WHEELS", empty).run("--python 3.11 --flavour bundled").exits(2).says("cudnn");
        assert!(project.build("doctor").stdout.contains("lacks cudnn"));
    }

    #[test]
    fn the_inference_recipe_depends_on_nvidias_wheels() {
        let mut project = Project::copy_of("recipes/inference");
        // There uv can link NVIDIA's gigabyte from its cache.
        let on_disk = tempfile::tempdir_in(tool("judges").parent().unwrap()).unwrap();
        project.set("WHLFACTORY_BUILD_DIR", on_disk.path());
        let run = project
            .set("NVIDIA_WHEELS", tool("nv"))
            .build("--python 3.12 --flavour depend --compression fast");
        assert_eq!(run.column("test"), ["passed"]);
        assert!(member(&run.wheels()[0], "/METADATA").contains("Requires-Dist: nvidia-cudnn-cu12"));
        assert!(!payload(&run.wheels()[0]).iter().any(|name| name.contains("libcudnn")));
    }

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn the_inference_recipe_bundles_cudnn_nvrtc_and_tensorrt() {
        let mut project = Project::copy_of("recipes/inference");
        let run = project
            .set("NVIDIA_WHEELS", tool("nv"))
            .build("--python 3.11,3.12 --flavour bundled --compression fast");
        assert_eq!(run.column("test"), ["passed", "passed"]);
        assert!(run.column("bundled")[1].to_string().contains("libcudnn_graph"));
    }
}
