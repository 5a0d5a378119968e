//! Calls that hung: in a timed phase, outside one, in a profiled command, or under watch.

mod cause;
mod watched;

pub use cause::cause_of;
pub use watched::cleared;

use super::{Rule, rule};
use crate::results::{ByteString, Document, Evidence, Finding, Severity, Stall, grouped, units};

pub const RULE: Rule = rule!("stalls", judge);

/// Less waiting than this in all is a note: a busy machine does as much to a healthy mount.
const COSTLY_SECONDS: f64 = 0.9;
/// From this share of the run, the stalls are the first thing to know.
const DOMINANT_SHARE: f64 = 0.1;
const MOST_CITED: usize = 5;

/// A stall, and where in the document it is.
struct Located<'d> {
    stall: &'d Stall,
    target: Option<&'d ByteString>,
    during: Option<String>,
    measurement: Option<&'d str>,
}

fn judge(document: &Document) -> Vec<Finding> {
    if let Some(watch) = &document.watch {
        return watched::findings(document, watch);
    }
    let mut all = all_stalls(document);
    all.sort_by(|a, b| length(b.stall).total_cmp(&length(a.stall)));
    let (pauses, stalls): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.stall.is_pause());
    let by_target = grouped(stalls, |it| it.target).into_iter();
    let mut findings: Vec<_> = by_target.map(|(_, there)| of_a_mount(document, &there)).collect();
    findings.extend(pauses.first().map(|longest| of_the_machine(longest, &pauses)));
    findings
}

/// Whether `finding` is of stalls that took so much of the run that it belongs first.
pub fn dominates(finding: &Finding, document: &Document) -> bool {
    let is_its = |it: &&Located| !it.stall.is_pause() && it.target == finding.target.as_ref();
    finding.id == RULE.id
        && finding.severity == Severity::Slow
        && share(document, total(all_stalls(document).iter().filter(is_its)))
            .is_none_or(|share| share >= DOMINANT_SHARE)
}

fn all_stalls(document: &Document) -> Vec<Located<'_>> {
    let mut all = Vec::new();
    let seen = |stall, target| Located { stall, target, during: None, measurement: None };
    for measurement in &document.measurements {
        for (index, sample) in measurement.samples.iter().enumerate() {
            let repeat = match measurement.samples.len() {
                1 => String::new(),
                repeats => format!(", repeat {} of {repeats}", index + 1),
            };
            all.extend(sample.stalls.iter().map(|stall| Located {
                during: Some(format!("{}{repeat}", measurement.title())),
                measurement: Some(&measurement.id),
                ..seen(stall, Some(&measurement.target.path))
            }));
        }
    }
    let profiled = document.profiles.iter().flat_map(|profile| &profile.stalls);
    all.extend(document.stalls.iter().chain(profiled).map(|stall| Located {
        during: stall.during.clone(),
        ..seen(stall, document.target_of(stall).map(|target| &target.path))
    }));
    all
}

/// `stalls` has the longest first.
fn of_a_mount(document: &Document, stalls: &[Located]) -> Finding {
    let (longest, total) = (&stalls[0], total(stalls.iter()));
    let call = longest.stall.call.as_ref().map(|call| format!(", in {call}")).unwrap_or_default();
    let (seconds, when) = (units::seconds(length(longest.stall)), at(longest.stall));
    let share = share(document, total);
    let part = share.map(|it| format!(" That is {} of the run.", units::percent(it)));
    let summary = match times(stalls) {
        None => format!("The filesystem did not answer for {seconds}{when}{call}."),
        Some(times) => format!(
            "The filesystem stopped answering {times}, for {} in all; the longest was \
             {seconds}{when}{call}.",
            units::seconds(total)
        ),
    };
    Finding {
        id: RULE.id.into(),
        severity: if total >= COSTLY_SECONDS { Severity::Slow } else { Severity::Note },
        summary: summary + &part.unwrap_or_default(),
        evidence: evidence(stalls),
        fix: "Look in the logs of the kernel, the server and the storage at that time for a \
              timeout, a failover, a snapshot or a burst of writes."
            .into(),
        wall_share: share.filter(|_| document.profiles.len() == 1),
        target: longest.target.cloned(),
        ..Finding::default()
    }
}

fn of_the_machine(longest: &Located, pauses: &[Located]) -> Finding {
    let times = times(pauses).map(|times| format!(" {times}, at the longest")).unwrap_or_default();
    Finding {
        id: RULE.id.into(),
        severity: Severity::Note,
        summary: format!(
            "The run itself stood still{times} for {}{}: the machine was paused or starved, \
             or the process was stopped. The filesystem is not to blame. A measurement leaves out \
             a stop, but not the machine's pause.",
            units::seconds(length(longest.stall)),
            at(longest.stall)
        ),
        evidence: evidence(pauses)
            .into_iter()
            .map(|it| Evidence { measurement: None, ..it })
            .collect(),
        fix: "Measure again. If nobody stopped the run, look for a migration or snapshot of the \
              virtual machine, a frozen container, or swapping."
            .into(),
        ..Finding::default()
    }
}

fn evidence(stalls: &[Located]) -> Vec<Evidence> {
    let mut cited: Vec<_> = stalls.iter().take(MOST_CITED).collect();
    cited.sort_by_key(|it| it.stall.span().map(|span| (span.start * 1e3) as i64));
    let cite = |seen: &Located| {
        let stall = seen.stall;
        let is_named = |path: &&ByteString| seen.during.is_none() && Some(*path) != seen.target;
        let parts = [
            Some(units::seconds(length(stall)) + &at(stall)),
            stall.call.as_ref().map(|call| format!(" in {call}")),
            stall.path.as_ref().filter(is_named).map(|path| format!(" on {path}")),
            seen.during.as_ref().map(|during| format!(" ({during})")),
        ];
        Evidence {
            text: parts.into_iter().flatten().collect(),
            measurement: seen.measurement.map(Into::into),
        }
    };
    cited.into_iter().map(cite).collect()
}

/// How often, in words, unless it was once.
fn times(stalls: &[Located]) -> Option<String> {
    match distinct(stalls.iter()).len() {
        1 => None,
        count if count < Stall::MOST_KEPT => Some(format!("{count} times")),
        count => Some(format!("at least {count} times")),
    }
}

fn distinct<'a>(stalls: impl Iterator<Item = &'a Located<'a>>) -> Vec<Stall> {
    Stall::distinct(stalls.map(|it| it.stall.clone()).collect())
}

fn total<'a>(stalls: impl Iterator<Item = &'a Located<'a>>) -> f64 {
    distinct(stalls).iter().map(length).sum()
}

/// The part of it that belongs to its cause.
fn length(stall: &Stall) -> f64 {
    if stall.is_pause() { stall.paused_seconds } else { stall.seconds - stall.paused_seconds }
}

fn share(document: &Document, seconds: f64) -> Option<f64> {
    let of_the_command = match &document.profiles[..] {
        [only] => only.wall_seconds,
        _ => None,
    };
    let whole = of_the_command.or(document.run.seconds).filter(|whole| *whole > 0.0)?;
    Some((seconds / whole).min(1.0))
}

fn at(stall: &Stall) -> String {
    stall.time_of_day().map(|time| format!(" at {time}")).unwrap_or_default()
}
