//! Finds a library on this machine, passing over any that must not ship.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::family::{self, Family};
use super::folders::{expand, library_folders, search_folders, system_folders};
use super::settings::LibrarySettings;
use super::{beside, microsoft, name, provenance, system};
use crate::binary::{Library, is_same_build};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::files::{children, real};

/// A library on this machine that may ship.
pub struct Found {
    /// What the loader asks for.
    pub name: String,
    /// With links resolved.
    pub file: PathBuf,
    pub library: Library,
}

/// Where a search went in vain, and what it passed over.
#[derive(Default)]
pub struct Miss {
    folders: Vec<PathBuf>,
    passed_over: Vec<String>,
}

impl Miss {
    pub fn explain(self, error: Error) -> Error {
        let looked = self.folders.iter().map(|folder| format!("looked in {}", folder.display()));
        error.details(self.passed_over).details(looked)
    }

    pub fn of_declared(self, entry: &str) -> Error {
        self.explain(Error::step(format!("cannot find {entry}, which `runtime.bundle` names")))
            .hint("install it, and add its folder to `runtime.search`")
    }
}

/// The folders in which libraries are looked for, and the platform and CUDA version that they must suit.
pub struct Search {
    pub platform: Platform,
    /// The CUDA major version: the toolkit's, or that of the first library which tells.
    pub cuda: Option<u32>,
    pub built_folders: Vec<PathBuf>,
    pub compiler_folders: Vec<PathBuf>,
    /// Every folder that is searched, in order.
    pub folders: Vec<PathBuf>,
    /// Those of `folders` that only the machine's own settings name, such as PATH, with links resolved.
    only_on_path: Vec<PathBuf>,
    pub cuda_minor: Option<u32>,
    /// The binaries in `built_folders`.
    built: OnceCell<Vec<(PathBuf, Library)>>,
}

impl Search {
    pub fn new(
        settings: &LibrarySettings,
        platform: &Platform,
        built: &[PathBuf],
        compilers: &[PathBuf],
    ) -> Self {
        let built_folders: Vec<PathBuf> = built.iter().flat_map(real).collect();
        let declared = settings.search.iter().chain(&settings.toolkit_folders);
        let mut folders = built_folders.clone();
        folders.extend(declared.flat_map(|prefix| library_folders(prefix, platform)));
        folders.extend_from_slice(compilers);
        let chosen: Vec<PathBuf> = folders.iter().flat_map(real).collect();
        let system = system_folders(platform);
        let only_on_path = system.iter().flat_map(real).filter(|folder| !chosen.contains(folder)).collect();
        folders.extend(system);
        let (cuda, cuda_minor) = settings.cuda.unzip();
        Self {
            platform: platform.clone(),
            cuda,
            cuda_minor,
            built_folders,
            compiler_folders: compilers.to_vec(),
            folders,
            only_on_path,
            built: OnceCell::new(),
        }
    }

    /// Whether a file, with its links resolved, lies where the build writes binaries.
    pub fn is_in_built_folder(&self, file: &Path) -> bool {
        self.built_folders.iter().any(|folder| file.parent() == Some(folder))
    }

    pub fn is_built_folder(&self, folder: &Path) -> bool {
        real(folder).is_ok_and(|folder| self.built_folders.contains(&folder))
    }

    /// Whether the build makes a library of this name.
    pub fn is_built(&self, library: &str) -> bool {
        self.built_folders.iter().any(|folder| file_in(folder, library).exists())
    }

    /// A staged binary as the build made it, before CMake's install removed its search paths and perhaps renamed it.
    pub fn before_install(&self, file: &Path) -> Option<&(PathBuf, Library)> {
        let built = self.built();
        let same_name =
            Vec::from_iter(built.iter().filter(|(other, _)| other.file_name() == file.file_name()));
        if let [only] = same_name[..] {
            return Some(only);
        }
        let library = self.read(file).ok()??;
        let resolved = real(file).ok()?;
        let is_original = |(other, other_library): &&(PathBuf, Library)| {
            other_library.imports == library.imports && is_same_build(other, file)
        };
        let itself = built.iter().find(|(other, _)| *other == resolved);
        let mut others = same_name.iter().copied().chain(built);
        itself.or_else(|| others.find(is_original)).or(same_name.first().copied())
    }

