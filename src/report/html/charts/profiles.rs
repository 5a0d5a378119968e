//! Where a command's time went.

use maud::Markup;

use super::headed;
use crate::report::html::bars;
use crate::report::html::svg::{Axis, Row, Rows, Unit, flame};
use crate::report::labels::short_command;
use crate::report::sections::profile;
use crate::results::{
    CallClass, Document, MountTime, NfsRequests, Place, Profile, ProgramTime, Syscall, units,
};

pub const CALLS_GUIDE: &str = "Time in calls, summed over threads. Waiting for other processes \
    is set apart, so that it cannot hide the filesystem's share.";
pub const FLAME_GUIDE: &str = "Where the processor was. Each function stands above those it \
    called; point at one for its name and share.";

const MOST_ROWS: usize = 12;
const MOST_PLACES: usize = 5;
const SECONDS: Axis = Axis::linear("total time", Unit::Seconds);
const FILESYSTEM: &str = "s0";
const OTHER: &str = "s1";
const OWN: &str = "s2";
const WAITING: &str = "s7";
const REST: &str = "rest";

/// Each profile, with what its charts' titles start with.
fn named<'a>(document: &'a Document, lead: &str) -> Vec<(String, &'a Profile)> {
    let name = |profile: &Profile| {
        if document.profiles.len() > 1 {
            format!("{lead}{}: ", short_command(&profile.command))
        } else {
            lead.into()
        }
    };
    let traced = document.profiles.iter().filter(|profile| !profile.is_of_snapshots());
    traced.map(|profile| (name(profile), profile)).collect()
}

/// One bar of the whole time. A mount's counters have no whole, and get a bar for each request.
pub fn time(document: &Document, lead: &str) -> Vec<Markup> {
    let bar = |profile: &Profile| {
        let base = profile.base_seconds();
        let of = match profile.wall_seconds {
            None => "in all calls",
            Some(wall) if base > wall * 1.01 => "that threads worked side by side",
            Some(_) => "from start to end",
        };
        let title = headed(lead, &format!("the {} {of}", units::seconds(base)));
        bars::stacked(&title, &parts(profile), units::seconds)
    };
    let snapshots = document.profiles.iter().filter(|profile| profile.is_of_snapshots());
    let mounts = snapshots.flat_map(|profile| &profile.mounts).filter_map(|it| requests(it, lead));
    profile::only(document)
        .filter(|it| !it.untimed)
        .and_then(bar)
        .into_iter()
        .chain(mounts)
        .collect()
}

fn requests(mount: &MountTime, lead: &str) -> Option<Markup> {
    let row = |(operation, it): (&String, &NfsRequests)| Row {
        name: operation.clone(),
        style: FILESYSTEM,
        value: it.round_trip_seconds,
        note: in_calls(it.requests),
        ..Row::default()
    };
    let rows = longest(mount.nfs.iter().map(row).collect(), MOST_PLACES);
    Rows::new(format!("{lead}NFS requests of {}", mount.place.path), SECONDS, rows).draw()
}

fn longest(mut rows: Vec<Row>, most: usize) -> Vec<Row> {
    rows.sort_by(|a, b| b.value.total_cmp(&a.value));
    rows.truncate(most);
    rows
}

/// They add up to the time that shares are taken of. A process that waits while another works
/// costs none of it, so waiting gets only what the work leaves.
fn parts(profile: &Profile) -> [(&'static str, &'static str, f64); 5] {
    let mut left = profile.base_seconds();
    let mut take = |seconds: f64| {
        // Less than a nanosecond is what rounding has left.
        let taken = if left < 1e-9 { 0.0 } else { seconds.min(left).max(0.0) };
        left -= taken;
        taken
    };
    let filesystem = take(profile.total(CallClass::Filesystem).seconds);
    let other = take(profile.total(CallClass::Other).seconds);
    let own = take(profile.time.map_or(0.0, |time| time.user_seconds));
    let unattributed = take(profile.time.map_or(0.0, |time| time.unattributed_seconds));
    let waiting = take(profile.total(CallClass::Waiting).seconds);
    let rest = if profile.time.is_some() { "unattributed" } else { "outside any call" };
    [
        (FILESYSTEM, "the filesystem", filesystem),
        (OTHER, "other system calls", other),
        (OWN, "its own computing", own),
        (WAITING, "waiting for something else", waiting),
        (REST, rest, unattributed + take(f64::INFINITY)),
    ]
}

