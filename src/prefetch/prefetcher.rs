//! The helper process that fetches: how it is started, set up and stopped.
//!
//! It is a process of its own because a thread stuck in a filesystem keeps its whole process from
//! ending, and fswhy must end with the command.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::fetch::calls::Root;
use super::list::{Following, Lists, Orders, Report};
use super::open_ahead::{Gate, Interception, Link, Listening};
use super::pool::{Pool, Start};
use super::watch::waits;
use super::{Intercept, Options};
use crate::results::{ByteString, Fetched};
use crate::sys::child::{self, Supervised};
use crate::sys::helper::{self, Channel, Helper};
use crate::walk;

pub const ROLE: &str = "prefetch";
pub const PROCESS_NAME: &CStr = c"fswhy-prefetch";
/// How long it gets to give its counts. It needs no filesystem for that.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// The command's process id follows it, as a message of its own.
#[derive(Serialize, Deserialize)]
struct Setup {
    directory: ByteString,
    working_directory: ByteString,
    command: Vec<ByteString>,
    options: Options,
    link: Option<Link>,
    ancestor: RawFd,
    lists: Orders,
}

type Answer = Result<(Fetched, Report), String>;

/// A command that runs with a prefetcher beside it.
pub struct Boosted {
    pub running: Supervised,
    pub prefetcher: Result<Prefetcher>,
    /// Why its calls are not intercepted, if they were to be.
    pub not_intercepted: Option<anyhow::Error>,
}

impl Boosted {
    /// It fails only if the command does not start.
    pub fn spawn(
        directory: &Path,
        mut command: Command,
        options: Options,
        lists: Lists,
    ) -> Result<Self> {
        let intercepting = (options.intercept != Intercept::NOTHING)
            .then(|| Prefetcher::intercepting(directory, &command, options, &lists));
        let not_intercepted = match intercepting {
            Some(Ok((mut prefetcher, interception))) => {
                let running = Supervised::start(|| interception.spawn(command))?;
                prefetcher.follow(running.id());
                prefetcher._interception = Some(interception);
                return Ok(Self { running, prefetcher: Ok(prefetcher), not_intercepted: None });
            }
            other => other.and_then(Result::err),
        };
        let options = Options { intercept: Intercept::NOTHING, ..options };
        let running = Supervised::spawn(&mut command)?;
        let prefetcher = Prefetcher::start(directory, &command, running.id(), options, &lists);
        Ok(Self { running, prefetcher, not_intercepted })
    }
}

/// Fetches ahead of one command. It dies with the thread that started it.
pub struct Prefetcher {
    helper: Helper,
    _interception: Option<Interception>,
}

impl Prefetcher {
    /// Starts fetching under `directory` for `command`, which runs unfiltered as process `pid`.
    pub fn start(
        directory: &Path,
        command: &Command,
        pid: u32,
        options: Options,
        lists: &Lists,
    ) -> Result<Self> {
        Self::prepare(directory, command, options, lists, None).inspect(|it| it.follow(pid))
    }

    fn intercepting(
        directory: &Path,
        command: &Command,
        options: Options,
        lists: &Lists,
    ) -> Result<(Self, Interception)> {
        let mut interception = Interception::prepare(directory, options.intercept)?;
        let mut prefetcher =
            Self::prepare(directory, command, options, lists, Some(&interception))?;
        let guarded = interception.guard(prefetcher.helper.process.id());
        guarded.inspect_err(|_| prefetcher.helper.stop(Duration::ZERO))?;
        Ok((prefetcher, interception))
    }

    fn prepare(
        directory: &Path,
        command: &Command,
        options: Options,
        lists: &Lists,
        interception: Option<&Interception>,
    ) -> Result<Self> {
        let working = command.get_current_dir().unwrap_or(Path::new("."));
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let ancestor = helper::service(waits::serve)?;
        let setup = Setup {
            directory: std::path::absolute(directory)?.into(),
            working_directory: std::path::absolute(working).unwrap_or_default().into(),
            command: words.map(Into::into).collect(),
            options,
            link: interception.map(|it| it.link.clone()),
            ancestor: ancestor.as_raw_fd(),
            lists: lists.orders(),
        };
        // Its own process group keeps it out of reach of the terminal's signals.
        let helper = Helper::start(ROLE, &setup, |it| {
            interception.inspect(|interception| interception.share_with(it));
            helper::pass(it, ancestor.as_fd());
            lists.share_with(it);
            child::dies_with_us(it.current_dir("/").process_group(0))
        });
        Ok(Self { helper: helper.context("cannot start a process")?, _interception: None })
    }

    fn follow(&self, command: u32) {
        // A prefetcher that has died shows when it is stopped.
        _ = self.helper.channel.send(&command);
    }

    /// Ends the fetching and returns the counts, promptly even if calls are stuck.
    pub fn stop(mut self) -> Result<(Fetched, Report)> {
        self.helper.channel.close();
        let answer = self.helper.channel.receive_within::<Answer>(TIME_TO_ANSWER);
        self.helper.stop(Duration::ZERO);
        answer.ok().context("the prefetcher did not answer")?.map_err(|cause| anyhow!(cause))
    }
}

/// Fetches until the parent closes the channel or the command unmounts, and answers with the counts.
pub fn serve(mut parent: Channel) -> Result<()> {
    rustix::thread::set_name(PROCESS_NAME)?;
    let mut setup: Setup = parent.receive()?;
    walk::make_room_for_descriptors();
    let (end, ended) = crossbeam_channel::bounded(1);
    let intercept = setup.options.intercept;
    let listening = setup.link.take().map(|link| Listening::start(link, intercept, end.clone()));
    let (listening, mut gate) = listening.transpose()?.unzip();
    let following = Following::start(setup.lists, gate.as_mut())?;
    let lists = Arc::clone(&following);
    let (pid, answers): (u32, _) = (parent.receive()?, parent.sender()?);
    let (started, pool) = std::sync::mpsc::channel();
    // Even opening the root may hang, so this thread leaves that to another.
    std::thread::Builder::new().spawn(move || match assemble(&setup, gate, &lists) {
        Ok(pool) => {
            let _ = started.send(Ok(Arc::clone(&pool)));
            pool.watch(pid);
        }
        Err(error) => drop(started.send(Err(format!("{error:#}")))),
    })?;
    std::thread::Builder::new().spawn(move || {
        parent.wait_until_closed();
        _ = end.send(());
    })?;
    _ = ended.recv();
    let fetched = pool.try_recv().map_or(Ok(Fetched::default()), |pool| Ok(pool?.stop()));
    let opened_ahead = listening.and_then(|it| it.stop());
    let answer: Answer = fetched.map(|it| (Fetched { opened_ahead, ..it }, following.report()));
    answers.send(&answer)?;
    std::process::exit(0)
}

fn assemble(setup: &Setup, gate: Option<Gate>, lists: &Arc<Following>) -> Result<Arc<Pool>> {
    let (directory, working_directory) =
        (setup.directory.as_path(), setup.working_directory.as_path());
    let root = Root::open(directory, setup.options.keep)?;
    let start = Start {
        directory,
        working_directory,
        command: &setup.command,
        options: setup.options,
        gate,
        feeds: lists.feeds(&root.path, directory, working_directory)?,
        ancestor: Channel::inherit(setup.ancestor),
    };
    Ok(Pool::start(root, start))
}
