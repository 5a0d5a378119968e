//! The machine, the mount, and the caps of a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// One machine.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    /// The host name.
    pub name: String,
    /// The kernel release.
    pub kernel: String,
    /// Such as `x86_64`.
    pub architecture: String,
    /// The processor's model name.
    pub cpu_model: Option<String>,
    /// Processors that the run was allowed to use.
    pub cpus: Option<u64>,
    /// Installed memory.
    pub memory_bytes: Option<u64>,
    /// The cost of one reading of the clock, which every latency includes.
    pub clock_ns: Option<u64>,
    /// Whether the run had root's user id.
    pub root: Option<bool>,
}

/// A directory and the filesystem that holds it, as found before the run.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Target {
    /// The directory.
    pub path: ByteString,
    /// A name to show in place of the path, such as a lab filesystem's type.
    pub label: Option<String>,
    /// Such as `ext4` or `fuse.sshfs`.
    pub fs_type: String,
    /// The options of the mount and of its filesystem, separated by commas.
    pub mount_options: String,
    /// Where the filesystem is mounted.
    pub mount_point: Option<ByteString>,
    /// The device or server that was mounted.
    pub device: Option<ByteString>,
    /// Blocks and inodes.
    pub(crate) space: Option<Space>,
    /// Whether it is mounted with `pdirops`. Absent unless the kernel offers that for this type.
    pub(crate) pdirops: Option<bool>,
}

/// How full a filesystem is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Space {
    /// The unit of the block counts.
    pub block_bytes: u64,
    /// Zero where the filesystem states no size.
    pub blocks: u64,
    /// Blocks in use.
    pub blocks_used: u64,
    /// Blocks that an ordinary user may still fill.
    pub blocks_available: u64,
    /// Zero where the filesystem has no fixed number.
    pub inodes: u64,
    /// Inodes in use.
    pub inodes_used: u64,
}

/// The most that a check-up may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// The time budget.
    pub seconds: f64,
    /// Bytes written in all, on each target.
    pub written_bytes: u64,
    /// Bytes held at one time.
    pub held_bytes: u64,
    /// Files held at one time.
    pub held_files: u64,
}

impl Target {
    /// The label, or else the path.
    pub(crate) fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| self.path.to_string())
    }
}

impl Space {
    /// `None` where the filesystem states no size.
    pub(crate) fn available_bytes(&self) -> Option<u64> {
        (self.blocks > 0).then(|| self.blocks_available.saturating_mul(self.block_bytes))
    }

    /// `None` where the filesystem has no fixed number.
    pub(crate) fn available_inodes(&self) -> Option<u64> {
        (self.inodes > 0).then(|| self.inodes.saturating_sub(self.inodes_used))
    }
}
