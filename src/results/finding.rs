//! A conclusion drawn from the figures.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// What is slow or doubtful, how we know, and what to change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name, which `fswhy explain` takes.
    pub id: String,
    /// How much it matters.
    pub severity: Severity,
    /// The cause in plain words.
    pub summary: String,
    /// The figures behind it.
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    /// What to change.
    #[serde(default)]
    pub fix: String,
    /// Present only if the remedy was run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// For a profiled command, the share of its wall time at stake, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall_share: Option<f64>,
    /// The directory it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<ByteString>,
}

/// How much a finding matters, in falling order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Costs users real time, and has a remedy.
    Slow,
    /// Puts data or a figure in doubt.
    Warning,
    /// Normal for this kind of filesystem.
    #[default]
    Note,
}

/// One fact that a finding rests on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    /// The fact, with its figure.
    pub text: String,
    /// The id of the measurement it comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measurement: Option<String>,
}

/// A remedy that was run, and what it gained.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Proof {
    /// What was tried.
    pub remedy: String,
    /// The measurement without the remedy.
    pub before: ProofSide,
    /// The measurement with it.
    pub after: ProofSide,
    /// How many times faster it was.
    pub speedup: f64,
}

/// One side of a proof.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProofSide {
    /// The id of the measurement.
    pub measurement: String,
    /// Its rate of useful work: operations or bytes, the same on both sides.
    pub per_second: f64,
}
