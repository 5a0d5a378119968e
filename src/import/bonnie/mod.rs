//! The CSV of bonnie++: formats 1.98, 1.97 and 1.96, and the unnumbered one of version 1.03. Where
//! there is none, its text report.
//!
//! Each name is one document, and rows with the same name and settings are its repeats.

mod row;
mod text;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::{imported, limits, spread};
use crate::results::names::{PhaseName, bonnie_files, data, params};
use crate::results::{Document, Host, Measurement, Params, Sample, Target};
use row::{Repeat, Row, split};

pub const DATA_PHASES: [PhaseName; 6] =
    [data::PUTC, data::WRITE, data::REWRITE, data::GETC, data::READ, data::SEEK];
pub const FILE_PHASES: [PhaseName; 6] = [
    bonnie_files::SEQ_CREATE,
    bonnie_files::SEQ_STAT,
    bonnie_files::SEQ_DELETE,
    bonnie_files::RANDOM_CREATE,
    bonnie_files::RANDOM_STAT,
    bonnie_files::RANDOM_DELETE,
];

const TOO_QUICK: &str = "bonnie++ prints +++++ for a phase that took under half a second";
const FALSE_RATE: &str =
    "this version of bonnie++ prints a wrong rate here; the CSV line below it has the right one";

/// The settings of the data tests. `fswhy bonnie++` names its measurements by them too.
pub struct DataTests {
    pub size: u64,
    pub chunk: u64,
    pub seeks: u64,
    pub seekers: u64,
}

/// The settings of the file tests.
pub struct FileTests {
    pub files: u64,
    /// A number of bytes, `link` or `symlink`.
    pub max_size: String,
    pub min_size: u64,
    pub directories: u64,
}

impl DataTests {
    pub fn params(&self, phase: PhaseName) -> Params {
        let Self { size, chunk, seeks, seekers } = *self;
        match phase {
            // The CSV does not say how much these two moved.
            data::PUTC | data::GETC => params! { BLOCK_SIZE => 1, WORKERS => 1 },
            data::SEEK => {
                params! { SIZE => size, BLOCK_SIZE => chunk, SEEKS => seeks, WORKERS => seekers }
            }
            _ => params! { SIZE => size, BLOCK_SIZE => chunk, WORKERS => 1 },
        }
    }
}

impl FileTests {
    pub fn params(&self) -> Params {
        let max_bytes = self.max_size.parse::<u64>().ok();
        params! {
            FILES => self.files,
            KIND if max_bytes.is_none() => self.max_size,
            MAX_SIZE if max_bytes > Some(0) => max_bytes,
            MIN_SIZE if self.min_size > 0 => self.min_size,
            DIRECTORIES if self.directories > 1 => self.directories,
        }
    }
}

pub fn recognises(text: &str) -> bool {
    text::recognises(text)
        || text.lines().any(|line| {
            line.starts_with("format_version") || split(line).is_some_and(Row::has_known_format)
        })
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let mut machines = Machines::default();
    for (number, line) in (1..).zip(text.lines()) {
        let Some(fields) = split(line) else { continue };
        let added = Row::new(fields).and_then(|row| machines.add(&row));
        added.with_context(|| format!("line {number} of the bonnie++ CSV"))?;
        machines.check_limits()?;
    }
    let in_csv = machines.rows;
    if in_csv == 0 {
        for row in text::rows(text)? {
            machines.add(&row).context("a table of bonnie++")?;
            machines.check_limits()?;
        }
    }
    ensure!(machines.rows > 0, "the bonnie++ CSV has a header and no results");
    let mut documents: Vec<_> = machines.all.into_iter().map(Machine::finish).collect();
    if let Some(more @ 1..) = text::count(text).checked_sub(in_csv).filter(|_| in_csv > 0) {
        let note = format!("Text reports that are left out, since they have no CSV line: {more}.");
        documents[0].warn("runs-left-out", note);
    }
    Ok(documents)
}

#[derive(Default)]
struct Machines {
    all: Vec<Machine>,
    by_name: HashMap<String, usize>,
    rows: usize,
    measurements: usize,
}

impl Machines {
    fn add(&mut self, row: &Row) -> Result<()> {
        let position = *self.by_name.entry(row.field(3).to_owned()).or_insert(self.all.len());
        if position == self.all.len() {
            self.all.push(Machine::new(row));
        }
        let known = self.all[position].phases.len();
        self.all[position].add(row)?;
        self.measurements += self.all[position].phases.len() - known;
        self.rows += 1;
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        limits::check_rows(self.rows)?;
        limits::check_results(self.all.len())?;
        limits::check_measurements(self.measurements)
    }
}

/// How much one repeat of a phase does.
#[derive(Clone, Copy)]
enum Work {
    Characters,
    Stream { bytes: u64, chunk: u64 },
    Operations(u64),
}

struct Machine {
    document: Document,
    phases: Vec<(Measurement, Work, Vec<Repeat>)>,
    by_id: HashMap<String, usize>,
}

