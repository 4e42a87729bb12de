//! The platform that a wheel is for. It is a value, so that every platform's rules run anywhere.
//!
//! The facts of each platform are a row in `table`. This machine may have a processor that the table lacks, and can
//! still build for itself, so each question here has an answer for a platform without a row.

mod table;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use object::elf;
use serde::Serialize;
use table::{CrossCompilers, ROWS, Row, Support, UNIVERSAL};
pub use table::{Os, Processor};

use crate::error::{Error, Result};

/// The name that stands for every `manylinux_` and `musllinux_` platform.
pub const ALL_LINUX: &str = "linux";

/// An operating system and a processor architecture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Platform {
    pub os: Os,
    /// As Linux spells it: `x86_64`, `aarch64`. On macOS, `universal2` is both.
    pub arch: String,
    /// The C library that its name promises an old release of. `None` for names such as `linux_x86_64`.
    pub libc: Option<Libc>,
}

/// A C library of Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Libc {
    Glibc,
    Musl,
}

/// Which platforms there are, and which can build for which.
impl Platform {
    pub fn new(os: Os, arch: &str) -> Self {
        Self { os, arch: arch.to_owned(), libc: None }
    }

    pub fn host() -> Self {
        let os = match std::env::consts::OS {
            "windows" => Os::Windows,
            "macos" => Os::Macos,
            _ => Os::Linux,
        };
        let arch = match std::env::consts::ARCH {
            "x86" => "i686",
            "arm" => "armv7l",
            "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
            arch => arch,
        };
        Self::new(os, arch)
    }

    pub fn named(name: &str) -> Result<Self> {
        if let Some(row) = ROWS.iter().find(|row| row.name == name && row.support != Support::Recognised) {
            return Ok(Self::of_row(row));
        }
        if let Some(platform) = Self::all_linux().into_iter().find(|platform| platform.name() == name) {
            return Ok(platform);
        }
        let usual = Vec::from_iter(cross_rows().map(Self::of_row));
        Err(Error::input(format!("`{name}` is not a platform"))
            .hint(format!("choose from {}", choices(&usual))))
    }

    /// The platforms that some names stand for, each once.
    pub fn all_named(names: &[String]) -> Result<Vec<Self>> {
        let mut platforms = Vec::new();
        for name in names {
            let named = if name == ALL_LINUX { Self::all_linux() } else { vec![Self::named(name)?] };
            for platform in named {
                if !platforms.contains(&platform) {
                    platforms.push(platform);
                }
            }
        }
        Ok(platforms)
    }

    pub(crate) fn all_linux() -> Vec<Self> {
        let mut platforms = Vec::new();
        for libc in [Libc::Glibc, Libc::Musl] {
            for row in ROWS.iter().filter(|row| row.processor.is_some()) {
                platforms.push(Self { libc: Some(libc), ..Self::of_row(row) });
            }
        }
        platforms
    }

    /// The platform of an ELF file with this header.
    pub(crate) fn of_elf(machine: elf::Machine, is_64_bit: bool, is_little_endian: bool) -> Option<Self> {
        let fits = |elf: &table::Elf| {
            elf.machine == machine
                && elf.is_64_bit == is_64_bit
                && elf.is_little_endian.is_none_or(|wanted| wanted == is_little_endian)
        };
        ROWS.iter().find(|row| row.elf.as_ref().is_some_and(fits)).map(Self::of_row)
    }

