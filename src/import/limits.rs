//! How much one file may hold. Below these, time and memory grow in line with the file.

use anyhow::{Result, ensure};

use crate::results::units;

/// A line of text. JSON may be all on one line.
pub const LONGEST_LINE: usize = 16 << 20;
/// Lists and objects within one another.
pub const DEEPEST_JSON: usize = 64;

pub fn check_line(bytes: usize) -> Result<()> {
    let limit = || units::bytes(LONGEST_LINE as f64);
    ensure!(bytes <= LONGEST_LINE, "a line is too long: the limit is {}", limit());
    Ok(())
}

/// Runs, launches and names, each of which is a document.
pub fn check_results(count: usize) -> Result<()> {
    check(count, 5_000, "results")
}

/// Rows of a table, fio's jobs, and mounts.
pub fn check_rows(count: usize) -> Result<()> {
    check(count, 25_000, "rows")
}

pub fn check_measurements(count: usize) -> Result<()> {
    check(count, 50_000, "measurements")
}

fn check(count: usize, most: usize, what: &str) -> Result<()> {
    let limit = || units::count(most as u64);
    ensure!(count <= most, "it holds too many {what}: the limit is {}; split it", limit());
    Ok(())
}
