//! The libraries that one platform takes from conda-forge.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::prefix::Prefix;
use crate::error::{Error, Result};
use crate::fingerprint::key;
use crate::platform::{Os, Platform};
use crate::python::{Conda, helper_python};
use crate::system::alias::Alias;
use crate::system::files::{self, children, name_of};
use crate::system::process::Log;
use crate::system::store;
use crate::system::variables::Variables;
use crate::toolchain::Tools;

/// The version of what whlfactory changes in the packages. A folder of another version is not used.
const VERSION: u32 = 1;

/// The processors that conda-forge does not build for.
const UNSERVED: [&str; 2] = ["i686", "armv7l"];

const FROM_SOURCE: &str = "build it from source with `build.third-party`";

/// Each package's SHA-256, by its path in the channel.
type Pins = BTreeMap<String, String>;

/// The solver's answer.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Solution {
    Pins(Pins),
    /// Why the channel has no such packages.
    Lack(String),
}

/// What the wheel's own code runs with. The packages must make do with the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Runtimes {
    /// The N of glibc 2.N.
    pub glibc: u32,
    /// The major version of the GCC whose C++ library is linked.
    pub gcc: Option<u32>,
    /// A key of the fetched compilers, which may adapt the libraries.
    pub toolchain: String,
}

/// Some packages with all that they depend on. They need not have been fetched yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Packages {
    /// Names, each perhaps with versions.
    specs: Vec<String>,
    platform: Platform,
    runtimes: Runtimes,
    cache: Alias,
    root: PathBuf,
}

impl Packages {
    pub fn new(
        mut specs: Vec<String>,
        platform: &Platform,
        runtimes: Runtimes,
        cache_dir: &Path,
        variables: &Variables,
    ) -> Result<Self> {
        specs.sort();
        specs.dedup();
        // conda would also take another channel, a path or an address.
        let is_spec = |text: &str| regex!(r"(?-u)^\w[\w.+-]*([ <>=!~][\w.+*<>=!~,| ]+)?$").is_match(text);
        if let Some(text) = specs.iter().find(|text| !is_spec(text)) {
            return Err(Error::input(format!("{text:?} is not the name of a library"))
                .hint("write conda-forge's name for it, such as yaml or geos=3.13"));
        }
        if platform.os != Os::Linux {
            let problem =
                format!("libraries are taken from conda-forge only for Linux: {}", specs.join(", "));
            return Err(Error::input(problem)
                .hint(format!("move `build.libraries` under `os: {{linux: ...}}`, or {FROM_SOURCE}")));
        }
        if platform.is_musl() || UNSERVED.contains(&&*platform.arch) {
            return Err(lack(&specs, platform).hint(FROM_SOURCE));
        }
        let subdir = platform.conda_name();
        let key = key(&(VERSION, &specs, &subdir, &runtimes, Conda::channel(variables)));
        let cache = Alias::of(cache_dir);
        let root = cache.path.join("libraries-v1").join(format!("{subdir}-{}", &key[..12]));
        Ok(Self { specs, platform: platform.clone(), runtimes, cache, root })
    }

    pub fn prefix(&self) -> Prefix {
        Prefix { root: self.root.clone() }
    }

    /// The file that lists the installed packages with their hashes.
    pub fn record(&self) -> PathBuf {
        self.root.join("packages.json")
    }

    /// Installs them unless the cache has them, and then lets the compilers `adapt` the prefix.
    ///
    /// It returns why they cannot be had, if that is no accident such as a failure of the network.
    pub fn obtain(
        &self,
        tools: &Tools,
        offline: bool,
        variables: &Variables,
        log: &Log,
        adapt: impl FnOnce(&Prefix) -> Result<()>,
    ) -> Result<Option<Error>> {
        self.cache.create()?;
        let names = format!("{} for {}", self.specs.join(", "), self.platform.name());
        let unfetched =
            |error: Error| error.context(format!("cannot fetch {names}")).into_input().hint(Conda::hint());
        let mut is_lacking = false;
        let fill = || {
            if offline {
                is_lacking = true;
                let error = Error::input(format!("the cache has no {names}"));
                return Err(error.hint("run once without --offline"));
            }
            log.observer.note(&format!("fetching {names} into {}", self.root.display()));
            let uv = tools.uv()?;
            let python = helper_python(&uv, self.cache.cache_dir(), log)?;
            let conda = Conda::new(&self.root, &python, &uv, variables, log).map_err(unfetched)?;
            let pins = match self.solve(&conda).map_err(unfetched)? {
                Solution::Pins(pins) => pins,
                Solution::Lack(reason) => {
                    is_lacking = true;
                    let error = lack(&self.specs, &self.platform).detail(reason);
                    return Err(error.hint(format!("check the name, or {FROM_SOURCE}")));
                }
            };
            let files = Vec::from_iter(pins.keys().map(|path| name_of(path.as_ref())));
            log.observer.note(&format!("installing {}", files.join(", ")));
            conda.install(&pins).map_err(unfetched)?;
            self.remove_runtimes()?;
            self.prefix().gather_scripts()?;
            adapt(&self.prefix())?;
            files::save(&self.record(), &pins)
        };
        let read = || files::load::<Pins>(&self.record()).ok_or_else(|| Error::step("its record is damaged"));
        match store::obtain(&self.root, read, fill) {
            Ok(_) => Ok(None),
            Err(error) if is_lacking => Ok(Some(error)),
            Err(error) => Err(error),
        }
    }

    /// It prefers builds that need no newer C++ library than the compilers have.
    fn solve(&self, conda: &Conda) -> Result<Solution> {
        let mut wishes = Vec::new();
        if let Some(gcc) = self.runtimes.gcc {
            wishes.extend(["libstdcxx", "libstdcxx-ng"].map(|name| format!("{name} <{}", gcc + 1)));
        }
        let request = json!({
            "specs": self.specs,
            "subdir": self.platform.conda_name(),
            "glibc": format!("2.{}", self.runtimes.glibc),
            "wishes": wishes,
            "index_cache": self.root.with_file_name("index").to_string_lossy(),
        });
        let answer = conda.script(include_str!("solve.py")).arg(request.to_string()).output()?;
        serde_json::from_str(&answer)
            .map_err(|error| Error::step(format!("cannot read rattler's answer: {error}")))
    }

    /// A wheel takes these from the user's system. Linked to conda's newer ones, it would come to need them.
    fn remove_runtimes(&self) -> Result<()> {
        for file in children(&self.root.join("lib")) {
            if regex!(r"^lib(stdc\+\+|gcc_s|atomic)\.so").is_match(&name_of(&file)) {
                files::remove_file(&file)?;
            }
        }
        Ok(())
    }
}

fn lack(specs: &[String], platform: &Platform) -> Error {
    Error::input(format!("conda-forge has no {} for {}", specs.join(" with "), platform.name()))
}
