//! Adds to `pyconfig.h` the macros that Windows builds usually pass as flags, so that commands are the same for all cells.

use std::path::{Path, PathBuf};

use super::Interpreter;
use crate::error::Result;
use crate::platform::Os;

/// Older headers take any other compiler than Microsoft's for a 32-bit one.
const WORD_SIZE: &str = "#if defined(_WIN64) && !defined(MS_WIN64)\n#define MS_WIN64\n#endif\n";
const FREE_THREADED: &str = "#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n";

/// The `pyconfig.h` to build with: the interpreter's own, or on Windows a completed copy at `copy`.
pub fn config_header(interpreter: &Interpreter, copy: &Path) -> Result<PathBuf> {
    if interpreter.os != Os::Windows {
        return Ok(interpreter.config_header.clone());
    }
    let threading = if interpreter.free_threaded { FREE_THREADED } else { "" };
    let mut original = fs_err::read(&interpreter.config_header)?;
    // The header takes a debug build of the module for one of Python, and would ask for python3XY_d.lib.
    if !interpreter.abi_flags.contains('d') {
        original = regex::bytes::regex!(r"\b_DEBUG\b").replace_all(&original, b"Py_DEBUG").into_owned();
    }
    fs_err::write(copy, [WORD_SIZE.as_bytes(), threading.as_bytes(), &original].concat())?;
    Ok(copy.to_owned())
}
