//! What one cell asks of CMake, from the project, the recipe, the environment and the flags, weakest first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::Glob;
use regex::Regex;

use super::cell::Inputs;
use super::requirements::{Requirements, specifiers};
use super::tag::Tag;
use crate::backend::cmake::{Defines, Options, Origin};
use crate::error::{Error, Result};
use crate::python::Implementation;
use crate::recipe::{Forward, Mode};
use crate::system::files::{normalize, slashed};
use crate::system::limits::TEXT_FILE;
use crate::system::process::windows_words;
use crate::system::variables::lookup;

const LAUNCHED: [&str; 4] = ["C", "CXX", "CUDA", "HIP"];

pub fn options(inputs: &Inputs, tag: &Tag, minimum_version: Option<&str>) -> Result<Options> {
    let Inputs { project, settings, .. } = inputs;
    let lists = normalize(&project.source.join(&settings.cmake.source_dir));
    if !lists.join("CMakeLists.txt").is_file() && project.file.recipe.prepare.items().is_empty() {
        return Err(Error::input(format!("there is no CMakeLists.txt in {}", lists.display())).hint(
            "name the project's folder; for a crate or plain sources, `whlfactory init` writes a recipe",
        ));
    }
    options_for(lists, inputs, tag, minimum_version)
}

/// For the `CMakeLists.txt` in `lists`, which need not exist yet.
pub fn options_for(
    lists: PathBuf,
    inputs: &Inputs,
    tag: &Tag,
    minimum_version: Option<&str>,
) -> Result<Options> {
    let Inputs { selection, settings, .. } = inputs;
    let build = inputs.flavour.layer.build.or_default();
    let defines = defines(inputs)?;
    let mode = selection.mode.or(build.mode.get().copied()).map(Mode::build_type);
    let build_type = mode
        .or(defines.build_type.as_deref())
        .or(settings.cmake.build_type.as_deref())
        .unwrap_or("Release")
        .to_owned();
    let too_old_to_strip = minimum_version
        .and_then(|text| text.parse::<pep440_rs::Version>().ok())
        .is_some_and(|it| it.release() < &[0, 5][..]);
    let strips = !too_old_to_strip && matches!(build_type.as_str(), "Release" | "MinSizeRel");
    let install_dir = inputs
        .flavour
        .layer
        .wheel
        .or_default()
        .install_dir
        .get()
        .map(|text| inputs.placeholders.fill(text))
        .transpose()?;
    Ok(Options {
        lists,
        build_type,
        defines,
        python_hints: settings.cmake.python_hints.unwrap_or(true),
        search_site: settings.search.site_packages.unwrap_or(true),
        stable_abi: tag.stable_abi,
        targets: [&settings.build.targets[..], &settings.cmake.targets].concat(),
        ninja_arguments: settings.build.tool_args.clone(),
        retries: build.retries.or_default(),
        install_dir: super::layout::installed_place(
            install_dir.as_ref().unwrap_or(&settings.wheel.install_dir),
            "wheel.install-dir",
        )?,
        components: settings.install.components.clone(),
        install_targets: settings.install.targets.clone(),
        // A mode chosen for debugging beats the project's wish.
        strip: settings.install.strip.filter(|_| matches!(mode, None | Some("Release"))).unwrap_or(strips),
    })
}

fn defines(inputs: &Inputs) -> Result<Defines> {
    let Inputs { project, selection, flavour, settings, variables, placeholders, .. } = inputs;
    let mut defines = Defines::new(flavour.gpu.is_some(), flavour.platform.os);
    if let Some(file) = &settings.cmake.toolchain_file {
        defines.set(
            "CMAKE_TOOLCHAIN_FILE:FILEPATH",
            &slashed(project.source.join(file)),
            Origin::Inherited,
        )?;
    }
    for (key, define) in &settings.cmake.define {
        define.value(variables).map_or(Ok(()), |value| defines.set(key, &value, Origin::Inherited))?;
    }
    defines.add_arguments(&settings.cmake.args, Origin::Inherited)?;

    let build = flavour.layer.build.or_default();
    if let Some(text) = build.toolchain_file.get() {
        let file = placeholders.path(text)?;
        if !file.is_file() && project.file.recipe.prepare.items().is_empty() {
            let error = Error::input(format!("the toolchain file {} does not exist", file.display()));
            return Err(project
                .file
                .point_at(error.hint("paths start at the recipe's folder"), "toolchain-file"));
        }
        defines.set("CMAKE_TOOLCHAIN_FILE:FILEPATH", &slashed(file), Origin::Inherited)?;
    }
    let quick = flavour.gpu.iter().flat_map(|gpu| &gpu.quick_defines).map(|(key, text)| (key.as_str(), text));
    for (key, text) in build.define.entries().chain(quick) {
        let set =
            placeholders.fill(text).and_then(|value| defines.set(key, &value, Origin::Ours("the recipe")));
        set.map_err(|error| project.file.point_at(error, key))?;
    }
    for rule in build.forward_env.items() {
        forward(rule, variables, &mut defines)
            .map_err(|error| project.file.point_at(error, "forward-env"))?;
    }
    // conda sets a build type there for every project, and scikit-build-core passes it over too.
    let build_type = defines.build_type.take();
    defines.add_arguments(&arguments(variables)?, Origin::Inherited)?;
    defines.build_type = build_type;
    set_launcher(inputs, &mut defines)?;
    defines.add_arguments(
        &Vec::from_iter(selection.defines.iter().map(|define| format!("-D{define}"))),
        Origin::Ours("-D"),
    )?;
    let has_toolchain_file =
        defines.has("CMAKE_TOOLCHAIN_FILE") || variables.contains_key("CMAKE_TOOLCHAIN_FILE");
    if let Some(cross) = flavour.cross.as_ref().filter(|_| !has_toolchain_file) {
        if !defines.has("CMAKE_C_COMPILER") && !defines.has("CMAKE_CXX_COMPILER") {
            cross.require(&flavour.platform)?;
        }
        defines.offer_compilers(cross, &flavour.platform);
    }
    defines.offer_platform(&flavour.platform);
    Ok(defines)
}

