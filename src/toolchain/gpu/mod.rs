//! GPU toolkits: where they are, what they compile for, and how CMake is told to use them.

mod arch;
mod configuration;
mod cuda;
mod hip;
mod search;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use arch::{Arch, Code};
pub use configuration::{Configuration, Options};
pub(super) use search::{expand, numbers};

use crate::error::{Error, Result};

/// Variables, by name.
type Environment = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Cuda,
    Hip,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Toolkit {
    pub vendor: Vendor,
    pub root: PathBuf,
    /// What CMake calls: nvcc, or the Clang behind hipcc.
    pub compiler: PathBuf,
    pub version: (u32, u32),
    /// Where its runtime libraries are. Never the driver's stubs.
    pub library_folders: Vec<PathBuf>,
}

impl Toolkit {
    /// The toolkit in `chosen`, else the one that the environment names, else one from the usual places.
    pub fn find(vendor: Vendor, chosen: Option<&Path>, variables: &Environment) -> Result<Self> {
        let kind = match vendor {
            Vendor::Cuda => &cuda::KIND,
            Vendor::Hip => &hip::KIND,
        };
        kind.find(chosen, variables)
    }

    /// The wheel's local version label: `cu129`, `rocm5.2`.
    pub fn label(&self) -> String {
        let (major, minor) = self.version;
        match self.vendor {
            Vendor::Cuda => format!("cu{major}{minor}"),
            Vendor::Hip => format!("rocm{major}.{minor}"),
        }
    }

    /// The oldest CMake that builds with this toolkit.
    pub fn minimum_cmake(&self) -> &'static str {
        match self.vendor {
            // CUDA 13 moved Thrust and CUB to a folder that older versions leave out of `CUDA::cudart`.
            Vendor::Cuda if self.version.0 >= 13 => "3.31.10",
            // It accepts `90a`.
            Vendor::Cuda => "3.26",
            // It finds HIP in a multiarch folder.
            Vendor::Hip => "3.28",
        }
    }

    /// `requested`, checked against the compiler and without repeats. An empty list gives the default.
    pub fn architectures(&self, requested: &[Arch]) -> Result<Vec<Arch>> {
        let supported = match self.vendor {
            Vendor::Cuda => cuda::supported(self),
            Vendor::Hip => hip::supported(self),
        };
        let supported = supported.map_err(Error::into_input)?;
        arch::resolve(requested, &supported).map_err(|unknown| {
            let names: Vec<String> = supported.iter().map(Arch::name).collect();
            Error::input(format!("{self} cannot compile for the architecture {}", unknown.name()))
                .detail(format!("compiler: {}", self.compiler.display()))
                .detail(format!("it supports: {}", names.join(", ")))
                .hint("choose among these with --archs or the recipe's gpu.archs, or use another toolkit")
        })
    }
}

/// `CUDA 12.9`.
impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.{}", self.vendor, self.version.0, self.version.1)
    }
}

/// An empty variable counts as unset, as it does for CMake.
fn variable<'a>(variables: &'a Environment, name: &str) -> Option<&'a str> {
    variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
}
