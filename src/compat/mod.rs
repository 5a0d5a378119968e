//! A folder for each tool that we stand in for.

pub mod bonnie;
mod errors;
pub mod mdtest;
mod numbers;
pub mod original_bonnie;

use crate::results::{Document, Measurement, Params};

/// What stands where those tools print their version.
const VERSION: &str = concat!("fswhy-", env!("CARGO_PKG_VERSION"));

/// Gives each measurement the parameters that the tool's own output has when it is imported, so
/// that `fswhy compare` matches the two.
fn name_as_imported(document: &mut Document, params: impl Fn(&Measurement) -> Params) {
    for old in std::mem::take(&mut document.measurements) {
        let mut new = Measurement::new(&old.workload, &old.phase, params(&old), old.target.clone());
        new.includes_flush = old.includes_flush;
        old.samples.into_iter().for_each(|sample| new.add(sample));
        document.measurements.push(new);
    }
}
