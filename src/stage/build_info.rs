//! The values of the `build-info` template.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Layout, Rule, templates};

pub(super) const TEMPLATE: &str = include_str!("../../staging-templates/build-info.py");

/// Each field is a constant of the template. None may hold a path, or the time of the build.
#[derive(Clone, Debug, Serialize)]
pub struct BuildInfo {
    pub version: String,
    pub flavour: String,
    pub mode: String,
    pub commit: Option<String>,
    pub dirty: bool,
    pub time: Option<String>,
    pub compilers: BTreeMap<String, String>,
    pub toolkit: Option<String>,
    pub architectures: Vec<String>,
}

impl BuildInfo {
    pub fn is_staged(layout: &Layout) -> bool {
        layout.rules.iter().filter_map(Rule::template).any(|name| templates::find(name) == Ok(TEMPLATE))
    }
}
