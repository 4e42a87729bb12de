//! All that the settings say of one build.

use regex::regex;
use toml::{Table, Value};

use super::config::{Config, Form, invalid, matches, words};
use super::frontend::Frontend;
use super::repair::Repair;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::limits::{NESTING, VALUE};

const COMMANDS: Form = Form::Joined(" && ");

/// An empty text is a setting that is not made. The commands still have their `{project}` and the like.
#[derive(Debug, Default, PartialEq)]
pub struct Build {
    /// Shell assignments.
    pub environment: String,
    /// Each is `KEY=VALUE`.
    pub config_settings: Vec<String>,
    pub before_all: String,
    pub before_build: String,
    /// Whether the build imports what `before_build` installs.
    pub shares_environment: bool,
    pub repair: Repair,
    pub is_tested: bool,
    pub test_environment: String,
    pub before_test: String,
    pub test_command: String,
    /// Arguments of `pip install`, with those of `test-groups`.
    pub test_requires: Vec<String>,
    /// The names in `test-extras`.
    pub extras: Vec<String>,
    pub test_sources: Vec<String>,
    /// Of the checks that do not run here.
    pub warnings: Vec<Error>,
    /// The parts of the settings that may change the wheel and cannot apply here, each with its key.
    pub unsupported: Vec<(&'static str, String)>,
}

impl Config {
    /// `groups` is the project's `[dependency-groups]`.
    pub fn build(&self, identifier: &str, os: Os, groups: &Table) -> Result<Build> {
        let get = |key: &str, form| {
            let text = self.get(key, form, os, Some(identifier))?;
            VALUE.check_text(&format!("`{key}`"), &text)?;
            // That is where its containers have the project.
            let project = regex!(r#"(^|[\s=:;'"]|-[IL])/project($|[\s/:;'"])"#);
            Ok::<_, Error>(project.replace_all(text.trim(), "$1{project}$2").into_owned())
        };
        let list = |key: &str, form| words(key, &get(key, form)?);
        let mut test_requires = list("test-requires", Form::Words)?;
        for group in list("test-groups", Form::Words)? {
            add_group(&group, groups, 0, &mut test_requires)?;
        }
        let repair = Repair::parse(&get("repair-wheel-command", COMMANDS)?, os)?;
        let frontend = Frontend::parse(&get("build-frontend", Form::Pairs)?)?;
        let mut unsupported = Vec::new();
        unsupported.extend(repair.unsupported.iter().map(|part| ("repair-wheel-command", part.clone())));
        unsupported.extend(frontend.unsupported.into_iter().map(|option| ("build-frontend", option)));
        let not_run = |what: &str, command: &str| {
            let warning = Error::input(format!("{what} does not run")).detail(command);
            warning.hint("run it on the finished wheels, if whlfactory's own checks are not enough")
        };
        let mut warnings = Vec::from_iter(
            repair.checks.iter().map(|check| not_run("this part of `repair-wheel-command`", check)),
        );
        let audit = get("audit-command", COMMANDS)?;
        if !audit.is_empty() {
            warnings.push(not_run("`audit-command`", &audit));
        }
        let config_settings = [list("config-settings", Form::Pairs)?, frontend.config_settings].concat();
        let with_value = |pair: String| if pair.contains('=') { pair } else { pair + "=" };
        Ok(Build {
            environment: get("environment", Form::Assignments)?,
            config_settings: config_settings.into_iter().map(with_value).collect(),
            before_all: get("before-all", COMMANDS)?,
            before_build: get("before-build", COMMANDS)?,
            shares_environment: frontend.shares_environment,
            repair,
            is_tested: !matches(&self.get("test-skip", Form::Joined(" "), os, None)?, identifier)?,
            test_environment: get("test-environment", Form::Assignments)?,
            before_test: get("before-test", COMMANDS)?,
            test_command: get("test-command", COMMANDS)?,
            test_requires,
            extras: split_at_commas(&get("test-extras", Form::Joined(","))?),
            test_sources: list("test-sources", Form::Words)?,
            warnings,
            unsupported,
        })
    }

    /// The manylinux image of a build, such as `manylinux_2_28`. One of the project's own is an error.
    pub fn manylinux(&self, identifier: &str, platform: &Platform) -> Result<String> {
        let key = format!(
            "manylinux-{}{}-image",
            if identifier.starts_with("pp") { "pypy_" } else { "" },
            platform.arch
        );
        let image = self.get(&key, Form::Joined(" "), Os::Linux, Some(identifier))?;
        match regex!(r"(?:^|(?:^|/)pypa/)(manylinux(?:2014|_2_28|_2_34))(?:$|_)").captures(&image) {
            Some(found) => Ok(found[1].to_owned()),
            None if image.is_empty() => Ok("manylinux_2_28".to_owned()),
            None => Err(invalid(format!("`{key}` is {image}, and whlfactory starts no container")).hint(
                "install what that image adds and pass --manylinux 2_28, or run in it with --manylinux none",
            )),
        }
    }
}

fn split_at_commas(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Adds the requirements of a dependency group, and of the groups that it includes.
fn add_group(name: &str, groups: &Table, depth: usize, requirements: &mut Vec<String>) -> Result<()> {
    NESTING.check("[dependency-groups], whose groups may include each other,", depth)?;
    VALUE.check("the list of `test-groups`", requirements.len())?;
    let normal = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
    let group = groups
        .iter()
        .find(|(other, _)| normal(other) == normal(name))
        .and_then(|(_, group)| group.as_array());
    let missing =
        || invalid(format!("[dependency-groups] has no list `{name}`")).hint("correct `test-groups`");
    for item in group.ok_or_else(missing)? {
        match item.get("include-group").and_then(Value::as_str) {
            Some(other) => add_group(other, groups, depth + 1, requirements)?,
            None => requirements.extend(item.as_str().map(str::to_owned)),
        }
    }
    Ok(())
}
