//! Finds the same measurement in each result.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Side;
use crate::results::names::Param;
use crate::results::{Document, Measurement, grouped};

/// bonnie++ takes its file size from the machine's memory, so these differ between any two machines.
const BONNIE_SIZES: [Param; 3] = [Param::SIZE, Param::FILES, Param::SEEKS];

/// One measurement, as each run of each side has it.
pub struct Match<'a> {
    pub target_index: Option<u64>,
    /// Two, or those of a history.
    pub sides: Vec<Vec<&'a Measurement>>,
}

/// A measurement, with the position of its target where a run has several.
pub type Placed<'a> = (Option<u64>, &'a Measurement);

impl<'a> Match<'a> {
    /// On the first side that has it, other than the last.
    pub fn old_runs(&self) -> &[&'a Measurement] {
        let earlier = &self.sides[..self.sides.len() - 1];
        earlier.iter().find(|runs| !runs.is_empty()).map_or(&[], Vec::as_slice)
    }

    pub fn new_runs(&self) -> &[&'a Measurement] {
        &self.sides[self.sides.len() - 1]
    }

    /// The measurement on the old side, or else on the new.
    pub fn any(&self) -> &'a Measurement {
        self.sides.iter().flatten().next().expect("a match is made for a measurement")
    }
}

pub fn of_sides(sides: &[Side]) -> Vec<Match<'_>> {
    let all: Vec<Vec<Placed>> = sides.iter().map(placed).collect();
    let of_sides = all.iter().map(|side| side.iter().map(|(_, it)| *it));
    match_up(&all, key_among(sides.iter().flat_map(|side| &side.runs), of_sides))
}

/// Gives what is the same for a measurement on each of the `sides`, which are from these `runs`.
pub fn key_among<'a>(
    mut runs: impl Iterator<Item = &'a Document>,
    sides: impl Iterator<Item = impl Iterator<Item = &'a Measurement>>,
) -> impl Fn(&Measurement) -> String {
    let has_bonnie = runs.any(|it| it.run.command.to_lowercase().starts_with("bonnie"));
    // Where a side has a phase at several sizes, only the size can tell them apart.
    let mut several = HashSet::new();
    for side in sides.filter(|_| has_bonnie) {
        let mut first = HashMap::new();
        for it in side {
            let (sizeless, whole) = (sizeless_id(it), id(it));
            if *first.entry(sizeless.clone()).or_insert_with(|| whole.clone()) != whole {
                several.insert(sizeless);
            }
        }
    }
    move |it| {
        let sizeless = has_bonnie.then(|| sizeless_id(it));
        sizeless.filter(|id| !several.contains(id)).unwrap_or_else(|| id(it))
    }
}

fn placed(side: &Side) -> Vec<Placed<'_>> {
    let of_runs = side.runs.iter().flat_map(|run| {
        let positions = run.target_positions();
        run.measurements.iter().map(move |measurement| {
            let position = positions.get(&measurement.target.path).copied();
            (position.filter(|_| run.targets.len() > 1).map(|index| index as u64), measurement)
        })
    });
    of_runs.collect()
}

pub fn match_up<'a>(
    sides: &[Vec<Placed<'a>>],
    key: impl Fn(&Measurement) -> String,
) -> Vec<Match<'a>> {
    let all = sides.iter().enumerate().flat_map(|(at, side)| side.iter().map(move |it| (at, *it)));
    // A rule asked for an incidental one, so another check-up with the same flags may lack it.
    let all = all.filter(|(_, (_, it))| !it.is_incidental());
    let matched = |(_, alike): (_, Vec<(usize, Placed<'a>)>)| {
        let mut found = Match { target_index: alike[0].1.0, sides: vec![Vec::new(); sides.len()] };
        alike.into_iter().for_each(|(at, (_, it))| found.sides[at].push(it));
        found
    };
    grouped(all, |(_, (index, it))| (index.unwrap_or(0), key(it)))
        .into_iter()
        .map(matched)
        .collect()
}

/// A document that another program wrote may leave the id out.
pub fn id(measurement: &Measurement) -> String {
    let Measurement { id, workload, phase, params, .. } = measurement;
    if id.is_empty() {
        Measurement::new(workload, phase, params.clone(), Default::default()).id
    } else {
        id.clone()
    }
}

fn sizeless_id(measurement: &Measurement) -> String {
    let is_size = |name: &str| BONNIE_SIZES.iter().any(|it| it.name() == name);
    let planned = measurement.planned_params().into_iter();
    let params: BTreeMap<_, _> = planned.filter(|(name, _)| !is_size(name)).collect();
    Measurement::new(&measurement.workload, &measurement.phase, params, Default::default()).id
}
