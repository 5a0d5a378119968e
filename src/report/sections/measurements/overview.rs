//! The main figures of a check-up, in one table.

use super::{cells, grouped};
use crate::report::blocks::{Block, Table, cell};
use crate::results::{Measurement, units};

pub fn of_check_up(all: &[&Measurement]) -> Vec<Block> {
    let mut table = Table::new(["<phase", "rate", "<", "p50", "p99", "cpu", "<cache"]);
    for (label, it) in main_rows(all) {
        let figures =
            [cells::rate, cells::spread, cells::p50, cells::p99, cells::cpu, cells::cache];
        table.row([label].into_iter().chain(figures.map(|figure| figure(it))));
    }
    if table.rows.is_empty() {
        Vec::new()
    } else {
        vec![Block::Table(table.without_empty_columns())]
    }
}

/// A column of rates for each target.
pub fn side_by_side(all: &[&Measurement]) -> Vec<Block> {
    let targets = grouped(all, |it| it.target.path.clone());
    let mut rows: Vec<(String, &Measurement)> = Vec::new();
    for (label, it) in targets.iter().flat_map(|of_target| main_rows(of_target)) {
        if !rows.iter().any(|(_, known)| known.id == it.id) {
            rows.push((label, it));
        }
    }
    let names = targets.iter().map(|of_target| format!(" {}", of_target[0].target.name()));
    let mut table = Table::new(["<phase".into()].into_iter().chain(names));
    let mut any_doubt = false;
    for (label, row) in rows {
        let rates = targets.iter().map(|of_target| {
            cell(of_target.iter().find(|it| it.id == row.id), |it| {
                let meant_cold = it.samples.iter().any(|sample| sample.cache.method.is_some());
                let doubt = meant_cold && it.cache.word() != "cold";
                any_doubt |= doubt;
                format!("{}{}", if doubt { "*" } else { "" }, cells::rate(it))
            })
        });
        table.row([label].into_iter().chain(rates));
    }
    let note = any_doubt.then(|| Block::Paragraph(cells::NOT_PROVEN_COLD.into()));
    [Block::Table(table)].into_iter().chain(note).collect()
}

/// The rows that fit one screen. `--markdown`, `--html` and `--json` have the rest.
fn main_rows<'m>(all: &[&'m Measurement]) -> Vec<(String, &'m Measurement)> {
    let find = |workload: &str, phase: &str, word: Option<(&str, &str)>| {
        let matching = all
            .iter()
            .copied()
            .filter(|it| (it.workload.as_str(), it.phase.as_str()) == (workload, phase));
        let matching =
            matching.filter(|it| word.is_none_or(|(name, value)| it.word(name) == Some(value)));
        let usual = matching.filter(|it| workload == "dirops" || it.count("workers") <= Some(1));
        // The first of the largest: later ones are the check-up's trials of remedies.
        usual.rev().max_by_key(|it| (it.count("files"), it.count("workers")))
    };
    let mut rows = Vec::new();
    for phase in ["write", "rewrite", "read", "seek"] {
        rows.extend(find("data", phase, None).map(|it| (phase.to_owned(), it)));
    }
    for phase in ["create", "stat", "stat-missing", "delete", "create-durable"] {
        rows.extend(find("meta", phase, None).map(|it| (phase.to_owned(), it)));
    }
    for layout in ["shared", "private", "sharded"] {
        rows.extend(find("dirops", "create-unlink", Some(("layout", layout))).map(|it| {
            (format!("create-unlink x{} {layout}", cell(it.count("workers"), units::count)), it)
        }));
    }
    for phase in ["cold", "warm"] {
        rows.extend(
            find("readdir", phase, Some(("directory", "fragmented")))
                .map(|it| (format!("list {phase}"), it)),
        );
    }
    if rows.is_empty() {
        rows.extend(all.iter().map(|it| (cells::label(it, all), *it)));
    }
    rows
}
