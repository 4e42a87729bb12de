//! Applies `[[tool.scikit-build.overrides]]` and the `SKBUILD_*` variables.

use std::collections::BTreeMap;

use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;
use toml::{Table, Value};

use crate::error::{Error, Result};
use crate::system::limits::{EXPRESSION, OVERRIDES};
use crate::system::process::check_interrupt;

/// The release of scikit-build-core whose behaviour we follow.
pub const VERSION: &str = "1.2.1";
/// The tables whose keys a variable can set.
pub const SECTIONS: [&str; 6] = ["cmake", "ninja", "wheel", "build", "install", "sdist"];

/// What an override's conditions ask about.
pub struct Facts<'a> {
    /// The interpreter's PEP 508 markers.
    pub markers: &'a BTreeMap<String, String>,
    pub abi_flags: &'a str,
    pub variables: &'a BTreeMap<String, String>,
    pub from_sdist: bool,
    /// The version of the CMake on PATH. Few projects ask, and finding out takes time.
    pub system_cmake: &'a dyn Fn() -> Option<Version>,
}

/// The table, changed by each override whose conditions hold.
pub fn apply(table: &Table, facts: &Facts) -> Result<Table> {
    let mut table = table.clone();
    let overrides = table.remove("overrides").map(Value::try_into::<Vec<Table>>).transpose();
    let overrides =
        overrides.map_err(|_| invalid("write each as [[tool.scikit-build.overrides]]"))?.unwrap_or_default();
    OVERRIDES.check("tool.scikit-build", overrides.len())?;
    for mut changes in overrides {
        check_interrupt()?;
        let Some(Value::Table(conditions)) = changes.remove("if") else {
            return Err(invalid("each needs an `if` table"));
        };
        let inherit = changes.remove("inherit");
        if !facts.hold(conditions)? {
            continue;
        }
        for (key, value) in changes {
            let inherit = inherit.as_ref().and_then(|inherit| inherit.get(&key));
            match (value, table.get_mut(&key)) {
                (Value::Table(keys), Some(Value::Table(section))) => {
                    for (key, value) in keys {
                        set(section, inherit.and_then(|inherit| inherit.get(&key)), key, value);
                    }
                }
                (value, _) => set(&mut table, inherit, key, value),
            }
        }
    }
    Ok(table)
}

fn set(table: &mut Table, inherit: Option<&Value>, key: String, value: Value) {
    let joined = match (inherit.and_then(Value::as_str), table.remove(&key)) {
        (Some("append"), Some(inherited)) => join(inherited, value),
        (Some("prepend"), Some(inherited)) => join(value, inherited),
        _ => value,
    };
    table.insert(key, joined);
}

fn join(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Array(first), Value::Array(second)) => Value::Array([first, second].concat()),
        (Value::Table(first), Value::Table(second)) => {
            Value::Table(first.into_iter().chain(second).collect())
        }
        (_, second) => second,
    }
}

impl Facts<'_> {
    fn hold(&self, mut conditions: Table) -> Result<bool> {
        let mut group = |name| match conditions.remove(name) {
            Some(Value::Table(group)) => self.answers(&group).map(Some),
            Some(_) => Err(invalid(&format!("`if.{name}` must be a table"))),
            None => Ok(None),
        };
        let any = group("any")?.is_none_or(|answers| answers.contains(&true));
        let none = group("not")?.is_none_or(|answers| !answers.contains(&true));
        Ok(any && none && !self.answers(&conditions)?.contains(&false))
    }

    fn answers(&self, conditions: &Table) -> Result<Vec<bool>> {
        let mut answers = Vec::new();
        for (key, wanted) in conditions {
            match (key.as_str(), wanted) {
                ("env", Value::Table(variables)) => {
                    for (name, wanted) in variables {
                        let value = self.variables.get(name);
                        answers.push(match wanted {
                            Value::Boolean(wanted) => value.is_some_and(|value| is_true(value)) == *wanted,
                            pattern => value.is_some() && matches(pattern, value.map_or("", String::as_str))?,
                        });
                    }
                }
                _ => answers.push(self.answer(key, wanted)?),
            }
        }
        Ok(answers)
    }

    fn answer(&self, key: &str, wanted: &Value) -> Result<bool> {
        let marker = |name: &str| self.markers.get(name).map_or("", String::as_str);
        match (key, wanted) {
            ("scikit-build-version", _) => admits(wanted, VERSION.parse().ok()),
            ("python-version", _) => admits(wanted, marker("python_version").parse().ok()),
            ("implementation-version", _) => admits(wanted, marker("implementation_version").parse().ok()),
            ("system-cmake", _) => admits(wanted, (self.system_cmake)()),
            ("implementation-name", _) => matches(wanted, marker("implementation_name")),
            ("platform-system", _) => matches(wanted, marker("sys_platform")),
            ("platform-machine", _) => matches(wanted, marker("platform_machine")),
            ("abi-flags", _) => matches(wanted, self.abi_flags),
            ("state", _) => matches(wanted, "wheel"),
            ("from-sdist", Value::Boolean(wanted)) => Ok(*wanted == self.from_sdist),
            ("cmake-wheel", Value::Boolean(wanted)) => Ok(*wanted),
            // A release must not quietly fall back to a lesser wheel.
            ("failed", Value::Boolean(wanted)) => Ok(!wanted),
            _ => Err(invalid(&format!("whlfactory does not support the condition `if.{key} = {wanted}`"))),
        }
    }
}

