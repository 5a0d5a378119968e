//! `fswhy watch`: the probes, the longest stalls, and the lines that announce each.

use crate::report::blocks::{Block, Table, cell};
use crate::results::{Document, Stall, Watch, printable, units};

const STALLS_SHOWN: usize = 10;

pub fn blocks(document: &Document) -> Vec<Block> {
    let Some(watch) = &document.watch else { return Vec::new() };
    let mut blocks = Vec::new();
    let probes = probes(watch);
    if !probes.rows.is_empty() {
        let every = units::seconds(watch.interval_seconds);
        blocks.extend([Block::Heading(format!("Probes, every {every}")), Block::Table(probes)]);
    }
    let mut stalls: Vec<_> = document.stalls.iter().enumerate().collect();
    stalls.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
    let Some(&(_, longest)) = stalls.first() else { return blocks };
    let title = match stalls.len() > STALLS_SHOWN {
        true => format!("The {STALLS_SHOWN} longest stalls"),
        false => "Stalls".into(),
    };
    stalls.truncate(STALLS_SHOWN);
    stalls.sort_by_key(|(order, _)| *order);
    let mut table = Table::new(["<began", "<directory", "for", "<call", "<cause"]);
    for (_, stall) in stalls {
        // The date too, where the time alone would be ambiguous.
        let from = if watch.seconds < 86_400.0 { 11 } else { 5 };
        table.row([
            stall.began.get(from..19).unwrap_or_default().replace('T', " "),
            cell(stall.path.as_ref().filter(|_| watch.directories.len() > 1), ToString::to_string),
            units::seconds(stall.seconds) + if stall.unfinished { " or more" } else { "" },
            cell(stall.call.clone(), |call| call),
            stall.cause.unwrap_or_default().words().into(),
        ]);
    }
    blocks.extend([Block::Heading(title), Block::Table(table.without_empty_columns())]);
    let facts = longest.moment.as_ref().map(|moment| moment.facts()).filter(|it| !it.is_empty());
    blocks.extend(
        facts.map(|it| Block::Paragraph(format!("During the longest: {}.", it.join("; ")))),
    );
    blocks
}

fn probes(watch: &Watch) -> Table {
    let mut table =
        Table::new(["<directory", "<probe", "made", "failed", "p50", "p99", "max", "from disk"]);
    for directory in &watch.directories {
        for probe in &directory.probes {
            let name = Some(&directory.path).filter(|_| watch.directories.len() > 1);
            let from_disk = probe.reached_disk.filter(|_| probe.answered > 0);
            table.row([
                cell(name, ToString::to_string),
                probe.name.clone(),
                units::count(probe.answered.saturating_add(probe.failed)),
                cell(Some(probe.failed).filter(|failed| *failed > 0), units::count),
                cell(probe.latency_ns, |it| units::nanoseconds(it.p50)),
                cell(probe.latency_ns, |it| units::nanoseconds(it.p99)),
                cell(probe.latency_ns, |it| units::nanoseconds(it.max)),
                cell(from_disk, |count| units::percent(count as f64 / probe.answered as f64)),
            ]);
        }
    }
    table.without_empty_columns()
}

/// For a log, so never wrapped: that `stall` has begun if it is unfinished, and otherwise ended.
pub fn announcement(stall: &Stall) -> String {
    let began = stall.began.get(..19).and_then(|it| it.parse::<jiff::civil::DateTime>().ok());
    let length = units::seconds(stall.seconds);
    let call = stall.call.as_deref().or(stall.during.as_deref()).unwrap_or("a call");
    let cause = stall.cause.unwrap_or_default().words();
    let (is_at_the_end, text) = match &stall.path {
        Some(path) if stall.unfinished => {
            (false, format!("{path}: stall began: {call} has not returned in {length}"))
        }
        Some(path) => (true, format!("{path}: stall ended after {length} in {call}: {cause}")),
        None => (false, format!("fswhy itself stalled for {length}: {cause}")),
    };
    let fraction: f64 = stall.began.get(19..23).and_then(|it| it.parse().ok()).unwrap_or(0.0);
    let later = if is_at_the_end { fraction + stall.seconds } else { 0.0 };
    let time = began.map(|it| it.saturating_add(jiff::SignedDuration::from_secs(later as i64)));
    let mut lines = vec![format!("{}  {text}", cell(time, |it| it.strftime("%F %T").to_string()))];
    let facts = stall.moment.iter().flat_map(|moment| moment.facts());
    lines.extend(facts.map(|fact| format!("    {fact}")));
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}
