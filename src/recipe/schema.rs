//! The keys of a recipe. docs/recipe.md says what each means.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Key, Map, Merge, section};
use super::text::Text;
use super::{cargo, msvc, sdk, targets};
use crate::platform::Os;

/// Declares a section that also holds a layer's keys. serde's `flatten` would turn 3.10 into 3.1.
macro_rules! layered {
    ($(#[$about:meta])* $name:ident { $($key:ident: $type:ty),* $(,)? }) => {
        section!($(#[$about])* $name {
            $($key: $type,)*
            build: Build,
            guard: Guard,
            stage: Vec<StageRule>,
            runtime: Runtime,
            wheel: Wheel,
            test: Test,
            sdk: sdk::Sdk,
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

layered!(Recipe {
    format: u32,
    source: Text,
    project: Project,
    python: Vec<String>,
    platforms: Vec<String>,
    python_search: Vec<Text>,
    prepare: Vec<Text>,
    flavours: Map<Flavour>,
    os: Systems,
});

layered!(Flavour {
    gpu: Gpu,
    optional: bool,
    platforms: Vec<String>,
    os: Systems,
});

section!(Systems { linux: Layer, windows: Layer, macos: Layer });

section!(Build {
    backend: Backend,
    mode: Mode,
    define: Map<Text>,
    env: Map<Text>,
    forward_env: Vec<Forward>,
    requires: Vec<Text>,
    retries: u32,
    launcher: Text,
    toolchain_file: Text,
    msvc: msvc::Msvc,
    module: Text,
    features: Vec<Text>,
    cargo: cargo::Cargo,
    targets: Vec<targets::Target>,
    generate: Vec<targets::Generator>,
    third_party: Map<targets::ThirdParty>,
});

section!(Guard {
    core: Vec<Text>,
    on_core: Level,
    on_other: Level,
});

section!(Runtime {
    bundle: Vec<Text>,
    depend: Vec<Text>,
    external: Vec<Text>,
    search: Vec<Text>,
    copy_to: Vec<Text>,
});

section!(Wheel {
    name: Text,
    label: Text,
    packages: Vec<Text>,
    install_dir: Text,
    exclude: Vec<Text>,
    py_api: Text,
    platform_tag: Text,
});

section!(Test {
    skip: bool,
    requires: Vec<Text>,
    command: Text,
});

section!(Gpu {
    toolkit: GpuToolkit,
    path: Text,
    archs: Vec<String>,
    fast_math: bool,
    quick: Map<Text>,
});

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule such as {from: include, to: demo/include/}")]
pub struct StageRule {
    pub from: Option<Text>,
    pub template: Option<String>,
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

/// The `[project]` table of a project that has no pyproject.toml.
#[derive(Clone, Debug)]
pub struct Project(pub toml::Table);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cmake,
    Cargo,
    Sources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[serde(alias = "Release")]
    Release,
    #[serde(alias = "Debug")]
    Debug,
    #[serde(alias = "RelWithDebInfo")]
    RelWithDebInfo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GpuToolkit {
    Cuda,
    Hip,
}

impl Merge for Project {}
impl Merge for Backend {}
impl Merge for Mode {}
impl Merge for Level {}
impl Merge for GpuToolkit {}
impl Merge for Text {}

impl Serialize for Project {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl Forward {
    pub fn matches(&self, variable: &str) -> bool {
        match self {
            Self::Pattern(pattern) => {
                globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(variable))
            }
            Self::Renamed { from, .. } => from.iter().any(|name| name == variable),
        }
    }
}

impl Mode {
    pub fn build_type(self) -> &'static str {
        match self {
            Self::Release => "Release",
            Self::Debug => "Debug",
            Self::RelWithDebInfo => "RelWithDebInfo",
        }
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
        [for_os(&self.os), flavour.layer(), for_os(&flavour.os)].iter().for_each(|over| layer.merge(over));
        layer
    }

    /// In the order written. A name with nothing after it is a flavour that changes nothing.
    pub fn named_flavours(&self) -> Vec<(String, Flavour)> {
        self.flavours
            .get()
            .into_iter()
            .flat_map(|map| &map.0)
            .map(|(name, key)| (name.clone(), key.or_default()))
            .collect()
    }
}
