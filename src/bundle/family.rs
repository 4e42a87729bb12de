//! The table of known libraries: what each opens at run time, and which wheel of NVIDIA's has it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::name;
use crate::platform::{Os, Platform};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("families.toml")).expect("the table is valid"));

/// The CUDA version from which the toolkit's wheels share one folder.
const UNIFIED_SINCE: u32 = 13;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Table {
    driver: Vec<String>,
    driver_dlls: Vec<String>,
    family: Vec<Family>,
}

/// Libraries that are released together, such as cuDNN's. The fields are explained in `families.toml`.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Family {
    pub name: String,
    pub libraries: Vec<String>,
    pub majors: BTreeMap<u32, u32>,
    pub parts: Vec<String>,
    required: BTreeMap<String, Vec<String>>,
    pub opens: Vec<String>,
    pub opens_since: u32,
    no_64: bool,
    bare_dll: bool,
    pub data: Option<String>,
    pub fallback: Option<String>,
    pub patchable: bool,
    pub wheel: Option<Wheel>,
}

/// The wheel in which NVIDIA publishes a family.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Wheel {
    pub name: String,
    folder: String,
    other_folders: Vec<String>,
    pub first_cuda: u32,
    pub first_release: u32,
    pub dropped: BTreeMap<String, (u32, u32)>,
    pub majors: BTreeMap<u32, u32>,
    unified: bool,
    pub linux_only: bool,
    pub links: Vec<String>,
    pub preload_parts: bool,
    pub toolkit_minor: bool,
}

impl Family {
    pub fn all() -> &'static [Self] {
        &TABLE.family
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|family| family.name.eq_ignore_ascii_case(name))
    }

    /// The family of a library's file name or stem.
    pub fn of(library: &str) -> Option<&'static Self> {
        let file = name::base(library);
        Self::all().iter().find(|family| family.libraries.iter().any(|stem| name::has_stem(file, stem)))
    }

    /// The stem of its main library.
    pub fn main(&self) -> &str {
        &self.libraries[0]
    }

    /// The families that it links or opens. `None` stands for a mistake in the table.
    pub fn uses(&self) -> impl Iterator<Item = Option<&'static Self>> {
        let linked = self.wheel.iter().flat_map(|wheel| &wheel.links).map(|name| Self::named(name));
        linked.chain(self.opens.iter().map(|stem| Self::of(stem)))
    }

    /// A glob for the DLL of one of its stems.
    pub fn dll(&self, stem: &str, major: Option<u32>) -> String {
        if self.bare_dll {
            return format!("{}*.dll", stem.trim_start_matches("lib"));
        }
        let major = major.map(|major| major.to_string()).unwrap_or_default();
        format!("{}{}_{major}*.dll", stem.trim_start_matches("lib"), if self.no_64 { "" } else { "64" })
    }

    pub fn required_parts(&self, major: Option<u32>) -> &[String] {
        let exact = self.required.get(&major.map_or("unnumbered".to_owned(), |major| major.to_string()));
        exact.or(self.required.get("any")).map_or(&[], Vec::as_slice)
    }
}

impl Wheel {
    pub fn distribution(&self, cuda: u32) -> String {
        if self.unified && cuda >= UNIFIED_SINCE {
            self.name.replace("-cu{}", "")
        } else {
            self.name.replace("{}", &cuda.to_string())
        }
    }

    /// Relative to site-packages.
    pub fn folder(&self, cuda: u32, platform: &Platform) -> String {
        let folder = match (self.unified && cuda >= UNIFIED_SINCE, platform.os) {
            (true, Os::Windows) => {
                format!("nvidia/cu{cuda}/bin/{}", platform.arch.replace("aarch64", "arm64"))
            }
            (true, _) => format!("nvidia/cu{cuda}/lib"),
            (false, Os::Windows) => self.folder.replace("/lib", "/bin"),
            (false, _) => self.folder.clone(),
        };
        folder.replace("{}", &cuda.to_string())
    }

