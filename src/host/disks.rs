//! The queues of the disks under a filesystem, and our cgroup's limits on them.

use std::fs;
use std::path::{Path, PathBuf};

use super::load::{self, Device, SECTOR_BYTES, numbers, value_after};
use crate::results::{IoLimits, Target, unique};

const LIMIT_FILES: [&str; 5] = [
    "io.max",
    "blkio.throttle.read_bps_device",
    "blkio.throttle.write_bps_device",
    "blkio.throttle.read_iops_device",
    "blkio.throttle.write_iops_device",
];

/// Whole block devices, by `MAJOR:MINOR`. What is written to one partition or volume delays the
/// others of its disk.
pub struct Disks(Vec<String>);

/// The counts are those of the lowest devices, so that no request counts twice.
#[derive(Clone, Copy, Default)]
pub struct Queue {
    /// At the device that has the most.
    pub in_flight: u64,
    pub finished: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

/// The `io.max` that applies to us, on the disks that it names.
pub struct Throttle {
    pub limits: IoLimits,
    pub disks: Disks,
    /// The nearest cgroup with a limit.
    group: PathBuf,
}

impl Disks {
    pub fn under(target: &Target) -> Option<Self> {
        Device::under(target).map(|device| Self(unique(device.stack())))
    }

    fn directories(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|number| Path::new("/sys/dev/block").join(number))
    }

    pub fn queue(&self) -> Option<Queue> {
        let mut queue = Queue::default();
        for device in self.directories() {
            let [reads, _, read, _, writes, _, written, _, in_flight, ..] =
                numbers(&fs::read_to_string(device.join("stat")).ok()?)[..]
            else {
                return None;
            };
            queue.in_flight = queue.in_flight.max(in_flight);
            if fs::read_dir(device.join("slaves")).into_iter().flatten().next().is_none() {
                queue.finished += reads + writes;
                queue.read_bytes += read * SECTOR_BYTES;
                queue.written_bytes += written * SECTOR_BYTES;
            }
        }
        Some(queue)
    }

    pub fn is_suspended(&self) -> bool {
        self.directories().any(|it| fs::read(it.join("dm/suspended")).is_ok_and(|it| it == b"1\n"))
    }
}

impl Throttle {
    /// On `disks`, or on any disk if those of a filesystem are not known.
    pub fn on(disks: Option<&Disks>) -> Option<Self> {
        let groups = load::groups("blkio");
        let limited_by = |group: &PathBuf| -> Vec<String> {
            let text: String =
                LIMIT_FILES.iter().flat_map(|it| fs::read_to_string(group.join(it))).collect();
            let named = text.lines().filter_map(|line| Some(line.split(' ').next()?.to_owned()));
            named.filter(|number| disks.is_none_or(|it| it.0.contains(number))).collect()
        };
        let group = groups.iter().find(|group| !limited_by(group).is_empty())?.clone();
        let limited = unique(groups.iter().flat_map(limited_by));
        Some(Self { limits: load::limits_in(&groups, &limited)?, disks: Disks(limited), group })
    }

    /// For each limit that is set: the seconds' worth of it that the cgroup has used so far.
    /// Empty in cgroup v1.
    pub fn seconds_used(&self) -> Vec<f64> {
        let text = fs::read_to_string(self.group.join("io.stat")).unwrap_or_default();
        let is_ours =
            |line: &&str| self.disks.0.iter().any(|it| line.split(' ').next() == Some(it));
        let limits = [
            ("rbytes=", self.limits.read_bytes_per_second),
            ("wbytes=", self.limits.write_bytes_per_second),
            ("rios=", self.limits.reads_per_second),
            ("wios=", self.limits.writes_per_second),
        ];
        let used = |(key, limit): (&str, Option<u64>)| {
            let most = text.lines().filter(is_ours).filter_map(|it| value_after(it, key)).max()?;
            Some(most as f64 / limit?.max(1) as f64)
        };
        limits.into_iter().filter_map(used).collect()
    }
}
