//! What requests in flight need of the machine.

use crate::host::memory;
use crate::measure::{Outcome, cluster};
use crate::results::{refuse, units};
use crate::sys::ring::Ring;

pub const LARGEST_BLOCK: u64 = 1 << 30;
const MOST_BUFFER_BYTES: u64 = 2 << 30;

pub fn require_io_uring() -> Outcome<()> {
    if let Err(error) = Ring::new(rustix::stdio::stdin(), 1, 1) {
        refuse!(
            "--queue-depth needs io_uring, which is not allowed here ({error}); use --workers, \
             or check kernel.io_uring_disabled and the container's seccomp profile"
        );
    }
    Ok(())
}

/// `workers` is over all ranks.
pub fn require_buffers(bytes_each: u64, workers: u32) -> Outcome<()> {
    let bytes = bytes_each.saturating_mul((workers / cluster::size()).into());
    let limit = MOST_BUFFER_BYTES.min(memory::available_bytes().unwrap_or(u64::MAX));
    if bytes > limit {
        refuse!(
            "the requests in flight need {} of buffers, and the limit of 2 GiB or the free memory \
             allows {}; lower --block-size, --queue-depth or --workers",
            units::bytes(bytes as f64),
            units::bytes(limit as f64)
        );
    }
    Ok(())
}
