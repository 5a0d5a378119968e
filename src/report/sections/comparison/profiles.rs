//! The profiles of two saved results against each other.

use super::standings::WINS;
use super::tables::{Layout, short_names};
use crate::compare::profile_differences;
use crate::report::blocks::Block;
use crate::report::labels;
use crate::report::sections::changes::{self, Words};
use crate::report::sections::verdict::{Verdict, inert};
use crate::results::{Cost, Document, ProfileDifference, Status, units};

/// Which side has the less time, and which the fewer calls.
pub fn verdicts(documents: &[Document]) -> Vec<Verdict<'static>> {
    let Some(difference) = difference(documents) else { return Vec::new() };
    let sides = labels::titles(documents);
    let what = if difference.of_snapshots { "NFS requests" } else { "filesystem calls" };
    let totals: [(Cost, Words, &str, &str); 2] = [
        (difference.total.seconds, units::seconds, "spends less time in", "the time of"),
        (difference.total.calls, changes::count, "makes fewer", "the number of"),
    ];
    let verdict = |(cost, words, wins, figure): (Cost, Words, &str, &str)| {
        let (first, second) = cost.old.zip(cost.new)?;
        if !cost.verdict.is_real() {
            let (first, second) = (words(first), words(second));
            let sentence = format!("No clear winner in {figure} {what}: {first} against {second}.");
            return Some(Verdict::new("Noise", "quiet", sentence));
        }
        let (winner, less, more) =
            (&sides[usize::from(second < first)], first.min(second), first.max(second));
        let margin = (less > 0.0).then(|| format!(", by {}", units::times(more / less)));
        let (winner, margin, less, more) =
            (inert(winner), margin.unwrap_or_default(), words(less), words(more));
        Some(Verdict::new(
            WINS,
            "note",
            format!("{winner} {wins} {what}{margin}: {less} against {more}."),
        ))
    };
    totals.into_iter().filter_map(verdict).collect()
}

/// The calls and paths in which they differ.
pub fn blocks(documents: &[Document], layout: Layout) -> Vec<Block> {
    let Some(difference) = difference(documents) else { return Vec::new() };
    changes::profile(&difference, &short_names(&labels::titles(documents), layout), layout)
}

fn difference(documents: &[Document]) -> Option<ProfileDifference> {
    let is_one_profile = |it: &Document| it.profiles.len() == 1 && it.status == Status::Complete;
    let ([_, _], true) = (documents, documents.iter().all(is_one_profile)) else { return None };
    profile_differences(&documents[..1], &documents[1..], f64::INFINITY).pop()
}
