//! One pass over a file's blocks, one at a time or through io_uring.

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use crate::measure::{During, Meter, Outcome, Pattern};
use crate::sys::ring::{AlignedBuffer, Ring, Transfer};
use crate::workloads::files;

const FIRST_WINDOW_BYTES: u64 = 256 << 10;

/// What happens to one block: a read, a write, or one and then the other.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    pub offset: u64,
    pub read: bool,
    /// The generation of the pattern to write.
    pub write: Option<u8>,
}

pub struct Pass {
    pub pattern: Pattern,
    /// The file's leading bytes that hold generation 1.
    pub rewritten: u64,
    pub block: u64,
    pub verify: bool,
    pub queue_depth: Option<u32>,
    pub limit: Option<Duration>,
}

enum Engine<'f> {
    Plain(AlignedBuffer),
    Queued(Box<Queue<'f>>),
}

struct Queue<'f> {
    ring: Ring<'f>,
    /// For each slot, what is left to do and when it began.
    jobs: Vec<(Visit, u64)>,
}

impl Engine<'_> {
    fn into_buffers(self) -> Vec<AlignedBuffer> {
        match self {
            Self::Plain(buffer) => vec![buffer],
            Self::Queued(queue) => queue.ring.into_buffers(),
        }
    }
}

/// Ends the timed work, so that freeing the buffers counts in neither the time nor the CPU.
fn close_last(meter: &mut Meter, file: OwnedFd) -> Outcome<()> {
    meter.step(|| files::close(file))?;
    meter.stop();
    Ok(())
}

impl Pass {
    pub fn read(
        &self,
        meter: &mut Meter,
        file: &OwnedFd,
        count: u64,
        visit: impl Fn(u64) -> Visit,
    ) -> Outcome<()> {
        let mut engine = self.engine(file, count)?;
        self.run(&mut engine, meter, file, 0..count, &visit)?;
        meter.stop();
        Ok(())
    }

    /// Like [`update`](Self::update), for the pass that a stonewall applies to.
    pub fn create(
        &self,
        meter: &mut Meter,
        file: OwnedFd,
        count: u64,
        visit: impl Fn(u64) -> Visit,
    ) -> Outcome<()> {
        if !meter.has_stonewall() {
            return self.update(meter, file, count, visit);
        }
        let mut buffer = AlignedBuffer::new(self.block as usize);
        meter.make(count, |index| self.visit(&file, &mut buffer, visit(index)))?;
        meter.flush(|| files::fsync(&file))?;
        close_last(meter, file)
    }

    /// A pass that writes. Its time includes the flush and the close.
    pub fn update(
        &self,
        meter: &mut Meter,
        file: OwnedFd,
        count: u64,
        visit: impl Fn(u64) -> Visit,
    ) -> Outcome<()> {
        let mut engine = self.engine(&file, count)?;
        let window =
            |meter: &mut Meter, indexes| self.run(&mut engine, meter, &file, indexes, &visit);
        in_flushed_windows(meter, &file, count, self.block, self.limit, window)?;
        let _freed_off_the_clock = engine.into_buffers();
        close_last(meter, file)
    }

    /// Checks `data`, read at `offset`, if that was asked for.
    #[inline]
    pub fn check(&self, data: &[u8], offset: u64) -> Outcome<()> {
        if !self.verify {
            return Ok(());
        }
        let changed = self.rewritten.saturating_sub(offset).min(data.len() as u64);
        let (new, old) = data.split_at(changed as usize);
        self.pattern.verify(new, offset, 1)?;
        self.pattern.verify(old, offset + changed, 0)
    }

