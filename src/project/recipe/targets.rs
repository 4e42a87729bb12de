//! The keys of `backend: sources` and of third parties. The manual says more of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Map, Merge, section};
use super::mode::Mode;
use super::text::Text;

section!(
    /// A shared library or an extension module. A later entry with the same name adds to it.
    Target {
        /// A library's path in the wheel, without its suffix: `demo/bin/core`.
        library: Text,
        /// A module's full name: `demo._native`.
        module: Text,
        /// Files or globs: `.c`, `.cpp`, `.cc`, `.cxx`, `.cu` and `.hip`.
        sources: Vec<Text>,
        /// Folders of headers.
        include: Vec<Text>,
        /// Macros, with their values as written.
        define: Map<Text>,
        /// Other libraries of the recipe, names such as `m` or `CUDA::cublas`, files, and linker flags.
        link: Vec<Text>,
        flags: Flags,
        /// The C++ standard of its C++, CUDA and HIP sources, such as 17.
        cxx_standard: u32,
        /// Trades exact floating point for speed, in all of its sources.
        fast_math: bool,
        /// `on` or `off`: whether it is built by default. `--with` and `--without` can then switch it.
        optional: Switch,
        /// The entries of `build.third-party` that it needs.
        third_party: Vec<String>,
    }
);

section!(
    /// Compiler flags by language, one word each.
    Flags {
        /// For `.c` files.
        c: Vec<Text>,
        /// For `.cpp`, `.cc` and `.cxx` files.
        cxx: Vec<Text>,
        /// For `.cu` files.
        cuda: Vec<Text>,
        /// For `.hip` files.
        hip: Vec<Text>,
    }
);

section!(
    /// A command that writes headers or sources before they compile.
    Generator {
        /// Runs in an empty folder. What it leaves there appears in `${build}/generated`.
        command: Text,
        /// What it reads outside the project. Without this list, even an empty one, `--resume` skips no wheel.
        inputs: Vec<Text>,
    }
);

section!(
    /// A CMake, Meson or autoconf project that is built once for each platform, and installed in the cache.
    ThirdParty {
        /// Its local folder, which is used instead of `archive` and `git` unless it is empty.
        path: Text,
        /// The URL or path of a tar or zip archive of its sources, which is used instead of `git` unless it is empty.
        archive: Text,
        /// The archive's SHA-256.
        sha256: Text,
        /// Its repository's URL.
        git: Text,
        /// A full commit hash, a tag or a branch.
        revision: Text,
        /// The subfolder that has its top `CMakeLists.txt`, `meson.build` or `configure`.
        source_dir: Text,
        /// What builds it. Default: the first of these that it has a file for.
        system: System,
        /// Its build type. Default: release, whatever the project's mode is.
        mode: Mode,
        /// Its CMake defines, Meson options, or variables for `configure`.
        define: Map<Text>,
        /// More arguments for `cmake`, `meson setup` or `configure`.
        args: Vec<Text>,
        /// Its licence files, from the top of its sources. Default: those with the usual names.
        license_files: Vec<Text>,
        /// For sources: the CMake package that it installs, whose targets `link` can then name.
        package: Text,
        /// Whether it is built with the flavour's GPU toolkit and architectures.
        gpu: bool,
    }
);

/// Whether an optional target is built by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    On,
    Off,
}

/// A third party's build system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Cmake,
    Meson,
    Autoconf,
}

impl Merge for Switch {}
impl Merge for System {}

/// One entry for each library or module, in the order of their first mention.
pub fn merged(entries: &[Target]) -> Vec<Target> {
    let mut targets: Vec<Target> = Vec::new();
    for entry in entries {
        let is_same = |target: &&mut Target| {
            target.library.get() == entry.library.get() && target.module.get() == entry.module.get()
        };
        match targets.iter_mut().find(is_same) {
            Some(target) => target.merge(entry),
            None => targets.push(entry.clone()),
        }
    }
    targets
}
