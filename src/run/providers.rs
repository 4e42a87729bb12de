//! Finds the libraries that come with the distributions on which a wheel depends, such as torch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pep508_rs::{ExtraName, MarkerEnvironment, PackageName};
use regex::regex;

use super::task::Task;
use crate::backend::Built;
use crate::binary::Library;
use crate::bundle::{self, Provided};
use crate::contents::Contents;
use crate::error::{Error, Result, first_few};
use crate::plan::Cell;
use crate::system::files::{children, name_of};
use crate::system::limits::{LARGE_FILE, TEXT_FILE};
use crate::wheel::{Metadata, Requirement};

/// A distribution's normalised name, and the extras that are asked of it.
type Wanted = (String, Vec<ExtraName>);

/// Follows requirements through the installed distributions, and notes the libraries of each.
struct Search {
    /// The dist-info folders, by their distribution's normalised name.
    installed: BTreeMap<String, PathBuf>,
    markers: MarkerEnvironment,
    followed: BTreeSet<Wanted>,
}

/// `settings`, with what the wheel's requirements bring. They are looked for among the build requirements, in
/// `runtime.search`, and where the binaries' search paths lead.
pub fn add_to(
    settings: &bundle::LibrarySettings,
    cell: &Cell,
    metadata: &Metadata,
    built: &Built,
    contents: &Contents,
) -> Result<bundle::LibrarySettings> {
    let mut settings = settings.clone();
    let markers = cell.interpreter.marker_environment()?;
    let declared = requirements(metadata, &markers, &[]);
    if declared.is_empty() && !cell.build.may_import_undeclared() {
        return Ok(settings);
    }
    let installed = installed_distributions(built, &settings.search);
    // Many torch extensions import it, and leave it to their users to install.
    let mut undeclared =
        if cell.build.may_import_undeclared() { imported_names(contents) } else { BTreeSet::new() };
    undeclared.retain(|name| installed.contains_key(name));

    let mut search = Search { installed, markers, followed: BTreeSet::new() };
    for wanted in declared {
        search.follow(wanted, true, &mut settings);
    }
    for name in undeclared {
        search.follow((name, Vec::new()), false, &mut settings);
    }
    Ok(settings)
}

impl Search {
    /// Adds to `settings` the libraries of `root` and of all that it requires. They all count as `root`'s.
    fn follow(&mut self, root: Wanted, is_declared: bool, settings: &mut bundle::LibrarySettings) {
        let distribution = root.0.clone();
        let version = self.read(&distribution).map(|(_, metadata)| metadata.version()).unwrap_or_default();
        let mut waiting = vec![root];
        while let Some((name, extras)) = waiting.pop() {
            let is_new = settings.required.insert(name.clone());
            // A distribution that is asked for with other extras requires more, but has the same libraries.
            if !self.followed.insert((name.clone(), extras.clone())) {
                continue;
            }
            let Some((dist_info, metadata)) = self.read(&name) else { continue };
            waiting.extend(requirements(&metadata, &self.markers, &extras));
            if !is_new {
                continue;
            }
            for path in libraries(dist_info) {
                settings.provided.push(Provided {
                    file: dist_info.with_file_name(&path),
                    distribution: distribution.clone(),
                    version: version.clone(),
                    is_declared,
                    path,
                    other_folders: Vec::new(),
                });
            }
        }
    }

    /// An installed distribution's dist-info folder and metadata.
    fn read(&self, name: &str) -> Option<(&Path, Metadata)> {
        let dist_info = self.installed.get(name)?;
        let text = TEXT_FILE.read_lossy(&dist_info.join("METADATA")).ok()?;
        let metadata = Metadata::parse(&text.replace("\r\n", "\n")).ok()?;
        Some((dist_info, metadata))
    }
}

/// The first dist-info folder of each distribution, by its normalised name.
fn installed_distributions(built: &Built, search: &[PathBuf]) -> BTreeMap<String, PathBuf> {
    let mut sites = Vec::from_iter(built.site.iter().chain(search).cloned());
    let binaries = built.linked.iter().filter_map(|file| Library::read(file).ok()?);
    for folder in binaries.flat_map(|binary| binary.search_paths) {
        if let Some(site) = Path::new(&folder).ancestors().find(|above| name_of(above).ends_with("-packages"))
        {
            sites.push(site.to_owned());
        }
    }
    let mut installed = BTreeMap::new();
    for folder in sites.iter().flat_map(|site| children(site)) {
        let folder_name = name_of(&folder);
        let distribution = folder_name.split('-').next().unwrap_or_default();
        if folder_name.ends_with(".dist-info")
            && let Ok(name) = distribution.parse::<PackageName>()
        {
            installed.entry(name.to_string()).or_insert(folder);
        }
    }
    installed
}

/// The requirements that apply when the distribution is installed with these `extras`.
fn requirements(metadata: &Metadata, markers: &MarkerEnvironment, extras: &[ExtraName]) -> Vec<Wanted> {
    let all = metadata.all("Requires-Dist").flat_map(Requirement::parse);
    all.filter(|requirement| requirement.applies_with(markers, extras))
        .map(|requirement| (requirement.unmarked.name.to_string(), requirement.unmarked.extras))
        .collect()
}

/// The paths of a distribution's shared libraries, from its site-packages.
fn libraries(dist_info: &Path) -> Vec<String> {
    let record = LARGE_FILE.read_lossy(&dist_info.join("RECORD")).unwrap_or_default();
    let paths = regex!(r"(?m)^([^.,\n][^,\n]*\.(?:so[.\d]*|dylib|dll)),").captures_iter(&record);
    paths.map(|found| found[1].replace('\\', "/")).collect()
}

/// The top-level packages that the wheel's `__init__.py` files always import.
fn imported_names(contents: &Contents) -> BTreeSet<String> {
    let files = contents
        .iter()
        .filter(|(path, _)| path.ends_with("__init__.py"))
        .filter_map(|(_, entry)| entry.path());
    let code: String = files.flat_map(|file| TEXT_FILE.read_lossy(file)).map(|text| text + "\n").collect();
    let names = regex!(r"(?m)^(?:import|from) +(\w+)").captures_iter(&code);
    names.map(|found| found[1].to_lowercase().replace('_', "-")).collect()
}

/// Says which libraries were left to other distributions.
pub fn tell(task: &Task, provided: &[Provided]) {
    let (declared, undeclared): (Vec<_>, Vec<_>) = provided.iter().partition(|library| library.is_declared);
    if let Some((owners, files)) = owners_and_files(&declared) {
        let note = format!("{}: not bundled, since the wheel depends on {owners}: {files}", task.cell.id);
        task.log.observer.note(&note);
    }
    if let Some((owners, files)) = owners_and_files(&undeclared) {
        let warning = Error::step(format!("the wheel needs the libraries of {owners}, and does not say so"))
            .detail(format!("not bundled: {files}"))
            .hint("name the release that it is built against in `wheel.requires`");
        task.warn(&warning);
    }
}

/// The libraries' distributions and names, as two lists for a message. `None` if there are no libraries.
fn owners_and_files(libraries: &[&Provided]) -> Option<(String, String)> {
    let owners = first_few(BTreeSet::from_iter(libraries.iter().map(|library| &library.distribution)));
    let files = first_few(libraries.iter().map(|library| library.name()));
    if files.is_empty() { None } else { Some((owners, files)) }
}
