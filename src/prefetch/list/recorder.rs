//! Makes the record of a run from the command's calls.
//!
//! A call is seen before it runs, so its result is not. A second thread learns which names were
//! missing from what the command's own call has left in the kernel's cache.

use std::collections::HashMap;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::record::{FIRST_LINE, Line, Use};
use super::{locked, spawn};
use crate::prefetch::open_ahead::{Call, Kind};

const MOST_LINES: usize = 500_000;
/// A name that is looked up again within this many lines is taken to be cached still.
const LINES_IN_CACHE: usize = 4096;
const TICK: Duration = Duration::from_millis(5);
const TIME_TO_FINISH: Duration = Duration::from_millis(400);

pub struct Recorder {
    calls: Receiver<Call>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    lines: Vec<Line>,
    /// The latest line of each path.
    latest: HashMap<PathBuf, usize>,
    /// The lines before this one have been tested for a miss.
    tested: usize,
    has_ended: bool,
}

impl Recorder {
    /// Replaces `calls` with a channel that gets each call once it has been noted.
    pub fn tap(calls: &mut Receiver<Call>) -> io::Result<Arc<Self>> {
        let (onward, noted) = crossbeam_channel::unbounded();
        let recorder =
            Arc::new(Self { calls: std::mem::replace(calls, noted), log: Mutex::default() });
        let tap = Arc::clone(&recorder);
        spawn(move || {
            for call in &tap.calls {
                locked(&tap.log).note(&call);
                _ = onward.send(call);
            }
        })?;
        Ok(recorder)
    }

    pub fn find_misses_under(self: &Arc<Self>, root: &Path) -> io::Result<()> {
        let (recorder, root) = (Arc::clone(self), root.to_owned());
        spawn(move || {
            let mut requests = 0;
            for index in 0.. {
                let line = recorder.wait_for_result(index);
                let path = root.join(&line.path);
                // Where the cache does not tell, asking must stay a small part of the run.
                let ask = || {
                    let may_ask = requests < 100 + index / 10;
                    requests += usize::from(may_ask);
                    may_ask
                        && path
                            .symlink_metadata()
                            .is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
                };
                let is_missing = !matches!(line.usage, Use::Mapped { .. })
                    && is_cached_as_missing(&path).unwrap_or_else(ask);
                let mut log = locked(&recorder.log);
                log.tested = index + 1;
                if is_missing {
                    log.lines[index].usage = Use::Missed;
                }
            }
        })
    }

    /// Waits until a line's call is over, as it is taken to be once another follows.
    fn wait_for_result(&self, index: usize) -> Line {
        loop {
            let log = locked(&self.log);
            if index + usize::from(!log.has_ended) < log.lines.len() {
                return log.lines[index].clone();
            }
            drop(log);
            sleep(TICK);
        }
    }

    /// The text of the record.
    pub fn finish(&self) -> String {
        let began = Instant::now();
        locked(&self.log).has_ended = true;
        let is_busy = |log: &Log| !self.calls.is_empty() || log.tested < log.lines.len();
        // The first wait is for a call that is between the channel and the log.
        sleep(TICK);
        while is_busy(&locked(&self.log)) && began.elapsed() < TIME_TO_FINISH {
            sleep(TICK);
        }
        let mut text = format!("{FIRST_LINE}\n");
        locked(&self.log).lines.iter().for_each(|line| _ = writeln!(text, "{line}"));
        text
    }
}

impl Log {
    /// Every open gets a line, since each needs a descriptor of its own.
    fn note(&mut self, call: &Call) {
        let usage = match call.kind {
            Kind::Lookup => Use::LookedUp,
            Kind::Open { .. } | Kind::Execute => Use::Opened,
            Kind::Map { offset, bytes } => Use::Mapped { offset, bytes },
        };
        let count = self.lines.len();
        let earlier = self.latest.get(&call.path).filter(|at| count - **at < LINES_IN_CACHE);
        match (earlier.map(|at| (count - at, &mut self.lines[*at].usage)), usage) {
            (Some(_), Use::LookedUp) => {}
            (Some((1, earlier @ Use::LookedUp)), Use::Opened) => *earlier = usage,
            // A loader maps a whole library, and then its parts.
            (
                Some((_, Use::Mapped { offset: start, bytes: length })),
                Use::Mapped { offset, bytes },
            ) if *start <= offset
                && offset.saturating_add(bytes) <= start.saturating_add(*length) => {}
            _ if count >= MOST_LINES => {}
            _ => {
                self.latest.insert(call.path.clone(), count);
                self.lines.push(Line { path: call.path.clone(), usage });
            }
        }
    }
}

/// `None` if only the filesystem could tell.
fn is_cached_as_missing(path: &Path) -> Option<bool> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED) {
        Err(Errno::AGAIN) => None,
        found => Some(matches!(found, Err(Errno::NOENT | Errno::NOTDIR))),
    }
}
