//! Which attributes to fetch.

use std::ops::{BitOr, BitOrAssign};

use rustix::fs::StatxFlags;

/// A set of attributes, joined with `|`. Path, name, depth and [`Kind`](super::Kind) always come.
///
/// Ask for no more than you need: on NFS the times flush a file's pending writes, and on Lustre
/// the sizes go to other servers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fields(u32);

impl Fields {
    /// Nothing but what a listing tells, so that most entries need no request of their own.
    pub const NONE: Self = Self(0);
    /// [`Entry::permissions`](super::Entry::permissions).
    pub const PERMISSIONS: Self = Self(StatxFlags::MODE.bits());
    /// [`Entry::links`](super::Entry::links).
    pub const LINKS: Self = Self(StatxFlags::NLINK.bits());
    /// [`Entry::uid`](super::Entry::uid).
    pub const UID: Self = Self(StatxFlags::UID.bits());
    /// [`Entry::gid`](super::Entry::gid).
    pub const GID: Self = Self(StatxFlags::GID.bits());
    /// [`Entry::inode`](super::Entry::inode) and [`Entry::device`](super::Entry::device).
    pub const INODE: Self = Self(StatxFlags::INO.bits());
    /// [`Entry::size`](super::Entry::size).
    pub const SIZE: Self = Self(StatxFlags::SIZE.bits());
    /// [`Entry::allocated`](super::Entry::allocated).
    pub const ALLOCATED: Self = Self(StatxFlags::BLOCKS.bits());
    /// [`Entry::accessed`](super::Entry::accessed).
    pub const ACCESSED: Self = Self(StatxFlags::ATIME.bits());
    /// [`Entry::modified`](super::Entry::modified).
    pub const MODIFIED: Self = Self(StatxFlags::MTIME.bits());
    /// [`Entry::changed`](super::Entry::changed).
    pub const CHANGED: Self = Self(StatxFlags::CTIME.bits());
    /// [`Entry::created`](super::Entry::created).
    pub const CREATED: Self = Self(StatxFlags::BTIME.bits());

    pub(super) fn mask(self) -> StatxFlags {
        StatxFlags::from_bits_retain(self.0)
    }
}

impl BitOr for Fields {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Fields {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
