//! Which Python modules a finished wheel is responsible for.

use std::path::Path;

use regex::regex;

use super::zip_reader::ZipReader;
use crate::error::Result;

/// The paths of a wheel's files in site-packages.
pub struct Members(Vec<String>);

impl Members {
    pub fn of(wheel: &Path) -> Result<Self> {
        let data_folder = regex!(r"^[^/]+\.data/(purelib|platlib)/");
        let members = ZipReader::open(wheel)?.members;
        Ok(Self(members.iter().map(|member| data_folder.replace(&member.name, "").into_owned()).collect()))
    }

    /// Whether the package has an `__init__`. Other distributions may add to one that has none.
    pub fn is_regular_package(&self, name: &str) -> bool {
        self.has_path_starting(&format!("{}/__init__.", name.replace('.', "/")))
    }

    /// Whether this module could only come from this wheel: it has a file of that name, or a regular package above it.
    pub fn would_hold(&self, module: &str) -> bool {
        let path = module.replace('.', "/");
        let mut packages = module.match_indices('.').map(|(end, _)| &module[..end]);
        self.has_path_starting(&format!("{path}."))
            || self.has_path_starting(&format!("{path}/"))
            || packages.any(|package| self.is_regular_package(package))
    }

    fn has_path_starting(&self, start: &str) -> bool {
        self.0.iter().any(|path| path.starts_with(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_namespace_or_the_top_level_is_open_to_other_distributions() {
        let paths = ["_fast.abi3.so", "own/__init__.py", "space/part/__init__.py"];
        let members = Members(paths.map(str::to_owned).into());
        for module in ["_fast", "own.lost", "space.part", "space.part.lost"] {
            assert!(members.would_hold(module), "{module}");
        }
        for module in ["host", "_fas", "space.host"] {
            assert!(!members.would_hold(module), "{module}");
        }
    }
}
