//! Three or more results in a row.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// Three or more results in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct History {
    /// Each result's label, or else its file's name, the oldest first.
    pub labels: Vec<ByteString>,
}

/// One measurement through a [`History`].
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Trend {
    /// Its rate in each result, over that at the start; null where a result lacks it.
    pub speeds: Vec<Option<f64>>,
    /// If it ends faster or slower than it began, the position among the labels at which it
    /// changed: that of its largest step, or where a gradual change passed `fail_over`.
    pub changed_at: Option<u64>,
    /// Whether a steady slope describes it better than steps do.
    pub gradual: bool,
}
