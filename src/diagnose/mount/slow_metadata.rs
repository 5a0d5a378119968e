//! A round trip for each operation on a name.

use super::{Draft, Experiment, Figure, Mount, ROUND_TRIP_SECONDS, Verdict};
use crate::results::names::{Word, lookups, meta};
use crate::results::units;

/// A change takes several requests, or a journal entry, on a healthy filesystem too.
const SLOW_CHANGE_SECONDS: f64 = 1e-3;
const NO_GAIN: f64 = 1.5;

pub fn wants(mount: &Mount) -> Option<Experiment> {
    mount.lookup()?.waits_over(ROUND_TRIP_SECONDS).then_some(Experiment::LookupsInOneDirectory)
}

pub fn judge(mount: &Mount) -> Option<Verdict> {
    let calls = calls(mount);
    let changes_are_explained = mount.is_synchronous();
    let is_slow = |(_, figure, floor): &&(&str, Figure, f64)| {
        is_always_over(mount, *figure, *floor)
            && !(*floor == SLOW_CHANGE_SECONDS && changes_are_explained)
    };
    let Some(&(what, slow, floor)) = calls.iter().find(is_slow) else {
        let are_quick = calls.iter().all(|(_, figure, floor)| figure.each() < *floor);
        return (are_quick && calls.len() > 1).then_some(Verdict::Normal("warm metadata"));
    };
    let is_lookup = floor == ROUND_TRIP_SECONDS;
    let create = mount.in_a_small_directory(meta::CREATE).filter(|it| it.id != slow.id);
    let draft = Draft::slow(format!(
        "Each {what} waits {}{}, so 10,000 in a row take {}.{}{}",
        slow.time(),
        if mount.is_local() { "" } else { " for the server" },
        units::seconds(1e4 * slow.each()),
        create.map(|it| format!(" A create takes {}.", it.time())).unwrap_or_default(),
        requests(mount).unwrap_or_default()
    ));
    let at_once = mount.alone_and_together(lookups::STAT_MISSING, Some(Word::SHARED));
    let is_serial = at_once.is_some_and(|(alone, together)| together.gain_over(alone) < NO_GAIN);
    (calls.iter().fold(draft, |draft, (what, figure, _)| draft.time(what, *figure)))
        .fact(
            network(mount)
                .map(|it| format!("the network's own round trip is {}", units::seconds(it))),
        )
        .tried(at_once.filter(|_| is_lookup), |it| format!("{} lookups at once", it.workers()))
        .fix(if is_lookup && is_serial {
            "Make fewer calls, or keep trees of small files on a local disk."
        } else if is_lookup {
            overlap(mount)
        } else {
            "Make fewer, larger files, or work in several directories at once."
        })
}

/// The fix for slow lookups that need not queue.
pub fn overlap(mount: &Mount) -> &'static str {
    if mount.can_prefetch() {
        "Overlap the calls (`fswhy boost DIR -- CMD`, `fswhy scan`, `xargs -P`), or keep trees of \
         small files on a local disk."
    } else {
        "Overlap the calls (`fswhy scan`, `xargs -P`), or keep trees of small files on a local disk."
    }
}

/// The round trip and the requests for each call, as a sentence, where the client counts them.
fn requests(mount: &Mount) -> Option<String> {
    let lookup = mount.lookup()?;
    let round_trip = units::seconds(lookup.round_trip_of(&[]).or_else(|| network(mount))?);
    let count = |figure: Figure| Some((10.0 * figure.requests_each()?).round() / 10.0);
    let changes = [("create", meta::CREATE), ("delete", meta::DELETE)].into_iter();
    let changes = changes.filter_map(|(what, phase)| {
        Some(format!(", a {what} {}", count(mount.in_a_small_directory(phase)?)?))
    });
    let (each, protocol) = (count(lookup)?, if mount.is_nfs() { "NFS" } else { "SMB" });
    Some(format!(
        " The round trip is {round_trip}, and a lookup makes {each} {protocol} request{}{}.",
        if each == 1.0 { "" } else { "s" },
        changes.collect::<String>()
    ))
}

/// The round trip without the server's work.
fn network(mount: &Mount) -> Option<f64> {
    mount.samples().filter_map(|it| it.tcp?.shortest_round_trip_seconds).reduce(f64::min)
}

/// If the same call was quick in a larger directory, the slow figure was a passing disturbance.
fn is_always_over(mount: &Mount, figure: Figure, floor: f64) -> bool {
    let is_quick = |later: Figure| later.files() > figure.files() && later.each() < floor;
    let phases = [meta::STAT_MISSING, meta::STAT, meta::STAT_COLD, meta::CREATE, meta::DELETE];
    let same_call = phases.into_iter().filter(|phase| phase.name == figure.phase);
    figure.waits_over(floor) && !same_call.flat_map(|it| mount.by_directory_size(it)).any(is_quick)
}

/// The calls that were measured, each with the time from which it is slow.
fn calls<'d>(mount: &Mount<'d>) -> Vec<(&'static str, Figure<'d>, f64)> {
    let calls = [
        ("uncached lookup", mount.lookup(), ROUND_TRIP_SECONDS),
        ("stat", mount.in_a_small_directory(meta::STAT), ROUND_TRIP_SECONDS),
        ("cold stat", mount.in_a_small_directory(meta::STAT_COLD), ROUND_TRIP_SECONDS),
        ("create", mount.in_a_small_directory(meta::CREATE), SLOW_CHANGE_SECONDS),
        ("delete", mount.in_a_small_directory(meta::DELETE), SLOW_CHANGE_SECONDS),
    ];
    calls.into_iter().filter_map(|(what, figure, floor)| Some((what, figure?, floor))).collect()
}
