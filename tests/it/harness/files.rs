//! Temporary folders, files, shell scripts and named pipes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{CWD, Mode, mkfifoat};

use super::programs::printed;

/// Its path has a space and an accent.
pub fn scratch() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("whl é ").tempdir().unwrap()
}

pub fn write(path: &Path, text: &str) {
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    fs_err::write(path, text).unwrap();
}

pub fn script(path: &Path, body: &str) {
    // A file that this process wrote could be busy in a child that another test is starting.
    let draft = tempfile::NamedTempFile::new().unwrap();
    write(draft.path(), &format!("#!/bin/sh\n{body}\n"));
    fs_err::create_dir_all(path.parent().unwrap()).unwrap();
    printed(Command::new("cp").arg(draft.path()).arg(path));
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Makes a named pipe, on which one command can wait for another. While the result lives, a writer does not wait
/// for a reader, and what it wrote is kept.
pub fn named_pipe(path: &Path) -> fs_err::File {
    mkfifoat(CWD, path, Mode::RWXU).unwrap();
    fs_err::OpenOptions::new().read(true).write(true).open(path).unwrap()
}
