//! How much memory the compiles of a run may count on.

use std::path::Path;

/// What the machine has free, or less if a cgroup has less left.
pub fn free() -> u64 {
    free_on_linux(Path::new("/")).unwrap_or_else(physical)
}

/// When memory runs out, Linux is to kill this process's children, which can run again, and not the build above it.
#[cfg(unix)]
pub fn mark_as_first_to_kill() {
    // Other systems have no such file.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Where one version of cgroups keeps a group's figures.
struct Layout {
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The fields of `memory.stat` that count cached files.
    cached: [&'static str; 2],
}

const VERSION_1: Layout = Layout {
    mount: "sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cached: ["total_active_file", "total_inactive_file"],
};

/// Above `memory.max` the kernel kills. Above `memory.high` it slows the whole group to a crawl.
const VERSION_2: Layout = Layout {
    mount: "sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    cached: ["active_file", "inactive_file"],
};

fn free_on_linux(root: &Path) -> Option<u64> {
    let mut free = field(&read(&root.join("proc/meminfo")), "MemAvailable:")? * 1024;
    for line in read(&root.join("proc/self/cgroup")).lines() {
        let (layout, own) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", own] => (VERSION_2, own),
            [_, "memory", own] => (VERSION_1, own),
            _ => continue,
        };
        // A limit may be on any group above ours. A container sees its own as the top.
        for group in Path::new(own.trim_start_matches('/')).ancestors() {
            if let Some(left) = left_in_group(&root.join(layout.mount).join(group), &layout) {
                free = free.min(left);
            }
        }
    }
    Some(free)
}

/// `None` if the group has no limit.
fn left_in_group(group: &Path, layout: &Layout) -> Option<u64> {
    let number = |name: &str| read(&group.join(name)).trim().parse::<u64>().ok();
    let limit = layout.limits.iter().filter_map(|name| number(name)).min()?;
    // The kernel drops cached files before it slows or kills anything.
    let statistics = read(&group.join("memory.stat"));
    let cached = layout.cached.iter().filter_map(|name| field(&statistics, name)).sum();
    let in_use = number(layout.usage)?.saturating_sub(cached);
    Some(limit.saturating_sub(in_use))
}

/// A file that cannot be read is empty.
fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The number after `name`, on the line that starts with that word.
fn field(text: &str, name: &str) -> Option<u64> {
    let line = text.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

#[cfg(unix)]
fn physical() -> u64 {
    // SAFETY: the calls take and give only numbers.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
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
        assert_eq!(write(&[("sys/fs/cgroup/a/memory.high", "4500\n")]), Some(2020));
        let only_high =
            [("sys/fs/cgroup/a/b/memory.high", "2000\n"), ("sys/fs/cgroup/a/b/memory.current", "900\n")];
        assert_eq!(write(&only_high), Some(1100));
        let first_version = [
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "900\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "100\n"),
        ];
        assert_eq!(write(&first_version), Some(800));
    }
}
