//! Finds a library on this machine, passing over any that must not ship.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::family::{self, Family};
use super::provenance::{self, entries};
use super::settings::{self, Settings};
use super::{beside, name};
use crate::binary::Library;
use crate::error::{Error, Result};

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
}

pub struct Search {
    arch: String,
    pub cuda: Option<u32>,
    pub built_folders: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

impl Search {
    pub fn new(settings: &Settings, arch: &str, built_folders: &[PathBuf]) -> Self {
        let built_folders: Vec<PathBuf> =
            built_folders.iter().flat_map(|folder| folder.canonicalize()).collect();
        let declared = settings.search.iter().chain(&settings.toolkit_folders);
        let mut folders = built_folders.clone();
        folders.extend(declared.flat_map(|prefix| library_folders(prefix, arch)));
        folders.extend(system_folders(arch));
        Self { arch: arch.to_owned(), cuda: settings.cuda.map(|(major, _)| major), built_folders, folders }
    }

    /// The first acceptable file of this name, in `near` and then everywhere.
    pub fn named(&self, library: &str, near: &[PathBuf]) -> Result<Found, Miss> {
        let found =
            self.first(near, |folder, miss| self.accept(&folder.join(library), miss).into_iter().collect());
        found.map(|mut found| found.remove(0))
    }

    /// The family of a library, unless the project builds it: TensorRT's plugins and NCCL are open source.
    pub fn family(&self, library: &str) -> Option<&'static Family> {
        let family = Family::of(library)?;
        let read = |folder: &PathBuf| Library::read(&folder.join(library)).ok()?;
        let has_parts = name::stem(library) == family.main() && !family.parts.is_empty();
        let is_copy = |built: Library| {
            self.folders[self.built_folders.len()..].iter().filter_map(read).any(|original| original == built)
        };
        (has_parts || self.built_folders.iter().find_map(read).is_none_or(is_copy)).then_some(family)
    }

    /// The acceptable libraries whose names pass, from the first folder that has any.
    pub fn matching(&self, wanted: &dyn Fn(&str) -> bool, near: &[PathBuf]) -> Result<Vec<Found>, Miss> {
        self.first(near, |folder, miss| self.in_folder(folder, wanted, miss))
    }

    /// The acceptable libraries at a path that may hold globs.
    pub fn at(&self, pattern: &str) -> Result<Result<Vec<Found>, Miss>> {
        let mut miss = Miss::default();
        let path = Path::new(pattern);
        let mut found = Vec::from_iter(self.accept(path, &mut miss));
        if !path.exists() {
            let glob = settings::glob(name::base(pattern))?;
            for folder in path.parent().into_iter().flat_map(expand) {
                found.extend(self.in_folder(&folder, &|name| glob.is_match(name), &mut miss));
                miss.folders.push(folder);
            }
        }
        Ok(if found.is_empty() { Err(miss) } else { Ok(found) })
    }

