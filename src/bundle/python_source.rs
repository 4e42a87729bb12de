//! Edits the text of a Python file by its tokens.

use std::sync::LazyLock;

use regex::bytes::Regex;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Just enough of Python's tokens. It works on bytes, so that the file's encoding does not matter.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let string =
        r#"[rRuU]?(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*')"#;
    let blank = r"[ \t\x0C]+|#[^\r\n]*|\\\r?\n";
    Regex::new(&format!(r"(?s-u)(?<string>{string})|(?<blank>{blank})|\w+|.")).expect("the pattern is valid")
});

/// A `#` inside a string starts no comment.
pub fn without_comments(source: &[u8]) -> Vec<u8> {
    let tokens = TOKEN.find_iter(source).map(|token| token.as_bytes());
    tokens.filter(|token| !token.starts_with(b"#")).flatten().copied().collect()
}

/// Adds a statement as early as the language allows: after the docstring and `__future__`.
pub fn insert_early(source: &[u8], statement: &str) -> Vec<u8> {
    let (mark, code) = source.split_at(if source.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 });
    let newline = if code.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    let (before, after) = code.split_at(first_ordinary_statement(code));
    let starts_line = matches!(before.last(), None | Some(b'\n' | b'\r' | b'\x0C'));
    let added = match (starts_line, after.is_empty()) {
        (true, _) => format!("{statement}{newline}"),
        (false, true) => format!("{newline}{statement}{newline}"),
        (false, false) => format!("{statement}; "),
    };
    [mark, before, added.as_bytes(), after].concat()
}

fn first_ordinary_statement(code: &[u8]) -> usize {
    let mut start = 0;
    let mut depth = 0;
    let mut is_first = true;
    let mut words: Vec<&[u8]> = Vec::new();
    for token in TOKEN.captures_iter(code).filter(|token| token.name("blank").is_none()) {
        let whole = token.get_match();
        match whole.as_bytes() {
            b"\n" | b"\r" | b";" if depth == 0 && !words.is_empty() => {
                if !must_stay_first(&words, is_first) {
                    return start;
                }
                words.clear();
                is_first = false;
            }
            b"\n" | b"\r" => {}
            word => {
                depth += i32::from(word == b"(") - i32::from(word == b")");
                if words.is_empty() {
                    start = whole.start();
                }
                words.push(if token.name("string").is_some() { b"''" } else { word });
            }
        }
    }
    if words.is_empty() || must_stay_first(&words, is_first) { code.len() } else { start }
}

fn must_stay_first(words: &[&[u8]], is_first: bool) -> bool {
    let is_docstring = is_first && words.iter().all(|word| matches!(*word, b"''" | b"(" | b")"));
    is_docstring || words.starts_with(&[b"from", b"__future__"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statement_goes_where_the_at_sign_is() {
        for expected in [
            "@\n",
            "@\nimport os\n",
            "#!/usr/bin/python\n# coding: latin-1\n@\nx = 1",
            "\u{feff}@\nx = 1\n",
            "\u{feff}'''Doc.\r\nimport os\r\n'''\r\n\r\n@\r\nx = 1\r\n",
            "r\"\"\"a \\\"\"\" # b\"\"\"  # c\nfrom __future__ import (\n  division,  # )\n)\n@\ndef f(): pass\n",
            "('a'\n 'b')\nfrom \\\n __future__ import division\n@\n'not a docstring'\n",
            "'doc'; from __future__ import division; @; x = 1\n",
            "@\n'a'.join([])\n",
            "@\nf'{1}'\n",
        ] {
            let source = expected.replace("@\r\n", "").replace("@\n", "").replace("@; ", "");
            assert_eq!(String::from_utf8(insert_early(source.as_bytes(), "@")).unwrap(), expected);
        }
        assert_eq!(insert_early(b"'caf\xE9' # no newline", "@"), b"'caf\xE9' # no newline\n@\n");
    }
}
