//! From the tables to the profile's lists. Only here, after the command, do we look at files.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use super::mounts::MountIndex;
use super::{Directory, LISTED, Places, merge, path_in};
use crate::results::{ByteString, CallClass, CallKind, MountTime, Place, Profile, Tally};

/// The time allowed for each kind of look at the filesystem.
const LOOK_BUDGET: Duration = Duration::from_millis(250);
/// Lighter directories are not worth a look.
const RESOLVED: usize = 64;

impl Places {
    pub fn finish(mut self, profile: &mut Profile, origin_ns: u64) {
        // A call that never returned may mean a mount that would hang us too.
        let budget = if self.has_unfinished { Duration::ZERO } else { LOOK_BUDGET };
        let directories = self.settle_directories(Instant::now() + budget);
        if profile.lost_events == Some(0) {
            self.fit_mounts_to(profile.total(CallClass::Filesystem));
        }
        let missing = |place: &Place| place.missing.map(|missing| missing.seconds);
        let relisting = |place: &Place| {
            (place.listings > Some(1)).then(|| place.of_kind(CallKind::List).seconds)
        };
        profile.directories = heaviest(&directories, |place| Some(place.seconds));
        profile.searched = heaviest(&directories, missing);
        profile.relisted = heaviest(&directories, relisting);
        let files = self.files.take().into_iter().take(LISTED);
        profile.files = files.map(|(path, file)| named(path, file.calls)).collect();
        profile.slowest = self.slowest.into_iter().map(|slow| slow.since(origin_ns)).collect();

        let copy_ups = self.suspects.verify(&self.mounts.seen, origin_ns, Instant::now() + budget);
        let mounts = self.mounts.seen.into_iter().zip(copy_ups).map(|(seen, copy_ups)| MountTime {
            place: Place { path: seen.mount.point.into(), listings: None, ..seen.calls },
            fs_type: seen.mount.fs_type,
            copy_ups,
        });
        profile.mounts = mounts.filter(|mount| !mount.place.by_kind.is_empty()).collect();
        profile.mounts.sort_by(|a, b| b.place.seconds.total_cmp(&a.place.seconds));

        profile.unknown_path = Some(self.unknown);
        profile.path_sampling = Some(self.sampling).filter(|it| it.estimated_seconds > 0.0);
        // An estimate may overshoot the exact total.
        let (listed, all) = (self.listed_stats, profile.total_of(CallKind::Stat));
        profile.listed_stats = Some(Tally {
            calls: listed.calls.min(all.calls),
            errors: listed.errors.min(all.errors),
            seconds: listed.seconds.min(all.seconds),
        });
    }

    fn settle_directories(&mut self, deadline: Instant) -> Vec<Place> {
        let mut places = BTreeMap::<(Vec<u8>, MountIndex), Place>::new();
        for (rank, (key, mut directory)) in self.directories.take().into_iter().enumerate() {
            let mut path = path_in(&key).to_vec();
            if rank < RESOLVED
                && Instant::now() < deadline
                && let Some(real) = self.resolve(&path, &directory)
            {
                (path, directory.mount) = real;
            }
            self.settle(&path, &directory);
            merge(places.entry((path, directory.mount)).or_default(), &directory.calls);
        }
        places.into_iter().map(|((path, _), place)| named(path, place)).collect()
    }

    /// Shares out the error of sampling, so that the mounts add up to the exact total.
    fn fit_mounts_to(&mut self, exact: Tally) {
        let seen = &mut self.mounts.seen;
        let placed: Tally = seen.iter().map(|it| it.calls.total()).chain([self.unknown]).sum();
        let scaled: Tally = seen.iter().map(|mount| mount.scaled).sum();
        for mount in seen.iter_mut().filter(|mount| mount.scaled.seconds > 0.0) {
            let correction = |figure: fn(Tally) -> f64| {
                let own = figure(mount.scaled);
                ((figure(exact) - figure(placed)) * own / figure(scaled)).max(-own)
            };
            let calls = correction(|tally| tally.calls as f64).round() as i64;
            mount.calls.calls = mount.calls.calls.saturating_add_signed(calls);
            mount.calls.seconds += correction(|tally| tally.seconds);
        }
    }

    /// Where a directory really is, since a symbolic link may lead to another mount.
    fn resolve(&mut self, path: &[u8], directory: &Directory) -> Option<(Vec<u8>, MountIndex)> {
        let seen = &self.mounts.seen[directory.mount as usize];
        // Links such as /proc/self and /dev/fd mean something else to us than to the command.
        let is_personal = path.starts_with(b"/proc/") || path.starts_with(b"/dev/fd");
        if !directory.is_unresolved || !seen.is_visible || is_personal {
            return None;
        }
        // Names are often sought in directories that do not exist either.
        let given = ByteString::from_bytes(path);
        let real = given.as_path().ancestors().find_map(|ancestor| {
            let below = given.as_path().strip_prefix(ancestor).ok()?.components();
            let real = std::fs::canonicalize(ancestor).ok()?;
            Some(real.components().chain(below).collect::<std::path::PathBuf>())
        })?;
        let real = Some(real.into_os_string().into_vec()).filter(|real| real != path)?;
        let mount = self.mounts.find_ours(&real)?;
        Some((real, mount))
    }
}

fn named(path: Vec<u8>, place: Place) -> Place {
    Place { path: ByteString::from_bytes(path), ..place }
}

fn heaviest(places: &[Place], weight: impl Fn(&Place) -> Option<f64>) -> Vec<Place> {
    let mut weighed: Vec<_> = places.iter().filter_map(|p| Some((weight(p)?, p))).collect();
    weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
    weighed.into_iter().take(LISTED).map(|(_, place)| place.clone()).collect()
}
