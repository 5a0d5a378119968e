//! Two ways to have requests done: by plain calls, and through io_uring.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use super::requests::{Kind, Request, Requests};
use crate::measure::{During, Outcome};
use crate::sys::ring::{AlignedBuffer, Ring, Transfer};
use crate::workloads::files;

/// A queue of slots, each with at most one request.
pub trait Engine {
    fn start(&mut self, slot: usize, request: Request, data: &mut Requests) -> Outcome<()>;

    /// The slot of a request that is done, or `None` once `patience` has run out.
    fn finish(&mut self, patience: Option<Duration>, data: &mut Requests)
    -> Outcome<Option<usize>>;
}

#[derive(Clone, Copy)]
pub struct File<'f> {
    plain: BorrowedFd<'f>,
    /// Opened with `O_DSYNC`, if the load needs that.
    durable: BorrowedFd<'f>,
}

impl<'f> File<'f> {
    pub fn new(plain: &'f OwnedFd, durable: Option<&'f OwnedFd>) -> Self {
        Self { plain: plain.as_fd(), durable: durable.unwrap_or(plain).as_fd() }
    }

    #[inline]
    fn for_kind(self, kind: Kind) -> BorrowedFd<'f> {
        if kind == Kind::DurableWrite { self.durable } else { self.plain }
    }

    #[inline]
    fn call(self, Request { kind, offset }: Request, buffer: &mut [u8]) -> Outcome<()> {
        let file = self.for_kind(kind);
        match kind {
            Kind::Read => files::read_exactly(file, buffer, offset),
            Kind::Write | Kind::DurableWrite => files::write_all(file, buffer, offset),
            Kind::Fsync => files::fsync(file),
            Kind::Fdatasync => files::fdatasync(file),
        }
    }
}

/// One call at a time, the oldest request first.
pub struct InTurn<'f> {
    file: File<'f>,
    waiting: VecDeque<(usize, Request)>,
    buffer: AlignedBuffer,
}

impl<'f> InTurn<'f> {
    pub fn new(file: File<'f>, depth: usize, block: usize) -> Self {
        Self { file, waiting: VecDeque::with_capacity(depth), buffer: AlignedBuffer::new(block) }
    }
}

impl Engine for InTurn<'_> {
    #[inline]
    fn start(&mut self, slot: usize, request: Request, _: &mut Requests) -> Outcome<()> {
        self.waiting.push_back((slot, request));
        Ok(())
    }

    #[inline]
    fn finish(
        &mut self,
        patience: Option<Duration>,
        data: &mut Requests,
    ) -> Outcome<Option<usize>> {
        let Some((slot, request)) = self.waiting.pop_front() else {
            std::thread::sleep(patience.unwrap_or_default());
            return Ok(None);
        };
        if matches!(request.kind, Kind::Write | Kind::DurableWrite) {
            data.fill(&mut self.buffer);
        }
        self.file.call(request, &mut self.buffer).map(|()| Some(slot))
    }
}

/// All the requests at once.
pub struct Overlapped<'f> {
    file: File<'f>,
    ring: Ring<'f>,
    in_flight: Vec<Request>,
}

impl<'f> Overlapped<'f> {
    /// One that `is_paced` must see completions while it waits for the next request to fall due.
    pub fn new(file: File<'f>, depth: usize, block: usize, is_paced: bool) -> Outcome<Self> {
        let new = if is_paced { Ring::new } else { Ring::uninterrupted };
        let ring = new(file.plain, depth, block).during("io_uring_setup")?;
        Ok(Self { file, ring, in_flight: vec![Request::default(); depth] })
    }
}

impl Engine for Overlapped<'_> {
    fn start(&mut self, slot: usize, request: Request, data: &mut Requests) -> Outcome<()> {
        self.in_flight[slot] = request;
        let (transfer, _) = transfer_of(request.kind);
        if transfer == Transfer::Write {
            data.fill(self.ring.buffer(slot));
        }
        let file = self.file.for_kind(request.kind);
        self.ring.start_on(file, slot, transfer, request.offset).during("io_uring_enter")
    }

    fn finish(&mut self, patience: Option<Duration>, _: &mut Requests) -> Outcome<Option<usize>> {
        if let Some(limit) = patience
            && !self.ring.is_ready_within(limit).during("poll")?
        {
            return Ok(None);
        }
        let Some((slot, moved)) = self.ring.finish().during("io_uring_enter")? else {
            return Ok(None);
        };
        let Request { kind, offset } = self.in_flight[slot];
        let (transfer, call) = transfer_of(kind);
        let moved = moved.during(call)?;
        // The rest of a short transfer is done in place, which also brings out its cause.
        if matches!(transfer, Transfer::Read | Transfer::Write) {
            let rest = Request { kind, offset: offset + moved as u64 };
            self.file.call(rest, &mut self.ring.buffer(slot)[moved..])?;
        }
        Ok(Some(slot))
    }
}

/// With the name of the call that it stands for.
fn transfer_of(kind: Kind) -> (Transfer, &'static str) {
    match kind {
        Kind::Read => (Transfer::Read, "read"),
        Kind::Write | Kind::DurableWrite => (Transfer::Write, "write"),
        Kind::Fsync => (Transfer::Fsync, "fsync"),
        Kind::Fdatasync => (Transfer::Fdatasync, "fdatasync"),
    }
}
