//! Environments, the fixed paths of a build tree, and the Python that runs in them.

use std::path::{Path, PathBuf};

use whlfactory::error::{Kind, Result};
use whlfactory::python::{
    BuildEnvironment, BuildSystem, Environment, Interpreter, Slot, import_modules, prepare_metadata,
};
use whlfactory::stamp::Stamp;
use whlfactory::uv::Uv;
use whlfactory::variables::Variables;

use crate::harness::{judge, log, python, scratch, uv, wheel, write};

fn ask(environment: &Environment, code: &str) -> String {
    environment.process("python").args(["-c", code]).output().unwrap().trim().to_owned()
}

fn prepare(interpreter: &Interpreter, folder: &Path, requirements: &[&str]) -> BuildEnvironment {
    let requirements: Vec<String> = requirements.iter().map(ToString::to_string).collect();
    let place = BuildEnvironment::folder_in(folder);
    let environment = Environment::create(&uv(), interpreter, &place, &requirements, &log()).unwrap();
    BuildEnvironment::prepare(&uv(), interpreter, folder, environment, &log()).unwrap()
}

fn switch(folder: &Path, name: &str, requirements: &[&str]) -> Environment {
    let prepared = prepare(&python(name), &folder.join(name), requirements);
    Slot::new(folder).switch_to(&python(name), &prepared).unwrap()
}

#[test]
fn a_wheel_is_installed_afresh_and_kept_out_of_uvs_cache() {
    let folder = scratch();
    let [cache, links, out, root] =
        ["cache", "links", "out #1; [a]", "env"].map(|name| folder.path().join(name));
    wheel(&links, "needed", "", &[("needed.py", "")]);
    let variables = Variables::current().with("UV_CACHE_DIR", &cache).with("UV_FIND_LINKS", &links);
    let uv = Uv::new(&judge("uv"), true, &variables);
    let metadata = "Provides-Extra: test\nRequires-Dist: needed; extra == 'test'\n";

    let first = wheel(&out, "demo", metadata, &[("demo.py", "N = 1")]);
    let environment =
        Environment::create(&uv, &python("3.12"), &root, &[format!("{}[test]", first.display())], &log())
            .unwrap();
    assert_eq!(ask(&environment, "import demo, needed; print(demo.N)"), "1");
    environment
        .install_wheel_alone(&uv, &wheel(&out, "demo", metadata, &[("demo.py", "N = 2")]), &log())
        .unwrap();
    assert_eq!(ask(&environment, "import demo; print(demo.N)"), "2");

    let cached: Vec<_> =
        walkdir::WalkDir::new(cache).into_iter().map(|entry| entry.unwrap().file_name().to_owned()).collect();
    assert!(cached.contains(&"needed.py".into()) && !cached.contains(&"demo.py".into()));
    let missing = environment.install(&uv, &["absent".into()], &log()).unwrap_err();
    assert!(missing.message.contains("absent") && missing.hint.unwrap().contains("--offline"));
}

/// The METADATA of a project, which must be left as it was.
fn metadata(name: &str, system: &BuildSystem, files: &[(&str, &str)]) -> Result<String> {
    let (source, work) = (scratch(), scratch());
    for (path, text) in files.iter() {
        write(&source.path().join(path), text);
    }
    let count = || walkdir::WalkDir::new(source.path()).into_iter().count();
    let before = count();
    let variables =
        [("PATH".into(), judge("").into()), ("SETUPTOOLS_SCM_PRETEND_VERSION".into(), "4.5".into())];
    let environment = Environment::create(&uv(), &python(name), &work.path().join("venv"), &[], &log())?;
    let info = prepare_metadata(&uv(), &environment, system, source.path(), work.path(), &variables, &log())?;
    assert_eq!(count(), before);
    Ok(fs_err::read_to_string(info.join("METADATA"))?)
}

#[test]
fn a_backend_in_the_tree_gets_its_requirements_and_must_have_the_hook() {
    let system =
        BuildSystem { backend: Some("own".into()), backend_path: vec!["tools".into()], requires: vec![] };
    let backend = "import pathlib\n\
        def get_requires_for_build_wheel(settings): return ['CMake>=999', 'ninja>=999', 'six==1.17.0']\n\
        def prepare_metadata_for_build_wheel(folder, settings):\n import six\n info = pathlib.Path(folder, 'a.dist-info')\n \
        info.mkdir()\n (info / 'METADATA').write_text(six.__version__)\n return info.name";
    assert_eq!(metadata("3.9", &system, &[("tools/own.py", backend)]).unwrap(), "1.17.0");
    let refusal = metadata("3.9", &system, &[("tools/own.py", "")]).unwrap_err();
    assert!(refusal.kind == Kind::Input && refusal.to_string().contains("no prepare_metadata"), "{refusal}");
}

mod needs_conda {
    use super::*;

