//! The keys of `backend: sources`.

use super::merge::section;
use super::text::Text;

section!(Target { sources: Vec<Text> });
section!(Generator { command: Text });
section!(ThirdParty { path: Text });
