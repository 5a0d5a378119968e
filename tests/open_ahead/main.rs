//! `fswhy boost --open-ahead`: the command gets what its own call would have given it.

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod descriptors;
mod ending;
mod limits;
mod names;
mod rights;
mod scene;
mod standing_down;
mod waiting;