    /// The Windows platform whose processor Visual Studio spells so, in lower case.
    pub(crate) fn of_windows_architecture(architecture: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.windows_arch == Some(architecture)).map(Self::of_row)
    }

    /// What this machine builds for, given `--platform` and `ARCHFLAGS`.
    pub fn target(&self, name: Option<&str>, archflags: Option<&str>) -> Result<Self> {
        let Some(name) = name else { return self.with_archflags(archflags.unwrap_or_default()) };
        let reachable = self.reachable();
        let portable = if self.os == Os::Linux { Self::all_linux() } else { Vec::new() };
        if let Some(platform) = reachable.iter().chain(&portable).find(|platform| platform.name() == name) {
            return Ok(platform.clone());
        }
        Err(Error::input(format!("cannot build for {name} on {}", self.name()))
            .hint(format!("choose from {}; or run whlfactory on that platform", choices(&reachable))))
    }

    /// Whether it needs compilers and Pythons of its own on this machine. Those of a Mac serve both architectures.
    pub fn is_foreign(&self) -> bool {
        self.os != Os::Macos && !self.has_binaries_of(&Self::host())
    }

    pub fn runs_here(&self) -> bool {
        self.has_binaries_of(&Self::host()) || self.arch == UNIVERSAL
    }

    /// Whether its programs run on this machine only under qemu or musl's loader.
    pub fn is_emulated(&self) -> bool {
        self.os == Os::Linux && self.is_foreign()
    }

    pub fn is_musl(&self) -> bool {
        self.libc == Some(Libc::Musl)
    }

    /// Whether the two run the same programs, as `linux_aarch64` and `manylinux_aarch64` do.
    pub fn has_binaries_of(&self, other: &Self) -> bool {
        self.os == other.os && self.arch == other.arch && self.is_musl() == other.is_musl()
    }

    /// Whether a machine with another processor can build for it.
    pub(crate) fn is_cross_target(&self) -> bool {
        self.row().is_some_and(|row| row.support == Support::Cross || row.processor.is_some())
    }

    /// Whether a wheel with this platform tag is for it.
    pub fn takes(&self, tag: &str) -> bool {
        if tag == "any" || tag == self.name() {
            return true;
        }
        match self.os {
            Os::Linux => {
                let system = match self.libc {
                    Some(Libc::Glibc) => "manylinux",
                    Some(Libc::Musl) => "musllinux",
                    None => "linux",
                };
                tag.contains(system) && tag.ends_with(&self.arch)
            }
            Os::Macos => {
                let is_for_one_processor = self.arch != UNIVERSAL;
                let has_own_arch = self.apple_architectures().iter().any(|arch| tag.ends_with(arch));
                tag.starts_with("macosx")
                    && (tag.ends_with(UNIVERSAL) || is_for_one_processor && has_own_arch)
            }
            Os::Windows => false,
        }
    }

    /// The platforms that a machine of this platform can build for, itself first.
    fn reachable(&self) -> Vec<Self> {
        let reaches = |os: Os| os == self.os || self.os == Os::Linux && os == Os::Windows;
        let targets = cross_rows().filter(|row| reaches(row.os)).map(Self::of_row);
        let mut reachable = vec![self.clone()];
        reachable.extend(targets.filter(|target| target != self));
        reachable
    }

    fn with_archflags(&self, flags: &str) -> Result<Self> {
        let words: Vec<&str> = flags.split_whitespace().collect();
        let wanted: BTreeSet<&str> =
            words.windows(2).filter(|pair| pair[0] == "-arch").map(|pair| pair[1]).collect();
        if self.os != Os::Macos || wanted.is_empty() {
            return Ok(self.clone());
        }
        let has_wanted = |platform: &Self| wanted.iter().eq(platform.apple_architectures());
        self.reachable().into_iter().find(has_wanted).ok_or_else(|| {
            Error::input(format!("no wheel has the architectures of ARCHFLAGS={flags:?}"))
                .hint("write -arch arm64, -arch x86_64 or both")
        })
    }

    fn of_row(row: &Row) -> Self {
        Self::new(row.os, row.arch)
    }

    fn row(&self) -> Option<&'static Row> {
        find_row(self.os, &self.arch)
    }
}

/// What the platform's row says.
impl Platform {
    /// The name in `--platform` and in a recipe's `platforms`.
    pub fn name(&self) -> String {
        match self.libc {
            Some(Libc::Glibc) => format!("manylinux_{}", self.arch),
            Some(Libc::Musl) => format!("musllinux_{}", self.arch),
            None => self.plain_tag(),
        }
    }

