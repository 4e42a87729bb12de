//! Reads the configuration of another platform's CPython from its files, since it cannot be asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use object::read::elf::FileHeader;
use object::{Architecture, File, Object, ObjectSection, ReadCache, ReadRef};
use pep440_rs::Version;
use regex::Regex;

use super::{Implementation, Interpreter};
use crate::platform::{Libc, Os, Platform};
use crate::system::files::{children, name_of};

/// The paths and names that Windows and Linux installations keep in different places.
struct Layout {
    executable: PathBuf,
    include: PathBuf,
    config_header: PathBuf,
    library: PathBuf,
    stable_library: Option<PathBuf>,
    ext_suffix: String,
    abi_flags: String,
}

/// The platform of a Linux or Windows program, if it is one that can be cross-built for.
pub fn platform_of(program: &Path) -> Option<Platform> {
    let cache = ReadCache::new(std::fs::File::open(program).ok()?);
    let file = File::parse(&cache).ok()?;
    let windows = |arch: &str| Platform::new(Os::Windows, arch);
    let mut platform = match &file {
        File::Elf32(elf) => {
            Platform::of_elf(elf.elf_header().e_machine(elf.endian()), false, file.is_little_endian())?
        }
        File::Elf64(elf) => {
            Platform::of_elf(elf.elf_header().e_machine(elf.endian()), true, file.is_little_endian())?
        }
        File::Pe32(_) | File::Pe64(_) => match file.architecture() {
            Architecture::X86_64 => windows("x86_64"),
            Architecture::Aarch64 => windows("aarch64"),
            _ => return None,
        },
        _ => return None,
    };
    if loader(&file).is_some_and(|loader| loader.contains("/ld-musl-")) {
        platform.libc = Some(Libc::Musl);
    }
    platform.is_cross_target().then_some(platform)
}

/// The path of the dynamic loader that a Linux program asks for.
pub fn loader_of(program: &Path) -> Option<String> {
    let cache = ReadCache::new(std::fs::File::open(program).ok()?);
    loader(&File::parse(&cache).ok()?)
}

fn loader<'a>(file: &File<'a, impl ReadRef<'a>>) -> Option<String> {
    let path = file.section_by_name(".interp")?.data().ok()?;
    Some(String::from_utf8_lossy(path).trim_end_matches('\0').to_owned())
}

/// Whether a program is for this platform.
pub fn is_for(program: &Path, platform: &Platform) -> bool {
    platform_of(program).is_some_and(|own| own.has_binaries_of(platform))
}

/// The interpreters for `platform` that the installation in `prefix` holds, with their headers.
pub fn read(prefix: &Path, platform: &Platform) -> Vec<Interpreter> {
    let layouts: Vec<Layout> = match platform.os {
        Os::Windows => ["", "t"].into_iter().filter_map(|flags| windows(prefix, platform, flags)).collect(),
        _ => children(&prefix.join("lib"))
            .iter()
            .filter_map(|stdlib| linux(prefix, platform, stdlib))
            .collect(),
    };
    let suited = layouts.into_iter().filter(|layout| is_for(&layout.executable, platform));
    suited.filter_map(|layout| interpreter(prefix, platform, layout)).collect()
}

fn windows(prefix: &Path, platform: &Platform, flags: &str) -> Option<Layout> {
    let include = prefix.join("include");
    let minor = version(&include)?.release().get(1).copied()?;
    let library = prefix.join(format!("libs/python3{minor}{flags}.lib"));
    let names = [format!("python3.{minor}{flags}.exe"), "python.exe".to_owned()];
    let is_installed = library.is_file() && prefix.join(format!("python3{minor}{flags}.dll")).is_file();
    if !is_installed {
        return None;
    }
    Some(Layout {
        executable: names.iter().map(|name| prefix.join(name)).find(|path| path.is_file())?,
        config_header: include.join("pyconfig.h"),
        include,
        library,
        stable_library: Some(prefix.join(format!("libs/python3{flags}.lib"))),
        ext_suffix: format!(".cp3{minor}{flags}-{}.pyd", platform.name()),
        // Tags carry pymalloc's `m` until 3.8, although file names on Windows do not.
        abi_flags: if minor < 8 { "m" } else { flags }.to_owned(),
    })
}

