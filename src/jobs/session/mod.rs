//! What every measuring job shares: targets, scratch space, one document, and a watchdog.

mod early;
mod place;
mod run_state;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

pub use place::Place;
pub use run_state::{Progress, ProgressSink};

use crate::host::machine;
use crate::host::stall_monitor::StallMonitor;
use crate::host::watchdog::{Unfinished, Watchdog};
use crate::measure::{
    self, Cgroup, During, Failure, GoCold, Kind, Outcome, Runnable, Site, Trial, Workload, cluster,
};
use crate::results::{ByteString, Document, Status, UsageError, refuse, units};
use crate::sys::signals;
use early::EarlySave;
use run_state::RunState;

/// How any measuring job runs, whatever it measures.
#[derive(Clone)]
pub struct Settings {
    /// Random if absent.
    pub seed: Option<u64>,
    pub cold: GoCold,
    /// Whether a check-up is to write nothing even where it may.
    pub is_read_only: bool,
    /// The watchdog gives up after this long without a sign of life.
    pub stuck_after: Duration,
    pub progress: Option<ProgressSink>,
    /// Gets the document so far when a run ends early, as a SIGKILL may cut its cleanup short.
    pub save_early: Option<EarlySink>,
}

pub type EarlySink = Arc<dyn Fn(Document) + Send + Sync>;

impl Settings {
    /// Applies `finish` to a document before it is saved early, so that it matches the final one.
    pub fn finishing_with(
        mut self,
        finish: impl Fn(&mut Document) + Send + Sync + 'static,
    ) -> Self {
        self.save_early = self.save_early.map(|save| -> EarlySink {
            Arc::new(move |mut document| {
                finish(&mut document);
                save(document);
            })
        });
        self
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: None,
            cold: GoCold::default(),
            is_read_only: false,
            stuck_after: Duration::from_secs(60),
            progress: None,
            save_early: None,
        }
    }
}

/// What a job measures with. Under MPI every rank has one, and makes the same calls.
pub struct Session {
    run_state: Arc<RunState>,
    cold: GoCold,
    seed: u64,
    trials_run: u64,
    rank_hosts: Vec<u32>,
    places: Vec<Arc<Place>>,
    own_cgroup: Option<Cgroup>,
}

/// Runs `job` under the watchdog, and cleans up after it.
///
/// A failure before any work is an error. After that the document is returned, and says so.
pub fn run_session(
    command: &str,
    settings: Settings,
    job: impl FnOnce(&mut Session) -> Outcome<()> + Send + 'static,
) -> Result<Document> {
    if settings.cold.drop_caches && !machine::is_root() {
        refuse!(
            "--drop-caches needs root; without it, fswhy goes cold by scoped means where it can"
        );
    }
    let run_state =
        Arc::new(RunState::new(machine::begin_document(command), settings.progress.clone()));
    let (for_job, stuck_after) = (run_state.clone(), settings.stuck_after);
    cluster::be_patient_for(stuck_after);
    let monitor = StallMonitor::of_the_job()?;
    let on_the_job = monitor.clone();
    let mut early = EarlySave::new(&run_state, &monitor, settings.save_early.clone());
    let whole_job = move || {
        let asked = for_job.clone();
        let _watch = on_the_job.watch(move || Some(asked.activity()));
        let mut session = Session::begin(for_job, settings)?;
        let outcome = job(&mut session).inspect_err(|failure| session.run_state.is_ending(failure));
        session.places.iter().for_each(|place| place.leave(&session.run_state));
        outcome
    };
    let on_tick = || {
        early.if_due();
        run_state.show_progress();
    };
    let outcome = Watchdog { limit: Some(stuck_after), limit_after_a_signal: signals::LONG_GRACE }
        .run(whole_job, on_tick, || run_state.worker_processes())
        .unwrap_or_else(|cause| Err(failure_of(cause, &run_state.activity())));
    let outcome = outcome.map_err(cluster::withdraw);
    let has_begun = run_state.has_begun();
    let mut document = run_state.close();
    measure::settle_stalls(&mut document, &monitor);
    match outcome {
        Ok(()) => {}
        Err(failure) if !has_begun && failure.kind == Kind::Usage => {
            return Err(UsageError(failure.to_string()).into());
        }
        Err(failure) if !has_begun && failure.kind != Kind::Stuck => return Err(failure.into()),
        Err(failure) => end_with(&mut document, failure),
    }
    Ok(document)
}

fn failure_of(cause: Unfinished, activity: &str) -> Failure {
    let advice = "the mount seems hung. If it is only very slow, raise --stuck-after";
    match cause {
        Unfinished::Hung { .. } => {
            Failure::new(Kind::Stuck, format!("{cause} ({activity}); {advice}"))
        }
        _ => Failure::new(Kind::Failed, cause.to_string()),
    }
}

