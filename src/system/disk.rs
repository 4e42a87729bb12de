//! How much room a disk has.

use std::path::Path;

/// The free bytes, and whether more files can be made. Some file systems count neither.
#[cfg(unix)]
pub fn room(folder: &Path) -> Option<(u64, bool)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    let bytes = if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) };
    Some((bytes, disk.f_files == 0 || disk.f_favail > 16))
}

#[cfg(windows)]
pub fn room(folder: &Path) -> Option<(u64, bool)> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    let name = Vec::from_iter(folder.as_os_str().encode_wide().chain([0]));
    let mut bytes = 0;
    // SAFETY: the name ends in a zero, and the other results may be null.
    let done = unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut bytes, null_mut(), null_mut()) };
    (done != 0).then_some((bytes, true))
}