fn linux(prefix: &Path, platform: &Platform, stdlib: &Path) -> Option<Layout> {
    let series =
        stdlib.file_name()?.to_str().filter(|name| name.starts_with("python3.") && !stdlib.is_symlink())?;
    // conda adds copies for its own compilers.
    let is_config = |path: &PathBuf| {
        let name = name_of(path);
        name.starts_with("_sysconfigdata_") && name.ends_with(".py") && !name.contains("conda")
    };
    let config = std::fs::read_to_string(children(stdlib).into_iter().find(is_config)?).ok()?;
    let value = |name: &str| capture(&format!(r#"['"]{name}['"]: *['"]([^'"]*)['"]"#), &config);
    let name = format!("python{}", value("LDVERSION")?);
    let include = prefix.join("include").join(&name);
    let multiarch = prefix.join("include").join(value("MULTIARCH").unwrap_or_default()).join(&name);
    Some(Layout {
        executable: prefix.join("bin").join(series),
        config_header: if multiarch.is_dir() { &multiarch } else { &include }.join("pyconfig.h"),
        include,
        library: prefix.join(format!("lib/lib{name}.so")),
        stable_library: None,
        ext_suffix: usual_suffix(&value("EXT_SUFFIX")?, platform),
        abi_flags: value("ABIFLAGS")?,
    })
}

/// The suffix that the modules in musllinux wheels have, whatever a Python from source says: `gnu` before 3.11.
fn usual_suffix(own: &str, platform: &Platform) -> String {
    if !platform.is_musl() {
        return own.to_owned();
    }
    let minor = capture(r"cpython-3(\d+)", own).and_then(|minor| minor.parse::<u32>().ok());
    if minor < Some(11) { own.replace("-musl", "-gnu") } else { own.replace("-gnu", "-musl") }
}

fn version(include: &Path) -> Option<Version> {
    let header = std::fs::read_to_string(include.join("patchlevel.h")).ok()?;
    capture(r#"#define\s+PY_VERSION\s+"([^"+]+)"#, &header)?.parse().ok()
}

fn capture(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("a valid pattern").captures(text)?[1].to_owned())
}

fn interpreter(prefix: &Path, platform: &Platform, layout: Layout) -> Option<Interpreter> {
    let Layout { executable, include, config_header, library, stable_library, ext_suffix, abi_flags } =
        layout;
    let version = version(&include)?;
    let minor = *version.release().get(1)? as u32;
    Some(Interpreter {
        executable,
        implementation: Implementation::CPython,
        markers: markers(platform, &version, minor),
        version,
        minor,
        free_threaded: abi_flags.contains('t'),
        prefix: prefix.to_owned(),
        include,
        config_header,
        library: Some(library).filter(|path| path.is_file()),
        stable_library: stable_library.filter(|path| path.is_file()),
        soabi: ext_suffix.split('.').nth(1)?.to_owned(),
        musl: platform.is_musl(),
        ext_suffix,
        python_tag: format!("cp3{minor}"),
        abi_tag: format!("cp3{minor}{abi_flags}"),
        abi_flags,
        os: platform.os,
        arch: platform.arch.clone(),
        stand_in: None,
    })
}

fn markers(platform: &Platform, version: &Version, minor: u32) -> BTreeMap<String, String> {
    let (os_name, sys_platform) =
        if platform.os == Os::Windows { ("nt", "win32") } else { ("posix", "linux") };
    let markers = [
        ("implementation_name", "cpython"),
        ("implementation_version", &version.to_string()),
        ("os_name", os_name),
        ("platform_machine", platform.machine()),
        ("platform_python_implementation", "CPython"),
        ("platform_release", ""),
        ("platform_system", platform.system_name()),
        ("platform_version", ""),
        ("python_full_version", &version.to_string()),
        ("python_version", &format!("3.{minor}")),
        ("sys_platform", sys_platform),
    ];
    markers.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn musl_modules_keep_the_gnu_suffix_before_3_11() {
        let suffix = |own| usual_suffix(own, &Platform::named("musllinux_armv7l").unwrap());
        assert_eq!(suffix(".cpython-310-arm-linux-musleabihf.so"), ".cpython-310-arm-linux-gnueabihf.so");
        assert_eq!(suffix(".cpython-311-arm-linux-gnueabihf.so"), ".cpython-311-arm-linux-musleabihf.so");
        assert_eq!(suffix(".cpython-313t-arm-linux-musleabihf.so"), ".cpython-313t-arm-linux-musleabihf.so");
    }
}
