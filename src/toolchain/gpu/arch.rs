//! GPU architectures, in the spellings of CMake, PyTorch, nvcc and Clang.

use std::fmt;
use std::str::FromStr;

use regex::regex;
use serde::{Serialize, Serializer};

use super::Vendor;
use crate::error::{Error, Result};

/// The data-centre and desktop processors that a HIP build covers by default, where its compiler has them.
const USUAL_AMD: &[&str] = &[
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1200", "gfx1201",
];

/// What nvcc embeds for an architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Machine code.
    Real,
    /// PTX, which the driver compiles when the program starts.
    Virtual,
    Both,
}

impl Code {
    /// The value of nvcc's `-gencode` that embeds this code for a processor such as `90a`.
    pub fn gencode(self, processor: &str) -> String {
        let code = match self {
            Self::Real => format!("sm_{processor}"),
            Self::Virtual => format!("compute_{processor}"),
            Self::Both => format!("[compute_{processor},sm_{processor}]"),
        };
        format!("arch=compute_{processor},code={code}")
    }

    /// The single kinds that it stands for, machine code first.
    pub fn parts(self) -> &'static [Self] {
        match self {
            Self::Real => &[Self::Real],
            Self::Virtual => &[Self::Virtual],
            Self::Both => &[Self::Real, Self::Virtual],
        }
    }
}

/// A GPU architecture to compile for, or a group of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arch {
    /// `variant` is the letter of `90a` or `100f`.
    Nvidia { number: u32, variant: Option<char>, code: Code },
    /// `gfx90a`, or with features, `gfx90a:xnack+`.
    Amd(String),
    /// Every NVIDIA architecture that the compiler has.
    All,
    /// The compiler's oldest NVIDIA architecture, and the first of each generation.
    AllMajor,
}

impl Arch {
    /// Reads a flag or `CUDAARCHS`: names between commas, semicolons or spaces.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        text.split([',', ';']).flat_map(str::split_whitespace).map(str::parse).collect()
    }

    pub fn vendor(&self) -> Vendor {
        match self {
            Self::Amd(_) => Vendor::Hip,
            _ => Vendor::Cuda,
        }
    }

    /// The processor alone, with no kind of code and no features: `90a`, `gfx90a`.
    pub(super) fn name(&self) -> String {
        let spelled = self.with_code(Code::Both).to_string();
        spelled.split(':').next().unwrap_or_default().to_owned()
    }

    pub(super) fn with_code(&self, code: Code) -> Self {
        match *self {
            Self::Nvidia { number, variant, .. } => Self::Nvidia { number, variant, code },
            _ => self.clone(),
        }
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let amd = regex!(r"^gfx([0-9]{2,3}[0-9a-f]|[0-9]+(-[0-9])?-generic)(:(sramecc|xnack)[+-])*$");
        let lower = text.trim().to_ascii_lowercase();
        match lower.as_str() {
            "all" => Ok(Self::All),
            "all-major" => Ok(Self::AllMajor),
            "native" => {
                Err(Error::input("the architecture `native` would tie the wheel to this machine's GPU")
                    .hint("name the architecture, such as 86 or gfx90a"))
            }
            name if amd.is_match(name) => Ok(Self::Amd(lower)),
            name => nvidia(name).ok_or_else(|| {
                Error::input(format!("`{text}` is not a GPU architecture"))
                    .hint("write one such as 75, 7.5, sm_75, 90a, 8.0+PTX, 75-real or gfx90a")
            }),
        }
    }
}

/// Each spelling keeps the meaning that it has in its own tool: CMake's `75` includes PTX, and PyTorch's `7.5` does not.
fn nvidia(text: &str) -> Option<Arch> {
    let parts = regex!(r"^(sm_|compute_|)([1-9][0-9]?)(\.?)([0-9])([af]?)(\+ptx|-real|-virtual|)$");
    let (_, [prefix, major, dot, minor, variant, suffix]) = parts.captures(text)?.extract();
    let code = match (prefix, dot, suffix) {
        ("" | "sm_", _, "+ptx") | ("", "", "") => Code::Both,
        ("compute_", _, "") | ("", _, "-virtual") => Code::Virtual,
        (_, _, "") | ("", _, "-real") => Code::Real,
        _ => return None,
    };
    Some(Arch::Nvidia {
        number: format!("{major}{minor}").parse().ok()?,
        variant: variant.chars().next(),
        code,
    })
}

/// CMake's spelling.
impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia { number, variant, code } => {
                let suffix = match code {
                    Code::Real => "-real",
                    Code::Virtual => "-virtual",
                    Code::Both => "",
                };
                write!(f, "{number}{}{suffix}", String::from_iter(variant))
            }
            Self::Amd(name) => f.write_str(name),
            Self::All => f.write_str("all"),
            Self::AllMajor => f.write_str("all-major"),
        }
    }
}

impl Serialize for Arch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The list to build, or the first request that is not among `supported`, which runs from old to new.
pub(super) fn resolve(requested: &[Arch], supported: &[Arch]) -> Result<Vec<Arch>, Arch> {
    if requested.is_empty() {
        return Ok(default(supported));
    }
    let mut list = Vec::new();
    for request in requested {
        let archs = match request {
            Arch::All => generations(supported, false),
            Arch::AllMajor => generations(supported, true),
            _ if supported.iter().any(|arch| arch.name() == request.name()) => vec![request.clone()],
            _ => Vec::new(),
        };
        if archs.is_empty() {
            return Err(request.clone());
        }
        for arch in archs {
            merge(&mut list, arch);
        }
    }
    Ok(list)
}

