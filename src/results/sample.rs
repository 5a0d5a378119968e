//! The real data: one repeat of one phase.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Histogram, Params, Stall};

/// One repeat of one phase, over all workers.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sample {
    /// Operations that succeeded in full.
    pub ops: u64,
    /// Bytes that they moved.
    pub bytes: u64,
    /// From the common start to the last worker's finish.
    pub seconds: f64,
    /// When it began, in seconds from the start of the run.
    pub began_at: Option<f64>,
    /// What ended it.
    pub stopped_by: StoppedBy,
    /// Parameters that fell short of the plan, with the values really reached.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reached: Params,
    /// Processor time of the workers.
    pub cpu: Option<Cpu>,
    /// Context switches of the workers.
    pub context_switches: Option<ContextSwitches>,
    /// What the workers moved to and from storage.
    pub storage: Option<Storage>,
    /// Latency of each operation. Absent where operations were timed in batches.
    pub histogram: Option<Histogram>,
    /// Where operations were timed in batches, the latency of each batch.
    pub batches: Option<Batches>,
    /// The part of `seconds` that the closing flush took; absent if there was none.
    pub flush_seconds: Option<f64>,
    /// Work done over time. The slices sum to `ops` and `bytes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Slice>,
    /// The timed calls that hung, and the pauses of the run that fell in one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stalls: Vec<Stall>,
    /// Each worker's part.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<WorkerFigures>,
    /// Whether caches were defeated, and how we know.
    pub cache: CacheEvidence,
    /// A directory listing, call by call.
    pub listing: Option<Listing>,
    /// On NFS, the requests of the whole mount during the phase, by operation.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub nfs: BTreeMap<String, NfsRequests>,
    /// On SMB, the requests to the whole share during the phase, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub smb: BTreeMap<String, u64>,
    /// On NFS and SMB, what this machine sent to the server during the phase.
    pub tcp: Option<TcpTraffic>,
    /// What else went on meanwhile. Absent for a phase too short for the counters to tell.
    pub load: Option<Load>,
    /// A check-up ran it for a rule, as a control or a remedy. Another check-up of the same
    /// mount may not have it, so it is no basis for comparing the two.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incidental: bool,
    /// Further figures that only some phases have, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<String, f64>,
}

/// What ended a phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoppedBy {
    /// All the planned work was done.
    #[default]
    Count,
    /// Its time was up.
    Deadline,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(super::LaterValue),
}

/// Processor time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cpu {
    /// In the program.
    pub user_seconds: f64,
    /// In the kernel.
    pub system_seconds: f64,
}

/// Times that a worker left its processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ContextSwitches {
    /// To wait.
    pub voluntary: u64,
    /// Because something else wanted it.
    pub involuntary: u64,
}

/// Traffic below the page cache, as the kernel charged it to the workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Storage {
    /// Fetched from storage.
    pub read_bytes: u64,
    /// Sent to storage or queued for it, less what was cancelled.
    pub written_bytes: u64,
}

/// Operations too cheap to time one by one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batches {
    /// Operations in a batch.
    pub size: u64,
    /// Latency of whole batches.
    pub histogram: Histogram,
}

/// The work finished since the slice before.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slice {
    /// Its end, in seconds from the start of the phase.
    pub until: f64,
    /// Operations finished in it.
    pub ops: u64,
    /// Their bytes.
    pub bytes: u64,
    /// In a steady load, their mean latency.
    pub mean_ns: Option<u64>,
    /// In a steady load, the slowest of them.
    pub max_ns: Option<u64>,
}

/// One thread, process or MPI rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkerFigures {
    /// Its number or rank.
    pub worker: u32,
    /// Its machine, as an index into `hosts`.
    pub host: u32,
    /// Its operations.
    pub ops: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Its time, by its own clock.
    pub seconds: f64,
}

/// Whether a figure comes from a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// Counters prove that the cache was missed.
    Cold,
    /// Caches were in use.
    Warm,
    /// Neither could be shown.
    #[default]
    Unverified,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(super::LaterValue),
}

/// What is known about caches during a phase.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheEvidence {
    /// The verdict.
    pub state: Cache,
    /// The cache that `cold` is proven for. Those of a drive or server are out of sight.
    pub layer: Option<String>,
    /// What was done to empty it; absent if the phase was meant to be warm.
    pub method: Option<String>,
    /// The counters that prove it, or why it is not cold.
    pub detail: Option<String>,
}

