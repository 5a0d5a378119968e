//! The eBPF back end. The kernel counts and times every call itself, and sends us the paths of
//! the slow calls and of a sample of the quick ones.

mod excerpt;
mod layout;
mod programs;

use std::os::fd::OwnedFd;

use anyhow::{Result, ensure};
use aya::maps::{MapData, RingBuf};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::layout::{CALIBRATION, COUNTERS, Control, Event, Role};
use self::programs::Programs;
use super::ledger::Outcome;
use super::places::{Call, Target};
use super::process::{self, Attachment};
use super::recording::Recording;
use super::sampling::Sampler;
use super::{Options, Subject, TICK};
use crate::results::CallClass;
use crate::sys::child::Supervised;
use crate::sys::clock::now_ns;
use crate::sys::trace::wait;

const TRACEPOINTS: [&str; 5] =
    ["sched_process_fork", "sched_process_exec", "sched_process_exit", "sys_exit", "sys_enter"];

/// A path costs under a microsecond, which is little beside a call this slow.
const SLOW_NS: u64 = 20_000;

pub struct Tracer {
    programs: Programs,
    events: RingBuf<MapData>,
    recording: Recording,
    /// What the programs add to a call whose path they leave alone.
    cost_per_call_ns: u64,
    count_calls: bool,
    counters_used: u32,
}

impl Tracer {
    pub fn load(options: Options) -> Result<Self> {
        let sampling = options.path_sampling(SLOW_NS);
        let mut programs = Programs::load(sampling)?;
        let untraced_ns = null_call_ns();
        TRACEPOINTS.iter().try_for_each(|tracepoint| programs.attach(tracepoint))?;
        mark_next_child(&mut programs, Role::Calibrating)?;
        let traced_ns = std::thread::Builder::new().spawn(null_call_ns)?.join().unwrap_or(0);
        let mut recording = Recording { backend: "ebpf", ..Recording::default() };
        recording.places.sampling = sampling;
        Ok(Self {
            events: programs.take_events()?,
            programs,
            recording,
            cost_per_call_ns: traced_ns.saturating_sub(untraced_ns),
            count_calls: options.count_calls,
            counters_used: 0,
        })
    }

    pub fn run(mut self, subject: Subject, sampler: &mut Option<Sampler>) -> Result<Recording> {
        match subject {
            Subject::Command(mut command) => {
                mark_next_child(&mut self.programs, Role::BeforeExec)?;
                let child = Supervised::spawn(&mut command)?;
                drop(command);
                self.watch(&process::open(child.id() as i32)?, sampler, || false)?;
                let (status, usage) = wait::reap(child.id() as i32)?;
                (self.recording.status, self.recording.usage) = (Some(status), Some(usage));
            }
            Subject::Process { pid, duration } => {
                let handle = process::open(pid)?;
                self.programs.set(Control::Target, pid as u64)?;
                self.programs.visit_threads("adopt")?;
                let attachment = Attachment::begin(pid, duration);
                self.watch(&handle, sampler, || attachment.is_over())?;
                self.recording.usage = attachment.used();
            }
        }
        self.collect(sampler)?;
        Ok(self.recording)
    }

