//! Metadata from a `[project]` table, field for field as scikit-build-core writes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pep440_rs::VersionSpecifiers;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::metadata::Metadata;
use super::text::{read_text, unix_lines};
use super::{entry_points, licenses, name, spelling};
use crate::contents::check_path;
use crate::error::{Error, Result, first_few};
use crate::system::limits::EXPRESSION;

const KEYS: &str = "name version description keywords authors maintainers license license-files classifiers \
    urls requires-python dependencies optional-dependencies readme import-names import-namespaces \
    entry-points scripts gui-scripts dynamic";
/// The longest label of a URL that the specification allows.
const LABEL_LIMIT: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `name`, an `email` or both")]
struct Person {
    name: Option<String>,
    email: Option<String>,
}

/// The table form of `readme` and of `license`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a string or a table")]
struct Document {
    file: Option<String>,
    text: Option<String>,
    content_type: Option<String>,
}

impl Document {
    fn read(&self, root: &Path) -> Result<String> {
        match (&self.file, &self.text) {
            (Some(file), None) => read_text(&root.join(file)),
            (None, Some(text)) => Ok(unix_lines(text)),
            _ => Err(Error::input("it needs exactly one of `file` and `text`")),
        }
    }
}

impl Metadata {
    /// Reads a table with no dynamic fields. `fallback_licenses` are globs for the licence files to ship when
    /// `license-files` is absent; `None` stands for the usual names.
    pub fn from_project(project: &Table, root: &Path, fallback_licenses: Option<&[String]>) -> Result<Self> {
        if let Some(key) = project.keys().find(|key| !KEYS.split(' ').any(|known| known == *key)) {
            return Err(Error::input(format!("unknown key `project.{key}`"))
                .hint(format!("the keys are {}", KEYS.replace(' ', ", "))));
        }
        let mut reader = Reader { project, root, metadata: Self::default() };
        reader.identity()?;
        reader.key("description", |out, text: String| out.push_unless_empty("Summary", &text))?;
        reader
            .key("keywords", |out, words: Vec<String>| out.push_unless_empty("Keywords", &words.join(",")))?;
        reader.key("authors", |out, people: Vec<Person>| out.push_people("Author", &people))?;
        reader.key("maintainers", |out, people: Vec<Person>| out.push_people("Maintainer", &people))?;
        reader.license()?;
        reader.license_files(fallback_licenses)?;
        reader.classifiers_and_urls()?;
        reader.requirements()?;
        reader.readme()?;
        reader.import_names()?;
        reader.entry_points()?;
        Ok(reader.metadata)
    }

    fn push_unless_empty(&mut self, field: &str, value: &str) -> Result<()> {
        if value.is_empty() { Ok(()) } else { self.push(field, value) }
    }

    fn push_people(&mut self, role: &str, people: &[Person]) -> Result<()> {
        let mut names = Vec::new();
        let mut addresses = Vec::new();
        for person in people {
            match (person.name.as_deref(), person.email.as_deref().filter(|email| !email.is_empty())) {
                (None, None) => return Err(Error::input("each entry needs a `name` or an `email`")),
                (Some(name), None) => names.push(name),
                (Some(name), Some(email)) if name.contains(|c| r#"[]\()<>@,:;"."#.contains(c)) => {
                    addresses
                        .push(format!("\"{}\" <{email}>", name.replace('\\', r"\\").replace('"', "\\\"")));
                }
                (name, Some(email)) => addresses.push(format!("{} <{email}>", name.unwrap_or("Unknown"))),
            }
        }
        self.push_unless_empty(role, &names.join(", "))?;
        self.push_unless_empty(&format!("{role}-Email"), &addresses.join(", "))
    }

    /// Ships a licence file, and names it in a field if `declare`.
    fn add_license(&mut self, root: &Path, file: &Path, declare: bool) -> Result<()> {
        let path = crate::system::files::slashed(file);
        // The older ways of naming a licence may reach outside the project.
        let name =
            if check_path(&path).is_ok() { &path } else { path.rsplit('/').next().unwrap_or_default() };
        self.add_file(format!("licenses/{name}"), &root.join(file))?;
        if declare { self.push("License-File", name) } else { Ok(()) }
    }
}

/// Turns the keys of `[project]` into metadata, one at a time.
struct Reader<'a> {
    project: &'a Table,
    root: &'a Path,
    metadata: Metadata,
}