fn end_with(document: &mut Document, failure: Failure) {
    let has_failed = matches!(failure.kind, Kind::Failed | Kind::Usage);
    document
        .end_early(if has_failed { Status::Failed } else { Status::Partial }, failure.to_string());
}

impl Session {
    fn begin(run_state: Arc<RunState>, settings: Settings) -> Outcome<Self> {
        let seed = cluster::from_leader(|| Ok(settings.seed.unwrap_or_else(|| fastrand::u64(..))))?;
        let ours = run_state.document(|document| document.hosts.remove(0));
        // Host names need not differ, but a boot id names one kernel, and so one clock.
        let boot = machine::boot_id();
        let (mut boots, mut hosts, mut rank_hosts) = (Vec::new(), Vec::new(), Vec::new());
        for (boot, host) in cluster::all_gather(((boot, ours.name.clone()), ours))? {
            let index = boots.iter().position(|known| *known == boot).unwrap_or(boots.len());
            if index == boots.len() {
                boots.push(boot);
                hosts.push(host);
            }
            rank_hosts.push(index as u32);
        }
        run_state.document(|document| {
            document.run.ranks = Some(cluster::size()).filter(|ranks| *ranks > 1);
            (document.hosts, document.run.seed) = (hosts, Some(seed.to_string()))
        });
        Ok(Self {
            run_state,
            cold: settings.cold,
            seed,
            trials_run: 0,
            rank_hosts,
            places: Vec::new(),
            own_cgroup: None,
        })
    }

    /// Describes `directory` and makes a scratch directory in it, which goes when the job ends.
    pub fn enter(&mut self, directory: &Path) -> Outcome<Arc<Place>> {
        let place = self.look_at(directory)?;
        self.settle_in(&place).map(|()| place)
    }

    /// The rest of [`enter`](Self::enter), after [`look_at`](Self::look_at).
    pub fn settle_in(&mut self, place: &Place) -> Outcome<()> {
        self.own_cgroup = self.own_cgroup.take().or_else(|| self.cold.prepare(&place.target));
        place.make_scratch(&self.run_state)
    }

    /// Like [`enter`](Self::enter), for a job that will not ask for cold metadata.
    pub fn enter_warm(&mut self, directory: &Path) -> Outcome<Arc<Place>> {
        let place = self.look_at(directory)?;
        place.make_scratch(&self.run_state).map(|()| place)
    }

    /// Describes `directory` and writes nothing to it.
    pub fn look_at(&mut self, directory: &Path) -> Outcome<Arc<Place>> {
        self.run_state.doing(format!("opening {}", ByteString::from(directory)));
        let mut place = Place::describe(directory)?;
        // A directory may be compared with itself, and the path tells the two sides apart.
        while self.places.iter().any(|known| known.target.path == place.target.path) {
            place.target.path = place.target.path.as_path().join(".").into();
        }
        let place = Arc::new(place);
        self.run_state.document(|document| document.targets.push(place.target.clone()));
        self.places.push(place.clone());
        Ok(place)
    }

    /// Tells the progress bar about work to come, and about a time by which it will end.
    pub fn expect<'t, W: Workload + 't>(
        &self,
        trials: impl IntoIterator<Item = &'t Trial<W>>,
        times: u64,
        budget: Option<Duration>,
    ) {
        self.run_state.expect(trials.into_iter().map(weight).sum::<f64>() * times as f64, budget);
    }

    /// Refuses now a trial that could not run later, and says if its files are cut to fit.
    pub fn vet(&self, place: &Place, trial: &Trial<impl Runnable>) -> Outcome<()> {
        if let Some(fit) = cluster::from_leader(|| place.admit(trial))? {
            let message = format!(
                "There is room for only {} files, so no size goes beyond that.",
                units::count(fit)
            );
            self.document(|document| document.warn("cut-to-fit", message));
        }
        let area = place.make_area()?;
        cluster::agree(trial.workload.clone().prepare(area.as_path(), trial.all_workers()))?;
        cluster::from_leader(|| place.remove_area(area.as_path())?.during("clean up"))
    }

    /// Runs one repeat in a fresh directory in the scratch space, and removes that.
    pub fn run(&mut self, place: &Place, trial: &Trial<impl Runnable>) -> Outcome<()> {
        let (area, trial) = self.make_area(place, trial)?;
        let outcome = self.run_in(place, area.as_path(), trial);
        self.run_state.doing("cleaning up".into());
        let removed = cluster::from_leader(|| {
            let litter =
                |error| Failure::new(Kind::Litter, format!("cannot remove {area}: {error}"));
            place.remove_area(area.as_path())?.map_err(litter)
        });
        outcome.and(removed)
    }

    /// Like [`run`](Self::run), but the directory stays until [`clear`](Self::clear) or the end.
    pub fn run_and_keep(&mut self, place: &Place, trial: &Trial<impl Runnable>) -> Outcome<()> {
        let (area, trial) = self.make_area(place, trial)?;
        self.run_in(place, area.as_path(), trial)
    }

