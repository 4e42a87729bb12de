//! Whether a user's machine will have, and find, each library that a wheel's binaries link.

use std::collections::{BTreeSet, HashMap};

use regex::regex;

use super::binary::Binary;
use super::metadata::requirements;
use super::report::{Findings, Report};
use crate::bundle::family::{self, Family};
use crate::bundle::place::Folder;
use crate::bundle::{name, system};
use crate::error::Error;
use crate::platform::Os;
use crate::release::target::Target;
use crate::release::wheel::Wheel;

/// A library is for an optional part if fewer than one binary in so many links it.
const OPTIONAL_SHARE: usize = 8;

const LIBRARY_FOLDERS: [&str; 4] = ["lib", "lib32", "lib64", "libs"];

const BUNDLE: &str = "bundle them (`runtime.bundle`), or require NVIDIA's wheels (`runtime.depend`); \
    if users provide them, give --external, or the --recipe that has them in `runtime.external`";
const RELATIVE: &str = "link them through a search path that starts at $ORIGIN or @loader_path";

/// Follows the links of one wheel's binaries, and collects what is wrong with them.
pub struct Links<'a> {
    is_external: &'a dyn Fn(&str) -> bool,
    required: BTreeSet<String>,
    /// The folder of the wheel's library wheel. What that holds is known, so a search path to it excuses nothing.
    library_folder: Option<&'a str>,
    /// The DLL that its modules must take Python from, unless that is the stable ABI's.
    python_library: Option<String>,
    faults: Faults,
}

/// One line for each library or search path that is at fault. `Links::report` words each kind.
#[derive(Default)]
struct Faults {
    missing: BTreeSet<String>,
    optional: BTreeSet<String>,
    unverified: BTreeSet<String>,
    /// Like `unverified`, but the binary has no search path to another package, as one from whlfactory would.
    only_alike: BTreeSet<String>,
    absolute: BTreeSet<String>,
    build_paths: BTreeSet<String>,
    unreached: BTreeSet<String>,
    /// The first wrong link to Python's own library.
    python: Option<Error>,
}

/// The binaries of a wheel that run on one target, by the names that they answer to and that they link.
struct Native<'a> {
    target: &'a Target,
    binaries: &'a [&'a Binary],
    held: HashMap<String, Vec<&'a Binary>>,
    users: HashMap<String, usize>,
}

impl<'a> Native<'a> {
    fn new(target: &'a Target, binaries: &'a [&'a Binary]) -> Self {
        let mut native = Self { target, binaries, held: HashMap::new(), users: HashMap::new() };
        for binary in binaries {
            for name in binary.library.soname.iter().chain([&binary.path]) {
                native.held.entry(native.key(name)).or_default().push(binary);
            }
            for needed in &binary.library.needed {
                *native.users.entry(native.key(needed)).or_default() += 1;
            }
        }
        native
    }

    fn key(&self, library: &str) -> String {
        match self.target.os {
            Os::Windows => name::base(library).to_lowercase(),
            _ => name::base(library).to_owned(),
        }
    }

    fn is_rarely_linked(&self, library: &str) -> bool {
        self.users[&self.key(library)] * OPTIONAL_SHARE < self.binaries.len()
    }
}

impl<'a> Links<'a> {
    pub fn new(
        wheel: &Wheel,
        is_external: &'a dyn Fn(&str) -> bool,
        library_folder: Option<&'a str>,
    ) -> Self {
        let required = requirements(&wheel.metadata).map(|requirement| requirement.name.to_string());
        let dll = |interpreter: &String| match interpreter.strip_prefix("pypy3") {
            Some("6" | "7" | "8") => "libpypy3-c.dll".to_owned(),
            Some(minor) => format!("libpypy3.{minor}-c.dll"),
            None => format!("{}.dll", interpreter.replace("cp", "python")),
        };
        let free_threaded =
            wheel.name.abis.iter().any(|abi| abi == "abi3t").then(|| "python3t.dll".to_owned());
        Self {
            is_external,
            library_folder,
            required: required.filter(|name| *name != wheel.name.project).collect(),
            python_library: wheel.name.interpreters().first().map(dll).or(free_threaded),
            faults: Faults::default(),
        }
    }

