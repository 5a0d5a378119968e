//! A few calls that show how slow a mount is, so that the budget can be shared out. Their times
//! size the experiments and are never reported.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use crate::host::{heartbeat, mounts};
use crate::jobs::session::Place;
use crate::measure::{During, Names, Outcome, Pattern};
use crate::results::Document;
use crate::results::names::data;
use crate::workloads::files;

const SMALL: usize = 4 << 10;
const LARGE: usize = 256 << 10;
pub const WRITTEN_BYTES: u64 = (2 * SMALL + LARGE) as u64;
const TRIES: usize = 3;

/// Rough costs in seconds.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    /// A request that no cache can answer.
    pub trip: f64,
    pub create: f64,
    pub unlink: f64,
    pub flush: f64,
    pub byte: f64,
}

impl Costs {
    /// For a check-up that writes nothing.
    pub fn of_lookups(trip: f64) -> Self {
        Self { trip, ..Self::default() }
    }

    /// One short write overstates the cost of a byte, most of all across a network.
    pub fn learn_from(&mut self, document: &Document) {
        let writes = document.measurements.iter().filter(|it| it.is(data::WRITE));
        let slowest = writes.filter_map(|it| it.bytes_per_second).reduce(f64::min);
        self.byte = slowest.map_or(self.byte, |rate| self.byte.min(1.0 / rate));
    }

    pub fn worse(self, other: Self) -> Self {
        Self {
            trip: self.trip.max(other.trip),
            create: self.create.max(other.create),
            unlink: self.unlink.max(other.unlink),
            flush: self.flush.max(other.flush),
            byte: self.byte.max(other.byte),
        }
    }
}

/// The seconds that it takes to learn that a name is missing. It writes nothing.
pub fn round_trip(place: &Place) -> f64 {
    mounts::open_directory(place.target.path.as_path()).map_or(0.0, |it| quickest_lookup(&it))
}

/// The first may also have to fetch the directory, so there are two. Like the experiments, they
/// start from a descriptor: where names are not cached, each one in a path is a request.
fn quickest_lookup(directory: &OwnedFd) -> f64 {
    let mut names = Names::new(fastrand::u64(..), 0);
    let lookup = |index| timed(|| files::stat_missing(directory, names.get(index)));
    (0..2).map(lookup).fold(f64::MAX, f64::min)
}

/// Takes about `allowance` at most, beyond one call of each kind, and leaves its files in the
/// scratch directory. A call that fails is for the experiments to report.
pub fn measure_costs(place: &Place, allowance: Duration) -> Outcome<Costs> {
    let began = Instant::now();
    let area = mounts::open_directory(&place.scratch()?.make_area().during("mkdir")?)?;
    let trip = quickest_lookup(&area);
    let mut costs = Costs { create: f64::MAX, unlink: f64::MAX, ..Costs::of_lookups(trip) };
    // A new name each time: a cache may know that the last one is missing.
    for name in (0..TRIES).map(|index| index.to_string()) {
        costs.create = costs.create.min(timed(|| files::touch(&area, &name)));
        costs.unlink = costs.unlink.min(timed(|| files::unlink(&area, &name)));
        if began.elapsed() > allowance / 4 {
            break;
        }
    }
    if let Ok(mut file) = files::open(&area, "calibration", files::NEW).map(File::from) {
        costs.flush = durable_write(&mut file, SMALL);
        costs.byte = match began.elapsed() < allowance {
            true => (durable_write(&mut file, LARGE) - costs.flush).max(0.0) / LARGE as f64,
            false => costs.flush / LARGE as f64,
        };
    }
    Ok(costs)
}

/// Freeing stored blocks can cost far more than removing an empty file, as with `discard`.
pub fn unlink_of_a_stored_file(place: &Place) -> Outcome<f64> {
    let area = mounts::open_directory(place.make_area()?.as_path())?;
    let Ok(mut file) = files::open(&area, "stored", files::NEW).map(File::from) else {
        return Ok(0.0);
    };
    durable_write(&mut file, SMALL);
    drop(file);
    Ok(timed(|| files::unlink(&area, "stored")))
}

fn durable_write(file: &mut File, size: usize) -> f64 {
    let mut data = vec![0; size];
    Pattern::new(fastrand::u64(..), 0).fill(&mut data, 0, 0);
    timed(|| file.write_all(&data).and_then(|()| file.sync_all()))
}

fn timed<T>(call: impl FnOnce() -> T) -> f64 {
    heartbeat::beat();
    let began = Instant::now();
    let _ = call();
    began.elapsed().as_secs_f64()
}
