//! One file per experiment: its options, what to do, what to time.

pub mod data;
mod direct;
pub mod dirops;
pub mod existing;
pub mod files;
pub mod load;
pub mod meta;
pub mod probes;
pub mod programs;
mod queue;
pub mod readdir;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::measure::{Area, Named, Outcome, Worker, Workload};
use crate::results::{Params, Warning, names};
use crate::scratch::Needs;

/// The flags of a `fswhy bench` command, which may ask for several sizes or layouts.
pub trait Sweep {
    fn workloads(&self) -> Outcome<Vec<Any>>;

    /// Without `--workers`.
    fn usual_workers(&self) -> Vec<u32> {
        vec![1]
    }

    /// Without `--duration`.
    fn usual_duration(&self) -> Option<Duration> {
        None
    }

    /// A file of the user's that it reads, in place of working in DIR.
    fn file(&self) -> Option<&Path> {
        None
    }
}

/// `Name(its module in results::names, workload, flags)` makes a workload known to the engine, and
/// makes it `fswhy bench name`.
macro_rules! register {
    ($($name:ident($names:ident, $workload:ty, $flags:ty),)*) => {
        #[derive(Clone, Serialize, Deserialize)]
        pub enum Any {
            $($name($workload),)*
            /// No `bench` command: it needs the files that a check-up has found.
            Existing(existing::Existing),
            /// Nor has this: `check --for` runs it.
            Program(programs::Routine),
        }

        $(impl From<$workload> for Any {
            fn from(workload: $workload) -> Self {
                Self::$name(workload)
            }
        })*

        $(impl Named for $workload {
            fn name(&self) -> &'static str {
                names::$names::NAME
            }
        })*

        impl Any {
            fn inner(&self) -> &dyn Workload {
                match self { $(Self::$name(it) => it,)* Self::Existing(it) => it, Self::Program(it) => it }
            }

            fn inner_mut(&mut self) -> &mut dyn Workload {
                match self { $(Self::$name(it) => it,)* Self::Existing(it) => it, Self::Program(it) => it }
            }
        }

        #[derive(clap::Subcommand)]
        pub enum Experiment {
            $($name($flags),)*
        }

        impl Experiment {
            pub fn sweep(&self) -> &dyn Sweep {
                match self { $(Self::$name(flags) => flags,)* }
            }
        }
    };
}

register! {
    Data(data, data::Data, data::Flags),
    Load(load, load::Load, load::Flags),
    Meta(meta, meta::Meta, meta::Flags),
    Dirops(dirops, dirops::Dirops, dirops::Flags),
    Readdir(readdir, readdir::Readdir, readdir::Readdir),
    Paths(paths, probes::paths::Paths, probes::paths::Paths),
    Lookups(lookups, probes::lookups::Lookups, probes::lookups::Flags),
    SmallFiles(small_files, probes::small_files::SmallFiles, probes::small_files::Flags),
    Writes(writes, probes::writes::Writes, probes::writes::Writes),
    Flushes(flushes, probes::flushes::Flushes, probes::flushes::Flags),
    Xattr(xattr, probes::xattr::Xattr, probes::xattr::Xattr),
    Locks(locks, probes::locks::Locks, probes::locks::Locks),
    Timestamps(timestamps, probes::timestamps::Timestamps, probes::timestamps::Timestamps),
    Shards(shards, probes::shards::Shards, probes::shards::Shards),
    Order(order, probes::order::Order, probes::order::Order),
    LongListing(long_listing, probes::long_listing::LongListing, probes::long_listing::LongListing),
    Idle(idle, probes::idle::Idle, probes::idle::Idle),
}

impl Named for Any {
    fn name(&self) -> &'static str {
        self.inner().name()
    }
}

impl Workload for Any {
    fn params(&self) -> Params {
        self.inner().params()
    }

    fn needs(&self, workers: u32) -> Needs {
        self.inner().needs(workers)
    }

    fn most_written(&self, workers: u32) -> u64 {
        self.inner().most_written(workers)
    }

    fn has_helpers(&self) -> bool {
        self.inner().has_helpers()
    }

    fn evicts_metadata(&self) -> bool {
        self.inner().evicts_metadata()
    }

    fn area(&self) -> Area {
        self.inner().area()
    }

    fn phase_count(&self) -> u32 {
        self.inner().phase_count()
    }

    fn prepare(&mut self, area: &Path, workers: u32) -> Outcome<Vec<Warning>> {
        self.inner_mut().prepare(area, workers)
    }

    fn run(&self, worker: &mut Worker) -> Outcome<()> {
        self.inner().run(worker)
    }
}
