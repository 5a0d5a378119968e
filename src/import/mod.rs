//! Reads results: ours, and those of other tools.
//!
//! `saved` takes off what was added to the lines, and `json` picks out the objects. Each tool's
//! reader then takes what it recognises, so one file may hold the runs of several.

pub mod bonnie;
mod fio;
mod flags;
mod io500;
mod ior;
mod json;
mod limits;
pub mod mdtest;
pub mod mountstats;
pub mod original_bonnie;
mod saved;
pub mod strace;

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Result, bail};
use regex::Regex;

use self::json::Writer;
use self::saved::Cleaner;
use crate::results::names::{Param, params};
use crate::results::statistics::is_rate;
use crate::results::{Document, FORMAT, Measurement, ReadError, Run, Spread};

type Recogniser = fn(&str) -> bool;
type Reader = fn(&str) -> Result<Vec<Document>>;

/// The tools whose every rank may print warnings about the one result.
const PARALLEL: [(Recogniser, Reader); 3] = [
    (mdtest::recognises, mdtest::read),
    (ior::recognises, ior::read),
    (io500::recognises, io500::read),
];
const SERIAL: [(Recogniser, Reader); 2] =
    [(original_bonnie::recognises, original_bonnie::read), (bonnie::recognises, bonnie::read)];

/// How a file is to be read, as told by its start and never by its name.
pub enum Kind {
    /// Logs run to gigabytes, and are read as they come.
    Log(Log),
    Results,
    Unknown,
}

pub struct Log(Cleaner);

/// What a file holds. A snapshot's other half may be in another file.
#[derive(Default)]
pub struct Contents {
    pub documents: Vec<Document>,
    /// What strace wrote, which has yet to be diagnosed.
    pub logs: Vec<Document>,
    pub snapshots: Vec<mountstats::Reading>,
}

impl Kind {
    pub fn of(head: &str) -> Self {
        let cleaner = Cleaner::fitting(head);
        let head = cleaner.merged(head);
        let of_tables = PARALLEL.iter().chain(&SERIAL).map(|(recognises, _)| *recognises);
        let others: [Recogniser; 2] = [fio::recognises, mountstats::recognises];
        let has_results = || {
            head.trim_start().starts_with('{')
                || json::start(&head).is_some()
                || of_tables.chain(others).any(|recognises| recognises(&head))
        };
        // A traced program's own output may be in the log.
        match strace::share_of_lines(&head) {
            0.5.. => Self::Log(Log(cleaner)),
            _ if has_results() => Self::Results,
            0.0 => Self::Unknown,
            _ => Self::Log(Log(cleaner)),
        }
    }
}

impl Log {
    pub fn read(self, output: impl BufRead) -> Result<Vec<Document>> {
        strace::read(output, self.0)
    }
}

/// Everything in `text`, which is the whole of a file.
pub fn read(text: &str) -> Result<Contents> {
    let cleaner = Cleaner::fitting(text);
    let (streams, mut contents) = (cleaner.streams(text), Contents::default());
    let is_parallel = |text: &str| PARALLEL.iter().any(|(recognises, _)| recognises(text));
    let is_one_job =
        streams.len() > 1 && streams.iter().filter(|it| is_parallel(&it.text)).count() == 1;
    if is_one_job {
        contents.read_tables(&cleaner.merged(text), &PARALLEL)?;
    }
    for stream in &streams {
        let found = json::find(&stream.text)?;
        if found.is_truncated {
            bail!(ReadError::Truncated);
        }
        let rest: String = found.objects.iter().map(|it| it.before).chain([found.after]).collect();
        limits::check_line(rest.lines().map(str::len).max().unwrap_or(0))?;
        let first = contents.documents.len();
        contents.read_json(&found.objects)?;
        contents.add(fio::read(&found.objects, &rest)?)?;
        contents.read_tables(&rest, if is_one_job { &[] } else { &PARALLEL })?;
        contents.read_tables(&rest, &SERIAL)?;
        contents.snapshots.extend(mountstats::read(&rest, &stream.tag)?);
        limits::check_rows(contents.snapshots.len())?;
        note_cut_runs(&mut contents.documents[first..], found.cut_short);
    }
    let imported = contents.documents.iter().filter(|document| document.run.imported);
    limits::check_measurements(imported.map(|document| document.measurements.len()).sum())?;
    if contents.documents.is_empty() && contents.snapshots.is_empty() {
        // A log's program may have printed some JSON.
        let is_log = strace::share_of_lines(&cleaner.merged(text)) > 0.0;
        anyhow::ensure!(is_log, unrecognised(text));
        contents.logs = Log(cleaner).read(text.as_bytes())?;
    }
    Ok(contents)
}

