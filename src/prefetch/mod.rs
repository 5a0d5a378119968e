//! Fetches directories, attributes and small files just ahead of a running command.
//!
//! A [`Prefetcher`] is a helper process with three parts: `watch` sees where the command is,
//! `predict` says where it goes next, and `fetch` decides which calls to make there. Each imports
//! only from those before it, and they share one `tree` of directories. `schedule` joins them, and
//! `pool` has the threads. `atime` says what must be left unfetched, because the command could tell.
//! `list` follows a list or a record instead of a walk.
//! `open_ahead` intercepts the command's calls, and hands it descriptors that are open already.

mod atime;
mod fetch;
pub mod list;
pub mod open_ahead;
mod pool;
mod predict;
pub mod prefetcher;
mod schedule;
mod tree;
mod watch;

use serde::{Deserialize, Serialize};

pub use atime::Keep;
pub use open_ahead::Intercept;
pub use prefetcher::{Boosted, Prefetcher};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Options {
    /// The most calls in flight.
    pub jobs: usize,
    /// The most entries to be ahead of the command.
    pub lead: usize,
    /// Also read files of up to this many bytes.
    pub data: Option<u64>,
    /// Whether to fetch ahead of a walk, and not only what feeds name.
    pub follows_walk: bool,
    pub keep: Keep,
    pub intercept: Intercept,
}

impl Options {
    /// For a tree of our own, whose access times matter to nobody.
    pub const USUAL: Self = Self {
        jobs: 256,
        lead: 3000,
        data: None,
        follows_walk: true,
        keep: Keep::Nothing,
        intercept: Intercept::NOTHING,
    };
    pub const SMALL_FILE_BYTES: u64 = 256 * 1024;
}
