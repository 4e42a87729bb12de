//! The manylinux and musllinux policies: what every system provides, and the tag that some binaries earn.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::binary::Library;
use crate::bundle::name;
use crate::error::{Error, Result, first_few};
use crate::event::Observer;

static POLICY: LazyLock<Policy> =
    LazyLock::new(|| toml::from_str(include_str!("policies.toml")).expect("the table is valid"));

/// A level that no tag reaches.
const NEVER: u32 = 99;

const ZLIB: &str = "libz.so.1";

/// Lists by the N of manylinux_2_N or musllinux_1_N, which is called a level here.
type ByLevel = BTreeMap<u32, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Policy {
    dynamic_linkers: Vec<String>,
    limited: Vec<String>,
    musl: MuslPolicy,
    aliases: BTreeMap<String, u32>,
    libraries: ByLevel,
    symbols: BTreeMap<String, ByLevel>,
    versions: BTreeMap<String, ByLevel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct MuslPolicy {
    libraries: Vec<String>,
    allowed_in_zlib: Vec<String>,
    symbols: ByLevel,
}

pub fn is_system_library(library: &str, musl: bool) -> bool {
    if musl {
        return name::matches_any(&POLICY.musl.libraries, library);
    }
    name::matches_any(&POLICY.dynamic_linkers, name::base(library))
        || level_of(&POLICY.libraries, library).is_some()
}

fn level_of(table: &ByLevel, name: &str) -> Option<u32> {
    table.iter().find(|(_, names)| names.iter().any(|known| known == name)).map(|(level, _)| *level)
}

/// A platform tag without its architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Linux,
    Manylinux(u32),
    Musllinux(u32),
}

impl Tag {
    /// Also gives the architecture, if the text names one.
    pub fn parse(text: &str) -> Result<(Self, Option<&'static str>)> {
        let with_arch = |arch: &'static String| {
            Some((text.strip_suffix(arch.as_str())?.strip_suffix('_')?, Some(arch.as_str())))
        };
        let (bare, arch) = POLICY.versions.keys().find_map(with_arch).unwrap_or((text, None));
        let levels = POLICY.versions[arch.unwrap_or("x86_64")].keys().copied().map(Self::Manylinux);
        let known: Vec<Self> = levels.chain([Self::Musllinux(1), Self::Musllinux(2), Self::Linux]).collect();
        let alias = POLICY.aliases.get(bare).copied().map(Self::Manylinux);
        let tag = known.iter().find(|tag| tag.bare() == bare || Some(**tag) == alias).ok_or_else(|| {
            let names: Vec<String> = known.iter().map(|tag| tag.bare()).collect();
            Error::input(format!("`wheel.platform-tag`: {text:?} is not a known tag"))
                .hint(format!("choose from {}", names.join(", ")))
        })?;
        Ok((*tag, arch))
    }

    /// Refuses a tag that no binary for this target could earn.
    pub fn parse_for(text: &str, arch: &str, musl: bool) -> Result<Self> {
        let (tag, named_arch) = Self::parse(text)?;
        let possible = match tag {
            Self::Linux => true,
            Self::Musllinux(_) => musl,
            Self::Manylinux(level) => {
                !musl && POLICY.versions.get(arch).is_some_and(|levels| levels.contains_key(&level))
            }
        };
        if possible && named_arch.is_none_or(|named| named == arch) {
            return Ok(tag);
        }
        let libc = if musl { "musl" } else { "glibc" };
        Err(Error::input(format!("`wheel.platform-tag`: {text} is not a tag for {arch} with {libc}"))
            .hint("remove the key to have the tag computed"))
    }

    fn bare(self) -> String {
        match self {
            Self::Linux => "linux".to_owned(),
            Self::Manylinux(level) => format!("manylinux_2_{level}"),
            Self::Musllinux(minor) => format!("musllinux_1_{minor}"),
        }
    }

    pub fn name(self, arch: &str) -> String {
        format!("{}_{arch}", self.bare())
    }
}

