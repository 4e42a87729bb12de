//! What `[tool.scikit-build]` says of the wheel's files.

use std::path::{Path, PathBuf};

use super::{Packages, ScikitBuild};
use crate::backend::by_folder_name;
use crate::contents::check_path;
use crate::error::{Error, Result};
use crate::stage::{self, Layout, Location, Rule, Take};
use crate::system::files::normalize;

/// The folders that CMake can install to.
pub const WHEEL_FOLDERS: [&str; 6] = ["platlib", "data", "headers", "scripts", "metadata", "null"];

/// Adds the project's settings to the recipe's `layout`, which wins where they differ.
pub fn complete_layout(layout: Layout, settings: &ScikitBuild, source: &Path) -> Result<Layout> {
    let mut rules = Vec::new();
    for (from, to) in &settings.wheel.force_include {
        let to = stage::in_wheel(&installed_place(to, "wheel.force-include")?);
        rules.push(
            Rule::new(Take::Path(source.join(from)), &to, format!("wheel.force-include of {from}"))?.forced(),
        );
    }
    let mut sdist = settings.sdist.clone();
    let generated = settings.generate.iter().filter(|file| file.location == Location::Source);
    sdist.include.extend(generated.map(|file| file.path.clone()));

    let in_source = |folder: &PathBuf| normalize(&source.join(folder));
    let packages = match (layout.packages, &settings.wheel.packages) {
        (None, Some(Packages::Folders(folders))) => Some(by_folder_name(folders.iter().map(in_source))?),
        (None, Some(Packages::Named(named))) => {
            Some(named.iter().map(|(name, folder)| (name.clone(), in_source(folder))).collect())
        }
        (packages, _) => packages,
    };
    Ok(Layout {
        packages,
        sdist,
        exclude: [settings.wheel.exclude.clone(), layout.exclude].concat(),
        generate: settings.generate.clone(),
        rules: [rules, layout.rules].concat(),
    })
}

/// A place in the wheel as scikit-build-core spells it, as a path from the folder that holds `platlib` and the rest.
pub fn installed_place(text: &str, key: &str) -> Result<String> {
    let by_variable = text.strip_prefix("${SKBUILD_").and_then(|rest| rest.split_once("_DIR}"));
    let by_slash = text.strip_prefix('/').map(|rest| rest.split_once('/').unwrap_or((rest, "")));
    let (folder, rest) = by_variable.or(by_slash).unwrap_or(("platlib", text));
    let folder = folder.to_lowercase().replace("purelib", "platlib");
    let parts =
        [folder.as_str()].into_iter().chain(rest.split('/').filter(|part| !matches!(*part, "" | ".")));
    let place = parts.collect::<Vec<_>>().join("/");
    if !WHEEL_FOLDERS.contains(&folder.as_str()) || check_path(&place).is_err() {
        return Err(Error::input(format!("`{key}` names {text:?}, which is no place in a wheel"))
            .hint("write a relative path with no `..`"));
    }
    Ok(place)
}
