//! The calls that reach the filesystem. Any of them may block, so none is made under a lock.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::{
    Advice, AtFlags, CWD, FileType, Mode, OFlags, SeekFrom, Statx, StatxAttributes, StatxFlags,
};

use crate::host::mounts;
use crate::prefetch::atime::{Keep, Updates};
use crate::prefetch::open_ahead::{Look, kind_of};
use crate::prefetch::predict::start::normalize;
use crate::prefetch::tree::Key;
use crate::prefetch::watch::waits::Extended;
use crate::results::Filesystem;
use crate::sys::counters::{self, Scope};
use crate::walk::listing::{is_dot, open_for_listing, read_once};
use crate::walk::read_ahead::ReadAhead;

/// As in glibc. A longer call would hold up the command's own writes to the directory.
const LISTING_BYTES: usize = 32 * 1024;
pub const READ_AHEAD_READERS: usize = 32;
/// A piece of a listing ends with the call that brings it to this many entries.
const PIECE_ENTRIES: usize = 256;
const READ_BYTES: usize = 128 * 1024;
/// How much of a large file is asked for before we wait for it.
const RANGE_IN_FLIGHT: u64 = 8 << 20;

/// What decides the best way to fetch.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// Inodes lie in tables, by number.
    Disk,
    /// Listings bring attributes only while the entries are being asked about.
    Nfs,
    Other,
}

/// The directory under which we fetch. It is not held open, so that the command can unmount it.
pub struct Root {
    /// Its path as `/proc` shows it.
    pub path: PathBuf,
    spelling: PathBuf,
    mount_id: u64,
    pub family: Family,
    pub is_smb: bool,
    /// Where something else is mounted, from the root.
    mount_points: HashSet<PathBuf>,
    keep: Keep,
    updates: Updates,
}

/// What some calls cost.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub calls: u32,
    /// Times that they slept, which a call served from the cache never does.
    pub waits: u32,
    pub elapsed: Duration,
}

#[derive(Clone)]
pub struct Entry {
    pub key: Key,
    pub kind: FileType,
}

/// An open directory.
pub struct Opened {
    descriptor: OwnedFd,
    pub path: PathBuf,
    read_ahead: Mutex<Option<ReadAhead>>,
}

/// An open regular file.
pub struct File {
    descriptor: OwnedFd,
    bytes: u64,
    /// It has `O_NOATIME`.
    is_quiet: bool,
}

/// A piece of a listing.
#[derive(Default)]
pub struct Listed {
    pub entries: Vec<Entry>,
    /// Where the next piece begins, unless this is the last.
    pub rest: Option<u64>,
    /// Nothing was listed, to keep the directory's access time.
    pub skipped_for_atime: bool,
}

impl Cost {
    pub fn of<T>(calls: usize, work: impl FnOnce() -> T) -> (T, Self) {
        let ((result, elapsed), waits) = counters::sleeps_during(|| {
            let start = Instant::now();
            (work(), start.elapsed())
        });
        (result, Self { calls: calls as u32, waits: waits as u32, elapsed })
    }

    /// A cache may lie beyond a short wait, as in a FUSE server.
    pub fn is_miss(self, latency: Duration) -> bool {
        self.waits > 0 && self.elapsed >= latency / 2
    }
}

impl Root {
    pub fn open(path: &Path, keep: Keep) -> anyhow::Result<Self> {
        let directory = mounts::open_directory(path)?;
        let path = std::fs::read_link(link_to(directory.as_fd()))?;
        let mount_id = mounts::mount_id(directory.as_fd())?;
        let table = mounts::table()?;
        let mount = table.iter().find(|mount| mount.id == mount_id);
        let updates = mount.map_or(Updates::ByServer, |m| Updates::of(&m.fs_type, &m.options));
        let filesystem = mounts::filesystem_of(directory.as_fd());
        let is_smb = filesystem == Filesystem::Smb;
        let family = match filesystem {
            it if it.is_local() => Family::Disk,
            it if it.prefetches_attributes() => Family::Nfs,
            _ => Family::Other,
        };
        let below = table.iter().filter_map(|mount| mount.point.strip_prefix(&path).ok());
        let mount_points = below.filter(|it| it.parent().is_some()).map(Into::into).collect();
        Ok(Self {
            spelling: path.clone(),
            path,
            mount_id,
            family,
            is_smb,
            mount_points,
            keep,
            updates,
        })
    }

