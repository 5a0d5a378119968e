//! Gathers what else was so during a stall. Nothing here touches the mount.

use std::collections::VecDeque;
use std::time::Duration;

use crossbeam_channel::Receiver;
use rustix::thread::Pid;

use crate::host::disks::{Disks, Queue, Throttle};
use crate::host::io_census::IoCensus;
use crate::host::kernel_wait::KernelWait;
use crate::host::{load, memory, mounts, nfs, tcp};
use crate::results::{BusyProcess, DeviceQueue, IoThrottle, Moment, ServerLink, Target};
use crate::sys::clock::now_ns;

const SECOND: u64 = 1_000_000_000;
const MOST_WAITS: usize = 8;
const CENSUS_PATIENCE: Duration = Duration::from_millis(200);

/// Readings a second apart, so that there is one from before any stall.
pub struct Recent<T>(VecDeque<(u64, T)>);

impl<T: Copy> Recent<T> {
    const KEPT: usize = 12;

    pub fn of(reading: T) -> Self {
        Self([(now_ns(), reading)].into())
    }

    pub fn keep_up(&mut self, read: impl FnOnce() -> T) {
        if self.0.back().is_none_or(|(at, _)| now_ns() - at >= SECOND) {
            self.0.push_back((now_ns(), read()));
            if self.0.len() == Self::KEPT {
                self.0.pop_front();
            }
        }
    }

    pub fn before(&self, then: u64) -> (u64, T) {
        *self.0.iter().rfind(|(at, _)| *at <= then).unwrap_or(&self.0[0])
    }
}

/// Seconds for which tasks have waited for I/O, a processor and memory, and our cgroup for its quota.
#[derive(Clone, Copy)]
pub struct Waiting([Option<f64>; 4]);

impl Waiting {
    pub fn read() -> Self {
        let [io, cpu, memory] = ["io", "cpu", "memory"].map(load::pressure);
        Self([io, cpu, memory, load::throttled_seconds()])
    }

    /// What the whole machine went through since a reading.
    pub fn moment_since((then, earlier): (u64, Self)) -> Moment {
        let (now, seconds) = (Self::read(), (now_ns() - then) as f64 / 1e9);
        let grown = |index: usize| Some((now.0[index]? - earlier.0[index]?).max(0.0));
        let share = |index| grown(index).map(|waited| (waited / seconds).min(1.0));
        Moment {
            seconds,
            io_pressure: share(0),
            cpu_pressure: share(1),
            memory_pressure: share(2),
            cpu_throttled_seconds: grown(3),
            dirty_bytes: memory::unwritten_bytes(),
            ..Moment::default()
        }
    }
}

/// What is behind a directory.
pub struct Surroundings {
    pub target: Target,
    disks: Option<Disks>,
    queues: Recent<Option<Queue>>,
    /// Its sockets may be in another network namespace, or not be TCP.
    shows_connections: bool,
}

impl Surroundings {
    pub fn of(target: Target) -> Self {
        let disks = Disks::under(&target);
        let queues = Recent::of(disks.as_ref().and_then(Disks::queue));
        Self { shows_connections: tcp::Counters::of(&target).is_some(), target, disks, queues }
    }

    pub fn keep_up(&mut self) {
        self.queues.keep_up(|| self.disks.as_ref()?.queue());
    }
}

/// Looks at a call that waits, again and again, and less often as it drags on.
pub struct Witness {
    machine_before: (u64, Waiting),
    first_look: u64,
    last_look: u64,
    /// Where the call slept, each for how many looks.
    waits: Vec<(KernelWait, u32)>,
    dirty_bytes: Option<u64>,
    disk: Option<DiskSeen>,
    throttle: Option<ThrottleSeen>,
    server: Option<ServerSeen>,
    processes: Option<Receiver<Vec<BusyProcess>>>,
    busiest: Option<Vec<BusyProcess>>,
}

