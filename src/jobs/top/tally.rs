//! Calls by mount and process, in bounded memory.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::calls::{Aggregate, Call, Heaviest, Location, Weighed};
use crate::results::{
    ByteString, CallClass, Calls, MountActivity, Place, ProcessActivity, Profile, Stall, Tally,
};

const PATHS_KEPT: usize = 256;
const PROCESSES_KEPT: usize = 64;
const PROCESSES_SHOWN: usize = 20;
const PATHS_SHOWN: usize = 5;

/// The calls of one process on one mount, or of all.
pub struct CallTotals {
    pub all: Aggregate,
    total: Tally,
}

impl Default for CallTotals {
    fn default() -> Self {
        Self { all: Aggregate::keeping(PATHS_KEPT), total: Tally::default() }
    }
}

impl CallTotals {
    pub fn add(&mut self, call: &Call<'_>, location: Location<'_>) {
        self.total += tally(call);
        for _ in 0..call.weight {
            self.all.by_name.add(call.name, CallClass::Filesystem, call.ns, call.outcome);
        }
        self.all.place(call, Some(location));
    }

    pub fn profile(&self, seconds: f64) -> Profile {
        let run = Profile {
            backend: "ebpf".into(),
            wall_seconds: Some(seconds),
            thread_seconds: Some(seconds.max(self.total.seconds)),
            call_inflation_ns: Some(0),
            ..Profile::default()
        };
        self.all.snapshot(run, |_| Stall::default())
    }
}

impl Weighed for CallTotals {
    fn seconds(&self) -> f64 {
        self.total.seconds
    }
}

pub fn tally(call: &Call<'_>) -> Tally {
    call.outcome.tally(call.ns.unwrap_or(0), call.weight)
}

pub struct OfMount {
    fs_type: String,
    total: Tally,
    pub processes: Heaviest<u32, CallTotals>,
}

/// By mount point.
#[derive(Default)]
pub struct ByMount(pub HashMap<Vec<u8>, OfMount>);

impl ByMount {
    pub fn entry(&mut self, point: &[u8], fs_type: &str) -> &mut OfMount {
        self.0.entry(point.into()).or_insert_with(|| OfMount {
            fs_type: fs_type.into(),
            total: Tally::default(),
            processes: Heaviest::keeping(PROCESSES_KEPT),
        })
    }

    pub fn add(&mut self, pid: u32, call: &Call<'_>, location: Location<'_>) {
        let mount = self.entry(&location.mount.point, &location.mount.fs_type);
        mount.total += tally(call);
        mount.processes.update(&pid, CallTotals::default, |calls| calls.add(call, location));
    }

    pub fn activity(
        &self,
        is_traced: bool,
        program: impl Fn(u32) -> ByteString,
    ) -> Vec<MountActivity> {
        let shown = |total: Tally| Calls {
            count: is_traced.then_some(total.calls),
            seconds: (is_traced || total.seconds > 0.0).then_some(total.seconds),
        };
        let of_process = |(pid, calls): (&u32, &CallTotals)| ProcessActivity {
            pid: *pid,
            program: program(*pid),
            calls: shown(calls.total),
            hottest: hottest(calls.profile(0.0)),
        };
        let of_mount = |(point, mount): (&Vec<u8>, &OfMount)| MountActivity {
            path: ByteString::from_bytes(&**point),
            fs_type: mount.fs_type.clone(),
            calls: shown(mount.total),
            requests: None,
            processes: mount.processes.sorted().take(PROCESSES_SHOWN).map(of_process).collect(),
        };
        self.0.iter().map(of_mount).collect()
    }
}

/// A directory stands for its files, unless one of them has most of its time.
fn hottest(profile: Profile) -> Vec<(ByteString, f64)> {
    let name = |directory: &Place| {
        let inside = |file: &&Place| file.path.as_path().parent() == Some(directory.path.as_path());
        let file =
            profile.files.iter().find(inside).filter(|it| it.seconds > directory.seconds / 2.0);
        let place = file.unwrap_or(directory);
        (place.path.clone(), place.seconds)
    };
    profile.directories.iter().take(PATHS_SHOWN).map(name).collect()
}

pub fn busiest_first(a: &MountActivity, b: &MountActivity) -> Ordering {
    let time = |it: &MountActivity| {
        it.calls.seconds.unwrap_or(0.0).max(it.requests.map_or(0.0, |it| it.seconds))
    };
    time(b).total_cmp(&time(a)).then_with(|| a.path.cmp(&b.path))
}
