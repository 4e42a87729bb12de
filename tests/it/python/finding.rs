//! Finding and probing real interpreters.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use whlfactory::error::Kind;
use whlfactory::python::{Environment, Finder, Interpreter, Request};
use whlfactory::variables::Variables;

use crate::harness::{NO_CACHE, Process, log, python, request, scratch, script, tool, uv, write};

fn install_link(prefix: &Path, target: &Path) {
    fs_err::create_dir_all(prefix.join("bin")).unwrap();
    symlink(target, prefix.join("bin/python3")).unwrap();
}

fn finder(search: &[PathBuf], variables: Variables) -> Finder {
    Finder::new(search, Path::new(NO_CACHE)).with_variables(variables)
}

#[test]
fn names_only_rule_out_and_nothing_is_probed_twice() {
    let folder = scratch();
    let [shims, first, second, calls] =
        ["shims", "first", "second", "calls"].map(|name| folder.path().join(name));
    let wrapper = |path: PathBuf, label: &str, then: &str| {
        script(&path, &format!("echo {label} >>'{}'; {then}", calls.display()))
    };
    let run = |name: &str| format!("exec '{}' \"$@\"", python(name).executable.display());
    wrapper(shims.join("python3.8"), "shim", "exit 127");
    wrapper(first.join("python3.8"), "liar", &run("3.9"));
    wrapper(first.join("python3.12"), "unrelated", &run("3.12"));
    wrapper(first.join("python"), "broken", "exit 1");
    wrapper(second.join("python3"), "right", &run("3.8"));
    let finder =
        finder(&[], Variables::default().with("PATH", std::env::join_paths([shims, first, second]).unwrap()));

    for _ in 0..2 {
        assert_eq!(finder.find(&request("3.8")).unwrap().unwrap().executable, python("3.8").executable);
    }
    assert!(finder.find(&request("3.8.999")).unwrap().is_none());
    assert_eq!(fs_err::read_to_string(calls).unwrap(), "liar\nbroken\nright\n");
}

#[test]
fn a_path_may_be_a_virtual_environments_python_and_nothing_else() {
    let folder = scratch();
    let base = python("3.9");
    let environment = Environment::create(&uv(), &base, folder.path(), &[], &log()).unwrap();
    let finder = finder(&[], Variables::default());
    let by_path = Request::Path(environment.python);
    let found = finder.find(&by_path).unwrap().unwrap();
    assert!(by_path.admits(&found) && request("3.9").admits(&found) && !request("pypy3.9").admits(&found));
    assert_eq!((found.prefix, found.include), (base.prefix, base.include));

    for path in ["/bin/true", "/no/such/python", "/etc/passwd"] {
        let refusal = finder.find(&request(path)).unwrap_err();
        assert!(refusal.kind == Kind::Input && refusal.message.contains(path), "{refusal}");
    }
}

mod needs_conda {
    use super::*;

    #[test]
    fn every_kind_agrees_with_packaging_and_its_own_loader() {
        let folder = scratch();
        for name in ["3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "pypy3.9"] {
            let found = python(name);
            assert_eq!(found.name(), name);
            found.check_buildable().unwrap();
            let environment =
                Environment::create(&uv(), &found, folder.path(), &["packaging".into()], &log()).unwrap();
            let code = "import json, importlib.machinery as m, packaging.markers as k, packaging.tags as t\n\
            tag = next(iter(t.sys_tags()))\n\
            print(json.dumps([tag.interpreter, tag.abi, m.EXTENSION_SUFFIXES[0], k.default_environment()]))";
            let said = environment.process("python").args(["-c", code]).output().unwrap();
            let ours = serde_json::json!([found.python_tag, found.abi_tag, found.ext_suffix, found.markers]);
            assert_eq!(ours, serde_json::from_str::<serde_json::Value>(&said).unwrap());
            assert_eq!(found.ext_suffix, format!(".{}.so", found.soabi));
        }
        assert!(python("pypy3.9").library.unwrap().ends_with("libpypy3.9-c.so"));
    }

    #[test]
    fn all_lists_each_name_once_and_the_oldest_first() {
        let names: Vec<String> = Finder::new(&[tool("pythons")], Path::new(NO_CACHE))
            .all()
            .iter()
            .map(Interpreter::name)
            .collect();
        let expected = ["3.6", "3.9", "pypy3.9", "3.10", "3.13", "3.13t", "3.14"];
        assert_eq!(
            names.iter().filter(|name| expected.contains(&name.as_str())).collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn each_managers_folder_is_searched() {
        let real = python("pypy3.9").executable;
        for prefix in [".pyenv/versions/a", ".local/share/uv/python/a", "miniforge3/envs/a", "listed"] {
            let home = scratch();
            install_link(&home.path().join(prefix), &real);
            write(&home.path().join(".conda/environments.txt"), home.path().join("listed").to_str().unwrap());
            let found = finder(&[], Variables::default().with("HOME", home.path()))
                .find(&request("pypy3.9"))
                .unwrap();
            assert_eq!(found.expect(prefix).executable, real);
        }
    }

    #[test]
    fn one_without_headers_is_the_last_resort_and_is_refused() {
        let folder = scratch();
        let real = python("3.14");
        let bare = folder.path().join("bare");
        fs_err::create_dir_all(bare.join("bin")).unwrap();
        Process::new("cp").arg(&real.executable).arg(bare.join("bin")).output().unwrap();
        symlink(real.prefix.join("lib"), bare.join("lib")).unwrap();

        let alone = finder(std::slice::from_ref(&bare), Variables::default())
            .find(&request("3.14"))
            .unwrap()
            .unwrap();
        let refusal = alone.check_buildable().unwrap_err();
        assert!(refusal.kind == Kind::Input && refusal.to_string().contains("python3.14-dev"), "{refusal}");
        let both = finder(&[bare, real.prefix.clone()], Variables::default());
        assert_eq!(both.find(&request("3.14")).unwrap().unwrap().prefix, real.prefix);

        let foreign = Interpreter { arch: "s390x".into(), ..real };
        assert!(foreign.check_buildable().unwrap_err().message.contains("is for s390x"));
    }
}
