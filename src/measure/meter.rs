//! What a workload hands its timed work to. Nothing else in a workload reads the clock.

use std::ops::Range;
use std::time::Duration;

use super::mixed::Part;
use super::protocol::{Phase, Report, Step};
use super::stalls::USUAL_SECONDS_PER_ENTRY;
use super::tally::Tally;
use super::{Done, Outcome, Worker};
use crate::host::counters::{Counters, Scope};
use crate::host::stall_monitor::StallMonitor;
use crate::results::{Histogram, Listing};
use crate::sys::clock::now_ns;

/// Times one worker's part of one phase.
///
/// Until the first timed call the worker may set up. That call waits for all the others, and
/// the phase then lasts until the end of the last timed call.
pub struct Meter<'w> {
    worker: &'w Worker,
    tally: Tally<'w>,
    parts: Vec<Part>,
    /// Until the start.
    phase: Option<Phase>,
    scope: Scope,
    opening: Counters,
    /// Set if the workload goes on after its timed work.
    charged: Option<Counters>,
    /// The end of the last timed loop, and the processor's counters then.
    at_loop_end: Option<(u64, Counters)>,
    extras: Report,
    /// The result of a barrier that carried failure, which ends the phase for everyone.
    broken: Option<Outcome<Done>>,
}

impl<'w> Meter<'w> {
    pub(super) fn new(worker: &'w Worker, phase: Phase) -> Self {
        Self {
            worker,
            tally: Tally::new(now_ns, worker.clock_cost_ns, worker.pulse()),
            scope: if phase.counts_helpers { Scope::Process } else { Scope::Thread },
            parts: phase.parts.iter().map(|_| Part::new()).collect(),
            phase: Some(phase),
            opening: Counters::default(),
            charged: None,
            at_loop_end: None,
            extras: Report::default(),
            broken: None,
        }
    }

    /// Waits for all workers and starts the clock, unless that has been done.
    pub fn start(&mut self) -> Outcome<()> {
        let Some(phase) = self.phase.take() else { return Ok(()) };
        let limit = phase.prepares_for.or(self.worker.duration());
        self.meet(Step::Begin(Box::new(phase)), 0)?;
        self.worker.is_timing.set(true);
        self.opening = Counters::opening(self.scope);
        let stopped_ns = StallMonitor::time_stopped().as_nanos() as u64;
        (self.tally.least_ops, self.tally.cutoff) =
            (self.worker.least_ops(), self.worker.cutoff_ns.saturating_add(stopped_ns));
        self.tally.start(limit.map(|limit| limit.as_nanos() as u64));
        Ok(())
    }

    /// Runs `operation`, which gives the bytes it moved, for each index or until time is up.
    #[inline]
    pub fn repeat(
        &mut self,
        indexes: Range<u64>,
        operation: impl FnMut(u64) -> Outcome<u64>,
    ) -> Outcome<()> {
        self.start()?;
        self.tally.repeat(indexes, operation).map(|()| self.close_loop())
    }

    /// Like [`repeat`](Self::repeat) from zero, for a phase that the run's stonewall applies to.
    #[inline]
    pub fn make(&mut self, count: u64, operation: impl FnMut(u64) -> Outcome<u64>) -> Outcome<()> {
        match self.worker.stonewall {
            Some(wall) => self.repeat_to_stonewall(count, wall, operation).map(drop),
            None => self.repeat(0..count, operation),
        }
    }

    pub fn has_stonewall(&self) -> bool {
        self.worker.stonewall.is_some()
    }

    /// For operations far cheaper than the clock: `batch` does a range of up to `size` of them.
    pub fn repeat_batches(
        &mut self,
        indexes: Range<u64>,
        size: u64,
        mut batch: impl FnMut(Range<u64>) -> Outcome<u64>,
    ) -> Outcome<()> {
        self.start()?;
        self.tally.batch = size;
        for first in indexes.clone().step_by(size as usize) {
            if !self.tally.may_go_on() {
                break;
            }
            let end = indexes.end.min(first + size);
            let bytes = batch(first..end)?;
            self.tally.count(self.tally.latest, end - first, bytes);
        }
        self.close_loop();
        Ok(())
    }

    /// Work that takes time but is no operation, such as closing the file.
    pub fn step<T>(&mut self, step: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.start()?;
        let outcome = step()?;
        self.tally.step();
        Ok(outcome)
    }

    /// A [`step`](Self::step) whose time is also reported as the flush.
    pub fn flush(&mut self, flush: impl FnOnce() -> Outcome<()>) -> Outcome<()> {
        self.start()?;
        let began = self.tally.latest;
        self.step(flush)?;
        *self.extras.flush_ns.get_or_insert(0) += self.tally.latest - began;
        Ok(())
    }

    /// For operations that overlap, or that another loop drives: the time to give to
    /// [`finished`](Self::finished) for one that begins now. Call [`start`](Self::start) first.
    #[inline]
    pub fn mark(&self) -> u64 {
        self.tally.latest
    }

    /// Counts `ops` that one call, begun at `mark`, has just done, and gives its nanoseconds.
    #[inline]
    pub fn finished(&mut self, mark: u64, ops: u64, bytes: u64) -> u64 {
        self.tally.count(mark, ops, bytes)
    }

