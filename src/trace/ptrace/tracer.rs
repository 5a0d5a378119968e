//! The tracer's loop: one stop at each call's entry and one at its exit. A call's time runs from
//! our resuming the thread to our seeing it stop, so our own work on paths lies outside it.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use libc::{SIGSTOP, SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU};

use super::files::{File, Files, Nature, ROOT};
use crate::results::CallClass;
use crate::sys::trace::ptrace::{self, SyscallStop};
use crate::sys::trace::read_memory;
use crate::sys::trace::wait::{self, Change};
use crate::trace::ledger::{Buckets, Outcome};
use crate::trace::places::{Call, Target};
use crate::trace::recording::Recording;
use crate::trace::shapes::{self, COMPAT, Special};
use crate::trace::{now_ns, process};

const SYSCALL_STOP: i32 = SIGTRAP | 0x80;
const EVENT_STOP: i32 = 128;
/// No stop takes longer than this unless the thread had work of its own.
const LONGEST_ROUND_TRIP_NS: u64 = 200_000;
/// The kernel reports the newest thread first, so busy ones would starve the rest.
const SWEEP_EVERY: u64 = 8;

pub struct Thread {
    born_ns: u64,
    resumed_ns: u64,
    call: Option<Pending>,
}

/// A call that has been entered.
#[derive(Default)]
struct Pending {
    number: u32,
    class: CallClass,
    arguments: [u64; 4],
    started_ns: u64,
    base: Option<Rc<File>>,
    name: Option<Vec<u8>>,
    mount_namespace: u64,
}

pub struct Tracer {
    pub recording: Recording,
    /// The process whose end is the profile's.
    leader: i32,
    before_exec: bool,
    threads: HashMap<i32, Thread>,
    files: Files,
    /// Times from resuming a thread to its next stop. The short ones are all ours.
    round_trips: Buckets,
    stops: u64,
    held_ns: u64,
}

impl Tracer {
    pub fn attached(leader: i32) -> Self {
        Self {
            recording: Recording { backend: "ptrace", started_ns: now_ns(), ..Default::default() },
            leader,
            before_exec: false,
            threads: HashMap::new(),
            files: Files::default(),
            round_trips: Buckets::default(),
            stops: 0,
            held_ns: 0,
        }
    }

    /// For a child that has yet to find its program. The search is not part of the profile.
    pub fn before_exec(child: i32) -> Self {
        let mut tracer = Self { before_exec: true, ..Self::attached(child) };
        let started_ns = tracer.adopt(child).born_ns;
        let exec = Pending { number: libc::SYS_execve as u32, started_ns, ..Pending::default() };
        tracer.adopt(child).call = Some(exec);
        tracer
    }

    pub fn adopt(&mut self, id: i32) -> &mut Thread {
        self.threads.entry(id).or_insert_with(|| {
            self.recording.threads += 1;
            Thread { born_ns: now_ns(), resumed_ns: 0, call: None }
        })
    }

    pub fn run(mut self, stop: &AtomicBool) -> Result<Recording> {
        let mut stops = Vec::new();
        for turn in 0u64.. {
            let sweep = self.threads.len() > 1 && turn % SWEEP_EVERY == 0;
            let goes_on = self.gather(&mut stops, sweep);
            stops.drain(..).try_for_each(|(id, code, now)| self.stopped(id, code, now))?;
            if !goes_on || stop.load(Ordering::Relaxed) {
                break;
            }
        }
        let now = now_ns();
        for id in self.threads.keys().copied().collect::<Vec<_>>() {
            self.retire(id, now);
        }
        let typical = |fraction| self.round_trips.quantile(fraction).unwrap_or(0);
        Ok(Recording {
            ended_ns: now,
            inflation_ns: typical(0.25),
            overhead_ns: self.held_ns + self.stops * typical(0.25),
            ..self.recording
        })
    }

    /// Waits for a change and, in a sweep, takes every other that is ready. False at the end.
    fn gather(&mut self, stops: &mut Vec<(i32, i32, u64)>, sweep: bool) -> bool {
        let mut block = true;
        while block || sweep {
            match wait::next_change(std::mem::take(&mut block)) {
                Ok(Some((id, Change::Stopped(code)))) => {
                    stops.push((id, code, now_ns()));
                    if sweep {
                        wait::set_aside(id);
                    }
                }
                Ok(Some((id, Change::Ended))) => {
                    stops.retain(|stop| stop.0 != id);
                    if id == self.leader {
                        return false;
                    }
                    self.retire(id, now_ns());
                    wait::release(id);
                }
                Ok(None) => break,
                Err(error) => return error.kind() == io::ErrorKind::Interrupted,
            }
        }
        true
    }

    /// A request fails if the thread was killed meanwhile; its end is then the next change.
    fn stopped(&mut self, id: i32, code: i32, now: u64) -> Result<()> {
        let signal = code & 0xff;
        self.adopt(id);
        let deliver = match code >> 8 {
            0 if signal == SYSCALL_STOP => return self.at_syscall(id, now),
            0 => signal,
            EVENT_STOP if [SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU].contains(&signal) => {
                let _ = ptrace::listen(id);
                return Ok(());
            }
            libc::PTRACE_EVENT_EXEC => {
                self.at_exec(id, now);
                0
            }
            _ => 0,
        };
        let resume = if self.before_exec { ptrace::resume } else { ptrace::resume_to_syscall };
        let _ = resume(id, deliver);
        Ok(())
    }

    /// A thread that execs takes over its leader's id.
    fn at_exec(&mut self, id: i32, now: u64) {
        self.before_exec = false;
        let former = ptrace::former_id(id).ok().filter(|former| *former != id);
        if let Some(thread) = former.and_then(|former| self.threads.remove(&former)) {
            self.retire(id, now);
            self.threads.insert(id, thread);
        }
    }

