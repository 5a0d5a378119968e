//! Kernel stacks sampled on the processor clock, which needs no hardware counters.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings as abi;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::checked;

/// Within the memory that the kernel lets any user lock for each processor.
const DATA_BYTES: usize = 512 << 10;

/// Whom to sample. Their new threads and children follow.
#[derive(Clone, Copy)]
pub enum Sampled {
    /// The calling thread's children, from their exec on.
    NextChild,
    Thread(i32),
}

/// One record from a ring.
pub enum Record<'a> {
    /// The kernel's return addresses, innermost first; none for a sample in user mode.
    Sample(&'a [u64]),
    Lost(u64),
}

#[allow(unsafe_code)]
pub fn open(sampled: Sampled, cpu: u32, period_ns: u64) -> io::Result<OwnedFd> {
    let mut attributes = abi::perf_event_attr {
        type_: abi::PERF_TYPE_SOFTWARE,
        size: size_of::<abi::perf_event_attr>() as u32,
        config: abi::PERF_COUNT_SW_CPU_CLOCK.into(),
        sample_type: abi::PERF_SAMPLE_CALLCHAIN.into(),
        ..Default::default()
    };
    attributes.sample_period = period_ns;
    attributes.set_inherit(1);
    attributes.set_exclude_callchain_user(1);
    let thread = match sampled {
        Sampled::Thread(thread) => thread,
        Sampled::NextChild => {
            attributes.set_disabled(1);
            attributes.set_enable_on_exec(1);
            0
        }
    };
    let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `attributes` states its own size, and a result that is not an error is a new
    // descriptor.
    unsafe {
        let fd = perf_event_open_sys::perf_event_open(&mut attributes, thread, cpu as _, -1, flags);
        checked(fd.into())?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// The samples of one processor.
pub struct Ring {
    header: *mut abi::perf_event_mmap_page,
    events: Vec<OwnedFd>,
    record: Vec<u64>,
}

impl Ring {
    #[allow(unsafe_code)]
    pub fn new(event: OwnedFd) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping, where the kernel chooses.
        let header =
            unsafe { mmap(std::ptr::null_mut(), length(), access, MapFlags::SHARED, &event, 0) }?;
        Ok(Self { header: header.cast(), events: vec![event], record: Vec::new() })
    }

    /// Takes the samples of another event on the same processor too.
    #[allow(unsafe_code)]
    pub fn add(&mut self, event: OwnedFd) -> io::Result<()> {
        let ours = self.events[0].as_raw_fd();
        // SAFETY: the request takes two descriptors and no pointer.
        let result = unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), ours) };
        checked(result.into())?;
        self.events.push(event);
        Ok(())
    }

    #[allow(unsafe_code)]
    pub fn drain(&mut self, mut visit: impl FnMut(Record<'_>)) {
        // SAFETY: the header page lives as long as `self`, and the kernel treats both as atomic.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.header).data_head),
                AtomicU64::from_ptr(&raw mut (*self.header).data_tail),
            )
        };
        let data = self.header.cast::<u64>().wrapping_byte_add(rustix::param::page_size());
        // SAFETY: the index is within the mapping, and the kernel leaves tail..head alone.
        let word = |at: u64| unsafe { data.add(at as usize % DATA_BYTES / 8).read() };
        let (mut at, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        while at < end {
            let (kind, size) = (word(at) as u32, (word(at) >> 48).max(8));
            let body = (at + 16..at + size).step_by(8).map(word);
            self.record.clear();
            self.record.extend(body.filter(|address| *address < abi::PERF_CONTEXT_MAX));
            match (kind, &self.record[..]) {
                (abi::PERF_RECORD_SAMPLE, addresses) => visit(Record::Sample(addresses)),
                (abi::PERF_RECORD_LOST, [lost, ..]) => visit(Record::Lost(*lost)),
                _ => {}
            }
            at += size;
        }
        tail.store(at, Ordering::Release);
    }
}

impl Drop for Ring {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows from it.
        let _ = unsafe { munmap(self.header.cast(), length()) };
    }
}

fn length() -> usize {
    rustix::param::page_size() + DATA_BYTES
}
