//! Seccomp user notification: chosen system calls wait until a listener answers them.

mod program;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

pub use program::{Abi, Condition, Program};

use super::checked;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`
const WAKE_ON_SAME_CPU: libc::c_ulong = 1;

/// A call that waits for its answer.
pub struct Notification {
    /// Each is one more than the last.
    pub id: u64,
    pub thread: u32,
    pub abi: Abi,
    pub number: u32,
    pub arguments: [u64; 6],
}

/// Once its last copy is closed, the filtered calls fail with `ENOSYS` for ever.
pub struct Listener(OwnedFd);

impl From<OwnedFd> for Listener {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor)
    }
}

impl From<Listener> for OwnedFd {
    fn from(listener: Listener) -> Self {
        listener.0
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[allow(unsafe_code)]
impl Listener {
    /// Filters the calling thread and all that it starts, for good. It allocates nothing.
    pub fn install(program: &Program) -> io::Result<Self> {
        // Without SPEC_ALLOW, some kernels slow a filtered process down to guard it from Spectre.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let code = &program.0;
        let code = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads the instructions, which outlive the call.
        let install = || unsafe {
            checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &code)
                as libc::c_int)
        };
        let descriptor = install().or_else(|error| {
            if error.raw_os_error() != Some(libc::EACCES) {
                return Err(error);
            }
            rustix::thread::set_no_new_privs(true)?;
            install()
        })?;
        // SAFETY: the descriptor is new. The request takes an integer, and only saves time, so it
        // may fail, as it does before Linux 6.6.
        unsafe {
            libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, WAKE_ON_SAME_CPU);
            Ok(Self(OwnedFd::from_raw_fd(descriptor)))
        }
    }

    /// Waits for the next call. It fails with `NotFound` if a signal took that call back.
    pub fn receive(&self) -> io::Result<Notification> {
        // SAFETY: all zeros is a valid value, and the type is the one that the request fills.
        let raw = unsafe {
            let mut raw: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw))?;
            raw
        };
        let (abi, number) = Abi::of(raw.data.arch, raw.data.nr as u32);
        Ok(Notification { id: raw.id, thread: raw.pid, abi, number, arguments: raw.data.args })
    }

    /// Lets the call run as it was made. One that no longer waits needs no answer.
    pub fn let_run(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
        // SAFETY: the type is the one that the request reads.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }

    /// Makes a copy of `file` the call's result, under the caller's lowest free number. After a
    /// failure, as at the caller's limit of descriptors, the call still needs an answer.
    pub fn hand_over(&self, id: u64, file: BorrowedFd<'_>, close_on_exec: bool) -> io::Result<()> {
        let answer = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
        // SAFETY: the type is the one that the request reads.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, &answer) }).map(drop)
    }

    /// Whether the call still waits, so that what was read of its thread was really its own.
    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the type is the one that the request reads.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0 }
    }
}
