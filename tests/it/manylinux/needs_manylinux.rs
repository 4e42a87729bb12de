//! Each language and each backend, built for an old glibc.

use std::path::{Path, PathBuf};

use whlfactory::binary::Library;

use crate::backend::pep517::with_setup_py_and_python_h;
use crate::harness::{
    CHECKED, Process, Project, auditwheel_level, evaluate, glibc_in, judge, member, payload, scratch, tool,
};

const ANSWER: &str = "import sample; print(sample.answer)";
pub const CPP_ANSWER: &str = r#"1.5 ".c" 1.5 is long enough for the heap 1 own "/no/such" stream 111"#;

fn cached(mut project: Project) -> Project {
    project.set("WHLFACTORY_CACHE_DIR", tool("manylinux"));
    project
}

/// `tests/sample` in C++20, with a core and a module that hand each other strings, streams and exceptions.
pub fn cpp_sample(recipe: &str) -> Project {
    let project = cached(Project::sample(recipe));
    project.write("core/core.cpp", include_str!("core.cpp"));
    project.write("binding/module.cpp", include_str!("module.cpp"));
    project.replace("CMakeLists.txt", "LANGUAGES C)", "LANGUAGES CXX)\nset(CMAKE_CXX_STANDARD 20)");
    project.replace("CMakeLists.txt", "*.c)", "*.cpp)").replace("CMakeLists.txt", "module.c)", "module.cpp)");
    project
}

fn toolchain(glibc: u32) -> PathBuf {
    let toolchains = fs_err::read_dir(tool("manylinux/toolchains-v1")).unwrap().map(|it| it.unwrap().path());
    let mut folders =
        toolchains.filter(|it| it.to_str().unwrap().contains(&format!("glibc2.{glibc}-x86_64")));
    folders.find(|it| it.is_dir()).unwrap()
}

/// What `code` prints under the real glibc that the wheel's tag names, and GCC 8's C++ library.
#[track_caller]
pub fn on_old_system(wheel: &Path, code: &str) -> String {
    let (glibc, site) = (glibc_in(wheel), scratch());
    assert!(auditwheel_level(wheel) <= glibc);
    zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap().extract(site.path()).unwrap();
    let libraries = toolchain(glibc).join("x86_64-conda-linux-gnu/sysroot/lib64");
    let python = site.path().join("python");
    Process::new("cp").arg(tool("old-python/bin/python")).arg(&python).output().unwrap();
    let patchelf =
        Process::new(judge("patchelf")).arg("--set-interpreter").arg(libraries.join("ld-linux-x86-64.so.2"));
    patchelf.arg(&python).output().unwrap();
    let path = std::env::join_paths([libraries, tool("old-libraries/lib")]).unwrap();
    let check = format!("import os; assert os.confstr('CS_GNU_LIBC_VERSION') == 'glibc 2.{glibc}'\n{code}");
    let python = Process::new(python).args(["-c", &check]).env("PYTHONHOME", tool("old-python"));
    python.env("LD_LIBRARY_PATH", path).current_dir(site.path()).output().unwrap().trim().to_owned()
}

