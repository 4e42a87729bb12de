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
use super::search::{Found, Search};
use crate::binary::is_same_build;
use crate::contents::Contents;
use crate::error::{Error, Result};

pub fn make_self_contained(contents: &mut Contents, inputs: &BundleInputs) -> Result<Outcome> {
    // Other distributions' libraries load once their own package has been imported.
    let provided =
        || inputs.settings.provided.iter().filter(|library| !inputs.settings.asks_for(library.name()));
    let left_to_users = External::new(&inputs.settings.external)?;
    let mut settings = inputs.settings.clone();
    settings.external.extend(provided().map(|library| globset::escape(library.name())));
    let inputs = &BundleInputs { settings: &settings, ..*inputs };
    let search = inputs.search();
    let external = External::new(&inputs.settings.external)?;
    let libs = format!("{}.dylibs", inputs.package());
    let mut outcome = Outcome::default();
    add_declared(contents, &libs, &search, &external, inputs, &mut outcome)?;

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
            outcome.bundled.push(bundled(path, source));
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
    outcome.provided = provided()
        .filter(|library| outcome.outside.iter().any(|name| name == library.name()))
        .cloned()
        .collect();
    if !slices.is_empty() {
        outcome.platform_tag = Some(tag::choose(&slices, inputs)?);
    }
    Ok(outcome)
}

/// Adds the libraries of `runtime.bundle` under `libs`.
fn add_declared(
    contents: &mut Contents,
    libs: &str,
    search: &Search,
    external: &External,
    inputs: &BundleInputs,
    outcome: &mut Outcome,
) -> Result<()> {
    let holds =
        |contents: &Contents, file_name: &str| contents.iter().any(|(path, _)| name::base(path) == file_name);
    for entry in &inputs.settings.bundle {
        if holds(contents, entry) {
            continue;
        }
        for Found { name, file, .. } in search.declared(entry)? {
            let path = format!("{libs}/{name}");
            if let Some(earlier) = contents.get(&path).and_then(|entry| entry.path())
                && !is_same_build(earlier, &file)
            {
                return Err(conflicts::refusal(&name, [earlier, &file]));
            }
            if !external.has(&name) && !holds(contents, &name) {
                contents.insert(&path, library_entry(&file)?)?;
                outcome.bundled.push(bundled(path, file));
            }
        }
    }
    Ok(())
}

fn bundled(path: String, source: PathBuf) -> Bundled {
    let names = vec![name::base(&path).to_owned()];
    Bundled { path, source, names, family: None }
}
