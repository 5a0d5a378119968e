//! What a check-up runs, the most telling first. The planned sizes are the same on every mount,
//! so that results compare; time and room only cut them short.

use std::time::Duration;

use super::calibration::{self, Costs};
use super::leftovers;
use super::programs::Program;
use super::schedule::Plan;
use super::step::{Calls, Step, TEN};
use crate::diagnose::mount::Experiment;
use crate::host::machine;
use crate::measure::Workload;
use crate::results::names::{PhaseName, data, dirops, meta, small_files};
use crate::results::{Limits, units};
use crate::workloads::data::{Data, DataPhase};
use crate::workloads::dirops::{Dirops, Layout};
use crate::workloads::meta::Meta;
use crate::workloads::probes::flushes::Flushes;
use crate::workloads::probes::idle::Idle;
use crate::workloads::probes::locks::Locks;
use crate::workloads::probes::long_listing::LongListing;
use crate::workloads::probes::lookups::{self, Lookups};
use crate::workloads::probes::paths::Paths;
use crate::workloads::probes::shards::Shards;
use crate::workloads::probes::small_files::SmallFiles;
use crate::workloads::probes::timestamps::Timestamps;
use crate::workloads::probes::writes::Writes;
use crate::workloads::probes::xattr::Xattr;
use crate::workloads::readdir::Readdir;

const DATA_BYTES: u64 = 64 << 20;
const LARGE_DIRECTORY: u64 = 20_000;
/// Where a create is this quick, most phases of a large directory end well before their limit.
const LOCAL_CREATE_SECONDS: f64 = 100e-6;
const REMOTE_CREATE_SECONDS: f64 = 1e-3;
const LOOKUPS_AT_ONCE: u32 = 16;
const SAVES_AT_ONCE: u32 = 4;
/// Ten, rounded up to the same number for each of those workers.
const SAVED_FILES: u64 = 12;

/// What the steps are fitted to.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub costs: Costs,
    /// The bytes that may be used, where the filesystem states a limit.
    pub room: Option<u64>,
    pub budget: Duration,
    /// Whether the kernel could let changes in one directory overlap.
    pub offers_pdirops: bool,
}

pub fn plan(conditions: Conditions, program: Option<Program>) -> Plan {
    if let Some(program) = program {
        return Plan { costs: conditions.costs, steps: program.steps(), experiments: Vec::new() };
    }
    let each = |&wanted| steps_of(wanted, conditions).into_iter().map(move |step| (wanted, step));
    let experiments = <Experiment as clap::ValueEnum>::value_variants().iter().flat_map(each);
    Plan { costs: conditions.costs, steps: steps(conditions), experiments: experiments.collect() }
}

/// Names that were never made, one at a time and many at once, in the user's directory.
pub fn lookups_in_place() -> Vec<Step> {
    lookups_in_one_directory().into_iter().map(Step::in_place).collect()
}

