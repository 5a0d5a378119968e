//! Closing descriptors that would get in the way of the command's call, before that call runs.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use super::{Shelf, State};

/// A close that takes longer is stuck, and the command is better off going ahead.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A FUSE server is told of a close some time after it.
const TIME_TO_RELEASE: Duration = Duration::from_millis(20);
const MOST_TIMES_IN_THE_WAY: u32 = 4;

impl Shelf {
    /// Before `thread` removes or renames these names. Any file of such a name is closed, and any
    /// below a directory of such a name, so that it does not matter how the call spells its path.
    pub fn yield_names(&self, thread: u32, names: Vec<OsString>) {
        let mut state = self.lock();
        let matches = |path: &Path| names.iter().any(|name| has_step(path, name));
        let tickets = self.ledger.find(|path, _| matches(path));
        let is_unused = !self.ledger.find(|path, is_shared| !is_shared && matches(path)).is_empty();
        state.removals.insert(thread, (Instant::now(), names));
        if tickets.is_empty() {
            return;
        }
        // A command that removes one file will remove the next, and should not wait each time.
        state.may_linger = false;
        if !is_unused {
            return self.close_and_wait(state, &tickets, LONGEST_WAIT);
        }
        state.times_in_the_way += 1;
        if state.times_in_the_way >= MOST_TIMES_IN_THE_WAY {
            state.close(Some("the command removes files that it has not opened"));
        }
        state.discard_if(|_| true);
        self.close_and_wait(state, &self.ledger.find(|_, _| true), LONGEST_WAIT);
        std::thread::sleep(TIME_TO_RELEASE);
    }

    /// A thread that makes a call has finished its last one.
    pub fn end_removal(&self, thread: u32) {
        self.lock().removals.remove(&thread);
    }

    /// Before an open of this absolute path for writing, which some servers refuse while the file is being read.
    pub fn yield_path(&self, path: &Path) {
        let mut state = self.lock();
        let tickets = self.ledger.find(|held, _| held.as_os_str() == path.as_os_str());
        if !tickets.is_empty() {
            state.discard(path.as_os_str());
            self.close_and_wait(state, &tickets, LONGEST_WAIT);
        }
    }

    /// Before a write to a file that was last modified at `modified`. A FUSE server may show each
    /// hard link as a file of its own, so that neither the page cache nor inotify connects them.
    /// But whichever they are, they are no older than this one.
    pub fn yield_twins(&self, modified: i64) {
        let mut state = self.lock();
        state.read_only_before = state.read_only_before.min(modified);
        state.discard_if(|slot| slot.modified >= Some(modified));
    }

    /// Before a lock, which our copy of its descriptor would prolong.
    pub fn yield_copies(&self) {
        let mut state = self.lock();
        let tickets = self.ledger.find(|_, is_shared| is_shared);
        state.may_linger &= tickets.is_empty();
        self.close_and_wait(state, &tickets, LONGEST_WAIT);
    }

    /// Closes everything, and opens nothing more.
    pub fn stand_down(&self, reason: &str) {
        self.close_within(Some(reason), LONGEST_WAIT);
    }

    /// The kernel would close a dying process's files one by one, a round trip each.
    pub fn close_within(&self, reason: Option<&str>, limit: Duration) {
        let mut state = self.lock();
        state.close(reason);
        self.close_and_wait(state, &self.ledger.find(|_, _| true), limit);
    }

    fn close_and_wait(&self, mut state: MutexGuard<'_, State>, tickets: &[u64], limit: Duration) {
        let all = state.lingering.len();
        state.close_lingering(all);
        drop(state);
        self.ledger.wait_until_closed(tickets, limit);
    }
}

impl State {
    pub(super) fn close(&mut self, reason: Option<&str>) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.counts.stood_down = reason.map(Into::into);
        }
        self.discard_if(|_| true);
    }

    pub(super) fn is_being_removed(&self, path: &Path) -> bool {
        self.removals.values().flat_map(|(_, names)| names).any(|name| has_step(path, name))
    }
}

/// Some servers ignore case. An empty name is one that we could not read.
fn has_step(path: &Path, name: &OsStr) -> bool {
    name.is_empty() || path.iter().any(|step| step.eq_ignore_ascii_case(name))
}
