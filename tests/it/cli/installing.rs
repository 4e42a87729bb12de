//! Each way to install whlfactory gives a program that works away from the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{CHECKED, Project, auditwheel_level, glibc_in, log, payload, python, scratch, uv};
use whlfactory::python::Environment;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Unoptimised, and with the dependencies compiled once for all of these tests.
fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments).arg("--locked").env("CARGO_TARGET_DIR", target()).current_dir(REPOSITORY);
    cargo
}

fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("installing")
}

fn check_builds(program: &Path) {
    let project =
        Project::sample(&format!("{CHECKED}stage: [{{template: version, to: sample/_version.py}}]"));
    let mut command = Command::new(program);
    command.envs(project.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    let wheels = succeed(command.args(["--python", "3.8,3.9", "--cpu-only"]).current_dir(&project.root));
    assert_eq!(wheels.lines().count(), 2);
    assert!(wheels.lines().all(|wheel| payload(Path::new(wheel)).contains(&"sample/_version.py".to_owned())));
}

#[test]
#[ignore = "compiles whlfactory and its dependencies"]
fn cargo_installs_it_from_git_and_from_its_package() {
    let folder = scratch();
    let url = url::Url::from_file_path(REPOSITORY).unwrap();
    succeed(
        cargo(&["install", "--debug", "--git", url.as_str(), "whlfactory"])
            .arg("--root")
            .arg(folder.path().join("git")),
    );
    check_builds(&folder.path().join("git/bin/whlfactory"));

    succeed(&mut cargo(&["package", "--no-verify", "--allow-dirty"]));
    let name = format!("whlfactory-{}", env!("CARGO_PKG_VERSION"));
    let package = fs_err::File::open(target().join(format!("package/{name}.crate"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(package)).unpack(folder.path()).unwrap();
    let unpacked = folder.path().join(name);
    succeed(
        cargo(&["install", "--debug"])
            .arg("--path")
            .arg(&unpacked)
            .arg("--root")
            .arg(folder.path().join("package")),
    );
    fs_err::remove_dir_all(unpacked).unwrap();
    check_builds(&folder.path().join("package/bin/whlfactory"));
}

mod needs_manylinux {
    use super::*;

    #[test]
    #[ignore = "compiles whlfactory and its dependencies"]
    fn it_builds_its_own_wheel_whose_script_does_the_main_job() {
        let mut project = Project::empty();
        project.set("WHLFACTORY_CACHE_DIR", crate::harness::tool("manylinux"));
        let tree = target().join("wheel");
        let run = project.build(&format!(
            "'{REPOSITORY}' --python 3.12 --mode debug --resume --build-dir '{}'",
            tree.display()
        ));
        assert_eq!(run.names(), [format!("whlfactory-{}-py3-none", env!("CARGO_PKG_VERSION"))]);
        project.build("verify dist --for pypi");
        let environment = Environment::create(
            &uv(),
            &python("3.9"),
            &project.home.path().join("env"),
            &["pip".into()],
            &log(),
        )
        .unwrap();
        succeed(
            Command::new(&environment.python).args(["-m", "pip", "install", "--no-index"]).args(run.wheels()),
        );
        check_builds(&environment.bin.join("whlfactory"));
        assert!(glibc_in(&run.wheels()[0]) == 17 && auditwheel_level(&run.wheels()[0]) <= 17);

        let user = Project::sample("");
        user.replace("pyproject.toml", "scikit-build-core", "whlfactory").replace(
            "pyproject.toml",
            "scikit_build_core.build",
            "whlfactory",
        );
        let links = url::Url::from_file_path(project.root.join("dist")).unwrap();
        let python = environment.python.display();
        succeed(&mut user.shell(&format!("'{python}' -m pip install --no-index --find-links {links} .")));
        succeed(Command::new(&environment.python).args(["-c", "import sample; assert sample.answer == 42"]));
    }
}

#[test]
fn bash_completes_commands_and_flags_and_the_help_has_examples() {
    let project = Project::empty();
    project.write("completions", &project.build("completions bash").stdout);
    let complete = |word: &str| {
        let script = format!(
            ". completions; COMP_WORDS=(whlfactory {word}); COMP_CWORD=1; _whlfactory whlfactory {word} whlfactory; echo $COMPREPLY"
        );
        succeed(Command::new("bash").args(["-c", &script]).current_dir(&project.root))
    };
    assert_eq!([complete("doc"), complete("--cpu")], ["doctor\n", "--cpu-only\n"]);
    for shell in ["zsh", "fish", "powershell"] {
        assert!(project.build(&format!("completions {shell}")).stdout.contains("keep-going"));
    }
    assert!(project.build("--help").stdout.contains("Examples:\n  whlfactory --python 3.8,3.9 --cpu-only"));
}
