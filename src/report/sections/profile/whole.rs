//! The elapsed time, and what it was made of.

use crate::report::blocks::Block;
use crate::report::labels::short_command;
use crate::results::units::{count, percent, seconds, significant};
use crate::results::{ByteString, CallClass, CallKind, Profile, name_in_prose};

pub fn blocks(profile: &Profile) -> Vec<Block> {
    let paragraphs = [
        [verdict(profile), without_ptrace(profile)],
        [stalled(profile), per_entry(profile)],
        [threads(profile), split(profile)],
        [unattributed(profile), cost(profile)],
    ];
    let paragraphs =
        paragraphs.map(|sentences| sentences.into_iter().flatten().collect::<Vec<_>>());
    let paragraphs = paragraphs.iter().filter(|sentences| !sentences.is_empty());
    let paragraphs = paragraphs.map(|sentences| Block::Paragraph(sentences.join(" ")));
    let line = profile.command.iter().map(ByteString::shell_word).collect::<Vec<_>>().join(" ");
    let whole = (line != short_command(&profile.command)).then(|| Block::Verbatim(vec![line]));
    std::iter::once(Block::Heading(title(profile))).chain(whole).chain(paragraphs).collect()
}

fn title(profile: &Profile) -> String {
    let command = short_command(&profile.command);
    match (profile.pid, profile.command.is_empty()) {
        (None, true) => "Profile".into(),
        (None, false) => format!("Profile of {command}"),
        (Some(pid), true) => format!("Profile of process {pid}"),
        (Some(pid), false) => format!("Profile of process {pid}, {command}"),
    }
}

pub fn verdict(profile: &Profile) -> Option<String> {
    if profile.untimed {
        let calls = count(profile.total(CallClass::Filesystem).calls);
        let elapsed = profile.wall_seconds.map(|wall| format!(" in {}", seconds(wall)));
        return Some(format!("Filesystem calls: {calls}{}.", elapsed.unwrap_or_default()));
    }
    let filesystem = profile.total(CallClass::Filesystem).seconds;
    let base = profile.base_seconds();
    let of = match profile.wall_seconds {
        None => format!("the {} in all calls", seconds(base)),
        Some(wall) if base > wall * 1.01 => format!(
            "the {} that threads worked, side by side, in {} elapsed",
            seconds(base),
            seconds(wall)
        ),
        Some(wall) => format!("the {} elapsed", seconds(wall)),
    };
    let mount = profile.mounts.first().filter(|mount| mount.place.seconds > filesystem / 2.0);
    let mount = mount.map(|mount| {
        format!(", most of it on {} ({})", name_in_prose(&mount.place.path), mount.fs_type)
    });
    let faults = profile.faults_as_call().map_or("", |_| " and page faults");
    Some(format!(
        "Filesystem calls{faults} took {}, or {} of {of}{}.",
        seconds(filesystem),
        percent(profile.share(filesystem)),
        mount.unwrap_or_default()
    ))
}

fn without_ptrace(profile: &Profile) -> Option<String> {
    let calls = profile.total(CallClass::Filesystem);
    let added = calls.seconds - profile.net_seconds(calls);
    (profile.backend == "ptrace" && added > calls.seconds / 10.0)
        .then(|| format!("Up to {} of that is ptrace's own cost.", seconds(added)))
}

fn stalled(profile: &Profile) -> Option<String> {
    let stalled = seconds(profile.stalled_seconds?);
    Some(format!("Calls were stalled for {stalled}, which the tables include."))
}

fn per_entry(profile: &Profile) -> Option<String> {
    let entries = profile.entries_listed.filter(|entries| *entries > 0)?;
    let each = |calls: u64| significant(calls as f64 / entries as f64);
    Some(format!(
        "Directory entries listed: {}, with {} filesystem calls per entry, {} of them stats.",
        count(entries),
        each(profile.total(CallClass::Filesystem).calls),
        each(profile.total_of(CallKind::Stat).calls)
    ))
}

fn threads(profile: &Profile) -> Option<String> {
    let (threads, lifetimes) = profile.threads.zip(profile.thread_seconds)?;
    (threads > 1)
        .then(|| format!("{} threads lived {} in all.", count(threads), seconds(lifetimes)))
}

fn split(profile: &Profile) -> Option<String> {
    let time = profile.time?;
    Some(format!(
        "User {}, kernel {}, waiting off the processor {}.",
        seconds(time.user_seconds),
        seconds(time.kernel_seconds),
        seconds(time.waiting_seconds)
    ))
}

fn unattributed(profile: &Profile) -> Option<String> {
    let time = profile.time?;
    if profile.page_faults.is_some() {
        let time = seconds(time.unattributed_seconds);
        return Some(format!(
            "Unattributed: {time} (faults that read no file, the run queue, tracing)."
        ));
    }
    Some(format!(
        "Unattributed: {} (page faults, {} of them major, which were counted but not timed; the run queue; tracing).",
        seconds(time.unattributed_seconds),
        count(time.major_faults)
    ))
}

fn cost(profile: &Profile) -> Option<String> {
    let (overhead, lost) = profile.overhead_seconds.zip(profile.lost_events)?;
    let (backend, lost) = (&profile.backend, count(lost));
    Some(format!("Tracing by {backend} cost about {} and lost {lost} events.", seconds(overhead)))
}
