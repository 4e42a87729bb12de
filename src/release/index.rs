//! A static simple index. Its PEP 691 files are all the state that it has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::folder::{about, is_sdist};
use super::sdist::Sdist;
use super::wheel::Wheel;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::html::escape;
use crate::system::files::{self, copy_whole, follow, lock, name_of, remove_dead_partials};
use crate::system::process::check_interrupt;
use crate::system::stamp::{digest, file_digest};
use crate::system::walk::Walk;
use crate::wheel::FileName;

const JSON: &str = "index.json";
const HTML: &str = "index.html";
const SUMS: &str = "SHA256SUMS";
const API_VERSION: &str = "1.1";

/// The page that lists the projects.
#[derive(Default, Serialize, Deserialize)]
struct Root {
    projects: Vec<Named>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Named {
    name: String,
}

/// The page that lists one project's files.
#[derive(Default, Serialize, Deserialize)]
struct Project {
    files: Vec<File>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct File {
    filename: String,
    url: String,
    hashes: Hashes,
    /// Whatever a user has added, such as `yanked`, is kept.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Hashes {
    sha256: String,
}

/// The index of one label, with every project in it.
struct Index {
    folder: PathBuf,
    root: Root,
    projects: BTreeMap<String, Project>,
}

/// Adds the wheels and sdists to the site, or none of them if one is refused. Gives their places in it.
pub fn index(wheels: &[PathBuf], site: &Path, observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    files::check_writable(site).map_err(|error| error.hint("name another folder with -o"))?;
    fs_err::create_dir_all(follow(site)?).map_err(|error| Error::from(error).into_input())?;
    let _lock =
        lock(&site.join(files::INDEX_LOCK), || observer.note("waiting for another run on this site"))?;
    let mut indexes = BTreeMap::from([(None, Index::read(site)?)]);
    // The deepest folders are those of a label's projects.
    for folder in Walk::new(site).max_depth(2).follow_links().folders() {
        remove_dead_partials(&folder);
    }
    let mut places = Vec::new();
    for path in wheels {
        check_interrupt()?;
        let name = FileName::of_distribution(&name_of(path)).map_err(|error| about(path, error))?;
        let label = name.label();
        if let Some(folder) = &label
            && !indexes.contains_key(&label)
        {
            indexes.insert(label.clone(), Index::read(&site.join(folder))?);
        }
        let index = indexes.get_mut(&label).expect("it was read");
        places.push(index.add(path, &name).map_err(|error| about(path, error))?);
    }
    if let Some(label) = indexes.keys().flatten().find(|label| indexes[&None].projects.contains_key(*label)) {
        let fault = format!("{label} is both a project and a label, which need the same folder");
        return Err(Error::input(fault).hint("change `wheel.label`, or use another site"));
    }
    // A page never names a file that is not there yet.
    for (wheel, place) in wheels.iter().zip(&places) {
        copy_in(wheel, place)?;
    }
    indexes.into_values().try_for_each(Index::write)?;
    Ok(places)
}

impl Index {
    fn read(folder: &Path) -> Result<Self> {
        let root: Root = read_page(folder)?.unwrap_or_default();
        let mut projects = BTreeMap::new();
        for Named { name } in &root.projects {
            let is_valid_name = name.parse::<pep508_rs::PackageName>().is_ok();
            let page = if is_valid_name { read_page(&folder.join(name))? } else { None };
            projects.insert(name.clone(), page.ok_or_else(|| unusable(&folder.join(name), "it is missing"))?);
        }
        Ok(Self { folder: folder.to_owned(), root, projects })
    }

    fn add(&mut self, path: &Path, name: &FileName) -> Result<PathBuf> {
        let folder = self.folder.join(&name.project);
        if !self.projects.contains_key(&name.project) {
            self.projects.insert(name.project.clone(), read_page(&folder)?.unwrap_or_default());
        }
        let files = &mut self.projects.get_mut(&name.project).expect("it was read").files;
        let has_same_name = |file: &&File| {
            FileName::of_distribution(&file.filename).is_ok_and(|other| other.normal == name.normal)
        };
        let listed = files.iter().find(has_same_name);
        let place = folder.join(listed.map_or(&name.text, |file| &file.filename));
        let sha256 = file_digest(path)?;
        if listed.is_some_and(|file| file.hashes.sha256 != sha256)
            || (place.exists() && file_digest(&place)? != sha256)
        {
            return Err(Error::step("the index already has this name, with other bytes")
                .detail(place.display().to_string())
                .hint("give the new wheel a new version or build tag: users' lock files hold the old hash"));
        }
        if listed.is_none() {
            files.push(File::describe(path, name, sha256)?);
        }
        Ok(place)
    }

