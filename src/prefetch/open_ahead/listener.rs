//! Answers the command's calls, in the prefetcher.
//!
//! Each call has a thread to itself, and another is always free, so that none waits behind another.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Sender;
use rustix::fs::{OFlags, ResolveFlags};
use zerocopy::FromBytes;

use super::caller::{Caller, Place, Rights};
use super::memory::Memory;
use super::opening::{SETTABLE, UNDERSTOOD};
use super::table::{self, Meaning, Name, Table};
use super::{Call, Found, Gate, Intercept, Kind, Link, Shelf, held};
use crate::results::OpenedAhead;
use crate::sys::helper::{self, Channel};
use crate::sys::seccomp::{Abi, Listener, Notification};

const MOST_THREADS: usize = 1024;
/// If nobody reads them, as while the root does not answer, later ones are lost.
const MOST_UNREAD_CALLS: usize = 1 << 20;
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);
/// The limits of `openat2` that a name which leads straight down cannot break.
const KEPT_BY_DESCENT: ResolveFlags = ResolveFlags::BENEATH
    .union(ResolveFlags::NO_SYMLINKS)
    .union(ResolveFlags::NO_MAGICLINKS)
    .union(ResolveFlags::NO_XDEV);

pub struct Listening {
    link: Link,
    listener: Listener,
    table: Table,
    memory: Memory,
    own_rights: Rights,
    shelf: Option<Arc<Shelf>>,
    /// Why there is no shelf, if one was asked for.
    lacks_shelf: Option<String>,
    calls: Sender<Call>,
    /// Asks the prefetcher to end.
    retire: Sender<()>,
    intercepted: AtomicU64,
    threads: AtomicUsize,
    busy_threads: AtomicUsize,
}

#[derive(PartialEq)]
enum Answer {
    LetRun,
    /// It has been given, or is left to the guardian.
    None,
}

impl Listening {
    pub fn start(
        link: Link,
        intercept: Intercept,
        retire: Sender<()>,
    ) -> Result<(Arc<Self>, Gate)> {
        let shelf = intercept.open_ahead.then(|| Shelf::new(link.root.as_path(), link.mount_id));
        let (shelf, lacks_shelf) = match shelf.transpose() {
            Ok(shelf) => (shelf, None),
            Err(error) => (None, Some(format!("inotify is not to be had: {error}"))),
        };
        let (calls, received) = crossbeam_channel::unbounded();
        let gate = Gate { calls: received, shelf: shelf.clone() };
        let listening = Arc::new(Self {
            listener: helper::inherited(link.listener)?.into(),
            table: Table::new(intercept),
            memory: Memory::new(Channel::inherit(link.memory).context("no channel")?),
            own_rights: Caller(std::process::id()).rights().context("cannot read /proc")?,
            link,
            shelf,
            lacks_shelf,
            calls,
            retire,
            intercepted: AtomicU64::new(0),
            threads: AtomicUsize::new(0),
            busy_threads: AtomicUsize::new(0),
        });
        ensure!(listening.add_thread(), "cannot start a thread");
        Ok((listening, gate))
    }

    /// Closes all that is open, and returns the counts if anything was to be opened ahead.
    pub fn stop(&self) -> Option<OpenedAhead> {
        let counts = match &self.shelf {
            Some(shelf) => {
                shelf.close_within(None, TIME_TO_CLOSE);
                shelf.counts()
            }
            None => {
                OpenedAhead { stood_down: Some(self.lacks_shelf.clone()?), ..Default::default() }
            }
        };
        Some(OpenedAhead { calls_intercepted: self.intercepted.load(Relaxed), ..counts })
    }

    fn add_thread(self: &Arc<Self>) -> bool {
        let listening = Arc::clone(self);
        let has_started = held::spawn(move || listening.listen());
        self.threads.fetch_add(usize::from(has_started), Relaxed);
        has_started
    }

