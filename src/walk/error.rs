//! What a walk could not read.

use std::path::Path;
use std::{fmt, io};

use crate::results::ByteString;

/// One entry or directory that could not be read. The walk goes on with the rest.
#[derive(Debug)]
pub struct Error {
    path: ByteString,
    problem: Problem,
    directory: u64,
}

#[derive(Debug)]
pub(super) enum Problem {
    Attributes(io::Error),
    Listing(io::Error),
    /// The directory is one of its own ancestors, whose path is this long.
    Loop {
        ancestor_length: usize,
        is_mounted: bool,
    },
}

impl Error {
    pub(super) fn new(path: &[u8], problem: Problem, directory: u64) -> Self {
        Self { path: ByteString::from_bytes(path), problem, directory }
    }

    /// The [`Entry::number`](super::Entry::number) of the directory that now lacks something.
    pub(crate) fn directory_number(&self) -> u64 {
        self.directory
    }

    /// Where it happened.
    pub fn path(&self) -> &Path {
        self.path.as_path()
    }

    /// What the system said. `None` for a directory that was left out because it is one of its
    /// own ancestors.
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.problem {
            Problem::Attributes(error) | Problem::Listing(error) => Some(error),
            Problem::Loop { .. } => None,
        }
    }

    /// Whether the entry was removed between being listed and being read.
    pub fn has_vanished(&self) -> bool {
        self.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Whether this is an ancestor that is mounted again here, so that nothing was missed. A loop
    /// inside one mount may instead be a filesystem that repeats inode numbers.
    pub(crate) fn is_mount_loop(&self) -> bool {
        matches!(self.problem, Problem::Loop { is_mounted: true, .. })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.problem {
            Problem::Attributes(error) => write!(formatter, "cannot stat {path}: {error}"),
            Problem::Listing(error) => write!(formatter, "cannot list {path}: {error}"),
            Problem::Loop { ancestor_length, .. } => {
                let ancestor = ByteString::from_bytes(&path.as_bytes()[..*ancestor_length]);
                write!(formatter, "filesystem loop: {path} is {ancestor} again, so it is left out")
            }
        }
    }
}

impl std::error::Error for Error {}
