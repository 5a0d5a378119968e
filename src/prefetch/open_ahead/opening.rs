//! The calls that open and read ahead. Any of them may block, so none is made under a lock.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Statx, StatxAttributes, StatxFlags,
};

use super::caller::path_of;
use crate::host::mounts;
use crate::sys::counters::sleeps_during;

const READ_BYTES: u64 = 128 * 1024;

/// The flags that a descriptor shows for ever, or that a FUSE server heeds only in the open. We
/// must open with those that the command does.
pub const LASTING: OFlags = OFlags::NOFOLLOW.union(OFlags::DIRECTORY).union(OFlags::NOATIME);
/// Those that can be set afterwards.
pub const SETTABLE: OFlags = OFlags::NONBLOCK.union(OFlags::NOATIME);
/// An open with any other flag is left to the command.
pub const UNDERSTOOD: OFlags =
    LASTING.union(SETTABLE).union(OFlags::CLOEXEC).union(OFlags::NOCTTY).union(OFlags::LARGEFILE);

/// How a file is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Fresh,
    /// Attributes of any age will do: just after an open, or before that of a file on NFS that the
    /// user has named. Its type cannot change, and the open brings the rest.
    Cached,
}

impl Look {
    pub fn flags(self) -> AtFlags {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::EMPTY_PATH;
        if self == Self::Cached { flags | AtFlags::STATX_DONT_SYNC } else { flags }
    }
}

/// Asking NFS for times would flush a file that the command is writing.
fn stat(directory: BorrowedFd<'_>, name: &Path, wanted: StatxFlags, look: Look) -> Option<Statx> {
    let wanted = wanted | StatxFlags::TYPE | StatxFlags::MNT_ID;
    rustix::fs::statx(directory, name, look.flags(), wanted).ok()
}

pub fn kind_of(stat: &Statx) -> FileType {
    FileType::from_raw_mode(stat.stx_mode.into())
}

/// Whether `path` is a directory on this mount, which can be entered without mounting anything.
pub fn is_directory_on(mount_id: u64, path: &Path) -> bool {
    stat(CWD, path, StatxFlags::empty(), Look::Fresh).is_some_and(|stat| {
        kind_of(&stat) == FileType::Directory
            && stat.stx_mnt_id == mount_id
            && !stat.stx_attributes.contains(StatxAttributes::AUTOMOUNT)
    })
}

/// Where `path` leads now, if that is on this mount. Of `flags`, only `O_NOFOLLOW` counts.
pub fn resolve(mount_id: u64, path: &Path, flags: OFlags) -> Option<PathBuf> {
    let flags = OFlags::PATH | OFlags::CLOEXEC | flags & OFlags::NOFOLLOW;
    let end =
        rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS).ok()?;
    path_of(&end).filter(|_| mounts::mount_id(end.as_fd()).ok() == Some(mount_id))
}

pub fn open_directory(path: &Path, lasting: OFlags) -> Option<OwnedFd> {
    let directory = open(CWD, path, lasting)?;
    let stat = stat(directory.as_fd(), Path::new(""), StatxFlags::empty(), Look::Cached)?;
    (kind_of(&stat) == FileType::Directory).then_some(directory)
}

/// Returns its attributes too. Opening anything but a regular file has effects, and so has opening one
/// whose data is on tape.
pub fn open_file(
    mount_id: u64,
    path: &Path,
    lasting: OFlags,
    look: Look,
) -> Option<(OwnedFd, Statx)> {
    let suitable = |directory: &OwnedFd, name: &Path, look: Look| {
        let stat = stat(directory.as_fd(), name, StatxFlags::SIZE | StatxFlags::BLOCKS, look)?;
        let is_offline = stat.stx_size > 0 && stat.stx_blocks == 0;
        let is_regular = kind_of(&stat) == FileType::RegularFile;
        (!is_offline && is_regular && stat.stx_mnt_id == mount_id).then_some(stat)
    };
    let parent = open(CWD, path.parent()?, OFlags::PATH | OFlags::DIRECTORY)?;
    let name = Path::new(path.file_name()?);
    suitable(&parent, name, look)?;
    let file = open(parent.as_fd(), name, lasting)?;
    suitable(&file, Path::new(""), Look::Cached).map(|stat| (file, stat))
}

fn open(directory: BorrowedFd<'_>, name: &Path, flags: OFlags) -> Option<OwnedFd> {
    // The name may have become something else since it was looked at.
    let careful = match flags.contains(OFlags::PATH) {
        true => OFlags::CLOEXEC,
        false => OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY,
    };
    let resolve = ResolveFlags::NO_SYMLINKS;
    rustix::fs::openat2(directory, name, flags | careful, Mode::empty(), resolve).ok()
}

/// Asks that our reading leave the access time alone, which only the owner may.
pub fn spare_access_time(opened: &OwnedFd) {
    _ = rustix::fs::fcntl_setfl(opened, OFlags::NOATIME);
}

/// Brings a file into the page cache. An error is left for the command to meet in its own open.
pub fn read(file: &OwnedFd, bytes: u64) -> Option<u64> {
    let mut buffer = Box::<[u8]>::new_uninit_slice(READ_BYTES.min(bytes) as usize);
    let mut done = 0;
    while done < bytes {
        match rustix::io::pread(file, &mut *buffer, done).ok()?.0.len() {
            0 => break,
            length => done += length as u64,
        }
    }
    Some(done)
}

/// Whether a file that has just been read can be read again without a wait.
pub fn is_cached(file: &OwnedFd) -> bool {
    matches!(sleeps_during(|| rustix::io::pread(file, &mut [0], 0)), (Ok(_), 0))
}

/// On NFS and FUSE a read invalidates the access time, and the command's `fstat` would wait for it.
pub fn refresh_attributes(opened: &OwnedFd) -> Option<()> {
    stat(opened.as_fd(), Path::new(""), StatxFlags::BASIC_STATS, Look::Fresh).map(drop)
}