/// In how many looks something was so.
#[derive(Clone, Copy, Default)]
struct Share {
    so: u32,
    looks: u32,
}

impl Share {
    fn count(&mut self, is_so: bool) {
        (self.so, self.looks) = (self.so + u32::from(is_so), self.looks + 1);
    }

    fn value(self) -> f64 {
        f64::from(self.so) / f64::from(self.looks.max(1))
    }
}

#[derive(Default)]
struct DiskSeen {
    before: Queue,
    most_in_flight: u64,
    busy: Share,
    /// The count of finished requests, and since when it has stood there with others in flight.
    still: Option<(u64, u64)>,
    longest_still: u64,
    was_suspended: bool,
}

struct ThrottleSeen {
    throttle: Throttle,
    used_before: Vec<f64>,
    idle: Share,
}

#[derive(Default)]
struct ServerSeen {
    tcp_before: Option<tcp::Counters>,
    nfs_before: Option<nfs::Counters>,
    nfs_written_bytes: Option<u64>,
    unacknowledged: Share,
}

impl Witness {
    /// For a call that began at `began`.
    pub fn new(began: u64, machine: &Recent<Waiting>, around: &Surroundings) -> Self {
        let filesystem = around.target.filesystem();
        let has_disks = around.disks.is_some() || filesystem.is_in_this_kernel();
        let throttle = has_disks.then(|| Throttle::on(around.disks.as_ref())).flatten();
        let queue_before = around.queues.before(began).1;
        Self {
            machine_before: machine.before(began),
            first_look: now_ns(),
            last_look: 0,
            waits: Vec::new(),
            dirty_bytes: None,
            disk: queue_before.map(|before| DiskSeen { before, ..DiskSeen::default() }),
            throttle: throttle.map(|throttle| ThrottleSeen {
                used_before: throttle.seconds_used(),
                throttle,
                idle: Share::default(),
            }),
            server: filesystem.is_remote().then(|| ServerSeen {
                nfs_before: nfs::Counters::of(&around.target),
                ..ServerSeen::default()
            }),
            processes: None,
            busiest: None,
        }
    }

    /// Looks at `thread` and all around, if it is time to.
    pub fn look(&mut self, thread: Pid, around: &Surroundings) {
        let now = now_ns();
        if now - self.last_look < ((now - self.first_look) / 8).min(5 * SECOND) {
            return;
        }
        self.last_look = now;
        if let Some(wait) = KernelWait::of(thread) {
            match self.waits.iter().position(|(known, _)| *known == wait) {
                Some(index) => self.waits[index].1 += 1,
                None if self.waits.len() < MOST_WAITS => self.waits.push((wait, 1)),
                None => {}
            }
        }
        self.dirty_bytes = self.dirty_bytes.max(memory::unwritten_bytes());
        if let (Some(seen), Some(disks)) = (&mut self.disk, &around.disks) {
            seen.look(disks, now);
        }
        if let Some(ThrottleSeen { throttle, idle, .. }) = &mut self.throttle {
            idle.count(throttle.disks.queue().is_some_and(|queue| queue.in_flight == 0));
        }
        self.server.iter_mut().for_each(|seen| seen.look(&around.target));
    }

    /// Once, and only for what has proved to be a stall, since it reads about every process.
    pub fn ask_who_is_busy(&mut self, census: &IoCensus, around: &Surroundings) {
        self.processes.get_or_insert_with(|| census.busiest(mounts::device_number(&around.target)));
    }

    /// The system call that it was mostly asleep in.
    pub fn call(&self) -> Option<String> {
        self.wait()?.call.map(Into::into)
    }

    fn wait(&self) -> Option<&KernelWait> {
        self.waits.iter().rev().max_by_key(|(_, looks)| *looks).map(|(wait, _)| wait)
    }

