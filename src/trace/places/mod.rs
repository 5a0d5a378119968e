//! Filesystem calls by mount, directory and file. Each call goes to its directory and its file;
//! a directory's calls go to its mount when it is dropped from the table, or at the end.

mod bounded;
mod copy_up;
mod finish;
mod mounts;
mod names;

use std::os::unix::ffi::OsStrExt;

use self::bounded::{Heaviest, Recent, Weighed};
use self::copy_up::Suspects;
use self::mounts::{MountIndex, Mounts};
use super::ledger::Outcome;
use super::seconds;
use super::shapes::{self, Special};
use crate::results::{ByteString, CallKind, PathSampling, Place, SlowCall, Tally};

/// The length of each list in the profile.
const LISTED: usize = 64;
/// A file's first few samples stand for themselves alone: most files are used only once.
const UNSCALED_SAMPLES: u32 = 4;

/// One filesystem call.
pub struct Call<'a> {
    pub number: u32,
    pub started_ns: u64,
    pub ns: u64,
    pub outcome: Outcome,
    /// How many calls it stands for.
    pub weight: u64,
    pub thread: i32,
    pub flags_argument: u64,
    /// `None` if the path is unknown.
    pub target: Option<Target<'a>>,
}

pub struct Target<'a> {
    pub mount_namespace: u64,
    /// The file behind the descriptor, or the directory that `name` starts from.
    pub base: &'a [u8],
    pub name: &'a [u8],
}

#[derive(Default)]
struct Directory {
    calls: Place,
    /// The part of `calls` that was scaled up from samples.
    scaled: Tally,
    mount: MountIndex,
    /// Stats of its entries by name.
    stats: Tally,
    /// Whether its path came from a name, and so may lead through a symbolic link.
    is_unresolved: bool,
}

#[derive(Default)]
struct File {
    calls: Place,
    samples: u32,
}

struct Timed {
    started_ns: u64,
    call: SlowCall,
}

#[derive(Default)]
pub struct Places {
    pub sampling: PathSampling,
    mounts: Mounts,
    /// By path, followed by the mount's index.
    directories: Heaviest<Directory>,
    files: Heaviest<File>,
    listed: Recent,
    listed_stats: Tally,
    /// The slowest first.
    slowest: Vec<Timed>,
    suspects: Suspects,
    unknown: Tally,
    has_unfinished: bool,
}

impl Places {
    pub fn record(&mut self, call: &Call<'_>) {
        let shape = shapes::of(call.number);
        let Some(kind) = shape.kind else { return };
        self.has_unfinished |= call.outcome == Outcome::Unfinished;
        if call.weight > 1 {
            self.sampling.estimated_seconds += seconds(call.ns * call.weight);
        }
        if shape.special == Special::Mount {
            self.mounts.changed();
        }
        let mut path = Vec::with_capacity(128);
        let has_subject = shape.descriptor.or(shape.path).is_some();
        let target = call.target.as_ref().filter(|_| has_subject);
        let mount = target.and_then(|target| {
            names::join(target.base, target.name, &mut path);
            self.mounts.find(&path, target.mount_namespace, call.thread, call.started_ns)
        });
        self.note_if_slow(call, target.map(|_| &path[..]));
        let Some((mount, target)) = mount.zip(target) else {
            return self.unknown += call.outcome.tally(call.ns, call.weight);
        };
        self.add_to_directory(call, kind, &path, mount, target.name);
        if kind == CallKind::List {
            self.listed.insert(&path);
        } else {
            self.add_to_file(call, kind, &path);
        }
        if self.mounts.seen[mount as usize].mount.fs_type == "overlay" {
            self.suspects.consider(call, &path, mount);
        }
    }

    fn add_to_directory(
        &mut self,
        call: &Call<'_>,
        kind: CallKind,
        path: &[u8],
        mount: MountIndex,
        name: &[u8],
    ) {
        let is_point = self.mounts.seen[mount as usize].mount.point.as_os_str().as_bytes() == path;
        let is_entry = kind != CallKind::List && !is_point;
        let directory = names::parent(path).filter(|_| is_entry).unwrap_or(path);
        let new = || Directory { mount, ..Directory::default() };
        let change = |directory: &mut Directory| {
            add(&mut directory.calls, call, kind, call.weight);
            if call.weight > 1 {
                directory.scaled += call.outcome.tally(call.ns, call.weight);
            }
            directory.is_unresolved |= name.contains(&b'/');
            if kind == CallKind::Stat && is_entry && !name.is_empty() {
                directory.stats += call.outcome.tally(call.ns, call.weight);
            }
        };
        let key = [directory, &mount.to_ne_bytes()].concat();
        for (key, dropped) in self.directories.update(&key, new, change) {
            self.settle(path_in(&key), &dropped);
        }
    }

