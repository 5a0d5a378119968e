//! The top level of the document.

use std::collections::HashMap;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Activity, Boost, ByteString, Comparison, FORMAT, Finding, Host, Inspection, Limits,
    Measurement, Profile, Scan, Stall, Target, ToolRun, TriedRemedy,
};

/// Everything one command learned. What was not measured is absent, never zero.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Document {
    /// The format version. Additions keep the number, and readers accept unknown fields.
    pub format: u32,
    /// Whether the run finished.
    pub status: Status,
    /// Why it did not.
    pub error: Option<String>,
    /// How it was started.
    pub run: Run,
    /// The machines that took part.
    #[serde(default)]
    pub(crate) hosts: Vec<Host>,
    /// The directories that were examined.
    #[serde(default)]
    pub targets: Vec<Target>,
    /// One entry for each phase, with its parameters, on each target.
    #[serde(default, serialize_with = "super::absent::measurements")]
    pub measurements: Vec<Measurement>,
    /// Where traced commands spent their time.
    #[serde(default, serialize_with = "super::absent::profiles")]
    pub(crate) profiles: Vec<Profile>,
    /// The totals of `fswhy scan`.
    pub(crate) scan: Option<Scan>,
    /// What `fswhy inspect` saw.
    pub(crate) inspection: Option<Inspection>,
    /// What `fswhy boost` fetched.
    pub(crate) boost: Option<Boost>,
    /// The programs that `fswhy bench tools` ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tools: Vec<ToolRun>,
    /// Two sets of measurements, compared.
    pub(crate) comparison: Option<Comparison>,
    /// Mount options that were tried, each against the same filesystem without them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) variants: Vec<super::Variant>,
    /// Stalls outside the timed phases and profiles, which hold their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stalls: Vec<Stall>,
    /// What `fswhy top` saw.
    pub(crate) activity: Option<Activity>,
    /// What `fswhy watch` saw.
    pub(crate) watch: Option<super::Watch>,
    /// What `fswhy profile --prove` ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) remedies: Vec<TriedRemedy>,
    /// What is slow and why, the most important first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What was tested and found healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<Cleared>,
    /// What was not tested, and why.
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    /// What a reader should know before trusting the figures.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

/// Whether a run finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Everything planned was measured, or skipped with a reason.
    #[default]
    Complete,
    /// It ended early; what had finished is here.
    Partial,
    /// It ended before anything was measured, or on an I/O error.
    Failed,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(super::LaterValue),
}

/// How a run was started, and what it cost.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    /// The version of the program that measured.
    pub version: String,
    /// The command, such as `check` or `bench meta`.
    #[serde(default)]
    pub command: String,
    /// Whether another tool measured, which `command` then names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// The command line.
    #[serde(default)]
    pub arguments: Vec<ByteString>,
    /// Whether the commands in the document have their arguments. If absent, they do.
    pub with_arguments: Option<bool>,
    /// The start, in RFC 3339. Empty if an imported result does not say.
    #[serde(default)]
    pub started: String,
    /// The user's name for this run.
    pub label: Option<String>,
    /// The seed of names, offsets and data, in decimal.
    pub seed: Option<String>,
    /// The MPI ranks, if there were several. Each has an equal run of a sample's `workers`.
    pub ranks: Option<u32>,
    /// The rounds in which the filesystems of a lab took turns.
    pub(crate) rounds: Option<u64>,
    /// How long the whole run took.
    pub seconds: Option<f64>,
    /// The caps that the run was held to.
    pub(crate) limits: Option<Limits>,
    /// Bytes written to the scratch space.
    pub written_bytes: Option<u64>,
    /// Scratch directories that could not be removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<ByteString>,
}

/// Something that was tested and found healthy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cleared {
    /// Its name, such as `flushes`.
    pub what: String,
    /// The directory it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<ByteString>,
}

/// Something that was not tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Skipped {
    /// Its name, such as `dirops rename`.
    pub what: String,
    /// Why, and how to get it.
    pub reason: String,
    /// The directory it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<ByteString>,
}

/// A doubt about a figure or about the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for the kind of warning.
    pub id: String,
    /// What happened, and what to do.
    pub message: String,
}

impl Document {
    /// An empty document for a run of `command` that starts now.
    pub(crate) fn begin(command: &str) -> Self {
        Self {
            format: FORMAT,
            run: Run {
                version: env!("CARGO_PKG_VERSION").into(),
                command: command.into(),
                started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
                ..Run::default()
            },
            ..Self::default()
        }
    }

    /// Where each path first stands among the targets.
    pub(crate) fn target_positions(&self) -> HashMap<&ByteString, usize> {
        self.targets.iter().enumerate().rev().map(|(index, it)| (&it.path, index)).collect()
    }

    /// Whether anything was measured or counted.
    pub(crate) fn has_figures(&self) -> bool {
        !self.measurements.is_empty()
            || self.profiles.iter().any(|profile| !profile.syscalls.is_empty())
            || self.scan.as_ref().is_some_and(|it| it.entries > 0 || self.error.is_none())
            || self
                .inspection
                .as_ref()
                .is_some_and(|it| it.examined > 0 && self.run.limits.is_none())
            || self.comparison.as_ref().is_some_and(Comparison::has_figures)
            || self.boost.is_some()
            || self.activity.is_some()
            || self.watch.as_ref().is_some_and(|watch| {
                let mut probes = watch.directories.iter().flat_map(|it| &it.probes);
                !self.stalls.is_empty() || probes.any(|it| it.answered + it.failed > 0)
            })
    }

    /// Whether both come from one run, however they were labelled or redacted since.
    pub(crate) fn is_same_run(&self, other: &Self) -> bool {
        let figures = |it: &Self| {
            let rates = it.measurements.iter().map(|it| (it.ops, it.ops_per_second));
            let calls = it.profiles.iter().flat_map(|profile| &profile.syscalls);
            rates.chain(calls.map(|it| (it.calls, it.seconds))).collect::<Vec<_>>()
        };
        let (a, b) = (&self.run, &other.run);
        (&a.command, &a.started, a.seconds) == (&b.command, &b.started, b.seconds)
            && figures(self) == figures(other)
    }

    /// Adds a warning, once.
    pub(crate) fn warn(&mut self, id: &str, message: impl Into<String>) {
        let warning = Warning { id: id.into(), message: message.into() };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Records, once, that something was not tested.
    pub(crate) fn skip(&mut self, what: &str, reason: &str, target: Option<&ByteString>) {
        let skipped = Skipped { what: what.into(), reason: reason.into(), target: target.cloned() };
        if !self.skipped.contains(&skipped) {
            self.skipped.push(skipped);
        }
    }

    /// Marks the run as ended early. The first cause is the one kept.
    pub(crate) fn end_early(&mut self, status: Status, cause: impl Into<String>) {
        if self.status == Status::Complete {
            self.status = status;
            self.error = Some(cause.into());
        }
    }
}
