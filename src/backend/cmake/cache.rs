//! Reads what CMake settled on, and drops what could depend on the interpreter.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::backend::Compiler;
use crate::error::Result;

const CACHE: &str = "CMakeCache.txt";

/// The entries that CMake makes only while it identifies the compilers.
static OF_THE_COMPILERS: LazyLock<Regex> = LazyLock::new(|| {
    let programs =
        "AR|RANLIB|STRIP|LINKER|MT|NM|OBJCOPY|OBJDUMP|READELF|DLLTOOL|ADDR2LINE|TAPI|UNAME|INSTALL_NAME_TOOL";
    let languages = r"\w+_COMPILER(_AR|_RANLIB|_CLANG_SCAN_DEPS|_ARG1)?|(CUDA|HIP)_(ARCHITECTURES|HOST_COMPILER)|HIP_PLATFORM";
    let facts = "EXECUTABLE_FORMAT|PLATFORM_INFO_INITIALIZED";
    Regex::new(&format!("^CMAKE_({programs}|{languages}|{facts})(-ADVANCED)?:")).expect("a valid pattern")
});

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
    crate::system::files::write_whole(
        &path,
        String::from_iter(cache.split_inclusive('\n').filter(|line| OF_THE_COMPILERS.is_match(line))),
    )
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

/// By language.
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
            text.lines()
                .find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"))
                .unwrap_or_default()
                .to_owned()
        };
        compilers.insert(
            language.to_owned(),
            Compiler { path: value("").into(), id: value("_ID"), version: value("_VERSION") },
        );
    }
    Ok(compilers)
}

fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(path)?).into_owned())
}
