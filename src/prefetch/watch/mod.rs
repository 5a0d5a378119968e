//! Where the command is. Each way to watch it is a file that turns what it sees into [`Event`]s,
//! for `Schedule::observe`.

pub mod inotify;
pub mod intercepted;
pub mod proc;
pub mod waits;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::tree::{Id, Tree};
use waits::Question;

pub enum Event {
    /// The command opened a directory.
    Opened(Id),
    /// It made the first `getdents` call after an open.
    Listed(Id),
    /// It works its way through a directory that it has not opened.
    Arrived(Id),
    FileOpened {
        file: Name,
        /// It is known to have had no use of anything that we did for this file.
        was_missed: bool,
    },
    /// One of its threads waits for the filesystem to answer.
    Waits { thread: u32, entry: Name, question: Question },
    /// Its state at one moment. It comes before the `Waits` of that moment.
    Sampled {
        /// The directories that it has open or works in.
        open: Vec<Id>,
        /// Those that it has open.
        held: Vec<Id>,
        /// How many of its threads wait for attributes.
        waiting: usize,
        /// It waits for something under the root, or has something open there.
        is_active: bool,
        /// We may not see which call it is in.
        is_opaque: bool,
    },
}

/// An entry of a directory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    pub directory: Id,
    pub name: Box<OsStr>,
}

impl Name {
    /// `path` is from the root, which itself has no name.
    pub fn of(path: &Path, tree: &mut Tree) -> Option<Self> {
        Some(Self { name: path.file_name()?.into(), directory: tree.insert(path.parent()?) })
    }

    pub fn path(&self, tree: &Tree) -> PathBuf {
        tree.path(self.directory).join(&*self.name)
    }
}
