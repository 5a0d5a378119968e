//! The walker, `fswhy scan` and `fswhy inspect`, against GNU find and du.

#[path = "../support/mod.rs"]
mod support;

mod concurrency;
mod filters;
mod formats;
mod groups;
mod hostile;
mod inspect;
mod library;
mod locales;
mod mounts;
mod ncdu;
mod totals;
mod trees;
