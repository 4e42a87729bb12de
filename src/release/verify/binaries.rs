//! A wheel's binaries, against the platforms and interpreters that its tags promise.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Deref;
use std::path::Path;

use super::Report;
use super::links::Links;
use super::target::Target;
use crate::audit::{self, Promise};
use crate::binary;
use crate::bundle::{External, name};
use crate::contents::DATA;
use crate::platform::Os;
use crate::python::versioned_suffix;
use crate::release::finding;
use crate::release::wheel::{Inspector, Wheel};
use crate::wheel::interpreter_in;

const MAGIC: [(&[u8], Os); 4] = [
    (b"\x7fELF", Os::Linux),
    (b"MZ", Os::Windows),
    (b"\xcf\xfa\xed\xfe", Os::Macos),
    (b"\xca\xfe\xba", Os::Macos),
];

/// The code for one architecture in a member.
pub struct Binary {
    code: audit::Binary,
    pub is_module: bool,
}

impl Deref for Binary {
    type Target = audit::Binary;

    fn deref(&self) -> &audit::Binary {
        &self.code
    }
}

pub struct Binaries {
    targets: Vec<Target>,
    file_names: HashSet<String>,
    /// The format of the member that is being read.
    format: Option<Os>,
    all: Vec<Binary>,
    unreadable: Vec<String>,
    /// By the tag that promises too much, and by whether that matters only on macOS 10.
    too_new: BTreeMap<(String, bool), BTreeSet<String>>,
}

impl Inspector for Binaries {
    fn wants(&mut self, start: &[u8]) -> bool {
        self.format = MAGIC.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, os)| *os);
        self.format.is_some()
    }

    fn inspect(&mut self, path: &str, copy: Option<&Path>) {
        let libraries = self
            .format
            .zip(copy)
            .and_then(|(os, copy)| Some((os, audit::Binary::read(path, copy, os).ok()?)));
        let is_named_as_module =
            tied_to(path).is_some() || path.ends_with(".abi3.so") || path.ends_with(".pyd");
        let Some(((os, libraries), copy)) = libraries.filter(|(_, all)| !all.is_empty()).zip(copy) else {
            // Anything else may be a sample for tests, or a linker script.
            return self.unreadable.extend(is_named_as_module.then(|| path.to_owned()));
        };
        let is_module = is_named_as_module || has_initialiser(path, copy);
        for mut code in libraries {
            let library = &mut code.library;
            // A library of the wheel's own defines whichever versions it likes.
            library.versions.retain(|version| !self.file_names.contains(&version.library));
            for target in self.targets.iter().filter(|target| target.runs(os, library)) {
                let lacks = target.lacks(library).into_iter().map(|what| format!("{path} needs {what}"));
                let is_slight = library.minimum_os.is_some_and(|(major, _)| major == 10);
                self.too_new.entry((target.tag.clone(), is_slight)).or_default().extend(lacks);
            }
            self.all.push(Binary { code, is_module });
        }
    }
}

impl Binaries {
    pub fn new(wheel: &Wheel) -> Self {
        let mut targets: Vec<Target> =
            wheel.name.platforms.iter().flat_map(|tag| Target::all_of(tag)).collect();
        // Of the tags for one kind of machine, the oldest promises the most.
        targets.sort_by_key(|it| (it.os as u8, it.arch.clone(), it.musl, it.oldest));
        targets.dedup_by_key(|it| (it.os, it.arch.clone(), it.musl));
        let file_names = wheel.archive.members.iter().map(|it| name::base(&it.name).to_owned()).collect();
        let (all, unreadable, too_new) = Default::default();
        Self { targets, file_names, format: None, all, unreadable, too_new }
    }

