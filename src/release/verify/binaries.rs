//! A wheel's binaries, against the platforms and interpreters that its tags promise.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use tempfile::NamedTempFile;

use super::binary::Binary;
use super::links::Links;
use super::report::{Findings, Report};
use crate::audit::{self, Promise};
use crate::binary;
use crate::bundle::name;
use crate::platform::Os;
use crate::python::versioned_suffix;
use crate::release::target::Target;
use crate::release::wheel::Wheel;
use crate::wheel::interpreter_in;

const MAGIC: [(&[u8], Os); 4] = [
    (b"\x7fELF", Os::Linux),
    (b"MZ", Os::Windows),
    (b"\xcf\xfa\xed\xfe", Os::Macos),
    (b"\xca\xfe\xba", Os::Macos),
];

/// The binaries that have been read from one wheel.
pub struct Binaries {
    targets: Vec<Target>,
    file_names: HashSet<String>,
    all: Vec<Binary>,
    unreadable: Vec<String>,
    /// By the tag that promises too much, and by whether that matters only on macOS 10.
    too_new: BTreeMap<(String, bool), BTreeSet<String>>,
}

/// The system whose binary format starts with these bytes.
pub fn format_of(start: &[u8]) -> Option<Os> {
    MAGIC.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, os)| *os)
}

impl Binaries {
    pub fn new(wheel: &Wheel) -> Self {
        let targets = Target::of_wheel(&wheel.name);
        let file_names =
            wheel.archive.members.iter().map(|member| name::base(&member.name).to_owned()).collect();
        Self { targets, file_names, all: Vec::new(), unreadable: Vec::new(), too_new: BTreeMap::new() }
    }

    /// Takes in one member of the wheel. Those that `format_of` knows come with a copy on disk.
    pub fn add(&mut self, path: &str, copy: Option<(Os, NamedTempFile)>) {
        let libraries = copy.as_ref().and_then(|(os, copy)| audit::Binary::read(path, copy.path(), *os).ok());
        let is_named_as_module =
            tied_to(path).is_some() || path.ends_with(".abi3.so") || path.ends_with(".pyd");
        let Some((libraries, (os, copy))) = libraries.filter(|all| !all.is_empty()).zip(copy) else {
            // Anything else may be a sample for tests, or a linker script.
            if is_named_as_module {
                self.unreadable.push(path.to_owned());
            }
            return;
        };
        let is_module = is_named_as_module || has_initialiser(path, copy.path());
        for mut code in libraries {
            let library = &mut code.library;
            // A library of the wheel's own defines whichever versions it likes.
            library.versions.retain(|version| !self.file_names.contains(&version.library));
            for target in self.targets.iter().filter(|target| target.runs(os, library)) {
                let lacks = target.lacks(library).into_iter().map(|what| format!("{path} needs {what}"));
                let is_macos_10 = library.minimum_os.is_some_and(|(major, _)| major == 10);
                self.too_new.entry((target.tag.clone(), is_macos_10)).or_default().extend(lacks);
            }
            self.all.push(Binary { code, is_module });
        }
    }

