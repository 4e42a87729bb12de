//! What CMake must be told so that a project builds with one toolkit and no other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Arch, Environment, Toolkit, Vendor, cuda, hip, variable};
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// As `Toolkit::architectures` returned them.
    pub archs: &'a [Arch],
    /// PTX only; for HIP, the first architecture only.
    pub quick: bool,
    pub fast_math: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    /// CMake cache entries.
    pub defines: BTreeMap<String, String>,
    /// Environment variables, for configuring and for building alike.
    pub variables: BTreeMap<String, String>,
    /// Additions to `CMAKE_PREFIX_PATH`.
    pub prefixes: Vec<PathBuf>,
}

impl Toolkit {
    /// `scratch` is a lasting folder for links that the toolkit lacks. A second call leaves it untouched.
    pub fn configuration(
        &self,
        options: &Options,
        scratch: &Path,
        variables: &Environment,
    ) -> Result<Configuration> {
        match self.vendor {
            Vendor::Cuda => cuda::configuration(self, options, scratch, variables),
            Vendor::Hip => hip::configuration(self, options, variables),
        }
    }
}

impl Configuration {
    pub(super) fn define(&mut self, names: &[&str], value: &str) {
        self.defines.extend(names.iter().map(|name| (name.to_string(), value.to_owned())));
    }

    pub(super) fn set(&mut self, names: &[&str], value: &str) {
        self.variables.extend(names.iter().map(|name| (name.to_string(), value.to_owned())));
    }

    /// Puts `flag` after the user's own flags in the variable `name`.
    pub(super) fn add_flag(&mut self, name: &str, flag: &str, variables: &Environment) {
        let flags = variable(variables, name).map_or(flag.to_owned(), |own| format!("{own} {flag}"));
        self.set(&[name], &flags);
    }

    /// CMake searches `/usr` anyway, and naming it would put it ahead of the user's own prefixes.
    pub(super) fn add_prefix(&mut self, prefix: &Path) {
        if prefix != Path::new("/usr") && !self.prefixes.iter().any(|known| known == prefix) {
            self.prefixes.push(prefix.to_owned());
        }
    }

    /// Uses the toolkit's own compilers, if it has them and the user has chosen none.
    pub(super) fn offer_host_compilers(&mut self, c: &Path, cxx: &Path, variables: &Environment) {
        if variable(variables, "CXX").is_none() && cxx.is_file() {
            self.set(&["CXX"], &text(cxx));
            if variable(variables, "CC").is_none() && c.is_file() {
                self.set(&["CC"], &text(c));
            }
        }
    }
}

pub(super) fn cmake_list(archs: impl Iterator<Item = Arch>) -> String {
    archs.map(|arch| arch.to_string()).collect::<Vec<_>>().join(";")
}

pub(super) fn text(path: &Path) -> String {
    crate::system::files::slashed(path)
}
