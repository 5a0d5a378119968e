//! What each call worked on: from `-y`, or else by following opens, pipes and forks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::arguments::{descriptor, items, split, string};
use super::calls::Begun;
use super::descriptors::Descriptors;
use super::line::Outcome;
use crate::calls::Process;
use crate::results::CallKind;

const LONGEST_PATH: usize = libc::PATH_MAX as usize;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Subject {
    /// A path that the call looked up.
    Named(PathBuf),
    /// The file behind a descriptor, and the flags that the log shows it opened with.
    Open(PathBuf, i32),
    /// A pipe, socket or terminal.
    Stream,
    /// Two files, either of which may be the slow one.
    Both,
    #[default]
    Unknown,
}

#[derive(Clone, Default)]
struct FileTable {
    directory: Rc<PathBuf>,
    descriptors: Descriptors,
}

/// Threads share one [`FileTable`]. A thread of unknown descent is taken to be the first one's.
#[derive(Default)]
pub struct Processes {
    first: Rc<RefCell<FileTable>>,
    by_thread: HashMap<u32, Rc<RefCell<FileTable>>>,
    /// The process of each thread that descends from an exec in the log.
    owners: HashMap<u32, Process>,
}

impl Subject {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Named(path) | Self::Open(path, _) => Some(path),
            Self::Stream | Self::Both | Self::Unknown => None,
        }
    }

    pub fn open_flags(&self) -> i32 {
        if let Self::Open(_, flags) = self { *flags } else { 0 }
    }

    fn named(directory: &Path, name: &[u8]) -> Self {
        // Each step down a deeper tree would cost more than the last.
        let path = Some(joined(directory, name)).filter(|it| it.as_os_str().len() <= LONGEST_PATH);
        path.map_or(Self::Unknown, Self::Named)
    }

    fn of_open(path: PathBuf, flags: i32) -> Self {
        const DEVICES: [&str; 6] =
            ["/dev/pts/", "/dev/ptmx", "/dev/tty", "/dev/null", "/dev/zero", "/dev/urandom"];
        let starts = |start: &&str| path.as_os_str().as_bytes().starts_with(start.as_bytes());
        if DEVICES.iter().any(starts) { Self::Stream } else { Self::Open(path, flags) }
    }
}

impl FileTable {
    fn behind(&self, argument: &str) -> Subject {
        match descriptor(argument) {
            (number, Some(path)) if path.starts_with(b"/") => {
                let opened = number.and_then(|number| self.descriptors.get(number));
                Subject::of_open(path_of(&path).into(), opened.map_or(0, Subject::open_flags))
            }
            (_, Some(_)) => Subject::Stream,
            _ if argument == "AT_FDCWD" => Subject::Open(self.directory.to_path_buf(), 0),
            (Some(number), None) => {
                let inherited = if number <= 2 { Subject::Stream } else { Subject::Unknown };
                self.descriptors.get(number).cloned().unwrap_or(inherited)
            }
            (None, None) => Subject::Unknown,
        }
    }
}

impl Processes {
    fn of(&self, pid: Option<u32>) -> &Rc<RefCell<FileTable>> {
        pid.and_then(|pid| self.by_thread.get(&pid)).unwrap_or(&self.first)
    }

    pub fn owner(&self, thread: Option<u32>) -> Option<&Process> {
        self.owners.get(&thread?)
    }

    /// A child's first call may be logged before its parent's fork returns.
    pub fn meet(&mut self, pid: Option<u32>, fork: Option<&Begun>) {
        let Some(pid) = pid.filter(|pid| !self.by_thread.contains_key(pid)) else { return };
        match fork {
            Some(fork) => self.fork(fork, pid),
            None => drop(self.by_thread.insert(pid, self.first.clone())),
        }
    }

    fn fork(&mut self, call: &Begun, child: u32) {
        let parent = self.of(call.pid).clone();
        let shares = call.arguments.contains("CLONE_FILES");
        let inherited =
            || if shares { parent } else { Rc::new(RefCell::new(parent.borrow().clone())) };
        self.by_thread.entry(child).or_insert_with(inherited);
        let Some(parent) = self.owner(call.pid).cloned() else { return };
        if call.arguments.contains("CLONE_THREAD") {
            self.owners.insert(child, parent);
        } else {
            // It may already have run a program of its own.
            self.owners.entry(child).or_insert(Process { pid: child, ..parent }).pid = child;
        }
    }

    pub fn forget(&mut self, pid: Option<u32>) {
        pid.and_then(|pid| self.by_thread.remove(&pid));
        pid.and_then(|pid| self.owners.remove(&pid));
    }

