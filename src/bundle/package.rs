//! The package that a bundled library came in: a wheel, or one of conda's, Debian's or RPM's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use regex::regex;
use serde::Deserialize;

use super::name;
use super::system::is_compiler_runtime;
use crate::binary;
use crate::system::files::{self, children, real, slashed};
use crate::system::limits::{LARGE_FILE, TEXT_FILE};
use crate::system::process::Process;
use crate::system::walk::Walk;

/// Licence files, each under the name that it gets in a wheel.
pub type LicenseFiles = BTreeMap<String, PathBuf>;

/// What a package manager knows of a library.
#[derive(Clone)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// For conda's, its package URL, with the hash of the download.
    pub purl: Option<String>,
    pub licenses: LicenseFiles,
}

/// A file of `conda-meta`.
#[derive(Deserialize)]
struct CondaRecord {
    name: String,
    version: String,
    build: Option<String>,
    subdir: Option<String>,
    sha256: Option<String>,
    extracted_package_dir: Option<PathBuf>,
    #[serde(default)]
    files: Vec<String>,
}

/// The package which installed the file.
pub(crate) fn package_of(file: &Path) -> Option<Package> {
    // Every cell asks, and the system's package manager is slow.
    static KNOWN: Mutex<BTreeMap<PathBuf, Option<Package>>> = Mutex::new(BTreeMap::new());
    let find =
        || of_wheel(file).or_else(|| of_conda(file)).or_else(|| of_zig(file)).or_else(|| of_system(file));
    KNOWN.lock().expect("the map is whole").entry(file.to_owned()).or_insert_with(find).clone()
}

/// The version of its package, or else the one in its name or its resources.
pub(crate) fn version_of(file: &Path) -> Option<String> {
    if let Some(package) = package_of(file) {
        return Some(package.version);
    }
    let file_name = name::of(file);
    let numbers = name::version(&file_name);
    // A single number is only the version of the library's interface.
    if !name::is_dll(&file_name) && numbers.len() > 1 {
        return Some(Vec::from_iter(numbers.iter().map(u32::to_string)).join("."));
    }
    binary::file_version(file)
}

/// All files in a folder, by their paths from there.
pub fn files_under(folder: &Path) -> LicenseFiles {
    let named = |file: PathBuf| Some((slashed(file.strip_prefix(folder).ok()?), file));
    Walk::new(folder).follow_links().files().filter_map(named).collect()
}

/// Those of the files that exist, by their names.
pub fn by_name(files: impl IntoIterator<Item = PathBuf>) -> LicenseFiles {
    files.into_iter().filter(|file| file.is_file()).map(|file| (name::of(&file), file)).collect()
}

/// The first of the `records` near the file's folders that lists its path from there, as `mention` spells that.
fn listing(
    file: &Path,
    records: impl Fn(&Path) -> Vec<PathBuf>,
    mention: fn(String) -> String,
) -> Option<PathBuf> {
    file.ancestors().skip(1).take(6).find_map(|top| {
        let wanted = mention(slashed(file.strip_prefix(top).ok()?));
        records(top)
            .into_iter()
            .find(|record| LARGE_FILE.read_lossy(record).is_ok_and(|text| text.contains(&wanted)))
    })
}

fn of_wheel(file: &Path) -> Option<Package> {
    let records = |site: &Path| {
        let folders = children(site).into_iter().filter(|folder| name::of(folder).ends_with(".dist-info"));
        folders.map(|folder| folder.join("RECORD")).collect()
    };
    let record = listing(file, records, |path| path + ",sha")?;
    let dist_info = record.parent()?;
    let folder_name = name::of(dist_info);
    let (name, version) = folder_name.strip_suffix(".dist-info")?.split_once('-')?;
    let mut licenses = by_name(children(dist_info));
    licenses.retain(|name, _| regex!("(?i)^(licen[cs]e|copying|notice|eula)").is_match(name));
    licenses.extend(files_under(&dist_info.join("licenses")));
    Some(Package { name: name.to_owned(), version: version.to_owned(), purl: None, licenses })
}