    fn add_to_file(&mut self, call: &Call<'_>, kind: CallKind, path: &[u8]) {
        self.files.update(path, File::default, |file| {
            file.samples = file.samples.saturating_add((call.weight > 1).into());
            let weight = if file.samples > UNSCALED_SAMPLES { call.weight } else { 1 };
            add(&mut file.calls, call, kind, weight);
        });
    }

    /// Adds a directory that will change no more to the totals.
    fn settle(&mut self, path: &[u8], directory: &Directory) {
        let mount = &mut self.mounts.seen[directory.mount as usize];
        merge(&mut mount.calls, &directory.calls);
        mount.scaled += directory.scaled;
        if self.listed.contains(path) {
            self.listed_stats += directory.stats;
        }
    }

    fn note_if_slow(&mut self, call: &Call<'_>, path: Option<&[u8]>) {
        let rank = self.slowest.partition_point(|slow| slow.call.seconds >= seconds(call.ns));
        if rank < LISTED {
            self.slowest.insert(rank, Timed::new(call, path));
            self.slowest.truncate(LISTED);
        }
    }
}

fn path_in(directory_key: &[u8]) -> &[u8] {
    &directory_key[..directory_key.len() - size_of::<MountIndex>()]
}

fn add(place: &mut Place, call: &Call<'_>, kind: CallKind, weight: u64) {
    let tally = call.outcome.tally(call.ns, weight);
    add_kind(place, kind, tally);
    place.estimated |= call.weight > 1;
    match kind {
        _ if call.outcome.error() == Some(libc::ENOENT) => {
            *place.missing.get_or_insert_default() += tally;
        }
        CallKind::Read | CallKind::Write if call.outcome.is_tiny() => {
            *place.tiny.get_or_insert_default() += tally;
        }
        CallKind::List if call.outcome == Outcome::Returned(0) => {
            *place.listings.get_or_insert_default() += weight;
        }
        _ => {}
    }
}

fn add_kind(place: &mut Place, kind: CallKind, tally: Tally) {
    place.calls += tally.calls;
    place.errors += tally.errors;
    place.seconds += tally.seconds;
    *place.by_kind.entry(kind).or_default() += tally;
}

fn merge(place: &mut Place, other: &Place) {
    other.by_kind.iter().for_each(|(kind, tally)| add_kind(place, *kind, *tally));
    place.missing = place.missing.into_iter().chain(other.missing).reduce(plus);
    place.tiny = place.tiny.into_iter().chain(other.tiny).reduce(plus);
    place.listings = place.listings.into_iter().chain(other.listings).reduce(|a, b| a + b);
    place.estimated |= other.estimated;
}

fn plus(a: Tally, b: Tally) -> Tally {
    [a, b].into_iter().sum()
}

impl Timed {
    fn new(call: &Call<'_>, path: Option<&[u8]>) -> Self {
        let error_name = |error| {
            syscalls::Errno::new(error).name().map_or_else(|| format!("errno {error}"), Into::into)
        };
        let slow = SlowCall {
            name: shapes::name(call.number),
            seconds: seconds(call.ns),
            path: path.map(ByteString::from_bytes),
            began_at: None,
            thread: Some(call.thread as u32),
            error: call.outcome.error().map(error_name),
            unfinished: call.outcome == Outcome::Unfinished,
        };
        Self { started_ns: call.started_ns, call: slow }
    }

    fn since(self, origin_ns: u64) -> SlowCall {
        SlowCall { began_at: Some(seconds(self.started_ns.saturating_sub(origin_ns))), ..self.call }
    }
}

impl Weighed for Directory {
    fn seconds(&self) -> f64 {
        self.calls.seconds
    }
}

impl Weighed for File {
    fn seconds(&self) -> f64 {
        self.calls.seconds
    }
}