#[test]
fn strings_streams_and_exceptions_of_cpp_20_pass_between_libraries() {
    let mut project = cpp_sample(CHECKED);
    project.cache_objects();
    for (glibc, options) in [(28, "LINKER:--as-needed"), (17, "-static-libstdc++ -static-libgcc")] {
        project.cmake(&format!("target_link_options(_native PRIVATE {options})"));
        let run = project
            .build(&format!("--python 3.12 --manylinux 2_{glibc} --resume -o dist/{glibc}"))
            .has_no_warning();
        let wheel = &run.wheels()[0];
        assert_eq!((glibc_in(wheel), &run.column("compiled")[0]), (glibc, &2.into()));
        assert_eq!(on_old_system(wheel, ANSWER), CPP_ANSWER);
        assert_eq!(evaluate(wheel, "3.12", ANSWER), CPP_ANSWER);
        // With the cache's path in it, this library would get another hashed name on each machine.
        let state = Library::read(&toolchain(glibc).join("lib/libcxxstate.so.1")).unwrap().unwrap();
        assert!(state.search_paths.is_empty());
    }
    let again = project.build("--python 3.12 --manylinux 2_17 --resume --offline -o dist/17");
    assert_eq!(again.column("status"), ["skipped"]);
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn the_core_compiles_once_where_cmake_scans_for_modules() {
    let mut project = cpp_sample(CHECKED);
    let plain = tempfile::tempdir().unwrap();
    fs_err::rename(&project.root, plain.path().join("project")).unwrap();
    project.root = plain.path().join("project");
    assert_eq!(
        project.build("--python 3.11,3.12 --manylinux 2_28").has_no_warning().column("compiled"),
        [2, 1]
    );
    assert!(project.read("build/whlfactory/default/cmake/build.ninja").contains(".ddi"));
}

#[test]
fn fortran_and_openmp_bring_their_libraries() {
    let project = cached(Project::sample(CHECKED));
    let code = "integer(4) function second() bind(c)\ncharacter(9) :: text\ninteger :: n\nn = 0\n\
        !$omp parallel num_threads(3) reduction(+:n)\nn = n + 1\n!$omp end parallel\n\
        write(text, '(I0)') n\nread(text, *) second\nend function\n";
    project.write("core/second.f90", code).replace("CMakeLists.txt", "LANGUAGES C", "LANGUAGES C Fortran");
    project.replace("CMakeLists.txt", "core/*.c)", "core/first.c core/*.f90)");
    project
        .cmake("find_package(OpenMP REQUIRED)\ntarget_link_libraries(core PRIVATE OpenMP::OpenMP_Fortran)");
    let run = project.build("--python 3.7,3.12 --manylinux 2_17").has_no_warning();
    assert_eq!(run.column("compiled"), [3, 1]);
    let (wheel, files) = (&run.wheels()[1], payload(&run.wheels()[1]).join(" "));
    assert!(files.contains("libgfortran-") && files.contains("libgomp-"), "{files}");
    assert_eq!(on_old_system(wheel, ANSWER), "43");
    assert!(member(wheel, ".cdx.json").contains(r#""version": "16."#));
}

#[test]
fn the_projects_own_backend_and_listed_sources_take_the_compilers() {
    let mut own = cached(with_setup_py_and_python_h("", ""));
    own.set("CPPFLAGS", "-I/usr/include -isystem /usr/include/x86_64-linux-gnu/");
    own.append("core/first.c", "#include <zlib.h>\n_Static_assert(__GLIBC_MINOR__ == 28, \"old headers\");");
    own.set("CC", "/usr/bin/gcc").write("whlfactory.yaml", CHECKED);
    let listed = cached(Project::sample(
        "build: {backend: sources, targets: [{module: sample._native, sources: ['*/*.c'], include: [core]}]}",
    ));
    for (project, warnings) in [(own, 1), (listed, 0)] {
        project.append("core/first.c", "#include <dlfcn.h>\nvoid *own(void) { return dlopen(0, RTLD_NOW); }");
        let run = project.build("--python 3.8,3.12 --manylinux 2_28");
        assert_eq!(run.stderr.matches("its own GCC, and not with CC=/usr/bin/gcc").count(), warnings);
        assert_eq!(run.column("compiled"), [3, 1]);
        assert_eq!(on_old_system(&run.wheels()[1], ANSWER), "42");
    }
}

#[test]
fn a_crate_links_to_the_old_glibc() {
    let project = cached(Project::empty());
    let code =
        "#[no_mangle] pub extern \"C\" fn answer() -> i32 { std::thread::spawn(|| 42).join().unwrap() }";
    project
        .write("whlfactory.yaml", "build: {backend: cargo, module: sample.core, manylinux: 2_17}")
        .write("Cargo.toml", "[package]\nname = 'sample'\nversion = '1.0.0'\n[lib]\ncrate-type = ['cdylib']")
        .write("src/lib.rs", code)
        .write("python/sample/__init__.py", "");
    let run = project.build("--python 3.12").has_no_warning();
    let code = "import ctypes, glob; print(ctypes.CDLL(glob.glob('sample/*.so')[0]).answer())";
    assert_eq!(on_old_system(&run.wheels()[0], code), "42");
}

#[test]
fn a_library_of_this_machine_is_found_and_one_that_is_too_new_is_named() {
    let project = cached(Project::lean(CHECKED));
    project.link_c_library();
    project.append("core/first.c", "#include <zlib.h>\nconst char *zlib(void) { return zlibVersion(); }");
    project.cmake("find_package(ZLIB REQUIRED)\ntarget_link_libraries(core PRIVATE ZLIB::ZLIB)");
    assert_eq!(glibc_in(&project.build("--python 3.12 --manylinux 2_28").has_no_warning().wheels()[0]), 28);

    project.append("core/first.c", "#include <openssl/rand.h>\nint ready(void) { return RAND_status(); }");
    project.cmake("target_link_libraries(core PRIVATE crypto)");
    let run = project.run("--python 3.12 --manylinux 2_28").exits(1).says("too new for manylinux_2_28");
    run.says("x86_64-linux-gnu/libcrypto.so").says("GLIBC_2.3");

    // As a static library of this machine would be.
    project.write("../new.c", "int gettid(void);\nint thread(void) { return gettid(); }");
    assert!(project.shell("cc -fPIC -c ../new.c -o ../new.o").status().unwrap().success());
    project.replace("CMakeLists.txt", "PRIVATE crypto", "PRIVATE ${CMAKE_SOURCE_DIR}/../new.o");
    project
        .run("--python 3.12 --manylinux 2_28")
        .exits(1)
        .says("functions that glibc 2.28 lacks")
        .says("gettid");
}

#[test]
fn a_compiler_that_the_project_names_itself_is_warned_of() {
    let project = cached(Project::lean(""));
    let run = project.build("--python 3.12 --manylinux 2_28 --no-test -D CMAKE_C_COMPILER=/usr/bin/gcc");
    run.says("compiles with /usr/bin/gcc, and not with the GCC of --manylinux");
}

#[test]
#[ignore = "heavy: it fetches a gigabyte"]
fn an_empty_cache_with_a_space_in_its_path_needs_no_compiler_and_no_micromamba() {
    let mut project = cpp_sample("");
    let (cache, bin) = (project.home.path().join("cache"), project.home.path().join("bin"));
    fs_err::create_dir(&bin).unwrap();
    for program in ["sh", "uname", "uv", "python3"] {
        let found = which::which(program).unwrap_or_else(|_| judge(program));
        let found = if program == "python3" { crate::harness::python("3.12").executable } else { found };
        std::os::unix::fs::symlink(found, bin.join(program)).unwrap();
    }
    project.set("WHLFACTORY_CACHE_DIR", cache).set("PATH", bin);
    let run = project.build("--python 3.12 --manylinux 2_34").says("fetching GCC 14").has_no_warning();
    assert!(auditwheel_level(&run.wheels()[0]) <= 34);
    assert_eq!(evaluate(&run.wheels()[0], "3.12", ANSWER), CPP_ANSWER);
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn strings_streams_and_exceptions_pass_to_and_from_torch() {
    let code = "#include <ATen/ATen.h>\n#include <filesystem>\n#include <sstream>\n\
        extern \"C\" int first() { try { at::zeros({2}) + at::zeros({3}); } catch (const c10::Error &error) {\n\
        std::ostringstream out; out << at::full({1}, 2.5) << error.msg() << std::filesystem::path(\"a\");\n\
        return out.str().find(\"2.5\") < 9 && out.str().find(\"must match\") < 99 ? 40 : 0; } return 0; }";
    let flags = "from torch.utils import cpp_extension as c\nsources[1] = 'core/first.cpp'\n\
        extensions = [c.CppExtension('sample._native', sources, include_dirs=['core'])]";
    let project = cached(with_setup_py_and_python_h(flags, "install_requires=['torch==2.8.*']"));
    project
        .write("core/first.cpp", code)
        .write("src/sample/__init__.py", "import torch\nfrom ._native import *");
    let test = "test: {command: 'python -c \"import sample; assert sample.answer == 42\"'}";
    project.write("whlfactory.yaml", &format!("build: {{requires: [torch==2.8.*]}}\n{test}"));
    let run = project.build("--python 3.12 --manylinux 2_28");
    assert_eq!((glibc_in(&run.wheels()[0]), &run.column("test")[0]), (28, &"passed".into()));
}

mod needs_cuda {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn nvcc_takes_the_old_host_compiler() {
        let mut project = cached(Project::copy_of("recipes/demo"));
        let run = project
            .set("CUDA_HOME", tool("cu13"))
            .build("--python 3.12 --flavour cuda --archs 80 --quick --manylinux 2_28");
        assert_eq!(on_old_system(&run.wheels()[0], "import demo; print(demo.info().backend)"), "cuda");
    }
}

mod needs_qemu {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn aarch64_is_built_here() {
        let test = format!("import sample; assert sample.answer == {CPP_ANSWER:?}");
        let project = cpp_sample(&format!(
            "python-search: ['{}']\ntest: {{command: 'python ${{source}}/check.py'}}",
            tool("aarch64").display()
        ));
        let run =
            project.write("check.py", &test).build("--platform linux_aarch64 --python 3.12 --manylinux 2_28");
        assert!(
            run.stdout.ends_with("manylinux_2_28_aarch64.whl\n") && auditwheel_level(&run.wheels()[0]) <= 28
        );
        assert_eq!(run.has_no_warning().column("test"), ["passed"]);
    }
}

mod needs_debian {
    use super::*;

    #[test]
    fn the_systems_own_python_builds_for_an_older_system() {
        let project = cached(with_setup_py_and_python_h("", ""));
        project.append("core/first.c", "#include <dlfcn.h>\nvoid *own(void) { return dlopen(0, RTLD_NOW); }");
        let run = project.build("--python /usr/bin/python3 --manylinux 2_17").has_no_warning();
        assert!(auditwheel_level(&run.wheels()[0]) <= 17);
    }
}
