//! The threads: one that watches the command, and as many as there are tasks in flight.

use std::collections::VecDeque;
use std::mem::take;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustix::event::{PollFd, PollFlags};

use super::Options;
use super::fetch::Fetcher;
use super::fetch::calls::Root;
use super::fetch::task::Task;
use super::open_ahead::{Call, Gate};
use super::predict::Predictor;
use super::predict::feed::Feed;
use super::predict::order::{self, WalkOrder};
use super::predict::start::named_directories;
use super::predict::walk::Walk;
use super::schedule::{InFlight, Schedule};
use super::tree::Tree;
use super::watch::proc::Sample;
use crate::results::{ByteString, Fetched};
use crate::sys::helper::Channel;

const STACK_BYTES: usize = 256 * 1024;
const SAMPLE_FOR_A_MISS: Duration = Duration::from_millis(2);
const SAMPLE_WHEN_SLOW: Duration = Duration::from_millis(8);
const SAMPLE_OTHERWISE: Duration = Duration::from_millis(25);
/// Lets events gather, so that each does not cost a wake-up.
const BETWEEN_EVENTS: Duration = Duration::from_millis(1);
/// A command with one of these words may unmount before it does anything else.
const UNMOUNTS: [&str; 4] = ["umount", "fusermount", "fusermount3", "--remount"];

pub struct Pool {
    root: Root,
    calls: Option<Receiver<Call>>,
    ancestor: Mutex<Option<Channel>>,
    state: Mutex<State>,
    has_tasks: Condvar,
}

struct State {
    schedule: Schedule,
    ready: VecDeque<(InFlight, Task)>,
    /// Threads that are not running a task.
    free: usize,
}

/// What there is to know before fetching for a command.
pub struct Start<'a> {
    /// Absolute, as the user spelt it.
    pub directory: &'a Path,
    pub working_directory: &'a Path,
    pub command: &'a [ByteString],
    pub options: Options,
    pub gate: Option<Gate>,
    pub feeds: Vec<Box<dyn Feed>>,
    /// To a thread of fswhy that runs [`serve`](super::watch::waits::serve).
    pub ancestor: Option<Channel>,
}

impl Pool {
    /// Puts the parts together. It looks at the root, so it may block.
    pub fn start(mut root: Root, start: Start<'_>) -> Arc<Self> {
        root.spell_as(start.directory);
        let (words, mut tree) = (order::words(start.command), Tree::new());
        let (locate, may_start_at) =
            (|it: &Path| root.relative(it), |it: &Path| root.may_start_at(it));
        let named = named_directories(&words, start.working_directory, locate, may_start_at);
        let predictor = Box::new(Walk::new(WalkOrder::guess(&words), &mut tree, &named));
        let (gate, pattern) = (start.gate, predictor.pattern());
        let fetcher = Fetcher::new(start.options, &root, pattern, gate.as_ref(), start.feeds);
        let mut schedule = Schedule::new(tree, predictor, fetcher, gate.is_some());
        let may_unmount = words.iter().any(|word| UNMOUNTS.iter().any(|it| word.ends_with(it)));
        schedule.waits_for_command = may_unmount && schedule.fetcher.follows_walk();
        Arc::new(Self {
            root,
            calls: gate.map(|gate| gate.calls),
            ancestor: Mutex::new(start.ancestor),
            state: Mutex::new(State { schedule, ready: VecDeque::new(), free: 0 }),
            has_tasks: Condvar::new(),
        })
    }

