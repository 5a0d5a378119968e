//! What `fswhy inspect` saw.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `fswhy inspect` saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Inspection {}
