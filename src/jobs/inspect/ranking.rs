//! Keeping the few directories that stand out, among any number.

use std::cmp::Reverse;

use crate::results::{DirectoryFacts, Inspection};
use crate::walk::Place;

/// How much a directory stands out in one way; `None` if it does not.
type Score = fn(&DirectoryFacts) -> Option<u64>;

const SCORES: [Score; 5] = [
    |facts| Some(facts.entries),
    |facts| facts.extents.filter(|extents| *extents > 1),
    DirectoryFacts::bloat,
    DirectoryFacts::fragmentation,
    DirectoryFacts::unindexed_entries,
];

/// An inspection under way. Only the directories that stay to the end get their paths, since
/// writing out each would take quadratic time in a deep tree.
#[derive(Clone)]
pub struct Ranking {
    pub inspection: Inspection,
    candidates: Vec<(DirectoryFacts, Place)>,
}

impl Ranking {
    pub fn new(inspection: Inspection) -> Self {
        Self { inspection, candidates: Vec::new() }
    }

    /// Counts a directory, and keeps it as a candidate until there are too many.
    pub fn add(&mut self, facts: DirectoryFacts, place: Place) {
        let inspection = &mut self.inspection;
        inspection.examined += 1;
        inspection.entries += facts.entries;
        inspection.judged += u64::from(facts.layout.is_some());
        inspection.bloated += u64::from(facts.bloat().is_some());
        inspection.fragmented += u64::from(facts.fragmentation().is_some());
        inspection.linear += u64::from(facts.unindexed_entries().is_some());
        self.candidates.push((facts, place));
        if self.candidates.len() > 2 * SCORES.len() * inspection.top as usize {
            self.keep_top();
        }
    }

    /// With the directories that stand out, the most entries first.
    pub fn finish(mut self) -> Inspection {
        self.keep_top();
        let named = |(facts, place): (_, Place)| DirectoryFacts { path: place.path(), ..facts };
        let mut directories: Vec<_> = self.candidates.into_iter().map(named).collect();
        directories.sort_by(|a, b| b.entries.cmp(&a.entries).then_with(|| a.path.cmp(&b.path)));
        Inspection { directories, ..self.inspection }
    }

    /// Keeps those among the `top` by any score. Ties go by place, so that the result does not
    /// depend on the order of the walk.
    fn keep_top(&mut self) {
        let (candidates, top) = (&mut self.candidates, self.inspection.top as usize);
        candidates.sort_by(|(a, here), (b, there)| {
            b.entries.cmp(&a.entries).then_with(|| here.rank().cmp(&there.rank()))
        });
        let mut is_kept = vec![false; candidates.len()];
        for score in SCORES {
            let scored = |(index, (facts, _)): (_, &(_, _))| Some((Reverse(score(facts)?), index));
            let mut ranks: Vec<_> = candidates.iter().enumerate().filter_map(scored).collect();
            ranks.sort_unstable();
            ranks.iter().take(top).for_each(|(_, index)| is_kept[*index] = true);
        }
        let mut is_kept = is_kept.into_iter();
        candidates.retain(|_| is_kept.next() == Some(true));
    }
}
