//! Fetching tools and interpreters, and the index settings that guide it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Mutex;

use base64::Engine;
use pep440_rs::VersionSpecifiers;
use whlfactory::error::Kind;
use whlfactory::event::{Event, Observer};
use whlfactory::platform::Platform;
use whlfactory::process::Log;
use whlfactory::python::{Environment, Finder};
use whlfactory::stamp::{digest, file_digest};
use whlfactory::toolchain::Tools;
use whlfactory::uv::Uv;
use whlfactory::variables::Variables;

use crate::harness::{Process, Project, judge, python, request, scratch, script, tool, wheel, write};

#[derive(Default)]
struct Heard {
    notes: Mutex<Vec<String>>,
    output: Mutex<String>,
}

impl Observer for Heard {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Note(note) => self.notes.lock().unwrap().push(note.to_owned()),
            Event::Output(line) => self.output.lock().unwrap().push_str(line),
            _ => {}
        }
    }
}

fn wanted(text: &str) -> VersionSpecifiers {
    text.parse().unwrap()
}

/// A machine with only Python 3.6 on its PATH, and whatever the test adds to `bin`.
fn bare_machine(bin: &Path) -> Variables {
    fs_err::create_dir_all(bin).unwrap();
    std::os::unix::fs::symlink(python("3.6").executable, bin.join("python3")).unwrap();
    Variables::current().with("PATH", bin).with("MAMBA_EXE", "")
}

/// Serves an index of one wheel to whoever has the password, and gives `variables` pip's setting for it.
fn private_index(variables: Variables, wheel: &Path, hash: &str, password: &str) -> Variables {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let name = wheel.file_name().unwrap().to_str().unwrap();
    let page = format!("<a href='../../{name}#sha256={hash}'>{name}</a>");
    let bytes = fs_err::read(wheel).unwrap();
    let key = base64::prelude::BASE64_STANDARD.encode("me:s3cr@t");
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head.contains(&key) {
                true if head.contains(".whl") => ("200 OK", &bytes[..]),
                true => ("200 OK", page.as_bytes()),
                false => ("401 Unauthorized", &[][..]),
            };
            let fields =
                format!("Content-Type: text/html\r\nConnection: close\r\nContent-Length: {}", body.len());
            let _ = stream
                .write_all(&[format!("HTTP/1.1 {status}\r\n{fields}\r\n\r\n").as_bytes(), body].concat());
        }
    });
    let others = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"];
    let variables = others.iter().fold(variables, |variables, name| variables.with(name, ""));
    variables.with("PIP_INDEX_URL", format!("http://me:{password}@{address}/simple"))
}

#[test]
fn the_newer_cmake_is_taken_from_behind_its_shim_and_wrapper() {
    let folder = scratch();
    let (bin, pyenv) = (folder.path().join("bin"), folder.path().join("pyenv"));
    script(&bin.join("cmake3"), "echo cmake3 version 3.17.5");
    script(&bin.join("ninja-build"), "echo 1.11.1.git.kitware.jobserver-1");
    script(&pyenv.join("shims/cmake"), "exit 1");
    script(&pyenv.join("bin/pyenv"), &format!("echo '{}'", judge("cmake").display()));
    fs_err::create_dir(pyenv.join("versions")).unwrap();
    let variables =
        Variables::default().with("PATH", std::env::join_paths([&bin, &pyenv.join("shims")]).unwrap());
    let tools = Tools::new(folder.path(), true, &()).with_variables(variables);

    assert!(tools.cmake(&wanted(">=3.15")).unwrap().path.ends_with("cmake/data/bin/cmake"));
    assert_eq!(tools.cmake(&wanted("<3.18")).unwrap().path, bin.join("cmake3"));
    assert_eq!(tools.ninja(&wanted("")).unwrap().version.to_string(), "1.11.1");
}

#[test]
fn the_bootstrap_logs_in_checks_the_hash_and_shows_no_password() {
    let folder = scratch();
    let variables = bare_machine(&folder.path().join("bin"));
    let packed = wheel(folder.path(), "uv", "", &[("uv-1.0.data/scripts/uv", "#!/bin/sh\necho uv 1.0")]);
    let file = folder.path().join(format!("uv-1.0-py3-none-musllinux_1_1_{}.whl", std::env::consts::ARCH));
    fs_err::rename(packed, &file).unwrap();
    let fetch = |hash: &str, password| {
        let variables = private_index(variables.clone(), &file, hash, password);
        Tools::new(folder.path(), false, &()).with_variables(variables).uv()
    };
    let hash = file_digest(&file).unwrap();
    for (hash, password, cause) in [(&digest("other"), "s3cr%40t", "sha256"), (&hash, "s3cr-wrong", "401")] {
        let failure = fetch(hash, password).unwrap_err().to_string();
        assert!(failure.contains(cause) && !failure.contains("s3cr"), "{failure}");
    }
    assert_eq!(fetch(&hash, "s3cr%40t").unwrap().process().output().unwrap(), "uv 1.0\n");
}

