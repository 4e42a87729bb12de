//! The keys of `build.cargo`.

use super::merge::section;
use super::text::Text;

section!(Cargo { manifest: Text });
