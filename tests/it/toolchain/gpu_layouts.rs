//! Finding and configuring toolkits in made-up folders, for the layouts that cannot be installed here.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use whlfactory::error::{Kind, Result};
use whlfactory::toolchain::gpu::{Arch, Configuration, Options, Toolkit, Vendor};

use crate::harness::tool;

type Variables<'a> = &'a [(&'a str, &'a Path)];

/// A folder with a space and an accent in its name.
struct Machine {
    root: PathBuf,
    _folder: TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = TempDir::with_prefix("boîte à outils").unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn new_path(&self, path: &str) -> PathBuf {
        fs_err::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        self.at(path)
    }

    fn file(&self, path: &str, text: &str) -> PathBuf {
        fs_err::write(self.new_path(path), text).unwrap();
        fs_err::set_permissions(self.at(path), Permissions::from_mode(0o755)).unwrap();
        self.at(path)
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.new_path(path)).unwrap();
    }

    /// The real nvcc 12 in a made-up place.
    fn cuda(&self, root: &str, runtime: &str) -> PathBuf {
        self.link(&format!("{root}/bin/nvcc"), tool("cu12/bin/nvcc"));
        self.file(&format!("{root}/bin/nvcc.profile"), "");
        self.file(&format!("{root}/{runtime}"), "");
        self.at(root)
    }

    fn rocm(&self, hip: &str, llvm: &str) {
        self.file(&format!("{hip}/bin/hipcc"), "");
        self.file(&format!("{hip}/lib/libamdhip64.so"), "");
        let header = "#define HIP_VERSION_MAJOR 5\n#define HIP_VERSION_MINOR 1\n";
        self.file(&format!("{hip}/include/hip/hip_version.h"), header);
        self.file(&format!("{llvm}/bin/clang"), "");
        self.file(&format!("{llvm}/bin/clang++"), "");
    }

    fn configure(&self, toolkit: &Toolkit, archs: &str, variables: Variables) -> Configuration {
        let archs = toolkit.architectures(&Arch::parse_list(archs).unwrap()).unwrap();
        let options = Options { archs: &archs, quick: true, fast_math: false };
        toolkit.configuration(&options, &self.at("scratch"), &environment(variables)).unwrap()
    }
}

fn environment(variables: Variables) -> BTreeMap<String, String> {
    variables.iter().map(|(name, value)| (name.to_string(), value.display().to_string())).collect()
}

fn find(vendor: Vendor, chosen: Option<&Path>, variables: Variables) -> Result<Toolkit> {
    Toolkit::find(vendor, chosen, &environment(variables))
}

#[test]
fn flat_rocm_brings_its_own_clang() {
    let machine = Machine::new();
    machine.rocm("rocm-6.4.1", "rocm-6.4.1/lib/llvm");
    machine.file("rocm-6.4.1/.info/version", "6.4.1-83\n");
    for processor in ["90a", "942", "1100", "1013"] {
        machine.file(
            &format!("rocm-6.4.1/lib/llvm/lib/clang/19/lib/amdgcn/bitcode/oclc_isa_version_{processor}.bc"),
            "",
        );
    }
    machine.link("rocm", "rocm-6.4.1");
    let toolkit = find(Vendor::Hip, None, &[("ROCM_PATH", &machine.at("rocm"))]).unwrap();
    assert_eq!(toolkit.label(), "rocm6.4");
    assert_eq!(toolkit.compiler, machine.at("rocm-6.4.1/lib/llvm/bin/clang++"));
    assert_eq!(toolkit.architectures(&[]).unwrap(), Arch::parse_list("gfx90a gfx942 gfx1100").unwrap());
    let quick = machine.configure(&toolkit, "gfx942:xnack- gfx90a", &[]);
    assert_eq!(quick.defines["CMAKE_HIP_ARCHITECTURES"], "gfx942:xnack-");
    assert_eq!(Path::new(&quick.variables["CXX"]), toolkit.compiler);
    assert_eq!(quick.prefixes, [machine.at("rocm-6.4.1")]);
}

