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
    /// Operations and bytes.
    slots: Vec<(u64, u64)>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { shift: FIRST_SHIFT, slots: vec![(0, 0); SLOTS] }
    }
}

impl Timeline {
    #[inline]
    pub fn add(&mut self, elapsed_ns: u64, ops: u64, bytes: u64) {
        while elapsed_ns >> self.shift >= SLOTS as u64 {
            self.widen();
        }
        let slot = &mut self.slots[(elapsed_ns >> self.shift) as usize];
        *slot = (slot.0 + ops, slot.1 + bytes);
    }

    /// Adds a worker that began `delay_ns` after the first.
    pub fn merge(&mut self, other: &Self, delay_ns: u64) {
        while self.shift < other.shift {
            self.widen();
        }
        for (index, &(ops, bytes)) in other.slots.iter().enumerate().filter(|(_, slot)| slot.0 > 0)
        {
            self.add(((index as u64) << other.shift) + delay_ns, ops, bytes);
        }
    }

    pub fn slices(mut self, elapsed_ns: u64) -> Vec<Slice> {
        self.add(elapsed_ns, 0, 0);
        let used = &self.slots[..=(elapsed_ns.saturating_sub(1) >> self.shift) as usize];
        let until = |index: usize| elapsed_ns.min((index as u64 + 1) << self.shift) as f64 / 1e9;
        let slice = |(index, &(ops, bytes))| Slice { until: until(index), ops, bytes };
        let mut slices: Vec<_> = used.iter().enumerate().map(slice).collect();
        if let (Some(last), Some(on_the_edge)) = (slices.last_mut(), self.slots.get(used.len())) {
            last.ops += on_the_edge.0;
            last.bytes += on_the_edge.1;
        }
        slices
    }

    #[cold]
    fn widen(&mut self) {
        for index in 0..SLOTS / 2 {
            let (left, right) = (self.slots[2 * index], self.slots[2 * index + 1]);
            self.slots[index] = (left.0 + right.0, left.1 + right.1);
        }
        self.slots[SLOTS / 2..].fill((0, 0));
        self.shift += 1;
    }
}
