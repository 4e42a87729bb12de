//! `--cibuildwheel`: the project's table and the `CIBW_*` variables.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::backend::pep517::with_setup_py;
use crate::harness::{Project, evaluate, glibc_in, tool, verdict};

/// With this machine's own compilers.
const FLAGS: &str = "--cibuildwheel --manylinux none";

fn sample(table: &str) -> Project {
    let project = Project::lean("");
    fs_err::remove_file(project.root.join("whlfactory.yaml")).unwrap();
    project.append("pyproject.toml", &format!("[tool.cibuildwheel]\n{table}"));
    project
}

fn planned(project: &Project, flags: &str, field: &str) -> BTreeSet<String> {
    let plan = project.build(&format!("plan --cibuildwheel --format json {flags}"));
    let plan: Value = serde_json::from_str(&plan.stdout).unwrap();
    plan["cells"].as_array().unwrap().iter().flat_map(|it| Some(it[field].as_str()?.to_owned())).collect()
}

#[test]
fn a_test_extra_that_the_wheel_lacks_is_named() {
    let project = sample(
        "test-command = 'true'\ntest-extras = ['Old_Tests', 'tset']\n[project.optional-dependencies]\nold-tests = []",
    );
    let run = project.build(&format!("--python 3.12 {FLAGS}")).says("extras that the wheel does not have");
    assert!(run.stderr.contains("tset") && !run.stderr.contains("Old_Tests"), "{}", run.stderr);
}

