//! One everyday program on the mail tree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One everyday program on the mail tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolRun {}
