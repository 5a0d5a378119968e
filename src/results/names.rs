//! The names through which workloads, rules, reports and importers meet, each declared once.
//! Documents hold them as plain strings, and may hold others that this version does not know.

use serde::Serialize;

/// A phase together with its workload, such as [`meta::STAT`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PhaseName {
    pub workload: &'static str,
    pub name: &'static str,
}

impl PhaseName {
    /// As messages and `skipped` entries name it.
    pub fn title(self) -> String {
        format!("{} {}", self.workload, self.name)
    }
}

/// A module for each workload, with its `NAME` and its phases.
macro_rules! workloads {
    ($($module:ident $workload:literal { $($phase:ident $name:literal),* })*) => {$(
        pub mod $module {
            pub const NAME: &str = $workload;
            $(pub const $phase: super::PhaseName = super::PhaseName { workload: NAME, name: $name };)*
        }
    )*};
}

workloads! {
    data "data" {
        PUTC "putc", WRITE "write", REWRITE "rewrite", GETC "getc", READ "read", SEEK "seek"
    }
    meta "meta" {
        CREATE "create", RECREATE "recreate", STAT "stat", STAT_MISSING "stat-missing",
        STAT_COLD "stat-cold", CREATE_DURABLE "create-durable", DELETE "delete"
    }
    dirops "dirops" {
        CREATE_UNLINK "create-unlink", RENAME "rename", RENAME_CROSS_SHARD "rename-cross-shard"
    }
    readdir "readdir" {
        COLD "cold", WARM "warm", COLD_READAHEAD "cold-readahead", COLD_REBUILT "cold-rebuilt",
        READ_4K "read-4k"
    }
    paths "paths" { STAT_AGAIN "stat-again", FSTAT "fstat", OPEN "open", STAT_PATH "stat-path" }
    lookups "lookups" { STAT_MISSING "stat-missing", STAT "stat" }
    small_files "small-files" { SAVE "save", CLOSE "close", WRITE_RENAME "write-rename" }
    writes "writes" { APPEND "append" }
    flushes "flushes" { APPEND "append" }
    xattr "xattr" { GET_MISSING "get-missing", SET "set", GET "get", LIST "list" }
    locks "locks" { LOCK_UNLOCK "lock-unlock" }
    timestamps "timestamps" { SET_AND_STAT "set-and-stat" }
    shards "shards" { CREATE "create" }
    order "order" { LIST "list", LIST_AND_STAT "list-and-stat", STAT "stat", UNLINK "unlink" }
    long_listing "long-listing" { LIST_AND_STAT "list-and-stat" }
    idle "idle" { SLEEP "sleep-10ms" }
    load "load" { FILL "fill", WARM_UP "warm-up", READ "read", WRITE "write", FLUSH "flush" }
    etcd "etcd" { WAL_FSYNC "wal-fsync" }
    postgres "postgres" {
        FDATASYNC "fdatasync", FSYNC "fsync", OPEN_DATASYNC "open_datasync", OPEN_SYNC "open_sync"
    }
    maildir "maildir" { DELIVER "deliver" }
    prove "prove" { COMMAND "command" }
    lab "lab" { COMMAND "command" }
    // Its phases are named after the programs that it runs.
    tools "tools" {}
    bonnie_files "bonnie-files" {
        SEQ_CREATE "seq-create", SEQ_STAT "seq-stat", SEQ_DELETE "seq-delete",
        RANDOM_CREATE "random-create", RANDOM_STAT "random-stat", RANDOM_DELETE "random-delete"
    }
    mdtest "mdtest" {
        DIRECTORY_CREATE "directory-create", DIRECTORY_STAT "directory-stat",
        DIRECTORY_RENAME "directory-rename", DIRECTORY_REMOVE "directory-remove",
        FILE_CREATE "file-create", FILE_STAT "file-stat", FILE_READ "file-read",
        FILE_REMOVE "file-remove", TREE_CREATE "tree-create", TREE_REMOVE "tree-remove"
    }
    fio "fio" { READ "read", WRITE "write", TRIM "trim", MIXED "mixed", SYNC "sync" }
    ior "ior" { WRITE "write", READ "read" }
    // Its phases are named as in its own summary.
    io500 "io500" {}
}

/// The name of a parameter, such as [`Param::FILES`].
#[derive(Clone, Copy, PartialEq)]
pub struct Param(&'static str);

/// A parameter's value that is one of a few words, such as [`Word::SHARED`].
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Word {
    #[serde(skip)]
    pub param: Param,
    pub text: &'static str,
}

macro_rules! parameters {
    ($($param:ident $name:literal $({ $($word:ident $text:literal),* })?),*) => {
        impl Param {
            $(pub const $param: Self = Self($name);)*

            pub fn name(self) -> &'static str {
                self.0
            }
        }

        impl Word {
            $($($(pub const $word: Self = Self { param: Param::$param, text: $text };)*)?)*
        }
    };
}

parameters! {
    WORKERS "workers", PROCESSES "processes", NEIGHBOUR "neighbour",
    FILES "files", FILE_SIZE "file_size", SIZE "size", BLOCK_SIZE "block_size", BUFFER "buffer",
    DIRECT "direct", VERIFY "verify", READ_ONLY "read_only", QUEUE_DEPTH "queue_depth",
    BATCH "batch", DEPTH "depth", SHARDS "shards", BOOST "boost", OPEN_AHEAD "open_ahead", REMEDY "remedy",
    READ_PERCENT "read_percent", RATE "rate", FLUSH "flush", FLUSH_EVERY "flush_every",
    LAYOUT "layout" { SHARED "shared", PRIVATE "private", SHARDED "sharded", FLAT "flat" },
    DIRECTORY "directory" { FRAGMENTED "fragmented", CONTIGUOUS "contiguous" },
    ORDER "order" { LISTING_ORDER "listing", INODE_ORDER "inode" },
    // bonnie++
    SEEKS "seeks", BUFFERED "buffered", KIND "kind", MIN_SIZE "min_size", MAX_SIZE "max_size",
    DIRECTORIES "directories",
    // mdtest
    TASKS "tasks", BRANCHING "branching", WRITE_BYTES "write_bytes", READ_BYTES "read_bytes",
    // fio
    JOB "job", PATTERN "pattern", ENGINE "engine",
    // IOR
    SEGMENTS "segments", NODES "nodes"
}

/// In a sample's `details`: the pieces that a fresh file lies in.
pub const EXTENTS: &str = "extents";
/// In a sample's `details`: the step in which modification times are kept.
pub const TIMESTAMP_STEP: &str = "timestamp_step_seconds";
/// In a sample's `details`: requests that fell due under `--rate`, and were never sent.
pub const UNSENT: &str = "unsent";

/// [`Params`](super::Params) from pairs: `params! { FILES => 10, VERIFY if verify => true }`.
macro_rules! params {
    ($($param:ident $(if $applies:expr)? => $value:expr),+ $(,)?) => {{
        let mut params = $crate::results::Params::new();
        $($(if $applies)? {
            let name = $crate::results::names::Param::$param.name();
            params.insert(name.into(), serde_json::json!($value));
        })+
        params
    }};
}
pub(crate) use params;
