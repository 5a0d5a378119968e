//! Two sets of measurements, compared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Two sets of measurements, compared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Comparison {}
