//! The keys of `sdk`.

use super::merge::section;
use super::text::Text;

section!(
    /// The settings for the archive that --sdk writes.
    Sdk {
        /// Folders, files or globs to put under `include`, besides the wheel's own headers.
        headers: Vec<Text>,
        /// Paths in the archive to leave out, in .gitignore syntax.
        exclude: Vec<Text>,
    }
);
