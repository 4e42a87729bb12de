//! Reads `build.targets`, and leaves out those that are switched off or have no source for the flavour.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::options::{Link, Place, Target};
use super::pattern::{Language, Pattern, check_usable, resolve};
use crate::backend::Request;
use crate::backend::third_party::is_plain;
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::recipe::targets::{self as written, Switch, merged};
use crate::project::recipe::{Flavour, Text};
use crate::toolchain::gpu::Vendor;

pub fn selected(request: &Request) -> Result<Vec<Target>> {
    let Request { project, flags, flavour, .. } = request;
    let entries = merged(flavour.layer.build.or_default().targets.items());
    if entries.is_empty() {
        let error = Error::input("`backend: sources` has no `targets`");
        let hint = "list them, as in targets: [{library: demo/core, sources: [\"native/*.cpp\"]}]";
        return Err(project.file.point_at(error.hint(hint), "backend:"));
    }
    let places: Vec<Place> = entries.iter().map(|entry| place(request, entry)).collect::<Result<_>>()?;
    check_switches(request)?;
    let mut targets = Vec::new();
    for (at, (entry, place)) in entries.iter().zip(&places).enumerate() {
        let point = |error| project.file.point_at(error, &title(entry));
        // The loader knows a library by its file's name alone.
        let clashes = |other: &Place| !other.is_module && other.name.eq_ignore_ascii_case(&place.name);
        if !place.is_module && places[..at].iter().any(clashes) {
            let error = Error::input(format!("two libraries are called {}", place.name));
            return Err(point(error.hint("rename one")));
        }
        let is_on = match entry.optional.get() {
            None => true,
            Some(Switch::On) => !flags.without.contains(&place.name),
            Some(Switch::Off) => flags.with.contains(&place.name),
        };
        if is_on && let Some(sources) = sources(request, entry).map_err(point)? {
            targets.push(target(request, entry, place.clone(), sources, &places).map_err(point)?);
        }
    }
    Ok(targets)
}

/// The text by which an error finds the entry in the recipe.
fn title(entry: &written::Target) -> String {
    entry.library.get().or(entry.module.get()).map_or("targets:".to_owned(), Text::to_string)
}

fn is_identifier(name: &str) -> bool {
    is_plain(name) && !name.contains(['-', '+', '.']) && !name.starts_with(|c: char| c.is_ascii_digit())
}

fn place(request: &Request, entry: &written::Target) -> Result<Place> {
    let refuse = |message: String, hint| {
        request.project.file.point_at(Error::input(message).hint(hint), &title(entry))
    };
    let (text, is_module) = match (entry.library.get(), entry.module.get()) {
        (Some(text), None) => (request.placeholders.fill(text)?, false),
        (None, Some(text)) => (request.placeholders.fill(text)?, true),
        _ => return Err(refuse("a target needs either `library` or `module`".to_owned(), "give it one")),
    };
    let mut parts: Vec<&str> = text.split(if is_module { '.' } else { '/' }).collect();
    let has_suffix = [".so", ".dll", ".dylib"].iter().any(|suffix| text.ends_with(suffix));
    if is_module && !parts.iter().all(|part| is_identifier(part)) {
        let hint = "write it as in `import demo._native`";
        return Err(refuse(format!("a module cannot be called {text:?}"), hint));
    }
    if !is_module && (has_suffix || !parts.iter().all(|part| is_plain(part))) {
        let hint = "write its path in the wheel, in ASCII and with no suffix, as in demo/bin/core";
        return Err(refuse(format!("a library cannot be called {text:?}"), hint));
    }
    let name = parts.pop().unwrap_or_default().to_owned();
    Ok(Place { is_module, folder: parts.join("/"), name })
}

/// The names that `--with` and `--without` switch. One is known if any flavour has it on any system, so that one
/// command line serves a whole release.
pub fn optional_targets(request: &Request) -> BTreeSet<String> {
    let recipe = &request.project.file.recipe;
    let mut known = BTreeSet::new();
    for flavour in recipe.named_flavours().into_iter().map(|(_, flavour)| flavour).chain([Flavour::default()])
    {
        for layer in [Os::Linux, Os::Windows, Os::Macos].map(|os| recipe.layer_for(&flavour, os)) {
            let entries = merged(layer.build.or_default().targets.items());
            let optional = entries.iter().filter(|entry| entry.optional.get().is_some());
            known.extend(optional.filter_map(|entry| Some(place(request, entry).ok()?.name)));
        }
    }
    known
}

/// A name of `--with` that is no target is a library's, so only those of `--without` can be unknown.
fn check_switches(request: &Request) -> Result<()> {
    let flags = request.flags;
    let known = optional_targets(request);
    if let Some(name) = flags.without.iter().find(|name| !known.contains(*name)) {
        let names = Vec::from_iter(known).join(", ");
        let hint = if names.is_empty() {
            "mark one with `optional: on` or `optional: off`".to_owned()
        } else {
            format!("its optional targets are: {names}")
        };
        return Err(Error::input(format!("the recipe has no optional target `{name}`")).hint(hint));
    }
    match flags.with.iter().find(|name| flags.without.contains(name)) {
        Some(name) => Err(Error::input(format!("both --with and --without name {name}")).hint("drop one")),
        None => Ok(()),
    }
}

