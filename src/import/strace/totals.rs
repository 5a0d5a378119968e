//! Puts each of a log's calls in its class, and feeds it to the aggregate.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::calls::Begun;
use super::line;
use super::processes::{Subject, open_flags};
use crate::calls::{Aggregate, Call, Flags, Location, Mount, Outcome, Process};
use crate::results::{CallClass, CallKind, Document, Profile, SlowCall, Stall, Tally, units};

const PATHS_KEPT: usize = 50_000;
/// An open that took less than this did not wait for the other end of a named pipe.
const BLOCKED_SECONDS: f64 = 0.001;
/// What a call without a time weighs, so that the lists keep the paths with the most calls.
const NOMINAL_NS: u64 = 1;

/// By the call's name and its process.
type Opens = BTreeMap<(String, Option<Process>), Tally>;

#[derive(Default)]
pub struct Totals {
    calls: Aggregate,
    entries_listed: Option<u64>,
    /// Reads and writes of descriptors that were open before the log began.
    unknown_descriptor: Tally,
    has_unknown_process: bool,
    /// Paths that a stat has shown to be named pipes.
    pipes: HashSet<PathBuf>,
    /// Kept in case a later stat shows that they waited for a pipe's other end.
    slow_opens: HashMap<PathBuf, Opens>,
    timed: u64,
    untimed: u64,
}

