//! One flat namespace over many directories, so that the kernel locks a set of names and not
//! all of them.
//!
//! ```
//! use std::io::Write;
//! use fswhy::shard::{Key, Layout, ShardedDir};
//!
//! # let temporary = tempfile::tempdir()?;
//! # let path = temporary.path().join("spool");
//! // Only the part before the dot is hashed, so both names below share a shard.
//! let spool = ShardedDir::init(&path, Layout::new(64, Key::BeforeFirst(b'.')))?;
//! spool.create("job17.tmp")?.write_all(b"hello")?;
//! spool.rename("job17.tmp", "job17.ready")?;
//!
//! let in_another_process = ShardedDir::attach(&path)?;
//! assert_eq!(in_another_process.stat("job17.ready")?.len(), 5);
//! assert_eq!(spool.list().collect::<Result<Vec<_>, _>>()?, ["job17.ready"]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod layout;

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

pub use layout::{Key, Layout};

const NAME_MAX: usize = 255;
/// Three hex digits, a slash, the name and a NUL.
type PathBuffer = [u8; NAME_MAX + 5];

/// A directory whose files are spread over subdirectories by a stable hash of their names.
///
/// Threads and processes may share one. It holds a single descriptor, and no state that can
/// go stale. A name is any file name: not empty, `.` or `..`, and without `/` or NUL.
#[derive(Debug)]
pub struct ShardedDir {
    root: OwnedFd,
    layout: Layout,
}

impl ShardedDir {
    /// Sets up `path`, which must be missing, empty, or already set up with the same layout.
    /// Several processes may call this at once.
    pub fn init(path: impl AsRef<Path>, layout: Layout) -> io::Result<Self> {
        Self::init_with(path, layout, || ())
    }

    pub(crate) fn init_with(
        path: impl AsRef<Path>,
        layout: Layout,
        between_shards: impl Fn(),
    ) -> io::Result<Self> {
        layout.check()?;
        unless_exists(rustix::fs::mkdir(path.as_ref(), Mode::from_raw_mode(0o777)))?;
        let root = open_root(path.as_ref())?;
        layout.claim(&root)?;
        for shard in 0..layout.shards {
            between_shards();
            unless_exists(rustix::fs::mkdirat(
                &root,
                shard_name(shard),
                Mode::from_raw_mode(0o777),
            ))?;
        }
        Ok(Self { root, layout })
    }

    /// Opens a directory that [`init`](Self::init) has set up, with the layout saved in it.
    pub fn attach(path: impl AsRef<Path>) -> io::Result<Self> {
        let root = open_root(path.as_ref())?;
        Ok(Self { layout: Layout::load(&root)?, root })
    }

    /// How names are spread.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Makes a new file, open for reading and writing. Fails if the name exists.
    pub fn create(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_as(name.as_ref(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
    }

    /// Opens a file for reading.
    pub fn open(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_as(name.as_ref(), OFlags::RDONLY)
    }

    /// Opens an existing file for reading and writing.
    pub fn open_writable(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_as(name.as_ref(), OFlags::RDWR)
    }

    /// The attributes of a name, without following a symlink.
    pub fn stat(&self, name: impl AsRef<OsStr>) -> io::Result<Metadata> {
        self.open_as(name.as_ref(), OFlags::PATH | OFlags::NOFOLLOW)?.metadata()
    }

    /// Renames atomically, replacing `to` if it exists. Between shards this takes a lock that
    /// the whole filesystem shares; a [`Key`] common to both names avoids it.
    pub fn rename(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> io::Result<()> {
        let (mut old, mut new) = ([0; _], [0; _]);
        let (from, to) =
            (self.locate(from.as_ref(), &mut old)?, self.locate(to.as_ref(), &mut new)?);
        Ok(rustix::fs::renameat(&self.root, from, &self.root, to)?)
    }

    /// Removes a name.
    pub fn unlink(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        let mut buffer = [0; _];
        Ok(rustix::fs::unlinkat(
            &self.root,
            self.locate(name.as_ref(), &mut buffer)?,
            AtFlags::empty(),
        )?)
    }

    /// Every name, in no particular order. As in a plain directory, a file that is renamed
    /// during the listing may show under both names or neither.
    pub fn list(&self) -> impl Iterator<Item = io::Result<OsString>> + '_ {
        (0..self.layout.shards).flat_map(|shard| {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let opened = rustix::fs::openat(&self.root, shard_name(shard), flags, Mode::empty());
            let (entries, failure) = match opened.and_then(Dir::new) {
                Ok(entries) => (Some(entries), None),
                Err(errno) => (None, Some(Err(errno))),
            };
            let entries = entries.into_iter().flatten().chain(failure);
            entries
                .map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()))
                .filter(|name| {
                    !name.as_ref().is_ok_and(|name: &OsString| name == "." || name == "..")
                })
        })
    }

    fn open_as(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let mut buffer = [0; _];
        let (path, mode) = (self.locate(name, &mut buffer)?, Mode::from_raw_mode(0o666));
        Ok(rustix::fs::openat(&self.root, path, flags | OFlags::CLOEXEC, mode)?.into())
    }

    /// The path of `name` from the root, built without allocating.
    fn locate<'b>(&self, name: &OsStr, buffer: &'b mut PathBuffer) -> io::Result<&'b CStr> {
        let invalid = || io::Error::new(io::ErrorKind::InvalidInput, "not a plain file name");
        let bytes = name.as_bytes();
        if bytes.len() > NAME_MAX {
            return Err(Errno::NAMETOOLONG.into());
        }
        if matches!(bytes, b"" | b"." | b"..") || bytes.contains(&b'/') {
            return Err(invalid());
        }
        buffer[..3].copy_from_slice(&shard_digits(self.layout.shard_of(name)));
        buffer[3] = b'/';
        buffer[4..][..bytes.len()].copy_from_slice(bytes);
        CStr::from_bytes_with_nul(&buffer[..bytes.len() + 5]).map_err(|_| invalid())
    }
}

fn shard_digits(shard: u32) -> [u8; 3] {
    [8, 4, 0].map(|shift| b"0123456789abcdef"[(shard >> shift) as usize & 15])
}

fn shard_name(shard: u32) -> String {
    shard_digits(shard).map(char::from).iter().collect()
}

fn open_root(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

fn unless_exists(made: rustix::io::Result<()>) -> io::Result<()> {
    match made {
        Err(Errno::EXIST) => Ok(()),
        other => Ok(other?),
    }
}
