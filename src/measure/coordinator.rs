//! Runs the barriers of one trial, and does between them what workers must not do themselves.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::protocol::{Arrival, Phase, Release, Report, Step};
use super::surroundings::Surroundings;
use super::team::Team;
use super::{
    Assignment, Failure, GoCold, Kind, Outcome, Runnable, Trial, Workload, cluster, cold, merge,
    mixed, stopped,
};
use crate::host::heartbeat;
use crate::host::stall_monitor::StallMonitor;
use crate::results::names::params;
use crate::results::{Measurement, Sample, Stall, Target};
use crate::scratch::{Needs, Room, Scratch};

const POLL: Duration = Duration::from_millis(50);
const ROOM_POLL: Duration = Duration::from_millis(250);

/// Where a trial runs.
pub struct Site<'a> {
    pub target: &'a Target,
    /// The directory that the workers are given.
    pub area: &'a Path,
    /// On the leader, unless a compatible front end works under its tool's own names.
    pub scratch: Option<&'a Scratch>,
    pub cold: &'a GoCold,
    /// For each MPI rank, the index of its machine.
    pub rank_hosts: &'a [u32],
}

/// Hears what a trial does, as it happens.
pub trait Observer {
    fn workers_started(&self, process_ids: Vec<u32>);
    fn phase_began(&self, name: &str);
    /// From 0 to 1 within the phase.
    fn progressed(&self, fraction: f64);
    fn wrote(&self, bytes: u64);
    fn measured(&self, measurement: Measurement, sample: Sample);
    fn skipped(&self, what: &str, reason: &str);
    /// A call failed, and the trial goes on without the phase.
    fn failed(&self, what: &str, failure: &Failure);
    /// In the workers' untimed work.
    fn stalled(&self, stalls: Vec<Stall>);
}

/// Runs one repeat. Finished phases reach `observer` even if a later one fails.
pub fn run(
    trial: &Trial<impl Runnable>,
    seed: u64,
    site: &Site,
    observer: &dyn Observer,
) -> Outcome<()> {
    let assign = |seat| Assignment {
        trial: trial.clone(),
        index: cluster::rank() * trial.workers + seat,
        count: trial.all_workers(),
        seed,
        area: site.area.into(),
    };
    let team = cluster::agree(Team::start((0..trial.workers).map(assign).collect()))?;
    observer.workers_started(team.process_ids());
    let (finished, out_of_room) = (AtomicBool::new(false), OnceLock::new());
    let needs = trial.workload.needs(trial.all_workers());
    std::thread::scope(|scope| {
        // On a thread of its own: on a hung mount the question hangs too.
        let guard = scope.spawn(|| guard_the_reserve(site, needs, &finished, &out_of_room));
        let coordinator = Coordinator {
            trial,
            site,
            observer,
            team,
            out_of_room: &out_of_room,
            current: None,
            evicted_by: None,
        };
        let outcome = coordinator.run();
        finished.store(true, Relaxed);
        guard.thread().unpark();
        // If the guard hangs, so does this, in a call that the stall monitor can see.
        site.room(needs);
        outcome
    })
}

fn guard_the_reserve(
    site: &Site,
    needs: Needs,
    finished: &AtomicBool,
    out_of_room: &OnceLock<Failure>,
) {
    loop {
        std::thread::park_timeout(ROOM_POLL);
        if finished.load(Relaxed) {
            return;
        }
        if let Some(resource) = site.room(needs).and_then(|room| room.exhausted()) {
            let message =
                format!("stopped to keep a reserve of {resource} on {}", site.target.path);
            return drop(out_of_room.set(Failure::new(Kind::NoSpace, message)));
        }
    }
}

impl Site<'_> {
    /// `None` also for work that takes no room.
    fn room(&self, needs: Needs) -> Option<Room> {
        match self.scratch {
            _ if (needs.bytes, needs.files) == (0, 0) => None,
            Some(scratch) => scratch.room_for(needs).ok(),
            None if cluster::is_leader() => Room::at(self.target).ok(),
            None => None,
        }
    }
}

struct Coordinator<'a, W> {
    trial: &'a Trial<W>,
    site: &'a Site<'a>,
    observer: &'a dyn Observer,
    team: Team,
    out_of_room: &'a OnceLock<Failure>,
    current: Option<Running>,
    /// How the caches were emptied for the coming phase.
    evicted_by: Option<String>,
}

struct Running {
    phase: Phase,
    began: std::time::Instant,
    stopped_before: Duration,
    surroundings: Surroundings,
}

/// What one rank brings to a barrier.
#[derive(Serialize, Deserialize)]
struct RankArrival {
    values: Vec<u64>,
    failure: Option<Failure>,
    leaving: bool,
    written: u64,
    stalls: Vec<Stall>,
}

