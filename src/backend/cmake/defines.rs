//! The cache entries and other arguments that users give CMake.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::platform::Os;

/// What goes on CMake's command line.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Defines {
    /// By name: the `:TYPE`, if one was given, and the value.
    entries: BTreeMap<String, (String, String)>,
    /// The names that were written for whlfactory, in `-D` or in the recipe.
    pub written: BTreeSet<String>,
    /// Arguments that are no defines, such as `-C FILE`.
    others: Vec<String>,
    /// A GPU flavour chooses the compiler and the architectures.
    has_toolkit: bool,
    /// The last build type that was given as a define.
    pub build_type: Option<String>,
    /// For Windows, a Visual Studio generator and its settings are noted, and not passed on.
    is_for_windows: bool,
    /// That generator and its settings, by the names of their cache entries.
    generator: BTreeMap<String, String>,
}

/// Who gave a define.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// Written for another build tool. A name that whlfactory sets itself is ignored.
    Inherited,
    /// Written for whlfactory, in the place named here. A name that it sets itself is refused.
    Ours(&'a str),
}

impl Defines {
    pub fn new(has_toolkit: bool, os: Os) -> Self {
        Self { has_toolkit, is_for_windows: os == Os::Windows, ..Self::default() }
    }

    /// `key` is `NAME` or `NAME:TYPE`. A later define beats an earlier one.
    pub fn set(&mut self, key: &str, value: &str, origin: Origin) -> Result<()> {
        let (name, kind) = key.split_at(key.find(':').unwrap_or(key.len()));
        if name.is_empty() || key.contains(['=', '\n']) || value.contains('\n') {
            return Err(Error::input(format!("CMake cannot take the define {key:?} = {value:?}"))
                .hint("give it a name, and keep its value on one line"));
        }
        if self.is_for_windows
            && (name.starts_with("CMAKE_GENERATOR_") || (name == "CMAKE_GENERATOR" && is_studio(value)))
        {
            self.generator.insert(name.to_owned(), value.to_owned());
            return Ok(());
        }
        match (self.check(name, origin), origin) {
            (Err(_), Origin::Inherited) if name == "CMAKE_BUILD_TYPE" => {
                self.build_type = Some(value.to_owned())
            }
            (Err(_), Origin::Inherited) => {}
            (Err(refusal), Origin::Ours(_)) => return Err(refusal),
            (Ok(()), _) => {
                if let Origin::Ours(_) = origin {
                    self.written.insert(name.to_owned());
                }
                self.entries.insert(name.to_owned(), (kind.to_owned(), value.to_owned()));
            }
        }
        Ok(())
    }

    /// Removes the defines that have no type and whose name is `wanted`.
    pub fn take(&mut self, wanted: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
        let taken = self.entries.extract_if(.., |name, (kind, _)| kind.is_empty() && wanted(name));
        taken.map(|(name, (_, value))| (name, value)).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The values by name, with those of a Visual Studio generator.
    pub fn values(&self) -> BTreeMap<String, String> {
        let entries = self.entries.iter().map(|(name, (_, value))| (name.clone(), value.clone()));
        entries.chain(self.generator.clone()).collect()
    }

    /// Refuses a name that whlfactory sets itself.
    pub fn check(&self, name: &str, origin: Origin) -> Result<()> {
        let python_hint =
            regex!("^(Python3?|PYTHON)_(EXECUTABLE|INCLUDE_DIRS?|LIBRARY|ROOT_DIR|NumPy_INCLUDE_DIR)$");
        let cure = match name {
            "CMAKE_BUILD_TYPE" => "use --mode or `build.mode`",
            "CMAKE_INSTALL_PREFIX" => "use `wheel.install-dir`",
            "CMAKE_GENERATOR" | "CMAKE_MAKE_PROGRAM" => "whlfactory always builds with Ninja: leave it out",
            "CMAKE_CUDA_ARCHITECTURES" | "CMAKE_HIP_ARCHITECTURES" if self.has_toolkit => {
                "use --archs or `gpu.archs`"
            }
            "CMAKE_CUDA_COMPILER" | "CMAKE_HIP_COMPILER" if self.has_toolkit => {
                "use --cuda-path or `gpu.path`"
            }
            _ if name == "SKBUILD" || name.starts_with("SKBUILD_") => "leave it out",
            _ if python_hint.is_match(name) => "choose interpreters with --python",
            _ => return Ok(()),
        };
        let place = if let Origin::Ours(place) = origin { place } else { "the project" };
        Err(Error::input(format!("{place} sets {name}, which whlfactory sets itself")).hint(cure))
    }

    /// Takes arguments as CMake's command line would.
    pub fn add_arguments(&mut self, arguments: &[String], origin: Origin) -> Result<()> {
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let options: &[&str] =
                if self.is_for_windows { &["-D", "-G", "-A", "-T"] } else { &["-D", "-G"] };
            let Some((option, joined)) =
                argument.split_at_checked(2).filter(|(option, _)| options.contains(option))
            else {
                self.others.push(argument.to_owned());
                continue;
            };
            let value = if joined.is_empty() { arguments.next().unwrap_or_default() } else { joined };
            match (option, value.split_once('=')) {
                ("-D", Some((key, value))) => self.set(key, value, origin)?,
                ("-D", None) => {
                    let problem = format!("the define `{value}` has no value");
                    return Err(Error::input(problem).hint("write KEY=VALUE"));
                }
                ("-A", _) => self.set("CMAKE_GENERATOR_PLATFORM", value, origin)?,
                ("-T", _) => self.set("CMAKE_GENERATOR_TOOLSET", value, origin)?,
                _ if self.is_for_windows && is_studio(value) => self.set("CMAKE_GENERATOR", value, origin)?,
                _ if value.trim() == "Ninja" => {}
                _ => return Err(not_ninja(value).hint("remove -G from `cmake.args` or CMAKE_ARGS")),
            }
        }
        Ok(())
    }