    fn at_syscall(&mut self, id: i32, now: u64) -> Result<()> {
        let (mut entered, mut left) = (None, None);
        match ptrace::syscall_stop(id) {
            Ok(SyscallStop::Entry { number, arguments, is_64_bit }) => {
                let number = number as u32 & (COMPAT - 1) | if is_64_bit { 0 } else { COMPAT };
                entered = Some(self.enter(id, number, arguments));
            }
            Ok(SyscallStop::Exit { result }) => {
                left =
                    self.adopt(id).call.take().map(|call| (self.leave(id, call, result), result));
            }
            Err(error) if error.raw_os_error() == Some(libc::EIO) => {
                bail!("the ptrace back end needs Linux 5.3 or later")
            }
            _ => {}
        }
        let resumed_ns = now_ns();
        let _ = ptrace::resume_to_syscall(id, 0);
        let thread = self.adopt(id);
        thread.call = entered.map(|call| Pending { started_ns: resumed_ns, ..call });
        let ran_ns = now.saturating_sub(std::mem::replace(&mut thread.resumed_ns, resumed_ns));
        if ran_ns < LONGEST_ROUND_TRIP_NS {
            self.round_trips.record(ran_ns);
        }
        self.stops += 1;
        self.held_ns += resumed_ns - now;
        if let Some((call, result)) = left {
            self.record(id, &call, now, Outcome::Returned(result));
        }
        Ok(())
    }

    fn enter(&mut self, id: i32, number: u32, arguments: [u64; 4]) -> Pending {
        let shape = shapes::of(number);
        let mut call = Pending { number, class: shape.class, arguments, ..Pending::default() };
        if shape.class != CallClass::Filesystem {
            return call;
        }
        call.mount_namespace = self.files.mount_namespace(id);
        call.name = match shape.path.map(|at| arguments[at]) {
            None | Some(0) => Some(Vec::new()),
            Some(address) => process::read_name(id, address),
        };
        if let Some(descriptor) = shape.own_descriptor(&arguments) {
            // A negative number here is a mistake, not the working directory.
            let file = self.files.get(id, descriptor.max(-1));
            let waits_for_lock = shape.special == Special::Fcntl
                && [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&(arguments[1] as i32));
            call.class = match file.nature {
                _ if waits_for_lock => CallClass::Waiting,
                Nature::File => CallClass::Filesystem,
                Nature::Fifo | Nature::Stream => shape.stream_class,
                Nature::Inert => CallClass::Other,
            };
            call.base = Some(file);
        } else {
            let directory = shape.descriptor.map_or(libc::AT_FDCWD, |at| arguments[at] as i32);
            call.base = Some(self.files.get(id, directory));
        }
        if call.name.as_ref().is_some_and(|name| name.starts_with(b"/")) {
            call.base = Some(self.files.get(id, ROOT));
        }
        // The descriptor is free for another thread's open long before a slow close returns.
        if shape.name == "close" {
            self.files.note(shape.name, &arguments);
        }
        call
    }

    /// What must be read while the thread is still stopped.
    fn leave(&mut self, id: i32, mut call: Pending, result: i64) -> Pending {
        let shape = shapes::of(call.number);
        self.files.note(shape.name, &call.arguments);
        match shape.special {
            Special::Exec if result == 0 => call.class = CallClass::Other,
            Special::Open if result >= 0 && self.is_fifo(id, result as i32) => {
                call.class = CallClass::Waiting;
            }
            Special::List if result > 0 && call.class == CallClass::Filesystem => {
                self.recording.entries += count_entries(id, call.arguments[1], result as usize);
            }
            _ => {}
        }
        call
    }

    fn is_fifo(&mut self, id: i32, descriptor: i32) -> bool {
        self.files.get(id, descriptor).nature == Nature::Fifo
    }

    fn record(&mut self, id: i32, call: &Pending, now: u64, outcome: Outcome) {
        let ns = now.saturating_sub(call.started_ns);
        self.recording.ledger.record((call.number, call.class), ns, outcome);
        if call.class != CallClass::Filesystem {
            return;
        }
        let base = call.base.as_ref().and_then(|file| file.path.as_deref());
        let target = |(base, name)| Target { mount_namespace: call.mount_namespace, base, name };
        self.recording.places.record(&Call {
            number: call.number,
            started_ns: call.started_ns,
            ns,
            outcome,
            weight: 1,
            thread: id,
            flags_argument: shapes::of(call.number).flags.map_or(0, |at| call.arguments[at]),
            target: base.zip(call.name.as_deref()).map(target),
        });
    }

    fn retire(&mut self, id: i32, now: u64) {
        let Some(thread) = self.threads.remove(&id) else { return };
        self.files.forget_all();
        self.recording.thread_ns += now.saturating_sub(thread.born_ns);
        let is_exit =
            |call: &Pending| matches!(shapes::of(call.number).name, "exit" | "exit_group");
        if let Some(call) = thread.call.filter(|call| !is_exit(call)) {
            self.record(id, &call, now, Outcome::Unfinished);
        }
    }
}

/// The entries that `getdents64` left at `address`, without `.` and `..`.
fn count_entries(id: i32, address: u64, bytes: usize) -> u64 {
    let mut buffer = vec![0; bytes];
    let read = read_memory(id, address, &mut buffer).unwrap_or(0);
    let mut rest = &buffer[..read];
    let mut entries = 0;
    while let Some([low, high, _type, name @ ..]) = rest.get(16..) {
        entries += u64::from(!name.starts_with(b".\0") && !name.starts_with(b"..\0"));
        let length = usize::from(u16::from_ne_bytes([*low, *high]));
        rest = rest.get(length.max(1)..).unwrap_or_default();
    }
    entries
}
