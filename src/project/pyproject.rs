//! Reads `pyproject.toml`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::limits::{SETTINGS_FILE, check_requirement, check_toml};

const OWN_BACKEND: &str = "whlfactory";
/// What makes pip call whlfactory.
pub const OWN_BUILD_SYSTEM: &str =
    "[build-system]\nrequires = [\"whlfactory\"]\nbuild-backend = \"whlfactory\"\n";

/// The tables of `pyproject.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Pyproject {
    pub project: Option<toml::Table>,
    pub build_system: BuildSystem,
    pub dependency_groups: toml::Table,
    /// Whether its build backend is whlfactory, which `build_system` then leaves out.
    #[serde(skip)]
    pub names_whlfactory: bool,
    tool: toml::Table,
}

/// The table `[build-system]`.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildSystem {
    pub requires: Vec<String>,
    pub build_backend: Option<String>,
    pub backend_path: Vec<String>,
}

impl Pyproject {
    /// An empty one if the project has none.
    pub fn load(source: &Path) -> Result<Self> {
        let path = source.join("pyproject.toml");
        let mut pyproject = if path.exists() { Self::read(&path)? } else { Self::default() };
        // To whlfactory itself, such a project is one with no backend of its own.
        let system = &mut pyproject.build_system;
        pyproject.names_whlfactory = system.build_backend.take_if(|name| name == OWN_BACKEND).is_some();
        system.requires.retain(|text| !regex::regex!(r"(?i)^\s*whlfactory\s*($|[^\w.-])").is_match(text));
        Ok(pyproject)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = SETTINGS_FILE.read_text(path).map_err(Error::into_input)?;
        check_toml(path.display(), &text)?;
        let pyproject: Self = toml::from_str(&text).map_err(|error| explain(&error, &text, path))?;
        for requirement in &pyproject.build_system.requires {
            check_requirement(requirement)?;
        }
        Ok(pyproject)
    }

    pub fn has_backend(&self, name: &str) -> bool {
        self.build_system.build_backend.as_deref() == Some(name)
    }

    /// The table `[tool.NAME]`, which may be empty.
    pub fn tool(&self, name: &str) -> toml::Table {
        self.tool.get(name).and_then(toml::Value::as_table).cloned().unwrap_or_default()
    }
}

fn explain(error: &toml::de::Error, text: &str, path: &Path) -> Error {
    let before = &text[..error.span().map_or(0, |span| span.start)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    let hint =
        if error.message().contains("recurs") { "write it with less nesting" } else { "correct that line" };
    Error::input(format!("{}: {}", name_of(path), error.message()))
        .detail(super::excerpt::excerpt(path, text, line, column))
        .hint(hint)
}