fn of_conda(file: &Path) -> Option<Package> {
    let records = |prefix: &Path| children(&prefix.join("conda-meta"));
    let place = if is_made_of_libstdcxx(file) {
        let mut near = file.ancestors().skip(1).take(6).flat_map(records);
        near.find(|record| name::of(record).starts_with("libstdcxx"))?
    } else {
        listing(file, records, |path| format!("\"{path}\""))?
    };
    let prefix = place.parent()?.parent()?;
    let record: CondaRecord = files::load(&place)?;

    let installed = record.files.iter().filter(|path| path.starts_with("share/licenses/"));
    let mut licenses = by_name(installed.map(|path| prefix.join(path)));
    if let Some(download) = &record.extracted_package_dir {
        licenses.extend(files_under(&download.join("info/licenses")));
    }
    // whlfactory keeps them here, and not the download.
    licenses.extend(files_under(&prefix.join("share/licenses").join(&record.name)));
    // Some of GCC's packages leave theirs to the compiler's.
    if licenses.is_empty() && (is_made_of_libstdcxx(file) || is_compiler_runtime(&name::of(file))) {
        licenses = files_under(&prefix.join("share/licenses/gcc"));
    }
    Some(Package { purl: record.purl(), name: record.name, version: record.version, licenses })
}

/// Whether `--manylinux` has linked it from parts of GCC's C++ library.
fn is_made_of_libstdcxx(file: &Path) -> bool {
    ["libcxxstate", "libcxxnewer"].contains(&&*name::stem(&name::of(file)))
}

impl CondaRecord {
    fn purl(&self) -> Option<String> {
        let version = self.version.replace('+', "%2B").replace('!', "%21");
        let build = self.build.as_ref()?;
        let sha256 = self.sha256.as_ref()?;
        let subdir = self.subdir.as_ref()?;
        Some(format!(
            "pkg:conda/{}@{version}?build={build}&checksum=sha256:{sha256}&subdir={subdir}",
            self.name
        ))
    }
}

/// The C++ library that whlfactory builds from the sources in zig's wheel.
fn of_zig(file: &Path) -> Option<Package> {
    if name::stem(&name::of(file)) != "libc++" {
        return None;
    }
    let sources = real(file.parent()?.with_file_name("zig")).ok()?;
    let mut package = of_wheel(&sources.join("zig"))?;
    package.licenses.clear();
    for part in ["libcxx", "libcxxabi", "libunwind"] {
        let license = sources.join("lib").join(part).join("LICENSE.TXT");
        if license.is_file() {
            package.licenses.insert(format!("{part}/LICENSE.TXT"), license);
        }
    }
    Some(package)
}

fn of_system(file: &Path) -> Option<Package> {
    if file.starts_with("/usr/local") {
        return None;
    }
    // Where /lib is a link to /usr/lib, dpkg may know the file by either path.
    let inside = file.strip_prefix("/usr").or(file.strip_prefix("/")).ok()?;
    if !file.starts_with("/usr") && !slashed(inside).starts_with("lib") {
        return None;
    }
    of_dpkg(file).or_else(|| of_dpkg(&Path::new("/").join(inside))).or_else(|| of_rpm(file))
}

fn of_dpkg(file: &Path) -> Option<Package> {
    let said = Process::new("dpkg-query").arg("--search").arg(file).output().ok()?;
    let owner = said.split_once(": ")?.0;
    let show = Process::new("dpkg-query").args(["--show", "--showformat=${Version}", owner]);
    let version = show.output().ok()?;
    let name = owner.split(':').next()?;

    // Debian keeps one copy of each common licence, and a package only names it.
    let copyright = Path::new("/usr/share/doc").join(name).join("copyright");
    let text = TEXT_FILE.read_lossy(&copyright).unwrap_or_default();
    let common = regex!(r"/usr/share/common-licenses/[\w.-]*\w").find_iter(&text);
    let licenses = by_name(common.map(|path| PathBuf::from(path.as_str())).chain([copyright]));
    Some(Package { name: name.to_owned(), version, purl: None, licenses })
}

fn of_rpm(file: &Path) -> Option<Package> {
    let ask = |options: &[&str]| Process::new("rpm").arg("-qf").args(options).arg(file).output().ok();
    let said = ask(&["--queryformat", "%{NAME} %{VERSION}-%{RELEASE}\n"])?;
    let (name, version) = said.lines().next()?.split_once(' ')?;
    let licenses = by_name(ask(&["--licensefiles"]).unwrap_or_default().lines().map(PathBuf::from));
    Some(Package { name: name.to_owned(), version: version.to_owned(), purl: None, licenses })
}