    /// `binaries` are all that run on the target.
    pub fn follow(&mut self, target: &Target, binaries: &[&Binary]) {
        let native = Native::new(target, binaries);
        for binary in binaries {
            if target.os == Os::Linux && Family::of(&binary.path).is_none() {
                self.check_search_paths(binary);
            }
            self.check_needed(binary, &native);
        }
    }

    fn check_search_paths(&mut self, binary: &Binary) {
        for folder in absolute_search_paths(binary) {
            // In /tmp, anyone on a user's machine could plant a library.
            let is_open = binary.is_module && folder.starts_with("/tmp/");
            let list = if is_open { &mut self.faults.absolute } else { &mut self.faults.build_paths };
            list.insert(format!("{} searches {folder}", binary.path));
        }
    }

    fn check_needed(&mut self, binary: &Binary, native: &Native) {
        let target = native.target;
        let mut searched = other_packages(binary, native.binaries);
        searched.retain(|package| Some(package.as_str()) != self.library_folder);
        for needed in binary.library.needed.iter().filter(|needed| !target.provides(needed)) {
            if family::is_driver(needed) || (self.is_external)(name::base(needed)) {
                continue;
            }
            let copies = native.held.get(&native.key(needed));
            if copies.is_none() && system::is_python(needed) {
                let system = target.system(self.python_library.as_deref());
                if let Err(refusal) = system.check_python(needed, &binary.path) {
                    self.faults.python.get_or_insert(refusal);
                }
            } else if needed.starts_with('/') {
                self.faults.absolute.insert(format!("{} needs {needed}", binary.path));
            } else if let Some(copies) = copies {
                // Whatever loads a library may bring its libraries too, and Windows is told at run time.
                if binary.is_module && target.os != Os::Windows {
                    self.check_held(binary, needed, copies);
                }
            } else {
                self.check_absent(binary, needed, &searched, native);
            }
        }
    }

    /// Checks that a module finds one of the wheel's `copies` of a library.
    fn check_held(&mut self, module: &Binary, needed: &str, copies: &[&Binary]) {
        if copies.iter().any(|copy| reaches(module, needed, copy)) {
            return;
        }
        let file = name::base(needed);
        let line = format!("{} needs {needed}", module.path);
        if let Some(folder) = absolute_search_paths(module).next() {
            self.faults.absolute.insert(format!("{line}, and searches {folder}"));
        } else if Family::of(file).is_some() {
            // A package may load a family's libraries itself, before its modules.
        } else if has_hash(file) {
            self.faults.missing.insert(format!("{line}, and has no search path to it"));
        } else {
            self.faults.unreached.insert(line);
        }
    }

    /// Judges a library that the wheel lacks. `searched` are the other packages that the binary searches.
    fn check_absent(&mut self, binary: &Binary, needed: &String, searched: &[String], native: &Native) {
        let file = name::base(needed);
        let resembles_requirement =
            |library: &String| self.required.iter().any(|required| is_named_after(library, required));
        let uses_requirement =
            !searched.is_empty() || binary.library.needed.iter().any(resembles_requirement);
        let must_be_in_wheel = has_hash(file)
            || system::is_debug_runtime(file)
            || (needed.starts_with("@loader_path/") && !uses_requirement);
        let is_supplied = self.is_in_nvidias_wheel(file)
            || self.is_in_searched_requirement(file, searched)
            || needed.starts_with("@rpath/libswift");
        let is_optional = binary.library.delayed.contains(needed)
            || (system::is_compiler_runtime(file) && !file.starts_with("lib"))
            || native.is_rarely_linked(needed);

        let list = if must_be_in_wheel {
            &mut self.faults.missing
        } else if is_supplied {
            return;
        } else if uses_requirement && searched.is_empty() && native.target.os == Os::Linux {
            &mut self.faults.only_alike
        } else if uses_requirement {
            &mut self.faults.unverified
        } else if is_optional {
            &mut self.faults.optional
        } else {
            &mut self.faults.missing
        };
        list.insert(format!("{} needs {needed}", binary.path));
    }

