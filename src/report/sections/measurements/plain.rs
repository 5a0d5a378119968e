//! A row for each phase: the table of `bench data`, and of any workload without its own.

use super::cells;
use crate::report::blocks::{Block, Table, cell};
use crate::results::names::{Param, PhaseName, data, fio};
use crate::results::{Cache, Measurement, units};

pub fn blocks(all: &[&Measurement]) -> Vec<Block> {
    let mut table = Table::new([
        "<phase",
        "rate",
        "<",
        "data",
        "p50",
        "p99",
        "max",
        "cpu",
        "per CPU s",
        "<cache",
    ]);
    for (it, label) in all.iter().zip(cells::labels(all)) {
        let per_cpu_second =
            cell(it.bytes_per_cpu_second.filter(|_| it.workload == data::NAME), units::bytes);
        table.row([
            label,
            cells::rate(it),
            cells::spread(it),
            cell(it.bytes_per_second.filter(|_| it.workload == fio::NAME), units::byte_rate),
            cells::p50(it),
            cells::p99(it),
            cell(it.max_latency_ns, units::nanoseconds),
            cells::cpu(it),
            per_cpu_second,
            cells::cache(it),
        ]);
    }
    let notes = [block_sizes(all), cold_proof(all), cells::deadline_note(all)];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    let note = (!notes.is_empty()).then(|| Block::Paragraph(notes.join(" ")));
    [Block::Table(table.without_empty_columns())].into_iter().chain(note).collect()
}

/// The sizes that neither the heading nor the rows state.
fn block_sizes(all: &[&Measurement]) -> Option<String> {
    // By the phase's name alone, since fio's results have a `write` too.
    let only = |phase: PhaseName| {
        let mut named = all.iter().copied().filter(|it| it.phase == phase.name);
        let first = named.next()?;
        named
            .all(|it| it.count(Param::BLOCK_SIZE) == first.count(Param::BLOCK_SIZE))
            .then_some(first)
    };
    let size = |it: &Measurement| Some(units::bytes(it.count(Param::BLOCK_SIZE)? as f64));
    let write = only(data::WRITE)?;
    let mut note = format!("Blocks of {}", size(write)?);
    note.extend(only(data::SEEK).and_then(size).map(|size| format!(", seeks of {size}")));
    note.extend(
        (write.params.get(Param::DIRECT.name()) == Some(&true.into())).then_some(", direct"),
    );
    note.extend(write.count(Param::QUEUE_DEPTH).map(|depth| format!(", queue depth {depth}")));
    Some(note + ".")
}

fn cold_proof(all: &[&Measurement]) -> Option<String> {
    let read = all.iter().find(|it| it.is(data::READ))?;
    let evidence = &read.median_sample()?.cache;
    let detail = evidence.detail.as_ref()?;
    Some(match (read.cache, &evidence.layer) {
        (Cache::Cold, Some(layer)) => format!("Reads missed {layer}: {detail}."),
        _ => format!("Reads are not proven cold: {detail}."),
    })
}
