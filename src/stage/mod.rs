//! Decides a cell's contents.

mod build_info;
mod modules;
mod packages;
mod rules;
pub mod sdk;
mod settings;
mod templates;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use build_info::BuildInfo;
pub use modules::{check_portable, importable};
use packages::{Filter, Patterns};
use regex::bytes::Regex;
pub use rules::{Rule, Take};
use serde::Serialize;
pub use settings::{FileFilter, Generate, Location};
pub use templates::{Values, generate_before_build};

use crate::bundle;
#[doc(hidden)]
pub use crate::bundle as runtime;
use crate::contents::{Contents, DATA, DIST_INFO, Entry};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::python::Interpreter;
use crate::system::limits::LARGE_FILE;

/// What the project and its recipe say of the wheel's files.
#[derive(Clone, Debug, Serialize)]
pub struct Layout {
    /// From a place in the wheel to a folder or file. `None`: look for a package named like the project.
    pub packages: Option<BTreeMap<String, PathBuf>>,
    pub sdist: FileFilter,
    pub exclude: Vec<String>,
    pub generate: Vec<Generate>,
    pub rules: Vec<Rule>,
}

#[doc(hidden)]
pub use StageInputs as Job;

/// All that one cell's contents are chosen from.
pub struct StageInputs<'a> {
    pub layout: &'a Layout,
    pub source: &'a Path,
    /// The folders that hold build trees, which no package takes in.
    pub trees: &'a [PathBuf],
    /// What the backend installed: `platlib`, `data`, `headers`, `scripts` and `metadata`.
    pub installed: &'a Path,
    /// The libraries and modules that this cell's build makes.
    pub linked: &'a [PathBuf],
    /// What other cells have built into the source folder.
    pub made_by_others: &'a [PathBuf],
    /// The names to look for when the layout lists no packages.
    pub package_names: &'a [String],
    pub interpreter: &'a Interpreter,
    pub values: &'a Values,
}

impl Layout {
    /// Where its packages and rules look for files.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.packages
            .iter()
            .flat_map(BTreeMap::values)
            .map(PathBuf::as_path)
            .chain(self.rules.iter().filter_map(Rule::start))
    }

    pub fn check(&self) -> Result<()> {
        [&self.exclude, &self.sdist.include, &self.sdist.exclude]
            .into_iter()
            .try_for_each(|lines| Patterns::new(lines).map(drop))
    }
}

pub fn gather(inputs: &StageInputs) -> Result<Contents> {
    let mut staging = Staging {
        inputs,
        exclude: Patterns::new(&inputs.layout.exclude)?,
        contents: Contents::default(),
        strangers: Vec::new(),
    };
    staging.add_installed()?;
    for generate in inputs.layout.generate.iter().filter(|generate| generate.location == Location::Install) {
        let text = templates::generated(generate, inputs.source, inputs.values)?;
        staging.offer(&generate.path, Entry::bytes(text, "tool.scikit-build.generate"))?;
    }
    staging.add_packages()?;
    inputs.layout.rules.iter().try_for_each(|rule| rule.apply(&mut staging))?;
    let mut contents = staging.contents;
    modules::check_replaced(&contents, &staging.strangers, inputs.interpreter.os)?;
    if contents.is_empty() {
        return Err(Error::step("the wheel would be empty")
            .hint("name the files in `wheel.packages` or `stage`, or in CMake install() the targets"));
    }
    neutralise_shebangs(&mut contents)?;
    Ok(contents)
}

struct Staging<'a> {
    inputs: &'a StageInputs<'a>,
    exclude: Patterns,
    contents: Contents,
    /// The places of the built modules that were left out as another cell's.
    strangers: Vec<String>,
}

