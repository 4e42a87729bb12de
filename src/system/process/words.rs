//! Splits a command line as Windows programs do.

/// Only double quotes group, and a backslash is itself unless a run of them ends at such a quote.
pub fn windows_words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut is_quoted = false;
    let mut backslashes = 0usize;
    for c in line.chars() {
        match c {
            '"' => {
                let word = word.get_or_insert_default();
                word.truncate(word.len() - backslashes.div_ceil(2));
                if backslashes % 2 == 1 { word.push('"') } else { is_quoted = !is_quoted }
            }
            _ if c.is_ascii_whitespace() && !is_quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backslashes_are_kept_unless_they_precede_a_quote() {
        let words = windows_words(r#"-I"C:\a b\\" \\host\it's -DX=\"y\" """#);
        assert_eq!(words, [r"-IC:\a b\", r"\\host\it's", r#"-DX="y""#, ""]);
    }
}
