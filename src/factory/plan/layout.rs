//! What one cell stages and bundles.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::cell::Inputs;
use crate::bundle;
use crate::contents::check_path;
use crate::error::{Error, Result};
use crate::recipe::scikit_build::Packages;
use crate::recipe::{Backend, StageRule, Text};
use crate::stage::Location;
use crate::stage::{self, Layout, Rule, Take};
use crate::system::files::{name_of, normalize};
use crate::system::limits::check_glob;

pub fn layout(inputs: &Inputs) -> Result<Layout> {
    let Inputs { project, flavour, settings, placeholders, .. } = inputs;
    let mut rules = Vec::new();
    for (from, to) in &settings.wheel.force_include {
        let to = stage::in_wheel(&installed_place(to, "wheel.force-include")?);
        rules.push(
            Rule::new(Take::Path(project.source.join(from)), &to, format!("wheel.force-include of {from}"))?
                .forced(),
        );
    }
    for (at, written) in flavour.layer.stage.items().iter().enumerate() {
        let shown = written
            .from
            .as_ref()
            .map(ToString::to_string)
            .or(written.template.clone())
            .unwrap_or("stage".to_owned());
        let rule = rule(inputs, written, format!("stage rule {} ({shown})", at + 1));
        rules.push(rule.map_err(|error| project.file.point_at(error, &shown))?);
    }
    let mut sdist = settings.sdist.clone();
    sdist.include.extend(
        settings.generate.iter().filter(|it| it.location == Location::Source).map(|it| it.path.clone()),
    );
    let exclude = [
        settings.wheel.exclude.clone(),
        placeholders.fill_all(flavour.layer.wheel.or_default().exclude.items())?,
    ]
    .concat();
    let mut layout =
        Layout { packages: packages(inputs)?, sdist, exclude, generate: settings.generate.clone(), rules };
    if inputs.backend() == Backend::Cargo {
        super::cargo::adapt_layout(inputs, &mut layout)?;
    }
    layout.check()?;
    Ok(layout)
}

pub fn sdk(inputs: &Inputs) -> Result<Layout> {
    let Inputs { project, flavour, placeholders, .. } = inputs;
    let written = flavour.layer.sdk.or_default();
    let header = |from: &Text| Rule::new(take(inputs, from)?, "include/", format!("`sdk.headers` ({from})"));
    let rules: Result<_> = written.headers.items().iter().map(header).collect();
    let layout = Layout {
        packages: Some(BTreeMap::new()),
        sdist: Default::default(),
        exclude: placeholders.fill_all(written.exclude.items())?,
        generate: Vec::new(),
        rules: rules.map_err(|error| project.file.point_at(error, "headers:"))?,
    };
    layout.check().map_err(|error| project.file.point_at(error, "sdk:"))?;
    Ok(layout)
}

fn take(Inputs { placeholders, .. }: &Inputs, from: &Text) -> Result<Take> {
    Ok(match placeholders.glob(from)? {
        Some((folder, pattern)) => Take::Glob { folder, pattern },
        None => Take::Path(placeholders.path(from)?),
    })
}

fn rule(inputs: &Inputs, written: &StageRule, name: String) -> Result<Rule> {
    let take = match (&written.from, &written.template) {
        (Some(from), None) => take(inputs, from)?,
        (None, Some(template)) => Take::Template(template.clone()),
        _ => return Err(Error::input(format!("{name} needs either `from` or `template`"))),
    };
    Rule::new(take, &written.to.as_ref().map_or(Ok(String::new()), |to| inputs.placeholders.fill(to))?, name)
}

fn packages(inputs: &Inputs) -> Result<Option<BTreeMap<String, PathBuf>>> {
    let Inputs { project, settings, placeholders, .. } = inputs;
    let by_name = |folder: PathBuf| (name_of(&folder), folder);
    let in_source = |folder: &PathBuf| normalize(&project.source.join(folder));
    let folders: Vec<(String, PathBuf)> =
        match (inputs.flavour.layer.wheel.or_default().packages.get(), &settings.wheel.packages) {
            (Some(written), _) => {
                let folders = placeholders.paths(written)?;
                let missing = folders
                    .iter()
                    .find(|folder| !folder.exists() && project.file.recipe.prepare.items().is_empty());
                if let Some(folder) = missing {
                    let error = Error::input(format!("the package {} does not exist", folder.display()));
                    return Err(project
                        .file
                        .point_at(error.hint("paths start at the recipe's folder"), "packages"));
                }
                folders.into_iter().map(by_name).collect()
            }
            (None, Some(Packages::Folders(folders))) => folders.iter().map(in_source).map(by_name).collect(),
            (None, Some(Packages::Named(named))) => {
                named.iter().map(|(name, folder)| (name.clone(), in_source(folder))).collect()
            }
            (None, None) => return Ok(None),
        };
    let mut packages = BTreeMap::new();
    for (name, folder) in folders {
        if let Some(other) = packages.insert(name.clone(), folder.clone()).filter(|other| *other != folder) {
            return Err(Error::input(format!(
                "two sources for the package {name}: {} and {}",
                other.display(),
                folder.display()
            ))
            .hint("list one in `wheel.packages`, and add the other's files with a `stage` rule"));
        }
    }
    Ok(Some(packages))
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
    if !["platlib", "data", "headers", "scripts", "metadata", "null"].contains(&folder.as_str())
        || check_path(&place).is_err()
    {
        return Err(Error::input(format!("`{key}` names {text:?}, which is no place in a wheel"))
            .hint("write a relative path with no `..`"));
    }
    Ok(place)
}

pub fn runtime(inputs: &Inputs) -> Result<bundle::Settings> {
    let Inputs { flavour, placeholders, .. } = inputs;
    let written = flavour.layer.runtime.or_default();
    let mut bundle = Vec::new();
    for text in written.bundle.items() {
        let entry = placeholders.fill(text)?;
        let beside_recipe = placeholders.path(text)?;
        bundle.push(if entry.contains(std::path::is_separator) || beside_recipe.is_file() {
            crate::system::files::slashed(beside_recipe)
        } else {
            entry
        });
    }
    let toolkit = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit);
    let settings = bundle::Settings {
        bundle,
        depend: placeholders.fill_all(written.depend.items())?,
        external: placeholders.fill_all(written.external.items())?,
        search: placeholders.paths(written.search.items())?,
        toolkit_folders: toolkit.map_or(Vec::new(), |toolkit| toolkit.library_folders.clone()),
        cuda: toolkit
            .filter(|toolkit| toolkit.vendor == crate::toolchain::gpu::Vendor::Cuda)
            .map(|toolkit| toolkit.version),
        deployment_target: inputs.deployment_target(),
        platform_tag: flavour
            .layer
            .wheel
            .or_default()
            .platform_tag
            .get()
            .map(|text| placeholders.fill(text))
            .transpose()?,
    };
    [&settings.bundle, &settings.depend, &settings.external]
        .into_iter()
        .flatten()
        .try_for_each(|entry| check_glob(entry))?;
    let checked = settings
        .check(&flavour.platform)
        .and_then(|()| settings.demanded_tag(&flavour.platform, inputs.interpreter.musl));
    checked.map_err(|error| {
        let mut entries = [&settings.bundle, &settings.depend, &settings.external]
            .into_iter()
            .flatten()
            .chain(&settings.platform_tag);
        let culprit =
            entries.rfind(|entry| error.message.contains(entry.as_str())).map_or("runtime", String::as_str);
        inputs.project.file.point_at(error, culprit)
    })?;
    Ok(settings)
}
