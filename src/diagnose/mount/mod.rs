//! Rules that judge measurements of a mount.

use super::Rule;

pub const RULES: &[Rule] = &[];
