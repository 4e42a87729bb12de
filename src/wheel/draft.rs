//! One wheel in the making: which members it has, where, and in what order.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::archive::Archive;
use super::input::Input;
use super::library::LibraryRecord;
use super::metadata::Metadata;
use super::name;
use super::packer::{Item, Packer};
use super::sbom;
use super::stream::Blob;
use crate::contents::{Contents, DATA, DATA_FOLDERS, DIST_INFO, Entry, Source};
use crate::error::{Error, Result};

const ORIGIN: &str = "the wheel's own metadata";

/// A wheel's metadata and tags.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    pub metadata: &'a Metadata,
    pub tag: &'a str,
    pub build_tag: Option<&'a str>,
    pub purelib: bool,
}

/// The contents of a wheel that has yet to be written.
pub struct Draft<'a> {
    packer: &'a Packer<'a>,
    contents: Contents,
    files: HashMap<PathBuf, Result<Arc<Item>>>,
    bundled: Vec<BundledLibrary>,
    /// The digest of the project's sources.
    pub(crate) sources: Option<String>,
}

/// A library that the wheel's bill of materials lists.
struct BundledLibrary {
    /// Its original name.
    name: String,
    /// In the contents.
    path: String,
    version: Option<String>,
    /// The URL of the package that it came in.
    purl: Option<String>,
}

impl Packer<'_> {
    /// Notes the state of each source file. One that changes before it is secured or written is an error.
    pub fn draft(&self, contents: Contents) -> Draft<'_> {
        let paths = contents.iter().filter_map(|(_, entry)| entry.path());
        let files =
            paths.map(|path| (path.to_owned(), Input::file(path).map(|input| Arc::new(self.item(input)))));
        Draft { packer: self, files: files.collect(), contents, bundled: Vec::new(), sources: None }
    }
}

