//! Turns `runtime.depend` into requirements on NVIDIA's wheels, and the files to load from them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::external::External;
use super::family::{Family, Wheel};
use super::provided::all_folders;
use super::search::Search;
use super::settings::LibrarySettings;
use super::{name, provenance};
use crate::error::{Error, Result};
use crate::platform::Os;

/// The first CUDA version that NVIDIA has published wheels for.
const FIRST_CUDA: u32 = 11;

/// The families that are taken from NVIDIA's wheels, and which of their libraries the binaries ask for.
pub struct Depended {
    /// Those that the recipe names or that they use, in the table's order.
    wanted: Vec<&'static Family>,
    /// Those that come in the same wheels, whether or not anything uses them.
    available: Vec<&'static Family>,
    /// The libraries that binaries ask for, each with the file that the build used if it was found.
    asked: BTreeMap<String, Option<PathBuf>>,
}

/// One family, as NVIDIA's wheel provides it.
pub struct Dependency {
    pub family: &'static Family,
    pub requirement: String,
    /// Relative to site-packages. Each release of the wheel has one of them.
    pub folders: Vec<String>,
    /// File names or globs, in the order to load them.
    pub libraries: Vec<String>,
    /// Nothing links it: if it is used, it is opened by name.
    pub unlinked: bool,
}

impl Depended {
    pub fn new(settings: &LibrarySettings, external: &External) -> Self {
        let is_free = |family: &&Family| !settings.bundles(family) && !external.has_family(family);
        let mut wanted: Vec<&Family> =
            settings.depend.iter().filter_map(|name| Family::named(name)).collect();
        // A family uses only those before it, so one pass backwards finds them all.
        for family in Family::all().iter().rev() {
            if wanted.contains(&family) {
                wanted.extend(family.uses().flatten().filter(is_free));
            }
        }
        let wheel_name = |family: &'static Family| family.wheel.as_ref().map(|wheel| &wheel.name);
        let shares_wheel =
            |family: &&'static Family| wanted.iter().any(|other| wheel_name(other) == wheel_name(family));
        let available = Family::all().iter().filter(shares_wheel).filter(is_free).collect();
        Self { wanted, available, asked: BTreeMap::new() }
    }

    pub fn has(&self, library: &str) -> bool {
        Family::of(library).is_some_and(|family| self.available.contains(&family))
    }

    pub fn record(&mut self, library: &str, file: Option<PathBuf>) {
        let known = self.asked.entry(library.to_owned()).or_default();
        *known = known.take().or(file);
    }

    pub fn resolve(&self, search: &Search) -> Result<Vec<Dependency>> {
        let Some(first) = self.wanted.first() else { return Ok(Vec::new()) };
        let installed = |family: &&Family| {
            let found = search.matching(&|file| name::has_stem(file, family.main()), &[]).ok()?.pop()?;
            provenance::cuda_major(&found.file, &found.library)
        };
        let cuda = search.cuda.or_else(|| self.wanted.iter().find_map(installed)).ok_or_else(|| {
            Error::step(format!("`runtime.depend`: nothing tells which CUDA version {} is for", first.name))
                .hint(
                    "give the flavour a `gpu` section, or add NVIDIA's installed wheels to `runtime.search`",
                )
        })?;
        if cuda < FIRST_CUDA {
            return Err(Error::step(format!("`runtime.depend`: NVIDIA has no wheels for CUDA {cuda}"))
                .hint("name these families in `runtime.bundle` instead"));
        }
        // The first of `majors` is the CUDA version that brought a part of the toolkit.
        let exists = |family: &Family| family.majors.keys().next().is_none_or(|first| cuda >= *first);
        let mut dependencies = Vec::new();
        for &family in self.available.iter().filter(|family| exists(family)) {
            let asked =
                Vec::from_iter(self.asked.iter().filter(|(library, _)| Family::of(library) == Some(family)));
            let is_used = self.wanted.contains(&family) || !asked.is_empty();
            if is_used && let Some(wheel) = &family.wheel {
                dependencies.push(Usage { family, wheel, cuda, search, asked }.dependency()?);
            }
        }
        Ok(dependencies)
    }
}

