//! The table of families: imitations of what cannot be had here, and NVIDIA's real wheels for the rest.

use crate::harness::bundling::{Bench, SITE, assert_says, paths, words};

const CORE: &str = "int core(void) { return 7; }";

/// A module that links a library of this file name.
fn linking(library: &str) -> Bench {
    let mut bench = Bench::new();
    bench.shared(&format!("opt/lib/{library}"), CORE, "");
    bench.module("demo", "int core(void);", "core()", &format!("@/opt/lib/{library}"));
    bench.settings.search = vec![bench.root.join("opt")];
    bench
}

#[test]
fn rocblas_ships_with_its_kernels_for_the_wheels_processors() {
    let mut bench = linking("librocblas.so.4");
    assert_says(bench.repair().unwrap_err(), &["cannot find the kernels", "lib/rocblas/library"]);
    let kernels = ["Kernels.so-000-gfx90a-xnack-.hsaco", "TensileLibrary_fallback.dat", "gfx1100/Kernels.co"];
    for name in kernels.iter() {
        bench.write(&format!("opt/lib/rocblas/library/{name}"), "");
    }
    let shipped = |bench: &Bench| {
        let contents = bench.repair().unwrap().0;
        assert!(paths(&contents).contains(&"my_demo.libs/librocblas.so.4"));
        kernels.map(|name| contents.get(&format!("my_demo.libs/rocblas/library/{name}")).is_some())
    };
    assert_eq!(shipped(&bench), [true; 3]);
    bench.settings.archs = words("gfx906 gfx90a:xnack-");
    assert_eq!(shipped(&bench), [true, true, false]);
    whlfactory::bundle::copy_beside(&bench.repair().unwrap().1, &bench.root.join("tests")).unwrap();
    assert!(kernels.iter().all(|name| bench.root.join("tests/rocblas/library").join(name).exists()));
}

#[test]
fn tensorrt_brings_the_builder_resources_of_the_wheels_generations() {
    let mut bench = linking("libnvinfer.so.10");
    for kind in words("ptx sm75 sm80 sm86 sm90 sm120 win_sm90") {
        bench.shared(&format!("opt/lib/libnvinfer_builder_resource_{kind}.so.10.15.1"), "", "");
    }
    let resources = |bench: &Bench| {
        let contents = bench.repair().unwrap().0;
        let kind = |path: &str| Some(path.split_once("resource_")?.1.split_once('.')?.0.to_owned());
        Vec::from_iter(paths(&contents).into_iter().filter_map(kind)).join(" ")
    };
    assert_eq!(resources(&bench), "ptx sm120 sm75 sm80 sm86 sm90 win_sm90");
    bench.settings.archs = words("80 121");
    assert_eq!(resources(&bench), "ptx sm120 sm80 sm86");
    bench.settings.bundle = words("libnvinfer_builder_resource_sm75.so*");
    assert_eq!(resources(&bench), "ptx sm120 sm75 sm80 sm86");
}

#[test]
fn a_release_that_has_no_wheel_cannot_be_depended_on() {
    for (library, family, cuda, first) in
        [("libnvinfer.so.8", "tensorrt", 12, "version 10"), ("libcufile.so.0", "cufile", 11, "CUDA 12")]
    {
        let mut bench = linking(library);
        (bench.settings.depend, bench.settings.cuda) = (words(family), Some((cuda, 8)));
        assert_says(
            bench.repair().unwrap_err(),
            &["has no wheel of this release", first, "`runtime.bundle`"],
        );
    }
}

/// Each family, with a library of it, a CUDA version and the requirement that they give.
const WHEELS: [(&str, &str, u32, &str); 14] = [
    ("cupti", "libcupti.so.12", 12, "nvidia-cuda-cupti-cu12>=12.8,<13"),
    ("cupti", "libcupti.so.13", 13, "nvidia-cuda-cupti>=13.1,<14"),
    ("npp", "libnppc.so.12", 12, "nvidia-npp-cu12>=12,<13"),
    ("nvtx", "libnvToolsExt.so.1", 12, "nvidia-nvtx-cu12>=12,<12.9"),
    ("nvtx", "libnvtx3interop.so.1", 13, "nvidia-nvtx>=13.1,<14"),
    ("nvfatbin", "libnvfatbin.so.12", 12, "nvidia-nvfatbin-cu12>=12.8,<13"),
    ("nvfatbin", "libnvfatbin.so.13", 13, "nvidia-nvfatbin>=13.1,<14"),
    ("cufile", "libcufile.so.0", 12, "nvidia-cufile-cu12>=1,<2"),
    ("cufile", "libcufile.so.0", 13, "nvidia-cufile>=1,<2"),
    ("cusparselt", "libcusparseLt.so.0", 12, "nvidia-cusparselt-cu12>=0,<1"),
    ("cusparselt", "libcusparseLt.so.0", 13, "nvidia-cusparselt-cu13>=0,<1"),
    ("cutensor", "libcutensor.so.2", 12, "cutensor-cu12>=2,<3"),
    ("nvshmem", "libnvshmem_host.so.3", 12, "nvidia-nvshmem-cu12>=3,<4"),
    ("cudss", "libcudss.so.1", 12, "nvidia-cudss-cu12>=1,<2"),
];

/// A module that links the library, and uses nothing of it.
fn depending(family: &str, library: &str, cuda: u32) -> Bench {
    let mut bench = linking(library);
    bench.module("demo", "", "7", &format!("@/opt/lib/{library}"));
    bench.stage_text("demo/__init__.py", "");
    (bench.settings.depend, bench.settings.cuda) =
        (words(family), Some((cuda, if cuda == 12 { 8 } else { 1 })));
    bench
}

#[test]
fn a_wheel_that_the_project_requires_is_found_in_the_folder_of_each_release() {
    for folder in ["nvidia/cusparselt/lib", "nvidia/cu13/lib"] {
        let mut bench = depending("", "libcusparseLt.so.0", 13);
        bench.settings.required.insert("nvidia-cusparselt-cu13".to_owned());
        let (contents, outcome) = bench.repair().unwrap();
        assert!(outcome.bundled.is_empty());
        let installed = format!("{SITE}/{folder}/libcusparseLt.so.0");
        bench.shared(&installed, CORE, "");
        bench.install(&contents);
        let (_, loaded) = bench.answer("demo.native");
        assert!(loaded.iter().any(|file| file.contains(folder)), "{loaded:?}");
    }
}

#[test]
#[ignore = "heavy: it downloads some 3 GB"]
fn nvidias_real_wheels_meet_those_requirements() {
    for (family, library, cuda, _) in WHEELS {
        let bench = depending(family, library, cuda);
        let (contents, outcome) = bench.repair().unwrap();
        bench.install(&contents);
        let uv = crate::harness::uv().install(&crate::harness::judge("python"));
        uv.args(&outcome.requirements).arg("--target").arg(bench.root.join("other")).output().unwrap();
        let (_, loaded) = bench.answer("demo.native");
        assert!(loaded.iter().any(|file| file.starts_with("other/") && file.contains(library)), "{loaded:?}");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn each_family_names_its_wheel() {
        for (family, library, cuda, requirement) in WHEELS {
            let outcome = depending(family, library, cuda).repair().unwrap().1;
            assert!(outcome.requirements.contains(&requirement.to_owned()), "{:?}", outcome.requirements);
            assert!(outcome.bundled.is_empty());
        }
    }
}