fn steps(conditions: Conditions) -> Vec<Step> {
    let cpus = machine::cpus().clamp(2, 8) as u32;
    // Workers that wait need no processor each, and two cannot show what pdirops would gain.
    let waits = conditions.costs.create >= REMOTE_CREATE_SECONDS;
    let workers = if conditions.offers_pdirops && waits { 8 } else { cpus };
    let writes = Writes { block_size: vec![512, 4 << 10, 64 << 10], writes: 64 };
    let if_local = if conditions.costs.create < LOCAL_CREATE_SECONDS { 0.025 } else { 0.0 };
    let listings = Readdir { files: 1000, file_size: 8192, buffer: 4096 };
    vec![
        Step::new(Idle { naps: 15 }, 0.5).in_place().incidental().phase_floor(0.025),
        directory_of(200, 2.0).creates(TEN).trips(TEN),
        Step::new(Paths { depth: vec![8], calls: 300 }, 0.75)
            .depth(8)
            .creates(9.0)
            .trips(2.0 * TEN),
        Step::new(Flushes { writes: 300, batch: 1 }, 0.75)
            .creates(1.0)
            .flushes(TEN)
            .phase_floor(0.015),
        Step::new(writes, 0.75).creates(3.0).flushes(1.0).bytes(TEN * f64::from(68 << 10)),
        Step::new(Timestamps { calls: 10 }, 0.25).creates(1.0).trips(TEN),
        Step::new(Locks { calls: 50 }, 0.25).creates(1.0).trips(2.0 * TEN),
        streaming(conditions),
        saves(4 << 10, &[small_files::CLOSE], 0.25),
        saves(1 << 20, &[small_files::SAVE, small_files::CLOSE], 0.75),
        contention(Layout::Shared, 1, 0.5),
        contention(Layout::Shared, workers, 0.5),
        contention(Layout::Private, workers, 0.5),
        // These two say nothing about fewer files than they are charged for.
        (directory_of(LARGE_DIRECTORY, 5.0).called("large directories").optional())
            .creates(200.0)
            .trips(200.0)
            .phase_floor(if_local),
        Step::new(listings, 3.0).optional().creates(200.0).flushes(15.0),
        contention(Layout::Private, 1, 0.5).optional(),
        contention(Layout::Sharded, workers, 0.75).optional().creates(f64::from(8 * cpus)),
    ]
}

/// What a rule may ask for.
fn steps_of(experiment: Experiment, conditions: Conditions) -> Vec<Step> {
    match experiment {
        Experiment::LookupsInOneDirectory => lookups_in_one_directory(),
        Experiment::LookupsAcrossDirectories => {
            let step = lookups(lookups::Layout::Private, LOOKUPS_AT_ONCE);
            vec![step.called("lookups across directories").creates(LOOKUPS_AT_ONCE.into())]
        }
        Experiment::BatchedFlushes => {
            let step = Step::new(Flushes { writes: 256, batch: 32 }, 0.75);
            vec![step.called("batched flushes").creates(1.0).flushes(2.0).trips(32.0)]
        }
        Experiment::MoreFlushes => {
            let step = Step::new(Flushes { writes: 400, batch: 1 }, 1.5);
            vec![step.called("the slowest flushes").creates(1.0).flushes(TEN)]
        }
        Experiment::Sharding => {
            vec![Step::new(Shards { files: LARGE_DIRECTORY, shards: 32 }, 3.0).creates(100.0)]
        }
        Experiment::ParallelStreams => {
            let one = data(conditions);
            let size = (one.size / 2).max(12 * one.block_size);
            let bytes = 24.0 * one.block_size as f64;
            let streams = Data { size, phases: vec![DataPhase::Write, DataPhase::Read], ..one };
            let step = Step::new(streams, 2.5).called("parallel streams").workers(4);
            vec![step.creates(4.0).flushes(4.0).bytes(bytes)]
        }
        Experiment::ParallelSaves => {
            let step = saves(1 << 20, &[small_files::SAVE], 0.75);
            vec![step.called("parallel saves").workers(SAVES_AT_ONCE)]
        }
        Experiment::AttributeLookup => {
            vec![Step::new(Xattr { calls: 100, missing_only: true }, 0.25).creates(1.0).trips(TEN)]
        }
        Experiment::LongListing => vec![
            Step::new(LongListing { files: 12 }, 1.0).at_least(12).creates(13.0).trips(3.0 * 12.0),
        ],
    }
}

fn directory_of(files: u64, share: f64) -> Step {
    let more = Calls { creates: 2.0 * TEN, flushes: 2.0 * TEN, ..Calls::default() };
    Step::new(Meta { files, file_size: 0, cold: false }, share)
        .optional_phases(&[meta::RECREATE, meta::CREATE_DURABLE], more)
}

fn lookups_in_one_directory() -> Vec<Step> {
    let at_once = lookups(lookups::Layout::Shared, LOOKUPS_AT_ONCE).called("parallel lookups");
    // These are cheap requests, and it takes hundreds to show that a few packets are lost.
    vec![lookups(lookups::Layout::Shared, 1), at_once.phase_floor(0.04)]
}