impl Draft<'_> {
    /// Compresses these source files now, so that they may be overwritten or deleted. The caller holds a permit.
    pub fn secure(&mut self, at_risk: impl Fn(&Path) -> bool) -> Result<()> {
        let items = self.files.keys().filter(|path| at_risk(path)).map(|path| self.file(path));
        self.packer.compress_all(items.collect::<Result<_>>()?)
    }

    /// Has the wheel list this file of its contents as a library that it bundles.
    pub(crate) fn list_release(
        &mut self,
        name: &str,
        path: &str,
        version: Option<String>,
        purl: Option<String>,
    ) {
        self.bundled.push(BundledLibrary { name: name.to_owned(), path: path.to_owned(), version, purl });
    }

    /// The hash of each of these files of its contents, as RECORD spells it. The caller holds a permit.
    pub(crate) fn hashes<'p>(
        &self,
        paths: impl Iterator<Item = &'p String>,
    ) -> Result<BTreeMap<String, String>> {
        let mut items = Vec::new();
        for path in paths {
            if let Some(file) = self.contents.get(path).and_then(Entry::path) {
                items.push((path, self.file(file)?));
            }
        }
        self.packer.compress_all(items.iter().map(|(_, item)| *item).collect())?;
        let hash = |item: &Item| URL_SAFE_NO_PAD.encode(item.blob().digest.sha256);
        Ok(items.into_iter().map(|(path, item)| (path.clone(), hash(item))).collect())
    }

    /// Moves the files of `record` to a draft of their own, and leaves the record in their place.
    pub(crate) fn split_off(&mut self, record: &LibraryRecord) -> Result<Self> {
        let mut contents = Contents::default();
        for path in record.files.keys() {
            if let Some(entry) = self.contents.remove(path) {
                contents.insert(&record.place(path), entry)?;
            }
        }
        let text = format!("{:#}\n", serde_json::json!(record));
        self.contents.insert(&format!("{DIST_INFO}/{}", LibraryRecord::FILE), Entry::bytes(text, ORIGIN))?;
        let moved = self.bundled.extract_if(.., |library| record.files.contains_key(&library.path));
        let bundled =
            moved.map(|library| BundledLibrary { path: record.place(&library.path), ..library }).collect();
        Ok(Self { packer: self.packer, contents, files: self.files.clone(), bundled, sources: None })
    }

    /// Writes the wheel, or nothing. `progress` gets the bytes done and the total. The caller holds a permit.
    pub fn write(
        self,
        identity: &Identity,
        destination: &Path,
        progress: impl Fn(u64, u64) + Sync,
    ) -> Result<()> {
        let metadata = identity.metadata;
        name::file_name(metadata.name(), &metadata.version(), identity.build_tag, identity.tag)?;
        let stem = metadata.stem()?;
        let dist_info = format!("{stem}.dist-info/");
        let record_path = format!("{stem}.dist-info/RECORD");
        let placed = self.place(identity, &stem)?;
        let mut entries: Vec<_> = placed.iter().filter(|(path, _)| *path != record_path).collect();
        entries.sort_by_key(|(path, _)| path.starts_with(&dist_info));

        let mut generated: HashMap<&str, Item> = HashMap::new();
        for (path, entry) in &entries {
            if let Source::Bytes(bytes) = &entry.source {
                generated.insert(path, self.packer.item(Input::Bytes(bytes.clone())));
            }
        }
        let mut items: Vec<&Item> = Vec::new();
        for (path, entry) in &entries {
            items.push(match &entry.source {
                Source::File(file) => self.file(file)?,
                Source::Bytes(_) => &generated[path],
            });
        }
        let meter = Progress::new(&items, progress);
        let advance = |bytes| meter.add(bytes * Progress::COMPRESSING);
        self.packer.compress(items.clone(), true, &false.into(), &advance)?;

        // The list of libraries takes the hashes that RECORD needs anyway.
        let sbom;
        let place =
            |wanted: &str| entries.iter().position(|(path, _)| *path == wanted).expect("it is placed");
        if !self.bundled.is_empty() {
            let mut libraries = Vec::new();
            for BundledLibrary { name, path, version, purl } in &self.bundled {
                let path = final_path(path, &stem)?;
                let sha256 = items[place(&path)].blob().digest.sha256;
                libraries.push(sbom::Component { name, path, version, purl, sha256 });
            }
            sbom = self.packer.item(Input::Bytes(sbom::document(metadata, &libraries)?));
            self.packer.compress_all(vec![&sbom])?;
            items[place(&format!("{dist_info}{}", sbom::FILE))] = &sbom;
        }

        let mut archive = Archive::create(destination, self.packer)?;
        let mut record = String::new();
        for ((path, entry), item) in entries.iter().zip(items) {
            archive.add(path, entry.executable, item.blob())?;
            record += &record_line(path, Some(item.blob()));
            meter.add(item.input.size());
        }
        record += &record_line(&record_path, None);
        let record = self.packer.item(Input::Bytes(record.into_bytes()));
        self.packer.compress_all(vec![&record])?;
        archive.add(&record_path, false, record.blob())?;
        archive.finish()?;
        meter.finish();
        // The wheel is whole, and the end of the run trims again.
        let _ = self.packer.shared.cache.trim();
        Ok(())
    }

    fn file(&self, path: &Path) -> Result<&Item> {
        self.files[path].as_deref().map_err(Error::clone)
    }

    /// Every member under its final path. RECORD and the list of libraries are there, empty, to keep their places.
    fn place(&self, identity: &Identity, stem: &str) -> Result<Contents> {
        let own = |file: &str| format!("{stem}.dist-info/{file}");
        let mut placed = Contents::default();
        for (path, entry) in self.contents.iter() {
            placed.insert(
                &final_path(path, stem).map_err(|error| error.detail(&entry.origin))?,
                entry.clone(),
            )?;
        }
        for (file, bytes) in &identity.metadata.files {
            // A licence that was staged takes the place of the one that was found.
            if !(file.starts_with("licenses/") && placed.get(&own(file)).is_some()) {
                placed.insert(&own(file), Entry::bytes(bytes.clone(), ORIGIN))?;
            }
        }
        let metadata = identity.metadata.text();
        let wheel = wheel_text(identity, self.sources.as_deref())?;
        let mut written = vec![("METADATA", metadata), ("WHEEL", wheel), ("RECORD", String::new())];
        if !self.bundled.is_empty() {
            written.push((sbom::FILE, String::new()));
        }
        for (file, text) in written {
            if let Some(staged) = placed.get(&own(file)) {
                return Err(Error::step(format!("{} cannot be staged: whlfactory writes it", own(file)))
                    .detail(&staged.origin)
                    .hint("give that file another name or place"));
            }
            placed.insert(&own(file), Entry::bytes(text, ORIGIN))?;
        }
        Ok(placed)
    }
}

