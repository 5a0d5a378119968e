//! Whole calls from a log's lines, which other threads and the program's own output cut in pieces.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::arguments;
use super::line::{Body, Line, Outcome, Stamp, interrupted, outcome};
use super::lives::Lives;
use super::processes::{Processes, is_fork};
use super::totals::Totals;
use crate::results::{ByteString, Document, Profile};

const DAY: f64 = 86_400.0;
/// Below this, stamps in whole seconds are too coarse to give a wall time.
const LEAST_COARSE_SECONDS: f64 = 30.0;

/// A call that has begun.
pub struct Begun {
    pub pid: Option<u32>,
    pub name: String,
    pub arguments: String,
    pub at: Option<f64>,
}

#[derive(Default)]
pub struct Log {
    pub unread_lines: u64,
    /// Those since the last call. Lines after the end of a log are no part of it.
    trailing_lines: u64,
    clock: Clock,
    /// Calls marked `<unfinished ...>`, by thread.
    waiting: HashMap<Option<u32>, Begun>,
    /// The threads among those whose call is a fork.
    forking: BTreeSet<Option<u32>>,
    lives: Lives,
    /// A call whose line broke off because something else wrote to the same stream.
    broken: Option<Begun>,
    processes: Processes,
    totals: Totals,
    threads: HashSet<u32>,
    /// The first program run: its thread and its words.
    command: Option<(Option<u32>, Vec<ByteString>)>,
    exit_code: Option<u8>,
}

/// Seconds since the first line.
#[derive(Default)]
struct Clock {
    last_stamp: Option<f64>,
    now: Option<f64>,
    end: f64,
    coarse: bool,
}

impl Clock {
    fn advance(&mut self, stamp: Stamp) {
        self.coarse |= matches!(stamp, Stamp::Coarse(_));
        let step = match stamp {
            Stamp::Relative(step) => step,
            Stamp::Coarse(time) | Stamp::Absolute(time) => {
                let step = time - self.last_stamp.replace(time).unwrap_or(time);
                if step < -DAY / 2.0 && time < DAY { step + DAY } else { step }
            }
        };
        let now = self.now.map_or(0.0, |now| now + step);
        (self.now, self.end) = (Some(now), self.end.max(now));
    }

    /// Whether the stamp is well before the last one, and not just past midnight.
    fn goes_back(&self, stamp: Stamp) -> bool {
        const DISORDER_SECONDS: f64 = 2.0;
        let (Stamp::Coarse(time) | Stamp::Absolute(time)) = stamp else { return false };
        let back = self.last_stamp.map_or(0.0, |last| last - time);
        back > DISORDER_SECONDS && (time > DAY || back < DAY / 2.0)
    }

    fn precise_now(&self) -> Option<f64> {
        self.now.filter(|_| !self.coarse)
    }

    /// Only `-ttt` gives a date.
    fn origin(&self) -> Option<Timestamp> {
        let first = self.last_stamp.filter(|stamp| *stamp > 2.0 * DAY)? - self.now?;
        Timestamp::from_duration(SignedDuration::try_from_secs_f64(first).ok()?).ok()
    }

    fn wall_seconds(&self) -> Option<f64> {
        self.now.map(|_| self.end).filter(|wall| !self.coarse || *wall >= LEAST_COARSE_SECONDS)
    }
}

impl Log {
    pub fn new() -> Self {
        Self { totals: Totals::new(), ..Self::default() }
    }

    /// Whether the line is the first of another run.
    pub fn is_over_at(&self, line: &Line) -> bool {
        let Body::Call(name, _) = line.body else { return false };
        let has_ended = self.lives.are_over_at(line.pid, name, !self.forking.is_empty());
        has_ended || (name == "execve" && line.stamp.is_some_and(|it| self.clock.goes_back(it)))
    }

    pub fn take(&mut self, text: &str, line: &Line) {
        if !line.is_piece() {
            return self.take_other(text, line);
        }
        self.unread_lines += std::mem::take(&mut self.trailing_lines);
        self.unread_lines += u64::from(self.broken.take().is_some());
        line.stamp.into_iter().for_each(|stamp| self.clock.advance(stamp));
        self.threads.extend(line.pid);
        match line.body {
            Body::Call(name, rest) => {
                let fork = self.forking.first().and_then(|thread| self.waiting.get(thread));
                self.processes.meet(line.pid, fork);
                self.lives.meet(line.pid);
                let call = self.begin(line.pid, name);
                self.go_on(call, rest);
            }
            Body::Resumed(name, rest) => {
                let call = self.resume(line.pid, name);
                self.go_on(call, rest);
            }
            Body::Exit(status) => self.exit(line.pid, status),
            Body::Remark | Body::Unknown => {}
        }
    }

