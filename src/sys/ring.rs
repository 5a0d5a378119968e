//! Block reads and writes through io_uring, in buffers that the ring owns.

use std::io;
use std::ops::{Deref, DerefMut};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use io_uring::{IoUring, opcode, types};
use rustix::event::{PollFd, PollFlags, Timespec};

/// A buffer aligned for direct I/O, with every page already touched.
pub struct AlignedBuffer {
    bytes: Vec<u8>,
    start: usize,
    length: usize,
}

impl AlignedBuffer {
    pub fn new(length: usize) -> Self {
        let alignment = rustix::param::page_size();
        let bytes = vec![1; length + alignment];
        Self { start: bytes.as_ptr().align_offset(alignment), bytes, length }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..][..self.length]
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.length]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Read,
    Write,
    Fsync,
    Fdatasync,
}

/// A queue on one file. Each slot has a buffer, and at most one request in flight.
pub struct Ring<'file> {
    ring: IoUring,
    file: BorrowedFd<'file>,
    buffers: Vec<AlignedBuffer>,
    lent_to_kernel: Vec<bool>,
    in_flight: usize,
}

impl<'file> Ring<'file> {
    pub fn new(file: BorrowedFd<'file>, slots: usize, block_bytes: usize) -> io::Result<Self> {
        Ok(Self::around(IoUring::new(slots as u32)?, file, slots, block_bytes))
    }

    /// For one thread that waits only in [`finish`](Self::finish). From Linux 6.1, completions are
    /// then left until it does, and do not interrupt it while it submits.
    pub fn uninterrupted(
        file: BorrowedFd<'file>,
        slots: usize,
        block_bytes: usize,
    ) -> io::Result<Self> {
        let deferring =
            IoUring::builder().setup_single_issuer().setup_defer_taskrun().build(slots as u32);
        let ring = deferring.or_else(|_| IoUring::new(slots as u32))?;
        Ok(Self::around(ring, file, slots, block_bytes))
    }

    fn around(ring: IoUring, file: BorrowedFd<'file>, slots: usize, block_bytes: usize) -> Self {
        // Requests that would block go to kernel threads, of which there are otherwise only four for
        // each processor. Before Linux 5.15 that cannot be changed.
        let _ = ring.submitter().register_iowq_max_workers(&mut [slots as u32, 0]);
        Self {
            ring,
            file,
            buffers: (0..slots).map(|_| AlignedBuffer::new(block_bytes)).collect(),
            lent_to_kernel: vec![false; slots],
            in_flight: 0,
        }
    }

    pub fn buffer(&mut self, slot: usize) -> &mut [u8] {
        assert!(!self.lent_to_kernel[slot], "the slot has a request in flight");
        &mut self.buffers[slot]
    }

    /// Starts moving the slot's whole buffer. Submitted at once, so that its latency is its own.
    pub fn start(&mut self, slot: usize, transfer: Transfer, offset: u64) -> io::Result<()> {
        self.start_on(self.file, slot, transfer, offset)
    }

    /// The same through another descriptor.
    #[allow(unsafe_code)]
    pub fn start_on(
        &mut self,
        file: BorrowedFd<'file>,
        slot: usize,
        transfer: Transfer,
        offset: u64,
    ) -> io::Result<()> {
        let file = types::Fd(file.as_raw_fd());
        let buffer = self.buffer(slot);
        let (address, length) = (buffer.as_mut_ptr(), buffer.len() as u32);
        let request = match transfer {
            Transfer::Read => opcode::Read::new(file, address, length).offset(offset).build(),
            Transfer::Write => opcode::Write::new(file, address, length).offset(offset).build(),
            Transfer::Fsync => opcode::Fsync::new(file).build(),
            Transfer::Fdatasync => {
                opcode::Fsync::new(file).flags(types::FsyncFlags::DATASYNC).build()
            }
        };
        // SAFETY: the buffer is not lent out again or freed until `finish` has seen the
        // completion, and the file outlives the ring.
        unsafe { self.ring.submission().push(&request.user_data(slot as u64)) }
            .map_err(io::Error::other)?;
        self.lent_to_kernel[slot] = true;
        self.in_flight += 1;
        self.ring.submit().map(drop)
    }

    /// Waits for a request: its slot and the bytes it moved. `None` if none is in flight.
    pub fn finish(&mut self) -> io::Result<Option<(usize, io::Result<usize>)>> {
        while self.in_flight > 0 {
            if let Some(done) = self.ring.completion().next() {
                let slot = done.user_data() as usize;
                self.lent_to_kernel[slot] = false;
                self.in_flight -= 1;
                let moved = usize::try_from(done.result());
                return Ok(Some((
                    slot,
                    moved.map_err(|_| io::Error::from_raw_os_error(-done.result())),
                )));
            }
            match self.ring.submit_and_wait(1) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Whether [`finish`](Self::finish) would return at once, after waiting up to `limit` for that.
    #[allow(unsafe_code)]
    pub fn is_ready_within(&mut self, limit: Duration) -> io::Result<bool> {
        if self.ring.completion().is_empty() && !limit.is_zero() {
            // SAFETY: the ring keeps its descriptor open.
            let ring = unsafe { BorrowedFd::borrow_raw(self.ring.as_raw_fd()) };
            let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
            match rustix::event::poll(&mut [PollFd::new(&ring, PollFlags::IN)], Some(&limit)) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(!self.ring.completion().is_empty())
    }

    /// Closes the ring and leaves the freeing of its buffers, which is slow, to the caller.
    pub fn into_buffers(mut self) -> Vec<AlignedBuffer> {
        if self.in_flight == 0 { std::mem::take(&mut self.buffers) } else { Vec::new() }
    }
}

impl Drop for Ring<'_> {
    fn drop(&mut self) {
        while let Ok(Some(_)) = self.finish() {}
        if self.in_flight > 0 {
            // The kernel may still write to them.
            std::mem::forget(std::mem::take(&mut self.buffers));
        }
    }
}
