//! The cargo backend's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::binding::Binding;
use super::placing::Placing;
use super::rust::Rust;

/// What one cell asks of cargo.
#[derive(Debug, Serialize)]
pub struct Options {
    pub build_type: String,
    pub manifest: PathBuf,
    pub workspace: PathBuf,
    /// The crate's default features are on only if `default` is among these.
    pub features: Vec<String>,
    /// `cdylib`, and for an SDK perhaps `staticlib`.
    pub crate_types: String,
    pub locked: bool,
    pub offline: bool,
    pub profile: String,
    pub debug_info: bool,
    pub strip: bool,
    pub retries: u32,
    /// `None` for a plain library.
    pub binding: Option<Binding>,
    pub placing: Placing,
    pub rust: Rust,
    /// Those with no value are unset.
    pub variables: BTreeMap<String, Option<String>>,
    /// A digest of what can change a crate without cargo's noticing.
    pub setup: String,
}
