//! The threads that touch one directory: one to set up and clean up, and one for each probe. Any
//! of them may hang, so each says what it is about to do, and nobody waits for it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rustix::io::Errno;
use rustix::thread::{Pid, gettid};

use super::probes::{self, Prober, Probers, READ_FILE_BYTES};
use crate::host::counters::{Counters, Scope};
use crate::host::mounts;
use crate::jobs::check::read_only::{forbids_writing, require_files};
use crate::results::{ByteString, Probe, Target};
use crate::scratch::{Needs, Refused, Room, Scratch};
use crate::sys::clock::{ThreadClock, now_ns};

const SETTING_UP: &str = "setting up";
const LONGEST_STAGGER: Duration = Duration::from_secs(1);
const BETWEEN_SET_UPS: Duration = Duration::from_secs(10);
/// From a FUSE daemon that has ended, a server that was restored, or files that were deleted.
const OF_A_DEAD_HANDLE: [Errno; 3] = [Errno::NOTCONN, Errno::STALE, Errno::NOENT];

pub enum Event {
    Began(Call),
    Returned {
        thread: Pid,
        at: u64,
        answer: Option<Answer>,
    },
    Described(Target),
    /// Our scratch directory is now this one, or gone.
    Scratch(Option<ByteString>),
    Ready(Vec<(Probe, Option<String>)>),
    Warning(&'static str, String),
    /// The last.
    Finished(Result<()>),
}

/// A probe, or some untimed calls.
pub struct Call {
    pub thread: Pid,
    pub clock: ThreadClock,
    pub began: u64,
    pub probe: Option<Probe>,
    pub during: &'static str,
}

pub enum Answer {
    Good { reached_disk: Option<bool> },
    Failed(String),
}

/// The probes' hold on a mount.
struct Hold<'t> {
    target: &'t Target,
    /// When it may first be given up.
    earliest: Instant,
    /// Their descriptors are dead, and the path leads to the mount again.
    is_lost: AtomicBool,
}

pub struct Threads {
    pub directory: PathBuf,
    pub interval: Duration,
    pub read_only: bool,
    pub events: Sender<Event>,
    /// Closed when the run is over.
    pub stop: Receiver<()>,
}

impl Threads {
    pub fn start(self) -> std::io::Result<()> {
        let run = move || self.tell(Event::Finished(self.run()));
        std::thread::Builder::new().name("fswhy-watch".into()).spawn(run).map(drop)
    }

    fn run(&self) -> Result<()> {
        let target = self.untimed(SETTING_UP, || mounts::describe(&self.directory))?;
        require_files(&target)?;
        let mut has_lost_it = self.set_up_and_probe(&target, Instant::now())?;
        while has_lost_it {
            let path = &target.path;
            let message = format!("{path} was mounted again or lost our files; probing it anew.");
            self.tell(Event::Warning("set-up-again", message));
            has_lost_it = self.set_up_again(&target);
        }
        Ok(())
    }

    /// Tries until it works: an error now is no reason to give up on the rest of the night.
    fn set_up_again(&self, earlier: &Target) -> bool {
        loop {
            let next_try = Instant::now() + BETWEEN_SET_UPS;
            let target = self.untimed(SETTING_UP, || Self::same_mount_as(earlier));
            match target.map(|target| self.set_up_and_probe(&target, next_try)) {
                Some(Ok(has_lost_it)) => return has_lost_it,
                Some(Err(error)) => self.tell(Event::Warning(
                    "set-up-again",
                    format!("Cannot probe {} for now: {error:#}.", earlier.path),
                )),
                None => {}
            }
            if self.stop.recv_deadline(next_try) != Err(RecvTimeoutError::Timeout) {
                return false;
            }
        }
    }

    /// `None` while it does not answer, or while the path leads to the bare mount point.
    fn same_mount_as(earlier: &Target) -> Option<Target> {
        let is_same = |it: &Target| {
            (&it.fs_type, &it.device, &it.mount_point)
                == (&earlier.fs_type, &earlier.device, &earlier.mount_point)
        };
        // No cache answers this call.
        rustix::fs::statfs(earlier.path.as_path()).ok()?;
        mounts::describe(earlier.path.as_path()).ok().filter(is_same)
    }

    /// Returns whether it ended because what it holds open is dead. That is not before `earliest`.
    fn set_up_and_probe(&self, target: &Target, earliest: Instant) -> Result<bool> {
        self.tell(Event::Described(target.clone()));
        let Some(scratch) = self.untimed(SETTING_UP, || self.make_scratch(target))? else {
            let probers = self.untimed(SETTING_UP, || probes::reading(target))?;
            return Ok(self.probe(target, probers, earliest));
        };
        self.tell(Event::Scratch(Some(scratch.path().into())));
        let probers = self.untimed(SETTING_UP, || probes::writing(target, &scratch));
        let outcome = probers.map(|it| self.probe(target, it, earliest));
        self.tell(match self.untimed("cleaning up", || Self::remove(&scratch, target)) {
            Ok(()) => Event::Scratch(None),
            Err(error) => {
                let path = ByteString::from(scratch.path());
                Event::Warning("left-behind", format!("Could not remove {path}: {error}."))
            }
        });
        Ok(outcome?)
    }

