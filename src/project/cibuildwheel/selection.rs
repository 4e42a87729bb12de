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

    /// Refuses a `CIBW_PLATFORM` that is not this machine's system.
    pub fn check_system(&self, host: &Platform) -> Result<()> {
        if let Some(system) = self.variables.get("CIBW_PLATFORM")
            && !["", "auto"].contains(&system.as_str())
            && serde_json::json!(host.os) != *system
        {
            return Err(invalid(format!("CIBW_PLATFORM is {system}, which is not this machine's system"))
                .hint("run whlfactory there, or name the platform with --platform"));
        }
        Ok(())
    }

    /// For a run of one platform: the one that `archs` asks for, if it leaves out that of this machine.
    pub fn implied_platform(&self, host: &Platform) -> Result<Option<String>> {
        self.check_system(host)?;
        let platforms = self.platforms(host)?;
        if platforms.contains(&host.name()) {
            return Ok(None);
        }
        Ok(platforms.into_iter().next())
    }

    /// The `manylinux_` and `musllinux_` platforms of `archs`, on a Linux machine of the `native` platform.
    pub fn linux_platforms(&self, native: &Platform) -> Result<Vec<Platform>> {
        let names = self.platforms(native)?;
        let mut platforms = Platform::all_linux();
        if let Some(unknown) = names.iter().find(|name| platforms.iter().all(|it| it.plain_tag() != **name)) {
            let arch = unknown.trim_start_matches("linux_");
            return Err(invalid(format!("`archs` has {arch}, which is no processor of Linux wheels"))
                .hint("write one such as x86_64 or aarch64, or auto, auto32 or all"));
        }
        platforms.retain(|platform| names.contains(&platform.plain_tag()));
        Ok(platforms)
    }

    /// Whether the project has set `archs` for Linux.
    pub fn has_linux_archs(&self) -> Result<bool> {
        Ok(!self.get("archs", LIST, Os::Linux, None)?.trim().is_empty())
    }

    /// Whether `build` asks for musl's wheels by name. Otherwise they only come with cibuildwheel's defaults.
    pub fn names_musllinux(&self) -> Result<bool> {
        Ok(self.get("build", LIST, Os::Linux, None)?.contains("musl"))
    }

    /// A warning of the selected builds that a run for these platforms does not make.
    pub fn left_out(&self, built: &[Platform]) -> Result<Option<Error>> {
        let os = built[0].os;
        let native = if os == Platform::host().os { Platform::host() } else { built[0].clone() };
        let mut systems = self.platforms(&native)?;
        if os == Os::Linux {
            let both = |name: &String| [format!("many{name}"), format!("musl{name}")];
            systems = systems.iter().flat_map(both).collect();
        }
        systems.retain(|system| built.iter().all(|platform| platform.cibuildwheel_name() != *system));
        let mut lines = Vec::new();
        for system in systems {
            let pythons = PYTHONS.iter().filter(|(_, group)| group.is_empty());
            let mut builds = pythons.map(|(python, _)| format!("cp{}-{system}", python.replace('.', "")));
            if !builds.any(|identifier| self.selects(&identifier, os) == Ok(true)) {
                continue;
            }
            let cure = match Platform::named(&system) {
                Ok(_) if Platform::host().target(Some(&system), None).is_ok() => {
                    format!("run again with --platform {system}")
                }
                Ok(_) => "run whlfactory on that platform".to_owned(),
                Err(_) => "whlfactory cannot build for it".to_owned(),
            };
            lines.push(format!("*-{system}: {cure}"));
        }
        let enabled = self.get("enable", LIST, os, None)?;
        if enabled.split_whitespace().any(|group| ["all", "graalpy"].contains(&group))
            && self.selects(&identifier("3.12", &built[0]).replace("cp312", "gp312_250"), os)?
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
            (Os::Linux, "auto32") => match &*native.arch {
                "x86_64" | "i686" => vec!["linux_i686".to_owned()],
                "aarch64" | "armv7l" => vec!["linux_armv7l".to_owned()],
                _ => Vec::new(),
            },
            (Os::Linux, "all") => {
                let all = Platform::all_linux().into_iter().filter(|platform| !platform.is_musl());
                all.map(|platform| platform.plain_tag()).collect()
            }
            (Os::Macos, "all") => {
                ["x86_64", "arm64", "universal2"].map(|arch| format!("macosx_{arch}")).into()
            }
            (_, "auto" | "auto64" | "native") => vec![native.name()],
            (Os::Linux, _) => vec![format!("linux_{}", arch.to_lowercase())],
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
