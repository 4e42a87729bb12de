//! `--sdist`, and whlfactory as a project's build backend.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::backend::pep517::with_setup_py;
use crate::harness::{Process, Project, accepted, judge, python, wheel};

/// `tests/sample`, with nothing but a recipe to say what it is.
fn with_recipe_alone() -> Project {
    let project =
        Project::lean("project: {name: My.Sample, version: '1.0'}\nwheel: {packages: [src/sample]}");
    fs_err::remove_file(project.root.join("pyproject.toml")).unwrap();
    project
}

fn sdist_of(project: &Project) -> PathBuf {
    let run = project.build("--python 3.12 --sdist --no-test --resume").has_no_warning();
    assert_eq!(run.report["sdist"].as_str(), run.stdout.lines().last());
    run.wheels().pop().unwrap()
}

fn listing(sdist: &Path) -> String {
    Process::new("tar").arg("-tzf").arg(sdist).env("LC_ALL", "C.UTF-8").output().unwrap()
}

/// Builds the sdist twice, the second time with other file times. Returns its listing.
fn check_reproducible(project: &Project) -> String {
    let first = fs_err::read(sdist_of(project)).unwrap();
    assert!(project.shell("find core src -exec touch -d 2001-01-01 {} +").status().unwrap().success());
    let sdist = sdist_of(project);
    assert!(first == fs_err::read(&sdist).unwrap());
    project.build("verify dist").says("checked 1 wheel and 1 sdist: 0 findings");
    accepted(Command::new(judge("twine")).arg("check").arg(&sdist));
    listing(&sdist)
}

/// The files of the sdist that pip would ask for, from its top folder.
fn files_for_pip(project: &Project) -> Vec<String> {
    let run = project.build("--hook sdist");
    let listing = Process::new("tar").arg("-tvzf").arg(&run.wheels()[0]).output().unwrap();
    let files = listing.lines().filter_map(|line| line.strip_prefix('-')?.rsplit(' ').next());
    files.map(|name| name.split_once('/').unwrap().1.to_owned()).collect()
}

#[test]
fn a_recipes_sdist_has_only_what_git_tracks_or_the_recipe_names() {
    let project = Project::empty();
    project.write("whlfactory.yaml", "project: {name: a, version: '1'}\nstage: [{from: model.bin, to: a/}]");
    for name in ["a.c", ".env", ".cargo/config.toml", "model.bin", "../shared/b.h", "../shared/.netrc"] {
        project.write(name, "");
    }
    let links = "ln -s nowhere dangling && ln -s .env settings && ln -s ../shared include";
    assert!(project.shell(links).status().unwrap().success());
    project.write(".gitignore", "!.env");
    let outside_git = ["PKG-INFO", "a.c", "include/b.h", "model.bin", "pyproject.toml", "whlfactory.yaml"];
    assert_eq!(files_for_pip(&project), outside_git);

    let git = "git init -q && git add a.c .cargo dangling settings include";
    assert!(project.shell(git).status().unwrap().success());
    project.write("passwords.txt", "");
    assert_eq!(files_for_pip(&project), [&[".cargo/config.toml"], &outside_git[..]].concat());
    project.run("dist/a-1.tar.gz --python 3.12 --sdist").exits(2).says("is an sdist already");
}

#[test]
fn an_sdist_that_nobody_could_install_is_refused_before_anything_compiles() {
    let project = with_recipe_alone();
    project.write("pyproject.toml", "[build-system]\nrequires = ['numpy']");
    project.run("--python 3.12 --sdist").exits(2).says("names no backend");
    assert_eq!(project.objects(), 0);
}

mod needs_time {
    use super::*;

    #[test]
    fn a_recipes_sdist_has_the_sources_and_nothing_that_was_built_or_is_ignored() {
        let project = with_recipe_alone();
        let long = format!("docs/{}é.txt", "a".repeat(120));
        project.write(".gitignore", "*.secret").write("key.secret", "").write(&long, "");
        let listing = check_reproducible(&project);
        for name in ["PKG-INFO", "pyproject.toml", "whlfactory.yaml", "core/first.c", &long] {
            assert!(listing.contains(&format!("my_sample-1.0/{name}\n")), "{listing}");
        }
        assert!(![".secret", "/build", "/dist"].iter().any(|it| listing.contains(it)), "{listing}");
        assert_eq!(
            project.build("dist/my_sample-1.0.tar.gz --python 3.11 -o again").names(),
            ["my_sample-1.0-cp311-cp311"]
        );
    }

