//! The result document: what every command yields and every report is drawn from.
//!
//! The library shows its findings and the summaries of its measurements. The rest is in the JSON,
//! which `fswhy schema` describes.
//!
//! ```
//! use fswhy::results::Document;
//!
//! let saved = br#"{"format": 1, "status": "complete", "run": {"version": "0.1.0"}}"#;
//! let document = Document::from_json(saved)?;
//! assert!(document.measurements.is_empty());
//! # Ok::<(), fswhy::results::ReadError>(())
//! ```

mod absent;
mod activity;
mod boost;
mod byte_string;
mod comparison;
mod credentials;
mod document;
mod filesystem;
mod finding;
mod format;
mod grouping;
mod histogram;
mod history;
mod inspection;
mod knee;
mod machine;
mod measurement;
mod merge;
pub(crate) mod names;
mod profile;
mod remedy;
mod sample;
mod scan;
mod stall;
pub(crate) mod statistics;
mod text;
mod tools;
pub(crate) mod units;
mod usage;
mod variant;
mod watch;

pub(crate) use activity::*;
pub(crate) use boost::*;
pub use byte_string::ByteString;
pub(crate) use byte_string::printable;
pub(crate) use comparison::*;
pub(crate) use credentials::options_without_credentials;
pub use document::*;
pub(crate) use filesystem::Filesystem;
pub use finding::*;
pub use format::*;
pub(crate) use grouping::{common_ancestor, grouped, unique};
pub(crate) use histogram::Histogram;
pub use histogram::Latency;
pub(crate) use history::*;
pub(crate) use inspection::*;
pub(crate) use knee::*;
pub use machine::Target;
pub(crate) use machine::*;
pub use measurement::*;
pub(crate) use profile::*;
pub(crate) use remedy::TriedRemedy;
pub(crate) use sample::*;
pub use sample::{Cache, ContextSwitches, Cpu, Storage};
pub(crate) use scan::*;
pub(crate) use stall::*;
pub(crate) use text::decoded;
pub(crate) use tools::*;
pub(crate) use usage::{UsageError, refuse};
pub(crate) use variant::*;
pub(crate) use watch::*;
