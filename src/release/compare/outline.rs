//! What is compared of a wheel, without what differs between any two versions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::regex;

use crate::bundle::name;
use crate::error::Result;
use crate::release::wheel::Wheel;
use crate::wheel::entry_points;

/// A wheel's files, requirements and size.
pub struct Outline {
    /// The members' names, each by a form that is the same in the next version.
    pub files: BTreeMap<String, String>,
    pub requirements: BTreeSet<String>,
    pub size: u64,
}

impl Outline {
    pub fn of(file: &Path) -> Result<Self> {
        let wheel = Wheel::open(file)?;
        let names = wheel.archive.members.iter().map(|member| &member.name);
        let files = names.filter_map(|name| Some((lasting_name(name)?, name.clone()))).collect();

        // Each version requires the library wheel of its own version.
        let own_version = format!("=={}", wheel.metadata.version());
        let mut requirements = BTreeSet::new();
        for text in wheel.metadata.all("Requires-Dist") {
            requirements.insert(one_spelling(text).replace(&own_version, "==VERSION"));
        }
        let python = wheel.metadata.requires_python();
        requirements.extend(python.map(|versions| one_spelling(&format!("python{versions}"))));
        Ok(Self { files, requirements, size: wheel.summary.size })
    }
}

/// `None` for what only the tool that packed the wheel cares about.
fn lasting_name(path: &str) -> Option<String> {
    let (top, rest) = path.split_once('/').unwrap_or((path, ""));
    if top.ends_with(".dist-info") {
        let is_licence = regex!(r"(?i)^licenses/|^licen[cs]e|^copying").is_match(rest);
        return (is_licence || rest == entry_points::FILE)
            .then(|| format!(".dist-info/{}", name::base(rest)));
    }
    let path = if top.ends_with(".data") { &format!(".data/{rest}") } else { path };
    // A module's suffix names its interpreter, and a bundled library's name has a hash and a version.
    let native = regex!(
        r"(?x) (?:-[0-9a-f]{8,})* (?:\.(?:cpython-|cp3|pypy3|abi3)[\w-]*)? (?:\.\d+)* \.(?:so|pyd|dll|dylib) (?:\.\d+)* $"
    );
    Some(native.replace(path, ".so").into_owned())
}

/// Tools differ in the spaces, quotes and brackets of a requirement, and in the order of its versions.
fn one_spelling(requirement: &str) -> String {
    let (wanted, marker) = requirement.split_once(';').unwrap_or((requirement, ""));
    let wanted = wanted.replace([' ', '(', ')'], "");
    let (name, versions) =
        wanted.split_at(wanted.find(['<', '>', '=', '!', '~', '@']).unwrap_or(wanted.len()));
    let versions = Vec::from_iter(BTreeSet::from_iter(versions.split(','))).join(",");
    let wanted = name.to_lowercase().replace(['_', '.'], "-") + &versions;
    let marker = regex!(r"\s*([<>=!~]+)\s*").replace_all(marker.trim(), " $1 ").replace('\'', "\"");
    if marker.is_empty() { wanted } else { format!("{wanted}; {marker}") }
}
