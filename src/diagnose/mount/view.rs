//! One target's measurements, and the ways that rules look them up.

use super::{Figure, ROUND_TRIP_SECONDS};
use crate::results::names::{Param, PhaseName, Word, data, flushes, lookups, meta, paths, writes};
use crate::results::{
    Document, Filesystem, Load, Measurement, Sample, Skipped, Target, grouped, units,
};

/// No rule sees a measurement with fewer operations, over all its repeats.
const FEWEST_OPERATIONS: f64 = 10.0;
/// In a smaller directory the first call's set-up outweighs the rest.
const FEWEST_FOR_A_BASELINE: u64 = 50;
/// No request to a device or a server returns this soon.
const QUICKEST_REQUEST_SECONDS: f64 = 5e-6;
const NO_FLUSH_OPTIONS: [&str; 5] =
    ["nobarrier", "barrier=0", "volatile", "fsync=volatile", "nostrictsync"];

pub struct Mount<'d> {
    pub target: &'d Target,
    measurements: Vec<&'d Measurement>,
    skipped: &'d [Skipped],
}

impl<'d> Mount<'d> {
    /// The targets on which fswhy itself measured. Other tools' results lack the controls.
    pub fn all_in(document: &'d Document) -> impl Iterator<Item = Self> {
        let is_usable = |it: &&Measurement| {
            !document.run.imported && !it.samples.is_empty() && it.ops > 0 && it.seconds > 0.0
        };
        grouped(&document.targets, |it| &it.path).into_iter().filter_map(move |(path, targets)| {
            let there = document.measurements.iter().filter(|it| it.target.path == *path);
            let measurements: Vec<_> = there.filter(is_usable).collect();
            let (target, skipped) = (targets[0], &document.skipped);
            Some(Self { target, measurements, skipped }).filter(|it| {
                it.figures().next().is_some()
                    || it.measurements.iter().any(|it| it.is_of_a_program())
            })
        })
    }

    /// With no measurements, for what its options say.
    pub fn unmeasured(target: &'d Target) -> Self {
        Self { target, measurements: Vec::new(), skipped: &[] }
    }

