//! The only user of serde_yaml, with readers for the values that it would get wrong.
//!
//! `3.10` survives only when read straight into a string, so nothing here goes through an untyped value first.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::expansion::Expansion;
use super::merge::Map;
use super::schema::{Forward, Project, Recipe, Texts};
use super::text::Text;
use crate::error::{Error, Result};
use crate::system::limits::{FLAVOURS, PLATFORMS, PYTHONS, check_glob};
use crate::system::process::check_interrupt;

const FORMAT: u32 = 1;

/// The recipe, and about the memory that it takes.
pub fn parse(text: &str, path: &Path) -> Result<(Recipe, usize)> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    let mut expansion = Expansion::default();
    let measured = expansion.measure(text);
    check_interrupt()?;
    if let Err(error) = measured {
        let in_file = |refusal: Error| refusal.detail(format!("--> {}", path.display()));
        return Err(expansion.refusal.map_or_else(|| explain(&error, text, path), in_file));
    }
    // A newer recipe's unknown keys would hide the real cause.
    if let Ok(Versioned { format: Some(format) }) = serde_yaml::from_str(text)
        && format != FORMAT
    {
        return Err(Error::input(format!(
            "{} is in format {format}, and this whlfactory reads format {FORMAT}",
            path.display()
        ))
        .hint("upgrade whlfactory"));
    }
    let recipe: Option<Recipe> = serde_yaml::from_str(text).map_err(|error| explain(&error, text, path))?;
    let recipe = recipe.unwrap_or_default();
    FLAVOURS.check("the recipe's `flavours`", recipe.flavour_count())?;
    PYTHONS.check("the recipe's `python`", recipe.python.items().len())?;
    PLATFORMS.check("the recipe's `platforms`", recipe.platforms.items().len())?;
    Ok((recipe, expansion.size()))
}

fn explain(error: &serde_yaml::Error, text: &str, path: &Path) -> Error {
    let message =
        error.to_string().replace("unknown field", "unknown key").replace("duplicate field", "duplicate key");
    let Some(at) = error.location() else {
        return Error::input(format!("{}: {message}", path.display()))
            .hint("write one YAML document, with few aliases and no control characters");
    };
    let message = message.replacen(&format!(" at line {} column {}", at.line(), at.column()), "", 1);
    // serde_yaml would show 3.10 as 3.1.
    let message = match message.split_once("floating point `").zip(message.split_once("`, expected")) {
        Some(((start, _), (_, end))) => format!("{start}a number, expected{end}"),
        None => message,
    };
    let line = text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
    let hint = hint_for(&message, line);
    Error::input(message)
        .detail(crate::project::excerpt::excerpt(path, text, at.line(), at.column()))
        .hint(hint)
}

/// The likely cure for serde_yaml's `message` about a `line` of the recipe.
fn hint_for(message: &str, line: &str) -> &'static str {
    if message.contains("`<<`") {
        "merge keys are not applied: put shared keys at the top level, which flavours inherit"
    } else if message.contains("over the limit") {
        "put long text in a file, and name the file"
    } else if message.contains("expected a sequence") {
        "write a list, such as [a, b]"
    } else if line.starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains('\\') {
        "put backslashes in single quotes, or use forward slashes"
    } else if ["while parsing a flow", "anchor", "alias"].iter().any(|sign| message.contains(sign)) {
        "close every bracket, and put quotes around a value that has ${...} or starts with *"
    } else {
        "docs/reference.md lists every key"
    }
}

/// Reads a scalar as it is written. An error from the function then points at that scalar.
struct Scalar<F>(F);

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> Visitor<'de> for Scalar<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> DeserializeSeed<'de> for Scalar<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Scalar(Text::parse).deserialize(deserializer)
    }
}

/// The next key of a map. serde_yaml lets a repeated one pass, and takes `<<` for a name.
fn next_key<'de, A: MapAccess<'de>>(
    map: &mut A,
    seen: &mut HashSet<String>,
) -> Result<Option<String>, A::Error> {
    map.next_key_seed(Scalar(|key: &str| match key {
        "<<" => Err("unknown key `<<`".to_owned()),
        _ if !seen.insert(key.to_owned()) => Err(format!("duplicate key `{key}`")),
        _ => Ok(key.to_owned()),
    }))
}

