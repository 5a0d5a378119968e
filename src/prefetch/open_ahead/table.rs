//! The calls that are intercepted, and what each means to us.
//!
//! Writes and changes of mode are not among them: `changes` learns of those, whoever makes them.

use libc::{AT_EMPTY_PATH, F_OFD_SETLK, F_OFD_SETLKW, F_SETLEASE, MAP_ANONYMOUS};

use super::Intercept;
use crate::sys::seccomp::{Abi, Condition, Notification, Program};

/// Which argument holds a name. The one before it is its directory, if `At`.
#[derive(Clone, Copy)]
pub enum Name {
    Plain(usize),
    At(usize),
}

#[derive(Clone, Copy)]
pub enum Meaning {
    /// The flags follow the name.
    Open(Name),
    OpenAt2,
    /// Of the file named first.
    Write,
    Lookup(Name),
    Execute(Name),
    Map,
    /// On NFS and FUSE, an open file is renamed instead of removed.
    Remove(&'static [Name]),
    /// The lock lasts until the last copy of the descriptor is closed.
    Lock,
    /// A lock, or a lease, which any other open prevents or breaks.
    Fcntl,
    Unmount,
    /// From here on we could not keep the rule, for this reason.
    StandDown(&'static str),
}

pub const LEASE: &str = "the command takes leases on files";
const COMPAT: &str = "a 32-bit program removes or locks files";
const JOIN_SESSION_KEYRING: i32 = 1;

type Row = (&'static str, Condition, Meaning);

const fn always(name: &'static str, meaning: Meaning) -> Row {
    (name, Condition::Always, meaning)
}

const OPENS: [Row; 3] = [
    always("openat", Meaning::Open(Name::At(1))),
    always("open", Meaning::Open(Name::Plain(0))),
    always("openat2", Meaning::OpenAt2),
];

const LOCKS: Condition =
    Condition::OneOf { argument: 1, values: &[F_OFD_SETLK, F_OFD_SETLKW, F_SETLEASE] };

/// What our open descriptors would disturb, and what takes rights away unseen by /proc.
const HAZARDS: [Row; 14] = [
    always("creat", Meaning::Write),
    always("truncate", Meaning::Write),
    always("unlink", Meaning::Remove(&[Name::Plain(0)])),
    always("rmdir", Meaning::Remove(&[Name::Plain(0)])),
    always("unlinkat", Meaning::Remove(&[Name::At(1)])),
    always("rename", Meaning::Remove(&[Name::Plain(0), Name::Plain(1)])),
    always("renameat", Meaning::Remove(&[Name::At(1), Name::At(3)])),
    always("renameat2", Meaning::Remove(&[Name::At(1), Name::At(3)])),
    always("flock", Meaning::Lock),
    ("fcntl", LOCKS, Meaning::Fcntl),
    ("fcntl64", LOCKS, Meaning::Fcntl),
    always("landlock_restrict_self", Meaning::StandDown("the command uses Landlock")),
    always("io_uring_setup", Meaning::StandDown("the command uses io_uring")),
    (
        "keyctl",
        Condition::OneOf { argument: 0, values: &[JOIN_SESSION_KEYRING] },
        Meaning::StandDown("the command changes its keyring"),
    ),
];

const UNMOUNTS: [Row; 2] =
    [always("umount2", Meaning::Unmount), always("umount", Meaning::Unmount)];

/// With `AT_EMPTY_PATH`, a `stat` call is an `fstat`.
const LOOKUPS: [Row; 11] = [
    always("stat", Meaning::Lookup(Name::Plain(0))),
    always("lstat", Meaning::Lookup(Name::Plain(0))),
    always("access", Meaning::Lookup(Name::Plain(0))),
    always("readlink", Meaning::Lookup(Name::Plain(0))),
    always("faccessat", Meaning::Lookup(Name::At(1))),
    always("faccessat2", Meaning::Lookup(Name::At(1))),
    always("readlinkat", Meaning::Lookup(Name::At(1))),
    always("execve", Meaning::Execute(Name::Plain(0))),
    always("execveat", Meaning::Execute(Name::At(1))),
    (
        if cfg!(target_arch = "aarch64") { "fstatat" } else { "newfstatat" },
        Condition::Lacks { argument: 3, bits: AT_EMPTY_PATH },
        Meaning::Lookup(Name::At(1)),
    ),
    ("statx", Condition::Lacks { argument: 2, bits: AT_EMPTY_PATH }, Meaning::Lookup(Name::At(1))),
];

const MAPS: [Row; 1] =
    [("mmap", Condition::Lacks { argument: 3, bits: MAP_ANONYMOUS }, Meaning::Map)];

/// The chosen rows, by number.
pub struct Table {
    native: Vec<(u32, Row)>,
    /// A 32-bit program makes its own opens.
    compat: Vec<(u32, Row)>,
    /// An x32 program has the native numbers.
    x32: Vec<(u32, Row)>,
}

impl Table {
    pub fn new(intercept: Intercept) -> Self {
        let only_if = |is_wanted, rows: &'static [Row]| if is_wanted { rows } else { &[] };
        let hazards = [only_if(intercept.open_ahead, &HAZARDS), &UNMOUNTS].concat();
        let lookups = only_if(intercept.lookups, &LOOKUPS);
        let all = [&OPENS, &hazards[..], lookups, only_if(intercept.maps, &MAPS)].concat();
        let numbered = |abi: Abi, rows: &[Row]| {
            rows.iter().filter_map(|row| Some((abi.number_of(row.0)?, *row))).collect()
        };
        Self {
            native: numbered(Abi::Native, &all),
            compat: numbered(Abi::Compat, &hazards),
            x32: numbered(Abi::X32, &hazards),
        }
    }

    pub fn program(&self) -> Option<Program> {
        let conditions = |rows: &[(u32, Row)]| -> Vec<_> {
            rows.iter().map(|(number, (_, condition, _))| (*number, *condition)).collect()
        };
        Program::picking(&conditions(&self.native), &conditions(&self.compat))
    }

    pub fn meaning(&self, call: &Notification) -> Option<Meaning> {
        let rows = match call.abi {
            Abi::Native => &self.native,
            Abi::Compat => &self.compat,
            Abi::X32 => &self.x32,
        };
        let (_, (_, _, meaning)) = rows.iter().find(|(number, _)| *number == call.number)?;
        let is_understood =
            call.abi == Abi::Native || matches!(meaning, Meaning::Unmount | Meaning::StandDown(_));
        Some(if is_understood { *meaning } else { Meaning::StandDown(COMPAT) })
    }
}
