//! One line of results, whatever its format.

use anyhow::{Result, bail, ensure};

use super::{DataTests, FileTests};
use crate::import::figure;
use crate::results::units;

const FIELDS: usize = 50;
const FIELDS_BEFORE_1_98: usize = 48;
const FIELDS_OF_1_03: usize = 27;
/// A spreadsheet has no more, and may pad a row to all of them.
const MOST_COLUMNS: usize = 16_384;

/// The fields of a line of results; `None` for a header, or the text report around it.
pub fn split(line: &str) -> Option<Vec<String>> {
    [b',', b';', b'\t'].into_iter().find_map(|separator| {
        let separators = line.bytes().filter(|byte| *byte == separator).count();
        let may_be_numbered =
            separators > 1 && line.trim_start_matches([' ', '"']).starts_with('1');
        if (!may_be_numbered && separators + 1 < FIELDS_OF_1_03) || separators > MOST_COLUMNS {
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
        // A full row of an unknown format is refused later, and not passed over.
        let unknown = fields.len() >= FIELDS_BEFORE_1_98 && fields[9..].iter().any(is_result);
        (numbered || old || unknown).then_some(fields)
    })
}

/// Where semicolons separate, a comma may be the decimal mark. Before three digits it is ambiguous.
fn cleaned(field: &str, separator: u8) -> String {
    let pointed = field.trim().replace(',', ".");
    let decimals = pointed.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let is_decimal = separator != b',' && decimals < 3 && figure(&pointed).is_some();
    if is_decimal { pointed } else { field.trim().into() }
}

/// The text report has a table for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Half {
    Data,
    Files,
}

/// A row in the layout of format 1.98.
pub struct Row(Vec<String>);

impl Row {
    pub fn has_known_format(fields: Vec<String>) -> bool {
        fields[0].starts_with("1.9") || fields.len() == FIELDS_OF_1_03
    }

    pub fn new(mut fields: Vec<String>) -> Result<Self> {
        let expected = match fields[0].as_str() {
            "1.98" => FIELDS,
            "1.96" | "1.97" => FIELDS_BEFORE_1_98,
            _ if fields.len() == FIELDS_OF_1_03 => return Ok(Self::of_version_1_03(&fields)),
            other => bail!("its format is `{other}`, and only 1.96 to 1.98 are known"),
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
        let mut row = Self::blank("1.03", &old[0]);
        row.fill(Half::Data, &old[1], &old[2..14]);
        row.fill(Half::Files, &old[14], &old[15..]);
        row
    }

    /// `cells` has a rate and a share of the processor for each of six phases.
    pub fn of_text(
        version: &str,
        name: &str,
        half: Half,
        settings: &str,
        cells: &[String],
        latencies: &[String],
    ) -> Self {
        let mut row = Self::blank(version, name);
        row.fill(half, settings, cells);
        let first = if half == Half::Data { 38 } else { 44 };
        row.0[first..first + latencies.len()].clone_from_slice(latencies);
        row
    }

    fn blank(version: &str, name: &str) -> Self {
        let mut row = Self(vec![String::new(); FIELDS]);
        (row.0[1], row.0[2]) = (version.into(), name.into());
        if row.is_of_first_series() {
            row.0[8] = "3".into();
        }
        row
    }

    /// The settings are `SIZE:CHUNK:CONCURRENCY:SEEKS:SEEKERS`, or `FILES:MAX:MIN/DIRECTORIES`,
    /// in which `bon_csv2txt` has a colon for the slash.
    fn fill(&mut self, half: Half, settings: &str, cells: &[String]) {
        let (settings, directories) = settings.split_once('/').unwrap_or((settings, ""));
        self.0[24] = directories.into();
        let (places, first): (&[usize], _) = match half {
            Half::Data => (&[5, 6, 3, 7, 8], 9),
            Half::Files => (&[21, 22, 23, 24], 26),
        };
        for (place, text) in places.iter().zip(settings.split(':')) {
            self.0[*place] = text.into();
        }
        self.0[first..first + cells.len()].clone_from_slice(cells);
    }

    /// Versions 1.00 to 1.04 buffer their characters, where later ones make a call for each.
    pub fn is_of_first_series(&self) -> bool {
        self.field(2).starts_with("1.0")
    }

    /// The text of these versions rounds the rates of bytes, and prints some other number for each rate of files.
    pub fn is_inexact_text(&self) -> bool {
        let is_affected = ["1.98", "1.99", "2.00"].iter().any(|it| self.field(2).starts_with(it));
        is_affected && self.field(1).is_empty()
    }

    /// Fields are numbered from 1, as in the manual.
    pub fn field(&self, number: usize) -> &str {
        &self.0[number - 1]
    }

    fn size(&self, number: usize, default: u64) -> Result<u64> {
        match self.field(number) {
            "" => Ok(default),
            text => units::parse_size(text)
                .or_else(|cause| bail!("field {number} is `{text}`: {cause}")),
        }
    }

    pub fn data_tests(&self) -> Result<DataTests> {
        let size = self.size(6, 0)?;
        let in_mebibytes = self.field(6).ends_with(|last: char| last.is_ascii_digit());
        Ok(DataTests {
            size: if in_mebibytes { size.saturating_mul(1 << 20) } else { size },
            chunk: self.size(7, 8192)?.max(1),
            seeks: self.size(8, 8192)?,
            seekers: self.size(9, 5)?,
        })
    }

    pub fn file_tests(&self) -> Result<FileTests> {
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
    pub fn repeat(&self, number: usize, latency: usize) -> Result<Option<Repeat>> {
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
pub struct Repeat {
    /// Of KiB for phases that stream, and else of operations.
    pub rate: f64,
    pub cpu_percent: Option<f64>,
    pub max_ns: Option<f64>,
}
