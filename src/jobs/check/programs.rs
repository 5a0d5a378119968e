//! `check --for`: one program's own pattern, and the controls that its verdict needs.

use super::schedule::TOO_SHORT;
use super::step::{Calls, Step, TEN};
use crate::diagnose::mount::has_run_a_program;
use crate::measure::{Failure, Kind, Outcome};
use crate::results::Document;
use crate::workloads::probes::flushes::Flushes;
use crate::workloads::probes::idle::Idle;
use crate::workloads::programs::{Method, Routine};

const DELIVERIES_AT_ONCE: u32 = 8;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Program {
    Etcd,
    #[value(alias = "postgresql")]
    Postgres,
    Maildir,
}

impl Program {
    pub(super) fn steps(self) -> Vec<Step> {
        let mut steps = match self {
            Self::Etcd => vec![Step::new(Routine::Etcd, 20.0)],
            Self::Postgres => Method::ALL.map(commits).into(),
            Self::Maildir => vec![
                deliveries(1),
                deliveries(DELIVERIES_AT_ONCE).called("deliveries at once").optional(),
            ],
        };
        // The first is the answer, so it starts however slow the mount seems. The cut-off ends it.
        steps[0].least = Calls::default();
        // These show a flush that does nothing, and a machine that is busy with other work.
        let flushes = Step::new(Flushes { writes: 32, batch: 1 }, 0.5).creates(1.0).flushes(TEN);
        steps.insert(1, flushes.incidental());
        steps.push(Step::new(Idle { naps: 15 }, 0.5).in_place().incidental().phase_floor(0.025));
        steps
    }
}

fn commits(method: Method) -> Step {
    let step = Step::new(Routine::Postgres(method), 5.0).creates(2.0).flushes(TEN + 1.0);
    step.called(format!("commits by {}", method.phase().name))
}

fn deliveries(workers: u32) -> Step {
    let step = Step::new(Routine::Maildir, 10.0).workers(workers).depth(3);
    step.creates(TEN + 2.0).trips(2.0 * TEN).flushes(2.0 * TEN)
}

/// The controls alone are no answer, and `--fail-on` must not pass a mount for want of one.
pub(super) fn require_an_answer(document: &Document) -> Outcome<()> {
    for path in document.targets.iter().map(|target| &target.path) {
        if !has_run_a_program(document, path) {
            let skipped = document.skipped.iter().find(|it| it.target.as_ref() == Some(path));
            let reason = skipped.map_or(TOO_SHORT, |it| &it.reason);
            let message = format!("the program's pattern was not run on {path}: {reason}");
            return Err(Failure::new(Kind::Failed, message));
        }
    }
    Ok(())
}
