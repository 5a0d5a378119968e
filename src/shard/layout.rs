//! Which shard a name belongs to. This is an on-disk format: the hash may never change.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

const FILE: &str = "layout.json";
const MOST_SHARDS: u32 = 4096;

/// The part of a name that is hashed. Names with the same key share a shard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Key {
    /// All of it.
    #[default]
    WholeName,
    /// What precedes the first occurrence of this byte; the whole name if there is none.
    BeforeFirst(u8),
    /// What follows the last occurrence of this byte; the whole name if there is none.
    AfterLast(u8),
    /// At most this many leading bytes.
    Prefix(u8),
}

/// How many shards there are, and which part of a name picks one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layout {
    /// From 1 to 4,096. Several times the number of workers makes collisions rare.
    pub shards: u32,
    /// The part of a name that is hashed.
    pub key: Key,
}

impl Default for Layout {
    fn default() -> Self {
        Self::new(64, Key::WholeName)
    }
}

impl Layout {
    /// A layout of `shards` subdirectories.
    pub fn new(shards: u32, key: Key) -> Self {
        Self { shards, key }
    }

    /// The shard that holds `name`: 64-bit FNV-1a of its key, with the upper half folded onto
    /// the lower by exclusive or, modulo the number of shards.
    pub fn shard_of(&self, name: impl AsRef<OsStr>) -> u32 {
        let name = name.as_ref().as_bytes();
        let key = match self.key {
            Key::WholeName => None,
            Key::BeforeFirst(mark) => name.split(|byte| *byte == mark).next(),
            Key::AfterLast(mark) => name.rsplit(|byte| *byte == mark).next(),
            Key::Prefix(length) => name.get(..length.into()),
        };
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let hash = key.unwrap_or(name).iter().fold(0xcbf2_9ce4_8422_2325, step);
        (hash ^ hash >> 32) as u32 % self.shards.max(1)
    }

    pub(super) fn check(self) -> io::Result<Self> {
        if (1..=MOST_SHARDS).contains(&self.shards) {
            return Ok(self);
        }
        Err(io::Error::new(ErrorKind::InvalidInput, "a layout has from 1 to 4,096 shards"))
    }

    /// Saves the layout in an empty `root`, or checks that it is the one already there.
    pub(super) fn claim(self, root: &OwnedFd) -> io::Result<()> {
        let mut entries = Dir::read_from(root)?.flatten();
        if entries.all(|entry| matches!(entry.file_name().to_bytes(), b"." | b"..")) {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            match rustix::fs::openat(root, FILE, flags, Mode::from_raw_mode(0o666)) {
                Ok(file) => return File::from(file).write_all(&serde_json::to_vec(&self)?),
                Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        match Self::load(root)? {
            saved if saved == self => Ok(()),
            saved => Err(io::Error::new(
                ErrorKind::AlreadyExists,
                format!("the directory is already sharded as {saved:?}"),
            )),
        }
    }

    pub(super) fn load(root: &OwnedFd) -> io::Result<Self> {
        let mut json = Vec::new();
        // An empty file is one that another process has made and is about to write.
        for _ in 0..500 {
            let file =
                rustix::fs::openat(root, FILE, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
                    .map_err(|errno| {
                        io::Error::new(
                            errno.kind(),
                            format!("not a sharded directory: {FILE}: {errno}"),
                        )
                    })?;
            if File::from(file).take(4096).read_to_end(&mut json)? > 0 {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        serde_json::from_slice::<Self>(&json)?.check()
    }
}
