//! Names a full disk after a failure. Tools often blame something else, as CMake blames the compiler.

use std::path::Path;

use crate::error::{Error, FREE_SPACE};
use crate::system::disk::room;

/// A tool deletes what it could not finish, so a disk that it filled has a little room again.
const NEARLY_FULL: u64 = 4 << 20;

/// An error for the first of these folders whose disk is full.
pub fn full(folders: &[&Path]) -> Option<Error> {
    folders.iter().find_map(|folder| {
        let (bytes, has_inodes) = folder.ancestors().find_map(room)?;
        let left = match has_inodes {
            true => format!("{} left", super::table::size(Some(bytes).filter(|it| *it < NEARLY_FULL)?)),
            false => "no inodes left".to_owned(),
        };
        Some(
            Error::step(format!("the disk that holds {} is full: {left}", folder.display())).hint(FREE_SPACE),
        )
    })
}
