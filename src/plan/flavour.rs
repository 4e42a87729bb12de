//! Chooses the flavours, and finds each one's toolkit.

use super::left_out::LeftOut;
use super::selection::Selection;
use super::{cibuildwheel, interpreters};
use crate::backend::{self, Flavour, Gpu};
use crate::emulation::{Compilers, Emulation, Zig};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::manylinux::{Manylinux, glibc_named};
use crate::platform::{Os, Platform};
use crate::project::Project;
use crate::project::recipe::{self, GpuToolkit, Layer, Placeholders};
use crate::system::limits::VARIABLES;
use crate::system::process::check_interrupt;
use crate::system::variables::Variables;
use crate::system::work_folder;
use crate::toolchain::Cross;
use crate::toolchain::gpu::{Arch, Toolkit, Vendor};
use crate::tree::Tree;

/// The name of the one flavour of a recipe that has none.
pub const UNNAMED: &str = "default";
/// The N of the glibc 2.N that a `manylinux_` platform implies.
const USUAL_GLIBC: u32 = 28;
const NO_GPU: &str = "pass --cpu-only, or list the flavour's own `platforms`";

pub fn choose(
    project: &Project,
    selection: &Selection,
    platform: &Platform,
    left_out: &mut Vec<LeftOut>,
    observer: &dyn Observer,
) -> Result<Vec<Flavour>> {
    let mut flavours = Vec::new();
    let cross = platform.is_foreign().then(|| Cross::find(platform, &selection.variables));
    for (name, written) in selected(project, selection, Some(platform))? {
        let mut flavour = without_tools(project, selection, &name, &written, platform)?;
        let found = find_gpu(project, selection, &name, &written, platform);
        check_interrupt()?;
        let gpu = match found {
            Ok(None) => None,
            Ok(Some(toolkit)) => Some(gpu(project, selection, &written.gpu.or_default(), toolkit)?),
            Err(error) if platform.is_foreign() && selection.is_optional(platform) => {
                left_out.push(LeftOut { flavour: Some(name), ..LeftOut::new(platform, error) });
                continue;
            }
            Err(error) if written.optional.or_default() && !selection.flavours.contains(&name) => {
                let skipping = Error::input(format!("skipping the optional flavour {name}"));
                observer.warn(&skipping.detail(error.message));
                continue;
            }
            Err(error) => return Err(error.context(format!("cannot build the flavour {name}"))),
        };
        let toolkit = gpu.as_ref().map(|gpu| gpu.toolkit.label());
        let label = label(flavour.is_named.then_some(&name), &flavour.layer, &flavour.placeholders, toolkit)?;
        flavour.gpu = gpu;
        flavour.cross.clone_from(&cross);
        // An installer's wheel is for this machine alone, and has the project's own name and version.
        if selection.hook.is_none() {
            flavour.label = label;
            flavour.has_debug_symbols = wants_debug_symbols(&flavour, selection)?;
            name_wheels(&mut flavour, observer)?;
        }
        if selection.hook.is_none() || platform.is_foreign() {
            choose_compilers(&mut flavour, project, selection, observer)?;
        }
        flavours.push(flavour);
    }
    if flavours.is_empty() {
        return Err(Error::input("no flavour can be built on this machine")
            .hint("`whlfactory doctor` shows what is missing"));
    }
    Ok(flavours)
}

/// A flavour with its settings and its tree, and as yet no toolkit, compilers or names for its wheels.
pub fn without_tools(
    project: &Project,
    selection: &Selection,
    name: &str,
    written: &recipe::Flavour,
    platform: &Platform,
) -> Result<Flavour> {
    let layer = project.file.recipe.layer_for(written, platform.os);
    let build = layer.build.or_default();
    VARIABLES.check("`build.env`", build.env.entries().count())?;
    VARIABLES.check("`build.forward-env`", build.forward_env.items().len())?;
    let id =
        if *platform == Platform::host() { name.to_owned() } else { format!("{name}.{}", platform.name()) };
    let tree = tree(project, selection, &layer, &id)?;
    let placeholders = project.placeholders.with("flavour", name).with("build", tree.build());
    Ok(Flavour {
        name: name.to_owned(),
        id,
        is_named: project.file.recipe.flavour_count() > 0,
        tree,
        platform: platform.clone(),
        cross: None,
        manylinux: None,
        emulation: None,
        gpu: None,
        has_debug_symbols: false,
        label: None,
        wheel_name: None,
        library_wheel: None,
        layer,
        placeholders,
    })
}