    /// The folders that the search paths of the build's binaries lead to.
    pub fn built_paths(&self) -> Vec<PathBuf> {
        self.built().iter().flat_map(|(file, library)| search_folders(file, library)).collect()
    }

    fn built(&self) -> &[(PathBuf, Library)] {
        self.built.get_or_init(|| {
            let files =
                self.built_folders.iter().flat_map(|folder| children(folder)).filter(|file| file.is_file());
            files.filter_map(|file| Some((file.clone(), self.read(&file).ok()??))).collect()
        })
    }

    /// Of a file with several architectures, it gives the target's.
    fn read(&self, file: &Path) -> Result<Option<Library>> {
        let all = Library::read_for(file, self.platform.os)?;
        Ok(all.into_iter().min_by_key(|library| !self.is_for_target(library)))
    }

    pub fn is_for_target(&self, library: &Library) -> bool {
        system::architectures(&self.platform).contains(&library.architecture.as_str())
    }

    /// The first acceptable file of this name, in `near` and then everywhere.
    pub fn named(&self, library: &str, near: &[PathBuf]) -> Result<Found, Miss> {
        let look =
            |folder: &Path, miss: &mut Miss| Vec::from_iter(self.accept(&file_in(folder, library), miss));
        self.first(near, look).map(|mut found| found.remove(0))
    }

    /// Like `named`, for a DLL of Visual C++'s runtime that must serve code from these `linkers`.
    pub fn microsofts_runtime(
        &self,
        library: &str,
        near: &[PathBuf],
        linkers: &[(u8, u8)],
    ) -> Result<Found, Miss> {
        let look = |folder: &Path, miss: &mut Miss| {
            let Some(found) = self.accept(&file_in(folder, library), miss) else { return Vec::new() };
            let Some(objection) = microsoft::objection(&found.file, linkers, &self.only_on_path) else {
                return vec![found];
            };
            miss.passed_over.push(format!("passed over {}: {objection}", found.file.display()));
            Vec::new()
        };
        self.first(near, look).map(|mut found| found.remove(0))
    }