    #[test]
    fn requirements_report_the_same_paths_for_every_interpreter() {
        let folder = scratch();
        let slot = Slot::new(folder.path());
        let mut states = Vec::new();
        for name in ["3.11", "3.12", "3.11"] {
            let environment =
                switch(folder.path(), name, &["pybind11==2.13.6", "nanobind==2.4.0", "numpy==2.2.1"]);
            let code = "import nanobind, numpy, pybind11, sysconfig\n\
            print(pybind11.get_include(), nanobind.cmake_dir(), numpy.get_include(), sysconfig.get_path('purelib'), sep='\\n')";
            let paths: Vec<PathBuf> = ask(&environment, code).lines().map(PathBuf::from).collect();
            assert!(paths[..3].iter().all(|path| path.starts_with(&slot.site)), "{paths:?}");
            assert!(paths[3].join("pybind11/include").is_dir());
            assert_eq!(environment.cmake_hints().unwrap().numpy_include.as_ref(), Some(&paths[2]));
            let cmake = environment.process("pybind11-config").arg("--cmakedir").output().unwrap();
            assert!(
                cmake.contains(slot.site.to_str().unwrap())
                    && environment.python.starts_with(folder.path().join(name))
            );

            let level = slot.include.join("patchlevel.h");
            assert!(fs_err::read_to_string(&level).unwrap().contains(&format!("\"{name}.")));
            states.push(
                [level, paths[0].join("pybind11/pybind11.h")].map(|file| Stamp::of(&file).unwrap().modified),
            );
        }
        assert!(
            states.windows(2).all(|pair| pair[0][0] < pair[1][0] && pair[0][1] == pair[1][1]),
            "{states:?}"
        );
        switch(folder.path(), "pypy3.9", &[]);
        assert!(!slot.site.join("numpy").exists() && !slot.include.join("cpython/pytime.h").exists());
    }

    #[test]
    fn path_files_and_cmake_entry_points_lead_into_the_slot() {
        let folder = scratch();
        let points =
            "[cmake.prefix]\na = kit\n[cmake.module]\na = kit:MODULES\n[cmake.root]\nKit = kit.share\n";
        let files = [
            ("kit/__init__.py", "print('chatter')\nMODULES = 'kit.modules'"),
            ("kit/modules/__init__.py", ""),
            ("kit/share/KitConfig.cmake", ""),
            ("kit.pth", "more\n"),
            ("more/added.py", ""),
            ("kit-1.0.dist-info/entry_points.txt", points),
        ];
        let kit = wheel(folder.path(), "kit", "", &files);
        let site = Slot::new(folder.path()).site;
        for name in ["3.6", "3.13t", "3.14", "pypy3.9"] {
            let environment = switch(folder.path(), name, &[kit.to_str().unwrap()]);
            assert!(
                ask(&environment, "import added; print(ascii(added.__file__))")
                    .ends_with("/site/more/added.py'")
            );
            let hints = environment.cmake_hints().unwrap();
            assert_eq!(
                (hints.prefixes, hints.modules),
                (vec![site.join("kit")], vec![site.join("kit/modules")])
            );
            assert_eq!(
                (hints.roots, hints.numpy_include),
                (vec![("Kit".into(), site.join("kit/share"))], None)
            );
        }
    }

    #[test]
    fn a_failed_import_names_the_module_and_the_cause() {
        let folder = scratch();
        let files = [
            ("demo/__init__.py", ""),
            ("demo/good.py", ""),
            ("demo/native.so", "no library"),
            ("demo/crash.py", "import os; os.abort()"),
        ];
        let demo = wheel(folder.path(), "demo", "", &files).display().to_string();
        write(&folder.path().join("beside.py"), "");
        for name in ["3.6", "3.14"] {
            let environment = Environment::create(
                &uv(),
                &python(name),
                &folder.path().join("env"),
                std::slice::from_ref(&demo),
                &log(),
            )
            .unwrap();
            let import = |module: &str| {
                import_modules(&environment, &["demo.good".into(), module.into()], folder.path(), &log())
            };
            import("demo").unwrap();
            for (module, cause) in [
                ("demo.native", "file too short"),
                ("demo.crash", "SIGABRT"),
                ("beside", "No module named"),
                ("json", "not from the installed wheel"),
            ] {
                let failure = import(module).unwrap_err();
                assert!(failure.message.contains(module) && failure.to_string().contains(cause), "{failure}");
            }
        }
    }
}

mod needs_debian {
    use super::*;

    #[test]
    fn debians_headers_are_whole_in_the_slot() {
        let folder = scratch();
        let (debian, slot) = (python("/usr/bin/python3"), Slot::new(folder.path()));
        let prepared = prepare(&debian, &folder.path().join("env"), &[]);
        slot.switch_to(&debian, &prepared).unwrap();
        assert!(
            fs_err::read_to_string(slot.include.join("pyconfig.h"))
                .unwrap()
                .contains("#define SIZEOF_VOID_P")
        );
        assert!(debian.library.is_some());
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn scikit_build_core_gives_a_dynamic_version_without_configuring() {
        let system = BuildSystem {
            requires: vec!["scikit-build-core".into()],
            backend: Some("scikit_build_core.build".into()),
            ..Default::default()
        };
        let project = "[project]\nname = 'demo'\ndynamic = ['version']\n[tool.setuptools_scm]\n[tool.scikit-build]\n\
        metadata.version.provider = 'scikit_build_core.metadata.setuptools_scm'\n";
        let files = [("pyproject.toml", project), ("CMakeLists.txt", "message(FATAL_ERROR configured)")];
        assert!(metadata("3.12", &system, &files).unwrap().contains("Version: 4.5"));
    }

    #[test]
    fn a_setup_script_answers_with_old_and_new_setuptools() {
        let setup = "from setuptools import setup, Extension\nfrom about import VERSION\n\
        setup(name='demo', version=VERSION, py_modules=[], ext_modules=[Extension('n', ['n.c'])])";
        let files = [("setup.py", setup), ("about.py", "VERSION = '2.5'"), ("n.c", "#error compiled")];
        for name in ["3.6", "3.13"] {
            assert!(metadata(name, &BuildSystem::default(), &files).unwrap().contains("Version: 2.5"));
        }
    }
}
