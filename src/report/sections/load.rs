//! A steady load, and where a sweep stops gaining.

use super::measurements::cells;
use crate::report::blocks::{Block, Table, cell};
use crate::report::plain::distinct;
use crate::results::names::{Param, UNSENT, load};
use crate::results::{
    Cache, Curve, Depth, Document, Measurement, Shape, Target, grouped, unique, units,
};

/// With fewer, the 99.9th percentile is the slowest operation.
const FEWEST_FOR_P999: u64 = 1000;

pub fn blocks(document: &Document) -> Vec<Block> {
    let loads = document.measurements.iter().filter(|it| it.workload == load::NAME);
    let by_target = grouped(loads, |it| &it.target.path);
    let mut blocks = Vec::new();
    for (_, all) in &by_target {
        let target = &all[0].target;
        let place =
            if by_target.len() > 1 { format!(" on {}", target.name()) } else { String::new() };
        blocks.push(Block::Heading(format!("load{place}")));
        blocks.push(Block::Paragraph(setting(all)));
        blocks.extend(knees(document, target).map(Block::Paragraph));
        blocks.extend(tables(all));
        let notes = [rate_note(all), cache_note(all), tail_note(all), dsync_note(all)];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        blocks.extend((!notes.is_empty()).then(|| Block::Paragraph(notes.join(" "))));
    }
    blocks
}

