//! Other ways to a compiler: Meson, scikit-build-core itself, the user's launcher, and nvcc.

use super::{BOTH, scripted};
use crate::harness::{CHECKED, Project, member, members, tool};

const MESON: &str = "project('sample', 'c', version: '1.0')
python = import('python').find_installation(pure: false)
meson.get_compiler('c').has_header('stdio.h')
python.extension_module('_native', 'binding/module.c', 'core/first.c', 'core/second.c', include_directories: 'core',
  install: true, subdir: 'sample')
python.install_sources('src/sample/__init__.py', subdir: 'sample')";

mod needs_time {
    use super::*;

    #[test]
    fn meson_takes_abi3_with_no_change() {
        let project = Project::sample("build: {backend: pep517}");
        project.replace("pyproject.toml", "scikit-build-core", "meson-python").write("meson.build", MESON);
        project.replace("pyproject.toml", "scikit_build_core.build", "mesonpy");
        let run = project.build(&format!("{BOTH} --abi3 3.11")).has_no_warning();
        assert_eq!(run.names(), ["sample-1.0-cp311-abi3"]);
        assert_eq!(run.column("tested_on"), [serde_json::json!(["3.11", "3.12"])]);
    }

    #[test]
    fn scikit_build_core_builds_in_a_folder_of_its_own_choice() {
        let project = Project::sample(CHECKED).uninstalled();
        project.use_lean_binding();
        project.cmake("if(NOT GIVEN STREQUAL yes)\nmessage(FATAL_ERROR lost)\nendif()");
        let run = project.build(&format!("{BOTH} --backend pep517 -D GIVEN=yes -C cmake.build-type=Debug"));
        assert_eq!(run.has_no_warning().column("compiled"), [3, 1]);
    }

    #[test]
    fn scikit_build_core_shares_its_core_but_no_folder_that_a_setting_names() {
        let project = Project::sample(CHECKED).uninstalled();
        project.use_lean_binding();
        let outside = project.home.path().join("outside");
        let run = project.build(&format!("{BOTH} --backend pep517 -C 'build-dir={}'", outside.display()));
        assert_eq!(run.has_no_warning().column("compiled"), [3, 1]);
        assert!(!outside.exists());
    }
}

mod needs_launchers {
    use super::*;

    fn with_ccache(project: &mut Project) -> impl Fn() -> Vec<String> + use<> {
        let folder = project.home.path().join("ccache");
        project.prefer(&tool("launchers/bin")).set("CCACHE_DIR", &folder);
        move || {
            let ccache =
                crate::harness::Process::new(tool("launchers/bin/ccache")).env("CCACHE_DIR", &folder);
            let counts = ccache.args(["--print-stats", "--zero-stats"]).output().unwrap();
            let counted =
                counts.lines().filter(|it| it.starts_with("cache_miss") || it.contains("_cache_hit"));
            counted.filter(|line| !line.ends_with("\t0")).map(str::to_owned).collect()
        }
    }

    #[test]
    fn the_users_launcher_sees_only_the_compiles_that_happen() {
        let mut project = scripted("module()").uninstalled();
        let counts = with_ccache(&mut project);
        assert_eq!(project.build(&format!("{BOTH} --launcher ccache")).column("compiled"), [3, 1]);
        assert_eq!(counts(), ["cache_miss\t4"]);
        project.set("CC", format!("{} cc", tool("launchers/bin/ccache").display()));
        assert_eq!(project.build(&format!("{BOTH} --launcher ccache")).column("cached"), [3, 1]);
        assert_eq!(counts(), ["direct_cache_hit\t4"]);
    }

    #[test]
    fn meson_shares_though_it_finds_ccache_by_itself() {
        let mut project = Project::sample(&format!("{CHECKED}build: {{backend: pep517}}"));
        let _counts = with_ccache(&mut project);
        project.replace("pyproject.toml", "scikit-build-core", "meson-python").write("meson.build", MESON);
        let run = project.replace("pyproject.toml", "scikit_build_core.build", "mesonpy").build(BOTH);
        assert_eq!(run.has_no_warning().column("compiled"), [3, 1]);
    }
}

mod needs_cuda {
    use super::*;

    const KERNELS: &str = r#"
write('out/list.txt', os.environ['TORCH_CUDA_ARCH_LIST'])
for name, condition in [('same', '0'), ('host', '!defined __CUDA_ARCH__'), ('device', '__CUDA_ARCH__ == 750')]:
    write(f'{name}.cu', f'''#if {condition}
#define VALUE MINOR
#else
#define VALUE 0
#endif
__global__ void kernel(int *a) {{ *a = VALUE; }}
const char *place() {{ return __FILE__ + VALUE; }}
''')
    sh(f'"$CUDA_HOME"/bin/nvcc -DMINOR={MINOR} -Xcompiler -fPIC -c "$PWD"/{name}.cu -o out/{name}.o')
sh('nvcc -shared out/same.o -o out/libkernels.so')
"#;

    #[test]
    fn a_kernel_is_shared_unless_its_text_differs_for_the_host_or_any_gpu() {
        let mut project = scripted(KERNELS);
        project.set("CUDA_HOME", tool("cu12"));
        let recipe = "flavours: {cuda: {gpu: {archs: [7.5, 8.0+PTX]}}}";
        let run = project.write("whlfactory.yaml", recipe).run(&format!("{BOTH} --no-test")).exits(3);
        run.says("would recompile 1 core file").says("host.cu").says("-DMINOR=11 became -DMINOR=12");

        let run = project
            .append("whlfactory.yaml", "guard: {on-core: ignore}")
            .build(&format!("{BOTH} --no-test --resume"));
        assert_eq!(run.has_no_warning().column("compiled"), [0, 2]);
        let wheel = project.root.join("dist").join(&project.dist()[1]);
        assert_eq!(member(&wheel, "list.txt"), "7.5;8.0+PTX");
        let object = project.home.path().join("same.o");
        fs_err::write(&object, &members(&wheel)["same.o"]).unwrap();
        let listed = crate::harness::Process::new(tool("cu12/bin/cuobjdump")).arg("-lelf").arg(&object);
        assert_eq!(
            Vec::from_iter(listed.output().unwrap().split('.').filter(|it| it.starts_with("sm_"))),
            ["sm_75", "sm_80"]
        );

        project
            .write("steps.py", "module()")
            .run("--python 3.11")
            .exits(1)
            .says("compiled no GPU code")
            .says("FORCE_CUDA");
    }

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn the_torch_recipe_compiles_its_kernel_once_for_each_release() {
        let mut project = Project::copy_of("recipes/torch");
        let run = project.set("CUDA_HOME", tool("cu12")).build(BOTH).has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1, 2, 0]);
        assert_eq!(run.column("test"), ["passed"; 4]);
        assert!(run.column("bundled").iter().all(|list| list.as_array().unwrap().is_empty()));
        let wheel = &run.says("not bundled, since the wheel depends on").wheels()[3];
        assert!(wheel.to_str().unwrap().contains("+torch2.9-cp312"));
        assert!(member(wheel, "METADATA").contains("Requires-Dist: torch==2.9.*"));
    }
}
