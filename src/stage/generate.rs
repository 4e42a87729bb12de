//! The files of scikit-build-core's `generate` setting.

use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};

use super::templates::Values;
use crate::contents::check_path;
use crate::error::{Error, Result};
use crate::system::files::write_if_changed;
use crate::system::limits::TEXT_FILE;

/// A file that is written from a template, with the project's name and version.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Generate {
    pub path: String,
    pub template: Option<String>,
    pub template_path: Option<PathBuf>,
    #[serde(default)]
    pub location: Location,
}

/// Where a generated file goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    #[default]
    Install,
    Build,
    Source,
}

/// Fills in a template of Python's `string.Template`.
pub fn generated(generate: &Generate, source: &Path, values: &Values) -> Result<String> {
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
    let field = regex!(r"\$(?:(\$)|(\w+)|\{(\w+)\})");
    let text = field.replace_all(&template, |found: &regex::Captures| match found.extract::<1>().1[0] {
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
            Location::Build => write_if_changed(&build.join(&generate.path), text)?,
            Location::Source => write_if_changed(&source.join(&generate.path), text)?,
        }
    }
    Ok(())
}
