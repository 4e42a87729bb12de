//! Builds one cell in cargo's target folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::command;
use super::crates::Crates;
use super::messages::{Script, is_archive};
use super::options::Options;
use super::units::Units;
use super::watch::Watcher;
use crate::backend::interface::{Builder, SideLanes};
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
    /// Whether another build has started since.
    is_unfinished: bool,
    /// When cargo started, if it may have compiled what `units` lacks.
    running_since: Option<i64>,
}

/// What a successful build was made from.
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
                cell.refuse_side_lane(|| "cargo's settings differ in another tree".to_owned())?;
                let python = cell.interpreter.name();
                let finding = format!("switching to Python {python} would recompile every crate");
                let cause = "cause: a variable such as RUSTFLAGS or CFLAGS differs between the interpreters";
                let finding = Error::guard(finding).detail(cause).hint("give it one value in `build.env`");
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

    /// Whether the interpreter is all that has changed, so that any other recompile is needless.
    fn is_switch(&self, cell: &CellBuild) -> bool {
        self.success.as_ref().is_some_and(|Success { intent, sources, python, inputs }| {
            intent == cell.history.intent
                && (cell.history.is_later
                    || *sources == cell.history.project.digest && cell.history.changes.is_empty())
                && *python != cell.interpreter.name()
                && inputs.files.iter().all(|(path, seen)| seen.change(path) == Change::None)
                && inputs.are_current()
        })
    }
}

impl Builder for Options {
    fn side_lanes(&self) -> SideLanes {
        SideLanes::Copied
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let (mut state, is_switch) = cell.step(Step::Configure, || configure(self, cell))?;
        cell.step(Step::Build, || {
            let (start, read) = (now(), state.units.files());
            let mut watcher = Watcher::new(cell, &state.crates, &read);
            (watcher.checks_needless, watcher.checks_stale) = (is_switch, is_switch && !state.is_unfinished);
            (state.is_unfinished, state.running_since) = (true, Some(start));
            state.save(cell)?;
            let outcome = cell.retrying(|| watcher.run(command::build(self, cell)?, permits));
            let messages = watcher.messages;
            let inputs = state.units.learn(self, cell, &messages, start);
            state.running_since = check_interrupt().err().map(|_| start);
            state.save(cell)?;
            outcome?;

            self.binding.iter().try_for_each(|binding| binding.check_built(cell, &messages.scripts))?;
            if !cell.history.is_later {
                let idle = cell.policy.unmatched_core(state.units.files().iter().map(PathBuf::as_path));
                idle.inspect(|warning| cell.log.observer.warn(warning));
            }
            let (library, archives) = messages.library(&self.manifest)?;
            let module = self.placement.install(cell, &library)?;
            let intent = cell.history.intent.to_owned();
            let sources = cell.history.project.digest.clone();
            let success =
                Success { intent, sources, python: cell.interpreter.name(), inputs: inputs.clone() };
            (state.success, state.is_unfinished) = (Some(success), false);
            state.save(cell)?;

            let made = messages.scripts.iter().flat_map(Script::libraries);
            let made = made.filter(|file| file.starts_with(&cell.tree.root) && !is_archive(file));
            // An import library names the DLL as cargo called it.
            let imported = (cell.flavour.platform.os == Os::Windows).then_some(library);
            let linked = made.chain(archives).chain([module]).chain(imported).collect();
            let library_folders = messages.scripts.iter().flat_map(Script::folders).collect();
            let compiled = messages.started.len();
            let options = [("features", self.features.join(",")), ("profile", self.profile.clone())];
            let summary = Summary {
                compiled,
                reused: state.crates.count().saturating_sub(compiled),
                compilers: self.rust.compilers.clone(),
                options: options.map(|(name, value)| (name.to_owned(), value)).into(),
            };
            let (commands, build_type) =
                (messages.compiles(&self.manifest, cell), Some(self.build_type.into()));
            Ok(Built {
                linked,
                library_folders,
                build_type,
                commands,
                ran: messages.ran,
                summary,
                inputs,
                ..Built::default()
            })
        })
    }
}

/// Readies the tree. Also returns whether the interpreter is all that has changed.
fn configure(options: &Options, cell: &CellBuild) -> Result<(State, bool)> {
    let mut state = State::load(options, cell)?;
    let is_switch = state.is_switch(cell) && (cell.history.is_later || !state.units.run_own_code());
    state.units.discard_outdated(options, cell, &state.crates, state.running_since)?;
    command::copy_programs(cell)?;
    if !is_switch {
        state.success = None;
        state.crates = Crates::resolve(options, cell)?;
    }
    // A build script may write anywhere.
    cell.check_configured(&options.rust.compilers, |_| true)?;
    Ok((state, is_switch))
}