impl Contents {
    fn add(&mut self, documents: Vec<Document>) -> Result<()> {
        self.documents.extend(documents);
        limits::check_results(self.documents.len())
    }

    fn read_json(&mut self, objects: &[json::Object]) -> Result<()> {
        objects.iter().try_for_each(|object| match object.writer {
            Writer::Fswhy => self.add(Document::all_from_json(&object.json)?),
            Writer::Ior => self.add(vec![ior::read_json(&object.json)?]),
            Writer::Fio => Ok(()),
        })
    }

    fn read_tables(&mut self, text: &str, tools: &[(Recogniser, Reader)]) -> Result<()> {
        let mut present = tools.iter().filter(|(recognises, _)| recognises(text));
        present.try_for_each(|(_, read)| self.add(read(text)?))
    }
}

/// Why a file that begins with `text` holds nothing to read.
pub fn unrecognised(text: &str) -> String {
    let is_terse = |line: &str| line.split(';').nth(1).is_some_and(|it| it.starts_with("fio-"));
    if text.trim().is_empty() {
        ReadError::Empty.to_string()
    } else if text.contains("Run status group") {
        "it holds only the last lines of fio's report; give the whole of it".into()
    } else if text.lines().any(is_terse) {
        "it is fio's terse output; run fio without --minimal, or with --output-format=json".into()
    } else if text.contains(" with fstype ") {
        "it is a copy of mountstats with no NFS mount in it".into()
    } else {
        "it is not a fswhy result, nor the output of fio, IOR, IO500, mdtest, bonnie++, Bonnie or \
         strace, nor a copy of /proc/self/mountstats; give a file that `--json` or one of those wrote"
            .into()
    }
}

/// An empty document for what `tool` measured.
pub fn imported(tool: &str, version: &str) -> Document {
    let run = Run {
        version: version.into(),
        command: tool.into(),
        imported: true,
        with_arguments: Some(true),
        ..Run::default()
    };
    Document { format: FORMAT, run, ..Document::default() }
}

/// A figure as the tools print them: digits, and perhaps a point and more digits.
pub fn figure(text: &str) -> Option<f64> {
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    text.parse().ok().filter(|value: &f64| plain && value.is_finite())
}

fn pattern(constant: &str) -> Regex {
    Regex::new(constant).expect("the patterns are constants")
}

fn spread(slowest: f64, centre: f64, fastest: f64) -> Option<Spread> {
    [slowest, centre, fastest].into_iter().all(is_rate).then(|| Spread {
        min_ops_per_second: slowest,
        max_ops_per_second: fastest,
        relative: (fastest - slowest) / 2.0 / centre,
    })
}

/// The runs that have a result. One that died before the next began is left out, but a bad last
/// one means a damaged file.
fn whole_runs(mut runs: Vec<Result<Document>>) -> Result<Vec<Document>> {
    let (count, last) = (runs.len(), runs.pop().transpose()?);
    let mut documents: Vec<_> = runs.into_iter().flatten().chain(last).collect();
    let cut = count - documents.len();
    note_cut_runs(&mut documents, cut);
    Ok(documents)
}

fn note_cut_runs(documents: &mut [Document], count: usize) {
    if let Some(first) = documents.first_mut().filter(|_| count > 0) {
        let note = format!("Runs in this file that have no result, and are left out: {count}.");
        first.warn("runs-left-out", note);
    }
}

/// Numbers the measurements that would have the same id, in their parameter `job`.
fn tell_apart(measurements: &mut [Measurement]) {
    let mut seen = HashMap::new();
    for it in measurements {
        let count = *seen.entry(it.id.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            let name = format!("{} #{count}", it.word(Param::JOB).unwrap_or("test"));
            it.params.extend(params! { JOB => name });
            it.id =
                Measurement::new(&it.workload, &it.phase, it.params.clone(), it.target.clone()).id;
        }
    }
}
