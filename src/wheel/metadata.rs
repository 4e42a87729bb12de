//! A distribution's core metadata, with the other files of its dist-info folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::text::{one_line, read_text};
use super::{entry_points, name, spelling};
use crate::contents::{self, Contents, Entry, check_path};
use crate::error::{Error, Result};
use crate::system::limits::{DIST_INFO, EXPRESSION, METADATA_FIELDS, TEXT_FILE, check_requirement};

/// A distribution's metadata, held in memory. Its name and version are valid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    /// In order, each value as it is written, indented continuation lines included.
    pub(super) fields: Vec<(String, String)>,
    pub(super) description: String,
    /// The file as a backend wrote it, byte for byte, until a field changes.
    #[serde(default)]
    pub(super) verbatim: Option<String>,
    /// By their path in the dist-info folder: entry points, licences.
    pub(super) files: BTreeMap<String, Vec<u8>>,
}

impl Metadata {
    /// Reads what a backend's `prepare_metadata_for_build_wheel` wrote for the project in `root`.
    pub fn from_dist_info(folder: &Path, root: &Path) -> Result<Self> {
        let unusable = |error: Error| error.context("the backend's metadata cannot be used").into_input();
        let mut metadata = Self::read(folder).map_err(unusable)?;
        metadata.complete_licenses(root).map_err(unusable)?;
        Ok(metadata)
    }

    /// Reads the dist-info folder of a finished wheel, so as to write the same again.
    pub(crate) fn of_wheel(folder: &Path) -> Result<Self> {
        let mut metadata = Self::read(folder)?;
        metadata.verbatim = String::from_utf8(TEXT_FILE.read(&folder.join("METADATA"))?).ok();
        Ok(metadata)
    }

    fn read(folder: &Path) -> Result<Self> {
        let mut metadata = Self::parse(&read_text(&folder.join("METADATA"))?)?;
        for file in WalkDir::new(folder).follow_links(true) {
            let file = file?;
            let path = crate::system::files::slashed(file.path().strip_prefix(folder).unwrap_or(file.path()));
            if file.file_type().is_file() && !matches!(&*path, "METADATA" | "WHEEL" | "RECORD") {
                metadata.add_file(path, file.path())?;
            }
        }
        if let Some(bytes) = metadata.files.get(entry_points::FILE) {
            entry_points::check(&String::from_utf8_lossy(bytes))?;
        }
        Ok(metadata)
    }

    /// As it is written.
    pub fn name(&self) -> &str {
        self.get("Name").unwrap_or_default()
    }

    /// Normalised, with its local part.
    pub fn version(&self) -> String {
        let written = self.get("Version").unwrap_or_default();
        name::parse_version(written).map_or_else(|_| written.to_owned(), |version| version.to_string())
    }

    pub fn requires_python(&self) -> Option<&str> {
        self.get("Requires-Python")
    }

    pub(crate) fn has_extra(&self, extra: &str) -> bool {
        let wanted = name::normalise(extra).ok();
        self.all("Provides-Extra").any(|provided| name::normalise(provided).ok() == wanted)
    }

    /// Renames the distribution, also where an extra requires other extras of its own.
    pub fn rename(&mut self, new: &str) -> Result<()> {
        name::normalise(new)?;
        let old = name::normalise(self.name())?;
        for (field, value) in &mut self.fields {
            let text = value.trim_start();
            let (required, rest) = text.split_at(text.find(name::ends_name).unwrap_or(text.len()));
            if field.eq_ignore_ascii_case("Requires-Dist") && name::normalise(required).as_ref() == Ok(&old) {
                *value = format!("{new}{rest}");
            }
        }
        self.set("Name", new);
        Ok(())
    }

    /// Adds a local version label, after the local part that the version may have already.
    pub fn add_label(&mut self, label: &str) -> Result<()> {
        let version = self.version();
        let joint = if version.contains('+') { '.' } else { '+' };
        self.set("Version", &name::parse_version(&format!("{version}{joint}{label}"))?.to_string());
        Ok(())
    }