    fn write(mut self) -> Result<()> {
        let mut sums = String::new();
        for (name, project) in &mut self.projects {
            project.files.sort_by(|one, other| one.filename.cmp(&other.filename));
            let names =
                project.files.iter().filter_map(|file| FileName::of_distribution(&file.filename).ok());
            let versions = BTreeSet::from_iter(names.map(|name| name.version));
            project.rest.insert("name".into(), json!(name));
            project.rest.insert("versions".into(), versions.iter().map(ToString::to_string).collect());
            project.rest.insert("meta".into(), json!({"api-version": API_VERSION}));
            write_page(&self.folder.join(name), project, name, project.files.iter().map(File::link))?;
            sums.extend(
                project
                    .files
                    .iter()
                    .map(|file| format!("{}  {name}/{}\n", file.hashes.sha256, file.filename)),
            );
        }
        self.root.projects = self.projects.into_keys().map(|name| Named { name }).collect();
        self.root.rest.insert("meta".into(), json!({"api-version": API_VERSION}));
        let links = self.root.projects.iter().map(|Named { name }| format!("<a href=\"{name}/\">{name}</a>"));
        write_page(&self.folder, &self.root, "Projects", links)?;
        if sums.is_empty() { Ok(()) } else { write_if_changed(&self.folder.join(SUMS), sums) }
    }
}

impl File {
    /// The entry for a wheel or an sdist. It reads the whole file, so that a damaged one is refused.
    fn describe(path: &Path, name: &FileName, sha256: String) -> Result<Self> {
        let mut rest = Map::new();
        rest.insert("size".into(), json!(fs_err::metadata(path)?.len()));
        let metadata = if name.is_sdist() {
            Sdist::open(path)?.metadata
        } else {
            let mut wheel = Wheel::open(path)?;
            if let Some(wrong_record) = wheel.read_all(|_| None::<()>, |_, _| ())? {
                return Err(wrong_record);
            }
            rest.insert("core-metadata".into(), json!({"sha256": digest(&wheel.metadata_file)}));
            wheel.metadata
        };
        if let Some(specifier) = metadata.requires_python() {
            rest.insert("requires-python".into(), json!(specifier));
        }
        // S3 reads a `+` as a space.
        let url = name.text.replace('+', "%2B");
        Ok(Self { filename: name.text.clone(), url, hashes: Hashes { sha256 }, rest })
    }

    fn link(&self) -> String {
        let text = |key: &str| self.rest.get(key).and_then(Value::as_str).map(str::to_owned);
        let metadata = self.rest.get("core-metadata").and_then(|hashes| hashes["sha256"].as_str());
        let metadata = metadata.map(|hash| format!("sha256={hash}"));
        let is_yanked = self.rest.get("yanked") == Some(&Value::Bool(true));
        let attributes = [
            ("href", Some(format!("{}#sha256={}", self.url, self.hashes.sha256))),
            ("data-requires-python", text("requires-python")),
            ("data-core-metadata", metadata.clone()),
            // Its name before PEP 714.
            ("data-dist-info-metadata", metadata),
            ("data-yanked", text("yanked").or(is_yanked.then(String::new))),
        ];
        let spelt =
            attributes.into_iter().filter_map(|(key, value)| Some(format!(" {key}=\"{}\"", escape(&value?))));
        format!("<a{}>{}</a>", String::from_iter(spelt), escape(&self.filename))
    }
}

/// `None` for a folder that has no page yet. A page that cannot be read is never taken for an empty one.
fn read_page<Page: DeserializeOwned>(folder: &Path) -> Result<Option<Page>> {
    if !folder.join(JSON).exists() {
        if folder.is_file() || [HTML, SUMS].iter().any(|file| folder.join(file).exists()) {
            return Err(unusable(folder, "it is missing, and other files are in its way"));
        }
        return Ok(None);
    }
    let text = crate::system::limits::LARGE_FILE.read_text(&folder.join(JSON))?;
    let page: Value = serde_json::from_str(&text).map_err(|error| unusable(folder, error))?;
    if !matches!(page["meta"]["api-version"].as_str(), Some("1.0" | API_VERSION)) {
        return Err(unusable(folder, format!("its api-version is not {API_VERSION}")));
    }
    serde_json::from_value(page).map(Some).map_err(|error| unusable(folder, error))
}

fn unusable(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot add to {}", folder.join(JSON).display()))
        .detail(cause.to_string())
        .hint("restore that file if whlfactory wrote the index there, or else name another folder with -o")
}

/// The JSON goes first, since it tells later runs that the HTML is ours.
fn write_page(
    folder: &Path,
    page: &impl Serialize,
    title: &str,
    links: impl Iterator<Item = String>,
) -> Result<()> {
    write_if_changed(&folder.join(JSON), serde_json::to_string_pretty(page).expect("it is JSON") + "\n")?;
    let links = String::from_iter(links.map(|link| link + "<br>\n"));
    let html = format!(
        "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"pypi:repository-version\" content=\"{API_VERSION}\">\n\
         <title>{title}</title>\n</head>\n<body>\n{links}</body>\n</html>\n"
    );
    write_if_changed(&folder.join(HTML), html)
}

/// A wheel gets its PEP 658 metadata beside it.
fn copy_in(file: &Path, place: &Path) -> Result<()> {
    check_interrupt()?;
    if !is_sdist(file) {
        write_if_changed(&place.with_added_extension("metadata"), Wheel::open(file)?.metadata_file)?;
    }
    if place.exists() { Ok(()) } else { copy_whole(file, &follow(place)?) }
}

/// A site's file may be a link, which stays one.
fn write_if_changed(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if path.exists() && !path.is_file() {
        return Err(Error::input(format!("{} is not an ordinary file", path.display()))
            .hint("move it away, or name another folder with -o"));
    }
    files::write_if_changed(&follow(path)?, bytes)
}
