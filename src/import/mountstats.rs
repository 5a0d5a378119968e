//! Copies of `/proc/self/mountstats`. What each NFS mount did between two of them is a profile.
//!
//! Tickets hold parts of the file, with the tabs turned to spaces, so each line stands alone.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::strace::unescaped;
use super::{imported, limits};
use crate::results::{
    ByteString, Document, Filesystem, MOUNTSTATS, MountTime, NfsRequests, Place, Profile, Target,
    grouped, units,
};

/// The warning on totals since the mount.
pub const ONE_SNAPSHOT: &str = "one-snapshot";
/// NFS 4.2 has about 70.
const MOST_OPERATIONS: usize = 200;
const MOUNTS_SHOWN: usize = 100;
const HOW: &str =
    "`cat /proc/self/mountstats > before; sleep 60; cat /proc/self/mountstats > after`";

/// One mount in one snapshot.
#[derive(Clone, Default)]
pub struct Reading {
    /// Which machine wrote it, where the lines say.
    writer: String,
    target: Target,
    /// Seconds since it was mounted.
    age: Option<u64>,
    /// Bytes read from the server and written to it.
    bytes: Option<[u64; 2]>,
    operations: BTreeMap<String, Counters>,
}

/// Totals since the mount.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Counters {
    requests: u64,
    transmissions: u64,
    queue_ms: u64,
    round_trip_ms: u64,
}

pub fn recognises(text: &str) -> bool {
    lines(text).any(|line| mount(&line).is_some())
}

/// Mail wraps a mount's first line, which is long. One of NFS ends with `statvers=`.
fn lines(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut lines = text.lines().map(str::trim).peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let is_cut = line.starts_with("device ") && !line.contains("statvers=");
        let is_rest =
            |next: &&str| is_cut && !next.starts_with("device ") && next.contains("statvers=");
        Some(lines.next_if(is_rest).map_or(line.into(), |rest| format!("{line} {rest}").into()))
    })
}

/// `device SERVER:/EXPORT mounted on POINT with fstype TYPE statvers=1.1`
fn mount(line: &str) -> Option<Target> {
    let (device, rest) = line.strip_prefix("device ")?.split_once(" mounted on ")?;
    let (point, rest) = rest.rsplit_once(" with fstype ")?;
    let point = ByteString::from_bytes(unescaped(point));
    let target = Target {
        path: point.clone(),
        mount_point: Some(point),
        device: Some(ByteString::from_bytes(unescaped(device))),
        fs_type: rest.split_whitespace().next()?.into(),
        ..Target::default()
    };
    (target.filesystem() == Filesystem::Nfs).then_some(target)
}

pub fn read(text: &str, writer: &str) -> Result<Vec<Reading>> {
    let (mut readings, mut is_within) = (Vec::<Reading>::new(), false);
    for line in lines(text) {
        let line = &*line;
        if line.starts_with("device ") {
            let target = mount(line);
            is_within = target.is_some();
            let new = |target| Reading { writer: writer.into(), target, ..Reading::default() };
            readings.extend(target.map(new));
            limits::check_rows(readings.len())?;
        } else if let Some(reading) =
            readings.last_mut().filter(|it| is_within && it.is_wrapped_at(line))
        {
            reading.target.mount_options += line;
        } else if let Some((reading, (name, rest))) = readings.last_mut().zip(line.split_once(':'))
            && is_within
        {
            let damaged = || format!("the mountstats are truncated or damaged at `{line}`");
            reading.take(name, rest.trim()).with_context(damaged)?;
        }
    }
    for reading in &readings {
        ensure!(
            reading.age.is_some() && !reading.operations.is_empty(),
            "the mountstats of {} are truncated: they lack the age or the per-op statistics",
            reading.target.path
        );
    }
    Ok(readings)
}

impl Reading {
    /// Mail wraps the options, which come just before the age.
    fn is_wrapped_at(&self, line: &str) -> bool {
        self.age.is_none()
            && line.contains('=')
            && !line.contains(char::is_whitespace)
            && !line.starts_with("opts:")
    }

    /// `None` if the line is one of ours, and damaged.
    fn take(&mut self, name: &str, rest: &str) -> Option<()> {
        let numbers =
            || rest.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>();
        let is_operation = !name.is_empty()
            && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
            && name.starts_with(|first: char| first.is_ascii_uppercase())
            && rest.bytes().next().is_none_or(|first| first.is_ascii_digit());
        match name {
            "opts" => self.target.mount_options = rest.into(),
            "age" => self.age = Some(rest.parse().ok()?),
            "bytes" => self.bytes = Some(numbers()?.get(4..6)?.try_into().ok()?),
            _ if is_operation && self.operations.len() < MOST_OPERATIONS => {
                let [requests, transmissions, _, _, _, queue_ms, round_trip_ms, _, ..] =
                    numbers()?[..]
                else {
                    return None;
                };
                let counters = Counters { requests, transmissions, queue_ms, round_trip_ms };
                self.operations.insert(name.into(), counters);
            }
            _ => {}
        }
        Some(())
    }

