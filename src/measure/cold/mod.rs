//! Emptying caches by scoped means, and judging from counters whether it worked.

mod cgroup;
mod ext4;
mod proof;

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::fs::Advice;
use serde::{Deserialize, Serialize};

pub use cgroup::Cgroup;
pub use ext4::DirectoryBlocks;
pub use proof::{ColdProof, judge, storage_is_counted};

use super::{During, Failure, Kind, Outcome, Site, cluster};
use crate::host::lab_link::LabLink;
use crate::host::{heartbeat, machine};
use crate::results::{Filesystem, Target};
use crate::scratch::open_subdirectory;
use crate::sys::child;

/// What the next phase must not find in a cache.
#[derive(Clone, Serialize, Deserialize)]
pub enum Eviction {
    /// File contents. The workers have already evicted their own files.
    Data,
    /// The entries of one directory in the area.
    Listing(String),
    /// Names and attributes.
    Metadata,
    /// Nothing more: the workers have dropped the pages that they will read, or bypass them.
    Done,
    /// Nothing, unless the user has given a means: the pages are of a file that others may be using.
    OnlyIfAsked,
}

/// The means that the user has allowed, beyond the scoped ones.
#[derive(Clone, Default)]
pub struct GoCold {
    /// A shell command.
    pub before_phase: Option<OsString>,
    /// Drop the caches of the whole machine.
    pub drop_caches: bool,
}

impl GoCold {
    /// Empties the caches and names the method. The failure is `Unsupported` if there is none.
    pub fn evict(&self, site: &Site, eviction: &Eviction) -> Outcome<String> {
        let lacking = |reason: &str| Err(Failure::new(Kind::Unsupported, reason));
        let in_memory = site.target.is_in_memory();
        // Other ranks could not know when the leader's descriptors are closed.
        let lab = LabLink::holding(site.target.path.as_path()).filter(|_| cluster::size() == 1);
        if let Some(command) = &self.before_phase {
            released(site, || run_shell(command))?;
            return Ok("the --before-phase command".into());
        }
        if self.drop_caches && !in_memory {
            drop_all_caches(site)?;
            return Ok("--drop-caches".into());
        }
        if let Some(lab) = lab.filter(|_| !in_memory) {
            released(site, || lab.remount().during("remount the lab"))?;
            return Ok("unmount and mount".into());
        }
        let open = |name: &str| {
            open_subdirectory(rustix::fs::CWD, site.area.join(name)).during("open directory")
        };
        let method = match eviction {
            Eviction::Done => Some("POSIX_FADV_DONTNEED"),
            Eviction::OnlyIfAsked => Some("none"),
            Eviction::Data => Some("fdatasync and POSIX_FADV_DONTNEED"),
            _ if in_memory => {
                return lacking("this filesystem lives in memory, so nothing on it is cold");
            }
            Eviction::Listing(name) if !site.target.filesystem().is_on_a_block_device() => {
                // Network filesystems and FUSE keep a listing in the directory's own pages.
                rustix::fs::fadvise(open(name)?, 0, None, Advice::DontNeed).during("fadvise")?;
                Some("POSIX_FADV_DONTNEED on the directory")
            }
            _ if !is_ext(site.target) => None,
            Eviction::Listing(name) => ext4::evict_listing(open(name)?.as_fd())?,
            Eviction::Metadata => ext4::evict_all(open(".")?.as_fd())?,
        };
        match method {
            Some(method) => Ok(method.into()),
            None if is_ext(site.target) && !machine::is_root() => {
                lacking("it needs root, or --before-phase CMD")
            }
            None => lacking(
                "it needs a remount: use --before-phase CMD, --drop-caches as root, or `fswhy lab`",
            ),
        }
    }

    /// Call it before making any file, and keep the result until the last is removed: a block
    /// stays charged to whoever first cached it, even after it is freed and used again.
    pub fn prepare(&self, target: &Target) -> Option<Cgroup> {
        let has_other_means = self.before_phase.is_some()
            || self.drop_caches
            || LabLink::holding(target.path.as_path()).is_some();
        // Ranks that share a machine would each evict only their own part.
        (is_ext(target) && !has_other_means && cluster::size() == 1).then(Cgroup::enter)?
    }
}

/// XFS and btrfs keep metadata where no cgroup's reclaim reaches it.
fn is_ext(target: &Target) -> bool {
    target.filesystem() == Filesystem::Ext
}

fn released(site: &Site, action: impl FnOnce() -> Outcome<()>) -> Outcome<()> {
    match site.scratch {
        Some(scratch) => scratch.released(action).during("reopen the scratch directory")?,
        None => action(),
    }
}

/// Runs a user's shell command to its end, with its output on standard error.
pub fn run_shell(script: &OsString) -> Outcome<()> {
    let mut running = child::Supervised::spawn(&mut child::script(script))?;
    loop {
        heartbeat::beat();
        match running.try_wait().during("wait")? {
            None => std::thread::sleep(Duration::from_millis(2)),
            Some(status) if status.success() => return Ok(()),
            Some(status) => {
                let failed = Failure::new(
                    Kind::Failed,
                    format!("the command between phases failed ({status})"),
                );
                return Err(Failure::from_signal().unwrap_or(failed));
            }
        }
    }
}

fn drop_all_caches(site: &Site) -> Outcome<()> {
    let area = open_subdirectory(rustix::fs::CWD, site.area).during("open directory")?;
    rustix::fs::syncfs(area).during("syncfs")?;
    std::fs::write("/proc/sys/vm/drop_caches", "3")
        .map_err(|error| Failure::new(Kind::Failed, format!("--drop-caches: {error}")))
}
