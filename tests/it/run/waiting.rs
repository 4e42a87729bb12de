//! Nothing waits for ever, and a failure stops the cells after it.

use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;

use crate::harness::{Compiler, Project, named_pipe};

#[test]
fn with_a_library_wheel_a_test_cannot_use_the_build_folder_by_any_name() {
    for folder in ["${build}", "${source}/build/whlfactory/default/cmake"] {
        let recipe = format!("wheel: {{library-wheel: sample-libs}}\ntest: {{command: \"ls '{folder}'\"}}");
        let project = Project::lean(&recipe);
        project.run("--python 3.11,3.12").exits(2).says("a test cannot use ${build}");
    }
}

#[test]
fn a_build_that_deletes_the_launchers_socket_fails_and_says_so() {
    let mut project = Project::lean("");
    // A socket's path must be short, and a long TMPDIR would not be used for it.
    let temporary = tempfile::tempdir_in("/tmp").unwrap();
    project.set("TMPDIR", temporary.path()).cmake(&format!(
        "add_custom_target(tidy COMMAND find {} -type s -delete)\nadd_dependencies(_native tidy)",
        temporary.path().display()
    ));
    project.run("--python 3.11").exits(1).says("socket was deleted").says("set TMPDIR");
    assert_eq!(project.dist(), [""; 0]);
}

#[test]
fn a_failure_cancels_a_later_cell_in_the_middle_of_a_compile() {
    let mut project = Project::lean("");
    // The second cell's compile never ends by itself. The first cell's fails once that has begun.
    let bindings = r#"if [ $file = module.c ]; then case $PWD in
      *_lane2*) echo >"$here/begun"; timeout 100 head -n 1 "$here/never"; echo yes >"$here/survived";;
      *) timeout 100 head -n 1 "$here/begun"; echo "the first is broken" >&2; exit 1;;
    esac; fi"#;
    let compiler = Compiler::new(&mut project, bindings);
    let _pipes = ["begun", "never"].map(|name| named_pipe(&compiler.folder.join(name)));
    let run = project.run("--python 3.11,3.12 --lanes 2 -j 4 --memory 64GB").exits(1);
    assert_eq!(run.column("status"), ["failed", "not-built"]);
    assert!(!run.says("the first is broken").stderr.contains("interrupted"));
    assert_eq!(compiler.take("survived"), [""; 0]);
}

#[test]
fn a_launcher_fails_if_its_server_hangs_up_and_runs_the_command_as_it_is_if_there_is_none() {
    let project = Project::empty();
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let socket = folder.path().join("socket");
    let launcher = format!("--as-launcher {} . --shell made '' 'echo >made'", socket.display());

    let listener = UnixListener::bind(&socket).unwrap();
    let server = std::thread::spawn(move || {
        let (connection, _) = listener.accept().unwrap();
        BufReader::new(connection).read_line(&mut String::new()).unwrap();
    });
    project.run(&launcher).exits(1).says("no longer answers");
    server.join().unwrap();
    assert!(!project.root.join("made").exists());

    fs_err::remove_file(&socket).unwrap();
    project.build(&launcher);
    assert!(project.root.join("made").exists());
}
