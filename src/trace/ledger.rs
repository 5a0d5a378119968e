//! Every call, counted by number and class in fixed space.

use std::collections::BTreeMap;

use super::seconds;
use super::shapes::{self, Special};
use crate::results::{CallClass, CallKind, Syscall, TINY_BYTES, Tally};

pub const BUCKETS: usize = 320;

/// A system call's number and the class that it fell in.
pub type Key = (u32, CallClass);

/// Counts of durations, in eight buckets for each power of two. As in `bpf/profile.bpf.c`.
#[derive(Clone)]
pub struct Buckets(pub [u64; BUCKETS]);

impl Default for Buckets {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

impl Buckets {
    pub fn record(&mut self, ns: u64) {
        let shift = ns.max(8).ilog2() - 3;
        self.0[((u64::from(shift) * 8 + (ns >> shift)) as usize).min(BUCKETS - 1)] += 1;
    }

    /// The middle of the bucket, which is within 7% of the true value.
    pub fn quantile(&self, fraction: f64) -> Option<u64> {
        let rank = ((self.0.iter().sum::<u64>() as f64 * fraction).ceil() as u64).max(1);
        let mut seen = 0;
        let bucket = self.0.iter().position(|count| {
            seen += count;
            seen >= rank
        })? as u64;
        let shift = (bucket / 8).saturating_sub(1);
        Some(((bucket - shift * 8) << shift) + (1 << shift) / 2)
    }

    fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(count, more)| *count += more);
    }
}

#[derive(Clone, Default)]
pub struct Row {
    pub all: Tally,
    pub tiny: Tally,
    pub missing: Tally,
    pub bytes: u64,
    pub max_ns: u64,
    pub unfinished: u64,
    pub buckets: Buckets,
}

impl Row {
    pub fn merge(&mut self, other: &Self) {
        self.all += other.all;
        self.tiny += other.tiny;
        self.missing += other.missing;
        self.bytes += other.bytes;
        self.max_ns = self.max_ns.max(other.max_ns);
        self.unfinished += other.unfinished;
        self.buckets.merge(&other.buckets);
    }
}

/// How a call ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Returned(i64),
    /// Its thread was killed in it, or the profile ended.
    Unfinished,
}

impl Outcome {
    pub fn error(self) -> Option<i32> {
        match self {
            Self::Returned(result @ -4095..0) => Some(-result as i32),
            _ => None,
        }
    }

    /// For a read or a write, whether it moved only a few bytes.
    pub fn is_tiny(self) -> bool {
        matches!(self, Self::Returned(bytes) if (1..TINY_BYTES as i64).contains(&bytes))
    }

    /// What `weight` such calls of `ns` each add up to.
    pub fn tally(self, ns: u64, weight: u64) -> Tally {
        Tally {
            calls: if self == Self::Unfinished { 0 } else { weight },
            errors: self.error().map_or(0, |_| weight),
            seconds: seconds(ns * weight),
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    rows: BTreeMap<Key, Box<Row>>,
}

impl Ledger {
    pub fn row(&mut self, key: Key) -> &mut Row {
        self.rows.entry(key).or_default()
    }

    pub fn record(&mut self, key: Key, ns: u64, outcome: Outcome) {
        let (row, call) = (self.row(key), outcome.tally(ns, 1));
        row.all += call;
        let Outcome::Returned(result) = outcome else { return row.unfinished += 1 };
        row.max_ns = row.max_ns.max(ns);
        row.buckets.record(ns);
        if outcome.error() == Some(libc::ENOENT) {
            row.missing += call;
        }
        if shapes::of(key.0).special == Special::Transfer {
            row.bytes += result.max(0) as u64;
            if outcome.is_tiny() {
                row.tiny += call;
            }
        }
    }

    pub fn calls(&self) -> u64 {
        self.rows.values().map(|row| row.all.calls).sum()
    }

    /// One entry for each name, the most time first.
    pub fn syscalls(&self) -> Vec<Syscall> {
        let rows: Vec<_> = self.rows.iter().map(|(key, row)| (*key, &**row)).collect();
        let mut syscalls: Vec<_> = rows.chunk_by(|a, b| a.0.0 == b.0.0).map(syscall).collect();
        syscalls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        syscalls
    }
}

/// Joins the rows of one number.
fn syscall(rows: &[(Key, &Row)]) -> Syscall {
    let name = shapes::name(rows[0].0.0);
    let mut whole = Row::default();
    rows.iter().for_each(|(_, row)| whole.merge(row));
    let on_files = rows.iter().find(|(key, _)| key.1 == CallClass::Filesystem).map(|(_, row)| row);
    let transfers =
        on_files.filter(|_| matches!(CallKind::of(&name), Some(CallKind::Read | CallKind::Write)));
    // Among fewer than a hundred calls it is the slowest, which is known exactly.
    let p99 = |ns: u64| if whole.all.calls < 100 { whole.max_ns } else { ns.min(whole.max_ns) };
    Syscall {
        unfinished: Some(whole.unfinished).filter(|calls| *calls > 0),
        p99_ns: whole.buckets.quantile(0.99).map(p99),
        max_ns: (whole.all.calls > 0).then_some(whole.max_ns),
        bytes: transfers.map(|row| row.bytes),
        tiny: transfers.map(|row| row.tiny),
        missing: on_files.map(|row| row.missing),
        ..Syscall::from_parts(&name, rows.iter().map(|(key, row)| (key.1, row.all)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_within_seven_percent_from_nanoseconds_to_an_hour() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let ns = (random.f64() * 3.6e12f64.ln()).exp() as u64;
            let mut buckets = Buckets::default();
            buckets.record(ns);
            let error = buckets.quantile(0.99).unwrap().abs_diff(ns);
            assert!(error as f64 <= ns as f64 * 0.07, "{ns} is off by {error}");
        }
    }

    #[test]
    fn reads_of_files_and_of_pipes_share_a_name_and_not_a_class() {
        let (mut ledger, read) = (Ledger::default(), libc::SYS_read as u32);
        ledger.record((read, CallClass::Filesystem), 1000, Outcome::Returned(10));
        ledger.record((read, CallClass::Waiting), 5000, Outcome::Returned(20));
        ledger.record((read, CallClass::Waiting), 4000, Outcome::Unfinished);
        let [read] = &ledger.syscalls()[..] else { panic!() };
        assert_eq!((read.calls, read.unfinished, read.bytes), (2, Some(1), Some(10)));
        assert_eq!(read.class, CallClass::Waiting);
        assert_eq!(read.part(CallClass::Filesystem).seconds, 1e-6);
    }
}
