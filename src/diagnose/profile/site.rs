//! A command's calls on one mount, which is all that a rule judges at a time.

use super::stake::{Stake, WORTHWHILE_SHARE};
use super::work::portion;
use crate::results::units::{count, seconds};
use crate::results::{
    ByteString, CallClass, CallKind, Filesystem, MountTime, Place, Profile, Syscall, Tally, Target,
    common_ancestor, name_in_prose,
};

pub struct Site<'a> {
    pub profile: &'a Profile,
    /// Its path is empty for the calls whose mount is unknown, as all are in a log.
    pub mount: MountTime,
    /// The mount's type and options.
    pub target: Target,
}

impl<'a> Site<'a> {
    pub fn all(profile: &'a Profile) -> Vec<Self> {
        let unknown = profile.unknown_path.unwrap_or_default();
        let has_more =
            profile.mounts.is_empty() || profile.share(unknown.seconds) >= WORTHWHILE_SHARE;
        let mounts = profile.mounts.iter().cloned().chain(has_more.then(|| unplaced(profile)));
        let site = |mount: MountTime| {
            let (fs_type, mount_options) = (mount.fs_type.clone(), mount.mount_options.clone());
            Self { profile, mount, target: Target { fs_type, mount_options, ..Target::default() } }
        };
        mounts.map(site).collect()
    }

    pub fn point(&self) -> Option<&ByteString> {
        Some(&self.mount.place.path).filter(|path| !path.as_bytes().is_empty())
    }

    pub fn filesystem(&self) -> Filesystem {
        self.target.filesystem()
    }

    /// Such as ` on /mnt`.
    pub fn on(&self) -> String {
        self.point().map(|point| format!(" on {}", name_in_prose(point))).unwrap_or_default()
    }

    /// Whether `path` is on this mount, and not on one beneath it.
    pub fn holds(&self, path: &ByteString) -> bool {
        let points = self.profile.mounts.iter().map(|mount| &mount.place.path);
        let above = points.filter(|point| path.as_path().starts_with(point.as_path()));
        above.max_by_key(|point| point.as_bytes().len()) == self.point()
    }

    /// Those of `places` that are on this mount.
    pub fn among(&self, places: &'a [Place]) -> impl Iterator<Item = &'a Place> {
        places.iter().filter(|place| self.holds(&place.path))
    }

    pub fn files(&self) -> impl Iterator<Item = &'a Place> {
        self.among(&self.profile.files)
    }

    pub fn directories(&self) -> impl Iterator<Item = &'a Place> {
        self.among(&self.profile.directories)
    }

    pub fn of_kind(&self, kind: CallKind) -> Tally {
        self.mount.place.of_kind(kind)
    }

    /// The calls of one kind, less those on names that do not exist.
    pub fn existing(&self, kind: CallKind) -> Tally {
        self.of_kind(kind).less(self.mount.place.failed(kind, "ENOENT"))
    }

    pub fn missing(&self) -> Tally {
        self.mount.place.missing.unwrap_or_default()
    }

    pub fn stake(&self, parts: impl IntoIterator<Item = Tally>) -> Stake {
        Stake::net(self.profile, parts.into_iter().sum())
    }

    /// A number of calls, marked if quick ones were only sampled.
    pub fn count(&self, calls: u64) -> String {
        let about = if self.mount.place.estimated { "about " } else { "" };
        format!("{about}{}", count(calls))
    }

    /// The system calls of these kinds, the most time first.
    pub fn calls(&self, kinds: &[CallKind]) -> Vec<(&str, Tally)> {
        let calls = self.mount.place.by_call.iter().map(|(name, tally)| (name.as_str(), *tally));
        let is_wanted = |name| CallKind::of(name).is_some_and(|kind| kinds.contains(&kind));
        let mut calls: Vec<_> = calls.filter(|(name, _)| is_wanted(name)).collect();
        calls.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
        calls
    }

    /// Such as `600 openat (1.20 s) and 600 write (610 ms)`: the calls that took most of the time.
    pub fn main_calls(&self, kinds: &[CallKind]) -> String {
        const NAMED: usize = 5;
        let calls = self.calls(kinds);
        let least = calls.first().map_or(0.0, |(_, tally)| tally.seconds / 10.0);
        let main = calls.iter().filter(|(_, tally)| tally.seconds >= least).take(NAMED);
        let described = |(name, tally): &(&str, Tally)| {
            let time = seconds(self.profile.net_seconds(*tally));
            format!("{} {name} ({time})", count(tally.calls))
        };
        let about = if self.mount.place.estimated { "about " } else { "" };
        format!("{about}{}", listed(main.map(described).collect()))
    }

    /// The directory that holds those in which `part` took most time.
    pub fn tree(&self, places: &'a [Place], part: impl Fn(&Place) -> Tally) -> Option<ByteString> {
        let most = self.among(places).map(|place| part(place).seconds).fold(0.0, f64::max);
        let busy = self.among(places).filter(|it| most > 0.0 && part(it).seconds >= most / 10.0);
        let common = common_ancestor(busy.map(|place| place.path.as_path()));
        // A log shows no mounts, so its directories may have nothing in common.
        self.point().map(|point| common.map_or_else(|| point.clone(), Into::into))
    }

    /// The same for calls of these kinds.
    pub fn tree_of(&self, kinds: &[CallKind]) -> Option<ByteString> {
        self.tree(&self.profile.directories, |place| of_kinds(place, kinds))
    }
}

