//! The habits that a log's counts show, with no times to say what they cost.
//!
//! The rules for profiles judge a copy in which every filesystem call takes equally long, so their
//! shares become shares of the calls. Their advice stands, and their figures are replaced.

use crate::diagnose::profile::RULES;
use crate::results::units::{count, percent};
use crate::results::{
    CallClass, CallKind, Document, Evidence, Finding, Place, Profile, Severity, TINY_BYTES, Tally,
    name_in_prose,
};

/// Long enough that no rule takes it for a cached call.
const EACH_SECONDS: f64 = 1e-3;

type Summary = fn(&Profile) -> Option<String>;

/// Calls that are wasted however quick the filesystem is.
const HABITS: [(&str, Summary); 7] = [
    ("copy-fallback", refused_links),
    ("failed-changes", failed_changes),
    ("flush-bound", flushes),
    ("tiny-io", tiny_transfers),
    ("repeated-listing", relistings),
    ("repeated-opens", reopenings),
    ("missing-lookups", misses),
];

pub fn findings(profile: &Profile) -> Vec<Finding> {
    let mut even =
        Profile { untimed: false, wall_seconds: None, ..profile.with_calls_of(EACH_SECONDS) };
    even.syscalls.retain(|syscall| syscall.part(CallClass::Filesystem).calls > 0);
    let document = Document { profiles: vec![even], ..Document::default() };
    let all = count(profile.total(CallClass::Filesystem).calls);
    let mut findings: Vec<(f64, Finding)> = Vec::new();
    for (id, summary) in HABITS {
        let rule = RULES.iter().find(|rule| rule.id == id);
        let found = rule.and_then(|rule| (rule.judge)(&document).pop());
        let Some((found, summary)) = found.zip(summary(profile)) else { continue };
        let share = found.wall_share.unwrap_or(0.0);
        let text = format!(
            "about {} of the log's {all} filesystem calls; it has no times",
            percent(share)
        );
        let evidence = vec![Evidence { text, ..Evidence::default() }];
        let Finding { id, fix, target, .. } = found;
        let severity = Severity::Note;
        findings.push((
            share,
            Finding { id, severity, summary, evidence, fix, target, ..Finding::default() },
        ));
    }
    findings.sort_by(|a, b| b.0.total_cmp(&a.0));
    findings.into_iter().map(|(_, finding)| finding).collect()
}

/// The name of the place with most of `part`, and how many that is.
fn most(places: &[Place], part: impl Fn(&Place) -> u64) -> Option<(String, String)> {
    let place = places.iter().rev().max_by_key(|place| part(place)).filter(|it| part(it) > 0)?;
    Some((name_in_prose(&place.path), count(part(place))))
}

fn mostly(places: &[Place], part: fn(&Place) -> Option<Tally>, preposition: &str) -> String {
    let found = most(places, |place| part(place).map_or(0, |tally| tally.calls));
    found.map(|(name, calls)| format!(", {calls} of them {preposition} {name}")).unwrap_or_default()
}

fn misses(profile: &Profile) -> Option<String> {
    let all: Tally = profile.syscalls.iter().filter_map(|syscall| syscall.missing).sum();
    let place = mostly(&profile.searched, |place| place.missing, "in");
    Some(format!("{} lookups were of names that do not exist{place}.", count(all.calls)))
}

fn tiny_transfers(profile: &Profile) -> Option<String> {
    let all: Tally = profile.syscalls.iter().filter_map(|syscall| syscall.tiny).sum();
    let place = mostly(&profile.files, |place| place.tiny, "on");
    Some(format!("{} reads and writes moved under {TINY_BYTES} bytes{place}.", count(all.calls)))
}

fn reopenings(profile: &Profile) -> Option<String> {
    let opens =
        |file: &Place| file.of_kind(CallKind::Open).calls - file.of_kind(CallKind::Open).errors;
    most(&profile.files, opens).map(|(name, times)| format!("{name} was opened {times} times."))
}

fn relistings(profile: &Profile) -> Option<String> {
    let found = most(&profile.relisted, |directory| directory.listings.unwrap_or(0));
    found.map(|(name, times)| format!("{name} was listed {times} times."))
}

fn flushes(profile: &Profile) -> Option<String> {
    let (flushes, writes) = (profile.total_of(CallKind::Flush), profile.total_of(CallKind::Write));
    let (flushes, writes) = (count(flushes.calls), count(writes.calls));
    Some(format!("The command flushed {flushes} times, for {writes} writes."))
}

fn failed_changes(profile: &Profile) -> Option<String> {
    let failed = [CallKind::Name, CallKind::Change].map(|kind| profile.total_of(kind).errors);
    let failed = Some(failed[0] + failed[1]).filter(|failed| *failed > 0)?;
    Some(format!("{} calls that make, remove or change a file failed.", count(failed)))
}

fn refused_links(profile: &Profile) -> Option<String> {
    let calls = profile
        .syscalls
        .iter()
        .filter(|it| ["link", "rename"].iter().any(|name| it.name.starts_with(name)));
    let refused = count(calls.map(|syscall| syscall.errors).sum());
    Some(format!("{refused} links or renames failed, so the command made copies."))
}
