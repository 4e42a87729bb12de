//! What one cell asks of the cargo backend.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Gpu;
use super::cell::Inputs;
use super::tag::Tag;
use crate::backend::cargo::{Binding, Options, Placing, Rust};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::python::Implementation;
use crate::recipe::Mode;
use crate::recipe::cargo::{GpuFact, Package};
use crate::recipe::maturin::Settings;
use crate::stage::{Layout, Rule, Take};
use crate::system::files::normalize;
use crate::system::stamp::digest;
use crate::toolchain::gpu::{Arch, Code, Vendor};

/// The crate, as one flavour has it.
struct Crate {
    settings: Settings,
    package: Arc<Package>,
    /// All that are asked for, `default` included.
    features: Vec<String>,
    /// PyO3's features. `None` for a plain library.
    pyo3: Option<BTreeSet<String>>,
    program: Option<String>,
    /// The parts of the module's dotted name.
    module: Vec<String>,
    /// The folder that holds the module's Python package, if it has one.
    python_source: Option<PathBuf>,
}

impl Crate {
    fn of(inputs: &Inputs) -> Result<Self> {
        let Inputs { project, flavour, placeholders, .. } = inputs;
        let build = flavour.layer.build.or_default();
        let (written, settings) = (build.cargo.or_default(), Settings::read(&project.pyproject)?);
        let package = settings.package(&written, &project.source, placeholders)?;
        let program = written.bin.get().map(|text| package.program(placeholders.fill(text)?)).transpose()?;
        let library = program.as_ref().map_or_else(|| package.cdylib(), |name| Ok(name.replace('-', "_")))?;
        let project_name = project.name().filter(|_| !package.names_library()).map(|it| it.replace('-', "_"));

        let lists = [settings.features.clone(), placeholders.fill_all(build.features.items())?].concat();
        let names = lists.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
        let mut features = Vec::from_iter(names.map(str::to_owned));
        for feature in &features {
            package.check_feature(feature).map_err(|error| project.file.point_at(error, feature))?;
        }
        let defaults = written.default_features.get().copied().unwrap_or(!settings.no_default_features);
        let is_implied = |name: &&String| settings.all_features || defaults && *name == "default";
        features.extend(package.features.keys().filter(is_implied).cloned());
        let mut enabled = BTreeMap::new();
        package.enable(features.clone(), &project.source, &mut enabled)?;
        written.check_features(&package, &enabled[&package.name]).map_err(|error| {
            match flavour.is_named {
                true => error.context(format!("cannot build the flavour {}", flavour.name)),
                false => error,
            }
        })?;
        let pyo3 = ["pyo3", "pyo3-ffi"].into_iter().filter_map(|name| enabled.remove(name));
        let pyo3 = pyo3.reduce(|first, second| &first | &second);

        let module = build.module.get().map(|text| placeholders.fill(text)).transpose()?;
        if program.is_some() && (pyo3.is_some() || module.is_some()) {
            let error = Error::input("a crate that is shipped as a program cannot use PyO3 or be a module");
            return Err(project.file.point_at(error.hint("keep `build.cargo.bin` or the module"), "bin:"));
        }
        if pyo3.is_none() && module.is_none() && program.is_none() && project.pyproject.is_maturin() {
            return Err(Error::input(format!("the crate {} does not use PyO3", package.name)).hint(
                "switch on the feature that brings it in, or place a plain cdylib with `build.module`",
            ));
        }
        let name = module.or(settings.module_name.clone()).or(project_name).unwrap_or(library);
        let module = Vec::from_iter(name.split('.').map(str::to_owned));
        if module
            .iter()
            .any(|part| part.is_empty() || part.contains(|c: char| !c.is_alphanumeric() && c != '_'))
        {
            let error = Error::input(format!("a module cannot be called {name:?}"));
            return Err(project.file.point_at(error.hint("write a dotted name, as in demo._native"), &name));
        }
        let python_source = python_source(inputs, &settings, &module)?;
        Ok(Self { settings, package, features, pyo3, program, module, python_source })
    }
}

