//! Symbols that an ELF file takes from a library which it does not link.
//!
//! Such a file loads only where Python happens to have loaded that library, and the platform tag cannot count the
//! symbol's age. The linker gives a version to each symbol that it finds in glibc or the compiler's libraries, so one
//! with no version comes from elsewhere. No file of this machine has to be read to know that.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Regex, regex};

use super::binary::{Binary, is_python_api};
use super::report::{Fault, Report};
use crate::bundle::family::Family;
use crate::bundle::name;
use crate::error::first_few;
use crate::platform::Os;

const UNLINKED: Fault = Fault {
    message: "no linked library provides some symbols, so the wheel loads only where Python happens to have them",
    cure: "link the library that defines them, such as `m` for mathematics, with target_link_libraries or -l",
};

/// Libraries that are never bundled, each with the prefixes of its unversioned symbols.
const PREFIXES: [(&str, &[&str]); 5] = [
    (
        "libz.so.1",
        &["adler32", "compress", "crc32", "deflate", "get_crc", "gz", "inflate", "uncompress", "z"],
    ),
    ("libexpat.so.1", &["XML_"]),
    ("libGL.so.1", &["gl"]),
    ("libcuda.so.1", &["cu"]),
    ("libnvidia-ml.so.1", &["nvml"]),
];

/// What every glibc has in libm, libdl and libpthread, which every Python loads. Many popular wheels lean on that.
static IN_EVERY_PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    let mathematics = "c?a?(?:sin|cos|tan)h?|sincos|atan2|c?exp|exp2|exp10|expm1|c?log|log2|log10|log1p|i?logb|c?pow|\
        c?sqrt|cbrt|hypot|[cf]abs|carg|ceil|floor|trunc|l{0,2}(?:round|rint)|nearbyint|fmod|remainder|remquo|\
        fmax|fmin|fma|fdim|erfc?|[lt]gamma|[jy][01n]|nan|nextafter|nexttoward";
    let rounding = "fe(?:get|set)(?:round|env)|fe(?:clear|raise|test|hold)except";
    let threads = "pthread_(?:create|join|detach|cancel|kill|once|sigmask|key_[a-z]+|[gs]etspecific|attr_[a-z]+|\
        (?:mutex|cond|rwlock|barrier|spin)(?:attr)?_(?:init|destroy|set[a-z]+|signal|broadcast|\
        (?:try|timed)?(?:rd|wr|un)?(?:lock|wait)))|sem_(?:init|destroy|post|(?:try|timed)?wait)";
    let names = format!("(?:{mathematics})[fl]?|{rounding}|{threads}|dl(?:open|close|sym|error|addr)");
    Regex::new(&format!("^(?:{names})$")).expect("a valid pattern")
});

/// Without `is_strict`, symbols that every Python happens to have pass.
pub fn check(binaries: &[&Binary], is_strict: bool, report: &mut Report) {
    let mut held = HashMap::<&str, Vec<usize>>::new();
    for (index, binary) in binaries.iter().enumerate() {
        for name in names(binary) {
            held.entry(name).or_default().push(index);
        }
    }
    let groups = Vec::from_iter((0..binaries.len()).map(|first| loaded_with(first, binaries, &held)));
    for (index, binary) in binaries.iter().enumerate().filter(|(_, binary)| binary.os == Os::Linux) {
        let imports = binary.library.imports.iter().filter(|import| !import.weak && import.version.is_none());
        let names = imports.map(|import| import.name.as_str());
        let mut symbols = BTreeSet::from_iter(names.filter(|symbol| !is_python_api(symbol)));
        symbols.retain(|symbol| is_strict || !IN_EVERY_PYTHON.is_match(symbol));
        if symbols.is_empty() || Family::of(name::base(&binary.path)).is_some() {
            continue;
        }
        // A library may also use what the binary that loads it has, or links.
        let scope = BTreeSet::from_iter(groups.iter().filter(|group| group.contains(&index)).flatten());
        for other in scope.into_iter().map(|other| binaries[*other]) {
            symbols.retain(|symbol| !other.exports(symbol));
            for outside in other.library.needed.iter().filter(|needed| !held.contains_key(name::base(needed)))
            {
                match prefixes(outside, other) {
                    Some(starts) => {
                        symbols.retain(|symbol| !starts.iter().any(|start| symbol.starts_with(start)))
                    }
                    None => symbols.clear(),
                }
            }
        }
        if !symbols.is_empty() {
            report.warn(UNLINKED, format!("{} needs {}", binary.path, first_few(symbols)));
        }
    }
}

/// Whether `binary` links a library that is not in the wheel, and of whose symbols nothing is known.
pub(super) fn is_opaque(needed: &str, binary: &Binary, binaries: &[&Binary]) -> bool {
    prefixes(needed, binary).is_none()
        && !needed.starts_with("libc.")
        && !binaries.iter().flat_map(|other| names(other)).any(|name| name == name::base(needed))
}

/// The prefixes of the unversioned symbols that `binary` may take from a library outside the wheel, if they are known.
fn prefixes(needed: &str, binary: &Binary) -> Option<&'static [&'static str]> {
    let has_versions = || binary.library.versions.iter().any(|version| version.library == needed);
    // The system's libraries whose symbols all have versions.
    let versioned = regex!(
        r"^(lib(c|m|mvec|dl|rt|pthread|util|anl|nsl|resolv|gcc_s|stdc\+\+|atomic)\.so\.\d|ld-linux|ld64\.)"
    );
    if versioned.is_match(needed) || Family::of(needed).is_some() && has_versions() {
        return Some(&[]);
    }
    PREFIXES.iter().find(|(library, _)| *library == needed).map(|(_, starts)| *starts)
}

fn names(binary: &Binary) -> impl Iterator<Item = &str> {
    binary.library.soname.iter().chain([&binary.path]).map(|path| name::base(path))
}

/// A binary, and those of the wheel that loading it loads.
fn loaded_with(first: usize, binaries: &[&Binary], held: &HashMap<&str, Vec<usize>>) -> BTreeSet<usize> {
    let mut group = BTreeSet::from([first]);
    let mut left = vec![first];
    while let Some(index) = left.pop() {
        let linked = binaries[index].library.needed.iter().filter_map(|needed| held.get(name::base(needed)));
        for &other in linked.flatten() {
            if group.insert(other) {
                left.push(other);
            }
        }
    }
    group
}
