//! All that the settings say of one build.

use regex::regex;
use toml::{Table, Value};

use super::config::{Config, Form, invalid, matches, words};
use super::frontend::Frontend;
use super::managers::take_installs;
use super::packages::Packages;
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
    /// What the commands would have had a package manager install. Those parts are gone from them.
    pub packages: Packages,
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
        let mut packages = Packages::default();
        let mut command = |key: &'static str| {
            let text = get(key, COMMANDS)?;
            if os != Os::Linux {
                return Ok::<_, Error>(text);
            }
            Ok(take_installs(key, &text, identifier.contains("musllinux"), &mut packages))
        };
        let before_all = command("before-all")?;
        let before_build = command("before-build")?;
        let test_command = get("test-command", COMMANDS)?;
        let is_tested = !matches(&self.get("test-skip", Form::Joined(" "), os, None)?, identifier)?;
        let before_test =
            if is_tested && !test_command.is_empty() { command("before-test")? } else { String::new() };
        Ok(Build {
            environment: get("environment", Form::Assignments)?,
            config_settings: config_settings.into_iter().map(with_value).collect(),
            before_all,
            before_build,
            packages,
            shares_environment: frontend.shares_environment,
            repair,
            is_tested,
            test_environment: get("test-environment", Form::Assignments)?,
            before_test,
            test_command,
            test_requires,
            extras: split_at_commas(&get("test-extras", Form::Joined(","))?),
            test_sources: list("test-sources", Form::Words)?,
            warnings,
            unsupported,
        })
    }

    /// The `--manylinux` for a build's image, such as `manylinux_2_28`. An image of the project's own is an error.
    pub fn manylinux(&self, identifier: &str, platform: &Platform) -> Result<&'static str> {
        let family = if platform.is_musl() { "musllinux" } else { "manylinux" };
        let pypy = if identifier.starts_with("pp") { "pypy_" } else { "" };
        let key = format!("{family}-{pypy}{}-image", platform.arch);
        let image = self.get(&key, Form::Joined(" "), Os::Linux, Some(identifier))?;
        let policy =
            regex!(r"(?:^|(?:^|/)pypa/)((?:many|musl)linux(?:2014|_\d_\d+))(?:$|_)").captures(&image);
        // Where no toolchain has the image's glibc, the next older one serves all the same systems.
        match (family, policy.as_ref().map_or(&*image, |found| &found[1])) {
            // musl's compilers pass the value over.
            ("musllinux", "" | "musllinux_1_2") => Ok("manylinux_2_28"),
            ("manylinux", "manylinux2014") => Ok("manylinux2014"),
            ("manylinux", "" | "manylinux_2_28" | "manylinux_2_31") => Ok("manylinux_2_28"),
            ("manylinux", "manylinux_2_34" | "manylinux_2_35" | "manylinux_2_39") => Ok("manylinux_2_34"),
            _ => Err(invalid(format!("`{key}` is {image}, and whlfactory starts no container")).hint(
                "install what that image adds and pass --manylinux 2_28, or run in it with --manylinux none",
            )),
        }
    }
}

impl Build {
    /// Whether a command before the build looks as if it compiles. A run with several platforms stops if one does.
    pub fn seems_to_compile(&self) -> bool {
        let tool = regex!(
            r"(?m)(^|[;&|(])\s*(\w+=\S*\s+)*(\S*/)?(c?make|configure|meson|ninja|g?cc|[gc]\+\+|bash|\S+\.sh)(\s|;|$)"
        );
        tool.is_match(&self.before_all) || tool.is_match(&self.before_build)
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
