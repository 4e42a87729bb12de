//! Writes the `CMakeLists.txt`. What depends on the interpreter is left to CMake's variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::generator;
use super::options::{Link, Options, Place, Resolved};
use super::pattern::Language;
use crate::backend::CellBuild;
use crate::backend::third_party::{Installed, ThirdParty};
use crate::python::Slot;
use crate::system::files::{children, slashed};
use crate::toolchain::gpu::Vendor;

/// A `CMakeLists.txt` that is being written.
struct Lists<'a> {
    options: &'a Options,
    targets: &'a [Resolved<'a>],
    third_parties: &'a [(&'a ThirdParty, Installed)],
    cell: &'a CellBuild<'a>,
    lines: Vec<String>,
}

pub fn render(
    options: &Options,
    targets: &[Resolved],
    third_parties: &[(&ThirdParty, Installed)],
    cell: &CellBuild,
) -> String {
    let mut lists = Lists { options, targets, third_parties, cell, lines: Vec::new() };
    lists.add_header();
    for target in targets {
        lists.add_target(target);
    }
    lists.lines.push(String::new());
    for target in targets {
        lists.add_links(target);
    }
    lists.lines.join("\n") + "\n"
}

impl<'a> Lists<'a> {
    fn add_header(&mut self) {
        let mut languages: BTreeSet<Language> = self.targets.iter().flat_map(Resolved::languages).collect();
        let uses_toolkit = self.targets.iter().any(Resolved::uses_toolkit);
        let vendor = if uses_toolkit { self.cell.flavour.vendor() } else { None };
        // A package's config file may run test compiles in these languages.
        if vendor.is_some() {
            languages.insert(Language::Cxx);
        }
        if !self.third_parties.is_empty() {
            languages.extend([Language::C, Language::Cxx]);
        }
        let languages = Vec::from_iter(languages.into_iter().map(cmake_name)).join(" ");
        self.lines.extend([
            "# whlfactory writes this file from the recipe's `build.targets`.".to_owned(),
            "cmake_minimum_required(VERSION 3.18...3.27)".to_owned(),
            format!("project(sources LANGUAGES {})", if languages.is_empty() { "NONE" } else { &languages }),
            include_str!("prelude.cmake").to_owned(),
        ]);
        match vendor {
            Some(Vendor::Cuda) => self.lines.push("find_package(CUDAToolkit REQUIRED)".to_owned()),
            Some(Vendor::Hip) => self.lines.push("find_package(hip REQUIRED)".to_owned()),
            None => {}
        }
        for (party, installed) in self.third_parties {
            let Some(package) = &party.package else { continue };
            let only_there =
                format!("PATHS {} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH", path(&installed.prefix.root));
            self.lines.push(format!("find_package({} REQUIRED CONFIG {only_there})", quoted(package)));
        }
    }

    fn add_target(&mut self, resolved: &Resolved) {
        let Resolved { target, files } = resolved;
        let Place { is_module, folder, name } = &target.place;
        let id = &id_of(&target.place);
        let function = if *is_module { "wheel_module" } else { "wheel_library" };
        self.lines.push(format!("\n{function}({id} {} {})", quoted(folder), quoted(name)));
        self.add_paths("target_sources", id, files.keys());

        if !self.options.generators.is_empty() {
            self.add_paths("target_include_directories", id, [generator::output_folder(self.cell.tree)]);
        }
        self.add_paths("target_include_directories", id, &target.include);
        let third_parties = self.third_parties_of(resolved);
        let mut system_folders =
            Vec::from_iter(third_parties.iter().map(|party| party.prefix.root.join("include")));
        if *is_module {
            system_folders.extend(requirements_headers(self.cell));
        }
        for folder in system_folders {
            self.lines.push(format!("target_include_directories({id} SYSTEM PRIVATE {})", path(&folder)));
        }
        if target.fast_math {
            self.lines.push(format!("wheel_fast_math({id})"));
        }
        let mut macros = BTreeMap::new();
        for sibling in self.siblings(resolved) {
            let name = sibling.name.to_uppercase().replace(['-', '.', '+'], "_");
            macros.insert(format!("WITH_{name}"), "1".to_owned());
        }
        macros.extend(target.macros.clone());
        for language in resolved.languages() {
            let name = cmake_name(language);
            if language != Language::C
                && let Some(year) = target.cxx_standard
            {
                self.set(id, &format!("{name}_STANDARD {year} {name}_STANDARD_REQUIRED ON"));
            }
            let defines = macros.iter().map(|(name, value)| define(name, value, language));
            let words = Vec::from_iter(defines.chain(target.flags[&language].iter().cloned()));
            let condition = format!("$<COMPILE_LANGUAGE:{name}>");
            self.add("target_compile_options", id, &options(&condition, &words));
        }
    }

