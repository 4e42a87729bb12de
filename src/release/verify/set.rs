//! Faults of a set of wheels, which no one of them has alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::audit::finding;
use crate::error::{Error, first_few};
use crate::wheel::FileName;

pub fn ambiguous_pairs(names: &[FileName]) -> Option<Error> {
    let pairs = names.iter().enumerate().flat_map(|(at, one)| {
        let others = names[at..].iter().filter(|other| one.rivals(other));
        others.map(|other| format!("{} and {}", one.text, other.text))
    });
    finding("installers could take either of two wheels", pairs, "move the one from an earlier build away")
}

/// Flavours differ in their local labels, so those do not count.
pub fn mixed_versions(names: &[FileName], is_one_release: bool) -> Vec<Error> {
    let mut releases = BTreeMap::<&str, BTreeMap<_, BTreeSet<&str>>>::new();
    for name in names {
        let versions =
            releases.entry(if is_one_release { "the release" } else { &name.project }).or_default();
        versions.entry(name.version.clone().without_local()).or_default().insert(&name.text);
    }
    let mixed = releases.iter().filter(|(_, versions)| versions.len() > 1);
    Vec::from_iter(mixed.filter_map(|(owner, versions)| {
        let lines = versions.iter().map(|(version, files)| format!("{version}: {}", first_few(files)));
        let cure = "move the wheels of the other versions out of the folder";
        finding(&format!("{owner} has more than one version"), lines, cure)
    }))
}
