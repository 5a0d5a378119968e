//! A memory cgroup of our own, so that what we make can be evicted apart from everything else.
//!
//! It is a child of the one we were started in, so every limit on us still holds.

use std::fs;
use std::path::{Path, PathBuf};

use crate::host::memory;

const PREFIX: &str = "fswhy-";
/// The file that empties a group in each version of cgroups, and what to write to it.
const RECLAIM: [(&str, &str); 2] = [("memory.force_empty", "0"), ("memory.reclaim", "1024T")];

/// This process is in the group until the value is dropped.
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// `None` if we may not make one, or it would have no memory controller.
    pub fn enter() -> Option<Self> {
        let parent = memory::cgroup()?;
        // Those of killed runs. The kernel refuses to remove one that has a process.
        for entry in
            fs::read_dir(&parent).ok()?.flatten().filter(|entry| is_abandoned(&entry.path()))
        {
            let _ = fs::remove_dir(entry.path());
        }
        let path = parent.join(our_name());
        fs::create_dir(&path).ok()?;
        let group = Self(path);
        let can_reclaim = RECLAIM.iter().any(|(file, _)| group.0.join(file).exists());
        (can_reclaim && move_into(&group.0)).then_some(group)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.0.parent().map(move_into);
        // Or the next run could not evict the blocks that it inherits from this one.
        reclaim(&self.0);
        let _ = fs::remove_dir(&self.0);
    }
}

/// Our group, if we are in it.
pub fn entered() -> Option<PathBuf> {
    memory::cgroup().filter(|path| path.ends_with(our_name()))
}

/// Asking for everything fails once nothing is left, so the counters judge instead.
pub fn reclaim(group: &Path) {
    for (file, amount) in RECLAIM {
        let _ = fs::write(group.join(file), amount);
    }
}

fn our_name() -> String {
    format!("{PREFIX}{}", std::process::id())
}

fn is_abandoned(group: &Path) -> bool {
    let owner =
        group.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.parse::<u32>().ok());
    owner.is_some_and(|id| !Path::new(&format!("/proc/{id}")).exists())
}

fn move_into(group: &Path) -> bool {
    fs::write(group.join("cgroup.procs"), "0").is_ok()
}
