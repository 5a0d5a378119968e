//! Intercepts the command's opens, and answers them with descriptors that were opened ahead.
//!
//! The rule: the command gets what its own call would have given it, or its own call runs.
//!
//! In fswhy itself, `launch` starts the command under a seccomp filter for the calls in `table`.
//! In the prefetcher, `listener` answers them: `caller` says who asks for which path, and `shelf`
//! holds what is ready. `opening` fills the shelf, `changes` tells what has gone stale, and `held`
//! counts and closes descriptors. The `guardian` answers once the prefetcher has gone.

mod caller;
mod changes;
pub mod guardian;
mod held;
mod launch;
mod listener;
mod memory;
mod opening;
mod shelf;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

pub use launch::{Interception, Link};
pub use listener::Listening;
pub use opening::{Look, kind_of};
pub use shelf::{Kept, LONGEST_LIFE, Shelf};

/// What the filter is for. With nothing set there is no filter.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Intercept {
    pub open_ahead: bool,
    /// Also report `stat`, `access`, `readlink` and `execve`.
    pub lookups: bool,
    /// Also report `mmap`.
    pub maps: bool,
}

impl Intercept {
    pub const NOTHING: Self = Self { open_ahead: false, lookups: false, maps: false };
}

/// What the rest of the prefetcher gets from the listener.
pub struct Gate {
    pub calls: Receiver<Call>,
    pub shelf: Option<Arc<Shelf>>,
}

/// A call of the command's under the root. It is told before it runs, so with no result.
pub struct Call {
    /// From the root. It may lead through symbolic links, or onto another mount.
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An open for reading. Not every program says so when it wants a directory.
    Open {
        wants_directory: bool,
        found: Found,
    },
    /// Any other use of a name, an open for writing too.
    Lookup,
    Execute,
    Map {
        offset: u64,
        bytes: u64,
    },
}

/// What the shelf had for an open.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Ready,
    /// The call waits for that one opening.
    UnderWay,
    /// The command's own call runs.
    Absent,
}