fn admits(specifiers: &Value, version: Option<Version>) -> Result<bool> {
    EXPRESSION.check_text("the specifier", specifiers.as_str().unwrap_or_default())?;
    let parsed = specifiers.as_str().and_then(|text| text.parse::<VersionSpecifiers>().ok());
    let parsed = parsed
        .ok_or_else(|| invalid(&format!("{specifiers} is not a version specifier such as \">=3.12\"")))?;
    Ok(version.is_some_and(|version| parsed.contains(&version)))
}

fn matches(pattern: &Value, text: &str) -> Result<bool> {
    EXPRESSION.check_text("the regular expression", pattern.as_str().unwrap_or_default())?;
    let regex = pattern.as_str().and_then(|pattern| Regex::new(pattern).ok());
    let regex = regex.ok_or_else(|| {
        invalid(&format!("{pattern} is not a small regular expression without look-around"))
    })?;
    Ok(regex.is_match(text))
}

/// Reads a variable as a boolean, as scikit-build-core does.
pub fn is_true(value: &str) -> bool {
    let zero = value.bytes().all(|digit| digit == b'0');
    !zero && !["n", "no", "off", "false", "f"].contains(&value.to_lowercase().as_str())
}

fn invalid(problem: &str) -> Error {
    Error::input(format!("tool.scikit-build.overrides: {problem}"))
        .hint("docs/backends.md lists the conditions")
}

/// Applies the variables that stand for keys, such as `SKBUILD_CMAKE_ARGS`.
pub fn apply_variables(table: &mut Table, variables: &BTreeMap<String, String>) -> Result<()> {
    for (name, text) in variables.iter().filter(|(_, text)| !text.is_empty()) {
        let Some(lower) = name.strip_prefix("SKBUILD_").map(str::to_lowercase) else { continue };
        let Some((section, key)) = lower.split_once('_').filter(|(section, _)| SECTIONS.contains(section))
        else {
            continue;
        };
        let items = || text.split(';').map(str::trim);
        let (value, inherit) = match key {
            "dir" => continue,
            "define" => {
                let pairs = items().filter_map(|pair| pair.split_once('='));
                (Value::Table(pairs.map(|(name, value)| (name.to_owned(), value.into())).collect()), "append")
            }
            "args" | "targets" | "components" | "packages" | "exclude" | "include" | "tool_args"
            | "requires" | "license_files" => (items().collect::<Vec<_>>().into(), "none"),
            "strip" | "cmake" | "platlib" | "python_hints" => (is_true(text).into(), "none"),
            _ => (text.as_str().into(), "none"),
        };
        let Value::Table(keys) = table.entry(section).or_insert_with(|| Table::new().into()) else {
            return Err(Error::input(format!("tool.scikit-build.{section} must be a table")));
        };
        set(keys, Some(&inherit.into()), key.replace('_', "-"), value);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::ScikitBuild;
    use super::*;

    fn resolve(text: &str, variables: &[(&str, &str)]) -> Result<ScikitBuild> {
        let map =
            |pairs: &[(&str, &str)]| pairs.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect();
        let markers = map(&[("python_version", "3.12"), ("sys_platform", "linux")]);
        let facts = Facts {
            markers: &markers,
            abi_flags: "",
            variables: &map(variables),
            from_sdist: true,
            system_cmake: &|| None,
        };
        ScikitBuild::resolve(&text.parse().unwrap(), &facts)
    }

    #[test]
    fn conditions_choose_and_inherit_joins() {
        let text = r#"
            cmake.args = ["base"]
            overrides = [
                {if.python-version = ">=3.12", inherit.cmake.args = "append", cmake.args = ["new"]},
                {if = {python-version = ">=3.12", platform-system = "darwin"}, cmake.args = ["mac"]},
                {if.any = {from-sdist = false, env.CI = true}, inherit.cmake.args = "prepend", cmake.args = ["ci"]},
                {if.not.state = "wheel", cmake.args = ["other"]},
                {if.failed = true, wheel.cmake = false},
            ]"#;
        assert_eq!(resolve(text, &[("CI", "0")]).unwrap().cmake.args, ["base", "new"]);
        assert_eq!(resolve(text, &[("CI", "yes")]).unwrap().cmake.args, ["ci", "base", "new"]);
        assert_eq!(resolve(text, &[]).unwrap().wheel.cmake, None);
    }

    #[test]
    fn variables_beat_keys() {
        let variables = [
            ("SKBUILD_CMAKE_DEFINE", "A=2;C=3"),
            ("SKBUILD_WHEEL_PY_API", "cp312"),
            ("SKBUILD_BUILD_DIR", "b"),
        ];
        let settings = resolve("cmake.define = {A = '1', B = true, L = ['x', 'y;z']}", &variables).unwrap();
        let values: Vec<_> =
            settings.cmake.define.values().filter_map(|define| define.value(&BTreeMap::new())).collect();
        assert_eq!(values, ["2", "TRUE", "3", "x;y\\;z"]);
        assert_eq!(settings.wheel.py_api, "cp312");
    }

    #[test]
    fn a_key_that_we_do_not_support_is_named() {
        assert!(resolve("build-dir = 'b'\neditable.mode = 'inplace'\nsdist.cmake = true", &[]).is_ok());
        for (text, named) in [
            ("wheel.tags = ['a']", "tool.scikit-build.wheel.tags"),
            ("wheel.pakages = []", "tool.scikit-build.wheel.pakages"),
            ("cmake.build-type = ['Debug', 'Release']", "build-type"),
            ("overrides = [{if.platform-node = 'x'}]", "if.platform-node"),
        ] {
            let error = resolve(text, &[]).unwrap_err().to_string();
            assert!(error.contains(named), "{error}");
        }
    }
}
