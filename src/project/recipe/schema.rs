//! The keys of a recipe. Their comments are the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Key, Map, Merge, section};
use super::mode::Mode;
use super::text::Text;
use super::{cargo, targets};
use crate::platform::{Os, Platform};

/// Declares a section that also holds a layer's keys. serde's `flatten` would turn 3.10 into 3.1.
macro_rules! layered {
    ($(#[$about:meta])* $name:ident { $($(#[$key_about:meta])* $key:ident: $type:ty),* $(,)? }) => {
        section!($(#[$about])* $name {
            $($(#[$key_about])* $key: $type,)*
            /// How to compile.
            build: Build,
            /// Stops a build that would compile the same code again for the next Python.
            guard: Guard,
            /// Files for the wheel, besides the Python packages and what the build installs.
            stage: Vec<StageRule>,
            /// Which shared libraries to bundle into the wheel, and where to find them.
            runtime: Runtime,
            /// The wheel's name, tags and packages.
            wheel: Wheel,
            /// How each wheel is tested once installed.
            test: Test,
            /// What --sdk adds to its archive, and leaves out.
            sdk: Sdk,
        });

        impl $name {
            fn layer(&self) -> Layer {
                let Self { build, guard, stage, runtime, wheel, test, sdk, .. } = self.clone();
                Layer { build, guard, stage, runtime, wheel, test, sdk }
            }
        }
    };
}

layered!(
    /// The keys that a flavour or an operating system can change.
    Layer {}
);

layered!(
    /// A whole recipe: the contents of whlfactory.yaml.
    Recipe {
        /// The format of this recipe: 1.
        format: u32,
        /// The project's folder or sdist, relative to the recipe. Default: the recipe's folder.
        source: Text,
        /// The keys of [project]. They override those in pyproject.toml, if there is one.
        project: Project,
        /// The supported interpreters, such as 3.12, 3.13t or pypy3.10.
        python: Vec<String>,
        /// The platforms of a release, such as manylinux_aarch64 and win_amd64. `linux` is every manylinux and musllinux one.
        platforms: Vec<String>,
        /// The CI runner for each platform.
        runners: Map<Text>,
        /// Folders of Python installations, searched first.
        python_search: Vec<Text>,
        /// Commands that run once, before the first build.
        prepare: Vec<Text>,
        /// The variants to build, such as cpu and cuda. Each gets its own wheels.
        flavours: Map<Flavour>,
        /// Settings for one operating system.
        os: Systems,
    }
);

layered!(
    /// One variant of the product, such as cpu or cuda.
    Flavour {
        /// The GPU toolkit that this flavour needs.
        gpu: Gpu,
        /// Whether to skip this flavour where its toolkit is missing.
        optional: bool,
        /// The only platforms that this flavour is built for.
        platforms: Vec<String>,
        /// The CI runner for each platform.
        runners: Map<Text>,
        /// Settings of this flavour for one operating system.
        os: Systems,
    }
);

section!(
    /// The settings for each operating system.
    Systems { linux: Layer, windows: Layer, macos: Layer }
);

section!(
    /// The settings for compiling.
    Build {
        /// What builds the project. Default: chosen from its files.
        backend: Backend,
        /// The build type. Default: release, which is stripped on install.
        mode: Mode,
        /// CMake defines, by name. Under `backend: sources`, most become macros.
        define: Map<Text>,
        /// Defaults for environment variables. One that is already set keeps its value.
        env: Map<Text>,
        /// Environment variables to pass on as defines: names, patterns, or {define: NAME, from: [VARIABLE]}.
        forward_env: Vec<Forward>,
        /// Build requirements, besides build-system.requires.
        requires: Vec<Text>,
        /// Whether to write each wheel's debug information beside it, as `--debug-symbols` does.
        debug_symbols: bool,
        /// For Linux: libraries to take from conda-forge, such as yaml or geos=3.13.
        libraries: Vec<Text>,
        /// How many more times to run Ninja, cargo or the project's backend after a failure. Default: 0.
        retries: u32,
        /// ccache, sccache or another compiler launcher.
        launcher: Text,
        /// On Linux, build with fetched compilers for this glibc, and demand its tag: 2_17, 2_28 or 2_34.
        manylinux: Text,
        /// A CMake toolchain file.
        toolchain_file: Text,
        /// Which Visual Studio compiles on Windows.
        msvc: Msvc,
        /// For cmake and sources: CMake targets, such as an ExternalProject or a custom target, whose steps do not
        /// depend on the interpreter. They run once for each flavour, not once for each Python.
        same_for_all_pythons: Vec<String>,
        /// For pep517: settings for the project's own backend. A value is text or a list.
        config_settings: Map<Texts>,
        /// For pep517: the ways in which a wheel may fall short of its source. Each is an error otherwise.
        accept: Vec<Shortfall>,
        /// For cargo: the module's or library's dotted name. Default: the name under [lib], else the project's.
        module: Text,
        /// For cargo: the crate's features to enable.
        features: Vec<Text>,
        /// For cargo: further settings.
        cargo: cargo::Cargo,
        /// For sources: the libraries and modules to compile.
        targets: Vec<targets::Target>,
        /// For sources: commands that write files before compiling.
        generate: Vec<targets::Generator>,
        /// Other projects to build first, by name. Under `backend: sources`, only those that a target names.
        third_party: Map<targets::ThirdParty>,
    }
);

section!(
    /// The choice of Visual Studio and its toolset.
    Msvc {
        /// The script that sets up Visual Studio's environment.
        vcvars: Text,
        /// The toolset: 14.29, or v142.
        vcvars_ver: Text,
        /// A toolset's folder, such as VC/Tools/MSVC/14.29.30133, in place of a script.
        tools: Text,
        /// The Windows SDK's folder that goes with `tools`, such as Windows Kits/10.
        sdk: Text,
    }
);

section!(
    /// The rules against compiling the same code twice.
    Guard {
        /// Globs or folders of sources that must never compile twice.
        core: Vec<Text>,
        /// What to do if a `core` file or a GPU source would compile twice. Default: error.
        on_core: Level,
        /// What to do about other needless compiles. Default: warn.
        on_other: Level,
    }
);

section!(
    /// The settings for the shared libraries that a wheel needs.
    Runtime {
        /// Libraries to bundle even if nothing links them: files, or families such as cudnn.
        bundle: Vec<Text>,
        /// Families, such as cudnn, to require as NVIDIA's wheels instead of bundling them.
        depend: Vec<Text>,
        /// Libraries to leave out, because the user's system or another wheel provides them.
        external: Vec<Text>,
        /// More places to look: prefixes, library folders, or a site-packages with NVIDIA's wheels.
        search: Vec<Text>,
        /// Licence files for bundled libraries, by a library's name, glob or family. They replace those that are found.
        licenses: Map<Texts>,
        /// Folders that get copies of the bundled libraries, for native programs.
        copy_to: Vec<Text>,
    }
);

section!(
    /// The settings for a wheel's name, tags and files.
    Wheel {
        /// Another name for the distribution.
        name: Text,
        /// The version's local label; null or "" for none. Default: from the flavour's name or GPU toolkit.
        label: Text,
        /// More requirements of the wheel, such as the torch release that it is built against.
        requires: Vec<Text>,
        /// Folders of Python packages. Default: the one named like the project.
        packages: Vec<Text>,
        /// The folder in the wheel that CMake installs into.
        install_dir: Text,
        /// Paths to leave out, in .gitignore syntax.
        exclude: Vec<Text>,
        /// cp39 or later for the stable ABI, or py3 for a wheel with no extension module.
        py_api: Text,
        /// A version such as 3.11: build one wheel for its stable ABI, though the project was not written for that.
        abi3: Text,
        /// A manylinux tag that the wheel must meet, such as manylinux_2_28.
        platform_tag: Text,
        /// A name for one more wheel, which holds the shared libraries that are the same for all interpreters.
        library_wheel: Text,
    }
);

section!(
    /// The test of an installed wheel.
    Test {
        /// Whether to skip the install, the imports and the command.
        skip: bool,
        /// Whether the tests must run one at a time, as when they use the same port or file.
        serial: bool,
        /// More packages to install in the test environment.
        requires: Vec<Text>,
        /// The test command. It runs in an empty folder, with the test environment on PATH and no shell.
        command: Text,
        /// The CI runner on which the workflow tests the finished wheels again, such as one with a GPU.
        runner: Text,
    }
);

section!(
    /// A flavour's GPU toolkit and architectures.
    Gpu {
        /// The kind of toolkit. Default: cuda.
        toolkit: GpuToolkit,
        /// The toolkit's folder. Without it, the toolkit is searched for.
        path: Text,
        /// Architectures, such as 75, 8.0+PTX, 90a or gfx90a.
        archs: Vec<String>,
        /// Whether device code may trade accuracy for speed.
        fast_math: bool,
        /// CMake defines to add when --quick is given.
        quick: Map<Text>,
    }
);

section!(
    /// The settings for the archive that --sdk writes.
    Sdk {
        /// Folders, files or globs to put under `include`, besides the wheel's own headers.
        headers: Vec<Text>,
        /// Paths in the archive to leave out, in .gitignore syntax.
        exclude: Vec<Text>,
    }
);

/// A rule that puts files in the wheel.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule such as {from: include, to: demo/include/}")]
pub struct StageRule {
    /// A file, a folder or a glob.
    pub from: Option<Text>,
    /// In place of `from`: version, paths or build-info.
    pub template: Option<String>,
    /// The place in the wheel. With a final slash, a folder.
    pub to: Option<Text>,
}

/// An entry of `forward-env`.
#[derive(Clone, Debug, Serialize)]
pub enum Forward {
    /// Every variable whose name matches, under that name.
    Pattern(String),
    /// The first of `from` that is set, under the name `define`.
    Renamed { define: String, from: Vec<String> },
}

/// One text, or a list.
#[derive(Clone, Debug, Serialize)]
pub struct Texts(pub Vec<Text>);

/// The `[project]` table of a project that has no pyproject.toml.
#[derive(Clone, Debug, Serialize)]
pub struct Project(pub toml::Table);

/// A way of building a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cmake,
    Cargo,
    Sources,
    Pep517,
}

/// What the guard does about a needless compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    Ignore,
}

/// A way in which a wheel from a project's own backend is not what its source compiles to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shortfall {
    FailedExtension,
    PrebuiltModule,
    NoGpuCode,
}

