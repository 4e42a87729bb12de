//! Real nvcc 12, nvcc 13 and hipcc build the demo through CMake, with only the toolkit's configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use whlfactory::error::Kind;
use whlfactory::toolchain::gpu::{Arch, Configuration, Options, Toolkit, Vendor};

use crate::harness::{ccache, ccache_variables, judge, printed, tool};

fn demo() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes/demo")
}

fn cuda(name: &str) -> Toolkit {
    Toolkit::find(Vendor::Cuda, Some(&tool(name)), &BTreeMap::new()).unwrap()
}

fn hip() -> Toolkit {
    Toolkit::find(Vendor::Hip, None, &BTreeMap::from([("PATH".into(), "/usr/bin".into())])).unwrap()
}

fn checked(toolkit: &Toolkit, archs: &str) -> whlfactory::error::Result<Vec<Arch>> {
    toolkit.architectures(&Arch::parse_list(archs).unwrap())
}

/// The demo, built in a folder whose name has a space.
struct Tree {
    folder: TempDir,
    configuration: Configuration,
}

impl Tree {
    fn build(toolkit: &Toolkit, archs: &str, quick: bool, defines: &[(&str, &str)]) -> Self {
        let folder = TempDir::with_prefix("gpu tree").unwrap();
        let options = Options { archs: &checked(toolkit, archs).unwrap(), quick, fast_math: true };
        let variables = ["CUDAFLAGS", "HIPFLAGS"].map(|name| (name.into(), "-DUSERS_OWN".into())).into();
        let mut configuration =
            toolkit.configuration(&options, &folder.path().join("gpu"), &variables).unwrap();
        for language in ["CXX", "CUDA", "HIP"] {
            let launcher = ccache().display().to_string();
            configuration.defines.insert(format!("CMAKE_{language}_COMPILER_LAUNCHER"), launcher);
        }
        configuration.defines.extend(defines.iter().map(|&(name, value)| (name.into(), value.into())));
        let tree = Self { folder, configuration };
        tree.configure();
        tree.ninja(&["-j1"]);
        tree
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(judge(program));
        command.current_dir(&self.folder).envs(&self.configuration.variables);
        command.envs(ccache_variables()).env("CCACHE_BASEDIR", self.folder.path());
        command
    }

    fn configure(&self) {
        let prefixes: Vec<_> =
            self.configuration.prefixes.iter().map(|path| path.to_str().unwrap()).collect();
        printed(
            (self.command("cmake").args(["-GNinja", "-B.", "-DCMAKE_BUILD_TYPE=Release", "-S"]).arg(demo()))
                .arg("-DCMAKE_CXX_FLAGS_RELEASE=-O0")
                .arg(format!("-DCMAKE_MAKE_PROGRAM={}", judge("ninja").display()))
                .arg(format!("-DPython_EXECUTABLE={}", judge("python").display()))
                .arg(format!("-DCMAKE_PREFIX_PATH={}", prefixes.join(";")))
                .args(self.configuration.defines.iter().map(|(name, value)| format!("-D{name}={value}"))),
        );
    }

    fn ninja(&self, arguments: &[&str]) -> String {
        printed(self.command("ninja").args(arguments))
    }

    fn kernel_command(&self) -> String {
        self.ninja(&["-t", "commands", "CMakeFiles/demo_core.dir/core/kernel.cu.o"])
    }

    /// The architectures that `cuobjdump` lists.
    fn listed(&self, flag: &str) -> Vec<String> {
        let mut dump = Command::new(tool("cu12/bin/cuobjdump"));
        let listing = dump.arg(flag).arg(self.folder.path().join("libdemo_core.so")).output().unwrap().stdout;
        let listing = String::from_utf8_lossy(&listing);
        let mut names: Vec<String> =
            listing.split('.').filter(|part| part.starts_with("sm_")).map(str::to_owned).collect();
        names.sort();
        names
    }

    /// A switch of interpreter drops the cache, and that alone must not recompile the kernel.
    fn assert_survives_a_new_cache(&self) {
        fs_err::remove_file(self.folder.path().join("CMakeCache.txt")).unwrap();
        self.configure();
        assert_eq!(self.ninja(&["-n"]).trim(), "ninja: no work to do.");
    }

