//! Which of a command's filesystem calls, paths and NFS requests grew.

use std::collections::{BTreeMap, HashMap};

use super::counts::{self, Count};
use super::matching::Match;
use super::noise::CALL_TIMES;
use super::{Design, judge};
use crate::results::statistics::median;
use crate::results::{
    ByteString, CallClass, CallKind, CallsDifference, Change, Cost, Difference, Document,
    Measurement, Place, Profile, ProfileDifference, Sample, Tally, grouped,
};

/// The paths kept of each kind.
const MOST_PATHS: usize = 20;

/// One command's profile in each run of each side.
type Runs<'a> = [Vec<&'a Profile>; 2];

pub fn differences(old: &[Document], new: &[Document], fail_over: f64) -> Vec<ProfileDifference> {
    let all = [old, new].into_iter().enumerate().flat_map(|(at, side)| {
        side.iter().flat_map(move |run| {
            let mut seen = HashMap::new();
            run.profiles.iter().map(move |profile| {
                // A lone profile matches any other, since the program may be what was changed.
                let name = (run.profiles.len() > 1).then(|| program(profile));
                let nth = seen.entry(name.clone()).and_modify(|it| *it += 1).or_insert(0);
                ((name, *nth, profile.is_of_snapshots()), at, profile)
            })
        })
    });
    let all = all.filter(|(.., profile)| profile.has_counts());
    let sides = grouped(all, |(key, ..)| key.clone()).into_iter().map(|(_, alike)| -> Runs {
        [0, 1].map(|side| alike.iter().filter(|it| it.1 == side).map(|it| it.2).collect())
    });
    let both: Vec<_> = sides.filter(|it| it.iter().all(|runs| !runs.is_empty())).collect();
    let totals = both.iter().map(|runs| {
        let has_table = has_table(runs);
        runs.each_ref().map(|side| Vec::from_iter(side.iter().map(|it| total(it, has_table))))
    });
    let totals = judge_rows(&totals.collect::<Vec<_>>(), fail_over);
    both.iter().zip(totals).map(|(runs, total)| difference(runs, total)).collect()
}

fn program(profile: &Profile) -> ByteString {
    profile.command.first().cloned().unwrap_or_default()
}

fn has_table(runs: &Runs) -> bool {
    runs.iter().flatten().any(|it| it.is_of_a_table())
}

fn total(profile: &Profile, has_table: bool) -> Tally {
    if profile.is_of_snapshots() {
        return requests(profile).into_values().sum();
    }
    calls(profile, has_table).into_values().chain([profile.total_of(CallKind::Fault)]).sum()
}

/// A table of `strace -c` cannot tell a file from a pipe, so against one no read or write counts.
fn calls(profile: &Profile, has_table: bool) -> BTreeMap<String, Tally> {
    let known =
        profile.syscalls.iter().filter(|it| !has_table || !CallClass::may_be_on_stream(&it.name));
    let parts = known.map(|it| (it.name.clone(), it.part(CallClass::Filesystem)));
    parts.filter(|(_, tally)| tally.calls > 0).collect()
}

/// By operation, over all the mounts.
fn requests(profile: &Profile) -> BTreeMap<String, Tally> {
    let mut by_name = BTreeMap::<String, Tally>::new();
    for (name, it) in profile.mounts.iter().flat_map(|mount| &mount.nfs) {
        *by_name.entry(name.clone()).or_default() +=
            Tally { calls: it.requests, errors: 0, seconds: it.round_trip_seconds };
    }
    by_name
}