    fn listen(self: Arc<Self>) {
        loop {
            let Ok(call) = self.listener.receive() else { continue };
            self.intercepted.fetch_add(1, Relaxed);
            let busy = self.busy_threads.fetch_add(1, Relaxed) + 1;
            if (self.threads.load(Relaxed)..MOST_THREADS).contains(&busy) {
                self.add_thread();
            }
            if self.answer(&call) == Answer::LetRun {
                self.listener.let_run(call.id);
            }
            self.busy_threads.fetch_sub(1, Relaxed);
        }
    }

    fn answer(&self, call: &Notification) -> Answer {
        let Some(meaning) = self.table.meaning(call) else { return Answer::LetRun };
        self.shelf.iter().for_each(|shelf| shelf.end_removal(call.thread));
        let argument = |index: usize| call.arguments[index];
        match (meaning, &self.shelf) {
            (Meaning::Open(name @ (Name::Plain(index) | Name::At(index))), _) => {
                let flags = OFlags::from_bits_retain(argument(index + 1) as u32);
                return self.open(call, name, flags, ResolveFlags::empty());
            }
            (Meaning::OpenAt2, _) => {
                if let Some((flags, resolve)) = self.open_how(call) {
                    return self.open(call, Name::At(1), flags, resolve);
                }
            }
            (Meaning::Write, _) => {
                return self.open(call, Name::Plain(0), OFlags::WRONLY, ResolveFlags::empty());
            }
            (Meaning::Unmount, _) if self.may_unmount_root(call) => {
                self.shelf.iter().for_each(|it| it.stand_down("the command unmounts"));
                _ = self.retire.try_send(());
                return Answer::None;
            }
            (Meaning::Lookup(name), _) => self.tell_name(call, name, Kind::Lookup),
            (Meaning::Execute(name), _) => self.tell_name(call, name, Kind::Execute),
            (Meaning::Map, _) => {
                if let Some(path) = Caller(call.thread).file(&self.link, argument(4) as i32) {
                    self.tell(call, path, Kind::Map { offset: argument(5), bytes: argument(1) });
                }
            }
            (Meaning::Remove(names), Some(shelf)) => {
                let names = names.iter().filter_map(|name| self.removed_name(call, *name));
                shelf.yield_names(call.thread, names.collect());
            }
            (Meaning::Fcntl, Some(shelf)) if argument(1) as i32 == libc::F_SETLEASE => {
                shelf.stand_down(table::LEASE);
            }
            (Meaning::Lock | Meaning::Fcntl, Some(shelf)) => shelf.yield_copies(),
            (Meaning::StandDown(reason), Some(shelf)) => shelf.stand_down(reason),
            (Meaning::Unmount, _) | (_, None) => {}
        }
        Answer::LetRun
    }

    fn open(
        &self,
        call: &Notification,
        name: Name,
        flags: OFlags,
        resolve: ResolveFlags,
    ) -> Answer {
        let Some((name, place)) = self.locate(call, name) else { return Answer::LetRun };
        let writes = flags.intersects(OFlags::ACCMODE | OFlags::TRUNC);
        if writes && let Some(shelf) = &self.shelf {
            self.make_way_for_write(shelf, Caller(call.thread), &place, flags);
        }
        let Place::Under { path, is_beneath } = place else { return Answer::LetRun };
        if writes || flags.contains(OFlags::PATH) {
            self.tell(call, path, Kind::Lookup);
            return Answer::LetRun;
        }
        let wants_directory =
            flags.contains(OFlags::DIRECTORY) || name.as_os_str().as_bytes().ends_with(b"/");
        let is_understood = UNDERSTOOD.contains(flags)
            && (resolve.is_empty() || is_beneath && KEPT_BY_DESCENT.contains(resolve));
        let shelf = self.shelf.as_ref().filter(|_| is_understood);
        let end = shelf.filter(|_| resolve.is_empty()).and_then(|it| it.detour(&path, flags));
        let end = end.unwrap_or_else(|| path.clone());
        let mut found = shelf.map_or(Found::Absent, |it| it.look(&end, flags, wants_directory));
        if found != Found::Absent && Caller(call.thread).rights().as_ref() != Some(&self.own_rights)
        {
            found = Found::Absent;
        }
        self.tell(call, path, Kind::Open { wants_directory, found });
        let Some(shelf) = &self.shelf else { return Answer::LetRun };
        let held = (found != Found::Absent).then(|| shelf.take(&end, flags, wants_directory));
        let held = held.flatten();
        // The hand-over fails unless the call still waits, which vouches for all that we have read.
        let was_handed_over = held.as_ref().is_some_and(|held| {
            let (file, close_on_exec) = (held.descriptor.as_fd(), flags.contains(OFlags::CLOEXEC));
            rustix::fs::fcntl_setfl(file, flags & SETTABLE).is_ok()
                && self.listener.hand_over(call.id, file, close_on_exec).is_ok()
        });
        shelf.count_open(held.is_some(), was_handed_over);
        if was_handed_over { Answer::None } else { Answer::LetRun }
    }

