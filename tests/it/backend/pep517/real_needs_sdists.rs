//! Unmodified sdists from PyPI give their own backends' wheels, and compile their core once.

use std::path::{Path, PathBuf};

use whlfactory::python::Environment;

use super::BOTH;
use crate::harness::{Project, Run, evaluate, log, python, tool, uv};
use crate::project::scikit_build::{assert_same_wheel, peer_build};

fn sdist(name: &str) -> PathBuf {
    tool(&format!("own-sdists/{name}.tar.gz"))
}

/// Some of these cannot be built in a path with a space.
fn build(project: &mut Project, arguments: &str, cache: &Path, most_compiles: u64) -> Run {
    let run = project.set("WHLFACTORY_CACHE_DIR", cache).build(arguments);
    let compiles: u64 = run.column("compiled").iter().map(|count| count.as_u64().unwrap()).sum();
    assert!((1..=most_compiles).contains(&compiles), "{compiles} compiles:\n{}", run.stderr);
    assert!(!run.stderr.contains("would recompile") && !run.stderr.contains("no compile"), "{}", run.stderr);
    assert!(run.column("test").iter().all(|test| test == "passed"));
    run
}

/// `code` must print True. Returns the wheel for Python 3.12.
fn works(project: &mut Project, sdist: &Path, most_compiles: u64, code: &str) -> PathBuf {
    let cache = tempfile::tempdir().unwrap();
    let run = build(project, &format!("'{}' {BOTH}", sdist.display()), cache.path(), most_compiles);
    let wheel = run.wheels().pop().unwrap();
    assert_eq!(evaluate(&wheel, "3.12", code), "True", "{}", sdist.display());
    wheel
}

pub fn is_its_backends_wheel(project: &mut Project, sdist: &Path, most_compiles: u64, code: &str) {
    let peer = tempfile::tempdir().unwrap();
    let wheel = works(project, sdist, most_compiles, code);
    assert_same_wheel(&wheel, &peer_build(sdist, "3.12", "--wheel", peer.path()));
}

/// A heavy test for each sdist.
macro_rules! heavy {
    ($check:expr; $($name:ident: $most:expr, $code:expr;)*) => {$(
        #[test]
        #[ignore = "heavy: tests/run --heavy"]
        fn $name() {
            $check(&mut Project::empty(), &sdist(&stringify!($name).replace('_', "-")), $most, $code);
        }
    )*};
}

heavy! { is_its_backends_wheel;
    brotli: 37, "import brotli as b; print(b.decompress(b.compress(b'a' * 99)) == b'a' * 99)";
    marisa_trie: 11, "import marisa_trie as m; print(m.Trie(['ab', 'c']).keys('a') == ['ab'])";
    qdldl: 17, "import numpy, qdldl, scipy.sparse as s; print(qdldl.Solver(s.eye(2).tocsc() * 2).solve(numpy.ones(2))[0] == .5)";
    blosc: 116, "import blosc as b; print(b.decompress(b.compress(b'a' * 999, cname='zstd')) == b'a' * 999)";
    pywavelets: 18, "import pywt; print(round(pywt.dwt([1, 1], 'haar')[0][0] ** 2) == 2)";
}

// Native packages from among PyPI's most downloaded.
heavy! { works;
    argon2_cffi_bindings: 7, "from _argon2_cffi_bindings import lib; print(lib.argon2_encodedlen(1, 8, 1, 8, 4, 0) > 0)";
    bitarray: 4, "from bitarray import bitarray; print(bitarray('101').count() == 2)";
    coverage: 8, "from coverage.tracer import CTracer; print(CTracer().get_stats() is None)";
    frozenlist: 2, "from frozenlist._frozenlist import FrozenList; print(len(FrozenList([1])) == 1)";
    greenlet: 6, "from greenlet import greenlet; print(greenlet(lambda: 7).switch() == 7)";
    httptools: 8, "import httptools; print(httptools.parse_url(b'/a?b').query == b'b')";
    lz4: 10, "import lz4.frame as f; print(f.decompress(f.compress(b'a')) == b'a')";
    markupsafe: 2, "from markupsafe._speedups import _escape_inner as e; print(e('<') == '&lt;')";
    mmh3: 4, "import mmh3; print(mmh3.hash('foo') == -156908512)";
    multidict: 4, "from multidict._multidict import MultiDict; print(MultiDict(a=1)['a'] == 1)";
    psutil: 17, "import os, psutil; print(psutil.Process().pid == os.getpid())";
    setproctitle: 8, "import setproctitle as s; s.setproctitle('a'); print(s.getproctitle() == 'a')";
    simplejson: 2, "from simplejson._speedups import encode_basestring_ascii as e; print(len(e('a')) == 3)";
    tornado: 1, "from tornado.speedups import websocket_mask as m; print(m(b'aaaa', b'a') == bytes(1))";
    ujson: 15, "import ujson; print(ujson.loads('[1.5]') == [1.5])";
    xxhash: 4, "import xxhash; print(xxhash.xxh32(b'').intdigest() == 46947589)";
}

/// Its generated C++ is older than Python 3.12. When that fails to compile, its setup.py makes a pure wheel.
#[test]
#[ignore = "heavy: tests/run --heavy"]
fn jarowinkler() {
    let mut project = Project::empty();
    let cache = tempfile::tempdir().unwrap();
    let arguments = |python: &str| format!("'{}' --python {python}", sdist("jarowinkler").display());
    let wheel = build(&mut project, &arguments("3.11"), cache.path(), 8).wheels().remove(0);
    let code = "from jarowinkler._initialize_cpp import jaro_similarity as j; print(j('a', 'a') == 1)";
    assert_eq!(evaluate(&wheel, "3.11", code), "True");
    project
        .run(&arguments("3.12"))
        .exits(1)
        .says("an extension failed to compile")
        .says("_initialize_cpp.cxx");
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn torch_scatter() {
    let (mut project, cache) = (Project::empty(), tempfile::tempdir().unwrap());
    let code = "import torch, torch_scatter as t; assert t.scatter_max(torch.tensor([1, 3]), torch.tensor([0, 0]))[0] == 3";
    let recipe = format!(
        "source: {:?}\nbuild: {{requires: [torch==2.8.0], env: {{FORCE_ONLY_CPU: 1}}}}\ntest: {{command: 'python -c \"{code}\"'}}",
        sdist("torch-scatter")
    );
    project.write("whlfactory.yaml", &recipe);
    let run = build(
        &mut project,
        &format!("{BOTH} --build-dir {:?}", cache.path().join("trees")),
        cache.path(),
        14,
    );
    let wheel = run.says("needs the libraries of torch, and does not say so").wheels().remove(1);

    let environment = cache.path().join("environment");
    let requirements = ["torch==2.8.0", "setuptools", "ninja"].map(str::to_owned);
    Environment::create(&uv(), &python("3.12"), &environment, &requirements, &log()).unwrap();
    let peer = cache.path().join("peer");
    let uv = crate::harness::Process::new(crate::harness::judge("uv")).env("FORCE_ONLY_CPU", "1");
    let uv = uv
        .args(["build", "--wheel", "--no-build-isolation", "--no-create-gitignore", "--python"])
        .arg(environment);
    uv.arg("-o").arg(&peer).arg(sdist("torch-scatter")).output().unwrap();
    assert_same_wheel(&wheel, &fs_err::read_dir(peer).unwrap().next().unwrap().unwrap().path());
}
