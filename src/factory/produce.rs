//! The part of a cell's work that needs the tree: configure, guard, build and stage.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::identity::Identity;
use super::provenance::Revision;
use super::run::{Run, Task};
use super::sdk;
use crate::backend::{Built, Job};
use crate::bundle;
use crate::contents::Contents;
use crate::error::{Error, Result, first_few};
use crate::event::Step;
use crate::fingerprint::{Baseline, Changes, Reading, Reason, now};
use crate::python::{BuildEnvironment, Environment, Slot};
use crate::stage::{self, Values};
use crate::system::files::empty_folder;
use crate::system::jobs::Permits;
use crate::wheel::{Draft, Metadata};

/// A cell that has left the tree. The next build cannot touch its files.
pub struct Staged<'a> {
    pub draft: Draft<'a>,
    pub sdk: Option<sdk::Draft>,
    pub metadata: Metadata,
    pub origin: Origin,
}

/// What a wheel was made of.
pub struct Origin {
    pub modules: Vec<String>,
    pub runtime: bundle::Outcome,
    pub built: Built,
    /// The digest of the sources that it was built from.
    pub sources: String,
    /// If the wheel speaks of it.
    pub revision: Option<Revision>,
}

/// How some contents get the libraries that they need.
pub struct Bundling<'a> {
    pub settings: &'a bundle::Settings,
    pub distribution: &'a str,
    pub scratch: &'a Path,
}

/// What is known of a cell only when its turn comes.
struct Moment<'a> {
    values: &'a Values,
    sources: &'a str,
    changes: &'a Changes,
}

