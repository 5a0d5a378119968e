//! Runs a command with a prefetcher beside it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::host::{machine, mounts};
use crate::prefetch::list::Lists;
use crate::prefetch::{Boosted, Keep, Options, Prefetcher};
use crate::results::{Boost, Document, Fetched, OpenedAhead, PauseReason, Target, units};
use crate::sys::child::{self, Supervised};

const BACKED_OFF: &str = "boost-backed-off";
const NO_CACHE: &str = "Nothing is fetched ahead: this mount's options keep names or attributes out \
    of the cache. `fswhy check` says which to change.";
const HELD_BACK: &str = "boost-held-back";
const STOOD_DOWN: &str = "boost-stood-down";

pub struct Plan {
    pub directory: PathBuf,
    pub command: Vec<OsString>,
    /// Its `keep` is narrowed to the access times that the command may read.
    pub options: Options,
}

struct Started {
    running: Supervised,
    /// `None` if there is nothing that it may do.
    prefetcher: Option<Result<Prefetcher>>,
    at: Instant,
    /// By id. They have been told.
    warnings: Vec<(&'static str, String)>,
}

/// Runs the command to its end. A prefetcher that fails is a warning: the command matters more.
/// Each warning goes to `tell` as soon as it is known. Beside the document comes the record, if
/// one was made.
pub fn run(plan: &Plan, lists: Lists, tell: impl Fn(&str)) -> Result<(Document, Option<String>)> {
    let target = mounts::describe_without_space(&plan.directory)?;
    let Started { running, prefetcher, at, warnings } = start(plan, &target, lists, &tell)?;
    let mut document = machine::begin_document("boost");
    let status = running.wait().context("cannot wait for the command")?;
    let seconds = at.elapsed().as_secs_f64();
    let fetched = prefetcher.map_or_else(|| Ok(Default::default()), |started| started?.stop());
    match &fetched {
        Ok((fetched, report)) => {
            warn(&mut document, fetched);
            report.warn(&mut document, fetched);
        }
        Err(error) => document.warn("boost-failed", format!("Fetching ahead failed: {error:#}.")),
    }
    document.warnings.iter().for_each(|warning| tell(&warning.message));
    for (id, message) in warnings {
        document.warn(id, message);
    }
    let (fetched, report) = fetched.ok().unzip();
    document.targets.push(target);
    document.run.seconds = Some(seconds);
    document.boost = Some(Boost {
        command: plan.command.iter().map(Into::into).collect(),
        exit_code: child::exit_code(status),
        seconds,
        fetched,
    });
    Ok((document, report.and_then(|report| report.record)))
}

fn start(plan: &Plan, target: &Target, mut lists: Lists, tell: impl Fn(&str)) -> Result<Started> {
    let (mut options, mut warnings) = (plan.options, Vec::new());
    let mut warn = |id, message: String| {
        tell(&message);
        warnings.push((id, message));
    };
    let has_server = !target.filesystem().is_in_this_kernel();
    // Each of our calls would cost requests for every step of its path, and spare the command none.
    // That leaves only mapped files to be read ahead.
    if has_server && target.has_attribute_cache_off() {
        (options.follows_walk, options.intercept.open_ahead, lists.source) = (false, false, None);
        warn(BACKED_OFF, NO_CACHE.into());
    }
    if options.intercept.open_ahead && !has_server {
        options.intercept.open_ahead = false;
        warn(STOOD_DOWN, why_not_here(&target.fs_type, lists.records));
    }
    let (mut command, at) = (child::command(&plan.command), Instant::now());
    if let Some(input) = lists.input.take() {
        command.stdin(input);
    }
    // Reviewing a command can take many round trips, which only a filtered one must wait for.
    let is_filtered = options.intercept.open_ahead || lists.records;
    let running = (!is_filtered).then(|| Supervised::spawn(&mut command)).transpose()?;
    if options.follows_walk && options.keep != Keep::Nothing {
        options.keep = match lists.source {
            Some(_) => Keep::for_command_with_a_list(&plan.command),
            None => Keep::for_command(&plan.command),
        };
    }
    lists.adjust(&mut options);
    // A server may change access times, whatever we open or mount with.
    let at_risk = if has_server { options.keep } else { Keep::Nothing };
    if options.follows_walk
        && let Some(lead) = hold_back(at_risk, &mut options, lists.records)
    {
        warn(HELD_BACK, why_held_back(lead));
    }
    let may_list = options.follows_walk && at_risk != Keep::All;
    let (running, prefetcher) = match running {
        Some(running) if !may_list && options.data.is_none() => (running, None),
        Some(running) => {
            let prefetcher =
                Prefetcher::start(&plan.directory, &command, running.id(), options, &lists);
            (running, Some(prefetcher))
        }
        None => {
            let boosted = Boosted::spawn(&plan.directory, command, options, lists)?;
            if let Some(cause) = boosted.not_intercepted {
                warn(
                    STOOD_DOWN,
                    format!("Calls are not intercepted, so this is plain boost: {cause:#}."),
                );
            }
            (boosted.running, Some(boosted.prefetcher))
        }
    };
    Ok(Started { running, prefetcher, at, warnings })
}

/// Takes out of `options` what would change the access times at risk, and says what that was.
fn hold_back(at_risk: Keep, options: &mut Options, records: bool) -> Option<&'static str> {
    match at_risk {
        Keep::All if std::mem::take(&mut options.intercept.open_ahead) => {
            Some("Nothing is opened ahead: listing a directory on this mount")
        }
        Keep::All if options.data.is_some() => {
            Some("Only mapped files are read ahead: listing a directory on this mount")
        }
        Keep::All if records => None,
        Keep::All => Some("Nothing is fetched ahead: listing a directory on this mount"),
        Keep::Files => {
            options.data.take().map(|_| "No data is read ahead: reading a file on this mount")
        }
        Keep::Nothing => None,
    }
}

