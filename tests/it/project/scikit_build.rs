//! Projects written for other backends, with scikit-build-core itself as the judge.

use std::path::{Path, PathBuf};

use crate::harness::{Process, Project, evaluate, judge, member, members, payload, python, tool};

/// What `uv build` and the project's own backend make of a folder or an sdist.
pub fn peer_build(source: &Path, version: &str, kind: &str, out: &Path) -> PathBuf {
    let path = format!("{}:{}", tool("judges/bin").display(), std::env::var("PATH").unwrap());
    let uv = Process::new(judge("uv"))
        .args(["build", kind, "--no-create-gitignore", "--python"])
        .arg(python(version).executable);
    // Its binaries are not compared, so they need no optimising.
    let uv = uv.envs([("CFLAGS", "-O0"), ("CXXFLAGS", "-O0")]);
    uv.arg("--out-dir").arg(out).arg(source).env("PATH", path).output().unwrap();
    fs_err::read_dir(out).unwrap().next().unwrap().unwrap().path()
}

/// The same paths and the same bytes, apart from binaries and the files that name the builder, the platform or the tree.
#[track_caller]
pub fn assert_same_wheel(ours: &Path, theirs: &Path) {
    let (ours, theirs) = (members(ours), members(theirs));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (name, bytes) in ours.iter().filter(|(name, bytes)| {
        !bytes.starts_with(b"\x7fELF") && !name.ends_with("/RECORD") && !name.ends_with(".pc")
    }) {
        let lines = |bytes: &[u8]| -> Vec<String> {
            let text = String::from_utf8_lossy(bytes);
            let lines = text.trim_end().lines().filter(|line| !line.starts_with("Generator: "));
            lines
                .map(|line| {
                    if line.starts_with("Tag: ") { line.rsplit_once('-').unwrap().0 } else { line }.to_owned()
                })
                .collect()
        };
        assert_eq!(lines(bytes), lines(&theirs[name]), "{name}");
    }
}

const RICH: &str = r#"
[build-system]
requires = ["scikit-build-core>=1.0"]
build-backend = "scikit_build_core.build"

[project]
name = "sample"
version = "1.2.3rc1"
readme = "README.md"
license = "MIT"
optional-dependencies.test = ["six; os_name == 'posix' or os_name == 'nt'"]
scripts.sample = "sample:answer"

[tool.scikit-build]
minimum-version = "build-system.requires"
build-dir = "build/{wheel_tag}"
cmake.args = ["-DFROM_ARGS=1"]
cmake.define = {SWITCH = true, LIST = ["a", "b"], FROM_ENV = {env = "NO_SUCH_VARIABLE", default = "default"}}
build.targets = ["_native"]
install.components = ["Unspecified", "extras"]
wheel.packages = {sample = "src/sample", "sample/elsewhere" = "elsewhere"}
wheel.install-dir = "."
wheel.exclude = ["*.md", "sample/installed.tmp"]
wheel.build-tag = "7"
wheel.force-include = {"README.md" = "sample/forced.txt"}
sdist.exclude = ["src/sample/private"]
generate = [{path = "sample/_version.py", template = "version = '${version}' # $$"}]

[[tool.scikit-build.overrides]]
if.python-version = ">=3.12"
inherit.cmake.define = "append"
cmake.define.OVERRIDDEN = "yes"
"#;

#[test]
fn a_project_that_needs_no_cmake_gives_one_pure_wheel() {
    let project = Project::copy_of("tests/sample");
    project
        .append("pyproject.toml", "[tool.scikit-build]\nwheel.cmake = false")
        .write("src/sample/__init__.py", "");
    let run = project.build("--python 3.11,3.12");
    assert_eq!(project.dist(), ["sample-1.0-py3-none-any.whl"]);
    assert_eq!(payload(&run.wheels()[0]), ["sample/__init__.py"]);
}

