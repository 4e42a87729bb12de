//! Reads what a maturin project says of itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use toml::{Table, Value, toml};

use super::package::Package;
use crate::error::{Error, Result};
use crate::project::recipe::Placeholders;
use crate::project::recipe::cargo::Cargo;
use crate::project::{Project, Pyproject};
use crate::system::files::{normalize, slashed};
use crate::system::limits::check_glob;
use crate::wheel::USUAL_LICENSES;

/// Its name as a build backend, as a package and under `[tool]`.
pub const MATURIN: &str = "maturin";
/// Keys that do nothing to the wheel of a plain `maturin build`.
const IGNORED: [&str; 6] = [
    "sdist-generator",
    "editable-profile",
    "use-base-python",
    "generate-ci",
    "pgo-command",
    "pgo-dependency-group",
];
/// The fields that `Cargo.toml` gives a project with no `[project]`.
const DYNAMIC: [&str; 7] = ["version", "description", "readme", "authors", "keywords", "license", "urls"];

/// The table `[tool.maturin]`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct MaturinTable {
    pub module_name: Option<String>,
    pub python_source: Option<PathBuf>,
    pub python_packages: Vec<String>,
    pub data: Option<PathBuf>,
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    pub locked: bool,
    pub frozen: bool,
    pub profile: Option<String>,
    pub strip: Option<bool>,
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    manifest_path: Option<PathBuf>,
    bindings: Option<String>,
    #[serde(flatten)]
    others: Table,
}

/// A glob of `include` or `exclude`, for wheels, sdists or both.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a pattern, or a table of only `path` and `format`")]
pub enum Pattern {
    Plain(String),
    For { path: String, format: Value },
}

pub fn for_wheels(patterns: &[Pattern]) -> Vec<String> {
    let wheel = Value::from("wheel");
    let chosen = patterns.iter().filter_map(|pattern| match pattern {
        Pattern::Plain(path) => Some(path),
        Pattern::For { path, format: Value::Array(formats) } if formats.contains(&wheel) => Some(path),
        Pattern::For { path, format } if *format == wheel => Some(path),
        Pattern::For { .. } => None,
    });
    chosen.cloned().collect()
}

impl MaturinTable {
    pub fn read(pyproject: &Pyproject) -> Result<Self> {
        let settings: Self = pyproject.tool(MATURIN).try_into().map_err(|error: toml::de::Error| {
            Error::input("`tool.maturin` in pyproject.toml is not supported as it is")
                .detail(error.to_string())
                .hint(
                    "write features as plain names, and stage what a build script makes with a `stage` rule",
                )
        })?;
        for glob in [for_wheels(&settings.include), for_wheels(&settings.exclude)].concat() {
            check_glob(&glob)?;
        }
        let Some(key) = settings.unsupported_key() else { return Ok(settings) };
        let cure = match key {
            "bindings" => {
                "only PyO3 is supported; remove it, and name a plain cdylib in `build.module` or a program in `build.cargo.bin`"
            }
            "compatibility" | "manylinux" => {
                "remove it, and pass --manylinux or demand a tag in the recipe's `wheel.platform-tag`"
            }
            "auditwheel" | "skip-auditwheel" => {
                "remove it, and name libraries in the recipe's `runtime.external`"
            }
            "rustc-args" | "config" | "unstable-flags" => "move it to .cargo/config.toml",
            "target" => "remove it, and set MACOSX_DEPLOYMENT_TARGET in the recipe's `build.env`",
            _ => "remove it; the recipe's `stage` adds files to the wheel",
        };
        Err(Error::input(format!("`tool.maturin.{key}` is not supported, and would change the wheel"))
            .hint(cure))
    }

    fn unsupported_key(&self) -> Option<&str> {
        if self.bindings.as_ref().is_some_and(|name| !name.starts_with("pyo3")) {
            return Some("bindings");
        }
        self.others.keys().map(String::as_str).find(|key| !IGNORED.contains(key))
    }

    /// The crate that the recipe names, or else the one that maturin would find.
    pub fn package(
        &self,
        written: &Cargo,
        source: &Path,
        placeholders: &Placeholders,
    ) -> Result<Arc<Package>> {
        let [top, nested] = ["Cargo.toml", "rust/Cargo.toml"].map(|path| source.join(path));
        let manifest = match (written.manifest.get(), &self.manifest_path) {
            (Some(text), _) => placeholders.path(text)?,
            (None, Some(path)) => source.join(path),
            _ if nested.is_file() && (self.python_source.is_some() || !top.is_file()) => nested,
            _ => top,
        };
        Package::read(&normalize(&manifest), source)
    }
}

