//! Reads custom commands and scripts for their use of Python and of environment variables.

use std::collections::BTreeSet;
use std::env::consts::EXE_EXTENSION;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ninja::{Edge, Graph};

const SCRIPT_LIMIT: u64 = 1 << 20;

static RUNS_PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(\b(python|pypy)[0-9.]*t?(\.exe)?|\.py)([\s"');]|$)"#).expect("a valid pattern")
});

/// How CMake, Python and the shells read a variable.
static READS_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(?:\$?\bENV[{ ]|(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["']|\$|%)(\w+)"#)
        .expect("a valid pattern")
});

/// `programs` is the build environment's `bin`.
pub fn may_run_python(edge: &Edge, graph: &Graph, programs: &Path) -> bool {
    let commands = edge.joined_commands();
    !commands.is_empty()
        && (RUNS_PYTHON.is_match(commands.as_bytes())
            || edge.words().iter().any(|word| {
                !word.contains('/') && programs.join(word).with_added_extension(EXE_EXTENSION).is_file()
            })
            || scripts_of(edge, graph).iter().any(|script| RUNS_PYTHON.is_match(script)))
}

/// The folders that a custom command changes to.
pub fn working_folders(edge: &Edge) -> Vec<PathBuf> {
    let words = shlex::split(edge.joined_commands()).unwrap_or_default();
    words.windows(2).filter(|pair| pair[0] == "cd").map(|pair| PathBuf::from(&pair[1])).collect()
}

/// The text of the scripts that a command names.
pub fn scripts_of(edge: &Edge, graph: &Graph) -> Vec<Vec<u8>> {
    let words = edge.words();
    let mut folder = graph.folder.clone();
    let mut scripts = Vec::new();
    for (at, word) in words.iter().enumerate() {
        match at.checked_sub(1).map(|before| words[before].as_str()) {
            Some("cd") => folder = folder.join(word),
            _ => scripts.extend(script(&folder.join(word))),
        }
    }
    scripts
}

/// The text of a file, if it is a script.
pub fn script(path: &Path) -> Option<Vec<u8>> {
    let known = match path.extension().and_then(|suffix| suffix.to_str()) {
        Some("py" | "sh" | "bash" | "bat" | "cmd" | "cmake") => true,
        Some(_) => path.ends_with("CMakeLists.txt").then_some(true)?,
        None => false,
    };
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= SCRIPT_LIMIT)?;
    std::fs::read(path).ok().filter(|text| known || text.starts_with(b"#!"))
}

pub fn variables_read(scripts: impl IntoIterator<Item = Vec<u8>>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for script in scripts {
        names.extend(
            READS_VARIABLE
                .captures_iter(&script)
                .map(|found| String::from_utf8_lossy(&found[1]).into_owned()),
        );
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_is_told_from_folders_named_after_it() {
        for command in
            ["cd /b && python3 -m x", "sh -c \"/e/bin/python3.13t x\"", "./gen.py", "C:/e/python.exe -m x"]
        {
            assert!(RUNS_PYTHON.is_match(command.as_bytes()), "{command}");
        }
        assert!(!RUNS_PYTHON.is_match(b"cmake -E copy /python/a /my-python-lib/b.pyi"));
    }

    #[test]
    fn variables_are_found_in_each_language() {
        let script = b"if(DEFINED ENV{A})\nfind_path(X HINTS ENV B)\nos.environ.get('C'), os.getenv(\"D\")\necho $E ${not} $ENV{F}";
        assert_eq!(Vec::from_iter(variables_read([script.to_vec()])), ["A", "B", "C", "D", "E", "F"]);
    }
}
