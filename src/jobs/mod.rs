//! Whole jobs: a plan in, a [`Document`](crate::results::Document) out.

pub(crate) mod boost;
pub(crate) mod compare;
pub(crate) mod compat;
pub(crate) mod inspect;
pub(crate) mod lab;
pub(crate) mod load;
pub(crate) mod profile;
pub(crate) mod scan;
pub(crate) mod tools;
