//! Runs a program that must succeed.

use std::process::Command;

/// What a command prints. It must succeed.
#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout.trim().replace("\r\n", "\n")
}
