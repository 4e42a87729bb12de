//! Knows where interpreters are published, and has rattler, micromamba or uv install one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard};

use regex::regex;

use super::release::Release;
use super::{Conda, Implementation, Interpreter};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::files::remove_folder;
use crate::system::process::{Log, Process, check_interrupt};
use crate::system::variables::Variables;
use crate::uv::Uv;

/// Each package's SHA-256, by its path in the channel.
type Packages = BTreeMap<String, String>;

/// By conda's platform, and then by the list of the Pythons that need them.
static PINS: LazyLock<BTreeMap<String, BTreeMap<String, Packages>>> =
    LazyLock::new(|| toml::from_str(include_str!("pins.toml")).expect("the table is valid"));

/// Why each installer that could not connect has failed. A run may want dozens of Pythons, and waits only once.
static UNREACHABLE: Mutex<BTreeMap<&str, Error>> = Mutex::new(BTreeMap::new());

/// It replaces uv's own list of Pythons.
const UV_LIST: &str = "UV_PYTHON_DOWNLOADS_JSON_URL";

/// Where an interpreter comes from.
enum Source {
    /// conda-forge's packages in `pins.toml`.
    Pinned(Packages),
    /// conda-forge's newest that fit.
    Micromamba { program: PathBuf, specs: Vec<String> },
    /// uv knows the hash of each.
    Uv,
}

impl Source {
    fn installer(&self) -> &'static str {
        match self {
            Self::Pinned(_) => "rattler",
            Self::Micromamba { .. } => "micromamba",
            Self::Uv => "uv",
        }
    }
}

/// One interpreter to install.
pub struct Fetch<'a> {
    pub release: &'a Release,
    /// The platform, unless it is this machine's.
    pub foreign: Option<&'a Platform>,
    pub folder: &'a Path,
    pub variables: &'a Variables,
    pub uv: &'a dyn Fn() -> Result<Uv>,
    /// Finds an interpreter that can run rattler.
    pub helper: &'a dyn Fn() -> Option<Interpreter>,
    pub log: &'a Log<'a>,
}

impl Fetch<'_> {
    /// Tries each source in turn.
    pub fn install(&self) -> Result<()> {
        let mut failure: Option<Error> = None;
        for source in sources(self.release, self.foreign, self.variables)? {
            let Err(error) = self.install_unless_unreachable(&source) else { return Ok(()) };
            check_interrupt()?;
            // A download that has been changed must come to the user's notice.
            if regex!(r"(?i)hash mismatch").is_match(&error.to_string()) {
                return Err(error);
            }
            remove_folder(self.folder)?;
            failure = Some(match failure {
                Some(earlier) => earlier.detail(error.message).details(error.details),
                None => error,
            });
        }
        Err(failure.expect("there is a source"))
    }

    fn install_unless_unreachable(&self, source: &Source) -> Result<()> {
        let installer = source.installer();
        if let Some(error) = unreachable().get(installer) {
            return Err(error.clone().context(format!("{installer} has failed to connect in this run")));
        }
        let Self { release, folder, .. } = self;
        let target = self.foreign.map_or(String::new(), |platform| format!(" for {}", platform.name()));
        let note = format!("fetching Python {release}{target} with {installer} into {}", folder.display());
        self.log.observer.note(&note);
        let installed = self.install_from(source);
        if let Err(error) = &installed
            && is_failure_to_connect(error)
        {
            unreachable().insert(installer, error.clone());
        }
        installed
    }

    fn install_from(&self, source: &Source) -> Result<()> {
        let process = match source {
            Source::Pinned(packages) => {
                let python = (self.helper)()
                    .ok_or_else(|| Error::input("rattler needs an installed Python 3.10 or later"))?;
                let conda = Conda::new(self.folder, &python, &(self.uv)()?, self.variables, self.log)?;
                return conda.install(packages).map_err(|error| error.detail(Conda::hint()));
            }
            Source::Micromamba { program, specs } => {
                let create = Process::new(program).envs(self.variables.changed());
                let create = create.args(["create", "--yes", "--override-channels", "--channel=conda-forge"]);
                let platform = self.foreign.map(|platform| format!("--platform={}", platform.conda_name()));
                create.args(platform).args(specs).arg("--prefix")
            }
            Source::Uv => {
                let install = (self.uv)()?.process().args(["python", "install", "--no-bin", "--no-registry"]);
                install.arg(uv_request(self.release, self.foreign)).arg("--install-dir")
            }
        };
        process.arg(self.folder).run(self.log)?;
        // On Linux, micromamba puts pip in a `lib` beside the target's `Lib`, and Wine could take either for the other.
        if self.foreign.is_some_and(|platform| platform.os != Platform::host().os) {
            remove_folder(&self.folder.join("lib"))?;
        }
        Ok(())
    }
}

/// Refuses an interpreter for another Linux platform that no source can give. It needs no network.
pub fn check_published(release: &Release, platform: &Platform, variables: &Variables) -> Result<()> {
    sources(release, Some(platform), variables).map(drop)
}

