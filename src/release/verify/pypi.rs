//! What PyPI refuses, though installers accept it.

use std::path::Path;

use bytesize::{ByteSize, MIB};
use pep440_rs::Version;
use pep508_rs::VersionOrUrl;
use regex::regex;

use super::metadata::requirements;
use super::report::Findings;
use crate::audit::{Report, entry_points};
use crate::release::sdist::Sdist;
use crate::release::wheel::Wheel;
use crate::wheel::{FileName, Metadata};

/// Contents above this size may be at most so many times the archive.
const LARGEST_RATIO: (u64, u64) = (64 * MIB, 50);
const LONGEST_SUMMARY: usize = 512;
const LONGEST_URL_LABEL: usize = 32;
const METADATA_VERSIONS: [&str; 8] = ["1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5"];
/// The classifiers that trove-classifiers 2026.9.21 lists as deprecated.
const RETIRED_CLASSIFIERS: [&str; 8] = [
    "Framework :: Django CMS :: 4.2",
    "License :: OSI Approved :: Intel Open Source License",
    "License :: OSI Approved :: Jabber Open Source License",
    "License :: OSI Approved :: MITRE Collaborative Virtual Workspace License (CVW)",
    "License :: OSI Approved :: Sun Industry Standards Source License (SISSL)",
    "License :: OSI Approved :: X.Net License",
    "Natural Language :: Ukranian",
    "Topic :: Communications :: Chat :: AOL Instant Messenger",
];

fn refuse(
    errors: &mut impl Findings,
    what: &str,
    evidence: impl IntoIterator<Item = impl ToString>,
    cure: &str,
) {
    errors.add(&format!("PyPI refuses {what}"), evidence.into_iter().map(|item| item.to_string()), cure);
}

pub fn check_wheel(wheel: &Wheel, size_limit: ByteSize, errors: &mut impl Findings) {
    let Wheel { name, archive, summary, metadata, dist_info, .. } = wheel;
    let size = ByteSize(summary.size);
    let unpacked = ByteSize(summary.unpacked_size);
    check_file(name, size, size_limit, errors);
    check_metadata(metadata, |file| archive.has(&format!("{dist_info}/licenses/{file}")), errors);

    let refused = name.platforms.iter().filter(|tag| !takes(tag));
    let (bare, others): (Vec<_>, Vec<_>) = refused.partition(|tag| tag.starts_with("linux_"));
    let cure = "it takes manylinux and musllinux: build with --manylinux 2_28";
    refuse(errors, "this platform tag", bare, cure);
    let cure =
        "from macOS 11 on, the tag's minor version must be 0; serve other systems with `whlfactory index`";
    refuse(errors, "this platform tag", others, cure);

    let (small, ratio) = LARGEST_RATIO;
    let sizes = (unpacked.0 > small.max(size.0 * ratio)).then(|| format!("{size} unpack to {unpacked}"));
    let cure = "leave out the file that is mostly padding with `wheel.exclude`";
    refuse(errors, &format!("contents of over {ratio} times the archive"), sizes, cure);

    let mut forms = Vec::new();
    if summary.has_descriptors {
        forms.push("it has data descriptors");
    }
    if summary.has_comments {
        forms.push("its members have comments");
    }
    let cure = "pack the wheel again with `wheel unpack` and `wheel pack`";
    refuse(errors, "this form of ZIP", forms, cure);

    let entries = entry_points::parse(&wheel.entry_points, &mut Report::default());
    let scripts = entries.into_iter().filter(|entry| entry.is_script);
    let misnamed =
        scripts.map(|script| script.line).filter(|line| !regex!(r"^\[\w+\] [\w.-]+\s*=").is_match(line));
    refuse(errors, "this name of a script", misnamed, "use only letters, digits, `_`, `.` and `-`");
}