    pub fn report(self, report: &mut Report) {
        let Faults { missing, optional, unverified, only_alike, absolute, build_paths, unreached, python } =
            self.faults;
        report.errors.extend(python);
        report.errors.add("some libraries are missing", missing, BUNDLE);
        report.errors.add("some libraries are sought on the build machine", absolute, RELATIVE);
        report.errors_if_ours.add("parts of it load only where users have some libraries", optional, BUNDLE);
        report.errors_if_ours.add("modules have no search path to its libraries", unreached, RELATIVE);
        let cure = "remove them with `patchelf --remove-rpath`, or build with none";
        report.errors_if_ours.add("some search paths point at the build machine", build_paths, cure);
        let cure = "if so, give --external, or the --recipe that has them in `runtime.external`";
        let fault = "some libraries are missing, unless a required distribution has them";
        report.warnings.add(fault, unverified, cure);
        report.errors_if_ours.add(fault, only_alike, cure);
    }

    /// One of the required wheels is that of the library's family, or has to bring it along.
    fn is_in_nvidias_wheel(&self, library: &str) -> bool {
        let Some(family) = Family::of(library) else { return false };
        let links = |other: &&Family| other.wheel.iter().any(|wheel| wheel.links.contains(&family.name));
        let wheels = Family::all().iter().filter(links).chain([family]).flat_map(|family| &family.wheel);
        let possible = (10..20).filter(|cuda| !family::is_for_other_cuda(library, *cuda));
        let is_required = |wheel: &family::Wheel| {
            // A name with no CUDA version in it stands for the table's newest, and not for any after it.
            let known = |cuda: &u32| family.majors.is_empty() || family.majors.contains_key(cuda);
            possible.clone().filter(known).any(|cuda| self.required.contains(&wheel.distribution(cuda)))
        };
        wheels.into_iter().any(is_required)
    }

    /// Whether the binary searches a required distribution's own package, and the library is named after that.
    fn is_in_searched_requirement(&self, library: &str, searched: &[String]) -> bool {
        let mut names = searched.iter().map(|package| package.to_lowercase().replace('_', "-"));
        names.any(|name| self.required.contains(&name) && is_named_after(library, &name))
    }
}

fn absolute_search_paths(binary: &Binary) -> impl Iterator<Item = &String> {
    binary.library.search_paths.iter().filter(|folder| folder.starts_with('/'))
}

/// Whether a library is named after a distribution, as `libtorch_cpu.so` is after `torch`, and `libarrow.so` after
/// `pyarrow`. This proves nothing by itself: `pyyaml` does not have `libyaml-cpp.so`.
fn is_named_after(library: &str, distribution: &str) -> bool {
    let mut words = distribution.split('-');
    if let Some(family) = Family::of(library) {
        // The table of families tells which of NVIDIA's wheels have a library.
        return family.wheel.is_none() && words.any(|word| word == family.name);
    }
    let word = words.next().unwrap_or_default().trim_start_matches("lib").trim_start_matches("py");
    let file = name::base(library).to_lowercase();
    !system::is_python(library) && word.len() >= 3 && file.trim_start_matches("lib").starts_with(word)
}

/// The packages that search paths such as `$ORIGIN/../torch/lib` lead into, and where the wheel has no binary.
fn other_packages(binary: &Binary, native: &[&Binary]) -> Vec<String> {
    let own =
        |package: &str| native.iter().any(|other| Folder::of(&other.place()).package() == Some(package));
    let here = Folder::of(&binary.place());
    let folders = binary.library.search_paths.iter().filter_map(|path| here.follow(path));
    let packages = folders.filter_map(|folder| folder.package().map(str::to_owned));
    // A bundler's folder is no package, and `lib` is none.
    packages
        .filter(|package| !own(package) && !package.contains('.') && !LIBRARY_FOLDERS.contains(&&**package))
        .collect()
}

/// Bundlers put a hash in the names of their copies. No system and no other wheel has a library of such a name.
fn has_hash(file: &str) -> bool {
    regex!(r"-[0-9a-f]{8,}\.").is_match(file)
}

/// Whether the loader, asked for `needed` by `binary`, looks in the folder of `copy`.
fn reaches(binary: &Binary, needed: &str, copy: &Binary) -> bool {
    let paths = &binary.library.search_paths;
    let folders = match needed.rsplit_once('/') {
        Some((folder, _)) if folder.starts_with("@rpath") => {
            paths.iter().map(|path| folder.replacen("@rpath", path, 1)).collect()
        }
        Some((folder, _)) => vec![folder.to_owned()],
        None => paths.clone(),
    };
    Folder::of(&binary.place()).reaches(&Folder::of(&copy.place()), &folders)
}
