//! Where interpreters are kept, and which files there may be one. None of them is run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::release::Release;
use crate::system::files::{children, real};
use crate::system::stamp::Stamp;
use crate::system::store::whole_folders;
use crate::system::variables::{Variables, is_shim};

/// A file that is named like an interpreter, and has not been run yet.
pub struct Candidate {
    pub executable: PathBuf,
    /// The release that its name suggests. That is enough to rule it out, and never to accept it.
    pub claim: Option<Release>,
}

/// The folders that may hold an interpreter's executable, the most wanted first.
pub fn folders(search: &[PathBuf], store: &Path, variables: &Variables) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = search.iter().flat_map(|folder| within(folder)).collect();
    // That folder's python.exe only opens the Store. What the Store has installed is in the registry.
    folders.extend(
        variables.folders("PATH").into_iter().filter(|folder| !folder.ends_with("Microsoft/WindowsApps")),
    );
    #[cfg(windows)]
    folders.extend(super::registry::folders(variables));
    let data = |name: &str| {
        let folder = if cfg!(windows) {
            variables.path("APPDATA")
        } else {
            variables.folder_or("XDG_DATA_HOME", ".local/share")
        };
        Some(folder?.join(name))
    };
    let managers = [
        variables.folder_or("PYENV_ROOT", ".pyenv").map(|root| root.join("versions")),
        variables.in_home(".pyenv/pyenv-win/versions"),
        variables.folder_or("ASDF_DATA_DIR", ".asdf").map(|root| root.join("installs/python")),
        data("mise/installs/python"),
        variables.path("UV_PYTHON_INSTALL_DIR").or_else(|| data("uv/python")),
    ];
    let mut conda = conda_environments(variables);
    // micromamba lists those of every cache of ours, even one that a kill left unfinished.
    conda.retain(|prefix| prefix.parent().and_then(Path::file_name) != store.file_name());
    let managed = managers.iter().flatten().flat_map(|folder| installations(folder));
    let prefixes = managed.chain(conda).chain(installations(Path::new("/opt/python")));
    folders.extend(prefixes.map(programs_of));
    folders.extend(whole_folders(store).iter().flat_map(|folder| within(folder)));
    folders
}

/// Where executables may be in `folder`: a folder of executables, an installation, or a folder of installations.
pub fn within(folder: &Path) -> Vec<PathBuf> {
    let inner = installations(folder).into_iter().map(programs_of);
    [folder.to_owned(), folder.join("bin")].into_iter().chain(inner).collect()
}

fn programs_of(prefix: PathBuf) -> PathBuf {
    if cfg!(windows) { prefix } else { prefix.join("bin") }
}

/// The installations in `folder`, the newest first, by the numbers in their names.
pub fn installations(folder: &Path) -> Vec<PathBuf> {
    let mut prefixes = children(folder);
    prefixes.retain(|prefix| !name(prefix).starts_with('.'));
    prefixes.sort_by_cached_key(|prefix| {
        let numbers = name(prefix).split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u64>);
        std::cmp::Reverse(numbers.take(3).collect::<Vec<_>>())
    });
    prefixes
}

fn conda_environments(variables: &Variables) -> Vec<PathBuf> {
    let usual = [".conda", "miniforge3", "miniconda3", "anaconda3", "micromamba", ".local/share/mamba"];
    let named = |names: [&'static str; 2]| names.into_iter().filter_map(|name| variables.path(name));
    let roots = named(["CONDA_PREFIX", "MAMBA_ROOT_PREFIX"])
        .chain(usual.iter().filter_map(|root| variables.in_home(root)))
        .chain(["/opt/conda".into()])
        .chain(named(["LOCALAPPDATA", "PROGRAMDATA"]).flat_map(|folder| usual.map(|root| folder.join(root))));
    let mut prefixes = Vec::new();
    for root in roots {
        let environments = children(&root.join("envs"));
        prefixes.push(root);
        prefixes.extend(environments);
    }
    if let Some(file) = variables.in_home(".conda/environments.txt")
        && let Ok(list) = std::fs::read_to_string(file)
    {
        prefixes.extend(list.lines().map(PathBuf::from).filter(|path| path.is_absolute()));
    }
    prefixes
}

/// Each file once, however many names it has.
pub fn candidates(folders: &[PathBuf]) -> Vec<Candidate> {
    let mut seen = HashSet::new();
    let mut is_new =
        |path: &Path| Stamp::with_device(path).is_ok_and(|(device, file)| seen.insert((device, file.inode)));
    let mut candidates = Vec::new();
    for folder in folders {
        // Hard links make one file of the same release in several conda environments; the first serves.
        if !is_new(folder) {
            continue;
        }
        let mut paths = children(folder);
        paths.retain(|path| is_named_like_python(stem(path)) && !is_shim(path) && path.is_file());
        // `python3.13t` says more than `python3.13`, which may be the same file.
        paths.sort_by_key(|path| std::cmp::Reverse(name(path).len()));
        for path in paths.iter().filter(|path| is_new(path)) {
            let Ok(executable) = real(path) else { continue };
            let telling = if stem(path).ends_with('t') { stem(path) } else { stem(&executable) };
            if !telling.starts_with("python2") {
                let claim = Release::parse(telling.trim_start_matches("python").trim_end_matches('m')).ok();
                candidates.push(Candidate { executable, claim });
            }
        }
    }
    candidates
}

fn is_named_like_python(name: &str) -> bool {
    let version = name.strip_prefix("python").or_else(|| name.strip_prefix("pypy"));
    version
        .is_some_and(|version| version.trim_end_matches('t').chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// A program's name, less the `.exe` that it must have on Windows.
fn stem(path: &Path) -> &str {
    name(path).strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or_default()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
