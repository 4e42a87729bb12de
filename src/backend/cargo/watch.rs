//! Follows what cargo prints, and judges each crate as cargo comes to it. There is no dry run to ask.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Deserialize;

use super::crates::{Crate, Crates, split_name};
use crate::backend::{Job, Ran};
use crate::error::{Error, Kind, Result};
use crate::event::{Event, Observer, Step};
use crate::guard::{enforce, is_kernel};
use crate::system::jobs::Permits;
use crate::system::process::{Log, Process};

/// How many lines of a failure an error shows.
const FAILURE_LINES: usize = 60;

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact(Artifact),
    BuildScriptExecuted(Script),
}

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

#[derive(Default)]
pub struct Heard {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<Script>,
    /// When each crate that was not fresh began to compile.
    pub started: BTreeMap<String, Instant>,
    pub commands: Vec<Ran>,
    /// The last command that ran. The project's own crate waits for all others, so it is that crate's.
    pub last_command: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Checks {
    /// That only what depends on PyO3 compiles.
    pub needless: bool,
    /// That all of that does.
    pub stale: bool,
}

pub struct Watch<'a> {
    job: &'a Job<'a>,
    crates: &'a Crates,
    /// The files that earlier builds have read.
    read: &'a BTreeSet<PathBuf>,
    pub checks: Checks,
    pub heard: Heard,
    reached: BTreeSet<String>,
    causes: BTreeMap<String, String>,
    has_warned: bool,
    failure: Vec<String>,
}

impl<'a> Watch<'a> {
    pub fn new(job: &'a Job<'a>, crates: &'a Crates, read: &'a BTreeSet<PathBuf>, checks: Checks) -> Self {
        let (heard, reached, causes, failure) = Default::default();
        Self { job, crates, read, checks, heard, reached, causes, has_warned: false, failure }
    }

    pub fn run(&mut self, cargo: Process, permits: &mut Permits) -> Result<()> {
        let (log, jobs) = (WithoutMessages(self.job.log), self.job.jobs);
        permits.resize(jobs);
        let outcome = cargo.supervise(&Log::without_file(&log), |line| {
            self.hear(line)?;
            // The last crate leaves room for packing the wheel before.
            permits.resize(if self.reached.len() < self.crates.count() { jobs } else { 1 });
            Ok(())
        });
        permits.resize(1);
        outcome.map_err(|mut error| {
            if error.kind != Kind::Step {
                return error;
            }
            error.details.retain(|line| !is_message(line));
            if !self.failure.is_empty() {
                error.details = std::mem::take(&mut self.failure);
            }
            error.context(format!("the build of {} failed", self.job.cell))
        })
    }