/// The words of `CMAKE_ARGS`.
pub fn arguments(variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
    let text = variables.get("CMAKE_ARGS").map_or("", String::as_str);
    let words = if cfg!(windows) { Some(windows_words(text)) } else { shlex::split(text) };
    words.ok_or_else(|| Error::input("cannot split CMAKE_ARGS into words").hint("close its quotes"))
}

fn forward(rule: &Forward, variables: &BTreeMap<String, String>, defines: &mut Defines) -> Result<()> {
    let origin = Origin::Ours("`forward-env`");
    match rule {
        Forward::Renamed { define, from } => {
            defines.check(define, origin)?;
            from.iter()
                .find_map(|name| lookup(variables, name))
                .map_or(Ok(()), |value| defines.set(define, value, origin))
        }
        Forward::Pattern(pattern) => {
            defines.check(pattern, origin)?;
            let matcher =
                Glob::new(pattern).map_err(|error| Error::input(error.to_string()))?.compile_matcher();
            variables
                .iter()
                .filter(|(name, _)| matcher.is_match(name))
                .try_for_each(|(name, value)| defines.set(name, value, origin))
        }
    }
}

fn set_launcher(inputs: &Inputs, defines: &mut Defines) -> Result<()> {
    let written = inputs
        .flavour
        .layer
        .build
        .or_default()
        .launcher
        .get()
        .map(|text| inputs.placeholders.fill(text))
        .transpose()?;
    let flag = inputs.selection.launcher.as_ref();
    let Some(name) = flag.or(written.as_ref()).filter(|name| !name.is_empty() && *name != "none") else {
        return Ok(());
    };
    let program = which::which(name).map_err(|_| {
        Error::input(format!("the compiler launcher `{name}` is not on PATH"))
            .hint("install it, or pass --launcher none")
    })?;
    let keys = LAUNCHED.map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER"));
    let mut unset = keys.iter().filter(|key| flag.is_some() || !inputs.variables.contains_key(*key));
    unset.try_for_each(|key| defines.set(key, &slashed(&program), Origin::Inherited))
}

/// Adds the versions of CMake and Ninja that the cell needs.
pub fn require_tools(inputs: &Inputs, options: &Options, requirements: &mut Requirements) -> Result<()> {
    let Inputs { settings, interpreter, flavour, .. } = inputs;
    let floors = [
        // For Development.Module.
        Some("3.18".to_owned()),
        // FindPython's stable ABI, and its suffix for PyPy.
        (options.stable_abi.is_some() || interpreter.implementation == Implementation::PyPy)
            .then(|| "3.26.1".to_owned()),
        interpreter.free_threaded.then(|| "3.30.3".to_owned()),
        flavour.gpu.as_ref().map(|gpu| gpu.toolkit.minimum_cmake().to_owned()),
        settings.cmake.minimum_version.clone(),
        // Not of the lists that an earlier run generated.
        minimum_required(&options.lists)?.filter(|_| !options.lists.starts_with(&flavour.tree.root)),
    ];
    let written = settings.cmake.version.clone().filter(|text| text != "CMakeLists.txt");
    for text in floors.into_iter().flatten().map(|floor| format!(">={floor}")).chain(written) {
        requirements.cmake.extend(specifiers(&text, "cmake.version")?);
    }
    // On Windows, older ones and CMake do not agree on UTF-8.
    let floors = [if cfg!(windows) { "1.11" } else { "1.10" }]
        .into_iter()
        .chain(settings.ninja.minimum_version.as_deref());
    for text in floors.map(|floor| format!(">={floor}")).chain(settings.ninja.version.clone()) {
        requirements.ninja.extend(specifiers(&text, "ninja.version")?);
    }
    Ok(())
}

fn minimum_required(lists: &Path) -> Result<Option<String>> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+"?(\d+(?:\.\d+)*)"#)
            .expect("a valid pattern")
    });
    let text = TEXT_FILE.read_lossy(&lists.join("CMakeLists.txt"))?;
    Ok(CALL.captures(&text).map(|call| call[1].to_owned()))
}
