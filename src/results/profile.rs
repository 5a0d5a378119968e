//! Where a command's time went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a command's time went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Profile {}