    /// Runs the demo's own tests, and returns `demo.info()` as printed.
    fn test(&self, toolkit: &Toolkit) -> String {
        let site = self.folder.path().join("site");
        printed(self.command("cmake").args(["--install", ".", "--prefix"]).arg(&site));
        fs_err::copy(demo().join("src/demo/__init__.py"), site.join("demo/__init__.py")).unwrap();
        fs_err::os::unix::fs::symlink(demo().join("include"), site.join("demo/include")).unwrap();
        let python = |arguments: &[&str]| {
            printed(
                (Command::new(judge("python")).arg("-B").args(arguments).current_dir(&site))
                    .env("LD_LIBRARY_PATH", &toolkit.library_folders[0]),
            )
        };
        python(&["-m", "unittest", "discover", "-s", demo().join("tests").to_str().unwrap()]);
        python(&["-c", "import demo; print(demo.info())"])
    }
}

mod needs_cuda {
    use super::*;

    #[test]
    fn condas_nvcc_12_builds_exactly_the_requested_code() {
        let toolkit = cuda("cu12");
        assert!(toolkit.label().starts_with("cu12"));
        let defines = [("DEMO_BACKEND", "cuda"), ("DEMO_UNROLL", "OFF")];
        let tree = Tree::build(&toolkit, "7.5, 8.0+PTX, sm_90a", false, &defines);
        assert_eq!(tree.listed("--list-elf"), ["sm_75", "sm_80", "sm_90a"]);
        assert_eq!(tree.listed("--list-ptx"), ["sm_80"]);
        assert!(tree.kernel_command().contains("-DUSERS_OWN --use_fast_math"));
        tree.assert_survives_a_new_cache();
        let info = tree.test(&toolkit);
        assert!(
            info.contains("'cuda', precision='double', checks_finite=True, runtime_version=120"),
            "{info}"
        );
    }

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn pypis_nvcc_13_builds_ptx_alone_when_quick() {
        let toolkit = cuda("cu13");
        assert_eq!(toolkit, cuda("cu13/nvidia/cu13"));
        let defines = [("DEMO_BACKEND", "cuda"), ("DEMO_SINGLE", "ON"), ("DEMO_CHECK_FINITE", "OFF")];
        let tree = Tree::build(&toolkit, "75 8.0", true, &defines);
        assert_eq!(tree.listed("--list-elf"), [""; 0]);
        assert_eq!(tree.listed("--list-ptx"), ["sm_75", "sm_80"]);
        assert!(tree.kernel_command().contains("-DDEMO_SINGLE=1"));
        tree.assert_survives_a_new_cache();
        let info = tree.test(&toolkit);
        assert!(
            info.contains("'cuda', precision='single', checks_finite=False, runtime_version=130"),
            "{info}"
        );
    }
}

mod needs_hip {
    use super::*;

    #[test]
    fn debians_hipcc_builds_exactly_the_requested_code() {
        let toolkit = hip();
        let tree =
            Tree::build(&toolkit, "gfx906 gfx90a", false, &[("DEMO_BACKEND", "hip"), ("DEMO_UNROLL", "OFF")]);
        let objects = printed(Command::new("roc-obj-ls").arg(tree.folder.path().join("libdemo_core.so")));
        let built: Vec<_> =
            objects.split_whitespace().filter_map(|word| word.split("amdhsa--").nth(1)).collect();
        assert_eq!(built, ["gfx906", "gfx90a"]);
        assert!(tree.kernel_command().contains("-DUSERS_OWN -Xarch_device -ffast-math"));
        tree.assert_survives_a_new_cache();
        let info = tree.test(&toolkit);
        let (major, minor) = toolkit.version;
        assert!(
            info.contains("backend='hip'") && info.contains(&format!("version={major}{minor:02}")),
            "{info}"
        );
    }
}

mod needs_cuda_and_hip {
    use super::*;

    #[test]
    fn architectures_follow_the_real_compiler() {
        let (twelve, thirteen, hip) = (cuda("cu12"), cuda("cu13"), hip());
        assert_eq!(checked(&twelve, "").unwrap()[0].to_string(), "50-real");
        assert_eq!(checked(&thirteen, "").unwrap()[0].to_string(), "75-real");
        assert_eq!(checked(&hip, "").unwrap()[0].to_string(), "gfx906");
        assert_eq!(checked(&twelve, "70 90a 100f 120").unwrap().len(), 4);
        for (toolkit, lacking, offered) in [
            (&thirteen, "70", "75, 80"),
            (&twelve, "80a", "90, 90a"),
            (&twelve, "gfx90a", "50"),
            (&hip, "75", "gfx90a"),
        ] {
            let error = checked(toolkit, lacking).unwrap_err();
            assert_eq!(error.kind, Kind::Input);
            assert!(error.message.ends_with(lacking) && error.to_string().contains(offered), "{error}");
        }
    }
}
