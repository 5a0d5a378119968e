//! The order of work that suits a filesystem.

use std::os::fd::BorrowedFd;

use crate::host::mounts::filesystem_of;
use crate::results::Filesystem;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Strategy {
    /// List many names, then fetch them by inode number, which is their order on the disk.
    Disk,
    /// Might be a disk or a server: fetch each call's names by inode number while listing on.
    Fuse,
    /// Fetch in the order of the listing, which is the order in which a server prefetches.
    Server,
    /// Like a server, but the client asks for attributes with the names (READDIRPLUS) only while
    /// it sees them being used between one listing call and the next.
    Nfs,
    /// autofs: opening a subdirectory mounts another filesystem on it.
    Automounter,
}

impl Strategy {
    pub fn of(directory: BorrowedFd<'_>) -> Self {
        match filesystem_of(directory) {
            Filesystem::Nfs => Self::Nfs,
            Filesystem::Autofs => Self::Automounter,
            Filesystem::Fuse => Self::Fuse,
            other if other.is_remote() => Self::Server,
            _ => Self::Disk,
        }
    }

    pub fn is_server(self) -> bool {
        matches!(self, Self::Server | Self::Nfs)
    }

    pub fn sorts_by_inode(self) -> bool {
        matches!(self, Self::Disk | Self::Fuse)
    }

    /// How many of a call's names to fetch before the next call. The NFS client wants over 16.
    pub fn fetches_between_calls(self) -> usize {
        if self == Self::Nfs { 17 } else { 0 }
    }

    /// The fewest names for a thread to take. Neighbours on a disk share a block, so threads
    /// that took one each would all wait for the same read.
    pub fn smallest_batch(self) -> usize {
        if self == Self::Disk { 32 } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nfs_keeps_the_listing_order_and_interleaves() {
        assert!(!Strategy::Nfs.sorts_by_inode() && Strategy::Nfs.fetches_between_calls() > 16);
    }
}
