//! The known families, with NVIDIA's real libraries and Debian's HIP runtime. What cannot be had is imitated.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use whlfactory::bundle;
use whlfactory::platform::Platform;

use crate::harness::bundling::{Bench, SITE, assert_says, library, link_or_copy, paths, source, words};
use crate::harness::{Process, judge, tool};

const CUDART: &str = "int cudaRuntimeGetVersion(int *); int version;";
const CUDART_MAJOR: &str = "(cudaRuntimeGetVersion(&version), version / 1000)";

fn recipe() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes/inference")
}

/// Builds and stages recipes/inference with CMake.
fn inference() -> Bench {
    let mut bench = Bench::new();
    bench.settings.search = vec![tool("nv")];
    let cmake = || Process::new(judge("cmake")).current_dir(&bench.root);
    let paths = [
        ("NVIDIA_WHEELS", tool("nv")),
        ("Python_EXECUTABLE", judge("python")),
        ("CMAKE_MAKE_PROGRAM", judge("ninja")),
    ];
    let defines = paths.map(|(name, path)| format!("-D{name}={}", path.display()));
    cmake().args(["-GNinja", "-Bbuild"]).arg(recipe()).args(defines).output().unwrap();
    cmake().args(["--build", "build"]).output().unwrap();
    cmake().args(["--install", "build", "--strip", "--prefix", "build/install"]).output().unwrap();
    let module = fs::read_dir(bench.root.join("build/install/inference")).unwrap().next().unwrap().unwrap();
    bench.stage(&format!("inference/{}", module.file_name().display()), &module.path());
    bench.stage("inference/__init__.py", &recipe().join("src/inference/__init__.py"));
    bench
}

fn run_inference_tests(bench: &Bench) {
    let tests = bench.interpreter(&judge("python")).arg(recipe().join("tests/test_inference.py"));
    tests.output().unwrap_or_else(|error| panic!("{error}"));
}

/// Puts the libraries of some of NVIDIA's wheels in a site-packages.
pub fn install_wheels(site: &Path, parts: &[&str]) {
    let wheels = tool("nv");
    for entry in parts.iter().flat_map(|part| WalkDir::new(wheels.join(format!("nvidia/{part}/lib")))) {
        let file = entry.unwrap().into_path();
        if file.is_file() {
            link_or_copy(&file, &site.join(file.strip_prefix(&wheels).unwrap()));
        }
    }
}

/// A module that answers with the major version of the real CUDA runtime in this file of the tools.
pub fn cudart_module(bench: &Bench, package: &str, cudart: &str) {
    link_or_copy(&tool(cudart).canonicalize().unwrap(), &bench.root.join("opt/link/cudart.so"));
    bench.module(package, CUDART, CUDART_MAJOR, "@/opt/link/cudart.so");
}

#[test]
fn the_driver_never_ships() {
    let bench = Bench::new();
    let driver = bench.shared("opt/libcuda.so.1", "int cuInit(int flags) { return 0; }", "");
    bench.module("demo", "int cuInit(int);", "cuInit(0)", "@/opt/libcuda.so.1 -Wl,-rpath,@/opt");
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(paths(&contents), ["demo/native.abi3.so"]);
    assert_eq!(outcome.outside, ["libcuda.so.1"]);

    bench.stage("demo/renamed.so", &driver);
    assert_says(bench.repair().unwrap_err(), &["demo/renamed.so must not ship", "GPU driver"]);

    bench.install(&contents);
    // The import succeeds on a machine that has the driver.
    assert!(bench.python("import demo.native").err().is_none_or(|failure| outcome.wants_driver(&failure)));
    assert!(!outcome.wants_driver(&bench.python("import absent").unwrap_err()));
}

/// Full TensorRT cannot be installed for the tests.
#[test]
fn an_imitation_of_tensorrt_keeps_its_resources_under_their_full_names() {
    let bench = Bench::new();
    let resource = "libnvinfer_builder_resource_sm90.so.10.3.0";
    bench.compile("gcc", &format!("opt/{resource}"), "", "-shared -Wl,-soname,do_not_link_against_it");
    std::os::unix::fs::symlink(resource, bench.root.join("opt/libnvinfer_builder_resource_sm90.so.10"))
        .unwrap();
    bench.shared("opt/libnvinfer_builder_resource.so.8.6.1", "", "");
    let code =
        format!("#include <dlfcn.h>\nint build(void) {{ return !!dlopen(\"{resource}\", RTLD_NOW); }}");
    bench.shared("opt/libnvinfer.so.10", &code, "-Wl,-rpath,$ORIGIN");
    bench.module("demo", "int build(void);", "build()", "@/opt/libnvinfer.so.10 -Wl,-rpath,@/opt");
    let (contents, outcome) = bench.repair().unwrap();
    assert_eq!(
        outcome.bundled.iter().flat_map(|it| &it.names).collect::<Vec<_>>(),
        ["libnvinfer.so.10", resource]
    );
    bench.install(&contents);
    assert_eq!(bench.answer("demo.native").0, 1);
}