/// What all the loads share.
fn setting(all: &[&Measurement]) -> String {
    let first = all[0];
    let shared = |param| {
        first.count(param).filter(|it| all.iter().all(|other| other.count(param) == Some(*it)))
    };
    let size = |bytes| units::bytes(bytes as f64);
    let is_direct = first.params.get(Param::DIRECT.name()) == Some(&true.into());
    let flush = first.word(Param::FLUSH).zip(shared(Param::FLUSH_EVERY));
    let repeats = all.iter().map(|it| it.samples.len()).max().filter(|count| *count > 1);
    let words = [
        shared(Param::READ_PERCENT).map(|percent| format!("{percent}% reads")),
        shared(Param::BLOCK_SIZE).map(|block| format!("blocks of {}", size(block))),
        shared(Param::SIZE).map(|bytes| format!("at random in {}", size(bytes))),
        Some(if is_direct { "direct" } else { "buffered" }.into()),
        shared(Param::WORKERS).filter(|it| *it > 1).map(|workers| format!("{workers} workers")),
        flush.map(|(call, every)| match every {
            1 => format!("{call} for each write"),
            _ => format!("{call} every {} writes", units::count(every)),
        }),
        repeats.map(|count| format!("{count} repeats")),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(", ") + "."
}

fn knees(document: &Document, target: &Target) -> impl Iterator<Item = String> {
    let mut curves = Curve::all_in(document);
    curves.retain(|curve| curve.target.path == target.path);
    let names = distinct(curves.iter().map(|curve| (String::new(), &curve.params)));
    curves.into_iter().zip(names).map(|(curve, name)| match name.as_str() {
        "" => knee(&curve),
        _ => format!("{name}: {}", knee(&curve)),
    })
}

/// What a single sweep shows.
pub fn only_knee(document: &Document) -> Option<String> {
    <[Curve; 1]>::try_from(Curve::all_in(document)).ok().map(|[curve]| knee(&curve))
}

fn knee(curve: &Curve) -> String {
    let deepest = &curve.steps[curve.steps.len() - 1];
    let figures = |step: &Depth| {
        let latency = cell(step.latencies.mean_ns(), units::nanoseconds);
        format!("{} at a mean of {latency}", units::rate(step.ops_per_second))
    };
    match curve.shape() {
        Shape::Knee(step) => format!(
            "The knee is at queue depth {}: {}. Past it latency rises and throughput does not: \
             depth {} gives {}.",
            step.depth,
            figures(step),
            deepest.depth,
            figures(deepest)
        ),
        Shape::StillRising => format!(
            "No knee: throughput still rises at depth {}, to {}. Try deeper queues.",
            deepest.depth,
            figures(deepest)
        ),
        Shape::KeepsUp(step) => format!(
            "No knee: depth {} sends all that --rate asks for. Leave that out to find the knee.",
            step.depth
        ),
        Shape::Flat => format!(
            "No knee: latency does not rise once throughput has levelled off. Depth {} gives {}.",
            deepest.depth,
            figures(deepest)
        ),
    }
}

/// One for each block size and number of workers.
fn tables(all: &[&Measurement]) -> Vec<Block> {
    let sweeps = grouped(all.iter().copied(), |it| it.params_but_depth());
    let names = distinct(sweeps.iter().map(|(params, _)| (String::new(), params)));
    let mut blocks = Vec::new();
    for ((_, mut rows), name) in sweeps.iter().cloned().zip(names) {
        blocks.extend((!name.is_empty()).then_some(Block::Heading(name)));
        let mut table =
            Table::new(["depth", "<phase", "rate", "<", "data", "p50", "p99", "p99.9", "max"]);
        rows.sort_by_key(|it| it.count(Param::QUEUE_DEPTH));
        for it in rows {
            table.row([
                cell(it.count(Param::QUEUE_DEPTH), units::count),
                it.phase.clone(),
                units::rate(it.ops_per_second),
                cells::spread(it),
                cell(it.bytes_per_second, units::byte_rate),
                cells::p50(it),
                cells::p99(it),
                cell(it.latency_ns.and_then(|latency| latency.p999), units::nanoseconds),
                cell(it.latency_ns, |latency| units::nanoseconds(latency.max)),
            ]);
        }
        blocks.push(Block::Table(table.without_empty_columns()));
    }
    blocks
}

fn rate_note(all: &[&Measurement]) -> Option<String> {
    let rate = units::rate(all[0].count(Param::RATE)? as f64);
    let samples = all.iter().flat_map(|it| &it.samples);
    let unsent: f64 = samples.filter_map(|sample| sample.details.get(UNSENT)).sum();
    let mut note =
        format!("Requests were due at {rate}, and latency counts from when each was due.");
    if unsent > 0.0 {
        note += &format!(
            " The rate was not kept up: {} were never sent, so latency grows with the duration.",
            units::count(unsent as u64)
        );
    }
    Some(note)
}

fn cache_note(all: &[&Measurement]) -> Option<String> {
    let reads = unique(all.iter().filter(|it| it.is(load::READ)).map(|it| it.cache.word()));
    let write = all.iter().find(|it| it.is(load::WRITE));
    let is_queued = all.iter().any(|it| it.count(Param::QUEUE_DEPTH) > Some(1));
    let notes = [
        (!reads.is_empty()).then_some(match reads == [Cache::Cold.word()] {
            true => "Reads missed this machine's page cache.",
            false => "Reads are not proven cold.",
        }),
        write.map(|it| match it.includes_flush {
            _ if !all.iter().any(|it| it.is(load::FLUSH)) => "Writes are not flushed.",
            Some(true) => "The rates include the flushes.",
            _ => "Only the writes in the flush row are flushed.",
        }),
        (is_queued && all[0].target.is_in_memory()).then_some(
            "In memory, each worker serves its queue in turn, so depth only adds waiting.",
        ),
    ];
    Some(notes.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty())
}

fn tail_note(all: &[&Measurement]) -> Option<String> {
    let are_few = all.iter().any(|it| it.all_latencies().count() < FEWEST_FOR_P999);
    are_few.then(|| "With under 1,000 operations, p99.9 is the slowest one.".into())
}

fn dsync_note(all: &[&Measurement]) -> Option<String> {
    (all[0].word(Param::FLUSH) == Some("dsync"))
        .then(|| "A write with dsync is its own flush, and counts in both rows.".into())
}
