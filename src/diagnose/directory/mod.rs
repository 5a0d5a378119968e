//! Rules that judge the user's own directories.

use super::Rule;

pub const RULES: &[Rule] = &[];
