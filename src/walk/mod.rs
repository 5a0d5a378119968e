//! Readdirplus: the entries of a tree with just the attributes asked for, fetched in parallel.
//!
//! A [`Walk`] keeps many requests in flight, inside one directory as well as across directories,
//! and adapts their number to the filesystem: one per processor when everything is cached,
//! hundreds for a server, one or two for a disk that seeks. It streams in bounded memory, has no
//! limit on depth, and follows no symlink.
//!
//! ```
//! use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
//! use fswhy::walk::{Fields, Flow, Kind, Walk};
//!
//! # let tree = tempfile::tempdir()?;
//! # std::fs::write(tree.path().join("letter"), "hello")?;
//! let bytes = AtomicU64::new(0);
//! Walk::new(tree.path()).fields(Fields::SIZE).for_each(|found| {
//!     match found {
//!         Ok(entry) if entry.kind() == Kind::File => {
//!             bytes.fetch_add(entry.size().unwrap_or(0), Relaxed);
//!         }
//!         Ok(_) => {}
//!         Err(error) => eprintln!("{error}"),
//!     }
//!     Flow::Continue
//! });
//! assert_eq!(bytes.into_inner(), 5);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A [`Visitor`] also keeps state for each thread, and turns entries down before they cost a
//! request.

mod chunk;
mod descriptors;
mod directory;
mod entry;
mod error;
mod fields;
mod governor;
pub(crate) mod listing;
mod options;
mod queue;
pub(crate) mod read_ahead;
mod stopwatch;
mod strategy;
mod thrashing;
mod visitor;
mod worker;

pub(crate) use descriptors::make_room_for_descriptors;
pub(crate) use directory::Place;
pub(crate) use entry::system_time;
pub use entry::{Entry, Kind};
pub use error::Error;
pub use fields::Fields;
pub(crate) use listing::{open_for_listing, timed_listing};
pub(crate) use options::MOST_JOBS;
pub use options::Walk;
pub(crate) use read_ahead::{Layout, USUAL_READERS, list_with_read_ahead};
pub(crate) use visitor::Listed;
pub use visitor::{Flow, Selection, Visitor};
