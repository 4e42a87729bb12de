//! Finds the settings, and gives the value that one of them has for one build.

use std::collections::BTreeMap;
use std::path::Path;

use globset::GlobBuilder;
use regex::{Captures, regex};
use toml::{Table, Value};

use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::pyproject::Pyproject;
use crate::system::limits::{OVERRIDES, check_glob};
use crate::system::variables::Variables;

const TOOL: &str = "cibuildwheel";
/// They come before `pyproject.toml`.
const OWN_FILES: [&str; 2] = ["cibuildwheel.toml", ".cibuildwheel.toml"];
const SYSTEMS: [&str; 6] = ["linux", "macos", "windows", "android", "ios", "pyodide"];
/// Besides the images. Those after `xbuild-tools` are of older releases.
const KEYS: &str = "archs audit-command audit-requires before-all before-build before-test build build-frontend \
    build-verbosity config-settings container-engine dependency-versions enable environment environment-pass \
    inherit pyodide-version repair-wheel-command skip test-command test-environment test-extras test-groups \
    test-requires test-runtime test-skip test-sources xbuild-files xbuild-tools \
    free-threaded-support prerelease-pythons";

/// The table and the variables.
#[derive(Clone, Debug, Default)]
pub struct Config {
    table: Table,
    /// Only the `CIBW_*`.
    pub(super) variables: BTreeMap<String, String>,
}

/// How a list or a table becomes text, and how two values join.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// A list whose items are joined by this.
    Joined(&'static str),
    /// A list of shell words.
    Words,
    /// A table of shell assignments.
    Assignments,
    /// A table whose values are plain text.
    Pairs,
}

impl Config {
    /// Empty if the project has no such settings.
    pub fn table_of(source: &Path, pyproject: &Pyproject) -> Result<Table> {
        match OWN_FILES.map(|name| source.join(name)).iter().find(|file| file.exists()) {
            Some(file) => Ok(Pyproject::read(file)?.tool(TOOL)),
            None => Ok(pyproject.tool(TOOL)),
        }
    }

    pub fn new(table: Table, variables: &Variables) -> Result<Self> {
        let own = variables.texts().filter(|(name, _)| name.starts_with("CIBW_"));
        let config =
            Self { table, variables: own.map(|(name, value)| (name.clone(), value.clone())).collect() };
        OVERRIDES.check("[tool.cibuildwheel]", config.overrides().count())?;
        check_keys(&config.table, &[&SYSTEMS[..], &["overrides"]].concat())?;
        for section in SYSTEMS.iter().filter_map(|name| config.table.get(*name)?.as_table()) {
            check_keys(section, &[])?;
        }
        for section in config.overrides() {
            check_keys(section, &["select"])?;
            if !section.contains_key("select") {
                return Err(invalid("an override has no `select`").hint("name the builds that it is for"));
            }
        }
        Ok(config)
    }

    /// The table, its system's table, the overrides that select `identifier`, and the variables, in that order.
    pub(super) fn get(&self, key: &str, form: Form, os: Os, identifier: Option<&str>) -> Result<String> {
        let system = serde_json::json!(os).as_str().unwrap_or_default().to_owned();
        let mut value = String::new();
        for section in self.sections(&system, identifier)? {
            let Some(written) = section.get(key) else { continue };
            let rule = section.get("inherit").and_then(|inherit| match inherit {
                Value::String(rules) => rule_in(rules, key),
                table => table.get(key)?.as_str(),
            });
            value = inherit(value, text_of(key, written, form)?, rule, form)?;
        }
        value = self.apply_variable(value, key, key, form)?;
        let has_systems = !["build", "skip", "test-skip", "enable"].contains(&key);
        if has_systems {
            value = self.apply_variable(value, key, &format!("{key}-{system}"), form)?;
        }
        Ok(value)
    }

