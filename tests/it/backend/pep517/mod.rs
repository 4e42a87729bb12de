//! Projects that their own backend builds. Most tests use `backend.py`, which is quick; `setuptools` has the real one.

mod cause;
mod choice;
mod compilers;
mod copy;
mod keys;
mod options;
mod real_needs_sdists;
mod setuptools_needs_time;
mod sharing;
mod wheels;

use crate::harness::{Project, tool};

const BOTH: &str = "--python 3.11,3.12";

/// `tests/sample`, built by `backend.py` with these steps.
pub fn scripted(steps: &str) -> Project {
    let project = Project::copy_of("tests/sample");
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['tools']";
    project.write("pyproject.toml", system).write("tools/backend.py", include_str!("backend.py"));
    fs_err::remove_file(project.root.join("CMakeLists.txt")).unwrap();
    project.write("steps.py", steps).use_lean_binding();
    project
}

/// `with_setup_py_and_python_h`, with the lean binding.
pub fn with_setup_py(before: &str, more: &str) -> Project {
    let project = with_setup_py_and_python_h(before, more);
    project.use_lean_binding();
    project
}

/// `tests/sample` with only a setup.py. `before` is code, and `more` are arguments of `setup`.
pub fn with_setup_py_and_python_h(before: &str, more: &str) -> Project {
    let project = Project::copy_of("tests/sample");
    for name in ["CMakeLists.txt", "pyproject.toml"] {
        fs_err::remove_file(project.root.join(name)).unwrap();
    }
    let script = format!(
        "from setuptools import Extension, setup
sources = ['binding/module.c', 'core/first.c', 'core/second.c']
extensions = [Extension('sample._native', sources, include_dirs=['core'])]
{before}
setup(name='sample', version='1.0', packages=['sample'], package_dir={{'': 'src'}}, ext_modules=extensions, {more})"
    );
    project.write("setup.py", &script);
    project
}

/// The one real sdist that is not heavy.
mod needs_hiredis {
    use super::*;

    #[test]
    fn a_real_sdist_gives_its_backends_wheel_and_compiles_its_core_once() {
        let code = "import hiredis; r = hiredis.Reader(); r.feed(b':7\\r\\n'); print(r.gets() == 7)";
        let sdist = tool("hiredis/hiredis.tar.gz");
        real_needs_sdists::is_its_backends_wheel(Project::empty().cache_objects(), &sdist, 13, code);
    }
}
