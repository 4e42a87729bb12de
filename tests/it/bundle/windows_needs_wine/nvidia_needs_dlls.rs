//! NVIDIA's real DLLs. The releases that cannot be had are imitated by their names.

use std::path::PathBuf;

use whlfactory::bundle;

use super::{PYTHONS, answer, bench, dll, failure, module};
use crate::harness::Process;
use crate::harness::bundling::{Bench, assert_says, paths, source, words};
use crate::harness::tool;

const INFERENCE: &str = "size_t cudnnGetVersion(void); void *program; \
    int nvrtcCreateProgram(void **, char *, char *, int, void *, void *), nvrtcCompileProgram(void *, int, void *);";
/// NVRTC's result, which is 7 without its builtins, and then cuDNN's major version, which takes its parts.
const COMPILE_AND_ASK: &str = "(nvrtcCreateProgram(&program, \"__global__ void f() {}\", \"f.cu\", 0, 0, 0), \
    nvrtcCompileProgram(program, 0, 0) * 100 + cudnnGetVersion() / 10000)";

/// The files of the installed wheels that match these globs, as flags for the linker.
fn linking(wheels: &str, globs: &str) -> String {
    let files = walkdir::WalkDir::new(tool(wheels)).into_iter().map(|entry| entry.unwrap().into_path());
    let glob = globset::Glob::new(&format!("**/{{{globs}}}.dll")).unwrap().compile_matcher();
    Vec::from_iter(files.filter(|file| glob.is_match(file)).map(|file| file.display().to_string())).join(" ")
}

fn with_wheels(wheels: &str) -> Bench {
    let mut bench = bench();
    bench.settings.search = vec![tool(wheels)];
    bench.stage_text("demo/__init__.py", "");
    bench
}

#[test]
fn cudart_curand_and_tensorrt_answer_and_delvewheel_misses_nothing() {
    let mut bench = with_wheels("dlls12");
    let declarations =
        "int version, cudaRuntimeGetVersion(int *), curandGetVersion(int *), getInferLibVersion(void);";
    let call = "({ cudaRuntimeGetVersion(&version); int cuda = version / 1000; curandGetVersion(&version); \
        cuda * 10000 + version / 1000 * 100 + (getInferLibVersion() >= 100000); })";
    let dlls = linking("dlls12", "cudart64_12,curand64_10,nvinfer_lean_*");
    module(&bench, "demo", declarations, call, &dlls);
    let (contents, outcome) = bench.repair().unwrap();
    let families = Vec::from_iter(outcome.bundled.iter().filter_map(|it| it.family.as_deref()));
    assert_eq!(families, ["cudart", "curand", "tensorrt-lean"]);
    assert!(source(&contents, "my_demo.libs/cudart64_12.dll").starts_with(tool("dlls12")));
    assert_says(paths(&contents).join(" "), &["/licenses/cudart/", "/licenses/tensorrt-lean/"]);
    bench.settings.bundle = words("cudart curand tensorrt");
    assert_eq!(paths(&bench.repair().unwrap().0), paths(&contents));
    assert!(bundle::survey(&bench.settings, &bench.platform).iter().all(|known| known.files.is_ok()));

    let wheel = bench.wheel(&contents, "cp37-abi3-win_amd64");
    assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [121001; 2]);
    let show = Process::new(tool("delvewheel/bin/delvewheel")).args(["show", "--ignore-existing"]);
    let report = show.arg("--analyze-existing").arg(wheel).output().unwrap();
    assert_says(report.replace('\n', " "), &["will be copied into the wheel.     None", "cudart64_12.dll"]);
}

