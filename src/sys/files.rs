//! A `close` that reports failure. On NFS and FUSE, that is where a failed write may surface.

use std::io;
use std::os::fd::{IntoRawFd, OwnedFd};

#[inline]
#[allow(unsafe_code)]
pub fn close(file: impl Into<OwnedFd>) -> io::Result<()> {
    // SAFETY: we own the descriptor, and Linux releases it whatever the result.
    match unsafe { libc::syscall(libc::SYS_close, file.into().into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
