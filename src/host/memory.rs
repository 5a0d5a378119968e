//! How much memory we may take, which on tmpfs is how much space.

use std::fs;
use std::path::Path;

use procfs::{Current, Meminfo};

/// Memory that can be had without swapping or passing a cgroup's limit.
pub fn available_bytes() -> Option<u64> {
    let memory = Meminfo::current().ok()?;
    let machine = memory.mem_available.unwrap_or(memory.mem_free);
    Some(cgroup_headroom().map_or(machine, |headroom| headroom.min(machine)))
}

/// Data that the whole machine has yet to write out.
pub fn unwritten_bytes() -> Option<u64> {
    Meminfo::current().ok().map(|memory| memory.dirty + memory.writeback)
}

/// The least room that our cgroup or any above it has left, in either version of cgroups.
fn cgroup_headroom() -> Option<u64> {
    let groups = procfs::process::Process::myself().ok()?.cgroups().ok()?;
    let headroom = |group: procfs::ProcessCGroup| {
        let (root, files) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file "]),
            names if names.iter().any(|name| name == "memory") => (
                "/sys/fs/cgroup/memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "],
            ),
            _ => return None,
        };
        let ours = Path::new(root).join(group.pathname.trim_start_matches('/'));
        let chain = ours.ancestors().take_while(|level| level.starts_with(root));
        chain.filter_map(|level| headroom_of(level, files)).min()
    };
    groups.into_iter().filter_map(headroom).min()
}

fn headroom_of(group: &Path, [limit, usage, reclaimable]: [&str; 3]) -> Option<u64> {
    let number = |name| fs::read_to_string(group.join(name)).ok()?.trim().parse::<u64>().ok();
    let statistics = fs::read_to_string(group.join("memory.stat")).ok()?;
    let cache = statistics.lines().find_map(|line| line.strip_prefix(reclaimable)?.parse().ok());
    Some(number(limit)?.saturating_sub(number(usage)?.saturating_sub(cache.unwrap_or(0))))
}
