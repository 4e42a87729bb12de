//! The keys of `build.cargo`, and the crate that they are about.

mod package;

use std::collections::BTreeSet;

pub use package::Package;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Map, Merge, section};
use super::text::Text;
use crate::error::{Error, Result};

section!(Cargo {
    /// The crate's Cargo.toml.
    manifest: Text,
    /// A program of the crate, to install as a script in place of a library.
    bin: Text,
    /// `false` switches the crate's default features off.
    default_features: bool,
    /// Groups of features, of each of which at most one may be on.
    exclusive: Vec<Vec<String>>,
    /// For a feature, those that must be on with it. `a | b` is either.
    requires: Map<Vec<String>>,
    /// The variables in which build scripts get the flavour's toolkit.
    variables: Map<GpuFact>,
});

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

impl Cargo {
    /// Refuses features that do not go together. `on` holds the implied ones too.
    pub fn check_features(&self, package: &Package, on: &BTreeSet<String>) -> Result<()> {
        let is_on = |name: &str| package.check_feature(name.trim()).map(|()| on.contains(name.trim()));
        let chosen = |names: Vec<&str>| -> Result<Vec<String>> {
            let state = |name: &str| Ok(is_on(name)?.then(|| format!("`{name}`")));
            names.into_iter().filter_map(|name| state(name).transpose()).collect()
        };
        for group in self.exclusive.items() {
            if let [first, second, ..] = &chosen(group.iter().map(String::as_str).collect())?[..] {
                return Err(Error::input(format!("the features {first} and {second} exclude each other"))
                    .hint(
                        "keep one in `build.features`; a default one goes with `default-features: false`",
                    ));
            }
        }
        for (feature, needs) in self.requires.entries() {
            for need in needs {
                if chosen(need.split('|').collect())?.is_empty() & is_on(feature)? {
                    return Err(Error::input(format!("the feature `{feature}` requires `{need}`"))
                        .hint("add that to `build.features`"));
                }
            }
        }
        Ok(())
    }
}
