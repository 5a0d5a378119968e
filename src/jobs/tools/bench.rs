//! Runs one program on the tree: prepares the tree, empties the caches, and times or traces it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use super::catalogue::{Reads, Step, Tool};
use super::dovecot;
use super::launch::{self, Capture};
use super::mail::{DIRECTORY_MODE, Extent, FILE_MODE, Mail};
use crate::host::counters::{Counters, Scope};
use crate::host::heartbeat;
use crate::host::lab_link::LabLink;
use crate::host::stall_monitor::StallMonitor;
use crate::jobs::profile::{Backend, profile_command};
use crate::measure::{
    ColdProof, During, Eviction, Failure, GoCold, Kind, Outcome, Phase, Site, judge,
    storage_is_counted,
};
use crate::prefetch::list::Lists;
use crate::prefetch::{Boosted, Intercept, Options};
use crate::results::{Cache, CacheEvidence, Profile, Sample, Target, ToolRun};
use crate::scratch::Scratch;
use crate::sys::child::Supervised;

const TREE: &str = "mail";
const MOST_TRIES: u32 = 3;
const FILES_BETWEEN_ROOM_CHECKS: u64 = 1000;
/// Less than a message's name takes in any listing.
const LEAST_BYTES_AN_ENTRY: u64 = 48;

pub struct Bench<'a> {
    pub target: &'a Target,
    pub scratch: &'a Scratch,
    pub area: PathBuf,
    pub mail: Mail,
    pub cold: &'a GoCold,
}

/// One program, ready to run.
pub struct Subject<'a> {
    pub tool: &'a Tool,
    pub executable: PathBuf,
    /// What it works on.
    pub extent: Extent,
}

impl Subject<'_> {
    /// Its row, with no figures yet.
    pub fn row(&self) -> ToolRun {
        let command = launch::command(self.tool.line, "$PWD".as_ref());
        let words = [command.get_program()].into_iter().chain(command.get_args());
        ToolRun::new(self.tool.name, words.map(Into::into).collect(), self.extent.files)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Alone,
    Boosted,
    OpenAhead,
}

/// How caches were emptied, or why they could not be.
type Evicted = Result<String, String>;

