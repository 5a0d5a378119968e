//! IOR's text and CSV. Columns come and go between versions, so rows are read by their titles.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::{Fields, Launch, Test};
use crate::import::{figure, limits, whole_runs};
use crate::results::Document;

const OPTIONS: [&str; 16] = [
    "api",
    "test filename",
    "access",
    "segments",
    "ordering in a file",
    "nodes",
    "tasks",
    "clients",
    "repetitions",
    "xfersize",
    "blocksize",
    "aggregate filesize",
    "dryRun",
    "stonewallingTime",
    "fsync",
    "fsyncperwrite",
];
const LAST_TABLE: &str = "Summary of all tests";
/// A summary's row is of use once its Max, Min and Mean are there in full.
const FEWEST_CELLS: usize = 5;

pub fn recognises(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| version(line).is_some() || titles(line).is_some())
}

fn version(line: &str) -> Option<&str> {
    Some(line.strip_prefix("IOR-")?.split_once(": MPI Coordinated Test")?.0)
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| it.is_whitespace() || it == ',').filter(|cell| !cell.is_empty())
}

fn titles(line: &str) -> Option<Vec<String>> {
    let is_header = (line.starts_with("access") && line.contains("bw(MiB/s)"))
        || (line.starts_with("Operation") && line.contains("(MiB)"));
    is_header.then(|| {
        // Version 2 has spaces within its titles, and from `Op grep` on they fit no columns.
        let line = line.replace(" (", "(").replace("Std Dev", "StdDev");
        cells(&line).take_while(|title| *title != "Op").take(100).map(Into::into).collect()
    })
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let (mut launches, mut reader, mut rows) = (Vec::new(), Reader::default(), 0);
    for line in text.lines().map(str::trim) {
        if reader.is_over_at(line) {
            launches.push(std::mem::take(&mut reader).launch.finish());
            limits::check_results(launches.len())?;
        }
        rows += usize::from(reader.take(line)?);
        limits::check_rows(rows.max(reader.launch.tests.len()))?;
    }
    launches.push(reader.launch.finish());
    whole_runs(launches)
}

#[derive(Default)]
struct Reader {
    launch: Launch,
    /// Those of the table that the lines are in.
    titles: Vec<String>,
    /// Each test's place, by its number.
    positions: HashMap<String, usize>,
    /// Whether the table that ends a launch has begun.
    is_summing_up: bool,
    has_finished: bool,
}

impl Reader {
    fn is_over_at(&self, line: &str) -> bool {
        let tests = &self.launch.tests;
        let has_rows = tests.last().is_some_and(|it| it.repeats.len() + it.summaries.len() > 0);
        let has_begun = has_rows || self.is_summing_up || !self.launch.version.is_empty();
        // Tables may be pasted without their banners.
        let is_alone = self.launch.version.is_empty() && has_rows;
        let is_next = |titles: Vec<String>| {
            self.is_summing_up
                || (is_alone
                    && self.titles.first().is_some_and(|it| it == "Operation" || *it == titles[0]))
        };
        (has_begun && version(line).is_some())
            || (self.is_summing_up && line.starts_with(LAST_TABLE))
            || (has_rows && !self.titles.is_empty() && titles(line).is_some_and(is_next))
    }

    fn test(&mut self) -> &mut Test {
        let tests = &mut self.launch.tests;
        tests.extend(tests.is_empty().then(Test::default));
        tests.last_mut().expect("there is one now")
    }

    /// Whether the line was a row.
    fn take(&mut self, line: &str) -> Result<bool> {
        let mut words = cells(line);
        let is_row = matches!(words.next(), Some("write" | "read"))
            && words.next().is_none_or(|it| {
                ["NA", "inf", "nan", "-nan"].contains(&it)
                    || it.starts_with(|first: char| first.is_ascii_digit())
            });
        if let Some(version) = version(line) {
            *self = Self::default();
            self.launch.version = version.into();
        } else if self.has_finished {
        } else if let Some(titles) = titles(line) {
            self.titles = titles;
        } else if is_row && !self.titles.is_empty() {
            self.take_row(line)?;
            return Ok(true);
        } else if line.starts_with(LAST_TABLE) {
            (self.is_summing_up, self.titles) = (true, Vec::new());
        } else if let Some(number) =
            line.strip_prefix("Test ").and_then(|it| it.split_once(" started"))
        {
            self.begin_test(number.0);
        } else if line.starts_with("ERROR") || line.starts_with("ior ERROR") {
            self.launch.error.get_or_insert_with(|| "IOR stopped with an error".into());
        } else if let Some((_, bytes)) = line.split_once("Using actual aggregate bytes moved = ") {
            self.test().bytes_moved = figure(bytes.trim_end_matches('.'));
        } else if line.contains("ncorrect data") {
            self.launch.has_wrong_data = true;
        } else if let Some((name, value)) = line.split_once([':', '=']) {
            self.take_setting(name.trim_end(), value.trim_start());
        }
        Ok(false)
    }

    fn begin_test(&mut self, number: &str) {
        self.positions.insert(number.into(), self.launch.tests.len());
        self.launch.tests.push(Test::default());
    }

    fn take_setting(&mut self, name: &str, value: &str) {
        match name {
            "Finished" | "Run finished" => self.has_finished = self.is_summing_up,
            _ if self.is_summing_up => return,
            "Command line" | "Command line used" => self.launch.command = Some(value.into()),
            "Machine" => self.launch.machine = Some(value.into()),
            "TestID" => self.begin_test(value),
            // Version 2 does not number its tests.
            "api" if !self.test().summaries.is_empty() => self.begin_test(""),
            _ => {}
        }
        if OPTIONS.contains(&name) {
            self.test().options.0.insert(name.into(), value.into());
        }
    }

    fn take_row(&mut self, line: &str) -> Result<()> {
        let (count, is_summary) = (cells(line).count(), self.titles[0] == "Operation");
        let is_whole = count >= self.titles.len();
        let known = if is_whole { count } else { FEWEST_CELLS - 1 };
        let is_usable = is_whole || (is_summary && count >= FEWEST_CELLS);
        ensure!(is_usable, "the IOR output is truncated or damaged at `{line}`");
        let pairs = self.titles.iter().cloned().zip(cells(line).take(known).map(Into::into));
        let row = Fields(pairs.collect());
        let position = row.word("Test#").and_then(|number| self.positions.get(number)).copied();
        match (is_summary, position, row.word("Test#")) {
            (false, ..) => self.test().repeats.push(row),
            (true, Some(position), _) => self.launch.tests[position].summaries.push(row),
            // A summary alone may be of several tests.
            (true, None, Some(number)) if !self.test().summaries.is_empty() => {
                self.begin_test(number);
                self.test().summaries.push(row);
            }
            (true, None, number) => {
                self.test();
                let last = self.launch.tests.len() - 1;
                self.positions.extend(number.map(|number| (number.into(), last)));
                self.test().summaries.push(row);
            }
        }
        Ok(())
    }
}
