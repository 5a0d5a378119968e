//! Single paths to fetch, in order, from a source that knows more than a walk can tell.

use std::path::{Path, PathBuf};
use std::time::Instant;

/// It is called under the schedule's lock, so it must not wait.
pub trait Feed: Send {
    /// The next path, unless `most_ahead` of those given out still lie ahead of the command.
    /// After `None` it is asked again within 25 ms.
    fn next(&mut self, most_ahead: usize) -> Option<Wanted>;
    /// The command was seen to use `path`, from the root. Returns how many of the paths given out
    /// it has newly used, those that it must have looked up on the way included.
    fn reached(&mut self, path: &Path) -> usize;
    /// The same, for a use that opens nothing.
    fn looked_up(&mut self, path: &Path) -> usize {
        self.reached(path)
    }
    /// The files that were given out before this time have been closed again.
    fn expired(&mut self, _given_before: Instant) {}
    /// The command's processes, at each sample.
    fn sampled(&mut self, _processes: &[u32]) {}
    /// Whether it says all that the command needs, so that no walk is followed beside it.
    fn replaces_walk(&self) -> bool;
}

pub struct Wanted {
    /// From the root.
    pub path: PathBuf,
    pub need: Need,
    /// The paths in its directory that the feed has named so far, or soon will.
    pub siblings: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// Its attributes, or that it does not exist.
    Lookup,
    /// It will be opened for reading, be it a file or a directory.
    Open,
    /// A part of a file that is too large to be read whole. It takes none of the lead, so the feed
    /// must bound these itself.
    Range { offset: u64, bytes: u64 },
}
