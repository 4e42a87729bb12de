//! The loader, in every kind of package, with the real CUDA runtime installed under another prefix.

use whlfactory::contents::Contents;

use super::nvidia::{cudart_module, install_wheels};
use crate::harness::bundling::{Bench, assert_says, paths, source, words};
use crate::harness::tool;

fn depending_on_cudart(package: &str, files: &[(&str, &[u8])]) -> (Bench, Contents) {
    let mut bench = Bench::new();
    bench.settings.depend = words("cudart");
    cudart_module(&bench, package, "nv/nvidia/cuda_runtime/lib/libcudart.so.12");
    for (path, text) in files.iter() {
        bench.stage_text(path, text);
    }
    let (contents, _) = bench.repair().unwrap();
    bench.install(&contents);
    install_wheels(&bench.root.join("other"), &["cuda_runtime"]);
    (bench, contents)
}

/// Imitates a release of NVRTC whose search path does not lead to its own folder.
#[test]
fn parts_that_a_library_would_not_find_are_loaded_first() {
    let bench = Bench::new();
    bench.shared("opt/libnvrtc-builtins.so.12.1", "", "");
    let code =
        "#include <dlfcn.h>\nint compile(void) { return !!dlopen(\"libnvrtc-builtins.so.12.1\", RTLD_NOW); }";
    let nvrtc = bench.shared("opt/libnvrtc.so.12", code, "-Wl,--enable-new-dtags,-rpath,/nowhere");
    bench.module("it's é", "int compile(void);", "compile()", "@/opt/libnvrtc.so.12 -Wl,-rpath,@/opt");
    bench.stage_text("it's é/__init__.py", "");
    let (contents, _) = bench.repair().unwrap();
    assert_eq!(source(&contents, "my_demo.libs/libnvrtc.so.12"), nvrtc);
    assert_says(paths(&contents).join(" "), &["it's é/_whlfactory_loader.py"]);
    bench.install(&contents);
    let code = "import importlib; print(importlib.import_module(\"it's é.native\").answer())";
    assert_eq!(bench.python(code).unwrap(), "1");
}

mod needs_nvidia {
    use super::*;

    #[test]
    fn docstrings_encodings_and_future_imports_survive() {
        for init in [
        &b"# coding: latin-1\n'''caf\xE9'''\nfrom __future__ import (annotations,\n division)\nfrom .native import *\n"[..],
        "\u{feff}'caf' \\\r\n 'é'; from __future__ import annotations; from .native import answer\r\n".as_bytes(),
    ] {
        let (bench, _) = depending_on_cudart("demo", &[("demo/__init__.py", init)]);
        let code = "import demo; print(demo.__doc__, demo.answer(), 'annotations' in dir(demo))";
        assert_eq!(bench.python(code).unwrap(), "café 12 True");
    }
    }

    #[test]
    fn namespace_packages_stay_shared() {
        let old_style = b"__path__ = __import__('pkgutil').extend_path(__path__, __name__)\n";
        for namespace in [&[][..], &[("space/__init__.py", &old_style[..])]] {
            let files = [namespace, &[("space/demo/__init__.py", b"")]].concat();
            let (bench, contents) = depending_on_cudart("space/demo/deep", &files);
            assert_eq!(contents.get("space/__init__.py"), bench.staged.borrow().get("space/__init__.py"));
            bench.write("other/space/neighbour.py", "");
            let code = "import space.neighbour, space.demo.deep.native as m; print(m.answer())";
            assert_eq!(bench.python(code).unwrap(), "12");
        }
    }
}

mod needs_nvidia_and_conda {
    use super::*;

    #[test]
    fn a_module_outside_any_package_is_still_itself_on_old_and_new_pythons() {
        for (package, module) in [("", "native"), ("space", "space.native")] {
            let (bench, contents) = depending_on_cudart(package, &[]);
            assert!(contents.get("space/__init__.py").is_none());
            let code = format!(
                "import {module} as m; print(m.answer(), m.__name__, m.__file__[-14:], hasattr(m, '__path__'))"
            );
            for python in [crate::harness::python("3.6").executable, tool("pythons/3.14/bin/python")] {
                let output = bench.interpreter(&python).args(["-c", &code]).output().unwrap();
                assert_eq!(output.trim(), format!("12 {module} native.abi3.so False"));
            }
        }
    }
}
