//! Putting descriptors on the shelf. These calls block.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rustix::fs::OFlags;
use rustix::fs::inotify::{self, WatchFlags};
use rustix::io::Errno;

use super::{MOST_BYTES, Shelf, Slot, State, Wish};
use crate::prefetch::open_ahead::caller::link_to;
use crate::prefetch::open_ahead::held::{Claim, Held};
use crate::prefetch::open_ahead::{Look, changes, opening};

/// With direct I/O, as some mounts force it, the command would read everything a second time.
const MOST_READS_LOST: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Shelved {
        bytes_read: u64,
    },
    Already,
    /// There may be room after the command's next call.
    Full,
    /// It is missing, special, offline or changing, or opening ahead has stood down.
    Refused,
}

/// A slot that waits to be filled.
pub(super) struct Order {
    path: PathBuf,
    wish: Wish,
    flags: OFlags,
    claim: Claim,
}

impl Shelf {
    /// Opens a regular file, given from the root, and reads it unless it is larger than `read_up_to`.
    /// If that is zero, no symbolic link is followed either, so that every access time is kept.
    pub fn keep_file(&self, path: &Path, read_up_to: u64, look: Look) -> Kept {
        let keep = |path: &Path| self.keep(path, Wish::File { read_up_to, look });
        let kept = keep(path);
        if kept != Kept::Refused || read_up_to == 0 || self.lock().is_closed {
            return kept;
        }
        let Some(end) = self.resolve(path, OFlags::empty()).filter(|end| end != path) else {
            return kept;
        };
        self.lock().detours.insert(self.absolute(path), Instant::now());
        keep(&end)
    }

    pub(super) fn resolve(&self, path: &Path, flags: OFlags) -> Option<PathBuf> {
        let end = opening::resolve(self.mount_id, &self.absolute(path), flags)?;
        end.strip_prefix(&self.root).ok().map(Into::into)
    }

    pub fn keep_open_directory(&self, path: &Path) -> Kept {
        self.keep(path, Wish::Directory)
    }

    fn keep(&self, path: &Path, wish: Wish) -> Kept {
        let is_plain = path.iter().all(|step| step != ".." && step != "/");
        let path = self.absolute(path);
        let mut state = self.lock();
        if !is_plain || state.is_closed || state.is_being_removed(&path) {
            return Kept::Refused;
        } else if state.slots.contains_key(path.as_os_str()) {
            return Kept::Already;
        } else if self.room_in(&state) == 0 {
            return Kept::Full;
        }
        let order = self.order(&mut state, path, wish);
        drop(state);
        self.fill(order)
    }

    pub(super) fn order(&self, state: &mut State, path: PathBuf, wish: Wish) -> Order {
        let (ticket, flags) = (state.next_ticket, state.flags_for(wish));
        state.next_ticket += 1;
        let (began, settled) = (Instant::now(), Arc::default());
        let slot =
            Slot { ticket, began, wish, flags, bytes: 0, modified: None, ready: None, settled };
        state.slots.insert(path.clone().into(), slot);
        Order { claim: self.ledger.claim(ticket, &path), path, wish, flags }
    }

    pub(super) fn fill(&self, order: Order) -> Kept {
        let opened = self.watch_way_to(&order).and_then(|()| match order.wish {
            Wish::File { read_up_to, look } => self.open_file(&order, read_up_to, look),
            Wish::Directory => opening::open_directory(&order.path, order.flags).map(|it| (it, 0)),
        });
        let mut state = self.lock();
        let is_wanted = state.slot_of(&order).is_some();
        let Some((descriptor, bytes_read)) = opened else {
            if is_wanted {
                state.remove(order.path.as_os_str());
            }
            return Kept::Refused;
        };
        state.counts.opened += 1;
        let held = Held { descriptor, claim: order.claim };
        match state.slots.get_mut(order.path.as_os_str()).filter(|_| is_wanted) {
            Some(slot) => {
                slot.ready = Some(held);
                slot.settled.notify_all();
            }
            None => {
                state.counts.wasted += 1;
                state.background.close(held);
            }
        }
        Kept::Shelved { bytes_read }
    }

    /// From the top down, so that no symbolic link is followed and no other mount is entered.
    fn watch_way_to(&self, order: &Order) -> Option<()> {
        let way = order.path.ancestors().skip(usize::from(order.wish != Wish::Directory));
        for directory in way.collect::<Vec<_>>().into_iter().rev() {
            if self.lock().changes.is_watched(directory) {
                continue;
            }
            let is_above = !directory.starts_with(&self.root);
            (is_above || opening::is_directory_on(self.mount_id, directory)).then_some(())?;
            self.watch(order, directory, directory, changes::OF_DIRECTORY)?;
        }
        Some(())
    }

    fn watch(&self, order: &Order, path: &Path, through: &Path, events: WatchFlags) -> Option<()> {
        let inotify = Arc::clone(&self.lock().changes.inotify);
        let watch = match inotify::add_watch(&*inotify, through, events) {
            Err(Errno::ACCESS) if path != order.path => changes::UNWATCHABLE,
            Err(Errno::NOSPC) => {
                self.lock().close(Some("no inotify watch is left"));
                return None;
            }
            added => added.ok()?,
        };
        let mut state = self.lock();
        // If the slot has gone, the path may have changed since it was looked up.
        let is_in_place = state.slot_of(order).is_some() && state.changes.add(path, watch);
        state.changes.remove_if_unused(watch);
        is_in_place.then_some(())
    }

    fn open_file(&self, order: &Order, read_up_to: u64, look: Look) -> Option<(OwnedFd, u64)> {
        let (file, stat) = opening::open_file(self.mount_id, &order.path, order.flags, look)?;
        // Before the open, a watch would cost NFS v4 a request. The directory's has served so far.
        self.watch(order, &order.path, &link_to(&file), changes::OF_FILE)?;
        let size = stat.stx_size;
        if size == 0
            || size > read_up_to
            || !self.lock().set_aside(order, size, stat.stx_mtime.tv_sec)
        {
            return Some((file, 0));
        }
        opening::spare_access_time(&file);
        let bytes = opening::read(&file, size)?;
        if self.lock().reads_lost.is_some() {
            let is_cached = opening::is_cached(&file);
            let lost = &mut self.lock().reads_lost;
            *lost = lost.filter(|_| !is_cached).map(|lost| lost + 1);
        }
        opening::refresh_attributes(&file)?;
        Some((file, bytes))
    }
}

impl State {
    fn slot_of(&mut self, order: &Order) -> Option<&mut Slot> {
        self.slots.get_mut(order.path.as_os_str()).filter(|slot| slot.ticket == order.claim.ticket)
    }

    /// Returns whether `bytes` more may be read.
    fn set_aside(&mut self, order: &Order, bytes: u64, modified: i64) -> bool {
        let fits = self.bytes.saturating_add(bytes) <= MOST_BYTES
            && modified < self.read_only_before
            && self.reads_lost.is_none_or(|lost| lost < MOST_READS_LOST);
        let Some(slot) = self.slot_of(order).filter(|_| fits) else { return false };
        (slot.bytes, slot.modified) = (bytes, Some(modified));
        self.bytes += bytes;
        true
    }
}
