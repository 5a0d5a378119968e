//! What else was so during a stall.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::results::{ByteString, IoLimits, name_in_prose, units};

/// The kernel's counters around one stall. What could not be read is absent.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Moment {
    /// The time that the counters cover: the stall, and about a second before it.
    pub seconds: f64,
    /// The kernel function in which the call slept.
    pub wchan: Option<String>,
    /// Its kernel stack, from the inside out. Only root may read it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<String>,
    /// The share of the time in which some task waited for I/O (PSI).
    pub io_pressure: Option<f64>,
    /// The same for a processor.
    pub cpu_pressure: Option<f64>,
    /// The same for memory.
    pub memory_pressure: Option<f64>,
    /// The most data that the machine had yet to write out: dirty pages, and those on their way.
    pub dirty_bytes: Option<u64>,
    /// The disks under the filesystem.
    pub device: Option<DeviceQueue>,
    /// The way to its server.
    pub server: Option<ServerLink>,
    /// For how long a processor quota held back fswhy's cgroup, summed over processors.
    pub cpu_throttled_seconds: Option<f64>,
    /// The cgroup's limit on the disk, if it has one.
    pub io_throttle: Option<IoThrottle>,
    /// Whether a signal or a cgroup's freezer stopped fswhy, while the machine ran on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_stopped: bool,
    /// Who did the most I/O in the minute or so before. Only root sees every user's processes.
    pub processes: Vec<BusyProcess>,
}

/// A disk during a stall.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceQueue {
    /// The most requests that it had at one time.
    pub most_in_flight: u64,
    /// The share of the stall in which it had any.
    pub busy_share: f64,
    /// The longest part of the stall, as a share, in which it had requests and finished none.
    pub still_share: Option<f64>,
    /// What it read, for all processes.
    pub read_bytes: u64,
    /// What it wrote.
    pub written_bytes: u64,
    /// Whether the device mapper had suspended it, as for a snapshot.
    pub was_suspended: bool,
}

/// A mount's connections during a stall, from when the call was first seen waiting.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerLink {
    /// The share of the stall in which TCP had timed out waiting for an acknowledgement. Absent
    /// where the mount's connections cannot be seen.
    pub unacknowledged_share: Option<f64>,
    /// Packets that TCP sent again.
    pub tcp_retransmissions: Option<u64>,
    /// Requests that NFS sent again.
    pub nfs_retransmissions: Option<u64>,
    /// What NFS wrote to the server while the call still waited, for all processes.
    pub nfs_written_bytes: Option<u64>,
}

/// A cgroup's `io.max` during a stall.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IoThrottle {
    /// What it allows each second.
    pub limits: IoLimits,
    /// The greatest share of a limit that the cgroup used.
    pub used_share: Option<f64>,
    /// The share of the stall in which the limited disk had no request.
    pub idle_share: f64,
}

/// A process that read or wrote. Its figures include those of its children that have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BusyProcess {
    /// Its id.
    pub pid: u32,
    /// Its program's name.
    pub program: ByteString,
    /// What it read from any storage.
    pub read_bytes: u64,
    /// What it wrote to any storage.
    pub written_bytes: u64,
    /// Whether it had a file open on the filesystem that stalled.
    pub has_a_file_here: bool,
}

fn bytes(amount: u64) -> String {
    units::bytes(amount as f64)
}

impl Moment {
    /// Each thing that was seen, in a few words.
    pub fn facts(&self) -> Vec<String> {
        let pressures = [
            ("I/O", self.io_pressure),
            ("CPU", self.cpu_pressure),
            ("memory", self.memory_pressure),
        ];
        let pressures: Vec<_> = (pressures.iter())
            .filter_map(|(name, share)| Some(format!("{name} {}", units::percent((*share)?))))
            .collect();
        let throttled = self.cpu_throttled_seconds.filter(|seconds| *seconds > 0.0);
        let facts = [
            self.was_stopped.then(|| "fswhy was stopped".into()),
            self.wchan.as_ref().map(|function| format!("asleep in {function}")),
            (!pressures.is_empty()).then(|| format!("pressure: {}", pressures.join(", "))),
            self.dirty_bytes.map(|amount| format!("{} dirty", bytes(amount))),
            self.device.map(DeviceQueue::words),
            self.server.and_then(ServerLink::words),
            throttled.map(|seconds| format!("CPU throttled for {}", units::seconds(seconds))),
            self.io_throttle.map(IoThrottle::words),
        ];
        let processes = self.processes.iter().take(2).map(BusyProcess::words);
        facts.into_iter().flatten().chain(processes).collect()
    }
}

impl DeviceQueue {
    fn words(self) -> String {
        format!(
            "disk: {}up to {} in flight, {} read, {} written",
            if self.was_suspended { "suspended, " } else { "" },
            self.most_in_flight,
            bytes(self.read_bytes),
            bytes(self.written_bytes)
        )
    }
}

impl ServerLink {
    fn words(self) -> Option<String> {
        let counts = [("TCP", self.tcp_retransmissions), ("NFS", self.nfs_retransmissions)];
        let counts: Vec<_> = counts
            .iter()
            .filter_map(|(name, count)| Some(format!("{name} {}", (*count)?)))
            .collect();
        (!counts.is_empty()).then(|| format!("retransmissions: {}", counts.join(", ")))
    }
}

impl IoThrottle {
    fn words(self) -> String {
        let limits = [
            ("rbps", self.limits.read_bytes_per_second),
            ("wbps", self.limits.write_bytes_per_second),
            ("riops", self.limits.reads_per_second),
            ("wiops", self.limits.writes_per_second),
        ];
        let limits = limits.iter().filter_map(|(key, limit)| Some(format!(" {key}={}", (*limit)?)));
        format!("io.max{}", limits.collect::<String>())
    }
}

impl BusyProcess {
    pub fn words(&self) -> String {
        let (verb, amount) = match self.written_bytes >= self.read_bytes {
            true => ("wrote", self.written_bytes),
            false => ("read", self.read_bytes),
        };
        let place = if self.has_a_file_here { "" } else { ", perhaps elsewhere" };
        format!(
            "{} (pid {}) {verb} {}{place}",
            name_in_prose(&self.program),
            self.pid,
            bytes(amount)
        )
    }
}
