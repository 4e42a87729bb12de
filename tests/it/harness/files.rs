//! Temporary folders, files and shell scripts.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use whlfactory::process::Process;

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
    Process::new("cp").arg(draft.path()).arg(path).output().unwrap();
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}
