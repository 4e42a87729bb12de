//! What one cell asks of the cargo backend.

use std::collections::BTreeMap;
use std::path::Path;

use super::binding::Binding;
use super::maturin::{MATURIN, for_wheels, license_globs};
use super::options::Options;
use super::placement::Placement;
use super::product::Product;
use super::rust::Rust;
use crate::backend::planner::Planner;
use crate::backend::tag::Tag;
use crate::backend::{BuildPlan, Gpu, Request, WheelPlan, visual_studio};
use crate::error::{Error, Result};
use crate::fingerprint::key;
use crate::platform::Os;
use crate::project::recipe::Mode;
use crate::project::recipe::cargo::GpuFact;
use crate::python::Implementation;
use crate::stage::{Layout, Rule, Take};
use crate::toolchain::gpu::{Arch, Code, Vendor};
use crate::wheel::Requirement;

pub fn plan(request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
    request.refuse_switches()?;
    check_no_cmake_settings(&request)?;
    // `[tool.scikit-build]` and its variables can shape a crate's wheel too, as with a build tag.
    let mut planner = Planner::new(request)?;
    let request = &planner.request;
    let product = Product::of(request)?;
    let mut wheel = planner.wheel(true, || py_api(request, &product), layout)?;
    // With PyO3's bare `abi3`, the wheel starts at whichever interpreter builds it.
    wheel.tag.takes_any_floor = true;
    let options = options(request, &product, &wheel.tag)?;
    let pyproject = &request.project.pyproject;
    adapt_layout(request, &product, &mut wheel.layout)?;
    if pyproject.has_backend(MATURIN) {
        wheel.names_licenses = true;
        wheel.license_files.get_or_insert_with(|| license_globs(&product.package, &request.project.source));
    }
    planner.request.variables = visual_studio::with_compilers(request, &BTreeMap::new())?;

    let mut build = planner.finish(Some(options));
    build.written.insert(MATURIN.to_owned(), pyproject.tool(MATURIN).into());
    // We stand in for maturin. cargo needs neither CMake nor Ninja, and a build script finds its own.
    let mut packages = std::mem::take(&mut build.requirements).packages;
    let is_maturin = |text: &str| {
        Requirement::parse(text).is_ok_and(|requirement| requirement.unmarked.name.as_ref() == MATURIN)
    };
    packages.retain(|text| !(is_maturin(text) && pyproject.build_system.requires.contains(text)));
    build.requirements.packages = packages;
    Ok((build, wheel))
}

/// What `wheel.py-api` is when the recipe does not say.
fn py_api(request: &Request, product: &Product) -> Result<String> {
    let Some(features) = &product.pyo3 else { return Ok("py3".to_owned()) };
    let interpreter = request.interpreter;
    let floors = features.iter().filter_map(|feature| feature.strip_prefix("abi3-py3")?.parse::<u32>().ok());
    let floor = match floors.min() {
        Some(floor) => floor,
        None if features.contains("abi3") => interpreter.minor,
        None => return Ok(String::new()),
    };
    if floor > interpreter.minor && interpreter.implementation == Implementation::CPython {
        let problem = format!("Python {} is older than the crate's abi3-py3{floor}", interpreter.name());
        let hint = format!("choose others with --python, or write requires-python = \">=3.{floor}\"");
        return Err(Error::input(problem).hint(hint));
    }
    Ok(format!("cp3{floor}"))
}

fn options(request: &Request, product: &Product, tag: &Tag) -> Result<Options> {
    let Request { project, flavour, .. } = request;
    let build = flavour.layer.build.or_default();
    let Product { settings, package, .. } = product;
    let rust = Rust::find(request)?;
    let mode = request.mode();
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
    let written = Vec::from_iter(same_for_all.map(|(name, _)| (name, request.variables.get(name))));
    // A build script may run the programs of the build requirements.
    let requires = (&build.requires, &project.pyproject.build_system.requires);
    let setup = key(&(&rust.setup, written, &variables, requires, &flavour.gpu));
    if let Some(program) = wrapper(request)? {
        variables.insert("RUSTC_WRAPPER".to_owned(), Some(program));
    }
    if tag.forced_abi().is_some() {
        variables.insert(Binding::ABI3_FEATURE.to_owned(), Some("1".to_owned()));
    }
    let is_static_too = product.pyo3.is_none() && package.library("staticlib").is_some();
    Ok(Options {
        build_type: mode.build_type(),
        manifest: package.manifest_path.clone(),
        workspace: package.workspace.clone(),
        features: product.features.clone(),
        crate_types: if is_static_too { "cdylib,staticlib" } else { "cdylib" },
        locked: settings.locked || settings.frozen,
        offline: settings.frozen,
        profile: profile.to_owned(),
        debug_info: mode == Mode::RelWithDebInfo || request.flavour.has_debug_symbols,
        strip: mode == Mode::Release
            && !request.flavour.has_debug_symbols
            && settings.strip.unwrap_or(!project.pyproject.has_backend(MATURIN)),
        binding: product.pyo3.as_ref().map(|_| Binding { stable_abi: tag.stable_abi }),
        placement: placement(request, product, tag)?,
        rust,
        variables,
        setup,
    })
}

