//! Writes small shell scripts.

use std::path::Path;

use crate::error::Result;

/// A path as one word of a shell command.
pub fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("a path has no NUL").into_owned()
}

pub fn write_script(path: &Path, text: &str) -> Result<()> {
    fs_err::write(path, text)?;
    #[cfg(unix)]
    fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
