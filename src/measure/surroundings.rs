//! Counters of the mount and the machine, read before and after each phase.

use super::Site;
use crate::host::lab_link::LabLink;
use crate::results::Sample;

pub struct Surroundings {
    served_bytes: Option<u64>,
}

/// What changed during a phase.
pub struct Change {
    served_bytes: Option<u64>,
}

impl Surroundings {
    pub fn before(site: &Site) -> Self {
        let lab = LabLink::holding(site.target.path.as_path());
        Self { served_bytes: lab.and_then(|lab| lab.served_bytes().ok().flatten()) }
    }

    pub fn after(self, site: &Site) -> Change {
        let now = Self::before(site);
        let served = now.served_bytes.zip(self.served_bytes);
        Change { served_bytes: served.map(|(now, then)| now.saturating_sub(then)) }
    }
}

impl Change {
    /// Records the change, and gives the bytes that came from a server, where those are counted.
    pub fn add_to(self, _sample: &mut Sample) -> Option<u64> {
        self.served_bytes
    }
}