    /// The platform tag that promises nothing of the C library, or of the release of macOS.
    pub fn plain_tag(&self) -> String {
        match (self.row(), self.os) {
            (Some(row), _) => row.name.to_owned(),
            (None, Os::Linux) => format!("linux_{}", self.arch),
            (None, Os::Windows) => "win_amd64".to_owned(),
            (None, Os::Macos) => format!("macosx_{}", self.arch),
        }
    }

    /// How cibuildwheel's identifiers end.
    pub(crate) fn cibuildwheel_name(&self) -> String {
        if self.is_musl() { self.name() } else { self.plain_tag().replace("linux", "manylinux") }
    }

    /// What Python's `platform.system()` and `CMAKE_SYSTEM_NAME` say.
    pub(crate) fn system_name(&self) -> &'static str {
        match self.os {
            Os::Linux => "Linux",
            Os::Windows => "Windows",
            Os::Macos => "Darwin",
        }
    }

    /// What Python's `platform.machine()` and `CMAKE_SYSTEM_PROCESSOR` say.
    pub(crate) fn machine(&self) -> &str {
        self.row().and_then(|row| row.machine).unwrap_or(&self.arch)
    }

    /// How uv's names of Pythons end.
    pub(crate) fn uv_name(&self) -> String {
        let arch = self.row().and_then(|row| row.uv_arch).unwrap_or(&self.arch);
        match self.os {
            Os::Linux => format!("linux-{arch}-{}", self.linux_abi()),
            Os::Windows => format!("windows-{arch}-none"),
            Os::Macos => format!("macos-{arch}-none"),
        }
    }

    /// The N of each CPython 3.N that uv has for a Linux platform.
    pub(crate) fn uv_pythons(&self) -> Option<&'static RangeInclusive<u32>> {
        let processor = self.processor()?;
        if self.is_musl() { processor.uv_musl_pythons.as_ref() } else { processor.uv_pythons.as_ref() }
    }

    /// conda's name for it, which is also a channel's folder of its packages.
    pub(crate) fn conda_name(&self) -> String {
        match self.row().and_then(|row| row.conda) {
            Some(name) => name.to_owned(),
            None => format!("linux-{}", self.arch),
        }
    }

    /// Rust's target. `None` for `universal2`, which is two of them. `is_mingw` matters only for Windows.
    pub(crate) fn rust_triple(&self, is_mingw: bool) -> Option<String> {
        if self.arch == UNIVERSAL {
            return None;
        }
        let arch = self.row().and_then(|row| row.rust_arch).unwrap_or(&self.arch);
        let system = match self.os {
            Os::Linux => &format!("unknown-linux-{}", self.linux_abi()),
            Os::Macos => "apple-darwin",
            Os::Windows if is_mingw => {
                self.row().and_then(|row| row.rust_mingw_system).unwrap_or("pc-windows-gnu")
            }
            Os::Windows => "pc-windows-msvc",
        };
        Some(format!("{arch}-{system}"))
    }

    /// Its processor, as folders of Visual Studio and of other Windows kits spell it.
    pub fn windows_architecture(&self) -> &'static str {
        find_row(Os::Windows, &self.arch).and_then(|row| row.windows_arch).unwrap_or("x64")
    }

    /// Its processors, as Apple's tools spell them.
    pub fn apple_architectures(&self) -> &'static [&'static str] {
        find_row(Os::Macos, &self.arch).map_or(&["x86_64"], |row| row.apple_archs)
    }

    /// The oldest macOS to compile for when the user names none. Compilers would take this machine's own.
    ///
    /// It is the oldest that every current Python runs on, so that all cells compile the core alike.
    pub(crate) fn usual_macos(&self) -> Option<&'static str> {
        self.row()?.usual_macos
    }

    pub(crate) fn cross_compilers(&self) -> Option<&'static CrossCompilers> {
        self.row()?.cross_compilers.as_ref()
    }

    /// The number in the headers of its ELF files.
    pub(crate) fn elf_machine(&self) -> Option<u16> {
        Some(self.row()?.elf.as_ref()?.machine.0)
    }

    pub(crate) fn processor(&self) -> Option<&'static Processor> {
        self.row()?.processor.as_ref()
    }

    /// How its triples end on Linux: `gnu`, `musleabihf`.
    pub(crate) fn linux_abi(&self) -> String {
        let libc = if self.is_musl() { "musl" } else { "gnu" };
        format!("{libc}{}", self.processor().map_or("", |processor| processor.abi))
    }

    /// Its name in Debian's library folders and in CPython's module suffixes: `arm-linux-gnueabihf`.
    pub(crate) fn multiarch(&self) -> String {
        format!("{}-linux-{}", self.multiarch_processor(), self.linux_abi())
    }

    pub(crate) fn multiarch_processor(&self) -> &str {
        match self.processor() {
            Some(processor) if processor.zig == "x86" => processor.debian,
            Some(processor) => processor.zig,
            None => &self.arch,
        }
    }

    pub(crate) fn has_manylinux_compilers(&self) -> bool {
        !self.is_musl() && self.row().is_some_and(|row| row.has_manylinux_compilers)
    }

    /// Whether cibuildwheel builds for PyPy there.
    pub(crate) fn has_pypy(&self) -> bool {
        !self.is_musl() && self.row().is_none_or(|row| row.has_pypy)
    }

    /// GitHub's runner for it.
    pub(crate) fn ci_runner(&self) -> Option<&'static str> {
        self.row()?.ci_runner
    }
}