    /// Where some of its releases have the libraries instead.
    pub fn other_folders(&self, cuda: u32, platform: &Platform) -> Vec<String> {
        let is_windows = platform.os == Os::Windows;
        let others = self.other_folders.iter().filter(|folder| folder.contains("/bin") == is_windows);
        others.map(|folder| folder.replace("{}", &cuda.to_string())).collect()
    }
}

pub fn is_driver(library: &str) -> bool {
    let (stem, suffix) = name::split(name::base(library));
    name::matches_any(if suffix.is_empty() { &TABLE.driver_dlls } else { &TABLE.driver }, stem)
}

/// The known CUDA major versions that have a library of this name. Empty where the name does not tell.
pub fn cuda_majors(library: &str) -> Vec<u32> {
    let majors = Family::of(library).into_iter().flat_map(|family| &family.majors);
    majors.filter(|(_, own)| Some(**own) == name::major(library)).map(|(cuda, _)| *cuda).collect()
}

/// The CUDA major version, if only one has a library of this name.
pub fn cuda_major(library: &str) -> Option<u32> {
    match cuda_majors(library)[..] {
        [cuda] => Some(cuda),
        _ => None,
    }
}

/// Whether the name alone rules the library out. The table says nothing of CUDA versions newer than itself.
pub fn is_for_other_cuda(library: &str, cuda: u32) -> bool {
    let expected = Family::of(library).and_then(|family| family.majors.get(&cuda));
    expected.zip(name::major(library)).is_some_and(|(expected, major)| *expected != major)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runtime_is_not_the_driver() {
        for library in ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1", "NVCUDA.dll"] {
            assert!(is_driver(library), "{library}");
        }
        assert!(!["libcudart.so.12", "cudart64_12.dll", "cuda.dll"].into_iter().any(is_driver));
    }

    #[test]
    fn a_soname_is_not_the_cuda_version() {
        assert_eq!(cuda_major("libcufft.so.11"), Some(12));
        assert_eq!(cuda_majors("libcusolver.so.11"), [11, 12]);
        assert!(!is_for_other_cuda("libcusolver.so.11", 12));
        assert!(is_for_other_cuda("libcusolver.so.11", 13));
        assert_eq!(cuda_major("libcudnn.so.9"), None);
        assert_eq!(cuda_major("cudart64_101.dll"), Some(10));
        assert_eq!(cuda_major("cublasLt64_11.dll"), Some(11));
        assert_eq!(cuda_major("nvJitLink_130_0.dll"), Some(13));
    }

    #[test]
    fn wheels_were_renamed_in_cuda_13() {
        let wheel = |family, cuda| {
            let wheel = Family::named(family).unwrap().wheel.as_ref().unwrap();
            let folder = |os| wheel.folder(cuda, &Platform::new(os, "x86_64"));
            format!("{} {} {}", wheel.distribution(cuda), folder(Os::Linux), folder(Os::Windows))
        };
        assert_eq!(
            wheel("cudart", 12),
            "nvidia-cuda-runtime-cu12 nvidia/cuda_runtime/lib nvidia/cuda_runtime/bin"
        );
        assert_eq!(wheel("cudart", 13), "nvidia-cuda-runtime nvidia/cu13/lib nvidia/cu13/bin/x86_64");
        assert_eq!(wheel("cudnn", 13), "nvidia-cudnn-cu13 nvidia/cudnn/lib nvidia/cudnn/bin");
    }

    #[test]
    fn a_family_comes_after_those_that_it_uses() {
        for (index, family) in Family::all().iter().enumerate() {
            for used in family.uses() {
                assert!(Family::all()[..=index].contains(used.unwrap()), "{}", family.name);
            }
            assert!(family.libraries.iter().all(|stem| Family::of(stem) == Some(family)), "{}", family.name);
        }
    }
}
