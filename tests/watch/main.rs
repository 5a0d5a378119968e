//! `fswhy watch`. The causes that need a kernel of their own are in tests/servers/watch.rs.

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod endings;
mod outputs;
mod probes;
mod recovery;
mod running;