#[test]
fn where_a_library_comes_from_matters_more_than_its_name() {
    let mut bench = Bench::new();
    bench.settings.depend = words("tensorrt");
    bench.settings.cuda = Some((12, 9));
    let unknown = "opt/cuda/targets/x86_64-linux/lib/libnewcomer.so.1";
    let original = bench.shared(unknown, "int leaf(void) { return 3; }", "-Wl,-rpath,/nowhere");
    bench.write("opt/cuda/EULA.txt", "terms");
    let flags = format!("@/{unknown} -Wl,-rpath,@/opt/cuda/targets/x86_64-linux/lib");
    bench.shared("build/libnvinfer_plugin.so.10", "int leaf(void); int own(void) { return leaf(); }", &flags);
    bench.module("demo", "int own(void);", "own()", "@/build/libnvinfer_plugin.so.10");
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(source(&contents, "my_demo.libs/libnewcomer.so.1"), original);
    assert!(contents.get("my_demo.libs/licenses/libnewcomer/EULA.txt").is_some());
    assert_eq!(library(&contents, "my_demo.libs/libnvinfer_plugin.so.10").search_paths[0], "$ORIGIN");
    bench.install(&contents);
    assert_eq!(bench.answer("demo.native").0, 3);
}

mod needs_nvidia {
    use super::*;

    #[test]
    fn cudnn_nvrtc_and_tensorrt_work_bundled() {
        let mut bench = inference();
        let (contents, outcome) = bench.repair().unwrap();
        for name in
            words("libcudnn_ops.so.9 libcudnn_engines_precompiled.so.9 libcublasLt.so.12 libnvrtc.so.12")
        {
            assert!(
                source(&contents, &format!("my_demo.libs/{name}")).starts_with(tool("nv")),
                "{name} is a copy"
            );
        }
        let unwanted = ["libcublas.so", ".alt.", "vc_plugin", "loader"];
        assert!(!paths(&contents).iter().any(|path| unwanted.iter().any(|part| path.contains(part))));
        for family in ["cudnn", "nvrtc", "cublas", "tensorrt-lean"] {
            assert!(
                paths(&contents).iter().any(|path| path.contains(&format!("/licenses/{family}/"))),
                "{family}"
            );
        }
        assert!(outcome.requirements.is_empty());

        bench.settings.bundle = words("cudnn nvrtc tensorrt");
        assert_eq!(paths(&bench.repair().unwrap().0), paths(&contents));
        let known = bundle::survey(&bench.settings, &Platform::host());
        let mut surveyed: Vec<PathBuf> =
            known.into_iter().flat_map(|it| it.files.unwrap()).map(|it| it.0).collect();
        let mut bundled: Vec<PathBuf> = outcome.bundled.into_iter().map(|it| it.source).collect();
        for files in [&mut surveyed, &mut bundled] {
            files.sort();
            files.dedup();
        }
        assert_eq!(surveyed, bundled);

        bench.install(&contents);
        run_inference_tests(&bench);
    }

    #[test]
    fn cudnn_and_nvrtc_work_by_dependency() {
        let mut bench = inference();
        bench.settings.depend = words("cudnn nvrtc");
        bench.settings.bundle = words("tensorrt-lean");
        let (contents, outcome) = bench.repair().unwrap();
        assert!(matches!(&outcome.bundled[..], [only] if only.path.contains("libnvinfer_lean")));
        let expected = r"^nvidia-cublas-cu12>=12\.\d+,<13 nvidia-cuda-nvrtc-cu12>=12\.\d+,<13 nvidia-cudnn-cu12>=9\.\d+,<10$";
        assert!(
            regex::Regex::new(expected).unwrap().is_match(&outcome.requirements.join(" ")),
            "{outcome:?}"
        );
        bench.install(&contents);
        assert_says(
            bench.python("import inference").unwrap_err(),
            &["ImportError", "pip install \"nvidia-cuda-nvrtc-cu12"],
        );

        install_wheels(&bench.root.join("other"), &["cudnn", "cublas", "cuda_nvrtc"]);
        let calls = "import inference as i; print(i.cudnn_version() // 10000, i.compile_to_ptx('__global__ void f() {}'))";
        assert_says(bench.python(calls).unwrap(), &["9 //", ".entry"]);

        fs::rename(bench.root.join("other/nvidia"), bench.root.join(SITE).join("nvidia")).unwrap();
        run_inference_tests(&bench);
    }

