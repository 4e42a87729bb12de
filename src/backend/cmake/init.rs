//! What a project's `CMakeLists.txt` files say.

use crate::backend::draft::{Draft, list, scalar, toolkit_of};
use crate::backend::scikit_build::{BACKEND, TABLE};
use crate::backend::survey::{Survey, captures};

const MODULE: &str = r"(?i)\b(?:(?:pybind11|nanobind)_add_module|python3?_add_library)\s*\(\s*(\w+)";
const LIBRARY: &str = r"(?i)\badd_library\s*\(\s*([\w-]+)\s+SHARED\b";
const VALUE: &str = r#"\s+"?((?:\$\{\w+_DIR\})?[\w./-]*)["\s)]"#;

pub fn recognises(survey: &Survey) -> bool {
    let has_inner_lists = || survey.shipped_files().any(|path| path.ends_with("/CMakeLists.txt"));
    survey.has("CMakeLists.txt") || (survey.pyproject.has_backend(BACKEND) && has_inner_lists())
}

pub fn draft(survey: &Survey) -> Draft {
    let is_script = |path: &&str| path.ends_with("CMakeLists.txt") || path.ends_with(".cmake");
    let top = code(survey, "CMakeLists.txt");
    let all: String = survey.shipped_files().filter(is_script).map(|path| code(survey, path)).collect();
    let first = |pattern: &str| captures(pattern, &top).first().map(|text| text.to_string());
    let mentions = |pattern: &str| !captures(&format!("(?i)({pattern})"), &all).is_empty();

    let name = first(r#"(?i)\bproject\s*\(\s*"?([a-z0-9](?:[a-z0-9_.-]*[a-z0-9])?)[\s")]"#);
    let version = first(r#"(?i)\bproject\s*\([^)]*\bVERSION\s+"?(\d+(?:\.\d+)*)"#);
    let finds_packages =
        survey.pyproject.tool(TABLE).get("wheel").is_some_and(|wheel| wheel.get("packages").is_some());
    let mut draft = Draft { name, version, finds_packages, ..Draft::default() };

    let is_declared =
        |name: &str| survey.pyproject.build_system.requires.iter().any(|text| text.contains(name));
    let wanted = ["pybind11", "nanobind", "numpy"].into_iter().filter(|name| !is_declared(name));
    let requires =
        Vec::from_iter(wanted.filter(|name| mentions(&format!(r"find_package\s*\([^)]*\b{name}\b"))));
    if !requires.is_empty() {
        draft.build.push(format!("requires: {}", list(requires)));
    }

    // With scikit-build-core, scripts outside the folder may find Python and install files.
    if !survey.pyproject.has_backend(BACKEND) {
        if !mentions("python|pybind|nanobind") {
            draft.wheel.push("py-api: py3  # no extension module, so one wheel serves all".to_owned());
        }
        if !mentions(r"\binstall\s*\(") {
            draft.stage = stage(survey, draft.name.as_deref());
        }
    }

    add_flavours(&top, &mut draft);
    draft
}

/// Adds a flavour for each toolkit that the `top` script requires or has an option for.
fn add_flavours(top: &str, draft: &mut Draft) {
    let mut options = captures(r"(?i)\boption\s*\(\s*(\w+)", top);
    options.retain(|option| toolkit_of(option).is_some());
    let define = |chosen: Option<&str>| {
        let value = |option: &str| if toolkit_of(option) == chosen { "ON" } else { "OFF" };
        let defines = Vec::from_iter(options.iter().map(|option| format!("{option}: {}", value(option))));
        if defines.is_empty() { String::new() } else { format!("{{define: {{{}}}}}", defines.join(", ")) }
    };
    // An indented call is under some condition.
    let is_required = |toolkit: &str| {
        let language = toolkit.to_uppercase();
        let call = format!(r"(?im)^(?:project|enable_language)\s*\((?:[^)]*\s)?(?-i:({language}))[\s)]");
        !captures(&call, top).is_empty()
    };
    let has_option = |toolkit: &str| options.iter().any(|option| toolkit_of(option) == Some(toolkit));
    let toolkits =
        Vec::from_iter(["cuda", "hip"].into_iter().filter(|name| has_option(name) || is_required(name)));
    if toolkits.iter().all(|toolkit| has_option(toolkit)) {
        draft.cpu = Some(define(None));
    }
    draft.gpus = toolkits.into_iter().map(|toolkit| (toolkit, define(Some(toolkit)))).collect();
}

/// A rule for each module, or for each shared library if there is none. What they link is bundled anyway.
fn stage(survey: &Survey, project: Option<&str>) -> Vec<String> {
    let top = code(survey, "CMakeLists.txt");
    let rules = |pattern: &str, rule: &dyn Fn(&str) -> (String, String)| {
        let mut rules = Vec::new();
        for path in survey.shipped_files() {
            let Some(folder) = path.strip_suffix("CMakeLists.txt") else { continue };
            let code = code(survey, path).replace("${PROJECT_NAME}", project.unwrap_or("${PROJECT_NAME}"));
            for target in captures(pattern, &code) {
                let name =
                    property(&code, target, "(?:LIBRARY_)?OUTPUT_NAME").filter(|name| !name.is_empty());
                let (file, to) = rule(name.unwrap_or(target));
                let place = output_folder(&code, target, folder)
                    .or_else(|| output_folder(&top, target, ""))
                    .unwrap_or(format!("${{build}}/{}", globset::escape(folder)));
                let from = serde_json::Value::from(format!("{place}{file}"));
                rules.push(format!("- {{from: {from}, to: {}}}", scalar(&to)));
            }
        }
        rules
    };
    let in_package = |package: Option<&str>| package.map_or(".".to_owned(), |package| format!("{package}/"));
    let modules = rules(MODULE, &|name| {
        (
            format!("{name}.*{{so,pyd}}"),
            in_package(survey.import_name(name).split_once('.').map(|(package, _)| package)),
        )
    });
    if !modules.is_empty() {
        return modules;
    }
    rules(LIBRARY, &|name| {
        (format!("{{lib{name},{name}}}.{{so,dll,dylib}}"), in_package(survey.package().or(project)))
    })
}

/// A target's property, if it is given as plain text after at most one variable.
fn property<'a>(code: &'a str, target: &str, name: &str) -> Option<&'a str> {
    let set = format!(r"(?i:set_target_properties)\s*\(\s*{}\s[^)]*?\b{name}", regex::escape(target));
    captures(&format!("{set}{VALUE}"), code).pop()
}

/// Where the script in `folder` has a target written, as a recipe spells it.
fn output_folder(code: &str, target: &str, folder: &str) -> Option<String> {
    let for_all = || captures(&format!(r"\bCMAKE_LIBRARY_OUTPUT_DIRECTORY{VALUE}"), code).pop();
    let (variable, rest) =
        property(code, target, "LIBRARY_OUTPUT_DIRECTORY").or_else(for_all)?.split_once('}')?;
    if !variable.ends_with("_DIR") {
        return None;
    }
    let root = if variable.contains("BINARY") { "${build}" } else { "${source}" };
    let folder = if variable.contains("CURRENT") { globset::escape(folder) } else { String::new() };
    let parts = [root, &folder, rest].map(|part| part.trim_matches('/'));
    Some(parts.iter().filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect())
}

/// A script without its comments.
fn code(survey: &Survey, path: &str) -> String {
    survey.text(path).lines().map(|line| line.split('#').next().unwrap_or(line).to_owned() + "\n").collect()
}
