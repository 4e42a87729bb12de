//! `Built → Staged`: decides a cell's contents, and takes them out of the next build's way.

use std::path::Path;

use super::describe::Description;
use super::identity::Identity;
use super::libraries::Bundler;
use super::provenance;
use super::task::Task;
use super::traces::Shipped;
use super::{abi3, audit, sdk, symbols, traces};
use crate::backend::Built;
use crate::bundle;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::fingerprint::{Inputs, Reading, Revision, is_in_project, now};
use crate::project::Project;
use crate::stage::{self, StageInputs, Values};
use crate::system::files::{normalize, real};
use crate::toolchain::Tools;
use crate::uv::Uv;
use crate::wheel::{Draft, Packer};

/// A cell that has left the tree. The next build cannot touch its files.
pub struct Staged<'a> {
    pub draft: Draft<'a>,
    pub sdk: Option<sdk::Draft>,
    pub origin: Origin<'a>,
}

/// What a wheel was made of.
pub struct Origin<'a> {
    pub identity: Identity<'a>,
    pub modules: Vec<String>,
    pub libraries: bundle::Outcome,
    /// The contents of its archive of debug information.
    pub symbols: Option<Contents>,
    pub built: Built,
    /// The digest of the project that it was built from.
    pub sources: String,
    /// git's revision, if the wheel's build info names it.
    pub revision: Option<Revision>,
}

/// The services of staging.
pub struct StageStep<'a> {
    pub project: &'a Project,
    /// `None` if every cell's builder makes the wheel.
    pub description: Option<&'a Description>,
    pub tools: &'a Tools<'a>,
    pub uv: &'a Uv,
    pub packer: &'a Packer<'a>,
    /// `SOURCE_DATE_EPOCH`.
    pub epoch: Option<i64>,
}

impl<'a> StageStep<'a> {
    pub fn run(&self, task: &'a Task<'a>, mut built: Built, sources: String) -> Result<Staged<'a>> {
        let started = now();
        let cell = task.cell;
        let source = &self.project.source;
        let tree = &cell.flavour.tree;
        let layout = &cell.wheel.layout;
        let mut identity = Identity::of(task, built.wheel.take())?;
        let description = if cell.build.needs_metadata() { self.description } else { None };
        let (build_info, revision) =
            provenance::of(task, &identity.values, &built, source, self.epoch)?.unzip();
        let mut trees = Vec::new();
        if self.project.owns_build_root {
            trees.push(self.project.build_root.clone());
        }
        trees.push(tree.root.clone());
        let inputs = StageInputs {
            layout,
            source,
            trees: &trees,
            installed: &tree.installed(&cell.python()),
            linked: &built.linked,
            made_by_others: &tree.made_by_other_cells(&built.linked)?,
            package_names: description.map_or(&[], |description| &description.package_names),
            interpreter: &cell.interpreter,
            values: &Values { build_info, ..identity.values.clone() },
        };
        let mut staged = stage::gather(&inputs)?;
        if let Some(description) = description {
            stage::add_declared(&mut staged, &description.declared_files, layout)?;
        }
        abi3::name_modules(task, &identity.tag, &built.linked, &mut staged)?;
        if identity.tag.is_shared {
            stage::check_portable(&staged, &identity.tag.text)?;
        }
        if let Some(description) = description {
            description.check_shipped(&staged, layout)?;
        }

        let bundler =
            Bundler { task, identity: &identity, built: &built, source, tools: self.tools, uv: self.uv };
        let mut contents = staged.clone();
        let libraries = bundler.complete_wheel(&mut contents)?;
        let mut symbols = None;
        if cell.flavour.has_debug_symbols {
            symbols = Some(symbols::split(task, source, &mut contents, &libraries)?);
        }
        let licenses = bundler.licenses(&libraries)?;
        identity.metadata.add_licenses(&licenses)?;
        let bundler =
            Bundler { task, identity: &identity, built: &built, source, tools: self.tools, uv: self.uv };
        audit::check(task, &identity, source, &contents, &built.commands)?;
        if cell.is_editable {
            let is_source = |file: &Path| !file.starts_with(&self.project.build_root);
            stage::make_editable(&mut contents, &staged, &identity.metadata.stem()?, is_source)?;
        }
        let mut sdk = sdk::stage(&bundler, &inputs, &staged, &contents)?;
        if tree.is_side() {
            let shipped = Shipped { staged: &staged, bundled: &libraries.bundled, has_sdk: sdk.is_some() };
            traces::check_none(&tree.root, &shipped, &built)?;
        }
        // A backend may not know of native code that the project's own commands have added.
        identity.purelib &= libraries.platform_tag.is_none();
        if identity.purelib && self.project.cibuildwheel.is_some() {
            return Err(Error::step("the build made a pure Python wheel, which cibuildwheel refuses").hint(
                "see in the log why no extension was built; for a pure project, leave out --cibuildwheel",
            ));
        }

