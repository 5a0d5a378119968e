//! Samples the command and its descendants in `/proc`. That never stops them, and never touches
//! the files that they have open.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::process::Process;
use rustix::fs::OFlags;

use super::waits::{self, Question};
use super::{Event, Name};
use crate::prefetch::tree::Tree;
use crate::sys::helper::Channel;

/// Bounds on the cost of one sample.
const MOST_THREADS: usize = 64;
const MOST_DESCRIPTORS: usize = 256;

#[derive(Default)]
pub struct Sample {
    /// The threads that wait for a path under the root. Those with no question open a file.
    pub waits: Vec<(u32, PathBuf, Option<Question>)>,
    is_opaque: bool,
    pub processes: Vec<u32>,
    working_directories: Vec<PathBuf>,
    /// Paths from the root, and whether each is known to be a directory.
    open: Vec<(PathBuf, bool)>,
}

impl Sample {
    /// `locate` gives the path from the root of an absolute one.
    pub fn of(
        command: u32,
        mut ancestor: Option<&mut Channel>,
        locate: impl Fn(&Path) -> Option<PathBuf>,
    ) -> Self {
        let mut sample = Self::default();
        let (mut unseen, mut threads_left) = (vec![command], MOST_THREADS);
        while let Some(pid) = unseen.pop().filter(|_| threads_left > 0) {
            let Ok(threads) = Process::new(pid as i32).and_then(|it| it.tasks()) else { continue };
            for thread in threads.flatten().take(threads_left) {
                threads_left -= 1;
                let id = thread.tid as u32;
                match waits::of(id, ancestor.as_deref_mut()) {
                    Ok(wait) => sample.waits.extend(
                        wait.and_then(|it| Some((id, locate(it.path.as_path())?, it.question))),
                    ),
                    Err(_) => sample.is_opaque = true,
                }
                unseen.extend(thread.children().unwrap_or_default());
            }
            sample.processes.push(pid);
        }
        sample
    }

    /// Adds the working directories and open files that `locate` gives a path from the root for.
    /// The links are read here because `procfs` mangles names that are not UTF-8.
    pub fn find_open(&mut self, locate: impl Fn(&Path) -> Option<PathBuf>) {
        let target = |link: &Path| locate(&fs::read_link(link).ok()?);
        for pid in &self.processes {
            let process = PathBuf::from(format!("/proc/{pid}"));
            self.working_directories.extend(target(&process.join("cwd")));
            let links = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
            for link in links.take(MOST_DESCRIPTORS) {
                let Some(path) = target(&link.path()) else { continue };
                let flags = open_flags(&process.join("fdinfo").join(link.file_name()));
                self.open.push((path, flags.is_some_and(|it| it.contains(OFlags::DIRECTORY))));
            }
        }
    }

    pub fn events(self, tree: &mut Tree) -> Vec<Event> {
        let held = self.open.iter().filter_map(|(path, is_directory)| match is_directory {
            true => Some(tree.insert(path)),
            false => tree.find(path),
        });
        let held: Vec<_> = held.collect();
        let working = self.working_directories.iter().map(|path| tree.insert(path));
        let mut events = vec![Event::Sampled {
            open: working.chain(held.clone()).collect(),
            held,
            waiting: self.waits.iter().filter(|(.., question)| question.is_some()).count(),
            is_active: !self.waits.is_empty() || !self.open.is_empty(),
            is_opaque: self.is_opaque,
        }];
        for (thread, path, question) in self.waits {
            let is_directory = tree.find(&path).is_some();
            events.extend(Name::of(&path, tree).and_then(|entry| match question {
                Some(question) => Some(Event::Waits { thread, entry, question }),
                None if is_directory => None,
                None => Some(Event::FileOpened { file: entry, was_missed: false }),
            }));
        }
        events
    }
}

fn open_flags(fdinfo: &Path) -> Option<OFlags> {
    let text = fs::read_to_string(fdinfo).ok()?;
    let octal = text.lines().find_map(|line| line.strip_prefix("flags:"))?;
    u32::from_str_radix(octal.trim(), 8).ok().map(OFlags::from_bits_retain)
}
