//! What cargo says of a crate without resolving its dependencies, which would write a lock file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::project::recipe::cargo::Cargo;
use crate::system::limits::{TEXT_FILE, check_toml};
use crate::system::process::Process;

/// A crate's manifest, with what it inherits from its workspace filled in.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub manifest_path: PathBuf,
    #[serde(skip)]
    pub workspace: PathBuf,
    pub description: Option<String>,
    pub authors: Vec<String>,
    pub keywords: Vec<String>,
    pub readme: Option<PathBuf>,
    pub license: Option<String>,
    pub license_file: Option<PathBuf>,
    pub homepage: Option<String>,
    pub documentation: Option<String>,
    pub repository: Option<String>,
    pub features: BTreeMap<String, Vec<String>>,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    /// `None` unless it is for tests or the build script.
    kind: Option<String>,
    optional: bool,
    uses_default_features: bool,
    features: Vec<String>,
    target: Option<String>,
    path: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    workspace_root: PathBuf,
}

/// The features that are on, by the name of their crate.
pub type Enabled = BTreeMap<String, BTreeSet<String>>;

impl Package {
    /// cargo is asked once for each workspace. It runs in `source`, which may choose its toolchain.
    pub fn read(manifest: &Path, source: &Path) -> Result<Arc<Self>> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Arc<Package>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().expect("no thread has panicked");
        if !known.contains_key(manifest) {
            let Workspace { packages, workspace_root } = Workspace::read(manifest, source)?;
            for package in packages {
                let package = Self { workspace: workspace_root.clone(), ..package };
                known.insert(package.manifest_path.clone(), package.into());
            }
        }
        known.get(manifest).cloned().ok_or_else(|| {
            Error::input(format!("{} is a workspace, not a crate", manifest.display()))
                .hint("name a member's Cargo.toml in `build.cargo.manifest`")
        })
    }

    /// The name of its library, if that is of this type.
    pub fn library(&self, crate_type: &str) -> Option<String> {
        let target = self.targets.iter().find(|target| target.kind.iter().any(|kind| kind == crate_type));
        target.map(|target| target.name.replace('-', "_"))
    }

    pub fn cdylib(&self) -> Result<String> {
        self.library("cdylib").ok_or_else(|| {
            Error::input(format!("the crate {} has no cdylib", self.name)).hint(format!(
                "write crate-type = [\"cdylib\"] under [lib] in {}, or name a program in `build.cargo.bin`",
                self.manifest_path.display()
            ))
        })
    }

    /// Refuses a name that none of its programs has.
    pub fn program(&self, name: String) -> Result<String> {
        let is_named = |target: &Target| target.name == name && target.kind.iter().any(|kind| kind == "bin");
        if !self.targets.iter().any(is_named) {
            return Err(Error::input(format!("the crate {} has no program `{name}`", self.name))
                .hint("give `build.cargo.bin` a name that `cargo build --bin` takes"));
        }
        Ok(name)
    }

    /// Whether `[lib]` has a `name`. cargo does not tell it from the default.
    pub fn names_library(&self) -> bool {
        let manifest = TEXT_FILE.read_text(&self.manifest_path).unwrap_or_default().parse::<toml::Table>();
        manifest.is_ok_and(|manifest| manifest.get("lib").is_some_and(|lib| lib.get("name").is_some()))
    }

    /// A dependency's feature, as in `pyo3/abi3`, is left for cargo to check.
    pub fn check_feature(&self, feature: &str) -> Result<()> {
        let is_known = match feature.split_once('/') {
            Some((name, _)) => {
                self.dependencies.iter().any(|dependency| dependency.key() == name.trim_end_matches('?'))
            }
            None => self.features.contains_key(feature),
        };
        if is_known {
            return Ok(());
        }
        let known = Vec::from_iter(self.features.keys().map(String::as_str)).join(", ");
        Err(Error::input(format!("the crate {} has no feature `{feature}`", self.name))
            .hint(if known.is_empty() { "it has none".to_owned() } else { format!("it has: {known}") }))
    }

    /// Refuses features that do not go together. `on` holds the implied ones too.
    pub fn check_features(&self, written: &Cargo, on: &BTreeSet<String>) -> Result<()> {
        for group in written.exclusive.items() {
            if let [first, second, ..] = self.those_on(group.iter().map(String::as_str), on)?[..] {
                return Err(Error::input(format!(
                    "the features `{first}` and `{second}` exclude each other"
                ))
                .hint("keep one in `build.features`; a default one goes with `default-features: false`"));
            }
        }
        for (feature, needs) in written.requires.entries() {
            for need in needs {
                let is_met = !self.those_on(need.split('|'), on)?.is_empty();
                let is_needed = !self.those_on([feature], on)?.is_empty();
                if is_needed && !is_met {
                    return Err(Error::input(format!("the feature `{feature}` requires `{need}`"))
                        .hint("add that to `build.features`"));
                }
            }
        }
        Ok(())
    }

    /// Those of `features` that are `on`. One that the crate does not have is an error.
    fn those_on<'a>(
        &self,
        features: impl IntoIterator<Item = &'a str>,
        on: &BTreeSet<String>,
    ) -> Result<Vec<&'a str>> {
        let mut found = Vec::new();
        for feature in features {
            self.check_feature(feature.trim())?;
            if on.contains(feature.trim()) {
                found.push(feature);
            }
        }
        Ok(found)
    }

    /// Adds `features` to `on`, with all that they imply in this crate.
    fn switch_on(&self, mut features: Vec<String>, on: &mut BTreeSet<String>) {
        while let Some(feature) = features.pop() {
            if !on.insert(feature.clone()) {
                continue;
            }
            features.extend(self.features.get(&feature).into_iter().flatten().cloned());
            // `name/feature` also switches on an optional dependency of that name.
            if let Some((name, _)) = feature.split_once('/')
                && self.dependencies.iter().any(|dependency| dependency.optional && dependency.key() == name)
            {
                features.extend([name.to_owned(), format!("dep:{name}")]);
            }
        }
    }

    /// Follows `features` through this crate and its path dependencies, to the crates that those name.
    pub fn enable(&self, features: Vec<String>, source: &Path, enabled: &mut Enabled) -> Result<()> {
        let before = enabled.get(&self.name).map(BTreeSet::len);
        let on = enabled.entry(self.name.clone()).or_default();
        self.switch_on(features, on);
        if before == Some(on.len()) {
            return Ok(());
        }
        let on = on.clone();
        for dependency in self.dependencies.iter().filter(|dependency| dependency.is_linked(&on)) {
            let features = dependency.features_given(&on);
            match &dependency.path {
                Some(path) => {
                    Self::read(&path.join("Cargo.toml"), source)?.enable(features, source, enabled)?
                }
                // A binding may have the name of the published crate that it wraps.
                None if dependency.name == self.name => {}
                None => enabled.entry(dependency.name.clone()).or_default().extend(features),
            }
        }
        Ok(())
    }
}