    /// Counts one operation of a mixed phase. Its latency runs from when it was `due`.
    #[inline]
    pub fn finished_part(&mut self, part: usize, due: u64, mark: u64, bytes: u64) {
        self.tally.advance(part, mark, 1, bytes);
        let Tally { started, latest, .. } = self.tally;
        self.parts[part].count(latest - started, latest - due, latest - mark, bytes);
    }

    /// A fresh [`mark`](Self::mark), after a wait that was no operation.
    pub fn mark_anew(&mut self) -> u64 {
        self.tally.latest = now_ns();
        self.tally.latest
    }

    /// The mark at which the phase's time is up.
    pub fn deadline(&self) -> u64 {
        self.tally.deadline
    }

    /// Whether another operation may begin. Ask only if there is one to do.
    #[inline]
    pub fn may_go_on(&mut self) -> bool {
        self.tally.may_go_on()
    }

    /// Stonewalling: after `wall`, or the last index, every worker goes on, still timed, until
    /// it has done as many operations as the fastest. Gives the counts at the wall.
    pub fn repeat_to_stonewall(
        &mut self,
        count: u64,
        wall: Duration,
        mut operation: impl FnMut(u64) -> Outcome<u64>,
    ) -> Outcome<Vec<u64>> {
        self.start()?;
        let limit = self.tally.deadline;
        self.tally.deadline = limit.min(self.tally.started + wall.as_nanos() as u64);
        self.tally.repeat(0..count, &mut operation)?;
        let at_the_wall = self.meet(Step::Meet, self.tally.ops)?;
        let most = at_the_wall.iter().copied().fold(0, u64::max).min(count);
        (self.tally.deadline, self.tally.cut_short) = (limit, false);
        if self.tally.ops < most {
            // The wait at the barrier counts in the phase, but in no operation's latency.
            self.step(|| Ok(()))?;
            self.tally.repeat(self.tally.ops..most, operation)?;
        }
        self.tally.cut_short |= most < count;
        self.close_loop();
        Ok(at_the_wall)
    }

    fn close_loop(&mut self) {
        self.at_loop_end = Some((self.tally.latest, self.opening.processor_elapsed(self.scope)));
    }

    /// Closes the counters, so that untimed work which follows is not charged to the phase.
    pub fn stop(&mut self) {
        self.charged = Some(self.opening.elapsed(self.scope));
    }

    pub fn ops(&self) -> u64 {
        self.tally.ops
    }

    /// The operations that are still to be done, however long they take.
    pub fn ops_owed(&self) -> u64 {
        self.tally.least_ops.saturating_sub(self.tally.ops)
    }

    /// To the end of the last timed call.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.tally.latest - self.tally.started)
    }

    /// Adds to a figure in the sample's `details`. Workers' figures are summed.
    pub fn detail(&mut self, name: &str, value: f64) {
        *self.extras.details.entry(name.into()).or_default() += value;
    }

    pub fn attach(&mut self, listing: Listing) {
        self.extras.listing = Some(listing);
    }

    fn meet(&mut self, step: Step, value: u64) -> Outcome<Vec<u64>> {
        let release = self.worker.meet(step, value, None);
        let Some(failure) = release.failure.clone() else { return Ok(release.values) };
        self.broken = Some(Done::after(release));
        Err(failure)
    }

    pub(super) fn finish(mut self, outcome: Outcome<()>) -> Outcome<Done> {
        let outcome = outcome.and_then(|()| self.start());
        self.worker.is_timing.set(false);
        if let Some(ended) = self.broken {
            return ended;
        }
        if let Some(phase) = self.phase {
            return Done::after(self.worker.meet(Step::Begin(Box::new(phase)), 0, outcome.err()));
        }
        let Tally {
            started,
            latest,
            ops,
            bytes,
            cut_short,
            batch,
            latencies,
            timeline,
            mut long_calls,
            ..
        } = self.tally;
        let mut counters = self.charged.unwrap_or_else(|| self.opening.elapsed(self.scope));
        // What the workload closes or frees after its last loop is in neither the time nor the CPU.
        if let Some((_, at_end)) = self.at_loop_end.filter(|(end, _)| *end == latest) {
            counters = Counters { storage: counters.storage, ..at_end };
        }
        let histogram = latencies.histogram();
        let entries = if self.extras.listing.is_some() { ops } else { 0 };
        let mut stalls_in = |part: usize, calls: &Histogram, bytes: u64| {
            let median = calls.quantile(0.5).filter(|_| calls.count() >= 2);
            let usual =
                median.map(|ns| (ns as f64 / 1e9).max(entries as f64 * USUAL_SECONDS_PER_ENTRY));
            // A phase that fails leaves no sample, so its stalls go with the untimed ones.
            match outcome {
                Ok(()) => self.worker.stalls_among(long_calls.of_part(part), usual, bytes),
                Err(_) => Vec::new(),
            }
        };
        let mut report = Report {
            counters,
            started_ns: started,
            ended_ns: latest,
            ops,
            bytes,
            cut_short,
            batch,
            histogram,
            timeline,
            ..self.extras
        };
        if self.parts.is_empty() {
            report.stalls = stalls_in(0, &report.histogram, bytes);
        }
        for (index, part) in self.parts.into_iter().enumerate() {
            let stalls = stalls_in(index, &part.calls(), part.bytes);
            report.parts.push(Report { stalls, ..part.report(&report) });
        }
        Done::after(self.worker.meet(Step::End(Box::new(report)), ops, outcome.err()))
    }
}
