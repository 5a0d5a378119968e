//! Predicts a depth-first walk, and how far ahead of it to be.
//!
//! Each tree that the command's words name has a cursor: `rsync a b` walks two at once.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::order::WalkOrder;
use super::{Pace, Pattern, Place, Predictor, SHORTEST_LEAD, Step};
use crate::prefetch::tree::{Id, ROOT, Tree};
use crate::prefetch::watch::Event;

const FIRST_LEAD: usize = 1024;
/// How far past the lead the way is given, so that the command is known when it turns up there.
const BEYOND_THE_LEAD: usize = 64;
/// A sample is ignored if the command opened a directory this recently.
const EVENT_IS_CURRENT: Duration = Duration::from_millis(20);
/// With more trees than this, as in `du *`, the command is taken to walk their parent.
const MOST_CURSORS: usize = 3;

struct Cursor {
    start: Id,
    at: Id,
    /// Whether anything is expected to happen in this tree.
    is_live: bool,
    last_event: Option<Instant>,
    last_open: Option<Id>,
    pace: Pace,
    /// The weight up to the last directory predicted.
    horizon: usize,
}

pub struct Walk {
    order: WalkOrder,
    cursors: Vec<Cursor>,
    /// Counts the walks over the tree. Entering a directory a second time begins the next.
    pass: u32,
    moves: u64,
}

impl Walk {
    /// `named` are the directories that the command is likely to start in.
    pub fn new(order: WalkOrder, tree: &mut Tree, named: &[PathBuf]) -> Self {
        let cursor = |start, at, is_live| Cursor {
            start,
            at,
            is_live,
            last_event: None,
            last_open: None,
            pace: Pace::new(FIRST_LEAD),
            horizon: 0,
        };
        let named: Vec<Id> = named.iter().map(|path| tree.insert(path)).collect();
        let mut cursors = match named.len() {
            1..=MOST_CURSORS => named.iter().map(|id| cursor(*id, *id, true)).collect(),
            _ => vec![cursor(ROOT, named.first().copied().unwrap_or(ROOT), true)],
        };
        if cursors.iter().all(|cursor| cursor.start != ROOT) {
            cursors.push(cursor(ROOT, ROOT, false));
        }
        cursors.iter().for_each(|cursor| tree[cursor.start].is_start = true);
        Self { order, cursors, pass: 1, moves: 0 }
    }

    fn step(&self, id: Id, is_entered: bool, distance: usize, lead: usize) -> Step {
        let place = match is_entered {
            false => Place::Ahead,
            true if self.cursors.iter().any(|cursor| cursor.at == id) => Place::Current,
            true => Place::Passed,
        };
        Step { id, place, distance, lead }
    }

    /// The rest of a cursor's walk, up to a weight of `lead`, without what this pass has entered.
    fn remainder(&self, tree: &mut Tree, cursor: &Cursor, lead: usize) -> Vec<Step> {
        let order = self.order.directories.order;
        let mut steps = vec![self.step(cursor.at, true, 0, lead)];
        let (mut distance, mut climbed) = (0, cursor.at);
        let mut stack = vec![(cursor.at, 0)];
        while distance < lead + BEYOND_THE_LEAD {
            let Some((id, next)) = stack.pop() else {
                let Some(parent) = tree[climbed].parent.filter(|_| climbed != cursor.start) else {
                    break;
                };
                tree.sort(parent, order);
                steps.push(self.step(parent, true, distance, lead));
                stack.push((parent, tree[climbed].rank + 1));
                climbed = parent;
                continue;
            };
            let Some(&child) = tree.sort(id, order).get(next) else { continue };
            stack.push((id, next + 1));
            if tree[child].pass != self.pass {
                steps.push(self.step(child, false, distance, lead));
                distance += tree[child].weight();
                stack.push((child, 0));
            }
        }
        steps
    }

    /// The command opened `id`, and perhaps `listed` it. Returns whether that is a move.
    fn opened(&mut self, tree: &mut Tree, id: Id, listed: bool) -> bool {
        let index = self.cursor_of(tree, id);
        let cursor = &mut self.cursors[index];
        cursor.last_event = Some(Instant::now());
        // Walkers open the directories above them just to climb, or to resolve a path.
        let is_above = tree.upwards(cursor.at).skip(1).any(|above| above == id);
        if is_above != listed {
            return false;
        }
        if cursor.at != id || tree[id].pass != self.pass {
            self.enter(tree, index, id);
        }
        true
    }

    /// `git status`, and `rsync` in its destination, open no directory.
    fn arrived(&mut self, tree: &mut Tree, id: Id) -> bool {
        let index = self.cursor_of(tree, id);
        let cursor = &mut self.cursors[index];
        let has_just_left = tree[id].pass == self.pass && !cursor.is_quiet();
        let is_above = cursor.is_live && tree.upwards(cursor.at).any(|above| above == id);
        let is_news = !has_just_left && !is_above;
        if is_news {
            cursor.last_event = None;
            self.enter(tree, index, id);
        }
        is_news
    }