    /// The family of a library, unless the project builds it: TensorRT's plugins and NCCL are open source.
    pub fn family(&self, library: &str) -> Option<&'static Family> {
        let family = Family::of(library)?;
        if name::has_stem(library, family.main()) && !family.parts.is_empty() {
            return Some(family);
        }
        let read = |folder: &PathBuf| self.read(&file_in(folder, library)).ok()?;
        let Some(built) = self.built_folders.iter().find_map(read) else { return Some(family) };
        // The build may only have copied the vendor's file.
        let mut originals = self.folders[self.built_folders.len()..].iter().filter_map(read);
        originals.any(|original| original == built).then_some(family)
    }

    /// The acceptable libraries whose names pass, from the first folder that has any.
    pub fn matching(&self, wanted: &dyn Fn(&str) -> bool, near: &[PathBuf]) -> Result<Vec<Found>, Miss> {
        self.first(near, |folder, miss| self.in_folder(folder, wanted, miss))
    }

    /// The acceptable libraries for a name or a path in `runtime.bundle`. Either may hold globs.
    pub fn declared(&self, entry: &str) -> Result<Vec<Found>> {
        let glob = || name::glob(name::base(entry), self.platform.os == Os::Windows);
        if !name::is_path(entry) {
            let glob = glob()?;
            return self.matching(&|name| glob.is_match(name), &[]).map_err(|miss| miss.of_declared(entry));
        }
        let path = Path::new(entry);
        let mut miss = Miss::default();
        let mut found = Vec::from_iter(self.accept(path, &mut miss));
        if !path.exists() {
            let glob = glob()?;
            for folder in path.parent().into_iter().flat_map(expand) {
                found.extend(self.in_folder(&folder, &|name| glob.is_match(name), &mut miss));
                miss.folders.push(folder);
            }
        }
        if found.is_empty() { Err(miss.of_declared(entry)) } else { Ok(found) }
    }

    /// What `look` finds in the first folder where it finds anything.
    fn first(
        &self,
        near: &[PathBuf],
        look: impl Fn(&Path, &mut Miss) -> Vec<Found>,
    ) -> Result<Vec<Found>, Miss> {
        let mut miss = Miss::default();
        let mut seen = HashSet::new();
        for folder in near.iter().chain(&self.folders) {
            if seen.insert(real(folder).unwrap_or_else(|_| folder.clone())) {
                let found = look(folder, &mut miss);
                if !found.is_empty() {
                    return Ok(found);
                }
                miss.folders.push(folder.clone());
            }
        }
        Err(miss)
    }

    /// Each file once, however many links it has, and the newest version last.
    pub fn in_folder(&self, folder: &Path, wanted: &dyn Fn(&str) -> bool, miss: &mut Miss) -> Vec<Found> {
        let mut found: Vec<Found> = Vec::new();
        for path in children(folder).iter().filter(|path| wanted(&name::of(path))) {
            let Some(new) = self.accept(path, miss) else { continue };
            // NVIDIA's wheels hold copies in place of links.
            let is_same = |old: &&mut Found| {
                old.file == new.file
                    || (old.library.soname.is_some()
                        && old.library == new.library
                        && name::stem(&old.name) == name::stem(&new.name))
            };
            match found.iter_mut().find(is_same) {
                // Without a link for its SONAME, as with some of TensorRT's, it is opened by its longest name.
                Some(old) if Some(&old.name) != old.library.soname.as_ref() => *old = new,
                Some(_) => {}
                None => found.push(new),
            }
        }
        found.sort_by_key(|found| name::version(&found.name));
        found
    }

    /// The library at `path`, if it may ship. Otherwise `miss` is told why not.
    pub fn accept(&self, path: &Path, miss: &mut Miss) -> Option<Found> {
        let file = real(path).ok().filter(|file| file.is_file() && !beside::is_copy(file))?;
        let objection = match self.read(&file) {
            Ok(Some(library)) => match self.objection(path, &file, &library) {
                None => return Some(Found { name: name::of(path), file, library }),
                Some(objection) => objection,
            },
            Ok(None) => format!("it is not a shared library for {}", self.platform.name()),
            Err(error) => error.message,
        };
        miss.passed_over.push(format!("passed over {}: {objection}", path.display()));
        None
    }

    /// Why the library at `path`, which is `file` once links are resolved, must not ship.
    pub fn objection(&self, path: &Path, file: &Path, library: &Library) -> Option<String> {
        let own_name = library.soname.clone().unwrap_or_else(|| name::of(path));
        if !self.is_for_target(library) {
            return Some(format!("it is for {}", library.architecture));
        }
        if self.platform.libc.is_some() && library.is_for_other_libc(self.platform.is_musl()) {
            return Some("it is for another C library".to_owned());
        }
        if family::is_driver(&own_name) {
            return Some("it is part of the GPU driver".to_owned());
        }
        if !self.is_in_built_folder(file) && (is_stub(path) || is_stub(file)) {
            return Some("it is in a folder of stubs or driver files".to_owned());
        }
        let folder = name::of(file.parent()?);
        if folder.eq_ignore_ascii_case("System32") && !system::is_compiler_runtime(&own_name) {
            return Some("it belongs to Windows or to a driver".to_owned());
        }
        let cuda = self.cuda?;
        match provenance::cuda_major(file, library) {
            Some(other) if other != cuda => Some(format!("it is for CUDA {other}, not {cuda}")),
            _ => family::is_for_other_cuda(&own_name, cuda).then(|| format!("it is not for CUDA {cuda}")),
        }
    }
}

/// A DLL is found whatever its case, also on a disk that minds it.
pub fn file_in(folder: &Path, library: &str) -> PathBuf {
    let candidates = if name::is_dll(library) { children(folder) } else { Vec::new() };
    let found = candidates.into_iter().find(|file| name::same(library, &name::of(file)));
    found.unwrap_or_else(|| folder.join(library))
}

/// Only the nearest folders count: a whole project may well lie somewhere under a `compat`.
fn is_stub(file: &Path) -> bool {
    let mut folders = file.ancestors().skip(1).map(name::of);
    let nearest = folders.find(|folder| !["lib", "lib64", "lib.real"].contains(&folder.as_str()));
    matches!(nearest.as_deref(), Some("stubs" | "compat"))
}