/// Where lookups queue, each worker still makes one.
fn lookups(layout: lookups::Layout, workers: u32) -> Step {
    let step = Step::new(Lookups { calls: 200, files: 0, layout }, 0.5);
    step.workers(workers).trips(TEN.max(workers.into()))
}

fn contention(layout: Layout, workers: u32, share: f64) -> Step {
    let (title, phases): (_, &[_]) = match layout {
        Layout::Shared => ("one directory", &[dirops::RENAME]),
        Layout::Private => ("a directory each", &[dirops::RENAME]),
        Layout::Sharded => ("a sharded directory", &[dirops::RENAME, dirops::RENAME_CROSS_SHARD]),
    };
    let shards = 8 * machine::cpus().clamp(2, 8) as u32;
    let renames = Calls { creates: TEN, trips: 3.0 * TEN, ..Calls::default() };
    Step::new(Dirops { iterations: 3000, layout, shards }, share)
        .called(match workers {
            1 if layout == Layout::Private => "one worker in a subdirectory".into(),
            1 => "one worker in one directory".into(),
            _ => format!("{workers} workers in {title}"),
        })
        .workers(workers)
        .creates(TEN)
        .trips(TEN)
        .optional_phases(phases, renames)
}

/// `phases` are those of `save` and `close` that are to run. Each makes files of its own.
fn saves(file_size: u64, phases: &[PhaseName], share: f64) -> Step {
    let workload = SmallFiles { files: SAVED_FILES, file_size, replace: false };
    let files = TEN * phases.len() as f64;
    let mut step = Step::new(workload, share)
        .called(format!("saving files of {}", units::bytes(file_size as f64)))
        .creates(files)
        .trips(files)
        .bytes(files * file_size as f64);
    let unwanted =
        [small_files::SAVE, small_files::CLOSE].into_iter().filter(|it| !phases.contains(it));
    step.trial.left_out.extend(unwanted.map(|it| it.name.into()));
    step
}

fn streaming(conditions: Conditions) -> Step {
    let workload = data(conditions);
    let each_phase = TEN * workload.block_size as f64;
    let more = Calls { creates: 1.0, flushes: 6.0, trips: TEN, bytes: 2.0 * each_phase };
    Step::new(workload, 5.0)
        .creates(1.0)
        .flushes(6.0)
        .trips(2.0 * TEN)
        .bytes(2.0 * each_phase)
        .optional_phases(&[data::PUTC, data::REWRITE, data::GETC], more)
}

fn data(Conditions { costs, room, budget, .. }: Conditions) -> Data {
    let fitting = room.map_or(DATA_BYTES, |bytes| 1 << (bytes / 2).max(64 << 10).ilog2());
    let usual = Data::of_size(DATA_BYTES.min(fitting));
    // Every phase moves ten blocks, so on a trickle the block must be small.
    let trickles = costs.byte * usual.block_size as f64 > (budget.as_secs_f64() / 200.0).max(0.1);
    let block_size = if trickles { 64 << 10 } else { usual.block_size }.min(usual.size / 16);
    Data { block_size, character_size: usual.size / 8, seeks: 2000, ..usual }
}

/// The most that a check-up uses on each directory.
pub fn limits(budget: Duration, repeat: u64, program: Option<Program>) -> Limits {
    let mut limits = Limits {
        seconds: budget.as_secs_f64(),
        written_bytes: calibration::WRITTEN_BYTES,
        ..Limits::default()
    };
    let Plan { steps, experiments, .. } = plan(
        Conditions { costs: Costs::default(), room: None, budget, offers_pdirops: false },
        program,
    );
    for Step { trial, .. } in steps.into_iter().chain(experiments.into_iter().map(|(_, it)| it)) {
        let needs = trial.workload.needs(trial.workers);
        limits.written_bytes += repeat * trial.workload.most_written(trial.workers);
        limits.held_bytes = limits.held_bytes.max(needs.bytes + leftovers::MOST.bytes);
        limits.held_files = limits.held_files.max(needs.files + leftovers::MOST.files);
    }
    limits
}
