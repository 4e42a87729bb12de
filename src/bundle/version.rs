//! The version of a bundled library, for the wheel's bill of materials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::name;
use crate::binary;
use crate::system::files::{children, slashed};
use crate::system::limits::LARGE_FILE;
use crate::system::process::Process;

/// The version of the package which installed the file, or else the one in its name or its resources.
pub(crate) fn version_of(file: &Path) -> Option<String> {
    // Every cell asks, and the system's package manager is slow.
    static KNOWN: Mutex<BTreeMap<PathBuf, Option<String>>> = Mutex::new(BTreeMap::new());
    let find =
        || of_wheel(file).or_else(|| of_conda(file)).or_else(|| of_system(file)).or_else(|| of_file(file));
    KNOWN.lock().expect("the map is whole").entry(file.to_owned()).or_insert_with(find).clone()
}

fn of_file(file: &Path) -> Option<String> {
    let file_name = name::of(file);
    let numbers = name::version(&file_name);
    // A single number is only the version of the library's interface.
    if !name::is_dll(&file_name) && numbers.len() > 1 {
        return Some(Vec::from_iter(numbers.iter().map(u32::to_string)).join("."));
    }
    binary::file_version(file)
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

fn of_wheel(file: &Path) -> Option<String> {
    let records = |site: &Path| {
        let folders = children(site).into_iter().filter(|folder| name::of(folder).ends_with(".dist-info"));
        folders.map(|folder| folder.join("RECORD")).collect()
    };
    let dist_info = name::of(listing(file, records, |path| path + ",sha")?.parent()?);
    Some(dist_info.strip_suffix(".dist-info")?.split_once('-')?.1.to_owned())
}

/// A record is called `NAME-VERSION-BUILD.json`.
fn of_conda(file: &Path) -> Option<String> {
    let record = listing(file, |prefix| children(&prefix.join("conda-meta")), |path| format!("\"{path}\""))?;
    name::of(&record).rsplit('-').nth(1).map(str::to_owned)
}

fn of_system(file: &Path) -> Option<String> {
    if file.starts_with("/usr/local") {
        return None;
    }
    // Where /lib is a link to /usr/lib, dpkg may know the file by either path.
    let inside = file.strip_prefix("/usr").ok()?;
    let of_dpkg = |path: PathBuf| {
        let owner = Process::new("dpkg-query").arg("--search").arg(path).output().ok()?;
        let show =
            Process::new("dpkg-query").args(["--show", "--showformat=${Version}", owner.split_once(": ")?.0]);
        show.output().ok()
    };
    let of_rpm = || {
        Process::new("rpm").args(["-qf", "--queryformat", "%{VERSION}-%{RELEASE}"]).arg(file).output().ok()
    };
    [file.to_owned(), Path::new("/").join(inside)].into_iter().find_map(of_dpkg).or_else(of_rpm)
}
