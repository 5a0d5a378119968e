//! The experiments of a read-only check-up, on files that are already there.
//!
//! A [`Survey`] finds the files. The phases bear the names of those that make their own, since
//! they time the same calls, and so the same rules judge them. Files are reached only through
//! [`tree`], which keeps to one mount and follows no symlink.

mod contents;
mod data;
mod listing;
mod lookups;
mod paths;
mod survey;
pub mod tree;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use data::STREAM_BYTES;
pub use data::most_read;
pub use listing::Listing;
pub use survey::{Specimens, Survey};

use crate::measure::{Named, Outcome, Worker, Workload};
use crate::results::names::{self, Word, params};
use crate::results::{ByteString, Params};
use crate::scratch::Needs;

#[derive(Clone, Serialize, Deserialize)]
pub enum Probe {
    Listing(Listing),
    Paths,
    LookupsAcrossDirectories,
    Streams,
    StreamAndSeeks,
}

/// Its area is the user's directory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Existing {
    pub probe: Probe,
    /// By the path of each directory that it may be run on.
    pub specimens: BTreeMap<ByteString, Specimens>,
}

impl From<Existing> for super::Any {
    fn from(workload: Existing) -> Self {
        Self::Existing(workload)
    }
}

impl Named for Existing {
    fn name(&self) -> &'static str {
        match self.probe {
            Probe::Listing(_) => names::order::NAME,
            Probe::Paths => names::paths::NAME,
            Probe::LookupsAcrossDirectories => names::lookups::NAME,
            Probe::Streams | Probe::StreamAndSeeks => names::data::NAME,
        }
    }
}

impl Workload for Existing {
    fn params(&self) -> Params {
        match &self.probe {
            Probe::Listing(listing) => params! { FILES => listing.entries },
            Probe::Paths => Params::new(),
            Probe::LookupsAcrossDirectories => params! { LAYOUT => Word::PRIVATE },
            Probe::Streams | Probe::StreamAndSeeks => params! { SIZE => STREAM_BYTES },
        }
    }

    fn needs(&self, _workers: u32) -> Needs {
        Needs::default()
    }

    fn phase_count(&self) -> u32 {
        match self.probe {
            Probe::Paths => 4,
            Probe::Listing(_) | Probe::StreamAndSeeks => 2,
            Probe::LookupsAcrossDirectories | Probe::Streams => 1,
        }
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        match (&self.probe, self.specimens.get(&worker.area().into())) {
            (Probe::Listing(listing), _) => listing.run(worker),
            (_, None) => Ok(()),
            (Probe::Paths, Some(found)) => paths::run(worker, found),
            (Probe::LookupsAcrossDirectories, Some(found)) => lookups::run(worker, found),
            (Probe::Streams, Some(found)) => data::run(worker, &found.contents, false),
            (Probe::StreamAndSeeks, Some(found)) => data::run(worker, &found.contents, true),
        }
    }
}
