//! Per-rank figures, and the ranks that hold the others up.

use std::collections::BTreeMap;

use super::cells;
use crate::report::blocks::{Block, Table};
use crate::results::statistics::median;
use crate::results::{Document, Measurement, Sample, units};

/// A straggler works at under this share of the other ranks' median rate, in every repeat.
const STRAGGLING: f64 = 2.0 / 3.0;
/// In a shorter phase, one turn of the scheduler can make a rank seem slow.
const SHORTEST_SECONDS: f64 = 0.1;
/// More ranks than this are listed only in the document.
const MOST_ROWS: usize = 16;

struct RankRate {
    rank: usize,
    host: u32,
    ops_per_second: f64,
}

pub fn blocks(document: &Document) -> Vec<Block> {
    let Some(ranks) = document.run.ranks.map(|ranks| ranks.max(1) as usize) else {
        return Vec::new();
    };
    let all: Vec<&Measurement> = document.measurements.iter().collect();
    let mut phases = Table::new(["<phase", "slowest", "median", "fastest", "slowest rank"]);
    let mut shares: BTreeMap<(usize, u32), Vec<f64>> = BTreeMap::new();
    let mut stragglers: BTreeMap<(usize, u32), Vec<String>> = BTreeMap::new();
    for (it, label) in all.iter().zip(cells::labels(&all)) {
        let paces = it.median_sample().map(|sample| paces(sample, ranks)).unwrap_or_default();
        let [slowest, .., fastest] = &paces[..] else { continue };
        let middle = median_rate(&paces, None);
        let rates = [slowest.ops_per_second, middle, fastest.ops_per_second];
        let rates = rates.map(|rate| cells::scaled_rate(it, rate / it.ops_per_second));
        phases.row([label.clone()].into_iter().chain(rates).chain([slowest.rank.to_string()]));
        for pace in &paces {
            shares.entry((pace.rank, pace.host)).or_default().push(pace.ops_per_second / middle);
        }
        for pace in paces.iter().take(MOST_ROWS) {
            if it.samples.iter().all(|sample| straggles(sample, ranks, pace.rank)) {
                stragglers.entry((pace.rank, pace.host)).or_default().push(label.clone());
            }
        }
    }
    if phases.rows.is_empty() {
        return Vec::new();
    }
    let machines = document.hosts.len();
    let plural = if machines == 1 { "" } else { "s" };
    let mut blocks = vec![Block::Heading(format!("ranks  {ranks} on {machines} machine{plural}"))];
    blocks.extend(stragglers.iter().take(MOST_ROWS).map(|(&(rank, host), phases)| {
        Block::Paragraph(format!(
            "Straggler: rank {rank} on {} ran at under two thirds of the others' rate in {}.",
            host_name(document, host),
            phases.join("; ")
        ))
    }));
    blocks.extend([Block::Table(phases), Block::Table(slowest_first(document, shares))]);
    blocks
}

/// The ranks that did any work, slowest first.
fn paces(sample: &Sample, ranks: usize) -> Vec<RankRate> {
    let by_rank = sample.workers.chunks((sample.workers.len() / ranks).max(1)).enumerate();
    let mut paces: Vec<RankRate> = by_rank
        .filter_map(|(rank, workers)| {
            let ops: u64 = workers.iter().map(|worker| worker.ops).sum();
            let seconds = workers.iter().map(|worker| worker.seconds).fold(0.0, f64::max);
            let pace =
                RankRate { rank, host: workers[0].host, ops_per_second: ops as f64 / seconds };
            (ops > 0 && seconds > 0.0).then_some(pace)
        })
        .collect();
    paces.sort_by(|a, b| a.ops_per_second.total_cmp(&b.ops_per_second));
    paces
}

fn median_rate(paces: &[RankRate], without: Option<usize>) -> f64 {
    let others = paces.iter().filter(|pace| Some(pace.rank) != without);
    median(&others.map(|pace| pace.ops_per_second).collect::<Vec<_>>()).unwrap_or(0.0)
}

fn straggles(sample: &Sample, ranks: usize, rank: usize) -> bool {
    let paces = paces(sample, ranks);
    let limit = STRAGGLING * median_rate(&paces, Some(rank));
    sample.seconds >= SHORTEST_SECONDS
        && paces.iter().any(|pace| pace.rank == rank && pace.ops_per_second < limit)
}

/// `shares` holds each rank's rate over the median rank's, phase by phase.
fn slowest_first(document: &Document, shares: BTreeMap<(usize, u32), Vec<f64>>) -> Table {
    let worst = |shares: &[f64]| shares.iter().copied().fold(f64::MAX, f64::min);
    let mut rows: Vec<_> =
        shares.iter().map(|(who, it)| (*who, median(it).unwrap_or(1.0), worst(it))).collect();
    rows.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut table = Table::new(["rank", "<machine", "usual pace", "worst phase"]);
    for ((rank, host), usual, worst) in rows.into_iter().take(MOST_ROWS) {
        let machine = host_name(document, host).to_owned();
        table.row([rank.to_string(), machine, units::percent(usual), units::percent(worst)]);
    }
    table
}

fn host_name(document: &Document, index: u32) -> &str {
    document.hosts.get(index as usize).map_or("an unknown machine", |host| &host.name)
}
