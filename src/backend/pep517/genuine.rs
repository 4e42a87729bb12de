//! Refuses a wheel that is not what this source compiles to. A backend may succeed and still give such a wheel.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::Deserialize;

use super::outcome::Observed;
use super::workspace::build_folders;
use crate::backend::{Built, CellBuild};
use crate::binary::{self, Library};
use crate::bundle::family::{Family, is_driver};
use crate::error::{Error, Result, first_few};
use crate::project::Copy;
use crate::project::recipe::Shortfall;
use crate::system::files::{load, name_of};
use crate::system::limits::TEXT_FILE;
use crate::system::walk::Walk;

/// What setuptools has made of the extensions that the project declares. `python/hooks.py` writes it.
#[derive(Default, Deserialize)]
struct Declared {
    built: Vec<String>,
    failed: Vec<String>,
}

/// A finished build, and the wheel that it has given.
pub struct Evidence<'a> {
    cell: &'a CellBuild<'a>,
    copy: &'a Copy,
    built: &'a Built,
    /// `None` where there is no launcher.
    observed: Option<&'a Observed>,
    /// `None` unless setuptools has built the wheel.
    declared: Option<Declared>,
    binaries: Vec<Binary>,
}

/// A library or a program in the wheel.
struct Binary {
    file: PathBuf,
    library: Library,
    /// The extension modules that it holds.
    modules: Vec<String>,
}

impl<'a> Evidence<'a> {
    /// Call once the wheel is unpacked.
    pub fn gather(
        cell: &'a CellBuild<'a>,
        copy: &'a Copy,
        built: &'a Built,
        observed: Option<&'a Observed>,
        answers: &Path,
    ) -> Self {
        let mut binaries = Vec::new();
        for file in files_in(&cell.installed().join("wheel")) {
            if let Ok(Some(library)) = Library::read(&file) {
                let modules = binary::modules(&file).unwrap_or_default();
                binaries.push(Binary { file, library, modules });
            }
        }
        let declared = load(&answers.join("extensions.json"));
        Self { cell, copy, built, observed, declared, binaries }
    }

    pub fn check(&self, accepted: &[Shortfall]) -> Result<()> {
        let faults = [
            (Shortfall::FailedExtension, self.failed_extension()),
            (Shortfall::PrebuiltModule, self.prebuilt_modules().or_else(|| self.left_out_modules())),
            (Shortfall::NoGpuCode, self.no_gpu_code()),
        ];
        for (shortfall, fault) in faults {
            if let Some(error) = fault
                && !accepted.contains(&shortfall)
            {
                let cure = error.hint.clone().unwrap_or_default();
                let key = format!("build: {{accept: [{}]}}", shortfall.name());
                return Err(
                    error.hint(format!("{cure}. To take the wheel as it is, write `{key}` in the recipe"))
                );
            }
        }
        Ok(())
    }

    /// For `--abi3`: a module that the launcher has not seen was not told of the limited API.
    pub fn check_all_linked_here(&self) -> Result<()> {
        let Some(observed) = self.observed else { return Ok(()) };
        let unseen = Vec::from_iter(self.modules().filter(|name| !observed.modules.contains(*name)));
        if unseen.is_empty() {
            return Ok(());
        }
        Err(Error::step("some modules were built out of whlfactory's sight, and so not for the stable ABI")
            .detail(first_few(unseen))
            .hint("if the build names a compiler by its path, name that in CC; or build without --abi3"))
    }

    /// A failed compile alone is no fault: builds try small programs to learn what the compiler can do.
    fn failed_extension(&self) -> Option<Error> {
        let mut lost = Vec::new();
        for name in self.declared.iter().flat_map(|declared| &declared.failed) {
            if !self.has_extension(name) {
                lost.push(name.clone());
            }
        }
        for source in self.observed.iter().flat_map(|observed| &observed.failed) {
            let original = self.copy.original(source);
            let is_all_lost = self.binaries.is_empty() && original != *source && original.exists();
            if is_all_lost || (self.declared.is_none() && self.defines_absent_module(source)) {
                lost.push(original.display().to_string());
            }
        }
        if lost.is_empty() {
            return None;
        }
        let error = Error::step("an extension failed to compile, and the backend made a wheel without it");
        Some(error.detail(first_few(lost)).hint("mend what the compiler reports"))
    }

    /// `name` is dotted.
    fn has_extension(&self, name: &str) -> bool {
        let last = name.rsplit(['.', '/']).next();
        self.binaries.iter().any(|binary| name_of(&binary.file).split('.').next() == last)
    }

