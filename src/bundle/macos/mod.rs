//! macOS: every reference must lead into the wheel or the system, and delocate bundles what does not.

mod delocate;
mod namesakes;
mod tag;

use std::path::PathBuf;

use super::family::Family;
use super::place::Folder;
use super::search::{Found, Search};
use super::sections::is_same_build;
use super::settings::{External, Settings};
use super::{BundleInputs, Bundled, Outcome, library_entry, name, system};
use crate::binary::{self, Library};
use crate::contents::Contents;
use crate::error::{Error, Result};

/// The code for one of the target's architectures in a file of the wheel.
struct Slice {
    path: String,
    file: PathBuf,
    library: Library,
}

pub fn check(settings: &Settings) -> Result<()> {
    tag::demanded(settings)?;
    match settings.bundle.iter().chain(&settings.depend).find(|entry| Family::named(entry).is_some()) {
        Some(family) => Err(Error::input(format!("`runtime`: there is no {family} for macOS"))
            .hint("move it under `os: {linux: ...}` and `os: {windows: ...}`, or into a GPU flavour")),
        None => Ok(()),
    }
}

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    let (search, external) = (inputs.search(), External::new(&inputs.settings.external)?);
    let libs = format!("{}.dylibs", inputs.package());
    let mut outcome = Outcome::default();
    let mut record = |path: String, source: PathBuf| {
        outcome.bundled.push(Bundled {
            names: vec![name::base(&path).to_owned()],
            path,
            source,
            family: None,
        });
    };
    for entry in &inputs.settings.bundle {
        if contents.iter().any(|(path, _)| name::base(path) == entry) {
            continue;
        }
        for Found { name, file, .. } in search.declared(entry)?.map_err(|miss| miss.of_declared(entry))? {
            let earlier = contents.get(&format!("{libs}/{name}")).and_then(|entry| entry.path());
            if let Some(earlier) = earlier.filter(|earlier| !is_same_build(earlier, &file)) {
                return Err(namesakes::refusal(&name, [earlier, &file]));
            }
            if !external.has(&name) && !contents.iter().any(|(path, _)| name::base(path) == name) {
                contents.insert(&format!("{libs}/{name}"), library_entry(&file)?)?;
                record(format!("{libs}/{name}"), file);
            }
        }
    }

    let mut slices = read(contents, inputs, &search)?;
    let mut broken = unresolved(&slices, inputs, &external)?;
    if !broken.is_empty() {
        let staged = Vec::from_iter(slices.iter().map(|slice| (&*slice.path, &*slice.file, &slice.library)));
        namesakes::check(&staged, &search, &inputs.system(), &external)?;
        let failed = |error: Error| {
            let hint = "add their folders to `runtime.search`, or name them in `runtime.external`";
            let error = error.context("cannot bundle the libraries that lie outside the wheel");
            error.details(broken).hint(hint)
        };
        for (path, source) in delocate::run(contents, &slices, &libs, &search, inputs).map_err(failed)? {
            record(path, source);
        }
        slices = read(contents, inputs, &search)?;
        broken = unresolved(&slices, inputs, &external)?;
    }
    if !broken.is_empty() {
        return Err(Error::step("even after delocate, the wheel would not find its libraries")
            .details(broken)
            .hint(
                "build each for every architecture, and install it with its users inside the Python package",
            ));
    }
    let needed = slices.iter().flat_map(|slice| &slice.library.needed).map(|needed| name::base(needed));
    outcome.outside = needed.filter(|library| external.has(library)).map(str::to_owned).collect();
    outcome.platform_tag = (!slices.is_empty()).then(|| tag::choose(&slices, inputs)).transpose()?;
    Ok(outcome)
}

/// Binaries for another machine or for iOS are data, unless they are modules.
fn read(contents: &Contents, inputs: &BundleInputs, search: &Search) -> Result<Vec<Slice>> {
    let check = |owner: &str, libraries: &[&Library]| {
        let has = |arch: &&str| libraries.iter().any(|library| library.architecture == *arch);
        match system::architectures(inputs.platform).into_iter().find(|arch| !has(arch)) {
            Some(arch) => {
                Err(Error::step(format!("{owner} has no {} code for macOS", tag::apple_name(arch)))
                    .detail(format!("the wheel is for {}", inputs.platform.name()))
                    .hint("check ARCHFLAGS and CMAKE_OSX_ARCHITECTURES"))
            }
            None => Ok(()),
        }
    };
    let mut slices = Vec::new();
    for (path, file, mut libraries) in inputs.binaries(contents)? {
        libraries.retain(|library| search.is_for_target(library) && library.minimum_os.is_some());
        if path.ends_with(".so") && !binary::modules(file)?.is_empty() {
            check(path, &Vec::from_iter(&libraries))?;
        }
        slices.extend(libraries.into_iter().map(|library| Slice {
            path: path.into(),
            file: file.into(),
            library,
        }));
    }
    if !slices.is_empty() {
        check("the wheel", &Vec::from_iter(slices.iter().map(|slice| &slice.library)))?;
    }
    Ok(slices)
}

/// A line for each reference that would fail on a user's machine.
fn unresolved(slices: &[Slice], inputs: &BundleInputs, external: &External) -> Result<Vec<String>> {
    let (mut lines, provided) = (Vec::new(), inputs.system());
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
                && !candidates.iter().any(|it| is_swift(it) || slice.finds(it, slices))
            {
                let arch = tag::apple_name(&slice.library.architecture);
                lines.push(format!("{} ({arch}) needs {needed}", slice.path));
            }
        }
    }
    Ok(lines)
}

impl Slice {
    /// Whether a reference leads to code of its own architecture, wherever the wheel is installed.
    fn finds(&self, reference: &str, slices: &[Slice]) -> bool {
        let reference = match self.library.is_program {
            true => reference.replace("@executable_path", "@loader_path"),
            false => reference.to_owned(),
        };
        let here = Folder::of(&self.path);
        let place = reference.rsplit_once('/');
        let Some((Some(folder), file)) = place.map(|(folder, file)| (here.follow(folder), file)) else {
            return false;
        };
        let is_it = |other: &Slice| name::base(&other.path) == file && Folder::of(&other.path) == folder;
        here.steps_to(&folder).is_some()
            && slices
                .iter()
                .any(|other| is_it(other) && other.library.architecture == self.library.architecture)
    }
}