#[test]
fn the_repair_commands_exclusions_stay_out_of_the_wheel() {
    let project =
        sample("repair-wheel-command = 'auditwheel repair --exclude libgomp.so.1 -w {dest_dir} {wheel}'");
    project.cmake("target_link_libraries(core PRIVATE -Wl,--no-as-needed gomp)");
    let count = |flags: &str| {
        project.build(&format!("--python 3.12 --no-test {flags}")).column("bundled")[0]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([count(""), count(FLAGS)], [1, 0]);
}

#[test]
fn the_image_chooses_the_compilers_and_what_cannot_apply_is_named() {
    let tags = |table: &str| Vec::from_iter(planned(&sample(table), "--python 3.12", "platform_tag"));
    assert_eq!(tags(""), ["manylinux_2_28_x86_64"]);
    assert_eq!(tags("manylinux-x86_64-image = 'manylinux2014'"), ["manylinux_2_17_x86_64"]);
    let repair =
        "environment = 'OLD=manylinux2014'\nrepair-wheel-command = 'auditwheel repair --plat ${OLD}_x86_64'";
    assert_eq!(tags(repair), ["manylinux_2_17_x86_64"]);
    let own = sample("manylinux-x86_64-image = 'example.org/cuda-builder'");
    own.run("--cibuildwheel --python 3.12").exits(2).says("starts no container").says("--manylinux");
    own.build(&format!("plan {FLAGS}")).says("*-musllinux_x86_64: run again with --platform");
    sample("test-comand = 'a'").run(FLAGS).exits(2).says("no key `test-comand`");
    sample("").set("CIBW_PLATFORM", "windows").run(FLAGS).exits(2).says("--platform");
    sample("skip = '*'").run(FLAGS).exits(2).says("select no build");
}

#[test]
fn init_translates_the_table() {
    let project = sample(
        "build = 'cp312-*'\nenvironment = {CFLAGS = '-DEXTRA=3'}\ntest-requires = 'six'\nbefore-build = 'make'\n\
        test-command = 'python -c \"import sample, six; print(sample.answer)\" >{project}/../said'",
    );
    project.build("init").says("cannot say all").says("`before-build`");
    assert!(project.read("whlfactory.yaml").contains("manylinux: manylinux_2_28"));
    assert_eq!(project.build("--manylinux none").names(), ["sample-1.0-cp312-cp312"]);
    assert_eq!(project.read("../said"), "45\n");
}

/// Each job's platforms and Pythons.
fn jobs(project: &Project, flags: &str) -> Vec<String> {
    let plan = project.build(&format!("plan --cibuildwheel --format github {flags}"));
    let plan: Value = serde_json::from_str(&plan.stdout).unwrap();
    let line =
        |job: &Value| format!("{} {}", job["platform"].as_str().unwrap(), job["python"].as_str().unwrap());
    plan["include"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn archs_build_and_skip_choose_the_platforms() {
    let mut project = sample("build = 'cp312-*'\nskip = '*_s390x'\nlinux.archs = 'auto auto32 s390x'");
    assert_eq!(jobs(&project, ""), ["linux,manylinux_x86_64,manylinux_i686 3.12"]);
    assert_eq!(jobs(&project, "--platform manylinux_s390x,manylinux_riscv64"), ["manylinux_riscv64 3.12"]);
    project.set("CIBW_ARCHS_LINUX", "all").set("CIBW_BUILD", "cp312-musllinux_{armv7l,riscv64}");
    assert_eq!(jobs(&project, ""), ["musllinux_armv7l,musllinux_riscv64 3.12"]);
    project.set("CIBW_ARCHS_LINUX", "arm").run("--cibuildwheel").exits(2).says("`archs` has arm");
    assert_eq!(jobs(&sample("build = 'cp312-manylinux*'"), ""), ["linux_x86_64 3.12"]);
}

#[test]
fn a_selected_wheel_that_cannot_be_had_is_an_error_unless_it_is_musls_by_default() {
    let mut project = sample("build = 'cp312-*'");
    project.set("UV_PYTHON_DOWNLOADS", "never");
    project.build("plan --cibuildwheel").says("left out").says("musllinux_x86_64 (3.12)");
    let run = project.set("CIBW_BUILD", "cp312-{many,musl}linux*").run("--cibuildwheel").exits(2);
    run.says("add cp312-musllinux_x86_64 to cibuildwheel's `skip`").says("--platform");
    project.build("plan --cibuildwheel --platform manylinux_x86_64");
    assert!(!project.root.join("build").exists());
}

#[test]
fn each_platform_has_its_own_image_overrides_and_variables() {
    let project = sample(
        "build = 'cp312-*'\narchs = ['x86_64', 'aarch64']\nmanylinux-x86_64-image = 'manylinux2014'\n\
        musllinux-aarch64-image = 'example.org/own'\n\
        overrides = [{select = '*x86_64', environment = 'A=$(echo $AUDITWHEEL_PLAT >>../said)'}]",
    );
    let plan = project.build("plan --cibuildwheel").says("`musllinux-aarch64-image` is example.org/own");
    assert!(plan.stdout.contains("cp312-manylinux_2_17_x86_64") && plan.stdout.contains("manylinux_aarch64"));
    assert_eq!(project.read("../said"), "manylinux_2_17_x86_64\n");
}

#[test]
fn platforms_do_not_share_what_before_all_compiles() {
    let mut project = sample("build = 'cp312-*'\nbefore-all = 'cd vendor && make'");
    project.build("plan --cibuildwheel").says("run again with --platform musllinux_x86_64");
    project.set("CIBW_ARCHS", "x86_64 aarch64");
    assert_eq!(jobs(&project, ""), ["manylinux_x86_64 3.12", "manylinux_aarch64 3.12"]);
    project.set("CIBW_BEFORE_ALL", "git submodule update && pip install cmake");
    assert_eq!(jobs(&project, "").len(), 1);
}

#[test]
fn a_package_managers_libraries_become_conda_forges() {
    for (command, libraries, rest) in [
        ("yum -y update && yum install -y epel-release libyaml-devel gcc-c++ git", "yaml", ""),
        ("dnf install --enablerepo crb geos-devel >/dev/null || apk add other-dev", "geos", ""),
        ("sudo X=1 apt-get install -y \\\n zlib1g-dev libffi-dev; touch a", "zlib, libffi", "true; touch a"),
        (
            "if command -v apk >/dev/null; then apk add gmp-dev; else (yum install gmp-devel); ls; fi",
            "gmp",
            "if false; then true; else (true); ls; fi",
        ),
    ] {
        let project = sample(&format!("linux.before-all = {}", Value::from(command)));
        project.build("init").has_no_warning();
        let recipe = project.read("whlfactory.yaml");
        assert!(recipe.contains(&format!("libraries: [{libraries}]")), "{recipe}");
        assert!(recipe.contains(rest) && recipe.contains("prepare:") != rest.is_empty(), "{recipe}");
    }
}

#[test]
fn no_package_manager_runs() {
    let flags = format!("--python 3.12 {FLAGS}");
    let mut project = sample("before-build = 'yum install -y make libobscure-devel && yum remove x'");
    let run = project.run(&flags).exits(2).says("libobscure-devel").says("yum remove x");
    run.says("--with").says("CIBW_BEFORE_BUILD_LINUX");
    let bin = project.home.path().join("bin");
    for name in ["yum", "sudo"] {
        crate::harness::script(&bin.join(name), "touch ran");
    }
    project.prefer(&bin).write("set-up.sh", "sudo yum install x || yum install x");
    project.set("CIBW_BEFORE_BUILD", "sh set-up.sh").run(&flags).exits(1).says("runs no package manager");
    assert!(!project.root.join("ran").exists());
}

mod needs_time {
    use super::*;

    #[test]
    fn a_command_in_the_environment_asks_each_wheels_own_python() {
        let project = sample(
            r#"environment = {CFLAGS = "-DEXTRA=$(python -c 'import sys; print(sys.version_info[1])')"}"#,
        );
        let wheels = project.build(&format!("--python 3.11,3.12 --no-test {FLAGS}")).wheels();
        assert_eq!(evaluate(&wheels[0], "3.11", "import sample; print(sample.answer)"), "53");
        assert_eq!(evaluate(&wheels[1], "3.12", "import sample; print(sample.answer)"), "54");
    }

    #[test]
    fn what_would_not_be_cibuildwheels_wheel_is_an_error() {
        let flags = format!("--python 3.12 {FLAGS}");
        let repaired = sample("repair-wheel-command = 'auditwheel repair {wheel}; python fix.py'");
        repaired.run(&flags).exits(2).says("python fix.py").says("CIBW_REPAIR_WHEEL_COMMAND");
        let late = sample("before-all = 'touch made'\nenvironment = 'FOUND=$(find . -name made)'");
        late.run(&flags).exits(2).says("has changed the value of FOUND");
        let pure = Project::empty();
        pure.write(
            "setup.py",
            "from setuptools import setup\nsetup(name='a', version='1', py_modules=['a'])",
        );
        pure.write("a.py", "").run(&flags).exits(1).says("a pure Python wheel");
    }

    #[test]
    fn without_the_flag_a_build_and_doctor_say_once_that_the_table_is_unused() {
        let project = sample("test-command = 'false'");
        let unused = |text: String| text.matches("[tool.cibuildwheel] is not used").count();
        assert_eq!(unused(project.build("--python 3.11,3.12 --no-test").stderr), 1);
        assert_eq!(unused(project.build("doctor --python 3.12").stdout), 1);
        project.run(&format!("--python 3.12 {FLAGS}")).exits(1).says("failed its test");
    }

    #[test]
    fn the_settings_reach_the_build_and_the_test_of_each_cell() {
        let mut project = sample(
            r#"build = "cp31{0,1,2}-manylinux*"
skip = "cp310-*"
environment = {CFLAGS = "-DEXTRA=$(echo 1)$DIGIT"}
config-settings = {"cmake.define.WANTED" = "yes"}
before-all = "echo all >>{project}/../said"
before-build = ["python -c 'import sys; print(sys.version_info[1])' >>../said"]
before-test = "echo before >>../said"
test-requires = "iniconfig"
test-extras = ["more"]
test-groups = ["outer"]
test-sources = ["checks"]
test-command = "python checks/run.py >>{package}/../said && test -f {wheel} && test ! -e core"
test-skip = "cp311-*"
macos.before-all = "false"
linux.test-environment = "WORD=linux"

[[tool.cibuildwheel.overrides]]
select = "cp312-*"
inherit.test-environment = "append"
test-environment = 'WORD="$WORD twelve"'

[project.optional-dependencies]
more = ["six"]

[dependency-groups]
inner = ["idna"]
outer = [{include-group = "inner"}]"#,
        );
        project.cmake("if(NOT WANTED)\n  message(FATAL_ERROR)\nendif()");
        let check = "import idna, iniconfig, os, sample, six; print(sample.answer, os.environ['WORD'])";
        project.set("DIGIT", "0").write("checks/run.py", check);
        let run = project.build(FLAGS).has_no_warning();
        assert_eq!(project.read("../said"), "all\n11\n12\nbefore\n52 linux twelve\n");
        assert_eq!(
            (run.column("compiled"), run.column("test")),
            (vec![3.into(), 1.into()], vec!["not tested".into(), "passed".into()])
        );
        assert_eq!(project.build(&format!("{FLAGS} --resume")).column("status"), ["skipped"; 2]);

        project.set("CIBW_BUILD", "cp311-manylinux*").set("CIBW_ENVIRONMENT_LINUX", "CFLAGS=-DEXTRA=5");
        let run = project.build(&format!("{FLAGS} --resume"));
        assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "47");
        project
            .set("CIBW_BEFORE_BUILD", "exit 3")
            .run(FLAGS)
            .exits(1)
            .says("`before-build` failed")
            .says("CIBW_BEFORE_BUILD");
    }

    #[test]
    fn the_projects_own_backend_gets_the_settings_and_without_isolation_what_before_build_installs() {
        let project = with_setup_py("import os\nif 'bdist_wheel' in __import__('sys').argv: import six", "");
        let table = "[tool.cibuildwheel]\nbefore-build = 'pip install six'\nbuild-frontend = 'build; args: -n'\n\
            config-settings = '--build-option=--build-number=7'\nenvironment = 'CFLAGS=-DEXTRA=1'";
        let run = project.write("pyproject.toml", table).build(&format!("--python 3.12 {FLAGS}"));
        assert_eq!(run.names(), ["sample-1.0-7-cp312-cp312"]);
        assert_eq!(evaluate(&run.wheels()[0], "3.12", "import sample; print(sample.answer)"), "43");
    }

    #[test]
    fn constraints_choose_the_build_requirements_and_before_build_adds_only_its_programs() {
        let check = "import shutil, six\nassert six.__version__ == '1.15.0' and shutil.which('tabulate')";
        let project = with_setup_py(check, "");
        let settings = "[build-system]\nrequires = ['setuptools', 'six']\n[tool.cibuildwheel]\n\
            environment = 'PIP_CONSTRAINT=pins.txt'\n\
            before-build = 'PIP_CONSTRAINT= pip install six==1.16.0 tabulate'";
        project.write("pyproject.toml", settings).write("pins.txt", "six==1.15.0");
        project.build(&format!("--python 3.12 --no-test {FLAGS}"));
    }
}

mod needs_sdists {
    use super::*;

    #[test]
    fn real_projects_select_what_cibuildwheel_prints() {
        let mut compared = 0;
        for sdist in ["sdists", "own-sdists"].iter().flat_map(|it| fs_err::read_dir(tool(it)).unwrap()) {
            let mut project = Project::empty();
            let unpack = format!("tar -xzf '{}' --strip-components 1", sdist.unwrap().path().display());
            assert!(project.shell(&unpack).status().unwrap().success());
            if !fs_err::read_to_string(project.root.join("pyproject.toml"))
                .is_ok_and(|it| it.contains("tool.cibuildwheel"))
            {
                continue;
            }
            let mut list = Command::new(tool("cibuildwheel/bin/cibuildwheel"));
            list.args(["--print-build-identifiers", "--platform", "linux", "--archs", "x86_64"]);
            list.arg("--config-file").arg(project.root.join("pyproject.toml")).current_dir(&project.root);
            project.set("CIBW_ARCHS", "x86_64");
            // It refuses the keys of its older releases.
            let (is_accepted, theirs, _) = verdict(&mut list);
            if is_accepted {
                let theirs = theirs.lines().filter(|it| it.contains("-manylinux") && !it.starts_with("gp"));
                let plan = project.build("plan --cibuildwheel --manylinux none --format github").stdout;
                let plan: Value = serde_json::from_str(&plan).unwrap();
                let ours = plan["include"][0]["python"].as_str().unwrap().split(',');
                let ours = ours
                    .map(|it| format!("cp{it}-manylinux_x86_64").replace("cppypy", "pp").replace('.', ""));
                assert_eq!(BTreeSet::from_iter(ours), theirs.map(str::to_owned).collect(), "{unpack}");
                compared += 1;
            }
        }
        assert!(compared >= 10, "{compared}");
    }
}

mod needs_sdists_and_manylinux {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn sparse_dot_topn_is_built_for_any_processor_and_passes_its_own_tests() {
        let mut project = Project::empty();
        let unpack = format!(
            "tar -xzf '{}' --strip-components 1",
            tool("own-sdists/sparse-dot-topn.tar.gz").display()
        );
        assert!(project.shell(&unpack).status().unwrap().success());
        project.set("CIBW_BUILD", "*-manylinux_x86_64");
        let run =
            project.set("WHLFACTORY_CACHE_DIR", tool("manylinux")).build("--cibuildwheel --python 3.12 -v");
        assert!(!run.stderr.contains("-march=native"));
        assert!(glibc_in(&run.wheels()[0]) <= 28 && run.column("test") == ["passed"]);
    }
}
