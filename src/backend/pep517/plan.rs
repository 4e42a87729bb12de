//! Resolves what one cell asks of the project's own backend.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::systems;
use crate::backend::Request;
use crate::backend::interface::{BuildPlan, WheelPlan};
use crate::backend::requirements::{Requirements, build_system};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::project::recipe::{Mode, Shortfall};
use crate::python::BuildSystem;
use crate::stage::Layout;
use crate::system::files::slashed;
use crate::system::limits::TEXT_FILE;
use crate::system::variables::Variables;
use crate::wheel::{Metadata, Requirement};

/// One cell's settings.
#[derive(Serialize)]
pub struct Options {
    pub system: BuildSystem,
    /// Each key's values, in order.
    pub config_settings: BTreeMap<String, Vec<String>>,
    /// The user's compiler launcher.
    pub launcher: Option<PathBuf>,
    /// The ways in which the wheel may fall short of the source.
    pub accepted: Vec<Shortfall>,
    /// Whether the wheel may turn out to do for later interpreters too, which should then not have begun.
    pub may_cover_others: bool,
    /// The folder that objects name as their source. A trial of the sdist names the project's, and so shares its objects.
    pub named_source: PathBuf,
    /// The minor version whose limited API `--abi3` turns on.
    pub forced_abi: Option<u32>,
}

pub fn plan(mut request: Request, mut layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
    refuse_unusable(&request)?;
    request.variables = systems::variables(&request)?;
    let project = request.project;
    let system = build_system(project);
    let recipes = request.placeholders.fill_all(request.flavour.layer.build.or_default().requires.items())?;
    let mut packages = [system.requirements(), recipes].concat();
    let names = packages.iter().map(|text| Ok(Requirement::parse(text)?.unmarked.name.to_string()));
    let declared: Vec<String> = names.collect::<Result<_>>()?;
    packages.extend(undeclared_tools(project, &request.variables).filter(|tool| !declared.contains(tool)));

    let warning = offer_to_cmake(&mut request)?;
    let config_settings = config_settings(&request)?;
    let launcher = request.launcher_path()?;
    // The backend has chosen the packages.
    layout.packages.get_or_insert_default();
    let tag = request.with_abi3(request.tag(false, || Ok(String::new()))?)?;
    let forced_abi = tag.forced_abi();
    let wheel = WheelPlan {
        tag,
        purelib: false,
        build_tag: None,
        layout,
        license_files: None,
        names_licenses: false,
        minimum_version: None,
    };
    let requirements = Requirements { packages, ..Requirements::default() };
    let may_cover_others = may_cover_others(project, &config_settings);
    let accepted = request.flavour.layer.build.or_default().accept.or_default();
    let named_source = request.project.checkout().clone();
    let options =
        Options { system, config_settings, launcher, accepted, may_cover_others, named_source, forced_abi };
    let mut build = BuildPlan::new(Some(options), toml::Table::new(), requirements, request.variables);
    build.makes_wheel = true;
    build.warnings.extend(warning);
    Ok((build, wheel))
}

/// A wrong answer costs only time.
fn may_cover_others(project: &Project, settings: &BTreeMap<String, Vec<String>>) -> bool {
    let signs = regex::regex!(r"(?i)limited.api|abi3|py.api|get_tag|python.tag");
    let files = ["setup.py", "setup.cfg", "pyproject.toml", "meson.build", "Cargo.toml"];
    let texts = files.iter().flat_map(|name| TEXT_FILE.read_lossy(&project.source.join(name)));
    texts.chain([format!("{settings:?}")]).any(|text| signs.is_match(&text))
}

/// An sdist says which interpreters it allows, so no backend need be asked.
pub fn complete_project(project: &mut Project) -> Result<()> {
    let text = TEXT_FILE.read_lossy(&project.source.join("PKG-INFO"))?.replace("\r\n", "\n");
    if project.file.recipe.project.get().is_none()
        && let Ok(metadata) = Metadata::parse(&text)
    {
        let table = project.table.get_or_insert_with(|| {
            toml::Table::from_iter([
                ("name".into(), metadata.name().into()),
                ("dynamic".into(), vec!["version"].into()),
            ])
        });
        table.entry("requires-python").or_insert(metadata.requires_python().unwrap_or_default().into());
    }
    Ok(())
}