    /// Empties the scratch space.
    pub fn clear(&self, place: &Place) -> Outcome<()> {
        self.run_state.doing("cleaning up".into());
        let path = ByteString::from(place.scratch()?.path());
        let litter = |error| Failure::new(Kind::Litter, format!("cannot empty {path}: {error}"));
        place.clear()?.map_err(litter)
    }

    /// Also gives the trial as it fits there.
    fn make_area<W: Runnable>(
        &self,
        place: &Place,
        trial: &Trial<W>,
    ) -> Outcome<(ByteString, Trial<W>)> {
        self.run_state.doing(format!("{}: setting up", trial.workload.name()));
        let (area, most_files) = cluster::from_leader(|| {
            let most_files = place.make_room_for(trial, self.run_state.has_begun())?;
            Ok((ByteString::from(place.scratch()?.make_area().during("mkdir")?), most_files))
        })?;
        Ok((area, Trial { most_files, ..trial.clone() }))
    }

    /// Runs one repeat in `area`. What the workload leaves there stays.
    pub fn run_in(
        &mut self,
        place: &Place,
        area: &Path,
        mut trial: Trial<impl Runnable>,
    ) -> Outcome<()> {
        let workers = trial.all_workers();
        let warnings = cluster::agree(trial.workload.prepare(area, workers))?;
        self.document(|document| {
            warnings.into_iter().for_each(|it| document.warn(&it.id, it.message))
        });
        self.trials_run += 1;
        let seed = measure::mix(self.seed.wrapping_add(measure::mix(self.trials_run)));
        let (target, scratch) = (&place.target, place.scratch().ok());
        let site = Site { target, area, scratch, cold: &self.cold, rank_hosts: &self.rank_hosts };
        let observer = self.run_state.observer(place, weight(&trial), trial.workload.phase_count());
        measure::run(&trial, seed, &site, &observer).inspect_err(|it| self.run_state.is_ending(it))
    }

    pub fn document<T>(&self, action: impl FnOnce(&mut Document) -> T) -> T {
        self.run_state.document(action)
    }

    /// Names what the job has yet to remove outside its scratch space, for an early save.
    pub fn has_yet_to_remove(&self, paths: Vec<ByteString>) {
        self.run_state.has_yet_to_remove(paths);
    }

    /// Names untimed work, for the progress bar and the watchdog.
    pub fn is_doing(&self, activity: String) {
        self.run_state.doing(activity);
    }

    /// For work done without the engine: says what it is, and how far the job has come.
    pub fn doing(&self, activity: String, fraction: f64) {
        self.run_state.doing(activity);
        self.run_state.reached(fraction);
    }

    /// The first failed call after which a trial went on.
    pub fn first_error(&self) -> Option<Failure> {
        self.run_state.first_error()
    }

    /// Since the job began.
    pub fn elapsed(&self) -> Duration {
        self.run_state.elapsed()
    }

    /// The distance in ranks to one on another machine, which has caches of its own. It is one
    /// on a single machine, and zero without MPI.
    pub fn ranks_to_next_machine(&self) -> u32 {
        best_distance(&self.rank_hosts) as u32
    }
}

/// The shortest of the distances that pair the fewest ranks with one on their own machine.
fn best_distance(hosts: &[u32]) -> usize {
    let longest_block = hosts.chunk_by(PartialEq::eq).map(<[u32]>::len).max().unwrap_or(0);
    let on_own_machine = |distance: &usize| {
        hosts.iter().zip(hosts.iter().cycle().skip(*distance)).filter(|(a, b)| a == b).count()
    };
    // The first and last blocks may be on one machine, and so make one of twice the length.
    let distances = (1..hosts.len()).take(2 * longest_block);
    distances.min_by_key(on_own_machine).unwrap_or(0)
}

/// A guess at a trial's share of the time.
fn weight(trial: &Trial<impl Workload>) -> f64 {
    let needs = trial.workload.needs(trial.all_workers());
    let size = 1.0 + needs.files as f64 / 1000.0 + needs.bytes as f64 / f64::from(4 << 20);
    let most = trial.duration.map_or(f64::MAX, |limit| 1.0 + 100.0 * limit.as_secs_f64());
    f64::from(trial.workload.phase_count()) * size.min(most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_neighbour_is_on_another_machine_however_ranks_are_placed() {
        for (hosts, distance) in [
            (&[0][..], 0),
            (&[0, 0, 0], 1),
            (&[0, 0, 1, 1, 2, 2], 2),
            (&[0, 1, 0, 1], 1),
            (&[0, 1, 1, 1, 2, 2, 2], 3),
            (&[0, 1, 1, 2, 2, 0], 2),
        ] {
            assert_eq!(best_distance(hosts), distance, "{hosts:?}");
        }
    }
}