fn difference(runs: &Runs, total: CallsDifference) -> ProfileDifference {
    let has_table = has_table(runs);
    let are_all_on_nfs =
        runs.iter().flatten().all(|it| it.is_of_snapshots() || !requests(it).is_empty());
    let by_path =
        |places: &[Place]| places.iter().map(|it| (it.path.clone(), it.total())).collect();
    let mut difference = ProfileDifference {
        program: Some(program(runs[1][0]))
            .filter(|it| *it == program(runs[0][0]))
            .unwrap_or_default(),
        of_snapshots: runs[1][0].is_of_snapshots(),
        total,
        syscalls: rows(runs, |it| calls(it, has_table), Some(Tally::default())),
        requests: match are_all_on_nfs {
            true => rows(runs, requests, Some(Tally::default())),
            false => Vec::new(),
        },
        // A profile lists only its busiest paths, so one that it lacks may still have had calls.
        directories: rows(runs, |it| by_path(&it.directories), None),
        files: rows(runs, |it| by_path(&it.files), None),
    };
    difference.directories.truncate(MOST_PATHS);
    difference.files.truncate(MOST_PATHS);
    // Each tracer adds its own cost to every call.
    if runs.concat().iter().any(|it| it.backend != runs[0][0].backend) {
        let by_path =
            difference.directories.iter_mut().chain(&mut difference.files).map(|it| &mut it.1);
        let by_name = difference.syscalls.iter_mut().map(|it| &mut it.1);
        for row in by_path.chain(by_name).chain([&mut difference.total]) {
            (row.seconds.verdict, row.seconds.regression) = (Change::Inconclusive, false);
        }
    }
    difference
}

/// A row for each name in any run, those that grew most first. `unlisted` stands in for a lack.
fn rows<K: Clone + Ord>(
    runs: &Runs,
    listed: impl Fn(&Profile) -> BTreeMap<K, Tally>,
    unlisted: Option<Tally>,
) -> Vec<(K, CallsDifference)> {
    let lists = runs.each_ref().map(|side| Vec::from_iter(side.iter().map(|it| listed(it))));
    let mut names: Vec<&K> = lists.iter().flatten().flat_map(BTreeMap::keys).collect();
    names.sort();
    names.dedup();
    let of_name = |name: &&K| {
        let tally = |list: &BTreeMap<K, Tally>| list.get(name).copied().or(unlisted);
        lists.each_ref().map(|side| side.iter().filter_map(tally).collect())
    };
    let judged = judge_rows(&names.iter().map(of_name).collect::<Vec<_>>(), f64::INFINITY);
    let mut rows: Vec<_> = names.into_iter().cloned().zip(judged).collect();
    let gain = |cost: &Cost| cost.new.unwrap_or(0.0) - cost.old.unwrap_or(0.0);
    rows.sort_by(|(_, a), (_, b)| {
        gain(&b.seconds)
            .total_cmp(&gain(&a.seconds))
            .then(gain(&b.calls).total_cmp(&gain(&a.calls)))
    });
    rows
}

fn judge_rows(rows: &[[Vec<Tally>; 2]], fail_over: f64) -> Vec<CallsDifference> {
    // The time is judged as a rate is: each run does the work once.
    let once = |tally: &Tally| {
        let mut measurement = Measurement::default();
        measurement.add(Sample { ops: 1, seconds: tally.seconds, ..Sample::default() });
        measurement
    };
    let timed: Vec<[Vec<_>; 2]> =
        rows.iter().map(|row| row.each_ref().map(|it| it.iter().map(once).collect())).collect();
    let matches = timed
        .iter()
        .map(|row| Match { target_index: None, sides: row.iter().map(Vec::from_iter).collect() });
    let times = judge(&matches.collect::<Vec<_>>(), Design::Two(0.0), &CALL_TIMES, fail_over);
    let row = |(row, time): (&[Vec<Tally>; 2], Difference)| {
        let [old, new] = row.each_ref().map(|side| {
            Vec::from_iter(side.iter().map(|it| Count { events: it.calls as f64, per: 1.0 }))
        });
        // A log without times has calls that took none.
        let [old_seconds, new_seconds] = row.each_ref().map(|side| {
            let known = side.iter().filter(|it| it.seconds > 0.0 || it.calls == 0);
            median(&Vec::from_iter(known.map(|it| it.seconds)))
        });
        let verdict = Some(time.verdict).filter(|it| it.is_real()).unwrap_or_default();
        CallsDifference {
            calls: counts::judge(&old, &new, rows.len(), fail_over),
            seconds: Cost {
                old: old_seconds,
                new: new_seconds,
                verdict,
                regression: time.regression,
            },
        }
    };
    rows.iter().zip(times).map(row).collect()
}
