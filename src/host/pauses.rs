//! Tells a paused machine or a stopped process from a call that waits.
//!
//! A thread that does nothing but sleep wakes on time however long a mount is frozen. When it
//! wakes late, nothing in this process ran, and the filesystem is not to blame for that time.
//!
//! Another thread sleeps for ever, and so runs only when the whole process is stopped or frozen.
//! That tells a stop from a machine that is paused or starved.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

use crate::results::Stall;
use crate::sys::clock::{ThreadClock, now_ns};

const TICK: Duration = Duration::from_millis(50);
/// Less lateness than this is ordinary scheduling.
const LATE_NS: u64 = 50_000_000;
const MOST_KEPT: usize = 1024;

/// Notes this process's pauses until the last clone is dropped. Times are those of [`now_ns`].
#[derive(Clone)]
pub struct Pauses(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    last_woke: u64,
    pauses: VecDeque<Range<u64>>,
    sleeper: Option<Sleeper>,
    stopped_ns: u64,
}

/// The thread that sleeps until this is dropped.
struct Sleeper {
    clock: ThreadClock,
    reading: Option<(i64, i64)>,
    _alive: mpsc::Sender<()>,
}

impl Sleeper {
    fn start() -> std::io::Result<Self> {
        let ((send_clock, clock), (_alive, ended)) = (mpsc::channel(), mpsc::channel());
        std::thread::Builder::new().name("fswhy-stops".into()).spawn(move || {
            let _ = send_clock.send(ThreadClock::of_this_thread());
            let _ = ended.recv();
        })?;
        Ok(Self { clock: clock.recv().map_err(std::io::Error::other)?, reading: None, _alive })
    }

    /// Since this was last asked.
    fn has_run(&mut self) -> bool {
        let before = std::mem::replace(&mut self.reading, self.clock.read());
        before.is_some() && before != self.reading
    }
}

impl Pauses {
    /// Starts threads, so it must follow any `unshare` of a user namespace.
    pub fn watch() -> std::io::Result<Self> {
        let sleeper = Some(Sleeper::start()?);
        let log = Arc::new(Mutex::new(Log { last_woke: now_ns(), sleeper, ..Log::default() }));
        let weak = Arc::downgrade(&log);
        std::thread::Builder::new().name("fswhy-pauses".into()).spawn(move || {
            while let Some(log) = weak.upgrade() {
                Self(log).log().wake(now_ns());
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self(log))
    }

    /// The nanoseconds of `span` in which this process did not run. It takes a lock.
    pub fn within(&self, span: &Range<u64>) -> u64 {
        let mut log = self.log();
        // After a pause, the asker may well run before the sleeper does.
        log.wake(now_ns());
        log.within(span)
    }

    /// The pauses that ended after `then`. It takes a lock.
    pub fn since(&self, then: u64) -> Vec<Range<u64>> {
        let mut log = self.log();
        log.wake(now_ns());
        let first = log.pauses.partition_point(|pause| pause.end <= then);
        log.pauses.range(first..).cloned().collect()
    }

    /// For how long this process has been stopped in all, as by Ctrl-Z. It takes a lock.
    pub fn stopped(&self) -> Duration {
        let mut log = self.log();
        log.wake(now_ns());
        Duration::from_nanos(log.stopped_ns)
    }

    /// The stall of a call that lasted for `span`, with its clock time and its paused part.
    pub fn stall(&self, span: Range<u64>) -> Stall {
        Stall {
            began: clock_time(span.start),
            seconds: span.end.saturating_sub(span.start) as f64 / 1e9,
            paused_seconds: self.within(&span) as f64 / 1e9,
            ..Stall::default()
        }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log {
    fn wake(&mut self, now: u64) {
        let due = self.last_woke + TICK.as_nanos() as u64;
        let was_stopped = self.sleeper.as_mut().is_some_and(Sleeper::has_run);
        if now > due + LATE_NS {
            self.stopped_ns += if was_stopped { now - due } else { 0 };
            if self.pauses.len() == MOST_KEPT {
                self.pauses.pop_front();
            }
            self.pauses.push_back(due..now);
        }
        self.last_woke = now;
    }

    fn within(&self, span: &Range<u64>) -> u64 {
        let overlap =
            |it: &Range<u64>| it.end.min(span.end).saturating_sub(it.start.max(span.start));
        self.pauses.iter().map(overlap).sum()
    }
}

/// A past reading of [`now_ns`] as local time, in RFC 3339.
pub fn clock_time(then_ns: u64) -> String {
    clock_time_ago(Duration::from_nanos(now_ns().saturating_sub(then_ns)))
}

pub fn clock_time_ago(ago: Duration) -> String {
    let then = Timestamp::now() - ago;
    format!("{:.3}", then.display_with_offset(TimeZone::system().to_offset(then)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn only_a_late_waking_is_a_pause() {
        let mut log = Log::default();
        [51, 120, 170, 2220, 2270].into_iter().for_each(|at| log.wake(at * MS));
        assert_eq!(log.within(&(0..200 * MS)), 0);
        assert_eq!(log.within(&(0..3000 * MS)), 2000 * MS);
        assert_eq!(log.within(&(1220 * MS..3000 * MS)), 1000 * MS);
    }
}