/// Drops the platforms that none of the chosen flavours is for.
pub fn keep_those_with_flavours(
    platforms: &mut Vec<Platform>,
    project: &Project,
    selection: &Selection,
) -> Result<()> {
    let flavours = selected(project, selection, None)?;
    platforms.retain(|platform| flavours.iter().any(|(_, flavour)| flavour.is_for(platform)));
    if platforms.is_empty() {
        return Err(
            Error::input("no chosen flavour is for these platforms").hint("check the flavours' `platforms`")
        );
    }
    Ok(())
}

/// The tree in the folder `name` of the build root. It is refused if whlfactory has not made that folder.
fn tree(project: &Project, selection: &Selection, layer: &Layer, name: &str) -> Result<Tree> {
    let backend = backend::for_layer(project, layer);
    let root = project.build_root.join(name);
    let work =
        if backend.works_apart() { work_folder::place(&root, &selection.cache_dir)? } else { root.clone() };
    let tree = Tree { root, work, tool: backend.tool(), beside: None };
    tree.check_ours()?;
    Ok(tree)
}

fn wants_debug_symbols(flavour: &Flavour, selection: &Selection) -> Result<bool> {
    let is_wanted =
        selection.flags.debug_symbols || flavour.layer.build.or_default().debug_symbols.or_default();
    let platform = &flavour.platform;
    let is_possible =
        platform.os == Os::Linux || platform.os == Os::Windows && Platform::host().os == Os::Windows;
    if is_wanted && !is_possible {
        return Err(Error::input(format!("debug symbols cannot be kept for {} here", platform.name()))
            .hint("they are for Linux, and for Visual Studio: in a recipe, put the key under `os`"));
    }
    Ok(is_wanted)
}

/// Applies `wheel.name` and `wheel.library-wheel`.
fn name_wheels(flavour: &mut Flavour, observer: &dyn Observer) -> Result<()> {
    let written = flavour.layer.wheel.or_default();
    if let Some(name) = written.name.get() {
        flavour.wheel_name = Some(flavour.placeholders.fill(name)?);
    }
    let Some(name) = written.library_wheel.get() else { return Ok(()) };
    let name = flavour.placeholders.fill(name)?;
    if flavour.platform.os == Os::Macos {
        let warning =
            Error::input("`wheel.library-wheel` has no effect on macOS, where each wheel stays whole");
        observer.warn(&warning.hint("move it under `os: {linux: ...}` and `os: {windows: ...}`"));
    } else {
        flavour.library_wheel = Some(name);
    }
    Ok(())
}

/// Gives a Linux flavour the compilers for an old C library if the user has asked for one, and an emulator if it needs one.
fn choose_compilers(
    flavour: &mut Flavour,
    project: &Project,
    selection: &Selection,
    observer: &dyn Observer,
) -> Result<()> {
    let platform = &flavour.platform;
    if platform.os != Os::Linux {
        return Ok(());
    }
    let cache_dir = &selection.cache_dir;
    // For musl this only checks cibuildwheel's image.
    let named = glibc(project, selection, &flavour.layer, platform, observer)?;
    let glibc = if platform.is_musl() { None } else { named };
    if !platform.is_emulated() {
        let toolkit = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit);
        flavour.manylinux =
            glibc.map(|glibc| Manylinux::new(glibc, platform, toolkit, cache_dir)).transpose()?;
        return Ok(());
    }
    flavour.manylinux = glibc.and_then(|glibc| Manylinux::pinned(glibc, platform, cache_dir));
    let compilers = if let Some(gcc) = &flavour.manylinux {
        Compilers::Pinned(gcc.program_prefix())
    } else if glibc.is_some() || platform.is_musl() {
        Compilers::Zig(Zig::new(platform, glibc.unwrap_or_default(), cache_dir))
    } else {
        Compilers::Installed(Cross::find(platform, &selection.variables))
    };
    let emulation = Emulation::new(platform, compilers, cache_dir);
    flavour.cross = Some(emulation.cross());
    flavour.emulation = Some(emulation);
    Ok(())
}

