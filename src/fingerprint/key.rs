//! One short name for a value.

use serde::Serialize;

use crate::system::stamp::digest;

/// Equal for equal values, in any run.
pub fn key(value: &impl Serialize) -> String {
    digest(serde_json::to_vec(value).expect("settings are plain data"))
}
