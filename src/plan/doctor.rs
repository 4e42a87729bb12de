//! What this machine has, and what a recipe lacks on it.

use std::collections::BTreeSet;
use std::path::Path;

use regex::regex;

use super::cell::Cell;
use super::flavour::{find_gpu, selected};
use super::matrix::{Outline, Plan};
use super::selection::Selection;
use super::target::Target;
use crate::bundle::Known;
use crate::error::{Error, Result};
use crate::fingerprint::is_tool_folder;
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Finder, Interpreter};
use crate::system::files::name_of;
use crate::system::process::check_interrupt;
use crate::system::walk::Walk;
use crate::toolchain::compilers::{LANGUAGES, Working, glibc};
use crate::toolchain::gpu::{Toolkit, Vendor};
use crate::toolchain::msvc::{Msvc, Request};
use crate::toolchain::{Tool, Tools};

/// All that `doctor` prints.
pub struct Diagnosis {
    pub tools: Vec<(&'static str, Option<Tool>)>,
    /// By language.
    pub compilers: Vec<(&'static str, Result<Working>)>,
    pub glibc: Option<String>,
    pub interpreters: Vec<Interpreter>,
    pub toolkits: Vec<Toolkit>,
    pub msvc: Option<Msvc>,
    /// Each flavour's declared libraries that were found.
    pub libraries: Vec<(String, Known)>,
    /// `None` where there is no project.
    pub lacks: Option<Vec<Error>>,
    /// Those of the lacks that a build would fetch.
    pub fetched: Vec<Error>,
    /// What the project may need, and only a build would show.
    pub unchecked: BTreeSet<&'static str>,
}

pub fn diagnose(project: Option<&Project>, selection: &Selection) -> Result<Diagnosis> {
    let finder = match project {
        Some(project) => selection.finder(project)?,
        None => Finder::new(&[], &selection.cache_dir),
    };
    let places = [(Vendor::Cuda, selection.cuda_path.as_deref()), (Vendor::Hip, None)];
    let msvc = if cfg!(windows) { find_msvc(selection) } else { None };
    let mut with_msvc = selection.variables.clone();
    if let Some(msvc) = &msvc {
        with_msvc.extend(&msvc.variables);
    }
    let mut diagnosis = Diagnosis {
        tools: Tools::new(&selection.cache_dir, true, &()).installed(),
        compilers: LANGUAGES
            .iter()
            .map(|language| (language.name, language.try_compiler(&with_msvc)))
            .collect(),
        glibc: glibc(),
        interpreters: finder.all(),
        toolkits: places
            .into_iter()
            .filter_map(|(vendor, place)| Toolkit::find(vendor, place, &selection.variables).ok())
            .collect(),
        msvc,
        libraries: Vec::new(),
        lacks: None,
        fetched: Vec::new(),
        unchecked: BTreeSet::new(),
    };
    diagnosis.lacks = project.map(|project| diagnosis.examine(project, selection));
    check_interrupt()?;
    Ok(diagnosis)
}

fn find_msvc(selection: &Selection) -> Option<Msvc> {
    let flags = &selection.flags;
    let request = Request { vcvars: flags.vcvars.clone(), version: flags.vcvars_ver.clone(), folders: None };
    request.find(&selection.target().ok()?, &selection.variables).ok()?
}

impl Diagnosis {
    /// Plans each flavour alone, so that one's trouble does not hide another's.
    fn examine(&mut self, project: &Project, selection: &Selection) -> Vec<Error> {
        // An error comes again from the plan below.
        let named = selection.target().and_then(|target| selected(project, selection, Some(&target)));
        let named = named.unwrap_or_default();
        for (name, flavour) in &named {
            if let Ok(Some(toolkit)) = find_gpu(project, selection, name, flavour, &Platform::host())
                && !self.toolkits.contains(&toolkit)
            {
                self.toolkits.push(toolkit);
            }
        }
        let alone =
            named.into_iter().map(|(name, _)| Selection { flavours: vec![name], ..selection.clone() });
        let mut selections: Vec<Selection> = alone.collect();
        if selections.is_empty() {
            selections.push(selection.clone());
        }
        let mut lacks = Vec::from_iter(project.check_platforms().err());
        for selection in &selections {
            if check_interrupt().is_err() {
                break;
            }
            let found = match plan(project, selection) {
                Ok(plan) => self.survey(project, selection, &plan),
                Err(error) => vec![error],
            };
            for lack in found {
                if !lacks.contains(&lack) {
                    lacks.push(lack);
                }
            }
        }
        lacks
    }

    fn survey(&mut self, project: &Project, selection: &Selection, plan: &Plan) -> Vec<Error> {
        let mut lacks = Vec::new();
        for Target { platform, interpreters, .. } in &plan.outline.targets {
            let place =
                if platform.is_foreign() { format!(" for {}", platform.name()) } else { String::new() };
            lacks.extend(interpreters.missing.iter().map(|request| {
                Error::input(format!("Python {request} is not installed{place}"))
                    .hint("a build without --offline fetches it")
            }));
        }
        let toolchains = plan.outline.flavours().flat_map(|flavour| &flavour.manylinux);
        lacks.extend(toolchains.filter(|toolchain| !toolchain.is_fetched()).map(|toolchain| {
            Error::input(format!("the compilers for {} are not in the cache", toolchain.tag()))
                .hint("a build without --offline fetches them")
        }));
        self.fetched.extend(lacks.clone());
        self.unchecked.insert("the Python packages that the build and the tests require");
        if project.prepares() {
            self.unchecked.insert("the programs that the project's own commands run");
        }
        let mut first_cells = Vec::from_iter(&plan.cells);
        first_cells.dedup_by_key(|cell| &cell.flavour.id);
        for cell in first_cells {
            if cell.build.builder.is_some() {
                self.unchecked
                    .insert("the outside headers and libraries that the build looks for; see --with");
                if chooses_compilers(selection, cell) {
                    self.unchecked.insert("compilers other than this machine's own");
                } else {
                    lacks.extend(lacking_compilers(project, cell));
                }
            }
            let flavour = &cell.flavour;
            for known in cell.declared_libraries() {
                match known.files {
                    Ok(_) => self.libraries.push((flavour.name.clone(), known)),
                    Err(error) => lacks
                        .push(error.context(format!("the flavour {} lacks {}", flavour.name, known.name))),
                }
            }
        }
        lacks
    }
}

/// Whether a cell's compilers may be others than this machine's own.
fn chooses_compilers(selection: &Selection, cell: &Cell) -> bool {
    let flavour = &cell.flavour;
    let written = flavour.layer.build.or_default();
    let defines = written.define.entries().map(|(name, _)| name);
    let mut defines = defines.chain(selection.flags.defines.iter().map(String::as_str));
    flavour.cross.is_some()
        || flavour.manylinux.is_some()
        || written.toolchain_file.get().is_some()
        || cell.build.variables.contains_key("CMAKE_TOOLCHAIN_FILE")
        || defines.any(|name| regex!(r"^CMAKE_(\w+_COMPILER|TOOLCHAIN_FILE)\b").is_match(name))
}

/// An interpreter that no fetch can bring is an error.
fn plan(project: &Project, selection: &Selection) -> Result<Plan> {
    let mut outline = Outline::new(project, selection, &())?;
    outline.give_up_unfetchable(false)?;
    outline.into_plan(project, selection, &())
}

/// One error for each language of the project's files whose compiler does not work.
fn lacking_compilers(project: &Project, cell: &Cell) -> Vec<Error> {
    let is_not_built = |path: &Path| {
        is_tool_folder(path)
            || regex!(r"^(build|target|tests?|examples?|docs?|benchmarks?)$").is_match(&name_of(path))
    };
    let files = Walk::new(&project.source).skipping(is_not_built).paths();
    let suffixes =
        BTreeSet::from_iter(files.filter_map(|file| Some(file.extension()?.to_str()?.to_lowercase())));
    let used = LANGUAGES
        .iter()
        .filter(|language| language.extensions.iter().any(|suffix| suffixes.contains(*suffix)));
    used.filter_map(|language| language.try_compiler(&cell.build.variables).err()).collect()
}
