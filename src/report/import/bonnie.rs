//! The CSV of bonnie++: formats 1.98, 1.97 and 1.96, and the unnumbered one of version 1.03.
//!
//! Each name is one document, and rows with the same name and settings are its repeats.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::{figure, imported, spread};
use crate::results::{Document, Host, Measurement, Params, Sample, Target, units};

pub const DATA_PHASES: [&str; 6] = ["putc", "write", "rewrite", "getc", "read", "seek"];
pub const FILE_PHASES: [&str; 6] =
    ["seq-create", "seq-stat", "seq-delete", "random-create", "random-stat", "random-delete"];

const FIELDS: usize = 50;
const FIELDS_BEFORE_1_98: usize = 48;
const FIELDS_OF_1_03: usize = 27;
const TOO_QUICK: &str = "bonnie++ prints +++++ for a phase that took under half a second";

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
    pub fn params(&self, phase: &str) -> Params {
        let numbers = match phase {
            // The CSV does not say how much these two moved.
            "putc" | "getc" => vec![("block_size", 1), ("workers", 1)],
            "seek" => vec![
                ("size", self.size),
                ("block_size", self.chunk),
                ("seeks", self.seeks),
                ("workers", self.seekers),
            ],
            _ => vec![("size", self.size), ("block_size", self.chunk), ("workers", 1)],
        };
        numbers.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl FileTests {
    pub fn params(&self) -> Params {
        let mut params = Params::from([("files".into(), self.files.into())]);
        match self.max_size.parse::<u64>() {
            Ok(0) => None,
            Ok(bytes) => params.insert("max_size".into(), bytes.into()),
            Err(_) => params.insert("kind".into(), self.max_size.as_str().into()),
        };
        params.extend((self.min_size > 0).then(|| ("min_size".into(), self.min_size.into())));
        params.extend(
            (self.directories > 1).then(|| ("directories".into(), self.directories.into())),
        );
        params
    }
}

pub fn recognises(head: &str) -> bool {
    head.lines().any(|line| line.starts_with("format_version") || split(line).is_some())
}

pub fn read(text: &str) -> Result<Vec<Document>> {
    let mut machines: Vec<Machine> = Vec::new();
    let mut by_name = HashMap::new();
    for (index, line) in text.split('\n').enumerate() {
        for fields in line.split('\r').filter_map(split) {
            let place = || format!("line {} of the bonnie++ CSV", index + 1);
            let row = Row::new(fields).with_context(place)?;
            let position = *by_name.entry(row.field(3).to_owned()).or_insert(machines.len());
            if position == machines.len() {
                machines.push(Machine::new(&row));
            }
            machines[position].add(&row).with_context(place)?;
        }
    }
    ensure!(!machines.is_empty(), "the bonnie++ CSV has a header and no results");
    Ok(machines.into_iter().map(Machine::finish).collect())
}

/// The fields of a line of results; `None` for a header, or the text report around it.
fn split(line: &str) -> Option<Vec<String>> {
    [b',', b';', b'\t'].into_iter().find_map(|separator| {
        if line.bytes().filter(|byte| *byte == separator).count() < 2 {
            return None;
        }
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).buffer_capacity(256);
        let record = builder.from_reader(line.as_bytes()).into_records().next()?.ok()?;
        let mut fields: Vec<String> =
            record.iter().map(|field| cleaned(field, separator)).collect();
        let numbered = matches!(fields[0].as_str(), "1.96" | "1.97" | "1.98");
        let is_result = |field: &String| field.starts_with('+') || figure(field).is_some();
        let old = !numbered
            && fields.get(FIELDS_OF_1_03..).is_some_and(|rest| rest.iter().all(String::is_empty))
            && fields[1].chars().next().is_none_or(|first| first.is_ascii_digit())
            && [4, 15].iter().any(|index| is_result(&fields[*index]));
        fields.truncate(if old { FIELDS_OF_1_03 } else { usize::MAX });
        (numbered || old).then_some(fields)
    })
}

/// Where semicolons separate, a comma may be the decimal mark. Before three digits it is ambiguous.
fn cleaned(field: &str, separator: u8) -> String {
    let pointed = field.trim().replace(',', ".");
    let decimals = pointed.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let is_decimal = separator != b',' && decimals < 3 && figure(&pointed).is_some();
    if is_decimal { pointed } else { field.trim().into() }
}

/// A row in the layout of format 1.98.
struct Row(Vec<String>);

impl Row {
    fn new(mut fields: Vec<String>) -> Result<Self> {
        let expected = match fields[0].as_str() {
            "1.98" => FIELDS,
            "1.96" | "1.97" => FIELDS_BEFORE_1_98,
            _ => return Ok(Self::of_version_1_03(&fields)),
        };
        while fields.len() > expected && fields.last().is_some_and(String::is_empty) {
            // An empty last field is also what a comma in the name leaves, so check what moved.
            ensure!(figure(&fields[3]).is_some(), "its name holds a comma; take that out");
            fields.pop();
        }
        let found = fields.len();
        ensure!(found >= expected, "it is truncated: {found} fields of {expected}");
        ensure!(
            found == expected,
            "it has {found} fields, not {expected}; is a comma in its name?"
        );
        if expected == FIELDS_BEFORE_1_98 {
            fields.splice(7..7, [String::new(), String::new()]);
        }
        Ok(Self(fields))
    }