/// The demanded tag if the binaries earn it, else the oldest that they do earn. Each comes with its path.
pub fn choose<'a>(
    binaries: impl Iterator<Item = (&'a str, &'a Library)>,
    demanded: Option<Tag>,
    arch: &str,
    musl: bool,
    observer: &dyn Observer,
) -> Result<Tag> {
    let levels = POLICY.versions.get(arch);
    if demanded == Some(Tag::Linux) || !musl && levels.is_none() {
        return Ok(Tag::Linux);
    }
    let mut all = Vec::new();
    for (path, library) in binaries {
        let own = match levels {
            Some(levels) if !musl => needs(library, levels),
            _ => musl_needs(library),
        };
        all.extend(own.into_iter().map(|need| (path, need)));
    }
    let highest = all.iter().map(|(_, need)| need.level).max().unwrap_or(0);
    let earned = match levels {
        _ if highest == NEVER => Tag::Linux,
        Some(levels) if !musl => {
            levels.keys().find(|level| **level >= highest).map_or(Tag::Linux, |level| Tag::Manylinux(*level))
        }
        // Nothing proves that code which was compiled against musl 1.2 runs on 1.1.
        _ => Tag::Musllinux(2),
    };
    let above = |level: u32| {
        let missed = all.iter().filter(move |(_, need)| need.level > level);
        missed.map(|(path, need)| format!("{path} needs {}", need.what))
    };
    match demanded {
        Some(tag @ (Tag::Manylinux(level) | Tag::Musllinux(level))) if level < highest => {
            let tag = tag.name(arch);
            let earned = earned.name(arch);
            let cure = if musl {
                "compile with the headers of that musl alone, or change `wheel.platform-tag`"
            } else {
                "build for an older glibc with --manylinux, or change `wheel.platform-tag`"
            };
            Err(Error::step(format!("the recipe demands {tag}, and the binaries earn only {earned}"))
                .details(above(level))
                .hint(cure))
        }
        Some(tag) => Ok(tag),
        None => {
            if earned == Tag::Linux {
                let kind = if musl { "musllinux" } else { "manylinux" };
                let warning = Error::step(format!("no {kind} tag fits this wheel, so PyPI will refuse it"));
                observer.warn(&warning.details(above(NEVER - 1)));
            }
            Ok(earned)
        }
    }
}

