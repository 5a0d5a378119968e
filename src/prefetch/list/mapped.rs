//! Reads ahead the large files that the command has mapped, which it fetches by page faults.
//!
//! Where it will touch them is not known, so they are read in order, and only as far as the command
//! earns it: by faults that wait, and by pages that it takes up. One that touches little costs little.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use procfs::process::Process;
use procfs::{Current, Meminfo};

use crate::prefetch::predict::feed::{Feed, Need, Wanted};

const PIECE_BYTES: u64 = 2 << 20;
const FIRST_BYTES: u64 = 16 << 20;
/// A quarter of a large request, so that ours stay few beside the command's own.
const BYTES_FOR_A_FAULT: u64 = 256 << 10;
const BYTES_FOR_A_BYTE_USED: u64 = 2;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
const MOST_FILES: usize = 10_000;

pub struct Mapped {
    processes: Sender<Vec<u32>>,
    pieces: Receiver<Wanted>,
}

struct Reader {
    root: PathBuf,
    least_bytes: u64,
    /// The parts of each file that have been seen mapped, as one range.
    seen: HashMap<PathBuf, Range<u64>>,
    unread: VecDeque<(PathBuf, Range<u64>)>,
    /// What each process had earned at the last look.
    earned: HashMap<u32, u64>,
    credit: u64,
    /// More would push out of the cache what was read first.
    room: u64,
}

impl Mapped {
    /// A thread of its own reads `/proc`, where a process that waits for a page may make it wait.
    pub fn watch(root: &Path, least_bytes: u64) -> io::Result<Self> {
        let (processes, samples) = crossbeam_channel::bounded::<Vec<u32>>(1);
        let (found, pieces) = crossbeam_channel::unbounded();
        let root = root.to_owned();
        super::spawn(move || {
            let room = Meminfo::current().ok().and_then(|it| it.mem_available).unwrap_or(0) / 2;
            let (seen, unread, earned) = Default::default();
            let mut reader =
                Reader { root, least_bytes, seen, unread, earned, credit: FIRST_BYTES, room };
            for processes in samples {
                reader.look(&processes);
                std::iter::from_fn(|| reader.next_piece()).for_each(|piece| _ = found.send(piece));
                std::thread::sleep(BETWEEN_LOOKS);
            }
        })?;
        Ok(Self { processes, pieces })
    }
}

impl Feed for Mapped {
    fn next(&mut self, _: usize) -> Option<Wanted> {
        self.pieces.try_recv().ok()
    }

    fn reached(&mut self, _: &Path) -> usize {
        0
    }

    fn sampled(&mut self, processes: &[u32]) {
        _ = self.processes.try_send(processes.into());
    }

    fn replaces_walk(&self) -> bool {
        false
    }
}

impl Reader {
    fn look(&mut self, processes: &[u32]) {
        let earlier = std::mem::take(&mut self.earned);
        for &pid in processes {
            // `procfs` mangles names that are not UTF-8.
            let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
            let mappings = maps.split(|byte| *byte == b'\n').filter_map(parse);
            let noted = mappings.filter(|(path, range)| self.note(path, range.clone())).count();
            if let Some(now) = (noted > 0).then(|| earnings(pid)).flatten() {
                self.credit += earlier.get(&pid).map_or(0, |then| now.saturating_sub(*then));
                self.earned.insert(pid, now);
            }
        }
        if self.unread.is_empty() {
            self.credit = self.credit.min(FIRST_BYTES);
        }
    }

    /// Queues what is new of a mapping. Returns whether it is one to read ahead.
    fn note(&mut self, path: &Path, range: Range<u64>) -> bool {
        let is_large = range.end - range.start > self.least_bytes;
        let Some(path) = path.strip_prefix(&self.root).ok().filter(|_| is_large) else {
            return false;
        };
        if self.seen.len() >= MOST_FILES {
            return false;
        }
        let seen = self.seen.entry(path.into()).or_insert(range.start..range.start);
        let new = [range.start..range.end.min(seen.start), range.start.max(seen.end)..range.end];
        *seen = seen.start.min(range.start)..seen.end.max(range.end);
        self.unread.extend(new.into_iter().filter(|it| !it.is_empty()).map(|it| (path.into(), it)));
        true
    }

    /// The files take turns.
    fn next_piece(&mut self) -> Option<Wanted> {
        let (_, range) = self.unread.front()?;
        let (offset, bytes) = (range.start, PIECE_BYTES.min(range.end - range.start));
        (self.credit, self.room) =
            self.credit.checked_sub(bytes).zip(self.room.checked_sub(bytes))?;
        let (path, range) = self.unread.pop_front()?;
        if offset + bytes < range.end {
            self.unread.push_back((path.clone(), offset + bytes..range.end));
        }
        Some(Wanted { path, need: Need::Range { offset, bytes }, siblings: 0 })
    }
}

fn earnings(pid: u32) -> Option<u64> {
    let process = Process::new(pid as i32).ok()?;
    let used = process.statm().ok()?.shared * procfs::page_size();
    Some(process.stat().ok()?.majflt * BYTES_FOR_A_FAULT + used * BYTES_FOR_A_BYTE_USED)
}

/// The file of a line of `/proc/PID/maps`, and the part of it, if that may be read.
fn parse(line: &[u8]) -> Option<(&Path, Range<u64>)> {
    let (fields, path) = line.split_at(line.iter().position(|byte| *byte == b'/')?);
    let mut fields = str::from_utf8(fields).ok()?.split(' ');
    let ((start, end), mode, offset) =
        (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
    let [start, end, offset] = [start, end, offset].map(|it| u64::from_str_radix(it, 16).ok());
    let (offset, bytes) = (offset?, end?.checked_sub(start?)?);
    let is_wanted = mode.starts_with('r') && !path.ends_with(b" (deleted)");
    is_wanted.then_some((Path::new(OsStr::from_bytes(path)), offset..offset.checked_add(bytes)?))
}
