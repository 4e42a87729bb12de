//! What the `args` of `build-frontend` ask of pip, build or uv.

use regex::regex;

use super::config::words;
use crate::error::Result;

/// Those that change only messages, checks and caches.
const NEEDLESS_OPTIONS: &str = "-v -vv -vvv --verbose -q --quiet -x --skip-dependency-check --installer --no-cache \
    --no-cache-dir --no-clean --no-deps --use-pep517 --check-build-dependencies";

/// The arguments, by their effect.
#[derive(Debug, Default, PartialEq)]
pub struct Frontend {
    /// Whether the build imports what `before-build` has installed.
    pub shares_environment: bool,
    pub config_settings: Vec<String>,
    /// The options that may change the wheel, and have no counterpart.
    pub unsupported: Vec<String>,
}

impl Frontend {
    /// `text` is such as `pip; args: -v`, or from a table, `name=pip args=-v`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let words = words("build-frontend", text)?;
        let mut arguments = words.iter().map(|word| regex!(r"^(.*;)?args[:=]|;$").replace_all(word, ""));
        let mut frontend = Self::default();
        while let Some(argument) = arguments.next() {
            let option = argument.split('=').next().unwrap_or_default();
            if let Some(setting) = regex!(r"^(?:-C|--config-settings?)=?(.*)").captures(&argument) {
                if setting[1].is_empty() {
                    frontend.config_settings.extend(arguments.next().map(String::from));
                } else {
                    frontend.config_settings.push(setting[1].to_owned());
                }
            } else if ["-n", "-nx", "-xn", "--no-isolation", "--no-build-isolation"].contains(&option) {
                frontend.shares_environment = true;
            } else if option.starts_with('-')
                && !NEEDLESS_OPTIONS.split_whitespace().any(|needless| needless == option)
            {
                frontend.unsupported.push(option.to_owned());
            }
        }
        Ok(frontend)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same() {
        let expected = Frontend {
            shares_environment: true,
            config_settings: vec!["a=b c".into(), "d=e".into()],
            unsupported: vec!["--pre".into()],
        };
        for text in [
            "pip; args: --no-build-isolation -C 'a=b c' -v --config-settings=d=e --pre",
            "name=build args=-n 'args=-Ca=b c' args=--config-setting args=d=e args=--pre",
        ] {
            assert_eq!(Frontend::parse(text).unwrap(), expected);
        }
        assert_eq!(Frontend::parse("build[uv]").unwrap(), Frontend::default());
    }
}
