//! This machine.

use std::time::Instant;

use procfs::{CpuInfo, Current, Meminfo};

use crate::results::{Document, Host};

/// An empty document for a run of `command` on this machine.
pub fn begin_document(command: &str) -> Document {
    Document { hosts: vec![describe()], ..Document::begin(command) }
}

pub fn describe() -> Host {
    let system = rustix::system::uname();
    Host {
        name: system.nodename().to_string_lossy().into(),
        kernel: system.release().to_string_lossy().into(),
        architecture: system.machine().to_string_lossy().into(),
        cpu_model: CpuInfo::current().ok().and_then(|info| info.model_name(0).map(Into::into)),
        cpus: Some(cpus() as u64),
        memory_bytes: Meminfo::current().ok().map(|memory| memory.mem_total),
        clock_ns: Some(clock_cost_ns(Instant::now)),
        root: Some(is_root()),
    }
}

/// Processors that we may use, after affinity and cgroup limits.
pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Names one run of one kernel. Empty without `/proc`.
pub fn boot_id() -> String {
    procfs::sys::kernel::random::boot_id().unwrap_or_default().trim().into()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The cost of one reading of `clock`: the best of a few rounds, so that preemption drops out.
pub fn clock_cost_ns(clock: fn() -> Instant) -> u64 {
    const READINGS: u32 = 64;
    let round = |_| {
        let start = clock();
        let end = (0..READINGS).fold(start, |_, _| std::hint::black_box(clock()));
        ((end - start) / READINGS).as_nanos() as u64
    };
    (0..8).map(round).min().unwrap_or(0)
}
