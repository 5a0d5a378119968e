//! Results against each other: who wins at what, then the figures.

pub mod contest;
pub mod gate;
pub mod profiles;
pub mod standings;
pub mod tables;

use contest::{Contest, Test};
pub use gate::{groups, rate, times, verdict};
use tables::Layout;

use crate::report::blocks::{Block, Table, cell};
use crate::report::labels;
use crate::report::sections::verdict::Verdict;
use crate::results::{Change, Document, units};

/// The figures of `fswhy compare`. A run that measured its own sides has [`side_by_side`].
pub fn blocks(document: &Document) -> Vec<Block> {
    let comparison = document.comparison.as_ref().filter(|_| is_gate(document));
    let Some((comparison, contest)) = comparison.zip(Contest::of_two(document)) else {
        return Vec::new();
    };
    let mut blocks = tables::blocks(&contest, &contest.tests, Layout::Gate);
    blocks.push(Block::Paragraph(format!(
        "Speed is the new rate over the old. The intervals hold together with {} confidence. \
         They allow for drift between runs.",
        units::percent(comparison.confidence)
    )));
    blocks
}

/// Only the rows that changed, or that a side lacks.
pub fn changed(document: &Document) -> Vec<Block> {
    let has_changed =
        |test: &&Test| test.difference.is_some_and(|it| it.verdict != Change::Inconclusive);
    let Some(contest) = Contest::of_two(document) else { return Vec::new() };
    tables::blocks(&contest, contest.tests.iter().filter(has_changed), Layout::Gate)
}

/// Whether it compares saved results, and has no measurements of its own.
pub fn is_gate(document: &Document) -> bool {
    document.comparison.is_some() && document.measurements.is_empty()
}

/// Who wins at what, in sentences.
pub fn verdicts(documents: &[Document], contests: &[Contest]) -> Vec<Verdict<'static>> {
    standings::verdicts(contests).into_iter().chain(profiles::verdicts(documents)).collect()
}

/// The figures of the contests. `Layout::Brief` leaves out a check-up's probes.
pub fn side_by_side(documents: &[Document], contests: &[Contest], layout: Layout) -> Vec<Block> {
    if documents.iter().all(is_gate) {
        return Vec::new();
    }
    let is_check_up = |it: &Document| it.run.limits.is_some();
    let mut blocks = Vec::new();
    for contest in contests.iter().filter(|contest| !contest.tests.is_empty()) {
        let is_main = |test: &&Test| {
            test.rank() < usize::MAX || test.difference.is_some_and(|it| it.regression)
        };
        let mut tests: Vec<_> = contest.tests.iter().filter(is_main).collect();
        if tests.is_empty() || layout != Layout::Brief || !documents.iter().all(is_check_up) {
            tests = contest.tests.iter().collect();
        }
        let notes = notes(contest, contest.tests.len() - tests.len(), layout);
        blocks
            .extend((contests.len() > 1).then(|| Block::Heading(labels::compared(&contest.sides))));
        blocks.extend(tables::blocks(contest, tests, layout));
        blocks.push(Block::Paragraph(notes));
    }
    blocks.extend(profiles::blocks(documents, layout));
    blocks
}

fn notes(contest: &Contest, left_out: usize, layout: Layout) -> String {
    let notes = [
        contest.took_turns.then(|| "The sides took turns.".into()),
        Some(
            "Each figure is the median of its repeats".to_owned()
                + if layout == Layout::Full { ", ± half the range of those n." } else { "." },
        ),
        (contest.sides.len() > 2)
            .then(|| "A lead is over the nearest side that is clearly behind.".into()),
        (contest.unshared > 0)
            .then(|| format!("Left out, with no like on another side: {} more.", contest.unshared)),
        (left_out > 0).then(|| format!("--html and --markdown have {left_out} more tests.")),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Where and when each of several results was measured.
pub fn setups(documents: &[Document]) -> Option<Block> {
    let mut table = Table::new(["<result", "<filesystem", "<host", "<kernel", "<started"]);
    for labels::Subject { name, document, target, .. } in labels::subjects(documents) {
        let host = document.hosts.first();
        table.row([
            name,
            cell(target, |target| target.fs_type.clone()),
            cell(host, |host| host.name.clone()),
            cell(host, |host| host.kernel.clone()),
            document.run.started.clone(),
        ]);
    }
    let table = table.without_empty_columns();
    (documents.len() > 1 && table.columns.len() > 1).then_some(Block::Table(table))
}
