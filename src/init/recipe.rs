//! The text of a first recipe.

use super::cibuildwheel::Translation;
use crate::backend::{Draft, Survey, list, scalar};

pub fn recipe(survey: &Survey, draft: Draft, translation: Translation) -> String {
    let flavours = flavours(&draft);
    let Draft { has_metadata, finds_packages, name: found, version, build, stage, mut wheel, .. } = draft;
    let mut text =
        "# `whlfactory plan` shows what this builds, and `whlfactory schema` lists every key.\n".to_owned();
    if translation.has_table {
        text +=
            "# The settings of [tool.cibuildwheel] were copied here, and are no longer read from there.\n";
    }
    text += "\n# The interpreters to build for. Without this key, all that are installed.\n";
    text += &match &translation.python[..] {
        [] => "# python: [3.12, 3.13]\n".to_owned(),
        listed => format!("python: [{}]\n", listed.join(", ")),
    };
    if !translation.platforms.is_empty() {
        text += &format!(
            "\n# The platforms of a release: cibuildwheel's `archs` for Linux. Add those of other systems.\nplatforms: [{}]\n",
            translation.platforms.join(", ")
        );
    }
    if !translation.prepare.is_empty() {
        text += &format!(
            "\n# cibuildwheel's `before-all`, for this system.\nprepare:\n  - {}\n",
            translation.prepare.join("\n  - ")
        );
    }
    let mut section = |comment: &str, key: &str, lines: &[String]| {
        if !lines.is_empty() {
            text += &format!("\n# {comment}\n{key}:\n  {}\n", lines.join("\n  "));
        }
    };
    let mut name = survey.declared_name();
    if !has_metadata && !survey.has_metadata() {
        let name = name.insert(found.unwrap_or_else(|| survey.default_name()));
        let version = version.unwrap_or("0.1.0".to_owned());
        let lines = [format!("name: {}", scalar(name)), format!("version: {}", scalar(&version))];
        section("Any keys of pyproject.toml's [project].", "project", &lines);
    }
    section("How to compile.", "build", &build);
    section("The build installs nothing, so these name what it makes for the wheel.", "stage", &stage);
    if !finds_packages && survey.needs_package_list(name.as_deref()) {
        wheel.push(format!("packages: {}", list(&survey.packages)));
    }
    section("What the wheel holds, and which interpreters it serves.", "wheel", &wheel);
    section(
        "Each flavour has its own wheels. --flavour and --cpu-only choose among them.",
        "flavours",
        &flavours,
    );
    if !translation.has_test {
        section("Runs where the wheel is installed.", "test", &test(survey));
    }
    section("What [tool.cibuildwheel] says for each system.", "os", &translation.systems);
    text
}

/// The lines of the recipe's `flavours`. A project with no GPU code needs none.
fn flavours(Draft { cpu, gpus, .. }: &Draft) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(build) = cpu
        && !gpus.is_empty()
    {
        lines.push("cpu:".to_owned());
        if !build.is_empty() {
            lines.push(format!("  build: {build}"));
        }
    }
    for (toolkit, build) in gpus {
        lines.push(format!("{toolkit}:"));
        lines.push(format!("  gpu: {{toolkit: {toolkit}}}  # `archs` narrows the default architectures"));
        if cpu.is_some() || gpus.len() > 1 {
            lines.push("  optional: true  # skipped where the toolkit is missing".to_owned());
        }
        if !build.is_empty() {
            lines.push(format!("  build: {build}"));
        }
    }
    lines
}

/// The lines of the recipe's `test`, if the project has tests for pytest.
fn test(survey: &Survey) -> Vec<String> {
    let is_test = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        name.ends_with("_test.py") || name.starts_with("test_") && name.ends_with(".py")
    };
    let has_tests =
        |folder: &&str| survey.files.iter().any(|path| path.starts_with(*folder) && is_test(path));
    let Some(folder) = ["tests/", "test/"].into_iter().find(has_tests) else { return Vec::new() };
    let extras = survey.pyproject.project.as_ref().and_then(|project| project.get("optional-dependencies"));
    let extra = extras.and_then(|extras| extras.get("test").or(extras.get("tests"))?.as_array());
    let mut requires = Vec::from_iter(extra.into_iter().flatten().filter_map(toml::Value::as_str));
    if !requires.iter().any(|requirement| requirement.starts_with("pytest")) {
        requires.push("pytest");
    }
    // pytest would put the project's folder first on sys.path, and so hide the installed package.
    let mode = if survey.has(&format!("{folder}__init__.py")) { " --import-mode=append" } else { "" };
    vec![
        format!("requires: {}", list(requires)),
        format!("command: pytest{mode} --rootdir=${{source}} ${{source}}/{folder}"),
    ]
}
