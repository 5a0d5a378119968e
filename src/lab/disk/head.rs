//! The one head of a spinning disk, and the track that it read last.

use std::time::Duration;

/// About that of a 7,200 rpm drive.
const TRACK_BYTES: u64 = 1 << 20;
/// The mean square root of the distance between two random points of a unit interval.
const MEAN_ROOT_OF_DISTANCE: f64 = 8.0 / 15.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

pub struct Head {
    /// Of a request at a random place, on average.
    seek_time: Duration,
    disk_bytes: u64,
    /// Where the last request ended.
    position: u64,
    buffered_track: Option<u64>,
}

impl Head {
    pub fn new(seek_time: Duration, disk_bytes: u64) -> Self {
        Self { seek_time, disk_bytes, position: 0, buffered_track: None }
    }

    /// The time until a request's first byte. Half of an average seek is the wait for the platter
    /// to turn, which even the nearest track costs. The rest grows as the square root of the
    /// distance, as for an arm that speeds up and then slows down.
    pub fn seek(&mut self, direction: Direction, offset: u64, bytes: usize) -> Duration {
        let is_read = direction == Direction::Read;
        let is_buffered = is_read && self.buffered_track == Some(offset / TRACK_BYTES);
        let distance = offset.abs_diff(self.position);
        self.position = offset + bytes as u64;
        self.buffered_track = is_read.then(|| self.position.saturating_sub(1) / TRACK_BYTES);
        if is_buffered || distance == 0 {
            return Duration::ZERO;
        }
        let travel = (distance as f64 / self.disk_bytes as f64).sqrt() / MEAN_ROOT_OF_DISTANCE;
        self.seek_time.mul_f64((1.0 + travel) / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Direction::{Read, Write};
    use super::*;

    const DISK: u64 = 4 << 30;

    fn head() -> Head {
        Head::new(Duration::from_millis(8), DISK)
    }

    #[test]
    fn random_requests_take_the_seek_time_on_average() {
        let (mut head, mut random) = (head(), fastrand::Rng::with_seed(1));
        let total: Duration = (0..10_000).map(|_| head.seek(Read, random.u64(..DISK), 4096)).sum();
        assert!((79.0..81.0).contains(&total.as_secs_f64()), "{total:?}");
    }

    #[test]
    fn the_cost_grows_with_distance() {
        let micros = |offset| head().seek(Read, offset, 4096).as_micros();
        assert_eq!([0, 4 << 20, DISK / 4, DISK].map(micros), [0, 4234, 7750, 11500]);
    }

    #[test]
    fn streams_and_the_buffered_track_need_no_seek() {
        let mut head = head();
        let track = 9 * TRACK_BYTES;
        let requests = [
            (Read, track + 8192, 4096, true),
            (Read, track, 4096, false),
            (Read, track + 4096, 1 << 20, false),
            (Read, track + TRACK_BYTES + 65536, 4096, false),
            (Read, track, 4096, true),
            (Write, track + 8192, 4096, true),
            (Write, track + 12288, 4096, false),
            (Read, track, 4096, true),
        ];
        for (index, (direction, offset, bytes, seeks)) in requests.into_iter().enumerate() {
            assert_eq!(!head.seek(direction, offset, bytes).is_zero(), seeks, "request {index}");
        }
    }
}
