//! `Built → Staged`: decides a cell's contents, and takes them out of the next build's way.

use std::path::Path;

use super::describe::Description;
use super::identity::Identity;
use super::libraries::Bundler;
use super::provenance;
use super::task::Task;
use super::{audit, sdk, traces};
use crate::backend::Built;
use crate::bundle;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::fingerprint::{Reading, Revision, is_in_project, now};
use crate::project::Project;
use crate::stage::{self, StageInputs, Values};
use crate::system::files::normalize;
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
    pub built: Built,
    /// The digest of the project that it was built from.
    pub sources: String,
    /// If the wheel speaks of it.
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
        let (cell, source, started) = (task.cell, &self.project.source, now());
        let (tree, layout) = (&cell.flavour.tree, &cell.wheel.layout);
        let mut identity = Identity::of(task, built.wheel.take())?;
        let description = self.description.filter(|_| !cell.build.makes_wheel);
        let (build_info, revision) =
            provenance::of(task, &identity.values, &built, source, self.epoch)?.unzip();
        let trees = [self.project.build_root.clone(), tree.root.clone()];
        let inputs = StageInputs {
            layout,
            source,
            trees: &trees[usize::from(!self.project.owns_build_root)..],
            installed: &tree.installed(&cell.python()),
            linked: &built.linked,
            made_by_others: &tree.made_by_other_cells(&built.linked)?,
            package_names: description.map_or(&[], |it| &it.package_names),
            interpreter: &cell.interpreter,
            values: &Values { build_info, ..identity.values.clone() },
        };
        let mut staged = stage::gather(&inputs)?;
        if let Some(description) = description {
            stage::add_declared(&mut staged, &description.declared_files, layout)?;
        }
        if tree.is_side() {
            traces::check_none(&tree.root, &staged, &built.linked)?;
        }
        if identity.tag.is_shared {
            stage::check_portable(&staged, &identity.tag.text)?;
        }
        description.map_or(Ok(()), |it| it.check_shipped(&staged, layout))?;

        let bundler =
            Bundler { task, identity: &identity, built: &built, source, tools: self.tools, uv: self.uv };
        let mut contents = staged.clone();
        let libraries = bundler.complete_wheel(&mut contents)?;
        audit::check(task, &identity, source, &contents, &built.commands)?;
        if cell.is_editable {
            let is_source = |file: &Path| !file.starts_with(&self.project.build_root);
            stage::make_editable(&mut contents, &staged, &identity.metadata.stem()?, is_source)?;
        }
        let mut sdk = sdk::stage(&bundler, &inputs, &staged, &contents)?;
        // A backend may not know of native code that the project's own commands have added.
        identity.purelib &= libraries.platform_tag.is_none();
        if identity.purelib && self.project.cibuildwheel.is_some() {
            return Err(Error::step("the build made a pure Python wheel, which cibuildwheel refuses").hint(
                "see in the log why no extension was built; for a pure project, leave out --cibuildwheel",
            ));
        }

        // The project is compared as a whole, and the tree is made from it.
        let is_shared =
            |path: &Path| tree.holds(path) || path.starts_with(task.scratch()) || is_in_project(source, path);
        let bundled = libraries.bundled.iter().chain(sdk.iter().flat_map(|sdk| &sdk.bundled));
        let taken = files(&staged).chain(bundled.map(|library| &*library.source));
        taken.filter(|path| !tree.holds(path)).for_each(|path| built.inputs.add_file(path, Reading::Small));
        for folder in layout.folders().chain(sdk.iter().flat_map(|_| cell.sdk.folders())) {
            built.inputs.add_all_under(folder, |path| !is_shared(path));
        }
        let words = cell.prepare.iter().chain(cell.tests.iter().flat_map(|test| &test.command)).flatten();
        let named =
            words.map(|word| normalize(&source.join(word))).filter(|it| !is_shared(it) && it.is_file());
        named.for_each(|file| built.inputs.add_file(&file, Reading::Never));
        built.inputs.distrust_since(started, |path| !is_shared(path));

        let mut draft = self.packer.draft(contents);
        libraries.bundled.iter().for_each(|library| {
            draft.list_release(&library.names[0], &library.path, bundle::version_of(&library.source))
        });
        let scratch = tree.scratch(&cell.python());
        let at_risk = |path: &Path| {
            (tree.holds(path) || path.starts_with(source))
                && !path.starts_with(&scratch)
                && !path.starts_with(task.scratch())
        };
        draft.secure(at_risk)?;
        sdk.iter_mut().try_for_each(|sdk| sdk.secure(at_risk))?;
        let modules = stage::importable(&staged, cell.flavour.platform.os);
        Ok(Staged { draft, sdk, origin: Origin { identity, modules, libraries, built, sources, revision } })
    }
}

fn files(contents: &Contents) -> impl Iterator<Item = &Path> {
    contents.iter().filter_map(|(_, entry)| entry.path())
}
