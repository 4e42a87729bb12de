//! What a project's `Cargo.toml` says.

use toml::{Table, Value};

use super::maturin::MATURIN;
use crate::backend::draft::{Draft, list, scalar, toolkit_of};
use crate::backend::survey::{Survey, captures};
use crate::error::{Error, Result};
use crate::system::limits::check_toml;

/// A module's name: the one that its attributes give, else that of its item.
const MODULE: &str = concat!(
    r#"#\[(?:pyo3::)?pymodule\b(?:[^{]*?\bname\s*=\s*"(\w+)"|[^{]*?\b(?:fn|mod)\s+(\w+))"#,
    r"|\bfn\s+PyInit_(\w+)",
);

pub fn draft(survey: &Survey) -> Result<Draft> {
    let maturin = survey.pyproject.tool(MATURIN);
    let is_maturin = survey.pyproject.has_backend(MATURIN);
    let usual = if survey.has("Cargo.toml") { "Cargo.toml" } else { "rust/Cargo.toml" };
    let path = maturin.get("manifest-path").and_then(Value::as_str).unwrap_or(usual);
    let manifest = survey.text(path);
    check_toml(path, &manifest)?;
    let manifest: Table = manifest
        .parse()
        .map_err(|error: toml::de::Error| Error::input(format!("{path}: {}", error.message())))?;
    let text = |table: &str, key: &str| Some(manifest.get(table)?.get(key)?.as_str()?.to_owned());
    let mut draft = Draft {
        has_metadata: true,
        finds_packages: is_maturin,
        build: vec!["backend: cargo".to_owned()],
        cpu: Some(String::new()),
        ..Draft::default()
    };
    let is_program = survey.has("src/main.rs") && !survey.has("src/lib.rs") && !manifest.contains_key("lib");
    let mut cargo = Vec::new();
    if is_program
        && !is_maturin
        && let Some(name) = text("package", "name")
    {
        let named = manifest.get("bin").and_then(|programs| programs.get(0)?.get("name")?.as_str());
        cargo.push(format!("  bin: {}", scalar(named.unwrap_or(&name))));
    } else if !is_maturin {
        let mut code =
            survey.shipped_files().filter(|path| path.ends_with(".rs")).map(|path| survey.text(path));
        let module = code.find_map(|code| Some(captures(MODULE, &code).first()?.to_string()));
        let library = module.or(text("lib", "name")).or(text("package", "name")).ok_or_else(|| {
            Error::input(format!("{path} has no [package]"))
                .hint("run init in the folder of the library's crate")
        })?;
        draft.build.push(format!("module: {}", scalar(&survey.import_name(&library.replace('-', "_")))));
    }
    let features = manifest.get("features").and_then(Value::as_table);
    let defaults = features.and_then(|features| features.get("default")?.as_array()).into_iter().flatten();
    let (for_gpu, others): (Vec<&str>, Vec<&str>) =
        defaults.filter_map(Value::as_str).partition(|feature| toolkit_of(feature).is_some());
    if !for_gpu.is_empty() {
        cargo.push("  default-features: false  # a GPU's is among them".to_owned());
        if !others.is_empty() {
            draft.build.push(format!("features: {}", list(others)));
        }
    }
    if !cargo.is_empty() {
        draft.build.push("cargo:".to_owned());
        draft.build.extend(cargo);
    }
    for feature in features.into_iter().flat_map(Table::keys) {
        if let Some(toolkit) = toolkit_of(feature)
            && draft.gpus.iter().all(|(known, _)| *known != toolkit)
        {
            draft.gpus.push((toolkit, format!("{{features: {}}}", list([feature]))));
        }
    }
    Ok(draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_named_by_its_attributes_or_its_item() {
        for code in [
            "#[pyo3::pymodule]\nmod _native { #[pyo3(name = \"f\")] fn g() {} }",
            "#[pymodule(gil_used = false)]\npub fn _native(m: &Bound<PyModule>) {}",
            "#[pymodule]\n#[pyo3(name = \"_native\")]\nfn start() {}",
            "extern \"C\" fn PyInit__native() {}",
        ] {
            assert_eq!(captures(MODULE, code), ["_native"]);
        }
    }
}
