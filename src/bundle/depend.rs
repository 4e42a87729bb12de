//! Turns `runtime.depend` into requirements on NVIDIA's wheels, and the files to load from them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::external::External;
use super::family::{Family, Wheel};
use super::search::Search;
use super::settings::Settings;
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
    pub fn new(settings: &Settings, external: &External) -> Self {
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
            |family: &&'static Family| wanted.iter().any(|it| wheel_name(it) == wheel_name(family));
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
        let is_used = |family: &&&Family| {
            self.wanted.contains(family)
                || self.asked.keys().any(|library| Family::of(library) == Some(family))
        };
        let dependency =
            |family: &&'static Family| self.dependency(family, family.wheel.as_ref()?, cuda, search);
        self.available.iter().filter(is_used).filter_map(dependency).collect()
    }

    /// `None` for a part of the toolkit that this CUDA version does not have yet.
    fn dependency(
        &self,
        family: &'static Family,
        wheel: &Wheel,
        cuda: u32,
        search: &Search,
    ) -> Option<Result<Dependency>> {
        if family.majors.keys().next().is_some_and(|first| cuda < *first) {
            return None;
        }
        let asked: Vec<_> =
            self.asked.iter().filter(|(library, _)| Family::of(library) == Some(family)).collect();
        let major =
            asked.iter().find_map(|(library, _)| name::major(library)).or(family.majors.get(&cuda).copied());
        let is_main = |file: &str| {
            name::has_stem(file, family.main()) && (major.is_none() || name::major(file) == major)
        };
        let built_with = asked.iter().find_map(|(_, file)| (*file).clone());
        let built_with = built_with.or_else(|| Some(search.matching(&is_main, &[]).ok()?.pop()?.file));
        let mut release = built_with.map(|file| provenance::release(&file)).unwrap_or_default();
        let own_major = wheel.majors.get(&cuda).copied();
        // A DLL's name has no minor version.
        if wheel.toolkit_minor && (release.len() < 2 || release[0] != cuda) {
            release = search.cuda_minor.map_or(release, |minor| vec![cuda, minor]);
        }
        let major = major.or(release.first().copied().filter(|_| wheel.majors.is_empty()));
        // TensorRT's DLLs had no number before its wheels came.
        let is_too_old =
            major.or((!asked.is_empty()).then_some(0)).is_some_and(|it| it < wheel.first_release);
        if is_too_old || cuda < wheel.first_cuda {
            let error = Error::step(format!(
                "`runtime.depend`: PyPI has no wheel of this release of {}",
                family.name
            ));
            let first = if is_too_old {
                format!("version {}", wheel.first_release)
            } else {
                format!("CUDA {}", wheel.first_cuda)
            };
            let cure = "name it in `runtime.bundle` instead, or build with a newer release";
            return Some(Err(error.detail(format!("its wheels start at {first}")).hint(cure)));
        }
        let bounds = match (own_major.or(major.filter(|_| wheel.majors.is_empty())), &release[..]) {
            (Some(major), [first, minor, ..]) if *first == major => {
                format!(">={major}.{minor},<{}", major + 1)
            }
            (Some(major), _) => format!(">={major},<{}", major + 1),
            (None, _) => String::new(),
        };
        // NVTX's wheel dropped that library within one major version.
        let has_old_nvtx =
            cuda == 12 && asked.iter().any(|(library, _)| name::has_stem(library, "libnvToolsExt"));
        let bounds = if has_old_nvtx { ">=12,<12.9".to_owned() } else { bounds };
        let is_windows = search.platform.os == Os::Windows;
        let any_version = |stem: &str| match is_windows {
            true => family.dll(stem, major),
            false => format!("{stem}.so.{}*", major.map(|it| it.to_string()).unwrap_or_default()),
        };
        let mut libraries: Vec<String> = match wheel.preload_parts || is_windows {
            true => family.parts.iter().map(|stem| any_version(stem)).collect(),
            false => Vec::new(),
        };
        libraries.extend(asked.iter().map(|(library, _)| library.to_string()));
        libraries.extend(asked.is_empty().then(|| any_version(family.main())));
        let requirement = format!("{}{bounds}", wheel.distribution(cuda));
        let folders = wheel.folders(cuda, &search.platform);
        Some(Ok(Dependency { family, requirement, folders, libraries, unlinked: asked.is_empty() }))
    }
}
