//! bonnie++'s text report, and its CSV in format 1.98.

use crate::compat::VERSION;
use crate::import::bonnie::{DATA_PHASES, DataTests, FILE_PHASES, FileTests};
use crate::results::names::{PhaseName, data};
use crate::results::{Document, Sample};

/// bonnie++'s own lacks the eighth and ninth names.
pub const HEADER: &str = "format_version,bonnie_version,name,concurrency,seed,file_size,\
    io_chunk_size,seek_count,seek_workers,putc,putc_cpu,put_block,put_block_cpu,rewrite,\
    rewrite_cpu,getc,getc_cpu,get_block,get_block_cpu,seeks,seeks_cpu,num_files,max_size,min_size,\
    num_dirs,file_chunk_size,seq_create,seq_create_cpu,seq_stat,seq_stat_cpu,seq_del,seq_del_cpu,\
    ran_create,ran_create_cpu,ran_stat,ran_stat_cpu,ran_del,ran_del_cpu,putc_latency,\
    put_block_latency,rewrite_latency,getc_latency,get_block_latency,seeks_latency,\
    seq_create_latency,seq_stat_latency,seq_del_latency,ran_create_latency,ran_stat_latency,\
    ran_del_latency\n";

const DATA_HEADINGS: [&str; 2] = [
    "------Sequential Output------ --Sequential Input- --Random-",
    "-Per Chr- --Block-- -Rewrite- -Per Chr- --Block-- --Seeks--",
];
const FILE_HEADINGS: [&str; 2] = [
    "------Sequential Create------ --------Random Create--------",
    "-Create-- --Read--- -Delete-- -Create-- --Read--- -Delete--",
];
const FIRST_COLUMN: usize = 19;
const USUAL_CHUNK: u64 = 8192;
const USUAL_SEEKS: (u64, u64) = (8192, 5);

/// A result, with the settings that its rows repeat.
pub struct Report<'a> {
    pub document: &'a Document,
    pub name: &'a str,
    pub concurrency: u64,
    pub data: Option<DataTests>,
    pub files: Option<FileTests>,
    pub file_chunk: u64,
}

/// One phase of one run.
#[derive(Clone, Default)]
struct Figures {
    rate: String,
    /// With a suffix, for five columns.
    short_rate: String,
    cpu: String,
    latency: String,
}

impl Report<'_> {
    /// The runs that reached the end of their last phase.
    pub fn finished_runs(&self) -> usize {
        let last = if self.files.is_some() { FILE_PHASES[5] } else { DATA_PHASES[5] };
        let measurement = self.document.measurements.iter().find(|it| it.is(last));
        measurement.map_or(0, |it| it.samples.len())
    }

    pub fn csv(&self, run: usize) -> String {
        let (data, files) = (self.figures(DATA_PHASES, run), self.figures(FILE_PHASES, run));
        let results = |all: &[Figures]| -> Vec<String> {
            all.iter().flat_map(|it| [it.rate.clone(), it.cpu.clone()]).collect()
        };
        let seed = self.document.run.seed.as_deref().unwrap_or_default();
        let fields = [
            ["1.98", VERSION, self.name, &self.concurrency.to_string(), seed]
                .map(String::from)
                .into(),
            self.data_settings().into(),
            results(&data),
            self.file_settings().into(),
            results(&files),
            data.iter().chain(&files).map(|it| it.latency.clone()).collect(),
        ];
        fields.concat().join(",") + "\n"
    }

    pub fn text(&self) -> String {
        let (version, mut text) = (format!("Version {VERSION}"), String::new());
        if let Some(data) = &self.data {
            let [size, chunk, ..] = self.data_settings();
            let (seeks, seekers) = USUAL_SEEKS;
            let others = [(self.concurrency, 1), (data.seeks, seeks), (data.seekers, seekers)].map(
                |(value, usual)| if value == usual { String::new() } else { value.to_string() },
            );
            let settings = format!("{size}:{chunk}:{}", others.join(":"));
            let labels = [&version, "Name:Size etc", settings.trim_end_matches(':')];
            text += &self.block(DATA_HEADINGS, labels, self.figures(DATA_PHASES, 0));
        }
        if self.files.is_some() {
            let [count, largest, smallest, directories, _] = self.file_settings();
            let sizes: Vec<_> =
                [count, largest, smallest].into_iter().filter(|it| !it.is_empty()).collect();
            let title =
                format!("{:>FIRST_COLUMN$}", ["files", "max", "min"][..sizes.len()].join(":"));
            let settings = format!("{}/{directories}", sizes.join(":"));
            let labels = [&version, &title, settings.trim_end_matches('/')];
            text += &self.block(FILE_HEADINGS, labels, self.figures(FILE_PHASES, 0));
        }
        text
    }

    fn block(&self, headings: [&str; 2], labels: [&str; 3], figures: [Figures; 6]) -> String {
        let [version, title, settings] = labels;
        let room = FIRST_COLUMN.saturating_sub(settings.len() + 1);
        let subject = format!("{:<room$.room$} {settings}", self.name);
        let cells = |cell: fn(&Figures) -> String| {
            figures.iter().map(|it| format!("{:>9}", cell(it))).collect::<Vec<_>>().join(" ")
        };
        // A rate of six digits takes the spare column of the processor share.
        let result = |it: &Figures| {
            let width = 8_usize.saturating_sub(it.short_rate.len()).min(3);
            format!("{} {:>width$}", it.short_rate, it.cpu)
        };
        let lines = [
            (version, headings[0].into()),
            ("", headings[1].into()),
            (title, cells(|_| "/sec %CP".into())),
            (&subject, cells(result)),
            ("Latency", cells(|it| it.latency.clone())),
        ];
        lines.map(|(label, rest)| format!("{label:<FIRST_COLUMN$} {rest}\n")).concat()
    }

    fn data_settings(&self) -> [String; 4] {
        let Some(data) = &self.data else { return Default::default() };
        let mebibytes = data.size >> 20;
        let size = match mebibytes % 1024 {
            0 => format!("{}G", mebibytes / 1024),
            _ => format!("{mebibytes}M"),
        };
        [size, chunk(data.chunk), data.seeks.to_string(), data.seekers.to_string()]
    }

    fn file_settings(&self) -> [String; 5] {
        let Some(files) = &self.files else { return Default::default() };
        let unless = |usual: &str, text: String| if text == usual { String::new() } else { text };
        [
            (files.files / 1024).to_string(),
            unless("0", files.max_size.clone()),
            unless("0", files.min_size.to_string()),
            unless("1", files.directories.to_string()),
            chunk(self.file_chunk),
        ]
    }

    fn figures(&self, phases: [PhaseName; 6], run: usize) -> [Figures; 6] {
        phases.map(|phase| {
            let measurement = self.document.measurements.iter().find(|it| it.is(phase));
            let sample = measurement.and_then(|it| it.samples.get(run));
            sample.map(|sample| Figures::of(phase, sample)).unwrap_or_default()
        })
    }
}