/// One pass over a directory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Listing {
    /// The directory's own size.
    pub directory_bytes: u64,
    /// The runs of blocks that hold it; absent where the filesystem does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extents: Option<u64>,
    /// Every `getdents64` call, in order.
    pub calls: Vec<ListingCall>,
}

/// One `getdents64` call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListingCall {
    /// Entries returned, `.` and `..` among them.
    pub entries: u64,
    /// Bytes returned.
    pub bytes: u64,
    /// How long it took.
    pub nanoseconds: u64,
}

/// The requests of one NFS operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NfsRequests {
    /// Requests made.
    pub requests: u64,
    /// Times that one was sent again.
    pub retransmissions: u64,
    /// Their total time on the network and in the server.
    pub round_trip_seconds: f64,
    /// Their total wait in the client before being sent.
    pub queue_seconds: f64,
}

/// The TCP connections to a server.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TcpTraffic {
    /// Packets of data sent.
    pub packets: u64,
    /// Those of them that had been sent before.
    pub retransmissions: u64,
    /// Those sent again that the server turned out to have: its answer was late or lost.
    pub duplicates: u64,
    /// The quickest round trip of the last few minutes, which is the network's part of a request.
    pub shortest_round_trip_seconds: Option<f64>,
}

/// The machine and the device during a phase.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Load {
    /// The time between the two readings, a little more than the phase.
    pub seconds: f64,
    /// The processors that the run may use.
    pub cpus: u64,
    /// Their time in anything but the workers, such as a FUSE server or another program.
    pub other_cpu_seconds: f64,
    /// What the filesystem's block device read and wrote, for anyone.
    pub device_bytes: Option<u64>,
    /// The time in which it had a request in flight.
    pub device_busy_seconds: Option<f64>,
    /// The time in which some task on the machine waited for a processor.
    pub cpu_pressure_seconds: Option<f64>,
    /// The same for I/O.
    pub io_pressure_seconds: Option<f64>,
    /// The same for memory.
    pub memory_pressure_seconds: Option<f64>,
    /// The time for which a processor quota held back the run's cgroup.
    pub throttled_seconds: Option<f64>,
    /// That quota, in processors; absent if there is none.
    pub cpu_quota: Option<f64>,
    /// What the run's cgroup may take of the device.
    pub io_limits: Option<IoLimits>,
}

/// A cgroup's limits on one device. What is not limited is absent.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IoLimits {
    /// Bytes read.
    pub read_bytes_per_second: Option<u64>,
    /// Bytes written.
    pub write_bytes_per_second: Option<u64>,
    /// Read requests.
    pub reads_per_second: Option<u64>,
    /// Write requests.
    pub writes_per_second: Option<u64>,
}

impl Sample {
    /// Operations per second; zero for a sample that took no time.
    pub fn ops_per_second(&self) -> f64 {
        per_second(self.ops, self.seconds)
    }

    /// Bytes per second; zero for a sample that took no time.
    pub fn bytes_per_second(&self) -> f64 {
        per_second(self.bytes, self.seconds)
    }

    /// The time for which a CPU quota stopped the run. It is summed over processors, so the
    /// workers lost this much at most.
    pub(crate) fn throttled_seconds(&self) -> f64 {
        self.load.and_then(|load| load.throttled_seconds).unwrap_or(0.0)
    }

    /// What an NFS or SMB client sent.
    pub(crate) fn requests(&self) -> f64 {
        let all = self.nfs.values().map(|it| it.requests).chain(self.smb.values().copied());
        all.map(|requests| requests as f64).sum()
    }
}

impl Load {
    /// Whether others had taken most of the processors.
    pub fn is_crowded(&self) -> bool {
        self.other_cpu_seconds > 0.75 * self.cpus as f64 * self.seconds
    }
}

impl Cpu {
    pub(crate) fn seconds(&self) -> f64 {
        self.user_seconds + self.system_seconds
    }
}

impl Cache {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
            Self::Unverified | Self::Unknown(_) => "unverified",
        }
    }
}

fn per_second(amount: u64, seconds: f64) -> f64 {
    if seconds > 0.0 { amount as f64 / seconds } else { 0.0 }
}
