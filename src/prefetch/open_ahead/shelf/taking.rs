//! Giving descriptors out, and learning which flags they need.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use rustix::fs::OFlags;

use super::{LONGEST_LIFE, MOST_LINGERING, Shelf, State, Wish};
use crate::prefetch::open_ahead::Found;
use crate::prefetch::open_ahead::held::Held;
use crate::prefetch::open_ahead::opening::LASTING;

/// Programs that take turns with different flags must not have everything opened over and over.
const MOST_REOPENINGS: u32 = 8;

impl Shelf {
    /// Where `path` leads now, if it was kept through a symbolic link. It may ask the server.
    pub fn detour(&self, path: &Path, flags: OFlags) -> Option<PathBuf> {
        let was_seen = self.lock().detours.remove(&self.absolute(path)).is_some();
        was_seen.then(|| self.resolve(path, flags))?
    }

    /// What there is for an open of `path` with `flags`.
    pub fn look(self: &Arc<Self>, path: &Path, flags: OFlags, wants_directory: bool) -> Found {
        let (path, flags) = (self.absolute(path), flags & LASTING);
        let mut state = self.lock();
        let wish = state.slots.get(path.as_os_str()).map(|slot| slot.wish);
        if wants_directory && wish.is_some_and(|wish| wish != Wish::Directory) {
            return Found::Absent;
        }
        if state.learn(wish, flags) && state.times_reopened < MOST_REOPENINGS {
            self.reopen_misfits(&mut state);
        }
        match state.slots.get(path.as_os_str()) {
            Some(slot) if slot.flags == flags && slot.ready.is_some() => Found::Ready,
            Some(slot) if slot.flags == flags => Found::UnderWay,
            _ => {
                state.discard(path.as_os_str());
                Found::Absent
            }
        }
    }

    fn reopen_misfits(self: &Arc<Self>, state: &mut State) {
        let misfits = state.slots.iter().filter(|(_, it)| it.flags != state.flags_for(it.wish));
        let mut misfits: Vec<_> =
            misfits.map(|(path, it)| (it.ticket, path.clone(), it.wish)).collect();
        misfits.sort_by_key(|(ticket, ..)| *ticket);
        state.times_reopened += u32::from(!misfits.is_empty());
        for (_, path, wish) in misfits {
            state.discard(&path);
            let (order, shelf) = (self.order(state, path.into(), wish), Arc::clone(self));
            state.background.run(move || _ = shelf.fill(order));
        }
    }

    /// Takes what [`look`](Self::look) found, if it is still good. It waits for that opening alone.
    pub fn take(&self, path: &Path, flags: OFlags, wants_directory: bool) -> Option<Arc<Held>> {
        let path = self.absolute(path).into_os_string();
        let mut state = self.lock();
        let slot = state.slots.get(&path)?;
        let (ticket, began, settled) = (slot.ticket, slot.began, Arc::clone(&slot.settled));
        let is_right_kind = !wants_directory || slot.wish == Wish::Directory;
        (is_right_kind && slot.flags == flags & LASTING).then_some(())?;
        let is_ready = |state: &State| {
            state.slots.get(&path).filter(|it| it.ticket == ticket).map(|it| it.ready.is_some())
        };
        let left = LONGEST_LIFE.saturating_sub(began.elapsed());
        let waited = settled.wait_timeout_while(state, left, |it| is_ready(it) == Some(false));
        state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.discard_changed();
        (is_ready(&state)? && began.elapsed() < LONGEST_LIFE).then_some(())?;
        let held = Arc::new(state.remove(&path)?.ready?);
        // Before the command has it, since its very next call may be a lock.
        held.claim.mark_handed_over();
        if state.may_linger {
            state.lingering.push_back((Instant::now(), Arc::clone(&held)));
            let excess = state.lingering.len().saturating_sub(MOST_LINGERING);
            state.close_lingering(excess);
        }
        Some(held)
    }

    /// Counts an open for which a descriptor was taken or not, and reached the command or not.
    pub fn count_open(&self, was_taken: bool, was_handed_over: bool) {
        let counts = &mut self.lock().counts;
        counts.handed_over += u64::from(was_handed_over);
        counts.missed += u64::from(!was_handed_over);
        counts.wasted += u64::from(was_taken && !was_handed_over);
    }
}

impl State {
    pub(super) fn flags_for(&self, wish: Wish) -> OFlags {
        match wish {
            Wish::File { .. } => self.file_flags.unwrap_or(OFlags::empty()),
            // A walker that has opened no directory with `O_DIRECTORY` opens them as it does files.
            Wish::Directory => {
                let of_a_walker = self.file_flags.filter(|it| it.contains(OFlags::NOFOLLOW));
                self.directory_flags.or(of_a_walker).unwrap_or(OFlags::DIRECTORY)
            }
        }
    }

    /// Takes in the flags of an open of something that we had, or had not. Returns whether they are
    /// news. Once they are known, an open that we did not foresee says nothing about those we do.
    fn learn(&mut self, had: Option<Wish>, flags: OFlags) -> bool {
        let is_directory = had == Some(Wish::Directory) || flags.contains(OFlags::DIRECTORY);
        let known = if is_directory { &mut self.directory_flags } else { &mut self.file_flags };
        (had.is_some() || known.is_none()) && known.replace(flags) != Some(flags)
    }
}
