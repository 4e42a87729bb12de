//! The values of the `build-info` template.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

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

    pub(super) fn render(&self) -> String {
        let values = serde_json::json!(self);
        let fill = |line: &str| {
            let (declaration, _) = line.split_once(" = ")?;
            Some(format!("{declaration} = {}", literal(values.get(declaration.split_once(':')?.0)?)))
        };
        TEMPLATE.lines().map(|line| fill(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
    }
}

/// JSON's strings, and its lists and maps of them, are Python's too.
fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}