/// The filesystem calls that no mount accounts for.
fn unplaced(profile: &Profile) -> MountTime {
    let mut place =
        if profile.mounts.is_empty() { parts_in_a_log(profile) } else { Place::default() };
    for syscall in &profile.syscalls {
        let Some(kind) = CallKind::of(&syscall.name) else { continue };
        let placed = profile.mounts.iter().filter_map(|it| it.place.by_call.get(&syscall.name));
        let rest = syscall.part(CallClass::Filesystem).less(placed.copied().sum());
        place.add(kind, rest);
        place.by_call.insert(syscall.name.clone(), rest);
    }
    MountTime { place, ..MountTime::default() }
}

/// The parts of the calls that a mount would hold. Those that only the listed directories show
/// are taken to be as common in the rest.
fn parts_in_a_log(profile: &Profile) -> Place {
    let mut seen = Place::default();
    profile.directories.iter().for_each(|directory| seen.merge(directory));
    let opens = profile.total_of(CallKind::Open);
    let creates = seen.creates.map(|creates| {
        let share = creates.calls as f64 / seen.of_kind(CallKind::Open).calls.max(1) as f64;
        let calls = (opens.calls as f64 * share).round() as u64;
        if calls == creates.calls { creates } else { portion(opens, calls) }
    });
    let sum =
        |part: fn(&Syscall) -> Option<Tally>| Some(profile.syscalls.iter().filter_map(part).sum());
    let moved = |kind| profile.of_kind(kind).filter_map(|it| it.bytes).reduce(u64::saturating_add);
    for syscall in &profile.syscalls {
        let missing = syscall.missing.map(|missing| ("ENOENT".into(), missing));
        seen.failures.entry(syscall.name.clone()).or_default().extend(missing);
    }
    Place {
        failures: seen.failures,
        missing: sum(|syscall| syscall.missing),
        tiny: sum(|syscall| syscall.tiny),
        creates,
        bytes_read: moved(CallKind::Read),
        bytes_written: moved(CallKind::Write),
        ..Place::default()
    }
}

pub fn of_kinds(place: &Place, kinds: &[CallKind]) -> Tally {
    kinds.iter().map(|kind| place.of_kind(*kind)).sum()
}

/// The place with the most time by `part`, if any has some.
pub fn worst<'a>(
    places: impl IntoIterator<Item = &'a Place>,
    part: impl Fn(&Place) -> Tally,
) -> Option<&'a Place> {
    let places = places.into_iter().filter(|place| part(place).seconds > 0.0);
    places.max_by(|a, b| part(a).seconds.total_cmp(&part(b).seconds))
}

/// Such as ` in /mnt/tree`.
pub fn within(tree: Option<&ByteString>) -> String {
    tree.map(|tree| format!(" in {}", name_in_prose(tree))).unwrap_or_default()
}

/// A path as a word of a command.
pub fn word(path: Option<&ByteString>) -> String {
    path.map_or_else(|| "DIR".into(), ByteString::shell_word)
}

/// Such as `a, b and c`.
pub fn listed(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}
