//! Everyday programs on a mail tree: each is timed alone, timed under boost in each mode, and traced.

mod bench;
mod catalogue;
mod dovecot;
mod launch;
mod mail;

use std::path::PathBuf;

use anyhow::Result;

use self::bench::{Bench, Mode, Subject};
use self::catalogue::{TOOLS, Tool};
use self::mail::{Extent, Mail};
use crate::diagnose::diagnose_stalls;
use crate::jobs::session::{Place, Session, Settings, run_session};
use crate::measure::{During, Failure, Kind, Outcome, cluster};
use crate::results::names::{params, tools};
use crate::results::{
    Cache, Document, Filesystem, Measurement, Profile, Status, ToolRun, refuse, units,
};
use crate::scratch::Needs;

const OPENING_AHEAD: &str = "boost --open-ahead";
const MOST_FILES: u64 = 2_000_000;
/// Room for indexes, archives' headers and snapshots, for each file.
const BOOKKEEPING_BYTES: u64 = 512;

pub struct Plan {
    pub directory: PathBuf,
    pub files: u64,
    pub repeats: u32,
    /// Names of runs or of programs; empty for all.
    pub only: Vec<String>,
    /// Whether reports show each program's table of calls.
    pub calls: bool,
}

/// Every word that [`Plan::only`] takes.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = TOOLS.iter().flat_map(|tool| [tool.program(), tool.name]).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub fn run(plan: Plan, mut settings: Settings) -> Result<Document> {
    if plan.files > MOST_FILES {
        refuse!("--files is too large; the most is {}", units::count(MOST_FILES));
    }
    if cluster::size() > 1 {
        refuse!("bench tools runs on one machine; start it without mpirun");
    }
    let seed = *settings.seed.get_or_insert_with(|| fastrand::u64(..));
    let cold = settings.cold.clone();
    let mut document = run_session("bench tools", settings, move |session| {
        let place = session.enter(&plan.directory)?;
        let (target, scratch) = (&place.target, place.scratch()?);
        let mail = Mail::new(seed, plan.files);
        let subjects = session.document(|document| choose(&plan, &mail, document));
        if subjects.is_empty() {
            let message = "none of the chosen programs is installed; install one, or choose others";
            return Err(Failure::new(Kind::Failed, message));
        }
        if Filesystem::named(&target.fs_type).is_in_this_kernel() {
            let reason = format!("an open on {} asks no server", target.fs_type);
            session.document(|document| document.skip(OPENING_AHEAD, &reason, None));
        }
        check_room(&place, mail.extent(), &subjects)?;
        let area = scratch.make_area().during("mkdir")?;
        run_all(&plan, &Bench { target, scratch, area, mail, cold: &cold }, &subjects, session)
    })?;
    conclude(&mut document);
    diagnose_stalls(&mut document);
    Ok(document)
}

fn choose(plan: &Plan, mail: &Mail, document: &mut Document) -> Vec<Subject<'static>> {
    let is_wanted =
        |tool: &Tool| plan.only.is_empty() || plan.only.iter().any(|w| tool.answers_to(w));
    let (whole, folder) = (mail.extent(), mail.largest_folder().extent());
    let mut subjects = Vec::new();
    for tool in TOOLS.iter().filter(|tool| is_wanted(tool)) {
        let extent = if tool.is_dovecot() { folder } else { whole };
        match tool.executable() {
            Some(executable) => subjects.push(Subject { tool, executable, extent }),
            None => document.skip(tool.name, &format!("{} is not installed", tool.program()), None),
        }
    }
    subjects
}