impl Staging<'_> {
    fn add_installed(&mut self) -> Result<()> {
        for folder in ["platlib", "data", "headers", "scripts", "metadata"] {
            let root = self.inputs.installed.join(folder);
            for (name, file) in packages::files_under(&root, |_, _| true)? {
                let compiled =
                    name.ends_with(".pyc") || name.ends_with(".pyo") || name.contains(".dist-info/");
                if !compiled && self.wants(&name, &file) {
                    self.contents.insert(
                        &in_wheel(&format!("{folder}/{name}")),
                        entry(&file, "the build's install")?,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn add_packages(&mut self) -> Result<()> {
        let StageInputs { layout, source, package_names, .. } = self.inputs;
        let packages = layout.packages.clone().unwrap_or_else(|| packages::discover(source, package_names));
        for (package, folder) in &packages {
            for (name, file) in Filter::new(self.inputs)?.files(folder)? {
                let path = if name.is_empty() { package.clone() } else { format!("{package}/{name}") };
                if !self.exclude.matches(Path::new(&name), false) && self.wants(&path, &file) {
                    self.offer(path.trim_start_matches("./"), entry(&file, "a Python package")?)?;
                }
            }
        }
        Ok(())
    }

    /// Whether a file that nobody named one by one belongs in this cell's wheel.
    fn wants(&mut self, path: &str, file: &Path) -> bool {
        !(self.inputs.interpreter.os == Os::Windows && is_linker_litter(file)) && self.allows(path, file)
    }

    /// The same for a file whose kind was asked for.
    fn allows(&mut self, path: &str, file: &Path) -> bool {
        if self.exclude.matches(Path::new(path), false)
            || bundle::is_copy_or_mark(file)
            || self.inputs.made_by_others.iter().any(|other| other == file)
        {
            return false;
        }
        let is_stranger = self.inputs.interpreter.is_foreign_module(file)
            || modules::is_superseded(file, self.inputs.linked, self.inputs.installed);
        if is_stranger && self.inputs.trees.iter().any(|tree| file.starts_with(tree)) {
            self.strangers.push(path.to_owned());
        }
        !is_stranger
    }

    /// Adds a file unless the build has installed one there.
    fn offer(&mut self, path: &str, entry: Entry) -> Result<()> {
        if self.contents.get(path).is_some() { Ok(()) } else { self.contents.insert(path, entry) }
    }
}

/// Debug databases and export files, told by their first bytes too, since `.pdb` is also a format for proteins.
fn is_linker_litter(file: &Path) -> bool {
    let starts: &[&[u8]] = match file.extension().and_then(|extension| extension.to_str()) {
        Some("pdb" | "ilk") => &[b"Microsoft "],
        // An object file starts with its machine: x86-64 or ARM64.
        Some("exp") => &[b"\x64\x86", b"\x64\xAA"],
        _ => return false,
    };
    let mut start = [0; 10];
    fs_err::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && starts.iter().any(|known| start.starts_with(known))
}

/// A link stands for the file that it leads to.
fn entry(file: &Path, origin: &str) -> Result<Entry> {
    if file.is_symlink() {
        Entry::file(&crate::system::files::real(file)?, origin)
    } else {
        Entry::file(file, origin)
    }
}

/// The place in the wheel of a path that starts with `platlib`, `data`, `headers`, `scripts` or `metadata`.
pub fn in_wheel(installed: &str) -> String {
    match installed.split_once('/').unwrap_or((installed, "")) {
        ("platlib", rest) => rest.to_owned(),
        ("metadata", rest) => format!("{DIST_INFO}/{rest}"),
        _ => format!("{DATA}/{installed}"),
    }
}

/// An installer puts its own Python in place of `#!python`.
fn neutralise_shebangs(contents: &mut Contents) -> Result<()> {
    static SHEBANG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A#!.*(?:pythonw?|pypy)[0-9.]*t?([ \t].*?)?\r?\n").expect("a valid pattern")
    });
    let prefix = format!("{DATA}/scripts/");
    let scripts = contents.iter().filter(|(path, _)| path.starts_with(&prefix));
    for (path, entry) in scripts.map(|(path, entry)| (path.to_owned(), entry.clone())).collect::<Vec<_>>() {
        let Some(file) = entry.path() else { continue };
        let mut start = Vec::new();
        fs_err::File::open(file)?.take(4096).read_to_end(&mut start)?;
        if SHEBANG.is_match(&start) {
            let script = SHEBANG.replace(&LARGE_FILE.read(file)?, b"#!python$1\n").into_owned();
            contents.replace(&path, Entry { executable: true, ..Entry::bytes(script, &entry.origin) })?;
        }
    }
    Ok(())
}
