//! The machines that a platform tag promises.

use regex::regex;

use crate::binary::Library;
use crate::bundle::Tag;
use crate::bundle::system::System;
use crate::platform::Os;
use crate::wheel::FileName;

/// One kind of machine that a wheel claims to run on.
#[derive(Debug, PartialEq)]
pub struct Target {
    pub tag: String,
    pub os: Os,
    /// As Linux spells it.
    pub arch: String,
    /// `None` if the tag names no C library.
    pub musl: Option<bool>,
    /// The oldest glibc, musl or macOS.
    pub oldest: Option<(u32, u32)>,
}

impl Target {
    /// One for each kind of machine that the wheel's tags name.
    pub fn of_wheel(name: &FileName) -> Vec<Self> {
        let mut targets = Vec::from_iter(name.platforms.iter().flat_map(|tag| Self::all_of(tag)));
        // Of the tags for one kind of machine, the oldest promises the most.
        targets.sort_by_key(|target| (target.os as u8, target.arch.clone(), target.musl, target.oldest));
        targets.dedup_by_key(|target| (target.os, target.arch.clone(), target.musl));
        targets
    }

    /// Two for `universal2`, and none for `any` or a platform whose binaries cannot be read.
    fn all_of(tag: &str) -> Vec<Self> {
        let target =
            |os, arch: &str, musl, oldest| Self { tag: tag.into(), os, arch: arch.into(), musl, oldest };
        let unix = regex!(r"^(linux|manylinux\d*|musllinux|macosx)(?:_(\d{1,3})_(\d{1,3}))?_(.+)$");
        let Some(parts) = unix.captures(tag) else {
            let windows = [("win32", "i686"), ("win_amd64", "x86_64"), ("win_arm64", "aarch64")];
            let known = windows.into_iter().filter(|(name, _)| *name == tag);
            return known.map(|(_, arch)| target(Os::Windows, arch, None, None)).collect();
        };
        let number = |index| parts.get(index).and_then(|number| number.as_str().parse::<u32>().ok());
        let oldest = match Tag::parse(&parts[1]) {
            Ok((Tag::Manylinux(level), _)) => Some((2, level)),
            _ => number(2).zip(number(3)),
        };
        let mac = |arch| target(Os::Macos, arch, None, oldest);
        match (&parts[1], &parts[4]) {
            ("macosx", "universal2") => vec![mac("x86_64"), mac("aarch64")],
            ("macosx", "x86_64" | "intel" | "universal") => vec![mac("x86_64")],
            ("macosx", "arm64") => vec![mac("aarch64")],
            ("macosx", _) => Vec::new(),
            (kind, arch) => {
                let musl = (kind != "linux").then_some(kind == "musllinux");
                vec![target(Os::Linux, &arch.replace("armv6l", "armv7l"), musl, oldest)]
            }
        }
    }

    pub fn system<'a>(&self, python_library: Option<&'a str>) -> System<'a> {
        let musl = self.musl == Some(true);
        System { os: self.os, musl, python_library, python_minor: u32::MAX, awaits_compiler: false }
    }

    pub fn provides(&self, library: &str) -> bool {
        self.system(None).provides(library)
            || (self.musl.is_none() && System { musl: true, ..self.system(None) }.provides(library))
    }

    pub fn runs(&self, os: Os, library: &Library) -> bool {
        // Every Windows runs 32-bit programs.
        let is_emulated = os == Os::Windows && library.is_program && library.architecture == "i686";
        let is_for_other_libc = self.musl.is_some_and(|musl| library.is_for_other_libc(musl));
        os == self.os && (library.architecture == self.arch || is_emulated) && !is_for_other_libc
    }

    /// What a binary that runs here needs, and the oldest such system lacks.
    pub fn lacks(&self, library: &Library) -> Vec<String> {
        let Some(oldest) = self.oldest else { return Vec::new() };
        if let Some(musl) = self.musl {
            let tag = if musl { Tag::Musllinux(oldest.1) } else { Tag::Manylinux(oldest.1) };
            return crate::bundle::too_new(library, tag, &self.arch);
        }
        // Tags have no minor version from macOS 11 on, which is also the first for arm64.
        let promised = match oldest {
            (10, minor) if minor < 16 && self.arch != "aarch64" => oldest,
            (major, _) => (major.max(11), u32::MAX),
        };
        let needed = library.minimum_os.filter(|needed| *needed > promised);
        Vec::from_iter(needed.map(|(major, minor)| format!("macOS {major}.{minor}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_tag_is_known() {
        for (tag, expected) in [
            ("manylinux2014_aarch64", "Linux aarch64 Some(false) Some((2, 17))"),
            ("manylinux_2_25_x86_64", "Linux x86_64 Some(false) Some((2, 25))"),
            ("musllinux_1_2_i686", "Linux i686 Some(true) Some((1, 2))"),
            ("linux_x86_64", "Linux x86_64 None None"),
            ("win32", "Windows i686 None None"),
            ("macosx_10_9_universal2", "Macos x86_64 None Some((10, 9)), Macos aarch64 None Some((10, 9))"),
            ("any", ""),
            ("ios_13_0_arm64_iphoneos", ""),
        ] {
            let show = |it: &Target| format!("{:?} {} {:?} {:?}", it.os, it.arch, it.musl, it.oldest);
            assert_eq!(Vec::from_iter(Target::all_of(tag).iter().map(show)).join(", "), expected);
        }
    }
}
