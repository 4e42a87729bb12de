//! Files that are written from a template: ours in `staging-templates`, and scikit-build-core's `generate`.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::build_info::{self, BuildInfo};
use super::settings::{Generate, Location};
use crate::contents::check_path;
use crate::error::{Error, Result};
use crate::python::template::fill;
use crate::system::limits::TEXT_FILE;

const TEMPLATES: [(&str, &str); 3] = [
    ("build_info.py", build_info::TEMPLATE),
    ("paths.py", include_str!("../../staging-templates/paths.py")),
    ("version.py", include_str!("../../staging-templates/version.py")),
];

#[derive(Clone, Debug)]
pub struct Values {
    pub name: String,
    /// With the flavour's label.
    pub version: String,
    pub plain_version: String,
    pub flavour: String,
    /// Known after the build, if the cell stages it.
    pub build_info: Option<BuildInfo>,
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
    match values.build_info.as_ref().filter(|_| template == build_info::TEMPLATE) {
        Some(info) => fill(template, &json!(info)),
        None => fill(template, &json!({"__version__": values.version, "flavour": values.flavour})),
    }
}

/// Fills in a template of Python's `string.Template`.
pub fn generated(generate: &Generate, source: &Path, values: &Values) -> Result<String> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:(\$)|(\w+)|\{(\w+)\})").expect("a valid pattern"));
    let wrong =
        |problem: &str| Error::input(format!("tool.scikit-build.generate for {} {problem}", generate.path));
    let template = match (&generate.template_path, &generate.template) {
        (Some(path), _) => String::from_utf8(TEXT_FILE.read(&source.join(path))?)
            .map_err(|_| wrong("has a template that is not UTF-8").hint("save it as UTF-8"))?
            .replace("\r\n", "\n"),
        (None, Some(template)) => template.clone(),
        (None, None) => return Err(wrong("needs `template` or `template-path`")),
    };
    let longest = values.name.len().max(values.version.len());
    TEXT_FILE.check(&generate.path, template.matches('$').count().saturating_mul(longest))?;
    let mut unknown = None;
    let text = FIELD.replace_all(&template, |found: &regex::Captures| match found.extract::<1>().1[0] {
        "$" => "$",
        "name" => &values.name,
        // The flavours share the source folder.
        "version" if generate.location == Location::Source => &values.plain_version,
        "version" => &values.version,
        other => {
            unknown = Some(other.to_owned());
            ""
        }
    });
    match unknown {
        Some(field) => {
            Err(wrong(&format!("uses ${{{field}}}")).hint("whlfactory supports ${name} and ${version}"))
        }
        None => Ok(text.into_owned()),
    }
}

/// Writes the generated files that belong in the source or the build folder, and checks the rest.
pub fn generate_before_build(all: &[Generate], source: &Path, build: &Path, values: &Values) -> Result<()> {
    for generate in all {
        check_path(&generate.path).map_err(Error::into_input)?;
        let text = generated(generate, source, values)?;
        match generate.location {
            Location::Install => {}
            Location::Build => crate::system::files::write_if_changed(&build.join(&generate.path), text)?,
            Location::Source => crate::system::files::write_if_changed(&source.join(&generate.path), text)?,
        }
    }
    Ok(())
}
