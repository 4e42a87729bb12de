//! Reads what CMake settled on, and drops what could depend on the interpreter.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use regex::regex;

use crate::backend::Compiler;
use crate::error::Result;
use crate::system::files::write_whole;

const CACHE: &str = "CMakeCache.txt";

/// Whether CMake makes this entry only while it identifies the compilers.
fn is_about_compilers(line: &&str) -> bool {
    let pattern = regex!(
        r"(?x) ^CMAKE_ (
            AR|RANLIB|STRIP|LINKER|MT|NM|OBJCOPY|OBJDUMP|READELF|DLLTOOL|ADDR2LINE|TAPI|UNAME|INSTALL_NAME_TOOL
            | \w+_COMPILER(_AR|_RANLIB|_CLANG_SCAN_DEPS|_ARG1)? | (CUDA|HIP)_(ARCHITECTURES|HOST_COMPILER)
            | HIP_PLATFORM | EXECUTABLE_FORMAT | PLATFORM_INFO_INITIALIZED
        ) (-ADVANCED)? :"
    );
    pattern.is_match(line)
}

/// Empties the cache. With `keep_compilers`, CMake will not identify and test the same compilers again.
pub fn reset(build: &Path, keep_compilers: bool) -> Result<()> {
    let path = build.join(CACHE);
    if !path.exists() {
        return Ok(());
    }
    let cache = read(&path)?;
    // CMake reads a toolchain file once more while it identifies them, so flags that it appends would differ.
    if !keep_compilers || cache.contains("\nCMAKE_TOOLCHAIN_FILE:") {
        return Ok(fs_err::remove_file(path)?);
    }
    write_whole(&path, String::from_iter(cache.split_inclusive('\n').filter(is_about_compilers)))
}

/// The entries that `cmake -L` shows, and the flags of this build type.
pub fn options(build: &Path, build_type: &str) -> Result<BTreeMap<String, String>> {
    let cache = read(&build.join(CACHE))?;
    let entries = cache.lines().filter(|line| !line.starts_with(['#', '/'])).filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        key.rsplit_once(':').map(|(name, kind)| (name, kind, value))
    });
    let advanced: HashSet<&str> =
        entries.clone().filter_map(|(name, ..)| name.strip_suffix("-ADVANCED")).collect();
    let flags = ["_FLAGS".to_owned(), format!("_FLAGS_{}", build_type.to_uppercase())];
    let shown = entries.filter(|(name, kind, value)| {
        let is_flags = !value.is_empty() && flags.iter().any(|suffix| name.ends_with(suffix));
        !matches!(*kind, "INTERNAL" | "STATIC") && (is_flags || !advanced.contains(name))
    });
    Ok(shown.map(|(name, _, value)| (name.to_owned(), value.to_owned())).collect())
}

/// The compilers that CMake has chosen, by language.
pub fn compilers(build: &Path) -> Result<BTreeMap<String, Compiler>> {
    let mut compilers = BTreeMap::new();
    for entry in walkdir::WalkDir::new(build.join("CMakeFiles")).min_depth(2).max_depth(2) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        let Some(language) = name.strip_prefix("CMake").and_then(|rest| rest.strip_suffix("Compiler.cmake"))
        else {
            continue;
        };
        let text = read(entry.path())?;
        let value = |suffix: &str| {
            let start = format!("set(CMAKE_{language}_COMPILER{suffix} \"");
            let value = text.lines().find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"));
            value.unwrap_or_default().to_owned()
        };
        let compiler = Compiler { path: value("").into(), id: value("_ID"), version: value("_VERSION") };
        compilers.insert(language.to_owned(), compiler);
    }
    Ok(compilers)
}

fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(path)?).into_owned())
}