impl Dependency {
    /// Whether it is part of a crate whose features are `on`.
    fn is_linked(&self, on: &BTreeSet<String>) -> bool {
        self.kind.is_none() && (!self.optional || on.contains(&format!("dep:{}", self.key())))
    }

    /// The features that it gets from a crate whose own are `on`.
    fn features_given(&self, on: &BTreeSet<String>) -> Vec<String> {
        let mut features = Vec::new();
        for (name, feature) in on.iter().filter_map(|feature| feature.split_once('/')) {
            if name.trim_end_matches('?') == self.key() {
                features.push(feature.to_owned());
            }
        }
        // What holds for some platforms only must not promise the stable ABI.
        if self.target.is_none() {
            features.extend(self.features.iter().cloned());
        }
        if self.uses_default_features {
            features.push("default".to_owned());
        }
        features
    }

    /// Its name in features.
    fn key(&self) -> &str {
        self.rename.as_ref().unwrap_or(&self.name)
    }
}

impl Workspace {
    fn read(manifest: &Path, source: &Path) -> Result<Self> {
        if !manifest.is_file() {
            return Err(Error::input(format!("there is no {}", manifest.display()))
                .hint("name the crate's Cargo.toml in `build.cargo.manifest`"));
        }
        // cargo reads a file of any size and depth.
        check_toml(manifest.display(), &TEXT_FILE.read_text(manifest)?)?;
        let cargo = which::which("cargo").map_err(|_| {
            Error::input("cargo is not on PATH").hint("install Rust, with rustup or your system's packages")
        })?;
        let cargo = Process::new(cargo).args(["metadata", "--no-deps", "--offline", "--format-version", "1"]);
        let said = cargo.arg("--manifest-path").arg(manifest).current_dir(source).output();
        said.and_then(|said| serde_json::from_str(&said).map_err(|error| Error::step(error.to_string())))
            .map_err(|error| error.context(format!("cargo cannot read {}", manifest.display())).into_input())
    }
}
