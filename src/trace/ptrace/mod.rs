//! The ptrace back end. One thread of ours is the tracer, and when it ends the kernel lets every
//! tracee go, even one that is stuck in a call.

mod files;
mod tracer;

use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use self::tracer::Tracer;
use super::process::{self, Attachment};
use super::recording::Recording;
use super::sampling::Sampler;
use super::{Subject, TICK};
use crate::sys::child::Supervised;
use crate::sys::trace::ptrace::{self, Gate};
use crate::sys::trace::wait;

pub fn run(subject: Subject, sampler: &mut Option<Sampler>) -> Result<Recording> {
    let recording = match subject {
        Subject::Command(command) => launch(*command, sampler),
        Subject::Process { pid, duration } => attach(pid, duration, sampler),
    };
    sampler.iter_mut().for_each(Sampler::stop);
    recording
}

fn launch(mut command: Command, sampler: &mut Option<Sampler>) -> Result<Recording> {
    let mut gate = Gate::before(&mut command)?;
    let (sender, result) = mpsc::channel();
    let trace = move || -> Result<Option<Recording>> {
        let Ok(child) = gate.arrival() else { return Ok(None) };
        ptrace::seize(child).map_err(|error| forbidden("the command", &error))?;
        let tracer = Tracer::before_exec(child);
        gate.open()?;
        tracer.run(&AtomicBool::new(false)).map(Some)
    };
    std::thread::Builder::new().spawn(move || sender.send(trace()).map_err(drop))?;
    let child = Supervised::spawn(&mut command);
    drop(command);
    let recording = receive(&result, sampler, || ());
    let (child, recording) = match child {
        Ok(child) => (child, recording),
        Err(error) => return Err(recording.err().unwrap_or(error)),
    };
    let (status, usage) = wait::reap(child.id() as i32)?;
    let recording = recording?.unwrap_or_default();
    Ok(Recording { status: Some(status), usage: Some(usage), ..recording })
}

fn attach(
    pid: i32,
    duration: Option<Duration>,
    sampler: &mut Option<Sampler>,
) -> Result<Recording> {
    let (stop, tracer_thread) = (&AtomicBool::new(false), &AtomicI32::new(0));
    let (sender, result) = mpsc::channel();
    let attachment = Attachment::begin(pid, duration);
    let trace = move || {
        tracer_thread.store(rustix::thread::gettid().as_raw_pid(), Ordering::Relaxed);
        seize_family(pid)?.run(stop)
    };
    let recording = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(trace())))?;
        receive(&result, sampler, || {
            if attachment.is_over() {
                stop.store(true, Ordering::Relaxed);
                wait::interrupt(tracer_thread.load(Ordering::Relaxed));
            }
        })
    })?;
    Ok(Recording { usage: attachment.used(), ..recording })
}

/// Seizes threads until a pass finds none that is new. Those born to a tracee come by themselves.
fn seize_family(pid: i32) -> Result<Tracer> {
    let mut tracer = Tracer::attached(pid);
    let mut tried = std::collections::HashSet::new();
    let mut refused = 0;
    for pass in 0.. {
        let mut seized = 0;
        for thread in process::threads(pid).into_iter().filter(|thread| tried.insert(*thread)) {
            match ptrace::seize(thread).and_then(|()| ptrace::interrupt(thread)) {
                Ok(()) => {
                    tracer.adopt(thread);
                    seized += 1;
                }
                Err(error) if thread == pid => bail!(forbidden(&format!("process {pid}"), &error)),
                Err(_) if pass == 0 && !process::is_ours_or_gone(thread) => refused += 1,
                Err(_) => {}
            }
        }
        if seized == 0 {
            break;
        }
    }
    if refused > 0 {
        let message =
            format!("{refused} threads of its descendants may not be traced by this user.");
        tracer.recording.warn("threads-not-traced", message);
    }
    Ok(tracer)
}

/// Waits for the tracer's result, emptying the sampler and calling `tick` meanwhile.
fn receive<T>(
    result: &mpsc::Receiver<Result<T>>,
    sampler: &mut Option<Sampler>,
    tick: impl Fn(),
) -> Result<T> {
    loop {
        match result.recv_timeout(TICK) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => bail!("the tracer ended without a result"),
            Err(RecvTimeoutError::Timeout) => sampler.iter_mut().for_each(Sampler::drain),
        }
        tick();
    }
}

fn forbidden(whom: &str, error: &io::Error) -> anyhow::Error {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok();
    let yama = yama.filter(|scope| scope.trim() != "0");
    let yama = yama.map(|scope| format!("; kernel.yama.ptrace_scope is {}", scope.trim()));
    anyhow!(
        "cannot trace {whom}: {error}; ptrace needs a process of your own or CAP_SYS_PTRACE, no \
         other tracer on it, and no container policy against it{}",
        yama.unwrap_or_default()
    )
}
