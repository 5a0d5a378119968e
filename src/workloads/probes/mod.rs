//! Small experiments that each tell one cause from another. The check-up runs them, and each is
//! also a `fswhy bench` command.

pub mod flushes;
pub mod idle;
pub mod lookups;
pub mod order;
pub mod paths;
pub mod shards;
pub mod small_files;
pub mod writes;
pub mod xattr;

use std::io;
use std::os::fd::AsFd;

use rustix::fs::AtFlags;
use rustix::io::Errno;
use rustix::path::Arg;

use super::files;
use crate::measure::{During, Names, Outcome, Worker};

fn stat(directory: impl AsFd, name: impl Arg) -> Outcome<u64> {
    rustix::fs::statat(directory, name, AtFlags::empty()).during("stat").map(|_| 0)
}

/// Passes if `result` is the error that asking for something absent must give.
fn absent<T>(result: rustix::io::Result<T>, expected: Errno, call: &str) -> Outcome<u64> {
    match result {
        Err(errno) if errno == expected => Ok(0),
        Err(errno) => Err(errno).during(call),
        Ok(_) => Err(io::Error::other("found something that was never made")).during(call),
    }
}

/// Makes up to `count` of this worker's empty files in `directory`, and gives how many.
fn fill(worker: &Worker, directory: &str, count: u64) -> Outcome<u64> {
    let made = worker.share(|| {
        let (directory, mut names) =
            (worker.open(directory)?, Names::new(worker.seed, worker.index));
        worker.set_up(count, |index| files::touch(&directory, names.get(index)).map(|()| 0))
    })?;
    Ok(made[worker.index as usize])
}