    fn first(
        &self,
        near: &[PathBuf],
        look: impl Fn(&Path, &mut Miss) -> Vec<Found>,
    ) -> Result<Vec<Found>, Miss> {
        let (mut miss, mut seen) = (Miss::default(), HashSet::new());
        for folder in near.iter().chain(&self.folders) {
            if seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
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
        for path in entries(folder).iter().filter(|path| wanted(&name::of(path))) {
            let Some(new) = self.accept(path, miss) else { continue };
            // NVIDIA's wheels hold copies in place of links.
            let is_same = |old: &&mut Found| {
                old.file == new.file
                    || (old.library.soname.is_some()
                        && old.library == new.library
                        && name::stem(&old.name) == name::stem(&new.name))
            };
            match found.iter_mut().find(is_same) {
                // Without a link for its SONAME, as with TensorRT's decoys, it is opened by its longest name.
                Some(old) if Some(&old.name) != old.library.soname.as_ref() => *old = new,
                Some(_) => {}
                None => found.push(new),
            }
        }
        found.sort_by_key(|found| name::version(&found.name));
        found
    }

    pub fn accept(&self, path: &Path, miss: &mut Miss) -> Option<Found> {
        let file = path.canonicalize().ok().filter(|file| file.is_file() && !beside::is_copy(file))?;
        let objection = match Library::read(&file) {
            Ok(Some(library)) => match self.objection(path, &file, &library) {
                None => return Some(Found { name: name::of(path), file, library }),
                Some(objection) => objection,
            },
            Ok(None) => "it is not a shared library".to_owned(),
            Err(error) => error.message,
        };
        miss.passed_over.push(format!("passed over {}: {objection}", path.display()));
        None
    }

    /// Why the library at `path`, which is `file` once links are resolved, must not ship.
    pub fn objection(&self, path: &Path, file: &Path, library: &Library) -> Option<String> {
        let own_name = library.soname.clone().unwrap_or_else(|| name::of(path));
        if library.architecture != self.arch {
            return Some(format!("it is for {}", library.architecture));
        }
        if family::is_driver(&own_name) {
            return Some("it is part of the GPU driver".to_owned());
        }
        let is_built = self.built_folders.iter().any(|folder| file.parent() == Some(folder));
        if !is_built && (is_stub(path) || is_stub(file)) {
            return Some("it is in a folder of stubs or driver files".to_owned());
        }
        let cuda = self.cuda?;
        match provenance::cuda_major(file, library) {
            Some(other) if other != cuda => Some(format!("it is for CUDA {other}, not {cuda}")),
            _ => family::is_for_other_cuda(&own_name, cuda).then(|| format!("it is not for CUDA {cuda}")),
        }
    }
}

/// Only the nearest folders count: a whole project may well lie somewhere under a `compat`.
fn is_stub(file: &Path) -> bool {
    let mut folders = file.ancestors().skip(1).map(name::of);
    let nearest = folders.find(|folder| !["lib", "lib64", "lib.real"].contains(&folder.as_str()));
    matches!(nearest.as_deref(), Some("stubs" | "compat"))
}

/// The existing paths that a pattern with globs stands for.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    match pattern.parent() {
        _ if pattern.exists() => vec![pattern.to_owned()],
        Some(parent) => {
            let Ok(glob) = settings::glob(&name::of(pattern)) else { return Vec::new() };
            let children = expand(parent).into_iter().flat_map(|folder| entries(&folder));
            children.filter(|child| glob.is_match(name::of(child))).collect()
        }
        None => Vec::new(),
    }
}

fn library_folders(prefix: &Path, arch: &str) -> Vec<PathBuf> {
    let multiarch = format!("lib/{arch}-linux-gnu");
    let below = ["lib64", "lib", &multiarch, "targets/*/lib", "nvvm/lib64", "extras/CUPTI/lib64"];
    let mut folders = vec![prefix.to_owned()];
    folders.extend(below.iter().flat_map(|folder| expand(&prefix.join(folder))));
    let sites = [prefix.to_owned()].into_iter().chain(expand(&prefix.join("lib/python*/site-packages")));
    folders.extend(sites.flat_map(|site| wheel_folders(&site)));
    folders.extend(sibling_wheels(prefix));
    folders
}

fn wheel_folders(site: &Path) -> Vec<PathBuf> {
    ["nvidia/*/lib", "tensorrt*_libs"].iter().flat_map(|folder| expand(&site.join(folder))).collect()
}

/// For a folder inside one of NVIDIA's wheels, the library folders of the wheels installed with it.
pub fn sibling_wheels(folder: &Path) -> Vec<PathBuf> {
    let site = folder.ancestors().take(3).find(|folder| folder.ends_with("nvidia")).and_then(Path::parent);
    site.map(wheel_folders).unwrap_or_default()
}

/// Where the linker and the loader look by themselves.
fn system_folders(arch: &str) -> Vec<PathBuf> {
    let variables = ["LD_LIBRARY_PATH", "LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
    let mut folders: Vec<PathBuf> =
        variables.flat_map(|list| Vec::from_iter(std::env::split_paths(&list))).collect();
    for file in ["/etc/ld.so.conf".into()].into_iter().chain(expand(Path::new("/etc/ld.so.conf.d/*.conf"))) {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        folders.extend(text.lines().filter_map(|line| line.split_whitespace().next()).map(PathBuf::from));
    }
    folders.extend(
        [format!("/usr/lib/{arch}-linux-gnu"), format!("/usr/{arch}-linux-gnu/lib")].map(PathBuf::from),
    );
    folders.extend(
        ["/lib64", "/usr/lib64", "/lib", "/usr/local/lib64", "/usr/local/lib", "/usr/lib"].map(PathBuf::from),
    );
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}