    /// The command may name it by this absolute path too, which may lead through symbolic links.
    pub fn spell_as(&mut self, path: &Path) {
        self.spelling = normalize(path);
    }

    /// Whether `path` is a directory that we may go to. Passing through a symbolic link changes
    /// the link's access time, and no flag prevents that.
    pub fn may_start_at(&self, path: &Path) -> bool {
        let steps = if self.keep == Keep::Nothing { 1 } else { usize::MAX };
        let way: Vec<_> = path.ancestors().take(steps).collect();
        way.into_iter().rev().all(|step| self.is_directory(step))
    }

    /// Whether `path`, from the root, stays on the root's mount.
    pub fn holds(&self, path: &Path) -> bool {
        self.mount_points.is_empty()
            || !path.ancestors().any(|path| self.mount_points.contains(path))
    }

    /// The path from the root of an absolute one, if that is under the root and on its mount.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        let path = normalize(path);
        let path = path.strip_prefix(&self.path).or_else(|_| path.strip_prefix(&self.spelling));
        path.ok().filter(|path| self.holds(path)).map(Into::into)
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.path.components().chain(path.components()).collect()
    }

    /// What `path` is, if it exists and can be opened without mounting anything.
    pub fn kind(&self, path: &Path) -> Option<FileType> {
        let stat = self.stat_path(path)?;
        (!stat.stx_attributes.contains(StatxAttributes::AUTOMOUNT)).then(|| kind_of(&stat))
    }

    pub fn is_directory(&self, path: &Path) -> bool {
        self.kind(path) == Some(FileType::Directory)
    }

    pub fn seems_directory(&self, path: &Path, look: Look) -> bool {
        self.look_at(path, look).is_some_and(|stat| kind_of(&stat) == FileType::Directory)
    }

    /// The size of a directory that we may enter.
    pub fn enter(&self, path: &Path) -> Option<u64> {
        self.is_directory(path).then_some(())?;
        Some(self.stat(CWD, self.absolute(path).join(".").as_os_str())?.stx_size)
    }

    /// Lists an NFS directory so that the attributes of its entries come too.
    pub fn survey(&self, path: &Path, most_entries: u64) {
        /// The client goes on asking for attributes only if more than eight were used.
        const USED_OF_EACH_CALL: usize = 9;
        let Some(opened) = self.open_directory(path.into()) else { return };
        let mut listed = 0;
        while listed < most_entries {
            let piece = self.list(&opened);
            if piece.rest.is_none() {
                break;
            }
            for entry in piece.entries.iter().take(USED_OF_EACH_CALL) {
                self.stat(opened.descriptor.as_fd(), &entry.key.name);
            }
            listed += piece.entries.len().max(1) as u64;
        }
    }

    pub fn open_directory(&self, path: PathBuf) -> Option<Arc<Opened>> {
        if !self.is_directory(&path) {
            return None;
        }
        // NFS asks the server whether the last name of an open has changed, unless that is a dot.
        let descriptor = open_for_listing(CWD, &self.absolute(&path).join(".")).ok()?;
        let is_ours = mounts::mount_id(descriptor.as_fd()).ok()? == self.mount_id;
        is_ours.then(|| Arc::new(Opened { descriptor, path, read_ahead: Mutex::default() }))
    }

    /// Whether listing it would change an access time that the command may read.
    pub fn must_skip(&self, opened: &Opened) -> bool {
        self.keep == Keep::All && !self.updates.spares(opened.descriptor.as_fd())
    }

    /// Whether some directories at least can be listed without the command noticing.
    pub fn may_list(&self) -> bool {
        self.keep != Keep::All || self.updates != Updates::ByServer
    }

    /// Whether reading a file leaves all access times as the command needs them.
    pub fn may_read(&self) -> bool {
        self.keep == Keep::Nothing || self.updates != Updates::ByServer
    }

    /// Lists one piece. An error ends the listing: the command will meet it itself.
    pub fn list(&self, opened: &Opened) -> Listed {
        self.list_past(opened, None)
    }

    /// Lists the piece that begins at `from`, in a directory that has just been opened.
    pub fn list_from(&self, opened: &Opened, from: u64) -> Listed {
        match self.family {
            _ if from == 0 => self.list(opened),
            // A FUSE server may expect each handle to begin at the start: sshfs aborts otherwise.
            Family::Other => self.list_past(opened, Some(from)),
            Family::Disk | Family::Nfs => {
                let moved = rustix::fs::seek(&opened.descriptor, SeekFrom::Start(from));
                moved.map(|_| self.list(opened)).unwrap_or_default()
            }
        }
    }

    /// Passes over the entries up to a position. The piece is then at least as long as those, so
    /// that all the passing over in one directory costs no more than two listings.
    fn list_past(&self, opened: &Opened, mut position: Option<u64>) -> Listed {
        let is_mounted_on = |name: &OsStr| self.mount_points.contains(&opened.path.join(name));
        let (mut entries, mut cookie, mut more) = (Vec::new(), 0, true);
        let mut buffer = Box::new_uninit_slice(LISTING_BYTES);
        let (mut passed, mut reads) = (0, 0);
        // A listing of nothing but dots must end too.
        while reads < PIECE_ENTRIES + passed {
            reads += 1;
            let read = read_once(opened.descriptor.as_fd(), &mut buffer, |entry| {
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                cookie = entry.next_entry_cookie();
                if position.is_some() {
                    passed += usize::from(!is_dot(entry));
                    position.take_if(|position| *position == cookie);
                } else if !is_dot(entry) && (self.mount_points.is_empty() || !is_mounted_on(name)) {
                    let key = Key { name: name.into(), inode: entry.ino(), position: 0 };
                    entries.push(Entry { key, kind: entry.file_type() });
                }
            });
            more = read.unwrap_or(false);
            if !more || entries.len() >= PIECE_ENTRIES.max(passed) {
                break;
            }
        }
        if !more {
            opened.set_read_ahead(None);
            // On FUSE a listing invalidates the directory's own cached attributes.
            self.stat(opened.descriptor.as_fd(), OsStr::new(""));
        }
        Listed { entries, rest: more.then_some(cookie), skipped_for_atime: false }
    }

    /// Fetches the attributes of an entry of `directory`, which may still be `opened`.
    pub fn stat_entry(
        &self,
        directory: &Path,
        opened: Option<&Opened>,
        name: &OsStr,
    ) -> Option<FileType> {
        let stat = match opened {
            Some(opened) => self.stat(opened.descriptor.as_fd(), name),
            None => self.stat_path(&directory.join(name)),
        };
        stat.as_ref().map(kind_of)
    }

    /// Asks only for the answer's size, which is enough to have it cached.
    pub fn ask(&self, path: &Path, question: &Extended) {
        let (path, mut nothing) = (self.absolute(path), [0u8; 0]);
        _ = match question {
            Extended::Names => rustix::fs::llistxattr(path, &mut nothing),
            Extended::Value(name) => rustix::fs::lgetxattr(path, name.as_bytes(), &mut nothing),
        };
    }

    /// Whether asking runs no other thread. A FUSE server may answer before we have gone to sleep,
    /// by taking our processor.
    pub fn has_cached(&self, path: &Path, question: &Extended) -> bool {
        let switches = || {
            let switches = counters::usage(Scope::Thread).1;
            switches.voluntary + switches.involuntary
        };
        let before = switches();
        self.ask(path, question);
        switches() == before
    }

    /// What it costs now to ask about `name`, apart from the way to its directory.
    pub fn cost_of(&self, directory: &Path, name: &OsStr) -> Option<Cost> {
        self.stat_path(directory)?;
        let path = directory.join(name);
        let (stat, cost) = Cost::of(1, || self.stat_path(&path));
        stat.map(|_| cost)
    }

    /// Opens a regular file of up to `largest` bytes, unless it is empty or its data is on tape.
    pub fn open_file(&self, path: &Path, largest: u64, look: Look) -> Option<File> {
        let suits = |stat: &Statx| {
            let is_offline = stat.stx_blocks == 0 && self.updates == Updates::ByServer;
            kind_of(stat) == FileType::RegularFile
                && !is_offline
                && (1..=largest).contains(&stat.stx_size)
        };
        self.look_at(path, look).filter(suits)?;
        // The name may have become something else since it was looked at.
        let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |flags| rustix::fs::open(self.absolute(path), flags, Mode::empty()).ok();
        let quiet = open(careful | OFlags::NOATIME);
        let is_quiet = quiet.is_some();
        let descriptor = quiet.or_else(|| open(careful))?;
        let stat = self.stat_by(descriptor.as_fd(), OsStr::new(""), Look::Cached).filter(suits)?;
        Some(File { descriptor, bytes: stat.stx_size, is_quiet })
    }

    /// On FUSE and NFS v4, reading a file invalidates its cached access time.
    pub fn refresh(&self, file: &File) {
        _ = rustix::fs::statx(&file.descriptor, c"", AtFlags::EMPTY_PATH, StatxFlags::ATIME);
    }

    /// So does listing a directory.
    pub fn refresh_directory(&self, path: &Path) {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        _ = rustix::fs::statx(CWD, self.absolute(path), flags, StatxFlags::ATIME);
    }

    fn stat_path(&self, path: &Path) -> Option<Statx> {
        self.look_at(path, Look::Fresh)
    }

    fn look_at(&self, path: &Path, look: Look) -> Option<Statx> {
        self.holds(path).then_some(())?;
        let stat = self.stat_by(CWD, self.absolute(path).as_os_str(), look)?;
        let names_mount = stat.stx_mask & StatxFlags::MNT_ID.bits() != 0;
        (!names_mount || stat.stx_mnt_id == self.mount_id).then_some(stat)
    }

    fn stat(&self, directory: BorrowedFd<'_>, name: &OsStr) -> Option<Statx> {
        self.stat_by(directory, name, Look::Fresh)
    }

    fn stat_by(&self, directory: BorrowedFd<'_>, name: &OsStr, look: Look) -> Option<Statx> {
        let wanted = match self.family {
            // Asking for times would flush the files that the command is writing. The server
            // sends them all the same.
            Family::Nfs => {
                StatxFlags::TYPE | StatxFlags::MODE | StatxFlags::SIZE | StatxFlags::BLOCKS
            }
            Family::Disk | Family::Other => StatxFlags::BASIC_STATS,
        };
        rustix::fs::statx(directory, name, look.flags(), wanted).ok()
    }
}