    #[test]
    fn a_missing_part_is_an_error_unless_it_is_external() {
        let mut bench = Bench::new();
        install_wheels(&bench.root.join("opt"), &["cudnn"]);
        fs::remove_file(bench.root.join("opt/nvidia/cudnn/lib/libcudnn_adv.so.9")).unwrap();
        bench.module(
            "demo",
            "long cudnnGetVersion(void);",
            "cudnnGetVersion() / 10000",
            "@/opt/nvidia/cudnn/lib/libcudnn.so.9",
        );
        bench.settings.search = vec![bench.root.join("opt"), tool("nv")];
        assert_says(
            bench.repair().unwrap_err(),
            &["libcudnn_adv.so.9, which libcudnn.so.9 opens", "demo/native"],
        );

        bench.settings.external = words("libcudnn_adv* libcudnn_engines_precompiled* cublas nvrtc");
        let (contents, outcome) = bench.repair().unwrap();
        assert!(
            outcome.bundled.iter().all(|it| it.path.contains("libcudnn") && !it.path.contains("precompiled"))
        );
        bench.install(&contents);
        assert_eq!(bench.answer("demo.native").0, 9);
    }
}

mod needs_cuda {
    use super::*;

    #[test]
    fn the_runtime_comes_from_each_toolkit_layout() {
        for (major, toolkit, folder) in [(12, "cu12", "lib"), (13, "cu13/nvidia/cu13", "lib")] {
            let mut bench = Bench::new();
            let name = format!("libcudart.so.{major}");
            cudart_module(&bench, "demo", &format!("{toolkit}/{folder}/{name}"));
            bench.settings.toolkit_folders = vec![tool(toolkit)];
            bench.settings.bundle = words("cudart");
            let (contents, _) = bench.repair().unwrap();
            let cudart = format!("my_demo.libs/{name}");
            assert_eq!(
                paths(&contents),
                ["demo/native.abi3.so", &cudart, "my_demo.libs/licenses/cudart/LICENSE"]
            );
            bench.install(&contents);
            assert_eq!(bench.answer("demo.native"), (major, words(&format!("demo/native.abi3.so {cudart}"))));
        }
    }

    #[test]
    fn cuda_13_is_depended_on_under_its_new_names() {
        let mut bench = Bench::new();
        let cudart = "nvidia/cu13/lib/libcudart.so.13";
        cudart_module(&bench, "demo", &format!("cu13/{cudart}"));
        bench.stage_text("demo/__init__.py", "");
        bench.settings.depend = words("cudart");
        let (contents, outcome) = bench.repair().unwrap();
        assert_eq!(outcome.requirements, ["nvidia-cuda-runtime>=13,<14"]);
        bench.settings.cuda = Some((12, 9));
        assert_says(bench.repair().unwrap_err(), &["libcudart.so.13 is not a library of CUDA 12"]);

        bench.install(&contents);
        link_or_copy(&tool(&format!("cu13/{cudart}")), &bench.root.join("other").join(cudart));
        assert_eq!(bench.answer("demo.native").0, 13);
    }
}

mod needs_cuda_and_nvidia {
    use super::*;

    #[test]
    fn a_library_of_another_cuda_version_is_never_taken() {
        let mut bench = Bench::new();
        bench.settings.search = vec![tool("nv"), tool("cu13")];
        bench.settings.bundle = words("cudart cudnn curand");
        bench.settings.cuda = Some((13, 0));
        let known = bundle::survey(&bench.settings, &Platform::host());
        assert!(
            matches!(&known[0].files.as_ref().unwrap()[..], [(file, _)] if file.ends_with("libcudart.so.13"))
        );
        // Both have the same name under CUDA 12 and 13.
        for other in &known[1..] {
            assert_says(other.files.as_ref().unwrap_err(), &[&other.name, "it is for CUDA 12, not 13"]);
        }

        bench.settings.cuda = None;
        cudart_module(&bench, "demo", "cu13/nvidia/cu13/lib/libcudart.so.13");
        assert_says(bench.repair().unwrap_err(), &["libcudnn.so.9: it is for CUDA 12, not 13"]);
    }
}

mod needs_hip {
    use super::*;

    #[test]
    fn the_hip_runtime_brings_its_compiler_library() {
        let bench = Bench::new();
        let call = "hipRuntimeGetVersion(&version)";
        bench.module("demo", "int hipRuntimeGetVersion(int *); int version;", call, "-lamdhip64");
        let (contents, outcome) = bench.repair().unwrap();
        let comgr = outcome.bundled.iter().find(|it| it.path.contains("/libamd_comgr.so.")).unwrap();
        assert!(library(&contents, &comgr.path).needed.iter().any(|name| name.starts_with("libLLVM")));
        bench.install(&contents);
        let loaded = bench.answer("demo.native").1;
        for name in ["libamdhip64.so.", "libhsa-runtime64.so.", "libnuma-"] {
            assert!(loaded.iter().any(|path| path.contains(name)), "{name} is not in {loaded:?}");
        }
        let open = format!("import ctypes; ctypes.CDLL({:?})", bench.root.join(SITE).join(&comgr.path));
        bench.python(&open).unwrap();
    }
}