impl Reader<'_> {
    /// Runs `write` on a key's value, if it has one, and blames the key for any error.
    fn key<T: DeserializeOwned>(
        &mut self,
        key: &str,
        write: impl FnOnce(&mut Metadata, T) -> Result<()>,
    ) -> Result<()> {
        let Some(value) = self.project.get(key) else { return Ok(()) };
        typed(value.clone())
            .and_then(|value| write(&mut self.metadata, value))
            .map_err(|error| error.context(format!("`project.{key}` is not valid")).into_input())
    }

    fn has(&self, key: &str) -> bool {
        self.project.contains_key(key)
    }

    fn has_expression(&self) -> bool {
        self.project.get("license").is_some_and(Value::is_str)
    }

    fn has_import_names(&self) -> bool {
        self.has("import-names") || self.has("import-namespaces")
    }

    fn identity(&mut self) -> Result<()> {
        self.key("dynamic", |_, fields: Vec<String>| {
            if fields.is_empty() {
                Ok(())
            } else {
                Err(Error::input(format!("nothing provides {}", first_few(fields)))
                    .hint("write the values in the table, or name a build backend that computes them"))
            }
        })?;
        if let Some(key) = ["name", "version"].into_iter().find(|key| !self.has(key)) {
            return Err(Error::input(format!("`project.{key}` is missing")).hint("add it to the table"));
        }
        let format = if self.has_import_names() {
            "2.5"
        } else if self.has_expression() || self.has("license-files") {
            "2.4"
        } else {
            "2.2"
        };
        self.metadata.push("Metadata-Version", format)?;
        self.key("name", |out, name: String| name::normalise(&name).and_then(|_| out.push("Name", &name)))?;
        self.key("version", |out, version: String| {
            name::parse_version(&version)?;
            out.push("Version", version.trim())
        })
    }

    fn license(&mut self) -> Result<()> {
        let root = self.root;
        let has_files = self.has("license-files");
        self.key("license", |out, license: Value| match license {
            Value::String(text) => out.push("License-Expression", &licenses::expression(&text)?),
            _ if has_files => Err(Error::input("a table cannot be combined with `license-files`")
                .hint("write an SPDX expression, like `license = \"MIT\"`")),
            table => {
                let text = typed::<Document>(table)?.read(root)?;
                out.fields.push(("License".to_owned(), text.replace('\n', "\n         ")));
                Ok(())
            }
        })
    }

    fn license_files(&mut self, fallback: Option<&[String]>) -> Result<()> {
        let root = self.root;
        if self.has("license-files") {
            return self.key("license-files", |out, globs: Vec<String>| {
                let files = declared_licenses(root, &globs)?;
                files.iter().try_for_each(|file| out.add_license(root, file, true))
            });
        }
        for glob in fallback.unwrap_or(&licenses::USUAL_LICENSES.map(String::from)) {
            for file in licenses::matching(root, glob).map_err(Error::into_input)? {
                self.metadata.add_license(root, &file, false).map_err(Error::into_input)?;
            }
        }
        let declare = self.has_import_names();
        match self.project.get("license").and_then(|license| license.get("file")?.as_str()) {
            Some(file) => self.metadata.add_license(root, Path::new(file.trim_start_matches("./")), declare),
            None => Ok(()),
        }
    }

    fn classifiers_and_urls(&mut self) -> Result<()> {
        let has_expression = self.has_expression();
        self.key("classifiers", |out, classifiers: Vec<String>| {
            if let Some(license) =
                classifiers.iter().find(|classifier| has_expression && classifier.starts_with("License ::"))
            {
                return Err(Error::input(format!("{license:?} cannot be combined with an SPDX `license`"))
                    .hint("remove the classifier"));
            }
            classifiers.iter().try_for_each(|classifier| out.push("Classifier", classifier))
        })?;
        self.key("urls", |out, urls: Table| {
            for (label, url) in urls {
                if label.chars().count() > LABEL_LIMIT {
                    return Err(Error::input(format!("{label:?} is longer than {LABEL_LIMIT} characters")));
                }
                out.push("Project-URL", &format!("{label}, {}", typed::<String>(url)?))?;
            }
            Ok(())
        })
    }

    fn requirements(&mut self) -> Result<()> {
        let push_all = |out: &mut Metadata, texts: Vec<String>, extra: Option<&str>| {
            texts.iter().try_for_each(|text| out.push("Requires-Dist", &spelling::spell(text, extra)?))
        };
        self.key("requires-python", |out, text: String| {
            EXPRESSION.check_text("the specifier", &text)?;
            let specifiers = spelling::sorted_list(&text);
            specifiers.parse::<VersionSpecifiers>().map_err(|error| Error::input(error.to_string()))?;
            out.push_unless_empty("Requires-Python", &specifiers)
        })?;
        self.key("dependencies", |out, texts| push_all(out, texts, None))?;
        self.key("optional-dependencies", |out, extras: Table| {
            let mut seen = BTreeSet::new();
            for (written, texts) in extras {
                let extra = name::normalise(&written)?;
                if !seen.insert(extra.clone()) {
                    return Err(Error::input(format!(
                        "{written:?} is a second spelling of the extra {extra}"
                    )));
                }
                out.push("Provides-Extra", &extra)?;
                push_all(out, typed(texts)?, Some(&extra))?;
            }
            Ok(())
        })
    }

    fn readme(&mut self) -> Result<()> {
        let root = self.root;
        self.key("readme", |out, readme: Value| {
            let document = match readme {
                Value::String(file) => {
                    let content_type = content_type(&file).map(str::to_owned);
                    Document { file: Some(file), text: None, content_type }
                }
                table => typed(table)?,
            };
            out.description = document.read(root)?;
            let unknown = Error::input("its content type is unknown")
                .hint("write `readme = { file = \"...\", content-type = \"text/plain\" }`");
            out.push("Description-Content-Type", &document.content_type.ok_or(unknown)?)
        })
    }

    fn import_names(&mut self) -> Result<()> {
        let mut modules = BTreeSet::new();
        for (key, field) in [("import-names", "Import-Name"), ("import-namespaces", "Import-Namespace")] {
            self.key(key, |out, entries: Vec<String>| {
                // One empty field says that there is nothing to import.
                if entries.is_empty() && key == "import-names" {
                    out.push(field, "")?;
                }
                for entry in &entries {
                    if !modules.insert(imported_module(entry)?.to_owned()) {
                        return Err(Error::input(format!("{entry:?} is listed twice")));
                    }
                    out.push(field, entry)?;
                }
                Ok(())
            })?;
        }
        let mut parents = modules.iter().filter_map(|module| Some(module.rsplit_once('.')?.0));
        if let Some(parent) = parents.find(|parent| !modules.contains(*parent)) {
            return Err(Error::input(format!("{parent} holds an import name, and is not listed itself"))
                .hint("add it to `project.import-namespaces`"));
        }
        Ok(())
    }

    fn entry_points(&mut self) -> Result<()> {
        let text = entry_points::from_project(self.project)?;
        if !text.is_empty() {
            self.metadata.files.insert(entry_points::FILE.to_owned(), text.into_bytes());
        }
        Ok(())
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    value.try_into().map_err(|error: toml::de::Error| Error::input(error.message()))
}

fn declared_licenses(root: &Path, globs: &[String]) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for glob in globs {
        if Path::new(glob).has_root() || glob.split('/').any(|part| part == "..") {
            return Err(Error::input(format!("{glob:?} reaches outside the project")));
        }
        let matched = licenses::matching(root, glob)?;
        if matched.is_empty() {
            return Err(Error::input(format!("{glob:?} matches no file in {}", root.display())));
        }
        files.extend(matched);
    }
    Ok(files)
}

fn content_type(file: &str) -> Option<&'static str> {
    match &*file.rsplit_once('.')?.1.to_lowercase() {
        "md" => Some("text/markdown"),
        "rst" => Some("text/x-rst"),
        "txt" => Some("text/plain"),
        _ => None,
    }
}

/// The module in `name` or `name; private`.
fn imported_module(entry: &str) -> Result<&str> {
    let (module, option) = entry.split_once(';').unwrap_or((entry, "private"));
    if option.trim() != "private" || !module.trim_end().split('.').all(name::is_identifier) {
        return Err(Error::input(format!("{entry:?} is not an import name"))
            .hint("write `package.module`, with `; private` after it or nothing"));
    }
    Ok(module.trim_end())
}