/// Whether the loader gives an executable stack to an ELF file of this machine that does not say what it needs.
pub(crate) fn stack_is_executable_by_default(machine: elf::Machine) -> bool {
    let mut processors = ROWS.iter().filter_map(|row| row.elf.as_ref());
    processors.any(|elf| elf.machine == machine && elf.stack_is_executable)
}

/// The names of these platforms, and of the Linux ones that go with them, for a hint.
fn choices(platforms: &[Platform]) -> String {
    let names = Vec::from_iter(platforms.iter().map(Platform::name)).join(", ");
    if platforms.iter().all(|platform| platform.os != Os::Linux) {
        return names;
    }
    let processors = Vec::from_iter(ROWS.iter().filter(|row| row.processor.is_some()).map(|row| row.arch));
    format!("{names}, {ALL_LINUX}, and manylinux_ or musllinux_ before {}", processors.join(", "))
}

fn find_row(os: Os, arch: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.os == os && row.arch == arch)
}

fn cross_rows() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(|row| row.support == Support::Cross)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macos_is_built_for_a_fixed_old_release() {
        let usual = ["macosx_x86_64", "macosx_universal2", "macosx_arm64", "win_amd64"]
            .map(|name| Platform::named(name).unwrap().usual_macos());
        assert_eq!(usual, [Some("10.15"), Some("10.15"), Some("11.0"), None]);
    }

    fn target(os: Os, name: Option<&str>, archflags: &str) -> Result<String> {
        Platform::new(os, "aarch64").target(name, Some(archflags)).map(|target| target.name())
    }

    #[test]
    fn archflags_choose_a_macs_target_and_no_other() {
        for (flags, name) in [
            ("", "macosx_arm64"),
            ("-arch x86_64", "macosx_x86_64"),
            ("-arch x86_64 -O2 -arch arm64 -arch x86_64", "macosx_universal2"),
        ] {
            assert_eq!(target(Os::Macos, None, flags).unwrap(), name);
            assert_eq!(target(Os::Linux, None, flags).unwrap(), "linux_aarch64");
        }
        assert_eq!(target(Os::Macos, Some("macosx_arm64"), "-arch x86_64").unwrap(), "macosx_arm64");
        assert!(target(Os::Macos, None, "-arch ppc").unwrap_err().message.contains("ARCHFLAGS"));
    }

    #[test]
    fn only_linux_builds_for_another_system() {
        assert_eq!(target(Os::Linux, Some("win_amd64"), "").unwrap(), "win_amd64");
        assert_eq!(target(Os::Windows, None, "").unwrap(), "win_arm64");
        for (os, name) in
            [(Os::Linux, "macosx_arm64"), (Os::Windows, "linux_x86_64"), (Os::Macos, "win_amd64")]
        {
            assert!(target(os, Some(name), "").unwrap_err().message.starts_with("cannot build for"));
        }
    }
}
