//! What PyPI refuses, though installers accept it.

use bytesize::{ByteSize, MIB};
use pep440_rs::Version;
use pep508_rs::VersionOrUrl;

use super::metadata::requirements;
use super::report::Findings;
use crate::release::wheel::Wheel;

/// Contents above this size may be at most so many times the archive.
const LARGEST_RATIO: (u64, u64) = (64 * MIB, 50);
const LONGEST_SUMMARY: usize = 512;
/// The only plain `linux` tags that PyPI takes.
const RASPBERRY_PI: [&str; 2] = ["linux_armv6l", "linux_armv7l"];

pub fn check(wheel: &Wheel, size_limit: ByteSize, errors: &mut impl Findings) {
    let Wheel { name, archive, metadata, .. } = wheel;
    let mut refuse = |what: &str, evidence, cure| errors.add(&format!("PyPI refuses {what}"), evidence, cure);
    let when = |holds: bool, evidence: String| Vec::from_iter(holds.then_some(evidence));
    let (size, unpacked) = (ByteSize(archive.size), ByteSize(archive.unpacked_size));

    let cure = "give each flavour its own `wheel.name` and an empty `wheel.label`, or serve it with `whlfactory index`";
    refuse("a local version", when(name.version.is_local(), name.version.to_string()), cure);

    let is_bare = |tag: &&String| tag.starts_with("linux_") && !RASPBERRY_PI.contains(&tag.as_str());
    let cure =
        "it takes manylinux and musllinux: set `wheel.platform-tag: manylinux_2_28` to see what is too new";
    refuse("this platform tag", name.platforms.iter().filter(is_bare).cloned().collect(), cure);

    let cure = "take NVIDIA's libraries from their own wheels with `runtime.depend`, serve it with `whlfactory index`, \
        or have PyPI raise the project's limit and give --size-limit";
    refuse(
        &format!("a file over {size_limit}"),
        when(size > size_limit, format!("its size is {size}")),
        cure,
    );

    let (small, ratio) = LARGEST_RATIO;
    let sizes = when(unpacked.0 > small.max(size.0 * ratio), format!("{size} unpack to {unpacked}"));
    let cure = "leave out the file that is mostly padding with `wheel.exclude`";
    refuse(&format!("contents of over {ratio} times the archive"), sizes, cure);

    let normal = when(name.text != name.normal, format!("it should be {}", name.normal));
    refuse("a file name that is not normalised", normal, "rename it, or build it with a newer backend");

    let descriptors = when(archive.has_descriptors, "it has data descriptors".into());
    let comments = when(archive.has_comments, "its members have comments".into());
    let cure = "pack the wheel again with `wheel unpack` and `wheel pack`";
    refuse("this form of ZIP", [descriptors, comments].concat(), cure);

    // Only the name is shown, since the address may hold a password.
    let direct = requirements(wheel).filter(|it| matches!(it.version_or_url, Some(VersionOrUrl::Url(_))));
    let names = direct.map(|requirement| requirement.name.to_string()).collect();
    refuse("a dependency on a URL", names, "require it by name and version");

    let format = metadata.get("Metadata-Version").and_then(|text| text.parse::<Version>().ok());
    let is_absent = |file: &&str| {
        format >= Some(Version::new([2, 4])) && !archive.has(&format!("{}/licenses/{file}", wheel.dist_info))
    };
    let absent = metadata.all("License-File").filter(is_absent).map(str::to_owned).collect();
    let cure = "correct `license-files`, and keep `wheel.exclude` from matching it";
    refuse("a License-File that is not in the wheel", absent, cure);

    let summary = metadata.get("Summary").unwrap_or_default().chars().count();
    let length = when(summary > LONGEST_SUMMARY, format!("it has {summary}"));
    refuse(&format!("a summary of over {LONGEST_SUMMARY} characters"), length, "shorten `description`");

    let private = metadata.all("Classifier").filter(|it| it.starts_with("Private ::"));
    let cure = "remove it from `classifiers`, if the project is meant to be public";
    refuse("a private classifier", private.map(str::to_owned).collect(), cure);
}
