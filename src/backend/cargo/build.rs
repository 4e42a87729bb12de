//! Builds one cell in cargo's target folder.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::command;
use super::crates::Crates;
use super::messages::{Messages, Script, is_archive};
use super::options::Options;
use super::units::Units;
use super::watch::{Checks, Watcher};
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
use crate::toolchain::sccache;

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
            Some(_) if cell.history.is_later => judge_new_setup(cell)?,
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
        let Some(Success { intent, sources, python, inputs }) = &self.success else { return false };
        let history = &cell.history;
        let has_same_sources =
            history.is_later || (*sources == history.project.digest && history.changes.is_empty());
        intent == history.intent
            && has_same_sources
            && *python != cell.interpreter.name()
            && inputs.files.iter().all(|(path, seen)| seen.change(path) == Change::None)
            && inputs.are_current()
    }
}

impl Builder for Options {
    fn side_lanes(&self) -> SideLanes {
        SideLanes::Copied
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        if let Some(Some(launcher)) = self.variables.get("RUSTC_WRAPPER") {
            sccache::start_server(launcher.as_ref(), cell.env.variables);
        }
        let (mut state, is_switch) = cell.step(Step::Configure, || configure(self, cell))?;
        cell.step(Step::Build, || {
            let (messages, inputs) = compile(self, cell, &mut state, is_switch, permits)?;
            if let Some(binding) = &self.binding {
                binding.check_built(cell, &messages.scripts)?;
            }
            if !cell.history.is_later
                && let Some(warning) =
                    cell.policy.unmatched_core(state.units.files().iter().map(PathBuf::as_path))
            {
                cell.log.observer.warn(&warning);
            }
            let linked = install(self, cell, &messages)?;
            state.success = Some(Success {
                intent: cell.history.intent.to_owned(),
                sources: cell.history.project.digest.clone(),
                python: cell.interpreter.name(),
                inputs: inputs.clone(),
            });
            state.is_unfinished = false;
            state.save(cell)?;
            Ok(Built {
                linked,
                library_folders: messages.scripts.iter().flat_map(Script::folders).collect(),
                build_type: Some(self.build_type.into()),
                commands: messages.compiles(&self.manifest, cell),
                summary: summary(self, &state.crates, messages.started.len()),
                ran: messages.ran,
                inputs,
                ..Built::default()
            })
        })
    }
}

/// The guard's verdict on settings that differ between two cells of one run, so that every crate compiles again.
fn judge_new_setup(cell: &CellBuild) -> Result<()> {
    cell.refuse_side_lane(|| "cargo's settings differ in another tree".to_owned())?;
    let python = cell.interpreter.name();
    let finding = Error::guard(format!("switching to Python {python} would recompile every crate"))
        .detail("cause: a variable such as RUSTFLAGS or CFLAGS differs between the interpreters")
        .hint("give it one value in `build.env`");
    let level = if cell.policy.core.is_empty() { cell.policy.on_other } else { cell.policy.on_core };
    if let Some(warning) = enforce(level, finding)? {
        cell.log.observer.warn(&warning);
    }
    Ok(())
}

/// Runs cargo, and returns what it has said and read. The tree learns the latter also if cargo fails.
fn compile(
    options: &Options,
    cell: &CellBuild,
    state: &mut State,
    is_switch: bool,
    permits: &mut Permits,
) -> Result<(Messages, Inputs)> {
    let start = now();
    let read = state.units.files();
    let checks = Checks { needless: is_switch, stale: is_switch && !state.is_unfinished };
    state.is_unfinished = true;
    state.running_since = Some(start);
    state.save(cell)?;

    let mut watcher = Watcher::new(cell, &state.crates, &read, checks);
    let outcome = cell.retrying(|| watcher.run(command::build(options, cell)?, permits));
    let messages = watcher.messages;
    let inputs = state.units.learn(options, cell, &messages, start);
    // An interrupted cargo may have compiled what it had no time to report.
    if check_interrupt().is_ok() {
        state.running_since = None;
    }
    state.save(cell)?;
    outcome?;
    Ok((messages, inputs))
}

/// Puts the crate's result among the cell's files. Returns it, with the other libraries that the build has linked.
fn install(options: &Options, cell: &CellBuild, messages: &Messages) -> Result<Vec<PathBuf>> {
    let (library, archives) = messages.library(&options.manifest)?;
    let module = options.placement.install(cell, &library)?;
    let mut linked = Vec::from_iter(messages.scripts.iter().flat_map(Script::libraries));
    linked.retain(|file| file.starts_with(&cell.tree.root) && !is_archive(file));
    linked.extend(archives);
    linked.push(module);
    // An import library names the DLL as cargo called it.
    if cell.flavour.platform.os == Os::Windows {
        linked.push(library);
    }
    Ok(linked)
}

fn summary(options: &Options, crates: &Crates, compiled: usize) -> Summary {
    let shown = [("features", options.features.join(",")), ("profile", options.profile.clone())];
    Summary {
        compiled,
        cached: 0,
        reused: crates.count().saturating_sub(compiled),
        compilers: options.rust.compilers.clone(),
        options: shown.map(|(name, value)| (name.to_owned(), value)).into(),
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
