//! Tells native sources and headers by their suffixes.
//!
//! `Kind` has the usual suffixes. The functions add rarer ones, for callers to whom a missed file costs more than a
//! wrong guess.

use std::path::Path;

/// What a file with one of the usual suffixes holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    C,
    Cxx,
    Cuda,
    Hip,
    Header,
}

impl Kind {
    pub fn of(file: &Path) -> Option<Self> {
        Self::of_suffix(file.extension()?.to_str()?)
    }

    /// The suffix has no dot, and its case counts.
    pub fn of_suffix(suffix: &str) -> Option<Self> {
        match suffix {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" => Some(Self::Cxx),
            "cu" => Some(Self::Cuda),
            "hip" => Some(Self::Hip),
            "h" | "hh" | "hpp" | "cuh" => Some(Self::Header),
            _ => None,
        }
    }
}

/// Whether a file is a usual source or header, an included fragment, or assembly for the preprocessor.
pub fn is_native_source(file: &Path) -> bool {
    Kind::of(file).is_some() || file.extension().is_some_and(|suffix| suffix == "inc" || suffix == "S")
}

/// Whether a file has any suffix, in any case, that sources and headers of C, C++, CUDA and HIP are known to have.
pub fn is_c_family(file: &Path) -> bool {
    const RARE: [&str; 12] =
        ["c++", "m", "mm", "hxx", "h++", "inc", "inl", "ipp", "tcc", "tpp", "gch", "pch"];
    let Some(suffix) = file.extension().and_then(|suffix| suffix.to_str()) else { return false };
    let suffix = suffix.to_ascii_lowercase();
    Kind::of_suffix(&suffix).is_some() || RARE.contains(&suffix.as_str())
}
