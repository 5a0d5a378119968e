//! Work done over time, in a fixed number of slots that widen as a phase goes on.

use serde::{Deserialize, Serialize};

use crate::results::Slice;

const SLOTS: usize = 64;
/// A slot starts at about a millisecond.
const FIRST_SHIFT: u32 = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Timeline {
    /// A slot is two to this power nanoseconds wide.
    shift: u32,
    slots: Vec<Work>,
}

/// What finished in one slot. The latencies are zero where they are not kept.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Work {
    pub ops: u64,
    pub bytes: u64,
    pub total_ns: u64,
    pub max_ns: u64,
}

impl Work {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self {
            ops: self.ops + other.ops,
            bytes: self.bytes + other.bytes,
            total_ns: self.total_ns.saturating_add(other.total_ns),
            max_ns: self.max_ns.max(other.max_ns),
        }
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Self { shift: FIRST_SHIFT, slots: vec![Work::default(); SLOTS] }
    }
}

impl Timeline {
    #[inline]
    pub fn add(&mut self, elapsed_ns: u64, work: Work) {
        while elapsed_ns >> self.shift >= SLOTS as u64 {
            self.widen();
        }
        let slot = &mut self.slots[(elapsed_ns >> self.shift) as usize];
        *slot = slot.plus(work);
    }

    /// Adds a worker that began `delay_ns` after the first.
    pub fn merge(&mut self, other: &Self, delay_ns: u64) {
        while self.shift < other.shift {
            self.widen();
        }
        for (index, &work) in other.slots.iter().enumerate().filter(|(_, work)| work.ops > 0) {
            self.add(((index as u64) << other.shift) + delay_ns, work);
        }
    }

    pub fn slices(mut self, elapsed_ns: u64) -> Vec<Slice> {
        self.add(elapsed_ns, Work::default());
        let last = (elapsed_ns.saturating_sub(1) >> self.shift) as usize;
        if let Some(&on_the_edge) = self.slots.get(last + 1) {
            self.slots[last] = self.slots[last].plus(on_the_edge);
        }
        let slice = |(index, work): (usize, &Work)| Slice {
            until: elapsed_ns.min((index as u64 + 1) << self.shift) as f64 / 1e9,
            ops: work.ops,
            bytes: work.bytes,
            mean_ns: (work.max_ns > 0).then(|| work.total_ns / work.ops),
            max_ns: (work.max_ns > 0).then_some(work.max_ns),
        };
        self.slots[..=last].iter().enumerate().map(slice).collect()
    }

    #[cold]
    fn widen(&mut self) {
        for index in 0..SLOTS / 2 {
            self.slots[index] = self.slots[2 * index].plus(self.slots[2 * index + 1]);
        }
        self.slots[SLOTS / 2..].fill(Work::default());
        self.shift += 1;
    }
}
