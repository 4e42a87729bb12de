//! Keeps the build folders of cargo, scikit-build-core and meson-python to one cell. A setting may name a folder
//! outside the copy, in which the tool would find another cell's work and take it for current.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::backend::cargo;
use crate::project::{Copy, Pyproject};
use crate::system::files::normalize;
use crate::system::variables::Variables;

/// The config settings that name a build folder.
const SETTINGS: [&str; 3] = ["build-dir", "builddir", "skbuild.build-dir"];
const SCIKIT_BUILD_VARIABLE: &str = "SKBUILD_BUILD_DIR";

/// Replaces each such folder with a new one.
pub struct BuildFolders<'a> {
    pub copy: &'a Copy,
    /// Where the new ones go.
    pub parent: &'a Path,
}

impl BuildFolders<'_> {
    pub fn confine_settings(&self, settings: &mut BTreeMap<String, Vec<String>>) {
        for key in SETTINGS {
            for folder in settings.get_mut(key).into_iter().flatten() {
                if self.is_outside(Path::new(folder)) {
                    *folder = self.backends_folder().display().to_string();
                }
            }
        }
    }

    pub fn confine_scikit_build(&self, variables: &mut Variables) {
        let in_pyproject = || {
            let table = Pyproject::load(&self.copy.project).ok()?.tool("scikit-build");
            table.get("build-dir")?.as_str().map(PathBuf::from)
        };
        let folder = variables.path(SCIKIT_BUILD_VARIABLE).or_else(in_pyproject);
        if folder.is_some_and(|folder| self.is_outside(&folder)) {
            variables.extend([(SCIKIT_BUILD_VARIABLE, self.backends_folder())]);
        }
    }

    pub fn confine_cargo(&self, variables: &mut Variables) {
        let own_folder = self.parent.join("cargo");
        let replaced = cargo::confine_folders(&self.copy.project, &self.copy.top, variables, &own_folder);
        variables.extend(replaced);
    }

    fn is_outside(&self, folder: &Path) -> bool {
        !normalize(&self.copy.project.join(folder)).starts_with(&self.copy.top)
    }

    fn backends_folder(&self) -> PathBuf {
        self.parent.join("backend")
    }
}
