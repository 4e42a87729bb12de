//! What PyPI refuses, though installers accept it.

use bytesize::{ByteSize, MIB};
use pep440_rs::Version;
use pep508_rs::VersionOrUrl;

use super::metadata::requirements;
use crate::error::Error;
use crate::release::finding;
use crate::release::wheel::Wheel;

/// Contents above this size may be at most so many times the archive.
const LARGEST_RATIO: (u64, u64) = (64 * MIB, 50);
const LONGEST_SUMMARY: usize = 512;
/// The only ones with no manylinux or musllinux promise that it takes.
const RASPBERRY_PI: [&str; 2] = ["linux_armv6l", "linux_armv7l"];

pub fn refusals(wheel: &Wheel, size_limit: ByteSize) -> Vec<Error> {
    let Wheel { name, archive, metadata, .. } = wheel;
    let mut refusals = Vec::new();
    let mut refuse = |what: &str, evidence: Vec<String>, cure: &str| {
        refusals.extend(finding(&format!("PyPI refuses {what}"), evidence, cure));
    };
    let when = |holds: bool, evidence: String| Vec::from_iter(holds.then_some(evidence));

    refuse(
        "a local version",
        when(name.version.is_local(), name.version.to_string()),
        "give each flavour its own `wheel.name` and an empty `wheel.label`, or serve it with `whlfactory index`",
    );
    let is_bare = |tag: &&String| tag.starts_with("linux_") && !RASPBERRY_PI.contains(&tag.as_str());
    refuse(
        "this platform tag",
        name.platforms.iter().filter(is_bare).cloned().collect(),
        "it takes manylinux and musllinux: set `wheel.platform-tag: manylinux_2_28` to see what is too new",
    );
    refuse(
        &format!("a file over {size_limit}"),
        when(archive.size > size_limit.0, format!("its size is {}", ByteSize(archive.size))),
        "take NVIDIA's libraries from their own wheels with `runtime.depend`, serve it with `whlfactory index`, \
         or have PyPI raise the project's limit and give --size-limit",
    );
    refuse(
        &format!("contents of over {} times the archive", LARGEST_RATIO.1),
        when(
            archive.unpacked_size > LARGEST_RATIO.0.max(archive.size * LARGEST_RATIO.1),
            format!("{} unpack to {}", ByteSize(archive.size), ByteSize(archive.unpacked_size)),
        ),
        "leave out the file that is mostly padding with `wheel.exclude`",
    );
    refuse(
        "a file name that is not normalised",
        when(name.text != name.normal, format!("it should be {}", name.normal)),
        "rename it, or build it with a newer backend",
    );
    refuse(
        "this form of ZIP",
        [
            when(archive.has_descriptors, "it has data descriptors".into()),
            when(archive.has_comments, "its members have comments".into()),
        ]
        .concat(),
        "pack the wheel again with `wheel unpack` and `wheel pack`",
    );
    // The address may hold a password.
    let direct = requirements(wheel).filter(|it| matches!(it.version_or_url, Some(VersionOrUrl::Url(_))));
    refuse(
        "a dependency on a URL",
        direct.map(|requirement| requirement.name.to_string()).collect(),
        "require it by name and version",
    );
    let format = metadata.get("Metadata-Version").and_then(|text| text.parse::<Version>().ok());
    let is_absent = |file: &&str| {
        format >= Some(Version::new([2, 4])) && !archive.has(&format!("{}/licenses/{file}", wheel.dist_info))
    };
    refuse(
        "a License-File that is not in the wheel",
        metadata.all("License-File").filter(is_absent).map(str::to_owned).collect(),
        "correct `license-files`, and keep `wheel.exclude` from matching it",
    );
    let summary = metadata.get("Summary").unwrap_or_default().chars().count();
    refuse(
        &format!("a summary of over {LONGEST_SUMMARY} characters"),
        when(summary > LONGEST_SUMMARY, format!("it has {summary}")),
        "shorten `description`",
    );
    refuse(
        "a private classifier",
        metadata.all("Classifier").filter(|it| it.starts_with("Private ::")).map(str::to_owned).collect(),
        "remove it from `classifiers`, if the project is meant to be public",
    );
    refusals
}
