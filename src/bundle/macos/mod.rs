//! macOS: every reference must lead into the wheel or the system, and delocate bundles what does not.

mod conflicts;
mod delocate;
mod slice;
mod tag;

use std::path::PathBuf;

use self::slice::{read, stray_paths, unresolved};
use super::external::External;
use super::inputs::BundleInputs;
use super::name;
use super::outcome::{Bundled, Outcome, library_entry};
use super::search::Found;
use crate::binary::is_same_build;
use crate::contents::Contents;
use crate::error::{Error, Result};

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    // These load once their own package has been imported.
    let provided = || inputs.settings.provided.iter().filter(|it| !inputs.settings.asks_for(it.name()));
    let left_to_users = External::new(&inputs.settings.external)?;
    let mut settings = inputs.settings.clone();
    settings.external.extend(provided().map(|it| globset::escape(it.name())));
    let inputs = &BundleInputs { settings: &settings, ..*inputs };
    let search = inputs.search();
    let external = External::new(&inputs.settings.external)?;
    let libs = format!("{}.dylibs", inputs.package());
    let mut outcome = Outcome::default();
    let mut record = |path: String, source: PathBuf| {
        let names = vec![name::base(&path).to_owned()];
        outcome.bundled.push(Bundled { path, source, names, family: None });
    };
    for entry in &inputs.settings.bundle {
        if contents.iter().any(|(path, _)| name::base(path) == entry) {
            continue;
        }
        for Found { name, file, .. } in search.declared(entry)? {
            let earlier = contents.get(&format!("{libs}/{name}")).and_then(|entry| entry.path());
            if let Some(earlier) = earlier.filter(|earlier| !is_same_build(earlier, &file)) {
                return Err(conflicts::refusal(&name, [earlier, &file]));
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
        conflicts::check(&slices, &search, &inputs.system(), &external)?;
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
        let error = Error::step("even after delocate, the wheel would not find its libraries");
        let hint =
            "build each for every architecture, and install it with its users inside the Python package";
        return Err(error.details(broken).hint(hint));
    }
    let strays = stray_paths(&slices, &left_to_users);
    if !strays.is_empty() {
        delocate::remove_search_paths(contents, &strays, inputs)?;
    }
    let needed = slices.iter().flat_map(|slice| &slice.library.needed).map(|needed| name::base(needed));
    outcome.outside = needed.filter(|library| external.has(library)).map(str::to_owned).collect();
    outcome.provided =
        provided().filter(|it| outcome.outside.iter().any(|name| name == it.name())).cloned().collect();
    outcome.platform_tag = (!slices.is_empty()).then(|| tag::choose(&slices, inputs)).transpose()?;
    Ok(outcome)
}
