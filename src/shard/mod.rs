//! The sharded directory.