    /// Returns the counts. The lock is never released, so that no more tasks are given out.
    pub fn stop(&self) -> Fetched {
        std::mem::ManuallyDrop::new(self.lock()).schedule.fetched()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn watch(self: Arc<Self>, command: u32) {
        let mut ancestor = self.ancestor.lock().ok().and_then(|mut it| it.take());
        let (mut next_sample, mut first_call) = (Instant::now() + SAMPLE_FOR_A_MISS, None);
        loop {
            let mut state = self.lock();
            state.schedule.read_inotify();
            let waiting = self.calls.iter().flat_map(|calls| calls.try_iter().take(calls.len()));
            for call in first_call.take().into_iter().chain(waiting) {
                self.take_call(&mut state.schedule, &call);
            }
            let inotify = state.schedule.watches.inotify.clone();
            self.dispatch(state, false);
            thread::sleep(BETWEEN_EVENTS);
            if let Some(calls) = &self.calls {
                first_call = calls.recv_deadline(next_sample).ok();
            } else {
                let timeout = next_sample.saturating_duration_since(Instant::now()).try_into().ok();
                let mut events: Vec<_> =
                    inotify.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
                _ = rustix::event::poll(&mut events, timeout.as_ref());
            }
            if Instant::now() >= next_sample {
                let interval = self.sample(command, ancestor.as_mut());
                next_sample = Instant::now() + interval;
            }
        }
    }

    fn take_call(&self, schedule: &mut Schedule, call: &Call) {
        if self.root.holds(&call.path) {
            schedule.take_call(call);
        }
    }

    /// Returns the time until the next sample.
    fn sample(&self, command: u32, ancestor: Option<&mut Channel>) -> Duration {
        let mut sample = Sample::of(command, ancestor, |path| self.root.relative(path));
        let (waits, now) = (!sample.waits.is_empty(), Instant::now());
        if !self.lock().schedule.fetcher.throttle.resume_if_due(waits, now) {
            return SAMPLE_OTHERWISE;
        }
        sample.find_open(|path| self.root.relative(path));
        let schedule = &mut self.lock().schedule;
        schedule.take_sample(sample);
        match schedule.fetcher.throttle.latency() {
            Some(latency) if schedule.fetcher.expects_miss() => {
                (latency / 2).clamp(SAMPLE_FOR_A_MISS, SAMPLE_WHEN_SLOW)
            }
            _ if waits || schedule.fetcher.throttle.is_slow() => SAMPLE_WHEN_SLOW,
            _ => SAMPLE_OTHERWISE,
        }
    }

    /// Finds threads for the tasks that may start, and unlocks. A worker keeps one for itself.
    fn dispatch(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        is_worker: bool,
    ) -> Option<(InFlight, Task)> {
        let State { schedule, ready, free } = &mut *state;
        let before = ready.len();
        schedule.give_out(|in_flight, task| ready.push_back((in_flight, task)));
        let own = if is_worker { ready.pop_front() } else { None };
        *free += usize::from(is_worker && own.is_none());
        let lacking = ready.len().saturating_sub(*free);
        let to_wake = ready.len().saturating_sub(before).saturating_sub(lacking);
        *free += lacking;
        let to_close =
            (take(&mut schedule.fetcher.to_close), take(&mut schedule.fetcher.feeds.to_close));
        drop(state);
        (0..to_wake).for_each(|_| self.has_tasks.notify_one());
        for _ in 0..lacking {
            let pool = Arc::clone(self);
            if thread::Builder::new().stack_size(STACK_BYTES).spawn(|| pool.work()).is_err() {
                // The threads that there are will get to the task.
                self.lock().free -= 1;
            }
        }
        drop(to_close);
        own
    }

    fn work(self: Arc<Self>) {
        let mut own = None;
        loop {
            let (in_flight, task) = own.unwrap_or_else(|| self.wait_for_task());
            let (outcome, cost) = task.run(&self.root);
            let mut state = self.lock();
            state.schedule.finish(in_flight, outcome, cost);
            own = self.dispatch(state, true);
        }
    }

    fn wait_for_task(&self) -> (InFlight, Task) {
        let mut state = self.lock();
        loop {
            if let Some(task) = state.ready.pop_front() {
                state.free -= 1;
                return task;
            }
            state = self.has_tasks.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}
