//! SDK archives, unpacked by outside tools and used from C++.

use std::path::{Path, PathBuf};

use crate::harness::printed;
use crate::harness::wine::wine;
use crate::harness::{Process, Project, Run, python, tool};

/// The sample, whose core has a version and needs a library from outside, with a static library beside it.
fn sample(recipe: &str) -> Project {
    let project = Project::lean(recipe);
    let (source, library) = (project.home.path().join("far.c"), project.home.path().join("libfar.so.3"));
    fs_err::write(&source, "int far(void) { return 7; }").unwrap();
    let compile = Process::new("cc").args(["-shared", "-fPIC", "-Wl,-soname,libfar.so.3", "-o"]);
    compile.args([&library, &source]).output().unwrap();
    project
        .write("core/second.c", "int far(void); int second(void) { return far(); }")
        .write("spare.c", "int spare(void) { return 100; }")
        .write("src/sample/py.typed", "")
        .cmake(&format!(
            "target_link_libraries(core PRIVATE \"{}\")
            set_target_properties(core PROPERTIES VERSION 1.2.3 SOVERSION 1)
            add_library(spare STATIC spare.c)
            install(FILES core/core.h DESTINATION sample/include/sample)",
            library.display()
        ));
    project
}

fn archive(run: &Run) -> PathBuf {
    run.column("sdk")[0].as_str().unwrap().into()
}

fn unpack(archive: &Path) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let unpacker = match archive.extension().unwrap().to_str().unwrap() {
        "zip" => Process::new("unzip"),
        "gz" => Process::new("tar").arg("xzf"),
        _ => Process::new("7zz").arg("x"),
    };
    unpacker.arg(archive).current_dir(folder.path()).output().unwrap();
    folder
}

/// A C++ program in the archive's `lib`, which prints a sum.
fn compile(sdk: &Path, compiler: &str, sum: &str, libraries: &str) -> PathBuf {
    let declarations = "#include <cstdio>\nextern \"C\" {\n#include <sample/core.h>\nint spare();\n}";
    fs_err::write(sdk.join("main.cpp"), format!("{declarations}\nint main() {{ printf(\"%d\", {sum}); }}"))
        .unwrap();
    let flags = format!("main.cpp -Iinclude -Llib {libraries} -Wl,-rpath,$ORIGIN -o lib/main.exe");
    Process::new(compiler).args(flags.split(' ')).current_dir(sdk).output().unwrap();
    sdk.join("lib/main.exe")
}

fn listing(folder: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let name = |file: walkdir::DirEntry| file.path().strip_prefix(folder).unwrap().display().to_string();
    files.filter(|file| !file.file_type().is_dir()).map(name).collect()
}

#[test]
fn an_archive_is_not_put_where_a_clean_build_would_delete_it() {
    let project = Project::lean("");
    project
        .run("--python 3.12 --sdk build/whlfactory/default/sdk")
        .exits(2)
        .says("a clean build would delete");
}

mod needs_archivers {
    use super::*;

    #[test]
    fn each_flavour_has_one_archive_of_its_first_cell_which_resume_keeps_right() {
        let project = sample(
            "sdk: {headers: [../more], exclude: ['*.a']}
flavours: {a: null, b: {sdk: {exclude: [/python]}}}",
        );
        project.write("../more/extra.h", "1");
        let arguments = "--python 3.11,3.12 --no-test --resume --sdk .";
        let run = project.build(arguments).says("SDK archive: sample-1.0+b-linux_x86_64.sdk.zip");
        assert_eq!(
            Vec::from_iter(run.column("sdk").iter().map(|path| path.is_null())),
            [false, true, false, true]
        );
        assert!(
            run.wheels().len() == 4 && run.wheels().iter().all(|path| path.extension().unwrap() == "whl")
        );
        let (path, before) = (archive(&run), fs_err::read(archive(&run)).unwrap());
        let files = listing(unpack(&path).path()).join(" ");
        assert!(
            files.contains("include/extra.h") && files.contains("cpython-311") && !files.contains("spare")
        );
        assert!(!unpack(Path::new(run.column("sdk")[2].as_str().unwrap())).path().join("python").exists());

        let again = project.build(arguments);
        assert_eq!((again.column("status"), archive(&again)), (vec!["skipped".into(); 4], path.clone()));
        fs_err::remove_file(&path).unwrap();
        let without = project.build("--python 3.11,3.12 --no-test --resume");
        assert!(without.column("status") == ["skipped"; 4] && without.column("sdk")[0].is_null());
        assert_eq!(project.build(arguments).column("status"), ["built", "skipped", "skipped", "skipped"]);
        assert!(fs_err::read(&path).unwrap() == before);

        project.write("../more/extra.h", "2");
        project.build(&format!("{arguments} --flavour a"));
        assert_eq!(fs_err::read(unpack(&path).path().join("include/extra.h")).unwrap(), b"2");
    }
}

mod needs_archivers_and_cxx {
    use super::*;

