//! What the command will ask for next. Each way to predict that is a [`Predictor`].

pub mod feed;
pub mod order;
pub mod start;
pub mod walk;

use std::time::{Duration, Instant};

use super::tree::{Id, Order, Tree};
use super::watch::Event;

/// The lead is how far fetching may be ahead of the command, counted in entries.
pub const SHORTEST_LEAD: usize = 128;
/// It is what the command gets through in this time, well within the 3 s for which NFS keeps
/// attributes, and the second for which the shelf keeps a descriptor.
const LEAD_TIME: Duration = Duration::from_millis(500);

/// How much the command has got through of late.
pub struct Pace {
    recent: f64,
    at: Instant,
}

impl Pace {
    pub fn new(first_lead: usize) -> Self {
        Self { recent: first_lead as f64, at: Instant::now() }
    }

    pub fn advance(&mut self, amount: usize) {
        let since = std::mem::replace(&mut self.at, Instant::now()).elapsed();
        self.recent = self.recent * (-since.div_duration_f64(LEAD_TIME)).exp() + amount as f64;
    }

    pub fn lead(&self, shortest: usize, longest: usize) -> usize {
        (self.recent as usize).max(shortest).min(longest)
    }
}

/// It is called under the schedule's lock, so it must not wait for a filesystem.
pub trait Predictor: Send {
    /// Returns whether the event changes the prediction.
    fn observe(&mut self, tree: &mut Tree, event: &Event) -> bool;
    /// The directories that the command is in or will reach, nearest first. The last few may lie
    /// beyond the lead.
    fn ahead(&mut self, tree: &mut Tree, longest_lead: usize) -> Vec<Step>;
    /// The directories that it is taken to be in.
    fn positions(&self) -> Vec<Id>;
    /// How often it was seen to enter one.
    fn moves(&self) -> u64;
    fn pattern(&self) -> Pattern;
    /// Carries the state over to a new tree, so that the old one can be freed.
    fn move_to(&mut self, old: &Tree, new: &mut Tree);
}

/// A directory on the command's way.
#[derive(Clone, Copy)]
pub struct Step {
    pub id: Id,
    pub place: Place,
    /// The weight of the directories between the command and this one.
    pub distance: usize,
    /// The distance up to which fetching may go.
    pub lead: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Ahead,
    Current,
    /// The command has entered it, and has since moved on or further down.
    Passed,
}

/// How the command goes through the entries of one directory.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub stat_order: Order,
    /// With more entries than this, it goes by inode instead.
    pub by_inode_above: Option<usize>,
    pub read_order: Order,
    /// It reads a directory's files before it goes down into the subdirectories.
    pub reads_files_first: bool,
    /// Its name and options say that it asks for the attributes of every entry.
    pub stats_all: bool,
}

impl Step {
    pub fn is_within_lead(&self) -> bool {
        self.distance < self.lead
    }
}
