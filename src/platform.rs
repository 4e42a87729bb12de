//! The platform that a wheel is for. It is a value, so that every platform's rules run anywhere.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const UNIVERSAL: &str = "universal2";
const OTHER_LINUX: [&str; 6] = ["i686", "armv7l", "ppc64le", "s390x", "riscv64", "loongarch64"];

/// An operating system that wheels are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Windows,
    Macos,
}

/// An operating system and a processor architecture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Platform {
    pub os: Os,
    /// As Linux spells it: `x86_64`, `aarch64`. On macOS, `universal2` is both.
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
            "arm" => "armv7l",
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

    pub fn named(name: &str) -> Result<Self> {
        let hosts = [Os::Linux, Os::Macos].map(|os| Self { os, arch: "x86_64".to_owned() });
        let linux = name.strip_prefix("linux_").filter(|arch| OTHER_LINUX.contains(arch));
        let linux = linux.map(|arch| Self { os: Os::Linux, arch: arch.to_owned() });
        let usual: Vec<Self> = hosts.iter().flat_map(Self::reachable).collect();
        usual.iter().find(|platform| platform.name() == name).cloned().or(linux).ok_or_else(|| {
            let names: Vec<String> = usual.iter().map(Self::name).collect();
            Error::input(format!("`{name}` is not a platform"))
                .hint(format!("choose from {}", names.join(", ")))
        })
    }

    /// The oldest macOS to compile for when the user names none. Compilers would take this machine's own.
    ///
    /// It is the oldest that every current Python runs on, so that all cells compile the core alike.
    pub(crate) fn usual_macos(&self) -> Option<&'static str> {
        (self.os == Os::Macos).then_some(if self.arch == "aarch64" { "11.0" } else { "10.15" })
    }

    /// Whether a wheel with this platform tag is for it.
    pub fn takes(&self, tag: &str) -> bool {
        let (is_system, archs) = match self.os {
            Os::Linux => (tag.contains("linux"), vec![self.arch.as_str()]),
            Os::Macos if self.arch == UNIVERSAL => (tag.starts_with("macosx"), vec![UNIVERSAL]),
            Os::Macos => (tag.starts_with("macosx"), [self.apple_architectures(), &[UNIVERSAL]].concat()),
            Os::Windows => (false, Vec::new()),
        };
        tag == "any" || tag == self.name() || is_system && archs.iter().any(|arch| tag.ends_with(arch))
    }

    /// What this machine builds for, given `--platform` and `ARCHFLAGS`.
    pub fn target(&self, name: Option<&str>, archflags: Option<&str>) -> Result<Self> {
        let reachable = self.reachable();
        let Some(name) = name else { return self.with_archflags(archflags.unwrap_or_default()) };
        reachable.iter().find(|platform| platform.name() == name).cloned().ok_or_else(|| {
            let names: Vec<String> = reachable.iter().map(Self::name).collect();
            Error::input(format!("cannot build for {name} on {}", self.name()))
                .hint(format!("choose from {}, or run whlfactory on that platform", names.join(", ")))
        })
    }

    /// Whether it needs compilers and Pythons of its own on this machine. Those of a Mac serve both architectures.
    pub fn is_foreign(&self) -> bool {
        self.os != Os::Macos && *self != Self::host()
    }

    pub fn runs_here(&self) -> bool {
        *self == Self::host() || self.arch == UNIVERSAL
    }

    /// As folders of Visual Studio and of other Windows kits spell it.
    pub fn windows_architecture(&self) -> &'static str {
        if self.arch == "aarch64" { "arm64" } else { "x64" }
    }

    /// As Apple's tools spell them.
    pub fn apple_architectures(&self) -> &'static [&'static str] {
        match self.arch.as_str() {
            UNIVERSAL => &["arm64", "x86_64"],
            "aarch64" => &["arm64"],
            _ => &["x86_64"],
        }
    }

    /// The platforms that a machine of this platform can build for, itself first.
    fn reachable(&self) -> Vec<Self> {
        let (systems, archs): (&[Os], &[&str]) = match self.os {
            Os::Linux => (&[Os::Linux, Os::Windows], &["x86_64", "aarch64"]),
            Os::Windows => (&[Os::Windows], &["x86_64", "aarch64"]),
            Os::Macos => (&[Os::Macos], &["x86_64", "aarch64", UNIVERSAL]),
        };
        let all =
            systems.iter().flat_map(|os| archs.iter().map(|arch| Self { os: *os, arch: arch.to_string() }));
        [self.clone()].into_iter().chain(all.filter(|other| other != self)).collect()
    }

    fn with_archflags(&self, flags: &str) -> Result<Self> {
        let words: Vec<&str> = flags.split_whitespace().collect();
        let wanted =
            BTreeSet::from_iter(words.windows(2).filter(|pair| pair[0] == "-arch").map(|pair| pair[1]));
        if self.os != Os::Macos || wanted.is_empty() {
            return Ok(self.clone());
        }
        self.reachable().into_iter().find(|it| wanted.iter().eq(it.apple_architectures())).ok_or_else(|| {
            Error::input(format!("no wheel has the architectures of ARCHFLAGS={flags:?}"))
                .hint("write -arch arm64, -arch x86_64 or both")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_is_built_for_a_fixed_old_release() {
        let usual = ["macosx_x86_64", "macosx_universal2", "macosx_arm64", "win_amd64"]
            .map(|it| Platform::named(it).unwrap().usual_macos());
        assert_eq!(usual, [Some("10.15"), Some("10.15"), Some("11.0"), None]);
    }

    fn target(os: Os, name: Option<&str>, archflags: &str) -> Result<String> {
        Platform { os, arch: "aarch64".into() }.target(name, Some(archflags)).map(|target| target.name())
    }

    #[test]
    fn archflags_choose_a_macs_target_and_no_other() {
        for (flags, name) in [
            ("", "macosx_arm64"),
            ("-arch x86_64", "macosx_x86_64"),
            ("-arch x86_64 -O2 -arch arm64 -arch x86_64", "macosx_universal2"),
        ] {
            assert_eq!(target(Os::Macos, None, flags).unwrap(), name);
            assert_eq!(target(Os::Linux, None, flags).unwrap(), "linux_aarch64");
        }
        assert_eq!(target(Os::Macos, Some("macosx_arm64"), "-arch x86_64").unwrap(), "macosx_arm64");
        assert!(target(Os::Macos, None, "-arch ppc").unwrap_err().message.contains("ARCHFLAGS"));
    }

    #[test]
    fn only_linux_builds_for_another_system() {
        assert_eq!(target(Os::Linux, Some("win_amd64"), "").unwrap(), "win_amd64");
        assert_eq!(target(Os::Windows, None, "").unwrap(), "win_arm64");
        for (os, name) in
            [(Os::Linux, "macosx_arm64"), (Os::Windows, "linux_x86_64"), (Os::Macos, "win_amd64")]
        {
            assert!(target(os, Some(name), "").unwrap_err().message.starts_with("cannot build for"));
        }
    }
}
