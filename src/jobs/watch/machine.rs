//! What all directories of a run share: the clock, and the machine's own troubles.

use std::time::Duration;

use super::record::StallLog;
use super::witness::{Recent, Waiting};
use crate::diagnose::cause_of_stall;
use crate::host::io_census::IoCensus;
use crate::host::pauses::{Pauses, clock_time_ago};
use crate::results::{Moment, Stall};
use crate::sys::clock::{now_ns, suspended_ns};

pub struct Machine {
    pub pauses: Pauses,
    pub census: IoCensus,
    pub waiting: Recent<Waiting>,
    pub log: StallLog,
    began: u64,
    suspended_before: u64,
    /// Since the run began.
    suspended: u64,
    stopped: Duration,
    /// The end of the latest pause that was looked at.
    seen_until: u64,
}

impl Machine {
    pub fn start() -> std::io::Result<Self> {
        Ok(Self {
            pauses: Pauses::watch()?,
            census: IoCensus::start()?,
            waiting: Recent::of(Waiting::read()),
            log: StallLog::default(),
            began: now_ns(),
            suspended_before: suspended_ns(),
            suspended: 0,
            stopped: Duration::ZERO,
            seen_until: 0,
        })
    }

    /// A recent reading of [`now_ns`], in seconds of the run.
    pub fn seconds_at(&self, then: u64) -> f64 {
        (then.saturating_sub(self.began) + self.suspended) as f64 / 1e9
    }

    /// Records and gives the pauses of `threshold` or more that have ended since the last call.
    pub fn new_pauses(&mut self, threshold: Duration) -> Vec<Stall> {
        let mut found = Vec::new();
        let slept = suspended_ns().saturating_sub(self.suspended_before + self.suspended);
        if Duration::from_nanos(slept) >= threshold {
            let (began, seconds) =
                (clock_time_ago(Duration::from_nanos(slept)), slept as f64 / 1e9);
            let stall = Stall { began, seconds, paused_seconds: seconds, ..Stall::default() };
            found.push(self.record(stall, Moment::default(), now_ns()));
            self.suspended += slept;
        }
        // Read once: under a tight quota, reading for each pause would cause the next.
        let mut waited = None;
        for span in self.pauses.since(self.seen_until) {
            self.seen_until = span.end;
            let before = std::mem::replace(&mut self.stopped, self.pauses.stopped());
            let length = Duration::from_nanos(span.end - span.start);
            if length >= threshold {
                let was_stopped = self.stopped - before >= length / 2;
                let read = || Waiting::moment_since(self.waiting.before(span.start));
                let moment = waited.get_or_insert_with(read).clone();
                let stall = self.pauses.stall(span.clone());
                found.push(self.record(stall, Moment { was_stopped, ..moment }, span.start));
            }
        }
        found
    }

    fn record(&mut self, mut stall: Stall, moment: Moment, began: u64) -> Stall {
        stall.moment = Some(moment.into());
        stall.cause = Some(cause_of_stall(&stall, None));
        self.log.add(stall.clone(), self.seconds_at(began), 0.1);
        stall
    }
}
