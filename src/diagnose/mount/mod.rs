//! Rules that judge measurements of a mount.
//!
//! A rule sees one [`Mount`] and gives a [`Verdict`], or none where its figures are missing or in
//! doubt. It may also ask for an [`Experiment`]: a control, or a remedy to prove.

mod advice;
mod figure;
mod options;
mod plateaus;
mod programs;
mod requests;
mod unstalled;
mod verdict;
mod view;

mod burst_credits;
mod busy_machine;
mod cache_cliff;
mod cached_result;
mod coarse_timestamps;
mod cpu_quota;
mod dir_contention;
mod dirty_throttling;
mod fake_flush;
mod fitness;
mod fixed_write_cost;
mod fragmented_space;
mod large_dir_cost;
mod memory_pressure;
mod names_only_listing;
mod nearly_full;
mod no_attribute_cache;
mod no_data_cache;
mod path_walk;
mod retransmissions;
mod scattered_inodes;
mod seek_thrash;
mod serial_lookups;
mod server_flushes;
mod slow_close;
mod slow_cold_listing;
mod slow_flush;
mod slow_locks;
mod slow_metadata;
mod slow_open;
mod small_transfers;
mod sync_mount;
#[cfg(test)]
mod tests;
mod throttled_device;
mod unfit;

use super::{Rule, rule};
use crate::results::{ByteString, Cleared, Document, Finding, Target};
use figure::Figure;
pub use unstalled::unstalled;
use verdict::{Draft, Verdict};
use view::Mount;

/// A call that waits this long has left the machine, or the kernel at least. Cached calls take a
/// few microseconds, a FUSE server that answers from memory some tens.
const ROUND_TRIP_SECONDS: f64 = 150e-6;

/// What a rule would have the check-up run next. `ValueEnum` lists them all for the check-up.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Experiment {
    LookupsInOneDirectory,
    LookupsAcrossDirectories,
    BatchedFlushes,
    MoreFlushes,
    Sharding,
    ParallelStreams,
    ParallelSaves,
    AttributeLookup,
    LongListing,
}

pub struct Cause {
    pub rule: Rule,
    judge: fn(&Mount) -> Option<Verdict>,
    wants: &'static [fn(&Mount) -> Option<Experiment>],
}

/// The id, which also names the page, the module, and `wants` if the module asks for experiments.
macro_rules! cause {
    ($id:literal, $module:ident $(, $wants:ident)?) => {
        Cause {
            rule: rule!($id, |document| findings(document, $id, $module::judge)),
            judge: $module::judge,
            wants: &[$($module::$wants)?],
        }
    };
}

/// A cause comes before the symptoms that it would explain, and a busy machine, which could
/// explain anything, comes last.
pub const CAUSES: &[Cause] = &[
    cause!("unfit", unfit),
    cause!("fitness", fitness),
    cause!("retransmissions", retransmissions),
    cause!("no-attribute-cache", no_attribute_cache),
    cause!("sync-mount", sync_mount),
    cause!("no-data-cache", no_data_cache),
    cause!("path-walk", path_walk),
    cause!("small-transfers", small_transfers),
    cause!("server-flushes", server_flushes),
    cause!("serial-lookups", serial_lookups, wants),
    cause!("slow-open", slow_open),
    cause!("slow-close", slow_close, wants),
    cause!("slow-metadata", slow_metadata, wants),
    cause!("names-only-listing", names_only_listing, wants),
    cause!("slow-locks", slow_locks),
    cause!("burst-credits", burst_credits),
    cause!("seek-thrash", seek_thrash),
    cause!("throttled-device", throttled_device, wants),
    cause!("fixed-write-cost", fixed_write_cost, wants),
    cause!("slow-flush", slow_flush, wants),
    cause!("cache-cliff", cache_cliff),
    cause!("large-dir-cost", large_dir_cost, wants),
    cause!("dir-contention", dir_contention),
    cause!("scattered-inodes", scattered_inodes),
    cause!("slow-cold-listing", slow_cold_listing),
    cause!("fake-flush", fake_flush),
    cause!("nearly-full", nearly_full),
    cause!("fragmented-space", fragmented_space),
    cause!("cached-result", cached_result),
    cause!("dirty-throttling", dirty_throttling),
    cause!("cpu-quota", cpu_quota),
    cause!("coarse-timestamps", coarse_timestamps),
    cause!("memory-pressure", memory_pressure),
    cause!("busy-machine", busy_machine),
];

fn findings(document: &Document, id: &str, judge: fn(&Mount) -> Option<Verdict>) -> Vec<Finding> {
    let finding = |mount: &Mount| match judge(mount)? {
        Verdict::Found(found) => {
            Some(Finding { id: id.into(), target: Some(mount.target.path.clone()), ..*found })
        }
        Verdict::Normal(_) => None,
    };
    let fitted = |mount: Mount| Some(advice::fitted(&mount, finding(&mount)?));
    Mount::all_in(document).filter_map(fitted).collect()
}

/// What was tested and is normal, on each target.
pub fn cleared<'d>(seen_by: impl Fn(&Rule) -> &'d Document) -> Vec<Cleared> {
    let of_cause = |cause: &'static Cause| {
        Mount::all_in(seen_by(&cause.rule)).filter_map(|mount| {
            let Verdict::Normal(what) = (cause.judge)(&mount)? else { return None };
            // Beside a program's figures, a control that is normal would read as their verdict.
            let is_a_control = cause.rule.id != "unfit" && programs::is_asked_about(&mount);
            (!is_a_control)
                .then(|| Cleared { what: what.into(), target: Some(mount.target.path.clone()) })
        })
    };
    CAUSES.iter().flat_map(of_cause).collect()
}

/// Whether the figures of `path` are enough for the rules to answer about a program.
pub fn has_run_a_program(document: &Document, path: &ByteString) -> bool {
    Mount::all_in(document).any(|it| it.target.path == *path && programs::is_asked_about(&it))
}

/// The experiments that the figures so far call for, whether or not they have been run.
pub fn wanted(document: &Document) -> Vec<Experiment> {
    let of_mount = |mount: Mount| -> Vec<_> {
        CAUSES.iter().flat_map(|cause| cause.wants).filter_map(|wants| wants(&mount)).collect()
    };
    Mount::all_in(&unstalled(document)).flat_map(of_mount).collect()
}

/// What the rule `id` advises on an NFS mount, for findings drawn from other evidence.
pub fn nfs_fix(id: &str, target: &Target) -> String {
    let mount = Mount::unmeasured(target);
    let fix = match id {
        "retransmissions" => retransmissions::fix(&mount).into(),
        "no-attribute-cache" => {
            no_attribute_cache::fix(&mount, mount.uncached_attributes_option().as_deref())
        }
        "sync-mount" => sync_mount::fix(mount.option(&["noac", "sync"])),
        "path-walk" => path_walk::fix(&mount),
        "small-transfers" => small_transfers::fix(&mount),
        "server-flushes" => server_flushes::FIX.into(),
        "slow-metadata" => slow_metadata::overlap(&mount).into(),
        _ => String::new(),
    };
    advice::fitted(&mount, Finding { id: id.into(), fix, ..Finding::default() }).fix
}

/// The options that keep an NFS or SMB client from caching attributes.
pub fn uncached_attributes_option(target: &Target) -> Option<String> {
    Mount::unmeasured(target).uncached_attributes_option()
}
