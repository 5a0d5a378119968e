//! Which threads are alive, to tell where one run ends and another that was appended begins.

use std::collections::HashSet;

#[derive(Default)]
pub struct Lives {
    first: Option<Option<u32>>,
    alive: HashSet<Option<u32>>,
    has_first_ended: bool,
    /// Whether the log shows forks, so that a thread that none made is a stranger.
    pub shows_forks: bool,
}

impl Lives {
    pub fn meet(&mut self, thread: Option<u32>) {
        self.first.get_or_insert(thread);
        self.alive.insert(thread);
    }

    /// A line names no thread only while there is just one.
    pub fn end(&mut self, thread: Option<u32>) {
        match thread {
            Some(_) => drop(self.alive.remove(&thread)),
            None => self.alive = HashSet::new(),
        }
        self.has_first_ended |= thread.is_none() || self.first == Some(thread);
    }

    /// Whether a call of `name` is of a later run. With `-qq`, a thread's end may not be logged.
    pub fn are_over_at(&self, thread: Option<u32>, name: &str, is_forking: bool) -> bool {
        let is_unborn = self.shows_forks && !is_forking && !self.alive.contains(&thread);
        let is_stranger = name == "execve" && is_unborn;
        self.has_first_ended && (self.alive.is_empty() || is_stranger)
    }
}
