//! What this machine has, and what a recipe lacks on it.

use std::collections::BTreeSet;
use std::path::Path;

use regex::regex;
use walkdir::WalkDir;

use super::cell::Cell;
use super::flavour::{find_gpu, selected};
use super::matrix::{Outline, Plan};
use super::selection::Selection;
use crate::bundle::Known;
use crate::error::{Error, Result};
use crate::fingerprint::is_tool_folder;
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Finder, Interpreter};
use crate::system::files::name_of;
use crate::system::process::check_interrupt;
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
}

pub fn diagnose(project: Option<&Project>, selection: &Selection) -> Result<Diagnosis> {
    let finder = project
        .map_or_else(|| Ok(Finder::new(&[], &selection.cache_dir)), |project| selection.finder(project))?;
    let places = [(Vendor::Cuda, selection.cuda_path.as_deref()), (Vendor::Hip, None)];
    let msvc = || {
        let request = Request {
            vcvars: selection.flags.vcvars.clone(),
            version: selection.flags.vcvars_ver.clone(),
            folders: None,
        };
        request.find(&selection.target().ok()?, &selection.variables).ok()?
    };
    let msvc = cfg!(windows).then(msvc).flatten();
    let mut with_msvc = selection.variables.clone();
    with_msvc.extend(msvc.iter().flat_map(|it| &it.variables));
    let mut diagnosis = Diagnosis {
        tools: Tools::new(&selection.cache_dir, true, &()).installed(),
        compilers: LANGUAGES.iter().map(|it| (it.name, it.try_compiler(&with_msvc))).collect(),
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
    };
    diagnosis.lacks = project.map(|project| diagnosis.examine(project, selection));
    check_interrupt()?;
    Ok(diagnosis)
}

impl Diagnosis {
    /// Plans each flavour alone, so that one's trouble does not hide another's.
    fn examine(&mut self, project: &Project, selection: &Selection) -> Vec<Error> {
        // An error comes again from the plan below.
        let named = selection.target().and_then(|target| selected(project, selection, Some(&target)));
        let named = named.unwrap_or_default();
        for (name, flavour) in &named {
            let toolkit = find_gpu(project, selection, name, flavour, &Platform::host()).ok().flatten();
            self.toolkits.extend(toolkit.filter(|toolkit| !self.toolkits.contains(toolkit)));
        }
        let alone =
            named.into_iter().map(|(name, _)| Selection { flavours: vec![name], ..selection.clone() });
        let mut selections: Vec<Selection> = alone.collect();
        if selections.is_empty() {
            selections.push(selection.clone());
        }
        let mut lacks = Vec::from_iter(project.check_platforms().err());
        for selection in selections.iter().take_while(|_| check_interrupt().is_ok()) {
            let found = Outline::new(project, selection, &())
                .and_then(|outline| outline.into_plan(project, selection, &()))
                .map_or_else(|error| vec![error], |plan| self.survey(project, selection, &plan));
            for lack in found {
                if !lacks.contains(&lack) {
                    lacks.push(lack);
                }
            }
        }
        lacks
    }

    fn survey(&mut self, project: &Project, selection: &Selection, plan: &Plan) -> Vec<Error> {
        let missing = |request| {
            Error::input(format!("Python {request} is not installed"))
                .hint("a build without --offline fetches it")
        };
        let mut lacks: Vec<Error> = plan.outline.interpreters.missing.iter().map(missing).collect();
        let toolchains = plan.outline.flavours.iter().flat_map(|flavour| &flavour.manylinux);
        lacks.extend(toolchains.filter(|toolchain| !toolchain.is_fetched()).map(|toolchain| {
            Error::input(format!("the compilers for {} are not in the cache", toolchain.tag()))
                .hint("a build without --offline fetches them")
        }));
        self.fetched.extend(lacks.clone());
        for cell in plan.cells.iter().take(1) {
            lacks.extend(lacking_compilers(project, selection, cell));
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

/// One error for each language of the project's files whose compiler is this machine's own, and does not work.
fn lacking_compilers(project: &Project, selection: &Selection, cell: &Cell) -> Vec<Error> {
    let (flavour, written) = (&cell.flavour, cell.flavour.layer.build.or_default());
    let defines = written.define.entries().map(|(name, _)| name);
    let mut defines = defines.chain(selection.flags.defines.iter().map(String::as_str));
    let is_chosen_elsewhere = flavour.cross.is_some()
        || flavour.manylinux.is_some()
        || written.toolchain_file.get().is_some()
        || cell.build.variables.contains_key("CMAKE_TOOLCHAIN_FILE")
        || defines.any(|name| regex!(r"^CMAKE_(\w+_COMPILER|TOOLCHAIN_FILE)\b").is_match(name));
    if is_chosen_elsewhere || cell.build.builder.is_none() {
        return Vec::new();
    }
    let is_built = |path: &Path| {
        !is_tool_folder(path)
            && !regex!(r"^(build|target|tests?|examples?|docs?|benchmarks?)$").is_match(&name_of(path))
    };
    let files =
        WalkDir::new(&project.source).into_iter().filter_entry(|it| it.depth() == 0 || is_built(it.path()));
    let extensions =
        files.flatten().filter_map(|file| Some(file.path().extension()?.to_str()?.to_lowercase()));
    let extensions = BTreeSet::from_iter(extensions);
    let used =
        LANGUAGES.iter().filter(|language| language.extensions.iter().any(|it| extensions.contains(*it)));
    used.filter_map(|language| language.try_compiler(&cell.build.variables).err()).collect()
}
