//! `init`, whose recipes must build, and the recipe's schema.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Project, Run, accepted, evaluate, judge, tool, verdict};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const KERNEL: &str =
    "__global__ void fill(int* out) { *out = 1; }\nextern \"C\" int on_device() { return 5; }\n";

fn validator(recipes: &[PathBuf]) -> Command {
    let mut validator = Command::new(judge("check-jsonschema"));
    validator.arg("--schemafile").arg(Path::new(ROOT).join("docs/recipe.schema.json")).args(recipes);
    validator
}

#[track_caller]
fn init_and_build(project: &Project) -> Run {
    assert!(project.build("init").stdout.trim().ends_with("whlfactory.yaml"));
    println!("{}", project.read("whlfactory.yaml"));
    accepted(&mut validator(&[project.root.join("whlfactory.yaml")]));
    project.build("--python 3.12")
}

fn sample_without(files: &[&str]) -> Project {
    let mut project = Project::copy_of("tests/sample");
    project.know_cc();
    for name in files.iter() {
        fs_err::remove_file(project.root.join(name)).unwrap();
    }
    project
}

fn answer(run: &Run, at: usize) -> String {
    evaluate(&run.wheels()[at], "3.12", "import sample; print(sample.answer)")
}

mod needs_cuda {
    use super::*;

    #[test]
    fn a_cmake_project_gets_flavours_for_its_cuda_option_and_its_tests_run() {
        let mut project = sample_without(&[]);
        project.know_cuda().set("CUDAARCHS", "75").write("kernel.cu", KERNEL);
        project.write(
            "tests/test_it.py",
            "import sample\ndef test_it(): open(__file__ + '.ran', 'a').write('x')",
        );
        project.cmake(
            "option(SAMPLE_USE_CUDA \"\" ON)\noption(CUDA_FAST_MATH \"\" OFF)\n# option(USE_HIP \"\" OFF)
        if(SAMPLE_USE_CUDA)
          enable_language(CUDA)
          target_sources(core PRIVATE kernel.cu)
          target_compile_definitions(core PRIVATE EXTRA=1)
        endif()",
        );
        let run = init_and_build(&project);
        assert_eq!(run.column("flavour"), ["cpu", "cuda"]);
        assert_eq!(
            [answer(&run, 0), answer(&run, 1), project.read("tests/test_it.py.ran")],
            ["42", "43", "xx"]
        );

        project.write("whlfactory.yaml", "# mine").run("init").exits(2).says("exists already");
        assert_eq!(project.read("whlfactory.yaml"), "# mine");
        Project::empty().run("init").exits(2).says("nothing to compile");
        project.run("init nowhere").exits(2).says("not a folder");
    }

    #[test]
    fn bare_sources_become_a_module_or_a_library() {
        let project = sample_without(&["pyproject.toml", "CMakeLists.txt"]);
        project.write("core/root.c", "#include <math.h>\ndouble root(double x) { return cbrt(x); }");
        project.write("core/tool.c", "int main(void) { return missing(); }").write("tests/check.c", "#error");
        assert_eq!(answer(&init_and_build(&project), 0), "42");

        let mut project = sample_without(&["CMakeLists.txt", "binding/module.c"]);
        project.know_cuda().set("CUDAARCHS", "75").write("core/kernel.cu", KERNEL);
        project.replace(
            "core/second.c",
            "#ifndef",
            "#ifdef WITH_CUDA\nint on_device(void);\n#define EXTRA on_device()\n#endif\n#ifndef",
        );
        project.write(
            "src/sample/__init__.py",
            "import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/core.so').second()",
        );
        let run = init_and_build(&project);
        assert_eq!([answer(&run, 0), answer(&run, 1)], ["2", "7"]);
    }
}

mod needs_cuda_and_pyo3 {
    use super::*;

