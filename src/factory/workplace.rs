//! Takes hold of a flavour's tree, and cleans it unless it can be resumed with the same toolchain.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::identity::{Identity, toolchain_digest};
use super::{Cell, Flavour, Project, Selection};
use crate::backend::{BuildTools, Built, Claim};
use crate::error::Result;
use crate::event::Observer;
use crate::platform::Os;
use crate::python::Environment;
use crate::toolchain;
use crate::toolchain::gpu::{self, Configuration};

pub struct Workplace<'a> {
    pub flavour: &'a Flavour,
    pub gpu: Configuration,
    /// Whether the tree was to be resumed, and was built with other compilers or tools.
    pub has_new_toolchain: bool,
    is_cleared: AtomicBool,
    is_used: AtomicBool,
    _claim: Claim,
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
        let known = Identity::load(&flavour.tree).filter(|_| resume);
        let is_resumed = known.as_ref().is_some_and(|known| known.holds(&toolchain));
        // A compiler that was interrupted has not answered, and must not pass for a new one.
        crate::system::process::check_interrupt()?;
        let has_new_toolchain = known.is_some() && !is_resumed;
        if !is_resumed {
            if has_new_toolchain {
                let root = flavour.tree.root.display();
                observer.note(&format!("the toolchain has changed, so {root} is built again"));
            }
            claim.clean()?;
            Identity::new(&toolchain).save(&flavour.tree)?;
        }
        fs_err::create_dir_all(flavour.tree.root.join("logs"))?;
        let configure = |gpu: &super::plan::Gpu| {
            let options = gpu::Options { archs: &gpu.archs, quick: gpu.quick, fast_math: gpu.fast_math };
            gpu.toolkit.configuration(&options, &flavour.tree.root.join("toolkit"), &variables)
        };
        let gpu = flavour.gpu.as_ref().map(configure).transpose()?.unwrap_or_default();
        let (is_cleared, is_used) = (AtomicBool::new(!is_resumed), AtomicBool::new(false));
        Ok(Self { flavour, gpu, has_new_toolchain, is_cleared, is_used, _claim: claim })
    }

    /// Removes from a resumed tree what this run must make again. Call it before anything writes there.
    pub fn clear(&self) -> Result<()> {
        match self.flavour.cells.iter().find_map(|cell| cell.backend.as_ref()) {
            Some(backend) if !self.is_cleared.swap(true, Ordering::SeqCst) => {
                backend.clear(&self.flavour.tree)
            }
            _ => Ok(()),
        }
    }

    /// Whether an earlier cell of this run has used the tree. Call it once for each cell.
    pub fn enter(&self) -> bool {
        self.is_used.swap(true, Ordering::SeqCst)
    }

    /// Where the libraries are that a build has linked: for Windows or a cross build, the compilers' own first.
    pub fn compiler_folders(&self, cell: &Cell, built: &Built) -> Vec<PathBuf> {
        let Flavour { platform, cross, .. } = self.flavour;
        if cross.is_none() && platform.os != Os::Windows {
            return built.library_folders.clone();
        }
        let chosen = built.summary.compilers.values().map(|compiler| &compiler.path);
        let compilers = chosen.chain(cross.iter().flat_map(|cross| cross.c.iter().chain(&cross.cxx)));
        let variables = std::env::vars_os().chain(self.variables(cell, None, None));
        let redistributables =
            variables.filter(|(name, _)| name.eq_ignore_ascii_case("VCToolsRedistDir")).last();
        let redistributables = redistributables.map(|(_, folder)| PathBuf::from(folder));
        let own = toolchain::runtime_folders(
            platform,
            compilers.map(PathBuf::as_path),
            redistributables.as_deref(),
        );
        // Without Visual Studio, conda's Python is the one source of the C++ runtime that MSVC-built DLLs import.
        let python = (platform.os == Os::Windows).then(|| cell.interpreter.prefix.clone());
        own.into_iter().chain(built.library_folders.iter().cloned()).chain(python).collect()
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
        let inherited = cell.variables.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        let inherited: Vec<PathBuf> = inherited.iter().flat_map(std::env::split_paths).collect();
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
