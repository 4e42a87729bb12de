//! A folder with `include` and `lib`, and the variables that lead a build to it.

use std::path::{Path, PathBuf};

use regex::regex;

use crate::error::Result;
use crate::platform::{Os, Platform};
use crate::system::files::{children, copy_whole, name_of, start_of};
use crate::system::variables::Variables;

/// Where some libraries are installed. It need not exist yet.
#[derive(Clone, Debug)]
pub struct Prefix {
    pub root: PathBuf,
}

impl Prefix {
    /// The folders that hold its libraries.
    pub fn library_folders(&self) -> impl Iterator<Item = PathBuf> {
        ["lib", "lib64", "bin"].into_iter().map(|name| self.root.join(name)).filter(|folder| folder.is_dir())
    }

    /// The folder of a package's licence files.
    pub fn licenses_of(&self, package: &str) -> PathBuf {
        self.root.join("share/licenses").join(package)
    }

    /// Has compilers, linkers, CMake, pkg-config and `*-config` scripts look here first.
    pub fn expose(&self, platform: &Platform, variables: &mut Variables) {
        let include = self.root.join("include");
        let lib = self.root.join("lib");
        prepend(variables, "CPATH", &include);
        prepend(variables, "CMAKE_PREFIX_PATH", &self.root);
        prepend(variables, "PKG_CONFIG_PATH", &self.root.join("share/pkgconfig"));
        prepend(variables, "PKG_CONFIG_PATH", &lib.join("pkgconfig"));
        prepend(variables, "PATH", &self.scripts());
        if platform.is_foreign() {
            // Rust's crate would refuse to ask pkg-config.
            variables.extend([("PKG_CONFIG_ALLOW_CROSS", "1")]);
        } else {
            // A cross compiler ignores this, and pkg-config would still leave the folder out of its answers.
            prepend(variables, "LIBRARY_PATH", &lib);
        }
        if cfg!(windows) {
            prepend(variables, "INCLUDE", &include);
            prepend(variables, "LIB", &lib);
            return;
        }
        let mut flags = vec![format!("-L{}", lib.display())];
        // With a search path the build can run what it links, and bundling takes the very file that was linked.
        if platform.os != Os::Windows {
            flags.push(format!("-Wl,-rpath,{}", lib.display()));
        }
        flags.extend(variables.text("LDFLAGS"));
        variables.extend([("LDFLAGS", flags.join(" "))]);
    }

    /// Copies the `*-config` scripts to the folder that goes on PATH. The other programs may be for another processor,
    /// or hide the user's own.
    pub fn gather_scripts(&self) -> Result<()> {
        for program in children(&self.root.join("bin")) {
            let name = name_of(&program);
            let is_of_a_tool = regex!(r"^(python|pypy)|pkg-config$").is_match(&name);
            if name.ends_with("-config") && !is_of_a_tool && start_of(&program).starts_with("#!") {
                let copy = self.scripts().join(name);
                copy_whole(&program, &copy)?;
                fs_err::set_permissions(&copy, fs_err::metadata(&program)?.permissions())?;
            }
        }
        Ok(())
    }

    /// It lies beside `bin`, since a script may find the prefix from its own place.
    fn scripts(&self) -> PathBuf {
        self.root.join("config-scripts")
    }
}

/// Puts a folder first in a list such as PATH.
fn prepend(variables: &mut Variables, name: &str, folder: &Path) {
    let mut list = folder.as_os_str().to_owned();
    if let Some(rest) = variables.path(name) {
        list.push(if cfg!(windows) { ";" } else { ":" });
        list.push(rest);
    }
    variables.extend([(name, list)]);
}
