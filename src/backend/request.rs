//! What the plan asks of a backend.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::tag::Tag;
use crate::emulation::{Compilers, Emulation};
use crate::error::{Error, Result};
use crate::manylinux::Manylinux;
use crate::platform::{Os, Platform};
use crate::project::Project;
use crate::project::recipe::{Layer, Mode, Placeholders, Text};
use crate::python::{Environment, Interpreter};
use crate::system::files::name_of;
use crate::system::process::Log;
use crate::system::variables::Variables;
use crate::toolchain::Cross;
use crate::toolchain::gpu::{Arch, Toolkit, Vendor};
use crate::tree::Tree;
use crate::uv::Uv;

/// The flags that say how to compile.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flags {
    /// In both lists, each is `KEY=VALUE`.
    pub defines: Vec<String>,
    pub config_settings: Vec<String>,
    pub mode: Option<Mode>,
    pub launcher: Option<String>,
    pub abi3: Option<String>,
    pub debug_symbols: bool,
    /// Libraries from conda-forge, and the optional targets to switch on.
    pub with: Vec<String>,
    /// The optional targets to switch off.
    pub without: Vec<String>,
    pub vcvars: Option<PathBuf>,
    pub vcvars_ver: Option<String>,
}

/// One variant of the product on one platform, with all that its interpreters share.
#[derive(Clone, Serialize)]
pub struct Flavour {
    pub name: String,
    /// Its name with its platform's, which no other flavour of the run has.
    pub id: String,
    /// Whether the recipe has flavours at all.
    pub is_named: bool,
    pub tree: Tree,
    pub platform: Platform,
    pub cross: Option<Cross>,
    /// conda-forge's compilers for an old glibc.
    pub manylinux: Option<Manylinux>,
    /// For a Linux platform other than this machine's.
    pub emulation: Option<Emulation>,
    pub gpu: Option<Gpu>,
    /// Whether it compiles with debug information, which then goes into an archive beside each wheel.
    pub has_debug_symbols: bool,
    pub label: Option<String>,
    pub wheel_name: Option<String>,
    /// The name of the wheel that holds the libraries which its cells share.
    pub library_wheel: Option<String>,
    /// The recipe's settings for it.
    #[serde(skip)]
    pub layer: Layer,
    #[serde(skip)]
    pub placeholders: Placeholders,
}

/// A flavour's toolkit, and what to compile with it.
#[derive(Clone, Debug, Serialize)]
pub struct Gpu {
    pub toolkit: Toolkit,
    pub archs: Vec<Arch>,
    pub quick: bool,
    pub fast_math: bool,
    /// The defines of `--quick`, if it was given.
    pub quick_defines: Vec<(String, Text)>,
}

/// All that one cell's settings come from.
#[derive(Clone)]
pub struct Request<'a> {
    pub project: &'a Project,
    pub flags: &'a Flags,
    pub flavour: &'a Flavour,
    pub interpreter: &'a Interpreter,
    /// Whether the flavour is built for other interpreters too.
    pub has_siblings: bool,
    /// The environment, with the defaults of `build.env`.
    pub variables: Variables,
    pub placeholders: &'a Placeholders,
    pub cache_dir: &'a Path,
}

/// Python packages, each under the name of its folder.
pub fn by_folder_name(folders: impl IntoIterator<Item = PathBuf>) -> Result<BTreeMap<String, PathBuf>> {
    let mut packages = BTreeMap::new();
    for folder in folders {
        let name = name_of(&folder);
        if let Some(other) = packages.insert(name.clone(), folder.clone())
            && other != folder
        {
            let problem =
                format!("two sources for the package {name}: {} and {}", other.display(), folder.display());
            return Err(Error::input(problem)
                .hint("list one in `wheel.packages`, and add the other's files with a `stage` rule"));
        }
    }
    Ok(packages)
}

impl Flavour {
    /// The platform tag, without its architecture, that its compilers are for.
    pub fn promised_tag(&self) -> Option<String> {
        match self.emulation.as_ref().map(|emulation| &emulation.compilers) {
            Some(Compilers::Zig(zig)) => Some(zig.tag()),
            _ => self.manylinux.as_ref().map(Manylinux::tag),
        }
    }

