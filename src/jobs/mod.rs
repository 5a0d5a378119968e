//! Whole jobs: a plan in, a [`Document`](crate::results::Document) out.

pub(crate) mod bench;
pub(crate) mod boost;
pub(crate) mod check;
pub(crate) mod inspect;
pub(crate) mod lab;
pub(crate) mod load;
pub(crate) mod profile;
pub(crate) mod prove;
pub(crate) mod scan;
pub(crate) mod session;
pub(crate) mod tools;
pub(crate) mod top;
pub(crate) mod watch;

pub use check::{CheckPlan, check};

/// Why a job could not begin. One that began and then failed says so in its document.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);