    fn defines_absent_module(&self, source: &Path) -> bool {
        if !source.starts_with(&self.copy.top) {
            return false;
        }
        let text = TEXT_FILE.read_lossy(source).unwrap_or_default();
        let definition = regex!(r"(?:PyInit_|PyModExport_|(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\(\s*)(\w+)");
        definition.captures(&text).is_some_and(|found| !self.modules().any(|module| *module == found[1]))
    }

    fn modules(&self) -> impl Iterator<Item = &String> {
        self.binaries.iter().flat_map(|binary| &binary.modules)
    }

    /// One module of this build's is enough. The others may be vendored, as libraries are.
    fn prebuilt_modules(&self) -> Option<Error> {
        let can_tell = self.observed.is_some() || self.declared.is_some();
        if !can_tell || self.modules().next().is_none() {
            return None;
        }
        let was_linked =
            self.observed.is_some_and(|seen| self.modules().any(|name| seen.modules.contains(name)));
        let was_built =
            self.declared.iter().flat_map(|declared| &declared.built).any(|name| self.has_extension(name));
        if was_linked || was_built || self.has_traces_of_compiles() {
            return None;
        }
        let root = self.cell.installed().join("wheel");
        let files = self.binaries.iter().filter(|binary| !binary.modules.is_empty());
        let paths = files.filter_map(|binary| binary.file.strip_prefix(&root).ok());
        let error = Error::step("the wheel has native code that no compile of this build made");
        Some(error.detail(first_few(paths.map(Path::display))).hint(
            "if setup.py downloads a published wheel, set its *_FORCE_BUILD variable in `build.env`; \
            if it names a compiler by its path, name that in CC",
        ))
    }

    /// The launcher does not see every compiler. But most leave objects behind, and cargo leaves its folder `deps`.
    fn has_traces_of_compiles(&self) -> bool {
        let symbols = Vec::from_iter(self.modules().map(|name| regex::escape(name)));
        let Ok(symbol) = regex::bytes::Regex::new(&format!("Py(?:Init|ModExport)_(?:{})", symbols.join("|")))
        else {
            return false;
        };
        let is_trace = |file: &Path| {
            let original = self.copy.original(file);
            if original != file && original.exists() {
                // Only the project's own commands can have built a file that was there before.
                return self.cell.services.copying.is_prepared
                    && regex!(r"\.(?:so|pyd)$").is_match(&name_of(file));
            }
            regex!(r"\.(?:o|obj|a|lib|exp)$").is_match(&name_of(file))
                || file.with_file_name("").ends_with("deps")
        };
        let folders = [&self.copy.top, self.cell.env.temporary, &build_folders(self.cell)];
        let mut traces = folders.iter().flat_map(|folder| files_in(folder)).filter(|file| is_trace(file));
        traces.any(|file| std::fs::read(file).is_ok_and(|bytes| symbol.is_match(&bytes)))
    }

    /// The copy has no module that was built beforehand. If the backend only packs such modules, the wheel has none.
    fn left_out_modules(&self) -> Option<Error> {
        if !self.binaries.is_empty() {
            return None;
        }
        let root = self.cell.installed().join("wheel");
        let packages = BTreeSet::from_iter(files_in(&root).map(|file| name_of(&file.with_file_name(""))));
        let would_ship = |module: &&PathBuf| {
            packages.contains(&name_of(&module.with_file_name("")))
                && binary::modules(module).is_ok_and(|modules| !modules.is_empty())
        };
        let modules =
            Vec::from_iter(self.copy.stale_modules.iter().filter(would_ship).map(|module| module.display()));
        if modules.is_empty() {
            return None;
        }
        let error =
            Error::step("the project holds modules that were built beforehand, and this build made none");
        Some(error.detail(first_few(modules)).hint("build them in the recipe's `prepare`, or delete them"))
    }

    fn no_gpu_code(&self) -> Option<Error> {
        let flavour = self.cell.flavour;
        flavour.gpu.as_ref()?;
        let is_of_toolkit = |library: &String| {
            Family::of(library).is_some()
                || is_driver(library)
                || regex!(r"(?i)cuda|_hip|^(?:lib)?(?:amdhip|hip|hsa|roc|rccl|miopen)").is_match(library)
        };
        let uses_gpu = |binary: &Binary| {
            binary::has_gpu_code(&binary.file) || binary.library.needed.iter().any(is_of_toolkit)
        };
        let mut words = self.built.commands.iter().flat_map(|command| &command.words);
        if self.binaries.iter().any(uses_gpu) || words.any(|word| word.contains("cudart_static")) {
            return None;
        }
        let error = Error::step(format!(
            "the flavour {} has a `gpu`, but its build compiled no GPU code",
            flavour.name
        ));
        Some(
            error.hint(
                "many projects look for a device: set their switch, such as FORCE_CUDA: 1, in `build.env`",
            ),
        )
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    Walk::new(folder).sorted().files()
}
