//! `fswhy lab`, and the mounts and the mock that other tests stand on.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;
