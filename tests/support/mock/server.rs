//! Two threads: one takes requests, the other sends the replies that were put off.

use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::mount::{MountFlags, UnmountFlags};

use super::super::mounts::Mounts;
use super::operations::{Filesystem, Order};
use super::wire::{self, Message};
use super::{Answer, Op, Request, Settings};

const KILL_CHECK: Duration = Duration::from_millis(20);

pub struct Server {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct State {
    pub filesystem: Filesystem,
    pub hook: Box<dyn FnMut(&Request) -> Answer + Send>,
    pub counts: HashMap<Op, u64>,
    pub most_in_flight: usize,
    /// The calling thread, the request and its reply.
    pub stalled: Vec<(u32, u64, Vec<u8>)>,
    delayed: BTreeMap<(Instant, u64), Vec<u8>>,
    ended: bool,
}

impl Server {
    pub fn mount(mounts: &Mounts, path: &Path, settings: Settings) -> Arc<Self> {
        let state = State {
            filesystem: Filesystem::new(settings),
            hook: Box::new(|_| Answer::Proceed),
            counts: HashMap::new(),
            most_in_flight: 0,
            stalled: Vec::new(),
            delayed: BTreeMap::new(),
            ended: false,
        };
        let server = Arc::new(Self { state: Mutex::new(state), changed: Condvar::new() });
        let (mounted, wait) = mpsc::channel();
        let (serving, target) = (server.clone(), path.to_owned());
        thread::spawn(move || {
            take_own_descriptor_table();
            let device = mount_device(&target, &settings);
            mounted.send(()).unwrap();
            serving.serve(device);
        });
        wait.recv().expect("the mock could not be mounted");
        let target = path.to_owned();
        // FORCE aborts the connection, which ends the threads and fails whoever still waits.
        mounts.at_teardown(move || {
            _ = rustix::mount::unmount(&target, UnmountFlags::FORCE | UnmountFlags::DETACH)
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recover(&self) {
        let (mut state, now) = (self.state(), Instant::now());
        state.hook = Box::new(|_| Answer::Proceed);
        let delayed = std::mem::take(&mut state.delayed)
            .into_iter()
            .map(|((_, unique), reply)| (unique, reply));
        let stalled = state.stalled.drain(..).map(|(_, unique, reply)| (unique, reply));
        state.delayed =
            delayed.chain(stalled).map(|(unique, reply)| ((now, unique), reply)).collect();
        self.changed.notify_one();
    }

    fn serve(&self, device: File) {
        thread::scope(|scope| {
            scope.spawn(|| self.send_when_due(&device));
            // After a panic in a hook the device closes, so that the test fails and doesn't hang.
            _ = scope.spawn(|| self.take_requests(&device)).join();
            self.state().ended = true;
            self.changed.notify_one();
        });
    }

    fn take_requests(&self, mut device: &File) {
        let mut buffer = vec![0; wire::LARGEST_WRITE + 4096];
        loop {
            match device.read(&mut buffer) {
                Ok(length) => self
                    .answer(Message(&buffer[..length]))
                    .iter()
                    .for_each(|reply| send(device, reply)),
                Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {}
                Err(_) => return,
            }
        }
    }

    /// The reply, if it is to go at once.
    fn answer(&self, message: Message) -> Option<Vec<u8>> {
        let (state, unique) = (&mut *self.state(), message.unique());
        let Some(request) = message.decode(&state.filesystem.tree) else {
            return match message.opcode() {
                wire::INIT => Some(wire::reply(
                    unique,
                    Ok(wire::init_reply(message.body(), &state.filesystem.settings)),
                )),
                opcode if wire::UNANSWERED.contains(&opcode) => None,
                _ => Some(wire::reply(unique, Err(libc::ENOSYS))),
            };
        };
        *state.counts.entry(request.op).or_default() += 1;
        let (answer, caller, arrived) = ((state.hook)(&request), request.thread, Instant::now());
        let order = Order::new(&request, answer);
        let reply = wire::reply(unique, state.filesystem.carry_out(&order, message));
        match answer {
            Answer::Delay(delay) | Answer::FailAfter(delay, _) if !delay.is_zero() => {
                let key = (arrived + delay, unique);
                state.delayed.insert(key, reply);
                if state.delayed.keys().next() == Some(&key) {
                    self.changed.notify_one();
                }
            }
            Answer::Stall => state.stalled.push((caller, unique, reply)),
            _ => return Some(reply),
        }
        state.most_in_flight = state.most_in_flight.max(state.delayed.len() + state.stalled.len());
        None
    }

    fn send_when_due(&self, device: &File) {
        rustix::thread::set_current_timer_slack(std::num::NonZero::new(1)).unwrap();
        let (mut state, mut next_check) = (self.state(), Instant::now());
        while !state.ended {
            let now = Instant::now();
            if now >= next_check {
                for (_, unique, _) in
                    state.stalled.extract_if(.., |(caller, ..)| is_killed(*caller))
                {
                    send(device, &wire::reply(unique, Err(libc::EINTR)));
                }
                next_check = now + KILL_CHECK;
            }
            let due = state.delayed.keys().next().map_or(next_check, |key| key.0.min(next_check));
            if due > now {
                state = self
                    .changed
                    .wait_timeout(state, due - now)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
            } else if let Some((_, reply)) = state.delayed.pop_first() {
                drop(state);
                send(device, &reply);
                state = self.state();
            }
        }
    }
}

/// The kernel refuses a reply only when nobody waits for it any more.
fn send(mut device: &File, reply: &[u8]) {
    _ = device.write(reply);
}

fn is_killed(thread: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{thread}/status")).unwrap_or_default();
    let pending = status
        .lines()
        .filter_map(|line| line.strip_prefix("SigPnd:").or(line.strip_prefix("ShdPnd:")));
    pending
        .flat_map(|mask| u64::from_str_radix(mask.trim(), 16))
        .any(|mask| mask & 1 << (libc::SIGKILL - 1) != 0)
}

/// If the test is killed, a thread that waits for the mock keeps its descriptors open. Were the
/// device among them, that wait would never end.
#[allow(unsafe_code)]
fn take_own_descriptor_table() {
    // SAFETY: the thread is new and owns no descriptor; other threads keep theirs.
    let result =
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
    assert_eq!(result, 0, "close_range: {}", std::io::Error::last_os_error());
}

fn mount_device(target: &Path, settings: &Settings) -> File {
    let device = File::options().read(true).write(true).open("/dev/fuse").unwrap();
    let checks = if settings.check_permissions { ",default_permissions" } else { "" };
    let options = format!(
        "fd={},rootmode=40000,user_id=0,group_id=0,allow_other{checks}",
        device.as_raw_fd()
    );
    let (fs_type, options) = (format!("fuse.{}", settings.subtype), CString::new(options).unwrap());
    rustix::mount::mount("mock", target, fs_type, MountFlags::empty(), &*options).unwrap();
    device
}