#[test]
fn each_cuda_versions_runtime_is_bundled_or_depended_on() {
    for (major, requirement) in [
        (11, "nvidia-cuda-runtime-cu11>=11.8,<12"),
        (12, "nvidia-cuda-runtime-cu12>=12."),
        (13, "runtime>=13."),
    ] {
        let wheels = format!("dlls{major}");
        let mut bench = with_wheels(&wheels);
        // Not all tell their version without a driver, but each can say that it has none.
        let call = "cudaGetDeviceCount(&count) != 0";
        module(
            &bench,
            "demo",
            "int count, cudaGetDeviceCount(int *);",
            call,
            &linking(&wheels, "cudart64_*"),
        );
        assert_says(paths(&bench.repair().unwrap().0).join(" "), &["libs/cudart64_1", "/licenses/cudart/"]);
        bench.settings.depend = words("cudart");
        let (contents, outcome) = bench.repair().unwrap();
        assert_says(outcome.requirements.join(" "), &[requirement]);
        assert!(outcome.bundled.is_empty());
        bench.install(&contents);
        assert_says(
            failure(&bench, "3.12", "import demo"),
            &["ImportError", "pip install \"nvidia-cuda-runtime"],
        );
        std::os::unix::fs::symlink(tool(&wheels), bench.root.join("other")).unwrap();
        assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [1, 1]);
    }
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn cudnn_and_nvrtc_find_their_parts_bundled_and_depended_on() {
    for depend in ["", "cudnn nvrtc"] {
        let mut bench = with_wheels("dlls12");
        module(&bench, "demo", INFERENCE, COMPILE_AND_ASK, &linking("dlls12", "cudnn64_9,nvrtc64_120_0"));
        bench.settings.depend = words(depend);
        let (contents, outcome) = bench.repair().unwrap();
        let shipped = paths(&contents).join(" ");
        assert!(!shipped.contains(".alt"));
        if depend.is_empty() {
            assert_says(shipped, &["cudnn_ops64_9.dll", "cublasLt64_12.dll", "nvrtc-builtins64_12"]);
        } else {
            assert!(outcome.requirements.len() == 3 && !shipped.contains("64_"), "{outcome:?}");
            std::os::unix::fs::symlink(tool("dlls12"), bench.root.join("other")).unwrap();
        }
        bench.install(&contents);
        assert_eq!(PYTHONS.map(|version| answer(&bench, version, "demo.native")), [9, 9]);
    }
}

#[test]
fn imitations_of_older_and_newer_releases_are_found_in_their_folders() {
    let old = "cuda/bin/cudart64_101.dll cudnn/bin/cudnn64_7.dll trt/lib/nvinfer.dll";
    let new = "cuda/bin/x64/cudart64_13.dll cuda/bin/x64/nvrtc64_130_0.dll cuda/bin/x64/nvrtc-builtins64_130.dll \
        cudnn/bin/13.0/x64/cudnn64_7.dll trt/bin/nvinfer_10.dll trt/bin/nvinfer_builder_resource_sm90_10.dll";
    let others = "cuda/bin/cudart32_101.dll cudnn/bin/12.9/x64/cudnn64_7.dll";
    for (cuda, files, bundle) in
        [(10, old, "cudart cudnn tensorrt"), (13, new, "cudart nvrtc cudnn tensorrt")]
    {
        let mut bench = bench();
        let empty = std::fs::read(dll(&bench, "empty.dll", "", "")).unwrap();
        let write = |files| Vec::from_iter(words(files).iter().map(|file| bench.write(file, &empty)));
        let (mut expected, _) = (write(files), write(others));
        bench.settings.search = ["cuda", "cudnn", "trt"].map(|folder| bench.root.join(folder)).into();
        (bench.settings.cuda, bench.settings.bundle) = (Some((cuda, 0)), words(bundle));
        let known = bundle::survey(&bench.settings, &bench.platform);
        let mut found: Vec<PathBuf> =
            known.into_iter().flat_map(|it| it.files.unwrap()).map(|it| it.0).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected);

        (bench.settings.bundle, bench.settings.depend) =
            (Vec::new(), words(if cuda == 10 { "cudart" } else { "nccl" }));
        assert_says(
            bench.repair().unwrap_err(),
            &[if cuda == 10 { "no wheels for CUDA 10" } else { "no wheel is known" }],
        );
    }
}