impl Bench<'_> {
    pub fn make_tree(&self, progress: impl Fn(u64)) -> Outcome<()> {
        self.mail.write(&self.area.join(TREE), |count| {
            if count.is_multiple_of(100) {
                progress(count);
            }
            self.check_stop(count)
        })
    }

    fn check_stop(&self, files_made: u64) -> Outcome<()> {
        if files_made.is_multiple_of(FILES_BETWEEN_ROOM_CHECKS)
            && let Some(resource) = self.scratch.room().during("statfs")?.exhausted()
        {
            let message = format!("only the reserve of {resource} is left; use fewer --files");
            return Err(Failure::new(Kind::NoSpace, message));
        }
        heartbeat_or_stop()
    }

    pub fn perform(&self, steps: &[Step]) -> Outcome<()> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&self, step: &Step) -> Outcome<()> {
        let path = |name| self.area.join(name);
        let check_stop = |count| self.check_stop(count);
        match *step {
            Step::Run(line) => self.run_to_prepare(line),
            Step::Remove(name) => self.scratch.remove_area(&path(name)).during("remove"),
            Step::MakeDirectory(name) => fs::create_dir(path(name)).during("mkdir"),
            Step::Copy(from, to) => fs::copy(path(from), path(to)).map(drop).during("copy"),
            Step::Generate(name) => self.mail.write(&path(name), check_stop),
            Step::PrivateModes => self.restore_modes(),
            Step::Mailbox => {
                dovecot::make_home(&path(dovecot::HOME), &self.mail.largest_folder(), check_stop)
            }
        }
    }

    fn run_to_prepare(&self, line: &str) -> Outcome<()> {
        let mut command = launch::command(line, &self.area);
        let capture = Capture::attach(&mut command, false)?;
        let status = Supervised::spawn(&mut command)?.wait().during("wait")?;
        drop(command);
        capture.finish(status).map_err(|failure| match failure.kind {
            Kind::Failed => Failure::new(Kind::Failed, format!("while preparing, {failure}")),
            _ => failure,
        })
    }

    fn restore_modes(&self) -> Outcome<()> {
        let directories = self.mail.directories();
        let files = self.mail.messages().map(|message| (message.path, FILE_MODE));
        for (path, mode) in directories.map(|path| (path, DIRECTORY_MODE)).chain(files) {
            heartbeat_or_stop()?;
            let path = self.area.join(TREE).join(path);
            fs::set_permissions(path, Permissions::from_mode(mode)).during("chmod")?;
        }
        Ok(())
    }

    /// Removes all but the tree.
    pub fn tidy(&self) -> Outcome<()> {
        let entries: io::Result<Vec<_>> = fs::read_dir(&self.area).and_then(Iterator::collect);
        let mut others =
            entries.during("list")?.into_iter().filter(|entry| entry.file_name() != TREE);
        others.try_for_each(|entry| self.scratch.remove_area(&entry.path())).during("remove")
    }

    /// Prepares the tree for one run, flushes it and, if possible, empties the caches.
    fn begin(&self, tool: &Tool) -> Outcome<Evicted> {
        self.perform(tool.before_each)?;
        self.check_stop(0)?;
        self.scratch.sync_filesystem().during("syncfs")?;
        let (target, area, cold) = (self.target, &*self.area, self.cold);
        let site = Site { target, area, scratch: Some(self.scratch), cold, rank_hosts: &[0] };
        match cold.evict(&site, &Eviction::Metadata) {
            Ok(method) => Ok(Ok(method)),
            Err(failure) if failure.is_fatal() => Err(failure),
            Err(lacking) => Ok(Err(lacking.to_string())),
        }
    }

    fn command(&self, subject: &Subject<'_>) -> Outcome<(Command, Capture)> {
        let mut command = launch::tool_command(subject.tool, &subject.executable, &self.area);
        let capture = Capture::attach(&mut command, subject.tool.is_dovecot())?;
        Ok((command, capture))
    }

    /// Times one run, and does it again if we were stopped meanwhile, as by Ctrl-Z.
    pub fn time(&self, subject: &Subject<'_>, mode: Mode) -> Outcome<Sample> {
        for _ in 0..MOST_TRIES {
            let stopped = StallMonitor::time_stopped();
            let sample = self.time_once(subject, mode)?;
            if StallMonitor::time_stopped() == stopped {
                return Ok(sample);
            }
        }
        Err(Failure::new(Kind::Failed, "fswhy was stopped during every try"))
    }

    /// Starting and stopping boost count against it.
    fn time_once(&self, subject: &Subject<'_>, mode: Mode) -> Outcome<Sample> {
        let evicted = self.begin(subject.tool)?;
        let (mut command, capture) = self.command(subject)?;
        let open_ahead = mode == Mode::OpenAhead;
        let reads = open_ahead || subject.tool.reads == Reads::Contents;
        let data = reads.then_some(Options::SMALL_FILE_BYTES);
        let intercept = Intercept { open_ahead, ..Intercept::NOTHING };
        let (mut options, mut lists) =
            (Options { data, intercept, ..Options::USUAL }, Lists::default());
        lists.adjust(&mut options);
        let served_before = self.served_bytes();
        // A process is also charged for what the children that it has waited for read.
        let counters = Counters::opening(Scope::Process);
        let start = Instant::now();
        let (running, prefetcher, not_intercepted) = if mode == Mode::Alone {
            let running = Supervised::spawn(&mut command)?;
            drop(command);
            (running, None, None)
        } else {
            let boosted = Boosted::spawn(&self.area, command, options, lists)?;
            (boosted.running, Some(boosted.prefetcher), boosted.not_intercepted)
        };
        let status = running.wait().during("wait")?;
        let fetched = prefetcher.map(|prefetcher| prefetcher?.stop());
        let seconds = start.elapsed().as_secs_f64();
        let storage = counters.elapsed(Scope::Process).storage;
        capture.finish(status)?;
        fetched.transpose()?;
        if let Some(cause) = not_intercepted {
            return Err(Failure::new(Kind::Unsupported, format!("{cause:#}")));
        }
        let served =
            self.served_bytes().zip(served_before).map(|(now, then)| now.saturating_sub(then));
        let mut sample =
            Sample { ops: subject.extent.files, seconds, storage, ..Sample::default() };
        sample.cache = self.evidence(subject, evicted, &sample, served);
        // Where a server does the reading, the counters see nothing and a zero would mislead.
        sample.storage.take_if(|_| !storage_is_counted(self.target));
        Ok(sample)
    }

    fn served_bytes(&self) -> Option<u64> {
        LabLink::holding(self.target.path.as_path())?.served_bytes().ok()?
    }

    fn evidence(
        &self,
        subject: &Subject<'_>,
        evicted: Evicted,
        sample: &Sample,
        served: Option<u64>,
    ) -> CacheEvidence {
        let needed = match subject.tool.reads {
            Reads::Attributes => LEAST_BYTES_AN_ENTRY,
            // The text compresses by a quarter, and Dovecot reads only the start of a long message.
            Reads::Contents => subject.extent.bytes / subject.extent.files / 2,
        };
        let phase = Phase::default().cold(ColdProof::PerOperation(needed));
        let evidence = judge(&phase, self.target, evicted.clone().ok(), sample, served);
        match evicted {
            Ok(_) => evidence,
            // Bytes that were fetched do not show that the attributes were too.
            Err(reason) => {
                let state =
                    if evidence.state == Cache::Warm { Cache::Warm } else { Cache::Unverified };
                CacheEvidence { state, detail: Some(reason), ..CacheEvidence::default() }
            }
        }
    }

    pub fn trace(&self, subject: &Subject<'_>) -> Outcome<Profile> {
        let _evicted = self.begin(subject.tool)?;
        let (command, capture) = self.command(subject)?;
        let traced = profile_command(command, Backend::Auto);
        let (profile, status) = traced.map_err(|e| Failure::from_signal().unwrap_or(e.into()))?;
        capture.finish(status).map(|()| profile)
    }
}

/// Tells the watchdog that all is well, and ends the work if a signal has come.
fn heartbeat_or_stop() -> Outcome<()> {
    heartbeat::beat();
    Failure::from_signal().map_or(Ok(()), Err)
}
