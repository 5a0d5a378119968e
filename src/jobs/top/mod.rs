//! `fswhy top`: who uses which mount, interval by interval.

mod tally;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::calls::Process;
use crate::diagnose::diagnose;
use crate::host::machine::begin_document;
use crate::host::mounts::{self, Mount};
use crate::host::requests::Requests;
use crate::results::{
    Activity, ByteString, Document, Finding, HungCall, Profile, Severity, Tally, name_in_prose,
    refuse, units,
};
use crate::sys::signals;
use crate::trace::machine::Machine;
use tally::{ByMount, CallTotals};

/// How long a directory gets to answer, before its mount is told from its name alone.
const PATIENCE: Duration = Duration::from_secs(1);
/// The processes of each mount whose calls are diagnosed.
const DIAGNOSED: usize = 3;
/// The most findings, and the most hung calls, that a run keeps.
const MOST_KEPT: usize = 32;
/// They hold no files, and monitoring tools read them all the time.
const KERNEL_VIEWS: [&str; 9] =
    ["proc", "sysfs", "cgroup", "cgroup2", "devtmpfs", "devpts", "debugfs", "tracefs", "bpf"];

pub struct Top {
    machine: Machine,
    /// Mount points; all mounts if there are none.
    chosen: Vec<Vec<u8>>,
    heading: Document,
    began: (Instant, Requests),
    interval_began: (Instant, Requests),
    calls: CallTotals,
    by_mount: ByMount,
    programs: BTreeMap<u32, ByteString>,
    /// The latest of each id for each program.
    findings: BTreeMap<(String, ByteString), Finding>,
    hung: Vec<HungCall>,
    lost: u64,
}

impl Top {
    pub fn start(directories: &[PathBuf]) -> Result<Self> {
        let chosen = directories.iter().map(|it| mount_point(it)).collect::<Result<_>>()?;
        let (machine, mut heading) = (Machine::watch(), begin_document("top"));
        if let Some(why) = machine.why_not_traced() {
            let message = format!(
                "Calls are not counted, since eBPF is not to be had: {why:#}. Requests are those \
                 of all users. Times are samples of the waiting processes that /proc lets you see."
            );
            heading.warn("top-not-traced", message);
        }
        let now = || (Instant::now(), Requests::read());
        Ok(Self {
            machine,
            chosen,
            heading,
            began: now(),
            interval_began: now(),
            calls: CallTotals::default(),
            by_mount: ByMount::default(),
            programs: BTreeMap::new(),
            findings: BTreeMap::new(),
            hung: Vec::new(),
            lost: 0,
        })
    }

    /// Watches until `end`, a signal or `is_over`, and gives what happened meanwhile.
    pub fn interval(&mut self, end: Instant, is_over: impl Fn() -> bool) -> Document {
        let (mut by_mount, mut by_process) = (ByMount::default(), HashMap::<u32, Tally>::new());
        while Instant::now() < end && signals::received().is_none() && !is_over() {
            self.machine.poll(end, &mut |pid, call, location| {
                if is_shown(&self.chosen, &location.mount.point, &location.mount.fs_type) {
                    by_mount.add(pid, call, location);
                    self.by_mount.add(pid, call, location);
                    self.calls.add(call, location);
                    *by_process.entry(pid).or_default() += tally::tally(call);
                }
            });
        }
        let since = std::mem::replace(&mut self.interval_began, (Instant::now(), Requests::read()));
        let mut activity =
            self.activity(&mut by_mount, &since, |top, pid| top.machine.program(pid));
        let concerns_us = |point: &Vec<u8>| is_shown(&self.chosen, point, "");
        let hung = self.machine.hung().into_iter();
        activity.hung =
            hung.filter(|(_, at)| at.as_ref().is_none_or(concerns_us)).map(|it| it.0).collect();
        activity.hung.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        activity.hung.truncate(MOST_KEPT);
        let mut document = self.heading.clone();
        document.findings = self.diagnose(&by_mount, activity.seconds);
        self.remember(by_process, &activity.hung);
        let lost = self.machine.end_interval();
        self.lost += lost;
        finished(document, activity, lost)
    }

    /// The whole run.
    pub fn finish(mut self) -> Document {
        let mut by_mount = std::mem::take(&mut self.by_mount);
        let program = |top: &Self, pid| top.programs.get(&pid).cloned().unwrap_or_default();
        let activity = self.activity(&mut by_mount, &self.began, program);
        let mut document = self.heading.clone();
        let mut profile = self.calls.profile(activity.seconds);
        if !self.is_traced() {
            // Samples say who waited, and count nothing.
            let Profile { processes, wall_seconds, .. } = profile;
            profile =
                Profile { backend: "proc".into(), processes, wall_seconds, ..Profile::default() };
        }
        document.profiles.push(profile);
        document.findings = self.findings.into_values().collect();
        document
            .findings
            .sort_by(|a, b| b.wall_share.unwrap_or(0.0).total_cmp(&a.wall_share.unwrap_or(0.0)));
        finished(document, Activity { hung: self.hung, ..activity }, self.lost)
    }

    fn is_traced(&self) -> bool {
        self.machine.why_not_traced().is_none()
    }

