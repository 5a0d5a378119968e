//! Replies that wait in a timer queue, so that any number can be in flight on one thread.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fuser::{InitFlags, KernelConfig};
use serde::{Deserialize, Serialize};

/// Reads ahead and asynchronous direct I/O that the kernel may have in flight.
const BACKGROUND_REQUESTS: u16 = 1024;
const LARGEST_TRANSFER: u64 = 1 << 20;
/// Bytes a second from a spinning disk, unless a bandwidth is given.
const PLATTER_RATE: u64 = 150 << 20;

/// How slow to be.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Delays {
    /// Of every request.
    pub latency: Duration,
    /// Added for a flush.
    pub flush_latency: Duration,
    /// Bytes a second, shared by all transfers in both directions.
    pub bandwidth: Option<u64>,
    /// The most that is added at random to each request.
    pub jitter: Duration,
    pub stalls: Option<Stalls>,
    /// Makes a disk a spinning one: the average cost of reaching a random place.
    pub seek_time: Option<Duration>,
}

/// Spells in which nothing is answered. The first begins after one period.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stalls {
    pub length: Duration,
    /// From the start of one to the start of the next. It is more than `length`.
    pub period: Duration,
}

impl Stalls {
    /// How much is left of the stall that is under way at `age`, if any.
    fn remaining(self, age: Duration) -> Duration {
        let Some(since_first) = age.checked_sub(self.period) else { return Duration::ZERO };
        let into_period = since_first.as_nanos() % self.period.as_nanos();
        Duration::from_nanos(self.length.as_nanos().saturating_sub(into_period) as u64)
    }
}

impl Delays {
    /// Asks the kernel for those of `wanted` that it has, and for many requests at once.
    pub(super) fn negotiate(&self, config: &mut KernelConfig, wanted: InitFlags) {
        // A caller can't be killed in mid-request, so keep transfers to a quarter of a second.
        let transfer =
            self.bandwidth.map_or(LARGEST_TRANSFER, |rate| rate / 4).clamp(4096, LARGEST_TRANSFER);
        // Each of these fails only by keeping a default that works.
        _ = config.add_capabilities((wanted | InitFlags::FUSE_ASYNC_DIO) & config.capabilities());
        _ = config.set_max_background(BACKGROUND_REQUESTS);
        _ = config.set_max_write(1 << transfer.ilog2());
        _ = config.set_max_readahead(1 << transfer.ilog2());
    }
}

/// Which delays apply to a request.
#[derive(Clone, Copy)]
pub enum Cost {
    Nothing,
    RoundTrip,
    Transfer(usize),
    /// On a spinning disk, which does nothing else meanwhile.
    SeekAndTransfer(Duration, usize),
    Flush,
}

type Reply = Box<dyn FnOnce() + Send>;

struct Queue {
    /// By due time, then order of arrival.
    waiting: BTreeMap<(Instant, u64), Reply>,
    arrivals: u64,
    /// When the link, or the disk's head, has done all that it was given.
    free_at: Instant,
    random: fastrand::Rng,
    stopped: bool,
}