    #[test]
    fn the_projects_own_backend_chooses_the_files() {
        let project = Project::lean("");
        fs_err::remove_file(project.root.join("whlfactory.yaml")).unwrap();
        assert!(project.shell("git init -q && git add . && touch .env").status().unwrap().success());
        let listing = check_reproducible(&project);
        assert!(!listing.contains(".env"), "{listing}");
        assert!(listing.contains("sample-1.0/CMakeLists.txt") && !listing.contains(".whl"), "{listing}");
        let project = with_setup_py("", "");
        let listing = check_reproducible(project.write("MANIFEST.in", "include core/*.h").write("notes", ""));
        assert!(listing.contains("core/core.h") && !listing.contains("notes"), "{listing}");
        assert!(!project.root.join("src/sample.egg-info").exists());
    }

    /// The errors of a run whose wheel is delivered, and whose sdist is not.
    fn refusal(project: &Project) -> String {
        let run = project.run("--python 3.12 --sdist --no-test").exits(1);
        assert!(matches!(&project.dist()[..], [wheel] if wheel.ends_with(".whl")), "{}", run.stderr);
        run.report["errors"][0].as_str().unwrap().to_owned()
    }

    #[test]
    fn an_sdist_that_lacks_a_header_is_refused() {
        assert!(refusal(&with_setup_py("", "")).starts_with("the sdist lacks core/core.h\n"));
    }

    #[test]
    fn an_sdist_that_builds_but_lacks_what_only_setup_py_read_is_refused() {
        let project = Project::empty();
        let script = "import os, setuptools
open('a.py', 'w').write(open('number.txt').read() if os.path.exists('number.txt') else '0')
setuptools.setup(name='a', version='1', py_modules=['a'])";
        project.write("setup.py", script).write("number.txt", "8").write("notes.txt", "");
        assert!(refusal(&project).starts_with("the sdist lacks number.txt\n"));
    }

    #[test]
    fn an_sdist_whose_stale_generated_file_looks_current_is_refused() {
        let project = Project::empty();
        let script = "import os, setuptools, shutil, sys
if 'bdist_wheel' in sys.argv and os.path.getmtime('a.py') < os.path.getmtime('a.in'): shutil.copy('a.in', 'a.py')
setuptools.setup(name='a', version='1', py_modules=['a'])";
        project.write("setup.py", script).write("MANIFEST.in", "include a.in");
        project.write("a.py", "7").write("a.in", "8");
        assert!(project.shell("touch -d 2001-01-01 a.py").status().unwrap().success());
        assert!(refusal(&project).starts_with("the sdist has a stale a.py\n"));
    }

    #[test]
    fn pip_installs_a_recipe_from_its_folder_as_editable_and_from_its_sdist() {
        let mut project = with_recipe_alone();
        let (links, environment) = (project.home.path().join("links"), project.home.path().join("env"));
        // Stands for whlfactory's own wheel, which the heavy tests build.
        let start =
            format!("import os, sys\ndef main(): os.execv({:?}, sys.argv)", env!("CARGO_BIN_EXE_whlfactory"));
        let files = [
            ("whlfactory.py", include_str!("../../../src/cli/whlfactory.py")),
            ("start.py", &start),
            ("whlfactory-1.0.dist-info/entry_points.txt", "[console_scripts]\nwhlfactory = start:main"),
        ];
        wheel(&links, "whlfactory", "", &files);
        Process::new(python("3.12").executable)
            .args(["-m", "venv", "--without-pip"])
            .arg(&environment)
            .output()
            .unwrap();
        project.append(
            "whlfactory.yaml",
            "flavours: {one: , two: {build: {define: {CMAKE_C_FLAGS: -DEXTRA=1}}}}",
        );
        project
            .set("PIP_FIND_LINKS", url::Url::from_file_path(&links).unwrap().as_str())
            .set("PIP_NO_INDEX", "1");
        let answer = |command: &str| {
            let command = format!(
                "{command} >&2 && cd / && \"$OLDPWD/../env/bin/python\" -c 'import sample; print(sample.answer)'"
            );
            let output = project.shell(&command).output().unwrap();
            assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        let pip = "pip --python ../env/bin/python install --force-reinstall --no-cache-dir";
        project.build("--python 3.12 --flavour one --sdist --no-test");
        assert_eq!(answer(&format!("{pip} dist/*.tar.gz")), "42\n");

        project.write(
            "pyproject.toml",
            "[build-system]\nrequires = ['whlfactory']\nbuild-backend = 'whlfactory'",
        );
        assert_eq!(answer(&format!("{pip} . -C flavour=two")), "43\n");
        assert_eq!(answer(&format!("{pip} -e .")), "42\n");
        assert_eq!(answer("(echo 'answer += 100' >>src/sample/__init__.py)"), "142\n");
        let from_sdist = "uv build --no-index --find-links ../links --python ../env/bin/python -o ../made";
        assert_eq!(answer(&format!("{from_sdist} && {pip} ../made/my_sample-1.0-cp312*")), "142\n");
    }
}