pub fn processes_and_paths(document: &Document, lead: &str) -> Vec<Markup> {
    let Some(profile) = profile::only(document) else { return Vec::new() };
    let of_place = |it: &Place| (it.path.to_string(), it.seconds, it.calls);
    let of_program = |it: &ProgramTime| {
        let processes = (it.processes > 1).then(|| format!(" × {}", units::count(it.processes)));
        let name = format!("{}{}", it.program, processes.unwrap_or_default());
        (name, it.filesystem_seconds, it.filesystem_calls)
    };
    let all: [(_, Vec<_>); 3] = [
        ("filesystem calls by program", profile.programs.iter().map(of_program).collect()),
        ("by directory", profile.directories.iter().map(of_place).collect()),
        ("by file", profile.files.iter().map(of_place).collect()),
    ];
    let chart = |(title, rows): (_, Vec<(String, f64, u64)>)| {
        let row = |(name, seconds, calls)| row(profile, name, FILESYSTEM, seconds, calls);
        let rows = rows.into_iter().take(MOST_PLACES).map(row).collect();
        Rows::new(headed(lead, title), axis(profile), rows).draw()
    };
    all.into_iter().filter_map(chart).collect()
}

pub fn calls(document: &Document, lead: &str) -> Vec<Markup> {
    let mut charts = Vec::new();
    for (lead, profile) in named(document, lead) {
        charts.extend(working(&headed(&lead, "by system call"), profile));
        // Of many profiles, one chart each is enough.
        if document.profiles.len() == 1 {
            let mount = |MountTime { place, fs_type, .. }: &MountTime| {
                row(
                    profile,
                    format!("{} ({fs_type})", place.path),
                    FILESYSTEM,
                    place.seconds,
                    place.calls,
                )
            };
            let mounts = profile.mounts.iter().take(MOST_ROWS).map(mount).collect();
            let title = headed(&lead, "filesystem calls by mount");
            charts.extend(Rows::new(title, axis(profile), mounts).draw());
            let waiting = call_rows(profile, &[(CallClass::Waiting, WAITING)]);
            charts.extend(
                Rows::new(headed(&lead, "waiting for others"), axis(profile), waiting).draw(),
            );
        }
    }
    charts
}

/// The calls that are not waits.
fn working(title: &str, profile: &Profile) -> Option<Markup> {
    let working = [(CallClass::Filesystem, FILESYSTEM), (CallClass::Other, OTHER)];
    let rows = Rows::new(title.into(), axis(profile), call_rows(profile, &working));
    Rows { legend: vec![(FILESYSTEM, "filesystem"), (OTHER, "other work")], ..rows }.draw()
}

fn axis(profile: &Profile) -> Axis {
    if profile.untimed { Axis::linear("calls", Unit::Count) } else { SECONDS }
}

fn row(profile: &Profile, name: String, style: &'static str, seconds: f64, calls: u64) -> Row {
    let (value, note) =
        if profile.untimed { (calls as f64, String::new()) } else { (seconds, in_calls(calls)) };
    Row { name, style, value, note, ..Row::default() }
}

fn call_rows(profile: &Profile, classes: &[(CallClass, &'static str)]) -> Vec<Row> {
    let row = |syscall: &Syscall, (class, style): (CallClass, _)| {
        let part = syscall.part(class);
        Some(row(profile, syscall.name.clone(), style, part.seconds, part.calls))
            .filter(|it| it.value > 0.0)
    };
    let faults = profile.faults_as_call();
    let parts = (profile.syscalls.iter().chain(&faults))
        .flat_map(|syscall| classes.iter().map(move |class| (syscall, *class)));
    longest(parts.filter_map(|(syscall, class)| row(syscall, class)).collect(), MOST_ROWS)
}

fn in_calls(calls: u64) -> String {
    format!("in {} {}", units::count(calls), if calls == 1 { "call" } else { "calls" })
}

pub fn flames(document: &Document, lead: &str) -> Vec<Markup> {
    let graph = |(lead, profile): (String, &Profile)| {
        flame::draw(&headed(&lead, "sampled call stacks"), &profile.kernel.as_ref()?.stacks)
    };
    named(document, lead).into_iter().filter_map(graph).collect()
}
