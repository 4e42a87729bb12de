//! The cargo backend's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::binding::Binding;
use super::placement::Placement;
use super::rust::Rust;

/// What one cell asks of cargo.
#[derive(Debug, Serialize)]
pub struct Options {
    pub build_type: &'static str,
    pub manifest: PathBuf,
    pub workspace: PathBuf,
    /// The crate's default features are on only if `default` is among these.
    pub features: Vec<String>,
    /// `cdylib`, and for an SDK perhaps `staticlib`.
    pub crate_types: &'static str,
    pub locked: bool,
    pub offline: bool,
    pub profile: String,
    pub debug_info: bool,
    pub strip: bool,
    /// `None` for a plain library.
    pub binding: Option<Binding>,
    pub placement: Placement,
    pub rust: Rust,
    /// Environment variables for cargo. Those with no value are removed.
    pub variables: BTreeMap<String, Option<String>>,
    /// A digest of what can change a crate without cargo's noticing.
    pub setup: String,
}