    /// A queue gets no more slots than the `count` blocks can fill.
    fn engine<'f>(&self, file: &'f OwnedFd, count: u64) -> Outcome<Engine<'f>> {
        let Some(depth) = self.queue_depth.map(|depth| count.clamp(1, depth.into()) as usize)
        else {
            return Ok(Engine::Plain(AlignedBuffer::new(self.block as usize)));
        };
        let ring = Ring::new(file.as_fd(), depth, self.block as usize).during("io_uring_setup")?;
        Ok(Engine::Queued(Box::new(Queue { ring, jobs: vec![Default::default(); depth] })))
    }

    fn run(
        &self,
        engine: &mut Engine,
        meter: &mut Meter,
        file: &OwnedFd,
        indexes: Range<u64>,
        visit: &impl Fn(u64) -> Visit,
    ) -> Outcome<()> {
        match engine {
            Engine::Plain(buffer) => {
                meter.repeat(indexes, |index| self.visit(file, buffer, visit(index)))
            }
            Engine::Queued(queue) => self.run_queued(queue, meter, file, indexes.map(visit)),
        }
    }

    #[inline]
    fn visit(&self, file: &OwnedFd, buffer: &mut [u8], visit: Visit) -> Outcome<u64> {
        if visit.read {
            files::read_exactly(file, buffer, visit.offset)?;
            self.check(buffer, visit.offset)?;
        }
        if let Some(generation) = visit.write {
            self.pattern.fill(buffer, visit.offset, generation);
            files::write_all(file, buffer, visit.offset)?;
        }
        Ok(self.block)
    }

    /// Every request that was started completes, so the finished blocks leave no gaps.
    fn run_queued(
        &self,
        queue: &mut Queue,
        meter: &mut Meter,
        file: &OwnedFd,
        mut visits: impl Iterator<Item = Visit>,
    ) -> Outcome<()> {
        meter.start()?;
        let mut refill = |queue: &mut Queue, meter: &mut Meter, slot: usize| {
            let Some(visit) = visits.next().filter(|_| meter.may_go_on()) else { return Ok(()) };
            queue.jobs[slot] = (visit, meter.mark());
            self.submit(queue, slot)
        };
        (0..queue.jobs.len()).try_for_each(|slot| refill(queue, meter, slot))?;
        while let Some((slot, moved)) = queue.ring.finish().during("io_uring_enter")? {
            let ((visit, began), buffer) = (queue.jobs[slot], queue.ring.buffer(slot));
            let moved = moved.during(if visit.read { "read" } else { "write" })?;
            // The rest of a short transfer is done in place, which also brings out its cause.
            if visit.read {
                files::read_exactly(file, &mut buffer[moved..], visit.offset + moved as u64)?;
                self.check(buffer, visit.offset)?;
            } else {
                files::write_all(file, &buffer[moved..], visit.offset + moved as u64)?;
            }
            if visit.read && visit.write.is_some() {
                queue.jobs[slot].0.read = false;
                self.submit(queue, slot)?;
            } else {
                meter.finished(began, 1, self.block);
                refill(queue, meter, slot)?;
            }
        }
        Ok(())
    }

    fn submit(&self, queue: &mut Queue, slot: usize) -> Outcome<()> {
        let (visit, _) = queue.jobs[slot];
        let transfer = match visit.write.filter(|_| !visit.read) {
            Some(generation) => {
                self.pattern.fill(queue.ring.buffer(slot), visit.offset, generation);
                Transfer::Write
            }
            None => Transfer::Read,
        };
        queue.ring.start(slot, transfer, visit.offset).during("io_uring_enter")
    }
}

/// Runs `work` over `0..count` and flushes. Under a time limit it flushes on the way too: memory
/// takes writes far faster than storage, and one flush at the end could outlast any limit.
pub fn in_flushed_windows(
    meter: &mut Meter,
    file: &OwnedFd,
    count: u64,
    unit_bytes: u64,
    limit: Option<Duration>,
    mut work: impl FnMut(&mut Meter, Range<u64>) -> Outcome<()>,
) -> Outcome<()> {
    let mut window = limit.map_or(count, |_| (FIRST_WINDOW_BYTES / unit_bytes).max(1));
    let mut next = 0;
    loop {
        let (began, end) = (meter.elapsed(), count.min(next + window));
        work(meter, next..end)?;
        meter.flush(|| files::fsync(file))?;
        meter.detail("flushes", 1.0);
        next = end;
        if next == count || !meter.may_go_on() {
            return Ok(());
        }
        // Aim at half the limit. Never shrink: the cost may be that of the flush itself.
        let growth = (limit.unwrap_or_default() / 2).div_duration_f64(meter.elapsed() - began);
        window = ((window as f64 * growth.clamp(1.0, 4.0)) as u64).max(meter.ops_owed());
    }
}
