//! The command line: the only code that prints or decides an exit code.

mod arguments;
mod build;
mod cache;
mod doctor;
mod github;
mod outputs;
mod plan;
mod print;
mod publish;
mod select;
mod signals;
mod spent;
mod summary;
mod table;
mod terminal;
mod test;
mod timeline;
mod verify;
mod verify_report;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use print::{print_data, print_path};
use terminal::{Terminal, Verbosity};

use crate::emulation;
use crate::error::{Error, Kind, Result};
use crate::project::recipe::Recipe;
use crate::release::{distributions_in_all, index};

pub fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(code) = run_launcher_if_asked() {
        return code;
    }
    if std::env::args_os().nth(1).is_some_and(|word| word == emulation::AS_STRIP) {
        let Err(error) = emulation::strip(std::env::args_os().skip(2)) else { return ExitCode::SUCCESS };
        terminal::show_error(&error);
        return ExitCode::FAILURE;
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
    for failure in &failures {
        terminal::show_error(failure);
    }
    ExitCode::from(match failures.first().map(|failure| failure.kind) {
        None => 0,
        Some(_) if signals::was_received() => signals::INTERRUPTED,
        Some(Kind::Step | Kind::NeedlessLane) => 1,
        Some(Kind::Input) => 2,
        Some(Kind::Guard) => 3,
        Some(Kind::Interrupted) => signals::INTERRUPTED,
    })
}

/// Acts as the launcher in front of a compiler, as whlfactory's own shims ask. `None` if it was called as usual.
#[cfg(unix)]
fn run_launcher_if_asked() -> Option<ExitCode> {
    use crate::launcher::{Ended, FLAG, launch};

    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != FLAG {
        return None;
    }
    let Ended { code, said } = launch(&Vec::from_iter(arguments))
        .unwrap_or_else(|error| Ended { code: 1, said: format!("whlfactory: {error}") });
    if !said.is_empty() {
        print::print_message(said.trim_end_matches('\n'));
    }
    Some(code.into())
}

/// Returns the findings of a subcommand that checks wheels.
fn run(command: Command) -> Result<Vec<Error>> {
    let terminal = &Terminal::new(Verbosity::Normal);
    match command {
        Command::Verify(arguments) => return verify::run(&arguments, terminal),
        Command::Test(arguments) => return test::run(&arguments, terminal),
        Command::Publish(arguments) => return publish::run(arguments, terminal),
        Command::Plan { format, select } => plan::run(format, &select, terminal)?,
        Command::Doctor { check, select } => return doctor::run(&select, check),
        Command::Init { path } => print_path(&crate::init::init(&path, terminal)?),
        Command::Index { paths, out_dir } => {
            let files = distributions_in_all(&paths, terminal)?;
            for place in index(&files, &out_dir, terminal)? {
                print_path(&place);
            }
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