/// A kind of GPU toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GpuToolkit {
    Cuda,
    Hip,
}

impl Merge for Project {}
impl Merge for Backend {}
impl Merge for Level {}
impl Merge for GpuToolkit {}
impl Merge for Text {}
impl Merge for Texts {}

impl Shortfall {
    /// As a recipe spells it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

impl Flavour {
    /// Whether its `platforms` have this one, or it has no such list.
    pub fn is_for(&self, platform: &Platform) -> bool {
        let Some(names) = self.platforms.get() else { return true };
        let mut listed = names.chunks(1).flat_map(Platform::all_named).flatten();
        listed.any(|other| other.has_binaries_of(platform))
    }
}

impl Recipe {
    /// The top level, its `os`, the flavour and the flavour's `os`, merged in that order.
    pub fn layer_for(&self, flavour: &Flavour, os: Os) -> Layer {
        let for_os = |systems: &Key<Systems>| {
            let Systems { linux, windows, macos } = systems.or_default();
            let layer = match os {
                Os::Linux => linux,
                Os::Windows => windows,
                Os::Macos => macos,
            };
            layer.or_default().layer()
        };
        let mut layer = self.layer();
        layer.merge(&for_os(&self.os));
        layer.merge(&flavour.layer());
        layer.merge(&for_os(&flavour.os));
        layer
    }

    /// In the order written. A name with nothing after it is a flavour that changes nothing.
    pub fn named_flavours(&self) -> Vec<(String, Flavour)> {
        let flavours = self.flavours.get().into_iter().flat_map(|map| &map.0);
        flavours.map(|(name, key)| (name.clone(), key.or_default())).collect()
    }

    pub fn flavour_count(&self) -> usize {
        self.flavours.get().map_or(0, |map| map.0.len())
    }
}
