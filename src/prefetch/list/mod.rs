//! Knowing what comes next from something other than a walk.
//!
//! `names` reads a user's list, and `record` the record of an earlier run, which `recorder` makes.
//! Either becomes a `sequence`, which follows the command through it. `mapped` finds the large
//! files that the command has mapped. `relay` shares standard input with the command.

mod mapped;
mod names;
pub mod record;
mod recorder;
pub mod relay;
mod sequence;
mod stride;

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crossbeam_channel::Sender;
use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};

use self::mapped::Mapped;
use self::names::{Names, Spellings};
use self::record::{Line, Misses};
use self::recorder::Recorder;
use self::sequence::{Entry, Sequence};
use super::open_ahead::Gate;
use super::predict::feed::{Feed, Need};
use super::{Intercept, Options};
use crate::results::{Document, Fetched, units};
use crate::sys::helper;

/// What fswhy was asked to follow and to record.
#[derive(Default)]
pub struct Lists {
    pub source: Option<(File, Syntax)>,
    /// The command's standard input, if the list is read from ours.
    pub input: Option<PipeReader>,
    pub records: bool,
    /// Mapped files of more than this many bytes are read ahead.
    pub maps_above: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    Lines,
    NulTerminated,
    Record,
}

/// The same, as the prefetcher is told it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Orders {
    source: Option<(RawFd, Syntax)>,
    records: bool,
    maps_above: Option<u64>,
}

/// What came of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The paths read so far, those of them that are not under the root, and those seen in use.
    paths: u64,
    outside: u64,
    used: u64,
    read_error: Option<String>,
    pub record: Option<String>,
}

impl Report {
    pub fn warn(&self, document: &mut Document, fetched: &Fetched) {
        /// With fewer requests, all may have been cached, and then the command is not followed.
        const REQUESTS_THAT_MATTER: u64 = 30;
        let message = match &self.read_error {
            Some(cause) => format!("The list could not be read to its end: {cause}."),
            None if self.paths > 0 && self.outside == self.paths => {
                format!("No path in the list is under DIR ({} read).", units::count(self.paths))
            }
            None if self.paths > 0 && self.used == 0 && fetched.waits >= REQUESTS_THAT_MATTER => {
                "The command was not seen to use any path in the list, so fetching stopped early. \
                 The list may be stale, or its names may start in another directory."
                    .into()
            }
            None => return,
        };
        document.warn("boost-list-unused", message);
    }
}

impl Lists {
    /// Turns on in `options` what these need.
    pub fn adjust(&mut self, options: &mut Options) {
        if self.records {
            options.intercept = Intercept { lookups: true, maps: true, ..options.intercept };
        }
        self.maps_above = options.data;
    }

    pub fn orders(&self) -> Orders {
        let source = self.source.as_ref().map(|(file, syntax)| (file.as_raw_fd(), *syntax));
        Orders { source, records: self.records, maps_above: self.maps_above }
    }

    pub fn share_with(&self, prefetcher: &mut Command) {
        self.source.iter().for_each(|(file, _)| _ = helper::pass(prefetcher, file.as_fd()));
    }
}

/// The lists in the prefetcher.
pub struct Following {
    orders: Orders,
    report: Mutex<Report>,
    recorder: Option<Arc<Recorder>>,
}

impl Following {
    /// To record, it puts itself between `gate` and its reader. It asks no filesystem.
    pub fn start(orders: Orders, gate: Option<&mut Gate>) -> io::Result<Arc<Self>> {
        let gate = gate.filter(|_| orders.records);
        let recorder = gate.map(|gate| Recorder::tap(&mut gate.calls)).transpose()?;
        Ok(Arc::new(Self { orders, report: Mutex::default(), recorder }))
    }

    /// `root` is the real path of `directory`, and `working` is where the command starts.
    pub fn feeds(
        self: &Arc<Self>,
        root: &Path,
        directory: &Path,
        working: &Path,
    ) -> io::Result<Vec<Box<dyn Feed>>> {
        let mut feeds: Vec<Box<dyn Feed>> = Vec::new();
        self.recorder.iter().try_for_each(|recorder| recorder.find_misses_under(root))?;
        if let Some((descriptor, syntax)) = self.orders.source {
            let file = File::from(helper::inherited(descriptor)?);
            let (sender, entries) = crossbeam_channel::bounded(sequence::INTAKE);
            let (misses, spellings) =
                (Misses::under(root), Spellings::new(root, directory, working));
            let is_record = syntax == Syntax::Record;
            feeds.push(Box::new(Sequence::new(
                entries,
                is_record,
                misses.clone(),
                Arc::clone(self),
            )));
            let following = Arc::clone(self);
            spawn(move || {
                let read = following.read(file, syntax, spellings, &misses, &sender);
                locked(&following.report).read_error = read.err().map(|error| error.to_string());
            })?;
        }
        if let Some(bytes) = self.orders.maps_above {
            feeds.push(Box::new(Mapped::watch(root, bytes)?));
        }
        Ok(feeds)
    }

    fn read(
        &self,
        file: File,
        syntax: Syntax,
        mut spellings: Spellings,
        misses: &Misses,
        entries: &Sender<Entry>,
    ) -> io::Result<()> {
        // A named pipe reads as empty until it has had a writer.
        rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut [PollFd::new(&file, PollFlags::IN)], None)
        })?;
        rustix::io::ioctl_fionbio(&file, false)?;
        let mut names = Names::new(names::decoded(file), syntax == Syntax::NulTerminated);
        while let Some(name) = names.next()? {
            let entry = match syntax {
                Syntax::Record => match Line::parse(&name) {
                    Some(line) => line.entry(misses, self.orders.maps_above.unwrap_or(0)),
                    None => continue,
                },
                _ => {
                    let path = spellings.under_root(&name);
                    locked(&self.report).outside += u64::from(path.is_none());
                    path.map(|path| Entry { path, need: Need::Open, is_miss: false })
                }
            };
            locked(&self.report).paths += 1;
            if entry.is_some_and(|entry| entries.send(entry).is_err()) {
                break;
            }
        }
        Ok(())
    }

    /// Returns promptly, even if calls are stuck.
    pub fn report(&self) -> Report {
        let record = self.recorder.as_ref().map(|recorder| recorder.finish());
        Report { record, ..locked(&self.report).clone() }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