/// Whether any machine can fetch this interpreter for a Linux platform, with no settings and no micromamba.
pub fn is_published(release: &Release, platform: &Platform) -> bool {
    check_published(release, platform, &Variables::default()).is_ok()
}

/// The sources to try, in order. There is at least one.
fn sources(release: &Release, foreign: Option<&Platform>, variables: &Variables) -> Result<Vec<Source>> {
    let platform = foreign.cloned().unwrap_or_else(Platform::host);
    let has_own_list = variables.text(UV_LIST).is_some();
    let is_in_uv = !platform.is_emulated()
        || has_own_list
        || platform.uv_pythons().is_some_and(|minors| minors.contains(&release.minor));
    let is_uv_forbidden =
        variables.text("UV_PYTHON_DOWNLOADS").is_some_and(|value| ["never", "false", "0"].contains(&&*value));
    let mut sources = Vec::new();
    if let Some(micromamba) = micromamba(release, &platform, variables) {
        sources.push(micromamba);
    } else if is_in_uv && !is_uv_forbidden {
        sources.push(Source::Uv);
    }
    // For this machine, the installer that the user has set up comes first.
    match pinned(release, &platform) {
        Some(packages) if foreign.is_some() => sources.insert(0, Source::Pinned(packages)),
        Some(packages) if !has_own_list => sources.push(Source::Pinned(packages)),
        _ => {}
    }
    if !sources.is_empty() {
        return Ok(sources);
    }
    let name = platform.name();
    Err(Error::input(if is_in_uv {
        format!("Python {release} for {name} comes from uv, and UV_PYTHON_DOWNLOADS forbids that")
    } else {
        format!("neither uv nor conda-forge has Python {release} for {name}")
    }))
}

fn pinned(release: &Release, platform: &Platform) -> Option<Packages> {
    if platform.is_musl() {
        return None;
    }
    let series = release.series().to_string();
    let mut packages = Packages::new();
    for (pythons, own) in PINS.get(&platform.conda_name())? {
        if pythons.split(' ').any(|python| python == series) {
            packages.extend(own.clone());
        }
    }
    let end = if release.patch.is_some() { '-' } else { '.' };
    let python = format!("/python-{}{end}", number(release));
    packages.keys().any(|path| path.contains(&python)).then_some(packages)
}

fn micromamba(release: &Release, platform: &Platform, variables: &Variables) -> Option<Source> {
    if platform.is_emulated() && !platform.has_manylinux_compilers() {
        return None;
    }
    // micromamba's shell hook leaves a function in its place, and its path in this variable.
    let hooked = variables.path("MAMBA_EXE").filter(|path| path.is_file());
    let program = variables.programs("micromamba").into_iter().next().or(hooked)?;
    Some(Source::Micromamba { program, specs: conda_specs(release)? })
}

fn unreachable() -> MutexGuard<'static, BTreeMap<&'static str, Error>> {
    UNREACHABLE.lock().expect("the map is whole")
}

/// The first words are those of uv and rattler, and the others curl's, in micromamba.
fn is_failure_to_connect(error: &Error) -> bool {
    regex!(r"(?i)error sending request|timed out|timeout was reached|could(n't| not) (resolve|connect)")
        .is_match(&error.to_string())
}

/// The version alone: `3.13`, `3.9.18`.
fn number(release: &Release) -> String {
    Release { implementation: Implementation::CPython, free_threaded: false, ..*release }.to_string()
}

/// `None` for the PyPy releases that came after conda-forge stopped building it.
fn conda_specs(release: &Release) -> Option<Vec<String>> {
    let python = format!("python={}", number(release));
    let minor = release.minor;
    Some(match release.implementation {
        Implementation::PyPy if minor > 9 => return None,
        Implementation::PyPy => vec![python, format!("pypy3.{minor}")],
        Implementation::CPython if minor < 13 => vec![python],
        Implementation::CPython => {
            vec![python, format!("python_abi=*=*_cp3{minor}{}", if release.free_threaded { "t" } else { "" })]
        }
    })
}

fn uv_request(release: &Release, foreign: Option<&Platform>) -> String {
    let implementation = if release.implementation == Implementation::PyPy { "pypy" } else { "cpython" };
    let version = format!("{}{}", number(release), if release.free_threaded { "t" } else { "" });
    let platform = foreign.cloned().unwrap_or_else(Platform::host);
    // Left to itself, uv takes x86-64's Python on Windows for ARM. On Linux it knows best which libc this machine has.
    if foreign.is_none() && platform.os == Os::Linux {
        format!("{implementation}@{version}")
    } else {
        format!("{implementation}-{version}-{}", platform.uv_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uv_is_told_the_architecture() {
        let request =
            |name| uv_request(&Release::parse("3.13t").unwrap(), Some(&Platform::named(name).unwrap()));
        assert_eq!(request("win_arm64"), "cpython-3.13t-windows-aarch64-none");
        assert_eq!(request("macosx_x86_64"), "cpython-3.13t-macos-x86_64-none");
    }
}