    /// The mount as it was when it had done nothing.
    fn at_first(&self) -> Self {
        let operations = self.operations.keys().map(|name| (name.clone(), Counters::default()));
        Self { age: Some(0), bytes: Some([0, 0]), operations: operations.collect(), ..self.clone() }
    }

    fn since(&self, earlier: &Self) -> Result<MountTime> {
        let mut nfs = BTreeMap::new();
        for (name, now) in &self.operations {
            let Some(then) = earlier.operations.get(name) else { continue };
            let requests = now.requests.checked_sub(then.requests).with_context(|| {
                format!(
                    "the counters of {} went down between the snapshots: it was mounted again, or \
                     they are of different machines",
                    self.target.path
                )
            })?;
            // Some kernels let a sum of times go below zero.
            let seconds = |now: u64, then| (now.wrapping_sub(then) as i64).max(0) as f64 / 1000.0;
            let change = NfsRequests {
                requests,
                retransmissions: now
                    .transmissions
                    .saturating_sub(then.transmissions)
                    .saturating_sub(requests),
                round_trip_seconds: seconds(now.round_trip_ms, then.round_trip_ms),
                queue_seconds: seconds(now.queue_ms, then.queue_ms),
            };
            nfs.extend((requests > 0).then(|| (name.clone(), change)));
        }
        let moved = |way: usize| self.bytes?[way].checked_sub(earlier.bytes?[way]);
        let path = self.target.path.clone();
        Ok(MountTime {
            place: Place {
                path,
                bytes_read: moved(0),
                bytes_written: moved(1),
                ..Place::default()
            },
            fs_type: self.target.fs_type.clone(),
            mount_options: self.target.mount_options.clone(),
            nfs,
            ..MountTime::default()
        })
    }

    fn requests(&self) -> u128 {
        self.operations.values().map(|counters| u128::from(counters.requests)).sum()
    }
}

/// A document for each machine, from its first snapshot to its last.
pub fn documents(readings: &[Reading]) -> Result<Vec<Document>> {
    let machines = grouped(readings, |reading| &reading.writer);
    limits::check_results(machines.len())?;
    machines.iter().map(|(_, readings)| document(readings)).collect()
}

fn document(readings: &[&Reading]) -> Result<Document> {
    let mut document = imported(MOUNTSTATS, "");
    let mut mounts = grouped(readings.iter().copied(), |it| (&it.target.device, &it.target.path));
    mounts.iter_mut().for_each(|(_, all)| all.sort_by_key(|it| (it.age, it.requests())));
    let has_pairs = mounts.iter().any(|(_, all)| all.len() > 1);
    let mut profile = Profile { backend: MOUNTSTATS.into(), ..Profile::default() };
    let (mut seen, mut unpaired, mut spans) = (HashSet::new(), 0, Vec::new());
    for (_, all) in &mounts {
        let (last, at_first) = (all[all.len() - 1], all[0].at_first());
        let first = if has_pairs { all[0] } else { &at_first };
        unpaired += u64::from(has_pairs && all.len() == 1);
        // The mount points of one export share their counters.
        if (has_pairs && all.len() == 1) || !seen.insert((last.age, &last.operations)) {
            continue;
        }
        if first.operations.len() != last.operations.len() {
            let note = "One snapshot is cut short, so some operations are left out.";
            document.warn("snapshot-cut-short", note);
        }
        let (mount, span) = (last.since(first)?, last.age.unwrap_or(0) - first.age.unwrap_or(0));
        spans.push(span);
        if !mount.nfs.is_empty() {
            document.targets.push(last.target.clone());
            profile.mounts.push(mount);
        }
    }
    let longest = spans.iter().copied().max().unwrap_or(0);
    ensure!(
        !has_pairs || longest > 0,
        "the snapshots are of the same second; take two as in {HOW}"
    );
    // Mounts have different ages, and then no one time is true of all.
    let is_common = spans.iter().all(|span| span + 1 >= longest);
    profile.wall_seconds = Some(longest as f64).filter(|seconds| is_common && *seconds > 0.0);
    let busy = |mount: &MountTime| mount.nfs.values().map(|it| it.round_trip_seconds).sum::<f64>();
    profile.mounts.sort_by(|a, b| busy(b).total_cmp(&busy(a)));
    if profile.mounts.len() > MOUNTS_SHOWN {
        profile.mounts.truncate(MOUNTS_SHOWN);
        let shown: HashSet<_> = profile.mounts.iter().map(|mount| &mount.place.path).collect();
        document.targets.retain(|target| shown.contains(&target.path));
        document
            .warn("mounts-left-out", format!("Only the {MOUNTS_SHOWN} busiest mounts are shown."));
    }
    if !has_pairs {
        let note = format!(
            "One snapshot gives totals since each mount was made, which can hide a slow spell. \
             Give two, as from {HOW}."
        );
        document.warn(ONE_SNAPSHOT, note);
    }
    if unpaired > 0 {
        let count = units::count(unpaired);
        document
            .warn("mounts-unpaired", format!("Mounts left out, as in only one snapshot: {count}."));
    }
    if profile.mounts.is_empty() {
        let reason =
            "no mount sent a request between the snapshots; take them during the slow work";
        document.skip("NFS requests", reason, None);
    }
    document.profiles.push(profile);
    Ok(document)
}
