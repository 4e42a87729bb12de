//! Decides the contents of an SDK archive: `lib`, `include` and `python`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Regex, regex};

use super::filter::Patterns;
use super::gather::{entry, first_bytes, gather};
use super::inputs::StageInputs;
use crate::binary::{self, Library};
use crate::bundle::Outcome;
use crate::contents::{Contents, DATA, DIST_INFO, Entry};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::system::files::name_of;
use crate::system::stamp::file_digest;

/// The SDK's libraries are bundled as if they were a wheel of this distribution.
pub const DISTRIBUTION: &str = crate::bundle::SDK;
const ORIGIN: &str = "the SDK's libraries";

/// A library's file name: its stem, and the suffix of a shared one.
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:lib)?(.+?)(?:(\.so)(?:\.\d+)*|(?:\.\d+)*(\.dylib)|(\.dll|\.pyd)|(?:\.dll)?\.(?:a|lib))$")
        .expect("a valid pattern")
});

/// The contents of an SDK archive, while they are gathered.
pub struct Sdk<'a> {
    inputs: &'a StageInputs<'a>,
    exclude: Patterns,
    contents: Contents,
}

impl<'a> Sdk<'a> {
    /// `inputs` is the wheel's, with the SDK's layout.
    pub fn new(inputs: &'a StageInputs<'a>) -> Result<Self> {
        Ok(Self { inputs, exclude: Patterns::new(&inputs.layout.exclude)?, contents: Contents::default() })
    }

    /// `staged` is the wheel before any library was added to it or patched. `complete` adds what these need.
    pub fn add_libraries(
        &mut self,
        staged: &Contents,
        complete: impl FnOnce(&mut Contents) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let in_wheel = staged.iter().filter_map(|(path, entry)| Some((Path::new(path), entry.path()?)));
        let mut own = self.libraries(in_wheel)?;
        // The wheel's copy of a library has been stripped, and is what its test runs.
        let taken =
            Vec::from_iter(own.keys().flat_map(|name| [Some(name.clone()), linker_name(name)]).flatten());
        let in_tree = self.libraries(self.inputs.linked.iter().map(|file| (&**file, &**file)))?;
        own.extend(in_tree.into_iter().filter(|(name, _)| !taken.contains(name)));
        if own.is_empty() {
            return Err(Error::step("the SDK archive would hold no library")
                .detail("the build made only extension modules, programs, or what `sdk.exclude` names")
                .hint("move the code for C++ users into a shared or a static library, or leave out --sdk"));
        }
        let suffix = if self.inputs.interpreter.os == Os::Macos { "dylibs" } else { "libs" };
        let bundle = format!("{DISTRIBUTION}.{suffix}/");
        let mut libraries = Contents::default();
        for (name, file) in &own {
            let executable = shared_suffix(name).is_some();
            libraries.insert(&format!("{bundle}{name}"), Entry { executable, ..entry(file, ORIGIN)? })?;
        }
        let outcome = complete(&mut libraries)?;
        for (path, entry) in libraries.iter() {
            self.offer(&format!("lib/{}", path.strip_prefix(&bundle).unwrap_or(path)), entry)?;
        }
        // A copy, since no kind of link survives every tool that unpacks.
        for (name, alias) in own.keys().filter_map(|name| Some((name, linker_name(name)?))) {
            let library = libraries.get(&format!("{bundle}{name}")).expect("a library keeps its place");
            self.offer(&format!("lib/{alias}"), library)?;
        }
        Ok(outcome)
    }

    /// Adds the headers that the recipe names, and then those in the wheel.
    pub fn add_headers(&mut self, wheel: &Contents) -> Result<()> {
        if !self.inputs.layout.rules.is_empty() {
            for (path, entry) in gather(self.inputs)?.iter() {
                self.offer(path, entry)?;
            }
        }
        for (path, entry) in wheel.iter().filter(|(path, _)| !path.ends_with(".py")) {
            let rooted = format!("/{path}");
            let installed = path.strip_prefix(&format!("{DATA}/headers/"));
            if let Some(name) = installed.or_else(|| Some(rooted.split_once("/include/")?.1)) {
                self.offer(&format!("include/{name}"), entry)?;
            }
        }
        Ok(())
    }

