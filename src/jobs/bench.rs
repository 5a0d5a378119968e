//! `fswhy bench`: every size and worker count of one experiment, interleaved and repeated.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::session::{Place, Session, Settings, run_session};
use crate::diagnose::diagnose;
use crate::host::stall_monitor::StallMonitor;
use crate::measure::{Area, Named, Outcome, Trial, Workload, cluster};
use crate::results::{ByteString, Document};
use crate::workloads::Any;

pub struct BenchPlan {
    pub directory: PathBuf,
    pub trials: Vec<Trial<Any>>,
    pub repeat: u64,
    /// Without one, MPI ranks read from the next machine and local workers their own files.
    pub neighbour: Option<u32>,
}

pub fn bench(mut plan: BenchPlan, settings: Settings) -> Result<Document> {
    let name = plan.trials.first().map_or("", |trial| trial.workload.name());
    let mut document = run_session(&format!("bench {name}"), settings, move |session| {
        let kind = plan.trials.first().map_or(Area::Fresh, |trial| trial.workload.area());
        let place = match kind {
            Area::InPlace => session.look_at(&plan.directory)?,
            _ => enter(session, &plan)?,
        };
        for trial in &mut plan.trials {
            let usual = session.ranks_to_next_machine() * trial.workers;
            trial.neighbour = plan.neighbour.unwrap_or(usual) % trial.all_workers();
            trial.goes_on_after_errors = true;
            if kind == Area::InPlace {
                trial.workload.clone().prepare(place.target.path.as_path(), trial.workers)?;
            } else {
                session.vet(&place, trial)?;
            }
        }
        let area = match kind {
            Area::Fresh => None,
            Area::Lasting => Some(place.make_area()?),
            Area::InPlace => Some(place.target.path.clone()),
        };
        session.expect(&plan.trials, plan.repeat, None);
        let outcome = (0..plan.repeat).try_for_each(|_| -> Outcome<()> {
            plan.trials.iter().try_for_each(|trial| run(session, &place, area.as_ref(), trial))?;
            // Alternate the order, so that drift favours no trial.
            plan.trials.reverse();
            Ok(())
        });
        let failures = outcome.err().into_iter().chain(session.first_error());
        failures.min_by_key(|failure| failure.kind).map_or(Ok(()), Err)
    })?;
    diagnose(&mut document);
    Ok(document)
}

fn enter(session: &mut Session, plan: &BenchPlan) -> Outcome<Arc<Place>> {
    let place = match plan.trials.iter().any(|trial| trial.workload.evicts_metadata()) {
        true => session.enter(&plan.directory)?,
        false => session.enter_warm(&plan.directory)?,
    };
    let scratch = cluster::from_leader(|| {
        Ok(ByteString::from(place.scratch()?.path().file_name().unwrap_or_default()))
    })?;
    cluster::require_shared(place.target.path.as_path(), scratch.as_path()).map(|()| place)
}

/// A stop, as by Ctrl-Z, costs the phase in which it falls, so the trial is then run once more.
fn run(
    session: &mut Session,
    place: &Place,
    area: Option<&ByteString>,
    trial: &Trial<Any>,
) -> Outcome<()> {
    let mut run_once = || match area {
        Some(area) => session.run_in(place, area.as_path(), trial.clone()),
        None => session.run(place, trial),
    };
    let before = StallMonitor::time_stopped();
    run_once()?;
    let was_stopped = cluster::from_leader(|| Ok(StallMonitor::time_stopped() > before))?;
    if was_stopped { run_once() } else { Ok(()) }
}
