//! Puts the caches in the same state before each run, by means that touch only the command's tree.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::fs::{Advice, AtFlags, Mode, OFlags, StatxFlags};

use crate::host::lab_link::LabLink;
use crate::host::mounts;
use crate::results::{CallClass, Filesystem, Profile, Target, common_ancestor};
use crate::sys::counters::sleeps_during;
use crate::sys::signals;
use crate::walk::{Flow, Kind, Walk};

const POLL: Duration = Duration::from_millis(50);
/// NFS keeps attributes this long by default. A longer cache is not waited out.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// sshfs has a cache of its own, behind the kernel's.
const SSHFS_CACHE: Duration = Duration::from_secs(20);

/// The part of the slowest mount in which the command worked.
pub struct Caches {
    pub target: Target,
    /// A command that used a corner of a huge tree does not have us walk all of it.
    most_entries: u64,
    /// A lab cannot be remounted while we stand in it.
    lab: Option<LabLink>,
}

impl Caches {
    pub fn of(profile: &Profile) -> Option<Self> {
        let mount = &profile.mounts.first()?.place.path;
        let used =
            profile.directories.iter().filter(|it| it.path.as_path().starts_with(mount.as_path()));
        let most = used.clone().map(|it| it.seconds).fold(0.0, f64::max);
        let busy = used.filter(|it| it.seconds >= most / 100.0);
        let common = common_ancestor(busy.map(|it| it.path.as_path()));
        // The command may have removed it.
        let mut above = common.unwrap_or(mount.as_path()).ancestors();
        let target = above.find_map(|path| mounts::describe(path).ok())?;
        let most_entries = 1000 + 10 * profile.total(CallClass::Filesystem).calls;
        Some(Self { lab: LabLink::holding(target.path.as_path()), target, most_entries })
    }

    /// The wait before each run, where it is known beforehand.
    pub fn known_wait(&self) -> Duration {
        let seconds =
            |name: &str| self.target.option_value(name)?.parse().ok().map(Duration::from_secs);
        let or_usual = |name| seconds(name).unwrap_or(LONGEST_WAIT);
        match self.target.filesystem() {
            // Each file has its own timeout, which grows up to these while it stays unchanged.
            Filesystem::Nfs => or_usual("acregmax").max(or_usual("acdirmax")).min(LONGEST_WAIT),
            _ if self.target.fs_type == "fuse.sshfs" => SSHFS_CACHE,
            _ => Duration::ZERO,
        }
    }

    /// Empties them, and names the method.
    pub fn empty(&mut self) -> &'static str {
        self.lab.take_if(|lab| lab.remount().is_err());
        if self.lab.is_some() {
            return "unmount and mount";
        }
        let file = self.evict_pages();
        if self.target.filesystem().is_in_this_kernel() {
            return "POSIX_FADV_DONTNEED; names and attributes stay cached";
        }
        let (began, least) = (Instant::now(), self.known_wait());
        let probe = file.as_deref().unwrap_or(self.target.path.as_path());
        // Fetched last, and by descriptor, so that it is the last to expire.
        let probe = rustix::fs::open(probe, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let stat_sleeps = |flags| probe.as_ref().map_or(true, |it| stat_sleeps(it, flags));
        stat_sleeps(AtFlags::STATX_FORCE_SYNC);
        let mut has_expired = self.target.filesystem() == Filesystem::Nfs;
        while signals::received().is_none()
            && !(has_expired && began.elapsed() >= least)
            && began.elapsed() < LONGEST_WAIT
        {
            std::thread::sleep(POLL);
            has_expired = has_expired || stat_sleeps(AtFlags::empty());
        }
        "POSIX_FADV_DONTNEED, and waiting out the attribute cache"
    }

    /// Drops cached contents and listings, and gives one of the files.
    fn evict_pages(&self) -> Option<PathBuf> {
        let (seen, directories) = (AtomicU64::new(0), crossbeam_channel::unbounded());
        let file = std::sync::OnceLock::new();
        let evict = |path: &Path| {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            if let Ok(opened) = rustix::fs::open(path, flags, Mode::empty()) {
                _ = rustix::fs::fadvise(opened, 0, None, Advice::DontNeed);
            }
        };
        Walk::new(self.target.path.as_path()).one_file_system(true).for_each(|entry| {
            match entry.map(|entry| (entry.kind(), entry)) {
                Ok((_, entry)) if entry.is_boundary() => {}
                Ok((Kind::File, entry)) => {
                    file.get_or_init(|| entry.path().to_owned());
                    evict(entry.path());
                }
                Ok((Kind::Directory, entry)) => _ = directories.0.send(entry.path().to_owned()),
                _ => {}
            }
            let goes_on = seen.fetch_add(1, Relaxed) < self.most_entries;
            if goes_on && signals::received().is_none() { Flow::Continue } else { Flow::Stop }
        });
        // Last, since the walk has just listed them.
        directories.1.try_iter().for_each(|path| evict(&path));
        file.into_inner()
    }
}

/// Whether a stat had to ask the server. Unlike its time, a busy machine does not change that.
fn stat_sleeps(file: &OwnedFd, flags: AtFlags) -> bool {
    let stat =
        || rustix::fs::statx(file, c"", flags | AtFlags::EMPTY_PATH, StatxFlags::BASIC_STATS);
    !matches!(sleeps_during(stat), (Ok(_), 0))
}