fn refuse_unusable(request: &Request) -> Result<()> {
    let Request { project, flavour, .. } = request;
    request.refuse_switches()?;
    if flavour.cross.is_some() && flavour.emulation.is_none() {
        return Err(Error::input(format!(
            "the project's own backend cannot build for {}",
            flavour.platform.name()
        ))
        .detail("it builds for the interpreter that runs it")
        .hint("run whlfactory on that platform; --backend cmake, cargo and sources can cross-build"));
    }
    let has_setup =
        ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| project.source.join(name).exists());
    if !has_setup && !project.prepares() {
        return Err(Error::input(format!(
            "there is no pyproject.toml or setup.py in {}",
            project.source.display()
        ))
        .hint("name the project's folder; for plain sources, `whlfactory init` writes a recipe"));
    }
    let build = flavour.layer.build.or_default();
    let wheel = flavour.layer.wheel.or_default();
    let by_backend = "ask the backend with -C or `build.config-settings`, or set CFLAGS in `build.env`; \
        or, for a CMake project, pass --backend cmake";
    let unusable = [
        (request.mode().is_some_and(|mode| mode != Mode::Release), "mode", by_backend),
        (build.forward_env.get().is_some(), "forward-env", "the backend sees every variable; remove the key"),
        (wheel.install_dir.get().is_some(), "install-dir", by_backend),
        (
            project.file.recipe.project.get().is_some(),
            "project",
            "use `wheel.name`, `wheel.label` and `wheel.requires`",
        ),
    ];
    match unusable.into_iter().find(|(is_set, ..)| *is_set) {
        Some((_, key, cure)) => {
            let error =
                Error::input(format!("`{key}` cannot apply when the project's own backend makes the wheel"));
            Err(project.file.point_at(error.hint(cure), &format!("{key}:")))
        }
        None => Ok(()),
    }
}

/// The tools that setup.py runs and this machine lacks. Without Ninja, torch would compile one file at a time.
fn undeclared_tools(project: &Project, variables: &Variables) -> impl Iterator<Item = String> {
    let script = TEXT_FILE.read_lossy(&project.source.join("setup.py")).unwrap_or_default().to_lowercase();
    let signs = [("cmake", ["\"cmake\"", "'cmake'"]), ("ninja", ["cpp_extension", "-gninja"])];
    let is_lacking = move |(tool, signs): &(&str, [&str; 2])| {
        let is_usable = |program: &PathBuf| !crate::system::variables::is_shim(program);
        signs.iter().any(|sign| script.contains(sign))
            && !variables.programs(tool).first().is_some_and(is_usable)
    };
    signs.into_iter().filter(is_lacking).map(|(tool, _)| tool.to_owned())
}

/// Puts the defines where a backend that runs CMake looks for them. Returns a warning if none will.
fn offer_to_cmake(request: &mut Request) -> Result<Option<Error>> {
    let mut defines = Vec::new();
    for (key, text) in request.recipe_defines() {
        defines.push(format!("{key}={}", request.placeholders.fill(&text)?));
    }
    let Request { project, flags, flavour, placeholders, variables, .. } = request;
    if let Some(text) = flavour.layer.build.or_default().toolchain_file.get() {
        variables.extend([("CMAKE_TOOLCHAIN_FILE", slashed(placeholders.path(text)?))]);
    }
    defines.extend(flags.defines.iter().cloned());
    if defines.is_empty() {
        return Ok(None);
    }
    // Many projects split the variable at spaces, so only a word that needs quotes gets them.
    let word = |define: &String| match format!("-D{define}") {
        word if word.contains([' ', '\'', '"', '\\']) => {
            shlex::try_quote(&word).unwrap_or_default().into_owned()
        }
        word => word,
    };
    let words = Vec::from_iter(variables.text("CMAKE_ARGS").into_iter().chain(defines.iter().map(word)));
    variables.extend([("CMAKE_ARGS", words.join(" "))]);
    let script = TEXT_FILE.read_lossy(&project.source.join("setup.py"))?;
    let is_read = script.contains("CMAKE_ARGS")
        || project.pyproject.build_system.requires.iter().any(|text| text.contains("scikit"));
    if is_read {
        return Ok(None);
    }
    let problem = "the defines go to the backend in CMAKE_ARGS, which this project does not seem to read";
    Ok(Some(Error::input(problem).hint("use -C, or a variable in `build.env` that it does read")))
}

/// A key that is given with -C replaces the recipe's. As with pip, a repeated key gives a list.
fn config_settings(request: &Request) -> Result<BTreeMap<String, Vec<String>>> {
    let mut given: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for text in &request.flags.config_settings {
        let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
            Error::input(format!("-C {text} has no key and value")).hint("write it as -C KEY=VALUE")
        })?;
        given.entry(key.to_owned()).or_default().push(value.to_owned());
    }
    for (key, values) in request.flavour.layer.build.or_default().config_settings.entries() {
        given.entry(key.to_owned()).or_insert(request.placeholders.fill_all(&values.0)?);
    }
    Ok(given)
}
