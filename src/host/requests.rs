//! How many requests each mount has sent to its NFS server or its disk.

use std::collections::HashMap;

use super::mounts::Mount;
use super::nfs::Mountstats;
use crate::results::{Filesystem, Tally};

/// The counters of all mounts at one moment. Reading them touches no mount.
pub struct Requests {
    mountstats: Mountstats,
    /// By major and minor number: the requests that ended, and their milliseconds.
    disks: HashMap<(u32, u32), (u64, u64)>,
}

impl Requests {
    pub fn read() -> Self {
        let disks = procfs::diskstats().unwrap_or_default().into_iter().map(|disk| {
            let sums = (disk.reads + disk.writes, disk.time_reading + disk.time_writing);
            ((disk.major as u32, disk.minor as u32), sums)
        });
        Self { mountstats: Mountstats::read(), disks: disks.collect() }
    }

    /// `None` for a mount that has no counters.
    pub fn since(&self, earlier: &Self, mount: &Mount) -> Option<Tally> {
        if Filesystem::named(&mount.fs_type) == Filesystem::Nfs {
            let point = mount.point.as_os_str().as_encoded_bytes();
            let requests =
                self.mountstats.requests_since(&earlier.mountstats, point)?.into_values();
            let tally = |calls, seconds| Tally { calls, errors: 0, seconds };
            return Some(requests.map(|it| tally(it.requests, it.round_trip_seconds)).sum());
        }
        let (now, then) = (self.disks.get(&mount.device)?, earlier.disks.get(&mount.device)?);
        let seconds = now.1.saturating_sub(then.1) as f64 / 1e3;
        Some(Tally { calls: now.0.saturating_sub(then.0), errors: 0, seconds })
    }
}