impl Figures {
    fn of(phase: PhaseName, sample: &Sample) -> Self {
        let streams = DATA_PHASES[..5].contains(&phase);
        let rate =
            if streams { sample.bytes_per_second() / 1024.0 } else { sample.ops_per_second() };
        // A whole number would turn a slow phase into one that did nothing.
        let has_decimal = rate < 1.0 || (phase == data::SEEK && rate < 999.95);
        let plain = if has_decimal { format!("{rate:.1}") } else { format!("{rate:.0}") };
        let batches = sample.batches.as_ref().map(|batches| &batches.histogram);
        let worst = sample.histogram.as_ref().or(batches).map(|histogram| histogram.max_ns);
        let share = sample.cpu.map(|cpu| 100.0 * cpu.seconds() / sample.seconds);
        Self {
            short_rate: if streams { scaled(rate, &plain) } else { plain.clone() },
            rate: plain,
            cpu: share.map(|share| (share as u64).to_string()).unwrap_or_default(),
            latency: worst.map(latency).unwrap_or_default(),
        }
    }
}

/// Empty for the usual size.
fn chunk(bytes: u64) -> String {
    match bytes {
        USUAL_CHUNK => String::new(),
        _ if bytes.is_multiple_of(1024) => format!("{}k", bytes / 1024),
        _ => bytes.to_string(),
    }
}

fn scaled(kibibytes: f64, plain: &str) -> String {
    match kibibytes / 1024.0 {
        _ if kibibytes < 9999.5 => format!("{plain}k"),
        mebibytes @ ..99.95 => format!("{mebibytes:.1}m"),
        mebibytes @ ..999.5 => format!("{mebibytes:.0}m"),
        mebibytes => format!("{:.1}g", mebibytes / 1024.0),
    }
}

fn latency(nanoseconds: u64) -> String {
    match nanoseconds / 1000 {
        microseconds @ ..100_000 => format!("{microseconds}us"),
        microseconds @ ..100_000_000 => format!("{}ms", microseconds / 1000),
        microseconds => format!("{}s", microseconds / 1_000_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_change_unit_where_bonnie_changes_them() {
        let rates = [540.0, 51_800.0, 745_000.0, 1_200_000.0].map(|it| scaled(it, &it.to_string()));
        assert_eq!(rates, ["540k", "50.6m", "728m", "1.1g"]);
        let latencies = [99_999_999, 100_000_000, 100_000_000_000].map(latency);
        assert_eq!(latencies, ["99999us", "100ms", "100s"]);
    }
}
