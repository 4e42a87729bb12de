//! The sources backend's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::generator::Generator;
use super::pattern::{Language, Pattern};
use crate::backend::cmake;
use crate::backend::third_party::ThirdParty;

/// What one cell asks of the sources backend.
#[derive(Debug, Serialize)]
pub struct Options {
    pub cmake: cmake::Options,
    /// The targets that are switched on. One may yet turn out to have no source for this flavour.
    pub targets: Vec<Target>,
    pub generators: Vec<Generator>,
    pub third_parties: Vec<ThirdParty>,
}

/// Where a target goes in the wheel. No two libraries have one name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub is_module: bool,
    /// Empty at the top of the wheel.
    pub folder: String,
    pub name: String,
}

/// A library or a module to compile.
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

/// What a target links.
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
pub struct Resolved<'a> {
    pub target: &'a Target,
    pub files: BTreeMap<PathBuf, Language>,
}
