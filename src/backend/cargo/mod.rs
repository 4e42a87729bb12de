//! The cargo backend: one target folder, in which only what depends on PyO3 compiles for each interpreter.

mod binding;
mod command;
mod crates;
mod placing;
mod rust;
mod units;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use binding::Binding;
use crates::Crates;
pub use placing::Placing;
pub use rust::Rust;
use serde::{Deserialize, Serialize};
use units::Units;
use watch::{Checks, Watch, is_archive};

use super::{Built, Job, Summary};
use crate::error::{Error, Result};
use crate::event::Step;
use crate::fingerprint::{Change, Inputs, now};
use crate::guard::enforce;
use crate::platform::Os;
use crate::system::files;
use crate::system::jobs::Permits;
use crate::system::process::check_interrupt;

#[derive(Debug, Serialize)]
pub struct Options {
    pub build_type: String,
    pub manifest: PathBuf,
    pub workspace: PathBuf,
    /// The crate's default features are on only if `default` is among these.
    pub features: Vec<String>,
    /// `cdylib`, and for an SDK perhaps `staticlib`.
    pub crate_types: String,
    pub locked: bool,
    pub offline: bool,
    pub profile: String,
    pub debug_info: bool,
    pub strip: bool,
    pub retries: u32,
    /// `None` for a plain library.
    pub binding: Option<Binding>,
    pub placing: Placing,
    pub rust: Rust,
    /// Those with no value are unset.
    pub variables: BTreeMap<String, Option<String>>,
    /// A digest of what can change a crate without cargo's noticing.
    pub setup: String,
}

/// What a tree remembers between builds.
#[derive(Default, Serialize, Deserialize)]
struct State {
    setup: String,
    crates: Crates,
    units: Units,
    /// The last build that succeeded.
    success: Option<Success>,
    /// Whether another has started since.
    is_unsettled: bool,
    /// When cargo started, if it may have compiled what `units` lacks.
    running_since: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Success {
    intent: String,
    sources: String,
    python: String,
    inputs: Inputs,
}

impl State {
    fn load(options: &Options, job: &Job) -> Result<Self> {
        match files::load::<Self>(&job.tree.state("cargo")) {
            Some(state) if state.setup == options.setup => return Ok(state),
            Some(_) if job.is_later => {
                let python = job.interpreter.name();
                let finding =
                    Error::guard(format!("switching to Python {python} would recompile every crate"))
                        .detail(
                            "cause: a variable such as RUSTFLAGS or CFLAGS differs between the interpreters",
                        )
                        .hint("give it one value in `build.env`");
                let level = if job.policy.core.is_empty() { job.policy.on_other } else { job.policy.on_core };
                enforce(level, finding)?.inspect(|warning| job.log.observer.warn(warning));
            }
            Some(_) => {
                job.log.observer.note("Rust or its settings have changed, so every crate is built again")
            }
            None => {}
        }
        files::remove_folder(&job.tree.build())?;
        Ok(Self { setup: options.setup.clone(), ..Self::default() })
    }

    fn save(&self, job: &Job) -> Result<()> {
        files::save(&job.tree.state("cargo"), self)
    }

    /// Whether the interpreter is all that has changed, so that the guard can lay blame.
    fn is_switch(&self, job: &Job) -> bool {
        self.success.as_ref().is_some_and(|Success { intent, sources, python, inputs }| {
            intent == job.intent
                && (job.is_later || sources == job.sources && job.changes.is_empty())
                && *python != job.interpreter.name()
                && inputs.files.iter().all(|(path, seen)| seen.change(path) == Change::None)
                && inputs.are_current()
        })
    }
}

pub fn build(options: &Options, job: &Job, permits: &mut Permits) -> Result<Built> {
    let compilers = BTreeMap::from([("Rust".to_owned(), options.rust.compiler.clone())]);
    let (mut state, is_switch) = job.step(Step::Configure, || {
        let mut state = State::load(options, job)?;
        let is_switch = state.is_switch(job);
        state.units.discard_outdated(options, job, state.running_since)?;
        command::offer_programs(job)?;
        if !is_switch {
            state.success = None;
            state.crates = Crates::resolve(options, job)?;
        }
        // A build script may write anywhere.
        (job.configured)(&compilers, &|_: &Path| true)?;
        Ok((state, is_switch))
    })?;

    job.step(Step::Build, || {
        let checks = Checks { needless: is_switch, stale: is_switch && !state.is_unsettled };
        let (start, read) = (now(), state.units.files());
        (state.is_unsettled, state.running_since) = (true, Some(start));
        state.save(job)?;
        let mut watch = Watch::new(job, &state.crates, &read, checks);
        let outcome = compile(options, job, &mut watch, permits);
        let heard = watch.heard;
        let inputs = state.units.learn(options, job, &heard, start);
        state.running_since = check_interrupt().err().map(|_| start);
        state.save(job)?;
        outcome?;

        options.binding.iter().try_for_each(|binding| binding.check_built(job, &heard.scripts))?;
        if !job.is_later {
            let idle = job.policy.idle_patterns(state.units.files().iter().map(PathBuf::as_path));
            idle.inspect(|warning| job.log.observer.warn(warning));
        }
        let (library, companions) = heard.library(&options.manifest)?;
        let module = options.placing.install(job, &library)?;
        let (intent, sources) = (job.intent.to_owned(), job.sources.to_owned());
        state.success =
            Some(Success { intent, sources, python: job.interpreter.name(), inputs: inputs.clone() });
        state.is_unsettled = false;
        state.save(job)?;

        let made = heard.scripts.iter().flat_map(watch::Script::libraries);
        let made = made.filter(|file| file.starts_with(&job.tree.root) && !is_archive(file));
        // An import library names the DLL as cargo called it.
        let imported = (job.platform.os == Os::Windows).then_some(library);
        let linked = made.chain(companions).chain([module]).chain(imported).collect();
        let library_folders = heard.scripts.iter().flat_map(watch::Script::folders).collect();
        let (compiled, features) = (heard.started.len(), options.features.join(","));
        let summary = Summary {
            compiled,
            reused: state.crates.count().saturating_sub(compiled),
            compilers,
            options: [("features".to_owned(), features), ("profile".to_owned(), options.profile.clone())]
                .into(),
        };
        let command_lines = command::lines(options, job, &heard);
        Ok(Built { linked, library_folders, commands: heard.commands, command_lines, summary, inputs })
    })
}

fn compile(options: &Options, job: &Job, watch: &mut Watch, permits: &mut Permits) -> Result<()> {
    job.retrying(options.retries, || {
        let outcome = watch.run(command::build(options, job)?, permits);
        watch.checks.stale &= outcome.is_ok();
        outcome
    })
}
