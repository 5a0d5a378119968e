//! The check-up that writes nothing: when it is chosen, and what it runs.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{Access, AtFlags, CWD};
use rustix::io::Errno;

use super::calibration::{self, Costs};
use super::schedule::{Plan, TOO_SHORT};
use super::step::{Step, TEN};
use super::steps::lookups_in_place;
use crate::diagnose::mount::Experiment;
use crate::jobs::session::{Place, Session};
use crate::measure::{Cutoff, Outcome};
use crate::results::{ByteString, Document, Limits, Target, refuse};
use crate::workloads::existing::{Existing, Listing, Probe, Specimens, Survey};
use crate::workloads::probes::idle::Idle;

/// A budget with fewer round trips is spent on lookups alone.
const TRIPS_FOR_A_SURVEY: f64 = 100.0;
/// Parts of the budget, over all the directories.
const SEARCH_FOR_A_LISTING: f64 = 0.06;
const LISTING: f64 = 0.2;
const SEARCH_FOR_FILES: f64 = 0.15;
const STREAMS_AT_ONCE: u32 = 4;
/// Their files are requests to the kernel, where even a read can block, or act on a device.
const WITHOUT_FILES: &str = "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts \
    efivarfs fusectl mqueue nfsd proc pstore resctrl rpc_pipefs securityfs selinuxfs sysfs tracefs";

/// Makes the plan with `writing`, unless the user or one of the directories forbids that. Two
/// directories get the same plan, so that they compare.
pub fn plan_as_allowed(
    session: &mut Session,
    places: &[Arc<Place>],
    budget: Duration,
    is_asked_for: bool,
    writing: impl FnOnce(&mut Session) -> Outcome<Plan>,
) -> Outcome<Plan> {
    let forbidden = |place: &Arc<Place>| Some((place.clone(), refusal(&place.target)?));
    let refused = match (!is_asked_for).then(|| places.iter().find_map(forbidden)) {
        None => None,
        Some(Some(refused)) => Some(refused),
        // A server may say that we can write, and then not let us.
        Some(None) => {
            let failure = match writing(session) {
                Ok(plan) => return Ok(plan),
                Err(failure) => failure,
            };
            let place = places.iter().find(|place| place.scratch().is_err()).cloned();
            let errno = failure.errno.map(Errno::from_raw_os_error).filter(forbids_writing);
            Some(place.zip(errno).ok_or(failure)?)
        }
    };
    places.iter().try_for_each(|place| require_files(&place.target))?;
    places.iter().try_for_each(|place| require_entry(&place.target))?;
    session.document(|document| {
        document.run.limits = Some(limits(budget));
        document.skip("writes, flushes, creates and deletes", "this check-up only reads", None);
        if let Some((place, errno)) = refused {
            explain(document, &place.target.path, errno);
        }
    });
    plan(session, places, budget)
}

/// Why we may not write in a directory, as far as can be told without trying.
pub fn refusal(target: &Target) -> Option<Errno> {
    let access = Access::WRITE_OK | Access::EXEC_OK;
    let asked = rustix::fs::accessat(CWD, target.path.as_path(), access, AtFlags::EACCESS);
    let refusal = asked.err().filter(|errno| [Errno::ROFS, Errno::ACCESS].contains(errno));
    target.has_option("ro").then_some(Errno::ROFS).or(refusal)
}

/// A FUSE server that only serves reads leaves `mkdir` out.
pub fn forbids_writing(errno: &Errno) -> bool {
    matches!(*errno, Errno::ROFS | Errno::ACCESS | Errno::PERM | Errno::NOSYS | Errno::OPNOTSUPP)
}

pub fn require_files(target: &Target) -> anyhow::Result<()> {
    if WITHOUT_FILES.split_whitespace().any(|it| it == target.fs_type) {
        refuse!(
            "{} is on {}, which stores no files; name a directory on the filesystem that is slow",
            target.path,
            target.fs_type
        );
    }
    Ok(())
}

fn require_entry(target: &Target) -> anyhow::Result<()> {
    let inside = rustix::fs::stat(target.path.as_path().join("."));
    anyhow::ensure!(
        inside.err() != Some(Errno::ACCESS),
        "you may not enter {}; run fswhy as a user who may, or name another directory on that mount",
        target.path
    );
    Ok(())
}

