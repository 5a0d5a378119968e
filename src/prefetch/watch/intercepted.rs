//! The opens that the seccomp listener tells of. It sees each one, so no watch is needed.

use super::{Event, Name};
use crate::prefetch::open_ahead::{Call, Found, Kind};
use crate::prefetch::tree::Tree;

pub fn event(call: &Call, tree: &mut Tree, has_shelf: bool) -> Option<Event> {
    let Kind::Open { wants_directory, found } = call.kind else { return None };
    if wants_directory || tree.find(&call.path).is_some() {
        return Some(Event::Opened(tree.insert(&call.path)));
    }
    let was_missed = has_shelf && found == Found::Absent;
    Some(Event::FileOpened { file: Name::of(&call.path, tree)?, was_missed })
}
