//! What CMake must be told so that a project builds with one toolkit and no other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Arch;
use crate::system::files::slashed;
use crate::system::variables::Variables;

/// How device code is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// As `Toolkit::architectures` returned them.
    pub archs: &'a [Arch],
    /// PTX only; for HIP, the first architecture only.
    pub quick: bool,
    pub fast_math: bool,
}

/// The settings that make CMake use one toolkit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    /// CMake cache entries.
    pub defines: BTreeMap<String, String>,
    /// Environment variables, for configuring and for building alike.
    pub variables: BTreeMap<String, String>,
    /// Additions to `CMAKE_PREFIX_PATH`.
    pub prefixes: Vec<PathBuf>,
}

impl Configuration {
    pub(super) fn define(&mut self, names: &[&str], value: &str) {
        self.defines.extend(names.iter().map(|name| (name.to_string(), value.to_owned())));
    }

    pub(super) fn set(&mut self, names: &[&str], value: &str) {
        self.variables.extend(names.iter().map(|name| (name.to_string(), value.to_owned())));
    }

    /// Puts `flag` after the user's own flags in the variable `name`.
    pub(super) fn add_flag(&mut self, name: &str, flag: &str, variables: &Variables) {
        let flags = variables.non_blank(name).map_or(flag.to_owned(), |own| format!("{own} {flag}"));
        self.set(&[name], &flags);
    }

    /// CMake searches `/usr` anyway, and naming it would put it ahead of the user's own prefixes.
    pub(super) fn add_prefix(&mut self, prefix: &Path) {
        if prefix != Path::new("/usr") && !self.prefixes.iter().any(|known| known == prefix) {
            self.prefixes.push(prefix.to_owned());
        }
    }

    /// Uses the toolkit's own compilers, if it has them and the user has chosen none.
    pub(super) fn offer_host_compilers(&mut self, c: &Path, cxx: &Path, variables: &Variables) {
        if variables.non_blank("CXX").is_none() && cxx.is_file() {
            self.set(&["CXX"], &slashed(cxx));
            if variables.non_blank("CC").is_none() && c.is_file() {
                self.set(&["CC"], &slashed(c));
            }
        }
    }
}

pub(super) fn cmake_list(archs: impl Iterator<Item = Arch>) -> String {
    archs.map(|arch| arch.to_string()).collect::<Vec<_>>().join(";")
}
