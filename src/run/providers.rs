//! Finds the libraries that come with the distributions on which a wheel depends, such as torch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pep508_rs::{ExtraName, MarkerEnvironment, PackageName};
use regex::regex;

use super::task::Task;
use crate::backend::Built;
use crate::binary::Library;
use crate::bundle::{Provided, Settings};
use crate::contents::Contents;
use crate::error::{Error, Result, first_few};
use crate::plan::Cell;
use crate::system::files::{children, name_of};
use crate::system::limits::{LARGE_FILE, TEXT_FILE};
use crate::wheel::{Metadata, Requirement};

/// `settings`, with what the wheel's requirements bring. They are looked for among the build requirements, in
/// `runtime.search`, and where the binaries' search paths lead.
pub fn add_to(
    settings: &Settings,
    cell: &Cell,
    metadata: &Metadata,
    built: &Built,
    contents: &Contents,
) -> Result<Settings> {
    let markers = cell.interpreter.marker_environment()?;
    let declared = requirements(metadata, &markers, &[]);
    if declared.is_empty() && !cell.build.makes_wheel {
        return Ok(settings.clone());
    }
    let searched =
        built.linked.iter().filter_map(|file| Library::read(file).ok()?).flat_map(|it| it.search_paths);
    let site_of = |folder: String| {
        Path::new(&folder).ancestors().find(|it| name_of(it).ends_with("-packages")).map(PathBuf::from)
    };
    let sites = built.site.iter().chain(&settings.search).cloned().chain(searched.filter_map(site_of));
    let mut installed = BTreeMap::new();
    for dist_info in sites.flat_map(|site| children(&site)).filter(|it| name_of(it).ends_with(".dist-info")) {
        let name = name_of(&dist_info).split('-').next().and_then(|name| name.parse::<PackageName>().ok());
        name.into_iter().for_each(|name| _ = installed.entry(name.to_string()).or_insert(dist_info.clone()));
    }

    let read = |name: &String| {
        let dist_info = installed.get(name)?;
        let text = TEXT_FILE.read_lossy(&dist_info.join("METADATA")).ok()?;
        Some((dist_info, Metadata::parse(&text.replace("\r\n", "\n")).ok()?))
    };
    // Many torch extensions import it, and leave it to their users to install.
    let imported = if cell.build.makes_wheel { imported_names(contents) } else { BTreeSet::new() };
    let undeclared = imported.into_iter().filter(|name| installed.contains_key(name));
    let roots =
        declared.into_iter().map(|it| (it, true)).chain(undeclared.map(|name| ((name, Vec::new()), false)));
    let (mut settings, mut followed) = (settings.clone(), BTreeSet::new());
    for (root, is_declared) in roots {
        let (distribution, version) =
            (root.0.clone(), read(&root.0).map(|(_, it)| it.version()).unwrap_or_default());
        let mut waiting = vec![root];
        while let Some((name, extras)) = waiting.pop() {
            let is_new = settings.required.insert(name.clone());
            let found = followed.insert((name.clone(), extras.clone())).then(|| read(&name));
            let Some((dist_info, metadata)) = found.flatten() else { continue };
            waiting.extend(requirements(&metadata, &markers, &extras));
            settings.provided.extend(libraries(dist_info).into_iter().filter(|_| is_new).map(|path| {
                Provided {
                    file: dist_info.with_file_name(&path),
                    distribution: distribution.clone(),
                    version: version.clone(),
                    is_declared,
                    path,
                    other_folders: Vec::new(),
                }
            }));
        }
    }
    Ok(settings)
}

/// The name and the extras of each that applies, when the distribution is installed with these `extras`.
fn requirements(
    metadata: &Metadata,
    markers: &MarkerEnvironment,
    extras: &[ExtraName],
) -> Vec<(String, Vec<ExtraName>)> {
    let all = metadata.all("Requires-Dist").flat_map(Requirement::parse);
    all.filter(|it| it.applies_with(markers, extras))
        .map(|it| (it.unmarked.name.to_string(), it.unmarked.extras))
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
    let files =
        contents.iter().filter(|(path, _)| path.ends_with("__init__.py")).filter_map(|(_, it)| it.path());
    let code: String = files.flat_map(|file| TEXT_FILE.read_lossy(file)).map(|text| text + "\n").collect();
    let names = regex!(r"(?m)^(?:import|from) +(\w+)").captures_iter(&code);
    names.map(|found| found[1].to_lowercase().replace('_', "-")).collect()
}

/// Says which libraries were left to other distributions.
pub fn tell(task: &Task, provided: &[Provided]) {
    for is_declared in [true, false] {
        let those = || provided.iter().filter(|it| it.is_declared == is_declared);
        let owners = first_few(BTreeSet::from_iter(those().map(|it| &it.distribution)));
        let files = first_few(those().map(Provided::name));
        match is_declared {
            _ if files.is_empty() => {}
            true => task.log.observer.note(&format!(
                "{}: not bundled, since the wheel depends on {owners}: {files}",
                task.cell.id
            )),
            false => task.warn(
                &Error::step(format!("the wheel needs the libraries of {owners}, and does not say so"))
                    .detail(format!("not bundled: {files}"))
                    .hint("name the release that it is built against in `wheel.requires`"),
            ),
        }
    }
}
