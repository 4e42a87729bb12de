//! What cargo says of its crates and build scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Deserialize;

use crate::backend::{CellBuild, PythonUse, Ran};
use crate::error::{Error, Result};
use crate::guard::{Command, Role};
use crate::system::files;

/// One line of `--message-format json`.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Message {
    CompilerArtifact(Artifact),
    BuildScriptExecuted(Script),
}

/// What a crate was compiled to, now or earlier.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub manifest_path: PathBuf,
    target: Target,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
    fresh: bool,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

/// What a build script said, now or when it last ran.
#[derive(Deserialize)]
pub struct Script {
    pub package_id: String,
    pub cfgs: Vec<String>,
    pub out_dir: PathBuf,
    linked_libs: Vec<String>,
    linked_paths: Vec<String>,
}

/// What cargo has reported during one build.
#[derive(Default)]
pub struct Messages {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<Script>,
    /// When each crate that was not fresh began to compile.
    pub started: BTreeMap<String, Instant>,
    /// Those of them that compile for each interpreter.
    pub bindings: BTreeSet<String>,
    pub ran: Vec<Ran>,
    /// The last command that ran. The project's own crate waits for all others, so it is that crate's.
    pub last_command: Option<String>,
}

impl Artifact {
    /// Its library, if it is a procedural macro.
    pub fn macro_library(&self) -> Option<&PathBuf> {
        if self.target.kind == ["proc-macro"] { self.filenames.first() } else { None }
    }
}

impl Messages {
    pub fn add(&mut self, message: Message) {
        match message {
            Message::BuildScriptExecuted(script) => self.scripts.push(script),
            Message::CompilerArtifact(artifact) => {
                let (name, version) = name_and_version(&artifact.package_id);
                let name = format!("{name} v{version}");
                let start = self.started.get(&name);
                let was_compiled = !artifact.fresh && artifact.target.kind != ["custom-build"];
                if was_compiled && let Some(&start) = start {
                    let file = artifact.target.src_path.clone();
                    let python_use =
                        if self.bindings.contains(&name) { PythonUse::Binding } else { PythonUse::None };
                    self.ran.push(Ran { file, is_compile: true, python_use, took: start.elapsed() });
                }
                self.artifacts.push(artifact);
            }
        }
    }

    /// The build's compile options, for the audit. rustc's command for the project's crate has all those that cargo
    /// gives every crate.
    pub fn compiles(&self, manifest: &Path, cell: &CellBuild) -> Vec<Command> {
        // cargo prints no command for a fresh crate, and no crate is fresh once those options have changed.
        let kept = cell.tree.state("rustc-command");
        let command = self.last_command.clone().or_else(|| files::load(&kept)).unwrap_or_default();
        // Without the file, a resumed run lacks only a warning that this run gives.
        _ = files::save(&kept, &command);
        let mut commands = vec![compile_record(manifest, &command)];
        for script in &self.scripts {
            if let Some(flags) = script.compiler_flags() {
                commands.push(compile_record(script.package().as_ref(), &flags));
            }
        }
        commands
    }

    /// The program or shared library of the crate in `manifest`, and its static and import libraries.
    pub fn library(&self, manifest: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
        let own = self.artifacts.iter().filter(|artifact| artifact.manifest_path == manifest);
        if let Some(program) = own.clone().find_map(|artifact| artifact.executable.clone()) {
            return Ok((program, Vec::new()));
        }
        let files = Vec::from_iter(own.flat_map(|artifact| &artifact.filenames).cloned());
        let Some(library) = files.iter().find(|file| is_shared_library(file)).cloned() else {
            return Err(Error::step("cargo made no shared library")
                .hint("remove `build.target` from cargo's configuration"));
        };
        Ok((library, files.into_iter().filter(|file| is_archive(file)).collect()))
    }
}

impl Script {
    pub fn package(&self) -> &str {
        name_and_version(&self.package_id).0
    }

    /// The options that it has given a C compiler. cc-rs prints each variable that it reads, such as
    /// `CFLAGS = Some(-O3)`, wherever that was set.
    fn compiler_flags(&self) -> Option<String> {
        let places = ["output", "run/stdout"].map(|name| self.out_dir.with_file_name(name));
        let text = places.iter().find_map(|place| std::fs::read_to_string(place).ok())?;
        let variables = text.lines().filter_map(|line| line.split_once(" = Some("));
        let flags = variables.filter(|(name, _)| name.contains("FLAGS"));
        Some(Vec::from_iter(flags.map(|(_, value)| value.trim_end_matches(')'))).join(" "))
    }

    /// Where it has the linker look.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.linked_paths.iter().map(|path| without_kind(path).into())
    }

    /// The libraries that it links, as far as they are in the folders that it names.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let spellings = |name: &str| {
            [("lib", "a"), ("lib", "so"), ("lib", "dylib"), ("", "lib"), ("", "dll")]
                .map(|(prefix, suffix)| format!("{prefix}{name}.{suffix}"))
        };
        let names =
            Vec::from_iter(self.linked_libs.iter().map(|name| without_kind(name)).flat_map(spellings));
        let files = self.folders().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter(|file| file.is_file()).collect()
    }
}

fn compile_record(file: &Path, command: &str) -> Command {
    let words = command.split_whitespace().map(|word| word.trim_matches(['`', '"', '\'']).to_owned());
    Command { file: file.to_owned(), role: Role::Compile, words: words.collect(), headers: Vec::new() }
}

fn is_shared_library(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "so" || suffix == "dll" || suffix == "dylib")
}

pub fn is_archive(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "a" || suffix == "lib")
}

/// Splits a line of cargo's after the crate's name and version.
pub fn split_name(text: &str) -> (&str, &str) {
    let end = text.match_indices([' ', ':']).nth(1).map_or(text.len(), |(at, _)| at);
    text.split_at(end)
}

/// Drops the kind from `static=name` or `native=folder`.
fn without_kind(text: &str) -> &str {
    text.split_once('=').map_or(text, |(_, rest)| rest)
}

/// Splits a package id: `SOURCE#name@1.0`, `SOURCE/name#1.0`, or before cargo 1.77 `name 1.0 (SOURCE)`.
fn name_and_version(id: &str) -> (&str, &str) {
    match id.rsplit_once('#') {
        Some((source, rest)) if !id.ends_with(')') => {
            rest.split_once('@').unwrap_or((source.rsplit('/').next().unwrap_or(source), rest))
        }
        _ => split_name(id).0.split_once(' ').unwrap_or_default(),
    }
}
