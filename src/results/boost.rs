//! What `fswhy boost` fetched.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ByteString;

/// One command, run with metadata fetched ahead of it. It ran once, so no speed-up is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Boost {
    /// The command's words.
    pub command: Vec<ByteString>,
    /// Its exit code, or 128 plus the signal that ended it.
    pub exit_code: u8,
    /// How long it ran.
    pub seconds: f64,
    /// Absent if fetching failed; a warning then says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched: Option<Fetched>,
}

/// The calls made ahead of a command that had finished when it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fetched {
    /// Directories opened and listed.
    pub directories: u64,
    /// Those among them that had been fetched before, and had expired.
    pub directories_again: u64,
    /// Entries whose attributes were fetched.
    pub entries: u64,
    /// Files read ahead, with `--data`.
    pub files: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Times that a call slept. Close to the number of requests sent to the disk or server.
    pub waits: u64,
    /// The most calls in flight at once.
    pub most_in_flight: u64,
    /// The most inotify watches held at once.
    pub most_watches: u64,
    /// Times that the command was seen to enter a directory.
    pub moves_seen: u64,
    /// Whether the command was seen to list without asking for attributes, which were then
    /// left out.
    pub names_only: bool,
    /// Whether the user had no inotify instance left.
    pub inotify_refused: bool,
    /// Whether some directories were left out because listing would have changed their access time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped_for_atime: bool,
    /// Whether reading files ahead was given up, because a second open dropped their data.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub data_not_kept: bool,
    /// Why and how often fetching paused.
    pub pauses: Vec<Pause>,
    /// Time for which fetching competed with the command and gained nothing, if it backed off.
    pub competed_seconds: f64,
    /// With `--open-ahead`, unless it fell back to plain boost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened_ahead: Option<OpenedAhead>,
}

/// What `--open-ahead` did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OpenedAhead {
    /// Files and directories opened ahead.
    pub opened: u64,
    /// The command's opens that were answered with one of those.
    pub handed_over: u64,
    /// Its other opens for reading under the directory, which it made itself.
    pub missed: u64,
    /// Those opened ahead that were closed unused.
    pub wasted: u64,
    /// The command's calls that waited for an answer from fswhy, under any directory.
    pub calls_intercepted: u64,
    /// Why opening ahead ended before the command did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stood_down: Option<String>,
}

/// The pauses in fetching that had one reason.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// Why.
    pub reason: PauseReason,
    /// How often.
    pub times: u64,
}

/// Why fetching ahead was of no help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PauseReason {
    /// Everything was cached already.
    Cached,
    /// Calls made together were served hardly faster than one by one.
    NoGain,
    /// The mount did not keep what was fetched.
    NotKept,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(super::LaterValue),
}

impl Fetched {
    pub(crate) fn paused_for(&self, reason: PauseReason) -> bool {
        self.pauses.iter().any(|pause| pause.reason == reason)
    }
}