fn python_source(inputs: &Inputs, settings: &Settings, module: &[String]) -> Result<Option<PathBuf>> {
    let project = inputs.project;
    if let Some(folder) = settings.python_source.as_ref().map(|path| normalize(&project.source.join(path))) {
        return match folder.is_dir() {
            true => Ok(Some(folder)),
            false => {
                Err(Error::input(format!("`tool.maturin.python-source`, {}, is no folder", folder.display()))
                    .hint("it starts at the folder of pyproject.toml"))
            }
        };
    }
    let holds_package = |folder: &PathBuf| {
        let mut packages = (1..=module.len()).map(|depth| folder.join(module[..depth].join("/")));
        packages
            .any(|package| ["__init__.py", "__init__.pyi"].iter().any(|name| package.join(name).is_file()))
    };
    let usual = ["", "src"].into_iter().chain((!project.pyproject.is_maturin()).then_some("python"));
    Ok(usual.map(|base| normalize(&project.source.join(base))).find(holds_package))
}

/// What `wheel.py-api` is when the recipe does not say.
pub fn py_api(inputs: &Inputs) -> Result<String> {
    let Some(features) = Crate::of(inputs)?.pyo3 else { return Ok("py3".to_owned()) };
    let interpreter = inputs.interpreter;
    let floors = features.iter().filter_map(|feature| feature.strip_prefix("abi3-py3")?.parse::<u32>().ok());
    match floors.min().or(features.contains("abi3").then_some(interpreter.minor)) {
        Some(floor) if floor > interpreter.minor && interpreter.implementation == Implementation::CPython => {
            Err(Error::input(format!(
                "Python {} is older than the crate's abi3-py3{floor}",
                interpreter.name()
            ))
            .hint(format!("choose others with --python, or write requires-python = \">=3.{floor}\"")))
        }
        floor => Ok(floor.map_or(String::new(), |floor| format!("cp3{floor}"))),
    }
}

pub fn options(inputs: &Inputs, tag: &Tag) -> Result<Options> {
    let Inputs { project, selection, flavour, .. } = inputs;
    check_no_cmake_settings(inputs)?;
    let (build, this) = (flavour.layer.build.or_default(), Crate::of(inputs)?);
    let (settings, package) = (&this.settings, &this.package);
    let rust = Rust::find(&project.source, &flavour.platform, flavour.cross.as_ref(), &inputs.variables)?;
    let mode = selection.mode.or(build.mode.get().copied());
    let profile = match (mode, settings.profile.as_deref()) {
        (Some(Mode::Debug), _) => "dev",
        (Some(_), Some("dev")) | (_, None) => "release",
        (_, Some(profile)) => profile,
    };
    let mode = mode.unwrap_or(if profile == "dev" { Mode::Debug } else { Mode::Release });

    let gpu = |fact| flavour.gpu.as_ref().map(|gpu| gpu_fact(gpu, fact));
    let facts = build.cargo.or_default().variables;
    let mut variables =
        BTreeMap::from_iter(facts.entries().map(|(name, fact)| (name.to_owned(), gpu(*fact))));
    let same_for_all = build.env.entries().filter(|(_, text)| !text.to_string().contains("${python"));
    let written = Vec::from_iter(same_for_all.map(|(name, _)| (name, inputs.variables.get(name))));
    // A build script may run the programs of the build requirements.
    let requires = (&build.requires, &project.pyproject.build_system.requires);
    let setup = digest(format!("{} {written:?} {variables:?} {requires:?} {:?}", rust.setup, flavour.gpu));
    variables.extend(wrapper(inputs)?.map(|program| ("RUSTC_WRAPPER".to_owned(), Some(program))));
    Ok(Options {
        build_type: mode.build_type().to_owned(),
        manifest: package.manifest_path.clone(),
        workspace: package.workspace.clone(),
        features: this.features.clone(),
        crate_types: if this.pyo3.is_none() && package.library("staticlib").is_some() {
            "cdylib,staticlib"
        } else {
            "cdylib"
        }
        .to_owned(),
        locked: settings.locked || settings.frozen,
        offline: settings.frozen,
        profile: profile.to_owned(),
        debug_info: mode == Mode::RelWithDebInfo,
        strip: mode == Mode::Release && settings.strip.unwrap_or(!project.pyproject.is_maturin()),
        retries: build.retries.or_default(),
        binding: this.pyo3.as_ref().map(|_| Binding { stable_abi: tag.stable_abi }),
        placing: placing(inputs, &this, tag)?,
        rust,
        variables,
        setup,
    })
}

