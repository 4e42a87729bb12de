//! The lines, words and `$` escapes of a Ninja manifest.

use std::ops::Range;

/// Where `wanted` stands in `text` with no `$` before it.
pub fn unescaped(text: &str, wanted: u8) -> impl Iterator<Item = usize> {
    let mut escaped = false;
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        let found = !escaped && byte == wanted;
        escaped = byte == b'$' && !escaped || byte == b'\r' && escaped;
        found.then_some(at)
    })
}

/// Lines with their line ends, joined where a `$` continues them.
pub fn logical_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let end = if rest.starts_with('#') { rest.find('\n') } else { unescaped(rest, b'\n').next() };
        let line = start..end.map_or(text.len(), |end| start + end + 1);
        start = line.end;
        Some(line)
    })
}

/// The pieces between unescaped spaces, with their escapes still in them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_end_matches(['\r', '\n']);
    let mut start = 0;
    let ends = unescaped(text, b' ').chain([text.len()]);
    let pieces = ends.map(move |end| {
        let piece = &text[start..end];
        start = end + 1;
        piece
    });
    pieces.filter(|word| !word.is_empty() && word.trim_end() != "$")
}

/// The name and the value in `name = value`.
pub fn binding(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains('#'))?;
    Some((name.trim(), value.trim_start_matches(' ').trim_end_matches(['\r', '\n'])))
}

/// Resolves the escapes in `text`, and puts in each variable's value from `lookup`.
pub fn expand(mut text: &str, lookup: &dyn Fn(&str) -> String) -> String {
    let mut value = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('$') {
        value.push_str(before);
        text = match after.chars().next() {
            Some(literal @ ('$' | ' ' | ':')) => {
                value.push(literal);
                &after[1..]
            }
            Some('\r' | '\n') => after.trim_start(),
            Some('{') => {
                let (name, rest) = after[1..].split_once('}').unwrap_or((&after[1..], ""));
                value.push_str(&lookup(name));
                rest
            }
            _ => {
                let end = after.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
                let (name, rest) = after.split_at(end.unwrap_or(after.len()));
                value.push_str(&lookup(name));
                rest
            }
        };
    }
    value + text
}
