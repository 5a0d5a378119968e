//! Opening a directory, and reading it one `getdents64` call at a time.

use std::io;
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{Mode, OFlags, RawDir, RawDirEntry};
use rustix::io::Errno;

/// What the C library asks for in one call, and so what most programs do.
pub(crate) const USUAL_BUFFER_BYTES: usize = 32 * 1024;

/// Opens a directory for listing. It follows no final symlink, and leaves the access time alone
/// where we are allowed to.
pub(crate) fn open_for_listing(
    parent: impl AsFd,
    name: impl rustix::path::Arg + Copy,
) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::openat(&parent, name, flags | OFlags::NOATIME, Mode::empty()) {
        Err(Errno::PERM) => rustix::fs::openat(&parent, name, flags, Mode::empty()),
        opened => opened,
    }
}

/// Makes one call, and shows `each` its entries, `.` and `..` among them. False at the end.
pub(crate) fn read_once(
    directory: BorrowedFd<'_>,
    buffer: &mut [MaybeUninit<u8>],
    mut each: impl FnMut(&RawDirEntry<'_>),
) -> rustix::io::Result<bool> {
    let mut entries = RawDir::new(directory, buffer);
    loop {
        match entries.next() {
            Some(Ok(entry)) => each(&entry),
            Some(Err(Errno::INTR)) => continue,
            // A directory that was removed while open has no more entries.
            Some(Err(Errno::NOENT)) | None => return Ok(false),
            Some(Err(error)) => return Err(error),
        }
        if entries.is_buffer_empty() {
            return Ok(true);
        }
    }
}

/// Lists from the descriptor's position, and calls `after_call(entries, bytes)` after every
/// `getdents64`, the last and empty one too, so that the caller can read its clock.
/// `entries` counts `.` and `..`.
pub(crate) fn timed_listing(
    directory: BorrowedFd<'_>,
    buffer_bytes: usize,
    mut after_call: impl FnMut(u64, u64) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut buffer = Box::new_uninit_slice(buffer_bytes);
    loop {
        let (mut entries, mut bytes) = (0, 0);
        let more = read_once(directory, &mut buffer, |entry| {
            entries += 1;
            bytes += record_bytes(entry);
        })?;
        if after_call(entries, bytes).is_break() || !more {
            return Ok(());
        }
    }
}

/// The size of a `linux_dirent64`: its header, the name and a NUL, padded.
fn record_bytes(entry: &RawDirEntry<'_>) -> u64 {
    (19 + entry.file_name().count_bytes() as u64 + 1).next_multiple_of(8)
}

/// Whether this is `.` or `..`.
pub(crate) fn is_dot(entry: &RawDirEntry<'_>) -> bool {
    matches!(entry.file_name().to_bytes(), b"." | b"..")
}
