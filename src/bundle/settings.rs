//! The recipe's `runtime` section, and what can be refused in it before anything compiles.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex::regex;
use serde::Serialize;

use super::external::External;
use super::family::{self, Family};
use super::linux::tag::Tag;
use super::name;
use super::provided::Provided;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};

/// What the recipe says of one cell's libraries and platform tag.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LibrarySettings {
    /// Families, libraries' file names, or absolute paths. Names and paths may be globs.
    pub bundle: Vec<String>,
    /// Families to take from NVIDIA's wheels.
    pub depend: Vec<String>,
    /// Families, names or globs that the user's system provides.
    pub external: Vec<String>,
    /// Prefixes, library folders, or a site-packages with NVIDIA's wheels.
    pub search: Vec<PathBuf>,
    /// The recipe's licence files, each list with the name or glob of its libraries.
    pub licenses: Vec<(String, Vec<PathBuf>)>,
    /// The GPU toolkit's folders, which are searched after those.
    pub toolkit_folders: Vec<PathBuf>,
    /// The toolkit's version. Without it, the major version is inferred from the libraries.
    pub cuda: Option<(u32, u32)>,
    /// The GPU architectures, such as `86` or `gfx90a`. What serves only others stays out. Empty keeps all.
    pub archs: Vec<String>,
    /// `MACOSX_DEPLOYMENT_TARGET`.
    pub deployment_target: Option<String>,
    /// The recipe's `wheel.platform-tag`, or else that of `--manylinux`.
    pub platform_tag: Option<String>,
    /// Whether the compilers are those of `--manylinux`.
    pub has_old_toolchain: bool,
    /// The normalised names of the distributions that the wheel depends on, and the libraries that they install.
    pub required: BTreeSet<String>,
    pub provided: Vec<Provided>,
    /// Whether to take a link to libpython out of a library, on Linux, instead of refusing it.
    pub unlinks_python: bool,
    pub library_wheel: Option<LibraryWheel>,
}

/// The wheel that may come to hold some of a wheel's libraries, as the loader must know it.
#[derive(Clone, Debug, Serialize)]
pub struct LibraryWheel {
    pub requirement: String,
    /// The name of its dist-info folder.
    pub dist_info: String,
    /// The folder that it has all its files under. With the thin wheel's own paths, pip would delete them when it
    /// removes an older release that was whole.
    pub folder: String,
}

impl LibrarySettings {
    pub fn check(&self, platform: &Platform) -> Result<()> {
        self.platform_tag.as_deref().map(Tag::parse).transpose()?;
        if platform.os == Os::Macos {
            self.check_for_macos()?;
        }
        let has_wheel = |family: &&Family| {
            family.wheel.as_ref().is_some_and(|wheel| platform.os == Os::Linux || !wheel.linux_only)
        };
        let external = External::new(&self.external)?;
        for entry in &self.depend {
            let Some(family) = Family::named(entry).filter(has_wheel) else {
                let known = Family::all().iter().filter(has_wheel);
                return Err(Error::input(format!("`runtime.depend`: no wheel is known for {entry:?}"))
                    .hint(format!("choose from {}", names(known))));
            };
            if external.has_family(family) {
                return Err(contradiction(entry, "depend", "external"));
            }
        }
        self.bundle.iter().try_for_each(|entry| self.check_bundled(entry, &external))
    }

    fn check_for_macos(&self) -> Result<()> {
        self.oldest_macos()?;
        match self.bundle.iter().chain(&self.depend).find(|entry| Family::named(entry).is_some()) {
            Some(family) => Err(Error::input(format!("`runtime`: there is no {family} for macOS"))
                .hint("move it under `os: {linux: ...}` and `os: {windows: ...}`, or into a GPU flavour")),
            None => Ok(()),
        }
    }

    /// `deployment_target`, as numbers.
    pub(super) fn oldest_macos(&self) -> Result<Option<(u32, u32)>> {
        let Some(text) = &self.deployment_target else { return Ok(None) };
        let numbers = name::numbers(text);
        if numbers.len() == text.split('.').count() && numbers[0] >= 10 {
            return Ok(Some((numbers[0], numbers.get(1).copied().unwrap_or(0))));
        }
        let problem = format!("MACOSX_DEPLOYMENT_TARGET is {text:?}, which is not a version of macOS");
        Err(Error::input(problem).hint("write one such as 10.15 or 11.0"))
    }

    fn check_bundled(&self, entry: &str, external: &External) -> Result<()> {
        let named = Family::named(entry);
        let file = name::base(entry);
        let is_library = entry.contains(".so") || entry.ends_with(".dylib") || name::is_dll(entry);
        if named.is_none() && !name::is_path(entry) && !is_library {
            let known = names(Family::all().iter());
            let hint = format!("write a file name such as libfoo.so.1 or foo.dll, a path, or one of {known}");
            return Err(Error::input(format!("`runtime.bundle`: {entry:?} is not a known family")).hint(hint));
        }
        name::glob(entry, false)?;
        if family::is_driver(file) {
            return Err(Error::input(format!("`runtime.bundle`: {file} is part of the GPU driver"))
                .hint("remove it: it must match the kernel of the machine that runs the wheel"));
        }
        if named.map_or_else(|| external.has(file), |family| external.has_family(family)) {
            return Err(contradiction(entry, "bundle", "external"));
        }
        match named.or(Family::of(file)) {
            Some(family) if self.depend.iter().any(|other| Family::named(other) == Some(family)) => {
                Err(contradiction(entry, "bundle", "depend"))
            }
            _ => Ok(()),
        }
    }