fn why_held_back(lead: &str) -> String {
    format!(
        "{lead} may change its access time, and this command is not known to ignore that time. \
         If it does, add --ignore-atime."
    )
}

fn why_not_here(fs_type: &str, is_filtered: bool) -> String {
    let cost = if is_filtered { "" } else { ", at no further cost" };
    format!(
        "Nothing is opened ahead: an open on {fs_type} asks no server. This is plain boost{cost}."
    )
}

fn warn(document: &mut Document, fetched: &Fetched) {
    if let Some(OpenedAhead { stood_down: Some(cause), calls_intercepted, .. }) =
        &fetched.opened_ahead
    {
        let calls = units::count(*calls_intercepted);
        let message =
            format!("Opening ahead stood down: {cause}. Calls that waited for fswhy: {calls}.");
        document.warn(STOOD_DOWN, message);
    }
    if fetched.skipped_for_atime {
        let lead = "Some directories were not fetched ahead: listing another user's directory";
        document.warn(HELD_BACK, why_held_back(lead));
    }
    let cause = if fetched.paused_for(PauseReason::NotKept) {
        Some("this mount did not keep attributes in its cache")
    } else if fetched.paused_for(PauseReason::NoGain) {
        Some("calls made together were served hardly faster than one by one")
    } else {
        None
    };
    if let Some(cause) = cause {
        let delay = units::seconds(fetched.competed_seconds);
        let message =
            format!("Backed off: {cause}. Trying may have slowed the command by up to {delay}.");
        document.warn(BACKED_OFF, message);
    }
    if fetched.data_not_kept {
        let message = "No more data was read ahead: this mount drops a file's data each time it is \
                       opened. Try --open-ahead.";
        document.warn(BACKED_OFF, message);
    }
    if fetched.inotify_refused {
        let message = "No inotify instance was left, so the command was followed less closely; \
                       raise fs.inotify.max_user_instances.";
        document.warn("boost-no-inotify", message);
    }
}