/// Adds to `[project]` the fields that a crate leaves to `Cargo.toml`, unless another backend gives the metadata.
pub fn complete_project(project: &mut Project) -> Result<()> {
    let Project { table, pyproject, source, placeholders, file, .. } = project;
    if pyproject.build_system.build_backend.as_ref().is_some_and(|name| name != MATURIN) {
        return Ok(());
    }
    let build = file.recipe.build.or_default();
    let package = MaturinTable::read(pyproject)?.package(&build.cargo.or_default(), source, placeholders)?;
    let all_dynamic =
        [("name".into(), package.name.clone().into()), ("dynamic".into(), DYNAMIC.to_vec().into())];
    let table = table.get_or_insert_with(|| Table::from_iter(all_dynamic));
    let asked = table.remove("dynamic");
    let asked = asked.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    for key in asked.chain(["version"]) {
        if let Some(value) = field(&package, key, table.contains_key("license-files")) {
            table.entry(key).or_insert(value);
        }
    }
    // These keys belong in Cargo.toml, and maturin ignores them here.
    table.retain(|key, _| !["homepage", "documentation", "repository"].contains(&key));
    // maturin lets a licence's classifier stand beside its expression, which has replaced it.
    if table.get("license").is_some_and(Value::is_str)
        && let Some(Value::Array(classifiers)) = table.get_mut("classifiers")
    {
        classifiers
            .retain(|classifier| !classifier.as_str().is_some_and(|text| text.starts_with("License ::")));
    }
    Ok(())
}

/// What maturin ships when `license-files` is absent: the usual names, and the file that `Cargo.toml` names.
pub fn license_globs(package: &Package, source: &Path) -> Vec<String> {
    let own = package.license_file.iter().map(|file| normalize(&package.manifest_path.with_file_name(file)));
    let own = own.filter_map(|file| Some(globset::escape(&slashed(file.strip_prefix(source).ok()?))));
    USUAL_LICENSES.map(str::to_owned).into_iter().chain(own).collect()
}

/// The value that `Cargo.toml` gives a key of `[project]`, if any.
fn field(package: &Package, key: &str, lists_licenses: bool) -> Option<Value> {
    let beside = |file: &Path| normalize(&package.manifest_path.with_file_name(file)).display().to_string();
    Some(match key {
        "version" => {
            let normal = package.version.parse::<pep440_rs::Version>();
            normal.map_or(package.version.clone(), |version| version.to_string()).into()
        }
        "description" => Vec::from_iter(package.description.as_ref()?.split_whitespace()).join(" ").into(),
        "keywords" => package.keywords.clone().into(),
        "authors" => Vec::from_iter(package.authors.iter().map(|author| person(author))).into(),
        "readme" => {
            let file = beside(package.readme.as_ref()?);
            let kind = match file.to_lowercase().rsplit('.').next() {
                Some("md" | "markdown") => "text/markdown; charset=UTF-8; variant=GFM",
                Some("rst") => "text/x-rst; charset=UTF-8",
                _ => "text/plain; charset=UTF-8",
            };
            Table::from_iter([("file".into(), file.into()), ("content-type".into(), kind.into())]).into()
        }
        "license" => match (package.license.as_deref(), package.license_file.as_deref().map(beside)) {
            (Some(text), _) if lists_licenses => text.replace('/', " OR ").into(),
            (Some(text), _) => toml!(text = text).into(),
            (None, Some(file)) if !lists_licenses => toml!(file = file).into(),
            _ => return None,
        },
        "urls" => {
            let Package { homepage, documentation, repository, .. } = package;
            let urls =
                [("Homepage", homepage), ("Documentation", documentation), ("Source Code", repository)];
            let given = urls.into_iter().filter_map(|(label, url)| Some((label.into(), url.clone()?.into())));
            Table::from_iter(given).into()
        }
        _ => return None,
    })
}

/// `Name <address>`, or a name alone.
fn person(author: &str) -> Table {
    match author.trim_end().strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        Some((name, email)) => {
            Table::from_iter([("name".into(), name.trim().into()), ("email".into(), email.into())])
        }
        None => toml!(name = author),
    }
}