    /// The way from a rule to a measurement.
    pub fn figures(&self) -> impl Iterator<Item = Figure<'d>> {
        let all = self.measurements.iter().copied().map(Figure);
        all.filter(|it| it.total(|sample| sample.ops as f64) >= FEWEST_OPERATIONS)
    }

    pub fn all(&self, phase: PhaseName) -> impl Iterator<Item = Figure<'d>> {
        self.figures().filter(move |it| it.is(phase))
    }

    /// With one worker, so that no latency includes a wait for another.
    pub fn alone(&self, phase: PhaseName) -> Option<Figure<'d>> {
        self.all(phase).find(|it| it.workers() == 1)
    }

    /// A phase with one worker at each value of `param`, in rising order.
    pub fn sweep(&self, phase: PhaseName, param: Param) -> Vec<Figure<'d>> {
        let mut sweep: Vec<_> =
            (self.all(phase)).filter(|it| it.workers() == 1 && it.count(param).is_some()).collect();
        sweep.sort_by_key(|it| it.count(param));
        sweep
    }

    /// A phase of `meta` by directory size, from the first that is large enough to be a baseline.
    /// Creates and deletes count only for empty files.
    pub fn by_directory_size(&self, phase: PhaseName) -> Vec<Figure<'d>> {
        let mut sizes = self.sweep(phase, Param::FILES);
        let is_stat = matches!(phase, meta::STAT | meta::STAT_MISSING | meta::STAT_COLD);
        sizes.retain(|it| is_stat || it.count(Param::FILE_SIZE) == Some(0));
        let too_small = sizes.iter().filter(|it| it.files() < FEWEST_FOR_A_BASELINE).count();
        sizes.split_off(too_small.min(sizes.len().saturating_sub(1)))
    }

    pub fn in_a_small_directory(&self, phase: PhaseName) -> Option<Figure<'d>> {
        self.by_directory_size(phase).first().copied()
    }

    /// One request that no cache can answer: the lookup of a name never seen before.
    pub fn lookup(&self) -> Option<Figure<'d>> {
        self.in_a_small_directory(meta::STAT_MISSING).or_else(|| self.alone(lookups::STAT_MISSING))
    }

    /// Whether `seconds` is no more than a few of this mount's slow round trips, and so needs no
    /// explanation of its own.
    pub fn round_trips_explain(&self, seconds: f64, trips: f64) -> bool {
        self.lookup().is_some_and(|lookup| {
            lookup.waits_over(ROUND_TRIP_SECONDS) && seconds < trips * lookup.each()
        })
    }

    /// The same work by one worker and by the most that were tried, in `layout` if it has one.
    pub fn alone_and_together(
        &self,
        phase: PhaseName,
        layout: Option<Word>,
    ) -> Option<(Figure<'d>, Figure<'d>)> {
        let together = (self.all(phase))
            .filter(|it| it.workers() > 1 && layout.is_none_or(|layout| it.has(layout)))
            .max_by_key(|it| it.workers())?;
        let apart_from =
            [Param::WORKERS, Param::PROCESSES, Param::LAYOUT, Param::SIZE, Param::FILES];
        let alone =
            (self.all(phase)).find(|it| it.workers() == 1 && it.is_like(&together, &apart_from))?;
        Some((alone, together))
    }

    /// The flush after each append of 4 KiB.
    pub fn flush(&self) -> Option<Figure<'d>> {
        self.sweep(flushes::APPEND, Param::BATCH)
            .into_iter()
            .find(|it| it.count(Param::BATCH) == Some(1))
    }

    /// Unflushed appends by block size.
    pub fn appends(&self) -> Vec<Figure<'d>> {
        self.sweep(writes::APPEND, Param::BLOCK_SIZE)
    }

    /// The two largest of those sizes, which show what larger writes gain.
    pub fn larger_appends(&self) -> Option<(Figure<'d>, Figure<'d>)> {
        self.appends().last_chunk().map(|&[before, after]| (before, after))
    }

    /// The write and the create, each if it waits for storage though no flush was asked for.
    pub fn synchronous_changes(&self) -> [Option<Figure<'d>>; 2] {
        let (option, durable) =
            (self.sync_option(), self.in_a_small_directory(meta::CREATE_DURABLE));
        // With no server to wait for, a call that sleeps every time is waiting for the disk. That
        // also catches `chattr +S` and `+D`, which no mount option shows.
        let is_synchronous = |it: &Figure| match option {
            Some(_) => it.waits(),
            None => {
                self.is_local()
                    && it.waits_over(ROUND_TRIP_SECONDS)
                    && durable.is_some_and(|durable| it.each() >= durable.each() / 5.0)
            }
        };
        let write =
            self.appends().first().copied().filter(|_| matches!(option, None | Some("sync")));
        let create = self.in_a_small_directory(meta::CREATE).filter(|_| !self.kind().is_remote());
        [write, create].map(|it| it.filter(is_synchronous))
    }

    pub fn is_synchronous(&self) -> bool {
        self.synchronous_changes().iter().any(Option::is_some)
    }

    pub fn no_flush_option(&self) -> Option<&'static str> {
        self.option(&NO_FLUSH_OPTIONS)
    }

    /// A flush that cannot have reached storage, and the mount option to blame, if there is one.
    pub fn fake_flush(&self) -> Option<(Figure<'d>, Option<&'static str>)> {
        let flush = self.flush().filter(|_| !self.target.is_in_memory())?;
        let option = self.no_flush_option();
        // A write that is durable by itself leaves nothing to flush.
        let write_seconds = self.appends().first().map_or(flush.seconds_per_op(), |it| it.each());
        let writes_through = self.option(&["sync", "dax", "dax=always"]).is_some()
            || self.is_local() && write_seconds >= ROUND_TRIP_SECONDS;
        let is_too_quick = flush.each() < QUICKEST_REQUEST_SECONDS && !writes_through;
        (option.is_some() || is_too_quick || self.target.is_rclone()).then_some((flush, option))
    }

    /// A phase that came close to a limit of our own cgroup, with its rate and the limit in words.
    pub fn at_cgroup_limit(&self) -> Option<(Figure<'d>, String, String)> {
        self.figures().find_map(|figure| {
            let limits = figure.loads().find_map(|load| load.io_limits)?;
            let (limit, rate, in_words): (_, _, fn(f64) -> String) = if figure.is(data::WRITE) {
                (limits.write_bytes_per_second?, figure.throughput(), units::byte_rate)
            } else if figure.is(data::READ) {
                (limits.read_bytes_per_second?, figure.throughput(), units::byte_rate)
            } else {
                (
                    limits.reads_per_second.filter(|_| figure.is(data::SEEK))?,
                    figure.ops_per_second,
                    units::rate,
                )
            };
            // In a short read, read-ahead spends much of the allowance on blocks that go unused.
            let fetched = figure.storage.filter(|_| figure.is(data::READ));
            let asked = fetched.map_or(rate, |it| rate.max(it.read_bytes as f64 / figure.seconds));
            (asked >= 0.6 * limit as f64 && rate < 2.0 * limit as f64)
                .then(|| (figure, in_words(rate), in_words(limit as f64)))
        })
    }

    /// For counters that are summed over the whole run, to which even the shortest phase adds.
    pub fn samples(&self) -> impl Iterator<Item = &'d Sample> {
        self.measurements.iter().flat_map(|it| &it.samples)
    }

    /// The share of all phases' time that `part` took, and the phase with the most of it.
    pub fn share_of_time(&self, part: fn(&Load) -> Option<f64>) -> Option<(f64, Figure<'d>)> {
        let sums = |figure: &Figure| {
            let known = figure.loads().filter_map(|load| Some((part(load)?, load.seconds)));
            known.fold((0.0, 0.0), |sum, (part, whole)| (sum.0 + part, sum.1 + whole))
        };
        let worst = self.figures().max_by(|a, b| sums(a).0.total_cmp(&sums(b).0))?;
        let whole: f64 = self.figures().map(|it| sums(&it).1).sum();
        let part: f64 = self.figures().map(|it| sums(&it).0).sum();
        (whole >= 0.5).then(|| ((part / whole).min(1.0), worst))
    }

    /// Whether a phase was tried here, and the filesystem lacked its call.
    pub fn lacks(&self, phase: PhaseName) -> bool {
        self.why_lacking(phase).is_some()
    }

    pub fn why_lacking(&self, phase: PhaseName) -> Option<&'d str> {
        let mut here =
            self.skipped.iter().filter(|it| it.target.as_ref() == Some(&self.target.path));
        here.find(|it| it.what == phase.title()).map(|it| it.reason.as_str())
    }

    /// A program's pattern with one worker. On the slowest disks a few calls are all that there is.
    pub fn however_few(&self, phase: PhaseName) -> Option<Figure<'d>> {
        self.measurements.iter().copied().map(Figure).find(|it| it.is(phase) && it.workers() == 1)
    }

    /// Whether what `boost` fetches ahead would still be cached when the command asks for it.
    pub fn can_prefetch(&self) -> bool {
        self.uncached_attributes_option().is_none()
            && self.uncached_names_option().is_none()
            && !self.alone(paths::STAT_AGAIN).is_some_and(Figure::waits)
    }

    pub fn kind(&self) -> Filesystem {
        self.target.filesystem()
    }

    pub fn is_nfs(&self) -> bool {
        self.kind() == Filesystem::Nfs
    }

    pub fn is_nfs_or_smb(&self) -> bool {
        matches!(self.kind(), Filesystem::Nfs | Filesystem::Smb)
    }

    /// A filesystem that has no server, so that only its own disk can make a call wait.
    pub fn is_local(&self) -> bool {
        self.target.filesystem().is_local()
    }
}
