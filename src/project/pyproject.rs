//! Reads `pyproject.toml`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::system::limits::{SETTINGS_FILE, check_requirement, check_toml};

/// The tables of `pyproject.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Pyproject {
    pub project: Option<toml::Table>,
    pub build_system: BuildSystem,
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
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = SETTINGS_FILE.read_text(&path).map_err(Error::into_input)?;
        check_toml(path.display(), &text)?;
        let pyproject: Self = toml::from_str(&text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            Error::input(format!("pyproject.toml: {}", error.message()))
                .detail(super::excerpt::excerpt(&path, &text, before.matches('\n').count() + 1, column))
                .hint(if error.message().contains("recurs") {
                    "write it with less nesting"
                } else {
                    "correct that line"
                })
        })?;
        pyproject.build_system.requires.iter().try_for_each(|text| check_requirement(text))?;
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
