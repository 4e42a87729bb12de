//! Builds with MinGW, and how they stop.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::Host;
use crate::harness::wine::windows_path;
use crate::harness::{member, payload};

const RECIPE: &str = r#"
guard: {core: ['Core\**']}
build: {requires: [pybind11], define: {NOTES: '${source}/notes.txt'}}
stage: [{from: core, to: sample/sources/}]
test: {command: 'python -c "import sample, sys; assert sample.minor == sys.version_info[1]"'}
"#;

/// The core sees Python's and pybind11's folders, and includes a header that Python generates.
const LISTS: &str = r#"
execute_process(COMMAND ${Python_EXECUTABLE} -X utf8 -c "import pybind11; print(pybind11.get_include())"
  OUTPUT_VARIABLE pybind11_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT made.h COMMAND ${Python_EXECUTABLE} -c "open('made.h', 'w').write('#define EXTRA 1')" VERBATIM)
target_sources(core PRIVATE made.h)
target_include_directories(core PRIVATE ${Python_INCLUDE_DIRS} ${pybind11_include} ${CMAKE_BINARY_DIR})
install(FILES ${NOTES} DESTINATION sample)
"#;

#[test]
fn two_pythons_share_the_core_and_a_resume_sees_edits() {
    let host = Host::with_mingw(RECIPE);
    let project = &host.project;
    project.cmake(LISTS).write("notes.txt", "first");
    project.replace("core/second.c", "#include \"core.h\"", "#include \"core.h\"\n#include \"made.h\"");
    let run = host.run("--python 3.9,3.12").exits(0).has_no_warning();
    let names = ["sample-1.0-cp39-cp39-win_amd64.whl", "sample-1.0-cp312-cp312-win_amd64.whl"];
    let wheels = names.map(|name| project.root.join("dist").join(name));
    assert_eq!(Vec::from_iter(run.stdout.lines()), wheels.each_ref().map(|wheel| windows_path(wheel)));
    assert_eq!(run.column("compiled"), [3, 1]);
    assert_eq!(run.column("test"), ["passed", "passed"]);
    for file in ["sample/_native.cp312-win_amd64.pyd", "sample/libcore.dll", "sample/sources/core.h"] {
        assert!(payload(&wheels[1]).contains(&file.to_owned()), "{file}");
    }
    assert_eq!(host.run("--python 3.9,3.12 --resume").exits(0).column("status"), ["skipped", "skipped"]);

    // The same size and the same time: only the change time tells.
    let first = project.root.join("core/first.c");
    let time = first.metadata().unwrap().modified().unwrap();
    project.replace("core/first.c", "BASE", "1234").write("notes.txt", "later");
    std::fs::File::open(first).unwrap().set_modified(time).unwrap();
    assert_eq!(host.run("--python 3.12 --resume --no-test").exits(0).column("compiled"), [1]);
    assert_eq!(member(&wheels[1], "notes.txt"), "later");
}

#[test]
fn ctrl_c_and_a_kill_stop_what_ninja_started() {
    let host = Host::with_mingw("");
    // Ninja's command holds a connection to this test for as long as it lives.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let hold = format!(
        "import socket\nheld = socket.create_connection(('127.0.0.1', {}))\nheld.send(b'x')\nheld.recv(1)",
        address.port()
    );
    host.project.write("hold.py", &hold).write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(holder NONE)\n\
         add_custom_target(hold ALL COMMAND ${Python_EXECUTABLE} hold.py WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    );
    // Wine turns SIGINT into Ctrl-C.
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let mut run =
            host.command("--python 3.12").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_child(&run);
        // The run's end makes a connection too, so that the wait below ends if the command never starts.
        let ended = std::thread::spawn(move || (run.wait().unwrap(), drop(TcpStream::connect(address))).0);
        let mut held = listener.accept().unwrap().0;
        held.read_exact(&mut [0]).expect("the run ended before Ninja's command started");
        kill_process(pid, signal).unwrap();
        assert_eq!(ended.join().unwrap().code(), code);
        listener.accept().unwrap();

        held.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
        let end = held.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)), "Ninja's command still runs");
    }
}

#[test]
fn a_file_in_use_is_named_with_the_cure() {
    let host = Host::with_mingw("");
    host.project.write("build/whlfactory/default/.whlfactory-tree", "");
    let hold = "import sys; held = open('build/whlfactory/default/held.pyd', 'w'); print(flush=True); sys.stdin.read()";
    let mut python = crate::harness::wine::wine(crate::harness::wine::windows_python("3.12"));
    python.args(["-c", hold]).current_dir(&host.project.root).env("LC_ALL", "C.UTF-8");
    let mut holder =
        python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let run = host.run("--python 3.12");
    holder.wait().unwrap();
    run.exits(1).says("held.pyd").says("close the program that has it open");
}

#[test]
fn a_tree_too_deep_for_the_compilers_is_refused() {
    let run = Host::with_mingw("").run(&format!("plan --python 3.12 --build-dir {}", "deep/".repeat(60)));
    run.exits(2).says("is too long for a build tree").says("--build-dir");
}

#[test]
fn an_sdist_with_a_link_a_batch_file_and_a_list_of_sources_gives_an_abi3_wheel() {
    let targets = "[{module: sample._native, sources: ['core\\*.c', binding/module.c], include: [core]}]";
    let build = format!("build: {{backend: sources, targets: {targets}}}");
    let host = Host::with_mingw(&format!("{build}\nwheel: {{py-api: cp39}}\nprepare: [tools/mark]"));
    let project = &host.project;
    project.write("tools/mark.bat", "@echo %VIRTUAL_ENV%>src\\sample\\mark.txt\r\n");
    std::os::unix::fs::symlink("../../core", project.root.join("src/sample/linked")).unwrap();
    let mut tar = Command::new("tar");
    assert!(
        tar.args(["-czf", "s.tar.gz", "project"])
            .current_dir(project.home.path())
            .status()
            .unwrap()
            .success()
    );
    let run = host.run(r"..\\s.tar.gz --python 3.9,3.12").exits(0).has_no_warning();
    assert_eq!(run.column("tested_on"), [serde_json::json!(["3.9", "3.12"])]);
    let files = payload(&project.root.join("dist/sample-1.0-cp39-abi3-win_amd64.whl"));
    for file in ["sample/_native.pyd", "sample/mark.txt", "sample/linked/core.h"] {
        assert!(files.contains(&file.to_owned()), "{file} is not in {files:?}");
    }
}

#[test]
fn the_projects_own_backend_builds_unshared_in_a_copy() {
    let host = Host::with_mingw("build: {backend: pep517}");
    let steps = "import shutil
write('out/sample/__init__.py', f'minor = {MINOR}')
assert not os.path.exists('left.txt') and shutil.which('gcc')
write('left.txt', '')
tag = f'cp3{MINOR}-cp3{MINOR}-win_amd64'";
    let scripted = crate::backend::pep517::scripted(steps);
    for file in ["pyproject.toml", "steps.py", "tools/backend.py"] {
        host.project.write(file, &scripted.read(file));
    }
    let run = host.run("--python 3.9,3.12").exits(0).says("compiles everything for each interpreter");
    assert_eq!(run.column("test"), ["passed"; 2]);
    let wheel = host.project.root.join("dist/sample-1.0-cp312-cp312-win_amd64.whl");
    assert_eq!(member(&wheel, "__init__.py"), "minor = 12");
    assert!(!host.project.root.join("left.txt").exists());
}