    fn activity(
        &self,
        by_mount: &mut ByMount,
        (since, earlier): &(Instant, Requests),
        program: impl Fn(&Self, u32) -> ByteString,
    ) -> Activity {
        let (ended, now) = &self.interval_began;
        let mut requests = BTreeMap::new();
        let mut table = mounts::table().unwrap_or_default();
        table.retain(|it| is_shown(&self.chosen, point_of(it), &it.fs_type));
        // Mounts of one filesystem share its counters, so the first stands for them all.
        let mut devices = std::collections::HashSet::new();
        for mount in &table {
            let sent = now.since(earlier, mount);
            let is_busy = sent.is_some_and(|it| it.calls > 0) && devices.insert(mount.device);
            if is_busy || !self.chosen.is_empty() {
                by_mount.entry(point_of(mount), &mount.fs_type);
            }
            requests.insert(point_of(mount), sent);
        }
        let mut mounts = by_mount.activity(self.is_traced(), |pid| program(self, pid));
        for mount in &mut mounts {
            mount.requests = requests.get(mount.path.as_bytes()).copied().flatten();
        }
        mounts.sort_by(tally::busiest_first);
        Activity {
            ended: jiff::ZonedDateTime::now().strftime("%FT%T%:z").to_string(),
            seconds: ended.duration_since(*since).as_secs_f64(),
            mounts,
            hung: Vec::new(),
        }
    }

    /// Each busy process is judged alone, as if it had been profiled for the interval.
    fn diagnose(&mut self, by_mount: &ByMount, seconds: f64) -> Vec<Finding> {
        let mut found = Vec::new();
        let traced = by_mount.0.values().filter(|_| self.is_traced()).collect::<Vec<_>>();
        for (pid, calls) in traced.iter().flat_map(|it| it.processes.sorted().take(DIAGNOSED)) {
            let mut document = Document::default();
            document.profiles.push(calls.profile(seconds));
            diagnose(&mut document);
            let slow = document.findings.into_iter().find(|it| it.severity == Severity::Slow);
            let Some(mut finding) = slow else { continue };
            let program = self.machine.program(*pid);
            finding.summary = format!("{} ({pid}): {}", name_in_prose(&program), finding.summary);
            let key = (finding.id.clone(), program);
            if self.findings.len() < MOST_KEPT || self.findings.contains_key(&key) {
                self.findings.insert(key, finding.clone());
            }
            found.push(finding);
        }
        found.sort_by(|a, b| b.wall_share.unwrap_or(0.0).total_cmp(&a.wall_share.unwrap_or(0.0)));
        found
    }

    fn remember(&mut self, by_process: HashMap<u32, Tally>, hung: &[HungCall]) {
        for (pid, tally) in by_process {
            let program = self.machine.program(pid);
            let process = Process { pid, program: program.as_bytes().into() };
            let calls = if self.is_traced() { tally.calls } else { 0 };
            self.calls.all.by_process.add(&process, Tally { calls, ..tally });
            self.programs.insert(pid, program);
        }
        let kept = self.by_mount.0.values().flat_map(|mount| mount.processes.sorted());
        let kept: std::collections::HashSet<_> = kept.map(|(pid, _)| *pid).collect();
        self.programs.retain(|pid, _| kept.contains(pid));
        for call in hung {
            let is_earlier = |it: &HungCall| (it.pid, &it.path) == (call.pid, &call.path);
            self.hung.retain(|it| !is_earlier(it) || it.seconds > call.seconds);
            self.hung.push(call.clone());
        }
        self.hung.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        self.hung.truncate(MOST_KEPT);
    }
}

fn finished(mut document: Document, activity: Activity, lost: u64) -> Document {
    if lost > 0 {
        let message =
            format!("{} events were lost, so figures may be too low.", units::count(lost));
        document.warn("lost-events", message);
    }
    (document.run.seconds, document.activity) = (Some(activity.seconds), Some(activity));
    document
}

fn is_shown(chosen: &[Vec<u8>], point: &[u8], fs_type: &str) -> bool {
    match chosen {
        [] => !KERNEL_VIEWS.contains(&fs_type),
        points => points.iter().any(|it| it == point),
    }
}

fn point_of(mount: &Mount) -> &[u8] {
    mount.point.as_os_str().as_encoded_bytes()
}

/// The mount may be dead, which is when somebody wants to watch it.
fn mount_point(directory: &Path) -> Result<Vec<u8>> {
    let (table, typed) = (mounts::table()?, std::path::absolute(directory)?);
    let holder = |path: &Path| {
        path.ancestors().find_map(|above| table.iter().rfind(|mount| mount.point == above))
    };
    if let Some(mount) = table.iter().rfind(|mount| mount.point == typed) {
        return Ok(point_of(mount).into());
    }
    let (sender, resolved) = crossbeam_channel::bounded(1);
    let asked = typed.clone();
    std::thread::Builder::new().spawn(move || sender.send(asked.canonicalize()))?;
    let path = match resolved.recv_timeout(PATIENCE) {
        Ok(Ok(real)) => real,
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => {
            refuse!("{} does not exist; name a directory on the mount", ByteString::from(directory))
        }
        _ => typed,
    };
    Ok(holder(&path).map_or(b"/".as_slice(), point_of).into())
}