#[test]
fn uv_follows_pips_settings_and_not_the_projects() {
    let (folder, heard) = (scratch(), Heard::default());
    let log = Log::without_file(&heard);
    let file = wheel(folder.path(), "private", "", &[("private.py", "")]);
    let index = |password| {
        let variables = Variables::current().with("UV_NO_CACHE", "1").with("UV_SYSTEM_PYTHON", "1");
        private_index(variables, &file, &file_digest(&file).unwrap(), password)
    };
    let install = |variables: Variables| {
        let uv = Uv::new(&judge("uv"), false, &variables);
        Environment::create(&uv, &python("3.12"), &folder.path().join("env"), &["private".into()], &log)
    };
    let constraints = tempfile::NamedTempFile::new().unwrap();
    write(constraints.path(), "private<1");
    assert!(install(index("s3cr-wrong")).is_err());
    assert!(install(index("s3cr%40t").with("PIP_NO_INDEX", "true")).is_err());
    assert!(install(index("s3cr%40t").with("PIP_CONSTRAINT", constraints.path())).is_err());
    let environment = install(index("s3cr%40t").with("PIP_FIND_LINKS", "/no/such/folder")).unwrap();
    assert!(!heard.output.lock().unwrap().contains("s3cr"));

    write(&folder.path().join("uv.toml"), "required-version = '<0.1'");
    let uv = Uv::new(&judge("uv"), false, &index("s3cr%40t"));
    uv.install(&environment.python).arg("private").current_dir(folder.path()).run(&log).unwrap();
}

#[test]
fn what_can_be_fetched_for_linux_is_what_uv_lists() {
    let list = Process::new(judge("uv")).args(["python", "list", "--offline", "--only-downloads"]);
    let list =
        list.args(["--all-platforms", "--all-arches"]).env_remove("UV_PYTHON_DOWNLOADS").output().unwrap();
    let cache = scratch();
    let finder = |variables| Finder::new(&[], cache.path()).with_variables(variables);
    let usual = finder(Variables::default());
    let forbidden = finder(Variables::default().with("UV_PYTHON_DOWNLOADS", "never"));
    let platforms = Platform::all_named(&["linux".to_owned()]).unwrap();
    for platform in platforms.iter().filter(|platform| platform.is_foreign()) {
        let arch = match &*platform.arch {
            "i686" => "x86",
            "armv7l" => "armv7",
            "ppc64le" => "powerpc64le",
            "riscv64" => "riscv64(gc)?",
            arch => arch,
        };
        let libc = if platform.is_musl() { "musl" } else { "gnu" };
        for minor in 7..=15 {
            let python = request(&format!("3.{minor}"));
            let listed = regex::Regex::new(&format!(r"cpython-3\.{minor}\.\w+-linux-{arch}-{libc}")).unwrap();
            let name = format!("{python} for {}", platform.name());
            assert_eq!(usual.check_fetchable(&python, platform).is_ok(), listed.is_match(&list), "{name}");
            let is_pinned = platform.name() == "manylinux_aarch64" && (9..=14).contains(&minor);
            assert_eq!(forbidden.check_fetchable(&python, platform).is_ok(), is_pinned, "{name}");
        }
    }
}

mod needs_conda {
    use super::*;

    #[test]
    fn pinned_interpreters_need_neither_micromamba_nor_uvs_downloads() {
        let (folder, heard) = (scratch(), Heard::default());
        let variables = bare_machine(&folder.path().join("bin")).with("UV_PYTHON_DOWNLOADS", "never");
        let cache = folder.path().join("cache");
        let finder = || Finder::new(&[], &cache).with_variables(variables.clone());
        let uv = || Ok(Uv::new(&judge("uv"), false, &variables));
        let log = Log::without_file(&heard);
        let own = finder().fetch(&request("3.15"), uv, &log).unwrap();
        Process::new(own.executable)
            .args(["-c", "import ctypes, lzma, sqlite3, ssl, uuid"])
            .output()
            .unwrap();
        let arm = Platform::named("manylinux_aarch64").unwrap();
        finder().fetch_for(&request("3.12"), &arm, uv, &log).unwrap();
        let foreign = finder().find_for(&request("3.12"), &arm).unwrap().unwrap();
        assert!(foreign.ext_suffix.contains("312-aarch64") && foreign.prefix.starts_with(&cache));
    }