        self.record_inputs(task, &staged, &libraries, sdk.as_ref(), &mut built.inputs, started);
        for file in licenses.values().filter(|file| !tree.holds(file)) {
            built.inputs.add_file(file, Reading::Small);
        }
        let draft = self.take_out_of_tree(task, &built, contents, &libraries, sdk.as_mut())?;
        let modules = stage::importable(&staged, cell.flavour.platform.os);
        Ok(Staged {
            draft,
            sdk,
            origin: Origin { identity, modules, libraries, symbols, built, sources, revision },
        })
    }

    /// Adds to `inputs` what staging has read since it `started`, and the scripts that the cell's commands name.
    fn record_inputs(
        &self,
        task: &Task,
        staged: &Contents,
        libraries: &bundle::Outcome,
        sdk: Option<&sdk::Draft>,
        inputs: &mut Inputs,
        started: i64,
    ) {
        let cell = task.cell;
        let source = &self.project.source;
        let tree = &cell.flavour.tree;
        // The project is compared as a whole, and the tree is made from it.
        let is_outside = |path: &Path| {
            !tree.holds(path) && !path.starts_with(task.scratch()) && !is_in_project(source, path)
        };

        let staged_files = staged.iter().filter_map(|(_, entry)| entry.path());
        let bundled = libraries.bundled.iter().chain(sdk.iter().flat_map(|sdk| &sdk.bundled));
        for file in staged_files.chain(bundled.map(|library| &*library.source)) {
            if !tree.holds(file) {
                inputs.add_file(file, Reading::Small);
            }
        }
        let mut folders = Vec::from_iter(cell.wheel.layout.folders());
        if sdk.is_some() {
            folders.extend(cell.sdk.folders());
        }
        for folder in folders {
            inputs.add_all_under(folder, is_outside);
        }
        let commands = cell.prepare.iter().chain(cell.tests.iter().flat_map(|test| &test.command));
        for word in commands.flatten() {
            let file = normalize(&source.join(word));
            if is_outside(&file) && file.is_file() {
                inputs.add_file(&file, Reading::Never);
            }
        }
        inputs.distrust_since(started, is_outside);
    }

    /// Drafts the wheel, and secures each of its files and the SDK archive's that the next build could overwrite.
    fn take_out_of_tree(
        &self,
        task: &Task,
        built: &Built,
        contents: Contents,
        libraries: &bundle::Outcome,
        sdk: Option<&mut sdk::Draft>,
    ) -> Result<Draft<'a>> {
        let mut draft = self.packer.draft(contents);
        for library in &libraries.bundled {
            let purl = bundle::package_of(&library.source).and_then(|package| package.purl);
            draft.list_release(&library.names[0], &library.path, bundle::version_of(&library.source), purl);
        }
        let tree = &task.cell.flavour.tree;
        let scratch = tree.scratch(&task.cell.python());
        let mut busy_folders = vec![self.project.source.clone()];
        // A library is found by its real path.
        busy_folders.extend(built.cargo_folders.iter().filter_map(|folder| real(folder).ok()));
        busy_folders.extend(built.cargo_folders.iter().cloned());
        let at_risk = |path: &Path| {
            let is_busy = tree.holds(path) || busy_folders.iter().any(|folder| path.starts_with(folder));
            is_busy && !path.starts_with(&scratch) && !path.starts_with(task.scratch())
        };
        draft.secure(at_risk)?;
        if let Some(sdk) = sdk {
            sdk.secure(at_risk)?;
        }
        Ok(draft)
    }
}
