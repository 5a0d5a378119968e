//! Follows the calls of one directory's threads, and tells when a stall begins and ends.
//!
//! A call is overdue once it has taken too long. A stall begins with the first overdue call, and
//! ends when none is left, so that one freeze that holds all three probes counts once.

use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::machine::Machine;
use super::record::{Answers, StallLog, Timeline};
use super::specimen::BLOCK;
use super::threads::{Answer, Call, Event, Threads};
use super::witness::{Surroundings, Witness};
use super::{News, WatchPlan, probes};
use crate::diagnose::cause_of_stall;
use crate::host::mounts;
use crate::host::pauses::clock_time;
use crate::results::{ByteString, Document, Probe, Stall, Target, WatchedDirectory};
use crate::sys::clock::now_ns;

const SECOND: u64 = 1_000_000_000;
/// Before we know what is usual, a call may take this long.
const FIRST_LIMIT: u64 = 2 * SECOND;
/// However slow the usual, a call of this length is a stall.
const LONGEST_LIMIT: u64 = 10 * SECOND;

pub struct Directory {
    around: Surroundings,
    events: Receiver<Event>,
    threshold: u64,
    interval: f64,
    /// What is usual for a probe that has yet to answer is no more than setting up took.
    setting_up: u64,
    waiting: Vec<WaitingCall>,
    witness: Option<Witness>,
    stall: Option<OpenStall>,
    last_stall_ended: u64,
    answers: Vec<(Probe, Answers)>,
    timeline: Timeline,
    log: StallLog,
    scratch: Option<ByteString>,
    /// How many have been filled.
    scratches: u64,
    /// The warnings, and what was skipped.
    remarks: Document,
    pub outcome: Option<Result<()>>,
}

struct WaitingCall {
    call: Call,
    /// Untimed work is many calls, and waits only for as long as its thread has not run.
    since: u64,
    ran: Duration,
    limit: u64,
    usual: Option<u64>,
    is_overdue: bool,
}

struct OpenStall {
    began: u64,
    at_seconds: f64,
    so_far: Stall,
}

impl Directory {
    pub fn start(path: &std::path::Path, plan: &WatchPlan, stop: Receiver<()>) -> Result<Self> {
        let (sender, events) = crossbeam_channel::unbounded();
        let WatchPlan { interval, read_only, .. } = *plan;
        Threads { directory: path.into(), interval, read_only, events: sender, stop }.start()?;
        Ok(Self {
            around: Surroundings::of(mounts::describe_untouched(path)),
            events,
            threshold: plan.threshold.as_nanos() as u64,
            interval: interval.as_secs_f64(),
            setting_up: 0,
            waiting: Vec::new(),
            witness: None,
            stall: None,
            last_stall_ended: 0,
            answers: Vec::new(),
            timeline: Timeline::new(interval.as_secs_f64()),
            log: StallLog::default(),
            scratch: None,
            scratches: 0,
            remarks: Document::default(),
            outcome: None,
        })
    }

    pub fn target(&self) -> &Target {
        &self.around.target
    }

    pub fn is_stalled(&self) -> bool {
        self.stall.is_some()
    }

    pub fn is_ready(&self) -> bool {
        !self.answers.is_empty()
    }

    /// The longest that any probe usually takes.
    pub fn pace(&self) -> Duration {
        let usual = self.answers.iter().filter_map(|(_, answers)| answers.usual_ns()).max();
        Duration::from_nanos(usual.unwrap_or(0))
    }

    /// Takes in what the threads have done, and looks at the calls that still wait.
    pub fn tick(&mut self, machine: &Machine, news: &mut Vec<News>) {
        // Read first, so that a call that is not known to have returned had not by now.
        let now = now_ns();
        while let Ok(event) = self.events.try_recv() {
            self.take(event, machine, news);
        }
        for waiting in self.waiting.iter_mut().filter(|it| it.call.probe.is_none()) {
            let ran = waiting.call.clock.used();
            if std::mem::replace(&mut waiting.ran, ran) != ran && !waiting.is_overdue {
                waiting.since = now;
            }
        }
        // Looking starts early, or a stall that is barely one would end unseen.
        let is_suspect =
            |it: &&WaitingCall| it.is_overdue || self.held(it, now, machine) >= it.limit / 2;
        match self.waiting.iter().filter(is_suspect).min_by_key(|it| it.since) {
            Some(WaitingCall { call, since, .. }) => {
                let new = || Witness::new(*since, &machine.waiting, &self.around);
                self.witness.get_or_insert_with(new).look(call.thread, &self.around);
            }
            None => self.witness = None,
        }
        (0..self.waiting.len()).for_each(|index| self.judge(index, now, machine, news));
        self.around.keep_up();
    }