fn check_room(place: &Place, tree: Extent, subjects: &[Subject<'_>]) -> Outcome<()> {
    let most = |of: fn(Needs) -> u64| {
        let extra = subjects.iter().map(|subject| subject.tool.copies * of(subject.extent.needs));
        of(tree.needs) + extra.max().unwrap_or(0)
    };
    let bytes = most(|needs| needs.bytes) + tree.files * BOOKKEEPING_BYTES;
    let needs = Needs { bytes, files: most(|needs| needs.files) };
    place.room()?.shortage(needs).map_or(Ok(()), |shortage| {
        let (path, files) = (&place.target.path, units::count(tree.files));
        let message =
            format!("no room for {files} messages on {path}: {shortage}; use fewer --files");
        Err(Failure::new(Kind::Usage, message))
    })
}

fn run_all(
    plan: &Plan,
    bench: &Bench<'_>,
    subjects: &[Subject<'_>],
    session: &Session,
) -> Outcome<()> {
    let share = 1.0 / (subjects.len() + 1) as f64;
    bench.make_tree(|made| {
        session.doing("writing the tree".into(), share * made as f64 / plan.files as f64);
    })?;
    for (before, subject) in (1..).zip(subjects) {
        let tool = subject.tool;
        let progress = |what: &str, part: f64| {
            session.doing(format!("{}: {what}", tool.name), share * (f64::from(before) + part));
        };
        match measure(plan, bench, subject, session, &progress) {
            Ok(()) => bench.perform(tool.afterwards)?,
            Err(failure @ Failure { kind: Kind::Failed | Kind::Unsupported, .. }) => {
                let row = ToolRun { failure: Some(failure.to_string()), ..subject.row() };
                session.document(|document| document.tools.push(row));
                // The next program's own failure will show if the tree is beyond repair.
                let _ = bench.perform(tool.afterwards);
            }
            Err(failure) => return Err(failure),
        }
        bench.tidy()?;
    }
    Ok(())
}

/// Records times only once every timed run has succeeded.
fn measure(
    plan: &Plan,
    bench: &Bench<'_>,
    subject: &Subject<'_>,
    session: &Session,
    progress: &dyn Fn(&str, f64),
) -> Outcome<()> {
    progress("preparing", 0.0);
    bench.perform(subject.tool.once)?;
    let timing =
        |params| Measurement::new(tools::NAME, subject.tool.name, params, bench.target.clone());
    let mut alone = timing(params!(FILES => plan.files, BOOST => false));
    let mut boosted = timing(params!(FILES => plan.files, BOOST => true));
    let is_skipped = session.document(|it| it.skipped.iter().any(|it| it.what == OPENING_AHEAD));
    let mut opened_ahead = (!is_skipped)
        .then(|| timing(params!(FILES => plan.files, BOOST => true, OPEN_AHEAD => true)));
    let mut modes = vec![Mode::Boosted, Mode::Alone];
    modes.splice(..0, opened_ahead.is_some().then_some(Mode::OpenAhead));
    for repeat in 0..plan.repeats {
        let part = f64::from(repeat) / f64::from(plan.repeats + 1);
        for &mode in &modes {
            progress(if mode == Mode::Alone { "alone" } else { "under boost" }, part);
            match (mode, bench.time(subject, mode)) {
                (Mode::Alone, sample) => alone.add(sample?),
                (Mode::Boosted, sample) => boosted.add(sample?),
                (Mode::OpenAhead, Err(failure @ Failure { kind: Kind::Unsupported, .. })) => {
                    session.document(|it| it.skip(OPENING_AHEAD, &failure.to_string(), None));
                    opened_ahead = None;
                }
                (Mode::OpenAhead, sample) => {
                    let sample = sample?;
                    opened_ahead.iter_mut().for_each(|timing| timing.add(sample.clone()));
                }
            }
        }
        // Whichever runs later may find more in a cache, so they take turns.
        modes.retain(|mode| *mode != Mode::OpenAhead || opened_ahead.is_some());
        modes.rotate_right(1);
    }
    let mut row = ToolRun { shows_calls: plan.calls, ..subject.row() };
    row.set_times(&alone, &boosted, opened_ahead.as_ref());
    session.document(|document| {
        document.tools.push(row);
        document.measurements.extend([alone, boosted].into_iter().chain(opened_ahead));
    });
    progress("traced", f64::from(plan.repeats) / f64::from(plan.repeats + 1));
    let traced = bench.trace(subject);
    session.document(|document| add_profile(document, subject.tool.name, traced))
}

/// Gives the last row its profile, or says why it has none.
fn add_profile(document: &mut Document, name: &str, traced: Outcome<Profile>) -> Outcome<()> {
    match (traced, document.tools.last_mut()) {
        (Ok(profile), Some(row)) => {
            row.profile = Some(document.profiles.len());
            document.profiles.push(profile);
        }
        (Err(failure @ Failure { kind: Kind::Failed | Kind::Unsupported, .. }), _) => {
            document.skip(&format!("the profile of {name}"), &failure.to_string(), None);
        }
        (other, _) => drop(other?),
    }
    Ok(())
}

fn conclude(document: &mut Document) {
    let samples = document.measurements.iter().flat_map(|measurement| &measurement.samples);
    let unevicted = samples.map(|sample| &sample.cache).find(|cache| cache.method.is_none());
    if let Some(cache) = unevicted.cloned() {
        document.skip("cold runs", &cache.detail.unwrap_or_default(), None);
    }
    if document.tools.iter().any(|row| row.seconds.is_some() && row.cache == Cache::Unverified) {
        let message = "What was cached is unknown for some runs, so each may have gained from \
                       the one before it.";
        document.warn("cache-unknown", message);
    }
    if document.profiles.iter().any(|profile| profile.backend == "ptrace") {
        let message = "Calls were traced by ptrace, whose cost was estimated and taken off, so \
                       the shares of quick ones are rough; root gets eBPF. The times come from \
                       untraced runs.";
        document.warn("ptrace-shares", message);
    }
    let failed = document.tools.iter().filter(|row| row.failure.is_some());
    let failed: Vec<_> = failed.map(|row| row.name.as_str()).collect();
    if !failed.is_empty() {
        let cause = format!("no figures for {}, which failed", failed.join(", "));
        let status =
            if document.measurements.is_empty() { Status::Failed } else { Status::Partial };
        document.end_early(status, cause);
    }
}
