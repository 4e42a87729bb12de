//! A cdylib with no PyO3: its wheel, what `--resume` notices, the flags, and bad input.

use std::io::Read;
use std::time::SystemTime;

use super::manifest;
use crate::harness::{Project, Run, evaluate, named_pipe, payload, tool};

const SCRIPT: &str = r#"fn main() {
    println!("cargo:rerun-if-changed=../declared.txt\ncargo:rerun-if-env-changed=DIGIT");
    let read = |name| std::fs::read_to_string(name).unwrap();
    let digit = std::env::var("DIGIT").unwrap_or("0".into());
    println!("cargo:rustc-env=MADE={}{}{digit}", read("../declared.txt"), read("forgotten.h"));
}"#;

const LIBRARY: &str = r#"#[no_mangle]
pub extern "C" fn answer() -> i32 {
    let (late, flag) = (option_env!("LATE").unwrap_or("0"), cfg!(flag) as i32);
    format!("{}{}{late}{flag}", engine::OWN, engine::MADE).parse().unwrap()
}"#;

/// Each digit of its `answer` comes from another place. The crate `engine` is outside the project.
fn library() -> Project {
    let project = Project::empty();
    let rest = "[lib]\ncrate-type = ['cdylib']\n[dependencies]\nengine.path = '../engine'\n\
        [features]\ndefault = ['blue']\nblue = []\nred = []\ndark = ['red']\ndim = []";
    project
        .write("whlfactory.yaml", "build:\n  backend: cargo\n  module: sample.core")
        .write("Cargo.toml", &manifest("sample", rest))
        .write("src/lib.rs", LIBRARY)
        .write("sample/__init__.py", "")
        .write("../declared.txt", "0")
        .write("../engine/Cargo.toml", &manifest("engine", ""))
        .write("../engine/build.rs", SCRIPT)
        .write("../engine/forgotten.h", "0")
        .write("../engine/src/lib.rs", "pub const OWN: i32 = 1; pub const MADE: &str = env!(\"MADE\");");
    project
}

