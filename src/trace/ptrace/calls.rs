//! One call of a stopped tracee: its class and its path. `bpf/` does the same in the kernel.

use std::sync::Arc;

use super::files::{File, Files, Nature, ROOT};
use crate::results::CallClass;
use crate::sys::trace::read_memory;
use crate::trace::ledger::Outcome;
use crate::trace::places::{Call, Places, Target};
use crate::trace::process;
use crate::trace::shapes::{self, Shape, Special};

/// A call that has been entered.
#[derive(Default)]
pub struct Pending {
    pub thread: i32,
    pub number: u32,
    pub class: CallClass,
    pub arguments: [u64; 4],
    pub started_ns: u64,
    pub base: Option<Arc<File>>,
    pub name: Option<Vec<u8>>,
    pub mount_namespace: u64,
    /// The directory entries that it returned.
    pub entries: u64,
}

pub struct Finished {
    pub call: Pending,
    pub ns: u64,
    pub outcome: Outcome,
}

impl Pending {
    pub fn enter(thread: i32, number: u32, arguments: [u64; 4], files: &mut Files) -> Self {
        let shape = shapes::of(number);
        let mut call = Self { thread, number, class: shape.class, arguments, ..Self::default() };
        if shape.class == CallClass::Filesystem {
            call.find_file(&shape, files);
        }
        // The descriptor is free for another thread's open long before a slow close returns.
        if shape.name == "close" {
            files.note(shape.name, &arguments);
        }
        call
    }

    fn find_file(&mut self, shape: &Shape, files: &mut Files) {
        self.mount_namespace = files.mount_namespace(self.thread);
        self.name = match shape.path.map(|at| self.arguments[at]) {
            None | Some(0) => Some(Vec::new()),
            Some(address) => process::read_name(self.thread, address),
        };
        let own = shape.own_descriptor(&self.arguments);
        let is_absolute = self.name.as_ref().is_some_and(|name| name.starts_with(b"/"));
        let directory = shape.descriptor.map_or(libc::AT_FDCWD, |at| self.arguments[at] as i32);
        // A negative descriptor of its own is a mistake, not the working directory.
        let base = if is_absolute { ROOT } else { own.map_or(directory, |own| own.max(-1)) };
        let file = self.base.insert(files.get(self.thread, base));
        let waits_for_lock = shape.special == Special::Fcntl
            && [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&(self.arguments[1] as i32));
        self.class = match own.map_or(Nature::File, |_| file.nature) {
            _ if waits_for_lock => CallClass::Waiting,
            Nature::File => CallClass::Filesystem,
            Nature::Fifo | Nature::Stream => shape.stream_class,
            Nature::Inert => CallClass::Other,
        };
    }

    /// Reads what must be read while the thread is still stopped.
    pub fn leave(mut self, result: i64, files: &mut Files) -> Self {
        let shape = shapes::of(self.number);
        files.note(shape.name, &self.arguments);
        let mut opened = || files.get(self.thread, result as i32).nature;
        match shape.special {
            Special::Exec if result == 0 => self.class = CallClass::Other,
            Special::Open if result >= 0 && opened() == Nature::Fifo => {
                self.class = CallClass::Waiting;
            }
            Special::List if result > 0 && self.class == CallClass::Filesystem => {
                self.entries = count_entries(self.thread, self.arguments[1], result as usize);
            }
            _ => {}
        }
        self
    }
}

impl Finished {
    pub fn add_to(self, places: &mut Places) {
        let Self { call, ns, outcome } = self;
        let base = call.base.as_ref().and_then(|file| file.path.as_deref());
        let target = |(base, name)| Target { mount_namespace: call.mount_namespace, base, name };
        places.record(&Call {
            number: call.number,
            started_ns: call.started_ns,
            ns,
            outcome,
            weight: 1,
            thread: call.thread,
            flags_argument: shapes::of(call.number).flags.map_or(0, |at| call.arguments[at]),
            target: base.zip(call.name.as_deref()).map(target),
        });
    }
}

/// The entries that `getdents64` left at `address`, without `.` and `..`.
fn count_entries(thread: i32, address: u64, bytes: usize) -> u64 {
    let mut buffer = vec![0; bytes];
    let read = read_memory(thread, address, &mut buffer).unwrap_or(0);
    let mut rest = &buffer[..read];
    let mut entries = 0;
    while let Some([low, high, _type, name @ ..]) = rest.get(16..) {
        entries += u64::from(!name.starts_with(b".\0") && !name.starts_with(b"..\0"));
        let length = usize::from(u16::from_ne_bytes([*low, *high]));
        rest = rest.get(length.max(1)..).unwrap_or_default();
    }
    entries
}