    fn of_version_1_03(old: &[String]) -> Self {
        let mut fields = vec![String::new(); FIELDS];
        let (size, chunk) = old[1].split_once(':').unwrap_or((&old[1], ""));
        let (files, directories) = old[14].split_once('/').unwrap_or((&old[14], ""));
        let settings = [(0, "1.03"), (1, "1.03"), (2, &old[0]), (5, size), (6, chunk), (8, "3")];
        let sizes = (21..24).zip(files.split(':')).chain([(24, directories)]);
        settings.into_iter().chain(sizes).for_each(|(index, text)| fields[index] = text.into());
        fields[9..21].clone_from_slice(&old[2..14]);
        fields[26..38].clone_from_slice(&old[15..27]);
        Self(fields)
    }

    /// Fields are numbered from 1, as in the manual.
    fn field(&self, number: usize) -> &str {
        &self.0[number - 1]
    }

    fn size(&self, number: usize, default: u64) -> Result<u64> {
        match self.field(number) {
            "" => Ok(default),
            text => units::parse_size(text)
                .or_else(|cause| bail!("field {number} is `{text}`: {cause}")),
        }
    }

    fn data_tests(&self) -> Result<DataTests> {
        let size = self.size(6, 0)?;
        let in_mebibytes = self.field(6).ends_with(|last: char| last.is_ascii_digit());
        Ok(DataTests {
            size: if in_mebibytes { size.saturating_mul(1 << 20) } else { size },
            chunk: self.size(7, 8192)?.max(1),
            seeks: self.size(8, 8192)?,
            seekers: self.size(9, 5)?,
        })
    }

    fn file_tests(&self) -> Result<FileTests> {
        // Version 2.00 writes the number of directories one field late.
        let late = self.field(2).starts_with('2') && self.field(25).is_empty();
        Ok(FileTests {
            files: self.size(22, 0)?.saturating_mul(1024),
            max_size: match self.field(23) {
                kind @ ("link" | "symlink") => kind.into(),
                _ => self.size(23, 0)?.to_string(),
            },
            min_size: self.size(24, 0)?,
            directories: self.size(if late { 26 } else { 25 }, 1)?,
        })
    }

    /// The rate in field `number`, with the processor share beside it and the worst latency.
    fn repeat(&self, number: usize, latency: usize) -> Result<Option<Repeat>> {
        let text = self.field(number);
        if text.is_empty() || text.bytes().all(|byte| byte == b'+') {
            return Ok(None);
        }
        // bonnie++ prints one decimal at most, so three are a spreadsheet's thousands.
        let is_grouped = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
        let Some(rate) = figure(text).filter(|_| !is_grouped) else {
            bail!(
                "field {number} is `{text}`, not a plain number; give the file as bonnie++ wrote it"
            );
        };
        let worst = units::parse_duration(self.field(latency)).ok();
        Ok(Some(Repeat {
            rate,
            cpu_percent: figure(self.field(number + 1)),
            max_ns: worst.map(|latency| latency.as_nanos() as f64),
        }))
    }
}

#[derive(Clone, Copy)]
struct Repeat {
    /// Of KiB for phases that stream, and else of operations.
    rate: f64,
    cpu_percent: Option<f64>,
    max_ns: Option<f64>,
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
                "putc" | "getc" => Work::Characters,
                "seek" => Work::Operations(data.seeks),
                _ => Work::Stream { bytes: data.size, chunk: data.chunk },
            };
            // Version 1.03 buffered its characters, where later ones make a call for each.
            if matches!(work, Work::Characters) && row.field(1) == "1.03" {
                params.insert("buffered".into(), true.into());
            }
            let measurement = Measurement::new("data", phase, params, Target::default());
            self.add_phase(measurement, work, row, (10 + 2 * index, 39 + index))?;
        }
        for (index, phase) in FILE_PHASES.into_iter().enumerate() {
            let measurement =
                Measurement::new("bonnie-files", phase, files.params(), Target::default());
            let work = Work::Operations(files.files);
            self.add_phase(measurement, work, row, (27 + 2 * index, 45 + index))?;
        }
        if row.field(7).is_empty() && data.size > 0 {
            let note = "This CSV gives no chunk size, so counts of reads and writes take \
                        bonnie++'s default of 8 KiB. Byte rates are as it measured them.";
            self.document.warn("chunk-assumed", note);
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
        let what = format!("{} {}", measurement.workload, measurement.phase);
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
            let what = format!("{} {}", measurement.workload, measurement.phase);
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
    if matches!(measurement.phase.as_str(), "putc" | "write" | "rewrite") {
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
