//! How much memory we may take, which on tmpfs is how much space.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::{Current, Meminfo};

/// A group's limit, its usage, and the prefix of the statistics that include its children.
const FILES: [[&str; 3]; 2] = [
    ["memory.max", "memory.current", ""],
    ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_"],
];
/// What a group gives back when it needs room. Files on tmpfs are in none of these.
const CACHES: [&str; 3] = ["inactive_file", "active_file", "slab_reclaimable"];

/// Memory that can be had without swapping, or passing the limit of our cgroup or one above it.
pub fn available_bytes() -> Option<u64> {
    let memory = Meminfo::current().ok()?;
    let group = cgroup().unwrap_or_default();
    let limits = group.ancestors().flat_map(|level| FILES.map(|files| headroom(level, files)));
    limits.flatten().chain([memory.mem_available.unwrap_or(memory.mem_free)]).min()
}

/// Data that the whole machine has yet to write out.
pub fn unwritten_bytes() -> Option<u64> {
    Meminfo::current().ok().map(|memory| memory.dirty + memory.writeback)
}

/// The directory of the memory cgroup that we are in, in either version of cgroups.
pub fn cgroup() -> Option<PathBuf> {
    super::load::groups("memory").into_iter().next()
}

fn headroom(group: &Path, [limit, usage, prefix]: [&str; 3]) -> Option<u64> {
    let number = |name| fs::read_to_string(group.join(name)).ok()?.trim().parse::<u64>().ok();
    let (limit, usage) = (number(limit)?, number(usage)?);
    Some(limit.saturating_sub(usage.saturating_sub(total_of(&CACHES, prefix, group)?)))
}

/// What a group itself holds in the page cache.
pub fn page_cache_bytes(group: &Path) -> Option<u64> {
    total_of(&["inactive_file", "active_file"], "", group)
}

fn total_of(names: &[&str], prefix: &str, group: &Path) -> Option<u64> {
    let statistics = fs::read_to_string(group.join("memory.stat")).ok()?;
    let fields = statistics.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once(' '));
    let wanted = fields.filter(|(name, _)| names.contains(name));
    Some(wanted.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_cache_is_room_and_files_on_tmpfs_are_not() {
        let statistics = [
            "file 900\nshmem 200\ninactive_file 100\nactive_file 600\n",
            "active_file 1\ntotal_shmem 200\ntotal_inactive_file 100\ntotal_active_file 600\n",
        ];
        for (files, statistics) in FILES.into_iter().zip(statistics) {
            let group = tempfile::tempdir().unwrap();
            for (name, text) in [(files[0], "1000"), (files[1], "990"), ("memory.stat", statistics)]
            {
                fs::write(group.path().join(name), text).unwrap();
            }
            assert_eq!(headroom(group.path(), files), Some(710));
        }
    }
}