/// Fills in the two special folders, and refuses what installers would.
fn final_path(path: &str, stem: &str) -> Result<String> {
    let (top, rest) = path.split_once('/').unwrap_or((path, ""));
    let is_data_folder = rest.split_once('/').is_some_and(|(folder, _)| DATA_FOLDERS.contains(&folder));
    match top {
        DIST_INFO if !rest.is_empty() => Ok(format!("{stem}.dist-info/{rest}")),
        DATA if is_data_folder => Ok(format!("{stem}.data/{rest}")),
        DATA | DIST_INFO => Err(Error::step(format!("installers have no place for {path}"))
            .hint(format!("name a file in {DIST_INFO}, or in one of {DATA}/{{{}}}", DATA_FOLDERS.join(",")))),
        _ if top.strip_suffix(".dist-info").is_some_and(|other| other != stem) => {
            Err(Error::step(format!("{top} would be a second dist-info folder, which installers refuse"))
                .hint("leave it out with `wheel.exclude`"))
        }
        _ if top.ends_with(".data")
            && !rest.is_empty()
            && !(top == format!("{stem}.data") && is_data_folder) =>
        {
            Err(Error::step(format!("pip would take {top} for the wheel's data folder, and refuse {path}"))
                .hint("rename the folder, or move it into a package"))
        }
        _ => Ok(path.to_owned()),
    }
}

fn wheel_text(identity: &Identity, sources: Option<&str>) -> Result<String> {
    // `verify` reads this.
    let sources = sources.map_or(String::new(), |digest| format!(" (sources {digest})"));
    let mut lines = vec![
        "Wheel-Version: 1.0".to_owned(),
        format!("Generator: whlfactory {}{sources}", env!("CARGO_PKG_VERSION")),
        format!("Root-Is-Purelib: {}", identity.purelib),
    ];
    lines.extend(name::expand_tag(identity.tag)?.iter().map(|tag| format!("Tag: {tag}")));
    lines.extend(identity.build_tag.map(|build| format!("Build: {build}")));
    Ok(lines.join("\n") + "\n")
}

fn record_line(path: &str, blob: Option<&Blob>) -> String {
    let path =
        if path.contains([',', '"']) { format!("\"{}\"", path.replace('"', "\"\"")) } else { path.into() };
    match blob {
        Some(Blob { digest, .. }) => {
            format!("{path},sha256={},{}\n", URL_SAFE_NO_PAD.encode(digest.sha256), digest.size)
        }
        None => format!("{path},,\n"),
    }
}

/// Turns compressing and copying into one rising count of bytes, reported a thousand times at most.
struct Progress<'a> {
    total: u64,
    /// The work done, in bytes copied, and the count last reported.
    counts: Mutex<(u64, u64)>,
    report: Box<dyn Fn(u64, u64) + Sync + 'a>,
}

impl<'a> Progress<'a> {
    /// Compressing a byte counts as copying this many.
    const COMPRESSING: u64 = 9;

    fn new(items: &[&Item], report: impl Fn(u64, u64) + Sync + 'a) -> Self {
        let total = items.iter().map(|item| item.input.size()).sum();
        let secured: u64 = items.iter().filter_map(|item| item.blob.get()).map(|blob| blob.digest.size).sum();
        Self { total, counts: Mutex::new((secured * Self::COMPRESSING, 0)), report: Box::new(report) }
    }

    fn add(&self, work: u64) {
        let mut counts = self.counts.lock().expect("the counts are whole");
        let (work_done, reported) = &mut *counts;
        *work_done += work;
        let done = self.total.min(*work_done / (Self::COMPRESSING + 1));
        if done - *reported > self.total / 1000 {
            *reported = done;
            (self.report)(done, self.total);
        }
    }

    fn finish(&self) {
        (self.report)(self.total, self.total);
    }
}
