//! Pragmas with which a compiler sees other text than its preprocessor prints. There are two kinds.
//!
//! - Some set macros when they are compiled, and not when they are only preprocessed. After
//!   `#pragma GCC target("avx")`, `#ifdef __AVX__` takes one branch in the text and the other in the object.
//! - Clang expands the macros in a pragma only when it compiles. So in `#pragma pack(ALIGN)` the value is missing.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use regex::bytes::regex;

use super::text::Marker;
use crate::system::stamp::digest;

/// These are common in headers, and take no macro.
const PLAIN: [&[u8]; 4] = [b"GCC diagnostic", b"clang diagnostic", b"GCC visibility", b"GCC system_header"];

/// The lines that are directives.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"#"))
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"_$".contains(byte))
}

/// Whether a line is a pragma that may name a macro.
fn is_open(line: &[u8]) -> bool {
    line.strip_prefix(b"#pragma ").is_some_and(|rest| !PLAIN.iter().any(|plain| rest.starts_with(plain)))
}

/// Whether a pragma in this text may have changed a macro for the code after it.
///
/// GCC's `own_headers`, such as `immintrin.h`, set a target for each group of intrinsics and then restore it. What they
/// do in between depends only on the compiler and its options, unless another file's lines come there.
pub fn may_set_macros(text: &[u8], is_clang: bool, own_headers: Option<&Path>) -> bool {
    if is_clang {
        // These set `__FLT_EVAL_METHOD__`.
        return regex!(r"#pragma +(clang +fp +eval_method|float_control)").is_match(text);
    }
    let pragma = regex!(r"(?-u)#pragma +GCC +(target|optimize|(?:push|pop|reset)_options)");
    if !pragma.is_match(text) {
        return false;
    }
    let mut is_in_own_header = false;
    let mut saved_states = 0_usize;
    for line in text.split(|byte| *byte == b'\n') {
        if let Some(marker) = Marker::parse(line) {
            is_in_own_header = own_headers.is_some_and(|folder| marker.path().starts_with(folder));
            if saved_states > 0 && !is_in_own_header {
                return true;
            }
        } else if line.trim_ascii_start().starts_with(b"#")
            && let Some(found) = pragma.captures(line)
        {
            match &found[1] {
                _ if !is_in_own_header => return true,
                b"push_options" => saved_states += 1,
                _ if saved_states == 0 => return true,
                b"pop_options" => saved_states -= 1,
                _ => {}
            }
        }
    }
    false
}

pub fn may_name_macros(text: &[u8]) -> bool {
    lines(text).any(is_open)
}

/// A digest of those pragmas and of the definitions that they can reach, in text that was preprocessed with `-dD`.
pub fn definitions<'a>(text: &'a [u8]) -> String {
    let defined =
        |line: &'a [u8]| words(line.strip_prefix(b"#define ").or(line.strip_prefix(b"#undef "))?).next();
    let mut all: HashMap<&[u8], Vec<&[u8]>> = HashMap::new();
    for line in lines(text) {
        if let Some(name) = defined(line) {
            all.entry(name).or_default().push(line);
        }
    }
    let mut reached = HashSet::new();
    let mut pastes = false;
    let mut waiting = Vec::from_iter(lines(text).filter(|line| is_open(line)));
    while let Some(line) = waiting.pop() {
        // With `##`, a macro can spell any other.
        pastes |= line.windows(2).any(|pair| pair == b"##");
        for word in words(line) {
            if reached.insert(word)
                && let Some(definitions) = all.get(word)
            {
                waiting.extend(definitions);
            }
        }
    }
    let counts =
        |line: &&'a [u8]| is_open(line) || defined(line).is_some_and(|name| pastes || reached.contains(name));
    digest(Vec::from_iter(lines(text).filter(counts)).join(&b'\n'))
}
