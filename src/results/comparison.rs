//! Two sets of measurements, compared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ByteString, Finding, History, Latency, Params, Trend};

/// Two sets of measurements, compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Comparison {
    /// The file or directory that is the baseline.
    pub old: ByteString,
    /// The one that is judged against it.
    pub new: ByteString,
    /// Whether the two were measured in turns within one run.
    pub paired: bool,
    /// The chance that all the intervals hold at once, from 0 to 1.
    pub confidence: f64,
    /// The extra time for each operation, as a fraction, past which `slower` is a regression.
    pub fail_over: f64,
    /// One for each measurement on either side.
    pub differences: Vec<Difference>,
    /// One for each profile that both sides have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<ProfileDifference>,
    /// The findings that only the new side has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_findings: Vec<Finding>,
    /// Those that only the old side has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gone_findings: Vec<Finding>,
    /// With three or more results, all of them. Old and new are then its start and its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

/// One measurement on both sides.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Difference {
    /// The id of the measurement.
    pub id: String,
    /// Such as `meta`.
    pub workload: String,
    /// Such as `create`.
    pub phase: String,
    /// The settings on the old side, or on the only side.
    pub params: Params,
    /// Those on the new side, where they differ.
    pub new_params: Option<Params>,
    /// Where the results hold several directories, the position of this one, from 0.
    pub target_index: Option<u64>,
    /// The rate on the old side.
    pub old: Option<ComparedRate>,
    /// The rate on the new side.
    pub new: Option<ComparedRate>,
    /// The new rate over the old: above 1 is faster. If paired, the median over the pairs.
    pub ratio: Option<f64>,
    /// The least that the true ratio may be; absent if the repeats were too few to say.
    pub ratio_low: Option<f64>,
    /// The most that it may be.
    pub ratio_high: Option<f64>,
    /// What the figures show.
    pub verdict: Change,
    /// Whether it is slower, and by more than `fail_over`.
    pub regression: bool,
    /// The 99th percentile of the latency, in seconds.
    pub p99: Option<Cost>,
    /// Requests to the server for each operation.
    pub requests: Option<Cost>,
    /// In a history, the rate at each result.
    pub trend: Option<Trend>,
    /// The same for the inverse of the 99th percentile, if that changed.
    pub p99_trend: Option<Trend>,
}

/// A figure of which less is better, on both sides.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cost {
    /// On the old side; absent if it does not say.
    pub old: Option<f64>,
    /// On the new side.
    pub new: Option<f64>,
    /// `slower` if it grew beyond the noise, and `faster` if it shrank.
    pub verdict: Change,
    /// Whether it grew by more than `fail_over`, and so fails the comparison.
    pub regression: bool,
}

/// One command's profile on both sides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileDifference {
    /// The command's program; empty if it is unknown, or the sides ran different ones.
    pub program: ByteString,
    /// Whether it is of snapshots of mountstats, which have requests and no calls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub of_snapshots: bool,
    /// All its filesystem calls, or all those requests. Only these can be a regression.
    pub total: CallsDifference,
    /// The filesystem calls by name, those that grew most first.
    pub syscalls: Vec<(String, CallsDifference)>,
    /// The same for the directories that the profiles list.
    pub directories: Vec<(ByteString, CallsDifference)>,
    /// The same for the files.
    pub files: Vec<(ByteString, CallsDifference)>,
    /// The same for NFS requests by operation, where both sides have some.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<(String, CallsDifference)>,
}

/// Some calls on both sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallsDifference {
    /// How many were made.
    pub calls: Cost,
    /// Their total time.
    pub seconds: Cost,
}

/// One side of a [`Difference`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ComparedRate {
    /// The median rate; absent where another tool gave only bytes.
    #[serde(skip_serializing_if = "is_zero")]
    pub ops_per_second: f64,
    /// The same in bytes, for phases that move data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<f64>,
    /// The latencies of the median run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ns: Option<Latency>,
    /// The separate runs that it is the median of.
    pub runs: u64,
}

/// How the new side stands to the old.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// The whole interval lies above 1, or the gain is beyond any drift.
    Faster,
    /// The whole interval lies below 1, or the loss is beyond any drift.
    Slower,
    /// The interval holds 1, or there were too few repeats for one.
    #[default]
    Inconclusive,
    /// Only the old side has the measurement.
    Missing,
    /// Only the new side has it.
    Added,
    /// A side did no work, or its run did not finish.
    Failed,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(super::LaterValue),
}

impl Change {
    /// Whether a difference was shown.
    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::Faster | Self::Slower)
    }
}

impl Difference {
    /// Such as ` on directory 2`; empty where the runs had only one.
    pub(crate) fn place(&self) -> String {
        let number = self.target_index.map(|index| index.saturating_add(1));
        number.map(|it| format!(" on directory {it}")).unwrap_or_default()
    }

    /// What was compared besides the rate.
    pub(crate) fn costs(&self) -> impl Iterator<Item = Cost> {
        self.p99.into_iter().chain(self.requests)
    }
}

impl CallsDifference {
    /// Whether their number or their time changed beyond the noise.
    pub(crate) fn has_changed(&self) -> bool {
        self.calls.verdict.is_real() || self.seconds.verdict.is_real()
    }
}

impl Comparison {
    /// Whether anything is slower beyond the noise, and by more than `fail_over`.
    pub fn has_regression(&self) -> bool {
        let totals = self.profiles.iter().flat_map(|it| [it.total.calls, it.total.seconds]);
        let mut costs = self.differences.iter().flat_map(Difference::costs).chain(totals);
        self.differences.iter().any(|it| it.regression) || costs.any(|it| it.regression)
    }

    /// Whether the sides have anything to set side by side.
    pub(crate) fn has_figures(&self) -> bool {
        !self.differences.is_empty() || !self.profiles.is_empty()
    }

    /// Whether something was judged, and nothing is missing or failed.
    pub fn is_complete(&self) -> bool {
        (self.differences.iter().any(|it| it.ratio.is_some()) || !self.profiles.is_empty())
            && self.count(Change::Missing) + self.count(Change::Failed) == 0
            && !self.lacks_samples()
    }

    /// Whether both sides measured the same things, but too few times for any verdict or interval.
    pub(crate) fn lacks_samples(&self) -> bool {
        let is_unjudged =
            |it: &Difference| it.verdict == Change::Inconclusive && it.ratio_low.is_none();
        self.differences.iter().any(is_unjudged)
            && self.differences.iter().all(|it| is_unjudged(it) || it.verdict == Change::Added)
    }

    pub(crate) fn count(&self, verdict: Change) -> usize {
        self.differences.iter().filter(|difference| difference.verdict == verdict).count()
    }
}

fn is_zero(rate: &f64) -> bool {
    *rate == 0.0
}
