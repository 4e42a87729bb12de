//! Names, versions and tags, and the file name that they make.

use pep440_rs::Version;
use pep508_rs::PackageName;

use crate::error::{Error, Result};
use crate::system::limits::{EXPRESSION, TAG};

const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif \
    else except finally for from global if import in is lambda nonlocal not or pass raise return try while \
    with yield";

/// A wheel's file name, with its name and version normalised.
pub fn file_name(name: &str, version: &str, build_tag: Option<&str>, tag: &str) -> Result<String> {
    expand_tag(tag)?;
    let build = match build_tag {
        None => String::new(),
        Some(build) if build.starts_with(|c: char| c.is_ascii_digit()) && build.split('.').all(is_word) => {
            format!("-{build}")
        }
        Some(build) => {
            return Err(Error::input(format!("{build:?} is not a build tag"))
                .hint("start it with a digit, and use only letters, digits, `_` and `.`"));
        }
    };
    Ok(format!("{}{build}-{tag}.whl", stem(name, version)?))
}

/// `NAME-VERSION`, as the file name and the `.dist-info` and `.data` folders start.
pub(super) fn stem(name: &str, version: &str) -> Result<String> {
    Ok(format!("{}-{}", escape_name(name)?, escape_version(version)?))
}

/// A distribution's name as a file name spells it.
pub fn escape_name(name: &str) -> Result<String> {
    Ok(normalise(name)?.replace('-', "_"))
}

/// A version as a file name spells it.
pub fn escape_version(version: &str) -> Result<String> {
    Ok(parse_version(version)?.to_string())
}

/// The form in which the names of distributions and of extras are compared.
pub(super) fn normalise(name: &str) -> Result<String> {
    EXPRESSION.check_text("the name", name)?;
    match name.parse::<PackageName>() {
        Ok(normal) if !name.is_empty() => Ok(normal.to_string()),
        _ => Err(Error::input(format!("{name:?} is not a valid name"))
            .hint("use ASCII letters, digits, `-`, `_` and `.`, with a letter or digit at each end")),
    }
}

pub(super) fn parse_version(version: &str) -> Result<Version> {
    EXPRESSION.check_text("the version", version)?;
    version.parse().map_err(|error| {
        Error::input(format!("{version:?} is not a valid version"))
            .detail(format!("{error}"))
            .hint("write it like `1.2.0`, `1.2rc1` or, with a label of letters, digits and dots, `1.2+cpu`")
    })
}

/// Each single tag in a set such as `py2.py3-none-any`.
pub(super) fn expand_tag(tag: &str) -> Result<Vec<String>> {
    TAG.check_text("the tag", tag)?;
    let parts: Vec<&str> = tag.split('-').collect();
    if parts.len() != 3 || !tag.split(['-', '.']).all(is_word) {
        return Err(Error::input(format!("{tag:?} is not a wheel tag"))
            .hint("write PYTHON-ABI-PLATFORM, like `py3-none-any`"));
    }
    let mut tags = Vec::new();
    for python in parts[0].split('.') {
        for abi in parts[1].split('.') {
            tags.extend(parts[2].split('.').map(|platform| format!("{python}-{abi}-{platform}")));
        }
    }
    Ok(tags)
}

/// Whether Python code can have this word as a name.
pub(super) fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !PYTHON_KEYWORDS.split(' ').any(|keyword| keyword == word)
}

/// Whether this character cannot be part of a distribution's name.
pub(super) fn ends_name(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"-_.".contains(c)
}

fn is_word(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_are_normalised() {
        let name = file_name("My.Pkg--x", "1.0-RC1+CU128", Some("2b"), "py2.py3-none-any");
        assert_eq!(name.unwrap(), "my_pkg_x-1.0rc1+cu128-2b-py2.py3-none-any.whl");
        assert_eq!(stem("a", "v1!2024.01+a-b_C").unwrap(), "a-1!2024.1+a.b.c");
        assert_eq!(expand_tag("py2.py3-none-a.b").unwrap().len(), 4);
    }

    #[test]
    fn each_part_is_checked() {
        for (name, version, build, tag) in [
            ("", "1", None, "a-b-c"),
            ("a b", "1", None, "a-b-c"),
            ("a-", "1", None, "a-b-c"),
            ("a", "1+", None, "a-b-c"),
            ("a", "1+a/b", None, "a-b-c"),
            ("a", "1", Some("b1"), "a-b-c"),
            ("a", "1", Some("1-2"), "a-b-c"),
            ("a", "1", None, "a-b"),
            ("a", "1", None, "a-b-c/d"),
        ] {
            assert!(file_name(name, version, build, tag).is_err(), "{name} {version} {build:?} {tag}");
        }
    }
}
