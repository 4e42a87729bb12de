//! Interpreter and ABI tags against the symbols that binaries take from Python, with abi3audit as the judge.

use std::collections::BTreeSet;
use std::process::Command;

use super::{MODULE, calling, compile, library, wheel};
use crate::harness::forged::Forged;
use crate::harness::{Process, Project, Run, tool, verdict};

/// Verifies the wheel, and checks that abi3audit objects to it exactly if `verify` does.
#[track_caller]
fn judged(wheel: Forged) -> Run {
    let project = Project::empty();
    let file = wheel.write(&project.root);
    let (is_accepted, report, errors) =
        verdict(Command::new(tool("abi3audit/bin/abi3audit")).arg("--report").arg(file));
    assert!(report.contains("is_abi3"), "{report}\n{errors}");
    let run = project.run("verify .");
    assert_eq!(run.stderr.contains("stable ABI"), !is_accepted, "{}", run.stderr);
    run
}

#[test]
fn a_newer_symbol_is_only_a_warning_where_no_user_can_miss_it() {
    let code = calling("PyModule_AddObjectRef");
    let old = wheel("cp39-abi3", MODULE, library(&code, ""));
    old.field("Requires-Python: >=3.10").verify("").exits(0).says("later stable ABI");
    let weak = library(&format!("__attribute__((weak)) {code}"), "");
    wheel("cp39-abi3", MODULE, weak).verify("").exits(0).says("later stable ABI");
}

#[test]
fn each_kind_of_tag_is_held_against_the_symbols() {
    for (tag, path, functions, exit, said) in [
        ("cp310-abi3", "demo.libs/libboost_python.so.1", "PyUnicode_New", 1, "outside the stable ABI"),
        ("cp38.cp310-abi3", MODULE, "PyModule_AddObjectRef", 1, "later stable ABI"),
        ("py3-none", MODULE, "PyUnicode_New", 1, "uses Python's C API"),
        ("py3-none", MODULE, "PyLong_FromLong", 0, "uses Python's C API"),
        ("cp311-cp311", MODULE, "PyPyLong_FromLong", 1, "another kind of interpreter"),
        ("cp313-cp313", MODULE, "_Py_DecRefShared", 1, "another kind of interpreter"),
        ("pp310-pypy310_pp73", "demo/_native.abi3.so", "PyLong_FromLong", 1, "another kind of interpreter"),
        ("cp313-cp313t", "demo/_native.abi3.so", "_Py_Dealloc", 0, "as if it held the GIL"),
        ("cp313-cp313t", MODULE, "_Py_Dealloc _Py_DecRefShared", 0, ""),
        ("pp310-pypy310_pp73", MODULE, "PyPyLong_FromLong", 0, ""),
        ("cp311-cp311", MODULE, "PyUnicode_New", 0, ""),
        ("py3-none", "demo/libplain.so", "", 0, ""),
    ] {
        let run = wheel(tag, path, library(&calling(functions), "")).verify("").exits(exit);
        _ = if said.is_empty() { run.has_no_warning() } else { run.says(said) };
    }
}

mod needs_abi3audit {
    use super::*;

    #[test]
    fn the_table_of_the_stable_abi_is_abi3infos() {
        let code = "import abi3info as a\n\
        for it in [*a.FUNCTIONS.values(), *a.DATAS.values()]: print(it.added, it.symbol.name)";
        let theirs = Process::new(tool("abi3audit/bin/python")).args(["-c", code]).output().unwrap();
        let sections = include_str!("../../../src/audit/stable_abi.txt").split("\n\n").skip(1);
        let ours = sections.flat_map(|section| {
            let (version, symbols) = section.split_once('\n').unwrap();
            symbols.split_whitespace().map(move |symbol| format!("{version} {symbol}"))
        });
        assert_eq!(BTreeSet::from_iter(ours), theirs.lines().map(str::to_owned).collect());
    }

    #[test]
    fn abi3_wheels_get_abi3audits_verdict() {
        let variable =
            "extern char PyFunction_Type[]; void *PyInit__native(void) { return PyFunction_Type; }";
        let namesake = "void PyOwn_Helper(void) {} void PyInit__native(void) {}";
        for (tag, code, exit, said) in [
            ("cp310-abi3", &*calling("PyLong_FromLong PyModule_AddObjectRef"), 0, "0 findings"),
            ("cp39-abi3", &calling("PyModule_AddObjectRef"), 1, "uses PyModule_AddObjectRef (3.10)"),
            ("cp310-abi3", &calling("PyUnicode_New"), 1, "demo/_native.so uses PyUnicode_New"),
            ("cp310-abi3", variable, 1, "uses PyFunction_Type"),
            ("cp310-abi3", namesake, 0, "has PyOwn_Helper"),
        ] {
            judged(wheel(tag, MODULE, library(code, ""))).exits(exit).says(said);
        }
    }
}

mod needs_abi3audit_and_wine {
    use super::*;

    #[test]
    fn a_pyd_gets_abi3audits_verdict() {
        let python = tool("windows/3.12/libs/python3.lib");
        let code = calling("PyModule_AddObjectRef");
        let module = compile(Process::new("x86_64-w64-mingw32-gcc"), &code, python.to_str().unwrap(), &[]);
        let wheel = |tag| Forged::new("demo-1.0", tag).with("demo/_native.pyd", module.clone());
        judged(wheel("cp310-abi3-win_amd64")).exits(0);
        judged(wheel("cp39-abi3-win_amd64")).exits(1).says("PyModule_AddObjectRef (3.10)");
    }
}

mod needs_abi3audit_and_popular {
    use super::*;

    #[test]
    fn real_modules_of_each_format_get_abi3audits_verdict() {
        for (platform, tag) in [
            ("manylinux", "manylinux_2_28_x86_64"),
            ("win", "win_amd64"),
            ("macosx", "macosx_11_0_universal2"),
        ] {
            let wheel = Forged::popular("pyzmq", platform);
            judged(wheel.clone()).exits(0);
            judged(wheel.tagged(&format!("cp37-abi3-{tag}"))).exits(1).says("later stable ABI");
        }
    }
}
