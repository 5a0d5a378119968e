//! The stalls of `fswhy watch`: a finding for each directory and cause.

use super::{COSTLY_SECONDS, MOST_CITED, RULE, at};
use crate::results::{
    Cause, Cleared, Document, Evidence, Filesystem, Finding, Recurrence, Severity, Stall, Target,
    Watch, WatchedDirectory, units,
};

pub fn findings(document: &Document, watch: &Watch) -> Vec<Finding> {
    let mut all: Vec<_> = watch.pauses.iter().map(|it| (it, None)).collect();
    for directory in &watch.directories {
        let target = document.targets.iter().find(|it| it.path == directory.path);
        all.extend(directory.stalls.iter().map(|it| (it, target)));
    }
    all.sort_by(|a, b| b.0.seconds.total_cmp(&a.0.seconds));
    let stalls = all.into_iter().map(|(stalls, target)| finding(document, watch, stalls, target));
    let mut findings: Vec<_> = stalls.chain(watch.directories.iter().flat_map(failures)).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// The probes that always answered in time.
pub fn cleared(watch: &Watch) -> Vec<Cleared> {
    let mut cleared = Vec::new();
    for directory in watch.directories.iter().filter(|it| it.stalls.is_empty()) {
        let sound = directory.probes.iter().filter(|it| it.answered > 0 && it.failed == 0);
        cleared.extend(sound.map(|probe| Cleared {
            what: format!("{}s", probe.name),
            target: Some(directory.path.clone()),
        }));
    }
    cleared
}

fn finding(
    document: &Document,
    watch: &Watch,
    stalls: &Recurrence,
    target: Option<&Target>,
) -> Finding {
    let is_costly = stalls.seconds >= COSTLY_SECONDS || stalls.longest.unfinished;
    let (why, fix) = explained(stalls, target);
    let is_its = |it: &&Stall| it.cause == Some(stalls.cause) && it.path == stalls.longest.path;
    let mut cited: Vec<_> = document.stalls.iter().filter(is_its).collect();
    cited.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let cite = |stall: &Stall| {
        let facts = stall.moment.iter().flat_map(|moment| moment.facts());
        let text = [described(stall)].into_iter().chain(facts).collect::<Vec<_>>().join("; ");
        Evidence { text, measurement: None }
    };
    Finding {
        id: RULE.id.into(),
        severity: match is_costly && stalls.cause != Cause::PausedMachine {
            true => Severity::Slow,
            false => Severity::Note,
        },
        summary: format!("{} {why}", how_often(watch, stalls, target.is_some())),
        evidence: cited.into_iter().take(MOST_CITED).map(cite).collect(),
        fix: fix.into(),
        target: target.map(|it| it.path.clone()),
        ..Finding::default()
    }
}

/// Such as `2.03 s at 14:03:07, in fsync`.
fn described(stall: &Stall) -> String {
    let call = stall.call.as_ref().map(|call| format!(", in {call}")).unwrap_or_default();
    let bound = if stall.unfinished { "at least " } else { "" };
    let paused = match stall.path.is_some() && stall.paused_seconds > stall.seconds / 10.0 {
        true => format!(" ({} of it with fswhy paused)", units::seconds(stall.paused_seconds)),
        false => String::new(),
    };
    format!("{bound}{}{}{call}{paused}", units::seconds(stall.seconds), at(stall))
}

fn how_often(watch: &Watch, stalls: &Recurrence, is_of_a_mount: bool) -> String {
    let what = if is_of_a_mount { "The filesystem stalled" } else { "The run itself stood still" };
    let (run, longest) = (lasting(watch.seconds), described(&stalls.longest));
    if stalls.count == 1 {
        return format!("{what} once in {run}, for {longest}.");
    }
    let period = match (stalls.period_seconds, &stalls.latest[..]) {
        (Some(period), _) => format!(", every {}", lasting(period)),
        (None, [first, second]) => format!(", {} apart", lasting(second.0 - first.0)),
        (None, _) => ", at no fixed period".into(),
    };
    let is_short = stalls.longest.seconds < watch.threshold_seconds + watch.interval_seconds / 2.0;
    let doubt = match is_short && is_of_a_mount {
        true => " Stalls this short can fall between probes, so they may come more often.",
        false => "",
    };
    format!(
        "{what} {} times in {run}{period}, for {} on average and {} of the time. The longest was \
         {longest}.{doubt}",
        units::count(stalls.count),
        units::seconds(stalls.seconds / stalls.count as f64),
        units::percent((stalls.seconds / watch.seconds).min(1.0)),
    )
}

fn lasting(seconds: f64) -> String {
    match seconds {
        ..100.0 => units::seconds(seconds),
        ..6000.0 => format!("{} min", units::significant(seconds / 60.0)),
        _ => format!("{} h", units::significant(seconds / 3600.0)),
    }
}

/// The cause in a sentence, and what to do about it.
fn explained(stalls: &Recurrence, target: Option<&Target>) -> (String, &'static str) {
    let moment = stalls.longest.moment.as_deref().cloned().unwrap_or_default();
    let filesystem = target.map_or(Filesystem::Unknown, Target::filesystem);
    let (sign, fix) = match stalls.cause {
        Cause::SilentServer if filesystem == Filesystem::Fuse => (
            "the FUSE daemon did not answer".into(),
            "Read the daemon's log at those times. It may itself wait for a network or a disk.",
        ),
        Cause::SilentServer => (
            "its machine could be reached, but the server did not answer".into(),
            "Look on the server at those times: for a snapshot, a failover, a restart, a stalled \
             disk, or too few threads.",
        ),
        Cause::LostLink => (
            "packets to the server went unacknowledged, so the network or that machine was down"
                .into(),
            "Look at the link's state and errors on both machines, and at the switches, VPN and \
             firewalls between them.",
        ),
        Cause::FrozenFilesystem => (
            "the kernel held the calls back, as it does for a snapshot".into(),
            "Find what runs fsfreeze or suspends the device at those times: a backup, an LVM \
             snapshot, or the hypervisor's guest agent. Shorten it, or move it to a quiet hour.",
        ),
        Cause::Writeback => (
            match moment.processes.iter().find(|it| it.written_bytes > it.read_bytes) {
                Some(writer) => format!("the call waited behind its data; {}", writer.words()),
                None => "the call waited behind its data".into(),
            },
            "Have the writer flush as it goes or use direct I/O, limit it with io.max, or give it \
             another disk. A lower vm.dirty_bytes shortens each stall.",
        ),
        Cause::ThrottledCgroup if target.is_none() => (
            "it had used up its processor quota, and the filesystem is not to blame".into(),
            "Raise the cgroup's cpu.max (a container's CPU limit), or move work out of it.",
        ),
        Cause::ThrottledCgroup => (
            "a limit of our own cgroup held the call back".into(),
            "Raise the cgroup's limit (io.max, memory.high or cpu.max: the evidence shows which), \
             or move work out of it.",
        ),
        Cause::PausedMachine => (
            match moment.was_stopped {
                true => "fswhy was stopped, and the filesystem is not to blame".into(),
                false => "nothing of fswhy ran, and the filesystem is not to blame".into(),
            },
            "If nobody stopped the run, look for a migration or snapshot of the virtual machine, \
             a frozen container, or swapping.",
        ),
        Cause::StalledDisk => (
            "it had the requests, and kept them waiting".into(),
            "Look in `journalctl -k` at those times for timeouts and resets, then at the drive's \
             health, or the limits and events of a cloud volume.",
        ),
        Cause::Unknown | Cause::Later(_) => (
            match (filesystem.is_remote(), moment.wchan) {
                (true, _) => "it was the server or the way to it, which cannot be seen here".into(),
                (false, Some(function)) => format!("the call slept in {function}"),
                (false, None) => "nothing that was seen tells".into(),
            },
            "Look in the logs of the kernel, the server and the storage at those times. As root, \
             the result also holds the kernel's stack and every user's processes.",
        ),
    };
    (format!("Cause: {} ({sign}).", stalls.cause.words()), fix)
}

/// A mount that answers with errors has not stalled, but is no healthier for it.
fn failures(directory: &WatchedDirectory) -> Option<Finding> {
    let failed: Vec<_> = directory.probes.iter().filter(|probe| probe.failed > 0).collect();
    let sentences = failed.iter().map(|probe| {
        format!(
            "{} of {} {}s failed, the last with: {}.",
            units::count(probe.failed),
            units::count(probe.failed.saturating_add(probe.answered)),
            probe.name,
            probe.error.as_deref().unwrap_or_default()
        )
    });
    (!failed.is_empty()).then(|| Finding {
        id: RULE.id.into(),
        severity: Severity::Warning,
        summary: sentences.collect::<Vec<_>>().join(" "),
        fix: "Look in `journalctl -k`: a soft mount gives errors where a hard one stalls, and so \
              does a FUSE daemon that has ended, or a failing disk."
            .into(),
        target: Some(directory.path.clone()),
        ..Finding::default()
    })
}