    fn add_links(&mut self, resolved: &Resolved) {
        let id = &id_of(&resolved.target.place);
        for sibling in self.siblings(resolved) {
            self.lines.push(format!("wheel_link({id} {})", id_of(sibling)));
        }
        let mut flags = Vec::new();
        for link in &resolved.target.links {
            match link {
                Link::Sibling(_) => {}
                // Bare, `debug` and `general` would be keywords.
                Link::Name(name) | Link::Toolkit(name) => {
                    self.add("target_link_libraries", id, &format!("\"$<1:{name}>\""));
                }
                Link::File(file) => self.add("target_link_libraries", id, &path(file)),
                Link::Flag(flag) => flags.push(flag.clone()),
            }
        }
        self.add("target_link_options", id, &options("1", &flags));
        for installed in self.third_parties_of(resolved) {
            self.add_paths("target_link_directories", id, installed.prefix.library_folders());
            // Ninja does not know the file behind a library's name.
            let record = path(&installed.record);
            self.lines.push(format!("set_property(TARGET {id} APPEND PROPERTY LINK_DEPENDS {record})"));
            // The build id would be a hash of the cache's path too, through the search path in the tree.
            self.add("target_link_options", id, "$<$<PLATFORM_ID:Linux>:LINKER:--build-id=none>");
            // Its static libraries may be C++.
            if resolved.languages() == BTreeSet::from([Language::C]) {
                self.set(id, "LINKER_LANGUAGE CXX");
            }
        }
        if resolved.uses_toolkit()
            && let Some(gpu) = &self.cell.flavour.gpu
        {
            match gpu.toolkit.vendor {
                Vendor::Cuda => self.add("target_link_libraries", id, "CUDA::toolkit"),
                Vendor::Hip => {
                    self.add("target_link_libraries", id, "hip::host");
                    self.add_paths("target_link_directories", id, &gpu.toolkit.library_folders);
                }
            }
        }
    }

    /// The libraries of the recipe that a target links, and that are built.
    fn siblings(&self, resolved: &Resolved) -> Vec<&'a Place> {
        let links = &resolved.target.links;
        let is_linked =
            |place: &&Place| links.iter().any(|link| matches!(link, Link::Sibling(to) if to == *place));
        self.targets.iter().map(|other| &other.target.place).filter(is_linked).collect()
    }

    fn third_parties_of(&self, resolved: &Resolved) -> Vec<&'a Installed> {
        let needed = self
            .third_parties
            .iter()
            .filter(|(party, _)| resolved.target.third_parties.contains(&party.name));
        needed.map(|(_, installed)| installed).collect()
    }

    /// Adds one value with each call, since in a list a lone bracket would join it to the next.
    fn add(&mut self, command: &str, id: &str, value: &str) {
        if !value.is_empty() {
            self.lines.push(format!("{command}({id} PRIVATE {value})"));
        }
    }

    fn add_paths(&mut self, command: &str, id: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        for place in paths {
            self.add(command, id, &path(place.as_ref()));
        }
    }

    fn set(&mut self, id: &str, properties: &str) {
        self.lines.push(format!("set_target_properties({id} PROPERTIES {properties})"));
    }
}

impl Resolved<'_> {
    fn languages(&self) -> BTreeSet<Language> {
        self.files.values().copied().collect()
    }

    fn uses_toolkit(&self) -> bool {
        self.files.values().any(|language| !language.suits(None))
            || self.target.links.iter().any(|link| matches!(link, Link::Toolkit(_)))
    }
}

/// The `include` folder of each build requirement. NumPy 2 moved its own, and both places are named so that
/// command lines stay the same.
fn requirements_headers(cell: &CellBuild) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for package in children(&Slot::new(&cell.tree.slot()).site) {
        if package.ends_with("numpy") {
            folders.extend([package.join("_core/include"), package.join("core/include")]);
        } else if package.join("include").is_dir() {
            folders.push(package.join("include"));
        }
    }
    folders
}

fn cmake_name(language: Language) -> String {
    format!("{language:?}").to_uppercase()
}

/// A target's name in CMake, which no system library has.
fn id_of(Place { is_module, folder, name }: &Place) -> String {
    if *is_module { format!("module.{}.{name}", folder.replace('/', ".")) } else { format!("library.{name}") }
}

/// nvcc splits an option at commas and drops its backslashes. On Unix it then hands it to a shell, in double quotes.
fn define(name: &str, value: &str, language: Language) -> String {
    if language != Language::Cuda {
        return format!("-D{name}={value}");
    }
    let for_shell = escaped(value, |c| cfg!(unix) && "\\$`".contains(c));
    format!("-D{name}={}", escaped(&for_shell, |c| "\\,\"".contains(c)))
}

/// Words that reach the compiler as they are, in order and with their repeats, where `condition` holds.
fn options(condition: &str, words: &[String]) -> String {
    let words = words.iter().map(|word| escaped(word, |c| c.is_whitespace() || "\\\"';".contains(c)));
    let inert = |c| match c {
        '$' => "$<1:$>".to_owned(),
        '>' => "$<ANGLE-R>".to_owned(),
        _ => c.to_string(),
    };
    let text = String::from_iter(Vec::from_iter(words).join(" ").chars().map(inert));
    if text.is_empty() { text } else { quoted(&format!("$<{condition}:SHELL:{text}>")) }
}

/// A path as one argument. `check_usable` has kept lists and generator expressions out of it.
fn path(path: &Path) -> String {
    quoted(&slashed(path))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text, |c| "\\\"$".contains(c)))
}

fn escaped(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if is_special(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
