//! The libraries that a cell takes from outside its project, whichever backend builds it.

use std::path::PathBuf;

use serde::Serialize;

use super::built::Built;
use super::cell::{CellBuild, CommandEnv};
use super::cmake::{Defines, Origin};
use super::interface::{Backend, BuildPlan};
use super::request::{Flavour, Request};
use super::requirements::specifiers;
use super::sources::{Sources, optional_targets};
use super::third_party::{self, ThirdParty};
use crate::error::{Error, Result};
use crate::fingerprint::{Inputs, Reading, key};
use crate::outside::{Packages, Prefix, Runtimes};
use crate::system::files::slashed;
use crate::system::jobs::Permits;
use crate::system::process::Process;
use crate::system::stamp::file_digest;
use crate::system::variables::Variables;

/// The N of the glibc 2.N that packages must suit when no `--manylinux` names one.
const USUAL_GLIBC: u32 = 28;

/// Holds a digest of the libraries that a build can see. A third party's variables decide whether it is reused, so it is
/// built again when those before it change.
const DIGEST: &str = "WHLFACTORY_LIBRARIES_DIGEST";

/// What `--with`, `build.libraries` and `build.third-party` ask for.
#[derive(Default, Serialize)]
pub struct Outside {
    pub packages: Option<Packages>,
    /// In order. `backend: sources` has none here, since it builds only those that its targets name.
    third_parties: Vec<ThirdParty>,
}

/// The same, installed.
pub struct Obtained {
    /// The cell's variables, with those that lead to the third parties.
    pub variables: Variables,
    /// In the order in which they are searched.
    pub prefixes: Vec<Prefix>,
    third_parties: Vec<(String, Prefix)>,
    inputs: Inputs,
}

impl Outside {
    /// Adds to `build` the variables and the tools that they need.
    pub fn plan(backend: &dyn Backend, request: &Request, build: &mut BuildPlan) -> Result<Self> {
        let packages = packages(request)?;
        if let Some(packages) = &packages {
            packages.prefix().expose(&request.flavour.platform, &mut build.variables);
        }
        let written = request.flavour.layer.build.or_default().third_party;
        let mut third_parties = Vec::new();
        if backend.name() != Sources.name() {
            for (name, entry) in written.entries() {
                third_parties.push(third_party::plan(request, name, entry, compiler_defines(request)?)?);
            }
        }
        if !third_parties.is_empty() {
            build.requirements.cmake.extend(specifiers(">=3.18", "cmake.version")?);
            build.requirements.ninja.extend(specifiers(">=1.10", "ninja.version")?);
            if build.builder.is_none() {
                let warning = Error::input("`build.third-party` has no effect, since nothing compiles");
                build.warnings.push(warning.hint("remove it"));
            }
        }
        Ok(Self { packages, third_parties })
    }

    /// Builds the third parties that the cache lacks. Each sees the packages, and the third parties before it.
    pub fn obtain(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Obtained> {
        let mut obtained = Obtained {
            variables: cell.env.variables.clone(),
            prefixes: Vec::new(),
            third_parties: Vec::new(),
            inputs: Inputs::default(),
        };
        if let Some(packages) = &self.packages {
            obtained.inputs.add_file(&packages.record(), Reading::Always);
            obtained.add(packages.prefix(), &file_digest(&packages.record())?);
        }
        for party in &self.third_parties {
            let env = CommandEnv { variables: &obtained.variables, ..cell.env };
            let installed = party.obtain(&CellBuild { env, ..*cell }, permits, &mut obtained.inputs)?;
            installed.prefix.expose(&cell.flavour.platform, &mut obtained.variables);
            obtained.third_parties.push((party.name.clone(), installed.prefix.clone()));
            obtained.add(installed.prefix, &file_digest(&installed.record)?);
        }
        Ok(obtained)
    }
}

impl Obtained {
    /// It changes whenever one of the libraries may have. It is empty if there are none.
    pub fn digest(&self) -> String {
        self.variables.text(DIGEST).unwrap_or_default()
    }

    /// Tells bundling and `--resume` of them.
    pub fn add_to(self, built: &mut Built) {
        built.library_folders.extend(self.prefixes.iter().flat_map(Prefix::library_folders));
        built.third_parties.extend(self.third_parties);
        built.inputs.merge(self.inputs);
    }

    fn add(&mut self, prefix: Prefix, contents: &str) {
        let digest = key(&(self.digest(), &prefix.root, contents));
        self.variables.extend([(DIGEST, digest)]);
        self.prefixes.insert(0, prefix);
    }
}

/// Those of `build.libraries`, and the names of `--with` that are no optional targets.
fn packages(request: &Request) -> Result<Option<Packages>> {
    let Request { flags, flavour, variables, cache_dir, .. } = request;
    // One prefix serves every interpreter, so their placeholders have no value here.
    let placeholders = flavour.placeholders.clone().with_variables(variables);
    let mut specs = placeholders.fill_all(flavour.layer.build.or_default().libraries.items())?;
    specs.retain(|spec| !spec.is_empty());
    if !flags.with.is_empty() {
        let targets = optional_targets(request);
        specs.extend(flags.with.iter().filter(|name| !targets.contains(*name)).cloned());
    }
    if specs.is_empty() {
        return Ok(None);
    }
    Packages::new(specs, &flavour.platform, runtimes(flavour, variables), cache_dir, variables).map(Some)
}

fn runtimes(flavour: &Flavour, variables: &Variables) -> Runtimes {
    let toolchain = key(&flavour.manylinux);
    if let Some(fetched) = &flavour.manylinux {
        return Runtimes { glibc: fetched.glibc, gcc: Some(fetched.gcc_release()), toolchain };
    }
    // zig's compilers have another C++ library.
    if let Some(tag) = flavour.promised_tag() {
        let glibc = tag.strip_prefix("manylinux_2_").and_then(|level| level.parse().ok());
        return Runtimes { glibc: glibc.unwrap_or(USUAL_GLIBC), gcc: None, toolchain };
    }
    let compiler: Option<PathBuf> = match &flavour.cross {
        Some(cross) => cross.cxx.clone(),
        None => variables.programs("g++").into_iter().next(),
    };
    let version = compiler.and_then(|compiler| Process::new(compiler).arg("-dumpversion").output().ok());
    let gcc = version.and_then(|version| version.trim().split('.').next()?.parse().ok());
    Runtimes { glibc: USUAL_GLIBC, gcc, toolchain }
}

/// What has a third party's CMake choose the cell's compilers.
fn compiler_defines(request: &Request) -> Result<Defines> {
    let Request { flavour, placeholders, variables, .. } = request;
    let mut defines = Defines::new(flavour.gpu.is_some(), flavour.platform.os);
    if let Some(text) = flavour.layer.build.or_default().toolchain_file.get() {
        defines.set(
            "CMAKE_TOOLCHAIN_FILE:FILEPATH",
            &slashed(placeholders.path(text)?),
            Origin::Inherited,
        )?;
    } else if let Some(cross) = &flavour.cross
        && !variables.contains_key("CMAKE_TOOLCHAIN_FILE")
    {
        defines.offer_compilers(cross, &flavour.platform);
    }
    defines.offer_platform(&flavour.platform);
    Ok(defines)
}
