//! A static qemu, and the C libraries that a target's programs run with. They are Debian's, pinned by hash.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::regex;

use crate::emulation::fetching::Fetching;
use crate::error::{Error, Result};
use crate::fingerprint::key;
use crate::platform::Platform;
use crate::python::helper_python;
use crate::system::files::children;
use crate::system::process::Process;
use crate::system::store;

/// Names a mirror of Debian, in place of those that apt has.
const MIRROR: &str = "WHLFACTORY_DEBIAN_MIRROR";

/// Each package's SHA-256, by its path in the archive.
type Packages = BTreeMap<String, String>;

static PINS: LazyLock<BTreeMap<String, Packages>> =
    LazyLock::new(|| toml::from_str(include_str!("pins.toml")).expect("the table is valid"));

/// The qemu for a platform: the one on PATH, or else Debian's.
pub fn qemu(platform: &Platform, fetching: &Fetching) -> Result<PathBuf> {
    let name = platform.processor().expect("it is emulated").qemu;
    let static_name = format!("{name}-static");
    if let Some(own) =
        [&static_name, name].into_iter().flat_map(|name| fetching.variables.programs(name)).next()
    {
        return Ok(own);
    }
    let machine = Platform::host().processor().map_or("this machine", |processor| processor.debian);
    let folder = obtain(&format!("qemu on {machine}"), fetching);
    let cure = format!("put {name} on PATH, or name a mirror of Debian in {MIRROR}");
    Ok(folder.map_err(|error| error.hint(cure))?.join("bin").join(static_name))
}

/// A folder whose `lib` has the platform's loader and C library.
pub fn root(platform: &Platform, fetching: &Fetching) -> Result<PathBuf> {
    let libc = if platform.is_musl() { "musl" } else { "glibc" };
    let title = format!("{libc} for {}", platform.processor().expect("it is emulated").debian);
    let cure = format!("name the target's root in QEMU_LD_PREFIX, or a mirror of Debian in {MIRROR}");
    obtain(&title, fetching).map_err(|error| error.hint(cure))
}

fn obtain(title: &str, fetching: &Fetching) -> Result<PathBuf> {
    let Fetching { tools, offline, cache_dir, log, .. } = *fetching;
    let packages = PINS.get(title).ok_or_else(|| Error::input(format!("there is no {title}")))?;
    let name = format!("{}-{}", title.replace(' ', "-"), &key(packages)[..8]);
    let folder = cache_dir.join("toolchains-v1").join(name);
    let fill = || {
        if offline {
            return Err(Error::input("the cache does not have it, and the run is --offline"));
        }
        let mirrors =
            fetching.variables.text(MIRROR).unwrap_or_else(|| mirrors_of_apt(Path::new("/etc/apt")));
        if mirrors.is_empty() {
            return Err(Error::input("this machine's apt has no mirror of Debian"));
        }
        log.observer.note(&format!("fetching Debian's {title} into {}", folder.display()));
        let python = helper_python(&tools.uv()?, cache_dir, log)?;
        let unpack = Process::new(python.executable).python_helper(include_str!("unpack.py"));
        // An address may hold a password, and command lines are logged.
        let unpack = unpack.env("WHLFACTORY_MIRRORS", mirrors);
        unpack.arg(&folder).arg(serde_json::json!(packages).to_string()).output().map(drop)
    };
    let fetched = store::obtain(&folder, || Ok(()), fill);
    fetched.map_err(|error| error.context(format!("cannot fetch Debian's {title}")).into_input())?;
    Ok(folder)
}

/// The addresses in apt's lists of sources that look like Debian's own archive, one on each line.
fn mirrors_of_apt(settings: &Path) -> String {
    let lists = [settings.join("sources.list")].into_iter().chain(children(&settings.join("sources.list.d")));
    let text = Vec::from_iter(lists.flat_map(std::fs::read_to_string)).join("\n");
    let address = regex!(r"(?m)^(?:deb|URIs:)\s[^#\n]*?(https?://[^/\s]+/debian)/?(?:\s|$)");
    let mut mirrors = Vec::from_iter(address.captures_iter(&text).map(|found| found[1].to_owned()));
    mirrors.dedup();
    mirrors.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::files::write_whole;

    #[test]
    fn both_formats_of_apts_sources_give_their_mirrors() {
        let folder = tempfile::tempdir().unwrap();
        let old = "# deb http://off.test/debian a main\ndeb [arch=amd64] http://one.test/debian/ a main\n\
            deb http://other.test/linux/debian a stable\ndeb http://one.test/debian-security a main\n";
        write_whole(&folder.path().join("sources.list"), old).unwrap();
        let new = "Types: deb\nURIs: https://two.test/debian\nSuites: a\n";
        write_whole(&folder.path().join("sources.list.d/debian.sources"), new).unwrap();
        assert_eq!(mirrors_of_apt(folder.path()), "http://one.test/debian\nhttps://two.test/debian");
    }

    #[test]
    fn every_linux_platform_has_a_pinned_c_library() {
        for platform in Platform::all_named(&["linux".to_owned()]).unwrap() {
            let libc = if platform.is_musl() { "musl" } else { "glibc" };
            assert!(PINS.contains_key(&format!("{libc} for {}", platform.processor().unwrap().debian)));
        }
    }
}
