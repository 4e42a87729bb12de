//! Generates the tables of flags and recipe keys in `docs/reference.md`, from `whlfactory -h` and `whlfactory schema`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

const UPDATE: &str = "WHLFACTORY_UPDATE_REFERENCE";

#[test]
fn the_reference_lists_every_flag_and_key() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference.md");
    let shipped = fs_err::read_to_string(&path).unwrap();
    let current = replace_part(&shipped, "commands", &commands());
    let current = replace_part(&current, "keys", &keys());
    if std::env::var_os(UPDATE).is_some() {
        fs_err::write(path, current).unwrap();
    } else {
        assert!(
            shipped == current,
            "docs/reference.md is out of date. Run: {UPDATE}=1 cargo test reference::"
        );
    }
}

/// Replaces what stands between the two comments that mark a generated part of the page.
fn replace_part(page: &str, name: &str, text: &str) -> String {
    let start = format!("<!-- generated: {name} -->");
    let end = "<!-- end -->";
    let (before, rest) = page.split_once(&start).unwrap();
    let (_, after) = rest.split_once(end).unwrap();
    format!("{before}{start}\n\n{}\n\n{end}{after}", text.trim())
}

/// The help shows the values of variables, and wraps at the terminal's width. So it gets no variable but a large width.
fn output_of(arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_whlfactory"));
    let output = command.args(arguments).env_clear().env("COLUMNS", "1000").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn table_row(cells: &[&str]) -> String {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|").replace('\n', " ")));
    format!("| {} |\n", cells.join(" | "))
}

/// A line of the help: a command, an argument or an option.
struct Entry<'a> {
    heading: &'a str,
    name: &'a str,
    meaning: &'a str,
}

fn entries_of(help: &str) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for paragraph in help.split("\n\n") {
        let Some((heading, lines)) = paragraph.split_once(":\n") else { continue };
        for line in lines.lines().map(str::trim) {
            let (name, meaning) = line.split_once("  ").unwrap_or((line, ""));
            entries.push(Entry { heading, name, meaning: meaning.trim() });
        }
    }
    entries
}

/// A section for the build, and one for each subcommand.
fn commands() -> String {
    let mut shown = BTreeSet::new();
    let help = output_of(&["-h"]);
    let mut text = command_section("whlfactory", &help, &mut shown);
    for entry in entries_of(&help) {
        if entry.heading == "Commands" && entry.name != "help" {
            let title = format!("whlfactory {}", entry.name);
            text += &command_section(&title, &output_of(&[entry.name, "-h"]), &mut shown);
        }
    }
    text
}

/// An option whose row is among those already `shown` is only named.
fn command_section(title: &str, help: &str, shown: &mut BTreeSet<String>) -> String {
    let mut rows = String::new();
    let mut repeated = Vec::new();
    for entry in entries_of(help) {
        if ["Commands", "Examples"].contains(&entry.heading) || entry.name == "-h, --help" {
            continue;
        }
        let row = argument_row(&entry);
        let is_new = shown.insert(row.clone());
        match entry.name.split(' ').find(|word| word.starts_with("--")) {
            Some(flag) if !is_new => repeated.push(format!("`{flag}`")),
            _ => rows += &row,
        }
    }

    let mut text = format!("### {title}\n\n{}.\n\n", help.lines().next().unwrap());
    if !rows.is_empty() {
        text += &format!("| argument | meaning |\n|---|---|\n{rows}\n");
    }
    if !repeated.is_empty() {
        text += &format!("It also takes {}.\n\n", repeated.join(", "));
    }
    text
}

fn argument_row(entry: &Entry) -> String {
    let mut name = format!("`{}`", entry.name.replace(['<', '>'], ""));
    let variable = Regex::new(r" ?\[env: (\w+)=\]").unwrap();
    if let Some(found) = variable.captures(entry.meaning) {
        name += &format!("<br>`{}`", &found[1]);
    }
    let meaning = variable.replace(entry.meaning, "");
    let meaning = meaning.replace(" [default:", ". Default:").replace(" [possible values:", ". Values:");
    let meaning = meaning.replace("[default:", "Default:").replace("[possible values:", "Values:");
    let closing_bracket = Regex::new(r"((?:Default|Values): [^\]]*)\]").unwrap();
    table_row(&[&name, &closing_bracket.replace_all(&meaning, "$1")])
}

/// One table, with each key under its full name.
fn keys() -> String {
    let schema: Value = serde_json::from_str(&output_of(&["schema"])).unwrap();
    let mut table = KeyTable { schema: &schema, expanded: Vec::new(), rows: String::new() };
    table.add_keys_of(&schema, "");
    format!("| key | value | meaning |\n|---|---|---|\n{}", table.rows)
}

struct KeyTable<'a> {
    schema: &'a Value,
    /// The definitions whose keys have been listed.
    expanded: Vec<&'a Value>,
    rows: String,
}

impl<'a> KeyTable<'a> {
    fn add_keys_of(&mut self, section: &'a Value, prefix: &str) {
        for (name, key) in section["properties"].as_object().unwrap() {
            // The sections that a flavour or a system can repeat are listed only at the top level.
            let is_repeatable = self.schema["definitions"]["Layer"]["properties"][name] == *key;
            if is_repeatable && !prefix.is_empty() {
                continue;
            }
            let full_name = format!("{prefix}{name}");
            let kind = self.definition(key).unwrap_or(key);
            let meaning = key["description"].as_str().or(kind["description"].as_str()).unwrap();
            self.rows += &table_row(&[&format!("`{full_name}`"), &self.value_of(kind), meaning]);

            for (inner, joint) in
                [(key, "."), (&key["items"], "[]."), (&key["additionalProperties"], ".NAME.")]
            {
                let Some(definition) = self.definition(inner) else { continue };
                if definition["properties"].is_object() && !self.expanded.contains(&definition) {
                    self.expanded.push(definition);
                    self.add_keys_of(definition, &format!("{full_name}{joint}"));
                }
            }
        }
    }

    /// The definition that a key refers to, if it is of a named type.
    fn definition(&self, key: &Value) -> Option<&'a Value> {
        let reference = key["$ref"].as_str().or(key["anyOf"][0]["$ref"].as_str())?;
        self.schema.pointer(reference.strip_prefix('#')?)
    }

    /// Names the kind of a value, or lists its choices.
    fn value_of(&self, kind: &Value) -> String {
        if let Some(choices) = choices_of(kind) {
            return choices;
        }
        let (word, inner) = match kind["type"].as_str().or(kind["type"][0].as_str()).unwrap() {
            "array" => ("list", &kind["items"]),
            "object" => ("map", &kind["additionalProperties"]),
            "string" => return "text".to_owned(),
            other => return other.to_owned(),
        };
        match self.definition(inner).and_then(choices_of) {
            Some(choices) => format!("{word} of {choices}"),
            None => word.to_owned(),
        }
    }
}

/// Leaves out other spellings, such as `Release` beside `release`.
fn choices_of(kind: &Value) -> Option<String> {
    let names = kind["enum"].as_array()?.iter().filter_map(Value::as_str);
    let names = names.filter(|name| !name.contains(char::is_uppercase));
    Some(Vec::from_iter(names.map(|name| format!("`{name}`"))).join(", "))
}
