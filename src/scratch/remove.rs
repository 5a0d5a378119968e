//! Deletes a tree through descriptors, following no symlink and crossing no mount.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, FileType, RawDir};
use rustix::io::Errno;

use super::open_subdirectory;
use crate::host::{heartbeat, mounts};

/// Some filesystems skip entries when files are deleted during a listing, so it is repeated.
const MOST_LISTINGS: usize = 64;
/// Far deeper than any tree of ours.
const DEEPEST: usize = 200;
const LISTING_BYTES: usize = 32 << 10;

/// Removes the directory `name` and what it holds, if it is on `mount`.
pub fn tree(parent: BorrowedFd, name: &OsStr, mount: u64) -> io::Result<()> {
    Removal { mount }.directory(parent, name, 0)
}

/// Empties `directory`, but for `spared`.
pub fn contents(directory: BorrowedFd, mount: u64, spared: Option<&str>) -> io::Result<()> {
    Removal { mount }.empty(directory, spared, 0)
}

struct Removal {
    mount: u64,
}

impl Removal {
    fn directory(&self, parent: BorrowedFd, name: &OsStr, depth: usize) -> io::Result<()> {
        heartbeat::beat();
        // Most are empty already, and on a slow mount every request counts.
        if let Ok(()) | Err(Errno::NOENT) = rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
            return Ok(());
        }
        self.empty(open_subdirectory(parent, name)?.as_fd(), None, depth + 1)?;
        Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
    }

    fn empty(&self, directory: BorrowedFd, spared: Option<&str>, depth: usize) -> io::Result<()> {
        if mounts::mount_id(directory)? != self.mount {
            return Err(io::Error::other("another filesystem is mounted inside"));
        }
        if depth > DEEPEST {
            return Err(io::Error::other("it is deeper than any tree that fswhy makes"));
        }
        for _ in 0..MOST_LISTINGS {
            match self.sweep(directory, spared, depth)? {
                (0, Some(error)) => return Err(error),
                (0, None) => return Ok(()),
                _ => {}
            }
        }
        Err(Errno::NOTEMPTY.into())
    }

    /// One listing: how many entries went, and the first failure. A failure stops nothing else.
    fn sweep(
        &self,
        directory: BorrowedFd,
        spared: Option<&str>,
        depth: usize,
    ) -> io::Result<(u64, Option<io::Error>)> {
        let mut buffer = vec![MaybeUninit::uninit(); LISTING_BYTES];
        let mut listing = RawDir::new(open_subdirectory(directory, ".")?, &mut buffer);
        let (mut removed, mut failure) = (0, None);
        while let Some(entry) = listing.next() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." || spared.is_some_and(|spared| name == spared) {
                continue;
            }
            heartbeat::beat();
            let unlinked = match entry.file_type() {
                FileType::Directory => Err(Errno::ISDIR),
                _ => rustix::fs::unlinkat(directory, name, AtFlags::empty()),
            };
            let outcome = match unlinked {
                Err(Errno::ISDIR) => self.directory(directory, name, depth),
                Err(Errno::NOENT) => continue,
                other => other.map_err(Into::into),
            };
            match outcome {
                Ok(()) => removed += 1,
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Ok((removed, failure))
    }
}
