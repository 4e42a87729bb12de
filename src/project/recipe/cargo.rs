//! The keys of `build.cargo`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Map, Merge, section};
use super::text::Text;

section!(
    /// The settings for a Rust crate.
    Cargo {
        /// The crate's Cargo.toml. Default: the one in `source`, else in its `rust` folder.
        manifest: Text,
        /// A program of the crate, to install as a script in place of a library.
        bin: Text,
        /// `false` switches the crate's default features off.
        default_features: bool,
        /// Groups of features. At most one feature of each group may be on.
        exclusive: Vec<Vec<String>>,
        /// For each feature, the features that must be on with it. `a | b` means either.
        requires: Map<Vec<String>>,
        /// Variables that tell build scripts about the GPU toolkit, such as KERNEL_COMPILER: compiler.
        variables: Map<GpuFact>,
    }
);

/// Something about the GPU toolkit that a build script can be told.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GpuFact {
    Root,
    Compiler,
    Version,
    Archs,
    Flags,
    Libraries,
}

impl Merge for GpuFact {}
