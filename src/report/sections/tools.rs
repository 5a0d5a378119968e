//! The table of `fswhy bench tools`.

use crate::report::blocks::{Block, Table, cell};
use crate::results::{CallClass, Document, Profile, Syscall, Tally, ToolRun, units};

/// A second call is named only if it takes this share of the time.
const WORTH_NAMING: f64 = 0.1;

pub fn blocks(document: &Document) -> Vec<Block> {
    let (failed, timed): (Vec<_>, Vec<_>) =
        document.tools.iter().partition(|run| run.seconds.is_none());
    let mut blocks = Vec::new();
    if !timed.is_empty() {
        blocks.push(Block::Paragraph(verdict(document, &timed)));
        blocks.push(Block::Table(table(document, &timed)));
        blocks.extend(opening_ahead(&timed).map(Block::Table));
        blocks.push(Block::Paragraph(legend(&timed)));
    }
    let failure = |run: &&ToolRun| Some(format!("{}: {}", run.name, run.failure.as_ref()?));
    blocks.extend(failed.iter().filter_map(failure).map(Block::Paragraph));
    blocks
}

fn verdict(document: &Document, runs: &[&ToolRun]) -> String {
    let files = runs.iter().map(|run| run.files).max().unwrap_or(0);
    let on = format!("On {} messages", units::count(files));
    if document.measurements.iter().all(|measurement| measurement.samples.len() < 2) {
        return format!("{on}. One repeat cannot tell a gain from noise: use --repeat 3.");
    }
    let plain = effect(runs, |run| run.speedup.filter(|_| run.speedup_is_clear));
    if runs.iter().all(|run| run.open_ahead_seconds.is_none()) {
        return format!("{on}, boost {plain}");
    }
    let opening = effect(runs, |run| run.open_ahead_speedup.filter(|_| run.open_ahead_is_clear));
    format!("{on}, boost {plain} With --open-ahead it {opening}")
}

fn effect(runs: &[&ToolRun], clear_speedup: fn(&ToolRun) -> Option<f64>) -> String {
    let clear = |is_wanted: fn(f64) -> bool| {
        let named = |run: &&ToolRun| {
            let speedup = clear_speedup(run).filter(|ratio| is_wanted(*ratio))?;
            Some(format!("{} ({})", run.name, units::times(speedup)))
        };
        runs.iter().filter_map(named).collect::<Vec<_>>().join(", ")
    };
    match (clear(|ratio| ratio > 1.0), clear(|ratio| ratio < 1.0)) {
        (up, down) if up.is_empty() && down.is_empty() => {
            "made no difference that clears the noise.".into()
        }
        (up, down) if down.is_empty() => format!("sped up {up}."),
        (up, down) if up.is_empty() => format!("sped up nothing and slowed {down}."),
        (up, down) => format!("sped up {up}. It slowed {down}."),
    }
}

fn table(document: &Document, runs: &[&ToolRun]) -> Table {
    let mut table = Table::new(["<program", "time", "<top calls", "stats", "boosted", "gain"]);
    for run in runs {
        let profile = run.profile.and_then(|index| document.profiles.get(index));
        let removable = profile.and_then(|profile| Some(net_share(profile, profile.listed_stats?)));
        table.row([
            run.name.clone(),
            cell(run.seconds, units::seconds),
            cell(profile.and_then(top_calls), |calls| calls),
            cell(removable, whole_percent),
            cell(run.boosted_seconds, units::seconds),
            gain(run.speedup, run.speedup_is_clear),
        ]);
    }
    table.without_empty_columns()
}

/// A table of its own, since the first fills the screen's width.
fn opening_ahead(runs: &[&ToolRun]) -> Option<Table> {
    let mut table = Table::new(["<program", "with --open-ahead", "gain"]);
    for (run, seconds) in runs.iter().filter_map(|run| Some((run, run.open_ahead_seconds?))) {
        let gain = gain(run.open_ahead_speedup, run.open_ahead_is_clear);
        table.row([run.name.clone(), units::seconds(seconds), gain]);
    }
    (!table.rows.is_empty()).then_some(table)
}

fn gain(speedup: Option<f64>, is_clear: bool) -> String {
    cell(speedup, |speedup| format!("{}{}", if is_clear { "" } else { "~" }, units::times(speedup)))
}

fn top_calls(profile: &Profile) -> Option<String> {
    let share = |call: &Syscall| net_share(profile, call.part(CallClass::Filesystem));
    let mut calls: Vec<_> = profile.syscalls.iter().map(|call| (share(call), &call.name)).collect();
    calls.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = |(share, name): &(f64, &String)| format!("{name} {}", whole_percent(*share));
    let first = named(calls.first()?);
    Some(match calls.get(1).filter(|(share, _)| *share >= WORTH_NAMING) {
        Some(second) => format!("{first} {}", named(second)),
        None => first,
    })
}

/// Without ptrace's own cost, which can be most of a quick call's time.
fn net_share(profile: &Profile, calls: Tally) -> f64 {
    let is_stopped = profile.stops_at_calls();
    profile.net_share(if is_stopped { profile.net_seconds(calls) } else { calls.seconds })
}

fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn legend(runs: &[&ToolRun]) -> String {
    let mut states: Vec<_> = runs.iter().map(|run| run.cache.word()).collect();
    states.sort_unstable();
    states.dedup();
    let having = |state: &&str| {
        let names = runs.iter().filter(|run| run.cache.word() == *state).map(|run| &*run.name);
        format!("{state} for {}", names.collect::<Vec<_>>().join(", "))
    };
    let mut legend = match states[..] {
        [state] => format!("Caches: {state}."),
        _ => format!("Caches: {}.", states.iter().map(having).collect::<Vec<_>>().join("; ")),
    };
    if runs.iter().any(|run| run.profile.is_some()) {
        legend += " Shares are of a separate, traced run; `stats` is the share that a listing \
                   with attributes (readdirplus) could remove.";
    }
    let is_in_doubt = |run: &&ToolRun| {
        (run.speedup.is_some() && !run.speedup_is_clear)
            || (run.open_ahead_speedup.is_some() && !run.open_ahead_is_clear)
    };
    if runs.iter().any(is_in_doubt) {
        legend += " A gain with ~ does not clear the noise.";
    }
    legend
}
