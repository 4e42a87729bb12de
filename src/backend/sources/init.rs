//! What a project's C, C++ and GPU files say, when it has no build file.

use std::collections::{BTreeMap, BTreeSet};

use super::pattern::Language;
use crate::backend::draft::{Draft, list, scalar, toolkit_of};
use crate::backend::survey::{Survey, captures};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::suffix::Kind;

const MODULE: &str = r"(?m)(?:PyMODINIT_FUNC\s+PyInit_|^\s*PYBIND11_MODULE\s*\(\s*)(\w+)";
const PROGRAM: &str = r"(?m)^\s*int\s+(main)\s*\(";
const SETTING: &str =
    r"\b(define_macros|undef_macros|libraries|library_dirs|extra_(?:compile_args|link_args|objects))\b";
/// A function whose body starts at the top level.
const FUNCTION: &str = r"(?m)^[^\s#/][^;(){}]*\b(\w+)\s*\([^;{}]*\)\s*\{";
const CONDITION: &str = r"(?m)^\s*#\s*if(?:n?def\s+|[\s!]+(?:defined[\s(]*)?)(\w+)";

/// The text of each source file, by its path.
type Sources<'a> = BTreeMap<&'a str, String>;

pub fn draft(survey: &Survey, observer: &dyn Observer) -> Result<Draft> {
    let sources = survey.shipped_files().filter(|path| Language::of(path.as_ref()).is_some());
    let mut sources = BTreeMap::from_iter(sources.map(|path| (path, survey.text(path))));
    sources.retain(|_, text| captures(PROGRAM, text).is_empty());
    if sources.is_empty() {
        let hint =
            "name the folder that has CMakeLists.txt, Cargo.toml, or a library's C, C++ or GPU sources";
        let error = Error::input(format!("there is nothing to compile in {}", survey.folder.display()));
        return Err(error.hint(hint));
    }

    let mut build = vec!["backend: sources".to_owned()];
    let setup = survey.text("setup.py");
    let settings = Vec::from_iter(BTreeSet::from_iter(captures(SETTING, &setup))).join(", ");
    if !settings.is_empty() {
        let lack = format!("setup.py has compile settings that this recipe lacks: {settings}");
        let cure = "copy them to each target's `define`, `flags` and `link`";
        build.push(format!("# {lack}; {cure}."));
        observer.warn(&Error::input(lack).hint(cure));
    }
    let uses = |name: &&str| sources.values().any(|text| text.contains(&format!("{name}/")));
    let requires = Vec::from_iter(["pybind11", "numpy"].into_iter().filter(uses));
    if !requires.is_empty() {
        build.push(format!("requires: {}", list(requires)));
    }
    build.extend(targets(survey, &sources));
    Ok(Draft { build, ..flavours(&sources) })
}

/// The lines of `targets`: one target for each extension module, or one library if there is no module.
fn targets(survey: &Survey, sources: &Sources) -> Vec<String> {
    let modules: BTreeMap<&str, &str> =
        sources.iter().filter_map(|(path, text)| Some((*path, *captures(MODULE, text).first()?))).collect();
    let headers = survey.shipped_files().filter(|path| Kind::of_suffix(suffix(path)) == Some(Kind::Header));
    let include = BTreeSet::from_iter(headers.map(include_folder));
    let uses_math = sources.iter().any(|(path, text)| suffix(path) == "c" && text.contains("math.h>"));

    let mut lines = vec!["targets:".to_owned()];
    let mut add_target = |kind: &str, name: &str, own: Option<&str>| {
        let files = sources.keys().copied().filter(|path| !modules.contains_key(path) || own == Some(path));
        lines.push(format!("  - {kind}: {}", scalar(name)));
        lines.push(format!("    sources: {}", list(globs(survey, &files.collect()))));
        if !include.is_empty() {
            lines.push(format!("    include: {}", list(&include)));
        }
        if uses_math {
            lines.push("    link: [m]  # for MSVC, move it under `os: {linux: ...}`".to_owned());
        }
    };
    for (path, name) in &modules {
        add_target("module", &survey.import_name(name), Some(path));
    }
    if modules.is_empty() {
        let package = survey.package().map_or(survey.default_name(), String::from);
        add_target("library", &format!("{package}/core"), None);
    }
    lines
}

/// A header is included from an `include` folder, or else by its bare name.
fn include_folder(header: &str) -> &str {
    let after_include = format!("/{header}").find("/include/").map(|at| at + "include".len());
    after_include.or(header.rfind('/')).map_or(".", |end| &header[..end])
}

/// A draft with only the flavours: one for each toolkit that has sources, and one for the CPU if that can do without.
fn flavours(sources: &Sources) -> Draft {
    let (gpu, cpu): (Vec<_>, Vec<_>) = sources.iter().partition(|(path, _)| toolkit(path).is_some());
    let switches = cpu.iter().flat_map(|(_, text)| captures(CONDITION, text));
    let switches = BTreeSet::from_iter(switches.filter(|name| toolkit_of(name).is_some()));
    let is_called = |name: &str| cpu.iter().any(|(_, text)| text.contains(&format!("{name}(")));
    let needs_gpu = cpu.is_empty()
        || (switches.is_empty() && gpu.iter().flat_map(|(_, text)| captures(FUNCTION, text)).any(is_called));
    let flavour = |toolkit: &'static str| {
        let switch = switches.iter().find(|name| toolkit_of(name) == Some(toolkit));
        (toolkit, switch.map_or(String::new(), |name| format!("{{define: {{{name}: 1}}}}")))
    };
    let toolkits = BTreeSet::from_iter(gpu.iter().filter_map(|(path, _)| toolkit(path)));
    let gpus = toolkits.into_iter().map(flavour).collect();
    let cpu = if needs_gpu { None } else { Some(String::new()) };
    Draft { cpu, gpus, ..Draft::default() }
}

/// The files, with a wildcard for each folder that has no others of their kind.
fn globs(survey: &Survey, files: &BTreeSet<&str>) -> BTreeSet<String> {
    let wildcard = |path: &str| {
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        format!("{}*.{}", globset::escape(folder), suffix(path))
    };
    let others = survey.files.iter().filter(|path| !files.contains(path.as_str()));
    let too_wide = BTreeSet::from_iter(others.map(|path| wildcard(path)));
    let spell = |path: &&str| {
        let glob = wildcard(path);
        if too_wide.contains(&glob) { globset::escape(path) } else { glob }
    };
    files.iter().map(spell).collect()
}

fn suffix(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, suffix)| suffix)
}

fn toolkit(path: &str) -> Option<&'static str> {
    match suffix(path) {
        "cu" => Some("cuda"),
        "hip" => Some("hip"),
        _ => None,
    }
}
