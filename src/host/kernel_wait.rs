//! Where one of our own threads sleeps.

use std::fs;

use procfs::FromRead;
use procfs::process::Syscall;
use rustix::thread::Pid;
use syscalls::Sysno;

const MOST_FRAMES: usize = 16;

#[derive(Clone, Default, PartialEq)]
pub struct KernelWait {
    pub call: Option<&'static str>,
    pub wchan: Option<String>,
    /// From the inside out; empty for all but root.
    pub frames: Vec<String>,
}

impl KernelWait {
    /// `None` for a thread that runs, or only waits for a processor.
    pub fn of(thread: Pid) -> Option<Self> {
        let file = |name: &str| format!("/proc/self/task/{}/{name}", thread.as_raw_nonzero());
        let text = |name| fs::read_to_string(file(name)).unwrap_or_default();
        let call = match Syscall::from_file(file("syscall")) {
            Ok(Syscall::Running) => return None,
            Ok(Syscall::Blocked { syscall_number, .. }) => Sysno::new(syscall_number as usize),
            _ => None,
        };
        // Such as `[<0>] vfs_write+0x2a1/0x3e0`.
        let function = |line: &str| Some(line.split([' ', '+']).nth(1)?.to_owned());
        Some(Self {
            call: call.map(|call| call.name()),
            wchan: Some(text("wchan")).filter(|name| !matches!(name.as_str(), "" | "0")),
            frames: text("stack").lines().filter_map(function).take(MOST_FRAMES).collect(),
        })
    }
}
