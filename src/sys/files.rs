//! Calls on open files.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};

use linux_raw_sys::general::{__NR_cachestat, cachestat, cachestat_range, fsxattr};
use rustix::ioctl::{Getter, Opcode, opcode};

/// A `close` that reports failure. On NFS and FUSE, that is where a failed write may surface.
#[inline]
#[allow(unsafe_code)]
pub fn close(file: impl Into<OwnedFd>) -> io::Result<()> {
    // SAFETY: we own the descriptor, and Linux releases it whatever the result.
    let result = unsafe { libc::syscall(libc::SYS_close, file.into().into_raw_fd()) };
    super::checked(result as libc::c_int).map(drop)
}

/// The project whose quota a file counts against.
#[allow(unsafe_code)]
pub fn project_id(file: BorrowedFd<'_>) -> io::Result<u32> {
    const FS_IOC_FSGETXATTR: Opcode = opcode::read::<fsxattr>(b'X', 31);
    // SAFETY: this request fills in a whole `fsxattr`.
    let got = unsafe { rustix::ioctl::ioctl(file, Getter::<FS_IOC_FSGETXATTR, fsxattr>::new()) };
    Ok(got?.fsx_projid)
}

/// How many pages of a range are in the page cache; from Linux 6.5. `mincore` would miss those
/// that hold a filesystem's metadata, which are never marked up to date as a whole.
#[allow(unsafe_code)]
pub fn cached_pages(file: BorrowedFd<'_>, bytes: &Range<u64>) -> io::Result<u64> {
    let range = cachestat_range { off: bytes.start, len: bytes.end - bytes.start };
    // SAFETY: `cachestat` is all integers, and both structures have the kernel's layout.
    unsafe {
        let (call, mut counts) = (__NR_cachestat as libc::c_long, std::mem::zeroed::<cachestat>());
        let result = libc::syscall(call, file.as_raw_fd(), &raw const range, &raw mut counts, 0);
        super::checked(result as libc::c_int).map(|_| counts.nr_cache)
    }
}
