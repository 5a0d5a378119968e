//! The text report, which people often post without the CSV line that follows it.
//!
//! Its cells are read by their order and not by their columns, since large figures push the others
//! along, mail wraps the rows, and web pages close up the spaces.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::{Captures, Regex};

use super::row::{Half, Row};
use crate::import::{figure, limits, pattern};

const CELL_COLUMNS: usize = 10;
const TAB_COLUMNS: usize = 8;
const CELL: &str = r"(?:[ \t\n]+(?:\++|-?[0-9][0-9.]*[kmg]?)[ \t\n]+(?:\++|[0-9]+))";
const LATENCIES: &str = r"(?:[ \t\n]+Latency(?<latencies>(?:[ \t\n]+[0-9]+[mu]?s)+))?";

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:Version[ \t]+(?<version>[!-~]+)[ \t]+)?-+Sequential (?<kind>Output|Create)-")
});
/// The original Bonnie has `%CPU`.
static UNITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"/sec[ \t\n]+%CP[ \t\n]"));
static DATA_ROW: LazyLock<Regex> = LazyLock::new(|| row_pattern("[0-9]+[MG](?::[!-~]*)?", 4));
static FILES_ROW: LazyLock<Regex> = LazyLock::new(|| row_pattern("[0-9]+(?:[:/][!-~]+)?", 6));
static FILES_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*([^ \t\n-].*?)[ \t]+-Create--"));

/// A name may hold spaces and numbers, so it is whatever the rest of the line leaves over.
fn row_pattern(settings: &str, fewest_cells: usize) -> Regex {
    let name = r"(?:(?<name>[^ \t\n].*?)[ \t]+)??";
    let cells = format!("(?<cells>{CELL}{{{fewest_cells},6}})");
    pattern(&format!(r"(?m)^[ \t]*{name}(?<settings>{settings}){cells}[ \t]*${LATENCIES}"))
}

pub fn recognises(text: &str) -> bool {
    HEADING.is_match(text) && UNITS.is_match(text)
}

/// How many runs have a table of data tests.
pub fn count(text: &str) -> usize {
    text.matches("- --Sequential Input- ").count()
}

/// A row for each line of figures. The two tables of a run get the same name.
pub fn rows(text: &str) -> Result<Vec<Row>> {
    let (mut rows, mut version) = (Vec::<Row>::new(), "");
    let mut headings = HEADING.captures_iter(text).peekable();
    while let Some(heading) = headings.next() {
        let end = headings.peek().map_or(text.len(), |next| next.get_match().start());
        let table = &text[heading.get_match().end()..end];
        if !UNITS.is_match(table) {
            continue;
        }
        version = heading.name("version").map_or(version, |it| it.as_str());
        let (half, rows_of_it) = match &heading["kind"] {
            "Output" => (Half::Data, &DATA_ROW),
            _ => (Half::Files, &FILES_ROW),
        };
        // The first table cuts the name short to fit the size in, and version 1.03 gives it once.
        let headed = FILES_NAME.captures(table).map_or("", |it| it.extract::<1>().1[0]);
        let above = rows.last().map(|row| row.field(3)).filter(|_| half == Half::Files);
        let is_same = |above: &&str| headed.is_empty() || headed.starts_with(above);
        let (name, known) = (above.filter(is_same).unwrap_or(headed).to_owned(), rows.len());
        let mut read = 0;
        for found in rows_of_it.captures_iter(table) {
            refuse_cut_rows(table[read..found.get_match().start()].lines())?;
            read = found.get_match().end();
            let name = found.name("name").map_or(name.as_str(), |it| it.as_str());
            rows.push(row(half, version, name, &found)?);
            limits::check_rows(rows.len())?;
        }
        // What follows the last row by more than a line is no longer the table.
        refuse_cut_rows(table[read..].trim_start().lines().take(1))?;
        ensure!(rows.len() > known, "a table of bonnie++ is truncated: it has no whole row");
    }
    Ok(rows)
}

/// A line of figures that is no part of a whole row.
fn refuse_cut_rows<'t>(mut unread: impl Iterator<Item = &'t str>) -> Result<()> {
    match unread.find(|it| it.split_whitespace().filter_map(figure).count() >= 3) {
        Some(cut) => bail!("the row `{}` of bonnie++ is truncated", cut.trim()),
        None => Ok(()),
    }
}

fn row(half: Half, version: &str, name: &str, found: &Captures) -> Result<Row> {
    let words = |part| found.name(part).map_or("", |it| it.as_str()).split_whitespace();
    let mut cells: Vec<String> = words("cells").map(in_kibibytes).collect();
    let mut latencies: Vec<String> = words("latencies").map(Into::into).collect();
    latencies.truncate(if 2 * latencies.len() == cells.len() { usize::MAX } else { 0 });
    // `-f` leaves out the two per-character phases, which a row that was cut does not.
    let gap = found["cells"].split(|it| it != ' ' && it != '\t').next().unwrap_or_default();
    let gap = gap.replace('\t', &" ".repeat(TAB_COLUMNS)).len();
    if half == Half::Data && cells.len() == 8 && (gap > CELL_COLUMNS || !latencies.is_empty()) {
        for phase in [0, 3] {
            cells.splice(2 * phase..2 * phase, [String::new(), String::new()]);
            latencies.insert(phase.min(latencies.len()), String::new());
        }
    }
    let start = found[0].lines().next().unwrap_or_default().trim();
    ensure!(cells.len() == 12, "the row `{start}` of bonnie++ is truncated, or lacks a phase");
    Ok(Row::of_text(version, name, half, &found["settings"], &cells, &latencies))
}

/// From version 1.98, a rate of bytes has a suffix.
fn in_kibibytes(word: &str) -> String {
    let scaled = [('k', 1.0), ('m', 1024.0), ('g', 1024.0 * 1024.0)]
        .into_iter()
        .find_map(|(suffix, unit)| Some(figure(word.strip_suffix(suffix)?)? * unit));
    scaled.map_or_else(|| word.into(), |rate| format!("{rate:.1}"))
}
