//! Facts of the machine and the mount, counters, and what we are allowed to do here.

pub mod lab_link;
pub mod machine;
pub mod mounts;
