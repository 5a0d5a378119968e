//! Why work stopped, in a form that can cross a barrier.

use std::{fmt, io};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::host::mounts;
use crate::results::UsageError;
use crate::sys::signals;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub struct Failure {
    pub kind: Kind,
    /// The cause in words. `Display` adds the fields below.
    pub message: String,
    /// What was being done, the outermost first.
    pub context: Vec<String>,
    /// The system call that failed.
    pub call: Option<String>,
    pub errno: Option<i32>,
    /// The MPI rank that met it, and its host, if there are several.
    pub rank: Option<(u32, String)>,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.iter().chain(&self.call).try_for_each(|part| write!(out, "{part}: "))?;
        out.write_str(&self.message)?;
        self.rank.iter().try_for_each(|(rank, host)| write!(out, " (rank {rank} on {host})"))
    }
}

/// The most serious first: of several failures at one barrier, the first is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// A signal asked us to stop.
    Interrupted,
    /// The options cannot work here.
    Usage,
    /// An I/O error, or wrong data.
    Failed,
    /// A call has not returned.
    Stuck,
    WorkerDied,
    NoSpace,
    /// Something of ours could not be removed.
    Litter,
    /// The filesystem lacks the operation. The phase is skipped, and the rest go on.
    Unsupported,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, context: Vec::new(), call: None, errno: None, rank: None }
    }

    #[cold]
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.context.insert(0, context.to_string());
        self
    }

    /// The stopping signal, if one has come.
    pub fn from_signal() -> Option<Self> {
        let message = |signal| format!("interrupted by {}", signals::name(signal));
        signals::received().map(|signal| Self::new(Kind::Interrupted, message(signal)))
    }

    pub fn is_fatal(&self) -> bool {
        self.kind != Kind::Unsupported
    }

    #[cold]
    fn of_call(call: &str, error: io::Error) -> Self {
        let (kind, advice) = match Errno::from_io_error(&error) {
            Some(Errno::NOSPC) => {
                (Kind::NoSpace, "; space, inodes or a limit of the filesystem ran out")
            }
            Some(Errno::DQUOT) => (Kind::NoSpace, "; ask for less, or raise the quota"),
            Some(Errno::FBIG) => (Kind::NoSpace, "; ask for a smaller size, or raise `ulimit -f`"),
            Some(Errno::MFILE) => (Kind::Failed, "; use fewer workers, or raise `ulimit -n`"),
            Some(mounts::KERNEL_NOTSUPP) => (Kind::Unsupported, "; the filesystem lacks it"),
            Some(errno) if means_unsupported(errno, call) => (Kind::Unsupported, ""),
            Some(Errno::PERM) => {
                (Kind::Failed, "; a security policy, a scanner or the server forbids it")
            }
            _ => (Kind::Failed, ""),
        };
        let (call, errno) = (Some(call.into()), error.raw_os_error());
        Self { call, errno, ..Self::new(kind, format!("{error}{advice}")) }
    }
}

/// Whether this is how a filesystem says that it lacks `call`.
fn means_unsupported(errno: Errno, call: &str) -> bool {
    match errno {
        Errno::NOSYS | Errno::OPNOTSUPP | Errno::XDEV => true,
        Errno::INVAL => call.starts_with("fsync") || call == "fdatasync",
        // Object stores let a descriptor only read or only write, in order, and up to its fsync.
        Errno::BADF | Errno::SPIPE => matches!(call, "read" | "write"),
        // Every filesystem that can be written to has these, so here it is a refusal.
        Errno::PERM => !matches!(
            call,
            "create"
                | "mkdir"
                | "open directory"
                | "getdents"
                | "getdents64"
                | "stat"
                | "fstat"
                | "read"
                | "close"
                | "unlink"
        ),
        _ => false,
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let kind = if error.is::<UsageError>() { Kind::Usage } else { Kind::Failed };
        error.downcast().unwrap_or_else(|error| Self::new(kind, format!("{error:#}")))
    }
}

impl From<UsageError> for Failure {
    fn from(error: UsageError) -> Self {
        Self::new(Kind::Usage, error.0)
    }
}

/// Names the call that an error came from.
pub trait During<T> {
    fn during(self, call: &str) -> Outcome<T>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    #[inline]
    fn during(self, call: &str) -> Outcome<T> {
        self.map_err(|error| Failure::of_call(call, error.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_errno_means_depends_on_the_call() {
        for (errno, call, kind) in [
            (524, "setxattr", Kind::Unsupported),
            (libc::EPERM, "link", Kind::Unsupported),
            (libc::EPERM, "create", Kind::Failed),
            (libc::EPERM, "read", Kind::Failed),
            (libc::EBADF, "write", Kind::Unsupported),
            (libc::EBADF, "close", Kind::Failed),
            (libc::EIO, "write", Kind::Failed),
        ] {
            let failure = Failure::of_call(call, io::Error::from_raw_os_error(errno));
            assert_eq!(failure.kind, kind, "{failure}");
        }
    }
}
