//! Processes that a lab's command left running.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::sys::witness;

/// How long each signal is given to work.
const PATIENCE: Duration = Duration::from_secs(2);

/// Ends every other process in the lab's namespace, and says how many there were.
pub fn end() -> usize {
    let found = inside().len();
    for signal in [Signal::TERM, Signal::KILL] {
        let (started, mut signalled) = (Instant::now(), Vec::new());
        while let left @ [_, ..] = &inside()[..]
            && started.elapsed() < PATIENCE
        {
            for &process in left.iter().filter(|process| !signalled.contains(*process)) {
                _ = kill_process(process, signal);
            }
            signalled = left.to_vec();
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    found
}

fn inside() -> Vec<Pid> {
    let ours = namespace("self");
    // A /proc from another PID namespace numbers processes otherwise than `kill` does.
    if ours.is_none() || fs::read_link("/proc/self").ok() != Some(getpid().to_string().into()) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes =
        entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let own = [Some(getpid()), witness::id().and_then(|id| Pid::from_raw(id as i32))];
    processes
        .filter(|&process| !own.contains(&Some(process)) && namespace(&process.to_string()) == ours)
        .collect()
}

fn namespace(process: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{process}/ns/mnt")).ok()
}