    #[test]
    fn every_format_is_reproducible_and_serves_a_cxx_program_with_the_build_gone() {
        let project = sample("");
        let build = |format: &str, folder: &str| {
            archive(
                &project
                    .build(&format!("--python 3.11 --no-test --resume --sdk {folder} --sdk-format {format}")),
            )
        };
        let first = ["zip", "tar.gz", "7z"].map(|format| build(format, "first"));
        fs_err::remove_dir_all(project.root.join("build")).unwrap();
        let second = ["zip", "tar.gz", "7z"].map(|format| build(format, "second"));
        fs_err::remove_dir_all(project.root.join("build")).unwrap();
        fs_err::remove_file(project.home.path().join("libfar.so.3")).unwrap();

        for (one, other) in first.iter().zip(&second) {
            assert!(one != other && fs_err::read(one).unwrap() == fs_err::read(other).unwrap(), "{one:?}");
            let sdk = unpack(one);
            let files = listing(sdk.path());
            let for_cxx = [
                "include/sample/core.h",
                "lib/libcore.so",
                "lib/libcore.so.1",
                "lib/libfar.so.3",
                "lib/libspare.a",
            ];
            assert_eq!(Vec::from_iter(files.iter().filter(|path| !path.starts_with("python/"))), for_cxx);
            assert!(files.contains(&"python/sample/py.typed".to_owned()));

            let program = compile(sdk.path(), "c++", "first() + second() + spare()", "-lcore -lspare");
            assert_eq!(Process::new(program).output().unwrap(), "147");
            let code = "import sample, importlib.metadata as m; print(sample.answer, m.version('sample'))";
            let import = Process::new(python("3.11").executable).env("PYTHONPATH", sdk.path().join("python"));
            assert_eq!(import.args(["-c", code]).output().unwrap().trim(), "47 1.0");
        }
    }
}

mod needs_archivers_and_wine {
    use super::*;

    #[test]
    fn a_windows_archive_has_import_libraries_and_the_dlls_that_its_own_need() {
        let recipe = format!(
            "python-search: ['{}']\nstage: [{{from: core/core.h, to: .data/headers/sample/}}]",
            tool("windows").display()
        );
        let mut project = Project::sample(&recipe);
        project.use_wine().cmake("target_link_options(core PRIVATE -Wl,-u,omp_get_max_threads -fopenmp)");
        let sdk = unpack(&archive(&project.build("--platform win_amd64 --python 3.12 --no-test --sdk sdk")));
        let files = listing(&sdk.path().join("lib")).join(" ");
        assert!(files.contains("libcore.dll libcore.dll.a") && files.contains("libgomp-1.dll"), "{files}");
        assert!(!files.contains("native"), "{files}");
        let program = compile(sdk.path(), "x86_64-w64-mingw32-g++-posix", "first() + second()", "-lcore");
        assert_eq!(printed(&mut wine(program)), "42");
    }
}

mod needs_archivers_and_cuda {
    use super::*;

    #[test]
    fn listed_sources_and_crates_give_archives_too() {
        let recipe = format!(
        "build: {{backend: sources, targets: [{{library: sample/core, sources: [core/*.c], link: ['CUDA::cudart']}}]}}
runtime: {{depend: [cudart]}}\nflavours: {{cuda: {{gpu: {{path: '{}'}}}}}}\nsdk: {{headers: [api]}}",
        tool("cu12").display()
    );
        let project = Project::lean(&recipe);
        let second = "int cudaRuntimeGetVersion(int*); int second() { int v; cudaRuntimeGetVersion(&v); return v / 1000; }";
        project.write("core/second.c", second).write("api/sample/core.h", "int second(void);");
        let sdk = unpack(&archive(&project.build("--python 3.12 --no-test --sdk sdk")));
        assert!(sdk.path().join("lib/libcudart.so.12").exists());
        assert_eq!(Process::new(compile(sdk.path(), "c++", "second()", "-lcore")).output().unwrap(), "12");

        let manifest = "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2021'
[lib]\ncrate-type = ['cdylib', 'staticlib']\n[workspace]";
        project
            .write("whlfactory.yaml", "build: {backend: cargo, module: sample.sums}\nsdk: {headers: [api]}");
        project
            .write("Cargo.toml", manifest)
            .write("src/lib.rs", "#[no_mangle] extern \"C\" fn second() -> i32 { 3 }");
        let sdk = unpack(&archive(&project.build("--python 3.12 --no-test --sdk sdk --compression none")));
        for libraries in ["-lsums", "-l:libsums.a"] {
            assert_eq!(
                Process::new(compile(sdk.path(), "c++", "second()", libraries)).output().unwrap(),
                "3"
            );
        }
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn there_is_no_archive_of_a_failed_wheel_or_of_no_library() {
        let project = Project::lean("test: {command: 'false'}");
        project.run("--python 3.11 --sdk CMakeLists.txt").exits(2).says("cannot be a folder");
        project.run("--python 3.11 --sdk sdk --sdk-format rar").exits(2).says("zip, tar.gz, 7z");
        project.run("--python 3.11 --sdk sdk").exits(1).says("failed its test");
        project.write("whlfactory.yaml", "sdk: {headers: [nowhere]}");
        project
            .run("--python 3.11 --sdk sdk --resume")
            .exits(2)
            .says("`sdk.headers` (nowhere) matches nothing");
        project.write("whlfactory.yaml", "").replace("CMakeLists.txt", "core SHARED", "core OBJECT");
        project.replace("CMakeLists.txt", "TARGETS core", "TARGETS");
        project.run("--python 3.11 --sdk sdk --resume").exits(1).says("would hold no library");
        assert!(!project.root.join("sdk").exists());
    }
}