/// Reads a map into a `T`.
struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<Map<T>> {
    type Value = Map<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map, such as {NAME: value}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        let mut seen = HashSet::new();
        while let Some(key) = next_key(&mut map, &mut seen)? {
            entries.push((key, map.next_value()?));
        }
        Ok(Map(entries))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Entries<Project> {
    type Value = Project;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the keys of [project], such as {name: demo, version: 1.0}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Project, A::Error> {
        let mut table = toml::Table::new();
        let mut seen = HashSet::new();
        while let Some(key) = next_key(&mut map, &mut seen)? {
            let value = match key.as_str() {
                "name" | "version" | "description" | "requires-python" => map.next_value::<String>()?.into(),
                "keywords" => map.next_value::<Vec<String>>()?.into(),
                _ => map.next_value()?,
            };
            table.insert(key, value);
        }
        Ok(Project(table))
    }
}

impl<'de> Deserialize<'de> for Project {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Entries<Forward> {
    type Value = Forward;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a variable's name, a pattern, or {define: NAME, from: [VARIABLE, ALIAS]}")
    }

    fn visit_str<E: de::Error>(self, pattern: &str) -> Result<Forward, E> {
        check_glob(pattern).map_err(|error| E::custom(error.message))?;
        Ok(Forward::Pattern(pattern.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Forward, A::Error> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Renamed {
            define: String,
            from: Vec<String>,
        }
        let Renamed { define, from } = Renamed::deserialize(de::value::MapAccessDeserializer::new(map))?;
        Ok(Forward::Renamed { define, from })
    }
}

impl<'de> Deserialize<'de> for Forward {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Entries::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Entries<Texts> {
    type Value = Texts;

    // A number with a point arrives without its digits.
    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list; put a number such as 3.10 in quotes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Texts, E> {
        Ok(Texts(vec![Text::parse(text).map_err(E::custom)?]))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Texts, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Texts, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Texts, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Texts)
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Entries::<Self>(PhantomData))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::Os;

    fn recipe(text: &str) -> Recipe {
        parse(text, Path::new("r.yaml")).unwrap().0
    }

    #[test]
    fn numbers_stay_as_written() {
        let recipe = recipe(
            "python: [3.9, 3.10]\nproject: {name: a, version: 1.10}\nbuild: {define: {V: 1.50, B: ON}}",
        );
        assert_eq!(recipe.python.items(), ["3.9", "3.10"]);
        assert_eq!(recipe.project.get().unwrap().0["version"].as_str(), Some("1.10"));
        let defines: Vec<String> =
            recipe.build.or_default().define.entries().map(|(_, v)| v.to_string()).collect();
        assert_eq!(defines, ["1.50", "ON"]);
    }

    #[test]
    fn layers_merge_in_order() {
        let recipe = recipe(
            "
build: {define: {A: top, B: top, C: top, D: top, GONE: top}, requires: [a]}
test: {command: pytest}
os: {linux: {build: {define: {B: os, C: os, D: os}}}, windows: {build: {define: {A: windows}}}}
flavours:
  plain:
  x:
    build: {define: {C: x, D: x, GONE: null}, requires: [b]}
    test: null
    os: {linux: {build: {define: {D: x-os}}}}
",
        );
        let flavours = recipe.named_flavours();
        assert!(recipe.layer_for(&flavours[0].1, Os::Linux).test.get().is_some());
        let layer = recipe.layer_for(&flavours[1].1, Os::Linux);
        let build = layer.build.or_default();
        let defines: Vec<String> =
            build.define.entries().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(defines, ["A=top", "B=os", "C=x", "D=x-os"]);
        assert_eq!(build.requires.items().len(), 2);
        assert!(layer.test.get().is_none());
    }

    #[test]
    fn errors_point_at_the_line() {
        for (text, message, line) in [
            ("python: [3.9]\nbiuld: {}", "unknown key `biuld`", 2),
            ("build:\n  define:\n    A: 1\n    A: 2", "duplicate key `A`", 4),
            ("build:\n  define:\n    <<: {A: 1}", "merge keys are not applied", 3),
            ("\nprepare: ['run ${sorce}']", "unknown placeholder ${sorce}", 2),
            ("python-search: [\"C:\\tools\"]", "single quotes", 1),
            ("build:\n  mode: fast", "expected one of", 2),
            ("python: 3.9", "write a list", 1),
            ("stage:\n  - {from: ${build}/a, to: b}", "put quotes", 2),
        ] {
            let error = parse(text, Path::new("r.yaml")).unwrap_err().to_string();
            assert!(error.contains(message) && error.contains(&format!("r.yaml:{line}:")), "{error}");
        }
    }

    #[test]
    fn an_empty_recipe_is_fine_and_a_newer_one_is_not() {
        assert!(recipe("# nothing yet\n").python.get().is_none());
        let error = parse("new-key: 1\nformat: 2", Path::new("r.yaml")).unwrap_err().to_string();
        assert!(error.contains("format 2") && error.contains("upgrade"), "{error}");
    }

    #[test]
    fn aliases_work_until_they_pass_a_limit() {
        assert_eq!(recipe("python: &a [3.9]\nplatforms: *a").platforms.items(), ["3.9"]);
        let repeated = |value: String| format!("python: [&a {value}{}]", ", *a".repeat(50));
        let tenfold = (1..6).map(|at| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(10)));
        for (text, limit) in [
            (repeated("x".repeat(100_000)), "4 MiB"),
            (repeated(format!("1.{}", "0".repeat(100_000))), "4 MiB"),
            (format!("a0: &a0 [{}]\n{}", "x,".repeat(100), String::from_iter(tenfold)), "50000 values"),
            ("project: &a {urls: *a}".to_owned(), "100 levels"),
            (format!("project: {}", "[']',".repeat(200_000)), "100 levels"),
        ] {
            let error = parse(&text, Path::new("r.yaml")).unwrap_err().message;
            assert!(error.ends_with(&format!("over the limit of {limit}")), "{error}");
        }
    }

    #[test]
    fn fuzz_a_recipe_is_read_or_refused_with_a_cure() {
        let samples = [
            "format: 1\npython: &p [3.9, '3.10']\nproject: {name: a, urls: {b: c}}\nplatforms: *p\nprepare:\n- >\n  a\n",
            "build: {define: {A: '${source}'}, forward-env: [A*, {define: B, from: [C]}]}\nflavours:\n  a:\n  \
             b: {build: {define: {A:BOOL: ~}}, os: {linux: {stage: [{from: \"é\\n\"}]}}}\n",
        ];
        let words = [
            "&a ", "*a", "[", "{", "}", ": ", "\n", "\r", "\t", "!x ", "!!int ", "? ", "---\n", "é", "'",
            "<<",
        ];
        crate::fuzz::mutate(&samples, &words, |text| match parse(text, Path::new("r.yaml")) {
            Ok((recipe, _)) => {
                for (_, flavour) in recipe.named_flavours() {
                    recipe.layer_for(&flavour, Os::Linux);
                }
            }
            Err(error) => assert!(error.kind == crate::error::Kind::Input && error.hint.is_some(), "{error}"),
        });
    }
}
