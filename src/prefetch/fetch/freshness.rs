//! Whether what we fetched is still cached.
//!
//! No timeout or cache size is assumed. From time to time a name that we fetched and the command
//! has yet to reach is asked for again. If that is slow, everything of its age is fetched anew.

use std::time::{Duration, Instant};

use crate::prefetch::predict::SHORTEST_LEAD;
use crate::prefetch::tree::Id;

const BETWEEN_CHECKS: Duration = Duration::from_millis(25);
/// What is lost sooner than this was pushed out of a cache too small for the lead.
const TOO_SOON: Duration = Duration::from_secs(1);

pub struct Freshness {
    longest_lead: usize,
    /// The lead that the cache has shown it can hold.
    pub lead: usize,
    /// The same within one large directory.
    pub lead_within: usize,
    expired_before: Instant,
    last_check: Instant,
    is_check_wanted: bool,
    /// The directory whose `last_file` the next check asks for.
    pub to_check: Option<Id>,
}

impl Freshness {
    pub fn new(longest_lead: usize) -> Self {
        let now = Instant::now();
        Self {
            longest_lead,
            lead: longest_lead,
            lead_within: longest_lead,
            expired_before: now,
            last_check: now,
            is_check_wanted: false,
            to_check: None,
        }
    }

    pub fn holds(&self, fetched: Instant) -> bool {
        fetched >= self.expired_before
    }

    /// Only the command's activity leads to a check, so an idle command costs no requests.
    pub fn want_check(&mut self) {
        self.is_check_wanted |= self.last_check.elapsed() >= BETWEEN_CHECKS;
    }

    pub fn take_check(&mut self) -> Option<Id> {
        let id = self.to_check.filter(|_| self.is_check_wanted)?;
        (self.is_check_wanted, self.last_check) = (false, Instant::now());
        Some(id)
    }

    pub fn checked(&mut self, fetched: Instant, expired: bool) {
        let age = fetched.elapsed();
        if !expired {
            self.lead = (self.lead + self.lead / 16).min(self.longest_lead);
        } else if self.holds(fetched) {
            self.expired_before = fetched + age / 2;
            if age < TOO_SOON {
                self.lead = (self.lead / 2).max(SHORTEST_LEAD).min(self.longest_lead);
            }
        }
    }

    /// Whether to check an entry just before the command, in a directory where we are `ahead`.
    pub fn begin_check_within(&mut self, ahead: usize) -> bool {
        let is_due = ahead > 2 * SHORTEST_LEAD && self.last_check.elapsed() >= BETWEEN_CHECKS;
        if is_due {
            self.last_check = Instant::now();
        }
        is_due
    }

    /// That entry had expired, or been pushed out by those that we fetched after it.
    pub fn lost_within(&mut self, ahead: usize) {
        self.lead_within = self.lead_within.min((ahead / 2).max(SHORTEST_LEAD));
    }

    pub fn expire_all(&mut self) {
        self.expired_before = Instant::now();
    }
}
