//! Takes hold of a flavour's tree, and cleans it unless it can be resumed with the same toolchain.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::{Cell, Flavour, Project, Selection};
use crate::backend::{Claim, Compiler, Tree};
use crate::error::Result;
use crate::event::Observer;
use crate::files;
use crate::ledger::Ledger;
use crate::process::Process;
use crate::python::Environment;
use crate::stamp::{Stamp, digest, file_digest};
use crate::store::children;
use crate::toolchain::Tool;
use crate::toolchain::gpu::{self, Configuration};

/// Of the trees. One of another version is built again.
const VERSION: u32 = 1;

/// These change what a compiler does without showing on its command line.
const COMPILER_VARIABLES: [&str; 21] = [
    "CC",
    "CXX",
    "FC",
    "CUDACXX",
    "CUDAHOSTCXX",
    "HIPCXX",
    "CMAKE_TOOLCHAIN_FILE",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
    "CCC_OVERRIDE_OPTIONS",
];

pub struct BuildTools {
    pub cmake: Tool,
    pub ninja: Tool,
}

pub struct Workplace<'a> {
    pub flavour: &'a Flavour,
    pub gpu: Configuration,
    /// A digest of the toolchain, as far as it is known before CMake has chosen the compilers.
    pub toolchain: String,
    is_used: AtomicBool,
    _claim: Claim,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    toolchain: String,
    compilers: BTreeMap<PathBuf, String>,
}

impl<'a> Workplace<'a> {
    pub fn open(
        project: &Project,
        selection: &Selection,
        flavour: &'a Flavour,
        tools: Option<&BuildTools>,
        resume: bool,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let claim = flavour.tree.claim(observer)?;
        let mut variables = selection.variables.clone();
        variables.extend(flavour.cells.first().map(|cell| cell.variables.clone()).unwrap_or_default());
        let toolchain = toolchain_digest(project, flavour, tools, &variables);
        let known: Option<Identity> = files::load(&flavour.tree.state("toolchain")).filter(|_| resume);
        let is_same = |known: &Identity| {
            known.toolchain == toolchain
                && known.compilers.iter().all(|(path, was)| fingerprint(path) == *was)
        };
        if !known.as_ref().is_some_and(is_same) {
            if known.is_some() {
                observer.note(&format!(
                    "the toolchain has changed, so {} is built again",
                    flavour.tree.root.display()
                ));
            }
            claim.clean()?;
            files::save(
                &flavour.tree.state("toolchain"),
                &Identity { toolchain: toolchain.clone(), compilers: BTreeMap::new() },
            )?;
        }
        fs_err::create_dir_all(flavour.tree.root.join("logs"))?;
        let configure = |gpu: &super::plan::Gpu| {
            let options = gpu::Options { archs: &gpu.archs, quick: gpu.quick, fast_math: gpu.fast_math };
            gpu.toolkit.configuration(&options, &flavour.tree.root.join("toolkit"), &variables)
        };
        let gpu = flavour.gpu.as_ref().map(configure).transpose()?.unwrap_or_default();
        Ok(Self { flavour, gpu, toolchain, is_used: AtomicBool::new(false), _claim: claim })
    }

    /// Whether an earlier cell of this run has used the tree. Call it once for each cell.
    pub fn enter(&self) -> bool {
        self.is_used.swap(true, Ordering::SeqCst)
    }

    /// Removes the tree's copies of sources that have gone or changed. `file(COPY)` would leave them to be installed.
    pub fn drop_stale_copies(&self, sources: &Ledger) -> Result<()> {
        let tree = &self.flavour.tree;
        let before: Ledger = files::load(&tree.state("sources")).unwrap_or_default();
        let mut stale: BTreeMap<_, Vec<&String>> = BTreeMap::new();
        for (path, seen) in before
            .iter()
            .filter(|(path, seen)| sources.get(*path).is_none_or(|now| now.digest != seen.digest))
        {
            stale.entry(path.file_name()).or_default().extend(&seen.digest);
        }
        // What FetchContent has downloaded would not come back.
        let walk = walkdir::WalkDir::new(tree.build())
            .into_iter()
            .filter_entry(|it| !stale.is_empty() && it.file_name() != "_deps");
        for file in walk.flatten().filter(|entry| entry.file_type().is_file()) {
            let digests = stale.get(&Some(file.file_name()));
            if digests.is_some_and(|digests| {
                file_digest(file.path()).is_ok_and(|digest| digests.contains(&&digest))
            }) {
                fs_err::remove_file(file.path())?;
            }
        }
        files::save(&tree.state("sources"), sources)
    }

