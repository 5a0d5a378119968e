//! Which processes have been reading and writing.
//!
//! Data may be written back half a minute after a process wrote it, so counts are kept from that
//! long ago. They are taken on a thread of their own: a process that hangs in `exec` hangs whoever
//! reads its counters.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use procfs::FromRead;
use procfs::process::Io;

use super::mounts;
use crate::results::{BusyProcess, ByteString};
use crate::sys::clock::ThreadClock;

const SHORTEST_GAP: Duration = Duration::from_secs(10);
const REMEMBERED: Duration = Duration::from_secs(40);
/// A census is followed by a rest this many times as long, or a fifth of that if one is asked for.
const REST: u32 = 1000;
const MOST_EXAMINED: usize = 12;
const MOST_NAMED: usize = 5;
const MOST_FILES_EXAMINED: usize = 64;
/// Less is a log line or two.
const FEWEST_BYTES: u64 = 64 << 10;

/// The major and minor number of a filesystem, and where to send the answer.
type Question = (Option<(u32, u32)>, Sender<Vec<BusyProcess>>);

/// Counts until it is dropped.
pub struct IoCensus(Sender<Question>);

struct Census {
    taken: Instant,
    cost: Duration,
    /// By process: the bytes read and written.
    counts: HashMap<u32, (u64, u64)>,
}

impl IoCensus {
    pub fn start() -> std::io::Result<Self> {
        let (sender, questions) = crossbeam_channel::bounded(MOST_EXAMINED);
        std::thread::Builder::new().name("fswhy-census".into()).spawn(move || serve(&questions))?;
        Ok(Self(sender))
    }

    /// The busiest of late, and first those with a file open on `filesystem`. It does not wait.
    pub fn busiest(&self, filesystem: Option<(u32, u32)>) -> Receiver<Vec<BusyProcess>> {
        let (answer, answered) = crossbeam_channel::bounded(1);
        _ = self.0.try_send((filesystem, answer));
        answered
    }
}

fn serve(questions: &Receiver<Question>) {
    let (mut kept, mut asked_for) = (VecDeque::from([Census::take()]), None::<Census>);
    while let (Some(oldest), Some(latest)) = (kept.front(), kept.back()) {
        match questions.recv_deadline(latest.taken + SHORTEST_GAP.max(latest.cost * REST)) {
            Ok((filesystem, answer)) => {
                asked_for.take_if(|it| it.taken.elapsed() > it.cost * REST / 5);
                let now = asked_for.get_or_insert_with(Census::take);
                _ = answer.send(now.busiest_since(oldest, filesystem));
            }
            Err(RecvTimeoutError::Timeout) => {
                kept.push_back(Census::take());
                asked_for = None;
                if kept[1].taken.elapsed() > REMEMBERED {
                    kept.pop_front();
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Census {
    fn take() -> Self {
        let clock = ThreadClock::of_this_thread();
        let before = clock.used();
        let count = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let io = Io::from_file(entry.path().join("io")).ok()?;
            (pid != std::process::id()).then_some((pid, (io.read_bytes, io.write_bytes)))
        };
        let counts =
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(count).collect();
        Self { counts, taken: Instant::now(), cost: clock.used().saturating_sub(before) }
    }

    fn busiest_since(&self, earlier: &Self, filesystem: Option<(u32, u32)>) -> Vec<BusyProcess> {
        let grown = |(&pid, &(read, written)): (&u32, &(u64, u64))| {
            // Counts that fell are those of a new process with an old id.
            let then = earlier.counts.get(&pid).filter(|it| it.0 <= read && it.1 <= written);
            let then = then.copied().unwrap_or_default();
            let (read_bytes, written_bytes) = (read - then.0, written - then.1);
            BusyProcess { pid, read_bytes, written_bytes, ..BusyProcess::default() }
        };
        let weight = |it: &BusyProcess| it.read_bytes + it.written_bytes;
        let mut busy: Vec<_> =
            self.counts.iter().map(grown).filter(|it| weight(it) >= FEWEST_BYTES).collect();
        busy.sort_by_key(|it| Reverse(weight(it)));
        busy.truncate(MOST_EXAMINED);
        busy.retain_mut(|process| {
            let name = fs::read(format!("/proc/{}/comm", process.pid)).unwrap_or_default();
            process.program = ByteString::from_bytes(name.trim_ascii_end());
            process.has_a_file_here = filesystem.is_some_and(|it| has_a_file_on(process.pid, it));
            !name.is_empty()
        });
        busy.sort_by_key(|it| !it.has_a_file_here);
        busy.truncate(MOST_NAMED);
        busy
    }
}

/// It asks the filesystem nothing, and sees into containers.
fn has_a_file_on(pid: u32, filesystem: (u32, u32)) -> bool {
    let mut table = mounts::parse(&fs::read(format!("/proc/{pid}/mountinfo")).unwrap_or_default());
    table.retain(|mount| mount.device == filesystem);
    let files = fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
    let mut ids = files.take(MOST_FILES_EXAMINED).flat_map(|it| mounts::mount_id_in(&it.path()));
    ids.any(|id| table.iter().any(|mount| mount.id == id))
}