    /// All that was seen so far.
    pub fn moment(&mut self, around: &Surroundings) -> Moment {
        let machine = Waiting::moment_since(self.machine_before);
        if let (None, Some(answer)) = (&self.busiest, &self.processes) {
            self.busiest = Some(answer.recv_timeout(CENSUS_PATIENCE).unwrap_or_default());
        }
        let wait = self.wait().cloned().unwrap_or_default();
        let watched = self.last_look.saturating_sub(self.first_look);
        let since_first_look = (now_ns() - self.first_look).max(1) as f64 / 1e9;
        let disk = self.disk.as_ref().zip(around.disks.as_ref());
        Moment {
            wchan: wait.wchan,
            frames: wait.frames,
            dirty_bytes: self.dirty_bytes.max(machine.dirty_bytes),
            device: disk.and_then(|(seen, disks)| Some(seen.until(disks.queue()?, watched))),
            server: self.server.as_ref().map(|seen| seen.so_far(around)),
            io_throttle: self.throttle.as_ref().map(|seen| seen.so_far(since_first_look)),
            processes: self.busiest.clone().unwrap_or_default(),
            ..machine
        }
    }
}

impl DiskSeen {
    fn look(&mut self, disks: &Disks, now: u64) {
        let Some(Queue { in_flight, finished, .. }) = disks.queue() else { return };
        self.most_in_flight = self.most_in_flight.max(in_flight);
        self.busy.count(in_flight > 0);
        self.was_suspended |= disks.is_suspended();
        let since = self.still.filter(|still| still.0 == finished).map_or(now, |still| still.1);
        self.still = (in_flight > 0).then_some((finished, since));
        self.longest_still = self.longest_still.max(self.still.map_or(0, |_| now - since));
    }

    fn until(&self, now: Queue, watched: u64) -> DeviceQueue {
        DeviceQueue {
            most_in_flight: self.most_in_flight,
            busy_share: self.busy.value(),
            still_share: (self.busy.looks > 1).then(|| self.longest_still as f64 / watched as f64),
            read_bytes: now.read_bytes.saturating_sub(self.before.read_bytes),
            written_bytes: now.written_bytes.saturating_sub(self.before.written_bytes),
            was_suspended: self.was_suspended,
        }
    }
}

impl ThrottleSeen {
    fn so_far(&self, seconds: f64) -> IoThrottle {
        let used = self.throttle.seconds_used().into_iter().zip(&self.used_before);
        IoThrottle {
            limits: self.throttle.limits,
            used_share: used
                .map(|(now, before)| (now - before).max(0.0) / seconds)
                .reduce(f64::max),
            idle_share: self.idle.value(),
        }
    }
}

impl ServerSeen {
    fn look(&mut self, target: &Target) {
        if let Some(connections) = tcp::Counters::of(target) {
            self.unacknowledged.count(connections.timeouts() > 0);
            self.tcp_before.get_or_insert(connections);
        }
        // Not at the end, when the writes that the same stall held up have gone through.
        let both = self.nfs_before.as_ref().and_then(|it| Some((nfs::Counters::of(target)?, it)));
        self.nfs_written_bytes = both.map(|(now, before)| {
            now.statistics.bytes.server_write.saturating_sub(before.statistics.bytes.server_write)
        });
    }

    fn so_far(&self, around: &Surroundings) -> ServerLink {
        let tcp = self.tcp_before.as_ref().zip(tcp::Counters::of(&around.target));
        let nfs = self.nfs_before.as_ref().zip(nfs::Counters::of(&around.target));
        // With no connection at all, the server's machine has refused it.
        let is_visible = around.shows_connections || self.tcp_before.is_some();
        ServerLink {
            unacknowledged_share: is_visible.then(|| self.unacknowledged.value()),
            tcp_retransmissions: tcp.map(|(before, now)| now.since(before).retransmissions),
            nfs_retransmissions: nfs.map(|(before, now)| {
                now.requests_since(before).values().map(|it| it.retransmissions).sum()
            }),
            nfs_written_bytes: self.nfs_written_bytes,
        }
    }
}