    fn hear(&mut self, line: &str) -> Result<()> {
        if is_message(line) {
            serde_json::from_str(line).into_iter().for_each(|message| self.heard.add(message));
            return Ok(());
        }
        let (status, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        let ((name, rest), job) = (split_name(rest), self.job);
        match (status, self.crates.get(name)) {
            ("Dirty", Some(_)) => {
                let cause = rest.split_once("): ").map_or(rest.trim_start_matches(": "), |(_, cause)| cause);
                self.causes.insert(name.to_owned(), cause.to_owned());
            }
            ("Fresh", Some(known)) if self.checks.stale && known.uses_python => {
                return Err(Error::guard(format!(
                    "{name} depends on PyO3, and cargo would not compile it for Python {}",
                    job.interpreter.name()
                ))
                .hint("let PyO3 see whlfactory's PYO3_CONFIG_FILE: remove any override from cargo's configuration"));
            }
            ("Fresh" | "Compiling", Some(known)) => {
                self.reached.insert(name.to_owned());
                let (done, total) = (self.reached.len() as u64, self.crates.count() as u64);
                job.log.observer.event(Event::Progress { cell: job.cell, step: Step::Build, done, total });
                if status == "Compiling" {
                    self.heard.started.insert(name.to_owned(), Instant::now());
                    return if self.checks.needless { self.judge(name, known) } else { Ok(()) };
                }
            }
            ("Running", _) => self.heard.last_command = Some(line.to_owned()),
            _ => {
                let is_chatter = status.starts_with("cargo:") || line.trim_start().starts_with("cargo:");
                let is_evidence = !is_chatter && !line.contains("--crate-name") || line.contains(":error=");
                let has_begun = !self.failure.is_empty() || line.starts_with("error");
                if has_begun && is_evidence && self.failure.len() < FAILURE_LINES {
                    self.failure.push(line.to_owned());
                }
            }
        }
        Ok(())
    }

    /// The verdict on a crate that compiles although only the interpreter has changed.
    fn judge(&mut self, name: &str, known: &Crate) -> Result<()> {
        let (policy, files) = (self.job.policy, self.crates.own_files(known, self.read));
        let is_declared = files.iter().any(|file| policy.core.is_match(file));
        let has_kernel = files.iter().any(|file| is_kernel(file));
        if known.follows_python && !is_declared {
            return Ok(());
        }
        let (level, noun) = if is_declared || has_kernel {
            (policy.on_core, "core crate")
        } else {
            (policy.on_other, "crate")
        };
        let cause = self.causes.get(name).map_or("cargo gives none", String::as_str);
        let follows_another = cause.starts_with("the dependency") || cause.starts_with("dependency");
        let hint = match () {
            () if known.follows_python => {
                "it depends on PyO3: remove that dependency, or take it out of `guard.core`"
            }
            () if follows_another => "the cause is in that dependency",
            () if cause.contains("variable") => "let only crates that depend on PyO3 read that variable",
            () => "have its build script print rerun-if-changed for what it reads, and write only to OUT_DIR",
        };
        let python = self.job.interpreter.name();
        let finding = Error::guard(format!("switching to Python {python} recompiles the {noun} {name}"));
        let finding = finding.detail(format!("cause: {cause}")).hint(hint);
        if let Some(warning) = enforce(level, finding)?.filter(|_| !(follows_another && self.has_warned)) {
            self.job.log.observer.warn(&warning);
            self.has_warned = true;
        }
        Ok(())
    }
}

impl Heard {
    fn add(&mut self, message: Message) {
        match message {
            Message::BuildScriptExecuted(script) => self.scripts.push(script),
            Message::CompilerArtifact(artifact) => {
                let (name, version) = name_and_version(&artifact.package_id);
                let start = self.started.get(&format!("{name} v{version}"));
                if let Some(&start) =
                    start.filter(|_| !artifact.fresh && artifact.target.kind != ["custom-build"])
                {
                    let file = artifact.target.src_path.clone();
                    self.commands.push(Ran { file, is_compile: true, start, took: start.elapsed() });
                }
                self.artifacts.push(artifact);
            }
        }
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

/// Of `static=name` or `native=folder`.
fn without_kind(text: &str) -> &str {
    text.split_once('=').map_or(text, |(_, rest)| rest)
}

/// Of `SOURCE#name@1.0`, `SOURCE/name#1.0`, or before cargo 1.77 `name 1.0 (SOURCE)`.
fn name_and_version(id: &str) -> (&str, &str) {
    match id.rsplit_once('#').filter(|_| !id.ends_with(')')) {
        Some((source, rest)) => {
            rest.split_once('@').unwrap_or((source.rsplit('/').next().unwrap_or(source), rest))
        }
        None => split_name(id).0.split_once(' ').unwrap_or_default(),
    }
}

fn is_message(line: &str) -> bool {
    line.starts_with("{\"reason\":")
}

/// Logs what cargo prints for people.
struct WithoutMessages<'a>(&'a Log<'a>);

impl Observer for WithoutMessages<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Output(line) = event
            && !is_message(line)
        {
            self.0.line(line);
        }
    }
}