/// They would do nothing, or promise what the crate does not keep.
fn check_no_cmake_settings(inputs: &Inputs) -> Result<()> {
    let Inputs { project, selection, flavour, .. } = inputs;
    let (build, wheel) = (flavour.layer.build.or_default(), flavour.layer.wheel.or_default());
    let instead = "choose features with `build.features` or a flavour; build scripts read `build.env`";
    let given = [
        ("-D", !selection.defines.is_empty(), instead),
        ("build.define", build.define.entries().next().is_some(), instead),
        ("build.forward-env", !build.forward_env.items().is_empty(), "build scripts see every variable"),
        ("build.toolchain-file", build.toolchain_file.get().is_some(), "set CC, or use .cargo/config.toml"),
        ("gpu.quick", flavour.gpu.as_ref().is_some_and(|gpu| !gpu.quick_defines.is_empty()), instead),
        ("wheel.py-api", wheel.py_api.get().is_some(), "switch on a feature such as pyo3/abi3-py39"),
        ("wheel.install-dir", wheel.install_dir.get().is_some(), "place the module with `build.module`"),
    ];
    let Some((key, _, cure)) = given.into_iter().find(|(_, is_given, _)| *is_given) else { return Ok(()) };
    let error = Error::input(format!("`{key}` has no meaning for the cargo backend")).hint(cure);
    Err(project.file.point_at(error, &format!("{}:", key.rsplit('.').next().unwrap_or(key))))
}

fn wrapper(inputs: &Inputs) -> Result<Option<String>> {
    let written = inputs.flavour.layer.build.or_default().launcher;
    let written = written.get().map(|text| inputs.placeholders.fill(text)).transpose()?;
    let written = written.filter(|_| !inputs.variables.contains_key("RUSTC_WRAPPER"));
    let chosen = inputs.selection.launcher.clone().or(written);
    let Some(name) = chosen.filter(|name| !matches!(name.as_str(), "" | "none")) else { return Ok(None) };
    let fault = match which::which(&name) {
        _ if Path::new(&name).file_stem().is_none_or(|stem| stem != "sccache") => "cannot run rustc",
        Ok(program) => return Ok(Some(program.display().to_string())),
        Err(_) => "is not on PATH",
    };
    Err(Error::input(format!("the compiler launcher `{name}` {fault}"))
        .hint("install and name sccache, or pass --launcher none"))
}

fn gpu_fact(Gpu { toolkit, archs, quick, fast_math, .. }: &Gpu, fact: GpuFact) -> String {
    let is_hip = toolkit.vendor == Vendor::Hip;
    let spelled = archs.iter().take(if *quick && is_hip { 1 } else { archs.len() }).map(|arch| match arch {
        Arch::Nvidia { number, variant, code } => {
            let name = format!("{number}{}", String::from_iter(variant));
            let code = match if *quick { Code::Virtual } else { *code } {
                Code::Real => format!("sm_{name}"),
                Code::Virtual => format!("compute_{name}"),
                Code::Both => format!("[compute_{name},sm_{name}]"),
            };
            (format!("--generate-code=arch=compute_{name},code={code}"), name)
        }
        amd => (format!("--offload-arch={amd}"), amd.to_string()),
    });
    let (mut flags, names): (Vec<String>, Vec<String>) = spelled.unzip();
    flags.extend(fast_math.then(|| if is_hip { "-ffast-math" } else { "--use_fast_math" }.to_owned()));
    match fact {
        GpuFact::Root => toolkit.root.display().to_string(),
        GpuFact::Compiler if is_hip => toolkit.root.join("bin/hipcc").display().to_string(),
        GpuFact::Compiler => toolkit.compiler.display().to_string(),
        GpuFact::Version => format!("{}.{}", toolkit.version.0, toolkit.version.1),
        GpuFact::Archs => names.join(","),
        GpuFact::Flags => flags.join(" "),
        GpuFact::Libraries => {
            std::env::join_paths(&toolkit.library_folders).unwrap_or_default().to_string_lossy().into_owned()
        }
    }
}