    /// Moves each cursor to the deepest directory that the command has open. Returns whether any
    /// cursor moved.
    fn sampled(&mut self, tree: &mut Tree, open: &[Id]) -> bool {
        let mut moved = false;
        for index in 0..self.cursors.len() {
            let own = open.iter().copied().filter(|id| self.cursor_of(tree, *id) == index);
            let deepest = own.max_by_key(|id| tree.upwards(*id).count());
            let cursor = &mut self.cursors[index];
            let is_new = deepest != std::mem::replace(&mut cursor.last_open, deepest);
            let is_quiet = cursor.is_quiet();
            if let Some(id) = deepest.filter(|id| *id != cursor.start && is_new && is_quiet)
                && tree.upwards(cursor.at).all(|up| up != id)
            {
                self.enter(tree, index, id);
                moved = true;
            }
        }
        moved
    }

    fn cursor_of(&self, tree: &Tree, id: Id) -> usize {
        let starting_at = |id| self.cursors.iter().position(|cursor| cursor.start == id);
        tree.upwards(id).find_map(starting_at).unwrap_or(0)
    }

    fn enter(&mut self, tree: &mut Tree, index: usize, id: Id) {
        self.moves += 1;
        if tree[id].pass == self.pass {
            self.pass += 1;
        }
        (tree[id].pass, tree[id].is_touched) = (self.pass, true);
        if let Some(parent) = tree[id].parent
            && let Some(sibling) = tree[parent].last_child.replace(id)
            && tree[sibling].pass == self.pass
            && tree[parent].entries.is_some()
        {
            self.order.directories.learn(&tree[sibling].key, &tree[id].key);
        }
        let cursor = &mut self.cursors[index];
        // A sample may find it many directories on.
        let unseen = if cursor.last_event.is_none() { cursor.horizon / 2 } else { 0 };
        cursor.pace.advance(tree[cursor.at].weight().max(unseen));
        (cursor.at, cursor.is_live) = (id, true);
    }
}

impl Predictor for Walk {
    fn observe(&mut self, tree: &mut Tree, event: &Event) -> bool {
        match *event {
            Event::Opened(id) => self.opened(tree, id, false),
            Event::Listed(id) => self.opened(tree, id, true),
            Event::Arrived(id) => self.arrived(tree, id),
            Event::Sampled { ref open, .. } => self.sampled(tree, open),
            Event::FileOpened { .. } | Event::Waits { .. } => false,
        }
    }

    fn ahead(&mut self, tree: &mut Tree, longest_lead: usize) -> Vec<Step> {
        let mut steps = Vec::new();
        for index in 0..self.cursors.len() {
            let cursor = &self.cursors[index];
            if cursor.is_live {
                let lead = cursor.pace.lead(SHORTEST_LEAD, longest_lead);
                let own = self.remainder(tree, cursor, lead);
                self.cursors[index].horizon = own.last().map_or(0, |step| step.distance);
                steps.extend(own);
            }
        }
        steps.sort_by_key(|step| step.distance);
        steps
    }

    fn positions(&self) -> Vec<Id> {
        self.cursors.iter().map(|cursor| cursor.at).collect()
    }

    fn moves(&self) -> u64 {
        self.moves
    }

    fn pattern(&self) -> Pattern {
        self.order.pattern
    }

    fn move_to(&mut self, old: &Tree, new: &mut Tree) {
        for cursor in &mut self.cursors {
            cursor.start = new.insert(&old.path(cursor.start));
            cursor.at = new.insert(&old.path(cursor.at));
            (cursor.last_open, new[cursor.start].is_start) = (None, true);
        }
    }
}

impl Cursor {
    fn is_quiet(&self) -> bool {
        self.last_event.is_none_or(|event| event.elapsed() > EVENT_IS_CURRENT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ahead(start: &str, at: &str, lead: usize) -> String {
        let mut tree = Tree::new();
        let [entered, ..] = ["c", "b/y", "b/x", "a", "d"].map(|path| tree.insert(path.as_ref()));
        tree[entered].pass = 1;
        let mut walk = Walk::new(WalkOrder::guess(&["ls".into()]), &mut tree, &[start.into()]);
        walk.cursors[0].at = tree.insert(at.as_ref());
        let steps = walk.ahead(&mut tree, lead);
        let steps = steps.iter().filter(|step| step.is_within_lead());
        steps.map(|step| format!("/{} ", tree.path(step.id).display())).collect()
    }

    #[test]
    fn a_walk_goes_down_then_on_and_skips_what_was_entered() {
        assert_eq!(ahead("", "", 1000), "/ /a /b /b/x /b/y /d ");
        assert_eq!(ahead("", "b/x", 1000), "/b/x /b /b/y / /d ");
    }

    #[test]
    fn a_walk_ends_with_its_tree_or_its_lead() {
        assert_eq!(ahead("b", "b/x", 1000), "/b/x /b /b/y ");
        assert_eq!(ahead("", "", 2 * Tree::new()[ROOT].weight()), "/ /a /b ");
    }
}