/// Whether a command may yet make this file.
fn may_appear(request: &Request, path: &Path) -> bool {
    request.project.prepares() || path.starts_with(&request.flavour.tree.root)
}

fn check_exists(request: &Request, path: &Path, hint: &str) -> Result<()> {
    if path.exists() || may_appear(request, path) {
        return Ok(());
    }
    Err(Error::input(format!("{} does not exist", path.display())).hint(hint))
}

/// A target's sources. `None` if this flavour can compile none of them.
fn sources(request: &Request, entry: &written::Target) -> Result<Option<Vec<Pattern>>> {
    if entry.sources.items().is_empty() {
        return Err(Error::input(format!("{} has no `sources`", title(entry)))
            .hint("list them; to add to another entry, spell its name the same way"));
    }
    let vendor = request.flavour.vendor();
    let mut patterns = Vec::new();
    let mut has_files = false;
    for text in entry.sources.items() {
        let (start, glob) = match request.placeholders.glob(text)? {
            Some((folder, glob)) => (folder, Some(glob)),
            None => (request.placeholders.path(text)?, None),
        };
        let pattern = Pattern { written: text.to_string(), start, glob };
        has_files |= if may_appear(request, &pattern.start) {
            Language::of(pattern.written.as_ref()).is_none_or(|language| language.suits(vendor))
        } else {
            !resolve(std::slice::from_ref(&pattern), vendor, |_| {})?.is_empty()
        };
        patterns.push(pattern);
    }
    Ok(has_files.then_some(patterns))
}

fn target(
    request: &Request,
    entry: &written::Target,
    place: Place,
    sources: Vec<Pattern>,
    places: &[Place],
) -> Result<Target> {
    let placeholders = &request.placeholders;
    let mut include = Vec::new();
    for folder in placeholders.paths(entry.include.items())? {
        check_exists(request, &folder, "`include` takes folders, which start at the recipe's folder")?;
        include.push(check_usable(folder)?);
    }
    let mut macros = BTreeMap::new();
    for (name, text) in entry.define.entries() {
        let value = placeholders.fill(text)?;
        check_macro(name, &value)?;
        macros.insert(name.to_owned(), value);
    }
    let written::Flags { c, cxx, cuda, hip } = entry.flags.or_default();
    let mut flags = BTreeMap::new();
    for (language, texts) in
        [(Language::C, c), (Language::Cxx, cxx), (Language::Cuda, cuda), (Language::Hip, hip)]
    {
        flags.insert(language, placeholders.fill_all(texts.items())?);
    }
    let links = entry.link.items().iter().filter_map(|text| link(request, text, places).transpose());
    let declared = request.flavour.layer.build.or_default().third_party;
    let third_parties = entry.third_party.items().to_vec();
    if let Some(name) = third_parties.iter().find(|name| declared.entries().all(|(known, _)| known != *name))
    {
        return Err(Error::input(format!("`build.third-party` has no entry `{name}`")).hint("add it there"));
    }
    let cxx_standard = entry.cxx_standard.get().copied();
    let fast_math = entry.fast_math.or_default();
    let links = links.collect::<Result<_>>()?;
    Ok(Target { place, sources, include, macros, links, flags, cxx_standard, fast_math, third_parties })
}

pub fn check_macro(name: &str, value: &str) -> Result<()> {
    if is_identifier(name) && !value.contains(['\n', '\r']) {
        return Ok(());
    }
    Err(Error::input(format!("a compiler cannot take the macro {name:?} = {value:?}"))
        .hint("name it with letters, digits and `_`, and keep its value on one line"))
}

/// `None` for a library of another flavour's toolkit.
fn link(request: &Request, text: &Text, places: &[Place]) -> Result<Option<Link>> {
    let word = request.placeholders.fill(text)?;
    let file = request.placeholders.path(text)?;
    let is_named = |place: &&Place| word == place.name || word == format!("{}/{}", place.folder, place.name);
    if let Some(sibling) = places.iter().filter(|place| !place.is_module).find(is_named) {
        return Ok(Some(Link::Sibling(sibling.clone())));
    }
    // These keep their order, and CMake puts them on the command line unquoted.
    let marks = if word.starts_with('-') { "_-+.:,=/" } else { "_-+.:" };
    let is_name = word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    let is_file =
        file.is_file() && [".a", ".so", ".lib", ".dylib"].iter().any(|suffix| word.contains(suffix));
    let vendor = request.flavour.vendor();
    Ok(match word.split_once("::") {
        _ if word.is_empty() => None,
        Some(("CUDA", _)) if is_name => (vendor == Some(Vendor::Cuda)).then_some(Link::Toolkit(word)),
        Some(("hip", _)) if is_name => (vendor == Some(Vendor::Hip)).then_some(Link::Toolkit(word)),
        _ if is_name && !is_file => Some(Link::Name(word)),
        _ if word.starts_with('-') => Some(Link::Flag(word)),
        _ => {
            check_exists(request, &file, "`link` takes a library of the recipe, a name, a file or a flag")?;
            Some(Link::File(check_usable(file)?))
        }
    })
}
