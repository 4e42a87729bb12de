//! The sources backend: writes a CMake project from the recipe's targets, and hands it to the CMake backend.

mod generator;
mod git;
mod lists;
mod pattern;
mod third_party;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use generator::Generator;
pub use pattern::{Language, Pattern, check_usable, resolve};
use serde::Serialize;
pub use third_party::{Source, ThirdParty};

use super::{Built, Job, cmake};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::Inputs;
use crate::system::files::write_if_changed;
use crate::system::jobs::Permits;
use crate::toolchain::gpu::Toolkit;

#[derive(Debug, Serialize)]
pub struct Options {
    pub cmake: cmake::Options,
    /// Those that are switched on. One may yet turn out to have no source for this flavour.
    pub targets: Vec<Target>,
    pub generators: Vec<Generator>,
    pub third_parties: Vec<ThirdParty>,
    pub toolkit: Option<Toolkit>,
}

/// Where a target goes in the wheel. No two libraries have one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub is_module: bool,
    /// Empty at the top of the wheel.
    pub folder: String,
    pub name: String,
}

#[derive(Debug, Serialize)]
pub struct Target {
    pub place: Place,
    pub sources: Vec<Pattern>,
    pub include: Vec<PathBuf>,
    pub macros: BTreeMap<String, String>,
    pub links: Vec<Link>,
    pub flags: BTreeMap<Language, Vec<String>>,
    pub cxx_standard: Option<u32>,
    pub fast_math: bool,
    pub third_parties: Vec<String>,
}

#[derive(Debug, Serialize)]
pub enum Link {
    /// Another library of the recipe, which may be left out.
    Sibling(Place),
    /// A CMake target of the flavour's toolkit.
    Toolkit(String),
    /// A library by name, a third party's CMake target, or a flag that needs no quotes.
    Name(String),
    File(PathBuf),
    Flag(String),
}

/// A target with its files, of which there is at least one.
struct Resolved<'a> {
    target: &'a Target,
    files: BTreeMap<PathBuf, Language>,
}

pub fn build(options: &Options, job: &Job, permits: &mut Permits) -> Result<Built> {
    let mut inputs = Inputs::default();
    let generated = match options.generators.as_slice() {
        [] => String::new(),
        generators => job.step(Step::Configure, || generator::run(generators, job, &mut inputs))?,
    };
    let targets = resolve_targets(options, job, &mut inputs)?;
    let mut installed = Vec::new();
    for party in &options.third_parties {
        if targets.iter().any(|it| it.target.third_parties.contains(&party.name)) {
            installed.push((party, party.obtain(job, permits, &mut inputs)?));
        }
    }
    let text = lists::render(options, &targets, &installed, job);
    write_if_changed(&options.cmake.lists.join("CMakeLists.txt"), &text)?;

    // What these are between two runs may follow from a change outside the project, which the guard must not
    // blame on the interpreter.
    let sources = format!("{} {generated} {}", job.sources, crate::system::stamp::digest(&text));
    let mut built = cmake::build(&options.cmake, &Job { sources: &sources, ..*job }, permits)?;
    built.inputs.merge(inputs);
    built.library_folders.extend(installed.iter().flat_map(|(_, it)| it.library_folders()));
    Ok(built)
}

fn resolve_targets<'a>(options: &'a Options, job: &Job, inputs: &mut Inputs) -> Result<Vec<Resolved<'a>>> {
    let vendor = options.toolkit.as_ref().map(|toolkit| toolkit.vendor);
    let mut targets = Vec::new();
    for target in &options.targets {
        let files = resolve(&target.sources, vendor, |folder| {
            if !folder.starts_with(job.source) && !folder.starts_with(&job.tree.root) {
                inputs.add_listing(folder);
            }
        })?;
        targets.extend((!files.is_empty()).then_some(Resolved { target, files }));
    }
    Ok(targets)
}
