//! Which crate a flavour builds, with which features, and what it becomes in the wheel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::maturin::{MATURIN, MaturinTable};
use super::package::Package;
use crate::backend::Request;
use crate::error::{Error, Result};
use crate::system::files::normalize;

/// The crate that one flavour builds, with its features and its name in the wheel.
pub struct Product {
    pub settings: MaturinTable,
    pub package: Arc<Package>,
    /// The features that are asked for, `default` included.
    pub features: Vec<String>,
    /// PyO3's features. `None` for a plain library.
    pub pyo3: Option<BTreeSet<String>>,
    pub program: Option<String>,
    /// The parts of the module's dotted name.
    pub module: Vec<String>,
    /// The folder that holds the module's Python package, if it has one.
    pub python_source: Option<PathBuf>,
}

impl Product {
    pub fn of(request: &Request) -> Result<Self> {
        let Request { project, flavour, placeholders, .. } = request;
        let build = flavour.layer.build.or_default();
        let written = build.cargo.or_default();
        let settings = MaturinTable::read(&project.pyproject)?;
        let package = settings.package(&written, &project.source, placeholders)?;
        let program = request.fill(written.bin.get())?.map(|name| package.program(name)).transpose()?;
        let library = match &program {
            Some(name) => name.replace('-', "_"),
            None => package.cdylib()?,
        };
        let project_name = match project.name() {
            Some(name) if !package.names_library() => Some(name.replace('-', "_")),
            _ => None,
        };

        let features = asked_features(request, &settings, &package)?;
        let mut enabled = BTreeMap::new();
        package.enable(features.clone(), &project.source, &mut enabled)?;
        if let Err(error) = package.check_features(&written, &enabled[&package.name]) {
            let context = format!("cannot build the flavour {}", flavour.name);
            return Err(if flavour.is_named { error.context(context) } else { error });
        }
        let pyo3 = ["pyo3", "pyo3-ffi"].into_iter().filter_map(|name| enabled.remove(name));
        let pyo3 = pyo3.reduce(|first, second| &first | &second);

        let module = request.fill(build.module.get())?;
        if program.is_some() && (pyo3.is_some() || module.is_some()) {
            let error = Error::input("a crate that is shipped as a program cannot use PyO3 or be a module");
            return Err(project.file.point_at(error.hint("keep `build.cargo.bin` or the module"), "bin:"));
        }
        if pyo3.is_none() && module.is_none() && program.is_none() && project.pyproject.has_backend(MATURIN) {
            return Err(Error::input(format!("the crate {} does not use PyO3", package.name)).hint(
                "switch on the feature that brings it in, or place a plain cdylib with `build.module`",
            ));
        }
        let name = module.or(settings.module_name.clone()).or(project_name).unwrap_or(library);
        let module = Vec::from_iter(name.split('.').map(str::to_owned));
        let is_bad =
            |part: &str| part.is_empty() || part.contains(|c: char| !c.is_alphanumeric() && c != '_');
        if name.split('.').any(is_bad) {
            let error = Error::input(format!("a module cannot be called {name:?}"));
            return Err(project.file.point_at(error.hint("write a dotted name, as in demo._native"), &name));
        }
        let python_source = python_source(request, &settings, &module)?;
        Ok(Self { settings, package, features, pyo3, program, module, python_source })
    }
}

/// The features that maturin's table and the recipe ask for, with `default` unless they leave that out.
fn asked_features(request: &Request, settings: &MaturinTable, package: &Package) -> Result<Vec<String>> {
    let build = request.flavour.layer.build.or_default();
    let lists = [settings.features.clone(), request.placeholders.fill_all(build.features.items())?].concat();
    let names = lists.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
    let mut features = Vec::from_iter(names.map(str::to_owned));
    for feature in &features {
        package.check_feature(feature).map_err(|error| request.project.file.point_at(error, feature))?;
    }
    let written = build.cargo.or_default();
    let wants_default = written.default_features.get().copied().unwrap_or(!settings.no_default_features);
    let is_implied = |name: &&String| settings.all_features || (wants_default && *name == "default");
    features.extend(package.features.keys().filter(is_implied).cloned());
    Ok(features)
}

fn python_source(request: &Request, settings: &MaturinTable, module: &[String]) -> Result<Option<PathBuf>> {
    let project = request.project;
    if let Some(folder) = settings.python_source.as_ref().map(|path| normalize(&project.source.join(path))) {
        if !folder.is_dir() {
            let problem = format!("`tool.maturin.python-source`, {}, is no folder", folder.display());
            return Err(Error::input(problem).hint("it starts at the folder of pyproject.toml"));
        }
        return Ok(Some(folder));
    }
    let holds_package = |folder: &PathBuf| {
        let mut packages = (1..=module.len()).map(|depth| folder.join(module[..depth].join("/")));
        packages
            .any(|package| ["__init__.py", "__init__.pyi"].iter().any(|name| package.join(name).is_file()))
    };
    let usual: &[&str] =
        if project.pyproject.has_backend(MATURIN) { &["", "src"] } else { &["", "src", "python"] };
    Ok(usual.iter().map(|base| normalize(&project.source.join(base))).find(holds_package))
}