/// Refuses CMake's settings: they would do nothing, or give the wheel a tag that the crate does not keep to.
fn check_no_cmake_settings(request: &Request) -> Result<()> {
    let Request { project, flags, flavour, .. } = request;
    let build = flavour.layer.build.or_default();
    let wheel = flavour.layer.wheel.or_default();
    let instead = "choose features with `build.features` or a flavour; build scripts read `build.env`";
    let given = [
        ("-D", !flags.defines.is_empty(), instead),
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

fn wrapper(request: &Request) -> Result<Option<String>> {
    let Some(name) = request.launcher()? else { return Ok(None) };
    // The variable beats the recipe, but not the flag.
    if request.flags.launcher.is_none() && request.variables.contains_key("RUSTC_WRAPPER") {
        return Ok(None);
    }
    let fault = if Path::new(&name).file_stem().is_none_or(|stem| stem != "sccache") {
        "cannot run rustc"
    } else if let Ok(program) = which::which(&name) {
        return Ok(Some(program.display().to_string()));
    } else {
        "is not on PATH"
    };
    Err(Error::input(format!("the compiler launcher `{name}` {fault}"))
        .hint("install and name sccache, or pass --launcher none"))
}

/// The architectures to compile for: each one's name, and the compiler's option for it.
fn architectures(gpu: &Gpu) -> impl Iterator<Item = (String, String)> {
    let count = if gpu.quick && gpu.toolkit.vendor == Vendor::Hip { 1 } else { gpu.archs.len() };
    gpu.archs.iter().take(count).map(|arch| match arch {
        Arch::Nvidia { number, variant, code } => {
            let name = format!("{number}{}", String::from_iter(variant));
            let code = if gpu.quick { Code::Virtual } else { *code };
            let option = format!("--generate-code={}", code.gencode(&name));
            (name, option)
        }
        amd => (amd.to_string(), format!("--offload-arch={amd}")),
    })
}

/// The value of a variable in `build.cargo.variables`.
fn gpu_fact(gpu: &Gpu, fact: GpuFact) -> String {
    let toolkit = &gpu.toolkit;
    let is_hip = toolkit.vendor == Vendor::Hip;
    let (names, mut flags): (Vec<String>, Vec<String>) = architectures(gpu).unzip();
    if gpu.fast_math {
        flags.push(if is_hip { "-ffast-math" } else { "--use_fast_math" }.to_owned());
    }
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

fn placement(request: &Request, product: &Product, tag: &Tag) -> Result<Placement> {
    let suffix = match (product.pyo3.is_some(), tag.stable_abi, request.flavour.platform.os) {
        (true, None, _) => request.interpreter.ext_suffix.as_str(),
        (true, Some(_), Os::Windows) => ".pyd",
        (true, Some(_), _) => ".abi3.so",
        (false, _, Os::Linux) => ".so",
        (false, _, Os::Windows) => ".dll",
        (false, _, Os::Macos) => ".dylib",
    };
    let top = &product.module[0];
    let listed = request.placeholders.paths(request.flavour.layer.wheel.or_default().packages.items())?;
    let mut packages = product.python_source.iter().map(|folder| folder.join(top)).chain(listed);
    let has_package = packages.any(|folder| folder.ends_with(top) && folder.is_dir());
    // A name with no dot stands for a package, and for the module inside it.
    let is_bare = product.module.len() == 1;
    let path = if is_bare { format!("{top}/{top}") } else { product.module.join("/") };
    Ok(Placement {
        library: path + suffix,
        program: product.program.clone(),
        package: (is_bare && !has_package && product.pyo3.is_some()).then(|| top.clone()),
        python_source: product.python_source.clone().unwrap_or(request.project.source.clone()),
        include: for_wheels(&product.settings.include),
        exclude: excluded(request, product),
    })
}

/// The `exclude` patterns, from the project's folder. maturin also tries each on a file's path in the wheel.
fn excluded(request: &Request, product: &Product) -> Vec<String> {
    let patterns = for_wheels(&product.settings.exclude);
    let python_source = product.python_source.as_ref();
    let Some(base) = python_source.and_then(|folder| folder.strip_prefix(&request.project.source).ok())
    else {
        return patterns;
    };
    let base: String = base.iter().map(|part| globset::escape(&part.to_string_lossy()) + "/").collect();
    if base.is_empty() {
        return patterns;
    }
    let in_wheel = patterns.iter().map(|pattern| format!("{base}{}", pattern.trim_start_matches('/')));
    patterns.iter().cloned().chain(in_wheel).collect()
}

/// Adds what the crate says of the wheel's files.
fn adapt_layout(request: &Request, product: &Product, layout: &mut Layout) -> Result<()> {
    let source = &request.project.source;
    let base = product.python_source.as_ref().unwrap_or(source);
    let mut names = product.settings.python_packages.clone();
    if product.python_source.is_some() {
        names.push(product.module[0].clone());
    }
    let packages = BTreeMap::from_iter(names.iter().map(|name| (name.clone(), base.join(name))));
    if layout.packages.is_none() && (request.project.pyproject.has_backend(MATURIN) || !packages.is_empty()) {
        layout.packages = Some(packages);
    }
    layout.sdist.exclude.extend(excluded(request, product));
    let usual = Some(source.join(product.module.join(".") + ".data")).filter(|folder| folder.is_dir());
    if let Some(folder) = product.settings.data.as_ref().map(|path| source.join(path)).or(usual) {
        layout.rules.push(Rule::new(Take::Path(folder), ".data/", "`tool.maturin.data`".to_owned())?);
    }
    Ok(())
}
