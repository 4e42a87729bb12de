//! The keys of `build.msvc`.

use super::merge::section;
use super::text::Text;

section!(Msvc { vcvars: Text });