    /// Empties the buffers until the process ends or `is_over`, then stops the counting.
    fn watch(
        &mut self,
        process: &OwnedFd,
        sampler: &mut Option<Sampler>,
        is_over: impl Fn() -> bool,
    ) -> Result<()> {
        let tick = Timespec::try_from(TICK)?;
        while !is_over() && poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&tick)) != Ok(1) {
            self.drain();
            if let Some(sampler) = sampler {
                sampler.drain();
                self.count_another_function(sampler);
            }
        }
        self.recording.ended_ns = now_ns();
        self.programs.set(Control::Stopped, self.recording.ended_ns)?;
        sampler.iter_mut().for_each(Sampler::stop);
        Ok(())
    }

    /// One at a time, since each takes long enough for the buffers to fill.
    fn count_another_function(&mut self, sampler: &mut Sampler) {
        if self.count_calls
            && self.counters_used < COUNTERS
            && let Some(function) = sampler.next_to_count()
        {
            match self.programs.count(self.counters_used, sampler.name(function)) {
                Ok(()) => {
                    sampler.begin_count(function);
                    self.counters_used += 1;
                }
                Err(error) => sampler.cannot_count(error.root_cause()),
            }
        }
    }

    fn drain(&mut self) {
        let mut base = Vec::new();
        // A command that outruns us must not keep us from noticing its end.
        for _ in 0..50_000 {
            let Some(bytes) = self.events.next() else { break };
            match Event::parse(&bytes) {
                Some(event) => record(&mut self.recording, &event, &mut base),
                None => self.recording.lost += 1,
            }
        }
    }

    fn collect(&mut self, sampler: &mut Option<Sampler>) -> Result<()> {
        self.drain();
        let mut totals = self.programs.totals()?;
        if totals.born > totals.ended {
            self.programs.visit_threads("harvest")?;
            totals = self.programs.totals()?;
        } else {
            self.recording.ended_ns = self.recording.ended_ns.min(totals.last_exit_ns);
        }
        self.drain();
        let recording = &mut self.recording;
        // The process may have ended before its exec, or before we came.
        ensure!(totals.born > 0, "the process ended before it could be traced");
        recording.started_ns = self.programs.get(Control::Started)?;
        for (key, row) in self.programs.rows()? {
            match key {
                CALIBRATION => recording.inflation_ns = row.buckets.quantile(0.5).unwrap_or(0),
                _ => recording.ledger.row(layout::key(key)).merge(&row),
            }
        }
        (recording.threads, recording.thread_ns) = (totals.born, totals.thread_ns);
        recording.entries = totals.entries;
        recording.lost += totals.lost + self.programs.skipped_runs();
        recording.overhead_ns = recording.ledger.calls() * self.cost_per_call_ns + totals.extra_ns;
        if let Some(sampler) = sampler.as_mut().filter(|_| self.count_calls) {
            let counts = (0..self.counters_used).map(|slot| self.programs.counted(slot));
            sampler.end_counts(counts.collect::<Result<_>>()?);
        }
        Ok(())
    }
}

fn record(recording: &mut Recording, event: &Event<'_>, base: &mut Vec<u8>) {
    let is_unfinished = event.outcome == Outcome::Unfinished;
    if is_unfinished {
        recording.ledger.record(event.key, event.ns, event.outcome);
    }
    if event.key.1 != CallClass::Filesystem {
        return;
    }
    // A thread that is still in the call still has the name.
    let late_name = event.name.err().filter(|_| is_unfinished);
    let late_name = late_name.and_then(|address| process::read_name(event.thread, address));
    let name = event.name.ok().or(late_name.as_deref());
    base.clear();
    for component in event.base.unwrap_or_default().rsplit(|byte| *byte == 0).skip(1) {
        base.push(b'/');
        base.extend(component);
    }
    recording.places.record(&Call {
        number: event.key.0,
        started_ns: event.started_ns,
        ns: event.ns,
        outcome: event.outcome,
        weight: event.weight,
        thread: event.thread,
        flags_argument: event.open_flags,
        target: event.base.and(name).map(|name| Target {
            mount_namespace: event.mount_namespace,
            base: if late_name.is_some() && name.starts_with(b"/") { &[] } else { base },
            name,
        }),
    });
}

fn mark_next_child(programs: &mut Programs, role: Role) -> Result<()> {
    programs.set(Control::LaunchRole, role as u64)?;
    programs.set(Control::Launcher, rustix::thread::gettid().as_raw_pid() as u64)
}

/// The time of a call that does next to nothing: the best of a few rounds.
fn null_call_ns() -> u64 {
    const CALLS: u64 = 200;
    let round = |_| {
        let start = now_ns();
        (0..CALLS).for_each(|_| _ = std::hint::black_box(rustix::process::getppid()));
        (now_ns() - start) / CALLS
    };
    (0..5).map(round).min().unwrap_or(0)
}
