//! What a program's pattern shows, in that program's terms. A limit here is one that its makers
//! publish, and `docs/fitness.md` says where.

use super::{Draft, Figure, Mount};
use crate::results::names::{PhaseName, etcd, maildir, postgres};
use crate::results::{Latency, Severity, Stall, units};

const ETCD_P99_NS: u64 = 10_000_000;
/// etcd logs "slow fdatasync" beyond this, and it is also the default election timeout.
const ETCD_LONGEST_NS: u64 = 1_000_000_000;
const ETCD_LEAST_RATE: f64 = 50.0;
const ETCD_HEAVY_RATE: f64 = 500.0;
/// With fewer flushes, the 99th percentile is only the slowest.
const FEWEST_FOR_P99: u64 = 100;
const FEWEST_FOR_A_RATE: u64 = 10;
const METHODS: [PhaseName; 4] =
    [postgres::FDATASYNC, postgres::OPEN_DATASYNC, postgres::FSYNC, postgres::OPEN_SYNC];

pub enum Answer {
    /// With what to change.
    Unfit(Draft, &'static str),
    /// Within the published limits, in the words of the `OK` line.
    Fit(Draft, &'static str),
    /// There is no limit to judge by, or too little was measured.
    Figures(Draft),
}

struct Program {
    name: &'static str,
    /// What it does unless it is configured otherwise.
    usual: PhaseName,
    answer: fn(&Mount, Figure) -> Option<Answer>,
}

const PROGRAMS: [Program; 3] = [
    Program { name: "etcd", usual: etcd::WAL_FSYNC, answer: for_etcd },
    Program { name: "PostgreSQL", usual: postgres::FDATASYNC, answer: for_postgres },
    Program { name: "a maildir", usual: maildir::DELIVER, answer: for_maildir },
];

fn asked_about(mount: &Mount) -> Option<&'static Program> {
    PROGRAMS.iter().find(|it| mount.however_few(it.usual).is_some() || mount.lacks(it.usual))
}

/// Whether the question was about one program. The other figures are then only controls.
pub fn is_asked_about(mount: &Mount) -> bool {
    asked_about(mount).is_some()
}

pub fn answer(mount: &Mount) -> Option<Answer> {
    let Program { name, usual, answer } = asked_about(mount)?;
    let figure = mount.however_few(*usual);
    if let Some(cause) = why_not_durable(mount) {
        let draft = Draft::slow(format!(
            "Not fit for {name}: {cause}, so a crash can lose what was reported saved."
        ));
        let fix =
            "Use storage that lasts and that honours flushes, unless all here can be made again.";
        return Some(Answer::Unfit(draft.time(usual.name, figure), fix));
    }
    let Some(failure) = mount.why_lacking(*usual) else { return answer(mount, figure?) };
    Some(Answer::Unfit(
        Draft::slow(format!("Not fit for {name}: a call that it needs fails here ({failure}).")),
        "Use another filesystem. If this one should be able to, look in `dmesg` and in the \
         server's log.",
    ))
}

fn why_not_durable(mount: &Mount) -> Option<String> {
    if mount.target.is_in_memory() {
        return Some("this filesystem lives in memory".into());
    }
    if let Some(option) = mount.no_flush_option() {
        return Some(format!("`{option}` keeps flushes from the storage"));
    }
    if mount.target.is_rclone() {
        return Some("rclone answers a flush without uploading anything".into());
    }
    let (flush, _) = mount.fake_flush()?;
    Some(format!("a flush returns in {}, too soon to have reached storage", flush.time()))
}

fn note(summary: String) -> Draft {
    Draft::new(Severity::Note, summary)
}

fn for_etcd(mount: &Mount, wal: Figure) -> Option<Answer> {
    let (Latency { p50, p99, max, .. }, flushes) = (wal.latency_ns?, wal.all_latencies());
    let (time, rate) = (units::nanoseconds, units::rate(wal.ops_per_second));
    let figures = format!(
        "{} fdatasync calls after appends of 2,300 bytes: {} at the median, {} at p99, {} at most",
        units::count(flushes.count()),
        time(p50),
        time(p99),
        time(max)
    );
    let unfit = |cause: String| {
        let draft = Draft::slow(format!("Not fit for etcd: {cause}.")).cite(wal, figures.clone());
        let fix = "Give etcd's log a disk of its own (`--wal-dir`), on local flash with a \
                   protected write cache, and keep other writers off it.";
        Some(Answer::Unfit(draft, fix))
    };
    let undecided = |reason: &str| {
        let summary = format!("No verdict for etcd: {reason}.");
        Some(Answer::Figures(Draft::warning(summary).cite(wal, figures.clone())))
    };
    let are_enough = flushes.count() >= FEWEST_FOR_P99;
    let slow = flushes.at_least(ETCD_P99_NS);
    let has_long_tail = p99 >= ETCD_P99_NS && (are_enough || slow.count() > 1);
    let is_the_quotas = wal.quota_explains(&slow);
    if has_long_tail && !is_the_quotas {
        return unfit(format!(
            "fdatasync takes {} at p99, and etcd asks for under 10 ms. The median is {}",
            time(p99),
            time(p50)
        ));
    }
    let was_paused = wal.samples.iter().flat_map(|it| &it.stalls).any(|it| it.is_pause());
    if max > ETCD_LONGEST_NS && !was_paused {
        return unfit(format!(
            "one fdatasync took {}, though p99 is {}. etcd expects at most 1 s, which is also its \
             default election timeout",
            time(max),
            time(p99)
        ));
    }
    let held = |it: &Stall| it.seconds - it.paused_seconds;
    let stalls = wal.samples.iter().flat_map(|it| &it.stalls);
    if let Some(seconds) = stalls.map(held).find(|it| *it > ETCD_LONGEST_NS as f64 / 1e9) {
        return unfit(format!(
            "one append to the log hung for {}, though p99 of fdatasync is {}. That is more than \
             etcd's default election timeout of 1 s",
            units::seconds(seconds),
            time(p99)
        ));
    }
    let is_too_slow = wal.ops_per_second < ETCD_LEAST_RATE && flushes.count() >= FEWEST_FOR_A_RATE;
    if (has_long_tail || is_too_slow) && is_the_quotas {
        return undecided(
            "it misses etcd's limits here, but a CPU quota stopped the run for long enough to \
             explain that. Raise the CPU limit, or measure outside it",
        );
    }
    if is_too_slow {
        return unfit(format!("durable appends run at {rate}, and etcd asks for 50 a second"));
    }
    if !are_enough {
        let count = flushes.count();
        return undecided(&format!("{count} flushes are too few for a p99. Raise --budget"));
    }
    if mount.flush().is_none() {
        return undecided("there was no time to test whether flushes are real. Raise --budget");
    }
    let heavy = if wal.ops_per_second < ETCD_HEAVY_RATE { "but under" } else { "and" };
    let draft = note(format!(
        "Fit for etcd: fdatasync takes {} at p99, within etcd's 10 ms. Durable appends run at \
         {rate}: above the 50 a second that it needs, {heavy} the 500 advised for a heavy load.",
        time(p99)
    ));
    Some(Answer::Fit(draft.cite(wal, figures), "flushes, by etcd's limits"))
}

fn each_second(figure: Figure) -> String {
    match figure.ops_per_second {
        few @ ..100.0 => units::significant(few),
        many => units::count(many.round() as u64),
    }
}

fn for_postgres(mount: &Mount, usual: Figure) -> Option<Answer> {
    let methods: Vec<_> = METHODS.into_iter().filter_map(|it| mount.however_few(it)).collect();
    let others = methods.iter().filter(|it| it.id != usual.id);
    let others: Vec<_> =
        others.map(|it| format!("{} {}", it.phase, units::rate(it.ops_per_second))).collect();
    let others = match others.is_empty() {
        true => String::new(),
        false => format!(" By the others: {}.", others.join(", ")),
    };
    let draft = note(format!(
        "PostgreSQL can make {} commits a second from one client, with the default \
         wal_sync_method, fdatasync.{others} Its makers publish no limit to judge by.",
        each_second(usual)
    ));
    Some(Answer::Figures(methods.iter().fold(draft, |draft, it| draft.rate(&it.phase, *it))))
}

fn for_maildir(mount: &Mount, alone: Figure) -> Option<Answer> {
    let together = mount.all(maildir::DELIVER).find(|it| it.workers() > 1);
    let at_once =
        together.map(|it| format!(", and {} with {} at once", each_second(it), it.workers()));
    let draft = note(format!(
        "A maildir takes {} deliveries a second one at a time, at {} each{}. The format has no \
         published limit to judge by.",
        each_second(alone),
        alone.time(),
        at_once.unwrap_or_default()
    ));
    Some(Answer::Figures(draft.time("a delivery", alone).time("one of several at once", together)))
}
