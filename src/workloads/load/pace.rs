//! When each request is due. Under a rate the times are fixed beforehand, so a request that had to
//! wait for its turn is charged for the wait, and a stall shows in all that it held up.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::measure::{Meter, Worker};

/// Waking takes up to about this long, which would pass for latency, so the rest is spent awake.
const WAKING_NS: u64 = 100_000;
/// A signal is noticed within this.
const LONGEST_SLEEP_NS: u64 = 50_000_000;
/// When time is up, a backlog gets this part of the duration to clear.
const GRACE: f64 = 0.25;

pub enum Pace<'w> {
    /// Each request is due as soon as there is room for it.
    FlatOut,
    Fixed(Timetable<'w>),
}

/// The workers take the requests of one timetable in turn. Times are marks of the meter.
pub struct Timetable<'w> {
    worker: &'w Worker,
    rate: u64,
    start: u64,
    end: u64,
    /// The number of this worker's next request.
    next: u64,
    gives_up_at: Option<u64>,
}

impl<'w> Pace<'w> {
    /// The meter has just been started.
    pub fn new(rate: Option<u64>, worker: &'w Worker, meter: &Meter) -> Self {
        let Some(rate) = rate else { return Self::FlatOut };
        // The kernel otherwise delays each wake-up by up to 50 us, to save power.
        let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1));
        let (start, end, next) = (meter.mark(), meter.deadline(), worker.index.into());
        Self::Fixed(Timetable { worker, rate, start, end, next, gives_up_at: None })
    }

    /// If a request is to be sent now, when it was due.
    #[inline]
    pub fn take_due(&mut self, meter: &mut Meter) -> Option<u64> {
        let Self::Fixed(timetable) = self else { return meter.may_go_on().then(|| meter.mark()) };
        let due = timetable.next_due(meter).filter(|due| *due <= meter.mark())?;
        timetable.next += u64::from(timetable.worker.count);
        Some(due)
    }

    /// How long to wait before asking again, or `None` if there is no more to ask for.
    #[inline]
    pub fn patience(&mut self, meter: &mut Meter) -> Option<Duration> {
        let Self::Fixed(timetable) = self else { return None };
        // The gap after the last request belongs to the phase, or the rate would be too high.
        let until =
            timetable.next_due(meter).or((!timetable.is_over(meter)).then_some(timetable.end))?;
        let left = until.saturating_sub(meter.mark() + WAKING_NS);
        Some(Duration::from_nanos(left.min(LONGEST_SLEEP_NS)))
    }

    /// The requests that fell due and were given up.
    pub fn unsent(&self, meter: &Meter) -> u64 {
        let Self::Fixed(it) = self else { return 0 };
        let all = (u128::from(it.end.min(meter.mark()) - it.start) * u128::from(it.rate))
            .div_ceil(1_000_000_000);
        u64::try_from(all)
            .unwrap_or(u64::MAX)
            .saturating_sub(it.next)
            .div_ceil(it.worker.count.into())
    }
}

impl Timetable<'_> {
    /// The meter alone would wait for a first request, which a slow rate may never give this worker.
    fn is_over(&self, meter: &mut Meter) -> bool {
        !meter.may_go_on() || meter.mark() >= self.end
    }

    fn next_due(&mut self, meter: &mut Meter) -> Option<u64> {
        // From when we find that time is up, since a stall may have lasted beyond that.
        if self.is_over(meter) {
            let grace = ((self.end - self.start) as f64 * GRACE) as u64;
            let gives_up_at = *self.gives_up_at.get_or_insert(meter.mark() + grace);
            if meter.mark() >= gives_up_at || self.worker.must_stop() {
                return None;
            }
        }
        let after_ns = u128::from(self.next) * 1_000_000_000 / u128::from(self.rate);
        Some(self.start + after_ns as u64).filter(|due| *due < self.end)
    }
}
