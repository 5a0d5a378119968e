//! Every descriptor that we hold on the mount: counted, so that a call can wait until some are
//! closed, and closed on other threads, since a close may wait for the server.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

const MOST_THREADS: usize = 128;
const STACK_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct Ledger {
    /// By ticket: the path, and whether the command has it too.
    open: Mutex<HashMap<u64, (PathBuf, bool)>>,
    closed: Condvar,
}

/// A line in the ledger, from before the open until after the close.
pub struct Claim {
    ledger: Arc<Ledger>,
    pub ticket: u64,
}

/// The order of the fields is the order in which they are dropped.
pub struct Held {
    pub descriptor: OwnedFd,
    pub claim: Claim,
}

impl Ledger {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, (PathBuf, bool)>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn claim(self: &Arc<Self>, ticket: u64, path: &Path) -> Claim {
        self.lock().insert(ticket, (path.into(), false));
        Claim { ledger: Arc::clone(self), ticket }
    }

    pub fn count(&self) -> usize {
        self.lock().len()
    }

    /// The tickets of those that match, given the path and whether it was handed over.
    pub fn find(&self, matches: impl Fn(&Path, bool) -> bool) -> Vec<u64> {
        let open = self.lock();
        open.iter().filter(|(_, (path, shared))| matches(path, *shared)).map(|it| *it.0).collect()
    }

    pub fn wait_until_closed(&self, tickets: &[u64], limit: Duration) {
        drop(self.closed.wait_timeout_while(self.lock(), limit, |open| {
            tickets.iter().any(|ticket| open.contains_key(ticket))
        }));
    }
}

impl Claim {
    pub fn mark_handed_over(&self) {
        self.ledger.lock().entry(self.ticket).and_modify(|(_, shared)| *shared = true);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.ledger.lock().remove(&self.ticket);
        self.ledger.closed.notify_all();
    }
}

type Chore = Box<dyn FnOnce() + Send>;

/// Threads for work that may block, started as they are needed.
pub struct Background {
    queue: (Sender<Chore>, Receiver<Chore>),
    unfinished: Arc<AtomicUsize>,
    threads: usize,
}

impl Background {
    pub fn new() -> Self {
        Self { queue: crossbeam_channel::unbounded(), unfinished: Arc::default(), threads: 0 }
    }

    pub fn run(&mut self, chore: impl FnOnce() + Send + 'static) {
        if (self.threads..MOST_THREADS).contains(&self.unfinished.fetch_add(1, Relaxed)) {
            let (chores, unfinished) = (self.queue.1.clone(), Arc::clone(&self.unfinished));
            let work = move || {
                for chore in chores {
                    chore();
                    unfinished.fetch_sub(1, Relaxed);
                }
            };
            self.threads += usize::from(spawn(work));
        }
        _ = self.queue.0.send(Box::new(chore));
    }

    pub fn close(&mut self, descriptor: impl Send + 'static) {
        self.run(|| drop(descriptor));
    }
}

/// Returns whether the thread started.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).is_ok()
}