    fn take(&mut self, event: Event, machine: &Machine, news: &mut Vec<News>) {
        match event {
            Event::Began(call) => self.begin(call),
            Event::Returned { thread, at, answer } => {
                if let Some(index) = self.waiting.iter().position(|it| it.call.thread == thread) {
                    // Untimed work is held only if it was seen asleep: it may just be long.
                    if self.waiting[index].call.probe.is_some() {
                        self.judge(index, at, machine, news);
                    }
                    let waiting = self.waiting.remove(index);
                    self.count(&waiting.call, at, answer, machine, news);
                    if waiting.is_overdue && !self.waiting.iter().any(|it| it.is_overdue) {
                        self.end_stall(at, machine, news);
                    }
                }
            }
            Event::Described(target) => self.around = Surroundings::of(target),
            Event::Scratch(path) => self.scratch = path,
            Event::Ready(mut probes) => {
                self.scratches += u64::from(self.scratch.is_some());
                probes.retain(|(probe, _)| self.answers.iter().all(|known| known.0 != *probe));
                for (probe, lack) in probes {
                    let Some(reason) = lack else {
                        self.answers.push((probe, Answers::to(probe)));
                        continue;
                    };
                    let (what, path) = (format!("{}s", probe.name()), &self.around.target.path);
                    self.remarks.skip(&what, &reason, Some(path));
                    news.push(News::Remark(format!("No {what} are made in {path}: {reason}.")));
                }
            }
            Event::Warning(id, message) => {
                self.remarks.warn(id, &message);
                news.push(News::Remark(message));
            }
            Event::Finished(outcome) => self.outcome = Some(outcome),
        }
    }

    fn begin(&mut self, call: Call) {
        let usual = self.answers.iter().find(|it| Some(it.0) == call.probe);
        let usual = usual.and_then(|(_, answers)| answers.usual_ns());
        let times_the = |usual: u64| (usual as f64 * Stall::TIMES_THE_USUAL) as u64;
        let limit = match (usual, call.probe) {
            (Some(usual), _) => times_the(usual).min(LONGEST_LIMIT),
            (None, Some(_)) => times_the(self.setting_up).min(FIRST_LIMIT),
            (None, None) => FIRST_LIMIT,
        };
        let (since, ran, limit) = (call.began, Duration::ZERO, limit.max(self.threshold));
        self.waiting.push(WaitingCall { call, since, ran, limit, usual, is_overdue: false });
    }

    /// The time for which the filesystem has kept a call, outside pauses and earlier stalls.
    fn held(&self, waiting: &WaitingCall, now: u64, machine: &Machine) -> u64 {
        let span = waiting.since.max(self.last_stall_ended).min(now)..now;
        (span.end - span.start).saturating_sub(machine.pauses.within(&span))
    }

    fn judge(&mut self, index: usize, now: u64, machine: &Machine, news: &mut Vec<News>) {
        let waiting = &self.waiting[index];
        if waiting.is_overdue || self.held(waiting, now, machine) < waiting.limit {
            return;
        }
        let began = waiting.since.max(self.last_stall_ended);
        if self.stall.is_none() {
            let new = || Witness::new(began, &machine.waiting, &self.around);
            let witness = self.witness.get_or_insert_with(new);
            witness.ask_who_is_busy(&machine.census, &self.around);
            let so_far = Stall {
                began: clock_time(began),
                seconds: (now - began) as f64 / 1e9,
                call: witness.call(),
                during: Some(waiting.call.during.into()),
                path: Some(self.around.target.path.clone()),
                usual_seconds: waiting.usual.map(|usual| usual as f64 / 1e9),
                unfinished: true,
                ..Stall::default()
            };
            news.push(News::Stall(so_far.clone().into()));
            self.stall = Some(OpenStall { began, at_seconds: machine.seconds_at(began), so_far });
        }
        self.waiting[index].is_overdue = true;
    }