    #[test]
    fn crates_build_with_and_without_maturin() {
        let manifest = "[package]\nname = 'fast-sum'\nversion = '0.3.0'\nedition = '2021'
[lib]\ncrate-type = ['cdylib']\n[features]\ndefault = ['cuda']\ncuda = []\n[workspace]";
        let code =
            "#[no_mangle]\npub extern \"C\" fn answer() -> i32 { 1 + cfg!(feature = \"cuda\") as i32 }";
        let load = "import ctypes, glob\nanswer = ctypes.CDLL(glob.glob(__path__[0] + '/*.so')[0]).answer()";
        let mut project = Project::empty();
        project
            .write("Cargo.toml", manifest)
            .write("src/lib.rs", code)
            .write("python/sample/__init__.py", load);
        let run = init_and_build(project.set("CUDA_HOME", tool("cu12")).cache_crates());
        assert_eq!([answer(&run, 0), answer(&run, 1)], ["1", "2"]);

        // pyo3-ffi stands for PyO3, whose macros take long to compile.
        let maturin = "[build-system]\nrequires = ['maturin']\nbuild-backend = 'maturin'
[tool.maturin]\npython-source = 'python'\nmodule-name = 'sample.native'\nprofile = 'dev'";
        let code = "use pyo3_ffi::*;\n#[no_mangle]\nunsafe extern \"C\" fn PyInit_native() -> *mut PyObject {
        let definition = PyModuleDef { m_base: PyModuleDef_HEAD_INIT, m_name: c\"native\".as_ptr(), ..std::mem::zeroed() };
        PyModule_Create(Box::leak(Box::new(definition)))\n}";
        fs_err::remove_file(project.root.join("whlfactory.yaml")).unwrap();
        project.replace(
            "Cargo.toml",
            "[features]\ndefault = ['cuda']\ncuda = []",
            "[dependencies]\npyo3-ffi = '0.30'",
        );
        project.write("pyproject.toml", maturin).write("src/lib.rs", code);
        let run = init_and_build(
            project.write("python/sample/__init__.py", "from .native import __name__ as answer"),
        );
        assert_eq!([&run.names()[0], &answer(&run, 0)], ["fast_sum-0.3.0-cp312-cp312", "sample.native"]);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_cmake_project_with_no_metadata_and_no_install_builds() {
        let project = sample_without(&["pyproject.toml"]);
        project.replace("CMakeLists.txt", "install(TARGETS core _native DESTINATION sample)", "");
        project.replace("CMakeLists.txt", "project(sample", "project(Other-Name VERSION 1.10");
        let run = init_and_build(&project);
        assert_eq!([&run.names()[0], &answer(&run, 0)], ["other_name-1.10-cp312-cp312", "42"]);

        let project = sample_without(&["pyproject.toml"]);
        project
            .write("CMakeLists.txt", "project(sample C)\nadd_library(${PROJECT_NAME} SHARED core/first.c)");
        let load = "import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/libsample.so').first()";
        let run = init_and_build(project.write("src/sample/__init__.py", load));
        assert_eq!([&run.names()[0], &answer(&run, 0)], ["sample-0.1.0-py3-none", "40"]);
    }

    #[test]
    fn the_shipped_schema_is_current_and_agrees_with_the_parser() {
        let project = Project::empty();
        let shipped = fs_err::read_to_string(Path::new(ROOT).join("docs/recipe.schema.json")).unwrap();
        assert!(
            project.build("schema").stdout == shipped,
            "run: cargo run -q -- schema > docs/recipe.schema.json"
        );

        let examples =
            walkdir::WalkDir::new(Path::new(ROOT).join("recipes")).max_depth(2).into_iter().flatten();
        let mut recipes = Vec::from_iter(examples.map(walkdir::DirEntry::into_path));
        recipes.retain(|path| path.extension().is_some_and(|suffix| suffix == "yaml"));
        assert!(recipes.len() >= 2);
        let loose = "python: [3.10]\nproject: {name: a, version: 1}\nos: {linux: null}\nwheel: {label: false}
build: {mode: Debug, define: {A: 1, B: true, C: null}, forward-env: [A*, {define: B, from: [C]}]}
flavours: {a: null, b: {gpu: {archs: [75, 8.0]}, test: null, optional: true}}";
        for (name, text) in [("empty.yaml", ""), ("loose.yaml", loose)] {
            recipes.push(project.write(name, text).root.join(name));
            assert!(!project.run(&format!("plan {name}")).stderr.contains(&format!("{name}:")));
        }
        accepted(&mut validator(&recipes));
        for (text, culprit) in [
            ("biuld: {}", "biuld"),
            ("flavours: {a: {os: {linux: {sdk: {header: []}}}}}", "header"),
            ("build: {mode: fast}", "fast"),
            ("stage: [{form: a}]", "form"),
        ] {
            project.write("whlfactory.yaml", text).run("plan").exits(2).says(culprit);
            let (is_accepted, refusal, _) = verdict(&mut validator(&[project.root.join("whlfactory.yaml")]));
            assert!(!is_accepted && refusal.contains(culprit), "{refusal}");
        }
    }

    #[test]
    fn a_modules_output_name_and_folder_are_followed() {
        for (variable, property) in [
            ("set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)", ""),
            ("", "LIBRARY_OUTPUT_DIRECTORY \"${CMAKE_CURRENT_SOURCE_DIR}/out\""),
        ] {
            let project = sample_without(&["pyproject.toml"]);
            let lists = project
                .read("CMakeLists.txt")
                .replace("_native", "binding")
                .replace("install(", "# install(");
            project.write("CMakeLists.txt", &lists.replace("file(GLOB", &format!("{variable}\nfile(GLOB")));
            project.replace(
                "CMakeLists.txt",
                "INSTALL_RPATH \"$ORIGIN\"",
                &format!("OUTPUT_NAME _native {property}"),
            );
            assert_eq!(answer(&init_and_build(&project), 0), "42");
        }
    }

    #[test]
    fn a_program_crate_gets_a_script_and_setup_pys_settings_a_warning() {
        let project = Project::empty();
        project.write("Cargo.toml", "[package]\nname = 'tool'\nversion = '1.0.0'\nedition = '2021'");
        let run = init_and_build(project.write("src/main.rs", "fn main() {}"));
        assert!(crate::harness::members(&run.wheels()[0]).contains_key("tool-1.0.0.data/scripts/tool"));

        let project = sample_without(&["CMakeLists.txt"]);
        project
            .write("setup.py", "Extension('a', [], define_macros=[('A', '1')])")
            .build("init")
            .says("define_macros");
        assert!(project.read("whlfactory.yaml").contains("define_macros"));
    }
}
