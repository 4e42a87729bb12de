//! `entry_points.txt`: written from `[project]`, and held to the entry points specification whoever wrote it.

use toml::Table;

use super::name::{is_identifier, normalise};
use super::text::one_line;
use crate::error::{Error, Result};

pub const FILE: &str = "entry_points.txt";
const EXAMPLE: &str = "write it like `tool = \"package.module:function\"`";

/// The keys of `[project]` that stand for groups, with those groups.
const SCRIPTS: [(&str, &str); 2] = [("scripts", "console_scripts"), ("gui-scripts", "gui_scripts")];

/// The file's text for a `[project]` table. Empty if it has no entry points.
pub fn from_project(project: &Table) -> Result<String> {
    let blame = |key: &str, error: Error| error.context(format!("`project.{key}` is not valid"));
    let mut text = String::new();
    if let Some(groups) = project.get("entry-points") {
        append_plugins(&mut text, groups).map_err(|error| blame("entry-points", error))?;
    }
    for (key, group) in SCRIPTS {
        if let Some(entries) = project.get(key) {
            append_group(&mut text, group, entries).map_err(|error| blame(key, error))?;
        }
    }
    Ok(text)
}

/// Checks a file that another tool wrote.
pub fn check(text: &str) -> Result<()> {
    let mut group = None;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
        match (line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')), group, line.split_once('=')) {
            // setup.py takes colons too, and some plugin systems use them.
            (Some(name), ..) => {
                group = Some(name.trim());
                check_group(&name.trim().replace(':', "."))?;
            }
            (None, Some(group), Some((name, target))) => check_entry(group, name, target)?,
            _ => {
                return Err(Error::input(format!("{FILE} has a line that is no entry point: {line:?}"))
                    .hint("write `name = package.module:function`, under a `[group]`"));
            }
        }
    }
    Ok(())
}

fn table(value: &toml::Value) -> Result<&Table> {
    value.as_table().ok_or_else(|| Error::input(format!("{value} is not a table")).hint(EXAMPLE))
}

/// Appends the groups of `project.entry-points`.
fn append_plugins(text: &mut String, groups: &toml::Value) -> Result<()> {
    for (group, entries) in table(groups)? {
        if is_for_scripts(group) {
            return Err(Error::input(format!("the group {group} is reserved"))
                .hint("use `project.scripts` or `project.gui-scripts`"));
        }
        append_group(text, group, entries)?;
    }
    Ok(())
}

fn append_group(text: &mut String, group: &str, entries: &toml::Value) -> Result<()> {
    check_group(group)?;
    let entries = table(entries)?;
    if entries.is_empty() {
        return Ok(());
    }
    *text += &format!("[{group}]\n");
    for (name, target) in entries {
        let target = target.as_str().ok_or_else(|| {
            Error::input(format!("{name:?} is not given a string"))
                .hint("put quotes around a name that has dots")
        })?;
        *text += &format!("{} = {}\n", one_line(name)?, one_line(target)?);
        check_entry(group, name, target)?;
    }
    text.push('\n');
    Ok(())
}

fn is_for_scripts(group: &str) -> bool {
    SCRIPTS.iter().any(|(_, known)| *known == group)
}

fn is_word(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn check_group(group: &str) -> Result<()> {
    if group.replace('-', "_").split('.').all(is_word) {
        return Ok(());
    }
    Err(Error::input(format!("{group:?} is not a group name")).hint("write words joined by dots"))
}

fn check_entry(group: &str, name: &str, target: &str) -> Result<()> {
    let name = name.trim();
    let target = target.trim();
    let is_script = is_for_scripts(group);
    let (reference, extras) =
        target.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((target, ""));
    let (module, object) = reference.split_once(':').map_or((reference, None), |(a, b)| (a, Some(b)));
    // A script's launcher has the names as code. A plugin's are looked up, so `2to3` and `class` work there.
    let is_dotted =
        |names: &str| names.trim().split('.').all(if is_script { is_identifier } else { is_word });
    let fault = if name.is_empty() || name.starts_with(['[', '#', ';']) || name.contains(['=', '\0']) {
        "its name is empty, starts with `[`, `#` or `;`, or has `=`"
    } else if is_script && (name.contains(['/', '\\']) || matches!(name, "." | "..")) {
        "a script's name is a file's, with no folder"
    } else if !is_dotted(module) || !object.is_none_or(is_dotted) {
        "its value is not Python names joined by dots, with one colon at most"
    } else if is_script && object.is_none() {
        "a script needs a function, after a colon"
    } else if !extras.trim().is_empty() && extras.split(',').any(|extra| normalise(extra.trim()).is_err()) {
        "what stands in its brackets is not a list of extras"
    } else {
        return Ok(());
    };
    Err(Error::input(format!("{name:?} = {target:?} is not an entry point")).detail(fault).hint(EXAMPLE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_installers_and_importlib_take_passes() {
        let text = "# note\n[console_scripts]\na-b.c+ = a.b:C.d\né = é : f [x, y-z] \n\n[a-b.c:d]\n\
            one two = a\n.py = 2to3.class\ntext/x:y = a:napari.yaml[]\n";
        assert_eq!(check(text), Ok(()));
    }

    #[test]
    fn a_faulty_script_is_refused_from_either_source() {
        let targets =
            ["https://a.invalid/b", "a", "a:", ":b", "a:b:c", "a-b:c", "a:b()", "a..b:c", "a/b.py:c", ""];
        let more = ["a:b c", "1a:b", "a.class:b", "a:b [c", "a:b [c d]", "a:b [c] d"];
        let names = ["", "[a", "#a", "../a", "a\\b", "a=b"].map(|name| (name, "a:b"));
        for (name, target) in targets.into_iter().chain(more).map(|target| ("tool", target)).chain(names) {
            for (key, group) in SCRIPTS {
                let error =
                    from_project(&format!("{key}.'{name}' = '{target}'").parse().unwrap()).unwrap_err();
                assert!(error.to_string().contains(&format!("{name:?} = {target:?} is not")), "{error}");
                // In the file, that is a comment.
                assert!(name == "#a" || check(&format!("[{group}]\n{name} = {target}")).is_err(), "{name}");
            }
        }
    }

    #[test]
    fn a_faulty_plugin_or_group_is_refused() {
        for text in ["[a]\nb = c d", "[a]\nb = https://c", "[a]\nb =", "[a b]\n", "[a.]\n", "b = c", "[a]\nb"]
        {
            assert!(check(text).is_err(), "{text}");
        }
    }
}
