//! The command line: the only code that prints or decides an exit code.

mod arguments;
mod build;
mod cache;
mod disks;
mod doctor;
mod github;
#[cfg(unix)]
mod launcher;
mod old_systems;
mod outputs;
mod plan;
mod print;
mod publish;
mod select;
mod signals;
mod table;
mod terminal;
mod timeline;
mod verify;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use print::{print_data, print_path};
use terminal::{Terminal, Verbosity};

use crate::error::{Error, Kind, Result};
use crate::project::recipe::Recipe;
use crate::release::{distributions_in, index};

pub fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(code) = launcher::run_if_asked() {
        return code;
    }
    if let Some(error) = arguments::mistyped_command() {
        terminal::show_error(&error);
        return ExitCode::from(2);
    }
    let arguments = Arguments::parse();
    signals::listen();
    let is_build = arguments.command.is_none();
    let mut failures = match arguments.command {
        None => build::run(arguments.select, arguments.options),
        Some(command) => run(command).unwrap_or_else(|error| vec![error]),
    };
    // A signal makes what follows it fail. A build keeps its own list, since some failures may have come before.
    if signals::was_received() && !is_build && !failures.is_empty() {
        failures = vec![Error::interrupted()];
    }
    failures.extend(print::failure());
    failures.iter().for_each(terminal::show_error);
    ExitCode::from(match failures.first().map(|failure| failure.kind) {
        None => 0,
        Some(_) if signals::was_received() => signals::INTERRUPTED,
        Some(Kind::Step) => 1,
        Some(Kind::Input) => 2,
        Some(Kind::Guard) => 3,
        Some(Kind::Interrupted) => signals::INTERRUPTED,
    })
}

/// Returns the findings of a subcommand that checks wheels.
fn run(command: Command) -> Result<Vec<Error>> {
    let terminal = &Terminal::new(Verbosity::Normal);
    match command {
        Command::Verify(arguments) => return verify::run(&arguments, terminal),
        Command::Publish(arguments) => return publish::run(arguments, terminal),
        Command::Plan { format, select } => plan::run(format, &select, terminal)?,
        Command::Doctor { check, select } => return doctor::run(&select, check),
        Command::Init { path } => print_path(&crate::init::init(&path, terminal)?),
        Command::Index { dir, out_dir } => {
            let files = distributions_in(&dir, terminal)?;
            index(&files, &out_dir, terminal)?.iter().for_each(|place| print_path(place));
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "whlfactory", &mut script);
            print_data(String::from_utf8_lossy(&script).trim_end());
        }
        Command::Schema => print_data(&Recipe::json_schema_text()),
        Command::Cache { action, parts } => cache::run(action, &parts, terminal)?,
    }
    Ok(Vec::new())
}