    fn count(
        &mut self,
        call: &Call,
        at: u64,
        answer: Option<Answer>,
        machine: &Machine,
        news: &mut Vec<News>,
    ) {
        let latency = at - call.began;
        if !self.is_ready() {
            self.setting_up += latency;
        }
        let answers = self.answers.iter_mut().find(|it| Some(it.0) == call.probe);
        let (Some((probe, answers)), Some(answer)) = (answers, answer) else { return };
        let is_true = machine.pauses.within(&(call.began..at)) <= latency / 2;
        match &answer {
            Answer::Good { .. } if is_true => self.timeline.add_probe(
                *probe,
                machine.seconds_at(call.began),
                latency as f64 / 1e9,
            ),
            Answer::Failed(error) if !answers.has_failed() => {
                let (name, path) = (probe.name(), &self.around.target.path);
                news.push(News::Remark(format!("A {name} in {path} failed: {error}.")));
            }
            _ => {}
        }
        answers.add(answer, is_true.then_some(latency));
    }

    fn end_stall(&mut self, at: u64, machine: &Machine, news: &mut Vec<News>) {
        if let Some((at_seconds, stall)) = self.stall_until(at, machine) {
            let stall = Stall { unfinished: false, ..stall };
            self.timeline.add_stall(at_seconds, stall.seconds);
            self.log.add(stall.clone(), at_seconds, self.interval);
            news.push(News::Stall(stall.into()));
        }
        (self.stall, self.witness, self.last_stall_ended) = (None, None, at);
    }

    /// The stall that is on, and when in the run it began.
    fn stall_until(&mut self, now: u64, machine: &Machine) -> Option<(f64, Stall)> {
        let (open, witness) = self.stall.as_ref().zip(self.witness.as_mut())?;
        let mut stall = Stall {
            seconds: now.saturating_sub(open.began) as f64 / 1e9,
            paused_seconds: machine.pauses.within(&(open.began..now)) as f64 / 1e9,
            call: witness.call(),
            moment: Some(witness.moment(&self.around).into()),
            path: Some(self.around.target.path.clone()),
            ..open.so_far.clone()
        };
        stall.cause = Some(cause_of_stall(&stall, Some(&self.around.target)));
        Some((open.at_seconds, stall))
    }

    /// Adds all that is known so far.
    pub fn describe(&mut self, document: &mut Document, machine: &Machine) -> WatchedDirectory {
        let (mut log, mut timeline) = (self.log.clone(), self.timeline.clone());
        let stalled_for_seconds = self.stall_until(now_ns(), machine).map(|(at, stall)| {
            let seconds = stall.seconds;
            timeline.add_stall(at, seconds);
            log.add(stall, at, self.interval);
            seconds
        });
        let probes: Vec<_> = self.answers.iter().map(|(_, answers)| answers.figures()).collect();
        if let Some(writes) = probes.iter().find(|it| it.name == Probe::Write.name()) {
            *document.run.written_bytes.get_or_insert(0) +=
                self.scratches * (probes::READ_FILE_BYTES + BLOCK) + writes.answered * BLOCK;
        }
        if probes.iter().all(|it| it.answered + it.failed == 0) {
            let path = Some(&self.around.target.path);
            document.skip("any probe", "setting up took the whole run", path);
        }
        document.targets.push(self.around.target.clone());
        document.stalls.extend(log.longest);
        document.run.left_behind.extend(self.scratch.clone());
        document.skipped.extend(self.remarks.skipped.clone());
        document.warnings.extend(self.remarks.warnings.clone());
        WatchedDirectory {
            path: self.around.target.path.clone(),
            probes,
            stalls: log.by_cause,
            stalled_for_seconds,
            timeline: timeline.stretches,
        }
    }
}
