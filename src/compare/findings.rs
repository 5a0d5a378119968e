//! Findings that came and went.

use std::collections::{HashMap, HashSet};

use super::Side;
use crate::results::{Document, Finding, Severity};

/// The findings of `side`, in most of its runs, that no run of `other` has as gravely.
pub fn only_in(side: &Side, other: &Side) -> Vec<Finding> {
    // Another tool's result, or another command's, could not have had the same findings.
    let commands =
        |it: &Side| HashSet::<_>::from_iter(it.runs.iter().map(|it| it.run.command.clone()));
    if commands(side) != commands(other) {
        return Vec::new();
    }
    let (own, others) = (gravest(side), gravest(other));
    let mut seen = HashSet::new();
    let is_only_here = |(key, finding): &(Key, &Finding)| {
        let runs_with_it = |runs: &[HashMap<Key, &Severity>]| {
            runs.iter()
                .filter(|run| run.get(key).is_some_and(|it| **it <= finding.severity))
                .count()
        };
        2 * runs_with_it(&own) > own.len() && runs_with_it(&others) == 0
    };
    let all = side.runs.iter().flat_map(keyed).filter(|(key, _)| seen.insert(*key));
    all.filter(is_only_here).map(|(_, finding)| finding.clone()).collect()
}

/// The id, and the position of the directory, whose path may differ between the sides.
type Key<'a> = (&'a str, usize);

fn keyed(run: &Document) -> impl Iterator<Item = (Key<'_>, &Finding)> {
    let positions = run.target_positions();
    run.findings.iter().map(move |finding| {
        let position = finding.target.as_ref().and_then(|path| positions.get(path));
        ((finding.id.as_str(), position.copied().unwrap_or(0)), finding)
    })
}

/// For each run, how gravely it has each finding.
fn gravest(side: &Side) -> Vec<HashMap<Key<'_>, &Severity>> {
    let of_run = |run| {
        let mut gravest = HashMap::new();
        for (key, Finding { severity, .. }) in keyed(run) {
            let known = gravest.entry(key).or_insert(severity);
            *known = severity.min(known);
        }
        gravest
    };
    side.runs.iter().map(of_run).collect()
}