    /// The tables that apply to a build, the weakest first.
    fn sections(&self, system: &str, identifier: Option<&str>) -> Result<Vec<&Table>> {
        let mut sections = vec![&self.table];
        if let Some(Value::Table(section)) = self.table.get(system) {
            sections.push(section);
        }
        let Some(identifier) = identifier else { return Ok(sections) };
        for section in self.overrides() {
            let select = text_of("select", &section["select"], Form::Joined(" "))?;
            if matches(&select, identifier)? {
                sections.push(section);
            }
        }
        Ok(sections)
    }

    /// The `value` of `key` after one variable, if that is set. `name` is the variable's as `CIBW_INHERIT` spells it:
    /// `before-all-linux` stands for `CIBW_BEFORE_ALL_LINUX`.
    fn apply_variable(&self, value: String, key: &str, name: &str, form: Form) -> Result<String> {
        let variable = format!("CIBW_{}", name.to_uppercase().replace('-', "_"));
        let Some(text) = self.variables.get(&variable) else { return Ok(value) };
        let ignores_empty = key == "archs" || key.ends_with("-image");
        if ignores_empty && text.is_empty() {
            return Ok(value);
        }
        let rules = self.variables.get("CIBW_INHERIT").map_or("", String::as_str);
        let default_rule = if key == "enable" { Some("append") } else { None };
        inherit(value, text.clone(), rule_in(rules, name).or(default_rule), form)
    }

    fn overrides(&self) -> impl Iterator<Item = &Table> {
        self.table
            .get("overrides")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_table)
    }
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::input(format!("cibuildwheel's settings: {problem}"))
}

pub(super) fn words(key: &str, text: &str) -> Result<Vec<String>> {
    shlex::split(text)
        .ok_or_else(|| invalid(format!("cannot split `{key}` into words")).hint("close its quotes"))
}

/// Whether any of the patterns matches. They have wildcards and braces, as in a shell.
pub(super) fn matches(patterns: &str, identifier: &str) -> Result<bool> {
    let spell_out = |range: &Captures| {
        let [first, last] = range.extract().1.map(|bound: &str| bound.parse::<u32>().unwrap_or_default());
        format!("{{{}}}", Vec::from_iter((first..=last).map(|number| number.to_string())).join(","))
    };
    let mut is_match = false;
    for pattern in regex!(r"\{(\d\d?)\.\.(\d\d?)\}").replace_all(patterns, spell_out).split_whitespace() {
        check_glob(pattern)?;
        let glob = GlobBuilder::new(pattern).empty_alternates(true).build();
        let glob = glob.map_err(|error| invalid(error).hint("write a pattern such as cp3{11,12}-*"))?;
        is_match |= glob.compile_matcher().is_match(identifier);
    }
    Ok(is_match)
}

fn check_keys(section: &Table, more: &[&str]) -> Result<()> {
    let is_known = |key: &str| {
        KEYS.split_whitespace().chain(more.iter().copied()).any(|known| known == key)
            || regex!(r"^(many|musl)linux-\w+-image$").is_match(key)
    };
    match section.keys().find(|key| !is_known(key)) {
        Some(key) => Err(invalid(format!("there is no key `{key}` in that table"))
            .hint("check its spelling and its place")),
        None => Ok(()),
    }
}

/// `rules` is such as `environment: prepend; test-requires`.
fn rule_in<'a>(rules: &'a str, key: &str) -> Option<&'a str> {
    let mut rules = rules.split(';').map(|rule| rule.split_once(':').unwrap_or((rule, "append")));
    rules.find(|(name, _)| name.trim() == key).map(|(_, rule)| rule.trim())
}

