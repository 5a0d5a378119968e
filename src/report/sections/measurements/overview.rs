//! The main figures of a check-up, in one table.

use super::cells;
use crate::report::blocks::{Block, Table, cell};
use crate::results::names::{
    Param, PhaseName, Word, data, dirops, flushes, lookups, meta, order, paths, readdir,
};
use crate::results::{Measurement, units};

pub fn of_check_up(all: &[&Measurement]) -> Vec<Block> {
    let mut table = Table::new(["<phase", "rate", "<", "p50", "p99", "cpu", "<cache"]);
    for (label, it) in main_rows(all) {
        let figures =
            [cells::rate, cells::spread, cells::p50, cells::p99, cells::cpu, cells::cache];
        table.row([label].into_iter().chain(figures.map(|figure| figure(it))));
    }
    Vec::from_iter((!table.rows.is_empty()).then(|| Block::Table(table.without_empty_columns())))
}

/// The rows that fit one screen. `--markdown`, `--html` and `--json` have the rest.
fn main_rows<'m>(all: &[&'m Measurement]) -> Vec<(String, &'m Measurement)> {
    let find = |phase: PhaseName, word: Option<Word>| {
        let matching =
            all.iter().copied().filter(|it| it.is(phase) && word.is_none_or(|word| it.has(word)));
        let usual = matching
            .filter(|it| it.workload == dirops::NAME || it.count(Param::WORKERS) <= Some(1));
        // The first of the largest: later ones are the check-up's trials of remedies.
        usual.rev().max_by_key(|it| (it.count(Param::FILES), it.count(Param::WORKERS)))
    };
    let mut rows = Vec::new();
    let of_data = [data::WRITE, data::REWRITE, data::READ, data::SEEK];
    let of_names =
        [meta::CREATE, meta::STAT, meta::STAT_MISSING, meta::DELETE, meta::CREATE_DURABLE];
    for phase in of_data.into_iter().chain(of_names) {
        rows.extend(find(phase, None).map(|it| (it.phase.clone(), it)));
    }
    let flush = all.iter().find(|it| it.is(flushes::APPEND) && it.is_about_latency());
    let flush = flush.filter(|_| !all.iter().any(|it| it.is_of_a_program()));
    rows.extend(flush.map(|it| ("flush".into(), *it)));
    // A check-up that made no files has these instead.
    if find(meta::CREATE, None).is_none() {
        let of_paths = [paths::STAT_AGAIN, paths::STAT_PATH, paths::OPEN];
        let others = [lookups::STAT_MISSING, order::LIST, order::LIST_AND_STAT];
        for phase in of_paths.into_iter().chain(others) {
            rows.extend(find(phase, None).map(|it| (it.phase.clone(), it)));
        }
    }
    for layout in [Word::SHARED, Word::PRIVATE, Word::SHARDED] {
        let Some(it) = find(dirops::CREATE_UNLINK, Some(layout)) else { continue };
        let workers = cell(it.count(Param::WORKERS), units::count);
        rows.push((format!("{} x{workers} {}", it.phase, layout.text), it));
    }
    for phase in [readdir::COLD, readdir::WARM] {
        let listing = find(phase, Some(Word::FRAGMENTED));
        rows.extend(listing.map(|it| (format!("list {}", it.phase), it)));
    }
    if rows.is_empty() {
        let is_planned = |it: &&Measurement| !it.is_incidental();
        let planned: Vec<_> = all.iter().copied().filter(is_planned).collect();
        rows.extend(cells::labels(&planned).into_iter().zip(planned));
    }
    rows
}
