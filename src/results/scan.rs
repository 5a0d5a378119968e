//! The totals of a scan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The totals of a scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Scan {}
