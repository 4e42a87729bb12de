//! `backend: sources`: libraries and modules from a list of files.

mod generated_needs_time;
mod platforms;
mod third_party_needs_cxx;

use crate::harness::{Project, Run, evaluate, payload};

/// `tests/sample` without its `CMakeLists.txt`, and with these lines under `build`.
fn sample(build: &str) -> Project {
    let mut project =
        Project::sample(&format!("guard: {{core: [core]}}\nbuild:\n  backend: sources\n{build}\n"));
    project.know_cc();
    fs_err::remove_file(project.root.join("CMakeLists.txt")).unwrap();
    project
}

const WITH_MODULE: &str = "  targets:
    - {library: sample/bin/core, sources: ['core/*.c']}
    - {module: sample._native, sources: [binding/module.c], include: [core], link: [core]}";

/// A package with no module, whose `core/*` make the library that `ask` calls.
fn plain(build: &str, code: &str) -> Project {
    let project = sample(build);
    fs_err::remove_dir_all(project.root.join("core")).unwrap();
    project.write("core/core.c", code).write(
        "src/sample/__init__.py",
        "import ctypes, os\ncore = ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'core.so'))",
    );
    project
}

const PLAIN: &str = "  targets: [{library: sample/core, sources: ['core/*.c']}]";

fn ask(run: &Run, expression: &str) -> String {
    evaluate(&run.wheels()[0], "3.11", &format!("from sample import *; print({expression})"))
}

const ODD: &str = r#"a;b $<BOOL:1> ${x} $(y) $z `w` [ #1,2 > 'q' é @V@ & ;; \\"#;

/// A target's `define` that makes `ODD` a string of C.
fn odd_define() -> String {
    format!("ODD: '\"{}\"'", ODD.replace("${", "$${").replace('\'', "''"))
}

fn odd_text(run: &Run) -> String {
    ask(run, "(setattr(core.odd, 'restype', ctypes.c_char_p) or core.odd()).decode()") + "\\"
}

#[test]
fn defines_flags_links_and_paths_stay_text() {
    let build = format!(
        "  define: {{A: 1, B: 1, C: 1, CMAKE_C_FLAGS: -DE=5}}
  targets:
    - {{library: sample/core, sources: ['core/**/*.c'], define: {{B: 2, C: 2, {}}}}}
os:
  linux:
    build:
      targets:
        - library: sample/core
          include: ['core/$x [ #é']
          flags: {{c: [-D, F=6, -D, 'G=(3 + 4)']}}
          link: [m, 'core/$x [ #é/libh.a', '-Wl,-Map=a map']",
        odd_define()
    );
    let code = "#include \"h.h\"\nconst char* odd(void) { return ODD; }\ndouble cos(double); double (*kept)(double) = cos;
int all(void) { return (((((A * 10 + B) * 10 + C) * 10 + E) * 10 + F) * 10 + G) * 10 + h() + other(); }";
    let project = plain(&build, code);
    project.write("core/$x [ #é/h.h", "int h(void), other(void);").write("h.c", "int h(void) { return 8; }");
    project.write("core/$x [ #é/a ${b}.c", "int other(void) { return 1; }").write("core/.#core.c", "!");
    let script = "cc -c h.c && ar rc 'core/$x [ #é/libh.a' h.o";
    assert!(
        std::process::Command::new("sh")
            .args(["-c", script])
            .current_dir(&project.root)
            .status()
            .unwrap()
            .success()
    );
    let run = project.build("--python 3.11 -D C=3");
    assert_eq!((ask(&run, "core.all()"), odd_text(&run)), ("1235679".to_owned(), ODD.to_owned()));
    assert!(project.root.join("build/whlfactory/default/cmake/a map").exists());
}

#[test]
fn bad_targets_are_refused_by_the_plan() {
    let project = sample("");
    project.write("core/a;b.cc", "");
    let good = "library: a, sources: [core/first.c]";
    for (target, complaint) in [
        ("library: a, sources: ['core/*.cpp']", "matches no file"),
        ("library: a, sources: ['core/*.h']", "suffix is unknown"),
        ("library: a, sources: ['core/*.cc']", "CMake cannot take the path"),
        ("library: a", "has no `sources`"),
        ("sources: [core/first.c]", "either `library` or `module`"),
        ("library: ../a, sources: [core/first.c]", "cannot be called"),
        ("library: a.so, sources: [core/first.c]", "no suffix"),
        ("module: a/b, sources: [core/first.c]", "cannot be called"),
        (&format!("{good}}}, {{library: b/A, sources: [core/first.c]"), "two libraries"),
        (&format!("{good}, include: [nowhere]"), "nowhere does not exist"),
        (&format!("{good}, link: [lib/libb.a]"), "libb.a does not exist"),
        (&format!("{good}, define: {{A-B: 1}}"), "cannot take the macro"),
        (&format!("{good}, third-party: [llvm]"), "no entry `llvm`"),
        (&format!("{good}, third-party: [moving]"), "no `revision`"),
        (&format!("{good}, third-party: [absent]"), "there is no CMakeLists.txt or"),
        ("module: a, sources: [core/first.c]", "cannot hold an extension module"),
    ] {
        let parties = "third-party: {moving: {git: 'file:///nowhere'}, absent: {path: core}}";
        let recipe = format!(
            "wheel: {{py-api: py3}}\nbuild: {{backend: sources, targets: [{{{target}}}], {parties}}}"
        );
        project
            .write("whlfactory.yaml", &recipe)
            .run("--python 3.11")
            .exits(2)
            .says(complaint)
            .says("whlfactory.yaml:");
    }
    assert!(!project.root.join("build").exists());
}