fn default(supported: &[Arch]) -> Vec<Arch> {
    let usual = supported.iter().filter(|arch| USUAL_AMD.contains(&arch.name().as_str())).cloned();
    let list: Vec<Arch> = generations(supported, true).into_iter().chain(usual).collect();
    if list.is_empty() { supported.to_vec() } else { list }
}

/// As nvcc reads `all` and `all-major`: machine code for each, and PTX for the newest generation.
fn generations(supported: &[Arch], major_only: bool) -> Vec<Arch> {
    let plain = supported.iter().filter_map(|arch| match *arch {
        Arch::Nvidia { number, variant: None, .. } => Some(number),
        _ => None,
    });
    let oldest = plain.clone().min();
    let newest_major = plain.clone().filter(|number| number % 10 == 0).max();
    let code = |number| if Some(number) == newest_major { Code::Both } else { Code::Real };
    plain
        .filter(|&number| !major_only || number % 10 == 0 || Some(number) == oldest)
        .map(|number| Arch::Nvidia { number, variant: None, code: code(number) })
        .collect()
}

/// Adds `arch`. A processor that is listed with another kind of code gets both kinds.
fn merge(list: &mut Vec<Arch>, arch: Arch) {
    let both = arch.with_code(Code::Both);
    match list.iter_mut().find(|known| known.with_code(Code::Both) == both) {
        Some(known) if *known != arch => *known = both,
        Some(_) => {}
        None => list.push(arch),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    fn list(text: &str) -> Vec<Arch> {
        Arch::parse_list(text).unwrap()
    }

    fn spelled(archs: &[Arch]) -> String {
        archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_spelling_keeps_the_meaning_it_has_at_home() {
        for (written, meant) in [
            ("75", "75"),
            ("7.5", "75-real"),
            ("sm_75", "75-real"),
            ("compute_75", "75-virtual"),
            ("75-real", "75-real"),
            ("75-virtual", "75-virtual"),
            ("8.0+PTX", "80"),
            ("90a", "90a"),
            ("9.0a", "90a-real"),
            ("100f", "100f"),
            ("120", "120"),
            ("12.0", "120-real"),
            ("gfx90a", "gfx90a"),
            ("gfx90a:xnack+", "gfx90a:xnack+"),
            ("gfx10-3-generic", "gfx10-3-generic"),
        ] {
            let arch: Arch = written.parse().unwrap();
            assert_eq!(arch.to_string(), meant);
            assert_eq!(meant.parse::<Arch>().unwrap(), arch);
            assert_eq!(arch.vendor() == Vendor::Hip, written.starts_with("gfx"));
        }
    }

    #[test]
    fn other_words_are_refused_by_name() {
        for text in ["8", "7.55", "sm75", "75b", "ampere", "gfx", "gfx90a:fast", "sm_75-virtual", "native"] {
            let error = text.parse::<Arch>().unwrap_err();
            assert_eq!(error.kind, Kind::Input);
            assert!(error.message.contains(text), "{error}");
        }
    }

    #[test]
    fn lists_take_any_separator() {
        assert_eq!(spelled(&list(" 75;8.0+PTX, 90a gfx906;")), "75 80 90a gfx906");
        assert_eq!(list(""), []);
    }

    #[test]
    fn groups_and_the_default_follow_the_compiler() {
        let supported = list("75 80 86 90 90a 120 121");
        let resolved = |text| spelled(&resolve(&list(text), &supported).unwrap());
        assert_eq!(resolved(""), "75-real 80-real 90-real 120");
        assert_eq!(resolved("all-major 90a"), "75-real 80-real 90-real 120 90a");
        assert_eq!(resolved("all"), "75-real 80-real 86-real 90-real 120 121-real");
        assert_eq!(spelled(&resolve(&[], &list("gfx803 gfx906 gfx90a")).unwrap()), "gfx906 gfx90a");
    }

    #[test]
    fn repeats_merge() {
        let resolved = resolve(&list("7.5 sm_75 8.0 compute_80"), &list("75 80")).unwrap();
        assert_eq!(spelled(&resolved), "75-real 80");
    }

    #[test]
    fn what_the_compiler_lacks_is_returned() {
        for (request, supported) in [("70", "75"), ("80a", "80"), ("gfx906", "75"), ("all", "gfx906")] {
            assert_eq!(resolve(&list(request), &list(supported)).unwrap_err().to_string(), request);
        }
    }

    #[test]
    fn fuzz_a_list_means_the_same_in_our_spelling() {
        let samples = ["75;8.0+PTX, sm_90a compute_100f 120-real", "gfx90a:xnack+ gfx10-3-generic all-major"];
        crate::fuzz::mutate(
            &samples,
            &["0", "9", ".", "a", "+ptx", "-virtual", ":xnack-", " ", "٣"],
            |text| match Arch::parse_list(text) {
                Ok(archs) => assert_eq!(list(&spelled(&archs)), archs),
                Err(error) => assert!(error.kind == Kind::Input && error.hint.is_some()),
            },
        );
    }
}
