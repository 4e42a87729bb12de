//! The files and variables that rustc has read for a crate.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::fingerprint::key;
use crate::launcher::depfile;
use crate::launcher::paths::Maps;
use crate::system::stamp::file_digest;

/// cargo's variables for the two folders whose paths differ between lanes. The first may lie within the second.
const FOLDERS: [&str; 2] = ["OUT_DIR", "CARGO_MANIFEST_DIR"];
const VARIABLE: &str = "# env-dep:";

/// What one compile has read, by names that hold in any lane.
#[derive(Serialize, Deserialize)]
pub struct Reads {
    files: Vec<File>,
    variables: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    /// The variable that names the folder at which `path` starts.
    base: Option<String>,
    path: PathBuf,
}

impl Reads {
    /// Reads rustc's own list.
    pub fn parse(dep_info: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(dep_info).ok()?;
        let settings = text.lines().filter_map(|line| line.strip_prefix(VARIABLE));
        let variables = settings.filter_map(|setting| setting.split('=').next()).map(str::to_owned).collect();
        let files = Vec::from_iter(depfile::read(dep_info).into_iter().map(File::new));
        if files.is_empty() {
            return None;
        }
        Some(Self { files, variables })
    }

    /// Writes the list that rustc would, which cargo reads.
    pub fn write(&self, dep_info: &Path) -> Result<()> {
        let escape = |file: &Path| file.to_string_lossy().replace(' ', "\\ ");
        let files = Vec::from_iter(self.files().map(|file| escape(&file)));
        let mut text = format!("{}: {}\n\n", escape(dep_info), files.join(" "));
        for name in &self.variables {
            text += &format!("{VARIABLE}{name}");
            if let Ok(value) = std::env::var(name) {
                text += &format!("={}", value.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r"));
            }
            text.push('\n');
        }
        Ok(fs_err::write(dep_info, text)?)
    }

    /// Their paths in this lane.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|File { base, path }| {
            let folder = base.as_ref().and_then(std::env::var_os).unwrap_or_default();
            Path::new(&folder).join(path)
        })
    }

    /// A digest of what they all are now. `None` if a file is missing.
    pub fn digest(&self, maps: &Maps) -> Option<String> {
        let mut files = Vec::new();
        for file in self.files() {
            files.push((maps.apply(file.to_str()?), file_digest(&file).ok()?));
        }
        let value = |name: &String| {
            let value = std::env::var_os(name)?.to_string_lossy().into_owned();
            // Any other path that a crate takes from a variable may be in its code.
            Some(if FOLDERS.contains(&name.as_str()) { maps.apply(&value) } else { value })
        };
        let variables = Vec::from_iter(self.variables.iter().map(|name| (name, value(name))));
        Some(key(&(files, variables)))
    }
}

impl File {
    fn new(path: PathBuf) -> Self {
        for name in FOLDERS {
            if let Some(folder) = std::env::var_os(name)
                && let Ok(inside) = path.strip_prefix(folder)
            {
                return Self { base: Some(name.to_owned()), path: inside.to_owned() };
            }
        }
        Self { base: None, path }
    }
}