impl Opened {
    pub fn start_read_ahead(&self) {
        self.set_read_ahead(ReadAhead::start(self.descriptor.as_fd(), READ_AHEAD_READERS));
    }

    fn set_read_ahead(&self, read_ahead: Option<ReadAhead>) {
        if let Ok(mut slot) = self.read_ahead.lock() {
            *slot = read_ahead;
        }
    }
}

impl File {
    /// Brings it into the page cache. Only a server will change its access time for that.
    pub fn read(&self) -> Option<u64> {
        if !self.is_quiet {
            return self.read_range(0, self.bytes);
        }
        let mut buffer = Box::<[u8]>::new_uninit_slice(READ_BYTES.min(self.bytes as usize));
        let mut done = 0;
        while done < self.bytes {
            match rustix::io::pread(&self.descriptor, &mut *buffer, done).ok()?.0.len() {
                0 => break,
                bytes => done += bytes as u64,
            }
        }
        Some(done)
    }

    /// Has the kernel read a part with many requests at once, and returns the bytes asked for.
    /// Advice, unlike reading, leaves the access time of another user's file alone.
    pub fn read_range(&self, offset: u64, bytes: u64) -> Option<u64> {
        let end = offset.saturating_add(bytes).min(self.bytes);
        // The kernel cuts each piece of advice down to the mount's read-ahead size.
        for at in (offset..end).step_by(READ_BYTES) {
            let length = (end - at).min(READ_BYTES as u64).try_into().ok();
            rustix::fs::fadvise(&self.descriptor, at, length, Advice::WillNeed).ok()?;
            if self.is_quiet && at - offset >= RANGE_IN_FLIGHT {
                rustix::io::pread(&self.descriptor, &mut [0u8], at - RANGE_IN_FLIGHT).ok()?;
            }
        }
        Some(end.saturating_sub(offset))
    }
}

fn link_to(descriptor: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}
