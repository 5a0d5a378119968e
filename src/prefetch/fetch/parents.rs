//! The directories that hold a feed's paths, on NFS.
//!
//! Threads that enter a directory together each ask the server whether they may, so one goes first.
//! And we must look at a file before we open it, which the command need not. That is a request for
//! each file, unless one listing of its directory has brought the attributes of all.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use super::task::Task;
use crate::prefetch::predict::feed::Wanted;

const MOST_REMEMBERED: usize = 50_000;
/// A listing must spare this many lookups, and one for so many bytes of the directory, since the
/// server looks at every entry.
const FEWEST_SPARED: u64 = 3;
const BYTES_FOR_ONE_SPARED: u64 = 1024;
/// Not every server gives a directory's size in bytes, so the listing has a limit too.
const ENTRIES_FOR_ONE_SPARED: u64 = 64;
/// The listing of a larger directory takes so long that its files go on beside it.
const MOST_BYTES_WAITED_FOR: u64 = 32 << 10;

#[derive(Default)]
pub struct Parents {
    /// Those that have been entered, each with its size while it may still be listed.
    known: HashMap<PathBuf, Option<u64>>,
    /// The paths that wait for each directory's task.
    waiting: HashMap<PathBuf, Vec<Wanted>>,
    released: VecDeque<Wanted>,
    may_list: bool,
}

pub enum Next {
    Path(Wanted),
    /// What must be done in a directory first.
    Parent(Task),
}

impl Parents {
    pub fn new(may_list: bool) -> Self {
        Self { may_list, ..Self::default() }
    }

    pub fn next_released(&mut self) -> Option<Wanted> {
        self.released.pop_front()
    }

    /// A path that is held comes back from [`next_released`](Self::next_released). `None` if the
    /// task that it waits for is under way.
    pub fn admit(&mut self, wanted: Wanted) -> Option<Next> {
        let way: Vec<_> = wanted.path.ancestors().skip(1).collect();
        let is_shut = |it: &&Path| self.waiting.contains_key(*it) || !self.known.contains_key(*it);
        if let Some(directory) = way.into_iter().rev().find(is_shut).map(PathBuf::from) {
            let task =
                (!self.waiting.contains_key(&directory)).then(|| Task::Enter(directory.clone()));
            self.waiting.entry(directory).or_default().push(wanted);
            return task.map(Next::Parent);
        }
        let Some((path, bytes)) = self.take_if_worth_listing(&wanted) else {
            return Some(Next::Path(wanted));
        };
        let most_entries = wanted.siblings * ENTRIES_FOR_ONE_SPARED;
        if bytes <= MOST_BYTES_WAITED_FOR {
            self.waiting.insert(path.clone(), vec![wanted]);
        } else {
            self.released.push_front(wanted);
        }
        Some(Next::Parent(Task::Survey { path, most_entries }))
    }

    fn take_if_worth_listing(&mut self, wanted: &Wanted) -> Option<(PathBuf, u64)> {
        let directory = wanted.path.parent().filter(|_| self.may_list)?;
        let pays =
            |bytes: &mut u64| wanted.siblings >= (*bytes / BYTES_FOR_ONE_SPARED).max(FEWEST_SPARED);
        Some((directory.into(), self.known.get_mut(directory)?.take_if(pays)?))
    }

    /// A directory's task is done.
    pub fn passed(&mut self, directory: PathBuf, unlisted_bytes: Option<u64>) {
        if self.known.len() >= MOST_REMEMBERED {
            self.known.clear();
        }
        self.released.extend(self.waiting.remove(&directory).into_iter().flatten());
        self.known.insert(directory, unlisted_bytes);
    }

    /// The command has got to `path` first. Returns whether that was still held.
    pub fn give_up(&mut self, path: &Path) -> bool {
        let is_it = |it: &Wanted| it.path == path;
        if let Some(at) = self.released.iter().position(is_it) {
            return self.released.remove(at).is_some();
        }
        path.ancestors().any(|directory| {
            let held = self.waiting.get_mut(directory);
            held.is_some_and(|held| held.iter().position(is_it).map(|at| held.remove(at)).is_some())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prefetch::predict::feed::Need;

    /// What happens to some paths, where every directory has this size and tasks end in turn.
    fn steps(paths: &[&str], siblings: u64, bytes: u64, may_list: bool) -> String {
        let mut parents = Parents::new(may_list);
        let wanted = |path: &&str| Wanted { path: path.into(), need: Need::Open, siblings };
        let (mut new, mut tasks, mut steps) = (paths.iter().map(wanted), VecDeque::new(), vec![]);
        loop {
            while let Some(wanted) = parents.next_released().or_else(|| new.next()) {
                match parents.admit(wanted) {
                    Some(Next::Path(wanted)) => {
                        steps.push(format!("open {}", wanted.path.display()))
                    }
                    Some(Next::Parent(task)) => tasks.push_back(task),
                    None => {}
                }
            }
            let (verb, path, bytes) = match tasks.pop_front() {
                Some(Task::Enter(path)) => ("enter", path, Some(bytes)),
                Some(Task::Survey { path, .. }) => ("list", path, None),
                _ => return steps.join(", "),
            };
            steps.push(format!("{verb} /{}", path.display()));
            parents.passed(path, bytes);
        }
    }

    #[test]
    fn a_directory_is_entered_once_and_listed_where_that_spares_lookups() {
        let both = ["a/1", "a/2"];
        let unlisted = "enter /, enter /a, open a/1, open a/2";
        assert_eq!(steps(&both, 30, 4096, true), "enter /, enter /a, list /a, open a/1, open a/2");
        assert_eq!(steps(&both, 2, 4096, true), unlisted);
        assert_eq!(steps(&both, 30, 1 << 20, true), unlisted);
        assert_eq!(steps(&both, 30, 4096, false), unlisted);
        assert_eq!(steps(&both, 2000, 1 << 20, true), format!("{unlisted}, list /a"));
    }

    #[test]
    fn a_path_that_the_command_has_got_to_is_not_released() {
        let mut parents = Parents::default();
        for path in ["a/1", "a/2"] {
            parents.admit(Wanted { path: path.into(), need: Need::Open, siblings: 2 });
        }
        assert!(parents.give_up(Path::new("a/1")) && !parents.give_up(Path::new("a/3")));
        parents.passed("".into(), None);
        assert_eq!(parents.next_released().unwrap().path, Path::new("a/2"));
        assert!(parents.next_released().is_none());
    }
}