    pub fn check(&self, wheel: &Wheel, external: &External, is_ours: bool, report: &mut Report) {
        let cure = "build them again, or leave them out with `wheel.exclude`";
        report.findings.extend(finding(
            "some modules are damaged, or are no binaries",
            self.unreadable.clone(),
            cure,
        ));
        if wheel.name.platforms.iter().any(|tag| tag == "any") {
            let cure = "give it the tag of the platform that it was built for";
            report.findings.extend(finding(
                "its tag says `any`, but it has native code",
                self.for_one_system(),
                cure,
            ));
        }
        for ((tag, is_slight), needs) in &self.too_new {
            let cure = "build on or for an older system, or give the wheel the tag that it earns";
            let list = if *is_slight { &mut report.doubts } else { &mut report.findings };
            list.extend(finding(&format!("it needs more than {tag} promises"), needs.clone(), cure));
        }
        let mut strangers = BTreeSet::new();
        let mut links = Links::new(wheel, external);
        for target in &self.targets {
            let (native, foreign): (Vec<&Binary>, Vec<&Binary>) =
                self.all.iter().partition(|binary| target.runs(binary.os, &binary.library));
            let fault = format!("its tag says {}, but it lacks the code for that", target.tag);
            let cure = "build it with that platform's compiler, or give it the tag that it earns";
            report.findings.extend(finding(&fault, misbuilt(target, &native, &foreign), cure));
            strangers.extend(for_other_interpreters(wheel, &native));
            links.follow(target, &native);
            let promise = Promise::of(&wheel.name, wheel.metadata.requires_python());
            audit::check_binaries(
                &Vec::from_iter(native.iter().map(|it| &it.code)),
                &promise,
                is_ours,
                &mut report.audit,
            );
        }
        let fault = format!("its tag says {}-{}", wheel.name.pythons.join("."), wheel.name.abis.join("."));
        report.findings.extend(finding(
            &format!("{fault}, but it has a module for another interpreter, or for only one"),
            strangers,
            "build in a clean tree, and use the stable ABI in a wheel for several interpreters",
        ));
        links.report(report);
    }

    /// Wheels for `any` do carry launchers and DLLs for Windows, or a library for each system.
    fn for_one_system(&self) -> Vec<String> {
        let loaded = || self.all.iter().filter(|it| it.is_module || name::stem(&it.path) != it.path);
        let systems = BTreeSet::from_iter(loaded().filter(|it| !it.library.is_program).map(|it| it.os as u8));
        let tied = loaded().filter(|it| systems.len() == 1 && (it.is_module || it.os != Os::Windows));
        tied.map(Binary::describe).collect()
    }
}

impl Binary {
    /// With its `.data` folder spelt as in `Contents`.
    pub fn place(&self) -> String {
        match self.path.split_once('/') {
            Some((top, rest)) if top.ends_with(".data") => format!("{DATA}/{rest}"),
            _ => self.path.clone(),
        }
    }

    fn describe(&self) -> String {
        let libc = self.library.needed.iter().find(|needed| needed.starts_with("libc."));
        let libc = libc.map(|libc| format!(" with {libc}")).unwrap_or_default();
        format!("{} is for {:?} on {}{libc}", self.path, self.os, self.library.architecture)
    }
}

/// The one interpreter that would import a file of this name.
fn tied_to(path: &str) -> Option<String> {
    interpreter_in(&versioned_suffix(Path::new(path)).filter(|suffix| path.ends_with(suffix))?[1..])
}

fn has_initialiser(path: &str, file: &Path) -> bool {
    let Some(module) = name::base(path).strip_suffix(".so") else { return false };
    binary::modules(file).is_ok_and(|found| found.iter().any(|it| it == module))
}

/// Binaries for other machines are data, unless they are this system's modules or there are no others.
fn misbuilt(target: &Target, native: &[&Binary], foreign: &[&Binary]) -> Vec<String> {
    let served: HashSet<&str> = native.iter().map(|binary| &*binary.path).collect();
    let is_wrong = |binary: &&&Binary| match native.is_empty() {
        true => binary.is_module || !binary.library.architecture.starts_with("machine"),
        false => binary.is_module && binary.os == target.os && !served.contains(&*binary.path),
    };
    foreign.iter().filter(is_wrong).map(|binary| binary.describe()).collect()
}

/// A wheel for every Python may hold the same module once for each.
fn for_other_interpreters(wheel: &Wheel, native: &[&Binary]) -> Vec<String> {
    let own = wheel.name.interpreters();
    let mut builds = BTreeMap::<&str, Vec<(&str, String)>>::new();
    for (path, interpreter) in native.iter().filter_map(|it| Some((&*it.path, tied_to(&it.path)?))) {
        let module = path.rsplitn(3, '.').last().unwrap_or(path);
        builds.entry(module).or_default().push((path, interpreter));
    }
    let checked = builds.into_values().filter(|builds| !own.is_empty() || builds.len() == 1).flatten();
    let strangers = checked.filter(|(_, interpreter)| !own.contains(interpreter));
    strangers.map(|(path, interpreter)| format!("{path} is for {interpreter}")).collect()
}