pub fn check_sdist(sdist: &Sdist, size_limit: ByteSize, errors: &mut impl Findings) {
    check_file(&sdist.name, ByteSize(sdist.size), size_limit, errors);
    check_metadata(&sdist.metadata, |file| sdist.files.contains(Path::new(file)), errors);
}

fn takes(platform_tag: &str) -> bool {
    let known = regex!(
        r"(?x)^(?: any | win32 | win_(?:amd64|arm64|ia64) | linux_armv[67]l
        | manylinux(?:1|2010)_(?:x86_64|i686)
        | manylinux2014_(?:x86_64|i686|aarch64|armv7l|ppc64|ppc64le|s390x)
        | (?:many|musl)linux_\d+_\d+_(?:x86_64|i686|aarch64|armv7l|ppc64le|s390x|riscv64) | manylinux_\d+_\d+_ppc64
        | macosx_(?:10_\d+|(?:1[1-5]|2[6-9])_0)_(?:ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal2?)
        | ios_\d+_\d+_(?:arm64|x86_64)_iphone(?:os|simulator)
        | android_\d+_(?:armeabi_v7a|arm64_v8a|x86|x86_64)
        | pyemscripten_\d+_\d+_wasm32 )$"
    );
    known.is_match(platform_tag)
}

fn check_file(name: &FileName, size: ByteSize, size_limit: ByteSize, errors: &mut impl Findings) {
    // setuptools_scm and its like add the commit, the date, or both.
    let from_checkout = regex!(r"(^|\.)(g[0-9a-f]{7,}|d\d{8}|dirty)($|\.)");
    let cure = if name.label().is_some_and(|label| from_checkout.is_match(&label)) {
        "the version says that the checkout was changed or had no tag: build from a clean checkout of a tag"
    } else {
        "give each flavour its own `wheel.name` and an empty `wheel.label`, or serve it with `whlfactory index`"
    };
    refuse(errors, "a local version", name.version.is_local().then_some(&name.version), cure);

    let cure = "take NVIDIA's libraries from their own wheels with `runtime.depend`, serve it with `whlfactory index`, \
        or have PyPI raise the project's limit and give --size-limit";
    if size > size_limit {
        refuse(errors, &format!("a file over {size_limit}"), [format!("its size is {size}")], cure);
    }

    if name.text != name.normal {
        let cure = "rename it, or build it with a newer backend";
        refuse(errors, "a file name that is not normalised", [format!("it should be {}", name.normal)], cure);
    }
}

fn check_metadata(metadata: &Metadata, has_licence: impl Fn(&str) -> bool, errors: &mut impl Findings) {
    let format = metadata.get("Metadata-Version");
    let cure =
        format!("it takes {}: build with a backend that writes one of those", METADATA_VERSIONS.join(", "));
    refuse(
        errors,
        "this Metadata-Version",
        format.filter(|version| !METADATA_VERSIONS.contains(version)),
        &cure,
    );

    // Only the name is shown, since the address may hold a password.
    let direct = requirements(metadata)
        .filter(|requirement| matches!(requirement.version_or_url, Some(VersionOrUrl::Url(_))));
    refuse(
        errors,
        "a dependency on a URL",
        direct.map(|requirement| requirement.name),
        "require it by name and version",
    );

    let has_rule = format.and_then(|text| text.parse::<Version>().ok()) >= Some(Version::new([2, 4]));
    let absent = metadata.all("License-File").filter(|file| has_rule && !has_licence(file));
    let cure = "correct `license-files`, and keep `wheel.exclude` from matching it";
    refuse(errors, "a License-File that is not in the archive", absent, cure);

    if metadata.get("License").is_some_and(|text| !text.is_empty()) {
        let expression = metadata.get("License-Expression").filter(|text| !text.is_empty());
        let cure = "give the licence only as an expression, in `license`";
        refuse(errors, "License beside License-Expression", expression, cure);
    }

    let summary = metadata.get("Summary").unwrap_or_default().chars().count();
    if summary > LONGEST_SUMMARY {
        let what = format!("a summary of over {LONGEST_SUMMARY} characters");
        refuse(errors, &what, [format!("it has {summary}")], "shorten `description`");
    }

    check_classifiers(metadata, errors);
    check_addresses(metadata, errors);
}

