//! The totals of a scan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// The totals of a scan, over the entries that passed its filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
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
    /// With `--max-depth`, the full totals of each root and of each directory down to that depth,
    /// largest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtotals: Vec<ScanRoot>,
    /// The other filesystems that `-x` kept the scan out of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mounts_left_out: Vec<ScanMount>,
    /// With `--by`, the totals split in each way that was asked for. Ages go from the youngest, and
    /// the rest from the largest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<ScanGroup>,
}

impl Scan {
    /// What a table of this scan lists.
    pub(crate) fn rows(&self) -> &[ScanRoot] {
        if self.subtotals.is_empty() { &self.roots } else { &self.subtotals }
    }
}

/// The entries that share an owner, an age or an extension.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScanGroup {
    /// What they share: `user`, `group`, `age` or `extension`.
    pub by: String,
    /// The user, the group, or the extension without its dot.
    pub name: Option<ByteString>,
    /// In place of a name: a range of ages, `directories`, `no extension` or `unknown`.
    pub class: Option<String>,
    /// Names.
    pub entries: u64,
    /// The sum of lengths.
    pub apparent_bytes: u64,
    /// The storage taken.
    pub allocated_bytes: u64,
}

/// A place where a scan met another filesystem.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScanMount {
    /// The mount point, starting with the root as given.
    pub path: ByteString,
}

/// The totals under one of the paths that a scan was given, or under a directory below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScanRoot {
    /// The path, starting with the root as given.
    pub path: ByteString,
    /// Names.
    pub entries: u64,
    /// The sum of lengths.
    pub apparent_bytes: u64,
    /// The storage taken.
    pub allocated_bytes: u64,
}