impl<W: Workload> Coordinator<'_, W> {
    fn run(mut self) -> Outcome<()> {
        loop {
            let (arrivals, alarm) = self.wait_for_all();
            let rank = self.merge_arrivals(&arrivals, alarm);
            rank.failure.iter().for_each(cluster::raise);
            let ranks = cluster::all_gather(rank)?;
            let leaving = ranks.iter().any(|rank| rank.leaving);
            self.observer.wrote(ranks.iter().map(|rank| rank.written).sum());
            self.observer.stalled(ranks.iter().flat_map(|rank| rank.stalls.clone()).collect());
            let values = ranks.iter().flat_map(|rank| rank.values.iter().copied()).collect();
            let failure = ranks.into_iter().filter_map(|rank| rank.failure).min_by_key(|t| t.kind);
            let failure = match failure {
                Some(failure) if self.stands_despite(&failure, &arrivals) => {
                    return self.serve(arrivals).and(Err(failure));
                }
                Some(failure) => Some(self.abandon_phase(&arrivals, failure, leaving)),
                None if self.is_cut_off(&arrivals) => return Ok(()),
                None => self.serve(arrivals).err(),
            };
            match failure {
                Some(failure) if failure.is_fatal() => return Err(failure),
                _ if leaving => return Ok(()),
                failure => self.team.release(&Release { values, failure }),
            }
        }
    }

    /// Also gives any reason of our own to stop: a signal, the reserve, or another rank.
    fn wait_for_all(&mut self) -> (Vec<Arrival>, Option<Failure>) {
        let mut arrivals: Vec<Option<Arrival>> = (0..self.team.size()).map(|_| None).collect();
        let (mut waiting, mut seen) = (arrivals.len(), Vec::new());
        loop {
            let alarm = Failure::from_signal().or_else(|| self.out_of_room.get().cloned());
            let alarm = alarm.or_else(cluster::alarm);
            if waiting == 0 {
                return (arrivals.into_iter().flatten().collect(), alarm);
            }
            if alarm.is_some() {
                self.team.stop();
            }
            if let Ok((seat, arrival)) = self.team.arrivals.recv_timeout(POLL) {
                heartbeat::beat();
                if arrival.failure.is_some() {
                    self.team.stop();
                }
                // A worker that dies at the barrier arrives a second time.
                waiting -= usize::from(arrivals[seat].replace(arrival).is_none());
            } else if seen != self.team.progress() {
                heartbeat::beat();
                seen = self.team.progress();
                self.show_progress(&seen);
            }
        }
    }

    fn show_progress(&self, ops: &[u64]) {
        let Some(Running { phase, began, .. }) = &self.current else { return };
        let by_count =
            ops.iter().sum::<u64>() as f64 / (phase.planned_ops.max(1) as f64 * ops.len() as f64);
        let by_time = phase
            .prepares_for
            .or(self.trial.duration)
            .map_or(0.0, |limit| began.elapsed().div_duration_f64(limit));
        self.observer.progressed(by_count.max(by_time).min(1.0));
    }

    fn merge_arrivals(&self, arrivals: &[Arrival], alarm: Option<Failure>) -> RankArrival {
        let failures = arrivals.iter().filter_map(|arrival| arrival.failure.clone()).chain(alarm);
        let phase = self.current.as_ref().map(|running| &running.phase);
        let written = |arrival: &Arrival| match &arrival.step {
            Step::End(report) if phase.is_some_and(Phase::writes_all_its_bytes) => report.bytes,
            _ => 0,
        };
        RankArrival {
            values: arrivals.iter().map(|arrival| arrival.value).collect(),
            failure: failures.min_by_key(|failure| failure.kind).map(cluster::from_this_rank),
            leaving: arrivals.iter().any(|arrival| matches!(arrival.step, Step::Leave)),
            written: arrivals.iter().map(|arrival| arrival.written + written(arrival)).sum(),
            stalls: arrivals.iter().flat_map(|arrival| arrival.stalls.clone()).collect(),
        }
    }

    /// A steady load has no set amount of work, so what it did up to a signal is a result.
    fn stands_despite(&self, failure: &Failure, arrivals: &[Arrival]) -> bool {
        let has_ended = |it: &Arrival| matches!(it.step, Step::End(_)) && it.failure.is_none();
        failure.kind == Kind::Interrupted
            && cluster::size() == 1
            && self.current.as_ref().is_some_and(|running| !running.phase.parts.is_empty())
            && arrivals.iter().all(has_ended)
    }

    /// Records a skip, or says in a fatal failure what was being done.
    fn abandon_phase(
        &mut self,
        arrivals: &[Arrival],
        mut failure: Failure,
        leaving: bool,
    ) -> Failure {
        let named = arrivals.iter().find_map(|arrival| match &arrival.step {
            Step::Skip(name) => Some(name.clone()),
            Step::Begin(phase) => Some(phase.name.clone()),
            _ => None,
        });
        let phase = named.or(self.current.take().map(|running| running.phase.name));
        let what = self.title(phase.as_deref().unwrap_or_default());
        if self.trial.goes_on_after_errors && failure.kind == Kind::Failed && failure.call.is_some()
        {
            self.observer.failed(&what, &failure);
            failure.kind = Kind::Unsupported;
        } else if failure.is_fatal() {
            failure = failure.within(format_args!("{what} on {}", self.site.target.path));
        } else if phase.is_some() || leaving {
            self.observer.skipped(&what, &failure.to_string());
        }
        self.evicted_by = None;
        failure
    }

    /// Whether a phase would begin after the cut-off, which is then recorded.
    fn is_cut_off(&self, arrivals: &[Arrival]) -> bool {
        let cutoff =
            self.trial.cutoff.as_ref().filter(|cutoff| StallMonitor::running_ns() >= cutoff.at_ns);
        let Some((cutoff, Step::Begin(phase))) = cutoff.zip(arrivals.first().map(|it| &it.step))
        else {
            return false;
        };
        self.observer.skipped(&self.title(&format!("from {} on", phase.name)), &cutoff.reason);
        true
    }

    /// Does what the workers came for.
    fn serve(&mut self, arrivals: Vec<Arrival>) -> Outcome<()> {
        let mut steps = arrivals.into_iter().map(|arrival| arrival.step);
        match steps.next() {
            Some(Step::GoCold(eviction)) => {
                cluster::agree(self.site.cold.evict(self.site, &eviction))
                    .map(|method| self.evicted_by = Some(method))
            }
            Some(Step::Begin(phase)) => {
                self.observer.phase_began(&self.title(&phase.name));
                let surroundings = Surroundings::before(self.site);
                let (began, stopped_before) =
                    (std::time::Instant::now(), StallMonitor::time_stopped());
                self.current = Some(Running { phase: *phase, began, stopped_before, surroundings });
                // Ranks start together only if they wait for each other after this work too.
                cluster::start_together()
            }
            Some(first @ Step::End(_)) => {
                let reports = std::iter::once(first).chain(steps).filter_map(|step| match step {
                    Step::End(report) => Some(*report),
                    _ => None,
                });
                self.record(reports.collect())
            }
            _ => Ok(()),
        }
    }

    fn record(&mut self, reports: Vec<Report>) -> Outcome<()> {
        let Some(Running { mut phase, surroundings, stopped_before, .. }) = self.current.take()
        else {
            return Ok(());
        };
        let change = surroundings.after(self.site);
        let evicted_by = self.evicted_by.take();
        let ranks = cluster::gather(reports)?;
        let mut sample = merge::sample(ranks.clone(), self.site.rank_hosts);
        if phase.prepares_for.is_some() {
            let of_parts =
                ranks.iter().flatten().flat_map(|it| &it.parts).flat_map(|it| it.stalls.clone());
            let stalls = sample.stalls.into_iter().chain(of_parts);
            let during = Some(self.title(&phase.name));
            self.observer
                .stalled(stalls.map(|it| Stall { during: during.clone(), ..it }).collect());
            self.evicted_by = evicted_by;
            return Ok(());
        }
        if sample.ops == 0 {
            return Ok(());
        }
        let fetched = change.add_to(&mut sample);
        let stop = StallMonitor::time_stopped().saturating_sub(stopped_before);
        let samples = match std::mem::take(&mut phase.parts) {
            parts if parts.is_empty() => vec![(phase, sample)],
            parts => mixed::samples(parts, &ranks, self.site.rank_hosts, sample),
        };
        for (phase, sample) in samples {
            let (is_optional, what) = (self.trial.goes_on_after_errors, self.title(&phase.name));
            if let Some(mut sample) =
                stopped::settle(sample, stop, is_optional, &what, self.observer)
            {
                sample.cache =
                    cold::judge(&phase, self.site.target, evicted_by.clone(), &sample, fetched);
                self.report(phase, sample);
            }
        }
        Ok(())
    }

    fn report(&self, phase: Phase, mut sample: Sample) {
        if !cold::storage_is_counted(self.site.target) {
            sample.storage = None;
        }

        let mut params = self.trial.workload.params();
        params.extend(params! {
            WORKERS => self.trial.all_workers(),
            PROCESSES if self.trial.processes => true,
            NEIGHBOUR if self.trial.neighbour > 0 => self.trial.neighbour,
        });
        params.extend(phase.params);
        let defined = phase.defines.map(|(name, each)| (name, (sample.ops * each).into()));
        let reached = phase.reached.into_iter().chain(defined);
        sample.reached = reached.filter(|(name, value)| params.get(name) != Some(value)).collect();

        let workload = self.trial.workload.name();
        debug_assert_eq!(workload, phase.workload, "a workload runs only its own phases");
        let mut measurement =
            Measurement::new(workload, &phase.name, params, self.site.target.clone());
        measurement.includes_flush = phase.includes_flush;
        self.observer.measured(measurement, sample);
    }

    fn title(&self, phase: &str) -> String {
        format!("{} {phase}", self.trial.workload.name()).trim_end().into()
    }
}