    /// Adds what the wheel installs in site-packages. `dist_info` names its metadata's folder.
    pub fn add_package(&mut self, wheel: &Contents, dist_info: &str) -> Result<()> {
        for (path, entry) in wheel.iter() {
            let in_site = match Vec::from_iter(path.split('/'))[..] {
                [DATA, "platlib" | "purelib", ref rest @ ..] => rest.join("/"),
                [DATA, ..] => continue,
                _ => path.replacen(DIST_INFO, dist_info, 1),
            };
            self.offer(&format!("python/{in_site}"), entry)?;
        }
        Ok(())
    }

    pub fn into_contents(self) -> Contents {
        self.contents
    }

    fn offer(&mut self, path: &str, entry: &Entry) -> Result<()> {
        let is_wanted = self.contents.get(path).is_none() && !self.exclude.matches(Path::new(path), false);
        if is_wanted { self.contents.insert(path, entry.clone()) } else { Ok(()) }
    }

    /// Of these places and files, the libraries that need no Python, by the name that a loader asks for.
    fn libraries<'f>(
        &self,
        files: impl Iterator<Item = (&'f Path, &'f Path)>,
    ) -> Result<BTreeMap<String, PathBuf>> {
        let mut libraries = BTreeMap::<String, PathBuf>::new();
        let mut modules = HashSet::new();
        for (place, file) in files {
            let mut name = name_of(place);
            let Some(parts) = LIBRARY.captures(&name) else { continue };
            if shared_suffix(&name).is_some() {
                let Ok(Some(library)) = Library::read(file) else { continue };
                if needs_python(file, &library)? {
                    modules.insert(parts[1].to_owned());
                    continue;
                }
                name = library.soname.map_or(name, |soname| name_of(Path::new(&soname)));
            } else if !first_bytes(file, 8).is_ok_and(|start| start == object::archive::MAGIC) {
                // Data files end in `.lib` too.
                continue;
            }
            if self.exclude.matches(&Path::new("lib").join(&name), false) {
                continue;
            }
            let first = libraries.entry(name.clone()).or_insert_with(|| file.to_owned());
            if first.canonicalize()? != file.canonicalize()? && file_digest(first)? != file_digest(file)? {
                return Err(Error::step(format!("two libraries would be lib/{name} in the SDK archive"))
                    .details([&**first, file].map(|file| file.display().to_string()))
                    .hint("give one another name, or leave both out with `sdk.exclude`"));
            }
        }
        // A module's import library is of no use without it.
        libraries.retain(|name, _| {
            let is_import = name.ends_with(".lib") || name.ends_with(".dll.a");
            !(is_import && LIBRARY.captures(name).is_some_and(|parts| modules.contains(&parts[1])))
        });
        Ok(libraries)
    }
}

fn needs_python(file: &Path, library: &Library) -> Result<bool> {
    let python_api = regex!("^_*Py[A-Z_]");
    Ok(library.imports.iter().any(|import| !import.weak && python_api.is_match(&import.name))
        || library.needed.iter().any(|name| crate::bundle::system::is_python(name))
        || !binary::modules(file)?.is_empty())
}

fn shared_suffix(name: &str) -> Option<&str> {
    LIBRARY.captures(name)?.iter().skip(2).flatten().next().map(|suffix| suffix.as_str())
}

/// The file that `-lNAME` looks for. A DLL is linked through its import library instead.
fn linker_name(name: &str) -> Option<String> {
    let suffix = shared_suffix(name).filter(|suffix| [".so", ".dylib"].contains(suffix))?;
    Some(format!("lib{}{suffix}", &LIBRARY.captures(name)?[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_libraries_get_the_name_that_a_linker_asks_for() {
        for (name, expected) in [
            ("libcore.so.1.2", Some("libcore.so")),
            ("libglib-2.0.so.0", Some("libglib-2.0.so")),
            ("core.so", Some("libcore.so")),
            ("libcore.1.dylib", Some("libcore.dylib")),
            ("libcore.dll", None),
            ("libcore.dll.a", None),
            ("core.lib", None),
        ] {
            assert!(LIBRARY.is_match(name));
            assert_eq!(linker_name(name).as_deref(), expected);
        }
        assert!(!["core", "core.exe", "libcore.rlib", "a.so.txt"].iter().any(|name| LIBRARY.is_match(name)));
    }
}
