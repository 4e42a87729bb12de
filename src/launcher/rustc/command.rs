//! Reads the command line that cargo gives rustc.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::launcher::option::is_among;

/// The options that take the next word, unless an equals sign joins it to them.
const WITH_VALUE: &str = "--crate-name --crate-type --edition --emit --error-format --json --cfg --check-cfg \
    --cap-lints --target --diagnostic-width --color --allow --warn --deny --forbid --force-warn --out-dir --extern \
    -A -W -D -F -C -L -l";

/// The options under `-C` that read no file, and do not depend on the machine.
const CODE_OPTIONS: &str = "opt-level debuginfo debug-assertions overflow-checks embed-bitcode codegen-units panic lto \
    linker-plugin-lto metadata extra-filename strip prefer-dynamic target-feature relocation-model \
    force-frame-pointers symbol-mangling-version linker";

/// One crate's compile.
#[derive(Debug, Default)]
pub struct Command {
    pub source: String,
    pub out_dir: PathBuf,
    /// The files of the crates that it depends on directly. Each holds a digest of those behind it.
    pub crates: Vec<PathBuf>,
    /// Its options and their values, less those that only name the target folder.
    pub options: Vec<(String, String)>,
    /// Whether it reads and writes only what the key and the store know of.
    pub is_known: bool,
    /// cargo caps the lints of every crate from a registry or from git, and of no other.
    pub is_downloaded: bool,
}

impl Command {
    /// `None` for a question, or for a build script's trial.
    pub fn parse(words: &[String]) -> Option<Self> {
        let mut command = Self { is_known: true, ..Self::default() };
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let (name, joined) = split_option(word);
            if is_among(name, WITH_VALUE) {
                let value = joined.or_else(|| words.next().map(String::as_str))?;
                command.add_option(name, value);
            } else if word.ends_with(".rs") && !word.starts_with('-') && command.source.is_empty() {
                command.source.clone_from(word);
            } else {
                command.is_known = false;
            }
        }
        let is_cargos = command.values("--json").next().is_some() && command.out_dir.is_absolute();
        if !is_cargos || command.source.is_empty() {
            return None;
        }
        // Without it, the outputs cannot be told from another crate's.
        command.is_known &= !command.extra_filename().is_empty();
        Some(command)
    }

    fn add_option(&mut self, name: &str, value: &str) {
        let mut kept = value;
        match name {
            "--out-dir" => return self.out_dir = value.into(),
            "-L" if value.starts_with("dependency=") => return,
            "--extern" => {
                if let Some((alias, file)) = value.split_once('=') {
                    self.crates.push(file.into());
                    kept = alias;
                }
            }
            "--cap-lints" => self.is_downloaded = true,
            // Native libraries go into the crate, and rustc does not list them.
            "-L" | "-l" => self.is_known = false,
            "-C" => self.is_known &= is_among(value.split('=').next().unwrap_or_default(), CODE_OPTIONS),
            "--target" => self.is_known &= !value.ends_with(".json"),
            "--emit" => {
                self.is_known &= value.split(',').all(|kind| is_among(kind, "dep-info metadata link"))
            }
            // What ships is linked in each cell. Build scripts and macros only run here.
            "--crate-type" => {
                let is_build_script = self.name().starts_with("build_script_");
                self.is_known &= is_among(value, "lib rlib proc-macro") || is_build_script;
            }
            _ => {}
        }
        self.options.push((name.to_owned(), kept.to_owned()));
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| value.as_str())
    }

    fn name(&self) -> &str {
        self.values("--crate-name").next().unwrap_or_default()
    }

    fn extra_filename(&self) -> &str {
        self.values("-C").find_map(|value| value.strip_prefix("extra-filename=")).unwrap_or_default()
    }

    /// The name of each output, less `lib` and its suffix.
    pub fn stem(&self) -> String {
        format!("{}{}", self.name(), self.extra_filename())
    }

    /// Where rustc lists what it has read.
    pub fn dep_info(&self) -> PathBuf {
        self.out_dir.join(format!("{}.d", self.stem()))
    }

    pub fn is_unlimited_pyo3(&self) -> bool {
        is_among(self.name(), "pyo3 pyo3_ffi") && !self.values("--cfg").any(|cfg| cfg == "Py_LIMITED_API")
    }

    /// Whether a procedural macro can run in this compile. A crate may export another's macros, so this leaves a mark
    /// beside its outputs for the crates that use it.
    pub fn passes_on_macros(&self) -> Result<bool> {
        let mark = |output: &Path| output.with_extension("has-macros");
        let is_macro =
            |file: &Path| file.extension().is_some_and(|suffix| suffix != "rlib" && suffix != "rmeta");
        let has_macros = self.crates.iter().any(|file| is_macro(file) || mark(file).exists());
        if has_macros {
            fs_err::write(mark(&self.out_dir.join(format!("lib{}", self.stem()))), "")?;
        }
        Ok(has_macros)
    }
}

/// An option's name, and its value if that is in the same word.
fn split_option(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    }
    match word.split_at_checked(2) {
        Some((name, value)) if name.starts_with('-') && !value.is_empty() => (name, Some(value)),
        _ => (word, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(more: &str) -> Option<Command> {
        let line =
            format!("--crate-name a src/lib.rs --json=artifacts -C extra-filename=-1 --out-dir /t {more}");
        Command::parse(&shlex::split(&line).unwrap())
    }

    #[test]
    fn only_what_is_known_is_shared() {
        let command =
            parse("--crate-type lib -Copt-level=3 -L dependency=/t --extern b=/t/libb-2.rmeta").unwrap();
        assert!(command.is_known && command.options.iter().all(|(_, value)| !value.contains("/t")));
        assert_eq!(command.dep_info(), Path::new("/t/a-1.d"));
        for option in [
            "-l static=z",
            "-L native=/z",
            "-C target-cpu=native",
            "--crate-type cdylib",
            "-Z x",
            "@file",
            "--emit=asm",
        ] {
            assert!(!parse(option).unwrap().is_known, "{option}");
        }
        assert!(Command::parse(&["-vV".to_owned()]).is_none());
    }
}