impl Totals {
    pub fn new() -> Self {
        Self { calls: Aggregate::keeping(PATHS_KEPT), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.by_name.is_empty()
    }

    pub fn add_unfinished(&mut self, name: &str) {
        if !matches!(name, "exit" | "exit_group") {
            self.calls.by_name.add(name, CallClass::of(name), None, &Outcome::Unfinished);
        }
    }

    pub fn add(
        &mut self,
        call: &Begun,
        end: &line::Outcome,
        subject: &Subject,
        process: Option<&Process>,
    ) {
        *(if end.seconds.is_some() { &mut self.timed } else { &mut self.untimed }) += 1;
        let ns = end.seconds.map(|seconds| (seconds * 1e9).round() as u64);
        let returned = || Outcome::Returned(end.value.parse().unwrap_or(0));
        let outcome = &end.error.map_or_else(returned, |error| Outcome::Failed(error.into()));
        let (name, tally) = (&call.name, outcome.tally(ns.unwrap_or(NOMINAL_NS), 1));
        let class = self.classify(call, subject, process, tally);
        self.calls.by_name.add(name, class, ns, outcome);
        let kind = CallKind::of(name).unwrap_or(CallKind::Control);
        let path = subject.path().map(|path| path.as_os_str().as_bytes());
        let has = |command| name.starts_with("fcntl") && call.arguments.contains(command);
        let is_lock = name == "flock" || has("_SETLK") || has("_GETLK");
        let flags = Flags::new(subject.open_flags() | open_flags(call), is_lock);
        let (began_at, thread) = (call.at, call.pid);
        let ns = ns.or(Some(NOMINAL_NS));
        let whole = Call { name, kind, began_at, ns, outcome, weight: 1, thread, path, flags };
        if class != CallClass::Filesystem {
            if is_lock {
                self.calls.waits.add_lock(&whole);
            }
            return;
        }
        match process {
            Some(process) => self.calls.by_process.add(process, tally),
            None => self.has_unknown_process = true,
        }
        if kind == CallKind::List {
            self.count_entries(&call.arguments, *outcome == Outcome::Returned(0));
        }
        let is_by_name = matches!(subject, Subject::Named(_));
        self.calls.place(&whole, Some(Location { is_by_name, ..Location::on(&Mount::default()) }));
    }

    fn classify(
        &mut self,
        call: &Begun,
        subject: &Subject,
        process: Option<&Process>,
        tally: Tally,
    ) -> CallClass {
        let (kind, on_stream) = (CallKind::of(&call.name), CallClass::on_stream(&call.name));
        let is_pipe = subject.path().is_some_and(|path| self.pipes.contains(path));
        let waits_for_lock = call.name.starts_with("fcntl") && call.arguments.contains("_SETLKW");
        match (kind, subject) {
            (_, Subject::Stream) => return on_stream,
            _ if waits_for_lock => return CallClass::Waiting,
            (_, Subject::Open(..)) if matches!(&*call.name, "mmap" | "io_submit") => {
                return CallClass::Filesystem;
            }
            (Some(CallKind::Async), _) => return on_stream,
            (Some(CallKind::Open), _) if is_pipe => return CallClass::Waiting,
            (_, Subject::Open(..)) if is_pipe => return on_stream,
            // It is as likely a socket as a file.
            (Some(_), Subject::Unknown) if on_stream == CallClass::Waiting => {
                self.unknown_descriptor += tally;
                return CallClass::Other;
            }
            _ => {}
        }
        match (kind, subject.path()) {
            (Some(CallKind::Stat), Some(path)) if call.arguments.contains("_mode=S_IFIFO") => {
                self.found_pipe(path);
            }
            (Some(CallKind::Open), Some(path))
                if tally.seconds >= BLOCKED_SECONDS && self.slow_opens.len() < 2 * PATHS_KEPT =>
            {
                let opens = self.slow_opens.entry(path.into()).or_default();
                *opens.entry((call.name.clone(), process.cloned())).or_default() += tally;
            }
            _ => {}
        }
        kind.map_or(on_stream, |_| CallClass::Filesystem)
    }

    /// Moves the earlier opens of `path` from the filesystem's time to waiting.
    fn found_pipe(&mut self, path: &Path) {
        self.pipes.insert(path.into());
        for ((name, process), opens) in self.slow_opens.remove(path).unwrap_or_default() {
            let path = path.as_os_str().as_bytes();
            self.calls.count_as_waiting(&name, path, &Mount::default(), opens);
            process.iter().for_each(|process| self.calls.by_process.remove(process, opens));
        }
    }

    /// strace says `/* 28 entries */`, and a listing has `.` and `..` once.
    fn count_entries(&mut self, arguments: &str, ends_listing: bool) {
        let count = || arguments.rsplit_once(" entries */")?.0.rsplit(' ').next()?.parse().ok();
        if let Some(entries) = count() {
            let total = self.entries_listed.unwrap_or(0).saturating_add(entries);
            self.entries_listed = Some(total.saturating_sub(2 * u64::from(ends_listing)));
        }
    }

    /// `None` if there was no whole call. `origin` is when the log began, if it has dates.
    pub fn finish(self, document: &mut Document, origin: Option<Timestamp>) -> Option<Profile> {
        if self.timed + self.untimed == 0 {
            return None;
        }
        let untimed = self.timed == 0;
        if self.untimed > 0 && !untimed {
            let calls = units::count(self.untimed);
            document.warn("calls-untimed", format!("Calls counted without a time: {calls}."));
        }
        if self.unknown_descriptor.calls > 0 {
            let note = format!(
                "{} went to descriptors that the log does not show being opened. They may be \
                 files or sockets, so they count as other calls; record with -y to tell.",
                match self.unknown_descriptor {
                    Tally { calls, .. } if untimed => format!("{} calls", units::count(calls)),
                    Tally { seconds, .. } => units::seconds(seconds),
                }
            );
            document.warn(super::UNKNOWN_DESCRIPTORS, note);
        }
        if self.calls.by_path.has_dropped_paths() {
            let note = "The log names so many paths that the quickest were forgotten on the way, \
                        so a path's figures may be too low. Those by system call are exact.";
            document.warn("paths-dropped", note);
        }
        let run = Profile { entries_listed: self.entries_listed, ..Profile::default() };
        let mut profile = self.calls.snapshot(run, |call| dated(call, origin));
        profile.unknown_path.take_if(|unknown| unknown.calls == 0);
        profile.listed_stats.take_if(|_| profile.directories.is_empty());
        // A list that lacked some processes could blame the wrong one.
        if self.has_unknown_process {
            profile.processes.clear();
            profile.programs.clear();
        }
        profile.slowest.retain(|call| call.seconds != crate::calls::seconds(NOMINAL_NS));
        if untimed {
            profile = Profile { untimed, ..profile.with_calls_of(0.0) };
            profile.syscalls.sort_by_key(|syscall| std::cmp::Reverse(syscall.calls));
        }
        Some(profile)
    }
}

fn dated(call: &SlowCall, origin: Option<Timestamp>) -> Stall {
    let offset = call.began_at.and_then(|at| SignedDuration::try_from_secs_f64(at).ok());
    let began = origin.zip(offset).and_then(|(origin, offset)| origin.checked_add(offset).ok());
    Stall {
        began: began.map(|began| format!("{began:.3}")).unwrap_or_default(),
        during: call.began_at.map(|at| format!("the log, {} in", units::seconds(at))),
        ..Stall::default()
    }
}
