//! A rank of a distributed loader takes every so many entries of a list, with all its workers.

use std::collections::VecDeque;

const FEWEST_USES: usize = 4;
const USES_REMEMBERED: usize = 16;
const LONGEST_STEP: usize = 32;

#[derive(Default)]
pub struct Stride {
    /// Positions in the list, the latest first.
    used: VecDeque<usize>,
    /// The step, and what the positions leave over, unless every entry is taken.
    lattice: Option<(usize, usize)>,
}

impl Stride {
    pub fn step(&self) -> usize {
        self.lattice.map_or(1, |(step, _)| step)
    }

    /// The first position from this one on that the command would take.
    pub fn next_from(&self, position: usize) -> usize {
        self.lattice
            .map_or(position, |(step, rest)| position + (step + rest - position % step) % step)
    }

    /// Takes in a use, and returns whether that changes what is expected.
    pub fn learn(&mut self, position: usize) -> bool {
        self.used.truncate(USES_REMEMBERED - 1);
        self.used.push_front(position);
        let fits = |step: &usize| self.used.iter().all(|it| it % step == position % step);
        let step = (2..=LONGEST_STEP).rev().find(fits).filter(|_| self.used.len() >= FEWEST_USES);
        let lattice = step.map(|step| (step, position % step));
        std::mem::replace(&mut self.lattice, lattice) != lattice
    }
}
