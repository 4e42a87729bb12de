//! Which of zig's toolchains a platform gets, and where it is in the cache.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::fingerprint::key;
use crate::platform::{Platform, Processor};

/// zig's wheel on PyPI, with its hashes for x86-64 and aarch64 machines.
pub const REQUIREMENT: &str = "ziglang==0.17.1 \
    --hash=sha256:ea6cc5d87b033cf0aedfbc8f9549a908cae6c50ac31f1698188fa48a74524b54 \
    --hash=sha256:b7c5f02fccd40f89b999ee16a1f5ddced56e6182370f8affe494bcf8a28cf07e";

/// The version of what whlfactory makes of zig. A folder of another version is not used.
const VERSION: u32 = 1;

/// zig's toolchain for one platform. It need not have been made yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Zig {
    pub(super) target: Platform,
    /// The N of glibc 2.N. `None` for musl.
    pub(super) glibc: Option<u32>,
    pub(super) prefix: PathBuf,
}

impl Zig {
    /// `glibc` is raised to the oldest that the processor has, and means nothing for musl.
    pub fn new(target: &Platform, glibc: u32, cache_dir: &Path) -> Self {
        let glibc = if target.is_musl() { None } else { Some(glibc.max(processor_of(target).oldest_glibc)) };
        let libc = glibc.map_or("musl".to_owned(), |minor| format!("glibc2.{minor}"));
        let name = format!("zig-{libc}-{}-{}", target.arch, &key(&(VERSION, REQUIREMENT))[..8]);
        Self { target: target.clone(), glibc, prefix: cache_dir.join("toolchains-v1").join(name) }
    }

    /// The platform tag, without its architecture.
    pub fn tag(&self) -> String {
        self.glibc.map_or("musllinux_1_2".to_owned(), |minor| format!("manylinux_2_{minor}"))
    }

    /// Its `gcc`, `g++`, `ar`, `ranlib` or `strip`.
    pub fn program(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }

    /// Where its C++ library is, once a build has linked C++.
    pub fn library_folder(&self) -> PathBuf {
        self.prefix.join("runtime")
    }

    /// The options with which zig's own commands build for it.
    pub(super) fn target_options(&self) -> [String; 3] {
        let processor = processor_of(&self.target);
        let mut triple = format!("{}-linux-{}", processor.zig, self.target.linux_abi());
        if let Some(minor) = self.glibc {
            triple += &format!(".2.{}", minor.max(processor.oldest_zig_glibc));
        }
        ["-target".to_owned(), triple, format!("-mcpu={}", processor.zig_cpu)]
    }
}

pub fn processor_of(target: &Platform) -> &'static Processor {
    target.processor().expect("only such platforms get zig")
}
