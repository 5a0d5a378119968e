//! Time by system call, with waiting set apart so that it cannot hide the cause.

use crate::report::blocks::{ABSENT, Block, Table, cell};
use crate::results::units::{count, nanoseconds, percent, seconds};
use crate::results::{CallClass, Profile, Syscall, Tally};

/// Each class with its heading, and the rows that it gets before the rest are summed.
const CLASSES: [(CallClass, &str, usize); 3] = [
    (CallClass::Filesystem, "Filesystem calls", 10),
    (CallClass::Waiting, "Waiting, which is not the filesystem's doing", 4),
    (CallClass::Other, "Other calls", 3),
];

pub fn blocks(profile: &Profile) -> Vec<Block> {
    by_class(profile, &CLASSES)
}

/// Every filesystem call of one of several programs.
pub fn of_program(name: &str, profile: &Profile) -> Vec<Block> {
    let heading = format!("{name}: filesystem calls of the traced run");
    by_class(profile, &[(CallClass::Filesystem, &heading, profile.syscalls.len())])
}

fn by_class(profile: &Profile, classes: &[(CallClass, &str, usize)]) -> Vec<Block> {
    let mut blocks = Vec::new();
    let faults = profile.faults_as_call();
    for &(class, heading, rows) in classes {
        let calls = profile.syscalls.iter().chain(&faults);
        let mut parts: Vec<_> = calls.map(|call| (call, call.part(class))).collect();
        parts.retain(|(_, part)| *part != Tally::default());
        parts.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds).then(b.1.calls.cmp(&a.1.calls)));
        if !parts.is_empty() {
            let (whole, note) = whole(profile, class);
            blocks.push(Block::Heading(format!("{heading}{note}")));
            blocks.push(Block::Table(table(profile, &parts, rows, whole)));
        }
    }
    blocks
}

/// What a class's percentages are of. Many threads can wait at once, for longer than the run.
fn whole(profile: &Profile, class: CallClass) -> (f64, &'static str) {
    let base = profile.base_seconds();
    let in_calls = profile.syscalls.iter().map(|call| call.seconds).sum();
    let lifetimes = profile.thread_seconds.unwrap_or(0.0).max(in_calls);
    if class == CallClass::Waiting && lifetimes > base * 1.01 {
        (lifetimes, " (share of all threads' time)")
    } else {
        (base, "")
    }
}

fn table(profile: &Profile, parts: &[(&Syscall, Tally)], rows: usize, whole: f64) -> Table {
    let mut table = Table::new(["share", "total", "per call", "p99", "calls", "errors", "<call"]);
    let mut row = |part: Tally, per_call: String, p99: String, name: String| {
        let share = cell((whole > 0.0).then(|| part.seconds / whole), percent);
        let errors = if part.errors > 0 { count(part.errors) } else { String::new() };
        table.row([share, seconds(part.seconds), per_call, p99, count(part.calls), errors, name]);
    };
    let (shown, rest) = parts.split_at(if parts.len() > rows + 1 { rows } else { parts.len() });
    for (call, part) in shown {
        // These two are known for a name as a whole, and go with its main class.
        let is_main = *part == call.part(call.class);
        let unfinished = call.unfinished.filter(|_| is_main);
        let name = match unfinished {
            Some(calls) => format!("{} (+{} unfinished)", call.name, count(calls)),
            None => call.name.clone(),
        };
        // Our own tracers time a call that never ends, and strace does not.
        let timed = unfinished.filter(|_| profile.backend != "strace").unwrap_or(0);
        let begun = Tally { calls: part.calls.saturating_add(timed), ..*part };
        let p99 = call.p99_ns.filter(|_| is_main);
        row(*part, cell(begun.seconds_per_call(), seconds), cell(p99, nanoseconds), name);
    }
    if !rest.is_empty() {
        let sum = rest.iter().map(|(_, part)| *part).sum();
        row(sum, ABSENT.into(), ABSENT.into(), format!("({} more)", rest.len()));
    }
    table.without_empty_columns()
}
