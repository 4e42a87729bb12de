//! Interpreters and tools in Windows' places.

use super::{Host, host_tool};
use crate::harness::printed;
use crate::harness::wine::{windows_path, windows_python, wine};

#[test]
fn interpreters_come_from_the_registry_and_the_launcher_and_never_from_the_stores_stub() {
    let python = |version| windows_path(&windows_python(version));
    let key = r"HKCU\Software\Python\whlfactory-tests\3.9\InstallPath";
    printed(wine("reg").args(["add", key, "/v", "ExecutablePath", "/d", &python("3.9"), "/f"]));
    let mut host = Host::with_mingw("");
    host.project.write("whlfactory.yaml", "");
    let launcher = host.install("launcher/py.bat", &format!("@echo  -V:3.7 *        {}\n", python("3.7")));
    // A real Python in the stub's place would be listed, were it ever run.
    let stubs = host.project.home.path().join("Microsoft/WindowsApps");
    fs_err::create_dir_all(stubs.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(windows_python("3.12").parent().unwrap(), &stubs).unwrap();
    host.path.extend([launcher.parent().unwrap().to_owned(), stubs]);

    let run = host.run("plan").exits(0);
    let tags = ["cp37-cp37m", "cp39-cp39", "cp312-cp312"].map(|tag| run.stdout.contains(tag));
    assert_eq!(tags, [true, true, false], "{}", run.stdout);
}

#[test]
fn a_machine_with_only_python_fetches_uv_and_ninja() {
    let mut host = Host::with_mingw("");
    host.path.retain(|folder| *folder != host_tool("tools/bin"));
    host.path.push(windows_python("3.9").parent().unwrap().to_owned());
    host.project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(plain NONE)\n");
    host.project.write("src/sample/__init__.py", "");
    let run = host.run("--python 3.7").exits(0).says("fetching uv").says("fetching ninja");
    assert_eq!(run.column("test"), ["passed"]);
}