mod needs_conda {
    use super::*;

    #[test]
    fn the_core_compiles_once_and_the_module_finds_it() {
        let project = sample(WITH_MODULE);
        project.append(
            "whlfactory.yaml",
            "test: {command: 'python -c \"import sample, sys; assert sample.minor == sys.version_info[1]\"'}",
        );
        let run = project.build("--python 3.6,3.12,3.13t,pypy3.9").has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1, 1, 1]);
        let files = payload(&run.wheels()[1]);
        assert_eq!(
            files,
            ["sample/__init__.py", "sample/_native.cpython-312-x86_64-linux-gnu.so", "sample/bin/core.so"]
        );
        assert!(!project.read("build/whlfactory/default/logs/3.12.log").contains("patchelf"));

        project.append("whlfactory.yaml", "wheel: {py-api: cp39}");
        project.append("binding/module.c", "#if Py_LIMITED_API != 0x03090000\n#error\n#endif");
        project.replace("whlfactory.yaml", "== sys.version_info[1]", "== 9");
        let run = project.build("--python 3.9,3.12 --resume");
        assert!(run.names()[0].ends_with("cp39-abi3") && run.wheels().len() == 1);
        assert!(payload(&run.wheels()[0]).contains(&"sample/_native.abi3.so".to_owned()));
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_module_finds_the_headers_of_pybind11_and_numpy() {
        let project = sample(&format!("  requires: [pybind11, numpy]\n{WITH_MODULE}"));
        project.append(
            "binding/module.c",
            "#include <numpy/numpyconfig.h>\n#if !__has_include(<pybind11/pybind11.h>)\n#error\n#endif",
        );
        assert_eq!(project.build("--python 3.8,3.12").has_no_warning().column("compiled"), [3, 1]);
    }

    #[test]
    fn with_no_module_one_wheel_is_tested_everywhere_in_the_mode_asked_for() {
        let code = "int mode(void) { return 0\n#ifdef DEBUG\n+1\n#endif\n#ifdef NDEBUG\n+2\n#endif\n#ifdef __FAST_MATH__\n+4\n#endif\n; }";
        let project = plain(PLAIN, code);
        let run = project.build("--python 3.8,3.12").has_no_warning();
        assert!(project.dist()[0].contains("-py3-none-manylinux") && project.dist().len() == 1);
        assert_eq!(run.column("tested_on"), [serde_json::json!(["3.8", "3.12"])]);
        assert!(!project.read("build/whlfactory/default/cmake/build.ninja").contains("slot"));
        assert_eq!(ask(&run, "core.mode()"), "2");
        assert_eq!(ask(&project.build("--python 3.11 --mode debug --resume"), "core.mode()"), "1");
        project.replace("whlfactory.yaml", "sources: [", "fast-math: true, sources: [");
        assert_eq!(
            ask(&project.build("--python 3.11 --resume"), "core.mode(), float('1e-310') * 2"),
            "6 2e-310"
        );
    }

    #[test]
    fn an_optional_library_comes_and_goes_with_its_macro() {
        let build = "  targets:
    - {library: sample/core, sources: [core/core.c], link: [extra]}
    - {library: sample/more/extra, sources: [extra.c], optional: on}";
        let code =
            "int extra(void);\nint value(void) {\n#ifdef WITH_EXTRA\nreturn extra();\n#endif\nreturn 0; }";
        let mut project = plain(build, code);
        project.write("extra.c", "int extra(void) { return 7; }");
        assert_eq!(ask(&project.build("--python 3.11"), "core.value()"), "7");
        assert_eq!(project.build("--python 3.11 --resume").column("status"), ["skipped"]);
        // The flag beats the variable.
        project.set("WHLFACTORY_WITH", "extra");
        let run = project.build("--python 3.12 --resume --without extra");
        assert_eq!((ask(&run, "core.value()").as_str(), payload(&run.wheels()[0]).len()), ("0", 2));
        project.run("plan --without extar").exits(2).says("its optional targets are: extra");
        project.run("plan --with extra --without extra").exits(2).says("both");
        project.replace("core/core.c", "#ifdef WITH_EXTRA", "#if 1");
        project.run("--python 3.11 --resume --without extra").exits(1).says("undefined reference");
    }
}
