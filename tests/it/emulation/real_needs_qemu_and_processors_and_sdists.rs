//! Unmodified sdists from PyPI, built for other platforms and tested there with their own tests.

use super::with_pythons;
use crate::harness::{Project, Run, tool};

/// Builds an sdist. `recipe` has its test.
fn build(sdist: &str, recipe: &str, arguments: &str) -> Run {
    let recipe = format!("source: '{}'\n{recipe}", tool(sdist).display());
    let mut project = with_pythons(Project::empty(), &["aarch64", "foreign"], &recipe);
    // Some of these cannot be built in a path with a space.
    let trees = tempfile::tempdir().unwrap();
    project.set("WHLFACTORY_BUILD_DIR", trees.path());
    let run = project.prefer(&tool("rust-cross/bin")).build(arguments);
    assert!(run.column("ran_test_command").iter().all(|ran| ran == true), "{}", run.stderr);
    assert!(!run.stderr.contains("would recompile"), "{}", run.stderr);
    println!("{}", run.stderr);
    run
}

/// A recipe that runs pytest with these arguments.
fn pytest(requires: &str, arguments: &str) -> String {
    format!("test: {{requires: [pytest, {requires}], command: 'pytest -q -p no:cacheprovider {arguments}'}}")
}

macro_rules! on_aarch64 {
    ($($name:ident: $sdist:expr, $requires:expr, $arguments:expr;)*) => {$(
        #[test]
        #[ignore = "heavy: tests/run --heavy"]
        fn $name() {
            build($sdist, &pytest($requires, $arguments), "--platform manylinux_aarch64 --python 3.12");
        }
    )*};
}

// Where a whole suite takes many minutes under qemu, a part of it runs.
on_aarch64! {
    msgpack: "own-sdists/msgpack.tar.gz", "", "--import-mode=importlib ${source}/test";
    bottleneck: "own-sdists/bottleneck.tar.gz", "", "--pyargs bottleneck.tests.scalar_input_test bottleneck.tests.list_input_test";
    argon2_cffi_bindings: "own-sdists/argon2-cffi-bindings.tar.gz", "", "${source}/tests/test_smoke.py";
    pywavelets: "own-sdists/pywavelets.tar.gz", "", "--pyargs pywt.tests.test_dwt_idwt";
    pynacl: "own-sdists/pynacl.tar.gz", "hypothesis", "${source}/tests/test_box.py ${source}/tests/test_signing.py";
    bcrypt: "own-sdists/bcrypt.tar.gz", "", "${source}/tests -k \"not kdf and not multithreading\"";
    spglib: "sdists/spglib-2.6.0.tar.gz", "pyyaml", "${source}/test/functional/python/test_niggli_delaunay.py";
}

/// brotli's sdist has no data for its own tests.
const BROTLI_TEST: &str = "test: {command: 'python -c \"import brotli as b; d = bytes(range(256)) * 999; assert b.decompress(b.compress(d)) == d\"'}";

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn brotli_for_all_that_can_be_had() {
    // conda-forge's Pythons for aarch64 disagree on the level of optimisation, which setuptools takes from them.
    let recipe = format!("{BROTLI_TEST}\nbuild: {{env: {{CFLAGS: -O1}}}}");
    let run = build("own-sdists/brotli.tar.gz", &recipe, "--platform linux --python 3.11,3.12,3.13");
    let mut platforms = run.column("platform");
    platforms.dedup();
    assert_eq!(platforms.len(), 9, "{platforms:?}");
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn kiwisolver_for_musl_and_each_other_processor() {
    let test = pytest("", "-p no:faulthandler ${source}/py/tests");
    let platforms = "musllinux_x86_64,manylinux_i686,manylinux_armv7l,manylinux_ppc64le,manylinux_s390x";
    build("own-sdists/kiwisolver.tar.gz", &test, &format!("--platform {platforms} --python 3.11"));
    build("own-sdists/kiwisolver.tar.gz", &test, "--platform manylinux_riscv64 --python 3.13");
}