    pub fn add_requirement(&mut self, text: &str) -> Result<()> {
        let spelt = spelling::spell(text, None)?;
        if self.all("Requires-Dist").any(|known| known == spelt) {
            return Ok(());
        }
        self.push("Requires-Dist", &spelt)
    }

    /// Takes the requirements and extras of `other`, unless they are the same in another spelling. Says whether it did.
    pub(crate) fn adopt_requirements(&mut self, other: &Self) -> bool {
        let spelt = |metadata: &Self| {
            let spell = |text: &str| spelling::spell(text, None).unwrap_or_else(|_| text.to_owned());
            BTreeSet::from_iter(metadata.all("Requires-Dist").map(spell))
        };
        if spelt(self) == spelt(other) {
            return false;
        }
        let is_adopted = |field: &str| {
            ["Requires-Dist", "Provides-Extra"].iter().any(|adopted| adopted.eq_ignore_ascii_case(field))
        };
        self.verbatim = None;
        self.fields.retain(|(field, _)| !is_adopted(field));
        self.fields.extend(other.fields.iter().filter(|(field, _)| is_adopted(field)).cloned());
        true
    }

    /// Makes metadata from `[project]` what scikit-build-core writes under this `minimum-version`.
    pub fn follow_minimum_version(&mut self, minimum: &str) -> Result<()> {
        let minimum = name::parse_version(minimum)?;
        if minimum < Version::new([1, 1]) {
            self.set("Version", &self.version());
        }
        if minimum < Version::new([0, 11]) && self.get("Metadata-Version") == Some("2.2") {
            self.set("Metadata-Version", "2.1");
        }
        if minimum < Version::new([0, 5]) {
            self.set("Name", &name::normalise(self.name())?);
        }
        Ok(())
    }

    /// Gives each licence file that ships its `License-File` field.
    pub(crate) fn name_licenses(&mut self) -> Result<()> {
        let shipped = self.files.keys().filter_map(|path| path.strip_prefix("licenses/"));
        let unnamed = shipped.filter(|file| !self.all("License-File").any(|named| named == *file));
        for file in Vec::from_iter(unnamed.map(str::to_owned)) {
            self.push("License-File", &file)?;
        }
        // Older versions of the format have the files elsewhere.
        if self.get("License-File").is_some() && self.get("Metadata-Version") < Some("2.4") {
            self.set("Metadata-Version", "2.4");
        }
        Ok(())
    }

    /// Adds licence files, each under its path in the folder `licenses`, and names them.
    pub(crate) fn add_licenses(&mut self, files: &BTreeMap<String, PathBuf>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        if self.get("Metadata-Version") < Some("2.4") {
            self.move_old_licenses();
        }
        for (name, file) in files {
            let place = format!("licenses/{name}");
            check_path(&place)?;
            self.add_file(place.clone(), file)?;
            // The format demands UTF-8, and an old licence may be in Latin-1.
            if let Some(bytes) = self.files.get_mut(&place)
                && std::str::from_utf8(bytes).is_err()
            {
                *bytes = String::from_iter(bytes.iter().copied().map(char::from)).into_bytes();
            }
        }
        self.name_licenses()
    }

    /// Readies the `License-File` fields for version 2.4, in which each must name a file under `licenses`.
    ///
    /// setuptools used to put the files beside METADATA. They stay there too, for code that reads them.
    fn move_old_licenses(&mut self) {
        for named in Vec::from_iter(self.all("License-File").map(str::to_owned)) {
            let base = named.rsplit('/').next().unwrap_or_default();
            let name = if check_path(&named).is_ok() { &named } else { base };
            if let Some(bytes) = self.files.get(base).cloned() {
                self.files.entry(format!("licenses/{name}")).or_insert(bytes);
            }
        }
        self.verbatim = None;
        self.fields.retain(|(field, _)| !field.eq_ignore_ascii_case("License-File"));
    }