    /// `is_external` tells the libraries that need not be in the wheel.
    pub fn check(
        &self,
        wheel: &Wheel,
        is_external: &dyn Fn(&str) -> bool,
        library_folder: Option<&str>,
        is_ours: bool,
        report: &mut Report,
    ) {
        let cure = "build them again, or leave them out with `wheel.exclude`";
        report.errors.add("some modules are damaged, or are no binaries", self.unreadable.clone(), cure);
        if wheel.name.platforms.iter().any(|tag| tag == "any") {
            let cure = "give it the tag of the platform that it was built for";
            report.errors.add("its tag says `any`, but it has native code", self.for_one_system(), cure);
        }
        for ((tag, is_macos_10), needs) in &self.too_new {
            let cure = "build on or for an older system, or give the wheel the tag that it earns";
            let list = if *is_macos_10 { &mut report.errors_if_ours } else { &mut report.errors };
            list.add(&format!("it needs more than {tag} promises"), needs.clone(), cure);
        }
        let promise = Promise::of(&wheel.name, wheel.metadata.requires_python());
        let mut mismatched = BTreeSet::new();
        let mut links = Links::new(wheel, is_external, library_folder);
        for target in &self.targets {
            let (native, foreign): (Vec<&Binary>, Vec<&Binary>) =
                self.all.iter().partition(|binary| target.runs(binary.os, &binary.library));
            let fault = format!("its tag says {}, but it lacks the code for that", target.tag);
            let cure = "build it with that platform's compiler, or give it the tag that it earns";
            report.errors.add(&fault, misbuilt(target, &native, &foreign), cure);
            mismatched.extend(for_other_interpreters(wheel, &native));
            links.follow(target, &native);
            let code = Vec::from_iter(native.iter().map(|binary| &binary.code));
            audit::check_binaries(&code, &promise, is_ours, &mut report.audit);
            if let Some(musl) = target.musl {
                audit::check_suffixes(&code, musl, &mut report.audit);
            }
        }
        let tag = format!("{}-{}", wheel.name.pythons.join("."), wheel.name.abis.join("."));
        let fault =
            format!("its tag says {tag}, but it has a module for another interpreter, or for only one");
        let cure = "build in a clean tree, and use the stable ABI in a wheel for several interpreters";
        report.errors.add(&fault, mismatched, cure);
        links.report(report);
    }

    /// The binaries that tie the wheel to one system. Sound wheels for `any` do carry launchers and DLLs for Windows,
    /// or a library for each system, so those do not count.
    fn for_one_system(&self) -> Vec<String> {
        let loaded =
            || self.all.iter().filter(|binary| binary.is_module || name::stem(&binary.path) != binary.path);
        let systems = BTreeSet::from_iter(
            loaded().filter(|binary| !binary.library.is_program).map(|binary| binary.os as u8),
        );
        let tied =
            loaded().filter(|binary| systems.len() == 1 && (binary.is_module || binary.os != Os::Windows));
        tied.map(Binary::describe).collect()
    }
}

/// The one interpreter that would import a file of this name.
fn tied_to(path: &str) -> Option<String> {
    let suffix = versioned_suffix(Path::new(path)).filter(|suffix| path.ends_with(suffix))?;
    interpreter_in(&suffix[1..])
}

fn has_initialiser(path: &str, file: &Path) -> bool {
    let Some(module) = name::base(path).strip_suffix(".so") else { return false };
    binary::modules(file).is_ok_and(|found| found.iter().any(|found| found == module))
}

/// Binaries for other machines are data, unless they are this system's modules or there are no others.
fn misbuilt(target: &Target, native: &[&Binary], foreign: &[&Binary]) -> Vec<String> {
    let served: HashSet<&str> = native.iter().map(|binary| &*binary.path).collect();
    let is_wrong = |binary: &&&Binary| {
        if native.is_empty() {
            binary.is_module || !binary.library.architecture.starts_with("machine")
        } else {
            binary.is_module && binary.os == target.os && !served.contains(&*binary.path)
        }
    };
    foreign.iter().filter(is_wrong).map(|binary| binary.describe()).collect()
}

/// A line for each module that the tag's interpreters would not import. A wheel for every Python may hold the same
/// module once for each.
fn for_other_interpreters(wheel: &Wheel, native: &[&Binary]) -> Vec<String> {
    let own = wheel.name.interpreters();
    let mut builds = BTreeMap::<&str, Vec<(&str, String)>>::new();
    for (path, interpreter) in
        native.iter().filter_map(|binary| Some((&*binary.path, tied_to(&binary.path)?)))
    {
        let module = path.rsplitn(3, '.').last().unwrap_or(path);
        builds.entry(module).or_default().push((path, interpreter));
    }
    let checked = builds.into_values().filter(|builds| !own.is_empty() || builds.len() == 1).flatten();
    let mismatched = checked.filter(|(_, interpreter)| !own.contains(interpreter));
    mismatched.map(|(path, interpreter)| format!("{path} is for {interpreter}")).collect()
}