/// What the binaries of one wheel take from one family.
struct Usage<'a> {
    family: &'static Family,
    wheel: &'static Wheel,
    cuda: u32,
    search: &'a Search,
    /// The family's part of `Depended::asked`.
    asked: Vec<(&'a String, &'a Option<PathBuf>)>,
}

impl Usage<'_> {
    fn dependency(&self) -> Result<Dependency> {
        let Self { family, wheel, cuda, search, .. } = *self;
        let named = self.asked.iter().find_map(|(library, _)| name::major(library));
        let major = named.or(family.majors.get(&cuda).copied());
        let release = self.release(major);
        let major = if wheel.majors.is_empty() { major.or(release.first().copied()) } else { major };
        self.check_published(major)?;
        let folder = wheel.folder(cuda, &search.platform);
        let others = wheel.other_folders(cuda, &search.platform);
        Ok(Dependency {
            family,
            requirement: wheel.distribution(cuda) + &self.bounds(major, &release),
            folders: all_folders(&folder, &others),
            libraries: self.libraries(major),
            unlinked: self.asked.is_empty(),
        })
    }

    /// The version that the build used, as far as anything tells it.
    fn release(&self, major: Option<u32>) -> Vec<u32> {
        let is_main = |file: &str| {
            name::has_stem(file, self.family.main()) && (major.is_none() || name::major(file) == major)
        };
        let file = self.asked.iter().find_map(|(_, file)| (*file).clone());
        let file = file.or_else(|| Some(self.search.matching(&is_main, &[]).ok()?.pop()?.file));
        let release = file.map(|file| provenance::release(&file)).unwrap_or_default();
        // A DLL's name has no minor version.
        let follows_toolkit = self.wheel.toolkit_minor && (release.len() < 2 || release[0] != self.cuda);
        match self.search.cuda_minor {
            Some(minor) if follows_toolkit => vec![self.cuda, minor],
            _ => release,
        }
    }

    fn check_published(&self, major: Option<u32>) -> Result<()> {
        let Wheel { first_release, first_cuda, .. } = *self.wheel;
        // TensorRT's DLLs had no number before its wheels came.
        let first = match major.or((!self.asked.is_empty()).then_some(0)) {
            Some(major) if major < first_release => format!("version {first_release}"),
            _ if self.cuda < first_cuda => format!("CUDA {first_cuda}"),
            _ => return Ok(()),
        };
        Err(Error::step(format!(
            "`runtime.depend`: PyPI has no wheel of this release of {}",
            self.family.name
        ))
        .detail(format!("its wheels start at {first}"))
        .hint("name it in `runtime.bundle` instead, or build with a newer release"))
    }

    /// The versions of the wheel that will do, such as `>=12.8,<13`.
    fn bounds(&self, major: Option<u32>, release: &[u32]) -> String {
        let major =
            if self.wheel.majors.is_empty() { major } else { self.wheel.majors.get(&self.cuda).copied() };
        let Some(major) = major else { return String::new() };
        let is_asked = |stem: &str| self.asked.iter().any(|(library, _)| name::has_stem(library, stem));
        let dropped = self.wheel.dropped.iter().find(|(stem, (first, _))| *first == major && is_asked(stem));
        match (dropped, release) {
            (Some((_, (_, minor))), _) => format!(">={major},<{major}.{minor}"),
            (None, [first, minor, ..]) if *first == major => format!(">={major}.{minor},<{}", major + 1),
            (None, _) => format!(">={major},<{}", major + 1),
        }
    }

    fn libraries(&self, major: Option<u32>) -> Vec<String> {
        let is_windows = self.search.platform.os == Os::Windows;
        let any_version = |stem: &str| {
            if is_windows {
                self.family.dll(stem, major)
            } else {
                format!("{stem}.so.{}*", major.map(|major| major.to_string()).unwrap_or_default())
            }
        };
        let mut libraries = Vec::new();
        if self.wheel.preload_parts || is_windows {
            libraries.extend(self.family.parts.iter().map(|stem| any_version(stem)));
        }
        libraries.extend(self.asked.iter().map(|(library, _)| library.to_string()));
        if self.asked.is_empty() {
            libraries.push(any_version(self.family.main()));
        }
        libraries
    }
}
