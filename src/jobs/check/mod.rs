//! The check-up: small versions of the experiments, within a time budget.

mod calibration;
mod leftovers;
mod own_directory;
mod programs;
pub(crate) mod read_only;
mod schedule;
mod step;
mod steps;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Error;
use super::session::{Place, Session, Settings, run_session};
use crate::diagnose::diagnose;
use crate::measure::{Named, Outcome, cluster};
use crate::results::names::locks;
use crate::results::{Document, Filesystem, refuse};
use calibration::Costs;
pub(crate) use programs::Program;
use schedule::{Plan, Schedule, TOO_SHORT};
use steps::Conditions;
pub(crate) use steps::limits;

/// The round trips that it takes to make and remove a scratch directory, calibrate, and run the
/// first step. A budget with fewer is spent on lookups alone.
const TRIPS_FOR_SCRATCH: f64 = 140.0;

/// What [`check`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckPlan {
    /// A directory on the filesystem to examine.
    pub directory: PathBuf,
    /// The most time to take, cleaning up included. 30 s unless changed.
    pub budget: Duration,
    /// How often to run each experiment, if the budget allows. 3 unless changed.
    pub repeat: u64,
    /// The seed of names and data. Random unless set.
    pub seed: Option<u64>,
    /// Whether to write nothing even where we may. False unless changed.
    pub read_only: bool,
}

impl CheckPlan {
    /// The usual check-up of `directory`.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        let budget = Duration::from_secs(30);
        Self { directory: directory.into(), budget, repeat: 3, seed: None, read_only: false }
    }
}

/// Measures a filesystem and says what is slow, as `fswhy DIR` does.
///
/// It works in a scratch directory, which it removes. Where it may not write, it reads the files
/// that are there instead, and gives the warning `read-only`.
///
/// It starts threads but no processes, and installs no signal handler. As root on ext4 it moves the
/// process, for the while, into a memory cgroup below its own.
///
/// ```
/// use fswhy::jobs::{CheckPlan, check};
///
/// let mut plan = CheckPlan::new(std::env::temp_dir());
/// plan.budget = std::time::Duration::from_secs(2);
/// let document = check(&plan)?;
/// for finding in &document.findings {
///     println!("{}: {}", finding.id, finding.summary);
/// }
/// assert!(!document.measurements.is_empty());
/// # Ok::<(), fswhy::jobs::Error>(())
/// ```
pub fn check(plan: &CheckPlan) -> Result<Document, Error> {
    let settings =
        Settings { seed: plan.seed, is_read_only: plan.read_only, ..Settings::default() };
    check_all(vec![plan.directory.clone()], plan.budget, plan.repeat, None, settings).map_err(Error)
}

/// Checks one directory, or several interleaved.
pub(crate) fn check_all(
    directories: Vec<PathBuf>,
    budget: Duration,
    repeat: u64,
    program: Option<Program>,
    settings: Settings,
) -> anyhow::Result<Document> {
    if cluster::size() > 1 {
        refuse!(
            "the check-up runs on one machine; under mpirun use `fswhy bench` or `fswhy mdtest`"
        );
    }
    if budget < Duration::from_secs(1) || !(1..=1000).contains(&repeat) {
        refuse!("a check-up needs a budget of at least 1s, and from 1 to 1000 repeats");
    }
    let is_read_only = settings.is_read_only;
    let job = move |session: &mut Session| -> Outcome<()> {
        session.document(|document| document.run.limits = Some(limits(budget, repeat, program)));
        let places = directories.iter().map(|path| match program {
            Some(_) => session.look_at(path),
            None => look_at(session, path, budget / 15),
        });
        let places = places.collect::<Outcome<Vec<_>>>()?;
        let writing = |session: &mut Session| plan(session, &places, budget, program);
        let plan = match program {
            Some(_) => writing(session)?,
            None => read_only::plan_as_allowed(session, &places, budget, is_read_only, writing)?,
        };
        Schedule::new(session, places, budget, repeat, plan).run(session)?;
        program.map_or(Ok(()), |_| session.document(|it| programs::require_an_answer(it)))
    };
    let mut document = run_session("check", settings, job)?;
    diagnose(&mut document);
    Ok(document)
}

fn plan(
    session: &mut Session,
    places: &[Arc<Place>],
    budget: Duration,
    program: Option<Program>,
) -> Outcome<Plan> {
    let trips: Vec<_> = places.iter().map(|place| calibration::round_trip(place)).collect();
    if program.is_none() && TRIPS_FOR_SCRATCH * trips.iter().sum::<f64>() > budget.as_secs_f64() {
        for path in places.iter().map(|place| &place.target.path) {
            session.document(|document| document.skip("all but lookups", TOO_SHORT, Some(path)));
        }
        let costs = Costs::of_lookups(trips.into_iter().fold(0.0, f64::max));
        return Ok(Plan { costs, steps: steps::lookups_in_place(), experiments: Vec::new() });
    }
    let offers_pdirops = places.iter().any(|place| place.target.pdirops.is_some());
    let mut conditions = Conditions { costs: Costs::default(), room: None, budget, offers_pdirops };
    for place in places {
        session.settle_in(place)?;
        if program.is_none() && place.target.filesystem() == Filesystem::Overlay {
            let reason = "the check-up's own files are all in the upper layer; `fswhy profile -- CMD` \
                          shows it";
            session.document(|document| document.skip("copy-up", reason, Some(&place.target.path)));
        }
        conditions.costs = conditions.costs.worse(calibration::measure_costs(place, budget / 15)?);
        if matches!(program, Some(Program::Maildir)) {
            let unlink = calibration::unlink_of_a_stored_file(place)?;
            conditions.costs = conditions.costs.worse(Costs { unlink, ..Costs::default() });
        }
        conditions.room = place.room()?.bytes.into_iter().chain(conditions.room).min();
    }
    let mut plan = steps::plan(conditions, program);
    for place in places {
        if program.is_none() && place.scratch()?.quirks.locks_wait {
            plan.steps.retain(|step| step.trial.workload.name() != locks::NAME);
            let (reason, path) = ("the server does not answer locks", &place.target.path);
            session.document(|document| document.skip(locks::NAME, reason, Some(path)));
        }
    }
    Ok(plan)
}

fn look_at(session: &mut Session, directory: &Path, allowance: Duration) -> Outcome<Arc<Place>> {
    let place = session.look_at(directory)?;
    own_directory::examine(session, &place.target, allowance);
    Ok(place)
}