#[test]
fn a_key_that_we_do_not_support_stops_the_plan() {
    let project = Project::copy_of("tests/sample");
    project.append("pyproject.toml", "[tool.scikit-build]\nwheel.tags = ['py3-none-any']");
    project.run("--python 3.11").exits(2).says("tool.scikit-build.wheel.tags");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_recipe_that_names_cmake_is_not_taken_for_a_maturin_project() {
        let project = Project::sample("build: {backend: cmake}");
        project.replace("pyproject.toml", "scikit_build_core.build", "maturin");
        project.append("pyproject.toml", "[tool.maturin]\nbindings = 'cffi'");
        assert_eq!(project.build("--python 3.12").wheels().len(), 1);
    }

    #[test]
    fn a_project_that_uses_many_keys_gives_scikit_build_cores_wheel() {
        let project = Project::copy_of("tests/sample");
        for name in [
            "README.md",
            "LICENSE",
            "elsewhere/__init__.py",
            "src/sample/notes.md",
            "src/sample/private/a.py",
            "src/sample/ignored.py",
        ] {
            project.write(name, "# Sample\n");
        }
        project.write("pyproject.toml", RICH).write(".gitignore", "ignored.py").write("script", "#!/usr/bin/python3 -u\nprint()\n").cmake(
        r#"add_executable(unwanted core/first.c)
        foreach(name SKBUILD SKBUILD_PROJECT_NAME SKBUILD_PROJECT_VERSION SKBUILD_PROJECT_VERSION_FULL SKBUILD_STATE SKBUILD_SOABI
                SKBUILD_SABI_COMPONENT SKBUILD_SABI_VERSION CMAKE_BUILD_TYPE FROM_ARGS SWITCH LIST FROM_ENV OVERRIDDEN)
          file(APPEND ${SKBUILD_PLATLIB_DIR}/sample/seen.txt "${name}=${${name}}\n")
        endforeach()
        install(FILES core/core.h DESTINATION ${SKBUILD_HEADERS_DIR} COMPONENT extras)
        install(FILES core/core.h DESTINATION ${SKBUILD_DATA_DIR}/share)
        install(FILES core/core.h DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
        install(FILES core/core.h DESTINATION ${SKBUILD_NULL_DIR})
        install(FILES core/core.h DESTINATION sample RENAME installed.tmp)
        install(FILES core/core.h DESTINATION sample COMPONENT unwanted)
        install(PROGRAMS script DESTINATION ${SKBUILD_SCRIPTS_DIR})"#,
    );
        let run = project.build("--python 3.11,3.12");
        assert_eq!(run.names()[1], "sample-1.2.3rc1-7-cp312-cp312");
        assert!(member(&run.wheels()[0], "seen.txt").ends_with("OVERRIDDEN=\n"));
        assert_same_wheel(
            &run.wheels()[1],
            &peer_build(&project.root, "3.12", "--wheel", &project.home.path().join("peer")),
        );
    }

    #[test]
    fn an_sdist_with_a_dynamic_version_asks_its_backend_once() {
        let project = Project::copy_of("tests/sample");
        project.use_lean_binding();
        let provider = "[tool.scikit-build.metadata.version]\nprovider = 'scikit_build_core.metadata.regex'\ninput = 'src/sample/__init__.py'";
        project
            .replace("pyproject.toml", "version = \"1.0\"", "dynamic = ['version']")
            .append("pyproject.toml", provider);
        project.append("src/sample/__init__.py", "__version__ = '2.5'");
        let sdist = peer_build(&project.root, "3.12", "--sdist", &project.home.path().join("sdist"));
        let elsewhere = Project::empty();
        let arguments = format!("'{}' --python 3.11,3.12 --resume", sdist.display());
        let run = elsewhere.build(&arguments);
        assert_eq!(run.names(), ["sample-2.5-cp311-cp311", "sample-2.5-cp312-cp312"]);
        assert_eq!(run.stderr.matches("asking the project's backend").count(), 1);
        assert!(
            !elsewhere.root.join("build").exists() && !elsewhere.build(&arguments).stderr.contains("asking")
        );
    }

    #[test]
    fn a_setup_py_gives_the_metadata_and_the_packages() {
        let project = Project::copy_of("tests/sample");
        project.use_lean_binding();
        fs_err::remove_file(project.root.join("pyproject.toml")).unwrap();
        let call = "name='other-name', version='0.' + '3', packages=['sample'], py_modules=['lone'], package_dir={'': 'lib'}, python_requires='>=3.10'";
        fs_err::rename(project.root.join("src"), project.root.join("lib")).unwrap();
        project
            .write("lib/lone.py", "")
            .write("setup.py", &format!("import setuptools\nsetuptools.setup({call})"));
        project.run("--python 3.9,3.11").exits(2).says("3.9 is outside the project's requires-python");
        let run = project.build("--python 3.11");
        assert_eq!(run.names(), ["other_name-0.3-cp311-cp311"]);
        assert_eq!(evaluate(&run.wheels()[0], "3.11", "import lone, sample; print(sample.answer)"), "42");
        fs_err::rename(project.root.join("lib"), project.root.join("core/deep")).unwrap();
        project
            .replace("setup.py", "'lib'", "'core/deep'")
            .run("--python 3.11")
            .exits(1)
            .says("`wheel.packages`");
    }
}
