//! The threads of a walk. The caller is the first; each starts another when there is work for it.

mod fetch;
mod list;

use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Scope};
use std::time::Instant;

use rustix::fs::CWD;

use self::fetch::Fetcher;
use super::descriptors::{Budget, Pool};
use super::directory::{Cursor, Directory};
use super::error::Problem;
use super::governor::Governor;
use super::listing::open_for_listing;
use super::queue::{Queue, Task};
use super::read_ahead::USUAL_READERS;
use super::stopwatch::Stopwatch;
use super::{Entry, Error, Flow, Kind, Listed, Visitor, Walk};
use crate::host::machine;

/// Beyond this many, threads that never wait mostly contend for the kernel's locks.
const MOST_PROCESSORS: usize = 16;
/// Listings pause while the names that wait to be fetched take more than this.
const BACKLOG_BYTES: usize = 12 << 20;

/// What the threads share.
struct Shared<'a, V> {
    walk: &'a Walk,
    new_visitor: &'a (dyn Fn() -> V + Sync),
    listed: Option<fn(&mut V, &Listed<'_>)>,
    root: Arc<Directory>,
    queue: Queue,
    leases: Pool,
    readers: Pool,
    memory: Pool,
    finished: Mutex<Vec<V>>,
}

struct Worker<'a, V> {
    shared: &'a Shared<'a, V>,
    visitor: V,
    cursor: Cursor,
    stopwatch: Stopwatch,
    /// Tasks for the queue, the most urgent last.
    found: Vec<Task>,
    /// Allocated on first use: most threads of a large walk never list.
    buffer: Box<[MaybeUninit<u8>]>,
}

pub(super) fn run<V: Visitor>(
    walk: &Walk,
    new_visitor: &(dyn Fn() -> V + Sync),
    listed: Option<fn(&mut V, &Listed<'_>)>,
) -> Vec<V> {
    let mut visitor = new_visitor();
    let root = visit_root(walk, &mut visitor);
    let (Flow::Continue | Flow::Prune, Some(root)) = (visitor.flush(), root) else {
        return vec![visitor];
    };
    let budget = Budget::measure();
    let processors = machine::cpus().min(MOST_PROCESSORS);
    let governor = Governor::new(walk.jobs, processors, budget.most_threads, Instant::now());
    let shared = Shared {
        walk,
        new_visitor,
        listed,
        root,
        queue: Queue::new(governor.starting_at(walk.learned_limit.load(Relaxed))),
        leases: budget.leases,
        readers: Pool::new(walk.jobs.map_or(USUAL_READERS, |jobs| jobs - 1)),
        memory: Pool::new(BACKLOG_BYTES),
        finished: Mutex::default(),
    };
    thread::scope(|scope| {
        let _stop_on_panic = StopOnDrop(&shared.queue);
        let mut first = Worker::new(&shared, visitor);
        // The root stays open throughout: every closed directory can be reached from it.
        let opened = open_for_listing(CWD, shared.root.name.as_c_str());
        let _root = first.start_listing(&shared.root, opened.map_err(Into::into));
        first.work(scope);
    });
    walk.learned_limit.store(shared.queue.limit(), Relaxed);
    shared.finished.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Delivers the root, and returns it if it is to be entered.
fn visit_root(walk: &Walk, visitor: &mut impl Visitor) -> Option<Arc<Directory>> {
    let path = walk.root.as_os_str().as_bytes();
    let Ok(name) = CString::new(path) else {
        let problem = Problem::Attributes(io::ErrorKind::InvalidInput.into());
        visitor.error(Error::new(path, problem, 0));
        return None;
    };
    let entry = Entry::listed(path, CWD, &name, 0, Kind::Unknown);
    let stopwatch = &mut Stopwatch::start();
    Fetcher { walk, parent: None, visitor, stopwatch }.visit(entry).continue_value()?
}

/// Keeps the other threads from waiting for ever for one whose visitor panicked.
struct StopOnDrop<'a>(&'a Queue);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop();
        }
    }
}

impl<'a, V: Visitor> Worker<'a, V> {
    fn new(shared: &'a Shared<'a, V>, visitor: V) -> Self {
        let (cursor, stopwatch) = (Cursor::at_root(&shared.root), Stopwatch::start());
        Self { shared, visitor, cursor, stopwatch, found: Vec::new(), buffer: Box::default() }
    }

    fn work(mut self, scope: &'a Scope<'a, '_>) {
        let shared = self.shared;
        let mut was_fetch = false;
        while let Some(turn) =
            shared.queue.exchange(&mut self.found, &mut self.stopwatch, was_fetch)
        {
            was_fetch = matches!(turn.task, Task::Fetch(..));
            if turn.spawns_thread {
                self.spawn_worker(scope);
            }
            match turn.task {
                Task::Open(directory, _parent) => self.open(&directory),
                Task::List(listing) => self.list(listing),
                Task::Fetch(chunk, names) => self.fetch(chunk, names),
            }
        }
        shared.finished.lock().unwrap_or_else(PoisonError::into_inner).push(self.visitor);
    }

    fn spawn_worker(&mut self, scope: &'a Scope<'a, '_>) {
        let shared = self.shared;
        let work = move || {
            let _stop_on_panic = StopOnDrop(&shared.queue);
            Worker::new(shared, (shared.new_visitor)()).work(scope);
        };
        if thread::Builder::new().spawn_scoped(scope, work).is_err() {
            shared.queue.spawn_failed();
        }
        self.stopwatch.resume(true);
    }

    /// Reports that the directory we are in cannot be read any further.
    fn listing_failed(&mut self, error: io::Error) {
        let error = Error::new(self.cursor.path(), Problem::Listing(error), self.cursor.number());
        let flow = self.visitor.error(error);
        self.stop_if_asked(flow);
        self.flush();
    }

    fn flush(&mut self) {
        let flow = self.visitor.flush();
        self.stop_if_asked(flow);
    }

    fn stop_if_asked(&self, flow: Flow) {
        if flow == Flow::Stop {
            self.shared.queue.stop();
        }
    }
}