pub struct Timer {
    delays: Delays,
    epoch: Instant,
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Timer {
    fn new(delays: Delays, epoch: Instant) -> Self {
        let (waiting, random) = (BTreeMap::new(), fastrand::Rng::with_seed(0));
        let queue = Queue { waiting, arrivals: 0, free_at: epoch, random, stopped: false };
        Self { delays, epoch, queue: Mutex::new(queue), changed: Condvar::new() }
    }

    /// Stalls are timed from `epoch`. Its thread runs until [`Timer::stop`].
    pub fn start(delays: Delays, epoch: Instant) -> io::Result<Arc<Self>> {
        let timer = Arc::new(Self::new(delays, epoch));
        let running = timer.clone();
        std::thread::Builder::new().name("lab-timer".into()).spawn(move || running.run())?;
        Ok(timer)
    }

    /// Calls `send` once the delay for `cost` has passed since `arrived`, so that time spent on
    /// the real work counts towards it.
    pub fn after(&self, arrived: Instant, cost: Cost, send: impl FnOnce() + Send + 'static) {
        let mut queue = self.queue();
        let due = self.due(&mut queue, arrived, cost);
        if queue.stopped || due <= Instant::now() {
            drop(queue);
            return send();
        }
        queue.arrivals += 1;
        let key = (due, queue.arrivals);
        queue.waiting.insert(key, Box::new(send));
        let is_next = queue.waiting.keys().next() == Some(&key);
        drop(queue);
        if is_next {
            self.changed.notify_one();
        }
    }

    /// Sends all that waits, and delays nothing from now on.
    pub fn stop(&self) {
        self.queue().stopped = true;
        self.changed.notify_one();
    }

    fn due(&self, queue: &mut Queue, arrived: Instant, cost: Cost) -> Instant {
        let Delays { latency, flush_latency, bandwidth, jitter, seek_time, .. } = self.delays;
        let begun = self.past_any_stall(arrived);
        let mut in_turn = |seek: Duration, bytes: usize, rate: u64| {
            let transfer = Duration::from_secs_f64(bytes as f64 / rate as f64);
            queue.free_at = self.past_any_stall(queue.free_at.max(begun) + seek + transfer);
            queue.free_at
        };
        let done = match (cost, bandwidth) {
            (Cost::Nothing, _) => return arrived,
            (Cost::Flush, _) if seek_time.is_some() => in_turn(flush_latency, 0, PLATTER_RATE),
            (Cost::Flush, _) => begun + flush_latency,
            (Cost::SeekAndTransfer(seek, bytes), rate) => {
                in_turn(seek, bytes, rate.unwrap_or(PLATTER_RATE))
            }
            (Cost::Transfer(bytes), Some(rate)) => in_turn(Duration::ZERO, bytes, rate),
            (Cost::Transfer(_) | Cost::RoundTrip, _) => begun,
        };
        self.past_any_stall(done + latency + jitter.mul_f64(queue.random.f64()))
    }

    fn past_any_stall(&self, moment: Instant) -> Instant {
        let age = moment.saturating_duration_since(self.epoch);
        moment + self.delays.stalls.map_or(Duration::ZERO, |stalls| stalls.remaining(age))
    }

    fn run(&self) {
        // By default the kernel may wake us 50 us late.
        _ = rustix::thread::set_current_timer_slack(NonZero::new(1));
        while let Some(send) = self.next_due() {
            send();
        }
    }

    fn next_due(&self) -> Option<Reply> {
        let mut queue = self.queue();
        loop {
            let next = queue.waiting.keys().next();
            let wait = next
                .map_or(Duration::MAX, |(due, _)| due.saturating_duration_since(Instant::now()));
            if wait.is_zero() || queue.stopped {
                return queue.waiting.pop_first().map(|(_, send)| send);
            }
            queue =
                self.changed.wait_timeout(queue, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// When each request is answered, given when it arrives, in seconds.
    fn answers(delays: Delays, requests: impl IntoIterator<Item = (f64, Cost)>) -> Vec<f64> {
        let timer = Timer::new(delays, Instant::now());
        let answer = |(seconds, cost)| {
            let arrived = timer.epoch + SECOND.mul_f64(seconds);
            (timer.due(&mut timer.queue(), arrived, cost) - timer.epoch).as_secs_f64()
        };
        requests.into_iter().map(answer).collect()
    }

    #[test]
    fn transfers_share_the_link_and_round_trips_overlap() {
        let (latency, flush_latency, bandwidth) = (SECOND, 5 * SECOND, Some(100));
        let delays = Delays { latency, flush_latency, bandwidth, ..Delays::default() };
        let costs =
            [Cost::Transfer(200), Cost::Transfer(100), Cost::RoundTrip, Cost::Flush, Cost::Nothing];
        assert_eq!(answers(delays, costs.map(|cost| (0.0, cost))), [3.0, 4.0, 1.0, 6.0, 0.0]);
    }

    #[test]
    fn a_spinning_disk_does_one_thing_at_a_time() {
        let (flush_latency, bandwidth, seek_time) = (5 * SECOND, Some(100), Some(SECOND));
        let delays = Delays { flush_latency, bandwidth, seek_time, ..Delays::default() };
        let read = Cost::SeekAndTransfer(2 * SECOND, 100);
        let requests = [(0.0, read), (0.0, Cost::Flush), (0.0, read), (20.0, read)];
        assert_eq!(answers(delays, requests), [3.0, 8.0, 11.0, 23.0]);
    }

    #[test]
    fn a_stall_holds_what_arrives_in_it_and_what_is_under_way() {
        let stalls = Some(Stalls { length: 2 * SECOND, period: 10 * SECOND });
        let delays = Delays { latency: SECOND, stalls, ..Delays::default() };
        let requests = [0.0, 8.5, 9.5, 10.0, 11.5, 12.0, 31.0].map(|at| (at, Cost::RoundTrip));
        assert_eq!(answers(delays, requests), [1.0, 9.5, 12.0, 13.0, 13.0, 13.0, 33.0]);
        assert_eq!(answers(delays, [(11.0, Cost::Nothing)]), [11.0]);
    }

    #[test]
    fn jitter_adds_evenly_up_to_its_size() {
        let delays = Delays { latency: SECOND, jitter: 4 * SECOND, ..Delays::default() };
        let times = answers(delays, [(0.0, Cost::RoundTrip); 1000]);
        for least in [1.0, 2.0, 3.0, 4.0] {
            let count = times.iter().filter(|it| (least..least + 1.0).contains(*it)).count();
            assert!((200..300).contains(&count), "{count} from {least}");
        }
        assert!(times.iter().all(|it| (1.0..=5.0).contains(it)));
    }
}
