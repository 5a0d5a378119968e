//! The totals of a scan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// The totals of a scan, over the entries that passed its filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Scan {
    /// Names, the roots among them.
    pub entries: u64,
    /// Those that are regular files.
    pub files: u64,
    /// Those that are directories.
    pub directories: u64,
    /// Those that are symbolic links.
    pub symlinks: u64,
    /// Those that are further names of a file that was already counted.
    pub repeated_links: u64,
    /// The sum of lengths, each file once, as `du --apparent-size` gives it.
    pub apparent_bytes: u64,
    /// The part of `apparent_bytes` that is the directories' own, which `du` leaves out from
    /// coreutils 9.2 on.
    pub directory_bytes: u64,
    /// The storage taken, each file once, as `du` gives it.
    pub allocated_bytes: u64,
    /// Entries and directories that could not be read. If any, the totals are too low.
    pub errors: u64,
    /// Each root's part. A file with names under several belongs to the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<ScanRoot>,
}

/// The totals under one of the paths that a scan was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ScanRoot {
    /// The path as given.
    pub path: ByteString,
    /// Names.
    pub entries: u64,
    /// The sum of lengths.
    pub apparent_bytes: u64,
    /// The storage taken.
    pub allocated_bytes: u64,
}