    fn take_other(&mut self, text: &str, line: &Line) {
        let ends_a_call = outcome(text).is_some() || interrupted(text).is_some();
        match self.broken.take_if(|_| ends_a_call) {
            Some(call) => self.go_on(call, text),
            None if line.body == Body::Remark => {
                // With a filter, a signal may be all that shows of a parent.
                if text.contains("--- SIG") {
                    self.lives.meet(line.pid);
                }
                line.stamp.into_iter().for_each(|stamp| self.clock.advance(stamp));
            }
            None => match glued_call(text) {
                Some(call) => self.take(call, &Line::parse(call)),
                None => self.trailing_lines += 1,
            },
        }
    }

    fn begin(&self, pid: Option<u32>, name: &str) -> Begun {
        Begun { pid, name: name.into(), arguments: String::new(), at: self.clock.precise_now() }
    }

    /// On standard error, a line names its thread only while there are several.
    fn resume(&mut self, pid: Option<u32>, name: &str) -> Begun {
        let same = |thread: &Option<u32>| self.waiting.get(thread).is_some_and(|c| c.name == name);
        // By then few can be left, however many were cut off.
        let anyone = self.waiting.keys().copied().take(if pid.is_none() { 64 } else { 0 });
        let thread = [pid, None].into_iter().chain(anyone).find(same);
        let call = thread.and_then(|thread| self.stop_waiting(thread));
        call.unwrap_or_else(|| Begun { at: None, ..self.begin(pid, name) })
    }

    fn stop_waiting(&mut self, thread: Option<u32>) -> Option<Begun> {
        self.forking.remove(&thread);
        self.waiting.remove(&thread)
    }

    fn go_on(&mut self, mut call: Begun, text: &str) {
        if let Some(arguments) = interrupted(text) {
            call.arguments += arguments;
            if let Some(abandoned) = self.stop_waiting(call.pid) {
                self.totals.add_unfinished(&abandoned.name);
            }
            if text.ends_with("<detached ...>") {
                self.lives.end(call.pid);
            }
            self.forking.extend(is_fork(&call.name).then_some(call.pid));
            self.waiting.insert(call.pid, call);
        } else if let Some((arguments, outcome)) = outcome(text) {
            call.arguments += arguments;
            self.end(&call, &outcome);
        } else {
            call.arguments += text.split("strace: Process ").next().unwrap_or(text);
            self.broken = Some(call);
        }
    }

    fn end(&mut self, call: &Begun, outcome: &Outcome) {
        if call.name == "execve" && self.command.is_none() && self.totals.is_empty() {
            let words =
                arguments::split(&call.arguments).nth(1).into_iter().flat_map(arguments::items);
            // A bare `...` marks a list that strace cut short.
            let word =
                |item: &str| arguments::string(item).or((item == "...").then(|| item.into()));
            let words = words.filter_map(word).map(ByteString::from_bytes);
            self.command = Some((call.pid, words.collect()));
        }
        if matches!(&*call.name, "exit" | "exit_group") {
            self.lives.end(call.pid);
            self.processes.forget(call.pid);
        } else if is_fork(&call.name) {
            self.lives.shows_forks = true;
            let child = arguments::descriptor(outcome.value).0;
            // It may have come and gone before its parent's call returned.
            child
                .filter(|it| !self.threads.contains(it))
                .into_iter()
                .for_each(|it| self.lives.meet(Some(it)));
        }
        if outcome.value.starts_with('?') && outcome.error.is_none() {
            return self.totals.add_unfinished(&call.name);
        }
        if let Some((began, seconds)) = call.at.zip(outcome.seconds) {
            self.clock.end = self.clock.end.max(began + seconds);
        }
        let subject = self.processes.subject(call);
        self.totals.add(call, outcome, &subject, self.processes.owner(call.pid));
        self.processes.apply(call, outcome, subject);
    }

    fn exit(&mut self, pid: Option<u32>, status: Option<u8>) {
        self.lives.end(pid);
        if let Some(call) = self.stop_waiting(pid) {
            self.totals.add_unfinished(&call.name);
        }
        self.processes.forget(pid);
        if self.command.as_ref().is_some_and(|(first, _)| *first == pid) {
            self.exit_code = status;
        }
    }

    /// `None` if there was no whole call.
    pub fn finish(mut self, document: &mut Document) -> Option<Profile> {
        for call in self.waiting.values().chain(&self.broken) {
            self.totals.add_unfinished(&call.name);
        }
        let profile = self.totals.finish(document, self.clock.origin())?;
        if self.broken.is_some() {
            document
                .warn("log-truncated", "The log is truncated: it ends in the middle of a call.");
        }
        Some(Profile {
            command: self.command.map(|(_, words)| words).unwrap_or_default(),
            exit_code: self.exit_code,
            wall_seconds: self.clock.wall_seconds(),
            threads: Some(self.threads.len() as u64).filter(|threads| *threads > 0),
            ..profile
        })
    }
}

/// A line of strace's that follows output of the program's with no newline between.
fn glued_call(text: &str) -> Option<&str> {
    let call = &text[text.find("[pid ").filter(|at| *at > 0)?..];
    matches!(Line::parse(call).body, Body::Call(..) | Body::Resumed(..)).then_some(call)
}
