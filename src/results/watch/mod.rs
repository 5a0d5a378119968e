//! What `fswhy watch` saw.

mod moment;
mod recurrence;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use moment::*;
pub use recurrence::*;

use super::{ByteString, Histogram, Latency};

/// Gentle probes over a long time. The longest stalls are in the document's `stalls`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Watch {
    /// When it began, in RFC 3339 with the offset of the machine's time zone. Other times count
    /// from here.
    pub began: String,
    /// How long it had gone on.
    pub seconds: f64,
    /// The time from one probe to the next of its kind.
    pub interval_seconds: f64,
    /// Nothing shorter was a stall.
    pub threshold_seconds: f64,
    /// In the order given.
    pub directories: Vec<WatchedDirectory>,
    /// The times in which fswhy itself did not run, by cause.
    pub pauses: Vec<Recurrence>,
}

/// One directory.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchedDirectory {
    /// As in `targets`.
    pub path: ByteString,
    /// Each kind of probe that was made.
    pub probes: Vec<ProbeFigures>,
    /// Its stalls, by cause.
    pub stalls: Vec<Recurrence>,
    /// The length so far of a stall that had not ended.
    pub stalled_for_seconds: Option<f64>,
    /// Equal stretches of the run, which are joined in pairs as it grows.
    pub timeline: Vec<Stretch>,
}

/// One kind of probe on one directory.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProbeFigures {
    /// `lookup`, `read` or `write`.
    pub name: String,
    /// How many succeeded.
    pub answered: u64,
    /// How many of those the kernel counted as going to the disk; absent without a block device.
    pub reached_disk: Option<u64>,
    /// How many gave an error.
    pub failed: u64,
    /// The latest of those errors.
    pub error: Option<String>,
    /// Of those that succeeded, unless a pause took most of their time.
    pub latency_ns: Option<Latency>,
    /// The same latencies.
    pub histogram: Histogram,
}

/// A part of the timeline, with the slowest probe of each kind that began in it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stretch {
    /// Its start.
    pub at_seconds: f64,
    /// Its length.
    pub seconds: f64,
    /// The slowest lookup.
    pub lookup_seconds: Option<f64>,
    /// The slowest read.
    pub read_seconds: Option<f64>,
    /// The slowest write.
    pub write_seconds: Option<f64>,
    /// How much of it lay in stalls.
    pub stalled_seconds: f64,
}

/// The kinds of probe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    Lookup,
    Read,
    Write,
}

impl Probe {
    pub const ALL: [Self; 3] = [Self::Lookup, Self::Read, Self::Write];

    pub fn name(self) -> &'static str {
        ["lookup", "read", "write"][self as usize]
    }
}

impl Stretch {
    pub fn slowest(mut self, probe: Probe) -> Option<f64> {
        *self.slowest_mut(probe)
    }

    pub fn slowest_mut(&mut self, probe: Probe) -> &mut Option<f64> {
        match probe {
            Probe::Lookup => &mut self.lookup_seconds,
            Probe::Read => &mut self.read_seconds,
            Probe::Write => &mut self.write_seconds,
        }
    }
}

impl Watch {
    /// Every stretch with its directory, for a table.
    pub fn rows(&self) -> impl Iterator<Item = impl Serialize> {
        #[derive(Serialize)]
        struct Row<'a> {
            path: &'a ByteString,
            #[serde(flatten)]
            stretch: &'a Stretch,
        }
        let directories = self.directories.iter();
        directories.flat_map(|it| it.timeline.iter().map(|stretch| Row { path: &it.path, stretch }))
    }
}
