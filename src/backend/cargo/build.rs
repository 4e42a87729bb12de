//! One cell's way through cargo's target folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::command;
use super::crates::Crates;
use super::messages::{Script, is_archive};
use super::options::Options;
use super::units::Units;
use super::watch::{Checks, Watch};
use crate::backend::interface::Builder;
use crate::backend::{Built, CellBuild, Summary};
use crate::error::{Error, Result};
use crate::event::Step;
use crate::fingerprint::{Change, Inputs, now};
use crate::guard::enforce;
use crate::platform::Os;
use crate::system::files;
use crate::system::jobs::Permits;
use crate::system::process::check_interrupt;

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
    fn load(options: &Options, cell: &CellBuild) -> Result<Self> {
        match files::load::<Self>(&cell.tree.state("cargo")) {
            Some(state) if state.setup == options.setup => return Ok(state),
            Some(_) if cell.history.is_later => {
                let python = cell.interpreter.name();
                let finding =
                    Error::guard(format!("switching to Python {python} would recompile every crate"))
                        .detail(
                            "cause: a variable such as RUSTFLAGS or CFLAGS differs between the interpreters",
                        )
                        .hint("give it one value in `build.env`");
                let level =
                    if cell.policy.core.is_empty() { cell.policy.on_other } else { cell.policy.on_core };
                enforce(level, finding)?.inspect(|warning| cell.log.observer.warn(warning));
            }
            Some(_) => {
                cell.log.observer.note("Rust or its settings have changed, so every crate is built again")
            }
            None => {}
        }
        files::remove_folder(&cell.tree.build())?;
        Ok(Self { setup: options.setup.clone(), ..Self::default() })
    }

    fn save(&self, cell: &CellBuild) -> Result<()> {
        files::save(&cell.tree.state("cargo"), self)
    }

    /// Whether the interpreter is all that has changed, so that the guard can lay blame.
    fn is_switch(&self, cell: &CellBuild) -> bool {
        self.success.as_ref().is_some_and(|Success { intent, sources, python, inputs }| {
            intent == cell.history.intent
                && (cell.history.is_later
                    || sources == cell.history.sources && cell.history.changes.is_empty())
                && *python != cell.interpreter.name()
                && inputs.files.iter().all(|(path, seen)| seen.change(path) == Change::None)
                && inputs.are_current()
        })
    }
}

impl Builder for Options {
    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        build(self, cell, permits)
    }
}

fn build(options: &Options, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
    let compilers = BTreeMap::from([("Rust".to_owned(), options.rust.compiler.clone())]);
    let (mut state, is_switch) = cell.step(Step::Configure, || {
        let mut state = State::load(options, cell)?;
        let is_switch = state.is_switch(cell);
        state.units.discard_outdated(options, cell, state.running_since)?;
        command::offer_programs(cell)?;
        if !is_switch {
            state.success = None;
            state.crates = Crates::resolve(options, cell)?;
        }
        // A build script may write anywhere.
        cell.check_configured(&compilers, |_| true)?;
        Ok((state, is_switch))
    })?;

    cell.step(Step::Build, || {
        let checks = Checks { needless: is_switch, stale: is_switch && !state.is_unsettled };
        let (start, read) = (now(), state.units.files());
        (state.is_unsettled, state.running_since) = (true, Some(start));
        state.save(cell)?;
        let mut watch = Watch::new(cell, &state.crates, &read, checks);
        let outcome = compile(options, cell, &mut watch, permits);
        let heard = watch.heard;
        let inputs = state.units.learn(options, cell, &heard, start);
        state.running_since = check_interrupt().err().map(|_| start);
        state.save(cell)?;
        outcome?;

        options.binding.iter().try_for_each(|binding| binding.check_built(cell, &heard.scripts))?;
        if !cell.history.is_later {
            let idle = cell.policy.idle_patterns(state.units.files().iter().map(PathBuf::as_path));
            idle.inspect(|warning| cell.log.observer.warn(warning));
        }
        let (library, companions) = heard.library(&options.manifest)?;
        let module = options.placing.install(cell, &library)?;
        let (intent, sources) = (cell.history.intent.to_owned(), cell.history.sources.to_owned());
        state.success =
            Some(Success { intent, sources, python: cell.interpreter.name(), inputs: inputs.clone() });
        state.is_unsettled = false;
        state.save(cell)?;

        let made = heard.scripts.iter().flat_map(Script::libraries);
        let made = made.filter(|file| file.starts_with(&cell.tree.root) && !is_archive(file));
        // An import library names the DLL as cargo called it.
        let imported = (cell.flavour.platform.os == Os::Windows).then_some(library);
        let linked = made.chain(companions).chain([module]).chain(imported).collect();
        let library_folders = heard.scripts.iter().flat_map(Script::folders).collect();
        let (compiled, features) = (heard.started.len(), options.features.join(","));
        let summary = Summary {
            compiled,
            reused: state.crates.count().saturating_sub(compiled),
            compilers,
            options: [("features".to_owned(), features), ("profile".to_owned(), options.profile.clone())]
                .into(),
        };
        let (commands, build_type) =
            (heard.compiles(&options.manifest, cell), Some(options.build_type.clone()));
        Ok(Built { linked, library_folders, build_type, commands, ran: heard.ran, summary, inputs })
    })
}

fn compile(options: &Options, cell: &CellBuild, watch: &mut Watch, permits: &mut Permits) -> Result<()> {
    cell.retrying(options.retries, || {
        let outcome = watch.run(command::build(options, cell)?, permits);
        watch.checks.stale &= outcome.is_ok();
        outcome
    })
}
