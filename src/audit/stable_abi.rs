//! The symbols of CPython's stable ABI.

use std::collections::HashMap;
use std::sync::LazyLock;

static ADDED: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
    let mut added = HashMap::new();
    let mut minor = 0;
    for word in include_str!("stable_abi.txt").lines().skip(1).flat_map(str::split_whitespace) {
        match word.strip_prefix("3.") {
            Some(number) => minor = number.parse().expect("the table is valid"),
            None => {
                added.insert(word, minor);
            }
        }
    }
    added
});

/// The minor version from which the stable ABI has this symbol.
pub fn added(symbol: &str) -> Option<u32> {
    ADDED.get(symbol).copied()
}
