//! Clang expands the macros in a pragma when it compiles, and not when it only preprocesses. So in
//! `#pragma pack(ALIGN)` the value is missing from the text.

use std::collections::{HashMap, HashSet};

use crate::system::stamp::digest;

/// These are common in headers, and take no macro.
const PLAIN: [&[u8]; 4] = [b"GCC diagnostic", b"clang diagnostic", b"GCC visibility", b"GCC system_header"];

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"#"))
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"_$".contains(byte))
}

fn is_open(line: &[u8]) -> bool {
    line.strip_prefix(b"#pragma ").is_some_and(|rest| !PLAIN.iter().any(|plain| rest.starts_with(plain)))
}

pub fn may_name_macros(text: &[u8]) -> bool {
    lines(text).any(is_open)
}

/// A digest of those pragmas and of the definitions that they can reach, in text that was preprocessed with `-dD`.
pub fn definitions<'a>(text: &'a [u8]) -> String {
    let defined =
        |line: &'a [u8]| words(line.strip_prefix(b"#define ").or(line.strip_prefix(b"#undef "))?).next();
    let mut all: HashMap<&[u8], Vec<&[u8]>> = HashMap::new();
    lines(text)
        .filter_map(|line| Some((defined(line)?, line)))
        .for_each(|(name, it)| all.entry(name).or_default().push(it));
    let (mut reached, mut pastes) = (HashSet::new(), false);
    let mut waiting = Vec::from_iter(lines(text).filter(|line| is_open(line)));
    while let Some(line) = waiting.pop() {
        // With `##`, a macro can spell any other.
        pastes |= line.windows(2).any(|pair| pair == b"##");
        waiting.extend(
            words(line).filter(|word| reached.insert(*word)).flat_map(|word| all.get(word)).flatten(),
        );
    }
    let counts =
        |line: &&'a [u8]| is_open(line) || defined(line).is_some_and(|name| pastes || reached.contains(name));
    digest(Vec::from_iter(lines(text).filter(counts)).join(&b'\n'))
}
