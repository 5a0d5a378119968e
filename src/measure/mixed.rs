//! A phase in which several kinds of operation share one loop, and are counted apart.

use super::merge;
use super::protocol::{Phase, Report};
use super::tally::Latencies;
use super::timeline::{Timeline, Work};
use crate::results::{ContextSwitches, Cpu, Histogram, Sample, Storage};

/// One worker's count of one kind of operation.
pub struct Part {
    ops: u64,
    pub bytes: u64,
    /// Those sent when they were due, which without a rate is all.
    punctual: Latencies,
    /// The others, from when they were due and from when they were sent.
    late: (Latencies, Latencies),
    timeline: Timeline,
}

impl Part {
    pub fn new() -> Self {
        let (punctual, late) = (Latencies::new(), (Latencies::new(), Latencies::new()));
        Self { ops: 0, bytes: 0, punctual, late, timeline: Timeline::default() }
    }

    #[inline]
    pub fn count(&mut self, elapsed_ns: u64, latency_ns: u64, call_ns: u64, bytes: u64) {
        self.ops += 1;
        self.bytes += bytes;
        if latency_ns == call_ns {
            self.punctual.record(call_ns);
        } else {
            self.late.0.record(latency_ns);
            self.late.1.record(call_ns);
        }
        self.timeline
            .add(elapsed_ns, Work { ops: 1, bytes, total_ns: latency_ns, max_ns: latency_ns });
    }

    /// From when each was sent. Stalls are judged by these, which a backlog does not lengthen.
    pub fn calls(&self) -> Histogram {
        self.with_punctual(&self.late.1)
    }

    fn with_punctual(&self, late: &Latencies) -> Histogram {
        let mut all = self.punctual.histogram();
        all.merge(&late.histogram());
        all
    }

    /// It lasted as long as the `whole` phase.
    pub fn report(self, whole: &Report) -> Report {
        Report {
            started_ns: whole.started_ns,
            ended_ns: whole.ended_ns,
            cut_short: whole.cut_short,
            ops: self.ops,
            bytes: self.bytes,
            batch: 1,
            histogram: self.with_punctual(&self.late.0),
            timeline: self.timeline,
            ..Report::default()
        }
    }
}

/// A sample for each of `parts` that did anything. What was counted only for the `whole` is
/// shared out, so that a sum over the parts counts nothing twice.
pub fn samples(
    parts: Vec<Phase>,
    ranks: &[Vec<Report>],
    rank_hosts: &[u32],
    mut whole: Sample,
) -> Vec<(Phase, Sample)> {
    let mut samples = Vec::new();
    for (index, phase) in parts.into_iter().enumerate() {
        let of_rank =
            |reports: &Vec<Report>| reports.iter().map(|it| it.parts[index].clone()).collect();
        let part = merge::sample(ranks.iter().map(of_rank).collect(), rank_hosts);
        if part.ops == 0 {
            continue;
        }
        let share = part.ops as f64 / whole.ops as f64;
        let counted = |count: u64| (count as f64 * share).round() as u64;
        let (reads, writes) =
            (phase.cold.is_some(), phase.writes_all_its_bytes() && part.bytes > 0);
        let sample = Sample {
            cpu: whole.cpu.map(|cpu| Cpu {
                user_seconds: cpu.user_seconds * share,
                system_seconds: cpu.system_seconds * share,
            }),
            context_switches: whole.context_switches.map(|it| ContextSwitches {
                voluntary: counted(it.voluntary),
                involuntary: counted(it.involuntary),
            }),
            storage: whole.storage.filter(|_| reads || writes).map(|it| Storage {
                read_bytes: if reads { it.read_bytes } else { 0 },
                written_bytes: if writes { it.written_bytes } else { 0 },
            }),
            load: whole.load,
            // These cannot be shared out, so the first part has them all.
            nfs: std::mem::take(&mut whole.nfs),
            smb: std::mem::take(&mut whole.smb),
            tcp: whole.tcp.take(),
            details: std::mem::take(&mut whole.details),
            ..part
        };
        samples.push((phase, sample));
    }
    samples
}
