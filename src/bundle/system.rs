//! What the machine that installs a wheel provides, and what its Python does.

use std::sync::LazyLock;

use regex::regex;
use serde::Deserialize;

use super::linux::tag;
use super::name;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("system.toml")).expect("the table is valid"));

/// The fields are explained in `system.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    compiler_runtimes: Vec<String>,
    debug_runtimes: Vec<String>,
    windows: String,
    unshippable: Vec<Unshippable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unshippable {
    name: String,
    cure: String,
}

/// The system and the Python that a wheel will be installed on.
pub struct System<'a> {
    pub os: Os,
    pub musl: bool,
    pub python_library: Option<&'a str>,
    pub python_minor: u32,
    /// The compiler is not chosen yet, so its libraries cannot be looked for.
    pub awaits_compiler: bool,
}

impl System<'_> {
    pub fn of(platform: &Platform) -> Self {
        Self { os: platform.os, musl: false, python_library: None, python_minor: 0, awaits_compiler: false }
    }

    pub fn provides(&self, library: &str) -> bool {
        if self.awaits_compiler && is_compiler_runtime(library) {
            return true;
        }
        match self.os {
            Os::Linux => tag::is_system_library(library, self.musl),
            Os::Windows => is_part_of_windows(library) || self.ships_with_python(library),
            Os::Macos => library.starts_with("/usr/lib/") || library.starts_with("/System/"),
        }
    }

    /// Whether a library comes with the system or with a compiler.
    pub fn is_runtime(&self, library: &str) -> bool {
        self.provides(library) || is_compiler_runtime(library)
    }

    /// Whether Python for Windows comes with this DLL. Early releases of 3.8 lack `vcruntime140_1.dll`.
    pub fn ships_with_python(&self, library: &str) -> bool {
        name::same(library, "vcruntime140.dll")
            || (self.python_minor >= 9 && name::same(library, "vcruntime140_1.dll"))
    }

    /// Refuses a link to any library of Python's but the one that the wheel's Pythons have loaded.
    pub fn check_python(&self, library: &str, needer: &str) -> Result<()> {
        let error = Error::step(format!("{needer} is linked to {}", name::base(library)));
        if self.os != Os::Windows {
            return Err(error
                .detail("many Pythons have no such library, and the others already provide its symbols")
                .hint(
                    "link `Python::Module` or `pybind11::module`, not `Python::Python` or `PYTHON_LIBRARIES`",
                ));
        }
        let right = self.python_library.unwrap_or("python3.dll");
        // Beside python312.dll lies python3.dll, and beside python313t.dll lies python3t.dll.
        let stable = if right.ends_with("t.dll") { "python3t.dll" } else { "python3.dll" };
        if name::same(library, right) || (right.starts_with("python") && name::same(library, stable)) {
            return Ok(());
        }
        let cure = if right == stable {
            "link `Python::SABIModule`, or remove `wheel.py-api`"
        } else {
            "link `Python::Module`, and keep prebuilt modules of other Pythons out of the wheel"
        };
        Err(error.detail(format!("this wheel's binaries must take Python from {right}")).hint(cure))
    }
}

/// Whether a library is the Python interpreter itself.
pub fn is_python(library: &str) -> bool {
    regex!(r"(?:^|/)(?:libpython[23][^/]*$|Python[3T]?\.framework/)").is_match(library)
        || regex!(r"(?i)(?:^|/)(?:python\d+t?(?:_d)?|libpypy[\d.]*-c)\.dll$").is_match(library)
}

pub fn is_compiler_runtime(library: &str) -> bool {
    name::matches_any(&TABLE.compiler_runtimes, library)
}

pub fn is_debug_runtime(library: &str) -> bool {
    name::matches_any(&TABLE.debug_runtimes, library)
}

/// What to do in place of linking a DLL that Microsoft does not allow to be shipped. `None` for any other library.
pub fn cure_for_unshippable(library: &str) -> Option<&'static str> {
    let library = library.to_lowercase();
    let row = TABLE.unshippable.iter().find(|row| name::matches(&row.name, &library))?;
    Some(&row.cure)
}

fn is_part_of_windows(library: &str) -> bool {
    let library = library.to_lowercase();
    let bare = library.strip_suffix(".dll").unwrap_or(&library);
    TABLE.windows.split_whitespace().any(|pattern| name::matches(pattern, bare))
}

/// The architectures that a wheel for this platform must have code for.
pub fn architectures(platform: &Platform) -> Vec<&str> {
    match platform.arch.as_str() {
        "universal2" => vec!["x86_64", "aarch64"],
        arch => vec![arch],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn windows(python_library: &str, python_minor: u32) -> System<'_> {
        let platform = Platform::new(Os::Windows, "x86_64");
        System { python_library: Some(python_library), python_minor, ..System::of(&platform) }
    }

    #[test]
    fn windows_and_python_provide_no_cpp_library() {
        let old = windows("python38.dll", 8);
        let new = windows("python39.dll", 9);
        for library in ["KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "WINSPOOL.DRV", "VCRUNTIME140.dll"]
        {
            assert!(old.provides(library), "{library}");
        }
        assert!(new.provides("VCRUNTIME140_1.dll") && !old.provides("VCRUNTIME140_1.dll"));
        for library in ["MSVCP140.dll", "msvcp140_atomic_wait.dll", "VCOMP140.DLL", "libstdc++-6.dll"] {
            assert!(!new.provides(library) && is_compiler_runtime(library) && !is_debug_runtime(library));
        }
        assert!(["MSVCP140D.dll", "VCRUNTIME140_1D.dll", "ucrtbased.dll"].into_iter().all(is_debug_runtime));
    }

    #[test]
    fn each_python_has_its_own_dlls() {
        for (right, library, allowed) in [
            ("python312.dll", "PYTHON312.DLL", true),
            ("python312.dll", "python3.dll", true),
            ("python312.dll", "python39.dll", false),
            ("python312.dll", "python312_d.dll", false),
            ("python312.dll", "libpython3.12.dll", false),
            ("python3.dll", "python312.dll", false),
            ("python313t.dll", "python313.dll", false),
            ("python313t.dll", "python3.dll", false),
            ("libpypy3.9-c.dll", "libpypy3.9-c.dll", true),
            ("libpypy3.9-c.dll", "python3.dll", false),
        ] {
            assert!(is_python(library), "{library}");
            assert_eq!(windows(right, 0).check_python(library, "m").is_ok(), allowed, "{right} {library}");
        }
        assert!(
            !["boost_python312.dll", "pythoncom312.dll", "/opt/libpython3/a.so"].into_iter().any(is_python)
        );
    }
}