/// The N of the glibc 2.N to build for: the flag's, the recipe's, or that of cibuildwheel's image.
fn glibc(
    project: &Project,
    selection: &Selection,
    layer: &Layer,
    platform: &Platform,
    observer: &dyn Observer,
) -> Result<Option<u32>> {
    if let Some(flag) = &selection.manylinux {
        return glibc_named(flag);
    }
    if let Some(text) = layer.build.or_default().manylinux.get() {
        let name = project.placeholders.fill(text)?;
        return glibc_named(&name).map_err(|error| project.file.point_at(error, "manylinux:"));
    }
    let usual = platform.libc.map(|_| USUAL_GLIBC);
    let Some(config) = &project.cibuildwheel else { return Ok(usual) };
    let requests = interpreters::requested(project, selection, platform)?;
    cibuildwheel::glibc(config, &requests, platform, observer)
}

/// The flavours that the flags choose, by name. With a `platform`, only those that are for it.
pub fn selected(
    project: &Project,
    selection: &Selection,
    platform: Option<&Platform>,
) -> Result<Vec<(String, recipe::Flavour)>> {
    let mut named = project.file.recipe.named_flavours();
    let is_plain = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    if let Some((name, _)) = named.iter().find(|(name, _)| !is_plain(name)) {
        let error = Error::input(format!("a flavour cannot be called {name:?}"))
            .hint("use ASCII letters and digits, joined by `-`, `_` or `.`");
        return Err(project.file.point_at(error, name));
    }
    if named.is_empty() {
        named.push((UNNAMED.to_owned(), recipe::Flavour::default()));
    }
    let all = named.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let is_for_platform =
        |flavour: &recipe::Flavour| platform.is_none_or(|platform| flavour.is_for(platform));
    // Among several platforms, a flavour need not be for each.
    if !selection.has_several_platforms() {
        named.retain(|(_, flavour)| is_for_platform(flavour));
    }
    if let Some(unknown) =
        selection.flavours.iter().find(|wanted| named.iter().all(|(name, _)| name != *wanted))
    {
        let place = platform.map_or(String::new(), |platform| format!(" for {}", platform.name()));
        return Err(Error::input(format!("the recipe has no flavour `{unknown}`{place}"))
            .hint(format!("its flavours are: {all}")));
    }
    named.retain(|(_, flavour)| is_for_platform(flavour));
    if !selection.flavours.is_empty() {
        named.retain(|(name, _)| selection.flavours.contains(name));
        named.sort_by_key(|(name, _)| selection.flavours.iter().position(|wanted| wanted == name));
    }
    if selection.cpu_only {
        named.retain(|(_, flavour)| flavour.gpu.get().is_none());
        if named.is_empty() {
            return Err(Error::input(format!("--cpu-only leaves none of the flavours {all}"))
                .hint("add a flavour that has no `gpu`"));
        }
    }
    if selection.hook.is_some() {
        // An installer wants one wheel: of the first flavour that it names, or else of the first that needs no GPU.
        if selection.flavours.is_empty() {
            named.sort_by_key(|(_, flavour)| flavour.gpu.get().is_some());
        }
        named.truncate(1);
    }
    Ok(named)
}

/// The toolkit of a flavour that has a `gpu`.
pub fn find_gpu(
    project: &Project,
    selection: &Selection,
    name: &str,
    flavour: &recipe::Flavour,
    platform: &Platform,
) -> Result<Option<Toolkit>> {
    let Some(gpu) = flavour.gpu.get() else { return Ok(None) };
    check_has_gpus(platform)?;
    if platform.is_foreign() {
        let problem = format!("GPU code for {} must be compiled on that platform", platform.name());
        return Err(Error::input(problem).hint(NO_GPU));
    }
    let placeholders = project.placeholders.with("flavour", name);
    let variables =
        with_defaults(selection, &project.file.recipe.layer_for(flavour, platform.os), &placeholders);
    let vendor = vendor_of(gpu);
    let flag = if vendor == Vendor::Cuda { selection.cuda_path.clone() } else { None };
    let chosen = match (flag, gpu.path.get()) {
        (None, Some(written)) => Some(placeholders.with_variables(&variables).path(written)?),
        (flag, _) => flag,
    };
    Toolkit::find(vendor, chosen.as_deref(), &variables).map(Some)
}

