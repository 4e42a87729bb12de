//! whlfactory as the `strip` of a toolchain that has none.

use std::ffi::OsString;
use std::path::Path;

use crate::binary;
use crate::error::Result;

/// The first argument of whlfactory in that role.
pub const AS_STRIP: &str = "--as-strip";
/// Holds whlfactory's own path in a cross build.
pub const PROGRAM: &str = "WHLFACTORY_PROGRAM";

/// Takes `strip`'s arguments. Linked files lose all their symbols, whatever the options; objects and archives keep them.
pub fn strip(arguments: impl IntoIterator<Item = OsString>) -> Result<()> {
    let mut files = Vec::new();
    let mut output = None;
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("-o") => output = arguments.next(),
            Some("-R" | "-K" | "-N") => drop(arguments.next()),
            Some(option) if option.starts_with('-') => {}
            _ => files.push(argument),
        }
    }
    for file in &files {
        if let Some(output) = &output {
            fs_err::copy(file, output)?;
        }
        let path = Path::new(output.as_ref().unwrap_or(file));
        if let Some(bytes) = binary::stripped(&fs_err::read(path)?) {
            fs_err::write(path, bytes)?;
        }
    }
    Ok(())
}
