//! Names a full disk after a failure. Tools often blame something else, as CMake blames the compiler.

use std::path::Path;

use crate::error::{Error, FREE_SPACE};

/// A tool deletes what it could not finish, so a disk that it filled has a little room again.
const NEARLY_FULL: u64 = 4 << 20;

/// An error for the first of these folders whose disk is full.
pub fn full(folders: &[&Path]) -> Option<Error> {
    folders.iter().find_map(|folder| {
        let (bytes, has_inodes) = folder.ancestors().find_map(room)?;
        let left = match has_inodes {
            true => format!("{} left", super::table::size(Some(bytes).filter(|it| *it < NEARLY_FULL)?)),
            false => "no inodes left".to_owned(),
        };
        Some(
            Error::step(format!("the disk that holds {} is full: {left}", folder.display())).hint(FREE_SPACE),
        )
    })
}

/// The free bytes, and whether more files can be made. Some file systems count neither.
#[cfg(unix)]
fn room(folder: &Path) -> Option<(u64, bool)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    let bytes = if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) };
    Some((bytes, disk.f_files == 0 || disk.f_favail > 16))
}

#[cfg(windows)]
fn room(folder: &Path) -> Option<(u64, bool)> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    let (name, mut bytes) = (Vec::from_iter(folder.as_os_str().encode_wide().chain([0])), 0);
    // SAFETY: the name ends in a zero, and the other results may be null.
    let done = unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut bytes, null_mut(), null_mut()) };
    (done != 0).then_some((bytes, true))
}