#[test]
fn rocm_7_9_has_its_bitcode_at_the_top_of_llvm() {
    let machine = Machine::new();
    machine.rocm("rocm", "rocm/lib/llvm");
    machine.file("rocm/lib/llvm/amdgcn/bitcode/oclc_isa_version_942.bc", "");
    let toolkit = find(Vendor::Hip, None, &[("ROCM_PATH", &machine.at("rocm"))]).unwrap();
    let bitcode = &machine.configure(&toolkit, "gfx942", &[]).variables["HIP_DEVICE_LIB_PATH"];
    assert_eq!(Path::new(bitcode), machine.at("rocm/lib/llvm/amdgcn/bitcode"));
}

#[test]
fn rocm_with_a_hip_folder_is_found_from_either_level() {
    let machine = Machine::new();
    machine.rocm("rocm/hip", "rocm/llvm");
    machine.file("rocm/amdgcn/bitcode/oclc_isa_version_906.bc", "");
    machine.link("bin/hipcc", "../rocm/hip/bin/hipcc");
    for (name, place) in [("ROCM_PATH", "rocm"), ("HIP_PATH", "rocm/hip"), ("PATH", "bin")] {
        let toolkit = find(Vendor::Hip, None, &[(name, &machine.at(place))]).unwrap();
        assert_eq!((toolkit.label().as_str(), &toolkit.root), ("rocm5.1", &machine.at("rocm")));
        assert_eq!(toolkit.library_folders, [machine.at("rocm/hip/lib")]);
        assert_eq!(
            machine.configure(&toolkit, "", &[]).prefixes,
            [machine.at("rocm"), machine.at("rocm/hip")]
        );
    }
}

mod needs_cuda {
    use super::*;

    #[test]
    fn nvidias_installer_layout_is_found_through_links_and_has_no_stubs() {
        let machine = Machine::new();
        let libraries = format!("targets/{ARCH}-linux/lib");
        let root = machine.cuda("cuda-12.9", &format!("{libraries}/libcudart.so"));
        machine.file(&format!("cuda-12.9/{libraries}/stubs/libcuda.so"), "");
        machine.link("cuda-12.9/lib64", &libraries);
        machine.link("cuda", "cuda-12.9");
        for place in ["cuda", "cuda/bin", "cuda/bin/nvcc"] {
            let toolkit = find(Vendor::Cuda, Some(&machine.at(place)), &[]).unwrap();
            assert_eq!((&toolkit.root, &toolkit.compiler), (&root, &root.join("bin/nvcc")));
            assert_eq!(toolkit.library_folders, [root.join(&libraries)]);
        }
    }

    #[test]
    fn a_link_on_path_leads_to_its_toolkit_and_ccaches_does_not() {
        let machine = Machine::new();
        machine.link("ccache/nvcc", machine.file("bin/ccache", ""));
        machine.link("bin/nvcc", tool("cu12/bin/nvcc"));
        let path = PathBuf::from(std::env::join_paths([machine.at("ccache"), machine.at("bin")]).unwrap());
        let toolkit = find(Vendor::Cuda, None, &[("PATH", &path)]).unwrap();
        assert_eq!(toolkit.root, tool("cu12").canonicalize().unwrap());
    }

    #[test]
    fn each_way_of_naming_cuda_beats_the_next() {
        let machine = Machine::new();
        let roots = ["a", "b", "c", "d", "e", "venv/lib/python3.12/site-packages/nvidia/cu13", "f"]
            .map(|root| machine.cuda(root, "lib/libcudart.so.12"));
        let variables: Variables = &[
            ("CUDA_HOME", &roots[1]),
            ("CUDA_PATH", &roots[2]),
            ("CUDACXX", &roots[3].join("bin/nvcc")),
            ("PATH", &roots[4].join("bin")),
            ("VIRTUAL_ENV", &machine.at("venv")),
            ("CONDA_PREFIX", &roots[6]),
        ];
        assert_eq!(find(Vendor::Cuda, Some(&roots[0]), variables).unwrap().root, roots[0]);
        for (first, root) in roots[1..].iter().enumerate() {
            assert_eq!(&find(Vendor::Cuda, None, &variables[first..]).unwrap().root, root);
        }
    }

