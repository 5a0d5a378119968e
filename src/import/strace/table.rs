//! The table of `strace -c`, with whichever columns `-U` chose.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::line::{Body, Line};
use crate::import::{figure, limits};
use crate::results::{CallClass, Syscall, Tally};

#[derive(Default)]
pub struct Table {
    /// The titles, between a header and its `total` row.
    columns: Option<Vec<String>>,
    by_name: BTreeMap<String, (Tally, Option<u64>)>,
    /// Whether the table to come is of the same run's calls in another mode.
    goes_on: bool,
}

fn titles(line: &str) -> Vec<String> {
    line.replace("% time", "%time").split_whitespace().map(Into::into).collect()
}

pub fn is_header(line: &str) -> bool {
    const TITLES: [&str; 8] =
        ["%time", "seconds", "usecs/call", "calls", "errors", "syscall", "shortest", "longest"];
    line.contains("syscall") && {
        let titles = titles(line);
        titles.len() > 1 && titles.iter().all(|title| TITLES.contains(&title.as_str()))
    }
}

impl Table {
    /// Whether the line is of a run after this table's.
    pub fn is_over_at(&self, text: &str, line: &Line) -> bool {
        let is_done = self.columns.is_none() && !self.by_name.is_empty() && !self.goes_on;
        is_done
            && (is_header(text) || (matches!(line.body, Body::Call(..)) && line.is_whole_call()))
    }

    /// Whether the line is part of a table. Several tables, as for 32-bit calls, add up.
    pub fn take(&mut self, line: &str) -> Result<bool> {
        if is_header(line) {
            ensure!(self.columns.is_none(), "a strace table is truncated: it has no total");
            let titles = titles(line);
            let has = |title: &str| titles.iter().any(|given| given == title);
            ensure!(
                has("calls") && has("seconds"),
                "the strace table needs calls and seconds; drop -U"
            );
            (self.columns, self.goes_on) = (Some(titles), false);
            return Ok(true);
        }
        let Some(columns) = &self.columns else {
            let is_title = line.starts_with("System call usage summary");
            self.goes_on |= is_title;
            return Ok(is_title);
        };
        let cells: Vec<&str> = line.split_whitespace().collect();
        if cells.contains(&"total") {
            self.columns = None;
        } else if !line.trim().is_empty() && !line.trim().starts_with("--") {
            let damaged =
                || format!("the strace table is truncated or damaged at `{}`", line.trim());
            let (name, tally, max_ns) = row(columns, &cells).with_context(damaged)?;
            let sums = self.by_name.entry(name.into()).or_default();
            sums.0 += tally;
            sums.1 = sums.1.max(max_ns);
            limits::check_rows(self.by_name.len())?;
        }
        Ok(true)
    }

    /// `None` if there was no table.
    pub fn finish(self) -> Result<Option<Vec<Syscall>>> {
        ensure!(self.columns.is_none(), "the strace table is truncated: it has no total");
        let syscall = |(name, (tally, max_ns)): (String, (Tally, Option<u64>))| {
            let class = if CallClass::may_be_on_stream(&name) {
                CallClass::Other
            } else {
                CallClass::of(&name)
            };
            Syscall { max_ns, ..Syscall::from_parts(&name, [(class, tally)].into()) }
        };
        let mut syscalls: Vec<_> = self.by_name.into_iter().map(syscall).collect();
        syscalls.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Ok(Some(syscalls).filter(|syscalls| !syscalls.is_empty()))
    }
}

fn row<'a>(columns: &[String], cells: &[&'a str]) -> Option<(&'a str, Tally, Option<u64>)> {
    // With no errors, that cell is blank.
    let filled = columns.iter().filter(|title| cells.len() == columns.len() || *title != "errors");
    let filled: Vec<&String> = filled.collect();
    let cell = |title: &str| {
        let position = filled.iter().position(|given| *given == title)?;
        cells.get(position).copied().filter(|_| filled.len() == cells.len())
    };
    // strace writes the locale's decimal mark, and never groups digits.
    let seconds = |title| figure(&cell(title)?.replace(',', "."));
    let tally = Tally {
        calls: cell("calls")?.parse().ok()?,
        errors: cell("errors").map_or(Some(0), |errors| errors.parse().ok())?,
        seconds: seconds("seconds")?,
    };
    let name = cell("syscall").filter(|name| figure(name).is_none())?;
    Some((name, tally, seconds("longest").map(|longest| (longest * 1e9).round() as u64)))
}