impl Machine {
    fn new(row: &Row) -> Self {
        let mut document = imported("bonnie++", row.field(2));
        let name = row.field(3).to_owned();
        document.run.label = Some(name.clone()).filter(|name| !name.is_empty());
        document.hosts.push(Host { name, ..Host::default() });
        Self { document, phases: Vec::new(), by_id: HashMap::new() }
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        let (data, files) = (row.data_tests()?, row.file_tests()?);
        for (index, phase) in DATA_PHASES.into_iter().enumerate() {
            let mut params = data.params(phase);
            let work = match phase {
                data::PUTC | data::GETC => Work::Characters,
                data::SEEK => Work::Operations(data.seeks),
                _ => Work::Stream { bytes: data.size, chunk: data.chunk },
            };
            if matches!(work, Work::Characters) && row.is_of_first_series() {
                params.extend(params! { BUFFERED => true });
            }
            let measurement = Measurement::of(phase, params, Target::default());
            self.add_phase(measurement, work, row, (10 + 2 * index, 39 + index))?;
        }
        for (index, phase) in FILE_PHASES.into_iter().enumerate() {
            let measurement = Measurement::of(phase, files.params(), Target::default());
            let (work, rate_field) = (Work::Operations(files.files), 27 + 2 * index);
            if row.is_inexact_text() && row.field(rate_field).contains(char::is_numeric) {
                self.document.skip(&measurement.title(), FALSE_RATE, None);
            } else {
                self.add_phase(measurement, work, row, (rate_field, 45 + index))?;
            }
        }
        if row.field(7).is_empty() && data.size > 0 {
            let note = "This file gives no chunk size, so counts of reads and writes take \
                        bonnie++'s default of 8 KiB. Byte rates are as it measured them.";
            self.document.warn("chunk-assumed", note);
        }
        if row.is_inexact_text() && data.size > 0 {
            let note = "This text report rounds its byte rates, some to two digits. The CSV line \
                        that bonnie++ prints below it has them in full.";
            self.document.warn("rates-rounded", note);
        }
        Ok(())
    }

    fn add_phase(
        &mut self,
        measurement: Measurement,
        work: Work,
        row: &Row,
        (rate_field, latency_field): (usize, usize),
    ) -> Result<()> {
        let what = measurement.title();
        match row.repeat(rate_field, latency_field)? {
            None if row.field(rate_field).is_empty() => {}
            None => self.document.skip(&what, TOO_QUICK, None),
            Some(Repeat { rate: 0.0, .. }) => {
                self.document.skip(&what, "bonnie++ rounded the rate down to 0", None);
            }
            Some(repeat) => {
                let position =
                    *self.by_id.entry(measurement.id.clone()).or_insert(self.phases.len());
                if position == self.phases.len() {
                    self.phases.push((measurement, work, Vec::new()));
                }
                self.phases[position].2.push(repeat);
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Document {
        for (measurement, work, repeats) in self.phases {
            let what = measurement.title();
            if let Some(skipped) = self.document.skipped.iter_mut().find(|s| s.what == what) {
                skipped.what = format!("some repeats of {what}");
            }
            self.document.measurements.push(summarise(measurement, work, repeats));
        }
        self.document
    }
}

fn summarise(mut measurement: Measurement, work: Work, mut repeats: Vec<Repeat>) -> Measurement {
    let mut samples: Vec<_> = repeats.iter().filter_map(|repeat| sample(work, repeat)).collect();
    if let Some(last) = samples.pop() {
        measurement.samples = samples;
        measurement.add(last);
        measurement.samples.shrink_to_fit();
    }
    repeats.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let median = repeats[(repeats.len() - 1) / 2];
    if measurement.samples.is_empty() {
        let unit = if matches!(work, Work::Operations(_)) { 1.0 } else { 1024.0 };
        let [slowest, centre, fastest] =
            [repeats[0], median, repeats[repeats.len() - 1]].map(|repeat| repeat.rate * unit);
        measurement.ops_per_second = centre;
        measurement.bytes_per_second = (unit > 1.0).then_some(centre);
        measurement.spread = spread(slowest, centre, fastest).filter(|_| repeats.len() > 1);
    }
    measurement.cpu_percent = median.cpu_percent;
    measurement.max_latency_ns = repeats.iter().filter_map(|it| Some(it.max_ns? as u64)).max();
    if [data::PUTC, data::WRITE, data::REWRITE].into_iter().any(|phase| measurement.is(phase)) {
        measurement.includes_flush = Some(true);
    }
    measurement
}

/// `None` where the row gives a rate but not the amount of work.
fn sample(work: Work, repeat: &Repeat) -> Option<Sample> {
    let (ops, bytes, amount) = match work {
        Work::Characters => return None,
        Work::Stream { bytes, chunk } => (bytes / chunk, bytes, bytes as f64 / 1024.0),
        Work::Operations(ops) => (ops, 0, ops as f64),
    };
    let details = repeat.max_ns.map(|worst| ("max_ns".into(), worst)).into_iter().collect();
    (ops > 0).then(|| Sample {
        ops,
        bytes,
        seconds: amount / repeat.rate,
        details,
        ..Sample::default()
    })
}