pub fn vendor_of(gpu: &recipe::Gpu) -> Vendor {
    match gpu.toolkit.get() {
        Some(GpuToolkit::Hip) => Vendor::Hip,
        Some(GpuToolkit::Cuda) | None => Vendor::Cuda,
    }
}

/// The environment, with those defaults of `build.env` that need no interpreter.
pub fn with_defaults(selection: &Selection, layer: &Layer, placeholders: &Placeholders) -> Variables {
    let mut variables = selection.variables.clone();
    for (name, text) in layer.build.or_default().env.entries() {
        if let Ok(value) = placeholders.fill(text)
            && variables.get(name).is_none()
        {
            variables.extend([(name, value)]);
        }
    }
    variables
}

/// Why a flavour that is selected and not optional has no toolkit on this machine, if there is such a one.
pub fn missing_toolkit(project: &Project, selection: &Selection) -> Result<Option<Error>> {
    let platform = selection.target()?;
    let flavours = selected(project, selection, Some(&platform))?;
    let mut required = flavours.iter().filter(|(_, flavour)| !flavour.optional.or_default());
    let lack =
        required.find_map(|(name, flavour)| find_gpu(project, selection, name, flavour, &platform).err());
    check_interrupt()?;
    Ok(lack)
}

pub fn check_has_gpus(platform: &Platform) -> Result<()> {
    if platform.os == Os::Macos {
        return Err(Error::input("macOS has neither CUDA nor HIP").hint(NO_GPU));
    }
    Ok(())
}

fn gpu(project: &Project, selection: &Selection, written: &recipe::Gpu, toolkit: Toolkit) -> Result<Gpu> {
    let parse = |text: &String| text.parse().map_err(|error| project.file.point_at(error, text));
    let listed: Vec<Arch> = written.archs.items().iter().map(parse).collect::<Result<_>>()?;
    // --archs beats CUDAARCHS, which beats the recipe.
    let mut requested = selection.archs.clone();
    requested.retain(|arch| arch.vendor() == toolkit.vendor);
    if requested.is_empty()
        && toolkit.vendor == Vendor::Cuda
        && let Some(variable) = selection.variables.get("CUDAARCHS")
    {
        requested = Arch::parse_list(variable).map_err(|error| error.context("CUDAARCHS is wrong"))?;
    }
    let archs = toolkit.architectures(if requested.is_empty() { &listed } else { &requested })?;
    let mut quick_defines = Vec::new();
    if selection.quick {
        quick_defines.extend(written.quick.entries().map(|(name, text)| (name.to_owned(), text.clone())));
    }
    Ok(Gpu {
        toolkit,
        archs,
        quick: selection.quick,
        fast_math: written.fast_math.or_default(),
        quick_defines,
    })
}

/// The version's local label. `toolkit` is the label of the flavour's toolkit.
pub fn label(
    name: Option<&str>,
    layer: &Layer,
    placeholders: &Placeholders,
    toolkit: Option<String>,
) -> Result<Option<String>> {
    let written = layer.wheel.or_default().label;
    let label = match written.get() {
        Some(label) => {
            Some(placeholders.fill(label)?).filter(|label| !matches!(label.as_str(), "" | "false"))
        }
        None if written.is_null() => None,
        None => name.map(|name| default_label(name, toolkit)),
    };
    Ok(label.map(|label| label.trim_start_matches('+').to_owned()))
}

/// The flavour's name, with the toolkit in place of a leading `cuda`, `cuda12` or `hip`.
fn default_label(name: &str, toolkit: Option<String>) -> String {
    let (first, rest) = name.split_at(name.find(['-', '_', '.']).unwrap_or(name.len()));
    let first = match (first.trim_end_matches(|c: char| c.is_ascii_digit()), toolkit) {
        ("cuda" | "hip", Some(toolkit)) => toolkit,
        _ => first.to_owned(),
    };
    first + &rest.replace(['-', '_'], ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_has_no_gpu_flavours() {
        let error = check_has_gpus(&Platform::new(Os::Macos, "aarch64")).unwrap_err();
        assert_eq!(error.message, "macOS has neither CUDA nor HIP");
    }
}
