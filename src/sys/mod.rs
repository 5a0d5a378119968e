//! Linux calls that no crate makes safe. The only place with `unsafe`.

pub mod child;
pub mod clock;
pub mod counters;
pub mod extents;
pub mod files;
pub mod group_signals;
pub mod helper;
pub mod lab;
pub mod locale;
pub mod process;
pub mod ring;
pub mod seccomp;
pub mod signals;
pub mod sockets;
pub mod streams;
pub mod trace;

/// The result of a C call that returns -1 and sets `errno` when it fails.
#[inline]
fn checked(result: libc::c_int) -> std::io::Result<libc::c_int> {
    if result < 0 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
