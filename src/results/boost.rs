//! What `fswhy boost` fetched.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `fswhy boost` fetched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Boost {}