    /// If its descriptors are dead, the second try goes by its path.
    fn remove(scratch: &Scratch, target: &Target) -> std::io::Result<()> {
        scratch.remove().or_else(|error| match Self::same_mount_as(target) {
            Some(_) if scratch.path().try_exists()? => scratch.remove(),
            Some(_) => Ok(()),
            None => Err(error),
        })
    }

    /// `None` where we must not, or may not.
    fn make_scratch(&self, target: &Target) -> Result<Option<Scratch>> {
        if self.read_only {
            return Ok(None);
        }
        let shortage = Room::at(target)?.shortage(Needs::files(4, READ_FILE_BYTES));
        let obstacle = match shortage.filter(|_| !target.has_option("ro")) {
            Some(shortage) => shortage,
            None => match Scratch::create(target) {
                Ok(scratch) => return Ok(Some(scratch)),
                Err(error) => {
                    let errno = error.downcast_ref::<Refused>().and_then(|it| it.errno);
                    let errno = errno.map(Errno::from_raw_os_error);
                    let excuses = |it: &Errno| forbids_writing(it) || *it == Errno::DQUOT;
                    errno.filter(excuses).ok_or(error)?.to_string()
                }
            },
        };
        let path = &target.path;
        self.tell(Event::Warning(
            "read-only",
            format!("Cannot write in {path}: {obstacle}. A stall of writes alone goes unseen."),
        ));
        Ok(None)
    }

    /// The probes take turns within an interval, so that a stall is met sooner.
    fn probe(&self, target: &Target, probers: Probers, earliest: Instant) -> bool {
        let lacks = probers.iter().map(|(probe, prober)| (*probe, prober.as_ref().err().cloned()));
        self.tell(Event::Ready(lacks.collect()));
        let hold = &Hold { target, earliest, is_lost: AtomicBool::new(false) };
        let (now, turn) =
            (Instant::now(), self.interval.min(LONGEST_STAGGER) / probers.len() as u32);
        std::thread::scope(|scope| {
            for ((probe, prober), index) in probers.into_iter().zip(0..) {
                let Ok(prober) = prober else { continue };
                let repeat = move || self.repeat(probe, prober, now + turn * index, hold);
                let thread = std::thread::Builder::new().name(format!("fswhy-{}", probe.name()));
                if let Err(error) = thread.spawn_scoped(scope, repeat) {
                    let message =
                        format!("Cannot start a thread for the {}s: {error}.", probe.name());
                    self.tell(Event::Warning("no-thread", message));
                }
            }
        });
        hold.is_lost.load(Relaxed)
    }

    fn repeat(&self, probe: Probe, mut prober: Box<dyn Prober>, mut due: Instant, hold: &Hold) {
        let on_a_disk = hold.target.filesystem().is_on_a_block_device();
        while self.stop.recv_deadline(due) == Err(RecvTimeoutError::Timeout)
            && !hold.is_lost.load(Relaxed)
        {
            self.untimed(probe.name(), || prober.prepare());
            let counters =
                (on_a_disk && probe != Probe::Write).then(|| Counters::opening(Scope::Thread));
            self.begin(Some(probe), probe.name());
            let (outcome, at) = (prober.probe(), now_ns());
            let storage = counters.and_then(|it| it.elapsed(Scope::Thread).storage);
            let errno = outcome.as_ref().err().and_then(|failure| failure.errno);
            let answer = match outcome {
                Ok(true) => {
                    Some(Answer::Good { reached_disk: storage.map(|it| it.read_bytes > 0) })
                }
                Ok(false) => None,
                Err(failure) => Some(Answer::Failed(failure.to_string())),
            };
            self.tell(Event::Returned { thread: gettid(), at, answer });
            if errno.is_some_and(|it| OF_A_DEAD_HANDLE.contains(&Errno::from_raw_os_error(it)))
                && Instant::now() >= hold.earliest
                && self.untimed(probe.name(), || Self::same_mount_as(hold.target)).is_some()
            {
                hold.is_lost.store(true, Relaxed);
            }
            // The turns that were missed are not made up.
            let missed = due.elapsed().div_duration_f64(self.interval).floor();
            due += self.interval.mul_f64(missed + 1.0);
        }
    }

    fn untimed<T>(&self, during: &'static str, work: impl FnOnce() -> T) -> T {
        self.begin(None, during);
        let outcome = work();
        self.tell(Event::Returned { thread: gettid(), at: now_ns(), answer: None });
        outcome
    }

    fn begin(&self, probe: Option<Probe>, during: &'static str) {
        let (thread, clock) = (gettid(), ThreadClock::of_this_thread());
        self.tell(Event::Began(Call { thread, clock, began: now_ns(), probe, during }));
    }

    fn tell(&self, event: Event) {
        _ = self.events.send(event);
    }
}
