//! What a new user meets first: mistakes of typing, `doctor`, `plan` and the closing table.

use crate::harness::{CHECKED, Project, judge, python, script};

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    let project = Project::empty();
    project.run("verfy dist").exits(2).says("did you mean `whlfactory verify`?");
    project.run("upload dist").exits(2).says("did you mean `whlfactory publish`?");
    project.run("verification").exits(2).says("did you mean `whlfactory verify`?");
    project.run("sign dist").exits(2).says("the commands are plan, ");
    project.write("build/notes", "").run("build").exits(2).says("leave the word out");
    project.run("absent").exits(2).says("does not exist");
    assert!(!project.write("plans/notes", "").run("plans").stderr.contains("did you mean"));
}

#[test]
fn the_plan_reads_an_sdists_name_and_version_and_refuses_a_python_that_cannot_exist() {
    let project = crate::backend::pep517::with_setup_py("", "");
    project.write("PKG-INFO", "Metadata-Version: 2.1\r\nName: sample\r\nVersion: 1.0\r\n\r\nName: other");
    assert!(project.build("plan --python 3.11").stdout.contains("sample-1.0-cp311-cp311"));
    project.run("plan --python 3.99").exits(2).says("no such release exists yet");
    assert!(project.build("plan --python 3.15.99").stdout.contains("to be fetched"));
}

mod needs_time {
    use super::*;

    #[test]
    fn doctor_tries_the_compilers_and_can_fail() {
        let mut project = Project::sample("");
        let check = "doctor --python 3.12 --check";
        let said = project.build(check).stdout;
        for row in [r"(?m)^C +\d+\.\d+.*cc$", r"(?m)^Rust +1\.", r"(?m)^glibc +2\.", "Nothing is lacking"] {
            assert!(regex::Regex::new(row).unwrap().is_match(&said), "{row}\n{said}");
        }
        project.set("CXX", "/nonexistent").write("core/more.cpp", "");
        assert!(
            project.build("doctor --python 3.12").stdout.contains("lacking: there is no compiler for C++")
        );
        assert!(project.run(check).exits(1).stdout.contains("CXX is /nonexistent"));
        project.build(&format!("{check} --manylinux 2_28"));
        project.run(&format!("{check} --manylinux 2_28 --offline")).exits(1);

        let broken = project.home.path().join("broken-cc");
        script(&broken, "echo 'cannot find crt1.o' >&2; exit 1");
        assert!(
            project.set("CC", broken).run(check).exits(1).says("lacks 2 things").stdout.contains("crt1.o")
        );
        let bare = format!("doctor --check --python '{}'", python("3.12").executable.display());
        let run = project.set("CC", "").set("PATH", judge("")).run(&bare).exits(1);
        assert!(run.stdout.contains("cc is not on PATH"), "{}", run.stdout);
    }

    #[test]
    fn the_table_says_whether_a_test_ran_or_only_an_import() {
        let project = Project::lean("");
        let run = project.build("--python 3.11").says("  imported on 3.11\n");
        assert!(run.column("test") == ["passed"] && run.column("ran_test_command") == [false]);
        let run = project
            .write("whlfactory.yaml", CHECKED)
            .build("--python 3.11 --resume")
            .says("  tested on 3.11\n");
        assert_eq!(run.column("ran_test_command"), [true]);
    }

    #[test]
    fn a_define_that_cmake_did_not_use_is_a_warning() {
        let project = Project::lean("build: {define: {NEVER_READ: 1}}");
        project.cmake("option(GEOM_FAST \"\")\noption(GEOM_SAFE \"\")");
        let run = project.build("--python 3.11,3.12 --no-test -D GEOM_FSAT=ON -D GEOM_SAFE=ON");
        assert_eq!(run.stderr.matches("warning:").count(), 2, "{}", run.stderr);
        run.says("did not use the define GEOM_FSAT\n  hint: did you mean GEOM_FAST?")
            .says("define NEVER_READ");

        project.cmake("target_compile_options(core PRIVATE $<NO_SUCH_THING>)");
        let run = project.run("--python 3.11").exits(1).says("NO_SUCH_THING");
        assert!(!run.stderr.contains("SKBUILD_"), "{}", run.stderr);
        let run = project.write("whlfactory.yaml", "").run("--python 3.11").exits(1);
        assert!(!run.stderr.contains("deprecated"), "{}", run.stderr);
    }

    #[test]
    fn an_output_folder_that_whlfactory_makes_ignores_itself() {
        let project = Project::lean("");
        project.write("own/notes", "").build("--python 3.11 --no-test -o own");
        assert!(!project.root.join("own/.gitignore").exists());
        project.build("--python 3.11 --no-test --resume");
        let untracked = project.shell("git init -q && git status --short -uall").output().unwrap().stdout;
        let untracked = String::from_utf8(untracked).unwrap();
        assert!(untracked.contains("own/") && !untracked.contains("dist/"), "{untracked}");
    }
}