fn text_of(key: &str, value: &Value, form: Form) -> Result<String> {
    let plain = |value: &Value| match value {
        Value::String(text) => text.clone(),
        // As Python prints them.
        Value::Boolean(is_on) => if *is_on { "True" } else { "False" }.to_owned(),
        other => other.to_string(),
    };
    let quoted = |text: String| shlex::try_quote(&text).unwrap_or_default().into_owned();
    let parts: Vec<String> = match (value, form) {
        (Value::Array(items), Form::Joined(_)) => items.iter().map(plain).collect(),
        (Value::Array(items), Form::Words) => items.iter().map(plain).map(quoted).collect(),
        (Value::Table(table), Form::Assignments) => {
            table.iter().map(|(name, value)| format!("{name}=\"{}\"", plain(value))).collect()
        }
        (Value::Table(table), Form::Pairs) => {
            let each = |(name, value): (&String, &Value)| {
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                Vec::from_iter(values.iter().map(|value| quoted(format!("{name}={}", plain(value)))))
            };
            table.iter().flat_map(each).collect()
        }
        (Value::Array(_) | Value::Table(_), _) => {
            return Err(
                invalid(format!("`{key}` cannot be that {}", value.type_str())).hint("write it as text")
            );
        }
        _ => vec![plain(value)],
    };
    Ok(parts.join(form.separator()))
}

/// Joins a value to the one that it inherits, by a rule of `inherit`.
fn inherit(before: String, after: String, rule: Option<&str>, form: Form) -> Result<String> {
    let [mut first, second] = match rule {
        None | Some("none") => return Ok(after),
        Some("append") => [before, after],
        Some("prepend") => [after, before],
        Some(other) => {
            return Err(
                invalid(format!("`inherit` cannot be {other:?}")).hint("write none, append or prepend")
            );
        }
    };
    if form == Form::Pairs {
        let name = |pair: &String| pair.split('=').next().map(str::to_owned);
        let replaced = Vec::from_iter(words("config-settings", &second)?.iter().map(name));
        let kept =
            words("config-settings", &first)?.into_iter().filter(|pair| !replaced.contains(&name(pair)));
        first = shlex::try_join(Vec::from_iter(kept).iter().map(String::as_str)).unwrap_or_default();
    }
    Ok(Vec::from_iter([first, second].into_iter().filter(|part| !part.is_empty())).join(form.separator()))
}

impl Form {
    fn separator(self) -> &'static str {
        if let Self::Joined(separator) = self { separator } else { " " }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(text: &str, variables: &[(&str, &str)], key: &str, form: Form) -> Result<String> {
        let config = Config::new(text.parse().unwrap(), &variables.iter().copied().collect())?;
        config.get(key, form, Os::Linux, Some("cp312-manylinux_x86_64"))
    }

    #[test]
    fn later_places_replace_or_join_earlier_ones() {
        let text = r#"
            before-all = "a"
            linux.before-all = ["b", "c"]
            macos.before-all = "mac"
            config-settings = {x = ["1", "2"], y = "a b"}
            overrides = [
                {select = "cp3{9..12}-*", inherit.before-all = "prepend", before-all = "d"},
                {select = ["pp*", "*musl*"], before-all = "other"},
                {select = "*", inherit.config-settings = "append", config-settings.x = "3"},
            ]"#;
        let command = |variables: &[_]| get(text, variables, "before-all", Form::Joined(" && ")).unwrap();
        assert_eq!(command(&[]), "d && b && c");
        assert_eq!(command(&[("CIBW_BEFORE_ALL", "e"), ("CIBW_BEFORE_ALL_LINUX", "")]), "");
        assert_eq!(command(&[("CIBW_BEFORE_ALL", "e"), ("CIBW_INHERIT", "before-all")]), "d && b && c && e");
        let settings = get(text, &[], "config-settings", Form::Pairs).unwrap();
        assert_eq!(words("", &settings).unwrap(), ["y=a b", "x=3"]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, named) in [
            ("test-comand = 'a'", "test-comand"),
            ("linux.overrides = []", "overrides"),
            ("overrides = [{skip = 'a'}]", "select"),
            ("overrides = [{select = 'cp{3'}]", "cp{3"),
            ("skip = {a = 1}", "cannot be that table"),
            ("skip = 'a'\ninherit.skip = 'add'", "add"),
        ] {
            let error = get(text, &[], "skip", Form::Joined(" ")).unwrap_err();
            assert!(error.message.contains(named) && error.hint.is_some(), "{error}");
        }
    }
}