    /// Sets a default: a user's define of that name beats it.
    pub fn offer(&mut self, key: &str, value: impl AsRef<std::path::Path>) {
        let (name, kind) = key.split_at(key.find(':').unwrap_or(key.len()));
        let value = crate::system::files::slashed(value);
        self.entries.entry(name.to_owned()).or_insert((kind.to_owned(), value));
    }

    /// Adds to the user's value. Returns whether there is one.
    pub(super) fn append(&mut self, name: &str, separator: &str, more: &str) -> bool {
        let Some((_, value)) = self.entries.get_mut(name) else { return false };
        *value = format!("{value}{separator}{more}");
        true
    }

    pub fn arguments(&self) -> Vec<String> {
        let define = |(name, (kind, value)): (&String, &(String, String))| {
            // CMake drops trailing blanks and one pair of enclosing single quotes.
            let quote = if value.ends_with([' ', '\t', '\r', '\'']) { "'" } else { "" };
            format!("-D{name}{kind}={quote}{value}{quote}")
        };
        self.entries.iter().map(define).chain(self.others.iter().cloned()).collect()
    }
}

/// The error or warning for another generator.
pub fn not_ninja(generator: &str) -> Error {
    Error::input(format!("the generator `{generator}` was asked for, and whlfactory always uses Ninja"))
}

pub fn is_studio(generator: &str) -> bool {
    generator.starts_with("Visual Studio")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_defines_win_and_inherited_clashes_are_passed_over() {
        let mut defines = Defines::default();
        let arguments =
            ["-DA=1", "-G", "Ninja", "-D", "A:BOOL=ON", "-DCMAKE_BUILD_TYPE=Debug", "-DQ='q'", "-Wno-dev"];
        defines.add_arguments(&arguments.map(String::from), Origin::Inherited).unwrap();
        assert_eq!(defines.arguments(), ["-DA:BOOL=ON", "-DQ=''q''", "-Wno-dev"]);
        assert_eq!(defines.build_type.as_deref(), Some("Debug"));
    }

    #[test]
    fn what_we_set_ourselves_is_refused_with_the_cure() {
        let refusal = Defines::new(true, Os::Linux)
            .set("CMAKE_CUDA_ARCHITECTURES:STRING", "80", Origin::Ours("-D"))
            .unwrap_err();
        assert_eq!(refusal.hint.as_deref(), Some("use --archs or `gpu.archs`"));
        assert!(
            Defines::new(false, Os::Linux).set("CMAKE_CUDA_ARCHITECTURES", "80", Origin::Ours("-D")).is_ok()
        );
        assert!(
            Defines::default().add_arguments(&["-GUnix Makefiles".to_owned()], Origin::Inherited).is_err()
        );
    }
}