/// Checks the URLs and the email addresses.
fn check_addresses(metadata: &Metadata, errors: &mut impl Findings) {
    let urls = || metadata.all("Project-URL").map(|field| field.split_once(',').unwrap_or((field, "")));
    let labels = urls()
        .map(|(label, _)| label.trim())
        .filter(|label| !(1..=LONGEST_URL_LABEL).contains(&label.chars().count()));
    let what = format!("a URL's label that is empty or over {LONGEST_URL_LABEL} characters");
    refuse(errors, &what, labels, "shorten it in [project.urls]");
    let is_web =
        |text: &str| url::Url::parse(text.trim()).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    let old =
        ["Home-page", "Download-URL"].into_iter().filter_map(|field| Some((field, metadata.get(field)?)));
    let others =
        urls().chain(old.filter(|(_, url)| !["", "UNKNOWN"].contains(url))).filter(|(_, url)| !is_web(url));
    refuse(errors, "a URL that is not for the web", others.map(|(label, _)| label), "start it with https://");

    let addresses = ["Author-email", "Maintainer-email"].into_iter().filter_map(|field| metadata.get(field));
    let cure = "correct it in `authors` or `maintainers`";
    refuse(errors, "this email address", addresses.filter_map(bad_address), cure);
}

fn check_classifiers(metadata: &Metadata, errors: &mut impl Findings) {
    let private = metadata.all("Classifier").filter(|classifier| classifier.starts_with("Private ::"));
    let cure = "remove it from `classifiers`, if the project is meant to be public";
    refuse(errors, "a private classifier", private, cure);
    let retired = metadata.all("Classifier").filter(|classifier| RETIRED_CLASSIFIERS.contains(classifier));
    refuse(errors, "a retired classifier", retired, "remove it from `classifiers`");
}

/// PyPI judges only a field that holds one address.
fn bad_address(field: &str) -> Option<String> {
    let unquoted = regex!(r#""(?:\\.|[^"\\])*"|\([^)]*\)"#).replace_all(field, "");
    let address =
        unquoted.split_once('<').map_or(&*unquoted, |(_, rest)| rest.trim_end().trim_end_matches('>')).trim();
    let form = regex!(
        r"^[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@([\w&&[^_]]([\w-]*[\w&&[^_]])?\.)+\w*\p{L}$"
    );
    let is_reserved = regex!(r"(?i)\.(arpa|invalid|local|localhost|onion|test)$").is_match(address);
    let is_judged = !address.is_empty() && address != "UNKNOWN" && !unquoted.contains(',');
    (is_judged && (is_reserved || !form.is_match(address))).then(|| address.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_those_of_pypis_own_list() {
        for tag in
            ["macosx_10_13_x86_64", "macosx_14_0_arm64", "manylinux_2_39_riscv64", "linux_armv7l", "win32"]
        {
            assert!(takes(tag), "{tag}");
        }
        for tag in [
            "manylinux_2_38_loongarch64",
            "macosx_13_3_arm64",
            "freebsd_14_1_release_amd64",
            "musllinux_1_2_ppc64",
        ] {
            assert!(!takes(tag), "{tag}");
        }
    }

    #[test]
    fn only_a_bad_address_is_named() {
        for good in
            ["a@b.org", "\"Müller, José\" <j.m+x@münchen.de>", "A <a@b.org>, B <b>", "", "a@b.org (A)"]
        {
            assert_eq!(bad_address(good), None, "{good}");
        }
        for bad in ["a at b.org", "A <a@b>", "a..b@c.org", "a@-b.org", "a@b.local", "a@b.org."] {
            assert!(bad_address(bad).is_some(), "{bad}");
        }
    }
}
