//! How much memory the compiles of a run may count on.

use std::path::Path;

/// What the machine has free, or less if a cgroup has less left.
pub fn free() -> u64 {
    free_on_linux(Path::new("/")).unwrap_or_else(physical)
}

fn free_on_linux(root: &Path) -> Option<u64> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let field = |text: &str, name: &str| {
        let mut lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        lines.find(|words| words.first() == Some(&name))?.get(1)?.parse::<u64>().ok()
    };
    let mut free = field(&read(&root.join("proc/meminfo"))?, "MemAvailable:")? * 1024;
    for line in read(&root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, own, limit, usage, files) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", own] => ("", own, "memory.max", "memory.current", ""),
            [_, "memory", own] => ("memory", own, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
            _ => continue,
        };
        // A limit may be on any group above ours. A container sees its own as the top.
        for group in Path::new(own.trim_start_matches('/')).ancestors() {
            let read = |name: &str| read(&root.join("sys/fs/cgroup").join(mount).join(group).join(name));
            let number = |name| read(name)?.trim().parse::<u64>().ok();
            let Some((limit, usage)) = number(limit).zip(number(usage)) else { continue };
            // The kernel drops cached files before it kills anything.
            let statistics = read("memory.stat").unwrap_or_default();
            let cached = ["active", "inactive"].map(|it| field(&statistics, &format!("{files}{it}_file")));
            free = free.min(limit.saturating_sub(usage.saturating_sub(cached.into_iter().flatten().sum())));
        }
    }
    Some(free)
}

#[cfg(unix)]
fn physical() -> u64 {
    // SAFETY: the calls take and give only numbers.
    let (pages, size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    u64::try_from(pages.saturating_mul(size)).unwrap_or(u64::MAX)
}

/// Windows has no launcher, so nothing asks for memory.
#[cfg(windows)]
fn physical() -> u64 {
    u64::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_counts_and_cached_files_are_free() {
        let root = tempfile::tempdir().unwrap();
        let write = |files: &[(&str, &str)]| {
            for (name, text) in files {
                crate::system::files::write_whole(&root.path().join(name), text).unwrap();
            }
            free_on_linux(root.path())
        };
        assert_eq!(write(&[("proc/meminfo", "MemFree: 1 kB\nMemAvailable:   9 kB\n")]), Some(9216));
        let second_version = [
            ("proc/self/cgroup", "4:memory:/docker/x\n0::/a/b\n"),
            ("sys/fs/cgroup/a/b/memory.max", "max\n"),
            ("sys/fs/cgroup/a/memory.max", "5000\n"),
            ("sys/fs/cgroup/a/memory.current", "3000\n"),
            ("sys/fs/cgroup/a/memory.stat", "inactive_file 500\nactive_file 20\n"),
        ];
        assert_eq!(write(&second_version), Some(2520));
        let first_version = [
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "900\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n"),
        ];
        assert_eq!(write(&first_version), Some(800));
    }
}
