//! Requirements in the spelling of Python's `packaging`.
//!
//! pep508_rs would print an equivalent marker, not the user's.

use std::collections::BTreeSet;

use regex::regex;

use super::name;
use super::requirement::{Requirement, invalid_requirement, split_marker};
use crate::error::Result;

/// The value of a `Requires-Dist` field, limited to `extra` if there is one.
pub(super) fn spell(text: &str, extra: Option<&str>) -> Result<String> {
    Requirement::parse(text)?;
    let (unmarked, marker) = split_marker(text);
    let pattern = regex!(r"(?s)^([\w.-]+)\s*(?:\[(.*?)\])?\s*(?:@\s*(\S+)\s*|([^;@]*))$");
    let parts = pattern.captures(unmarked.trim()).ok_or_else(|| invalid_requirement(text))?;
    let [distribution, extras, url, versions] =
        [1, 2, 3, 4].map(|index| parts.get(index).map_or("", |part| part.as_str()));
    let mut spelt = distribution.to_owned();
    if !extras.trim().is_empty() {
        spelt += &format!("[{}]", sorted_list(extras));
    }
    spelt += &sorted_list(versions);
    let mut separator = "; ";
    if !url.is_empty() {
        spelt += &format!(" @ {url}");
        separator = " ; ";
    }
    let token = regex!(r#"'[^']*'|"[^"]*"|[()]|[<>=!~]+|not\s+in|[\w.]+"#);
    let mut marker = terms(&mut token.find_iter(marker.unwrap_or_default()).map(|token| token.as_str()));
    if let Some(extra) = extra {
        if marker.iter().any(|term| term == "or") {
            marker = vec![format!("({})", marker.join(" "))];
        }
        if !marker.is_empty() {
            marker.push("and".to_owned());
        }
        marker.push(format!("extra == \"{extra}\""));
    }
    Ok(if marker.is_empty() { spelt } else { format!("{spelt}{separator}{}", marker.join(" ")) })
}

/// Extras or version specifiers: sorted, once each, with no spaces or brackets.
pub(super) fn sorted_list(list: &str) -> String {
    let bare = list.replace(|c: char| c.is_whitespace() || "()".contains(c), "");
    let items: BTreeSet<&str> = bare.split(',').filter(|item| !item.is_empty()).collect();
    Vec::from_iter(items).join(",")
}

/// The comparisons, groups, `and`s and `or`s of a valid marker, up to its closing bracket.
fn terms<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut found = Vec::new();
    let mut last_group = Vec::new();
    while let Some(token) = tokens.next() {
        match token {
            ")" => break,
            "and" | "or" => found.push(token.to_owned()),
            "(" => {
                last_group = terms(tokens);
                let group = last_group.join(" ");
                found.push(if last_group.len() == 1 { group } else { format!("({group})") });
            }
            left => {
                let words: Vec<&str> = std::iter::once(left).chain(tokens.take(2)).collect();
                let is_extra = words.contains(&"extra");
                found.push(Vec::from_iter(words.iter().map(|word| spell_word(word, is_extra))).join(" "));
            }
        }
    }
    // Brackets around everything say nothing.
    if found.len() == 1 && !last_group.is_empty() { last_group } else { found }
}

fn spell_word(word: &str, is_extra: bool) -> String {
    if word.starts_with(['"', '\'']) {
        let text = &word[1..word.len() - 1];
        let text = match name::normalise(text) {
            Ok(normal) if is_extra => normal,
            _ => text.to_owned(),
        };
        return if text.contains('"') { format!("'{text}'") } else { format!("\"{text}\"") };
    }
    match word {
        "python_implementation" => "platform_python_implementation".to_owned(),
        _ if word.starts_with("not") => "not in".to_owned(),
        _ => word.replace('.', "_"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_are_bracketed_before_the_extra_is_added() {
        for marker in ["os_name=='posix' or os_name=='nt'", "((os_name=='posix') or os_name=='nt')"] {
            assert_eq!(
                spell(&format!("a;{marker}"), Some("x")).unwrap(),
                r#"a; (os_name == "posix" or os_name == "nt") and extra == "x""#
            );
        }
    }

    #[test]
    fn a_url_keeps_its_semicolons() {
        let spelt = spell("a[c, b]@https://example.org/a;b.zip ; os.name not  in 'x;y'", None);
        assert_eq!(spelt.unwrap(), r#"a[b,c] @ https://example.org/a;b.zip ; os_name not in "x;y""#);
    }

    #[test]
    fn fuzz_a_spelling_is_a_requirement_and_is_spelt_the_same_again() {
        let samples = [
            "a[c, b] >=1, <2; os.name=='nt' or (python_version >= '3.9' and 'a\"' not  in sys_platform)",
            "a@https://example.org/a;b.zip ; ((extra == 'A_b'))",
        ];
        let words = ["(", ")", " and ", " or ", "'", "\"", ";", " ", "é", "@", "[", ",", " or os_name=='nt'"];
        crate::fuzz::mutate(&samples, &words, |text| {
            if let Ok(spelt) = spell(text, Some("x")) {
                assert_eq!(spell(&spelt, None), Ok(spelt));
            }
        });
    }
}
