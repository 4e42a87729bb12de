//! The platform that a wheel is for. It is a value, so that every platform's rules run anywhere.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
    Macos,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Platform {
    pub os: Os,
    /// As Linux spells it: `x86_64`, `aarch64`.
    pub arch: String,
}

impl Platform {
    pub fn host() -> Self {
        let os = match std::env::consts::OS {
            "windows" => Os::Windows,
            "macos" => Os::Macos,
            _ => Os::Linux,
        };
        let arch = match std::env::consts::ARCH {
            "x86" => "i686",
            "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
            arch => arch,
        };
        Self { os, arch: arch.to_owned() }
    }

    /// The name in `--platform` and in a recipe's `platforms`.
    pub fn name(&self) -> String {
        match (self.os, self.arch.as_str()) {
            (Os::Linux, arch) => format!("linux_{arch}"),
            (Os::Windows, "aarch64") => "win_arm64".to_owned(),
            (Os::Windows, _) => "win_amd64".to_owned(),
            (Os::Macos, "aarch64") => "macosx_arm64".to_owned(),
            (Os::Macos, arch) => format!("macosx_{arch}"),
        }
    }
}