    #[test]
    fn micromamba_fetches_an_interpreter_that_later_runs_find() {
        let (cache, heard) = (scratch(), Heard::default());
        // micromamba lists each environment in the home folder; its downloads are kept for the next run.
        let variables = Variables::current().with("HOME", cache.path());
        let variables = variables.with("MAMBA_ROOT_PREFIX", tool("pythons").join(".mamba"));
        let finder = Finder::new(&[], cache.path()).with_variables(variables);
        let fetched = finder
            .fetch(&request("3.13t"), || panic!("uv is not needed"), &Log::without_file(&heard))
            .unwrap();
        assert!(fetched.free_threaded && fetched.prefix.starts_with(cache.path()));
        assert!(heard.notes.lock().unwrap()[0].contains("micromamba"));
        let later = Finder::new(&[], cache.path()).with_variables(Variables::default());
        assert_eq!(later.find(&request("3.13t")).unwrap().unwrap().executable, fetched.executable);
    }

    #[test]
    fn uv_fetches_an_interpreter_from_a_mirror() {
        let (folder, heard) = (scratch(), Heard::default());
        let real = python("3.14");
        let archive = folder.path().join("python.tar");
        let tar = Process::new("tar").arg("-cf").arg(&archive).arg("-C").arg(&real.prefix);
        let tar = tar.args(["--transform=s,^,python/,S", "--exclude=__pycache__", "--exclude=site-packages"]);
        tar.args(["bin/python3.14", "lib/python3.14", "include/python3.14"]).output().unwrap();
        let list = serde_json::json!({"local": {
            "name": "cpython", "arch": {"family": std::env::consts::ARCH, "variant": null}, "os": "linux", "libc": "gnu",
            "major": 3, "minor": 14, "patch": real.version.release()[2], "prerelease": "", "variant": null,
            "url": url::Url::from_file_path(&archive).unwrap().as_str(), "sha256": file_digest(&archive).unwrap(),
        }});
        write(&folder.path().join("list.json"), &list.to_string());
        let variables = bare_machine(&folder.path().join("bin"));
        let variables = variables.with("UV_PYTHON_DOWNLOADS_JSON_URL", folder.path().join("list.json"));
        let cache = folder.path().join("cache");
        let fetch = |name| {
            let uv = || Ok(Uv::new(&judge("uv"), false, &variables));
            Finder::new(&[], &cache).with_variables(variables.clone()).fetch(
                &request(name),
                uv,
                &Log::without_file(&heard),
            )
        };

        for _ in 0..2 {
            assert!(fetch("3.14").unwrap().include.starts_with(&cache));
        }
        assert_eq!(heard.notes.lock().unwrap().len(), 1);
        for name in ["3.14t", "pypy3.11"] {
            let failure = fetch(name).unwrap_err();
            assert!(
                failure.kind == Kind::Input && failure.to_string().contains("No download found"),
                "{failure}"
            );
        }
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_source_that_cannot_be_reached_is_tried_once() {
        let mut project = Project::sample("");
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        project.set("UV_PYTHON_INSTALL_MIRROR", format!("http://{closed}")).set("UV_HTTP_RETRIES", "0");
        project.set("UV_PYTHON_DOWNLOADS", "manual").set("no_proxy", "127.0.0.1");
        let run = project.run("--platform musllinux_x86_64,musllinux_aarch64").exits(2);
        assert_eq!(run.stderr.matches("fetching Python").count(), 1, "{}", run.stderr);
    }

    #[test]
    fn a_machine_with_only_an_old_python_fetches_every_tool_once() {
        let (folder, heard) = (scratch(), Heard::default());
        let (bin, cache) = (folder.path().join("bin"), folder.path().join("cache"));
        let variables = bare_machine(&bin);
        script(&bin.join("cmake"), "echo cmake version 2.8.12");
        script(&bin.join("ninja"), "exit 127");
        let tools = |offline| Tools::new(&cache, offline, &heard).with_variables(variables.clone());

        let refusal = tools(true).cmake(&wanted(">=3.15")).unwrap_err();
        assert!(refusal.kind == Kind::Input && refusal.message.contains("is version 2.8.12"), "{refusal}");
        assert!(tools(false).installed()[0].1.is_none() && !cache.exists());

        for tools in [tools(false), tools(true)] {
            for tool in [tools.cmake(&wanted(">=3.15, <99")), tools.ninja(&wanted("")), tools.patchelf()] {
                let path = tool.unwrap().path;
                assert!(path.starts_with(&cache) && fs_err::read(path).unwrap().starts_with(b"\x7fELF"));
            }
            assert!(tools.uv().unwrap().process().arg("--version").output().unwrap().starts_with("uv "));
        }
        assert_eq!(heard.notes.lock().unwrap().len(), 4);
        let impossible = tools(false).ninja(&wanted(">=999")).unwrap_err();
        assert!(impossible.kind == Kind::Input && impossible.message.contains("ninja>=999"), "{impossible}");
    }
}
