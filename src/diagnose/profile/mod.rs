//! Rules that judge a command's profile.

use super::Rule;

pub const RULES: &[Rule] = &[];
