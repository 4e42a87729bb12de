//! Unmodified sdists from PyPI give scikit-build-core's wheels, on the fast path.

use super::scikit_build::{assert_same_wheel, peer_build};
use crate::harness::{Project, evaluate, tool};

fn check(sdist: &str, compiles: [u32; 2], call: &str, answer: &str) {
    let mut project = Project::empty();
    // spglib's own CMake cannot take a path with a space.
    let cache = tempfile::tempdir().unwrap();
    project.set("WHLFACTORY_CACHE_DIR", cache.path());
    let sdist = tool(&format!("sdists/{sdist}.tar.gz"));
    let run = project.build(&format!("'{}' --python 3.11,3.12", sdist.display()));
    assert_eq!(run.column("compiled"), compiles);
    for (wheel, version) in run.wheels().iter().zip(["3.11", "3.12"]) {
        assert_eq!(evaluate(wheel, version, call), answer);
    }
    assert_same_wheel(&run.wheels()[1], &peer_build(&sdist, "3.12", "--wheel", &cache.path().join("peer")));
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn spglib() {
    let call =
        "import spglib; print(spglib.get_spacegroup(([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 0, 0]], [1])))";
    check("spglib-2.6.0", [24, 1], call, "Pm-3m (221)");
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn soxr() {
    check(
        "soxr-1.2.0",
        [29, 12],
        "import numpy, soxr; print(len(soxr.resample(numpy.zeros(480), 48000, 16000)))",
        "160",
    );
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn awkward_cpp() {
    let call = "import awkward_cpp.lib._ext as e, awkward_cpp.cpu_kernels; b = e.ArrayBuilder(); b.integer(7); print(len(b))";
    check("awkward_cpp-59", [168, 4], call, "1");
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn iminuit() {
    let call =
        "import iminuit; print(round(iminuit.Minuit(lambda x: (x - 2) ** 2, x=0).migrad().values[0], 3))";
    check("iminuit-2.33.0", [68, 23], call, "2.0");
}
