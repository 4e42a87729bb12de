//! Which builds the settings select. An identifier, such as `cp312-manylinux_x86_64`, names one.

use pep440_rs::{Version, VersionSpecifiers};

use super::config::{Config, Form, invalid, matches};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};

/// The interpreters that cibuildwheel has, each with the group that `enable` must name for it.
const PYTHONS: [(&str, &str); 14] = [
    ("3.9", ""),
    ("3.10", ""),
    ("3.11", ""),
    ("3.12", ""),
    ("3.13", ""),
    ("3.13t", "cpython-freethreading"),
    ("3.14", ""),
    ("3.14t", ""),
    ("3.15", ""),
    ("3.15t", ""),
    ("pypy3.9", "pypy-eol"),
    ("pypy3.10", "pypy-eol"),
    ("pypy3.11", "pypy"),
    ("pypy3.12", "pypy"),
];
const LIST: Form = Form::Joined(" ");

/// `python` is named as `--python` would.
pub fn identifier(python: &str, platform: &Platform) -> String {
    let (kind, version) = python.strip_prefix("pypy").map_or(("cp", python), |version| ("pp", version));
    let series: String = version.trim_end_matches('t').split('.').take(2).collect();
    let system = platform.cibuildwheel_name();
    format!("{kind}{series}{}-{system}", if version.ends_with('t') { "t" } else { "" })
}

impl Config {
    /// The interpreters to build for, as `--python` would name them.
    pub fn pythons(&self, platform: &Platform, allowed: &VersionSpecifiers) -> Result<Vec<String>> {
        let written = self.variables.get("CIBW_PROJECT_REQUIRES_PYTHON").filter(|text| !text.is_empty());
        let wrong =
            |_| invalid("CIBW_PROJECT_REQUIRES_PYTHON is no specifier").hint("write one such as >=3.10");
        let allowed = written.map_or(Ok(allowed.clone()), |text| text.parse().map_err(wrong))?;
        let enabled = self.get("enable", LIST, platform.os, None)?;
        let mut pythons = Vec::new();
        for (python, group) in PYTHONS {
            let is_pypy = python.starts_with("pypy");
            let is_enabled = |name: &str| name == group || name == "all" && is_pypy;
            let latest: Version =
                format!("{}.99", python.trim_matches(char::is_alphabetic)).parse().expect("it is a version");
            let exists = !is_pypy || platform.has_pypy();
            if (group.is_empty() || enabled.split_whitespace().any(is_enabled))
                && exists
                && allowed.contains(&latest)
                && self.selects(&identifier(python, platform), platform.os)?
            {
                pythons.push(python.to_owned());
            }
        }
        Ok(pythons)
    }

    /// Whether `build` and `skip` let it through.
    pub fn selects(&self, identifier: &str, os: Os) -> Result<bool> {
        let build = self.get("build", LIST, os, None)?;
        Ok((build.is_empty() || matches(&build, identifier)?)
            && !matches(&self.get("skip", LIST, os, None)?, identifier)?)
    }

    /// The platform that `archs` asks for, if it leaves out that of this machine.
    pub fn implied_platform(&self, host: &Platform) -> Result<Option<String>> {
        if let Some(system) = self.variables.get("CIBW_PLATFORM")
            && !["", "auto"].contains(&system.as_str())
            && serde_json::json!(host.os) != *system
        {
            return Err(invalid(format!("CIBW_PLATFORM is {system}, which is not this machine's system"))
                .hint("run whlfactory there, or name the platform with --platform"));
        }
        let platforms = self.platforms(host)?;
        if platforms.contains(&host.name()) {
            return Ok(None);
        }
        Ok(platforms.into_iter().next())
    }

    /// A warning of the selected builds that a run for `platform` does not make.
    pub fn left_out(&self, platform: &Platform) -> Result<Option<Error>> {
        let selects_any = |system: &str| {
            let pythons = PYTHONS.iter().filter(|(_, group)| group.is_empty());
            let mut builds = pythons.map(|(python, _)| format!("cp{}-{system}", python.replace('.', "")));
            builds.any(|identifier| self.selects(&identifier, platform.os) == Ok(true))
        };
        let mut lines = Vec::new();
        if platform.os == Os::Linux && selects_any(&format!("musllinux_{}", platform.arch)) {
            lines.push(
                "*-musllinux_*: run whlfactory on Alpine, with --manylinux none and --python".to_owned(),
            );
        }
        for other in self.platforms(platform)?.into_iter().filter(|name| *name != platform.name()) {
            let cure = match Platform::named(&other) {
                Ok(_) if Platform::host().target(Some(&other), None).is_ok() => {
                    format!("run again with --platform {other}")
                }
                Ok(_) => "run whlfactory on that platform".to_owned(),
                Err(_) => "whlfactory cannot build for it".to_owned(),
            };
            let system = other.replace("linux", "manylinux");
            if selects_any(&system) {
                lines.push(format!("*-{system}: {cure}"));
            }
        }
        let enabled = self.get("enable", LIST, platform.os, None)?;
        if enabled.split_whitespace().any(|group| ["all", "graalpy"].contains(&group))
            && self.selects(&identifier("3.12", platform).replace("cp312", "gp312_250"), platform.os)?
        {
            lines.push("gp*: whlfactory cannot build for GraalPy".to_owned());
        }
        if lines.is_empty() {
            return Ok(None);
        }
        let warning = Error::input("cibuildwheel would make more builds than this run does").details(lines);
        Ok(Some(warning.hint("to silence this, add them to `skip`")))
    }

    /// The names of the platforms in `archs`, on a machine of the `native` one.
    fn platforms(&self, native: &Platform) -> Result<Vec<String>> {
        let archs = self.get("archs", LIST, native.os, None)?.replace(',', " ");
        let name = |arch: &str| match (native.os, arch) {
            (Os::Windows, "auto" | "all") => vec![native.name(), "win32".to_owned()],
            (Os::Windows, "x86" | "auto32") => vec!["win32".to_owned()],
            (Os::Linux, "auto32") => vec!["linux_i686".to_owned()],
            (Os::Linux, "all") => {
                ["x86_64", "i686", "aarch64", "ppc64le", "s390x"].map(|arch| format!("linux_{arch}")).into()
            }
            (Os::Macos, "all") => {
                ["x86_64", "arm64", "universal2"].map(|arch| format!("macosx_{arch}")).into()
            }
            (_, "auto" | "auto64" | "native") => vec![native.name()],
            (Os::Linux, _) => vec![format!("linux_{arch}")],
            (Os::Macos, _) => vec![format!("macosx_{arch}")],
            (Os::Windows, _) => vec![format!("win_{}", arch.to_lowercase())],
        };
        Ok(if archs.trim().is_empty() {
            name("auto")
        } else {
            archs.split_whitespace().flat_map(name).collect()
        })
    }
}