    pub fn subject(&self, call: &Begun) -> Subject {
        let kind = CallKind::of(&call.name);
        if call.name == "mmap" && reads_file_in(&call.arguments) {
            let file = split(&call.arguments).nth(4).unwrap_or_default();
            return self.of(call.pid).borrow().behind(file);
        }
        if call.name == "io_submit" {
            let first = call.arguments.split_once("aio_fildes=").map_or("", |(_, rest)| rest);
            return self.of(call.pid).borrow().behind(split(first).next().unwrap_or_default());
        }
        let is_on_file = kind.is_some_and(|kind| kind != CallKind::Async);
        if !is_on_file && !call.name.starts_with("dup") && call.name != "flock" {
            return Subject::Unknown;
        }
        let mut process = self.of(call.pid).borrow_mut();
        // A symbolic link's first argument is its content.
        let mut words = split(&call.arguments).skip(usize::from(call.name.starts_with("symlink")));
        let first = words.next().unwrap_or_default();
        if let Some(name) = string(first) {
            return Subject::named(&process.directory, &name);
        }
        let base = process.behind(first);
        let copies = call.name.starts_with("sendfile") || call.name == "copy_file_range";
        if copies && base.path().is_some() {
            return Subject::Both;
        }
        if let Some(directory) = base.path().filter(|_| first.starts_with("AT_FDCWD<")) {
            process.directory = Rc::new(directory.into());
        }
        let takes_name = ["at", "at2", "at64", "statx", "utimensat", "add_watch"];
        let name = words.next().filter(|_| takes_name.iter().any(|end| call.name.ends_with(end)));
        match (name.and_then(string).filter(|name| !name.is_empty()), base.path()) {
            (Some(name), Some(directory)) => Subject::named(directory, &name),
            (Some(name), None) if name.starts_with(b"/") => Subject::Named(path_of(&name).into()),
            (Some(_), None) => Subject::Unknown,
            (None, _) => base,
        }
    }

    /// Notes what a call did to its process.
    pub fn apply(&mut self, call: &Begun, outcome: &Outcome, subject: Subject) {
        const STREAM_MAKERS: [&str; 8] = [
            "socket",
            "accept",
            "eventfd",
            "timerfd_create",
            "signalfd",
            "inotify_init",
            "epoll_create",
            "pidfd_open",
        ];
        let (Some(returned), _) = descriptor(outcome.value) else { return };
        let name = call.name.as_str();
        if is_fork(name) {
            return self.fork(call, returned);
        }
        if let Some(pid) = call.pid.filter(|_| name.starts_with("execve")) {
            let path = split(&call.arguments).find_map(string).unwrap_or_default();
            let program = path_of(&path).file_name().unwrap_or_default().as_bytes().into();
            self.owners.insert(pid, Process { pid, program });
        }
        let mut process = self.of(call.pid).borrow_mut();
        let duplicates = name.starts_with("fcntl") && call.arguments.contains("F_DUPFD");
        if matches!(name, "pipe" | "pipe2" | "socketpair") {
            let ends = split(&call.arguments).flat_map(items).filter_map(|end| descriptor(end).0);
            ends.for_each(|end| process.descriptors.set(end, Some(Subject::Stream)));
        } else if STREAM_MAKERS.iter().any(|maker| name.starts_with(maker)) {
            process.descriptors.set(returned, Some(Subject::Stream));
        } else if duplicates
            || name.starts_with("dup")
            || CallKind::of(name) == Some(CallKind::Open)
        {
            let flags = subject.open_flags() | open_flags(call);
            let opened = subject.path().map(|path| Subject::of_open(path.into(), flags));
            process.descriptors.set(returned, Some(opened.unwrap_or(subject)));
        } else if name == "close" {
            descriptor(&call.arguments)
                .0
                .into_iter()
                .for_each(|it| process.descriptors.set(it, None));
        } else if let Some(directory) = subject.path().filter(|_| name.ends_with("chdir")) {
            process.directory = Rc::new(directory.into());
        }
    }
}

/// Those flags of an open that explain a cost; none for another call.
pub fn open_flags(call: &Begun) -> i32 {
    if call.name == "creat" {
        return libc::O_CREAT | libc::O_WRONLY;
    }
    let flag = |name: &str| match name {
        "O_WRONLY" => libc::O_WRONLY,
        "O_RDWR" => libc::O_RDWR,
        "O_CREAT" => libc::O_CREAT,
        "O_SYNC" | "O_DSYNC" => libc::O_DSYNC,
        "O_DIRECT" => libc::O_DIRECT,
        _ => 0,
    };
    // A name may hold anything, and the flags follow it.
    let after_name = call.arguments.rsplit_once('"').filter(|_| call.name.starts_with("open"));
    let words = after_name.map_or("", |(_, rest)| rest).split(['|', ',', ' ', '=', '}']);
    words.map(flag).fold(0, |all, flag| all | flag)
}

fn reads_file_in(mmap_arguments: &str) -> bool {
    let flags = split(mmap_arguments).nth(3).unwrap_or_default();
    (flags.contains("MAP_POPULATE") || flags.contains("MAP_LOCKED")) && !flags.contains("MAP_ANON")
}

pub fn is_fork(name: &str) -> bool {
    matches!(name, "clone" | "clone3" | "fork" | "vfork")
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `name` under `directory`, with `.` and `..` resolved by spelling alone.
fn joined(directory: &Path, name: &[u8]) -> PathBuf {
    let mut path = PathBuf::new();
    for part in directory.components().chain(path_of(name).components()) {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            part => path.push(part),
        }
    }
    if path.as_os_str().is_empty() { ".".into() } else { path }
}
