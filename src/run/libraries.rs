//! Has bundling add the libraries that a cell's binaries need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::identity::Identity;
use super::providers;
use super::task::Task;
use crate::backend::Built;
use crate::bundle::{self, BundleInputs};
use crate::contents::Contents;
use crate::error::{Error, Result, first_few};
use crate::manylinux;
use crate::plan::Cell;
use crate::python::Environment;
use crate::system::files::empty_folder;
use crate::toolchain::Tools;
use crate::uv::Uv;
use crate::wheel::LibraryRecord;

/// The services of bundling, for one built cell.
pub struct Bundler<'a> {
    pub task: &'a Task<'a>,
    pub identity: &'a Identity<'a>,
    pub built: &'a Built,
    pub source: &'a Path,
    pub tools: &'a Tools<'a>,
    pub uv: &'a Uv,
}

impl Bundler<'_> {
    pub fn complete_wheel(&self, contents: &mut Contents) -> Result<bundle::Outcome> {
        let Self { task, identity, built, .. } = self;
        let cell = task.cell;
        let settings =
            providers::add_to(&cell.libraries.settings, cell, &identity.metadata, built, contents)?;
        // Before Python 3.8 setuptools adds such a link itself, and the project has no say.
        let mut settings =
            bundle::LibrarySettings { unlinks_python: !cell.build.controls_links(), ..settings };
        if let Some(name) = &cell.flavour.library_wheel {
            let requirement = identity.library_requirement(name);
            let stem = identity.metadata.for_libraries(name)?.stem()?;
            let folder = LibraryRecord::folder_of(&stem).to_owned();
            let dist_info = stem + ".dist-info";
            settings.library_wheel = Some(bundle::LibraryWheel { requirement, dist_info, folder });
        }
        let outcome = self.complete(contents, &settings, identity.metadata.name(), &task.scratch())?;
        if let Some(toolchain) = &cell.flavour.manylinux {
            manylinux::check_symbols(toolchain, contents)?;
        }
        providers::tell(task, &outcome.provided);
        if !cell.build.chooses_contents() {
            check_native_code(cell, built, outcome.platform_tag.is_some())?;
        }
        for folder in &cell.libraries.copy_to {
            bundle::copy_beside(&outcome, folder)?;
        }
        Ok(outcome)
    }

    /// The licence files of the bundled libraries and of the third parties, by their names in the wheel.
    pub fn licenses(&self, outcome: &bundle::Outcome) -> Result<BTreeMap<String, PathBuf>> {
        let parties = Vec::from_iter(self.built.third_parties.iter().map(|(name, prefix)| bundle::Party {
            name,
            prefix: &prefix.root,
            licenses: prefix.licenses_of(name),
        }));
        let settings = &self.task.cell.libraries.settings;
        let licenses = bundle::Licenses::find(&outcome.bundled, &parties, &self.own_folders(), settings)?;
        licenses.tell_of_missing(self.task.log.observer);
        Ok(licenses.files)
    }

    /// The folders whose libraries are the project's own.
    fn own_folders(&self) -> [PathBuf; 3] {
        let tree = &self.task.cell.flavour.tree;
        [self.source.to_owned(), tree.root.clone(), tree.work.clone()]
    }

    pub fn complete(
        &self,
        contents: &mut Contents,
        settings: &bundle::LibrarySettings,
        distribution: &str,
        scratch: &Path,
    ) -> Result<bundle::Outcome> {
        let Task { cell: Cell { flavour, interpreter, .. }, log, .. } = self.task;
        let built_folders =
            BTreeSet::from_iter(self.built.linked.iter().filter_map(|file| file.parent().map(PathBuf::from)));
        let patched = scratch.join("patched");
        empty_folder(&patched)?;
        let python_library = interpreter.dll_name(self.identity.tag.is_shared);
        let inputs = BundleInputs {
            settings,
            platform: &flavour.platform,
            musl: interpreter.musl,
            distribution,
            own_folders: &self.own_folders(),
            built_folders: &Vec::from_iter(built_folders),
            compiler_folders: &self.built.library_folders,
            python_library: python_library.as_deref(),
            python_minor: self.identity.tag.oldest_cpython(interpreter),
            scratch: &patched,
            delocate: &|| {
                let folder = scratch.join("delocate");
                let wanted = ["delocate".to_owned()];
                let environment = Environment::create(self.uv, interpreter, &folder, &wanted, log)?;
                Ok(environment.process(&environment.python))
            },
            patchelf: &|| Ok(self.tools.patchelf()?.path),
            log,
        };
        bundle::make_self_contained(contents, &inputs)
    }
}

/// Refuses a wheel for one platform that has lost its native code, and a wheel for any platform that has some.
fn check_native_code(cell: &Cell, built: &Built, has_native_code: bool) -> Result<()> {
    if has_native_code && cell.wheel.purelib {
        return Err(Error::step("a wheel for any platform would hold native code")
            .hint("remove `wheel.platlib = false`"));
    }
    let is_library = |file: &&PathBuf| {
        file.extension()
            .is_some_and(|suffix| ["so", "pyd", "dll", "dylib"].iter().any(|known| suffix == *known))
    };
    let libraries = Vec::from_iter(built.linked.iter().filter(is_library));
    if !has_native_code && !cell.wheel.purelib && !libraries.is_empty() {
        return Err(Error::step("the wheel would hold none of the libraries that were built")
            .detail(first_few(libraries.iter().map(|file| file.display())))
            .hint("add a `stage` rule, or in CMake install() them"));
    }
    Ok(())
}

/// The files of `runtime.bundle`. One that is missing is an error now, unless the build is to make it.
pub fn declared(cell: &Cell) -> Result<Vec<PathBuf>> {
    let tree = &cell.flavour.tree.root;
    let searches_tree = cell.libraries.settings.search.iter().any(|folder| folder.starts_with(tree));
    let mut libraries = Vec::new();
    for known in bundle::survey(&cell.libraries.settings, &cell.flavour.platform) {
        let is_file =
            [".so", ".dll", ".dylib"].iter().any(|suffix| known.name.to_lowercase().contains(suffix));
        let is_bare_name = !known.name.contains(std::path::is_separator);
        let is_in_tree = Path::new(&known.name).starts_with(tree);
        let may_be_built = searches_tree || is_file && (is_bare_name || is_in_tree);
        let files = if may_be_built { known.files.unwrap_or_default() } else { known.files? };
        libraries.extend(files.into_iter().map(|(file, _)| file).filter(|file| !file.starts_with(tree)));
    }
    Ok(libraries)
}