    /// `NAME-VERSION`, as file names spell it.
    pub fn stem(&self) -> Result<String> {
        name::stem(self.name(), &self.version())
    }

    /// A dist-info folder for a package that no installer has placed.
    pub fn dist_info(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        let files = self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.clone()));
        for (name, bytes) in files.chain([("METADATA", self.text().into_bytes())]) {
            contents
                .insert(&format!("{}/{name}", contents::DIST_INFO), Entry::bytes(bytes, "the metadata"))?;
        }
        Ok(contents)
    }

    /// The `PKG-INFO` of an sdist that whlfactory writes.
    pub(crate) fn pkg_info(&self) -> Result<String> {
        let mut metadata = self.clone();
        if self.get("Metadata-Version") == Some("2.1") {
            metadata.set("Metadata-Version", "2.2");
        }
        // A flavour and its libraries may add to the requirements.
        metadata.push("Dynamic", "Requires-Dist")?;
        Ok(metadata.text())
    }

    /// The metadata of the wheel `name`, which holds this distribution's libraries. It has the same version and licences.
    pub(crate) fn for_libraries(&self, name: &str) -> Result<Self> {
        let is_kept = |field: &str| {
            ["Metadata-Version", "Name", "Version", "Project-URL"].contains(&field)
                || field.starts_with("License")
        };
        let licences = Vec::from_iter(self.all("License-File"));
        let is_licence = |path: &str| path.starts_with("licenses/") || licences.contains(&path);
        let mut metadata = Self {
            fields: self.fields.iter().filter(|(field, _)| is_kept(field)).cloned().collect(),
            files: self.files.clone().into_iter().filter(|(path, _)| is_licence(path)).collect(),
            ..Self::default()
        };
        metadata.rename(name)?;
        metadata.push("Summary", &format!("The shared libraries of {}", self.name()))?;
        Ok(metadata)
    }

    /// The `METADATA` file.
    pub(super) fn text(&self) -> String {
        if let Some(text) = &self.verbatim {
            return text.clone();
        }
        let fields: String = self.fields.iter().map(|(field, value)| format!("{field}: {value}\n")).collect();
        format!("{fields}\n{}", self.description)
    }

    /// Adds a field of one line.
    pub(super) fn push(&mut self, field: &str, value: &str) -> Result<()> {
        self.verbatim = None;
        self.fields.push((field.to_owned(), one_line(value)?.to_owned()));
        Ok(())
    }

    /// Reads `file` into this place in the dist-info folder.
    pub(super) fn add_file(&mut self, place: String, file: &Path) -> Result<()> {
        self.files.insert(place, TEXT_FILE.read(file)?);
        DIST_INFO.check("the dist-info folder", self.files.values().map(Vec::len).sum::<usize>())
    }

    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let fields = self.fields.iter().filter(move |(field, _)| field.eq_ignore_ascii_case(wanted));
        fields.map(|(_, value)| value.trim())
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.all(wanted).next()
    }

    fn set(&mut self, wanted: &str, new: &str) {
        self.verbatim = None;
        for (_, value) in self.fields.iter_mut().filter(|(field, _)| field.eq_ignore_ascii_case(wanted)) {
            new.clone_into(value);
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let (head, description) = text.split_once("\n\n").unwrap_or((text, ""));
        let mut metadata = Self { description: description.to_owned(), ..Self::default() };
        for line in head.lines() {
            METADATA_FIELDS.check("METADATA", metadata.fields.len())?;
            match (metadata.fields.last_mut(), line.split_once(':')) {
                (Some((_, value)), _) if line.starts_with([' ', '\t']) => *value += &format!("\n{line}"),
                (_, Some((field, value))) => {
                    let value = value.strip_prefix(' ').unwrap_or(value);
                    metadata.fields.push((field.to_owned(), value.to_owned()));
                }
                _ => return Err(Error::input(format!("METADATA has a line that is no field: {line:?}"))),
            }
        }
        metadata.stem()?;
        metadata.all("Requires-Dist").try_for_each(check_requirement)?;
        metadata.all("Requires-Python").try_for_each(|text| EXPRESSION.check_text("the specifier", text))?;
        Ok(metadata)
    }

    /// Fetches each `License-File` that the backend named and did not copy.
    fn complete_licenses(&mut self, root: &Path) -> Result<()> {
        let version = name::parse_version(self.get("Metadata-Version").unwrap_or_default())?;
        for named in self.all("License-File").map(str::to_owned).collect::<Vec<_>>() {
            let place = format!("licenses/{named}");
            // Before 2.4 there was no rule, and setuptools put them beside METADATA.
            let beside = self.files.contains_key(named.rsplit('/').next().unwrap_or_default());
            if self.files.contains_key(&place) || (beside && version < Version::new([2, 4])) {
                continue;
            }
            check_path(&place)?;
            self.add_file(place, &root.join(&named))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Metadata-Version: 2.1\nName: My.Pkg\nVersion: 1.0+g1f\nLicense: a\n   \n   b: c\n\
        Requires-Dist: my_pkg[a]; extra == \"all\"\nRequires-Dist: my-pkg-data\n\nFrom here\n\non\n";

    #[test]
    fn a_backends_text_is_kept() {
        assert_eq!(Metadata::parse(TEXT).unwrap().text(), TEXT);
        assert!(Metadata::parse("Name: a\n\nVersion: 1\n").is_err());
    }

    #[test]
    fn a_finished_wheels_file_keeps_its_bytes_and_a_label_keeps_its_spaces() {
        let folder = tempfile::tempdir().unwrap();
        for text in [
            "Name:a\r\nVersion: 1\r\nLicense:  MIT\r\nSummary:\r\n\r\nb\rc",
            "Name: a\nVersion: 1\nLicense:  MIT",
        ] {
            fs_err::write(folder.path().join("METADATA"), text).unwrap();
            let mut metadata = Metadata::of_wheel(folder.path()).unwrap();
            assert_eq!(metadata.text(), text);
            metadata.add_label("cpu").unwrap();
            assert!(metadata.text().starts_with("Name: a\nVersion: 1+cpu\nLicense:  MIT\n"));
        }
    }

    #[test]
    fn requirements_are_adopted_only_if_they_differ() {
        let with = |lines: &str| Metadata::parse(&format!("Name: a\nVersion: 1\n{lines}")).unwrap();
        let mut metadata = with("Requires-Dist: b>=1; extra == \"x\"");
        assert!(!metadata.adopt_requirements(&with("Requires-Dist: b (>=1) ; extra == 'x'")));
        assert!(metadata.adopt_requirements(&with("Requires-Dist: c")));
        assert_eq!(Vec::from_iter(metadata.all("Requires-Dist")), ["c"]);
    }

    #[test]
    fn a_flavour_changes_name_version_and_requirements() {
        let mut metadata = Metadata::parse(TEXT).unwrap();
        metadata.rename("my-pkg-cuda").unwrap();
        metadata.add_label("CU129-single").unwrap();
        for _ in 0..2 {
            metadata.add_requirement("cudart >=12, <13").unwrap();
        }
        assert_eq!((metadata.name(), &*metadata.version()), ("my-pkg-cuda", "1.0+g1f.cu129.single"));
        assert_eq!(
            Vec::from_iter(metadata.all("Requires-Dist")),
            ["my-pkg-cuda[a]; extra == \"all\"", "my-pkg-data", "cudart<13,>=12"]
        );
        assert!(metadata.rename("a b").is_err() && metadata.add_label("é").is_err());
        assert!(metadata.add_requirement("a b").is_err());
    }
}