fn explain(document: &mut Document, path: &ByteString, errno: Errno) {
    let message = format!(
        "Cannot write in {path}: {}. So this check-up was read-only, on the files already there.",
        io::Error::from(errno)
    );
    document.warn("read-only", message);
}

fn limits(budget: Duration) -> Limits {
    Limits { seconds: budget.as_secs_f64(), ..Limits::default() }
}

fn plan(session: &mut Session, places: &[Arc<Place>], budget: Duration) -> Outcome<Plan> {
    let trips: Vec<_> = places.iter().map(|place| calibration::round_trip(place)).collect();
    let costs = Costs::of_lookups(trips.iter().copied().fold(0.0, f64::max));
    let mut plan = Plan { costs, steps: lookups_in_place(), experiments: Vec::new() };
    if TRIPS_FOR_A_SURVEY * trips.iter().sum::<f64>() > budget.as_secs_f64() {
        session.document(|document| document.skip("all but lookups", TOO_SHORT, None));
        return Ok(plan);
    }
    let mut specimens = BTreeMap::new();
    for place in places {
        let found = survey(session, place, budget / places.len() as u32)?;
        specimens.insert(place.target.path.clone(), found);
    }
    add_steps(&mut plan, &specimens);
    Ok(plan)
}

/// The listing is timed on the way, before the search for files has warmed its attributes.
fn survey(session: &mut Session, place: &Place, budget: Duration) -> Outcome<Specimens> {
    let path = &place.target.path;
    let searching = |session: &Session| session.is_doing(format!("looking for files in {path}"));
    let mut survey = Survey::new(&place.target);
    searching(session);
    if let Some(listing) = survey.find_listing(budget.mul_f64(SEARCH_FOR_A_LISTING)) {
        time_listing(session, place, listing, budget.mul_f64(LISTING))?;
    }
    searching(session);
    let found = survey.finish(budget.mul_f64(SEARCH_FOR_FILES));
    session.document(|document| {
        found.lacking.iter().for_each(|(what, reason)| document.skip(what, reason, Some(path)));
    });
    Ok(found)
}

fn time_listing(
    session: &mut Session,
    place: &Place,
    listing: Listing,
    allowance: Duration,
) -> Outcome<()> {
    let workload = Existing { probe: Probe::Listing(listing), specimens: BTreeMap::new() };
    let mut trial = Step::new(workload, 0.0).trial;
    trial.duration = Some(allowance / 4);
    trial.cutoff = Some(Cutoff::after(allowance.as_secs_f64(), TOO_SHORT));
    session.run_in(place, place.target.path.as_path(), trial)?;
    // One sample, of whichever directory came first, is nothing to compare by.
    session.document(|document| {
        let samples = document.measurements.iter_mut().flat_map(|it| &mut it.samples);
        samples.for_each(|sample| sample.incidental = true);
    });
    Ok(())
}

fn add_steps(plan: &mut Plan, specimens: &BTreeMap<ByteString, Specimens>) {
    let step = |probe, share| {
        Step::new(Existing { probe, specimens: specimens.clone() }, share).in_place()
    };
    let idle = Step::new(Idle { naps: 15 }, 0.5).in_place().incidental().phase_floor(0.025);
    plan.steps.insert(0, idle);
    // Where one lookup is quick, many at once would time only the processors.
    let at_once = plan.steps.pop().map(|step| (Experiment::LookupsInOneDirectory, step));
    plan.experiments.extend(at_once);
    if specimens.values().any(Specimens::has_names) {
        plan.steps.push(step(Probe::Paths, 2.0).trips(3.0 * TEN));
    }
    if specimens.values().any(Specimens::has_data) {
        let title = "streaming and seeks";
        plan.steps.push(step(Probe::StreamAndSeeks, 3.0).called(title).trips(2.0 * TEN));
        let streams = step(Probe::Streams, 1.5).called("parallel streams").trips(TEN);
        plan.experiments.push((Experiment::ParallelStreams, streams.workers(STREAMS_AT_ONCE)));
    }
    if let Some(workers) = specimens.values().filter_map(Specimens::separate_directories).min() {
        let across =
            step(Probe::LookupsAcrossDirectories, 0.5).called("lookups across directories");
        let across = across.workers(workers).trips(2.0 * f64::from(workers));
        plan.experiments.push((Experiment::LookupsAcrossDirectories, across));
    }
}
