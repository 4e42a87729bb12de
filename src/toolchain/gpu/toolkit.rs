//! One installed GPU toolkit.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

/// The kind of toolkit: NVIDIA's CUDA or AMD's HIP.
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

/// An installation of CUDA or ROCm.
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
}

/// `CUDA 12.9`.
impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.{}", self.vendor, self.version.0, self.version.1)
    }
}
