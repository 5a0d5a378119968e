//! Facts of the machine and the mount, counters, and what we are allowed to do here.

pub mod block_stack;
pub mod counters;
pub mod disks;
pub mod grace;
pub mod heartbeat;
pub mod io_census;
pub mod kernel_wait;
pub mod lab_link;
pub mod load;
pub mod machine;
pub mod memory;
pub mod mounts;
pub mod nfs;
pub mod pauses;
pub mod requests;
pub mod smb;
pub mod stall_monitor;
pub mod tcp;
pub mod watchdog;
