//! One name in the tree.

use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Statx, StatxTimestamp};

use super::Fields;
use super::directory::Identity;
use super::listing::{is_dot, open_for_listing, read_once};

/// What kind of thing a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A named pipe.
    Fifo,
    /// A socket.
    Socket,
    /// A block device.
    BlockDevice,
    /// A character device.
    CharacterDevice,
    /// The listing did not say, and the attributes have not been or could not be read.
    Unknown,
}

impl Kind {
    pub(super) fn of(file_type: FileType) -> Self {
        match file_type {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Directory,
            FileType::Symlink => Self::Symlink,
            FileType::Fifo => Self::Fifo,
            FileType::Socket => Self::Socket,
            FileType::BlockDevice => Self::BlockDevice,
            FileType::CharacterDevice => Self::CharacterDevice,
            FileType::Unknown => Self::Unknown,
        }
    }
}

/// A name and its attributes, lent for the length of a call.
///
/// An attribute is `None` unless it is among the walk's [`Fields`] and the filesystem has it.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub(super) path: &'a [u8],
    pub(super) parent: BorrowedFd<'a>,
    /// Relative to `parent`; for the root, the path as given.
    pub(super) name: &'a CStr,
    pub(super) depth: usize,
    pub(super) position: u32,
    pub(super) parent_number: u64,
    /// Zero unless it is a directory that the walk would enter.
    pub(super) number: u64,
    pub(super) kind: Kind,
    pub(super) stat: Option<&'a Statx>,
    pub(super) fields: Fields,
    pub(super) is_boundary: bool,
}

impl<'a> Entry<'a> {
    /// An entry as a listing gives it.
    pub(super) fn listed(
        path: &'a [u8],
        parent: BorrowedFd<'a>,
        name: &'a CStr,
        depth: usize,
        kind: Kind,
    ) -> Self {
        Self {
            path,
            parent,
            name,
            depth,
            position: 0,
            parent_number: 0,
            number: 0,
            kind,
            stat: None,
            fields: Fields::NONE,
            is_boundary: false,
        }
    }

    /// The root as it was given, then the names below it. It may be longer than `PATH_MAX`.
    pub fn path(&self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.path))
    }

    /// The last part of the path.
    pub fn name(&self) -> &'a OsStr {
        let name = self.name.to_bytes();
        if self.depth > 0 {
            return OsStr::from_bytes(name);
        }
        let last = name.rsplit(|byte| *byte == b'/').find(|part| !part.is_empty());
        OsStr::from_bytes(last.unwrap_or(b"/"))
    }

    /// Zero for the root, one for its entries, and so on.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Grows along its directory's listing, whatever the order of delivery.
    pub(crate) fn position(&self) -> u32 {
        self.position
    }

    /// Names a directory that the walk enters, for as long as the process runs.
    pub(crate) fn number(&self) -> Option<u64> {
        (self.number != 0).then_some(self.number)
    }

    /// The [`number`](Self::number) of its directory; zero for the root.
    pub(crate) fn parent_number(&self) -> u64 {
        self.parent_number
    }

    /// The id of the mount that it was reached through.
    pub(crate) fn mount(&self) -> Option<u64> {
        Identity::of(self.stat?).mount
    }

    /// File, directory, symlink and so on.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether [`Walk::one_file_system`](super::Walk::one_file_system) or
    /// [`Walk::one_device`](super::Walk::one_device) stops here.
    pub fn is_boundary(&self) -> bool {
        self.is_boundary
    }

    /// The mode without the file type, such as `0o644`.
    pub fn permissions(&self) -> Option<u32> {
        self.with(Fields::PERMISSIONS).map(|stat| u32::from(stat.stx_mode) & 0o7777)
    }

    /// The number of hard links.
    pub fn links(&self) -> Option<u64> {
        self.with(Fields::LINKS).map(|stat| stat.stx_nlink.into())
    }

    /// The owner.
    pub fn uid(&self) -> Option<u32> {
        self.with(Fields::UID).map(|stat| stat.stx_uid)
    }

    /// The group.
    pub fn gid(&self) -> Option<u32> {
        self.with(Fields::GID).map(|stat| stat.stx_gid)
    }

    /// The inode number.
    pub fn inode(&self) -> Option<u64> {
        self.with(Fields::INODE).map(|stat| stat.stx_ino)
    }

    /// The device that holds it, as in `st_dev`.
    pub fn device(&self) -> Option<u64> {
        self.with(Fields::INODE).map(device_of)
    }

    /// The length in bytes.
    pub fn size(&self) -> Option<u64> {
        self.with(Fields::SIZE).map(|stat| stat.stx_size)
    }

    /// The bytes that it takes up in storage.
    pub fn allocated(&self) -> Option<u64> {
        self.with(Fields::ALLOCATED).map(|stat| stat.stx_blocks.saturating_mul(512))
    }

    /// When it was last read.
    pub fn accessed(&self) -> Option<SystemTime> {
        system_time(self.with(Fields::ACCESSED)?.stx_atime)
    }

    /// When its content last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        system_time(self.with(Fields::MODIFIED)?.stx_mtime)
    }

    /// When its content or attributes last changed.
    pub fn changed(&self) -> Option<SystemTime> {
        system_time(self.with(Fields::CHANGED)?.stx_ctime)
    }

    /// When it was made.
    pub fn created(&self) -> Option<SystemTime> {
        system_time(self.with(Fields::CREATED)?.stx_btime)
    }

    /// Reads a symlink's target, at any depth. This is a request of its own.
    pub fn read_link(&self) -> io::Result<PathBuf> {
        let target = rustix::fs::readlinkat(self.parent, self.name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// Whether a directory holds no names. This opens it and starts a listing.
    pub(crate) fn has_no_entries(&self) -> io::Result<bool> {
        let directory = open_for_listing(self.parent, self.name)?;
        let (mut buffer, mut is_empty) = ([MaybeUninit::uninit(); 2048], true);
        while is_empty && read_once(directory.as_fd(), &mut buffer, |it| is_empty &= is_dot(it))? {}
        Ok(is_empty)
    }

    fn with(&self, field: Fields) -> Option<&'a Statx> {
        self.stat.filter(|stat| stat.stx_mask & (self.fields.mask() & field.mask()).bits() != 0)
    }
}

pub(super) fn device_of(stat: &Statx) -> u64 {
    rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor)
}

pub(crate) fn system_time(stamp: StatxTimestamp) -> Option<SystemTime> {
    let seconds = Duration::from_secs(stamp.tv_sec.unsigned_abs());
    let whole = match stamp.tv_sec {
        0.. => SystemTime::UNIX_EPOCH.checked_add(seconds),
        _ => SystemTime::UNIX_EPOCH.checked_sub(seconds),
    };
    whole?.checked_add(Duration::from_nanos(stamp.tv_nsec.into()))
}
