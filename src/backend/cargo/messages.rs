//! What cargo says of its crates and build scripts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Deserialize;

use crate::backend::{CellBuild, Ran};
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
                let start = self.started.get(&format!("{name} v{version}"));
                if let Some(&start) =
                    start.filter(|_| !artifact.fresh && artifact.target.kind != ["custom-build"])
                {
                    let file = artifact.target.src_path.clone();
                    self.ran.push(Ran { file, is_compile: true, took: start.elapsed() });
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
        let rustc = (manifest.to_owned(), command);
        // cc-rs prints each variable that it reads, such as `CFLAGS = Some(-O3)`, wherever that was set.
        let scripts = self.scripts.iter().filter_map(|script| {
            let places = ["output", "run/stdout"].map(|name| script.out_dir.with_file_name(name));
            let text = places.iter().find_map(|place| std::fs::read_to_string(place).ok())?;
            let settings = text
                .lines()
                .filter_map(|line| line.split_once(" = Some(").filter(|it| it.0.contains("FLAGS")));
            let flags = Vec::from_iter(settings.map(|(_, value)| value.trim_end_matches(')'))).join(" ");
            Some((PathBuf::from(script.package()), flags))
        });
        let line = |(file, text): (PathBuf, String)| {
            let words = text.split_whitespace().map(|word| word.trim_matches(['`', '"', '\'']).to_owned());
            Command { file, role: Role::Compile, words: words.collect(), headers: Vec::new() }
        };
        [rustc].into_iter().chain(scripts).map(line).collect()
    }

    /// The program or shared library of the crate in `manifest`, and its static and import libraries.
    pub fn library(&self, manifest: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
        let own = self.artifacts.iter().filter(|artifact| artifact.manifest_path == manifest);
        if let Some(program) = own.clone().find_map(|artifact| artifact.executable.clone()) {
            return Ok((program, Vec::new()));
        }
        let is_library =
            |file: &&PathBuf| ["so", "dll", "dylib"].iter().any(|it| file.extension() == Some(it.as_ref()));
        let mut files = own.flat_map(|artifact| &artifact.filenames);
        let archives = files.clone().filter(|file| is_archive(file)).cloned().collect();
        files.find(is_library).map(|library| (library.clone(), archives)).ok_or_else(|| {
            Error::step("cargo made no shared library")
                .hint("remove `build.target` from cargo's configuration")
        })
    }
}

impl Script {
    pub fn package(&self) -> &str {
        name_and_version(&self.package_id).0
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
        let names = Vec::from_iter(self.linked_libs.iter().map(|it| without_kind(it)).flat_map(spellings));
        let files = self.folders().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter(|file| file.is_file()).collect()
    }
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
    match id.rsplit_once('#').filter(|_| !id.ends_with(')')) {
        Some((source, rest)) => {
            rest.split_once('@').unwrap_or((source.rsplit('/').next().unwrap_or(source), rest))
        }
        None => split_name(id).0.split_once(' ').unwrap_or_default(),
    }
}
