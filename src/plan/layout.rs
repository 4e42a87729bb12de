//! What the recipe says that one cell stages and bundles.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::backend::{Request, by_folder_name};
use crate::bundle;
use crate::error::{Error, Result};
use crate::project::recipe::{StageRule, Text};
use crate::stage::{Layout, Rule, Take};
use crate::system::files::slashed;
use crate::system::limits::check_glob;
use crate::system::variables::Variables;
use crate::toolchain::gpu::{Arch, Vendor};

pub fn wheel(request: &Request) -> Result<Layout> {
    let Request { project, flavour, placeholders, .. } = request;
    let mut rules = Vec::new();
    for (at, written) in flavour.layer.stage.items().iter().enumerate() {
        let from = written.from.as_ref().map(ToString::to_string);
        let shown = from.or(written.template.clone()).unwrap_or("stage".to_owned());
        let rule = rule(request, written, format!("stage rule {} ({shown})", at + 1));
        rules.push(rule.map_err(|error| project.file.point_at(error, &shown))?);
    }
    let exclude = placeholders.fill_all(flavour.layer.wheel.or_default().exclude.items())?;
    Ok(Layout {
        packages: packages(request)?,
        sdist: Default::default(),
        exclude,
        generate: Vec::new(),
        rules,
    })
}

/// The headers that the recipe adds to the SDK archive, and what it leaves out.
pub fn sdk(request: &Request) -> Result<Layout> {
    let Request { project, flavour, placeholders, .. } = request;
    let written = flavour.layer.sdk.or_default();
    let header = |from: &Text| Rule::new(take(request, from)?, "include/", format!("`sdk.headers` ({from})"));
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

fn take(Request { placeholders, .. }: &Request, from: &Text) -> Result<Take> {
    Ok(match placeholders.glob(from)? {
        Some((folder, pattern)) => Take::Glob { folder, pattern },
        None => Take::Path(placeholders.path(from)?),
    })
}

fn rule(request: &Request, written: &StageRule, name: String) -> Result<Rule> {
    let take = match (&written.from, &written.template) {
        (Some(from), None) => take(request, from)?,
        (None, Some(template)) => Take::Template(template.clone()),
        _ => return Err(Error::input(format!("{name} needs either `from` or `template`"))),
    };
    let to = request.fill(written.to.as_ref())?.unwrap_or_default();
    Rule::new(take, &to, name)
}

fn packages(request: &Request) -> Result<Option<BTreeMap<String, PathBuf>>> {
    let Request { project, flavour, placeholders, .. } = request;
    let Some(written) = flavour.layer.wheel.or_default().packages.get().cloned() else { return Ok(None) };
    let folders = placeholders.paths(&written)?;
    if !project.prepares()
        && let Some(folder) = folders.iter().find(|folder| !folder.exists())
    {
        let error = Error::input(format!("the package {} does not exist", folder.display()));
        return Err(project.file.point_at(error.hint("paths start at the recipe's folder"), "packages"));
    }
    by_folder_name(folders).map(Some)
}

/// `variables` are those of the build.
pub fn libraries(request: &Request, variables: &Variables) -> Result<bundle::LibrarySettings> {
    let Request { flavour, placeholders, .. } = request;
    let written = flavour.layer.runtime.or_default();
    let mut bundle = Vec::new();
    for text in written.bundle.items() {
        let entry = placeholders.fill(text)?;
        let beside_recipe = placeholders.path(text)?;
        bundle.push(if entry.contains(std::path::is_separator) || beside_recipe.is_file() {
            slashed(beside_recipe)
        } else {
            entry
        });
    }
    let toolkit = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit);
    let platform_tag = flavour.layer.wheel.or_default().platform_tag;
    let settings = bundle::LibrarySettings {
        bundle,
        depend: placeholders.fill_all(written.depend.items())?,
        external: placeholders.fill_all(written.external.items())?,
        search: placeholders.paths(written.search.items())?,
        licenses: licenses(request)?,
        toolkit_folders: toolkit.map_or(Vec::new(), |toolkit| toolkit.library_folders.clone()),
        cuda: toolkit.filter(|toolkit| toolkit.vendor == Vendor::Cuda).map(|toolkit| toolkit.version),
        archs: flavour.gpu.as_ref().and_then(|gpu| arch_names(&gpu.archs)).unwrap_or_default(),
        deployment_target: variables.text("MACOSX_DEPLOYMENT_TARGET"),
        platform_tag: request.fill(platform_tag.get())?.or(flavour.promised_tag()),
        has_old_toolchain: flavour.promised_tag().is_some(),
        ..bundle::LibrarySettings::default()
    };
    let entries = || [&settings.bundle, &settings.depend, &settings.external].into_iter().flatten();
    for entry in entries() {
        check_glob(entry)?;
    }
    let checked = settings
        .check(&flavour.platform)
        .and_then(|()| settings.demanded_tag(&flavour.platform, request.interpreter.musl));
    checked.map_err(|error| {
        let culprit = entries().chain(&settings.platform_tag).rfind(|entry| error.message.contains(*entry));
        request.project.file.point_at(error, culprit.map_or("runtime", String::as_str))
    })?;
    Ok(settings)
}

/// The entries of `runtime.licenses`. A missing file is an error now, unless a command or the build may make it.
fn licenses(Request { project, flavour, placeholders, .. }: &Request) -> Result<Vec<(String, Vec<PathBuf>)>> {
    let mut licenses = Vec::new();
    for (pattern, texts) in flavour.layer.runtime.or_default().licenses.entries() {
        let point = |error| project.file.point_at(error, pattern);
        bundle::name::glob(pattern, false).map_err(point)?;
        let files = placeholders.paths(&texts.0)?;
        if !project.prepares() && !files.iter().any(|file| flavour.tree.holds(file)) {
            bundle::check_license_files(&files).map_err(point)?;
        }
        licenses.push((pattern.to_owned(), files));
    }
    Ok(licenses)
}

/// `None` if one of them stands for many.
fn arch_names(archs: &[Arch]) -> Option<Vec<String>> {
    let name = |arch: &Arch| match arch {
        Arch::Nvidia { number, .. } => Some(number.to_string()),
        Arch::Amd(name) => Some(name.clone()),
        Arch::All | Arch::AllMajor => None,
    };
    archs.iter().map(name).collect()
}