    /// The whole tag that `platform_tag` demands for this target, which it must suit. It concerns only Linux.
    pub fn demanded_tag(&self, platform: &Platform, musl: bool) -> Result<Option<String>> {
        Ok(self.demand(platform, musl)?.map(|tag| tag.name(&platform.arch)))
    }

    pub(super) fn demand(&self, platform: &Platform, musl: bool) -> Result<Option<Tag>> {
        match &self.platform_tag {
            Some(text) if platform.os == Os::Linux => Tag::parse_for(text, &platform.arch, musl).map(Some),
            _ => Ok(None),
        }
    }

    /// Whether a library's file is only for GPUs that the wheel is not for, going by its name.
    pub(super) fn is_for_other_gpu(&self, file: &str) -> bool {
        self.is_for_other_nvidia_gpu(file) || self.is_for_other_amd_gpu(file)
    }

    fn is_for_other_nvidia_gpu(&self, file: &str) -> bool {
        let named = regex!(r"_sm(\d+)[._]").captures(file).and_then(|found| found[1].parse::<u32>().ok());
        let Some(named) = named else { return false };
        let wanted = Vec::from_iter(self.archs.iter().filter_map(|arch| arch.parse::<u32>().ok()));
        // Code for 8.0 also runs on 8.6 and 8.9, which have their own resources.
        !wanted.is_empty() && wanted.iter().all(|arch| arch / 10 != named / 10)
    }

    fn is_for_other_amd_gpu(&self, file: &str) -> bool {
        let Some(named) = regex!(r"gfx[0-9a-f]{3,4}").find(file) else { return false };
        let without_features = self.archs.iter().filter_map(|arch| arch.split(':').next());
        let wanted = Vec::from_iter(without_features.filter(|arch| arch.starts_with("gfx")));
        // A generic target, such as gfx11-generic, has no name of one processor.
        let has_generic = wanted.iter().any(|arch| arch.contains('-'));
        !wanted.is_empty() && !wanted.contains(&named.as_str()) && !has_generic
    }

    /// Whether `bundle` has this very file name.
    pub(super) fn names(&self, library: &str) -> bool {
        self.bundle.iter().any(|entry| name::same(name::base(entry), library))
    }

    /// Whether `bundle` asks for a library by its name, a glob or its family.
    pub(super) fn asks_for(&self, library: &str) -> bool {
        let matches = |entry: &String| {
            name::glob(name::base(entry), name::is_dll(library)).is_ok_and(|glob| glob.is_match(library))
        };
        self.names(library)
            || self.bundle.iter().any(matches)
            || Family::of(library).is_some_and(|family| self.bundles(family))
    }

    pub(super) fn bundles(&self, family: &Family) -> bool {
        self.bundle.iter().any(|entry| Family::named(entry).or(Family::of(entry)) == Some(family))
    }
}

fn names<'a>(families: impl Iterator<Item = &'a Family>) -> String {
    families.map(|family| family.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn contradiction(entry: &str, one: &str, other: &str) -> Error {
    Error::input(format!("{entry} is in both `runtime.{one}` and `runtime.{other}`"))
        .hint("keep one; a flavour drops an inherited list with `null`")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    fn settings(bundle: &str, depend: &str, external: &str) -> LibrarySettings {
        let list = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        LibrarySettings {
            bundle: list(bundle),
            depend: list(depend),
            external: list(external),
            ..LibrarySettings::default()
        }
    }

    #[test]
    fn mistakes_are_refused_as_input() {
        for (settings, problem) in [
            (settings("cudn", "", ""), "not a known family"),
            (settings("", "hip", ""), "no wheel is known"),
            (settings("cudnn", "cuDNN", ""), "`runtime.bundle` and `runtime.depend`"),
            (settings("libcudart.so.12", "cudart", ""), "`runtime.bundle` and `runtime.depend`"),
            (settings("cudnn", "", "libcudnn*"), "`runtime.bundle` and `runtime.external`"),
            (settings("/opt/libfoo.so.1", "", "libfoo.so"), "`runtime.bundle` and `runtime.external`"),
            (settings("", "cublas", "cublas"), "`runtime.depend` and `runtime.external`"),
            (settings("libcuda.so.1", "", ""), "GPU driver"),
            (settings("nvcuda.dll", "", ""), "GPU driver"),
            (settings("Torch_cpu.DLL", "", "libtorch*"), "`runtime.bundle` and `runtime.external`"),
            (settings("c10.dll", "", "C10"), "`runtime.bundle` and `runtime.external`"),
            (settings("", "", "lib[a"), "lib[a"),
            (settings("", "", "/opt/libfoo.so"), "is a path"),
            (
                LibrarySettings { platform_tag: Some("manylinux".into()), ..LibrarySettings::default() },
                "manylinux_2_28",
            ),
        ] {
            let error = settings.check(&Platform::host()).unwrap_err();
            assert!(error.kind == Kind::Input && error.to_string().contains(problem), "{error}");
        }
    }

    #[test]
    fn a_part_of_a_bundled_family_may_be_left_out() {
        settings("cudnn libfoo.so.1 /opt/lib/*.so", "cudart", "libcudnn_adv*")
            .check(&Platform::host())
            .unwrap();
    }
}
