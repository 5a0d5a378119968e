//! `fswhy boost`. Gains are judged by who waited for each request, never by the clock.

#[path = "../support/mod.rs"]
mod support;

mod access_times;
mod backing_off;
mod command;
mod earning;
mod following;
mod fuse_servers;
mod harmless;
mod server;
