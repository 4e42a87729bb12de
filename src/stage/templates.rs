//! The Python files that a `stage` rule can ask for by name, from `staging-templates`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::python::template::fill;

pub const BUILD_INFO: &str = include_str!("../../staging-templates/build-info.py");
const TEMPLATES: [(&str, &str); 3] = [
    ("build_info.py", BUILD_INFO),
    ("paths.py", include_str!("../../staging-templates/paths.py")),
    ("version.py", include_str!("../../staging-templates/version.py")),
];

/// What templates are filled with.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub name: String,
    /// With the flavour's label.
    pub version: String,
    pub plain_version: String,
    pub flavour: String,
    /// Known after the build, if the cell stages it.
    pub build_info: Option<BuildInfo>,
}

/// The constants of the `build-info` template. None may hold a path, or the time of the build.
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

pub fn file_name(template: &str) -> String {
    format!("{}.py", template.trim_end_matches(".py").replace('-', "_"))
}

pub fn find(name: &str) -> Result<&'static str> {
    TEMPLATES.iter().find(|(file, _)| *file == file_name(name)).map(|(_, text)| *text).ok_or_else(|| {
        let [first @ .., last] = TEMPLATES.map(|(file, _)| file.trim_end_matches(".py").replace('_', "-"));
        let known = format!("{} and {last}", first.join(", "));
        Error::input(format!("there is no template `{name}`")).hint(format!("the templates are {known}"))
    })
}

pub fn render(template: &str, values: &Values) -> String {
    match &values.build_info {
        Some(info) if template == BUILD_INFO => fill(template, &json!(info)),
        _ => fill(template, &json!({"__version__": values.version, "flavour": values.flavour})),
    }
}
