//! Readdirplus and directory read-ahead.

pub(crate) mod listing;
pub(crate) mod read_ahead;

#[allow(unused_imports)]
pub(crate) use {
    listing::{open_for_listing, timed_listing},
    read_ahead::{Layout, Method, ReadAhead, USUAL_READERS, list_with_read_ahead},
};
