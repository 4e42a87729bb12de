//! Gathers a wheel's files: what the build installed, then generated files, packages, and the recipe's rules.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::filter::{Patterns, files_under};
use super::generate::{Location, generated};
use super::inputs::{Layout, StageInputs};
use super::rules::{Rule, Take, glob};
use super::{modules, packages, templates};
use crate::bundle;
use crate::contents::{Contents, DATA, DIST_INFO, Entry};
use crate::error::{Error, Result, first_few};
use crate::platform::Os;
use crate::system::files::{name_of, real};
use crate::system::limits::LARGE_FILE;

/// The wheel's contents, before any library is bundled.
pub fn gather(inputs: &StageInputs) -> Result<Contents> {
    let exclude = Patterns::new(&inputs.layout.exclude)?;
    let mut staging = Staging { inputs, exclude, contents: Contents::default(), leftovers: Vec::new() };
    staging.add_installed()?;
    for generate in inputs.layout.generate.iter().filter(|generate| generate.location == Location::Install) {
        let text = generated(generate, inputs.source, inputs.values)?;
        staging.offer(&generate.path, Entry::bytes(text, "tool.scikit-build.generate"))?;
    }
    staging.add_packages()?;
    for rule in &inputs.layout.rules {
        staging.add_rule(rule)?;
    }
    let mut contents = staging.contents;
    modules::check_replaced(&contents, &staging.leftovers, inputs.interpreter.os)?;
    if contents.is_empty() {
        return Err(Error::step("the wheel would be empty").hint(
            "name the files in `wheel.packages` or `stage`, or in CMake install() the targets; \
                to have setup.py build them, pass --backend pep517",
        ));
    }
    rewrite_shebangs(&mut contents)?;
    Ok(contents)
}

/// Adds the scripts and data files that a setup.py declares, by their places under `scripts` and `data`. A place that
/// is taken or excluded stays as it is.
pub fn add_declared(
    contents: &mut Contents,
    declared: &BTreeMap<String, PathBuf>,
    layout: &Layout,
) -> Result<()> {
    let exclude = Patterns::new(&layout.exclude)?;
    for (place, file) in declared {
        let path = in_wheel(place);
        if contents.get(&path).is_some() || exclude.matches(Path::new(place), false) {
            continue;
        }
        let mut entry = entry(file, "setup.py")?;
        entry.executable |= place.starts_with("scripts/");
        contents.insert(&path, entry)?;
    }
    rewrite_shebangs(contents)
}

/// The contents so far.
struct Staging<'a> {
    inputs: &'a StageInputs<'a>,
    exclude: Patterns,
    contents: Contents,
    /// The places of the modules that were left out because an earlier cell built them.
    leftovers: Vec<String>,
}

