//! Notices a build that passes over its own temporary folder, and uses a fixed name in the system's.

use std::path::PathBuf;

use regex::bytes::Regex;

use crate::fingerprint::Snapshot;
use crate::system::files::{children, name_of};
use crate::system::stamp::Stamp;

const SYSTEM_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// Scripts and build files are smaller.
const LARGEST_FILE: u64 = 256 << 10;

/// Something there that has been written since `start`, and whose path one of the project's files spells out. All else
/// there is other programs' business.
pub fn written_since(start: i64, project: &Snapshot) -> Option<PathBuf> {
    let mut written = Vec::from_iter(SYSTEM_FOLDERS.iter().flat_map(|folder| children(folder.as_ref())));
    written.retain(|path| Stamp::of(path).is_some_and(|stamp| stamp.changed + stamp.tick() > start));
    // The project's own folder may be there, and so are the temporary folders of this run.
    written.retain(|path| !project.folders().take(1).any(|root| root.starts_with(path)));
    written.retain(|path| !name_of(path).starts_with("whl"));
    if written.is_empty() {
        return None;
    }
    let paths = Vec::from_iter(written.iter().map(|path| regex::escape(&path.to_string_lossy())));
    let pattern = Regex::new(&format!(r"({})(?-u:\b)", paths.join("|"))).ok()?;
    let small_files = project.files().filter(|(_, seen)| seen.stamp.size <= LARGEST_FILE);
    let mut texts = small_files.filter_map(|(path, _)| std::fs::read(path).ok());
    texts.find_map(|text| Some(String::from_utf8_lossy(pattern.find(&text)?.as_bytes()).into_owned().into()))
}
