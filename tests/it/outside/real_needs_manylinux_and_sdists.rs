//! Unmodified projects with conda-forge's real libraries.

use super::license_files;
use crate::harness::{Project, glibc_in, payload, tool};
use crate::manylinux::on_old_system;

fn project(sdist: &str, recipe: &str) -> Project {
    let mut project = Project::empty();
    let sdist = tool(&format!("library-sdists/{sdist}.tar.gz"));
    project.write("whlfactory.yaml", &format!("source: '{}'\n{recipe}", sdist.display()));
    project.set("WHLFACTORY_CACHE_DIR", tool("manylinux")).set("CFLAGS", "-O0");
    project
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn pyyaml_gets_libyaml() {
    let test =
        r#"test: {command: "python -c 'import yaml; assert yaml.load(b\"[1]\", yaml.CLoader) == [1]'"}"#;
    let project = project("pyyaml", test);
    let run = project.build("--python 3.12 --platform manylinux_x86_64,manylinux_aarch64 --with yaml");
    assert_eq!(run.wheels().len(), 2);
    for wheel in run.wheels() {
        assert_eq!(glibc_in(&wheel), 28);
        assert!(payload(&wheel).iter().any(|path| path.starts_with("pyyaml.libs/libyaml")));
        assert!(license_files(&wheel).iter().any(|file| file.starts_with("bundled/yaml/")));
    }
    assert!(run.column("test").iter().all(|test| test == "passed"));
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn shapely_gets_geos_and_runs_with_an_old_cpp_library() {
    let recipe = "build: {manylinux: 2_28, libraries: [geos]}
test: {requires: [pytest], command: 'pytest -q --pyargs shapely.tests.test_io shapely.tests.test_constructive'}";
    let project = project("shapely", recipe);
    let run = project.build("--python 3.12");
    let wheel = &run.wheels()[0];
    assert_eq!(glibc_in(wheel), 28);
    assert!(!payload(wheel).iter().any(|path| path.contains("libstdc++")));
    assert!(license_files(wheel).iter().any(|file| file.starts_with("bundled/geos/")));

    // The old system has no NumPy, so this calls GEOS itself. Reading bad text throws and catches an exception.
    let code = "import ctypes as c, glob
geos = c.CDLL(glob.glob('shapely.libs/libgeos_c*')[0])
geos.initGEOS(None, None)
geos.GEOSGeomFromWKT.restype = c.c_void_p
geos.GEOSGeomToWKT.restype = c.c_char_p
point = c.c_void_p(geos.GEOSGeomFromWKT(b'POINT (1.5 2)'))
print(geos.GEOSGeomToWKT(point).decode(), geos.GEOSGeomFromWKT(b'POINT (x'))";
    assert_eq!(on_old_system(wheel, code), "POINT (1.5000000000000000 2.0000000000000000) None");
}
