//! Our measurements in the formats of bonnie++ and mdtest.

pub mod bonnie;
pub mod mdtest;

/// What stands where those tools print their version.
const VERSION: &str = concat!("fswhy-", env!("CARGO_PKG_VERSION"));