fn placing(inputs: &Inputs, this: &Crate, tag: &Tag) -> Result<Placing> {
    let suffix = match (this.pyo3.is_some(), tag.stable_abi, inputs.flavour.platform.os) {
        (true, None, _) => inputs.interpreter.ext_suffix.as_str(),
        (true, Some(_), Os::Windows) => ".pyd",
        (true, Some(_), _) => ".abi3.so",
        (false, _, Os::Linux) => ".so",
        (false, _, Os::Windows) => ".dll",
        (false, _, Os::Macos) => ".dylib",
    };
    let top = &this.module[0];
    let listed = inputs.placeholders.paths(inputs.flavour.layer.wheel.or_default().packages.items())?;
    let mut packages = this.python_source.iter().map(|folder| folder.join(top)).chain(listed);
    let has_package = packages.any(|folder| folder.ends_with(top) && folder.is_dir());
    // A name with no dot stands for a package, and for the module inside it.
    let is_bare = this.module.len() == 1;
    let path = if is_bare { format!("{top}/{top}") } else { this.module.join("/") };
    Ok(Placing {
        library: path + suffix,
        program: this.program.clone(),
        package: (is_bare && !has_package && this.pyo3.is_some()).then(|| top.clone()),
        python_source: this.python_source.clone().unwrap_or(inputs.project.source.clone()),
        include: this.settings.include.for_wheels(),
        exclude: excluded(inputs, this),
    })
}

/// As paths from the project's folder. maturin also tries a pattern on a file's path in the wheel.
fn excluded(inputs: &Inputs, this: &Crate) -> Vec<String> {
    let patterns = this.settings.exclude.for_wheels();
    let base =
        this.python_source.iter().filter_map(|folder| folder.strip_prefix(&inputs.project.source).ok());
    let base: String = base.flatten().map(|part| globset::escape(&part.to_string_lossy()) + "/").collect();
    let in_wheel = patterns.iter().map(|pattern| format!("{base}{}", pattern.trim_start_matches('/')));
    patterns.iter().cloned().chain(in_wheel.filter(|_| !base.is_empty())).collect()
}

/// Adds what the crate says of the wheel's files.
pub fn adapt_layout(inputs: &Inputs, layout: &mut Layout) -> Result<()> {
    let (this, source) = (Crate::of(inputs)?, &inputs.project.source);
    let base = this.python_source.as_ref().unwrap_or(source);
    let own = this.module.iter().take(1).filter(|_| this.python_source.is_some());
    let packages = own.chain(&this.settings.python_packages).map(|name| (name.clone(), base.join(name)));
    let packages = BTreeMap::from_iter(packages);
    if layout.packages.is_none() && (inputs.project.pyproject.is_maturin() || !packages.is_empty()) {
        layout.packages = Some(packages);
    }
    layout.sdist.exclude.extend(excluded(inputs, &this));
    let usual = Some(source.join(this.module.join(".") + ".data")).filter(|folder| folder.is_dir());
    if let Some(folder) = this.settings.data.as_ref().map(|path| source.join(path)).or(usual) {
        layout.rules.push(Rule::new(Take::Path(folder), ".data/", "`tool.maturin.data`".to_owned())?);
    }
    Ok(())
}