impl Staging<'_> {
    fn add_installed(&mut self) -> Result<()> {
        for folder in ["platlib", "data", "headers", "scripts", "metadata"] {
            let root = self.inputs.installed.join(folder);
            for (name, file) in files_under(&root, |_, _| true)? {
                let compiled =
                    name.ends_with(".pyc") || name.ends_with(".pyo") || name.contains(".dist-info/");
                if !compiled && self.wants(&name, &file) {
                    let entry = entry(&file, "the build's install")?;
                    self.contents.insert(&in_wheel(&format!("{folder}/{name}")), entry)?;
                }
            }
        }
        for (path, file) in files_under(&self.inputs.installed.join("wheel"), |_, _| true)? {
            if self.allows(&path, &file) {
                self.contents.insert(&path, entry(&file, "the backend's wheel")?)?;
            }
        }
        Ok(())
    }

    fn add_packages(&mut self) -> Result<()> {
        let StageInputs { layout, source, package_names, .. } = self.inputs;
        let packages = layout.packages.clone().unwrap_or_else(|| packages::discover(source, package_names));
        for (package, folder) in &packages {
            for (name, file) in self.inputs.filter()?.files(folder)? {
                let path = if name.is_empty() { package.clone() } else { format!("{package}/{name}") };
                if !self.exclude.matches(Path::new(&name), false) && self.wants(&path, &file) {
                    self.offer(path.trim_start_matches("./"), entry(&file, "a Python package")?)?;
                }
            }
        }
        Ok(())
    }

    fn add_rule(&mut self, rule: &Rule) -> Result<()> {
        let (mut files, is_folder) = match &rule.take {
            Take::Template(name) => {
                let text = templates::render(templates::find(name)?, self.inputs.values);
                let path = rule.place(&templates::file_name(name), false);
                return self.contents.insert(&path, Entry::bytes(text, &rule.name));
            }
            Take::Path(path) if path.is_file() => {
                return self.add_file(rule, &rule.place(&name_of(path), false), path);
            }
            Take::Path(path) => (self.inputs.filter()?.files_of_named(path)?, true),
            // A name in brackets is more likely a name than a pattern.
            Take::Glob { folder, pattern } if folder.join(pattern).is_file() => {
                (vec![(pattern.clone(), folder.join(pattern))], false)
            }
            Take::Glob { folder, pattern } => (glob(folder, pattern)?, false),
        };
        files.retain(|(name, file)| {
            if rule.names_extension(file) {
                self.allows(&rule.place(name, is_folder), file)
            } else {
                self.wants(&rule.place(name, is_folder), file)
            }
        });
        if files.is_empty() {
            let made = self.inputs.linked.iter().map(|file| file.display());
            let made = (made.len() > 0).then(|| format!("the build made {}", first_few(made)));
            return Err(rule.matched_nothing().details(made));
        }
        if files.len() > 1 && rule.renames() && !is_folder {
            let problem = format!("{} gives {} files the one name {}", rule.name, files.len(), rule.to);
            return Err(Error::step(problem)
                .detail(first_few(files.iter().map(|(_, file)| file.display())))
                .hint("end `to` with a slash to make it a folder"));
        }
        for (name, file) in &files {
            self.add_file(rule, &rule.place(name, is_folder), file)?;
        }
        Ok(())
    }

    fn add_file(&mut self, rule: &Rule, path: &str, file: &Path) -> Result<()> {
        let entry = entry(file, &rule.name)?;
        if rule.forced { self.contents.replace(path, entry) } else { self.contents.insert(path, entry) }
    }

    /// Whether a file that nobody named one by one belongs in this cell's wheel.
    fn wants(&mut self, path: &str, file: &Path) -> bool {
        !(self.inputs.interpreter.os == Os::Windows && is_linker_byproduct(file)) && self.allows(path, file)
    }

    /// Like `wants`, but it lets the linker's by-products pass. It notes each leftover module that it refuses.
    fn allows(&mut self, path: &str, file: &Path) -> bool {
        if self.exclude.matches(Path::new(path), false)
            || bundle::is_copy_or_mark(file)
            || self.inputs.made_by_others.iter().any(|other| other == file)
        {
            return false;
        }
        let is_leftover = self.inputs.interpreter.is_foreign_module(file)
            || modules::is_superseded(file, self.inputs.linked, self.inputs.installed);
        if is_leftover && self.inputs.trees.iter().any(|tree| file.starts_with(tree)) {
            self.leftovers.push(path.to_owned());
        }
        !is_leftover
    }

    /// Adds a file unless the build has installed one there.
    fn offer(&mut self, path: &str, entry: Entry) -> Result<()> {
        if self.contents.get(path).is_some() { Ok(()) } else { self.contents.insert(path, entry) }
    }
}

/// Debug databases and export files, told by their first bytes too, since `.pdb` is also a format for proteins.
fn is_linker_byproduct(file: &Path) -> bool {
    let starts: &[&[u8]] = match file.extension().and_then(|extension| extension.to_str()) {
        Some("pdb" | "ilk") => &[b"Microsoft "],
        // An object file starts with its machine: x86-64 or ARM64.
        Some("exp") => &[b"\x64\x86", b"\x64\xAA"],
        _ => return false,
    };
    first_bytes(file, 10).is_ok_and(|start| starts.iter().any(|known| start.starts_with(known)))
}

pub fn first_bytes(file: &Path, most: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    fs_err::File::open(file)?.take(most).read_to_end(&mut start)?;
    Ok(start)
}

/// The entry for a file. A link stands for the file that it leads to.
pub fn entry(file: &Path, origin: &str) -> Result<Entry> {
    if file.is_symlink() { Entry::file(&real(file)?, origin) } else { Entry::file(file, origin) }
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
fn rewrite_shebangs(contents: &mut Contents) -> Result<()> {
    let shebang = regex!(r"\A#!.*(?:pythonw?|pypy)[0-9.]*t?([ \t].*?)?\r?\n");
    let prefix = format!("{DATA}/scripts/");
    let scripts = contents.iter().filter(|(path, _)| path.starts_with(&prefix));
    for (path, entry) in scripts.map(|(path, entry)| (path.to_owned(), entry.clone())).collect::<Vec<_>>() {
        let Some(file) = entry.path() else { continue };
        if shebang.is_match(&first_bytes(file, 4096)?) {
            let script = shebang.replace(&LARGE_FILE.read(file)?, b"#!python$1\n").into_owned();
            contents.replace(&path, Entry { executable: true, ..Entry::bytes(script, &entry.origin) })?;
        }
    }
    Ok(())
}
