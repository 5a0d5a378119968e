//! The table of the original Bonnie: a name, a size, and six rates, each with its %CPU.
//!
//! Each row is one document. SuSE's version gives the size as `VOLUMES*MB`, and Bonnie-64 counts
//! in larger units.

use anyhow::{Result, ensure};

use super::{figure, imported};
use crate::results::names::{PhaseName, data, params};
use crate::results::{Document, Measurement, Params, Target};

pub const COMMAND: &str = "Bonnie";
/// In the order of the columns.
pub const PHASES: [PhaseName; 6] =
    [data::PUTC, data::WRITE, data::REWRITE, data::GETC, data::READ, data::SEEK];
pub const SEEKERS: u32 = 3;

/// The size, and a rate and a share of the processor for each phase.
const FIGURES: usize = 1 + 2 * PHASES.len();
const MEBIBYTE: f64 = (1 << 20) as f64;

/// The bytes in one unit of the size, and of a rate.
#[derive(Clone, Copy)]
struct Units(f64, f64);

const ORIGINAL: Units = Units(MEBIBYTE, 1024.0);
const BONNIE_64: Units = Units(1000.0 * MEBIBYTE, MEBIBYTE);

/// What a row tells of a phase's settings. `fswhy bonnie` names its measurements by them too.
pub fn params(phase: PhaseName, size: u64) -> Params {
    params! {
        SIZE => size,
        BUFFERED if phase == data::PUTC || phase == data::GETC => true,
        WORKERS => if phase == data::SEEK { SEEKERS } else { 1 },
    }
}

pub fn recognises(head: &str) -> bool {
    head.contains("/sec %CPU") || read(head).is_ok()
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let (mut documents, mut units, mut unread) = (Vec::new(), ORIGINAL, "");
    for line in text.lines() {
        if line.contains("K/sec") || line.contains("M/sec") {
            units = if line.contains("M/sec") { BONNIE_64 } else { ORIGINAL };
        }
        // A row is as wide as a terminal, so mail often wraps it.
        let found = row(line, units).or_else(|| row(&format!("{unread} {line}"), units));
        unread = if found.is_some() || line.contains("%CPU") { "" } else { line };
        documents.extend(found);
        super::limits::check_results(documents.len())?;
    }
    ensure!(!documents.is_empty(), "Bonnie's table has no whole row of six rates, each with %CPU");
    Ok(documents)
}

fn row(line: &str, units: Units) -> Option<Document> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (name, figures) = words.split_at(words.len().checked_sub(FIGURES)?);
    let size = figures[0].split('*').map(figure).product::<Option<f64>>()? * units.0;
    let columns = figures[1..].chunks(2);
    // A phase too quick for its clock gives a negative rate, `inf` or `nan`; we print `-`.
    let is_lost = |word: &str| word.starts_with('-') || ["inf", "nan"].contains(&word);
    let has_one_decimal = |word: &str| word.split_once('.').is_some_and(|(_, it)| it.len() == 1);
    let is_column = |pair: &[&str]| {
        (is_lost(pair[0]) || figure(pair[0]).is_some())
            && (is_lost(pair[1]) || has_one_decimal(pair[1]) && figure(pair[1]).is_some())
    };
    // The name is cut to eight characters.
    if name.join(" ").chars().count() > 8 || size < 1.0 || !columns.clone().all(is_column) {
        return None;
    }
    let mut document = imported(COMMAND, "");
    document.run.label = Some(name.join(" ")).filter(|name| !name.is_empty());
    for (phase, pair) in PHASES.into_iter().zip(columns) {
        let Some(rate) = figure(pair[0]).filter(|rate| *rate > 0.0) else {
            document.skip(&phase.title(), "the row has no rate for it", None);
            continue;
        };
        let mut measurement = Measurement::of(phase, params(phase, size as u64), Target::default());
        measurement.cpu_percent = figure(pair[1]);
        if phase == data::SEEK {
            measurement.ops_per_second = rate;
        } else {
            measurement.bytes_per_second = Some(rate * units.1);
        }
        document.measurements.push(measurement);
    }
    Some(document).filter(|it| !it.measurements.is_empty())
}
