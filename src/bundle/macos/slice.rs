//! The wheel's binaries for macOS, one architecture at a time, and the references in them that lead nowhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::binary::{self, Library};
use crate::bundle::external::External;
use crate::bundle::inputs::BundleInputs;
use crate::bundle::place::Folder;
use crate::bundle::search::Search;
use crate::bundle::{name, system};
use crate::contents::Contents;
use crate::error::{Error, Result};

/// The code for one of the target's architectures in a file of the wheel.
pub struct Slice {
    pub path: String,
    pub file: PathBuf,
    pub library: Library,
}

pub fn apple_name(arch: &str) -> &str {
    if arch == "aarch64" { "arm64" } else { arch }
}

/// Binaries for another machine or for iOS are data, unless they are modules.
pub fn read(contents: &Contents, inputs: &BundleInputs, search: &Search) -> Result<Vec<Slice>> {
    let check = |owner: &str, libraries: &[&Library]| {
        let has = |arch: &&str| libraries.iter().any(|library| library.architecture == *arch);
        match system::architectures(inputs.platform).into_iter().find(|arch| !has(arch)) {
            Some(arch) => Err(Error::step(format!("{owner} has no {} code for macOS", apple_name(arch)))
                .detail(format!("the wheel is for {}", inputs.platform.name()))
                .hint("check ARCHFLAGS and CMAKE_OSX_ARCHITECTURES")),
            None => Ok(()),
        }
    };
    let mut slices = Vec::new();
    for (path, file, mut libraries) in inputs.binaries(contents)? {
        libraries.retain(|library| search.is_for_target(library) && library.minimum_os.is_some());
        if path.ends_with(".so") && !binary::modules(file)?.is_empty() {
            check(path, &Vec::from_iter(&libraries))?;
        }
        let slice = |library| Slice { path: path.into(), file: file.into(), library };
        slices.extend(libraries.into_iter().map(slice));
    }
    if !slices.is_empty() {
        check("the wheel", &Vec::from_iter(slices.iter().map(|slice| &slice.library)))?;
    }
    Ok(slices)
}

/// A line for each reference that would fail on a user's machine.
pub fn unresolved(slices: &[Slice], inputs: &BundleInputs, external: &External) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let provided = inputs.system();
    for slice in slices {
        for needed in slice.library.needed.iter().filter(|needed| !external.has(name::base(needed))) {
            if system::is_python(needed) {
                provided.check_python(needed, &slice.path)?;
            }
            let candidates = match needed.strip_prefix("@rpath/") {
                Some(rest) => {
                    slice.library.search_paths.iter().map(|path| format!("{path}/{rest}")).collect()
                }
                None => vec![needed.clone()],
            };
            // Swift's is the only library folder of the system that is reached through a search path.
            let is_swift = |path: &String| path.starts_with("/usr/lib/swift/libswift");
            if !provided.provides(needed)
                && !candidates.iter().any(|path| is_swift(path) || slice.finds(path, slices))
            {
                lines.push(format!("{} needs {needed}", slice.label()));
            }
        }
    }
    Ok(lines)
}

/// Each binary's search paths that lead to the build machine. A user's machine may have other libraries there.
///
/// A binary keeps them if it needs them to find a library that is left to users.
pub fn stray_paths<'a>(slices: &'a [Slice], left_to_users: &External) -> BTreeMap<&'a str, Vec<&'a str>> {
    let is_stray = |path: &&str| {
        !path.starts_with('@')
            && !["/usr/lib", "/System"].iter().any(|system| Path::new(path).starts_with(system))
    };
    let mut strays = BTreeMap::<_, Vec<_>>::new();
    for Slice { path, library, .. } in slices {
        let mut searched = library.needed.iter().filter(|needed| needed.starts_with("@rpath/"));
        if searched.any(|needed| left_to_users.has(name::base(needed))) {
            continue;
        }
        for stray in library.search_paths.iter().map(String::as_str).filter(is_stray) {
            strays.entry(path.as_str()).or_default().push(stray);
        }
    }
    strays
}

impl Slice {
    /// What messages call it.
    pub fn label(&self) -> String {
        format!("{} ({})", self.path, apple_name(&self.library.architecture))
    }

    /// Whether a reference leads to code of its own architecture, wherever the wheel is installed.
    fn finds(&self, reference: &str, slices: &[Slice]) -> bool {
        let reference = if self.library.is_program {
            reference.replace("@executable_path", "@loader_path")
        } else {
            reference.to_owned()
        };
        let here = Folder::of(&self.path);
        let Some((folder, file)) = reference.rsplit_once('/') else { return false };
        let Some(folder) = here.follow(folder) else { return false };
        let is_it = |other: &Slice| name::base(&other.path) == file && Folder::of(&other.path) == folder;
        let mut native =
            slices.iter().filter(|slice| slice.library.architecture == self.library.architecture);
        here.steps_to(&folder).is_some() && native.any(is_it)
    }
}
