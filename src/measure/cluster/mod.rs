//! The MPI ranks of a run; without MPI, this process alone.
//!
//! Every rank runs the same job, so every rank must make the same calls here in the same order.

#[cfg(feature = "mpi")]
mod mpi;

use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Kind, Outcome, Trouble};

/// Moves bytes between ranks.
trait Transport: Send + Sync {
    fn rank(&self) -> u32;
    fn size(&self) -> u32;
    /// Every rank's message, by rank: on all ranks, or on the leader alone.
    fn gather(&self, message: &[u8], to_all: bool) -> Outcome<Vec<Vec<u8>>>;
}

static TRANSPORT: OnceLock<Box<dyn Transport>> = OnceLock::new();

pub fn rank() -> u32 {
    TRANSPORT.get().map_or(0, |transport| transport.rank())
}

pub fn size() -> u32 {
    TRANSPORT.get().map_or(1, |transport| transport.size())
}

/// The leader owns the scratch space and the result document.
pub fn is_leader() -> bool {
    rank() == 0
}

/// Every rank's value, on every rank.
pub fn all_gather<T: Serialize + DeserializeOwned>(value: T) -> Outcome<Vec<T>> {
    exchange(value, true)
}

/// Every rank's value on the leader, and nothing on the others.
pub fn gather<T: Serialize + DeserializeOwned>(value: T) -> Outcome<Vec<T>> {
    exchange(value, false)
}

/// Fails on every rank if `outcome` failed on any.
pub fn agree<T>(outcome: Outcome<T>) -> Outcome<T> {
    let troubles = all_gather(outcome.as_ref().err().cloned().map(from_this_rank))?;
    troubles.into_iter().flatten().min_by_key(|trouble| trouble.kind).map_or(outcome, Err)
}

/// Has the leader do `work`, and gives every rank the result.
pub fn from_leader<T: Serialize + DeserializeOwned>(
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let outcomes = all_gather(is_leader().then(work))?;
    outcomes.into_iter().flatten().next().unwrap_or_else(|| Err(garbled("rank 0 sent nothing")))
}

/// Says where a trouble arose, if there is more than one place.
pub fn from_this_rank(mut trouble: Trouble) -> Trouble {
    if size() > 1 && trouble.is_fatal() {
        let host = rustix::system::uname();
        trouble.message += &format!(" (rank {} on {})", rank(), host.nodename().to_string_lossy());
    }
    trouble
}

fn exchange<T: Serialize + DeserializeOwned>(value: T, to_all: bool) -> Outcome<Vec<T>> {
    let Some(transport) = TRANSPORT.get() else { return Ok(vec![value]) };
    let messages = transport.gather(&serde_json::to_vec(&value).map_err(garbled)?, to_all)?;
    messages.iter().map(|message| serde_json::from_slice(message).map_err(garbled)).collect()
}

fn garbled(cause: impl std::fmt::Display) -> Trouble {
    Trouble::new(
        Kind::Failed,
        format!("the ranks are out of step ({cause}); run one fswhy version on all"),
    )
}
