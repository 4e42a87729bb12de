//! The command line: the only code that prints or decides an exit code.

mod arguments;
mod build;
mod cache;
mod completions;
mod disks;
mod doctor;
mod github;
mod index;
mod init;
mod outputs;
mod plan;
mod print;
mod publish;
mod schema;
mod select;
mod signals;
mod table;
mod terminal;
mod timeline;
mod verify;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;

use crate::error::{Error, Kind};

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    signals::listen();
    let is_build = arguments.command.is_none();
    let mut failures: Vec<Error> = match arguments.command {
        None => build::run(arguments.build),
        Some(Command::Plan(arguments)) => Vec::from_iter(plan::run(&arguments).err()),
        Some(Command::Doctor(arguments)) => Vec::from_iter(doctor::run(&arguments).err()),
        Some(Command::Init(arguments)) => Vec::from_iter(init::run(&arguments).err()),
        Some(Command::Verify(arguments)) => verify::run(&arguments).unwrap_or_else(|error| vec![error]),
        Some(Command::Index(arguments)) => Vec::from_iter(index::run(&arguments).err()),
        Some(Command::Publish(arguments)) => publish::run(arguments).unwrap_or_else(|error| vec![error]),
        Some(Command::Completions { shell }) => {
            completions::run(shell);
            Vec::new()
        }
        Some(Command::Schema) => Vec::from_iter(schema::run().err()),
        Some(Command::Cache(arguments)) => Vec::from_iter(cache::run(&arguments).err()),
    };
    // What follows a signal is no finding. A build sorts its own failures, since some may have come before.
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