    /// Notes what this cell has linked outside the tree, and returns what only other cells, of any flavour, have.
    pub fn made_by_other_cells(&self, linked: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let tree = &self.flavour.tree;
        let listed =
            |tree: &Tree| files::load::<BTreeMap<PathBuf, Stamp>>(&tree.linked_outside()).unwrap_or_default();
        let outside = linked.iter().filter(|path| !path.starts_with(&tree.root));
        let mut own = listed(tree);
        own.extend(outside.filter_map(|path| Some((path.clone(), Stamp::of(path)?))));
        files::save(&tree.linked_outside(), &own)?;
        let trees = children(tree.root.parent().unwrap_or(&tree.root)).into_iter().map(|root| Tree { root });
        let all = trees.flat_map(|tree| listed(&tree));
        Ok(all
            .filter(|(path, stamp)| !linked.contains(path) && Stamp::of(path) == Some(*stamp))
            .map(|(path, _)| path)
            .collect())
    }

    /// Ninja does not notice when a compiler is replaced, so the next resume must.
    pub fn note_compilers<'c>(&self, compilers: impl IntoIterator<Item = &'c Compiler>) -> Result<()> {
        let path = self.flavour.tree.state("toolchain");
        let mut known = files::load(&path).map_or(BTreeMap::new(), |identity: Identity| identity.compilers);
        for compiler in compilers {
            known.entry(compiler.path.clone()).or_insert_with(|| fingerprint(&compiler.path));
        }
        files::save(&path, &Identity { toolchain: self.toolchain.clone(), compilers: known })
    }

    /// What the programs that work on a cell find in their environment.
    pub fn variables(
        &self,
        cell: &Cell,
        environment: Option<&Environment>,
        tools: Option<&BuildTools>,
    ) -> Vec<(OsString, OsString)> {
        let mut variables: Vec<(OsString, OsString)> = Vec::new();
        // CMake 4 refuses projects written for versions before 3.5, though they build.
        if std::env::var_os("CMAKE_POLICY_VERSION_MINIMUM").is_none() {
            variables.push(("CMAKE_POLICY_VERSION_MINIMUM".into(), "3.5".into()));
        }
        variables.extend(environment.map(Environment::variables).unwrap_or_default());
        variables.extend(
            cell.variables.iter().chain(&self.gpu.variables).map(|(name, value)| (name.into(), value.into())),
        );
        let inherited: Vec<PathBuf> =
            std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
        let ours = tools
            .iter()
            .flat_map(|tools| [&tools.cmake, &tools.ninja])
            .filter_map(|tool| tool.path.parent().map(PathBuf::from));
        let first = environment
            .map(|it| it.bin.clone())
            .into_iter()
            .chain(ours.filter(|folder| !inherited.contains(folder)));
        let path = std::env::join_paths(first.chain(inherited.iter().cloned()));
        variables.extend(path.map(|path| ("PATH".into(), path)));
        variables
    }
}

fn toolchain_digest(
    project: &Project,
    flavour: &Flavour,
    tools: Option<&BuildTools>,
    variables: &BTreeMap<String, String>,
) -> String {
    let named = ["CC", "CXX"].into_iter().filter_map(|name| variables.get(name)?.split_whitespace().next());
    let on_path = ["cc", "c++", "gcc", "g++", "as", "ld", "ar", "strip"]
        .into_iter()
        .chain(named)
        .filter_map(|name| which::which(name).ok());
    let ours = tools.iter().flat_map(|tools| [tools.cmake.path.clone(), tools.ninja.path.clone()]);
    let programs: Vec<_> = on_path.chain(ours).map(|path| (Stamp::of(&path), path)).collect();
    let values = COMPILER_VARIABLES.map(|name| variables.get(name));
    let toolkit = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit);
    digest(format!(
        "{VERSION} {:?} {:?} {programs:?} {values:?} {toolkit:?}",
        flavour.tree.root, project.source
    ))
}

/// A wrapper can stay the same while the compiler behind it changes, so it is asked too.
fn fingerprint(compiler: &std::path::Path) -> String {
    digest(format!("{:?} {:?}", Stamp::of(compiler), Process::new(compiler).arg("--version").output().ok()))
}
