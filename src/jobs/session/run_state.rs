//! The document and the state of a running job, where the watchdog can reach them.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Place;
use crate::host::heartbeat;
use crate::host::stall_monitor::StallMonitor;
use crate::measure::{Failure, Observer};
use crate::results::{ByteString, Document, Measurement, Sample, Stall};

/// How far a job has come.
pub struct Progress {
    pub activity: String,
    /// From 0 to 1.
    pub fraction: f64,
    pub time_left: Option<Duration>,
}

pub type ProgressSink = Arc<dyn Fn(Progress) + Send + Sync>;

pub struct RunState {
    began: Instant,
    stopped_before: Duration,
    sink: Option<ProgressSink>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    document: Document,
    activity: String,
    has_begun: bool,
    worker_processes: Vec<u32>,
    expected_weight: f64,
    done_weight: f64,
    budget: Option<Duration>,
    ending: Option<Failure>,
    first_error: Option<Failure>,
    to_remove: Vec<ByteString>,
}

impl RunState {
    pub fn new(document: Document, sink: Option<ProgressSink>) -> Self {
        Self {
            began: Instant::now(),
            stopped_before: StallMonitor::time_stopped(),
            sink,
            state: Mutex::new(State { document, ..State::default() }),
        }
    }

    pub fn document<T>(&self, action: impl FnOnce(&mut Document) -> T) -> T {
        action(&mut self.state().document)
    }

    pub fn doing(&self, activity: String) {
        heartbeat::beat();
        self.state().activity = activity;
    }

    pub fn reached(&self, fraction: f64) {
        let mut state = self.state();
        (state.has_begun, state.expected_weight, state.done_weight) = (true, 1.0, fraction);
    }

    pub fn activity(&self) -> String {
        self.state().activity.clone()
    }

    /// Whether any worker has been started.
    pub fn has_begun(&self) -> bool {
        self.state().has_begun
    }

    pub fn worker_processes(&self) -> Vec<u32> {
        self.state().worker_processes.clone()
    }

    /// Without the time for which the run was stopped.
    pub fn elapsed(&self) -> Duration {
        self.began
            .elapsed()
            .saturating_sub(StallMonitor::time_stopped().saturating_sub(self.stopped_before))
    }

    pub fn expect(&self, weight: f64, budget: Option<Duration>) {
        let mut state = self.state();
        state.expected_weight += weight;
        state.budget = budget.or(state.budget);
    }

    pub fn show_progress(&self) {
        let (Some(sink), state, elapsed) = (&self.sink, self.state(), self.elapsed()) else {
            return;
        };
        let by_time = state.budget.map_or(0.0, |budget| elapsed.div_duration_f64(budget));
        let fraction = (state.done_weight / state.expected_weight.max(1.0)).max(by_time).min(1.0);
        let time_left = (fraction > 0.005).then(|| elapsed.mul_f64(1.0 / fraction - 1.0));
        sink(Progress { activity: state.activity.clone(), fraction, time_left });
    }

    pub fn observer<'a>(
        &'a self,
        place: &'a Place,
        weight: f64,
        phases: u32,
    ) -> impl Observer + 'a {
        let weight_before = self.state().done_weight;
        Entry {
            run_state: self,
            place,
            weight_before,
            weight,
            phases: phases.into(),
            begun: Cell::new(0.0),
        }
    }

    /// Records why the job is about to clean up.
    pub fn is_ending(&self, failure: &Failure) {
        self.state().ending.get_or_insert_with(|| failure.clone());
    }

    pub fn first_error(&self) -> Option<Failure> {
        self.state().first_error.clone()
    }

    pub fn ending(&self) -> Option<Failure> {
        self.state().ending.clone()
    }

    pub fn has_yet_to_remove(&self, paths: Vec<ByteString>) {
        self.state().to_remove = paths;
    }

    /// The document as it would be if the process were killed now.
    pub fn snapshot(&self) -> Document {
        let state = self.state();
        let mut document = state.document.clone();
        document.run.left_behind.extend(state.to_remove.iter().cloned());
        drop(state);
        self.completed(document)
    }

    pub fn close(&self) -> Document {
        let document = std::mem::take(&mut self.state().document);
        self.completed(document)
    }

    /// Adds what can be derived from the whole.
    fn completed(&self, mut document: Document) -> Document {
        document.run.seconds = Some(self.elapsed().as_secs_f64());
        document.derive_speedups();
        document.derive_knees();
        document
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Records one trial in the run's state.
struct Entry<'a> {
    run_state: &'a RunState,
    place: &'a Place,
    weight_before: f64,
    weight: f64,
    phases: f64,
    begun: Cell<f64>,
}

impl Observer for Entry<'_> {
    fn workers_started(&self, process_ids: Vec<u32>) {
        let mut state = self.run_state.state();
        (state.has_begun, state.worker_processes) = (true, process_ids);
        state.document.run.written_bytes.get_or_insert(0);
    }

    fn phase_began(&self, name: &str) {
        self.begun.set(self.begun.get() + 1.0);
        self.run_state.doing(name.into());
        self.progressed(0.0);
    }

    fn progressed(&self, fraction: f64) {
        let done = ((self.begun.get() - 1.0 + fraction) / self.phases).clamp(0.0, 1.0);
        self.run_state.state().done_weight = self.weight_before + self.weight * done;
    }

    fn wrote(&self, bytes: u64) {
        self.place.count_written(bytes);
        self.run_state.document(|document| *document.run.written_bytes.get_or_insert(0) += bytes);
    }

    fn measured(&self, fresh: Measurement, mut sample: Sample) {
        sample.began_at = Some((self.run_state.elapsed().as_secs_f64() - sample.seconds).max(0.0));
        self.run_state.document(|Document { measurements, .. }| {
            let same = |known: &Measurement| {
                known.id == fresh.id && known.target.path == fresh.target.path
            };
            let index = measurements.iter().position(same).unwrap_or(measurements.len());
            if index == measurements.len() {
                measurements.push(fresh);
            }
            measurements[index].add(sample);
        });
    }

    fn stalled(&self, stalls: Vec<Stall>) {
        for stall in stalls {
            let stall = Stall { path: Some(self.place.target.path.clone()), ..stall };
            self.run_state.document(|document| stall.keep_in(&mut document.stalls));
        }
    }

    fn failed(&self, what: &str, failure: &Failure) {
        let place = format!("{what} on {}", self.place.target.path);
        self.run_state.state().first_error.get_or_insert_with(|| failure.clone().within(place));
        self.skipped(what, &failure.to_string());
        let message = format!(
            "Some phases failed on {}, and are listed as not tested. If the filesystem should be \
             able to do them, look in `dmesg` and in the server's log.",
            self.place.target.path
        );
        self.run_state.document(|document| document.warn("phase-failed", message));
    }

    fn skipped(&self, what: &str, reason: &str) {
        self.run_state
            .document(|document| document.skip(what, reason, Some(&self.place.target.path)));
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.run_state.state().done_weight = self.weight_before + self.weight;
    }
}