    /// Makes every build tool take its compilers. Returns a warning if that overrides the user's choice.
    pub fn offer_compilers(&self, variables: &mut Variables) -> Option<Error> {
        match &self.emulation {
            Some(emulation) => emulation.apply(variables),
            None => self.manylinux.as_ref()?.apply(variables),
        }
    }

    /// Asks for debug information where the launcher cannot, and keeps the tools from stripping it.
    pub fn offer_debug_symbols(&self, variables: &mut Variables) {
        if !self.has_debug_symbols {
            return;
        }
        variables.extend([("CARGO_PROFILE_RELEASE_DEBUG", "true"), ("CARGO_PROFILE_RELEASE_STRIP", "false")]);
        variables.extend([("SKBUILD_INSTALL_STRIP", "false")]);
        let additions: &[(&str, &str)] = if self.platform.os == Os::Windows {
            // /DEBUG would switch off the other two.
            &[("CL", "/Z7"), ("_LINK_", "/DEBUG /OPT:REF /OPT:ICF")]
        } else {
            // pybind11 strips its modules with this program.
            &[("CMAKE_ARGS", "-DCMAKE_STRIP=true")]
        };
        for (name, addition) in additions {
            let words = Vec::from_iter(variables.text(name).into_iter().chain([addition.to_string()]));
            variables.extend([(name, words.join(" "))]);
        }
    }

    /// Makes a new, empty environment in place of `folder`. Only for Windows is its Python not the target's.
    pub fn environment(
        &self,
        uv: &Uv,
        interpreter: &Interpreter,
        folder: &Path,
        log: &Log,
    ) -> Result<Environment> {
        match &self.emulation {
            Some(emulation) => emulation.environment(interpreter, folder),
            None => Environment::create(uv, interpreter, folder, &[], log),
        }
    }

    pub fn vendor(&self) -> Option<Vendor> {
        self.gpu.as_ref().map(|gpu| gpu.toolkit.vendor)
    }
}

impl Request<'_> {
    /// An optional value of the recipe, with its placeholders filled in.
    pub fn fill(&self, text: Option<&Text>) -> Result<Option<String>> {
        text.map(|text| self.placeholders.fill(text)).transpose()
    }

    /// The wheel's tag. `usual` gives `wheel.py-api` where the recipe does not.
    pub fn tag(&self, purelib: bool, usual: impl FnOnce() -> Result<String>) -> Result<Tag> {
        let written = self.flavour.layer.wheel.or_default().py_api;
        let py_api = match written.get() {
            Some(text) => self.placeholders.fill(text)?,
            None => usual()?,
        };
        Tag::new(&py_api, purelib, self.interpreter)
            .map_err(|error| self.project.file.point_at(error, "py-api"))
    }

    pub fn mode(&self) -> Option<Mode> {
        self.flags.mode.or(self.flavour.layer.build.or_default().mode.get().copied())
    }

    /// The compiler launcher that the flag or the recipe names.
    pub fn launcher(&self) -> Result<Option<String>> {
        let written = self.fill(self.flavour.layer.build.or_default().launcher.get())?;
        let name = self.flags.launcher.clone().or(written);
        Ok(name.filter(|name| !matches!(name.as_str(), "" | "none")))
    }

    /// The path of that launcher, which must be on PATH.
    pub fn launcher_path(&self) -> Result<Option<PathBuf>> {
        let Some(name) = self.launcher()? else { return Ok(None) };
        let path = which::which(&name).map_err(|_| {
            Error::input(format!("the compiler launcher `{name}` is not on PATH"))
                .hint("install it, or pass --launcher none")
        })?;
        Ok(Some(path))
    }

    /// The recipe's `build.define`, and then the defines of `--quick`.
    pub fn recipe_defines(&self) -> Vec<(String, Text)> {
        let build = self.flavour.layer.build.or_default();
        let mut defines =
            Vec::from_iter(build.define.entries().map(|(key, text)| (key.to_owned(), text.clone())));
        if let Some(gpu) = &self.flavour.gpu {
            defines.extend(gpu.quick_defines.iter().cloned());
        }
        defines
    }

    /// Refuses `--without`, for a backend that has no optional targets.
    pub fn refuse_switches(&self) -> Result<()> {
        if self.flags.without.is_empty() {
            return Ok(());
        }
        Err(Error::input("--without switches off the optional targets of `backend: sources`")
            .hint("use -D for a CMake project's options, and flavours for a crate's features"))
    }
}
