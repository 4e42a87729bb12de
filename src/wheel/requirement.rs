//! Parses a requirement, and evaluates its marker.
//!
//! pep508_rs sees one comparison at a time. Of a whole marker it builds a decision diagram, which can double in size
//! with each `or`.

use pep508_rs::{ExtraName, MarkerEnvironment, MarkerTree, VerbatimUrl};
use regex::regex;

use super::name::ends_name;
use crate::error::{Error, Result};
use crate::system::limits::{NESTING, check_requirement};

/// A valid requirement.
pub struct Requirement {
    /// Its name, extras, and versions or URL.
    pub unmarked: pep508_rs::Requirement<VerbatimUrl>,
    marker: Vec<Token>,
}

enum Token {
    Open,
    Close,
    And,
    Or,
    Comparison(MarkerTree),
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        check_requirement(text)?;
        let invalid = |cause: String| invalid_requirement(text).detail(cause);
        // pep508_rs panics on some text that is not ASCII. That is valid where `$` is: in quotes and in URLs.
        let ascii = text.replace(|c: char| !c.is_ascii() && c.is_whitespace(), " ");
        let ascii = ascii.replace(|c: char| !c.is_ascii(), "$");
        let (unmarked, marker) = split_marker(&ascii);
        // It also panics on a name or an extra that ends in punctuation.
        let names = &unmarked[..unmarked.find(['<', '>', '=', '!', '~', '@', '(']).unwrap_or(unmarked.len())];
        if names.split(ends_name).any(|name| name.ends_with(['-', '_', '.'])) {
            return Err(invalid("a name ends in a letter or a digit".to_owned()));
        }
        let unmarked = unmarked.parse();
        Ok(Self {
            unmarked: unmarked.map_err(|error: pep508_rs::Pep508Error| invalid(error.message.to_string()))?,
            marker: marker.map_or(Ok(Vec::new()), tokens).map_err(invalid)?,
        })
    }

    pub fn applies_to(&self, environment: &MarkerEnvironment) -> bool {
        self.applies_with(environment, &[])
    }

    /// `extras` are those that were asked of the distribution which has this requirement.
    pub(crate) fn applies_with(&self, environment: &MarkerEnvironment, extras: &[ExtraName]) -> bool {
        holds(&mut self.marker.iter(), environment, extras)
    }
}

pub(super) fn invalid_requirement(text: &str) -> Error {
    Error::input(format!("{text:?} is not a valid requirement"))
        .hint("write it like `numpy>=1.26; python_version >= '3.9'`")
}

/// What comes before the marker, and the marker. A URL may hold semicolons, so a space comes before its marker's.
pub(super) fn split_marker(text: &str) -> (&str, Option<&str>) {
    let has_url = text.split(';').next().is_some_and(|start| start.contains('@'));
    let mut semicolons = text.match_indices(';').map(|(at, _)| at);
    let end = semicolons.find(|at| !has_url || text[..*at].ends_with(char::is_whitespace));
    end.map_or((text, None), |end| (&text[..end], Some(&text[end + 1..])))
}

/// Splits a marker, and refuses it unless operands and operators alternate and brackets pair up.
fn tokens(marker: &str) -> Result<Vec<Token>, String> {
    let pattern = regex!(r#"'[^']*'|"[^"]*"|[()]|(?-u:\b(?:and|or)\b)"#);
    let joints = pattern.find_iter(marker).filter(|found| !found.as_str().starts_with(['\'', '"']));
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, joint) in joints.map(|found| (found.start(), found.as_str())).chain([(marker.len(), "")]) {
        let comparison = marker[start..at].trim();
        start = at + joint.len();
        let follows_group = matches!(tokens.last(), Some(Token::Close));
        let operands = usize::from(follows_group) + usize::from(!comparison.is_empty());
        if operands != usize::from(joint != "(") {
            return Err("its marker needs one comparison on each side of `and` and `or`".to_owned());
        }
        // pep508_rs adds one to a version's numbers.
        if comparison.contains(&u64::MAX.to_string()) {
            return Err("its marker has a number that is too large".to_owned());
        }
        if !comparison.is_empty() {
            let tree =
                comparison.parse().map_err(|error: pep508_rs::Pep508Error| error.message.to_string())?;
            tokens.push(Token::Comparison(tree));
        }
        depth += i64::from(joint == "(") - i64::from(joint == ")");
        if depth < 0 || (joint.is_empty() && depth > 0) {
            return Err("its marker's brackets do not pair up".to_owned());
        }
        // Brackets in quotes can hide some levels from `check_requirement`.
        NESTING.check("its marker", depth).map_err(|error| error.message)?;
        match joint {
            "(" => tokens.push(Token::Open),
            ")" => tokens.push(Token::Close),
            "and" => tokens.push(Token::And),
            "or" => tokens.push(Token::Or),
            _ => {}
        }
    }
    Ok(tokens)
}