fn edit_with_old_time(project: &Project, name: &str, old: &str, new: &str) {
    let file = std::fs::File::open(project.replace(name, old, new).root.join(name)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

fn answer(run: &Run) -> String {
    let code = "import ctypes, sample; print(ctypes.CDLL(sample.__path__[0] + '/core.so').answer())";
    evaluate(&run.wheels()[0], "3.11", code)
}

#[test]
fn a_variable_of_scikit_build_gives_a_crates_wheel_its_build_tag() {
    let run = library().set("SKBUILD_WHEEL_BUILD_TAG", "2").build("--python 3.11 --mode debug --no-test");
    assert!(run.wheels()[0].to_string_lossy().contains("-2-py3-none-"), "{:?}", run.wheels());
}

#[test]
fn bad_input_stops_the_plan_which_writes_nothing() {
    let refused = |file: &str, text: &str, flags: &str, message: &str| {
        let project = library();
        project.append(file, text).run(&format!("{flags} --python 3.11")).exits(2).says(message);
        assert!(!project.root.join("build").exists());
    };
    for (keys, message) in [
        ("features: [green]", "no feature `green`"),
        ("features: [dark]\n  cargo: {exclusive: [[red, blue]]}", "`red` and `blue` exclude each other"),
        ("features: [dim]\n  cargo: {requires: {dim: [red | dark]}}", "`dim` requires `red | dark`"),
        ("cargo: {exclusive: [[red, bleu]]}", "no feature `bleu`"),
        ("cargo: {manifest: ../engine/Cargo.toml}", "engine has no cdylib"),
        ("cargo: {manifest: absent/Cargo.toml}", "there is no "),
        ("define: {A: B}", "`build.define` has no meaning"),
        ("launcher: ccache", "`ccache` cannot run rustc"),
    ] {
        refused("whlfactory.yaml", &format!("  {keys}"), "plan", message);
    }
    refused("Cargo.toml", "[[", "plan", "cargo cannot read");
    refused("Cargo.toml", "", "-D A=B", "`-D` has no meaning");

    let mut project = library();
    project.append(
        "whlfactory.yaml",
        "  features: [dark]\n  cargo: {default-features: false, exclusive: [[red, blue]]}",
    );
    project.build("plan --python 3.11");
    assert_eq!(fs_err::read_dir(&project.root).unwrap().count(), 4);
    project.set("PATH", "/nonexistent").run("plan --python 3.11").exits(2).says("cargo is not on PATH");
}

mod needs_launchers {
    use super::*;

    #[test]
    fn flags_reach_cargo_and_a_failure_shows_the_compilers_words() {
        let mut project = library();
        let sockets = tempfile::tempdir().unwrap();
        project
            .prefer(&tool("launchers/bin"))
            .set("SCCACHE_DIR", sockets.path())
            .set("SCCACHE_IDLE_TIMEOUT", "5");
        project.set("SCCACHE_SERVER_UDS", sockets.path().join("socket"));
        let commands = |project: &Project, flags: &str| {
            project.build(&format!("--python 3.11 --no-test {flags}"));
            project.read("build/whlfactory/default/logs/3.11.log")
        };
        let log = commands(&project, "--mode relwithdebinfo -j 1 --offline --launcher sccache");
        for text in ["--offline", "bin/sccache ", "opt-level=3", "debuginfo=2"] {
            assert!(log.contains(text), "{text} is not in {log}");
        }
        assert!(
            !log.contains("strip=symbols")
                && !log.contains("\"reason\"")
                && commands(&project, "").contains("strip=symbols")
        );
        assert!(!commands(&project, "--mode debug").contains("opt-level=3"));
        project
            .append("src/lib.rs", "const WRONG: i32 = \"text\";")
            .run("--python 3.11")
            .exits(1)
            .says("mismatched types");
    }

    #[test]
    fn a_server_that_sccache_starts_outlasts_the_cells_temporary_folder() {
        for (wrapper, flag) in [("", "--launcher sccache"), ("sccache", "")] {
            let mut project = library();
            let folder = tempfile::tempdir().unwrap();
            project.prefer(&tool("launchers/bin")).set("RUSTC_WRAPPER", wrapper);
            project.set("SCCACHE_DIR", folder.path()).set("SCCACHE_IDLE_TIMEOUT", "10");
            project.set("SCCACHE_SERVER_UDS", folder.path().join("socket"));
            project.append("whlfactory.yaml", "flavours: {one: , two: }");
            let run = project.build(&format!("--python 3.11 --no-test --mode debug {flag}"));
            assert_eq!(run.column("status"), ["built", "built"]);
        }
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn what_a_killed_build_compiled_is_not_trusted() {
        let project = library();
        let wait = r#"fn main() {
        if std::fs::remove_file("../hold").is_ok() { std::fs::write("../reached", "!").unwrap(); loop { std::thread::park() } }
    }"#;
        project
            .write("../hold", "")
            .write("build.rs", wait)
            .append("Cargo.toml", "[build-dependencies]\nengine.path = '../engine'");
        let pipe = project.root.join("../reached");
        let (writer, mut reached) = (named_pipe(&pipe).into_parts().0, std::fs::File::open(&pipe).unwrap());
        // The pipe ends with the run, if that fails before it reaches the script.
        let mut run = project.command("--python 3.11 --mode debug --quiet").stdin(writer).spawn().unwrap();
        reached.read_exact(&mut [0]).unwrap();
        run.kill().unwrap();
        assert_eq!(run.wait().unwrap().code(), None);
        edit_with_old_time(&project, "../engine/src/lib.rs", "= 1", "= 2");
        assert_eq!(answer(&project.build("--python 3.11 --mode debug --resume")), "200000");
    }

    #[test]
    fn a_build_script_that_runs_git_follows_the_commit() {
        let project = library();
        let script = r#"fn main() {
        let count = std::process::Command::new("git").args(["rev-list", "--count", "HEAD"]).output().unwrap();
        println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=LATE={}", count.stdout[0] as char);
    }"#;
        let git = |arguments: &str| {
            let git = crate::harness::Process::new("git").args(["-c", "user.name=a", "-c", "user.email=a"]);
            git.args(arguments.split(' ')).current_dir(&project.root).output().unwrap();
        };
        project.write("build.rs", script);
        git("init");
        for expected in ["100010", "100020"] {
            git("commit --allow-empty -m a");
            assert_eq!(answer(&project.build("--python 3.11 --mode debug --resume --no-test")), expected);
        }
    }

    #[test]
    fn a_program_becomes_a_script_and_follows_edits() {
        let project = Project::empty();
        let recipe = "build: {backend: cargo, mode: debug, cargo: {bin: my-tool}}\ntest: {command: my-tool}";
        project.write("Cargo.toml", &manifest("my-tool", "")).write("src/main.rs", "fn main() {}");
        project.write("whlfactory.yaml", &recipe.replace("bin: my", "bin: no"));
        project.run("--python 3.12").exits(2).says("has no program `no-tool`");
        let run = project.write("whlfactory.yaml", recipe).build("--python 3.11,3.12");
        assert_eq!(run.names(), ["my_tool-1.0.0-py3-none"]);
        assert_eq!(crate::harness::payload(&run.wheels()[0]), ["my_tool-1.0.0.data/scripts/my-tool"]);
        project.write("src/main.rs", "fn main() { std::process::exit(7) }");
        project.run("--python 3.11,3.12 --resume").exits(1).says("exit status: 7");
    }

    #[test]
    fn a_library_that_a_script_finds_is_bundled_and_a_new_source_is_seen() {
        let project = Project::empty();
        let outside = project.home.path().join("outside");
        crate::harness::write(&outside.join("far.c"), "int far(void) { return 1; }");
        let mut cc = std::process::Command::new("cc");
        assert!(
            cc.args(["-shared", "-fPIC", "far.c", "-o", "libfar.so"])
                .current_dir(&outside)
                .status()
                .unwrap()
                .success()
        );
        let script = format!(
            r#"fn main() {{
            println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-link-search={}\ncargo:rustc-link-lib=far");
            println!("cargo:rustc-env=COUNT={{}}", std::fs::read_dir("kernels").unwrap().count());
        }}"#,
            outside.display()
        );
        let library = r#"extern "C" { fn far() -> i32; }
        #[no_mangle] pub unsafe extern "C" fn count() -> i32 { far() * env!("COUNT").parse::<i32>().unwrap() }"#;
        project
            .write("Cargo.toml", &manifest("sample", "[lib]\ncrate-type = ['cdylib']"))
            .write("whlfactory.yaml", "build: {backend: cargo, module: sample.core, mode: debug}")
            .write("sample/__init__.py", "import ctypes; core = ctypes.CDLL(__path__[0] + '/core.so')")
            .write("build.rs", &script)
            .write("src/lib.rs", library);
        for (source, count) in [("kernels/a.cu", "1"), ("kernels/b.cu", "2")] {
            let run = project.write(source, "").build("--python 3.12 --resume");
            assert_eq!(
                evaluate(&run.wheels()[0], "3.12", "import sample; print(sample.core.count())"),
                count
            );
        }
    }

    #[test]
    fn a_build_script_follows_what_it_does_not_declare_and_starts_in_an_empty_folder() {
        let script = r#"fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        for file in std::fs::read_dir("defs").unwrap() { std::fs::write(out.join(file.unwrap().file_name()), "").unwrap(); }
        let extra = std::env::var("EXTRA").map_or(0, |text| text.len());
        println!("cargo:rustc-env=COUNT={}", std::fs::read_dir(out).unwrap().count() + extra);
    }"#;
        let mut project = Project::empty();
        project
            .write("Cargo.toml", &manifest("sample", "[lib]\ncrate-type = ['cdylib']"))
            .write("whlfactory.yaml", "build: {backend: cargo, module: sample.core, mode: debug}")
            .write(
                "src/lib.rs",
                r#"#[no_mangle] pub extern "C" fn answer() -> i32 { env!("COUNT").parse().unwrap() }"#,
            )
            .write("build.rs", script);
        project.write("sample/__init__.py", "").write("defs/a.def", "").write("defs/b.def", "");
        let resume = |project: &Project| project.build("--python 3.11 --resume --no-test");
        assert_eq!(answer(&resume(&project)), "2");
        fs_err::remove_file(project.root.join("defs/b.def")).unwrap();
        assert_eq!(answer(&resume(&project)), "1");
        assert_eq!(answer(&resume(project.set("EXTRA", "xx"))), "3");
    }

    #[test]
    fn one_wheel_serves_every_interpreter_and_resume_misses_no_change() {
        let mut project = library();
        let run = project.build("--python 3.11,3.12").has_no_warning();
        assert_eq!(run.names(), ["sample-1.0.0-py3-none"]);
        assert_eq!(payload(&run.wheels()[0]), ["sample/__init__.py", "sample/core.so"]);
        assert_eq!(answer(&run), "100000");

        let resume = |project: &Project| project.build("--python 3.11 --resume --no-test --offline");
        assert_eq!(
            (resume(&project).column("compiled"), resume(&project).column("status")),
            (vec![2.into()], vec!["skipped".into()]),
            "the engine has a build script, which a new run runs again"
        );
        let after_edit = |name: &str, old: &str, new: &str| {
            edit_with_old_time(&project, name, old, new);
            resume(&project)
        };
        assert_eq!(answer(&after_edit("../engine/src/lib.rs", "= 1", "= 2")), "200000");
        assert_eq!(answer(&after_edit("../declared.txt", "0", "3")), "230000");
        assert_eq!(answer(&after_edit("../engine/forgotten.h", "0", "4")), "234000");
        let run = after_edit("src/lib.rs", "unwrap_or(\"0\")", "unwrap_or(\"1\")");
        assert_eq!((answer(&run), run.column("compiled")), ("234010".to_owned(), vec![2.into()]));
        assert_eq!(answer(&resume(project.set("DIGIT", "5"))), "234510");
        assert_eq!(answer(&resume(project.set("LATE", "6"))), "234560");
        assert_eq!(
            answer(&resume(project.write("../.cargo/config.toml", "build.rustflags = ['--cfg=flag']"))),
            "234561"
        );
        assert_eq!(answer(&resume(project.set("RUSTFLAGS", "--cfg=other"))), "234560");

        // The same path, and another compiler behind it.
        let rustc = project.home.path().join("rustc");
        project.write(
            "../rustc",
            "#!/bin/sh\nrustc \"$@\" && if [ \"$*\" = '--version --verbose' ]; then cat \"$0.id\"; fi",
        );
        std::fs::set_permissions(&rustc, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        project.set("RUSTC", &rustc).write("../rustc.id", "old");
        resume(&project);
        assert_eq!(resume(project.write("../rustc.id", "new")).column("compiled"), [2]);
    }
}
