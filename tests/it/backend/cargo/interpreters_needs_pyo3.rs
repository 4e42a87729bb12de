//! Each interpreter gets a module of its own, and the rest stays built.

use super::{module, watching};
use crate::harness::{Project, evaluate, members, payload, tool};

const MINOR: &str = "import sample; print(sample.minor)";

fn each_gets_its_own(pyo3: &str, pythons: &[(&str, &str)]) -> Project {
    let project = module(pyo3);
    project
        .write("engine/build.rs", &watching("PATH VIRTUAL_ENV"))
        .append("whlfactory.yaml", "guard: {core: [engine]}");
    let names = Vec::from_iter(pythons.iter().map(|(python, _)| *python));
    let run = project.build(&format!("--python '{}'", names.join(","))).has_no_warning();
    assert_eq!(run.wheels().len(), pythons.len());
    for (wheel, (python, minor)) in run.wheels().iter().zip(pythons) {
        assert_eq!(evaluate(wheel, python, MINOR), *minor);
        let has_link = |bytes: &Vec<u8>| bytes.windows(10).any(|text| text == b"libpython3");
        assert!(payload(wheel).len() == 2 && !members(wheel).values().any(has_link));
    }
    assert!(run.column("reused")[1].as_u64() > Some(0) && run.column("compiled")[1].as_u64() <= Some(3));
    project
}

fn one_wheel_for_the_stable_abi(project: &Project) {
    project.replace("whlfactory.yaml", "mode:", "features: [pyo3-ffi/abi3-py310], mode:");
    project.run("--python 3.9,3.12").exits(2).says("3.9 is older than the crate's abi3-py310");
    let run = project.build("--python 3.12,3.11 --resume");
    assert_eq!(run.names(), ["sample-1.0.0-cp310-abi3"]);
    assert_eq!(payload(&run.wheels()[0]), ["sample/__init__.py", "sample/_native.abi3.so"]);
    assert_eq!(evaluate(&run.wheels()[0], "3.10", MINOR), "10");
}

#[test]
fn the_guard_names_the_cause_and_refuses_a_stale_module() {
    let project = module("0.30");
    project.write("engine/build.rs", &watching("PYO3_PYTHON"));
    let run = project.build("--python 3.11,3.12 --no-test");
    run.says("warning: switching to Python 3.12 recompiles the crate engine v1.0.0")
        .says("PYO3_PYTHON changed");

    project.append("whlfactory.yaml", "guard: {core: [engine/**]}");
    let run = project.run("--python 3.12,3.11 --no-test --resume").exits(3).says("the core crate engine");
    assert_eq!(run.names(), ["sample-1.0.0-cp312-cp312"]);

    // PyO3 is held to one interpreter: first not the one asked for, then the one before.
    let config = project.root.join("pinned.txt");
    project
        .write("engine/build.rs", "fn main() {}")
        .write("pinned.txt", "version=3.11\nsuppress_build_script_link_lines=true")
        .write(
            ".cargo/config.toml",
            &format!("[env]\nPYO3_CONFIG_FILE = {{value = {config:?}, force = true}}"),
        );
    project.run("--python 3.12 --resume").exits(3).says("PyO3 was not compiled for Python 3.12");
    project.run("--python 3.11,3.12 --resume").exits(3).says("cargo would not compile it for Python 3.12");
}

#[test]
fn side_lanes_start_from_the_first_cells_crates_and_give_the_same_bytes() {
    let project = module("0.30");
    project.write("engine/build.rs", &watching("PATH")).append("whlfactory.yaml", "guard: {core: [engine]}");
    let run = project.build("--python 3.10,3.11,3.12 --lanes 2 --timings").has_no_warning();
    assert!(project.read("build/whlfactory/timings.html").contains("<b>lane 2</b>"));
    assert!(
        !run.stderr.contains("side lane") && run.column("compiled")[2].as_u64() <= Some(3),
        "{}",
        run.stderr
    );
    assert_eq!(evaluate(&run.wheels()[2], "3.12", MINOR), "12");
    let in_turn = project.build("--python 3.12 --resume --no-test -j 1 -o dist/again");
    assert_eq!(in_turn.column("sha256")[0], run.column("sha256")[2]);
}

mod needs_conda {
    use super::*;

    #[test]
    fn the_newest_pyo3() {
        let free_threaded = tool("free-threaded/bin/python").display().to_string();
        let project = each_gets_its_own("0.30", &[("3.12", "12"), ("3.10", "10"), (&free_threaded, "14")]);
        one_wheel_for_the_stable_abi(&project);
        // With no floor, the oldest interpreter is the floor. A free-threaded one has no stable ABI.
        let run = project
            .replace("whlfactory.yaml", "abi3-py310", "abi3")
            .build(&format!("--python '3.12,3.11,{free_threaded}' --resume"));
        assert_eq!(run.names(), ["sample-1.0.0-cp311-abi3", "sample-1.0.0-cp314-cp314t"]);
    }

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn older_pyo3s() {
        let project = each_gets_its_own("0.20", &[("3.12", "12"), ("3.10", "10"), ("pypy3.9", "9")]);
        one_wheel_for_the_stable_abi(&project);
        let project = each_gets_its_own("0.25", &[("3.11", "11"), ("3.13t", "13")]);
        one_wheel_for_the_stable_abi(&project);
        assert_eq!(project.build("--python 3.13t --resume").names(), ["sample-1.0.0-cp313-cp313t"]);
    }
}

mod needs_wine_and_qemu {
    use super::*;

    #[test]
    fn a_cross_build_gets_its_target_and_linker_and_imports_under_qemu() {
        let mut project = module("0.30");
        let search = format!("python-search: [{:?}, {:?}]", tool("aarch64"), tool("windows"));
        project.prefer(&tool("rust-cross/bin")).append("whlfactory.yaml", &search);
        let run = project.build("--platform linux_aarch64 --python 3.12").has_no_warning();
        assert_eq!(payload(&run.wheels()[0])[1], "sample/_native.cpython-312-aarch64-linux-gnu.so");
        assert_eq!(run.column("test"), ["passed"]);
        project
            .run("--platform win_amd64 --python 3.12")
            .exits(2)
            .says("rustup target add x86_64-pc-windows-gnu");
    }
}