impl<'a> Run<'a> {
    pub fn produce(
        &'a self,
        task: &Task,
        prepared: &BuildEnvironment,
        permits: &mut Permits,
    ) -> Result<Staged<'a>> {
        let Task { workplace, cell, .. } = task;
        let (flavour, tree) = (workplace.flavour, &workplace.flavour.tree);
        let metadata = flavour.metadata(&self.description.metadata)?;
        let values = Values {
            name: self.description.metadata.name().to_owned(),
            version: metadata.version(),
            plain_version: self.description.metadata.version(),
            flavour: if flavour.is_named { flavour.name.clone() } else { String::new() },
            build_info: None,
        };
        let scratch = tree.scratch(&cell.interpreter.name());
        empty_folder(&scratch)?;
        stage::generate_before_build(&cell.layout.generate, &self.project.source, &tree.build(), &values)?;
        let (states, source) = (tree.states(), &self.project.source);
        let scan = || self.scanner.lock().expect("the scanner is whole").scan();
        let (baseline, changes) = Baseline::begin(&states, source, scan()?, &cell.environment)?;
        let sources = baseline.project.digest.clone();
        let moment = Moment { values: &values, sources: &sources, changes: &changes };
        let built = self.build(task, prepared, moment, &scratch.join("installed"), permits);
        let staged = built.and_then(|built| self.stage(task, built, values, metadata, sources));
        let edited = scan().and_then(|after| baseline.end(&states, source, &cell.interpreter.name(), after));
        let mut staged = staged?;
        let doubt = &mut staged.origin.built.inputs.doubt;
        *doubt = edited?.map(Reason::EditedDuringBuild).or(doubt.take());
        Ok(staged)
    }

    fn stage(
        &'a self,
        task: &Task,
        mut built: Built,
        mut values: Values,
        metadata: Metadata,
        sources: String,
    ) -> Result<Staged<'a>> {
        let Task { workplace, cell, .. } = task;
        let (tree, started) = (&workplace.flavour.tree, now());
        let scratch = tree.scratch(&cell.interpreter.name());
        self.journal.step(&cell.id, Step::Stage, || {
            let trees = [self.project.build_root.clone(), tree.root.clone()];
            let revision = self.add_build_info(task, &built, &mut values)?;
            let job = stage::StageInputs {
                layout: &cell.layout,
                source: &self.project.source,
                trees: &trees[usize::from(!self.project.owns_build_root)..],
                installed: &scratch.join("installed"),
                linked: &built.linked,
                made_by_others: &tree.made_by_other_cells(&built.linked)?,
                package_names: &self.description.package_names,
                interpreter: &cell.interpreter,
                values: &values,
            };
            let mut contents = stage::gather(&job)?;
            if cell.tag.is_shared {
                stage::check_portable(&contents, &cell.tag.text)?;
            }
            self.description.check_shipped(&contents, &cell.layout)?;
            let modules = stage::importable(&contents, self.platform.os);
            let staged = contents.clone();
            let runtime = self.add_libraries(task, &mut contents, metadata.name(), &built, &scratch)?;
            self.audit(task, &contents, &metadata, &built)?;
            let mut sdk = self.stage_sdk(task, &job, (&staged, &contents), &metadata, &built)?;
            let bundled = runtime.bundled.iter().chain(sdk.iter().flat_map(|sdk| &sdk.bundled));
            (staged.iter().filter_map(|(_, entry)| entry.path()))
                .chain(bundled.map(|library| &*library.source))
                .filter(|path| !path.starts_with(&tree.root))
                .for_each(|path| built.inputs.add_file(path, Reading::Small));
            let is_shared =
                |path: &Path| path.starts_with(&tree.root) || path.starts_with(&self.project.source);
            (cell.layout.folders().chain(sdk.iter().flat_map(|_| cell.sdk.folders())))
                .for_each(|folder| built.inputs.add_all_under(folder, |path| !is_shared(path)));

            let commands = cell.prepare.iter().chain(cell.trials.iter().flat_map(|trial| &trial.command));
            let named = commands
                .flatten()
                .map(|word| crate::system::files::normalize(&self.project.source.join(word)));
            named
                .filter(|it| !is_shared(it) && it.is_file())
                .for_each(|it| built.inputs.add_file(&it, Reading::Never));
            built.inputs.distrust_since(started, |path| !is_shared(path));

            let mut draft = self.packer.draft(contents);
            runtime.bundled.iter().for_each(|library| draft.list_bundled(&library.names[0], &library.path));
            let at_risk = |path: &Path| is_shared(path) && !path.starts_with(&scratch);
            draft.secure(at_risk)?;
            sdk.iter_mut().try_for_each(|sdk| sdk.secure(at_risk))?;
            Ok(Staged { draft, sdk, metadata, origin: Origin { modules, runtime, built, sources, revision } })
        })
    }

    fn build(
        &self,
        task: &Task,
        prepared: &BuildEnvironment,
        Moment { values, sources, changes }: Moment,
        installed: &Path,
        permits: &mut Permits,
    ) -> Result<Built> {
        let Task { workplace, cell, log, .. } = task;
        let Some(options) = &cell.backend else { return changes.mark_caught_up().map(|()| Built::default()) };
        let tree = &workplace.flavour.tree;
        let environment = Slot::new(&tree.slot()).switch_to(&cell.interpreter, prepared)?;
        let job = Job {
            cell: &cell.id,
            source: &self.project.source,
            tree,
            installed,
            intent: &cell.intent,
            sources,
            changes,
            inherited: &self.selection.variables,
            is_later: workplace.enter(),
            staged: &Vec::from_iter(cell.layout.folders().map(PathBuf::from)),
            name: &values.name,
            version: &values.version,
            platform: self.platform,
            cross: workplace.flavour.cross.as_ref(),
            interpreter: &cell.interpreter,
            environment: &environment,
            variables: &workplace.variables(cell, Some(&environment), self.build_tools),
            gpu: &workplace.gpu,
            tools: self.build_tools,
            policy: &cell.guard.policy()?,
            jobs: self.manner.jobs,
            offline: self.manner.offline,
            cache_dir: &self.selection.cache_dir,
            configured: &|compilers, may_write| {
                Identity::add_compilers(tree, compilers.values())?;
                let for_sdk =
                    self.manner.sdk_of(workplace.flavour, cell).map_or(&[][..], |_| &cell.sdk.rules);
                cell.layout.rules.iter().chain(for_sdk).try_for_each(|rule| rule.check_early(may_write))
            },
            log,
        };
        let mut built = options.build(&job, permits)?;
        self.journal.add_commands(&cell.id, std::mem::take(&mut built.commands));
        Ok(built)
    }

    pub fn make_self_contained(
        &self,
        task: &Task,
        contents: &mut Contents,
        built: &Built,
        Bundling { settings, distribution, scratch }: Bundling,
    ) -> Result<bundle::Outcome> {
        let Task { workplace, cell, log, .. } = task;
        let built_folders: BTreeSet<PathBuf> =
            built.linked.iter().filter_map(|file| file.parent().map(PathBuf::from)).collect();
        let patched = scratch.join("patched");
        empty_folder(&patched)?;
        let own_folders = [self.project.source.clone(), workplace.flavour.tree.root.clone()];
        bundle::make_self_contained(
            contents,
            &bundle::BundleInputs {
                settings,
                platform: self.platform,
                musl: cell.interpreter.musl,
                distribution,
                own_folders: &own_folders,
                built_folders: &Vec::from_iter(built_folders),
                compiler_folders: &workplace.compiler_folders(cell, built),
                python_library: cell.interpreter.dll_name(cell.tag.is_shared).as_deref(),
                python_minor: cell.tag.oldest_cpython(&cell.interpreter),
                scratch: &patched,
                delocate: &|| {
                    let (folder, wanted) = (scratch.join("delocate"), ["delocate".to_owned()]);
                    let environment = Environment::create(self.uv, &cell.interpreter, &folder, &wanted, log)?;
                    Ok(environment.process(&environment.python))
                },
                patchelf: &|| Ok(self.tools.patchelf()?.path),
                log,
            },
        )
    }

    fn add_libraries(
        &self,
        task: &Task,
        contents: &mut Contents,
        distribution: &str,
        built: &Built,
        scratch: &Path,
    ) -> Result<bundle::Outcome> {
        let cell = task.cell;
        let bundling = Bundling { settings: &cell.runtime, distribution, scratch };
        let outcome = self.make_self_contained(task, contents, built, bundling)?;
        let is_library = |file: &&PathBuf| {
            file.extension()
                .is_some_and(|suffix| ["so", "pyd", "dll", "dylib"].iter().any(|it| suffix == *it))
        };
        match &outcome.platform_tag {
            None if !cell.purelib && built.linked.iter().any(|file| is_library(&file)) => {
                return Err(Error::step("the wheel would hold none of the libraries that were built")
                    .detail(first_few(built.linked.iter().filter(is_library).map(|file| file.display())))
                    .hint("add a `stage` rule, or in CMake install() them"));
            }
            Some(_) if cell.purelib => {
                return Err(Error::step("a wheel for any platform would hold native code")
                    .hint("remove `wheel.platlib = false`"));
            }
            _ => {}
        }
        cell.copy_to.iter().try_for_each(|folder| bundle::copy_beside(&outcome, folder))?;
        Ok(outcome)
    }
}
