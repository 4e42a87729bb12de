//! `recipes/ctypes`, real GPU compilers, and Windows. No kernel runs: that takes a device.

use super::{ODD, Project, Run, WITH_MODULE, ask, evaluate, odd_define, odd_text, payload, plain, sample};
use crate::harness::Process;
use crate::harness::tool;
use crate::harness::wine::windows_python;

mod needs_cuda {
    use super::*;

    #[test]
    fn the_ctypes_recipe_gives_one_wheel_for_each_flavour() {
        let mut project = Project::copy_of("recipes/ctypes");
        let run =
            project.know_cuda().cache_objects().build("--python 3.6,3.12 --with formula").has_no_warning();
        assert_eq!(run.names(), ["series-1.0+cpu-py3-none", "series-1.0+cu129-py3-none"]);
        assert_eq!(run.column("compiled"), [2, 1]);
        assert_eq!(run.stderr.matches("building the third party").count(), 1);
        let facts = "import series; print(series.has_cuda, series.has_formula)";
        assert_eq!(evaluate(&run.wheels()[0], "3.12", facts), "False True");
        assert_eq!(evaluate(&run.wheels()[1], "3.12", facts), "True True");
        assert!(payload(&run.wheels()[1]).contains(&"series.libs/libcudart.so.12".to_owned()));

        let run = project.build("--python 3.12 --flavour cuda --quick --archs 80 --resume");
        assert_eq!(evaluate(&run.wheels()[0], "3.12", facts), "True False");
        let core = project.root.join("build/whlfactory/cuda/cmake/libraries/core.so");
        let listing = Process::new(tool("cu12/bin/cuobjdump")).arg(core).output().unwrap();
        assert!(listing.contains("Fatbin ptx") && !listing.contains("Fatbin elf"), "{listing}");
        let log = project.read("build/whlfactory/cuda/logs/3.12.log");
        let kernel = log.lines().find(|line| line.contains("kernel.cu.o") && line.contains(" -c ")).unwrap();
        assert!(
            ["use_fast_math", "-DSERIES_UNROLL=1", "-DNDEBUG"].iter().all(|it| kernel.contains(it)),
            "{kernel}"
        );
    }
}

mod needs_cuda_and_hip {
    use super::*;

    #[test]
    fn each_flavour_takes_its_own_gpu_sources_and_libraries() {
        let build = format!(
            "  targets:
    - {{library: sample/core, sources: [core/core.c], link: [kernels, 'CUDA::cudart', 'hip::host']}}
    - {{library: sample/kernels, sources: ['gpu/*'], fast-math: true, define: {{{}}}}}
flavours:
  cpu:
  cuda: {{gpu: {{path: '{}', archs: [80], fast-math: true}}}}
  hip: {{gpu: {{toolkit: hip, archs: [gfx90a], fast-math: true}}, runtime: {{external: [hip]}}}}",
            odd_define(),
            tool("cu13").display()
        );
        let code = "const char *text(void); int vendor(void);\n#ifdef WITH_KERNELS
const char* odd(void) { return text(); } int which(void) { return vendor(); }\n#else\nint which(void) { return 0; }\n#endif";
        let mut project = plain(&build, code);
        project.cache_objects();
        let kernel =
            "__global__ void kernel(float* x) { *x /= 3; }\nextern \"C\" const char* text() { return ODD; }
extern \"C\" void launch(float* x) { kernel<<<1, 1>>>(x); }\nextern \"C\" int vendor()";
        project.write("gpu/kernel.cu", &format!("{kernel} {{ return 1; }}"));
        project.write("gpu/kernel.hip", &format!("#include <hip/hip_runtime.h>\n{kernel} {{ return 2; }}"));
        for (vendor, flavour) in ["cpu", "cuda", "hip"].into_iter().enumerate() {
            let run = project.build(&format!("--python 3.11 --flavour {flavour} --no-test"));
            assert_eq!(ask(&run, "core.which(), float('1e-310') * 2"), format!("{vendor} 2e-310"));
            assert_eq!(payload(&run.wheels()[0]).contains(&"sample/kernels.so".to_owned()), vendor > 0);
            assert!(vendor == 0 || odd_text(&run) == ODD, "{flavour}: {}", odd_text(&run));
        }
    }
}

mod needs_wine {
    use super::*;

    fn for_windows(project: &mut Project, versions: &[&str], more: &str) -> Run {
        let pythons =
            Vec::from_iter(versions.iter().map(|it| windows_python(it).display().to_string())).join(",");
        let run = project.use_wine().build(&format!("--platform win_amd64 --python '{pythons}' {more}"));
        assert!(run.column("test").iter().all(|it| it == "passed"), "{}", run.stderr);
        run
    }

    #[test]
    fn windows_gets_dlls_import_libraries_and_modules() {
        let mut project = sample(WITH_MODULE);
        let run = for_windows(&mut project, &["3.9", "3.12"], "");
        assert_eq!(run.column("compiled"), [3, 1]);
        let files = payload(&run.wheels()[1]);
        assert!(
            ["sample/_native.cp312-win_amd64.pyd", "sample/bin/core.dll"]
                .iter()
                .all(|it| files.contains(&it.to_string()))
        );
        assert!(!files.iter().any(|file| file.ends_with(".a")), "{files:?}");
        assert!(
            project.root.join("build/whlfactory/default.win_amd64/cmake/libraries/libcore.dll.a").exists()
        );
        project.append("whlfactory.yaml", "wheel: {py-api: cp39}");
        let run = for_windows(&mut project, &["3.9", "3.12"], "--resume");
        assert!(payload(&run.wheels()[0]).contains(&"sample/_native.pyd".to_owned()));

        let mut project = Project::copy_of("recipes/ctypes");
        project.replace("whlfactory.yaml", "package: Rpn", "package: Rpn, define: {BUILD_SHARED_LIBS: ON}");
        for_windows(&mut project, &["3.12"], "--cpu-only --with formula");
        assert_eq!(project.dist(), ["series-1.0+cpu-py3-none-win_amd64.whl"]);
    }
}
