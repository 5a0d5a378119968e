//! Where a command's time went.

mod calls;
mod kernel;
mod places;
mod stalls;
mod tracer_cost;
mod untimed;
mod waits;

pub use calls::*;
pub use kernel::*;
pub use places::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use stalls::*;
pub(crate) use untimed::*;
pub use waits::*;

use super::{ByteString, Stall};

/// Where a command's time went. Times are wall time, summed over threads.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Profile {
    /// What watched it: `ebpf` or `ptrace`. If imported, `strace`, or `mountstats` for a profile
    /// that holds only the requests of NFS mounts.
    pub backend: String,
    /// Whether it comes from a log without times. Its calls then have no `seconds`, and its lists
    /// have the most calls first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// The command's words; empty if unknown.
    pub command: Vec<ByteString>,
    /// The process that was attached to, if the command was already running.
    pub pid: Option<u32>,
    /// The command's status as a shell reports it.
    pub exit_code: Option<u8>,
    /// From the start to the end, by the clock on the wall.
    pub wall_seconds: Option<f64>,
    /// Threads seen, in all processes.
    pub threads: Option<u64>,
    /// The sum of their lifetimes.
    pub thread_seconds: Option<f64>,
    /// `thread_seconds` by what the threads were doing.
    pub time: Option<TimeSplit>,
    /// An estimate of the time that tracing added to the threads.
    pub overhead_seconds: Option<f64>,
    /// An estimate of the part of that cost which each call's time includes.
    pub call_inflation_ns: Option<u64>,
    /// Calls, paths and samples that the tracer missed.
    pub lost_events: Option<u64>,
    /// One entry for each system call, the most time first.
    pub syscalls: Vec<Syscall>,
    /// The processes with the most time in filesystem calls; absent if a log does not tell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessTime>,
    /// The same by program, over all its processes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<ProgramTime>,
    /// Page faults that waited for a file; absent if they could not be timed.
    pub page_faults: Option<PageFaults>,
    /// Requests on files through libaio or io_uring.
    pub async_io: Option<AsyncIo>,
    /// The files with the most time in `flock` and in the lock commands of `fcntl`. Calls that
    /// may wait for another holder are not filesystem time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<Place>,
    /// Whether the command is known to read no access times, so that `boost` fetches for it on
    /// any mount.
    pub ignores_access_times: Option<bool>,
    /// Filesystem calls by mount, the most time first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<MountTime>,
    /// The directories with the most time in calls on their entries or their listing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<Place>,
    /// The paths with the most time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Place>,
    /// The slowest single filesystem calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowest: Vec<SlowCall>,
    /// The filesystem calls that froze. Their time is in the other figures too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stalls: Vec<Stall>,
    /// The elapsed time in which some call was stalled.
    pub stalled_seconds: Option<f64>,
    /// Programs that ran untraced, since ptrace would have cost them their rights.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untraced: Vec<ByteString>,
    /// Filesystem calls whose path is unknown.
    pub unknown_path: Option<Tally>,
    /// Present if the figures by path are partly estimated. Those by system call never are.
    pub path_sampling: Option<PathSampling>,
    /// Directory entries that listings returned, without `.` and `..`.
    pub entries_listed: Option<u64>,
    /// Stats, by name, of entries of a directory that the command had listed.
    pub listed_stats: Option<Tally>,
    /// The directories that were listed more than once, the most time first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relisted: Vec<Place>,
    /// The directories in which most time went to names that do not exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub searched: Vec<Place>,
    /// Where the processor was, by sampling.
    pub kernel: Option<KernelProfile>,
}

/// Some calls, and their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    /// How many were made.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// Their total time.
    pub seconds: f64,
}

/// What threads were doing. User, kernel and waiting add up to their lifetimes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TimeSplit {
    /// Running the program.
    pub user_seconds: f64,
    /// Running the kernel.
    pub kernel_seconds: f64,
    /// Off the processor, for whatever reason.
    pub waiting_seconds: f64,
    /// Neither in a call nor in the program: the run queue, the tracer, and page faults other
    /// than `page_faults`.
    pub unattributed_seconds: f64,
    /// Page faults that had to wait for storage.
    pub major_faults: u64,
}

impl Profile {
    /// The calls of one class. The filesystem's include page faults in mapped files.
    pub fn total(&self, class: CallClass) -> Tally {
        let faults = (class == CallClass::Filesystem).then(|| self.total_of(CallKind::Fault));
        self.syscalls.iter().map(|syscall| syscall.part(class)).chain(faults).sum()
    }

    /// Whether it counted calls or requests. A mount may have sent none.
    pub(crate) fn has_counts(&self) -> bool {
        !self.syscalls.is_empty() || self.is_of_snapshots()
    }

    /// Snapshots of a mount's counters have requests, and no calls.
    pub(crate) fn is_of_snapshots(&self) -> bool {
        self.backend == MOUNTSTATS
    }

    /// Whether it comes from `strace -c`. A log has each call's path, or counts it as unknown.
    pub(crate) fn is_of_a_table(&self) -> bool {
        let has_paths = !self.files.is_empty() || !self.directories.is_empty();
        self.backend == "strace" && !has_paths && self.unknown_path.is_none()
    }

    /// The filesystem calls of one kind.
    pub fn total_of(&self, kind: CallKind) -> Tally {
        let faults = self.page_faults.iter().filter(|_| kind == CallKind::Fault);
        let calls = self.of_kind(kind).map(|syscall| syscall.part(CallClass::Filesystem));
        calls.chain(faults.map(|faults| faults.total)).sum()
    }

    /// The time that shares are taken of. It is the wall time, unless threads worked side by
    /// side for longer than that: then it is their lifetimes less their waiting calls. Without a
    /// wall time it is the time in all calls.
    pub fn base_seconds(&self) -> f64 {
        let waiting = self.total(CallClass::Waiting).seconds;
        let in_calls: f64 = self.syscalls.iter().map(|syscall| syscall.seconds).sum();
        let working = self.thread_seconds.unwrap_or(0.0).max(in_calls) - waiting;
        self.wall_seconds.map_or(in_calls, |wall| wall.max(working))
    }

    /// `seconds` as a fraction of [`base_seconds`](Self::base_seconds), from 0 to 1.
    pub fn share(&self, seconds: f64) -> f64 {
        let base = self.base_seconds();
        if base > 0.0 { (seconds / base).clamp(0.0, 1.0) } else { 0.0 }
    }

    pub(crate) fn of_kind(&self, kind: CallKind) -> impl Iterator<Item = &Syscall> {
        self.syscalls.iter().filter(move |syscall| CallKind::of(&syscall.name) == Some(kind))
    }
}

impl Tally {
    /// The mean time of a call; `None` if there were none.
    pub fn seconds_per_call(&self) -> Option<f64> {
        (self.calls > 0).then(|| self.seconds / self.calls as f64)
    }

    pub(crate) fn less(self, part: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(part.calls),
            errors: self.errors.saturating_sub(part.errors),
            seconds: (self.seconds - part.seconds).max(0.0),
        }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.errors = self.errors.saturating_add(other.errors);
        self.seconds += other.seconds;
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|tally| total += tally);
        total
    }
}
