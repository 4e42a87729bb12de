//! Tells whether the assembler may read a file, which would not be in the preprocessed text.

use std::path::Path;

/// The directives that read a file, and those that can put such a directive together.
const DIRECTIVES: [&[u8]; 6] = [b"incbin", b"include", b"macro", b"altmacro", b"irp", b"irpc"];

/// The directive in preprocessed text that may read a file, if there is one.
pub fn risky_directive(text: &[u8], is_assembly: bool) -> Option<String> {
    let code = if is_assembly { text.to_vec() } else { strings(text) };
    let starts = |at: &usize| code[*at] == b'.' && (*at == 0 || !code[at - 1].is_ascii_alphanumeric());
    (0..code.len()).filter(starts).find_map(|at| {
        let length = code[at + 1..].iter().take_while(|byte| is_word(byte)).count();
        let word = code[at + 1..][..length].to_ascii_lowercase();
        let next = code.get(at + 1 + length);
        // An operand or a choice of dialect can complete a name in inline assembly.
        let is_unfinished = length > 1 && next.is_some_and(|next| b"%{|}".contains(next));
        let is_it = |name: &&&[u8]| **name == word || is_unfinished && name.starts_with(&word);
        DIRECTIVES.iter().find(is_it).map(|name| format!(".{}", name.escape_ascii()))
    })
}

/// The same for a file that has not been preprocessed, in which a `#define` may hold the string.
pub fn risky_directive_in_file(file: &Path) -> Option<String> {
    let source = std::fs::read(file).ok()?;
    let without_directives =
        Vec::from_iter(source.iter().map(|byte| if *byte == b'#' { b' ' } else { *byte }));
    risky_directive(&without_directives, false)
}

/// The values of C's string literals, joined where the compiler joins them. Any of them may reach the assembler: a
/// section's name does.
fn strings(mut text: &[u8]) -> Vec<u8> {
    let mut strings = Vec::new();
    // The word that has just ended, which may be the prefix of a raw string.
    let mut word: &[u8] = &[];
    while let Some((&first, rest)) = text.split_first() {
        let before = std::mem::take(&mut word);
        text = match first {
            // A line marker may stand between two parts of a string.
            b'#' => &rest[rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len())..],
            b'"' => {
                let is_raw = [&b"R"[..], b"u8R", b"uR", b"UR", b"LR"].contains(&before);
                let (value, rest) = if is_raw { raw(rest) } else { unquote(rest, b'"') };
                strings.extend(value);
                rest
            }
            b'\'' => unquote(rest, b'\'').1,
            _ if is_word(&first) => {
                // A number may have quotes between its digits.
                let is_part = |byte: &&u8| is_word(byte) || first.is_ascii_digit() && **byte == b'\'';
                let length = text.iter().take_while(is_part).count();
                word = &text[..length];
                &text[length..]
            }
            _ => {
                if !first.is_ascii_whitespace() && strings.last() != Some(&b'\n') {
                    strings.push(b'\n');
                }
                rest
            }
        };
    }
    strings
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The value of a literal that starts here, after its opening `quote`, and what follows it.
pub fn unquote(mut text: &[u8], quote: u8) -> (Vec<u8>, &[u8]) {
    // The byte that the digits after `start` stand for, and where they end.
    let number = |text: &[u8], start: usize, radix: u8, most: usize| {
        let digits =
            text[start..].iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix.into()));
        digits.fold((0u8, start), |(value, end), digit| {
            (value.wrapping_mul(radix).wrapping_add(digit as u8), end + 1)
        })
    };
    let mut value = Vec::new();
    loop {
        let (byte, length) = match text {
            [] | [b'\n', ..] => return (value, text),
            [first, rest @ ..] if *first == quote => return (value, rest),
            [b'\\', b'0'..=b'7', ..] => number(text, 1, 8, 3),
            [b'\\', b'x', ..] => number(text, 2, 16, usize::MAX),
            [b'\\', b'u', ..] => number(text, 2, 16, 4),
            [b'\\', b'U', ..] => number(text, 2, 16, 8),
            [b'\\', b'n' | b't' | b'r' | b'f' | b'v', ..] => (b'\n', 2),
            [b'\\', other, ..] => (*other, 2),
            [other, ..] => (*other, 1),
        };
        value.push(byte);
        text = &text[length..];
    }
}

/// The same for a raw string: `delimiter(value)delimiter"`.
fn raw(text: &[u8]) -> (Vec<u8>, &[u8]) {
    let mut parts = text.splitn(2, |byte| *byte == b'(');
    let delimiter = parts.next().unwrap_or_default();
    let body = parts.next().unwrap_or_default();
    let end = [b")", delimiter, b"\""].concat();
    match body.windows(end.len()).position(|window| window == end) {
        Some(at) => (body[..at].to_vec(), &body[at + end.len()..]),
        None => (body.to_vec(), &[]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_is_found_however_it_is_spelled() {
        for code in [
            r#"asm(".incbin \"a\"");"#,
            "asm(\".inc\"\n# 3 \"a.h\" 2\n\"bin \\\"a\\\"\");",
            r#"asm("a:\t.\x69" u8"nc\142in a");"#,
            r#"char c = '"'; int n = 1'000; asm(R"x(" .INCLUDE "a")x");"#,
            r#"asm(".macro m a; .\\a x; .endm");"#,
            r#"asm(".inc{bin|bin} a" ::);"#,
            r#"int a __attribute__((section(".data\n.incbin \"a\"\n#")));"#,
        ] {
            assert!(risky_directive(code.as_bytes(), false).is_some(), "{code}");
        }
        for code in [r#"s = {.include = 1}; f(".inc", "bin");"#, r#"asm("atom.inc.u32 %0; .byte 1; .%d");"#] {
            assert_eq!(risky_directive(code.as_bytes(), false), None, "{code}");
        }
        assert_eq!(risky_directive(b"data: .incbin \"a\"", true).as_deref(), Some(".incbin"));
    }
}