    #[test]
    fn a_named_place_without_a_toolkit_is_an_error() {
        let machine = Machine::new();
        let good = machine.cuda("good", "lib64/libcudart.so");
        let partial = machine.cuda("partial", "lib64/libother.so");
        let nowhere = machine.at("nowhere");
        for (vendor, chosen, variable, expected) in [
            (Vendor::Cuda, Some(nowhere.as_path()), "CUDA_HOME", "nowhere/bin/nvcc"),
            (Vendor::Cuda, Some(partial.as_path()), "CUDA_HOME", "no libcudart"),
            (Vendor::Cuda, None, "CUDA_HOME", "nowhere, which CUDA_HOME names"),
            (Vendor::Hip, None, "ROCM_PATH", "nowhere/bin/hipcc"),
        ] {
            let variables: Variables =
                &[(variable, &nowhere), ("CUDA_PATH", &good), ("PATH", Path::new("/usr/bin"))];
            let error = find(vendor, chosen, variables).unwrap_err();
            assert_eq!(error.kind, Kind::Input);
            assert!(error.to_string().contains(expected), "{error}");
            assert!(error.hint.unwrap().contains("--cpu-only"));
        }
    }

    #[test]
    fn the_host_compiler_is_the_users_else_the_toolkits() {
        let machine = Machine::new();
        let toolkit = find(Vendor::Cuda, Some(&machine.cuda("env", "lib/libcudart.so")), &[]).unwrap();
        let host = |variables: Variables| {
            let mut configuration = machine.configure(&toolkit, "75", variables);
            [configuration.variables.remove("CXX"), configuration.defines.remove("CMAKE_CUDA_HOST_COMPILER")]
                .map(|path| path.map(PathBuf::from))
        };
        assert_eq!(host(&[]), [None, None]);
        let own = machine.file(&format!("env/bin/{ARCH}-conda-linux-gnu-g++"), "");
        assert_eq!(host(&[]), [Some(own.clone()), Some(own)]);
        let users = machine.file("bin/g++-11", "");
        let chosen: Variables = &[("CXX", Path::new("ccache g++-11 -m64")), ("PATH", &machine.at("bin"))];
        assert_eq!(host(chosen), [None, Some(users.clone())]);
        assert_eq!(host(&[("CXX", &users), ("CUDAHOSTCXX", &users)]), [None, None]);
    }

    #[test]
    fn links_for_nvidias_wheels_are_made_once_and_follow_the_toolkit() {
        let machine = Machine::new();
        machine.cuda("one/nvidia/cu13", "lib/libcudart.so.13");
        let cudnn = machine.file("one/nvidia/cudnn/lib/libcudnn.so.9", "");
        let other = machine.cuda("two/nvidia/cu13", "lib/libcudart.so.13");
        let configure =
            |site| machine.configure(&find(Vendor::Cuda, Some(&machine.at(site)), &[]).unwrap(), "75", &[]);
        let (cudart_link, cudnn_link) =
            (machine.at("scratch/lib/libcudart.so"), machine.at("scratch/lib/libcudnn.so"));
        let times = || {
            [&cudart_link, &machine.at("scratch/lib")]
                .map(|path| path.symlink_metadata().unwrap().modified().unwrap())
        };

        let first = configure("one");
        assert_eq!(cudnn_link.read_link().unwrap(), cudnn);
        assert!(!machine.at("one/nvidia/cu13/lib/libcudart.so").exists());
        std::fs::File::open(machine.at("scratch/lib")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let before = times();
        assert_eq!((configure("one"), times()), (first, before));

        configure("two");
        assert_eq!(cudart_link.read_link().unwrap(), other.join("lib/libcudart.so.13"));
        assert!(!cudnn_link.is_symlink());
    }
}