    fn make_way_for_write(&self, shelf: &Shelf, caller: Caller, place: &Place, flags: OFlags) {
        let path = &match place {
            Place::Under { path, .. } => self.link.root.as_path().join(path),
            Place::Outside { path, .. } => caller.as_its_own(path),
            Place::Unknown => return,
        };
        shelf.yield_path(path);
        // The last step may be a link that leads onto the mount.
        if self.link.is_fuse
            && !flags.contains(OFlags::CREATE | OFlags::EXCL)
            && let Ok(file) = path.metadata()
            && file.dev() == self.link.device
        {
            shelf.yield_twins(file.mtime());
        }
    }

    /// The flags and limits of an `openat2`. An unusual one gets limits that we do not understand.
    fn open_how(&self, call: &Notification) -> Option<(OFlags, ResolveFlags)> {
        const SIZE: usize = size_of::<[u64; 3]>();
        let bytes = self.memory.read(call.thread, call.arguments[2], SIZE);
        let [flags, mode, resolve] = <[u64; 3]>::read_from_bytes(&bytes).ok()?;
        let is_plain = mode == 0 && call.arguments[3] == SIZE as u64;
        let resolve = if is_plain { resolve } else { u64::MAX };
        Some((
            OFlags::from_bits_retain(flags.try_into().ok()?),
            ResolveFlags::from_bits_retain(resolve),
        ))
    }

    fn locate(&self, call: &Notification, name: Name) -> Option<(PathBuf, Place)> {
        let (directory, address) = match name {
            Name::Plain(index) => (libc::AT_FDCWD, call.arguments[index]),
            Name::At(index) => (call.arguments[index - 1] as i32, call.arguments[index]),
        };
        let name = PathBuf::from(OsString::from_vec(self.memory.name(call.thread, address)?));
        let place = Caller(call.thread).locate(&self.link, directory, &name);
        Some((name, place))
    }

    /// The last step of a name, unless it is surely on another filesystem. Empty if unreadable.
    fn removed_name(&self, call: &Notification, name: Name) -> Option<OsString> {
        let Some((name, place)) = self.locate(call, name) else { return Some(OsString::new()) };
        let is_elsewhere = matches!(place, Place::Outside { device, .. } if device != self.link.device)
            && Caller(call.thread).shares_root(&self.own_rights);
        name.file_name().filter(|_| !is_elsewhere).map(Into::into)
    }

    fn may_unmount_root(&self, call: &Notification) -> bool {
        let located = (call.abi == Abi::Native).then(|| self.locate(call, Name::Plain(0)));
        let Some((_, Place::Outside { path, .. })) = located.flatten() else { return true };
        self.link.root.as_path().starts_with(&path) || path.is_symlink()
    }

    fn tell_name(&self, call: &Notification, name: Name, kind: Kind) {
        if let Some((_, Place::Under { path, .. })) = self.locate(call, name) {
            self.tell(call, path, kind);
        }
    }

    fn tell(&self, call: &Notification, path: PathBuf, kind: Kind) {
        if self.calls.len() < MOST_UNREAD_CALLS && self.listener.is_waiting(call.id) {
            _ = self.calls.send(Call { path, kind });
        }
    }
}
