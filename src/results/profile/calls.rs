//! System calls, and what their names tell.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PAGE_FAULT, Stalled, Tally};

/// A read or write that moves some bytes, but fewer than this, is tiny.
pub(crate) const TINY_BYTES: u64 = 512;

/// All the calls of one name.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Syscall {
    /// Such as `statx`; `syscall_N` if unknown, and `compat_N` from a 32-bit program.
    pub name: String,
    /// The class that took most of its time.
    pub class: CallClass,
    /// Calls that returned.
    pub calls: u64,
    /// Those that returned an error.
    pub errors: u64,
    /// Their time, and that of the unfinished ones.
    pub seconds: f64,
    /// Calls still under way when their thread or the profile ended.
    pub unfinished: Option<u64>,
    /// The 99th percentile of the calls that returned.
    pub p99_ns: Option<u64>,
    /// The slowest of them.
    pub max_ns: Option<u64>,
    /// The calls by class, where they fall in several, as reads of files and of pipes do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_class: BTreeMap<CallClass, Tally>,
    /// Bytes read from files or written to them.
    pub bytes: Option<u64>,
    /// Reads or writes of files that moved 1 to 511 bytes.
    pub tiny: Option<Tally>,
    /// Filesystem calls that failed with `ENOENT`.
    pub missing: Option<Tally>,
    /// The part of its time that was stalls.
    pub stalled: Option<Stalled>,
}

/// Whose time a call is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum CallClass {
    /// Work on files and directories.
    Filesystem,
    /// Waiting for a process, a timer, a lock, a pipe, a socket or a terminal.
    Waiting,
    /// The rest: memory, signals, starting processes.
    #[default]
    Other,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(crate::results::LaterValue),
}

/// What a filesystem call does.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    /// Reads a file's attributes.
    Stat,
    /// Asks something else of a name: access, a link's target, extended attributes.
    Lookup,
    /// Lists a directory.
    List,
    /// Opens a file, and may create it.
    Open,
    /// Closes one.
    Close,
    /// Reads data.
    Read,
    /// Writes or copies data.
    Write,
    /// Forces data to storage.
    Flush,
    /// Changes an owner, mode, time, size or extended attribute.
    Change,
    /// Makes, moves or removes a name.
    Name,
    /// Seeks, gives advice, mounts, or controls a descriptor.
    Control,
    /// Submits requests to libaio or io_uring, or waits for them.
    Async,
    /// Not a call: a page fault in a mapped file.
    Fault,
    /// From a later release.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(crate::results::LaterValue),
}

impl Syscall {
    /// Its calls in one class.
    pub fn part(&self, class: CallClass) -> Tally {
        if self.by_class.is_empty() && class == self.class {
            return Tally { calls: self.calls, errors: self.errors, seconds: self.seconds };
        }
        self.by_class.get(&class).copied().unwrap_or_default()
    }

    /// The calls of `name` from their parts, with `class` and the totals filled in.
    pub(crate) fn from_parts(name: &str, parts: BTreeMap<CallClass, Tally>) -> Self {
        let Tally { calls, errors, seconds } = parts.values().copied().sum();
        let longest = parts.iter().max_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        let class = longest.map_or_else(|| CallClass::of(name), |(class, _)| *class);
        let by_class = if parts.len() > 1 { parts } else { BTreeMap::new() };
        Self { name: name.into(), class, calls, errors, seconds, by_class, ..Self::default() }
    }
}

impl CallClass {
    /// The class of a call by its name alone, taking any descriptor to be a file's.
    pub(crate) fn of(name: &str) -> Self {
        const WAITING: &str = "wait4 waitid waitpid vfork poll ppoll select pselect6 _newselect \
            epoll_wait epoll_pwait epoll_pwait2 futex futex_wait futex_waitv nanosleep \
            clock_nanosleep pause rt_sigsuspend rt_sigtimedwait restart_syscall sched_yield flock \
            accept accept4 connect recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg \
            splice tee vmsplice msgrcv msgsnd semop semtimedop mq_timedreceive mq_timedsend";
        match CallKind::of(name) {
            // Only their requests tell whether they are about files.
            Some(CallKind::Async) if name == "io_submit" => Self::Other,
            Some(CallKind::Async) => Self::Waiting,
            Some(_) => Self::Filesystem,
            None if WAITING.split(' ').any(|known| known == name) => Self::Waiting,
            None => Self::Other,
        }
    }

    /// Whether calls of this name are the filesystem's on a file, and waiting on a pipe.
    pub(crate) fn may_be_on_stream(name: &str) -> bool {
        Self::of(name) == Self::Filesystem && Self::on_stream(name) == Self::Waiting
    }

    /// The class of a call on a pipe, socket or terminal.
    pub(crate) fn on_stream(name: &str) -> Self {
        match CallKind::of(name) {
            Some(CallKind::Read | CallKind::Write) => Self::Waiting,
            Some(_) if name == "ioctl" => Self::Waiting,
            Some(CallKind::Async) | None => Self::of(name),
            Some(_) => Self::Other,
        }
    }
}

impl CallKind {
    /// `None` for a call that is not about files.
    pub(crate) fn of(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, CallKind>> = LazyLock::new(|| {
            let each =
                |(kind, names): (_, &'static str)| names.split(' ').map(move |it| (it, kind));
            KINDS.into_iter().flat_map(each).chain([(PAGE_FAULT, CallKind::Fault)]).collect()
        });
        BY_NAME.get(name).copied()
    }
}

const KINDS: [(CallKind, &str); 12] = [
    (CallKind::Stat, "stat lstat fstat newfstatat fstatat statx stat64 lstat64 fstat64 fstatat64"),
    (
        CallKind::Lookup,
        "access faccessat faccessat2 readlink readlinkat getxattr lgetxattr fgetxattr getxattrat \
         listxattr llistxattr flistxattr listxattrat statfs fstatfs statfs64 fstatfs64 chdir \
         fchdir name_to_handle_at inotify_add_watch file_getattr",
    ),
    (CallKind::List, "getdents getdents64"),
    (CallKind::Open, "open openat openat2 creat open_by_handle_at"),
    (CallKind::Close, "close"),
    (CallKind::Read, "read pread64 readv preadv preadv2"),
    (CallKind::Write, "write pwrite64 writev pwritev pwritev2 sendfile sendfile64 copy_file_range"),
    (CallKind::Flush, "fsync fdatasync sync syncfs sync_file_range sync_file_range2 msync"),
    (
        CallKind::Change,
        "chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat chown32 lchown32 fchown32 \
         utime utimes futimesat utimensat truncate ftruncate truncate64 ftruncate64 fallocate \
         setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr \
         removexattrat file_setattr",
    ),
    (
        CallKind::Name,
        "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink \
         symlinkat mknod mknodat",
    ),
    (
        CallKind::Control,
        "lseek _llseek fcntl fcntl64 ioctl fadvise64 readahead mount umount2 move_mount chroot \
         pivot_root",
    ),
    (CallKind::Async, "io_submit io_getevents io_pgetevents io_uring_enter"),
];