/// What a binary takes from the system that the tag does not promise.
///
/// A manylinux level that the table lacks counts as the next that it has, and one beyond the table promises everything.
pub fn too_new(library: &Library, tag: Tag, arch: &str) -> Vec<String> {
    let above = |all: Vec<Need>, level: u32| {
        all.into_iter().filter(|need| need.level > level).map(|need| need.what).collect()
    };
    match (tag, POLICY.versions.get(arch)) {
        (Tag::Musllinux(level), _) => above(musl_needs(library), level),
        (Tag::Manylinux(level), Some(levels)) => match levels.keys().find(|known| **known >= level) {
            Some(level) => above(needs(library, levels), *level),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Whether every system of manylinux_2_`level` has a symbol version, such as `GLIBCXX_3.4.21`.
pub fn promises(version: &str, level: u32, arch: &str) -> bool {
    POLICY.versions.get(arch).is_some_and(|levels| version_level(version, levels) <= level)
}

/// Something that a binary takes from the system, and the first level that has it.
struct Need {
    level: u32,
    what: String,
}

fn needs(library: &Library, levels: &ByLevel) -> Vec<Need> {
    let mut needs = Vec::new();
    for version in &library.versions {
        let kind = version.name.split('_').next().unwrap_or_default();
        if name::matches_any(&POLICY.limited, kind)
            && !name::matches_any(&POLICY.dynamic_linkers, &version.library)
        {
            let users =
                library.imports.iter().filter(|import| import.version.as_ref() == Some(&version.name));
            let symbols = first_few(users.map(|import| &import.name));
            let what = format!("{} of {}: {symbols}", version.name, version.library);
            let what = what.trim_end_matches(": ").to_owned();
            needs.push(Need { level: version_level(&version.name, levels), what });
        }
    }
    for needed in &library.needed {
        if let Some(level) = level_of(&POLICY.libraries, needed) {
            needs.push(Need { level, what: needed.clone() });
        }
        let Some(late) = POLICY.symbols.get(needed) else { continue };
        for import in library.imports.iter().filter(|import| !import.weak) {
            if let Some(level) = level_of(late, &import.name) {
                needs.push(Need { level, what: format!("{} of {needed}", import.name) });
            }
        }
    }
    needs.extend(instruction_need(library));
    needs
}

fn musl_needs(library: &Library) -> Vec<Need> {
    let mut needs = Vec::new();
    let links_zlib = library.needed.iter().any(|needed| needed == ZLIB);
    // Any other library may define a function that musl lacks.
    let links_only_system = library.needed.iter().all(|needed| is_system_library(needed, true));
    for import in library.imports.iter().filter(|import| !import.weak) {
        let symbol = &import.name;
        let in_libc = POLICY.musl.symbols.iter().find(|(_, patterns)| name::matches_any(patterns, symbol));
        if links_only_system && let Some((&level, _)) = in_libc {
            let source = if level == NEVER { "glibc".to_owned() } else { format!("musl 1.{level}") };
            needs.push(Need { level, what: format!("{symbol} of {source}") });
        }
        let is_late = level_of(&POLICY.symbols[ZLIB], symbol).is_some();
        if links_zlib && is_late && !name::matches_any(&POLICY.musl.allowed_in_zlib, symbol) {
            needs.push(Need { level: NEVER, what: format!("{symbol} of {ZLIB}") });
        }
    }
    needs.extend(instruction_need(library));
    needs
}

fn instruction_need(library: &Library) -> Option<Need> {
    let level = library.instruction_level?;
    Some(Need { level: NEVER, what: format!("the x86-64-v{level} instructions") })
}

/// The first level that has a symbol version.
fn version_level(version: &str, levels: &ByLevel) -> u32 {
    fn split(version: &str) -> (&str, Vec<u32>) {
        let parts = version.rsplit_once('_').map(|(kind, number)| (kind, name::numbers(number)));
        parts.filter(|(_, numbers)| !numbers.is_empty()).unwrap_or((version, Vec::new()))
    }
    let (kind, numbers) = split(version);
    let covers =
        |newest: &String| matches!(split(newest), (other, limit) if other == kind && numbers <= limit);
    levels.iter().find(|(_, newest)| newest.iter().any(covers)).map_or(NEVER, |(level, _)| *level)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_within_their_kind() {
        for (version, level) in [
            ("GLIBC_2.2.5", 5),
            ("GLIBC_2.14", 17),
            ("GLIBCXX_3.4.9", 12),
            ("GLIBCXX_3.4.30", 35),
            ("CXXABI_TM_1", 17),
            ("GLIBC_ABI_DT_RELR", 36),
            ("GLIBC_PRIVATE", NEVER),
            ("GLIBC_2.90", NEVER),
        ] {
            assert_eq!(version_level(version, &POLICY.versions["x86_64"]), level, "{version}");
        }
    }

    #[test]
    fn a_demanded_tag_suits_the_target() {
        let parse = |text, arch, musl| Tag::parse_for(text, arch, musl).ok();
        assert_eq!(parse("manylinux_2_28", "aarch64", false), Some(Tag::Manylinux(28)));
        assert_eq!(parse("manylinux2014_x86_64", "x86_64", false), Some(Tag::Manylinux(17)));
        assert_eq!(parse("linux_x86_64", "x86_64", true), Some(Tag::Linux));
        assert_eq!(parse("musllinux_1_2", "x86_64", true), Some(Tag::Musllinux(2)));
        assert_eq!(parse("musllinux_1_2", "x86_64", false), None);
        assert_eq!(parse("manylinux_2_28_aarch64", "x86_64", false), None);
        assert_eq!(parse("manylinux1", "aarch64", false), None);
        assert_eq!(parse("manylinux_2.28", "x86_64", false), None);
    }

    #[test]
    fn musl_provides_no_cpp_library() {
        assert!(is_system_library("libc.musl-x86_64.so.1", true));
        assert!(!is_system_library("libstdc++.so.6", true));
        assert!(!is_system_library("ld-linux-x86-64.so.2", true));
        assert!(is_system_library("libstdc++.so.6", false));
        assert!(!is_system_library("libgomp.so.1", false));
    }
}