/// The value of the tokens up to the closing bracket.
fn holds<'a>(
    tokens: &mut impl Iterator<Item = &'a Token>,
    environment: &MarkerEnvironment,
    extras: &[ExtraName],
) -> bool {
    let mut any_earlier = false;
    let mut all_of_this = true;
    while let Some(token) = tokens.next() {
        match token {
            Token::Close => break,
            Token::Open => all_of_this &= holds(tokens, environment, extras),
            Token::Comparison(tree) => all_of_this &= tree.evaluate(environment, extras),
            Token::Or => {
                any_earlier |= all_of_this;
                all_of_this = true;
            }
            Token::And => {}
        }
    }
    any_earlier || all_of_this
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linux() -> MarkerEnvironment {
        let markers = serde_json::json!({
            "implementation_name": "cpython", "implementation_version": "3.11.1", "os_name": "posix",
            "platform_machine": "x86_64", "platform_python_implementation": "CPython", "platform_release": "6",
            "platform_system": "Linux", "platform_version": "1", "python_full_version": "3.11.1",
            "python_version": "3.11", "sys_platform": "linux",
        });
        serde_json::from_value(markers).unwrap()
    }

    #[test]
    fn fuzz_what_pep508_rs_takes_has_the_same_meaning_here() {
        let samples = [
            "a[b,c]>=1,<2; os_name == 'nt' or python_version >= '3.9' and sys_platform != \"or (\"",
            "a @ https://example.org/a;b.zip ; (os_name=='nt' or os_name=='posix') and ('x' in os_name)",
            "a (>=1); ((os_name == 'nt') and os_name not in 'a') or ((sys_platform == 'linux'))",
        ];
        let words = [
            "(",
            ")",
            " and ",
            " or ",
            "'",
            ";",
            " ",
            "é",
            "-",
            "~=",
            ".*",
            "18446744073709551615",
            " or os_name=='nt'",
            " and os_name!='nt'",
        ];
        let linux = linux();
        crate::fuzz::mutate(&samples, &words, |text| {
            let ours = Requirement::parse(text);
            if !text.is_ascii()
                || ours.as_ref().is_err_and(|it| {
                    ["a name ends", "too large"].iter().any(|text| it.details[0].contains(text))
                })
            {
                return;
            }
            let mut is_doubted = false;
            let mut doubt = |_, _| is_doubted = true;
            let theirs = pep508_rs::Requirement::<VerbatimUrl>::parse_reporter(text, "/", &mut doubt);
            match (theirs, ours) {
                (Ok(theirs), Ok(ours)) if !is_doubted => {
                    assert_eq!(ours.applies_to(&linux), theirs.marker.evaluate(&linux, &[]))
                }
                (Ok(_), Err(error)) => assert!(text.parse::<pep508_rs::Requirement>().is_err(), "{error}"),
                _ => {}
            }
        });
    }

    #[test]
    fn a_marker_out_of_order_is_refused() {
        for marker in ["", "()", "(C", "C)", "C and", "or C", "C (C)", "(C) C", "(C)(C)", "C and or C", "C C"]
        {
            assert!(Requirement::parse(&format!("a; {}", marker.replace('C', "os_name=='a'"))).is_err());
        }
    }

    #[test]
    fn a_marker_whose_decision_diagram_would_not_fit_in_memory_is_evaluated() {
        let pairs = (0..200).map(|at| format!("('{at}' in os_name and '{at}' in sys_platform)"));
        let text = format!("a; {}", Vec::from_iter(pairs).join(" or "));
        assert!(!Requirement::parse(&text).unwrap().applies_to(&linux()));
        assert!(Requirement::parse(&(text + " or os_name == 'posix'")).unwrap().applies_to(&linux()));
    }
}
