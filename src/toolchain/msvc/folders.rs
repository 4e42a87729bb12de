//! The environment of a toolset and a Windows SDK that are named by their folders, and need no installer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::toolset::programs;
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::files::name_of;
use crate::system::variables::Variables;
use crate::toolchain::versioned::expand;

/// `sdk` is `Windows Kits/10` for its newest version, or one version's folder in its `Include`.
pub fn environment(
    tools: &Path,
    sdk: &Path,
    target: &Platform,
    variables: &Variables,
) -> Result<BTreeMap<String, String>> {
    let compiler = programs(tools, target).join("cl.exe");
    if !compiler.is_file() {
        return Err(Error::input(format!("there is no {}", compiler.display()))
            .hint("set `build.msvc.tools` to a folder such as VC/Tools/MSVC/14.38.33130"));
    }
    let mut versions = [sdk.to_owned()].into_iter().chain(expand(sdk, &["Include/10*"]));
    let headers = versions.find(|folder| folder.join("um").is_dir()).ok_or_else(|| {
        Error::input(format!("{} holds no Windows SDK", sdk.display()))
            .hint("set `build.msvc.sdk` to a folder such as Windows Kits/10")
    })?;
    let kits = headers.ancestors().nth(2).unwrap_or(sdk);
    let version = name_of(&headers);
    let host = Platform::host();
    let arch = target.windows_architecture();
    let of_sdk = |kind: &str| kits.join(kind).join(&version);

    // A cross compiler loads some of the native compiler's DLLs.
    let path =
        [programs(tools, target), programs(tools, &host), of_sdk("bin").join(host.windows_architecture())];
    let include = ["ucrt", "um", "shared", "winrt", "cppwinrt"].map(|part| headers.join(part));
    let lib = ["ucrt", "um"].map(|part| of_sdk("Lib").join(part).join(arch));
    let list = |name: &str, folders: &[PathBuf]| {
        let folders = folders.iter().map(|folder| folder.display().to_string());
        (name.to_owned(), Vec::from_iter(folders.chain(variables.get(name).cloned())).join(";"))
    };
    let one = |name: &str, value: &Path| (name.to_owned(), value.display().to_string());
    let compilers = tools.ancestors().nth(3).unwrap_or(tools);
    let mut changes = BTreeMap::from([
        list("PATH", &path),
        list("INCLUDE", &[&[tools.join("include")], &include[..]].concat()),
        list("LIB", &[&[tools.join("lib").join(arch)], &lib[..]].concat()),
        one("VCINSTALLDIR", compilers),
        one("VCTOOLSINSTALLDIR", tools),
        ("VCTOOLSVERSION".to_owned(), name_of(tools)),
        ("VSCMD_ARG_TGT_ARCH".to_owned(), arch.to_owned()),
    ]);
    if let Some(newest) = expand(compilers, &["Redist/MSVC/14*"]).first() {
        changes.extend([one("VCTOOLSREDISTDIR", newest)]);
    }
    Ok(changes)
}
